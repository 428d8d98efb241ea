//! Cores that talk to each other.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_runtime::{Device, Result, Sharding};

use super::{floats, record, words};

/// The semaphores `ready`, `sent` and `stage`.
type Signals = (Semaphore, Semaphore, Semaphore);

#[device]
fn send<const N: u8>(
    noc: Noc<N>,
    x: Input<Bf16>,
    all: Cores,
    block: &mut Producer<Bf16>,
    extra: &mut Scratch<Bf16>,
    signals: Signals,
) {
    let (from, (ready, sent, stage)) = (noc.here(), signals);
    let everyone = noc.cover(all);
    noc.read(x.page(6), &mut extra[3]);
    noc.read(x.page(7), &mut extra[2]);
    noc.read_barrier();
    // This core is inside the first rectangle, outside the second, and alone in the third.
    let (own_row, other_row) =
        (Cores::row(from.y, all.x.start..all.x.end), Cores::row(all.y.start, all.x.start..all.x.end));
    let mut copies = block.reserve(2);
    noc.read(&extra[2..4], &mut copies[..]);
    noc.read_barrier();
    noc.multicast_into(&copies[0], &mut extra[0], noc.cover(own_row));
    noc.multicast_into(&copies[1], &mut extra[0], noc.cover(other_row));
    noc.multicast_into(&copies[1], &mut extra[1], noc.cover(Cores::row(from.y, from.x..from.x + 1)));
    noc.multicast(&copies[..], noc.cover(Cores::row(from.y, 0..0)));
    noc.write_barrier();
    noc.multicast(&extra[1], everyone);
    noc.multicast_set(stage, everyone, 5);
    noc.write_barrier();
    copies.truncate(0);
    copies.push();
    for first in (0..6).step_by(2) {
        let mut pages = block.reserve(2);
        noc.read(x.page(first), &mut pages[0]);
        noc.read(x.page(first + 1), &mut pages[1]);
        noc.read_barrier();
        send_block(noc, &pages, everyone, ready, sent);
        pages.push();
    }
    let mut pages = block.reserve(2);
    noc.read(&extra[0..2], &mut pages[..]);
    noc.read_barrier();
    pages.push();
    noc.write_barrier();
}

#[device]
fn receive<const N: u8>(noc: Noc<N>, from: Core, block: &mut Producer<Bf16>, extra: &Scratch<Bf16>, signals: Signals) {
    let (ready, sent, stage) = signals;
    stage.wait_eq(5);
    for _ in 0..3 {
        let pages = block.reserve(2);
        receive_block(noc, &pages, noc.locate(from), ready, sent);
        pages.push();
    }
    let mut pages = block.reserve(2);
    noc.read(&extra[0..2], &mut pages[..]);
    noc.read_barrier();
    pages.push();
    noc.atomic_barrier();
}

#[device]
fn save<const N: u8>(noc: Noc<N>, y: Output<Bf16>, all: Cores, block: &mut Consumer<Bf16>) {
    let here = noc.here();
    let number = (here.y - all.y.start) * all.width() + here.x - all.x.start;
    for page in 0..8 {
        let tile = block.wait(1);
        noc.write(&tile[0], y.page(8 * number + page));
        noc.flush();
        tile.pop();
    }
    noc.write_barrier();
}

macro_rules! broadcast {
    ($name:ident, $reading:ident, $writing:ident) => {
        #[tt_kernel::program(buffers(block = 4, extra = 4), allow(TT0312))]
        mod $name {
            use super::*;

            #[reader]
            fn share(
                noc: $reading,
                x: Input<Bf16>,
                from: Core,
                all: Cores,
                mut block: Producer<Bf16>,
                mut extra: Scratch<Bf16>,
                ready: Semaphore,
                sent: Semaphore,
                stage: Semaphore,
            ) {
                if noc.here().x == from.x && noc.here().y == from.y {
                    send(noc, x, all, &mut block, &mut extra, (ready, sent, stage));
                } else {
                    receive(noc, from, &mut block, &extra, (ready, sent, stage));
                }
            }

            #[writer]
            fn keep(noc: $writing, y: Output<Bf16>, all: Cores, mut block: Consumer<Bf16>) {
                save(noc, y, all, &mut block);
            }
        }
    };
}
broadcast!(eastward, Noc0, Noc1);
broadcast!(westward, Noc1, Noc0);

