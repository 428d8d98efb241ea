//! Whether the two ends of a transfer fit each other.

use crate::chip::Spec;
use crate::engine::address::Place;
use crate::memory::Bank;

#[derive(Clone, Copy)]
pub(in crate::engine) enum Mismatch {
    Format,
    Size,
    Stride,
    /// The addresses must agree modulo this, in the transfer that the words name.
    Alignment(u32, &'static str),
}

#[inline(always)]
pub(in crate::engine) fn check_ends(spec: &Spec, from: &Place, to: &Place, is_read: bool) -> Result<(), Mismatch> {
    let (alignment, transfer) = match (from.bank, to.bank) {
        (Bank::Dram(_), _) => (spec.dram_read_alignment, "a read from DRAM"),
        (_, Bank::Dram(_)) => (spec.dram_write_alignment, "a write to DRAM"),
        (Bank::L1(_), Bank::L1(_)) => (spec.l1_alignment, if is_read { "a read from L1" } else { "a write to L1" }),
    };
    debug_assert!(alignment.is_power_of_two());
    if from.extent.format != to.extent.format {
        Err(Mismatch::Format)
    } else if from.extent.count != to.extent.count || from.extent.bytes.len() != to.extent.bytes.len() {
        Err(Mismatch::Size)
    } else if from.extent.count > 1 && from.stride != to.stride {
        Err(Mismatch::Stride)
    } else if (from.address ^ to.address) & u64::from(alignment - 1) != 0 && !from.extent.is_empty() {
        Err(Mismatch::Alignment(alignment, transfer))
    } else {
        Ok(())
    }
}
