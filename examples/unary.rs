//! `y = f(x)` on the vector unit, a block of tiles at a time.
//!
//! Blocks put several reads under one barrier and fill all of DST. A core's last block may be short.

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::split;

// Two blocks each. Only the last block is short, so none straddles the end of a buffer.
#[tt_kernel::program(buffers(input = 2 * BLOCK, output = 2 * BLOCK), tensors(
    y.shape() == x.shape(),
    work.end <= x.pages()
))]
mod unary {
    use tt_kernel::prelude::*;

    /// All that `acquire` yields of a 16-bit DST.
    const BLOCK: u32 = 8;

    pub const EXP: u32 = 0;
    pub const GELU: u32 = 1;
    pub const RELU: u32 = 2;
    pub const SIGMOID: u32 = 3;
    pub const TANH: u32 = 4;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut input: Producer<Bf16>) {
        for first in work.step_by(BLOCK) {
            let mut block = input.reserve(BLOCK.min(work.end - first));
            for i in 0..block.len() {
                noc.read(x.page(first + i), &mut block[i]);
            }
            noc.read_barrier();
            block.push();
        }
    }

    #[compute]
    fn apply(mut regs: DstRegs, function: u32, work: Span, mut input: Consumer<Bf16>, mut output: Producer<Bf16>) {
        for first in work.step_by(BLOCK) {
            let tiles = BLOCK.min(work.end - first);
            let (from, mut to) = (input.wait(tiles), output.reserve(tiles));
            let dst = regs.acquire();
            // The vector unit works on DST in place, so the tiles are copied there first.
            for i in 0..tiles {
                dst[i].copy(&from[i]);
            }
            for i in 0..tiles {
                match function {
                    EXP => dst[i].exp(),
                    GELU => dst[i].gelu(),
                    RELU => dst[i].relu(),
                    SIGMOID => dst[i].sigmoid(),
                    _ => dst[i].tanh(),
                }
            }
            let dst = dst.commit();
            for i in 0..tiles {
                dst[i].pack(&mut to[i]);
            }
            dst.release();
            from.pop();
            to.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        for first in work.step_by(BLOCK) {
            let block = output.wait(BLOCK.min(work.end - first));
            for i in 0..block.len() {
                noc.write(&block[i], y.page(first + i));
            }
            // The pages are free once they have left this core, which is sooner than they land.
            noc.flush();
            block.pop();
        }
        noc.write_barrier();
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Function {
    Exp,
    Gelu,
    Relu,
    Sigmoid,
    Tanh,
}

/// Applies a function to every element of a bf16 matrix
#[derive(clap::Parser)]
struct Cli {
    /// The function
    #[arg(long, value_enum, default_value_t = Function::Exp)]
    function: Function,
    /// Rows of the matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    rows: u32,
    /// Columns of the matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    columns: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { function, rows, columns, options }: Cli) -> Result {
    let (function, reference): (u32, fn(f64) -> f64) = match function {
        Function::Exp => (unary::EXP, f64::exp),
        Function::Gelu => (unary::GELU, |x| x / 2.0 * libm::erfc(-x / 2f64.sqrt())),
        Function::Relu => (unary::RELU, |x| x.max(0.0)),
        Function::Sigmoid => (unary::SIGMOID, |x| 1.0 / (1.0 + (-x).exp())),
        Function::Tanh => (unary::TANH, f64::tanh),
    };
    let device = options.device()?;
    let input = Matrix::normal(rows, columns, 1)?;

    let x = device.upload(&input.values, input.shape)?;
    let mut y = device.alloc(input.shape)?;
    let args = unary::Args { x: &x, y: &mut y, function, work: split(x.pages()) };
    options.run_with_ranges(&device, args.on(device.grid()), ranges)?;

    // The functions are within one step of a bf16, which is twice the rounding.
    let expected = input.elements().map(|x| Expected::exactly(reference(x)).rounded_to_bf16().rounded_to_bf16());
    check(&device.download(&y)?, input.shape, expected)
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape @ [rows, columns] = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    export.shape("x", shape).shape("y", shape).split("work", rows.div_ceil(32) * columns.div_ceil(32))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn applies_every_function() {
    for function in ["exp", "gelu", "relu", "sigmoid", "tanh"] {
        tt_examples::test_on_both_chips(run, &[&format!("--function {function} --rows 33 --columns 70")]);
    }
}

#[test]
fn the_last_block_may_be_short() {
    tt_examples::test_on_both_chips(run, &["--rows 1 --columns 1", "--rows 1 --columns 36000"]);
}
