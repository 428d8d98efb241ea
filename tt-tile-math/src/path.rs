//! The choice between the definition and the vector code for this CPU.

use crate::arithmetic::{Arithmetic, Job};
use crate::definition::Definition;
use crate::settings::Settings;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use crate::vector::Neon;
#[cfg(target_arch = "x86_64")]
use crate::vector::{Avx2, Avx512};
use crate::vector::{Portable, Vector};

#[derive(Clone, Copy, Debug)]
pub enum Path {
    Scalar,
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
}

impl Path {
    /// The paths that this CPU can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let paths = [Self::Scalar, Self::Portable].into_iter();
        #[cfg(target_arch = "x86_64")]
        let paths = paths.chain(Avx2::detect().map(Self::Avx2)).chain(Avx512::detect().map(Self::Avx512));
        #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
        let paths = paths.chain([Self::Neon]);
        paths
    }

    pub fn fastest() -> Self {
        Self::available().last().unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon => "neon",
        }
    }

    #[inline]
    pub fn run(self, settings: Settings, job: impl Job) {
        match self {
            Self::Scalar => run_on_any_cpu(Definition, settings, job),
            Self::Portable => run_on_any_cpu(Vector(Portable), settings, job),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.run(settings, job),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.run(settings, job),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Self::Neon => run_on_any_cpu(Vector(Neon), settings, job),
        }
    }
}

/// Out of line, so that the other paths do not pay for its stack frame.
#[inline(never)]
fn run_on_any_cpu(math: impl Arithmetic, settings: Settings, job: impl Job) {
    job.run(math, settings);
}
