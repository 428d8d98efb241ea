//! Programs that between them use all that the DSL can say, but for the tile math that is generated.

mod budget;
#[allow(clippy::mut_range_bound, reason = "the bound must be evaluated once")]
mod control;
mod cores;
mod loads;
mod memory;
#[allow(clippy::erasing_op, reason = "the value only needs a name")]
mod names;
mod noc;
mod order;
mod own_types;
mod regressions;
mod shared_memory;
pub mod short_tiles;
mod within_dst;

use tt_export::Export;
use tt_kernel::Launch;
use tt_kernel::prelude::{Acc16, Acc32};
use tt_runtime::{Device, Result};

/// Runs a program on the model and exports it.
pub type Program = fn(&Device) -> Result<Export>;

pub const PROGRAMS: &[(&str, Program)] = &[
    ("multicast-noc0", cores::multicast::<0>),
    ("multicast-noc1", cores::multicast::<1>),
    ("ring", cores::ring),
    ("banks", memory::banks),
    ("rows", memory::rows),
    ("shards", memory::shards),
    ("elements", memory::elements),
    ("jumps", control::jumps),
    ("steered", control::steered),
    ("names", names::hostile),
    ("precise-bfp4", regressions::precise_bfp4),
    ("run-time-slot", regressions::run_time_slot),
    ("row-gaps", regressions::row_gaps),
    ("one-tensor-twice", regressions::one_tensor_twice),
    ("in-place", regressions::in_place),
    ("id-zero", regressions::id_zero),
    ("slot-copies", regressions::slot_copies),
    ("many-tilizes", regressions::many_tilizes),
    ("scan", order::scan),
    ("bypass", order::bypass),
    ("kept", order::kept),
    ("stated-ranges", loads::stated_ranges),
    ("remote-shard", cores::remote_shard),
    ("shared-addresses", budget::shared_addresses),
    ("views", shared_memory::views),
    ("sliding", shared_memory::sliding),
    ("own-types-bias", own_types::with_bias),
    ("own-types", own_types::without_bias),
    ("dst-moves-16", within_dst::moves::<Acc16>),
    ("dst-moves-32", within_dst::moves::<Acc32>),
    ("dst-sorts-16", within_dst::sorts_16),
    ("dst-sorts-32", within_dst::sorts_32),
    ("dst-rows-16", within_dst::rows::<Acc16>),
    ("dst-rows-32", within_dst::rows::<Acc32>),
    ("dst-results-16", within_dst::results::<Acc16>),
    ("dst-results-32", within_dst::results::<Acc32>),
    ("dst-tilize-16", within_dst::tilize::<Acc16>),
    ("dst-tilize-32", within_dst::tilize::<Acc32>),
    ("semaphore-fields", noc::semaphore_fields),
    ("stateful", noc::stateful),
    ("channels", noc::channels),
    ("linked-loopback", noc::loopback),
    ("bytes", noc::bytes),
    ("dram-shards", noc::dram_shards),
    ("scattered-shards", noc::scattered_shards),
];

/// Some of the programs are steered by their data on purpose.
fn record(device: &Device, launch: Launch<'_>) -> Result<Export> {
    Export::options().allow_undecided(true).export_with_run(device, launch).map(|(export, _)| export)
}

/// Values that `bf16` holds exactly, with no short period.
fn floats(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| f32::from(random.i8(..)) / 16.0).collect()
}

fn words(count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.u32(..)).collect()
}
