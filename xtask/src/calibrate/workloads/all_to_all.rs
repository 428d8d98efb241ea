//! Each core of a rectangle writes a run of transfers to each, itself included, one destination after another.
//!
//! The benchmark takes the destinations column by column.

use tt_examples::Result;
use tt_kernel::prelude::*;
use tt_runtime::Sharding;

use super::stream::{ROOM, Run};
use super::{Prediction, Query};
use crate::calibrate::parameters::Parameters;

const TRANSACTION_IDS: u32 = 16;
/// With fewer pages for each sender, waiting for one to be free would leave the links idle.
const MIN_SLOTS: u32 = 4;

/// Each destination has `slots` pages for each sender. A longer run waits for the one write that last used a page.
#[writer]
fn scatter<const N: u8>(
    noc: Noc<N>,
    cores: Cores,
    count: u32,
    slots: u32,
    source: Shard<Input<Row<U16>>>,
    inboxes: InOut<Row<U16>>,
) {
    let sender = (noc.here().y - cores.y.start) * cores.width() + noc.here().x - cores.x.start;
    for turn in 0..cores.len() {
        let destination = turn % cores.height() * cores.width() + turn / cores.height();
        let first = (destination * cores.len() + sender) * slots;
        if count == slots {
            for page in first..first + count {
                noc.write(&source[0], inboxes.page(page));
            }
            continue;
        }
        for index in 0..count {
            let slot = index % slots;
            if index >= slots {
                noc.transaction(slot).write_barrier();
            }
            noc.transaction(slot).write(&source[0], inboxes.page(first + slot));
        }
    }
    noc.write_barrier();
}

pub fn predict(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    let cores = parameters.rectangle("cores", "origin")?;
    let mut run = Run::of(parameters)?;
    let device = parameters.device(&[cores])?;
    let room = 2 * ROOM / cores.len();
    // Transfers too large for every sender to have its pages go in halves.
    while run.slots(room) < run.count.min(MIN_SLOTS) {
        run = Run { count: run.count.saturating_mul(2), bytes: (run.bytes / 2).next_multiple_of(2), ..run };
    }
    let slots = if run.slots(room) == run.count { run.count } else { run.slots(room).min(TRANSACTION_IDS) };
    let source = run.tensor(&device, cores.len(), Sharding::height(cores))?;
    let inboxes = run.tensor(&device, cores.len() * cores.len() * slots, Sharding::height(cores))?;
    let kernel = scatter { cores, count: run.count, slots, source: &source, inboxes: &inboxes };
    let launch = if run.on_noc1 { kernel.on::<1>(cores) } else { kernel.on::<0>(cores) };
    let senders: Vec<_> = cores.iter().collect();
    Prediction::of_transfers(query, &device, launch, &senders, run.total_bytes() * u64::from(cores.len()))
}
