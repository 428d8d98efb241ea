//! Where the elements of a tile lie in a page.

use tt_kernel_ir::{DataFormat, TILE_ELEMENTS, TILE_SIDE};

/// Elements in a tile.
pub const ELEMENTS: usize = TILE_ELEMENTS as usize;
/// Its rows, and its columns.
pub const SIDE: usize = TILE_SIDE as usize;
/// Elements in one row of one face, which share an exponent in the block formats.
pub const BLOCK: usize = 16;
/// The shared exponents that begin a tile of a block format.
pub const EXPONENT_BYTES: usize = ELEMENTS / BLOCK;

#[inline(always)]
pub fn read_16<T>(bytes: &[u8], out: &mut [T], convert: impl Fn(u32) -> T) {
    for (out, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = convert(u16::from_le_bytes(*bytes).into());
    }
}

#[inline(always)]
pub fn read_32<T>(bytes: &[u8], out: &mut [T], convert: impl Fn(u32) -> T) {
    for (out, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
        *out = convert(u32::from_le_bytes(*bytes));
    }
}

#[inline(always)]
pub fn write_16<T: Copy>(out: &mut [u8], values: &[T], convert: impl Fn(T) -> u32) {
    for (out, &value) in out.as_chunks_mut().0.iter_mut().zip(values) {
        *out = (convert(value) as u16).to_le_bytes();
    }
}

#[inline(always)]
pub fn write_32<T: Copy>(out: &mut [u8], values: &[T], convert: impl Fn(T) -> u32) {
    for (out, &value) in out.as_chunks_mut().0.iter_mut().zip(values) {
        *out = convert(value).to_le_bytes();
    }
}

/// Converts each element from its shared exponent and its `bfp8` code. A `bfp4` code is the upper half of one.
#[inline(always)]
pub fn read_blocks<T>(format: DataFormat, bytes: &[u8], out: &mut [T; ELEMENTS], convert: impl Fn(u32, u32) -> T) {
    let Some((shared, mut codes)) = bytes.split_at_checked(EXPONENT_BYTES) else { return };
    let mut widened = [[0; 2]; ELEMENTS / 2];
    if format == DataFormat::Bfp4 {
        for (pair, byte) in widened.iter_mut().zip(codes) {
            *pair = [byte << 4, byte & 0xF0];
        }
        codes = widened.as_flattened();
    }
    // One flat loop vectorises better than 64 short ones.
    let mut exponents = [[0; BLOCK]; EXPONENT_BYTES];
    for (block, &shared) in exponents.iter_mut().zip(shared) {
        *block = [shared; BLOCK];
    }
    for ((out, &exponent), &code) in out.iter_mut().zip(exponents.as_flattened()).zip(codes) {
        *out = convert(exponent.into(), code.into());
    }
}

/// Stores `bfp8` codes, or their upper halves if `out` has room only for `bfp4`.
#[inline(always)]
pub fn write_codes(codes: &[u8; ELEMENTS], out: &mut [u8]) {
    if let Some(out) = out.first_chunk_mut() {
        *out = *codes;
    } else {
        for (out, [even, odd]) in out.iter_mut().zip(codes.as_chunks().0) {
            *out = even >> 4 | odd & 0xF0;
        }
    }
}
