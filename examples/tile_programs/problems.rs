//! The programs with their sizes, inputs and references.

use tt_examples::{Matrix, Result};
use tt_ops::DataFormat::{Bf16, F32};
use tt_ops::tile::TileProgram;
use tt_ops::{Context, Tensor};

use crate::programs;

/// A program, with the sizes that its function takes.
#[derive(Clone, Copy, Debug)]
pub enum Problem {
    Gemm([usize; 3]),
    Attention([usize; 4]),
    Decode([usize; 4]),
    Scan([usize; 5]),
}

impl Problem {
    pub fn program(self) -> tt_ops::Result<TileProgram> {
        match self {
            Self::Gemm(sizes) => programs::gemm(sizes),
            Self::Attention(sizes) | Self::Decode(sizes) => programs::attention(sizes),
            Self::Scan(sizes) => programs::scan(sizes),
        }
    }

    pub fn inputs(self, context: &Context) -> Result<Vec<Tensor>> {
        let normal = |shape: &[usize], seed| -> Result<_> {
            let (columns, rows) = shape.split_last().ok_or("a tensor has dimensions")?;
            Ok(Matrix::normal(rows.iter().product::<usize>() as u32, *columns as u32, seed)?.values)
        };
        let shapes = match self {
            Self::Gemm([rows, inner, columns]) => vec![vec![rows, inner], vec![inner, columns]],
            Self::Attention([heads, queries, keys, features]) | Self::Decode([heads, queries, keys, features]) => {
                [queries, keys, keys].map(|rows| vec![heads, rows, features]).into()
            }
            Self::Scan([heads, chunks, len, states, features]) => {
                [features, states, states].map(|columns| vec![heads, chunks, len, columns]).into()
            }
        };
        let mut tensors = Vec::new();
        for (seed, shape) in (1..).zip(shapes) {
            tensors.push(Tensor::from_slice(context, &normal(&shape, seed)?, shape, Bf16)?);
        }
        if let Self::Scan([heads, chunks, len, ..]) = self {
            let shape = [heads, chunks, 1, len];
            let decays: Vec<_> = normal(&shape, 9)?.iter().map(|value| -value.abs() / 16.0).collect();
            let sums = Tensor::from_slice(context, &decays, shape, F32)?.cumsum(-1)?;
            tensors.extend([sums.clone(), sums]);
        }
        Ok(tensors)
    }

    /// The result in `f64`, worked out in the plainest way.
    pub fn reference(self, inputs: &[Vec<f64>]) -> Vec<f64> {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let weighted = |weights: &[f64], rows: &[f64], width: usize| {
            let mut sums = vec![0.0; width];
            for (weight, row) in weights.iter().zip(rows.chunks(width)) {
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
            }
            sums
        };
        let mut y = Vec::new();
        match self {
            Self::Gemm([_, inner, columns]) => {
                y.extend(inputs[0].chunks(inner).flat_map(|row| weighted(row, &inputs[1], columns)))
            }
            Self::Attention([_, queries, keys, features]) | Self::Decode([_, queries, keys, features]) => {
                for (row, query) in inputs[0].chunks(features).enumerate() {
                    let [k, v] =
                        [1, 2].map(|input| &inputs[input][row / queries * keys * features..][..keys * features]);
                    let powers: Vec<_> =
                        k.chunks(features).map(|key| (dot(query, key) / (features as f64).sqrt()).exp()).collect();
                    let total: f64 = powers.iter().sum();
                    y.extend(weighted(&powers, v, features).iter().map(|sum| sum / total));
                }
            }
            Self::Scan([_, chunks, len, states, features]) => {
                let mut memory = vec![0.0; states * features];
                for (at, (x, b)) in inputs[0].chunks(features).zip(inputs[1].chunks(states)).enumerate() {
                    let decay = inputs[3][at] - if at % len == 0 { 0.0 } else { inputs[3][at - 1] };
                    let kept = if at % (chunks * len) == 0 { 0.0 } else { decay.exp() };
                    for (index, value) in memory.iter_mut().enumerate() {
                        *value = *value * kept + b[index / features] * x[index % features];
                    }
                    y.extend(weighted(&inputs[2][at * states..][..states], &memory, features));
                }
            }
        }
        y
    }
}
