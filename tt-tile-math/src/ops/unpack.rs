//! The unpacker: from a page to the operand registers.

use tt_kernel_ir::DataFormat;

use crate::layout::{read_16, read_32, read_blocks};
use crate::settings::Settings;
use crate::slot::Tile;
use crate::word::{BF16, FRACTION, INFINITY, SIGN, TF32, Words, exponent, flush};

#[inline(always)]
pub fn unpack(settings: Settings, Tile { format, bytes }: Tile, Words(out): &mut Words) {
    match format {
        DataFormat::Bf16 => read_16(bytes, out, |bits| bits << 16),
        DataFormat::F16 => read_16(bytes, out, |bits| bits << 16 & SIGN | (bits & 0x7FFF) << 13),
        DataFormat::F32 if settings.wide_dst => read_32(bytes, out, |bits| bits & TF32),
        DataFormat::F32 => read_32(bytes, out, |bits| flush(bits & BF16)),
        DataFormat::Bfp8 | DataFormat::Bfp4 => read_blocks(format, bytes, out, block_element),
        DataFormat::U8 => unreachable!("`check_format` refuses bytes"),
        DataFormat::U16 => read_16(bytes, out, |bits| bits),
        DataFormat::I32 | DataFormat::U32 => read_32(bytes, out, |bits| bits),
    }
}

#[inline(always)]
fn block_element(shared: u32, code: u32) -> u32 {
    // Converting to a float finds the leading one. An exponent below zero wraps.
    let normalised = ((code & 0x7F) as i32 as f32).to_bits();
    let value = code >> 7 << 31 | ((shared as i32 + exponent(normalised) - 133) as u32 & 0xFF) << 23;
    match code {
        0 => 0,
        0x80 => SIGN | INFINITY,
        _ => value | normalised & FRACTION,
    }
}
