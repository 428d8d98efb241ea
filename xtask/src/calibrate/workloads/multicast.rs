//! One core multicasts a run of equal transfers to a rectangle, and then waits at one barrier.

use tt_examples::Result;
use tt_runtime::Sharding;

use super::stream::{ROOM, Run};
use super::{Prediction, Query};
use crate::calibrate::parameters::Parameters;

#[tt_kernel::program(buffers(own(depth = slots, width = pages.width())))]
mod broadcast {
    use tt_kernel::prelude::*;

    #[writer]
    fn send<const N: u8>(
        noc: Noc<N>,
        sender: Core,
        receivers: Cores,
        count: u32,
        slots: u32,
        linked: bool,
        loopback: bool,
        pages: Shard<InOut<Row<U16>>>,
        mut own: Scratch<Row<U16>>,
    ) {
        if noc.here().x != sender.x || noc.here().y != sender.y {
            return;
        }
        let receivers = noc.cover(receivers);
        for done in (0..count).step_by(slots as usize) {
            let last = slots.min(count - done) - 1;
            // A linked multicast cannot loop back in the DSL. The copy to the sender takes no link.
            if linked {
                for slot in 0..last {
                    noc.multicast_linked(&pages[slot], receivers);
                }
                noc.multicast(&pages[last], receivers);
            } else if loopback {
                for slot in 0..=last {
                    noc.multicast_into(&pages[slot], &mut own[slot], receivers);
                }
            } else {
                for slot in 0..=last {
                    noc.multicast(&pages[slot], receivers);
                }
            }
            noc.write_barrier();
        }
    }
}

pub fn predict(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    let sender = parameters.core("core")?;
    let receivers = parameters.rectangle("rect", "rect_origin")?;
    let run = Run::of(parameters)?;
    let device = parameters.device(&[sender.into(), receivers])?;
    let grid = device.grid();
    let slots = run.slots(ROOM);
    let mut pages = run.tensor(&device, slots * grid.len(), Sharding::height(grid))?;
    let linked = parameters.or("linked", false, Parameters::flag)?;
    let loopback = parameters.or("loopback", false, Parameters::flag)?;
    let args = broadcast::Args { sender, receivers, count: run.count, slots, linked, loopback, pages: &mut pages };
    let launch = if run.on_noc1 { args.on::<1>(grid) } else { args.on::<0>(grid) };
    Prediction::of_transfers(query, &device, launch, &[sender], run.total_bytes())
}
