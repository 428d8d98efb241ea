//! Makes launches that meet a program's requirements.

use std::cell::OnceCell;

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::{Access, Function, ParamKind, Shape, View};
use tt_kernel_ir::program::{CORE, KernelId, LAUNCH};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Core, Cores, TILE_ELEMENTS};

use super::draw::Draw;
use super::launch::Launch;
use super::repair::{Repair, Repaired, Way};
use super::tensor::Tensor;
use crate::grid::launch::give;
use crate::sample::model::{Invalid, Model, ModelKernel, RequirementId, Setup};
use crate::sample::needs::Need;
use crate::sample::space::TensorSize;
use crate::{Finding, Witness};

/// How often a launch is changed before it is given up.
const MAX_CHANGES: usize = 60;
/// A span that may be longer than this has no end that the requirements state.
const LONGEST_SPAN: Word = 1 << 12;
/// What it costs to evaluate a formula, beside its instructions.
const FORMULA_STEPS: u64 = 100;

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
    /// Whether the requirements decide every other per-core argument.
    are_others_tied: bool,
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
        let are_others_tied = per_core().filter(|it| !shares.contains(&&*it.name)).all(|argument| {
            let ParamKind::Value(shape) = &argument.kind else { return true };
            (0..shape.types().len()).all(|word| is_tied(&argument.name, word))
        });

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
            are_others_tied,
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
        if self.solve(&mut launch).is_none() {
            return Ok(None);
        }
        let wants_whole = launch.is_alone() && self.are_others_tied && self.draw.random.u8(..3) > 0;
        let mut is_whole = wants_whole;
        for name in self.shares.clone() {
            let total = self.longest(&mut launch, name);
            is_whole &= total.is_some();
            let span = match total {
                Some(total) if wants_whole => [0, total],
                _ => {
                    let total = total.unwrap_or(LONGEST_SPAN.min(self.draw.count().pow(2).into()));
                    let len = Word::from(self.draw.count_or_zero()).min(total);
                    let start = self.draw.random.i128(0..=total - len);
                    [start, start + len]
                }
            };
            give(&mut launch.witness, name, span.into());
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
        let mut launch =
            Launch { witness: Witness::default(), tensors: self.tensors.clone(), grid: Cores::grid(1, 1), chips: None };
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
        self.draw_cores(&mut launch);
        launch
    }

    fn draw_value(&mut self, launch: &mut Launch, index: usize) {
        let (name, shape) = &self.values[index];
        let mut words = Vec::new();
        if self.shares.contains(name) {
            words.extend([0, 1]);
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

    fn draw_cores(&mut self, launch: &mut Launch) {
        let program = self.model.program;
        let (grid, core) = if self.has_one_core {
            (Cores::grid(1, 1), Core::default())
        } else {
            self.draw.cores(program.limits.grid())
        };
        launch.place(program, grid, core, self.uses_fabric.then(|| self.draw.chips()));
    }

    /// Draws one of the inputs that a formula names again. Smaller ones meet more conditions.
    fn draw_again(&mut self, launch: &mut Launch, formula: &Function) -> Option<()> {
        let param = self.draw.random.choice(&formula.params)?;
        let reach = self.draw.reach;
        self.draw.reach = self.draw.random.u32(..=reach.max(1));
        if let Some(index) = self.values.iter().position(|(name, _)| *name == param.name) {
            self.draw_value(launch, index);
        } else if let Some(index) = self.tensors.iter().position(|tensor| tensor.name == param.name) {
            self.draw_tensor(launch, index);
        } else if [CORE, LAUNCH].contains(&&*param.name) || param.kind == ParamKind::Fabric {
            // Else most launches would end up on several cores, where less is followed.
            if !launch.is_alone() || self.draw.random.u8(..4) == 0 {
                self.draw_cores(launch);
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
                    Repaired::Stuck => self.draw_again(launch, &formula.function)?,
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
        let mut setup = model.setup(&launch.witness)?;
        // A generic page does not say that it is a tile, but only rows are declared with a width.
        for (buffer, size) in model.buffers.iter().zip(&mut setup.sizes) {
            if buffer.decl.is_some_and(|decl| decl.width.is_none()) {
                size.width = Some(TILE_ELEMENTS.into());
            }
        }
        Ok(setup)
    }

    /// The greatest end that the requirements allow a span which starts at 0. It is known to be at least 1.
    fn longest(&mut self, launch: &mut Launch, name: &str) -> Option<Word> {
        let requirements = self.model.requirements.iter().map(|requirement| requirement.formula);
        let named: Vec<_> = requirements.filter(|it| it.function.params.iter().any(|it| it.name == name)).collect();
        let mut allows = |end: Word| {
            give(&mut launch.witness, name, vec![0, end]);
            self.steps += FORMULA_STEPS * named.len() as u64;
            named.iter().all(|formula| matches!(launch.witness.evaluate(formula), Ok(Some(1))))
        };
        let mut allowed = 1;
        let mut refused = 4;
        while allows(refused) {
            allowed = refused;
            refused = Some(4 * refused).filter(|end| *end <= LONGEST_SPAN)?;
        }
        while allowed + 1 < refused {
            let middle = (allowed + refused) / 2;
            *(if allows(middle) { &mut allowed } else { &mut refused }) = middle;
        }
        // A condition such as `work.end % 2 == 1` has no greatest end.
        (!allows(allowed + 2) && !allows(2 * allowed + 1)).then_some(allowed)
    }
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
