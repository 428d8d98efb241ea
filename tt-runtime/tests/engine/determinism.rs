//! The same bytes under every schedule, and the same cycles with any number of host threads.

use tt_runtime::{Bf16, Board, Cores, Device, Launch, Verdict};

/// Each row of cores shares one stream of tiles, and each core sums its products with a tile of its own.
#[tt_kernel::program(buffers(shared = 2, own = 1, total = 1))]
#[requires(x.page_columns() == tiles)]
mod row_products {
    use tt_kernel::prelude::*;

    #[reader]
    fn share(noc: Noc0, x: Input<Bf16>, width: u32, mut shared: Producer<Bf16>, ready: Semaphore, sent: Semaphore) {
        let here = noc.here();
        let (row, sender) = (noc.cover(Cores::row(here.y, 0..width)), noc.locate(Core::new(0, here.y)));
        for column in 0..x.page_columns() {
            let mut tile = shared.reserve(1);
            if here.x == 0 {
                noc.read(x.page(here.y * x.page_columns() + column), &mut tile[0]);
                noc.read_barrier();
                send_block(noc, &tile, row, ready, sent);
            } else {
                receive_block(noc, &tile, sender, ready, sent);
            }
            tile.push();
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[compute]
    fn sum(
        mut regs: DstRegs,
        tiles: u32,
        mut shared: Consumer<Bf16>,
        mut own: Consumer<Bf16>,
        mut total: Producer<Bf16>,
    ) {
        let (weights, mut out) = (own.wait(1), total.reserve(1));
        for index in 0..tiles {
            let tile = shared.wait(1);
            let dst = regs.acquire();
            dst[0].matmul(&tile[0], &weights[0]);
            let dst = dst.commit();
            if index == 0 {
                dst[0].pack(&mut out[0])
            } else {
                dst[0].pack_add(&mut out[0])
            }
            dst.release();
            tile.pop();
        }
        weights.pop();
        out.push();
    }

    #[writer]
    fn store(noc: Noc1, w: Input<Bf16>, y: Output<Bf16>, mut own: Producer<Bf16>, mut total: Consumer<Bf16>) {
        let mut weights = own.reserve(1);
        noc.read(w.page(noc.here().x), &mut weights[0]);
        noc.read_barrier();
        weights.push();
        let tile = total.wait(1);
        noc.write(&tile[0], y.page(noc.here().y * y.page_columns() + noc.here().x));
        noc.write_barrier();
        tile.pop();
    }
}

#[test]
fn neither_threads_nor_schedules_change_a_result() {
    let (width, height, tiles) = (4, 3, 20);
    let device = Device::open(Board::N150).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = |count: usize| (0..count * 1024).map(|_| f32::from(random.i8(-1..=1))).collect::<Vec<_>>();
    let (xs, ws) = (values(height * tiles), values(width));
    let x = device.upload::<Bf16>(&xs, [32 * height, 32 * tiles]).unwrap();
    let w = device.upload::<Bf16>(&ws, [32, 32 * width]).unwrap();
    // Sums of small integers are exact in bf16.
    let element = |row: usize, column: usize| {
        (0..32 * tiles).map(|k| xs[row * 32 * tiles + k] * ws[k % 32 * 32 * width + column]).sum::<f32>()
    };
    let expected: Vec<_> =
        (0..32 * height).flat_map(|row| (0..32 * width).map(move |column| element(row, column))).collect();

    let run = |option: &dyn Fn(Launch<'_>) -> Launch<'_>| {
        let mut y = device.alloc::<Bf16>([32 * height, 32 * width]).unwrap();
        let arguments = row_products::Args { x: &x, w: &w, y: &mut y, width: width as u32, tiles: tiles as u32 };
        let launch = option(arguments.on(Cores::grid(width as u32, height as u32)));
        let Verdict::Safe(predicted) = device.verify(&launch) else { panic!("{}", device.verify(&launch)) };
        let report = device.run(launch).unwrap();
        assert_eq!(device.download(&y).unwrap(), expected);
        assert_eq!(predicted.cycles(), report.cycles());
        report.cycles()
    };
    let cycles = run(&|launch| launch.threads(1));
    for threads in [2, 5] {
        assert_eq!(run(&|launch| launch.threads(threads)), cycles);
    }
    for seed in 0..20 {
        assert_ne!(run(&|launch| launch.shuffle(seed)), cycles);
    }
}
