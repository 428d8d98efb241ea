//! Reductions of one of the last two axes on the matrix unit, for [`Precision::Fast`](crate::Precision::Fast).

#[tt_kernel::program(buffers(input = 2, scaler = 1, output = 2))]
pub(super) mod within {
    use tt_kernel::prelude::*;

    use crate::helpers::{add_sums, divide, push_scaler, push_slot, write_tiles};
    use crate::reduce::push_terms;

    #[reader]
    fn read<X: Plain<Value = f32>>(
        noc: Noc0,
        x: Input<X>,
        work: Span,
        count: u32,
        stride: u32,
        len: u32,
        along_rows: bool,
        maximum: bool,
        mut input: Producer<X>,
    ) {
        for result in work {
            push_terms(noc, x, result, (count, stride), (len, along_rows), maximum, &mut input);
        }
    }

    #[compute]
    fn reduce<X: Plain<Value = f32>, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        count: u32,
        along_rows: bool,
        maximum: bool,
        divisor: u32,
        stepwise: bool,
        mut input: Consumer<X>,
        mut scaler: Consumer<F32>,
        mut output: Producer<Y>,
    ) {
        let ones = scaler.wait(1);
        for _ in work {
            let dst = regs.acquire();
            for i in 0..count {
                let tile = input.wait(1);
                if maximum && along_rows {
                    dst[0].reduce_max_row(&tile[0], &ones[0]);
                } else if maximum {
                    dst[0].reduce_max_col(&tile[0], &ones[0]);
                } else {
                    add_sums(&dst, &tile[0], &ones[0], along_rows, stepwise && i > 0);
                }
                tile.pop();
            }
            if divisor > 1 {
                divide(&dst, divisor as f32);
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
