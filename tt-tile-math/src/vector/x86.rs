//! AVX2 and AVX-512. A value of either type proves that this CPU has its features, since only `detect` makes one.

#![expect(unsafe_code, reason = "intrinsics, and calls into code compiled for features detected at run time")]

use std::arch::x86_64::*;

use super::Vector;
use super::simd::Simd;
use crate::arithmetic::Job;
use crate::settings::Settings;

/// Starts fetching the cache line of `byte`.
#[inline(always)]
pub fn prefetch(byte: &u8) {
    // SAFETY: every x86-64 CPU has the instruction, which is only a hint.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(byte).cast()) }
}

macro_rules! instruction_set {
    (
        $name:ident, $lanes:ty, features [$($feature:tt),*], $splat:ident, $load:ident, $store:ident;
        $($method:ident($($argument:ident),*) => $body:expr;)*
    ) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            /// Runs `job`, compiled for this instruction set.
            #[inline]
            pub fn run(self, settings: Settings, job: impl Job) {
                $(#[target_feature(enable = $feature)])*
                fn with_features(simd: $name, settings: Settings, job: impl Job) {
                    job.run(Vector(simd), settings);
                }
                // SAFETY: `self` proves that the CPU has the features.
                unsafe { with_features(self, settings, job) }
            }
        }

        impl Simd for $name {
            type Lanes = $lanes;
            const WIDTH: usize = size_of::<$lanes>() / 4;

            #[inline(always)]
            fn splat(self, word: u32) -> $lanes {
                // SAFETY: `self` proves that the CPU has the instruction.
                unsafe { $splat(word as i32) }
            }

            #[inline(always)]
            fn load(self, words: &[u32]) -> $lanes {
                // SAFETY: `self` proves the instruction, which needs no alignment; slicing checks the length.
                unsafe { $load(words[..Self::WIDTH].as_ptr().cast()) }
            }

            #[inline(always)]
            fn store(self, lanes: $lanes, words: &mut [u32]) {
                // SAFETY: as in `load`.
                unsafe { $store(words[..Self::WIDTH].as_mut_ptr().cast(), lanes) }
            }

            $(
                #[inline(always)]
                fn $method(self, $($argument: $lanes),*) -> $lanes {
                    // SAFETY: `self` proves that the CPU has the instructions, and none touches memory.
                    unsafe { $body }
                }
            )*
        }
    };
}

mod avx2 {
    use std::arch::x86_64::{_mm256_castps_si256 as bits, _mm256_castsi256_ps as float};

    use super::*;

    instruction_set! {
        Avx2, __m256i, features ["avx2", "fma"], _mm256_set1_epi32, _mm256_loadu_si256, _mm256_storeu_si256;
        fma(a, b, c) => bits(_mm256_fmadd_ps(float(a), float(b), float(c)));
        mul(a, b) => bits(_mm256_mul_ps(float(a), float(b)));
        add(a, b) => bits(_mm256_add_ps(float(a), float(b)));
        sub(a, b) => bits(_mm256_sub_ps(float(a), float(b)));
        add_floor(a, b) => bits(_mm256_add_ps(float(a), _mm256_floor_ps(float(b))));
        floor_to_int(a) => _mm256_cvttps_epi32(_mm256_floor_ps(float(a)));
        truncate_to_int(a) => _mm256_cvttps_epi32(float(a));
        to_float(a) => bits(_mm256_cvtepi32_ps(a));
        and(a, b) => _mm256_and_si256(a, b);
        or(a, b) => _mm256_or_si256(a, b);
        int_add(a, b) => _mm256_add_epi32(a, b);
        int_sub(a, b) => _mm256_sub_epi32(a, b);
        positive_max(a, b) => _mm256_max_epi32(a, b);
        unsigned_max(a, b) => _mm256_max_epu32(a, b);
        replace(a, old, new) => _mm256_blendv_epi8(a, new, _mm256_cmpeq_epi32(a, old));
        raise_low_half(a) => _mm256_slli_epi32::<16>(a);
        lower_high_half(a) => _mm256_srli_epi32::<16>(a);
        halves_add(a, b) => _mm256_adds_epi16(a, b);
        halves_max(a, b) => _mm256_max_epi16(a, b);
    }
}

mod avx512 {
    use std::arch::x86_64::{_mm512_castps_si512 as bits, _mm512_castsi512_ps as float};

    use super::*;

    const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

    instruction_set! {
        Avx512, __m512i, features ["avx512f", "avx512bw", "avx512dq", "avx512vl"],
            _mm512_set1_epi32, _mm512_loadu_si512, _mm512_storeu_si512;
        fma(a, b, c) => bits(_mm512_fmadd_ps(float(a), float(b), float(c)));
        mul(a, b) => bits(_mm512_mul_ps(float(a), float(b)));
        add(a, b) => bits(_mm512_add_ps(float(a), float(b)));
        sub(a, b) => bits(_mm512_sub_ps(float(a), float(b)));
        add_floor(a, b) => bits(_mm512_add_round_ps::<DOWN>(float(a), float(b)));
        floor_to_int(a) => _mm512_cvt_roundps_epi32::<DOWN>(float(a));
        truncate_to_int(a) => _mm512_cvttps_epi32(float(a));
        to_float(a) => bits(_mm512_cvtepi32_ps(a));
        and(a, b) => _mm512_and_si512(a, b);
        or(a, b) => _mm512_or_si512(a, b);
        int_add(a, b) => _mm512_add_epi32(a, b);
        int_sub(a, b) => _mm512_sub_epi32(a, b);
        positive_max(a, b) => _mm512_max_epi32(a, b);
        unsigned_max(a, b) => _mm512_max_epu32(a, b);
        replace(a, old, new) => _mm512_mask_mov_epi32(a, _mm512_cmpeq_epi32_mask(a, old), new);
        raise_low_half(a) => _mm512_slli_epi32::<16>(a);
        lower_high_half(a) => _mm512_srli_epi32::<16>(a);
        halves_add(a, b) => _mm512_adds_epi16(a, b);
        halves_max(a, b) => _mm512_max_epi16(a, b);
    }
}

pub use self::avx2::Avx2;
pub use self::avx512::Avx512;
