//! Tells the inputs that describe the grid from the plain counts.
//!
//! An input *describes the grid* if its right value may depend on where the program is launched:
//!
//! - it is a core or a rectangle, or reaches a coordinate or a `when`;
//! - it is compared with the core's position, to decide whether a semaphore is used;
//! - it chooses the place that a transfer reaches on another core;
//! - or it steers the signals to a semaphore but not the waits for it, or the other way round, as `workers` does in
//!   `done.wait_eq(workers)`.
//!
//! Every other number is a *plain count*. So is a variant, and a flag that all cores share. Literals are sorted in the same way, since
//! those that describe the grid tell how large it must be.

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::{Expr, FabricAction, Far, Increment, Loc, Op, ParamKind, Region, StmtEffect};
use tt_kernel_ir::program::{Formula, KernelId};
use tt_kernel_ir::scalar::Ty;

use super::conversions::{Conversion, Inverse};
use super::depends::{Analysis, Control, Depends, HERE, INPUTS, Literals, Mask};
use super::inputs::{InputKind, Inputs};
use super::model::{Binding, GridModel, Lines, MemoryId, MemoryKind};
use crate::sample::space::Measure;

pub(super) struct Roles {
    /// The inputs that steer semaphores, transfers between cores, or the memory that those reach.
    pub(super) important: Mask,
    /// The inputs that describe the grid, and that no requirement decides.
    pub(super) placement: Mask,
    /// Those of them that only one side of a semaphore depends on.
    pub(super) one_sided: Mask,
    /// The important inputs that may differ from core to core, and that no requirement decides.
    pub(super) untied: Mask,
    /// The inputs that a requirement decides.
    pub(super) tied: Mask,
    /// What reaches a coordinate or a `when`, or is compared with the core's position.
    pub(super) geometry: Mask,
    /// Whether a `when` or the use of a semaphore depends on the core's position.
    pub(super) tests_position: bool,
    pub(super) corners: Corners,
    /// For each input, how it follows from a number of cores.
    pub(super) inverses: Vec<Inverse>,
    /// The inputs that an error shows.
    pub(super) shown: Mask,
    /// The important constants that the compiler cannot see.
    pub(super) symbols: Mask,
    /// Whether one of those is sent to a semaphore. It may be `u32::MAX`, which no sample is.
    pub(super) sends_symbol: bool,
    /// The signals whose target depends on the core that sends them, or on a loop over the grid. One that comes back
    /// to its sender, as in a ring of one core, exercises nothing.
    pub(super) to_neighbours: Lines,
    /// What each requirement of the model depends on.
    pub(super) requirements: Vec<Mask>,
    /// The literals that may be a coordinate or a side of the grid, and those that may count its cores.
    pub(super) sides: Vec<u32>,
    pub(super) totals: Vec<u32>,
    /// For each memory, whether runs look for races on it.
    pub(super) is_watched: Vec<bool>,
}

/// The inputs behind the coordinates that are the same on every core.
#[derive(Default)]
pub(super) struct Corners {
    /// Those of a core, or of the start of a rectangle.
    pub(super) starts: Mask,
    /// Those of the end of a rectangle, along a row and along a column.
    pub(super) ends: [Mask; 2],
}

/// What the uses of one semaphore depend on.
#[derive(Clone, Default)]
struct Uses {
    signals: Option<Mask>,
    own_sets: Option<Mask>,
    waits: Option<Mask>,
}

impl Uses {
    /// What only its signals or only its waits depend on. If it lacks either, no value can make the two agree.
    fn one_sided(&self) -> Mask {
        self.signals.or(self.own_sets).zip(self.waits).map_or(0, |(signals, waits)| signals ^ waits)
    }
}

struct Survey<'g> {
    grid: &'g GridModel<'g>,
    important: Mask,
    geometry: Mask,
    tests_position: bool,
    corners: Corners,
    /// What chooses the places that transfers reach.
    offsets: Mask,
    /// What decides whether a barrier runs.
    barriers: Mask,
    /// What the increments add.
    amounts: Mask,
    /// What each assertion depends on.
    assertions: Vec<Mask>,
    to_neighbours: Lines,
    uses: Vec<Uses>,
    /// For each tensor that is watched, what chooses its pages.
    pages: Vec<Depends>,
}

