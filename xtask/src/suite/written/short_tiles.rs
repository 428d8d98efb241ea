//! Every operation that takes tiles of 16, 8 and 1 rows.

use tt_export::Export;
use tt_kernel::prelude::{Acc16, Acc32, Accumulator};
use tt_kernel::{Core, Cores, Format, Page, Tile};
use tt_runtime::{Bf16, Device, F32, Result, Sharding, Tensor, Tile1, Tile8, Tile16};

use super::{Program, record};

const SHORT_RESULTS: usize = 32;
const FULL_RESULTS: usize = 4;

#[tt_kernel::program(buffers(a = 2, full = 4, ones = 1, short_results = 4, full_results = 4))]
mod every_operation {
    use tt_kernel::Tile;
    use tt_kernel::prelude::*;

    #[device]
    fn load<P: Page>(noc: Noc0, from: Input<P>, to: &mut Producer<P>, count: u32) {
        let mut pages = to.reserve(count);
        for page in 0..count {
            noc.read(from.page(page), &mut pages[page]);
        }
        noc.read_barrier();
        pages.push();
    }

    #[reader]
    fn read<T: Tile, F: Format>(
        noc: Noc0,
        x: Input<T>,
        w: Input<F>,
        scaler: Input<T>,
        mut a: Producer<T>,
        mut full: Producer<F>,
        mut ones: Producer<T>,
    ) {
        load(noc, x, &mut a, 2);
        load(noc, w, &mut full, 4);
        load(noc, scaler, &mut ones, 1);
    }

    #[device]
    fn emit<T: Tile>(dst: Dst<'_>, to: &mut Producer<T>) {
        let dst = dst.commit();
        let mut pages = to.reserve(4);
        for slot in 0..4 {
            dst[slot].pack(&mut pages[slot]);
        }
        dst.release();
        pages.push();
    }

