//! Softmax.

use tt_runtime::DataFormat::{self, F32};
use tt_runtime::{Placement, Result};

use super::team::{Needs, Teams};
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
        self.check_device("softmax", [("mask", Some(mask))])?;
        check_broadcasts("the mask", &mask.shape, &self.shape)?;
        let wide = [self.format(), mask.format()].contains(&F32);
        let on_matrix_unit = !wide || self.context.precision() == Precision::Fast;
        self.masked_scores(mask)?.softmax_as(axis, self.format(), on_matrix_unit)
    }

    /// Rows that fit the cores' L1 take one launch if they may be shifted `on_matrix_unit`, which keeps 10 fraction bits.
    fn softmax_as(&self, axis: isize, format: DataFormat, on_matrix_unit: bool) -> Result<Self> {
        if self.is_empty() {
            return self.operand("softmax")?.to_format(format);
        }
        let fused = on_matrix_unit && self.axis("softmax", axis)? + 1 == self.rank();
        let width = self.matrix()?.1;
        let source = self.operand("softmax")?.addressable_if(fused && width % 32 != 0)?;
        let needs = Needs { bytes: F32.tile_bytes(), cycles: 2000, exchanges: 2, takes_stacks: true };
        let Some(teams) = Teams::choose(&source, format, needs)?.filter(|_| fused) else {
            let result = source.to_placement(Placement::Dram)?.softmax_in_steps(axis, format)?;
            return result.placed_with_room(source.placement());
        };
        source.result(&self.shape, format, |y| {
            let guarded = self.context.precision() == Precision::Full;
            let args = row_softmax::Args { x: source.tiles()?, y, teams, guarded };
            self.context.run_operation("softmax", args.on(teams.grid))
        })
    }

    /// The same from simpler operations in `f32`, which take any axis and any length.
    fn softmax_in_steps(&self, axis: isize, format: DataFormat) -> Result<Self> {
        let maximum = Reduction::Max.of(self, &[axis], F32, Precision::Full)?;
        let powers = self.binary_as(Binary::Sub, &maximum, F32)?.exp()?;
        powers.binary_as(Binary::Div, &Reduction::Sum.of(&powers, &[axis], F32, Precision::Full)?, format)
    }
}

#[tt_kernel::program(buffers(
    input = teams.input_depth(),
    powers = teams.slice_len(),
    maxima = 1,
    scales = 1,
    columns = teams.exchange_depth(),
    lines = teams.exchange_depth(),
    gathered = teams.exchange_depth(),
    inbox = teams.exchange_depth().max(1),
    scaler = 2,
    constants = 3,
    output = 2
))]
#[requires(teams.grid == launch, teams.size.0 > 0, teams.size.1 > 0, teams.padding < 32)]
#[requires(launch.width().is_multiple_of(teams.size.0), launch.height().is_multiple_of(teams.size.1))]
#[requires(teams.columns >= teams.members(), teams.step() > 0)]
mod row_softmax {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::{exp, recip};

    use crate::helpers::push_slot;
    use crate::rows::team::{Exchange, RowBuffers, Statistics, Teams, push_slice, reduce_rows};
    use crate::rows::team::{Post, exchange_and_write};
    use crate::shared::Sink;

    /// The power of a NaN. The matrix unit can sum it, and no row of other powers comes near it.
    const NAN_POWER: f32 = 1e18;

    #[reader]
    fn read<X: Plain<Value = f32>>(noc: Noc0, x: Input<X>, teams: Teams, mut input: Producer<X>) {
        for row in teams.rows_of(noc.here()).step_by(teams.step()) {
            push_slice(noc, &teams, x, row, Some(f32::NEG_INFINITY), &mut input);
        }
    }

    /// `probed` is the element times the probe, and so infinite only for NaN.
    #[vector]
    fn power(distance: f32, probed: f32) -> f32 {
        let power = exp(distance);
        if probed.is_finite() { power } else { NAN_POWER }
    }

    /// NaN for a row that has no softmax.
    #[vector]
    fn scale_of(total: f32) -> f32 {
        let scale = recip(total);
        if total.abs() < NAN_POWER / 2.0 { scale } else { f32::NAN }
    }

    /// Unless it is `guarded`, a row that has no softmax can give finite numbers.
    #[compute]
    fn normalize<X: Plain<Value = f32>, Y: Plain>(
        mut regs: DstRegs<Acc32>,
        teams: Teams,
        guarded: bool,
        mut buffers: RowBuffers<X, Y>,
        mut exchange: Exchange,
        mut powers: Local<F32>,
        mut maxima: Local<F32>,
        mut scales: Local<F32>,
    ) {
        let count = teams.slice_of(regs.here()).len();
        let constants = buffers.constants.wait(3);
        let ones = buffers.scaler.wait(2);
        for _ in teams.rows_of(regs.here()).step_by(teams.step()) {
            let row = buffers.input.wait(teams.slice_len());
            let reduce = |dst: &Dst<'_>| {
                for i in 0..count {
                    dst[0].reduce_max_row(&row[i], &ones[0]);
                }
            };
            reduce_rows(&mut regs, (&teams, Statistics::Maximum), &mut exchange, &ones[0], reduce, |_| {}, &mut maxima);

            let maximum = maxima.wait(1);
            for i in 0..count {
                let dst = regs.acquire();
                dst[0].sub_bcast_col(&row[i], &maximum[0]);
                if guarded {
                    dst[1].mul_bcast_row(&row[i], &constants[1]);
                    dst[0].apply_vector_with(power, (&dst[1],));
                } else {
                    dst[0].exp();
                }
                push_slot(dst, &mut powers.producer);
            }
            powers.reserve(teams.slice_len() - count).push();
            row.pop();

            let row = powers.wait(teams.slice_len());
            let reduce = |dst: &Dst<'_>| {
                for i in 0..count {
                    dst[0].reduce_sum_row(&row[i], &ones[0]);
                }
            };
            let finish = |dst: &Dst<'_>| {
                // To the matrix unit an infinite maximum is a number. Times 0 on the vector unit it is NaN.
                dst[1].copy(&maximum[0]);
                dst[1].mul_scalar(0.0);
                dst[0].add_slot(&dst[1]);
                dst[0].apply_vector(scale_of);
            };
            reduce_rows(&mut regs, (&teams, Statistics::Sums(1)), &mut exchange, &ones[0], reduce, finish, &mut scales);
            maximum.pop();

            let scale = scales.wait(1);
            for i in 0..count {
                let dst = regs.acquire();
                if guarded {
                    dst[1].add_bcast_col(&constants[0], &scale[0]);
                    dst[0].copy(&row[i]);
                    dst[0].mul_slot(&dst[1]);
                } else {
                    dst[0].mul_bcast_col(&row[i], &scale[0]);
                }
                push_slot(dst, &mut buffers.output);
            }
            scale.pop();
            row.pop();
        }
        ones.pop();
        constants.pop();
    }

    #[writer]
    fn write<Y: Plain>(sink: Sink<Y>, teams: Teams, post: Post) {
        exchange_and_write(sink, teams, [1, 1], post);
    }
}
