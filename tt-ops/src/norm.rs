//! Layer norm and RMS norm.

use tt_kernel::split;
use tt_runtime::DataFormat::F32;
use tt_runtime::{Placement, Result};

use crate::error::bad_shape;
use crate::reduce::Reduction;
use crate::storage::optional_tiles;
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
        let (gamma, beta) = (optional_tiles(weight.as_ref())?, optional_tiles(bias.as_ref())?);
        let affine_bytes: u32 = weight.iter().chain(&bias).map(|operand| operand.format().tile_bytes()).sum();
        let guarded = self.context.precision() == Precision::Full;
        // One launch works on the matrix unit, which keeps 10 fraction bits.
        let needs_f32 = guarded && self.format() == F32;
        if needs_f32 || !source.row_fits_l1(2 * x.page_bytes() + F32.tile_bytes() + affine_bytes) {
            return source.normalize_in_steps(center, (weight.as_ref(), bias.as_ref()), epsilon);
        }
        source.result(&self.shape, self.format(), |y| {
            let work = split(x.page_rows());
            let constant_count = if guarded { 3 } else { 1 };
            let stepwise = self.context.long_sums_are_faulty();
            let args =
                row_norm::Args { x, gamma, beta, y, work, width, center, epsilon, stepwise, guarded, constant_count };
            self.context.run_operation(name, args.on(self.context.cores_for(x.page_rows())))
        })
    }

    /// The same from simpler operations in `f32` and in DRAM, which take rows of any length.
    fn normalize_in_steps(&self, center: bool, affine: (Option<&Self>, Option<&Self>), epsilon: f32) -> Result<Self> {
        let mean = |x: &Self| Reduction::Mean.of(x, &[-1], F32, Precision::Full);
        let mut x = self.to_placement(Placement::Dram)?.widened()?;
        // The second mean is the error of the first.
        for _ in 0..if center { 2 } else { 0 } {
            x = (&x - mean(&x)?)?;
        }
        let scale = mean(&x.square()?)?.unary_chain(&[Unary::Add(epsilon), Unary::Rsqrt])?;
        let steps = [(Binary::Mul, Some(&scale)), (Binary::Mul, affine.0), (Binary::Add, affine.1)];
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
    weights = if gamma.is_some() { width.div_ceil(32) } else { 0 },
    biases = if beta.is_some() { width.div_ceil(32) } else { 0 },
    terms = width.div_ceil(32),
    statistic = 2,
    magnitudes = u32::from(guarded),
    scaler = 2,
    constants = 3,
    output = 2
), tensors(
    y.shape() == x.shape(),
    width == x.shape().2,
    gamma.is_none_or(|gamma| gamma.shape() == (1, 1, width)),
    beta.is_none_or(|beta| beta.shape() == (1, 1, width)),
    work.end <= x.page_rows()
))]
#[requires(width > 0, constant_count == if guarded { 3 } else { 1 })]
mod row_norm {
    use tt_kernel::prelude::*;

    use super::ROUND_MEAN;
    use crate::helpers::{add_to_sum, pop_if_some, push_slot, push_tiles};
    use crate::nan::push_magnitudes;
    use crate::shared::RowBuffers;
    pub use crate::shared::write_rows;

    #[device]
    struct Norm {
        #[per_core]
        work: Span,
        width: u32,
        center: bool,
        epsilon: f32,
        stepwise: bool,
        guarded: bool,
    }

    #[device]
    impl Norm {
        /// Pushes the means of a row of tiles. The second scaler is for the last tile, and gives its padding no weight.
        fn push_means<F: Format>(&self, dst: Dst<'_>, row: &Front<[F]>, scalers: &Front<[F32]>, to: &mut Local<F32>) {
            let count = self.width.div_ceil(32);
            for i in 0..count {
                let scaler = &scalers[u32::from(i + 1 == count)];
                add_to_sum(&dst, self.stepwise && i > 0, |sum| sum.reduce_sum_row(&row[i], scaler));
            }
            dst[0].mul_scalar(ROUND_MEAN / self.width as f32);
            push_slot(dst, &mut to.producer);
        }
    }

    #[reader]
    fn read<X: Format, G: Format, B: Format>(
        noc: Noc0,
        x: Input<X>,
        gamma: Option<Input<G>>,
        beta: Option<Input<B>>,
        norm: Norm,
        mut input: Producer<X>,
        mut weights: Option<Producer<G>>,
        mut biases: Option<Producer<B>>,
    ) {
        let count = norm.width.div_ceil(32);
        for row in norm.work {
            push_tiles(noc, x, row * count, count, &mut input);
            // These are needed last, so they load while the first row's statistics are computed.
            if row == norm.work.start {
                if let (Some(gamma), Some(weights)) = (gamma, &mut weights) {
                    push_tiles(noc, gamma, 0, count, weights);
                }
                if let (Some(beta), Some(biases)) = (beta, &mut biases) {
                    push_tiles(noc, beta, 0, count, biases);
                }
            }
        }
    }

