//! `z = x + y` on every core of the chip: a reader, a compute kernel and a writer in a pipeline.

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::split;

// `tensors` says which launches are meant. With it, `cargo check` also finds a page out of range or left unwritten.
#[tt_kernel::program(buffers(a = 2, b = 2, c = 2), tensors(
    y.shape() == x.shape(),
    z.shape() == x.shape(),
    work.end <= x.pages()
))]
mod add {
    use tt_kernel::prelude::*;

    // A `Span` is a range that differs from core to core: here, the tiles that this core adds.
    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, y: Input<Bf16>, work: Span, mut a: Producer<Bf16>, mut b: Producer<Bf16>) {
        for tile in work {
            let (mut ta, mut tb) = (a.reserve(1), b.reserve(1));
            // Both reads are in flight at once, under one barrier.
            noc.read(x.page(tile), &mut ta[0]);
            noc.read(y.page(tile), &mut tb[0]);
            noc.read_barrier();
            ta.push();
            tb.push();
        }
    }

    // Compute has no NoC. It unpacks tiles from buffers, does math into the DST registers, and packs those to a buffer.
    #[compute]
    fn sum(mut regs: DstRegs, work: Span, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>, mut c: Producer<Bf16>) {
        for _ in work {
            let (ta, tb, mut tc) = (a.wait(1), b.wait(1), c.reserve(1));
            let dst = regs.acquire();
            dst[0].add(&ta[0], &tb[0]);
            // `commit` hands DST from math to the packer, and changes its type to match.
            let dst = dst.commit();
            dst[0].pack(&mut tc[0]);
            dst.release();
            ta.pop();
            tb.pop();
            tc.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, work: Span, mut c: Consumer<Bf16>) {
        for tile in work {
            let tc = c.wait(1);
            noc.write(&tc[0], z.page(tile));
            noc.write_barrier();
            tc.pop();
        }
    }
}

/// Adds two bf16 matrices on all cores
#[derive(clap::Parser)]
struct Cli {
    /// Rows of each matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    rows: u32,
    /// Columns of each matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    columns: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { rows, columns, options }: Cli) -> Result {
    let device = options.device()?;
    let (left, right) = (Matrix::normal(rows, columns, 1)?, Matrix::normal(rows, columns, 2)?);

    let (x, y) = (device.upload(&left.values, left.shape)?, device.upload(&right.values, right.shape)?);
    let mut z = device.alloc(left.shape)?;
    // `split` shares the tiles as evenly as it can. Where there are too few, some cores get an empty span.
    let args = add::Args { x: &x, y: &y, z: &mut z, work: split(x.pages()) };
    options.run_with_ranges(&device, args.on(device.grid()), ranges)?;

    check(&device.download(&z)?, left.shape, left.elements().zip(right.elements()).map(Expected::bf16_sum))
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape @ [rows, columns] = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    export.shape("x", shape).shape("y", shape).shape("z", shape).split("work", rows.div_ceil(32) * columns.div_ceil(32))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn adds_any_size() {
    tt_examples::test_on_both_chips(run, &["--rows 1 --columns 1", "--rows 33 --columns 2200"]);
}

#[test]
fn runs_on_every_board() {
    for board in tt_runtime::Board::ALL {
        tt_examples::run_with(run, &format!("--rows 5 --columns 4500 --board {board} --ir")).unwrap();
    }
}
