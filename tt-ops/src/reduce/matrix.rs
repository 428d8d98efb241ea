//! Reductions of one of the last two axes on the matrix unit, for [`Precision::Fast`](crate::Precision::Fast).

#[tt_kernel::program(buffers(input = 2, scaler = 1, output = 2), tensors(
    fold.is_within(x.shape(), y.shape(), false),
    work.end <= y.pages()
))]
pub(super) mod within {
    use tt_kernel::prelude::*;

    use crate::helpers::{add_to_sum, divide, push_scaler, push_slot, write_tiles};
    pub use crate::reduce::read_terms;
    use crate::reduce::{Along, Fold, Reduction};

    #[compute]
    fn reduce<X: Plain<Value = f32>, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        fold: Fold,
        stepwise: bool,
        mut input: Consumer<X>,
        mut scaler: Consumer<F32>,
        mut output: Producer<Y>,
    ) {
        let ones = scaler.wait(1);
        for _ in work {
            let dst = regs.acquire();
            for i in 0..fold.count {
                let tile = input.wait(1);
                match (fold.reduction, fold.along) {
                    (Reduction::Max, Along::Rows) => dst[0].reduce_max_row(&tile[0], &ones[0]),
                    (Reduction::Max, _) => dst[0].reduce_max_col(&tile[0], &ones[0]),
                    (_, along) => add_to_sum(&dst, stepwise && i > 0, |sum| match along {
                        Along::Rows => sum.reduce_sum_row(&tile[0], &ones[0]),
                        _ => sum.reduce_sum_col(&tile[0], &ones[0]),
                    }),
                }
                tile.pop();
            }
            if let Some(divisor) = fold.divisor {
                divide(&dst, divisor);
            }
            push_slot(dst, &mut output);
        }
        ones.pop();
    }

    #[writer]
    fn write<Y: Format>(noc: Noc1, y: Output<Y>, work: Span, mut scaler: Producer<F32>, mut output: Consumer<Y>) {
        push_scaler(noc, &mut scaler, 32);
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
