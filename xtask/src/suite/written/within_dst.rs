//! The operations that move elements within DST, on ties, zeros, denormals, infinities and NaN.
//!
//! Others stand between them, since each leaves settings in the units that the next init must undo.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_kernel::vector::library::{exp, row, welford};
use tt_runtime::{DataFormat, Device, Result, Sharding, Tensor};

use super::record;

const CORE: Core = Core::new(0, 0);
/// The tiles of each input.
const TILES: u32 = 4;
/// The tiles that each kernel packs for one of them.
const MOVED: u32 = 12;
const SORTED: u32 = 8;
const SPECIAL: [f32; 8] = [0.0, -0.0, 1e-39, -2e-39, 3e-39, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// The packer hides -0, denormals and NaN in a 16-bit DST. This tells them apart.
#[vector]
fn fingerprint(x: f32) -> f32 {
    let bits = x.to_bits();
    ((bits >> 16 ^ bits >> 25) & 0xFF) as f32
}

/// Replaces the first `count` slots with their fingerprints, for the tile that has special values.
#[device]
fn reveal(dst: &Dst<'_>, count: u32, tile: u32, is_narrow: bool) {
    if is_narrow && tile == TILES - 1 {
        for slot in 0..count {
            dst[slot].apply_vector(fingerprint);
        }
    }
}

/// Packs the first `count` slots from tile `first` on.
#[device]
fn emit<F: Format>(dst: Dst<'_>, count: u32, y: &mut Shard<Output<F>>, first: u32) {
    let dst = dst.commit();
    for slot in 0..count {
        dst[slot].pack(&mut y[first + slot]);
    }
    dst.release();
}

#[compute]
fn move_elements<A: Accumulator>(
    mut regs: DstRegs<A>,
    x: Shard<Input<Bf16>>,
    wide: Shard<Input<F32>>,
    blocks: Shard<Input<Bfp8>>,
    mut y: Shard<Output<F32>>,
    mut of_rows: Shard<Output<F32>>,
    mut of_columns: Shard<Output<F32>>,
) {
    let is_narrow = regs.len() == 8;
    for tile in 0..TILES {
        let first = tile * MOVED;
        let dst = regs.acquire();
        if is_narrow {
            dst[0].copy_bcast_row(&x[tile]);
        } else {
            dst[0].copy(&x[tile]);
        }
        dst[1].copy_bcast_col(&x[tile]);
        dst[2].copy_bcast_scalar(&x[tile]);
        dst[3].copy_bcast_col(&blocks[tile]);
        reveal(&dst, 4, tile, is_narrow);
        emit(dst, 4, &mut y, first);

        let dst = regs.acquire();
        dst[0].copy_bcast_row(&wide[tile]);
        dst[1].copy_bcast_col(&wide[tile]);
        dst[2].copy_bcast_scalar(&wide[tile]);
        dst[3].copy(&x[tile]);
        dst[3].transpose(&x[tile]);
        reveal(&dst, 4, tile, is_narrow);
        emit(dst, 4, &mut y, first + 4);

        // The product fills the low bits of a 32-bit DST.
        let dst = regs.acquire();
        dst[3].copy(&wide[tile]);
        dst[3].mul_scalar(0.3);
        dst[0].copy_slot(&dst[3]);
        dst[3].transpose_slot();
        dst[1].copy(&x[tile]);
        dst[1].transpose_slot();
        dst[2].copy_slot(&dst[1]);
        dst[2].max(&dst[3]);
        reveal(&dst, 4, tile, is_narrow);
        emit(dst, 4, &mut y, first + 8);

        let dst = regs.acquire();
        for slot in 0..4 {
            dst[slot].copy(&x[(tile + slot / 2) % TILES]);
        }
        dst[0].reduce_min_col();
        dst[1].reduce_min_row();
        dst[2].mul_scalar(0.3);
        dst[3].max(&dst[2]);
        dst[2].reduce_min_row();
        dst[3].reduce_min_col();
        reveal(&dst, 4, tile, is_narrow);
        let dst = dst.commit();
        dst[0].pack(&mut of_columns[2 * tile]);
        dst[1].pack(&mut of_rows[2 * tile]);
        dst[2].pack(&mut of_rows[2 * tile + 1]);
        dst[3].pack(&mut of_columns[2 * tile + 1]);
        dst.release();
    }
}

#[compute]
fn sort_slots<A: Accumulator, I: Format>(
    mut regs: DstRegs<A>,
    x: Shard<Input<Bf16>>,
    indices: Shard<Input<I>>,
    mut y: Shard<Output<F32>>,
    mut order: Shard<Output<I>>,
) {
    let is_narrow = regs.len() == 8;
    for tile in 0..TILES {
        for round in 0..4 {
            let dst = regs.acquire();
            for half in 0..2 {
                dst[half].copy(&x[(tile + 2 * half) % TILES]);
                dst[2 + half].copy(&indices[half]);
            }
            if round < 2 {
                dst.sort_columns(round == 1);
            } else if round == 2 {
                dst.compare_and_swap();
            } else {
                dst[0].mul_scalar(0.3);
                dst.sort_columns(true);
                dst[1].add_tile(&x[0]);
                dst.sort_columns(false);
                dst[1].min(&dst[0]);
                dst[3].copy(&indices[0]);
                dst[2].transpose_slot();
                dst[3].copy_slot(&dst[2]);
            }
            reveal(&dst, 2, tile, is_narrow);
            let dst = dst.commit();
            for half in 0..2 {
                let page = tile * SORTED + 2 * round + half;
                dst[half].pack(&mut y[page]);
                dst[2 + half].pack(&mut order[page]);
            }
            dst.release();
        }
    }
}

#[compute]
fn pack_to_rows<A: Accumulator>(
    mut regs: DstRegs<A>,
    x: Shard<Input<Bf16>>,
    mut y: Shard<Output<F32>>,
    mut rows: Shard<Output<Row<Bf16>>>,
    mut narrow: Shard<Output<Row<F32>>>,
) {
    for tile in 0..TILES {
        let dst = regs.acquire();
        dst[0].copy(&x[tile]);
        dst[1].matmul(&x[0], &x[1]);
        dst[2].fill(1.0);
        dst[3].copy(&x[1]);
        dst[3].abs();
        dst.call_vector(welford, (&dst[0], &dst[2], &dst[3], 1.0 / 3.0), (&dst[2], &dst[3]));
        let dst = dst.commit();
        dst.pack_rows(&mut rows[32 * tile..32 * tile + 32]);
        dst[3].pack(&mut y[tile]);
        dst.pack_rows(&mut narrow[32 * tile..32 * tile + 32]);
        dst.release();
    }
}

/// It is short, so that several vectors go side by side, and it tells the rows apart.
#[vector]
fn plus_row(x: f32) -> f32 {
    x * 0.3 + row() as f32
}

/// Functions of column 0, and a maximum that goes on from a loaded one.
#[compute]
fn work_on_results<A: Accumulator>(
    mut regs: DstRegs<A>,
    x: Shard<Input<Bf16>>,
    negative: Shard<Input<F32>>,
    ones: Shard<Input<Bf16>>,
    mut columns: Shard<Output<F32>>,
    mut maxima: Shard<Output<F32>>,
) {
    for tile in 0..TILES {
        let dst = regs.acquire();
        dst[0].reduce_max_row(&x[1], &ones[0]);
        dst[1].copy(&x[tile]);
        dst.call_vector_col(exp, (&dst[0],), &dst[0]);
        dst.call_vector_col(plus_row, (&dst[1],), &dst[2]);
        dst.call_vector_col(welford, (&dst[1], &dst[2], 0.5, 0.25), (&dst[3], &dst[2]));
        dst[1].exp();
        emit(dst, 4, &mut columns, 4 * tile);

        let dst = regs.acquire();
        for slot in 0..2 {
            dst[slot].copy_bcast_scalar(&negative[tile]);
            for next in 0..=slot {
                dst[slot].reduce_max_scalar(&negative[(tile + next + 1) % TILES], &ones[0]);
            }
        }
        dst[2].copy_bcast_scalar(&x[1]);
        dst[2].reduce_max_scalar(&negative[tile], &ones[0]);
        dst[3].copy_bcast_scalar(&negative[tile]);
        dst[3].reduce_max_scalar(&x[1], &ones[0]);
        emit(dst, 4, &mut maxima, 4 * tile);
    }
}

/// The fast tilize splits a row in other ways for each of these widths. That to `blocks` is plain in a 32-bit DST.
#[compute]
fn tilize_widths<A: Accumulator>(
    mut regs: DstRegs<A>,
    x: Shard<Input<Bf16>>,
    one: Shard<Input<Row<Bf16>>>,
    five: Shard<Input<Row<Bf16>>>,
    eleven: Shard<Input<Row<Bf16>>>,
    mut y: Shard<Output<Bf16>>,
    mut blocks: Shard<Output<Bfp8>>,
    mut rows: Shard<Output<Row<Bf16>>>,
    mut between: Shard<Output<F32>>,
) {
    regs.tilize(&five[..32], &mut y[..5]);
    let dst = regs.acquire();
    dst[0].matmul(&x[0], &x[1]);
    dst[1].copy(&x[3]);
    emit(dst, 2, &mut between, 0);
    regs.tilize(&eleven[3..35], &mut y[5..16]);
    regs.tilize(&one[..32], &mut y[16..17]);
    let dst = regs.acquire();
    dst[0].add(&x[1], &x[2]);
    dst[1].copy(&x[3]);
    dst[1].exp();
    emit(dst, 2, &mut between, 2);
    regs.tilize(&five[3..35], &mut blocks[..]);
    regs.untilize(&x[1..4], &mut rows[..]);
    let dst = regs.acquire();
    dst[0].copy(&x[1]);
    dst[1].mul(&x[1], &x[2]);
    emit(dst, 2, &mut between, 4);
}

fn on_core() -> Sharding {
    Sharding::height(Cores::from(CORE))
}

/// The even tiles have few different values, and the last also has special ones. The other has ordinary numbers.
fn operands<F: Format>(device: &Device, format: DataFormat) -> Result<Tensor<F>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = Vec::new();
    for element in 0..TILES * 1024 {
        let value = match element / 1024 {
            1 => random.f32() * 8.0 - 4.0,
            3 if random.bool() => SPECIAL[random.usize(..SPECIAL.len())],
            _ => f32::from(random.i8(-4..5)),
        };
        bytes.extend(&value.to_le_bytes()[if format == DataFormat::F32 { 0 } else { 2 }..]);
    }
    device.upload_bytes(format, &bytes, [32 * TILES as usize, 32], on_core())
}

