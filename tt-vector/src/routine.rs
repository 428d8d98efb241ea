//! A function that has been compiled for one chip, one width of DST and one choice of scalars.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use tt_kernel_ir::{Arch, Diagnostic};

use crate::Target;
use crate::compile::compile;
use crate::instruction::Instruction;
use crate::model::Table;
use crate::source::{Source, Type};

/// The lanes of a register.
pub(crate) const LANES: usize = 32;
/// The vectors of a tile.
pub(crate) const VECTORS: usize = 32;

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
    cycles: u32,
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
        cycles: u32,
        dependencies: Vec<u8>,
    ) -> Self {
        Self { source, target, scalars, setup, body, ways, table: Table::default(), cycles, dependencies }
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
        self.cycles
    }

    /// The same for the upper 16 rows of a tile.
    pub fn half_cycles(&self) -> u32 {
        let setup = crate::waits::cycles(&self.setup);
        setup + (self.cycles - setup) / 2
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
