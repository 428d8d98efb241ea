//! The compute model's mechanisms, each seen as a difference between two launches on one core.

use tt_kernel::prelude::{Acc16, Acc32, Accumulator, DstSync, FullSync, HalfSync};
use tt_runtime::{Any, Board, Core, DataFormat, Device, Fidelity, Launch, Report, Sharding, Verdict};

const ROUNDS: u32 = 100;

const PRODUCTS: u32 = 0;
const BLOCK: u32 = 1;
const SUMS: u32 = 2;
const GROUPED: u32 = 3;
const ALTERNATING: u32 = 4;
const ACCUMULATED: u32 = 5;

#[tt_kernel::program(buffers(out = 4))]
mod rounds {
    use tt_kernel::prelude::*;

    use super::{ACCUMULATED, ALTERNATING, BLOCK, GROUPED, PRODUCTS};

    /// Each round fills four slots in the way that `work` names, and packs them.
    #[compute]
    fn run<F: Format, A: Accumulator, S: DstSync>(
        mut regs: DstRegs<A, S>,
        x: Shard<Input<F>>,
        work: u32,
        rounds: u32,
        mut out: Local<Bf16>,
    ) {
        let mut tiles = out.reserve(4);
        for round in 0..rounds {
            let dst = regs.acquire();
            if work == BLOCK {
                dst.matmul_block(&x, &x, MatmulBlock { rows: 2, inner: 1, columns: 2, b_stride: 2 });
            } else {
                for slot in 0..4 {
                    if work == PRODUCTS {
                        dst[slot].matmul(&x[0], &x[1]);
                    } else if work == GROUPED && slot >= 2 || work == ALTERNATING && slot % 2 == 1 {
                        dst[slot].sub(&x[0], &x[1]);
                    } else if work == ACCUMULATED {
                        dst[slot].copy(&x[0]);
                    } else {
                        dst[slot].add(&x[0], &x[1]);
                    }
                }
            }
            let dst = dst.commit();
            for slot in 0..4 {
                if work == ACCUMULATED && round > 0 {
                    dst[slot].pack_add(&mut tiles[slot])
                } else {
                    dst[slot].pack(&mut tiles[slot])
                }
            }
            dst.release();
        }
        tiles.push();
        out.wait(4).pop();
    }
}

pub fn predict(device: &Device, launch: Launch<'_>) -> Report {
    match device.verify(launch) {
        Verdict::Safe(report) => report,
        verdict => panic!("{verdict}"),
    }
}

/// The cycles of one more round.
fn round_with<A: Accumulator, S: DstSync>(work: u32, format: DataFormat, fidelity: Fidelity) -> u64 {
    let (device, core) = (Device::open(Board::N150).unwrap(), Core::new(0, 0));
    let x = device.alloc_as::<Any>(format, [32, 64], Sharding::height(core.into())).unwrap();
    let cycles =
        |rounds| predict(&device, rounds::Args { x: &x, work, rounds }.on::<A, S>(core).fidelity(fidelity)).cycles();
    (cycles(2 * ROUNDS) - cycles(ROUNDS)) / u64::from(ROUNDS)
}

fn round(work: u32, format: DataFormat, fidelity: Fidelity) -> u64 {
    round_with::<Acc16, HalfSync>(work, format, fidelity)
}

#[test]
fn each_phase_of_fidelity_costs_16_cycles_a_product() {
    let [three, four] = [Fidelity::HiFi3, Fidelity::HiFi4].map(|fidelity| round(BLOCK, DataFormat::Bfp4, fidelity));
    assert_eq!(four - three, 4 * 16);
}

#[test]
fn the_unpacker_limits_wide_formats_and_a_block_spares_it() {
    let [wide, narrow] = [DataFormat::Bf16, DataFormat::Bfp8].map(|format| round(PRODUCTS, format, Fidelity::LoFi));
    assert!(wide >= 4 * 64 && narrow < wide, "{wide} and {narrow}");
    assert!(round(BLOCK, DataFormat::Bf16, Fidelity::LoFi) < wide * 3 / 4);
}

#[test]
fn half_sync_hides_the_packer_and_full_sync_does_not() {
    let half = round_with::<Acc32, HalfSync>(BLOCK, DataFormat::Bf16, Fidelity::HiFi3);
    let full = round_with::<Acc32, FullSync>(BLOCK, DataFormat::Bf16, Fidelity::HiFi3);
    assert!(half < 4 * 48 + 4 * 32 && full >= half + 4 * 32, "{half} and {full}");
}

#[test]
fn each_change_of_operation_costs_an_init() {
    let [same, two, four] = [SUMS, GROUPED, ALTERNATING].map(|work| round(work, DataFormat::Bf16, Fidelity::HiFi4));
    assert!(same < two, "{same} and {two}");
    assert_eq!(four - two, two - same);
}

#[test]
fn the_packer_accumulates_at_half_its_rate() {
    assert!(round(ACCUMULATED, DataFormat::Bf16, Fidelity::HiFi4) >= 4 * 64);
}
