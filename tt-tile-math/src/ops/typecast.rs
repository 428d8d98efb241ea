//! Conversions between formats within DST.

use tt_kernel_ir::DataFormat::{self, Bf16, F32, I32, U16, U32};

use super::vector_unit::write;
use crate::settings::Settings;
use crate::word::{Words, exponent, is_negative, narrow, round_to_even_bf16, significand};

#[inline(always)]
pub fn typecast(settings: Settings, from: DataFormat, to: DataFormat, x: &mut Words) {
    match (from, to) {
        _ if from == to => {}
        (F32, Bf16) => {
            x.map(round_to_even_bf16);
            write(settings, x);
        }
        (U16, I32 | U32) | (I32, U32) | (U32, I32) => {}
        (U32, U16) => x.map(|x| x.min(0xFFFF)),
        (I32, U16) => x.map(|x| (x as i32).clamp(0, 0xFFFF) as u32),
        (I32 | U32 | U16, _) => {
            match (from, to) {
                (I32, _) => x.map(|x| (x as i32 as f32).to_bits()),
                (_, F32) => x.map(|x| (x as f32).to_bits()),
                // The top bit is added after the others have been rounded.
                _ => x.map(|x| ((x << 1 >> 1) as i32 as f32 + (x >> 31 << 31) as f32).to_bits()),
            }
            if to != F32 {
                x.map(|x| narrow(x, 7));
            }
        }
        (_, I32) => x.map(|x| match is_negative(x) {
            true => whole_part(x).min(1 << 31).wrapping_neg(),
            false => whole_part(x).min(i32::MAX as u32),
        }),
        (_, U32) => x.map(|x| if is_negative(x) { 0 } else { whole_part(x) }),
        (_, U16) => x.map(|x| {
            let doubled = whole_part(x.wrapping_add(1 << 23)).min(2 * 0xFFFF);
            match exponent(x) {
                _ if is_negative(x) => 0,
                255 => 0xFFFF,
                _ => doubled.div_ceil(2),
            }
        }),
        // Between the other float formats the unpacker and the packer do the work.
        _ => {}
    }
}

/// The magnitude without its fraction, saturated. NaN counts as large.
#[inline(always)]
fn whole_part(x: u32) -> u32 {
    match 127 + 31 - exponent(x) {
        ..0 => u32::MAX,
        32.. => 0,
        shift => significand(x, 24) << 8 >> shift,
    }
}
