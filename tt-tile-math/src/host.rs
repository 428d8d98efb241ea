//! Conversions between `f32` and device formats as the host makes them, which round differently from the packer.

use tt_kernel_ir::DataFormat;

use crate::layout::{self, BLOCK, ELEMENTS, EXPONENT_BYTES};

/// The bits of `value` in a format with whole elements.
///
/// Floats round to nearest, ties to even, as in TT-NN. `f16` has no infinity or NaN, and saturates. Integers truncate
/// and saturate. A block format has no lone elements, so it gives the `bf16` that the unpacker would deliver.
#[inline]
pub fn encode_element(format: DataFormat, value: f32) -> u32 {
    let bits = value.to_bits();
    match format {
        DataFormat::F32 => bits,
        DataFormat::Bf16 | DataFormat::Bfp8 | DataFormat::Bfp4 if value.is_nan() => 0x7FC0,
        DataFormat::Bf16 | DataFormat::Bfp8 | DataFormat::Bfp4 => shift_to_even(bits, 16),
        DataFormat::F16 => {
            let magnitude = if value.abs() < F16_SMALLEST_NORMAL {
                (value.abs() / F16_DENORMAL_STEP).round_ties_even() as u32
            } else {
                shift_to_even(value.abs().to_bits() - F16_REBIAS, 13).min(0x7FFF)
            };
            (bits >> 16 & 0x8000) | magnitude
        }
        DataFormat::I32 => value as i32 as u32,
        DataFormat::U32 => value as u32,
        DataFormat::U16 => u32::from(value as u16),
        DataFormat::U8 => u32::from(value as u8),
    }
}

/// The value of one element: the inverse of [`encode_element`].
#[inline]
pub fn decode_element(format: DataFormat, bits: u32) -> f32 {
    match format {
        DataFormat::F32 => f32::from_bits(bits),
        DataFormat::Bf16 | DataFormat::Bfp8 | DataFormat::Bfp4 => f32::from_bits(bits << 16),
        DataFormat::F16 => {
            let magnitude = match bits & 0x7FFF {
                denormal @ ..0x400 => denormal as f32 * F16_DENORMAL_STEP,
                normal => f32::from_bits((normal << 13) + F16_REBIAS),
            };
            if bits & 0x8000 == 0 { magnitude } else { -magnitude }
        }
        DataFormat::I32 => bits as i32 as f32,
        DataFormat::U32 => bits as f32,
        DataFormat::U16 => f32::from(bits as u16),
        DataFormat::U8 => f32::from(bits as u8),
    }
}

/// Writes `values`, given in storage order, as one tile. Block formats round as in TT-NN.
///
/// # Panics
/// If `out` is shorter than a tile of `format`.
pub fn encode_tile(format: DataFormat, values: &[f32; ELEMENTS], out: &mut [u8]) {
    let out = &mut out[..format.tile_bytes() as usize];
    match format {
        DataFormat::Bfp8 => encode_blocks(values, 7, out),
        DataFormat::Bfp4 => encode_blocks(values, 3, out),
        // The usual format has its own arm so that its loop is vectorised.
        DataFormat::Bf16 => layout::write_16(out, values, |value| encode_element(DataFormat::Bf16, value)),
        DataFormat::F16 | DataFormat::U16 => layout::write_16(out, values, |value| encode_element(format, value)),
        DataFormat::U8 => out.copy_from_slice(&values.map(|value| value as u8)),
        _ => layout::write_32(out, values, |value| encode_element(format, value)),
    }
}

/// Reads one tile into `values`, in storage order.
///
/// # Panics
/// If `bytes` is shorter than a tile of `format`.
pub fn decode_tile(format: DataFormat, bytes: &[u8], values: &mut [f32; ELEMENTS]) {
    let bytes = &bytes[..format.tile_bytes() as usize];
    match format {
        DataFormat::Bfp8 | DataFormat::Bfp4 => layout::read_blocks(format, bytes, values, |exponent, code| {
            let magnitude = f64::from(code & 0x7F) * f64::from_bits(u64::from(exponent + 1023 - 133) << 52);
            (if code & 0x80 == 0 { magnitude } else { -magnitude }) as f32
        }),
        DataFormat::Bf16 => layout::read_16(bytes, values, |bits| decode_element(DataFormat::Bf16, bits)),
        DataFormat::F16 | DataFormat::U16 => layout::read_16(bytes, values, |bits| decode_element(format, bits)),
        DataFormat::U8 => *values = std::array::from_fn(|index| bytes[index].into()),
        _ => layout::read_32(bytes, values, |bits| decode_element(format, bits)),
    }
}

const F16_REBIAS: u32 = (127 - 15) << 23;
const F16_SMALLEST_NORMAL: f32 = 1.0 / 16384.0;
const F16_DENORMAL_STEP: f32 = F16_SMALLEST_NORMAL / 1024.0;

#[inline]
fn shift_to_even(bits: u32, shift: u32) -> u32 {
    (bits + (1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}

fn encode_blocks(values: &[f32; ELEMENTS], magnitude_bits: u32, out: &mut [u8]) {
    let (exponents, elements) = out.split_at_mut(EXPONENT_BYTES);
    let mut codes = [0; ELEMENTS];
    let exponent_of = |value: &f32| value.to_bits() >> 23 & 0xFF;
    for ((block, codes), shared) in values.chunks_exact(BLOCK).zip(codes.chunks_exact_mut(BLOCK)).zip(exponents) {
        let largest = block.iter().map(exponent_of).fold(0, u32::max);
        *shared = largest as u8;
        for (value, code) in block.iter().zip(codes) {
            let exponent = exponent_of(value);
            let significand = if exponent == 0 { 0 } else { value.to_bits() & 0x7F_FFFF | 0x80_0000 };
            // TT-NN drops the bits that alignment shifts out before it rounds, so they break no tie.
            let aligned = significand >> (largest - exponent).min(31);
            let magnitude = shift_to_even(aligned, 24 - magnitude_bits).min((1 << magnitude_bits) - 1);
            let sign = if magnitude == 0 { 0 } else { value.to_bits() >> 31 };
            *code = (sign << 7 | magnitude << (7 - magnitude_bits)) as u8;
        }
    }
    layout::write_codes(&codes, elements);
}
