//! The engine without its tile math, at two sizes ten times apart: the time for each item should not grow.

use divan::Bencher;
use tt_runtime::{Bf16, Board, Device, Verdict, split};

#[global_allocator]
static ALLOCATOR: divan::AllocProfiler = divan::AllocProfiler::system();

fn main() {
    divan::Divan::default().sample_count(20).config_with_args().main();
}

/// Each item is a read, a write and four buffer operations.
#[tt_kernel::program(buffers(pages = 2))]
mod stream {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut pages: Producer<Bf16>) {
        for tile in work {
            let mut page = pages.reserve(1);
            noc.read(x.page(tile), &mut page[0]);
            noc.read_barrier();
            page.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut pages: Consumer<Bf16>) {
        for tile in work {
            let page = pages.wait(1);
            noc.write(&page[0], y.page(tile));
            noc.write_barrier();
            page.pop();
        }
    }
}

/// Each item is one multicast handshake along a row of cores.
#[tt_kernel::program(buffers(block = 2))]
mod handshake {
    use tt_kernel::prelude::*;

    #[reader]
    fn share(noc: Noc0, rounds: u32, mut block: Local<Bf16>, ready: Semaphore, sent: Semaphore) {
        let here = noc.here();
        let (row, sender) = (noc.cover(Cores::row(here.y, 0..8)), noc.locate(Core::new(0, here.y)));
        for _ in 0..rounds {
            let mut page = block.reserve(1);
            if here.x == 0 {
                noc.zero(&mut page);
                noc.read_barrier();
                send_block(noc, &page, row, ready, sent);
            } else {
                receive_block(noc, &page, sender, ready, sent);
            }
            page.push();
            block.wait(1).pop();
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }
}

fn device() -> Device {
    Device::open(Board::N150).unwrap()
}

#[divan::bench]
fn open_device() -> Device {
    device()
}

#[divan::bench(args = [64, 6400, 64_000])]
fn transfers(bencher: Bencher<'_, '_>, tiles: u32) {
    let (device, shape) = (device(), [tiles as usize, 32, 32]);
    let (x, mut y) = (device.alloc::<Bf16>(shape).unwrap(), device.alloc::<Bf16>(shape).unwrap());
    let launch = stream::Args { x: &x, y: &mut y, work: split(tiles) }.on(device.grid());
    bencher.counter(tiles).bench_local(|| assert!(matches!(device.verify(&launch), Verdict::Safe(_))));
}

#[divan::bench(args = [100, 1000])]
fn handshakes(bencher: Bencher<'_, '_>, rounds: u32) {
    let device = device();
    let launch = handshake::Args { rounds }.on(device.grid());
    bencher.counter(rounds * 8).bench_local(|| assert!(matches!(device.verify(&launch), Verdict::Safe(_))));
}
