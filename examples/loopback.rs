//! The smallest program: one core copies a tensor from DRAM to DRAM, through its L1.
//!
//! A core has a reader, a compute kernel and a writer, which run side by side and meet only in circular buffers.

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::Core;

// Two pages, so that the reader fills one while the writer drains the other.
#[tt_kernel::program(buffers(tiles = 2), tensors(y.shape() == x.shape()))]
mod loopback {
    use tt_kernel::prelude::*;

    // Parameters are wired by name: `tiles` is the buffer above, and `x` becomes a field of `Args`.
    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut tiles: Producer<Bf16>) {
        for page in 0..x.pages() {
            // A window on free pages of the buffer. It blocks until there are some.
            let mut window = tiles.reserve(1);
            noc.read(x.page(page), &mut window[0]);
            // Transfers are asynchronous. Leave out the barrier or the push, and this does not compile.
            noc.read_barrier();
            window.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut tiles: Consumer<Bf16>, x: Input<Bf16>) {
        for page in 0..x.pages() {
            let window = tiles.wait(1);
            noc.write(&window[0], y.page(page));
            noc.write_barrier();
            window.pop();
        }
    }
}

/// Copies a bf16 matrix through the L1 of one core
#[derive(clap::Parser)]
struct Cli {
    /// Rows of the matrix
    #[arg(long, default_value_t = 256, value_parser = size)]
    rows: u32,
    /// Columns of the matrix
    #[arg(long, default_value_t = 256, value_parser = size)]
    columns: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { rows, columns, options }: Cli) -> Result {
    let device = options.device()?;
    let input = Matrix::normal(rows, columns, 1)?;

    // An upload cuts the matrix into 32x32 tiles, which are the tensor's pages, and deals them to the DRAM banks.
    let x = device.upload(&input.values, input.shape)?;
    let mut y = device.alloc(input.shape)?;
    options.run_with_ranges(&device, loopback::Args { x: &x, y: &mut y }.on(Core::new(0, 0)), ranges)?;

    check(&device.download(&y)?, input.shape, input.elements().map(Expected::exactly))
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    export.shape("x", shape).shape("y", shape)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn copies_any_size() {
    tt_examples::test_on_both_chips(run, &["--rows 1 --columns 1", "--rows 33 --columns 100"]);
}

#[test]
fn bad_arguments_are_explained() {
    for (arguments, cause) in [
        ("--rows 0", "a size is a whole number from 1"),
        ("--columns 2.5", "a size is a whole number from 1"),
        ("--rows 4000000000 --columns 4000000000", "a 4000000000x4000000000 matrix is too large"),
        ("--board n151", "n150, n300, p100a, p150, p150-full"),
    ] {
        let error = tt_examples::run_with(run, arguments).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
