//! A compute kernel's unpacker and packer wait for each other only if the launch needs it.

use tt_runtime::__private::{ComputeSync, Placed, verify_for_export};
use tt_runtime::{Code, Core, Cores, Device, Launch, Sharding};

use crate::judge::{judge, n150, refused};
use crate::snapshot::assert_report;

const CORE: Core = Core::new(0, 0);

/// The order that a safe launch needs, and its cycles.
fn needs(device: &Device, launch: &Launch<'_>) -> (ComputeSync, u64) {
    let (verdict, sync) = verify_for_export(&Placed::new(device, launch).unwrap());
    (sync, verdict.into_result().unwrap().cycles())
}

/// `y[i] = y[i - lag] + 1`, through DRAM. Only the two full buffers hold the reader back.
#[tt_kernel::program(buffers(input = 1, out = 1))]
mod scan {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, y: InOut<Bf16>, lag: u32, mut input: Producer<Bf16>) {
        for i in 0..8 {
            let mut tile = input.reserve(1);
            noc.read(y.page(8 + i - lag), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[compute]
    fn step(mut regs: DstRegs, mut input: Consumer<Bf16>, mut out: Producer<Bf16>) {
        for _ in 0..8 {
            let from = input.wait(1);
            let mut to = out.reserve(1);
            let dst = regs.acquire();
            dst[0].copy(&from[0]);
            dst[0].add_scalar(1.0);
            let dst = dst.commit();
            dst[0].pack(&mut to[0]);
            dst.release();
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: InOut<Bf16>, mut out: Consumer<Bf16>) {
        for i in 0..8 {
            let tile = out.wait(1);
            noc.write(&tile[0], y.page(8 + i));
            noc.write_barrier();
            tile.pop();
        }
    }
}

#[test]
fn backpressure_through_compute_is_enforced_and_charged() {
    let device = &n150();
    let y = &mut device.upload(&[0.0; 16 * 1024], [16 * 32, 32]).unwrap();
    let (free, overlapped) = needs(device, &scan::Args { y, lag: 8 }.on(CORE));
    let (both, in_step) = needs(device, &scan::Args { y, lag: 2 }.on(CORE));
    assert_eq!((free, both), (ComputeSync::Free, ComputeSync::Both));
    assert!(overlapped < in_step, "{overlapped} and {in_step} cycles");
    judge(device, scan::Args { y, lag: 2 }.on(CORE)).unwrap();
    assert_eq!(device.download(y).unwrap()[15 * 1024], 4.0);
    refused(device, scan::Args { y, lag: 1 }.on(CORE), Code::DataRace);
}

/// The reader fills scratch for the writer, and compute passes the news on: with a tile, or as a bare signal.
#[tt_kernel::program(buffers(input = 1, out = 1, side = 1))]
mod relay {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, mut input: Producer<Bf16>, mut side: Scratch<Bf16>) {
        let mut tile = input.reserve(1);
        noc.fill(&mut tile, 1.0);
        noc.fill(&mut side, 7.0);
        tile.push();
    }

    #[compute]
    fn pass(mut regs: DstRegs, unpacks: bool, packs: bool, mut input: Consumer<Bf16>, mut out: Producer<Bf16>) {
        let from = input.wait(1);
        let mut to = out.reserve(1);
        let dst = regs.acquire();
        if unpacks {
            dst[0].copy(&from[0])
        } else {
            dst[0].fill(1.0)
        }
        let dst = dst.commit();
        if packs {
            dst[0].pack(&mut to[0]);
        }
        dst.release();
        from.pop();
        to.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut out: Consumer<Bf16>, side: Scratch<Bf16>) {
        let tile = out.wait(1);
        noc.write(&side[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

#[test]
fn only_a_tile_that_passes_through_dst_orders_a_push_after_a_wait() {
    let device = &n150();
    let y = &mut device.alloc([32, 32]).unwrap();
    for (unpacks, packs) in [(true, true), (true, false), (false, true), (false, false)] {
        let launch = relay::Args { y, unpacks, packs }.on(CORE);
        assert_eq!(needs(device, &launch).0, if unpacks && packs { ComputeSync::Free } else { ComputeSync::Forward });
        judge(device, launch).unwrap();
        assert_eq!(device.download(y).unwrap(), [7.0; 1024]);
    }
}

/// Doubles a shard twice in place, with or without a token from the packer to the unpacker between.
#[tt_kernel::program(buffers(token = 1))]
mod twice {
    use tt_kernel::prelude::*;

    #[compute]
    fn double(mut regs: DstRegs, mut x: Shard<InOut<Bf16>>, signals: bool, mut token: Local<Bf16>) {
        for _ in 0..2 {
            let dst = regs.acquire();
            dst[0].add(&x.front()[0], &x.front()[0]);
            let dst = dst.commit();
            dst[0].pack(&mut x[0]);
            dst.release();
            if signals {
                token.reserve(1).push();
                token.wait(1).pop();
            }
        }
    }
}

#[test]
fn the_unpacker_reads_what_the_packer_wrote_only_after_a_push_and_a_wait() {
    let device = &n150();
    let x = &mut device.upload_to(&[1.0; 1024], [32, 32], Sharding::height(Cores::grid(1, 1))).unwrap();
    assert_report("own_pack", &refused(device, twice::Args { x, signals: false }.on(CORE), Code::DataRace));
    assert_eq!(needs(device, &twice::Args { x, signals: true }.on(CORE)).0, ComputeSync::Free);
    device.run(twice::Args { x, signals: true }.on(CORE)).unwrap();
    assert_eq!(device.download(x).unwrap(), [4.0; 1024]);
}
