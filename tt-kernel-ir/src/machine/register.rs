//! The registers of the machine.
//!
//! Registers 0 and 1 hold the core. A table of each fact, by parameter, comes next, and then the variables, the
//! constants and the temporaries.

use crate::ir::{Axis, Fact, ParamId};
use crate::scalar::Word;

/// The bit of an operand that says that its other bits are its value.
const IMMEDIATE: u32 = 1 << 31;
const FIRST_FACT: u32 = 2;

/// One of the machine's registers or, as an operand of an effect, perhaps a small constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(u32);

impl Reg {
    pub(super) fn new(index: usize) -> Self {
        assert!(index < IMMEDIATE as usize, "lowering limits a function to far fewer registers");
        Self(index as u32)
    }

    /// The operand that is `word` itself, if that is small enough.
    pub(super) fn immediate(word: Word) -> Option<Self> {
        (0..IMMEDIATE.into()).contains(&word).then_some(Self(word as u32 | IMMEDIATE))
    }

    pub(super) fn here(axis: Axis) -> Self {
        Self(u32::from(axis == Axis::Y))
    }

    /// The first register of the table of `fact`, in a function with `params` parameters.
    pub(super) fn facts(fact: Fact, params: u32) -> Self {
        Self(FIRST_FACT + fact as u32 * params)
    }

    pub(super) fn fact(fact: Fact, param: ParamId, params: u32) -> Self {
        Self::facts(fact, params).offset(param.index() as u32)
    }

    /// How many registers the core and the facts take.
    pub(super) fn fixed_count(params: u32) -> usize {
        FIRST_FACT as usize + Fact::ALL.len() * params as usize
    }

    #[inline(always)]
    pub(super) fn as_immediate(self) -> Option<u32> {
        if self.0 & IMMEDIATE == 0 { None } else { Some(self.0 ^ IMMEDIATE) }
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }

    #[inline(always)]
    pub(super) fn offset(self, by: u32) -> Self {
        Self(self.0 + by)
    }
}
