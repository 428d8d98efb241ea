//! The packer: from DST to a page.

use tt_kernel_ir::{Arch, DataFormat, PackMode};

use crate::layout::{BLOCK, ELEMENTS, EXPONENT_BYTES, write_16, write_32, write_codes};
use crate::settings::Settings;
use crate::slot::{Axis, Slot};
use crate::word::{
    BF16, INFINITY, QUIET_NAN, SIGN, Words, exponent, flush, flush_to_positive, is_infinite, is_nan, is_negative,
    narrow, round_to_even_bf16, significand,
};

#[inline(always)]
pub fn pack(settings: Settings, slot: &Slot, format: DataFormat, mode: PackMode, out: &mut [u8]) {
    let Some(out) = out.get_mut(..format.tile_bytes() as usize) else { return };
    let mut edited = None;
    let words = words_to_pack(settings, slot, mode, &mut edited);
    let Words(values) = words;
    match format {
        DataFormat::Bf16 | DataFormat::F32 => pack_floats(settings, values, format, mode, out),
        DataFormat::I32 | DataFormat::U32 => write_32(out, values, |word| word),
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

/// Packs to a tile of `rows` rows, which is `bf16` or `f32`.
#[inline(always)]
pub fn pack_short(settings: Settings, slot: &Slot, format: DataFormat, rows: u32, mode: PackMode, out: &mut [u8]) {
    let mut edited = None;
    let words = words_to_pack(settings, slot, mode, &mut edited);
    let (left, right) = out.split_at_mut(out.len() / 2);
    for (face, out) in words.faces().iter().zip([left, right]) {
        let values = face[..face.len().min(rows as usize)].as_flattened();
        pack_floats(settings, values, format, mode, out);
    }
}

/// The words of a slot, after the packer's mask and its ReLU. If either applies, they lie in `edited`.
#[inline(always)]
fn words_to_pack<'a>(settings: Settings, slot: &'a Slot, mode: PackMode, edited: &'a mut Option<Words>) -> &'a Words {
    let words = match slot.mask {
        Some(axis) => edited.insert(masked(settings.arch, axis, slot.read())),
        None if mode == PackMode::Relu => edited.insert(slot.read().clone()),
        None => return slot.read(),
    };
    if mode == PackMode::Relu {
        words.map(|word| if is_negative(word) { 0 } else { word });
    }
    words
}

/// Packs some words to as many elements of `bf16` or `f32`.
#[inline(always)]
fn pack_floats(settings: Settings, words: &[u32], format: DataFormat, mode: PackMode, out: &mut [u8]) {
    match (format == DataFormat::F32, mode == PackMode::Add) {
        (true, true) => add_to_f32(settings, words, out),
        (false, true) => add_to_bf16(words, out),
        (true, false) if settings.wide_dst => write_32(out, words, |word| word),
        (true, false) => write_32(out, words, |word| narrow(word, 7)),
        (false, false) => write_16(out, words, |word| narrow(word, 7) >> 16),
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
fn add_to_f32(settings: Settings, words: &[u32], page: &mut [u8]) {
    for (bytes, &new) in page.as_chunks_mut().0.iter_mut().zip(words) {
        let new = if settings.wide_dst { new } else { narrow(new, 7) };
        *bytes = ieee_sum(u32::from_le_bytes(*bytes), new).to_le_bytes();
    }
}

#[inline(always)]
fn add_to_bf16(words: &[u32], page: &mut [u8]) {
    for (bytes, &new) in page.as_chunks_mut().0.iter_mut().zip(words) {
        let old = u32::from(u16::from_le_bytes(*bytes)) << 16;
        let sum = match (is_nan(old), narrow(new, 7)) {
            (true, new) if is_infinite(new) => new,
            (true, _) => old & (SIGN | INFINITY),
            // An `f32` has enough bits that rounding twice gives what rounding once would.
            (false, new) => round_to_even_bf16(ieee_sum(old, new)),
        };
        *bytes = ((sum >> 16) as u16).to_le_bytes();
    }
}

/// An IEEE sum without denormals, and with one NaN.
#[inline(always)]
fn ieee_sum(x: u32, y: u32) -> u32 {
    let sum = f32::from_bits(flush(x)) + f32::from_bits(flush(y));
    if sum.is_nan() { QUIET_NAN } else { flush(sum.to_bits()) }
}
