//! Softmax.

use tt_kernel::split;
use tt_runtime::DataFormat::{self, F32};
use tt_runtime::{Placement, Result};

use crate::reduce::Reduction;
use crate::view::check_broadcasts;
use crate::{Binary, Precision, Tensor};

impl Tensor {
    /// The softmax along `axis`. The maximum is subtracted first, so large elements do not overflow.
    ///
    /// As in PyTorch, a line that holds NaN or plus infinity, or nothing but minus infinity, gives NaN throughout.
    pub fn softmax(&self, axis: isize) -> Result<Self> {
        self.axis("softmax", axis)?;
        let on_matrix_unit = self.format() != F32 || self.context.precision() == Precision::Fast;
        self.softmax_as(axis, self.format(), on_matrix_unit)
    }

    /// The softmax along `axis` of this tensor plus `mask`, which broadcasts to it.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let scores = Tensor::from_slice(&context, &[3.0, 9.0, 3.0], [1, 3], Bf16)?;
    /// let mask = Tensor::from_slice(&context, &[0.0, f32::NEG_INFINITY, 0.0], [3], Bf16)?;
    /// assert_eq!(scores.masked_softmax(-1, &mask)?.to_vec::<f32>()?, [0.5, 0.0, 0.5]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn masked_softmax(&self, axis: isize, mask: &Self) -> Result<Self> {
        self.axis("softmax", axis)?;
        check_broadcasts("the mask", &mask.shape, &self.shape)?;
        let wide = [self.format(), mask.format()].contains(&F32);
        let on_matrix_unit = !wide || self.context.precision() == Precision::Fast;
        self.masked_scores(mask)?.softmax_as(axis, self.format(), on_matrix_unit)
    }

    /// Rows that fit L1 take one launch if they may be shifted `on_matrix_unit`, which keeps 10 fraction bits.
    fn softmax_as(&self, axis: isize, format: DataFormat, on_matrix_unit: bool) -> Result<Self> {
        let fused = on_matrix_unit && self.axis("softmax", axis)? + 1 == self.rank();
        let width = self.matrix()?.1;
        let source = self.operand("softmax")?.addressable_if(fused && width % 32 != 0)?;
        if !(fused && source.row_fits_l1(2 * source.format().tile_bytes() + F32.tile_bytes())) {
            let result = source.to_placement(Placement::Dram)?.softmax_in_steps(axis, format)?;
            return result.to_placement(source.placement());
        }
        let x = source.tiles()?;
        let guarded = self.context.precision() == Precision::Full;
        // An `f32` that is guarded comes from `masked_scores`, and holds no NaN.
        let probed = guarded && x.format() != F32;
        source.result(&self.shape, format, |y| {
            let constant_count = if guarded { 2 } else { 0 };
            let args = row_softmax::Args { x, y, work: split(x.page_rows()), width, guarded, probed, constant_count };
            self.context.run_operation("softmax", args.on(self.context.cores_for(x.page_rows())))
        })
    }

    /// The same from simpler operations in `f32`, which take any axis and any length.
    fn softmax_in_steps(&self, axis: isize, format: DataFormat) -> Result<Self> {
        let maximum = Reduction::Max.of(self, &[axis], F32, Precision::Full)?;
        let powers = self.binary_as(Binary::Sub, &maximum, F32)?.exp()?;
        powers.binary_as(Binary::Div, &Reduction::Sum.of(&powers, &[axis], F32, Precision::Full)?, format)
    }

    /// Whether a core can hold `bytes` for each tile of a row, beside a few single tiles and a result in L1.
    pub(crate) fn row_fits_l1(&self, bytes: u32) -> bool {
        let tile = u64::from(F32.tile_bytes());
        let result = self.tiles().ok().filter(|_| !self.placement().is_in_dram()).map_or(0, |tiles| {
            let interleaved = tiles.pages().div_ceil(self.context.device().grid().len());
            tiles.shard_map().map_or(interleaved, |map| map.slots())
        });
        self.width().div_ceil(32) as u64 * u64::from(bytes) + (14 + u64::from(result)) * tile <= self.context.free_l1()
    }
}

