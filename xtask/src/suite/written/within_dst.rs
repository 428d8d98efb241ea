//! The operations that move elements within DST, on ties, zeros, denormals, infinities and NaN.
//!
//! Others stand between them, since each leaves settings in the units that the next init must undo.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_kernel::vector::library::welford;
use tt_runtime::{DataFormat, Device, Result, Sharding, Tensor};

use super::record;

const CORE: Core = Core::new(0, 0);
/// The tiles of each input.
const TILES: u32 = 4;
/// The tiles that each kernel packs for one of them.
const MOVED: u32 = 12;
const SORTED: u32 = 8;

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

fn on_core() -> Sharding {
    Sharding::height(Cores::from(CORE))
}

/// The even tiles have few different values, and the last also has special ones. The other has ordinary numbers.
fn operands<F: Format>(device: &Device, format: DataFormat) -> Result<Tensor<F>> {
    const SPECIAL: [f32; 8] = [0.0, -0.0, 1e-39, -2e-39, 3e-39, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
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
