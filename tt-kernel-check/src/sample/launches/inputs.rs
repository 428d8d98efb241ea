//! Makes launches that meet a program's requirements.

use std::cell::OnceCell;

use tt_kernel_ir::ir::{Access, Function, ParamKind, Shape, View};
use tt_kernel_ir::program::{CORE, Formula, KernelId, LAUNCH};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Core, Cores, TILE_ELEMENTS, TILE_SIDE};

use super::draw::{Draw, MAX_REACH};
use super::launch::Launch;
use super::repair::{Repair, Repaired, Way};
use super::shares::{Share, steering_arguments};
use super::tensor::Tensor;
use crate::grid::launch::give;
use crate::sample::model::{Invalid, Model, ModelKernel, RequirementId, Setup};
use crate::sample::needs::Need;
use crate::sample::space::TensorSize;
use crate::{Finding, Witness};

/// How often a launch is changed before it is given up.
const MAX_CHANGES: usize = 60;
pub(super) const WHOLE_ODDS: u8 = 8;
/// What it costs to evaluate a formula, beside its instructions.
pub(super) const FORMULA_STEPS: u64 = 100;

pub(super) struct Inputs<'a> {
    model: &'a Model<'a>,
    pub(super) draw: Draw,
    /// The arguments and symbols.
    values: Vec<(&'a str, Shape)>,
    tensors: Vec<Tensor>,
    /// One for each tensor.
    layouts: Vec<Layout>,
    /// One for each requirement.
    repairs: Vec<Repair>,
    /// The same the other way, for requirements that undo each other's repairs.
    other_repairs: Vec<OnceCell<Repair>>,
    /// The per-core spans that no equation decides. Each is a share of some work.
    shares: Vec<&'a str>,
    /// Whether the requirements say what all the work is.
    has_whole_launches: bool,
    /// How many launches in twelve give a core all of it.
    pub(super) whole_odds: u8,
    uses_fabric: bool,
    /// Whether all launches have one core. A shard is the whole tensor there, and most programs do not look at cores.
    has_one_core: bool,
    /// The steps that this has taken since they were last counted.
    pub(super) steps: u64,
}

/// Whether the pages of a tensor are rows.
struct Layout {
    /// Unless the host chooses.
    is_row: Option<bool>,
    /// The symbols that tell the kernels.
    symbols: Vec<String>,
}

/// A launch that meets the requirements.
pub(super) struct Valid {
    pub(super) launch: Launch,
    pub(super) setup: Setup,
    /// Whether its one core has all the work.
    pub(super) is_whole: bool,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(model: &'a Model<'a>) -> Self {
        let program = model.program;
        let per_core = || program.arguments.iter().filter(|argument| argument.per_core);
        let spans: Vec<_> =
            per_core().filter(|it| it.kind == ParamKind::Value(Shape::Span)).map(|it| &*it.name).collect();
        let repairs: Vec<_> = model.requirements.iter().map(|it| Repair::new(it.formula, Way::Usual, &spans)).collect();
        let is_tied = |name: &str, word| repairs.iter().any(|repair| repair.ties(name, word));
        let shares: Vec<_> = spans.into_iter().filter(|name| !is_tied(name, 1)).collect();
        let steering = steering_arguments(model);
        let mut others = per_core().filter(|it| !shares.contains(&&*it.name) && steering.contains(&it.name));
        let are_others_tied = others.all(|argument| {
            let ParamKind::Value(shape) = &argument.kind else { return true };
            (0..shape.types().len()).all(|word| is_tied(&argument.name, word))
        });
        let shares_in =
            |formula: &Formula| formula.function.params.iter().filter(|it| shares.contains(&&*it.name)).count();
        let are_shares_joint = model.requirements.iter().any(|requirement| shares_in(requirement.formula) > 1);

        let mut values = Vec::new();
        for argument in &program.arguments {
            if let ParamKind::Value(shape) = &argument.kind {
                values.push((&*argument.name, shape.clone()));
            }
        }
        let functions = model.kernels.iter().map(|kernel| &kernel.outline.cut);
        let functions = functions.chain(program.formulas().map(|formula| &formula.function));
        let params: Vec<_> = functions.flat_map(|function| &function.params).collect();
        for param in &params {
            if let ParamKind::Symbol(ty) = param.kind
                && values.iter().all(|(name, _)| *name != param.name)
            {
                values.push((&param.name, Shape::Scalar(ty)));
            }
        }
        let has_shards = params.iter().any(|param| matches!(param.kind, ParamKind::Tensor(_, View::Shard, _)));
        let looks_at_cores = params.iter().any(|param| [CORE, LAUNCH].contains(&&*param.name))
            || model.kernels.iter().any(|kernel| kernel.outline.reach.needs.contains(&Need::Here));
        let (tensors, layouts) = tensors_of(model).into_iter().unzip();
        Self {
            model,
            draw: Draw::new(&model.space.literals),
            values,
            tensors,
            layouts,
            other_repairs: repairs.iter().map(|_| OnceCell::new()).collect(),
            repairs,
            shares,
            has_whole_launches: are_others_tied && !are_shares_joint,
            whole_odds: WHOLE_ODDS,
            uses_fabric: params.iter().any(|param| param.kind == ParamKind::Fabric),
            has_one_core: has_shards || !looks_at_cores,
            steps: 0,
        }
    }