fn tiles<F: Format>(device: &Device, count: u32) -> Result<Tensor<F>> {
    device.alloc_in([32 * count as usize, 32], on_core())
}

pub fn moves<A: Accumulator>(device: &Device) -> Result<Export> {
    let x = &operands(device, DataFormat::Bf16)?;
    let wide = &operands(device, DataFormat::F32)?;
    let ramp: Vec<_> = (0..TILES * 1024).map(|element| element as f32 / 37.0 - 50.0).collect();
    let blocks = &device.upload_to(&ramp, [32 * TILES as usize, 32], on_core())?;
    let y = &mut tiles(device, TILES * MOVED)?;
    let of_rows = &mut device.alloc_in([2 * TILES as usize, 32, 1], on_core())?;
    let of_columns = &mut device.alloc_in([2 * TILES as usize, 1, 32], on_core())?;
    record(device, move_elements { x, wide, blocks, y, of_rows, of_columns }.on::<A>(CORE))
}

fn sorts<A: Accumulator, I: Format>(device: &Device, index: fn(u16) -> I::Value) -> Result<Export> {
    let x = &operands(device, DataFormat::Bf16)?;
    let indices = &device.upload_to::<I>(&(0..2048).map(index).collect::<Vec<_>>(), [64, 32], on_core())?;
    let y = &mut tiles(device, TILES * SORTED)?;
    let order = &mut tiles(device, TILES * SORTED)?;
    record(device, sort_slots { x, indices, y, order }.on::<A>(CORE))
}

