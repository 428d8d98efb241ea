//! `z = x * y` on one core, a tile at a time. `matmul` does the same on a whole chip, and reads each tile far less often.

use tt_examples::{Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_kernel::Core;

#[tt_kernel::program(buffers(a = 2, b = 2, c = 2), tensors(
    x.shape().0 == 1 && y.shape().0 == 1 && y.shape().1 == x.shape().2,
    z.shape() == (1, x.shape().1, y.shape().2),
    tiles == z.pages() && k == x.shape().2
))]
mod matmul {
    use tt_kernel::prelude::*;

    /// DST rounds its sum to `bf16` at every step. So it takes only this many, and the packer adds up the runs in `f32`.
    pub const RUN: u32 = 4;

    /// For each tile of the result, streams a row of `x` and a column of `y`.
    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        y: Input<Bf16>,
        tiles: u32,
        k: u32,
        mut a: Producer<Bf16>,
        mut b: Producer<Bf16>,
    ) {
        for tile in 0..tiles {
            // A tensor's `rows` and `columns` count tiles, and its pages are numbered row by row.
            let (row, column) = (tile / y.page_columns(), tile % y.page_columns());
            for step in 0..k.div_ceil(32) {
                let (mut ta, mut tb) = (a.reserve(1), b.reserve(1));
                noc.read(x.page(row * x.page_columns() + step), &mut ta[0]);
                noc.read(y.page(step * y.page_columns() + column), &mut tb[0]);
                noc.read_barrier();
                // Past `k` the last tiles hold padding, which may be anything. Zeros on one side cancel it.
                fill_padding(noc, &mut tb[0], (k - 32 * step, 32), 0.0);
                ta.push();
                tb.push();
            }
        }
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        tiles: u32,
        k: u32,
        mut a: Consumer<Bf16>,
        mut b: Consumer<Bf16>,
        mut c: Producer<F32>,
    ) {
        let steps = k.div_ceil(32);
        for _ in 0..tiles {
            let mut tc = c.reserve(1);
            for first in Span::new(0, steps).step_by(RUN) {
                // DST starts at zero and `matmul` adds to it, so it is held while the operands come and go.
                let dst = regs.acquire();
                for _ in first..steps.min(first + RUN) {
                    let (ta, tb) = (a.wait(1), b.wait(1));
                    dst[0].matmul(&ta[0], &tb[0]);
                    ta.pop();
                    tb.pop();
                }
                let dst = dst.commit();
                if first == 0 {
                    dst[0].pack(&mut tc[0]);
                } else {
                    dst[0].pack_add(&mut tc[0]);
                }
                dst.release();
            }
            tc.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<F32>, tiles: u32, mut c: Consumer<F32>) {
        for tile in 0..tiles {
            let tc = c.wait(1);
            noc.write(&tc[0], z.page(tile));
            noc.write_barrier();
            tc.pop();
        }
    }
}

/// Multiplies an M by K matrix and a K by N matrix on one core: bf16 in, f32 out
#[derive(clap::Parser)]
struct Cli {
    /// Rows of the left matrix
    #[arg(short, long, default_value_t = 128, value_parser = size)]
    m: u32,
    /// Columns of the left matrix, and rows of the right
    #[arg(short, long, default_value_t = 256, value_parser = size)]
    k: u32,
    /// Columns of the right matrix
    #[arg(short, long, default_value_t = 128, value_parser = size)]
    n: u32,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { m, k, n, options }: Cli) -> Result {
    let device = options.device()?;
    let (shape, left, right) = (Matrix::checked_shape(m, n)?, Matrix::normal(m, k, 1)?, Matrix::normal(k, n, 2)?);

    let (x, y) = (device.upload(&left.values, left.shape)?, device.upload(&right.values, right.shape)?);
    let mut z = device.alloc(shape)?;
    let tiles = z.pages();
    let args = matmul::Args { x: &x, y: &y, z: &mut z, tiles, k };
    options.run_with_ranges(&device, args.on(Core::new(0, 0)), ranges)?;

    check(&device.download(&z)?, shape, left.product(&right).map(|dot| dot.summed_in_dst(k.min(32 * matmul::RUN))))
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let [m, k, n] = &["m", "k", "n"].map(|name| Size::new(name, 1..=256));
    let export = export.shape("x", [m, k]).shape("y", [k, n]).shape("z", [m, n]);
    export.value("tiles", m.div_ceil(32) * n.div_ceil(32)).value("k", k)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn multiplies_any_size() {
    tt_examples::test_on_both_chips(run, &["-m 1 -k 1 -n 1", "-m 33 -k 81 -n 70", "-m 32 -k 3000 -n 32"]);
}