    /// A new launch, unless the one that was drawn could not be made to meet the requirements.
    ///
    /// It is an error if the size of a buffer cannot be computed for it.
    pub(super) fn next(&mut self) -> Result<Option<Valid>, (Box<Finding>, Box<Launch>)> {
        let mut launch = self.drawn();
        let drawn_grid = launch.grid;
        if self.solve(&mut launch).is_none() {
            return Ok(None);
        }
        if launch.grid != drawn_grid {
            launch.witness.core = self.draw.core_of(launch.grid);
            if self.solve(&mut launch).is_none() {
                return Ok(None);
            }
        }
        let mut is_whole = launch.is_alone() && self.has_whole_launches && self.draw.random.u8(..12) < self.whole_odds;
        for name in &self.shares {
            is_whole &= Share::new(self.model, name, &mut launch, &mut self.steps).give(&mut self.draw, is_whole);
        }
        match self.setup(&launch) {
            Ok(setup) => Ok(Some(Valid { launch, setup, is_whole })),
            Err(Invalid::Size(finding)) if self.suits_all_cores(&launch) => Err((finding, launch.into())),
            Err(_) => Ok(None),
        }
    }

    /// Whether the other cores of a launch can meet the requirements too, with per-core arguments of their own.
    pub(super) fn suits_all_cores(&mut self, launch: &Launch) -> bool {
        let arguments = &self.model.program.arguments;
        let is_common = |name: &String| arguments.iter().all(|it| it.name != *name || !it.per_core);
        launch.grid.iter().all(|core| {
            let mut other = launch.clone();
            other.witness.core = core;
            for repair in &self.repairs {
                repair.apply(&mut other, &mut self.steps);
            }
            let mut pairs = other.witness.values.iter().zip(&launch.witness.values);
            let is_same_launch = pairs.all(|(a, b)| a == b || !is_common(&a.0)) && other.tensors == launch.tensors;
            is_same_launch && matches!(self.setup(&other), Ok(_) | Err(Invalid::Size(_)))
        })
    }

