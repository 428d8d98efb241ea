//! What a compute kernel can do. The arithmetic itself is tested, bit for bit, by the `conformance` example.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, DataFormat, Fidelity};
use tt_runtime::{Placement, Tensor};

use crate::common::*;

#[test]
fn blocks_are_multiplied_from_slices_and_accumulated_out_of_order() {
    /// `a` holds a 2x2 block and then a 2x3 one. Columns of the product are packed last first, once for each term.
    #[compute]
    fn product(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let (both, mut sums) = (a.wait(10), c.reserve(6));
        let (left, right) = (&both[..4], &both[4..]);
        for term in 0..2 {
            for column in (0..3).rev() {
                let dst = regs.acquire();
                dst.matmul_block(left, &right[column..], MatmulBlock { rows: 2, inner: 2, columns: 1, b_stride: 3 });
                let dst = dst.commit();
                for row in 0..2 {
                    if term == 0 {
                        dst[row].pack(&mut sums[3 * row + column]);
                    } else {
                        dst[row].pack_add(&mut sums[3 * row + column]);
                    }
                }
                dst.release();
            }
        }
        both.pop();
        sums.push();
    }
    let inputs = [1.0, 2.0, 3.0, 4.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let expected = [9.0, 12.0, 15.0, 19.0, 26.0, 33.0].map(|dot| 2.0 * 32.0 * dot);
    assert_eq!(through(&inputs, 10, 6, |a, c| product { a, c }.on(CORE)), expected);
}

#[test]
fn every_mode_of_dst_has_its_capacity_and_its_precision() {
    /// Adds 256 to each slot and takes it away again, which loses the fraction in `bf16`.
    #[compute]
    fn all_slots<W: Accumulator, S: DstSync>(mut regs: DstRegs<W, S>, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let (slots, tile) = (regs.len(), a.wait(1));
        let dst = regs.acquire();
        for slot in 0..slots {
            dst[slot].copy(&tile[0]);
            dst[slot].add_scalar(256.0 + 2.0 * slot as f32);
            dst[slot].add_scalar(-256.0);
        }
        emit(dst, slots, &mut c);
        tile.pop();
    }
    fn check<W: Accumulator, S: DstSync>(slots: usize, fraction: f32) {
        let expected: Vec<_> = (0..slots).map(|slot| 2.0 * slot as f32 + fraction).collect();
        assert_eq!(through(&[0.5], 16, slots, |a, c| all_slots { a, c }.on::<W, S>(CORE)), expected);
    }
    check::<Acc16, HalfSync>(8, 0.0);
    check::<Acc16, FullSync>(16, 0.0);
    check::<Acc32, HalfSync>(4, 0.5);
    check::<Acc32, FullSync>(8, 0.5);
}

#[test]
fn acquire_yields_zeros_and_slots_combine() {
    #[compute]
    fn mixed(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let tiles = a.wait(2);
        for _ in 0..2 {
            let dst = regs.acquire();
            dst[0].mul(&tiles[0], &tiles[1]);
            dst[0].mul(&tiles[0], &tiles[0]);
            dst[1].copy(&tiles[1]);
            dst[1].sub_from_tile(&tiles[0]);
            dst[2].fill(1.0);
            dst[2].lt(&dst[1]);
            dst[2].select(&dst[0], &dst[1]);
            dst[3].fill(7.0);
            dst[4].fill(0.0);
            dst[3].mask(&dst[4]);
            dst[4].max(&dst[0]);
            let (dst, mut pages) = (dst.commit(), c.reserve(6));
            for slot in 0..5 {
                dst[slot].pack(&mut pages[slot]);
            }
            dst[1].pack_relu(&mut pages[5]);
            dst.release();
            pages.push();
        }
        tiles.pop();
    }
    assert_eq!(
        through(&[2.0, 5.0], 6, 12, |a, c| mixed { a, c }.on(CORE)),
        [14.0, -3.0, -3.0, 0.0, 14.0, 0.0].repeat(2)
    );
}

#[test]
fn reductions_broadcasts_and_transposes_act_on_the_right_axis() {
    #[reader]
    fn with_scaler(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>) {
        let mut tiles = a.reserve(3);
        noc.read(x.page(0), &mut tiles[0]);
        noc.zero(&mut tiles[1]);
        fill_scaler(noc, &mut tiles[2], 1.0);
        tiles.push();
    }
    #[compute]
    fn axes(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let tiles = a.wait(3);
        let (x, zeros, ones) = (&tiles[0], &tiles[1], &tiles[2]);
        let dst = regs.acquire();
        dst[0].reduce_max_row(x, ones);
        dst[1].reduce_sum_col(x, ones);
        dst[2].reduce_max_scalar(x, ones);
        dst[3].add_bcast_row(zeros, x);
        dst[4].sub_bcast_col(zeros, x);
        dst[5].add_bcast_scalar(x, x);
        dst[6].transpose(x);
        emit(dst, 7, &mut c);
        tiles.pop();
    }
    let at = |row: usize, column: usize| ((row % 3) + (column % 5) + 1) as f32;
    let device = n150();
    let x = &device.upload(&(0..1024).map(|i| at(i / 32, i % 32)).collect::<Vec<_>>(), [32, 32]).unwrap();
    let (z, a, c) = (&blank(&device, 7), &BufferDef::tiles("a", 3), &BufferDef::tiles("c", 7));
    device.run(with_scaler { x, a }.on(CORE).with(axes { a, c }.on(CORE)).with(store { z, c }.on(CORE))).unwrap();
    for (index, got) in device.download(z).unwrap().into_iter().enumerate() {
        let (tile, row, column) = (index / 1024, index / 32 % 32, index % 32);
        let expected = match tile {
            0 if column == 0 => at(row, 4),
            1 if row == 0 => (0..32).map(|row| at(row, column)).sum(),
            2 if row + column == 0 => at(2, 4),
            3 => at(0, column),
            4 => -at(row, 0),
            5 => at(row, column) + at(0, 0),
            6 => at(column, row),
            _ => 0.0,
        };
        assert_eq!(got, expected, "tile {tile}, row {row}, column {column}");
    }
}

#[test]
fn fidelity_is_an_option_of_the_launch() {
    #[compute]
    fn multiply(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let tiles = a.wait(2);
        let dst = regs.acquire();
        dst[0].mul(&tiles[0], &tiles[1]);
        emit(dst, 1, &mut c);
        tiles.pop();
    }
    let (device, a, c) = (n150(), &BufferDef::tiles("a", 2), &BufferDef::tiles("c", 1));
    let (x, z) = (&tiles(&device, &[255.0, 1.0]), &blank(&device, 1));
    let launch = load { x, a }.on(CORE).with(multiply { a, c }.on(CORE)).with(store { z, c }.on(CORE));
    // One phase sees the top five bits of the first operand.
    for (fidelity, expected) in [(Fidelity::LoFi, 248.0), (Fidelity::HiFi4, 255.0)] {
        device.run(launch.clone().fidelity(fidelity)).unwrap();
        assert_eq!(values(z), [expected]);
    }
}

#[test]
fn rows_are_tilized_and_untilized() {
    #[compute]
    fn to_tiles(mut regs: DstRegs, mut a: Consumer<Row<Bf16>>, mut c: Producer<Bf16>) {
        for _ in 0..2 {
            let (rows, mut tiles) = (a.wait(32), c.reserve(3));
            regs.tilize(&rows, &mut tiles);
            rows.pop();
            tiles.push();
        }
    }
    #[compute]
    fn to_rows(mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Row<Bf16>>) {
        for _ in 0..2 {
            let (tiles, mut rows) = (a.wait(3), c.reserve(32));
            regs.untilize(&tiles, &mut rows);
            tiles.pop();
            rows.push();
        }
    }
    let (device, elements) = (n150(), (0..64 * 96).map(|i| (i % 251) as f32).collect::<Vec<_>>());
    let (rows, tiles) = (&BufferDef::rows("rows", 32, 96), &BufferDef::tiles("tiles", 3));
    let (x, tiled, back) = (
        &device.upload(&elements, [64, 96]).unwrap(),
        &device.alloc([64, 96]).unwrap(),
        &device.alloc([64, 96]).unwrap(),
    );

    let compute = to_tiles { a: rows, c: tiles }.on(CORE);
    device.run(load { x, a: rows }.on(CORE).with(compute).with(store { z: tiled, c: tiles }.on(CORE))).unwrap();
    assert_eq!(device.download(tiled).unwrap(), elements);

    let compute = to_rows { a: tiles, c: rows }.on(CORE);
    device.run(load { x: tiled, a: tiles }.on(CORE).with(compute).with(store { z: back, c: rows }.on(CORE))).unwrap();
    assert_eq!(device.download(back).unwrap(), elements);
}

#[compute]
fn convert<A: Format, C: Format, const CAST: bool>(mut regs: DstRegs<Acc32>, mut a: Consumer<A>, mut c: Producer<C>) {
    let tile = a.wait(1);
    let dst = regs.acquire();
    dst[0].copy(&tile[0]);
    if CAST {
        dst[0].typecast::<A, C>();
    }
    emit(dst, 1, &mut c);
    tile.pop();
}

fn converted<A: Format, C: Format, const CAST: bool>(x: &Tensor<A>, format: DataFormat) -> Vec<C::Value> {
    let (device, a, c) = (x.device(), &BufferDef::<A>::tiles("a", 1), &BufferDef::<C>::tiles("c", 1));
    let z = &device.alloc_as::<C>(format, x.shape(), Placement::Dram).unwrap();
    device.run(load { x, a }.on(CORE).with(convert { a, c }.on::<CAST>(CORE)).with(store { z, c }.on(CORE))).unwrap();
    device.download(z).unwrap()
}

#[test]
fn typecast_converts_between_floats_and_integers() {
    let device = n150();
    let floats = device.upload::<Bf16>(&[-2.75, 0.5, 300.0, 1e20], [1, 4]).unwrap();
    assert_eq!(converted::<_, I32, true>(&floats, DataFormat::I32), [-2, 0, 300, i32::MAX]);
    let integers = device.upload::<U32>(&[0, 7, 1 << 24 | 1, u32::MAX], [1, 4]).unwrap();
    assert_eq!(converted::<_, F32, true>(&integers, DataFormat::F32), [0.0, 7.0, 16_777_216.0, 4_294_967_296.0]);
}

#[test]
fn formats_may_be_chosen_at_launch() {
    // Whole blocks, since padding would share the exponent of a block format.
    let (device, elements) = (n150(), [1.0, -2.0, 3.0, 7.0].repeat(4));
    let floats = [DataFormat::Bf16, DataFormat::F32, DataFormat::Bfp8, DataFormat::Bfp4];
    for from in floats {
        let x = device.upload_as::<Any>(from, &elements, [1, 16], Placement::Dram).unwrap();
        for to in floats {
            assert_eq!(converted::<Any, Any, false>(&x, to), elements, "{from} to {to}");
        }
    }
}