    /// The matrix unit takes infinity for a number, and can lose a square that overflows. So if the kernel is
    /// `guarded`, each row's greatest magnitude corrects its scale, and the vector unit applies that. In a layer norm
    /// any element whose square is not finite makes the scale NaN. In an RMS norm only NaN does; the others make it 0.
    #[compute]
    fn normalize<X: Format, G: Format, B: Format, Y: Format>(
        mut regs: DstRegs<Acc32>,
        norm: Norm,
        mut buffers: RowBuffers<X, Y>,
        mut weights: Option<Consumer<G>>,
        mut biases: Option<Consumer<B>>,
    ) {
        let (count, share) = (norm.width.div_ceil(32), (norm.width as f32).recip());
        let ones = buffers.scaler.wait(2);
        let zero_and_probes = buffers.constants.wait(buffers.constant_count);
        let zero = &zero_and_probes[0];
        let mut weight = weights.as_mut().map(|buffer| buffer.wait(0));
        let mut bias = biases.as_mut().map(|buffer| buffer.wait(0));
        for _ in norm.work {
            let row = buffers.input.wait(count);
            if let Some(maxima) = &mut buffers.magnitudes {
                push_magnitudes(&mut regs, &row[..], &zero_and_probes[1..], &ones[0], &mut buffers.terms, maxima);
            }
            if norm.center {
                norm.push_means(regs.acquire(), &row[..], &ones[..], &mut buffers.statistic);
            }
            let mean = buffers.statistic.wait(u32::from(norm.center));
            for i in 0..count {
                let dst = regs.acquire();
                if norm.center {
                    dst[0].sub_bcast_col(&row[i], &mean[0]);
                } else {
                    dst[0].copy(&row[i]);
                }
                push_slot(dst, &mut buffers.terms.producer);
            }
            mean.pop();
            row.pop();

            // What is left has the error of that mean as its own. Each tile goes once round the buffer to lose it.
            if norm.center {
                let mut row = buffers.terms.consumer.wait(count);
                norm.push_means(regs.acquire(), &row[..], &ones[..], &mut buffers.statistic);
                let mean = buffers.statistic.wait(1);
                for _ in 0..count {
                    let dst = regs.acquire();
                    dst[0].sub_bcast_col(&row[0], &mean[0]);
                    row.pop_first(1);
                    push_slot(dst, &mut buffers.terms.producer);
                }
                mean.pop();
                row.pop();
            }

            let row = buffers.terms.wait(count);
            for part in [0..count - 1, count - 1..count] {
                let dst = regs.acquire();
                for i in part {
                    dst[0].mul(&row[i], &row[i]);
                }
                push_slot(dst, &mut buffers.statistic.producer);
            }
            let mut squares = buffers.statistic.wait(2);
            let magnitude = buffers.magnitudes.as_mut().map(|buffer| buffer.wait(1));
            let dst = regs.acquire();
            for part in 0..2 {
                dst[0].reduce_sum_row(&squares[0], &ones[part]);
                squares.pop_first(1);
            }
            squares.pop();
            if let (Some(magnitude), false) = (&magnitude, norm.center) {
                dst[1].copy(&magnitude[0]);
                dst[1].square();
                dst[0].max(&dst[1]);
            }
            dst[0].mul_scalar(share);
            dst[0].add_scalar(norm.epsilon);
            dst[0].rsqrt();
            if let Some(magnitude) = &magnitude {
                dst[1].copy(&magnitude[0]);
                if norm.center {
                    dst[1].square();
                }
                dst[1].mul_scalar(0.0);
                dst[0].add_slot(&dst[1]);
            }
            push_slot(dst, &mut buffers.statistic.producer);
            pop_if_some(magnitude);

            let scale = buffers.statistic.wait(1);
            if let Some(weight) = &mut weight {
                weight.grow_to(count);
            }
            if let Some(bias) = &mut bias {
                bias.grow_to(count);
            }
            for i in 0..count {
                let dst = regs.acquire();
                if norm.guarded {
                    dst[0].copy(&row[i]);
                    dst[1].add_bcast_col(zero, &scale[0]);
                    dst[0].mul_slot(&dst[1]);
                } else {
                    dst[0].mul_bcast_col(&row[i], &scale[0]);
                }
                if let Some(weight) = &weight {
                    dst[1].add_bcast_row(zero, &weight[i]);
                    dst[0].mul_slot(&dst[1]);
                }
                if let Some(bias) = &bias {
                    dst[2].add_bcast_row(zero, &bias[i]);
                    dst[0].add_slot(&dst[2]);
                }
                push_slot(dst, &mut buffers.output);
            }
            scale.pop();
            row.pop();
        }
        pop_if_some(weight);
        pop_if_some(bias);
        ones.pop();
        zero_and_probes.pop();
    }
}