    fn drawn(&mut self) -> Launch {
        self.draw.start_launch();
        let limits = self.model.program.limits;
        let banks = self.draw.banks(limits.board);
        let mut launch = Launch {
            witness: Witness::default(),
            tensors: self.tensors.iter().map(|tensor| Tensor { banks, ..tensor.clone() }).collect(),
            grid: Cores::grid(1, 1),
            chips: None,
            largest_grid: limits.grid(),
            topped_load: Some(self.draw.random.u32(..8)).filter(|load| *load < 4),
        };
        for index in 0..self.values.len() {
            self.draw_value(&mut launch, index);
        }
        for Layout { is_row, symbols } in &self.layouts {
            let is_row = is_row.unwrap_or_else(|| self.draw.random.bool());
            for name in symbols {
                give(&mut launch.witness, name, vec![is_row.into()]);
            }
        }
        for index in 0..self.tensors.len() {
            self.draw_tensor(&mut launch, index);
        }
        self.draw_cores(&mut launch, Draw::cores);
        launch
    }

    fn draw_value(&mut self, launch: &mut Launch, index: usize) {
        let (name, shape) = &self.values[index];
        let mut words = Vec::new();
        if self.shares.contains(name) {
            // The shortest span asks the least of the tensors.
            let start = if self.draw.random.u8(..8) == 0 { self.draw.count() } else { 0 };
            let len = if self.draw.random.u8(..4) == 0 { self.draw.count() } else { 1 };
            words.extend([start, start + len].map(Word::from));
        } else {
            self.draw.value(shape, &mut words);
            for (_, word) in self.repairs.iter().flat_map(|repair| &repair.lengths).filter(|(of, _)| of == name) {
                words[*word] = self.draw.side_in_tiles().into();
            }
        }
        self.steps += 20 + 10 * words.len() as u64;
        give(&mut launch.witness, name, words);
    }

    fn draw_tensor(&mut self, launch: &mut Launch, index: usize) {
        let Layout { is_row, symbols } = &self.layouts[index];
        let is_row = is_row.unwrap_or_else(|| launch.words(&symbols[0]).is_some_and(|words| words[0] == 1));
        let tensor = &mut launch.tensors[index];
        tensor.size = self.draw.size(is_row);
        tensor.is_present = !tensor.is_optional || self.draw.random.bool();
        self.steps += FORMULA_STEPS;
        launch.update_facts(&self.tensors[index].name);
    }

    fn draw_cores(&mut self, launch: &mut Launch, cores: fn(&mut Draw, (u32, u32)) -> (Cores, Core)) {
        let program = self.model.program;
        let (grid, core) = if self.has_one_core {
            (Cores::grid(1, 1), Core::default())
        } else {
            cores(&mut self.draw, launch.largest_grid)
        };
        launch.place(program, grid, core, self.uses_fabric.then(|| self.draw.chips()));
    }

    /// Draws one of the inputs that a formula names again. Smaller ones meet more conditions.
    /// `is_late` says that many changes have not helped, so that larger ones have their turn.
    fn draw_again(&mut self, launch: &mut Launch, formula: &Function, is_late: bool) -> Option<()> {
        let param = self.draw.random.choice(&formula.params)?;
        let reach = self.draw.reach;
        self.draw.reach = if is_late { MAX_REACH } else { self.draw.random.u32(..=reach.max(1)) };
        if let Some(index) = self.values.iter().position(|(name, _)| *name == param.name) {
            self.draw_value(launch, index);
        } else if let Some(index) = self.tensors.iter().position(|tensor| tensor.name == param.name) {
            self.draw_tensor(launch, index);
        } else if [CORE, LAUNCH].contains(&&*param.name) || param.kind == ParamKind::Fabric {
            // Else most launches would end up on several cores, where less is followed.
            if is_late {
                self.draw_cores(launch, Draw::any_cores);
            } else if !launch.is_alone() || self.draw.random.u8(..4) == 0 {
                self.draw_cores(launch, Draw::cores);
            }
        }
        self.draw.reach = reach;
        Some(())
    }