impl Survey<'_> {
    fn effect(
        &mut self,
        (kernel, loc): (KernelId, Loc),
        analysis: &mut Analysis<'_, '_>,
        op: &Op<Expr>,
        control: Control,
    ) {
        let grid = self.grid;
        let vars = &grid.model.kernels[kernel].function.vars;
        let is_watched = |binding| match binding {
            Binding::Memory(id) => grid.memories[id].is_watched && grid.memories[id].kind != MemoryKind::Pages,
            Binding::Semaphore(_) | Binding::None => false,
        };
        let mut is_important = op.involves_others();
        let mut all = control.all;
        op.for_each_expr(&mut |operand| {
            all |= analysis.expr(operand).all;
            is_important |= operand.ty(vars) == Ty::Resource && grid.candidates(kernel, operand).any(is_watched);
        });
        if is_important {
            self.important |= all;
        } else if matches!(op, Op::Barrier { .. }) {
            self.barriers |= all;
        } else if matches!(op, Op::Fail(_)) {
            self.assertions.push(all);
        }

        let mut coordinates = Vec::new();
        let mut far_ends = Vec::new();
        let mut semaphore = None;
        match op {
            Op::Read { from: far, .. } | Op::Write { to: far, .. } => far_ends.push(far),
            Op::Multicast { from, into, cores, .. } => {
                self.add_offsets(analysis, into.as_ref().unwrap_or(from));
                coordinates.extend([&cores.x0, &cores.x1, &cores.y0, &cores.y1]);
            }
            Op::SemaphoreWait { semaphore: it, .. } | Op::SemaphoreSet { semaphore: it, .. } => semaphore = Some(it),
            Op::SemaphoreSend { semaphore: it, x, y, value, .. } => {
                self.amounts |= analysis.expr(value).all;
                semaphore = Some(it);
                coordinates.extend([x, y]);
            }
            Op::SemaphoreMulticast { semaphore: it, cores, .. } => {
                semaphore = Some(it);
                coordinates.extend([&cores.x0, &cores.x1, &cores.y0, &cores.y1]);
            }
            Op::Fabric(op) => {
                if let FabricAction::Send(packet) = &op.action {
                    far_ends.extend(&packet.to);
                    coordinates.extend(&packet.route.operands);
                    if let Some(Increment { semaphore: it, x, y, .. }) = &packet.increment {
                        semaphore = Some(it);
                        coordinates.extend([x, y]);
                    }
                }
            }
            _ => {}
        }
        if let Op::Multicast { cores, .. } | Op::SemaphoreMulticast { cores, .. } = op {
            self.corners.ends[0] |= analysis.expr(&cores.x1).offset;
            self.corners.ends[1] |= analysis.expr(&cores.y1).offset;
        }
        for far in far_ends {
            match far {
                Far::Core { region, x, y } => {
                    self.add_offsets(analysis, region);
                    coordinates.extend([x, y]);
                }
                Far::Page { tensor, page, offset, .. } => {
                    if let Some(Binding::Memory(id)) = tensor.param().map(|param| grid.bindings[kernel][param]) {
                        self.pages[id] = self.pages[id] | analysis.expr(page) | analysis.expr(offset);
                        self.pages[id].all |= control.all;
                    }
                }
                Far::Local(_) | Far::Bank { .. } => {}
            }
        }
        for coordinate in coordinates {
            let coordinate = analysis.expr(coordinate);
            self.geometry |= coordinate.range;
            if coordinate.range & HERE == 0 {
                self.corners.starts |= coordinate.offset;
            }
            let loop_ends = coordinate.range & !coordinate.offset & INPUTS;
            if semaphore.is_some() && coordinate.range & HERE | loop_ends != 0 {
                self.to_neighbours.insert((kernel, loc));
            }
        }
        for binding in semaphore.into_iter().flat_map(|semaphore| grid.candidates(kernel, semaphore)) {
            let Binding::Semaphore(id) = binding else { continue };
            self.geometry |= control.position;
            self.tests_position |= control.position != 0;
            match op {
                Op::SemaphoreWait { .. } => *self.uses[id].waits.get_or_insert(0) |= all,
                Op::SemaphoreSet { .. } => *self.uses[id].own_sets.get_or_insert(0) |= all,
                _ => *self.uses[id].signals.get_or_insert(0) |= all,
            }
        }
    }

    fn add_offsets(&mut self, analysis: &mut Analysis<'_, '_>, region: &Region<Expr>) {
        self.offsets |= analysis.expr(&region.first).offset | analysis.expr(&region.offset).offset;
    }
}

