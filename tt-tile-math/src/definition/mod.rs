//! The definition of the arithmetic: one element at a time, in integers wide enough for every intermediate value.

mod matrix;

use tt_kernel_ir::Arch;
use tt_vector::__private::mad;

use crate::arithmetic::{Arithmetic, Block};
use crate::marks::{Mishaps, mark};
use crate::ops::{self};
use crate::settings::{Phase, Settings};
use crate::slot::Slot;
use crate::word::{Words, is_non_finite};

#[derive(Clone, Copy)]
pub struct Definition;

impl Arithmetic for Definition {
    fn add(self, settings: Settings, a: &mut Words, b: &Words) {
        a.merge(b, |a, b| matrix::accumulate(settings, &[matrix::sum(a, b)], 0).0);
    }

    fn multiply(self, settings: Settings, a: &Words, b: &Words, sums: &mut Words, mishaps: &mut Mishaps) {
        for (index, sum) in sums.iter_mut().enumerate() {
            for &phase in settings.phases() {
                if is_non_finite(*sum) {
                    mark(&mut mishaps.overflows, index);
                }
                let product = matrix::group(settings, phase, [(a[index], b[index])]);
                let (new, struck) = matrix::accumulate(settings, &[product], *sum);
                *sum = new;
                if struck {
                    mark(&mut mishaps.faults, index);
                }
            }
        }
    }

    fn dot(
        self,
        settings: Settings,
        phase: Phase,
        pair: impl Fn(usize, usize) -> (u32, u32),
        sums: &mut [u32; 16],
    ) -> u16 {
        let mut faults = 0;
        for (lane, sum) in sums.iter_mut().enumerate() {
            let group = |first| matrix::group::<8>(settings, phase, std::array::from_fn(|k| pair(first + k, lane)));
            let (new, struck) = matrix::accumulate(settings, &[group(0), group(8)], *sum);
            *sum = new;
            faults |= u16::from(struck) << lane;
        }
        faults
    }

    fn matmul(self, settings: Settings, block: Block<'_>, dst: &mut [Slot]) {
        ops::matmul_by_dots(self, settings, block, dst);
    }

    fn vector_add(self, arch: Arch, x: &mut Words, z: &Words) {
        x.merge(z, |x, z| mad(arch, 1f32.to_bits(), x, z));
    }

    fn vector_multiply(self, arch: Arch, x: &mut Words, y: &Words) {
        x.merge(y, |x, y| mad(arch, x, y, 0));
    }
}

/// The bit length of `|n|`.
fn length(n: i64) -> i32 {
    64 - n.unsigned_abs().leading_zeros() as i32
}

fn signed(negative: bool, magnitude: impl Into<i64>) -> i64 {
    if negative { -magnitude.into() } else { magnitude.into() }
}

/// `n / 2^shift`, to nearest with ties toward +infinity. A negative shift multiplies.
fn up(n: i64, shift: i32) -> i64 {
    if shift <= 0 { n << -shift } else { ((n >> (shift - 1).min(62)) + 1) >> 1 }
}

/// `n / 2^shift`, to nearest with ties away from zero.
fn away(n: i64, shift: i32) -> i64 {
    n.signum() * up(n.abs(), shift)
}
