//! The packer: from DST to a page.

use tt_kernel_ir::{Arch, DataFormat, PackMode};

use crate::layout::{BLOCK, ELEMENTS, EXPONENT_BYTES, read_16, read_32, write_16, write_32, write_codes};
use crate::settings::Settings;
use crate::slot::{Axis, Slot};
use crate::word::{
    BF16, INFINITY, QUIET_NAN, SIGN, Words, exponent, flush, flush_to_positive, is_infinite, is_nan, is_negative,
    narrow, round_to_even_bf16, significand,
};

#[inline(always)]
pub fn pack(settings: Settings, slot: &Slot, format: DataFormat, mode: PackMode, out: &mut [u8]) {
    let Some(out) = out.get_mut(..format.tile_bytes() as usize) else { return };
    let mut edited;
    let mut words = slot.read();
    if slot.mask.is_some() || mode == PackMode::Relu {
        edited = match slot.mask {
            Some(axis) => masked(settings.arch, axis, words),
            None => words.clone(),
        };
        if mode == PackMode::Relu {
            edited.map(|word| if is_negative(word) { 0 } else { word });
        }
        words = &edited;
    }

    let Words(values) = words;
    match format {
        DataFormat::Bf16 | DataFormat::F32 if mode == PackMode::Add => add_to_page(settings, words, format, out),
        DataFormat::Bf16 => write_16(out, values, |word| narrow(word, 7) >> 16),
        DataFormat::F32 if !settings.wide_dst => write_32(out, values, |word| narrow(word, 7)),
        DataFormat::F32 | DataFormat::I32 | DataFormat::U32 => write_32(out, values, |word| word),
        DataFormat::U8 => unreachable!("`check_format` refuses bytes"),
        DataFormat::U16 => write_16(out, values, |word| word),
        DataFormat::F16 => write_16(out, values, |word| {
            let word = flush_to_positive(word);
            (word & SIGN) >> 16 | word >> 13 & 0x7FFF
        }),
        DataFormat::Bfp8 | DataFormat::Bfp4 => {
            let mut words = words.clone();
            match (settings.bfp8_precise, settings.wide_dst) {
                (true, true) => words.map(|word| flush_to_positive(word & BF16)),
                (true, false) => words.map(|word| narrow(word, 7)),
                (false, _) => words.map(|word| narrow(word, 6)),
            }
            share_exponents(&words, if format == DataFormat::Bfp8 { 0x7F } else { 0x70 }, out);
        }
    }
}

/// What the packer lets through of a reduction. Its mask works face by face, so it passes more than the results.
#[inline(always)]
fn masked(arch: Arch, axis: Axis, words: &Words) -> Words {
    let faces = match (axis, arch) {
        (Axis::Row, _) | (_, Arch::Blackhole) => 4,
        (Axis::Column, Arch::Wormhole) => 2,
        (Axis::Scalar, Arch::Wormhole) => 1,
    };
    let mut kept = Words::ZERO;
    for (kept, face) in kept.faces_mut().iter_mut().zip(words.faces()).take(faces) {
        match axis {
            Axis::Row => kept.iter_mut().zip(face).for_each(|(kept, row)| kept[0] = row[0]),
            Axis::Column => kept[0] = face[0],
            Axis::Scalar => kept[0][0] = face[0][0],
        }
    }
    kept
}

/// Writes a block format whose codes keep the magnitude bits in `kept`.
#[inline(always)]
fn share_exponents(words: &Words, kept: u32, out: &mut [u8]) {
    let (exponents, elements) = out.split_at_mut(EXPONENT_BYTES);
    let mut largest = [[0; BLOCK]; EXPONENT_BYTES];
    for ((block, shared), largest) in words.as_chunks::<BLOCK>().0.iter().zip(exponents).zip(&mut largest) {
        *shared = block.iter().fold(0, |largest, &word| exponent(word).max(largest)) as u8;
        *largest = [*shared; BLOCK];
    }
    let mut codes = [0; ELEMENTS];
    for ((code, &word), &largest) in codes.iter_mut().zip(words.iter()).zip(largest.as_flattened()) {
        let doubled = significand(word, 8) >> (i32::from(largest) - exponent(word)).min(31);
        let magnitude = ((doubled + 1) >> 1).min(127) & kept;
        *code = if magnitude == 0 { 0 } else { word >> 31 << 7 | magnitude } as u8;
    }
    write_codes(&codes, elements);
}

#[inline(always)]
fn add_to_page(settings: Settings, new: &Words, format: DataFormat, page: &mut [u8]) {
    let mut sums = Words::ZERO;
    if format == DataFormat::F32 {
        read_32(page, &mut sums.0, |old| old);
        sums.merge(new, |old, new| ieee_sum(old, if settings.wide_dst { new } else { narrow(new, 7) }));
        write_32(page, &sums.0, |sum| sum);
    } else {
        read_16(page, &mut sums.0, |old| old << 16);
        sums.merge(new, |old, new| match (is_nan(old), narrow(new, 7)) {
            (true, new) if is_infinite(new) => new,
            (true, _) => old & (SIGN | INFINITY),
            // An `f32` has enough bits that rounding twice gives what rounding once would.
            (false, new) => round_to_even_bf16(ieee_sum(old, new)),
        });
        write_16(page, &sums.0, |sum| sum >> 16);
    }
}

/// An IEEE sum without denormals, and with one NaN.
#[inline(always)]
fn ieee_sum(x: u32, y: u32) -> u32 {
    let sum = f32::from_bits(flush(x)) + f32::from_bits(flush(y));
    if sum.is_nan() { QUIET_NAN } else { flush(sum.to_bits()) }
}