impl Roles {
    /// A program that `is_stated` has said what its launches are, so its per-core arguments may well be all the same.
    pub(super) fn new(grid: &GridModel<'_>, inputs: &Inputs<'_>, is_stated: bool) -> Self {
        let program = grid.model.program;
        let (width, height) = program.limits.grid();
        let mut literals = Literals::new((width * height).into());
        let sources = |param: &_, word| inputs.sources(param, word);
        let mut survey = Survey {
            grid,
            important: 0,
            geometry: 0,
            tests_position: false,
            corners: Corners::default(),
            offsets: 0,
            barriers: 0,
            amounts: 0,
            assertions: Vec::new(),
            to_neighbours: Lines::new(),
            uses: vec![Uses::default(); grid.semaphores.len()],
            pages: vec![Depends::default(); grid.memories.len()],
        };
        for (id, kernel) in KernelId::enumerate(&grid.model.kernels) {
            let mut analysis = Analysis::new(&kernel.outline.cut, &sources, &mut literals);
            for (op, loc, control) in std::mem::take(&mut analysis.effects) {
                survey.effect((id, loc), &mut analysis, op, control);
            }
        }
        let mut depends_on = |formula: &Formula| Analysis::new(&formula.function, &sources, &mut literals).result();
        for when in program.kernels.iter().filter_map(|kernel| kernel.when.as_ref()) {
            let mask = depends_on(when);
            survey.geometry |= mask;
            survey.tests_position |= mask & HERE != 0;
        }
        let requirements: Vec<_> = grid.model.requirements.iter().map(|it| depends_on(it.formula)).collect();

        let targets = grid.ties.iter().flat_map(|tie| &tie.targets);
        let tied = targets.fold(0, |mask, target| mask | inputs.behind(&target.argument, Some(target.word)));
        let free = if is_stated { 0 } else { inputs.per_core() & !tied };
        let Survey {
            mut important,
            geometry,
            mut offsets,
            barriers,
            amounts,
            assertions,
            to_neighbours,
            uses,
            pages,
            ..
        } = survey;
        important |= geometry;
        let mut is_watched: Vec<_> = grid.memories.iter().map(|memory| memory.is_watched).collect();
        for id in MemoryId::all(&grid.memories).filter(|id| grid.memories[*id].kind == MemoryKind::Pages) {
            // With the same work on every core, all would seem to write the same pages.
            is_watched[id] &= pages[id].all & free == 0;
            if is_watched[id] {
                important |= pages[id].all;
                offsets |= pages[id].offset;
            }
        }
        let one_sided = uses.iter().fold(0, |mask, it| mask | it.one_sided());
        let can_describe = inputs.mask(|it| !matches!(it.kind, InputKind::Number(_, Measure::Flag | Measure::Tag)));
        let places = inputs.mask(|input| !matches!(input.kind, InputKind::Number(..)));
        let describes = (geometry | offsets | one_sided | places & important) & can_describe;
        let flags =
            inputs.mask(|it| matches!(it.kind, InputKind::Number(_, Measure::Flag)) && !inputs.patterns(it).is_empty());
        // A per-core flag may say which core sends.
        let describes = describes | flags & inputs.per_core() & important;

        let mut sides = assertions.iter().filter(|mask| *mask & describes != 0).fold(geometry, |all, mask| all | mask);
        for (requirement, mask) in grid.model.requirements.iter().zip(&requirements) {
            let is_about_grid = program.names_launch(requirement.formula) || !is_stated && mask & describes != 0;
            if is_about_grid {
                sides |= mask;
                important |= mask;
            }
        }
        let is_symbol = |name: &str| {
            let mut params = program.functions().flat_map(|function| &function.params);
            params.any(|param| param.name == name && matches!(param.kind, ParamKind::Symbol(_)))
        };
        let symbols = important & inputs.mask(|input| is_symbol(&input.owner));
        let required = requirements.iter().fold(0, |all, mask| all | mask);
        let inverse = |(at, input)| {
            let in_tiles = inputs.is_in_elements(input).then_some(Conversion::Divided(TILE_SIDE.into()));
            let own = literals.conversions.iter().filter(|(mask, _)| mask >> at & 1 == 1);
            Inverse::new(in_tiles.into_iter().chain(own.map(|(_, conversion)| *conversion)), required)
        };
        Self {
            tied,
            tests_position: survey.tests_position,
            corners: survey.corners,
            geometry,
            inverses: inputs.all.iter().enumerate().map(inverse).collect(),
            important,
            placement: describes & !tied,
            one_sided: one_sided & describes & !tied,
            untied: important & free,
            shown: important | barriers & !can_describe,
            symbols,
            sends_symbol: symbols & amounts != 0,
            to_neighbours,
            requirements,
            sides: literals.within(sides),
            totals: literals.within(sides | one_sided),
            is_watched,
        }
    }
}
