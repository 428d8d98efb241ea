//! Softmax.

use tt_kernel::split;
use tt_runtime::DataFormat::{self, F32};
use tt_runtime::{Placement, Result};

use crate::reduce::Reduction;
use crate::view::check_broadcasts;
use crate::{Binary, Tensor};

impl Tensor {
    /// The softmax along `axis`. The maximum is subtracted first, so large elements do not overflow.
    ///
    /// Where all elements are minus infinity, they share the weight equally.
    pub fn softmax(&self, axis: isize) -> Result<Self> {
        self.softmax_as(axis, self.format())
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
        self.binary_as(Binary::Add, mask, F32)?.softmax_as(axis, self.format())
    }

    fn softmax_as(&self, axis: isize, format: DataFormat) -> Result<Self> {
        let along_rows = self.axis("softmax", axis)? + 1 == self.rank();
        let width = self.matrix()?.1;
        let source = self.operand("softmax")?.addressable_if(along_rows && width % 32 != 0)?;
        if !(along_rows && source.row_fits_l1(2 * source.format().tile_bytes() + F32.tile_bytes())) {
            let x = source.to_placement(Placement::Dram)?;
            let powers = x.minus_statistic(&x.reduce(Reduction::Max, &[axis], F32)?)?.exp()?;
            return powers.binary_as(Binary::Div, &powers.sum([axis])?, format)?.to_placement(source.placement());
        }
        let x = source.tiles()?;
        source.result(&self.shape, format, |y| {
            let args = row_softmax::Args { x, y, work: split(x.page_rows()), width };
            self.context.run_operation("softmax", args.on(self.context.cores_for(x.page_rows())))
        })
    }

    /// Whether a core can hold `bytes` for each tile of a row, beside a few single tiles and a result in L1.
    pub(crate) fn row_fits_l1(&self, bytes: u32) -> bool {
        let tile = u64::from(F32.tile_bytes());
        let result = self.tiles().ok().filter(|_| self.placement() != Placement::Dram).map_or(0, |tiles| {
            let interleaved = tiles.pages().div_ceil(self.context.device().grid().len());
            tiles.shard_map().map_or(interleaved, |map| map.slots())
        });
        self.width().div_ceil(32) as u64 * u64::from(bytes) + (12 + u64::from(result)) * tile <= self.context.free_l1()
    }
}

#[tt_kernel::program(buffers(
    input = 2 * width.div_ceil(32),
    powers = width.div_ceil(32),
    statistic = 1,
    scaler = 2,
    output = 2
))]
#[requires(width > 0)]
mod row_softmax {
    use tt_kernel::prelude::*;

    use crate::helpers::{in_last_tile, push_padded_row, push_scaler, push_slot, write_tiles};

    #[reader]
    fn read<X: Plain<Value = f32>>(noc: Noc0, x: Input<X>, work: Span, width: u32, mut input: Producer<X>) {
        for row in work {
            push_padded_row(noc, x, row, width, f32::NEG_INFINITY, &mut input);
        }
    }

    #[compute]
    fn normalize<X: Plain<Value = f32>, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        width: u32,
        mut input: Consumer<X>,
        mut powers: Local<F32>,
        mut statistic: Local<F32>,
        mut scaler: Consumer<F32>,
        mut output: Producer<Y>,
    ) {
        let (count, weights) = (width.div_ceil(32), scaler.wait(2));
        for _ in work {
            let row = input.wait(count);
            let dst = regs.acquire();
            for i in 0..count {
                dst[0].reduce_max_row(&row[i], &weights[0]);
            }
            push_slot(dst, &mut statistic.producer);

            let maximum = statistic.wait(1);
            for i in 0..count {
                let dst = regs.acquire();
                dst[0].sub_bcast_col(&row[i], &maximum[0]);
                dst[0].exp();
                push_slot(dst, &mut powers.producer);
            }
            maximum.pop();
            row.pop();

            let row = powers.wait(count);
            let dst = regs.acquire();
            for i in 0..count {
                dst[0].reduce_sum_row(&row[i], &weights[u32::from(i + 1 == count)]);
            }
            dst[0].recip();
            push_slot(dst, &mut statistic.producer);

            let scale = statistic.wait(1);
            for i in 0..count {
                let dst = regs.acquire();
                dst[0].mul_bcast_col(&row[i], &scale[0]);
                push_slot(dst, &mut output);
            }
            scale.pop();
            row.pop();
        }
        weights.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        width: u32,
        mut scaler: Producer<F32>,
        mut output: Consumer<Y>,
    ) {
        push_scaler(noc, &mut scaler, 32);
        push_scaler(noc, &mut scaler, in_last_tile(width));
        write_tiles(noc, &mut output, y, work.start * width.div_ceil(32), work.len() * width.div_ceil(32));
    }
}
