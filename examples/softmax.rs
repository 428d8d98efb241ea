//! The softmax of each row: `exp(x - max) / sum(exp(x - max))`. It shows reductions, broadcasts and `Local` buffers.
//!
//! A core takes 32 rows at a time. They may be wider than L1, so it streams them three times: for their maxima, for
//! their sums, and for the result.

use tt_examples::{BF16_ROUNDING, Expected, Matrix, OPERAND_STEP, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::split;

#[tt_kernel::program(buffers(scaler = 1, input = 2, maxima = 1, exps = 1, factors = 1, output = 2), tensors(
    y.shape() == x.shape(),
    width == x.shape().2,
    work.end <= x.page_rows()
))]
mod softmax {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, width: u32, mut scaler: Producer<Bf16>, mut input: Producer<Bf16>) {
        // The matrix unit reduces by multiplying, so a reduction takes a tile of weights.
        let mut ones = scaler.reserve(1);
        fill_scaler(noc, &mut ones[0], 1.0);
        ones.push();

        for row in work {
            for _pass in 0..3 {
                for column in 0..width.div_ceil(32) {
                    let mut tile = input.reserve(1);
                    noc.read(x.page(row * x.page_columns() + column), &mut tile[0]);
                    noc.read_barrier();
                    // Padding may hold anything. Minus infinity wins no maximum, and adds nothing to a sum of `exp`.
                    fill_padding(noc, &mut tile[0], (32, width - 32 * column), f32::NEG_INFINITY);
                    tile.push();
                }
            }
        }
    }

    /// Takes the next tile `x` of `input`, and returns DST with `exp(x - max)` in slot 0, ready to pack.
    #[device]
    fn shifted_exp<'a>(regs: &'a mut DstRegs<Acc32>, input: &mut Consumer<Bf16>, max: &Front<Bf16>) -> Dst<'a, Pack> {
        let tile = input.wait(1);
        let dst = regs.acquire();
        // A row reduction leaves its results in column 0, and `bcast_col` repeats that column across the tile.
        dst[0].sub_bcast_col(&tile[0], max);
        dst[0].exp();
        tile.pop();
        dst.commit()
    }

    /// Packs slot 0 as the next page of `buffer`, and frees DST.
    #[device]
    fn emit<F: Format>(dst: Dst<'_, Pack>, buffer: &mut Producer<F>) {
        let mut page = buffer.reserve(1);
        dst[0].pack(&mut page[0]);
        dst.release();
        page.push();
    }

    /// Math reads its operands from L1, so results that are used again go through `Local` buffers.
    #[device]
    struct Locals {
        maxima: Local<Bf16>,
        exps: Local<F32>,
        factors: Local<F32>,
    }

    #[compute]
    fn normalize(
        mut regs: DstRegs<Acc32>,
        work: Span,
        width: u32,
        mut scaler: Consumer<Bf16>,
        mut input: Consumer<Bf16>,
        mut local: Locals,
        mut output: Producer<Bf16>,
    ) {
        let columns = width.div_ceil(32);
        // This window stays open for the whole kernel.
        let ones = scaler.wait(1);
        for _ in work {
            // First pass: the maximum of each row.
            let dst = regs.acquire();
            for _ in 0..columns {
                let tile = input.wait(1);
                dst[0].reduce_max_row(&tile[0], &ones[0]);
                tile.pop();
            }
            emit(dst.commit(), &mut local.maxima.producer);
            let max = local.maxima.wait(1);

            // Second pass: the packer adds all the tiles of `exp` into one, whose rows are then summed.
            let mut total = local.exps.reserve(1);
            for column in 0..columns {
                let dst = shifted_exp(&mut regs, &mut input, &max[0]);
                if column == 0 {
                    dst[0].pack(&mut total[0]);
                } else {
                    dst[0].pack_add(&mut total[0]);
                }
                dst.release();
            }
            total.push();
            let total = local.exps.wait(1);
            let dst = regs.acquire();
            dst[0].reduce_sum_row(&total[0], &ones[0]);
            dst[0].recip();
            emit(dst.commit(), &mut local.factors.producer);
            total.pop();
            let factor = local.factors.wait(1);

            // Third pass: each `exp` times one over its row's sum.
            for _ in 0..columns {
                emit(shifted_exp(&mut regs, &mut input, &max[0]), &mut local.exps.producer);
                let exp = local.exps.wait(1);
                let dst = regs.acquire();
                dst[0].mul_bcast_col(&exp[0], &factor[0]);
                emit(dst.commit(), &mut output);
                exp.pop();
            }
            max.pop();
            factor.pop();
        }
        ones.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, width: u32, mut output: Consumer<Bf16>) {
        let columns = width.div_ceil(32);
        for page in work.start * columns..work.end * columns {
            let tile = output.wait(1);
            noc.write(&tile[0], y.page(page));
            noc.flush();
            tile.pop();
        }
        noc.write_barrier();
    }
}

/// Computes the softmax of each row of a bf16 matrix
#[derive(clap::Parser)]
struct Cli {
    /// Rows of the matrix
    #[arg(long, default_value_t = 2048, value_parser = size)]
    rows: u32,
    /// Columns of the matrix: the elements that each softmax is over
    #[arg(long, default_value_t = 200, value_parser = size)]
    columns: u32,
    #[command(flatten)]
    options: Options,
}

fn reference(row: &[f32]) -> impl Iterator<Item = Expected> {
    let sum: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
    let largest = f64::from(row.iter().fold(0f32, |largest, x| largest.max(x.abs())));
    // `x - max` is off by half a step of its larger operand, in the numerator and in the sum. Three `f32` operands are
    // truncated by a step each, and a row sum rounds its terms by as much as `bf16` would.
    let relative = OPERAND_STEP * (largest + 3.0) + BF16_ROUNDING;
    row.iter()
        .map(move |&x| f64::from(x).exp() / sum)
        .map(move |y| Expected::exactly(y).plus(relative * y).rounded_to_bf16())
}

fn run(Cli { rows, columns, options }: Cli) -> Result {
    let device = options.device()?;
    let input = Matrix::normal(rows, columns, 1)?;

    let x = device.upload(&input.values, input.shape)?;
    let mut y = device.alloc(input.shape)?;
    let args = softmax::Args { x: &x, y: &mut y, width: columns, work: split(x.page_rows()) };
    options.run_with_ranges(&device, args.on(device.grid()), ranges)?;

    check(&device.download(&y)?, input.shape, input.values.chunks(input.shape[1]).flat_map(reference))
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape @ [rows, columns] = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    export.shape("x", shape).shape("y", shape).value("width", columns).split("work", rows.div_ceil(32))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn normalizes_any_size() {
    let sizes =
        ["--rows 1 --columns 1", "--rows 33 --columns 81", "--rows 3600 --columns 7", "--rows 2 --columns 1024"];
    tt_examples::test_on_both_chips(run, &sizes);
}