#[tt_kernel::program(buffers(
    input = 2 * width.div_ceil(32),
    terms = width.div_ceil(32),
    statistic = 1,
    magnitudes = u32::from(probed),
    spoilers = u32::from(guarded),
    scaler = 2,
    constants = 2,
    output = 2
), args(guarded: bool, probed: bool), tensors(y.shape() == x.shape(), width == x.shape().2, work.end <= x.page_rows()))]
#[requires(x.page_columns() == width.div_ceil(32))]
#[requires(constant_count == if guarded { 2 } else { 0 }, guarded || !probed)]
mod row_softmax {
    use tt_kernel::prelude::*;

    use crate::helpers::{pop_if_some, push_maxima, push_padded_row, push_slot};
    use crate::nan::push_magnitudes;
    use crate::shared::RowBuffers;
    pub use crate::shared::write_rows;

    #[reader]
    fn read<X: Plain<Value = f32>>(noc: Noc0, x: Input<X>, work: Span, mut input: Producer<X>) {
        for row in work {
            push_padded_row(noc, x, row, f32::NEG_INFINITY, &mut input);
        }
    }

    /// The matrix unit takes infinity for a number. So if the kernel is `guarded`, each result starts from its row's
    /// *spoiler*: 0 if the row has a softmax, and otherwise NaN, which no weight that is added makes finite.
    #[compute]
    fn normalize<X: Plain<Value = f32>, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        width: u32,
        mut buffers: RowBuffers<X, Y>,
        mut spoilers: Option<Local<F32>>,
    ) {
        let count = width.div_ceil(32);
        let weights = buffers.scaler.wait(2);
        let zero_and_probe = buffers.constants.wait(buffers.constant_count);
        for _ in work {
            let row = buffers.input.wait(count);
            if let Some(maxima) = &mut buffers.magnitudes {
                push_magnitudes(&mut regs, &row[..], &zero_and_probe[1..], &weights[0], &mut buffers.terms, maxima);
            }
            push_maxima(regs.acquire(), &row[..], &weights[0], &mut buffers.statistic);

            let maximum = buffers.statistic.wait(1);
            if let Some(spoilers) = &mut spoilers {
                let magnitude = buffers.magnitudes.as_mut().map(|buffer| buffer.wait(1));
                let dst = regs.acquire();
                dst[0].copy(&maximum[0]);
                if let Some(magnitude) = &magnitude {
                    dst[1].copy(&magnitude[0]);
                    dst[1].mul_scalar(0.0);
                    dst[0].add_slot(&dst[1]);
                }
                dst[0].mul_scalar(0.0);
                push_slot(dst, &mut spoilers.producer);
                pop_if_some(magnitude);
            }
            for i in 0..count {
                let dst = regs.acquire();
                dst[0].sub_bcast_col(&row[i], &maximum[0]);
                dst[0].exp();
                push_slot(dst, &mut buffers.terms.producer);
            }
            maximum.pop();
            row.pop();

            let row = buffers.terms.wait(count);
            let dst = regs.acquire();
            for i in 0..count {
                dst[0].reduce_sum_row(&row[i], &weights[u32::from(i + 1 == count)]);
            }
            dst[0].recip();
            push_slot(dst, &mut buffers.statistic.producer);

            let scale = buffers.statistic.wait(1);
            let spoiler = spoilers.as_mut().map(|buffer| buffer.wait(1));
            for i in 0..count {
                let dst = regs.acquire();
                if let Some(spoiler) = &spoiler {
                    dst[0].add_bcast_col(&zero_and_probe[0], &spoiler[0]);
                }
                dst[0].mul_bcast_col(&row[i], &scale[0]);
                push_slot(dst, &mut buffers.output);
            }
            scale.pop();
            pop_if_some(spoiler);
            row.pop();
        }
        weights.pop();
        zero_and_probe.pop();
    }
}
