//! Gives each reader and writer its NoC, and remote sets the words that they are sent from.

use tt_kernel_ir::ir::{Loc, Op, Role};
use tt_kernel_ir::{DataFormat, PageShape};

use super::{DATA_MOVERS, Pass, Run};
use crate::program::tree::{find_op, noc_of, ops};
use crate::program::{Buffer, Memory, MetalKernel, MetalProgram, Pages};

pub(super) const PASS: Pass = Pass {
    name: "nocs",
    roles: DATA_MOVERS,
    run: Run::WholeProgram(assign),
    ensures: "a reader or writer has a NoC, and each one that it uses",
    find_violation,
    is_lasting: true,
};

/// A word for each NoC of each of the two processors, 16 bytes apart as semaphores are. The format does not matter.
const STAGING: Pages = Pages { format: DataFormat::Bf16, shape: PageShape::Row(32), stride: 64 };

fn assign(program: &mut MetalProgram) {
    let movers: Vec<usize> =
        (0..program.kernels.len()).filter(|&at| program.kernels[at].role != Role::Compute).collect();
    let mut sets_remotely = false;
    for &at in &movers {
        let kernel = &mut program.kernels[at];
        let effects = ops(&kernel.body);
        sets_remotely |= effects
            .iter()
            .any(|op| matches!(op, Op::SemaphoreSend { increment: false, .. } | Op::SemaphoreMulticast { .. }));
        kernel.nocs = (0..2).filter(|&noc| effects.iter().any(|op| noc_of(op) == Some(noc))).collect();
    }
    // In Metalium's default mode a kernel has exactly one NoC, and the two kernels of a core have different ones.
    for &at in &movers {
        let kernel = &program.kernels[at];
        let is_neighbour = |other: &&MetalKernel| {
            other.role != kernel.role && other.cores.iter().any(|core| kernel.cores.contains(core))
        };
        let taken: Vec<u8> = program.kernels.iter().filter(is_neighbour).flat_map(|other| other.nocs.clone()).collect();
        if kernel.nocs.is_empty() {
            let usual = u8::from(kernel.role == Role::Writer);
            program.kernels[at].nocs = vec![if taken.contains(&usual) { 1 - usual } else { usual }];
        }
        let nocs = &program.kernels[at].nocs;
        program.shares_nocs |= nocs.len() > 1 || taken.contains(&nocs[0]);
    }
    if sets_remotely {
        program.buffers.push(Buffer::new("staging".into(), STAGING, 1, Memory::Staging));
    }
}

fn find_violation(kernel: &MetalKernel) -> Option<Loc> {
    if kernel.nocs.is_empty() {
        return Some(kernel.loc);
    }
    find_op(&kernel.body, &|op| noc_of(op).is_some_and(|noc| !kernel.nocs.contains(&noc)))
}