    #[compute]
    fn calculate<T: Tile, F: Format, A: Accumulator>(
        mut regs: DstRegs<A>,
        b: Shard<Input<T>>,
        mut a: Consumer<T>,
        mut full: Consumer<F>,
        mut ones: Consumer<T>,
        mut short_results: Producer<T>,
        mut full_results: Producer<F>,
    ) {
        let (x, w, one) = (a.wait(2), full.wait(4), ones.wait(1));
        let dst = regs.acquire();
        dst[0].copy(&x[1]);
        dst[1].add(&x[0], &b[1]);
        dst[2].sub(&x[1], &b[0]);
        dst[3].mul(&x[1], &b[1]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        dst[0].add_bcast_row(&x[0], &b[1]);
        dst[1].sub_bcast_col(&x[0], &b[1]);
        dst[2].mul_bcast_col(&x[1], &b[0]);
        dst[3].mul_bcast_scalar(&x[1], &b[0]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        dst[0].mul_bcast_row(&x[0], &w[1]);
        dst[1].sub_bcast_scalar(&x[0], &w[2]);
        dst[2].copy(&w[3]);
        dst[2].sub_from_tile(&x[1]);
        dst[3].copy(&x[0]);
        dst[3].mul_tile(&w[0]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        // Full tiles in between, which the units must be set up for.
        dst[0].add_bcast_row(&w[0], &w[1]);
        dst[1].transpose(&w[1]);
        dst[2].reduce_sum_col(&w[2], &w[3]);
        dst[3].matmul(&w[0], &w[1]);
        emit(dst, &mut full_results);

        let dst = regs.acquire();
        dst.matmul_block(&x, &w, MatmulBlock { rows: 1, inner: 2, columns: 2, b_stride: 2 });
        dst[2].matmul(&x[1], &w[2]);
        dst[3].matmul_transposed(&x[0], &w[3]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        dst.matmul_block_transposed(&x, &w, MatmulBlock { rows: 2, inner: 1, columns: 1, b_stride: 2 });
        dst[2].add_bcast_scalar(&x[1], &b[0]);
        dst[3].sub_bcast_row(&x[1], &b[0]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        for tile in 0..2 {
            dst[0].reduce_sum_row(&x[tile], &b[0]);
            dst[1].reduce_sum_row(&x[tile], &w[0]);
            dst[2].reduce_max_row(&x[tile], &one[0]);
        }
        dst[3].copy(&w[2]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        for slot in 0..4 {
            dst[slot].copy(&x[slot % 2]);
        }
        dst[0].exp();
        dst[1].abs();
        dst[2].max(&dst[3]);
        dst[3].add_tile(&b[0]);
        emit(dst, &mut short_results);

        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        dst[1].copy(&b[1]);
        dst[2].reduce_sum_row(&w[0], &w[1]);
        let dst = dst.commit();
        let mut pages = short_results.reserve(4);
        dst[0].pack_relu(&mut pages[0]);
        dst[0].pack(&mut pages[1]);
        dst[1].pack_add(&mut pages[1]);
        dst[2].pack(&mut pages[2]);
        dst[1].pack(&mut pages[3]);
        dst.release();
        pages.push();
        x.pop();
        w.pop();
        one.pop();
    }

    #[device]
    fn store<P: Page>(noc: Noc1, from: &mut Consumer<P>, to: Output<P>, pages: Span) {
        for page in pages {
            let tile = from.wait(1);
            noc.write(&tile[0], to.page(page));
            noc.write_barrier();
            tile.pop();
        }
    }

    #[writer]
    fn write<T: Tile, F: Format>(
        noc: Noc1,
        y: Output<T>,
        z: Output<F>,
        mut short_results: Consumer<T>,
        mut full_results: Consumer<F>,
    ) {
        store(noc, &mut short_results, y, Span::new(0, 12));
        store(noc, &mut full_results, z, Span::new(0, 4));
        store(noc, &mut short_results, y, Span::new(12, 32));
    }
}

/// Values with all the bits of an `f32`, so that the order of a sum shows.
fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() * 4.0 - 2.0).collect()
}

/// The export, and the bytes of the model's results.
fn run<T, F, A>(device: &Device, rows: usize) -> Result<(Export, Vec<u8>)>
where
    T: Tile + Page<Format = F>,
    F: Format<Value = f32>,
    A: Accumulator,
{
    let x: Tensor<T> = device.upload(&noise(1, 64 * rows), [rows, 64])?;
    let b: Tensor<T> = device.upload_to(&noise(2, 64 * rows), [2 * rows, 32], Sharding::height(Cores::grid(1, 1)))?;
    let w: Tensor<F> = device.upload(&noise(3, 4096), [64, 64])?;
    let scaler: Tensor<T> = device.upload(&vec![1.0; 32 * rows], [rows, 32])?;
    let mut y: Tensor<T> = device.alloc([SHORT_RESULTS * rows, 32])?;
    let mut z: Tensor<F> = device.alloc([FULL_RESULTS * 32, 32])?;
    let arguments = every_operation::Args::<T, F> { x: &x, w: &w, scaler: &scaler, b: &b, y: &mut y, z: &mut z };
    let export = record(device, arguments.on::<A>(Core::new(0, 0)))?;
    Ok((export, [device.download_bytes(&y)?, device.download_bytes(&z)?].concat()))
}

macro_rules! cases {
    ($($name:literal: $tile:ident<$format:ident>, $rows:literal, $dst:ident => $digests:expr;)*) => {
        pub const PROGRAMS: &[(&str, Program)] =
            &[$(($name, |device| Ok(run::<$tile<$format>, $format, $dst>(device, $rows)?.0))),*];

        #[test]
        fn the_model_gives_what_ttsim_gave() {
            use std::hash::Hasher;

            use tt_runtime::Board;
            $(for (board, recorded) in [Board::N150, Board::P150].into_iter().zip::<[u64; 2]>($digests) {
                let (_, bytes) = run::<$tile<$format>, $format, $dst>(&Device::open(board).unwrap(), $rows).unwrap();
                let mut digest = fnv::FnvHasher::default();
                digest.write(&bytes);
                assert_eq!(digest.finish(), recorded, "{} on {board}", $name);
            })*
        }
    };
}

// With the FNV-1a hashes of `y` and then `z`, as ttsim gave them on Wormhole and on Blackhole.
cases! {
    "short-16-bf16": Tile16<Bf16>, 16, Acc16 => [0x75a3_135e_1280_11d9, 0x75a3_135e_1280_11d9];
    "short-16-f32": Tile16<F32>, 16, Acc32 => [0x0181_2f57_1608_5305, 0x0181_2f57_1608_5305];
    "short-8-bf16": Tile8<Bf16>, 8, Acc32 => [0xa3b8_92ea_6462_6be7, 0xa3b8_92ea_6462_6be7];
    "short-8-f32": Tile8<F32>, 8, Acc16 => [0x6461_8215_38f6_4939, 0x6461_8215_38f6_4939];
    "short-1-bf16": Tile1<Bf16>, 1, Acc16 => [0x3f67_bc65_a3d3_d69e, 0x3f67_bc65_a3d3_d69e];
    "short-1-f32": Tile1<F32>, 1, Acc32 => [0x23aa_0504_66fb_81a5, 0x23aa_0504_66fb_81a5];
}
