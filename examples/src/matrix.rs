//! Matrices on the host.

use std::f32::consts::TAU;

use half::bf16;

use crate::{BF16_ROUNDING, Expected, Result};

/// The host holds every matrix as `f32`, beside the device's copy: this many elements are a gigabyte.
const MAX_ELEMENTS: u64 = 1 << 28;

/// A matrix on the host.
#[derive(Clone, Debug)]
pub struct Matrix {
    /// Its rows and columns.
    pub shape: [usize; 2],
    /// Its elements, row by row.
    pub values: Vec<f32>,
}

impl Matrix {
    /// Standard normal values that `bf16` holds exactly, the same for the same `seed`.
    pub fn normal(rows: u32, columns: u32, seed: u64) -> Result<Self> {
        let shape = Self::checked_shape(rows, columns)?;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut box_muller = || (-2.0 * (1.0 - random.f32()).ln()).sqrt() * (TAU * random.f32()).cos();
        let values = (0..shape[0] * shape[1]).map(|_| bf16::from_f32(box_muller()).to_f32()).collect();
        Ok(Self { shape, values })
    }

    /// The shape of a matrix, unless it is too large for the host to hold and check.
    pub fn checked_shape(rows: u32, columns: u32) -> Result<[usize; 2]> {
        let [height, width] = [rows, columns].map(|side| u64::from(side).next_multiple_of(32));
        if height.saturating_mul(width) > MAX_ELEMENTS {
            let limit = format!("the examples hold at most {MAX_ELEMENTS} elements, such as 16384x16384");
            return Err(format!("a {rows}x{columns} matrix is too large: padded to whole tiles, {limit}").into());
        }
        Ok([rows as usize, columns as usize])
    }

    /// One row.
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.shape[1]..][..self.shape[1]]
    }

    /// The elements, in `f64`.
    pub fn elements(&self) -> impl Iterator<Item = f64> {
        self.values.iter().map(|&value| value.into())
    }

    /// The elements of `self * right`, row by row.
    pub fn product<'a>(&'a self, right: &'a Self) -> impl Iterator<Item = Dot> + 'a {
        (0..self.shape[0]).flat_map(move |row| {
            let mut dots = vec![Dot::default(); right.shape[1]];
            for (inner, &a) in self.row(row).iter().enumerate() {
                for (dot, &b) in dots.iter_mut().zip(right.row(inner)) {
                    let term = f64::from(a) * f64::from(b);
                    dot.sum += term;
                    dot.squares += term * term;
                }
            }
            dots
        })
    }
}

/// One element of a matrix product, in `f64`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dot {
    sum: f64,
    squares: f64,
}

impl Dot {
    /// The result of a HiFi4 product, of which a 16-bit DST sums `terms` terms at a time.
    ///
    /// DST rounds its running sum to `bf16` eight times a tile. That sum strays from its end by a few times the root
    /// of the terms' squares, and independent errors add up as the root of their number. A worst-case bound would be
    /// larger than the result itself. Past some thousands of terms, the sum also drifts away from zero.
    pub fn summed_in_dst(self, terms: u32) -> Expected {
        let roundings = f64::from(8 * terms.div_ceil(32));
        let running_sum = self.sum.abs() + 4.0 * self.squares.sqrt();
        Expected::exactly(self.sum).plus(BF16_ROUNDING * running_sum * roundings.sqrt())
    }
}
