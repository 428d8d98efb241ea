//! `z = x + y` on tensors that are sharded alike over the cores' L1.
//!
//! Each core already holds its part of all three, so there is no reader, no writer and no buffer.

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_runtime::Sharding;

#[tt_kernel::program(tensors(y.shape() == x.shape(), z.shape() == x.shape()))]
mod sharded_add {
    use tt_kernel::prelude::*;

    // A `Shard` is this core's part of a tensor. It needs no `wait` or `reserve`, and it says how much work there is.
    #[compute]
    fn sum(mut regs: DstRegs, x: Shard<Input<Bf16>>, y: Shard<Input<Bf16>>, mut z: Shard<Output<Bf16>>) {
        // A shard at the tensor's edge has fewer rows or columns than the others, and a spare core has none.
        for row in 0..z.page_rows() {
            for column in 0..z.page_columns() {
                let tile = row * z.stride() + column;
                let dst = regs.acquire();
                dst[0].add(&x[tile], &y[tile]);
                let dst = dst.commit();
                dst[0].pack(&mut z[tile]);
                dst.release();
            }
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scheme {
    Height,
    Width,
    Block,
}

/// Adds two bf16 matrices that are sharded over the L1 of all cores
#[derive(clap::Parser)]
struct Cli {
    /// Whether a core holds whole rows, whole columns or a block
    #[arg(long, value_enum, default_value_t = Scheme::Block)]
    sharding: Scheme,
    /// Rows of each matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    rows: u32,
    /// Columns of each matrix
    #[arg(long, default_value_t = 512, value_parser = size)]
    columns: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { sharding, rows, columns, options }: Cli) -> Result {
    let device = options.device()?;
    let (left, right) = (Matrix::normal(rows, columns, 1)?, Matrix::normal(rows, columns, 2)?);

    let sharding = match sharding {
        Scheme::Height => Sharding::height(device.grid()),
        Scheme::Width => Sharding::width(device.grid()),
        Scheme::Block => Sharding::block(device.grid()),
    };
    let x = device.upload_to(&left.values, left.shape, sharding)?;
    let y = device.upload_to(&right.values, right.shape, sharding)?;
    let mut z = device.alloc_in(left.shape, sharding)?;
    options.run_with_ranges(&device, sharded_add::Args { x: &x, y: &y, z: &mut z }.on(sharding.cores), ranges)?;

    check(&device.download(&z)?, left.shape, left.elements().zip(right.elements()).map(Expected::bf16_sum))
}

/// What `--export DIR --dynamic` is for. Each shape gets the smallest shards that the cores allow.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape = &[Size::new("rows", 1..=1024), Size::new("columns", 1..=1024)];
    export.shape("x", shape).shape("y", shape).shape("z", shape)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn adds_any_size_in_every_scheme() {
    for scheme in ["height", "width", "block"] {
        let lines =
            ["--rows 1 --columns 1", "--rows 330 --columns 400"].map(|size| format!("--sharding {scheme} {size}"));
        tt_examples::test_on_both_chips(run, &[&lines[0], &lines[1]]);
    }
}

#[test]
fn shards_that_overflow_l1_are_explained() {
    let error = tt_examples::run_with(run, "--sharding height --rows 1 --columns 30000").unwrap_err().to_string();
    assert!(error.contains("TT0602") && error.contains("L1"), "{error}");
}
