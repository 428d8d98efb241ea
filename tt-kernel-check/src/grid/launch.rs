//! One launch that is tried: its chips, its cores and its arguments.

use std::fmt::{self, Display, Formatter};

use tt_kernel_ir::ir::FABRIC_WORDS;
use tt_kernel_ir::program::{FABRIC, LAUNCH};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{ChipCoord, Core, Cores, Direction};

use super::inputs::{Choice, Input, Inputs, Setting};
use super::model::GridModel;
use crate::Witness;
use crate::sample::model::{Invalid, Setup};

/// What it costs to set up a kernel or a formula on one core, where an instruction is 1.
const SETUP_STEPS: u64 = 70;

/// The chips of a launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mesh {
    pub(super) rows: u32,
    pub(super) columns: u32,
    is_ring: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Launch {
    pub(super) mesh: Mesh,
    /// The cores on each chip, row by row.
    pub(super) cores: Vec<Core>,
    pub(super) choice: Choice,
}

/// What one core of a launch is given.
pub(super) struct PlacedCore {
    pub(super) witness: Witness,
    pub(super) setup: Setup,
}

impl Mesh {
    pub(crate) const ONE_CHIP: Self = Self::new(1, 1, false);
    /// The links between two neighbours.
    pub(super) const PLANES: u32 = 2;
    /// Those that a program which takes the fabric is tried on.
    pub(crate) const ALL: [Self; 7] = [
        Self::new(1, 2, false),
        Self::new(1, 3, false),
        Self::new(1, 3, true),
        Self::new(1, 4, true),
        Self::new(2, 1, false),
        Self::new(3, 1, true),
        Self::new(2, 2, false),
    ];

    pub(super) const fn new(rows: u32, columns: u32, is_ring: bool) -> Self {
        Self { rows, columns, is_ring }
    }

    /// Its chips, row by row.
    pub(crate) fn chips(self) -> impl Iterator<Item = ChipCoord> {
        (0..self.rows * self.columns).map(move |index| self.chip(index as usize))
    }

    pub(crate) fn chip(self, index: usize) -> ChipCoord {
        ChipCoord::new(index as u32 / self.columns, index as u32 % self.columns)
    }

    pub(super) fn index(self, chip: ChipCoord) -> usize {
        (chip.row * self.columns + chip.column) as usize
    }

    pub(super) fn neighbour(self, ChipCoord { row, column }: ChipCoord, side: Direction) -> Option<ChipCoord> {
        let step = |at: u32, len: u32, is_forward: bool| {
            let is_at_end = if is_forward { at + 1 == len } else { at == 0 };
            (!is_at_end || self.is_ring && len > 1).then_some((at + if is_forward { 1 } else { len - 1 }) % len)
        };
        Some(match side {
            Direction::East | Direction::West => {
                ChipCoord::new(row, step(column, self.columns, side == Direction::East)?)
            }
            Direction::South | Direction::North => {
                ChipCoord::new(step(row, self.rows, side == Direction::South)?, column)
            }
        })
    }

    /// What a `Fabric` tells the kernels of a chip.
    pub(crate) fn words(self, chip: ChipCoord) -> Vec<Word> {
        let cabled = Direction::ALL.into_iter().filter(|side| self.neighbour(chip, *side).is_some());
        let sides = cabled.map(|side| 1 << side as u32).sum();
        let words: [_; FABRIC_WORDS.len()] = [0, chip.row, chip.column, self.rows, self.columns, Self::PLANES, sides];
        words.map(Word::from).into()
    }
}

impl Display for Mesh {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kind = if self.is_ring { "ring" } else { "mesh" };
        write!(f, "a {}x{} {kind}", self.rows, self.columns)
    }
}

/// Gives a witness the value that a formula knows as `name`, in place of any earlier one.
pub(crate) fn give(witness: &mut Witness, name: &str, words: Vec<Word>) {
    witness.values.retain(|(known, _)| known != name);
    witness.values.push((name.into(), words));
}

pub(crate) fn rectangle_words(Cores { x, y }: Cores) -> Vec<Word> {
    [x.start, x.end, y.start, y.end].map(Word::from).into()
}

