//! `z = symlog(x) * silu(min(y, limit))`, as a function of your own for the vector unit.
//!
//! A `#[vector]` function says what one lane computes. It is compiled to the chip's instructions, and the model runs
//! those same instructions. So the host can measure its error and its cycles before any kernel uses it.

use tt_examples::{BF16_ROUNDING, Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::vector::{Target, library};
use tt_kernel::{split, vector};

/// A logarithm for numbers of either sign, which is close to `x` near zero.
#[vector]
fn symlog(x: f32) -> f32 {
    let y = x.abs().ln_1p().copysign(x);
    // Each lane chooses for itself, though all of them compute both arms.
    if x.is_nan() { x } else { y }
}

/// Vector functions call each other. Nothing is rounded to `bf16` until the result goes to DST.
#[vector]
fn gated(x: f32, gate: f32, limit: f32) -> f32 {
    let opening = library::silu(gate.min(limit));
    symlog(x) * opening
}

#[tt_kernel::program(buffers(a = 2, b = 2, c = 2), tensors(
    y.shape() == x.shape(),
    z.shape() == x.shape(),
    work.end <= x.pages()
))]
mod gate {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, y: Input<Bf16>, work: Span, mut a: Producer<Bf16>, mut b: Producer<Bf16>) {
        for tile in work {
            let (mut values, mut gates) = (a.reserve(1), b.reserve(1));
            noc.read(x.page(tile), &mut values[0]);
            noc.read(y.page(tile), &mut gates[0]);
            noc.read_barrier();
            values.push();
            gates.push();
        }
    }

    #[compute]
    fn apply(
        mut regs: DstRegs,
        limit: f32,
        work: Span,
        mut a: Consumer<Bf16>,
        mut b: Consumer<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        for _ in work {
            let (values, gates, mut result) = (a.wait(1), b.wait(1), c.reserve(1));
            let dst = regs.acquire();
            dst[0].copy(&values[0]);
            dst[1].copy(&gates[0]);
            // The slot is the first parameter, and takes the result. Each of the others is a slot or a number.
            dst[0].apply_vector_with(super::gated, (&dst[1], limit));
            let dst = dst.commit();
            dst[0].pack(&mut result[0]);
            dst.release();
            values.pop();
            gates.pop();
            result.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, work: Span, mut c: Consumer<Bf16>) {
        for tile in work {
            let result = c.wait(1);
            noc.write(&result[0], z.page(tile));
            noc.write_barrier();
            result.pop();
        }
    }
}

/// Gates one bf16 matrix by another, with a function of its own for the vector unit
#[derive(clap::Parser)]
struct Cli {
    /// Rows of each matrix
    #[arg(long, default_value_t = 256, value_parser = size)]
    rows: u32,
    /// Columns of each matrix
    #[arg(long, default_value_t = 256, value_parser = size)]
    columns: u32,
    /// Prints the instructions of the function
    #[arg(long)]
    instructions: bool,
    #[command(flatten)]
    options: Options,
}

const LIMIT: f32 = 1.5;

fn true_symlog(x: f64) -> f64 {
    x.abs().ln_1p().copysign(x)
}

fn run(Cli { rows, columns, instructions, options }: Cli) -> Result {
    let device = options.device()?;
    let target = Target { arch: device.chip().arch(), is_wide: false };
    let compiled = symlog::FUNCTION.on(target);
    println!("symlog takes {:.1} cycles for 32 elements", compiled.cycles());
    println!("over every bf16, its worst error is {}", compiled.sweep_bf16(true_symlog));
    if instructions {
        print!("{}", gated::FUNCTION.on(target));
    }

    let (values, gates) = (Matrix::normal(rows, columns, 1)?, Matrix::normal(rows, columns, 2)?);
    let (x, y) = (device.upload(&values.values, values.shape)?, device.upload(&gates.values, gates.shape)?);
    let mut z = device.alloc(values.shape)?;
    let arguments = gate::Args { x: &x, y: &y, z: &mut z, limit: LIMIT, work: split(x.pages()) };
    options.run_with_ranges(&device, arguments.on(device.grid()), ranges)?;

    let expected = values.elements().zip(gates.elements()).map(|(x, gate)| {
        let gate = gate.min(LIMIT.into());
        let value = true_symlog(x) * gate / (1.0 + (-gate).exp());
        // Before it is rounded, the result is good for a little more than a bf16.
        Expected::exactly(value).plus(value.abs() * BF16_ROUNDING / 4.0).rounded_to_bf16()
    });
    check(&device.download(&z)?, values.shape, expected)
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape @ [rows, columns] = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    let export = export.shape("x", shape).shape("y", shape).shape("z", shape);
    export.range("limit", -10.0..=10.0).split("work", rows.div_ceil(32) * columns.div_ceil(32))
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn symlog_is_within_a_step_for_every_bf16() {
    for target in Target::ALL {
        let accuracy = symlog::FUNCTION.on(target).sweep_bf16(true_symlog);
        assert!(accuracy.worst_error <= if target.is_wide { 4.0 } else { 1.0 }, "{accuracy}");
    }
}

#[test]
fn gates_any_size() {
    tt_examples::test_on_both_chips(run, &["--rows 1 --columns 1 --instructions", "--rows 33 --columns 700"]);
}