pub fn sorts_16(device: &Device) -> Result<Export> {
    sorts::<Acc16, U16>(device, |element| element * 31)
}

/// The indices are floats, since the simulator cannot load 32-bit integers on Wormhole.
pub fn sorts_32(device: &Device) -> Result<Export> {
    sorts::<Acc32, F32>(device, f32::from)
}

pub fn rows<A: Accumulator>(device: &Device) -> Result<Export> {
    let x = &operands(device, DataFormat::Bf16)?;
    let y = &mut tiles(device, TILES)?;
    let rows = &mut device.alloc_in([32 * TILES as usize, 128], on_core())?;
    let narrow = &mut device.alloc_in([32 * TILES as usize, 32], on_core())?;
    record(device, pack_to_rows { x, y, rows, narrow }.on::<A>(CORE).allow_dst_fault(true))
}

pub fn results<A: Accumulator>(device: &Device) -> Result<Export> {
    let x = &operands(device, DataFormat::Bf16)?;
    // The first element of a tile is its greatest, and every other tile is below its neighbours.
    let below_zero = |element: u32| -0.7 - (element % 1024) as f32 / 77.0 - (element / 1024 % 2) as f32 * 1.01;
    let negative: Vec<_> = (0..TILES * 1024).map(below_zero).collect();
    let negative = &device.upload_to(&negative, [32 * TILES as usize, 32], on_core())?;
    let ones = &device.upload_to(&[1.0; 1024], [32, 32], on_core())?;
    let columns = &mut device.alloc_in([4 * TILES as usize, 32, 1], on_core())?;
    let maxima = &mut device.alloc_in([4 * TILES as usize, 1, 1], on_core())?;
    record(device, work_on_results { x, negative, ones, columns, maxima }.on::<A>(CORE))
}

pub fn tilize<A: Accumulator>(device: &Device) -> Result<Export> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut rows = |tiles: usize| {
        let mut bits = || match random.choice(SPECIAL) {
            Some(special) if random.u8(..32) == 0 => (special.to_bits() >> 16) as u16,
            _ => random.u16(0x3C00..0x4200) | random.u16(..) & 0x8000,
        };
        let bytes: Vec<_> = (0..35 * 32 * tiles).flat_map(|_| bits().to_le_bytes()).collect();
        device.upload_bytes(DataFormat::Bf16, &bytes, [35, 32 * tiles], on_core())
    };
    let [one, five, eleven] = [&rows(1)?, &rows(5)?, &rows(11)?];
    let x = &operands(device, DataFormat::Bf16)?;
    let y = &mut tiles(device, 17)?;
    let blocks = &mut tiles(device, 5)?;
    let rows = &mut device.alloc_in([32, 96], on_core())?;
    let between = &mut tiles(device, 6)?;
    record(device, tilize_widths { x, one, five, eleven, y, blocks, rows, between }.on::<A>(CORE).allow_dst_fault(true))
}