impl Launch {
    pub(super) fn bounds(&self) -> Cores {
        Cores::around(self.cores.iter().copied())
    }

    pub(super) fn has_holes(&self) -> bool {
        self.bounds().len() as usize != self.cores.len()
    }

    /// The arguments of the core at `index`, before the requirements decide any.
    fn arguments(&self, inputs: &Inputs<'_>, index: usize) -> Witness {
        let on_core = |(setting, input): (&Setting, &Input)| match *setting {
            Setting::PerCore(pattern) => pattern.on(input.kind, &self.cores, index),
            uniform => uniform,
        };
        inputs.witness(&self.choice.iter().zip(&inputs.all).map(on_core).collect())
    }

    /// Works out the arguments and kernels of each core, one chip after another, and adds what that costs to `steps`.
    pub(super) fn place(
        &self,
        grid: &GridModel<'_>,
        inputs: &Inputs<'_>,
        steps: &mut u64,
    ) -> Result<Vec<PlacedCore>, Invalid> {
        let model = &grid.model;
        let arguments = &model.program.arguments;
        let differs = self.choice.iter().any(|setting| matches!(setting, Setting::PerCore(_)));
        let mut common = self.arguments(inputs, 0);
        if !arguments.iter().any(|argument| argument.name == LAUNCH) {
            give(&mut common, LAUNCH, rectangle_words(self.bounds()));
        }
        let formulas = model.requirements.len() + grid.ties.len() + model.buffers.len();
        let mut placed: Vec<PlacedCore> = Vec::new();
        for chip in self.mesh.chips() {
            if grid.uses_fabric {
                give(&mut common, FABRIC, self.mesh.words(chip));
            }
            let first = placed.len();
            for (index, core) in self.cores.iter().enumerate() {
                *steps += SETUP_STEPS * (2 + formulas + 2 * model.kernels.len()) as u64;
                let mut witness = Witness { core: *core, ..common.clone() };
                if differs {
                    // The built-in values come after the arguments.
                    for (value, own) in witness.values.iter_mut().zip(self.arguments(inputs, index).values) {
                        *value = own;
                    }
                }
                for tie in &grid.ties {
                    // The requirement itself takes as long again.
                    *steps += 2 * tie.apply(&mut witness);
                }
                // A tie may ask for another value on each core, of an argument that has one for all.
                if let Some(first) = placed.get(first).filter(|_| !grid.ties.is_empty()) {
                    let differing = witness.values.iter().zip(&first.witness.values).filter(|(a, b)| a != b);
                    let mut names = differing.map(|((name, _), _)| name);
                    if names.any(|name| arguments.iter().any(|it| it.name == *name && !it.per_core)) {
                        return Err(Invalid::Other);
                    }
                }
                let setup = model.setup(&witness)?;
                if !model.fits_core(&setup) {
                    return Err(Invalid::Other);
                }
                placed.push(PlacedCore { witness, setup });
            }
        }
        Ok(placed)
    }

    /// The whole launch, with the core at `failing` as the one that fails.
    pub(super) fn witness(&self, placed: &[PlacedCore], failing: usize) -> Witness {
        let mut witness = Witness { cores: self.cores.clone(), ..placed[failing].witness.clone() };
        for (at, (name, words)) in witness.values.iter().enumerate() {
            let each = placed.iter().map(|core| &core.witness.values[at].1);
            if each.clone().any(|other| other != words) {
                witness.per_core.push((name.clone(), each.cloned().collect()));
            }
        }
        witness
    }
}

impl Display for Launch {
    /// `a 3x2 grid`, or `the cores (0, 0), (2, 2)`.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bounds = self.bounds();
        if self.has_holes() {
            let cores: Vec<_> = self.cores.iter().map(Core::to_string).collect();
            write!(f, "the cores {}", cores.join(", "))?;
        } else if bounds.contains(Core::default()) {
            write!(f, "a {}x{} grid", bounds.width(), bounds.height())?;
        } else {
            write!(f, "the cores {bounds}")?;
        }
        if self.mesh == Mesh::ONE_CHIP { Ok(()) } else { write!(f, " on each chip of {}", self.mesh) }
    }
}
