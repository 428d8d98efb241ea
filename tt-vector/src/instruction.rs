//! The vector unit's instructions, as far as the compiler uses them.

use crate::operation::{ONE, Operation, SIGN, Test};

/// One of L0 to L15, each 32 lanes of 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register(pub u8);

impl Register {
    /// L0 to L7 are the only ones that an instruction can write.
    pub const GENERAL: usize = 8;
    pub const ZERO: Self = Self(9);
    pub const ONE: Self = Self(10);
    /// By Metalium's convention.
    pub const MINUS_ONE: Self = Self(11);
    /// Those that `SFPCONFIG` can set.
    pub const CONFIGURABLE: [Self; 3] = [Self(12), Self(13), Self(14)];

    /// The register that always holds these bits.
    pub const fn holding(bits: u32) -> Option<Self> {
        match bits {
            0 => Some(Self::ZERO),
            ONE => Some(Self::ONE),
            _ if bits == ONE | SIGN => Some(Self::MINUS_ONE),
            _ => None,
        }
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn is_general(self) -> bool {
        self.index() < Self::GENERAL
    }
}

/// Where `SFPLOADI` puts its 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// In the high half, over zeros.
    High,
    /// In the low half, and the high half stays.
    Low,
    Unsigned,
    Signed,
}

/// The 16 bits of an `SFPLOADI`. The math thread fills in those that are not fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    Fixed(u16),
    /// Of the scalar parameter with this number.
    HighOf(usize),
    LowOf(usize),
    /// The number of the vector that this way holds.
    Vector {
        way: usize,
    },
}

/// An instruction. A round of a routine's loop works on several vectors side by side, and `way` says on which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Instruction {
    Load {
        to: Register,
        param: usize,
        way: usize,
    },
    Store {
        from: Register,
        result: usize,
        way: usize,
    },
    LoadImmediate {
        to: Register,
        placement: Placement,
        half: Half,
    },
    /// Copies L15, which holds twice the number of each lane.
    Lane {
        to: Register,
        way: usize,
    },
    /// Copies L0 to one of [`Register::CONFIGURABLE`].
    Configure {
        to: Register,
    },
    Apply {
        operation: Operation,
        to: Register,
        from: [Register; 3],
    },
    /// Adds a `bf16` in place.
    AddImmediate {
        to: Register,
        bf16: u16,
    },
    /// Multiplies by a `bf16` in place.
    MultiplyImmediate {
        to: Register,
        bf16: u16,
    },
    /// Disables the lanes that fail the test.
    Test {
        from: Register,
        test: Test,
    },
    /// Enables every lane, and makes later tests count.
    EnableAll,
    Nop,
}

/// A set of registers, with a bit for each.
pub(crate) type Registers = u16;

pub(crate) fn set_of(registers: &[Register]) -> Registers {
    registers.iter().fold(0, |set, register| set | 1 << register.0)
}

impl Instruction {
    pub fn copy(from: Register, to: Register) -> Self {
        Self::Apply { operation: Operation::Move, to, from: [from; 3] }
    }

    pub fn reads(&self) -> Registers {
        match *self {
            Self::Apply { operation, from, .. } => set_of(&from[..operation.arity()]),
            Self::Store { from, .. } | Self::Test { from, .. } => set_of(&[from]),
            Self::LoadImmediate { to, placement: Placement::Low, .. }
            | Self::AddImmediate { to, .. }
            | Self::MultiplyImmediate { to, .. } => set_of(&[to]),
            Self::Configure { .. } => set_of(&[Register(0)]),
            Self::Load { .. } | Self::LoadImmediate { .. } | Self::Lane { .. } | Self::EnableAll | Self::Nop => 0,
        }
    }

    pub fn writes(&self) -> Registers {
        match *self {
            Self::Apply { operation, to, from } if operation.swaps() && from[1].is_general() => set_of(&[to, from[1]]),
            Self::Apply { to, .. }
            | Self::Load { to, .. }
            | Self::LoadImmediate { to, .. }
            | Self::Lane { to, .. }
            | Self::Configure { to }
            | Self::AddImmediate { to, .. }
            | Self::MultiplyImmediate { to, .. } => set_of(&[to]),
            Self::Store { .. } | Self::Test { .. } | Self::EnableAll | Self::Nop => 0,
        }
    }

    pub fn changes_flags(&self) -> bool {
        matches!(self, Self::Test { .. } | Self::EnableAll)
    }
}
