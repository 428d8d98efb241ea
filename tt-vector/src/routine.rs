//! A function that has been compiled for one chip, one width of DST and one choice of scalars.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use tt_kernel_ir::{Arch, Diagnostic};

use crate::compile::compile;
use crate::instruction::Instruction;
use crate::model::Table;
use crate::source::{Source, Type};
use crate::{Target, waits};

/// The lanes of a register.
pub(crate) const LANES: usize = 32;
/// The vectors of a tile.
pub(crate) const VECTORS: usize = 32;
/// The vectors of a face.
pub(crate) const FACE_VECTORS: usize = VECTORS / 4;
/// The most vectors that the loop steps over with one instruction.
pub(crate) const LONGEST_STEP: usize = 4;

/// The parameters that are given one number for all lanes, and not a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scalars(u8);

impl Scalars {
    /// The parameters for which `is_scalar` yields `true`, in order.
    pub fn new(is_scalar: impl IntoIterator<Item = bool>) -> Self {
        Self(is_scalar.into_iter().zip(0..u8::BITS).fold(0, |set, (is_scalar, bit)| set | u8::from(is_scalar) << bit))
    }

    /// Whether the parameter with this number is one of them.
    pub fn contains(self, param: usize) -> bool {
        self.0 >> param & 1 != 0
    }
}

/// The part of a slot that a routine runs on. The default is all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotPart {
    /// Only the upper 16 rows, whose two faces come first in DST.
    pub upper_half: bool,
    /// Only the vectors that have a part of column 0: the even ones of the two left faces.
    pub first_column: bool,
}

impl SlotPart {
    /// From one of its vectors to the next within a face.
    pub(crate) fn stride(self) -> usize {
        if self.first_column { 2 } else { 1 }
    }

    fn vectors(self) -> usize {
        VECTORS / if self.upper_half { 2 } else { 1 } / if self.first_column { 4 } else { 1 }
    }

    /// Whether it leaves out the second face, and goes on with the third.
    pub(crate) fn skips_a_face(self) -> bool {
        self.first_column && !self.upper_half
    }
}

/// The instructions that step over so many vectors of DST.
pub(crate) fn steps_over(vectors: usize) -> usize {
    vectors.div_ceil(LONGEST_STEP)
}

/// The instructions that apply a function to a whole tile.
#[derive(Debug)]
pub struct Routine {
    pub(crate) source: &'static Source,
    pub(crate) target: Target,
    pub(crate) scalars: Scalars,
    /// Runs once, and loads the constants that stay in registers.
    pub(crate) setup: Vec<Instruction>,
    /// Runs once for each `ways` vectors.
    pub(crate) body: Vec<Instruction>,
    pub(crate) ways: usize,
    pub(crate) table: Table,
    setup_cycles: u32,
    body_cycles: u32,
    dependencies: Vec<u8>,
}

/// The address of a function's source, which is a `static`, and what it is compiled for.
type Key = (usize, bool, bool, Scalars);

impl Routine {
    pub(crate) fn new(
        source: &'static Source,
        target: Target,
        scalars: Scalars,
        [setup, body]: [Vec<Instruction>; 2],
        ways: usize,
        dependencies: Vec<u8>,
    ) -> Self {
        let setup_cycles = waits::cycles(&setup);
        let body_cycles = waits::cycles(&body);
        let table = Table::default();
        Self { source, target, scalars, setup, body, ways, table, setup_cycles, body_cycles, dependencies }
    }

    /// Compiles a function, unless this process already has. Only a function that `cargo check` has not seen can fail.
    pub fn of(source: &'static Source, target: Target, scalars: Scalars) -> Result<&'static Self, Diagnostic> {
        static COMPILED: RwLock<BTreeMap<Key, &'static Routine>> = RwLock::new(BTreeMap::new());
        let key = (std::ptr::from_ref(source).addr(), target.arch == Arch::Blackhole, target.is_wide, scalars);
        if let Some(routine) = COMPILED.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return Ok(routine);
        }
        let routine = compile(source, target, scalars)?;
        let mut compiled = COMPILED.write().unwrap_or_else(PoisonError::into_inner);
        Ok(compiled.entry(key).or_insert_with(|| Box::leak(Box::new(routine))))
    }

    /// The function that it computes.
    pub fn source(&self) -> &'static Source {
        self.source
    }

    /// Which of its parameters are scalars.
    pub fn scalars(&self) -> Scalars {
        self.scalars
    }

    /// The vector unit's cycles for one tile.
    pub fn cycles(&self) -> u32 {
        self.cycles_for(SlotPart::default())
    }

    /// The same for a part of a tile.
    pub fn cycles_for(&self, part: SlotPart) -> u32 {
        let round = self.body_cycles as usize + steps_over(part.stride() * self.ways);
        let skip = if part.skips_a_face() { steps_over(FACE_VECTORS) } else { 0 };
        self.setup_cycles + (round * (part.vectors() / self.ways) + skip) as u32
    }

    /// How many instructions its code has.
    pub fn instructions(&self) -> usize {
        self.setup.len() + self.body.len()
    }

    /// Whether a result is computed from a parameter.
    pub fn depends(&self, result: usize, param: usize) -> bool {
        self.dependencies[result] >> param & 1 != 0
    }

    /// Whether a slot of this type holds a `bf16` for each element, and not 32 bits.
    pub(crate) fn is_bf16(&self, ty: Type) -> bool {
        !self.target.is_wide && matches!(ty, Type::F32 | Type::Bool)
    }
}

impl PartialEq for Routine {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Routine {}
