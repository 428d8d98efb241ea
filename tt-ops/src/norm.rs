//! Layer norm and RMS norm.

use tt_kernel::split;
use tt_runtime::DataFormat::F32;
use tt_runtime::{Placement, Result};

use crate::error::bad_shape;
use crate::reduce::Reduction;
use crate::{Binary, Precision, Tensor, Unary};

/// A mean is truncated to 10 fraction bits when it is subtracted. This factor, worth under half of that step, makes
/// it rounded instead, so that the mean of equal elements is exactly theirs.
const ROUND_MEAN: f32 = 1.0 + 1.0 / 4096.0;

impl Tensor {
    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last axis.
    ///
    /// `weight` and `bias` hold one element for each column.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 5.0], [1, 2], DataFormat::Bf16)?;
    /// assert_eq!(x.layer_norm(None, None, 1e-12)?.to_vec::<f32>()?, [-1.0, 1.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn layer_norm(&self, weight: Option<&Self>, bias: Option<&Self>, epsilon: f32) -> Result<Self> {
        self.normalize(true, weight, bias, epsilon)
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight` along the last axis.
    pub fn rms_norm(&self, weight: Option<&Self>, epsilon: f32) -> Result<Self> {
        self.normalize(false, weight, None, epsilon)
    }

    fn normalize(&self, center: bool, weight: Option<&Self>, bias: Option<&Self>, epsilon: f32) -> Result<Self> {
        let name = if center { "layer_norm" } else { "rms_norm" };
        self.check_rank(name, &["features"])?;
        let source = self.operand(name)?;
        let weight = weight.map(|weight| weight.per_column(name, "weight", self.width())).transpose()?;
        let bias = bias.map(|bias| bias.per_column(name, "bias", self.width())).transpose()?;
        let (x, width) = (source.tiles()?, self.matrix()?.1);
        // A program has all its tensors, so `x` stands in for those that are absent.
        let (gamma, beta) = (weight.as_ref().unwrap_or(&source).tiles()?, bias.as_ref().unwrap_or(&source).tiles()?);
        let affine_bytes: u32 = weight.iter().chain(&bias).map(|operand| operand.format().tile_bytes()).sum();
        let guarded = self.context.precision() == Precision::Full;
        // One launch works on the matrix unit, which keeps 10 fraction bits.
        let needs_f32 = guarded && self.format() == F32;
        if needs_f32 || !source.row_fits_l1(2 * x.page_bytes() + F32.tile_bytes() + affine_bytes) {
            return source.normalize_in_steps(center, weight.as_ref(), bias.as_ref(), epsilon);
        }
        source.result(&self.shape, self.format(), |y| {
            let (work, scaled, shifted) = (split(x.page_rows()), weight.is_some(), bias.is_some());
            let stepwise = self.context.long_sums_are_faulty();
            let args =
                row_norm::Args { x, gamma, beta, y, work, width, center, scaled, shifted, epsilon, stepwise, guarded };
            self.context.run_operation(name, args.on(self.context.cores_for(x.page_rows())))
        })
    }

    /// The same from simpler operations in `f32` and in DRAM, which take rows of any length.
    fn normalize_in_steps(
        &self,
        center: bool,
        weight: Option<&Self>,
        bias: Option<&Self>,
        epsilon: f32,
    ) -> Result<Self> {
        let mean = |x: &Self| x.reduce(Reduction::Mean, &[-1], F32, Precision::Full);
        let mut x = self.to_placement(Placement::Dram)?.widened()?;
        // The second mean is the error of the first.
        for _ in 0..if center { 2 } else { 0 } {
            x = (&x - mean(&x)?)?;
        }
        let scale = mean(&x.square()?)?.unary_chain(&[Unary::Add(epsilon), Unary::Rsqrt])?;
        let steps = [(Binary::Mul, Some(&scale)), (Binary::Mul, weight), (Binary::Add, bias)];
        let mut steps = steps.into_iter().filter_map(|(function, operand)| Some((function, operand?))).peekable();
        while let Some((function, operand)) = steps.next() {
            x = x.binary_as(function, operand, if steps.peek().is_some() { F32 } else { self.format() })?;
        }
        x.to_placement(self.placement())
    }

    /// The tensor as one row of `width` floats, which the error calls the `role` of `operation`.
    pub(crate) fn per_column(&self, operation: &str, role: &str, width: usize) -> Result<Self> {
        if self.width() != width || self.shape.iter().product::<usize>() != width {
            return bad_shape(
                format!("the {role} of `{operation}` has shape {:?}, and the result has {width} columns", self.shape),
                format!("give it shape [{width}]"),
            );
        }
        self.operand(operation)?.reshape([width])
    }
}

#[tt_kernel::program(buffers(
    input = 2 * width.div_ceil(32),
    weights = if scaled { width.div_ceil(32) } else { 1 },
    biases = if shifted { width.div_ceil(32) } else { 1 },
    deviations = width.div_ceil(32),
    statistic = 2,
    magnitudes = 1,
    scaler = 2,
    constants = 3,
    output = 2
))]
#[requires(width > 0)]
mod row_norm {
    use tt_kernel::prelude::*;

    use super::ROUND_MEAN;
    use crate::helpers::{add_sums, in_last_tile, push_scaler, push_slot, push_tiles, push_zeros, write_tiles};
    use crate::nan::{push_magnitudes, push_probe};

    /// Pushes the means of a row of tiles. The second scaler is for the last tile, and gives its padding no weight.
    #[device]
    fn push_means<F: Format>(
        dst: Dst<'_>,
        row: &Front<[F]>,
        scalers: &Front<[F32]>,
        width: u32,
        stepwise: bool,
        to: &mut Producer<F32>,
    ) {
        let count = width.div_ceil(32);
        for i in 0..count {
            add_sums(&dst, &row[i], &scalers[u32::from(i + 1 == count)], true, stepwise && i > 0);
        }
        dst[0].mul_scalar(ROUND_MEAN / width as f32);
        push_slot(dst, to);
    }

    #[reader]
    fn read<X: Format, G: Format, B: Format>(
        noc: Noc0,
        x: Input<X>,
        gamma: Input<G>,
        beta: Input<B>,
        work: Span,
        width: u32,
        scaled: bool,
        shifted: bool,
        mut input: Producer<X>,
        mut weights: Producer<G>,
        mut biases: Producer<B>,
    ) {
        let count = width.div_ceil(32);
        for row in work {
            push_tiles(noc, x, row * count, count, &mut input);
            // These are needed last, so they load while the first row's statistics are computed.
            if row == work.start && scaled {
                push_tiles(noc, gamma, 0, count, &mut weights);
            }
            if row == work.start && shifted {
                push_tiles(noc, beta, 0, count, &mut biases);
            }
        }
    }

    /// The matrix unit takes infinity for a number, and can lose a square that overflows. So if the kernel is
    /// `guarded`, each row's greatest magnitude corrects its scale, and the vector unit applies that. In a layer norm
    /// any element whose square is not finite makes the scale NaN. In an RMS norm only NaN does; the others make it 0.
    #[compute]
    fn normalize<X: Format, G: Format, B: Format, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        width: u32,
        center: bool,
        scaled: bool,
        shifted: bool,
        epsilon: f32,
        stepwise: bool,
        guarded: bool,
        mut input: Consumer<X>,
        mut weights: Consumer<G>,
        mut biases: Consumer<B>,
        mut deviations: Local<F32>,
        mut statistic: Local<F32>,
        mut magnitudes: Local<F32>,
        mut scaler: Consumer<F32>,
        mut constants: Consumer<Bf16>,
        mut output: Producer<Y>,
    ) {
        let (count, share) = (width.div_ceil(32), (width as f32).recip());
        let ones = scaler.wait(2);
        let zero_and_probes = constants.wait(if guarded { 3 } else { 1 });
        let zero = &zero_and_probes[0];
        let (mut weight, mut bias) = (weights.wait(0), biases.wait(0));
        for _ in work {
            let row = input.wait(count);
            if guarded {
                let probes = &zero_and_probes[1..];
                push_magnitudes(&mut regs, &row[..], probes, &ones[0], &mut deviations, &mut magnitudes.producer);
            }
            if center {
                push_means(regs.acquire(), &row[..], &ones[..], width, stepwise, &mut statistic.producer);
            }
            let mean = statistic.wait(u32::from(center));
            for i in 0..count {
                let dst = regs.acquire();
                if center {
                    dst[0].sub_bcast_col(&row[i], &mean[0]);
                } else {
                    dst[0].copy(&row[i]);
                }
                push_slot(dst, &mut deviations.producer);
            }
            mean.pop();
            row.pop();

            // What is left has the error of that mean as its own. Each tile goes once round the buffer to lose it.
            if center {
                let mut row = deviations.consumer.wait(count);
                push_means(regs.acquire(), &row[..], &ones[..], width, stepwise, &mut statistic.producer);
                let mean = statistic.wait(1);
                for _ in 0..count {
                    let dst = regs.acquire();
                    dst[0].sub_bcast_col(&row[0], &mean[0]);
                    row.pop_first(1);
                    push_slot(dst, &mut deviations.producer);
                }
                mean.pop();
                row.pop();
            }

            let row = deviations.wait(count);
            for part in [0..count - 1, count - 1..count] {
                let dst = regs.acquire();
                for i in part {
                    dst[0].mul(&row[i], &row[i]);
                }
                push_slot(dst, &mut statistic.producer);
            }
            let mut squares = statistic.wait(2);
            let magnitude = magnitudes.wait(u32::from(guarded));
            let dst = regs.acquire();
            for part in 0..2 {
                dst[0].reduce_sum_row(&squares[0], &ones[part]);
                squares.pop_first(1);
            }
            squares.pop();
            if guarded && !center {
                dst[1].copy(&magnitude[0]);
                dst[1].square();
                dst[0].max(&dst[1]);
            }
            dst[0].mul_scalar(share);
            dst[0].add_scalar(epsilon);
            dst[0].rsqrt();
            if guarded {
                dst[1].copy(&magnitude[0]);
                if center {
                    dst[1].square();
                }
                dst[1].mul_scalar(0.0);
                dst[0].add_slot(&dst[1]);
            }
            push_slot(dst, &mut statistic.producer);
            magnitude.pop();

            let scale = statistic.wait(1);
            weight.grow_to(if scaled { count } else { 0 });
            bias.grow_to(if shifted { count } else { 0 });
            for i in 0..count {
                let dst = regs.acquire();
                if guarded {
                    dst[0].copy(&row[i]);
                    dst[1].add_bcast_col(zero, &scale[0]);
                    dst[0].mul_slot(&dst[1]);
                } else {
                    dst[0].mul_bcast_col(&row[i], &scale[0]);
                }
                if scaled {
                    dst[1].add_bcast_row(zero, &weight[i]);
                    dst[0].mul_slot(&dst[1]);
                }
                if shifted {
                    dst[2].add_bcast_row(zero, &bias[i]);
                    dst[0].add_slot(&dst[2]);
                }
                push_slot(dst, &mut output);
            }
            scale.pop();
            row.pop();
        }
        weight.pop();
        bias.pop();
        ones.pop();
        zero_and_probes.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        width: u32,
        guarded: bool,
        mut scaler: Producer<F32>,
        mut constants: Producer<Bf16>,
        mut output: Consumer<Y>,
    ) {
        push_scaler(noc, &mut scaler, 32);
        push_scaler(noc, &mut scaler, in_last_tile(width));
        push_zeros(noc, &mut constants);
        if guarded {
            push_probe(noc, &mut constants, 32);
            push_probe(noc, &mut constants, in_last_tile(width));
        }
        write_tiles(noc, &mut output, y, work.start * width.div_ceil(32), work.len() * width.div_ceil(32));
    }
}
