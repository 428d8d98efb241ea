//! Cores that each issue a run of equal reads or writes, and then one barrier.
//!
//! The benchmarks aim every transfer at one address, which the DSL refuses as a race. Here each has a page of its own,
//! and a run that is too long for L1 has a barrier before it uses the pages again.

use tt_examples::Result;
use tt_kernel::prelude::*;
use tt_runtime::{BufferDef, Device, PerCore, Placement, Sharding, Tensor};

use super::{Prediction, Query};
use crate::calibrate::parameters::Parameters;

/// The L1 that either end of a run may take.
pub const ROOM: u32 = 640 * 1024;

#[reader]
fn read<const N: u8>(
    noc: Noc<N>,
    far: Input<Row<U16>>,
    #[per_core] first: u32,
    step: u32,
    count: u32,
    mut near: Scratch<Row<U16>>,
) {
    for done in (0..count).step_by(near.len() as usize) {
        let mut page = first;
        for slot in 0..near.len().min(count - done) {
            noc.read(far.page(page), &mut near[slot]);
            page += step;
        }
        noc.read_barrier();
    }
}

#[writer]
fn write<const N: u8>(
    noc: Noc<N>,
    far: InOut<Row<U16>>,
    #[per_core] first: u32,
    step: u32,
    count: u32,
    near: Shard<Input<Row<U16>>>,
) {
    for done in (0..count).step_by(near.len() as usize) {
        let mut page = first;
        for slot in 0..near.len().min(count - done) {
            noc.write(&near[slot], far.page(page));
            page += step;
        }
        noc.write_barrier();
    }
}

/// The transfers of one core.
#[derive(Clone, Copy)]
pub struct Run {
    pub on_noc1: bool,
    pub count: u32,
    pub bytes: u32,
}

impl Run {
    pub fn of(parameters: &Parameters) -> Result<Self> {
        let count = parameters.count("count")?;
        let bytes = parameters.count("bytes")?;
        if bytes > ROOM || !bytes.is_multiple_of(2) {
            return Err(format!("`bytes={bytes}` is not an even number up to {ROOM}").into());
        }
        Ok(Self { on_noc1: parameters.or("noc", false, Parameters::flag)?, count, bytes })
    }

    /// How many of its transfers fit in `room` bytes. A page takes whole 64-byte units at most.
    pub fn slots(self, room: u32) -> u32 {
        self.count.min(room / self.bytes.next_multiple_of(64))
    }

    pub fn total_bytes(self) -> u64 {
        u64::from(self.count) * u64::from(self.bytes)
    }

    /// A tensor with `pages` pages of one transfer each.
    pub fn tensor(self, device: &Device, pages: u32, placement: impl Into<Placement>) -> Result<Tensor<Row<U16>>> {
        Ok(device.alloc_in([pages as usize, self.bytes as usize / 2], placement)?)
    }
}

/// Where the runs of some cores go.
pub struct Streams<'a> {
    pub run: Run,
    pub is_read: bool,
    pub far: &'a Tensor<Row<U16>>,
    /// Each core, and the first of its pages of `far`.
    pub starts: Vec<(Core, u32)>,
    /// From one of its pages to the next.
    pub step: u32,
}

impl Streams<'_> {
    pub fn predict(self, query: Query<'_>) -> Result<Prediction> {
        let Self { run, is_read, far, starts, step } = self;
        let device = far.device();
        let count = run.count;
        let slots = run.slots(ROOM);
        let cores: Vec<_> = starts.iter().map(|(core, _)| *core).collect();
        let first: PerCore<'_, u32> = starts.into_iter().collect();
        let on = cores.as_slice();
        let (landing, source);
        let launch = if is_read {
            landing = BufferDef::rows("near", slots, run.bytes / 2);
            let kernel = read { far, first, step, count, near: &landing };
            if run.on_noc1 { kernel.on::<1>(on) } else { kernel.on::<0>(on) }
        } else {
            source = run.tensor(device, slots * device.grid().len(), Sharding::height(device.grid()))?;
            let kernel = write { far, first, step, count, near: &source };
            if run.on_noc1 { kernel.on::<1>(on) } else { kernel.on::<0>(on) }
        };
        Prediction::of_transfers(query, device, launch, &cores, run.total_bytes())
    }
}

pub fn l1_read(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    with_peer(parameters, query, true)
}

pub fn l1_write(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    with_peer(parameters, query, false)
}

fn with_peer(parameters: &Parameters, query: Query<'_>, is_read: bool) -> Result<Prediction> {
    let core = parameters.core("core")?;
    let peer = parameters.core("peer")?;
    let run = Run::of(parameters)?;
    let device = parameters.device(&[core.into(), peer.into()])?;
    let far = run.tensor(&device, run.slots(ROOM), Sharding::height(peer.into()))?;
    Streams { run, is_read, far: &far, starts: vec![(core, 0)], step: 1 }.predict(query)
}
