//! When an instruction must wait for the one before it, and what a list of them costs.
//!
//! A multiply-add has its result after two cycles. Wormhole does not wait for it, and would read the old value.
//! Blackhole waits by itself, except for the reads that its hardware overlooks. The rules are from the pages `SFPMAD`
//! and `SFPSWAP` of Tenstorrent's ISA documentation. ttsim checks none of them.

use tt_kernel_ir::Arch;

use crate::instruction::{Instruction, Registers, set_of};
use crate::operation::Operation;

/// What is not ready in the cycle after `instruction`.
fn pending_after(instruction: &Instruction) -> Registers {
    match instruction {
        Instruction::Apply { operation: Operation::MultiplyAdd { .. }, .. }
        | Instruction::AddImmediate { .. }
        | Instruction::MultiplyImmediate { .. } => instruction.writes(),
        _ => 0,
    }
}

/// The registers that the chip would read too soon.
fn overlooked(arch: Arch, instruction: &Instruction) -> Registers {
    use Operation::{Add, Max, Min, Shift, ShiftBy, Subtract};
    match (arch, instruction) {
        (Arch::Wormhole, _) => instruction.reads(),
        (Arch::Blackhole, Instruction::Apply { operation: Add | Subtract | Shift | ShiftBy(_), to, .. }) => {
            set_of(&[*to])
        }
        (Arch::Blackhole, Instruction::Apply { operation: Min | Max, .. } | Instruction::Configure { .. }) => {
            instruction.reads()
        }
        (Arch::Blackhole, _) => 0,
    }
}

/// Whether a cycle is lost between the two, by a stall or by an `SFPNOP`.
pub(crate) fn waits(first: &Instruction, second: &Instruction) -> bool {
    pending_after(first) & second.reads() != 0
}

/// Whether the second computes a wrong value unless something stands between the two.
pub(crate) fn needs_gap(arch: Arch, first: &Instruction, second: &Instruction) -> bool {
    pending_after(first) & overlooked(arch, second) != 0
}

/// The cycles that a list takes, with its stalls.
pub(crate) fn cycles(instructions: &[Instruction]) -> u32 {
    let swaps =
        instructions.iter().filter(|it| matches!(it, Instruction::Apply { operation, .. } if operation.swaps()));
    let stalls = instructions.windows(2).filter(|pair| waits(&pair[0], &pair[1]));
    (instructions.len() + swaps.count() + stalls.count()) as u32
}