/// Every kind of multicast, on NoC `N`. The cores lie on both sides of the columns that hold no worker.
pub fn multicast<const N: u8>(device: &Device) -> Result<Export> {
    let middle = device.grid().width() * 2 / 3;
    let (all, from) = (Cores::new(middle - 2..middle + 2, 1..3), Core::new(middle, 2));
    let x = device.upload::<Bf16>(&floats(8 * 1024), [32, 256])?;
    let mut y = device.alloc::<Bf16>([256, 256])?;
    if N == 0 {
        record(device, eastward::Args { x: &x, y: &mut y, from, all }.on(all))
    } else {
        record(device, westward::Args { x: &x, y: &mut y, from, all }.on(all))
    }
}

#[tt_kernel::program(buffers(slots(depth = 4, width = 64)))]
mod pass_round {
    use tt_kernel::prelude::*;

    /// Holds both NoCs, and runs on the processor that usually writes.
    #[writer(when = core.y == 0)]
    fn pass(
        east: Noc0,
        west: Noc1,
        x: Input<Row<U32>>,
        y: Output<Row<U32>>,
        mut slots: Scratch<Row<U32>>,
        written: Semaphore,
        loaded: Semaphore,
        done: Semaphore,
    ) {
        let here = east.here().x;
        let (next, previous) = (Core { x: (here + 1) % 3, y: 0 }, Core { x: (here + 2) % 3, y: 0 });
        east.read(x.page(here), &mut slots[0]);
        west.zero(&mut slots[3]);
        east.read_barrier();
        west.read_barrier();
        east.write(&slots[0], slots[1].on(east.locate(next)));
        east.set(written, east.locate(next), 10 + here);
        west.set(loaded, west.locate(previous), 20 + here);
        written.wait_eq(10 + previous.x);
        loaded.wait_min(20);
        west.read(slots[0].on(west.locate(next)), &mut slots[2]);
        west.read(slots[0][8..21].on(west.locate(next)), &mut slots[3][4..17]);
        west.read_barrier();
        west.zero(&mut slots[2][3..9]);
        west.read_barrier();
        for slot in 0..4 {
            west.write(&slots[slot], y.page(4 * here + slot));
        }
        for core in 0..3 {
            let counter = if core == here { done } else { loaded };
            east.increment(counter, east.locate(Core { x: core, y: 1 }), core + 1);
        }
        east.write_barrier();
        west.write_barrier();
        east.atomic_barrier();
    }

    #[reader(when = core.y == 1)]
    fn count(noc: Noc1, loaded: Semaphore, done: Semaphore) {
        let amount = noc.here().x + 1;
        done.wait_eq(amount);
        loaded.wait_eq(2 * amount);
    }
}

/// Writes to, reads from and signals to single cores, on both NoCs from one kernel.
pub fn ring(device: &Device) -> Result<Export> {
    let x = device.upload::<Row<U32>>(&words(3 * 64), [3, 64])?;
    let mut y = device.alloc::<Row<U32>>([12, 64])?;
    record(device, pass_round::Args { x: &x, y: &mut y }.on(Cores::grid(3, 2)))
}

#[tt_kernel::program(buffers(tiles = 2))]
mod visit {
    use tt_kernel::prelude::*;

    #[reader]
    fn fetch(noc: Noc0, x: Shard<Input<Bf16>>, y: Output<Bf16>, mut tiles: Scratch<Bf16>) {
        noc.read(x[0..2].on(noc.locate(Core::new(0, 0))), &mut tiles[..]);
        noc.read_barrier();
        for page in 0..2 {
            noc.write(&tiles[page], y.page(page));
        }
        noc.write_barrier();
    }
}

/// A core that holds no shard reads another core's.
pub fn remote_shard(device: &Device) -> Result<Export> {
    let x = device.upload_to(&floats(2048), [32, 64], Sharding::height(Cores::grid(1, 1)))?;
    let mut y = device.alloc([32, 64])?;
    let (export, _) = Export::with_run(device, visit::Args { x: &x, y: &mut y }.on(Core::new(1, 0)))?;
    assert_eq!(device.download(&y)?, floats(2048));
    Ok(export)
}
