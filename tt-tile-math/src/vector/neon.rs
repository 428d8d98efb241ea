//! NEON, which the compiler may use everywhere in a build that has this module.

#![expect(unsafe_code, reason = "intrinsics")]

use std::arch::aarch64::{
    vreinterpretq_f32_u32 as float, vreinterpretq_s16_u32 as halves, vreinterpretq_u32_f32 as bits, *,
};

use super::simd::Simd;

#[derive(Clone, Copy, Debug)]
pub struct Neon;

macro_rules! instructions {
    ($($method:ident($($argument:ident),*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: uint32x4_t),*) -> uint32x4_t {
            // SAFETY: the target has the instructions, and none touches memory.
            unsafe { $body }
        }
    )*};
}

impl Simd for Neon {
    type Lanes = uint32x4_t;
    const WIDTH: usize = 4;

    #[inline(always)]
    fn splat(self, word: u32) -> uint32x4_t {
        // SAFETY: the target has the instruction.
        unsafe { vdupq_n_u32(word) }
    }

    #[inline(always)]
    fn load(self, words: &[u32]) -> uint32x4_t {
        // SAFETY: the target has the instruction, and slicing checks the length.
        unsafe { vld1q_u32(words[..Self::WIDTH].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, lanes: uint32x4_t, words: &mut [u32]) {
        // SAFETY: as in `load`.
        unsafe { vst1q_u32(words[..Self::WIDTH].as_mut_ptr(), lanes) }
    }

    instructions! {
        fma(a, b, c) => bits(vfmaq_f32(float(c), float(a), float(b)));
        mul(a, b) => bits(vmulq_f32(float(a), float(b)));
        add(a, b) => bits(vaddq_f32(float(a), float(b)));
        sub(a, b) => bits(vsubq_f32(float(a), float(b)));
        add_floor(a, b) => bits(vaddq_f32(float(a), vrndmq_f32(float(b))));
        floor_to_int(a) => vreinterpretq_u32_s32(vcvtmq_s32_f32(float(a)));
        truncate_to_int(a) => vreinterpretq_u32_s32(vcvtq_s32_f32(float(a)));
        to_float(a) => bits(vcvtq_f32_s32(vreinterpretq_s32_u32(a)));
        and(a, b) => vandq_u32(a, b);
        or(a, b) => vorrq_u32(a, b);
        int_add(a, b) => vaddq_u32(a, b);
        int_sub(a, b) => vsubq_u32(a, b);
        positive_max(a, b) => vmaxq_u32(a, b);
        unsigned_max(a, b) => vmaxq_u32(a, b);
        replace(a, old, new) => vbslq_u32(vceqq_u32(a, old), new, a);
        raise_low_half(a) => vshlq_n_u32::<16>(a);
        lower_high_half(a) => vshrq_n_u32::<16>(a);
        halves_add(a, b) => vreinterpretq_u32_s16(vqaddq_s16(halves(a), halves(b)));
        halves_max(a, b) => vreinterpretq_u32_s16(vmaxq_s16(halves(a), halves(b)));
    }
}
