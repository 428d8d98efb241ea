//! The model's loops, compiled for AVX2 and for AVX-512.

#![expect(unsafe_code, reason = "calls into code compiled for features detected at run time")]

use super::FAST_LANES;
use super::machine::{Arithmetic, Job};

/// A value proves that this CPU has the features, since only `detect` makes one.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    is_avx512: bool,
}

impl InstructionSet {
    /// Those that this CPU has, the slower first.
    pub(super) fn detect() -> impl Iterator<Item = Self> {
        let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let has_avx512 = has_avx2
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512cd")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        has_avx2.then_some(Self { is_avx512: false }).into_iter().chain(has_avx512.then_some(Self { is_avx512: true }))
    }

    pub(super) fn run(self, job: Job<'_>) {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2(job: Job<'_>) {
            job.run::<FAST_LANES>(Arithmetic::FusedFloats);
        }

        #[target_feature(enable = "avx2,fma,avx512f,avx512cd,avx512dq,avx512vl")]
        fn with_avx512(job: Job<'_>) {
            job.run::<FAST_LANES>(Arithmetic::FusedFloats);
        }

        // SAFETY: `self` proves that the CPU has the features.
        unsafe { if self.is_avx512 { with_avx512(job) } else { with_avx2(job) } }
    }
}
