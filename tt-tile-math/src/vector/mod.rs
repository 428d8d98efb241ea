//! The fast arithmetic. It is written once, for any vector width, and compiled for each instruction set.
//!
//! Most of it is branch-free loops that the compiler vectorises. Products use vectors explicitly.

mod anchored;
mod elementwise;
mod lanes;
mod matmul;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
mod simd;
#[cfg(target_arch = "x86_64")]
mod x86;

use tt_kernel_ir::Arch;

use self::simd::Simd;
use crate::arithmetic::{Arithmetic, Block};
use crate::definition::Definition;
use crate::marks::Mishaps;
use crate::settings::{Phase, Settings};
use crate::slot::Slot;
use crate::word::{Words, exponent, flush, is_nan, is_zero};

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub use self::neon::Neon;
pub use self::portable::Portable;
#[cfg(target_arch = "x86_64")]
pub use self::x86::{Avx2, Avx512};

/// Starts fetching a page into the host's cache, for an operation that comes soon. It changes no result.
#[inline]
pub fn prefetch(page: &[u8]) {
    const CACHE_LINE: usize = 64;
    for _byte in page.iter().step_by(CACHE_LINE) {
        #[cfg(target_arch = "x86_64")]
        x86::prefetch(_byte);
    }
}

#[derive(Clone, Copy)]
pub struct Vector<S>(pub S);

impl<S: Simd> Arithmetic for Vector<S> {
    #[inline(always)]
    fn add(self, settings: Settings, a: &mut Words, b: &Words) {
        elementwise::add(settings, a, b);
    }

    #[inline(always)]
    fn multiply(self, settings: Settings, a: &Words, b: &Words, sums: &mut Words, mishaps: &mut Mishaps) {
        elementwise::multiply(self.0, settings, a, b, sums, mishaps);
    }

    #[inline(always)]
    fn dot(
        self,
        settings: Settings,
        phase: Phase,
        pair: impl Fn(usize, usize) -> (u32, u32),
        sums: &mut [u32; 16],
    ) -> u16 {
        lanes::dot(settings, phase, pair, sums)
    }

    #[inline(always)]
    fn matmul(self, settings: Settings, block: Block<'_>, dst: &mut [Slot]) {
        matmul::matmul(self.0, settings, block, dst);
    }

    #[inline(always)]
    fn vector_add(self, arch: Arch, x: &mut Words, z: &Words) {
        let done = try_ieee(x, z, |x, z| {
            let sum = (x + z).to_bits();
            let positive_zero = arch == Arch::Wormhole && x == -z;
            (if positive_zero { 0 } else { sum }, is_nan(sum) | is_zero(sum) & (x != -z))
        });
        if !done {
            Definition.vector_add(arch, x, z);
        }
    }

    #[inline(always)]
    fn vector_multiply(self, arch: Arch, x: &mut Words, y: &Words) {
        let done = try_ieee(x, y, |x, y| {
            let product = (x * y + 0.0).to_bits();
            (product, is_nan(product) | (exponent(product) <= 1) & (x != 0.0) & (y != 0.0))
        });
        if !done {
            Definition.vector_multiply(arch, x, y);
        }
    }
}

/// The vector unit's sums and products are IEEE's, except for NaN and underflow. `operation` gives the IEEE result
/// and whether it is such an exception. If any is, `x` stays as it was and this returns false.
#[inline(always)]
fn try_ieee(x: &mut Words, y: &Words, operation: impl Fn(f32, f32) -> (u32, bool)) -> bool {
    let old = x.clone();
    let mut exceptions = 0;
    for (x, &y) in x.iter_mut().zip(y.iter()) {
        let (result, is_exception) = operation(f32::from_bits(flush(*x)), f32::from_bits(flush(y)));
        *x = result;
        exceptions |= u32::from(is_exception);
    }
    if exceptions != 0 {
        *x = old;
    }
    exceptions == 0
}
