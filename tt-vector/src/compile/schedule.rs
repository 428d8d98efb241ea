//! Fills the cycle after a multiply-add with a later instruction, or with `SFPNOP` where the chip needs one.

use tt_kernel_ir::Arch;

use crate::instruction::Instruction;
use crate::waits::{needs_gap, waits};

/// How far ahead it looks for an instruction to move.
const WINDOW: usize = 12;

pub(super) fn schedule(arch: Arch, mut body: Vec<Instruction>) -> Vec<Instruction> {
    let mut next = 1;
    while next < body.len() {
        if waits(&body[next - 1], &body[next]) {
            if let Some(distance) = filler(&body[next - 1], &body[next..]) {
                body[next..=next + distance].rotate_right(1);
            } else if needs_gap(arch, &body[next - 1], &body[next]) {
                body.insert(next, Instruction::Nop);
            }
        }
        next += 1;
    }
    body
}

/// The position of one of `later` that can run straight after `previous`, ahead of all the others.
fn filler(previous: &Instruction, later: &[Instruction]) -> Option<usize> {
    let mut read = 0;
    let mut written = 0;
    for (position, candidate) in later.iter().enumerate().take(WINDOW) {
        // A store may overwrite a slot that a load still has to read.
        if candidate.changes_flags() || matches!(candidate, Instruction::Store { .. }) {
            return None;
        }
        let depends = candidate.reads() & written != 0 || candidate.writes() & (read | written) != 0;
        if !depends && !waits(previous, candidate) {
            return Some(position);
        }
        read |= candidate.reads();
        written |= candidate.writes();
    }
    None
}