    /// Repairs the requirements in turn, until all have held since the last change.
    fn solve(&mut self, launch: &mut Launch) -> Option<()> {
        let count = self.repairs.len();
        let mut held = 0;
        let mut changes = 0;
        for (turn, id) in RequirementId::all(&self.repairs).cycle().enumerate() {
            if held == count {
                break;
            }
            let formula = self.model.requirements[id].formula;
            loop {
                self.steps += FORMULA_STEPS;
                let repair = if turn >= 2 * count && self.draw.random.bool() {
                    self.other_repairs[id].get_or_init(|| Repair::new(formula, Way::Other, &self.shares))
                } else {
                    &self.repairs[id]
                };
                match repair.apply(launch, &mut self.steps) {
                    Repaired::Holds => break,
                    _ if changes == MAX_CHANGES => return None,
                    Repaired::Changed => {}
                    Repaired::Stuck => self.draw_again(launch, &formula.function, changes > MAX_CHANGES / 2)?,
                }
                changes += 1;
                held = 0;
            }
            held += 1;
        }
        Some(())
    }

    fn setup(&mut self, launch: &Launch) -> Result<Setup, Invalid> {
        let model = self.model;
        self.steps += FORMULA_STEPS * (model.requirements.len() + model.buffers.len() + model.kernels.len()) as u64;
        let value = |name: &str| launch.witness.values.iter().find(|(known, _)| known == name).map(|(_, words)| words);
        let mut kinds = launch.tensors.iter().zip(&self.layouts);
        let is_typed = kinds.all(|(tensor, layout)| {
            layout.symbols.iter().all(|name| value(name).is_some_and(|words| words[0] == tensor.size.is_row.into()))
        });
        let mut spans = self.values.iter().filter(|(_, shape)| *shape == Shape::Span);
        let is_ordered = spans.all(|(name, _)| value(name).is_some_and(|words| words[0] <= words[1]));
        if !is_typed || !is_ordered {
            return Err(Invalid::Other);
        }
        model.setup(&launch.witness).map(|setup| with_tile_widths(model, setup))
    }
}

/// A generic page does not say that it is a tile, but only rows are declared with a width.
pub(super) fn with_tile_widths(model: &Model<'_>, mut setup: Setup) -> Setup {
    for (buffer, size) in model.buffers.iter().zip(&mut setup.sizes) {
        if buffer.decl.is_some_and(|decl| decl.width.is_none()) {
            size.width = Some(TILE_ELEMENTS.into());
        }
    }
    setup
}

fn tensors_of(model: &Model<'_>) -> Vec<(Tensor, Layout)> {
    let mut tensors = Vec::new();
    for argument in &model.program.arguments {
        let ParamKind::Tensor(access, ..) = argument.kind else { continue };
        let mut tensor = Tensor {
            name: argument.name.clone(),
            access,
            declared: (KernelId::new(0), model.kernels[0].function.loc),
            is_optional: argument.optional,
            is_present: true,
            size: TensorSize { is_row: false, tile_rows: TILE_SIDE, batches: 1, height: 1, width: 1 },
            banks: 0,
        };
        let mut symbols = Vec::new();
        let mut is_row = None;
        for (id, kernel) in KernelId::enumerate(&model.kernels) {
            for param in kernel.function.params.iter().filter(|param| param.name == argument.name) {
                let ParamKind::Tensor(own_access, _, page) = param.kind else { continue };
                tensor.declared = (id, param.loc);
                if own_access != access {
                    tensor.access = Access::InOut;
                }
                symbols.extend(page.row.is_none().then(|| format!("{}::IS_ROW", param.format_name)));
                is_row = is_row.or(page.row).or_else(|| holds_rows(model, kernel, &param.format_name));
            }
        }
        tensors.push((tensor, Layout { is_row, symbols }));
    }
    tensors
}

/// Whether a generic kind of page is a row, if a buffer of the kernel has that kind. Only rows are declared with a width.
fn holds_rows(model: &Model<'_>, kernel: &ModelKernel<'_>, kind: &str) -> Option<bool> {
    let mut params = kernel.function.params.iter().zip(&kernel.buffers);
    let buffer = params.find_map(|(param, buffer)| buffer.filter(|_| param.format_name == kind))?;
    Some(model.buffers[buffer].decl?.width.is_some())
}
