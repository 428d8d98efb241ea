//! `z = x * y` on the whole grid, with each operand read from DRAM by one core and multicast to the others.
//!
//! Each core owns a block of `z`. The cores of a row need the same rows of `x`, so the first column reads those and
//! sends them east. The cores of a column need the same columns of `y`, so the first row reads those and sends them south.
//!
//! ```text
//!           y     y     y
//!           v     v     v
//!    x > (0,0) (1,0) (2,0)
//!    x > (0,1) (1,1) (2,1)
//! ```
//!
//! Where the grid's blocks do not cover `z`, it makes several passes. Blocks that reach past an edge are filled with zeros.

use tt_examples::{Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};

#[tt_kernel::program(buffers(
    a = 2 * plan.height * plan.inner,
    b = 2 * plan.inner * plan.width,
    c = 2 * plan.height * plan.width
), tensors(
    x.shape().0 == 1 && y.shape().0 == 1 && y.shape().1 == x.shape().2,
    z.shape() == (1, x.shape().1, y.shape().2),
    plan.height > 0 && plan.inner > 0 && plan.width > 0,
    plan.k == x.shape().2 && plan.steps == x.page_columns().div_ceil(plan.inner),
    plan.passes == plan.passes_over(z.page_rows(), z.page_columns())
))]
// `launch` is the grid that the program runs on. With this line, `cargo check` tries the handshakes on every small one.
#[requires(plan.grid == launch)]
mod matmul {
    use tt_kernel::prelude::*;

    /// How the work is cut. The host fills it in, and every kernel gets it.
    #[device]
    #[derive(Clone, Copy)]
    pub struct Plan {
        pub grid: Cores,
        pub passes: u32,
        /// A core's block of `z` is `height` by `width` tiles.
        pub height: u32,
        pub width: u32,
        /// It is the sum of `steps` products of blocks that are `inner` tiles deep.
        pub steps: u32,
        pub inner: u32,
        /// The rows of `y`, in elements.
        pub k: u32,
    }

    #[device]
    impl Plan {
        /// How many passes cover so many rows and columns of tiles.
        pub fn passes_over(&self, rows: u32, columns: u32) -> u32 {
            rows.div_ceil(self.grid.height() * self.height) * columns.div_ceil(self.grid.width() * self.width)
        }

        /// The tile of `z` at which a core's block starts in a pass. Passes go across `z` and then down.
        fn corner(&self, core: Core, pass: u32, columns: u32) -> (u32, u32) {
            let across = columns.div_ceil(self.grid.width() * self.width);
            let row = pass / across * self.grid.height() + core.y;
            let column = pass % across * self.grid.width() + core.x;
            (row * self.height, column * self.width)
        }
    }

    /// Fills `block`, which is `width` tiles wide, from the tile of `matrix` at `(top, left)`.
    #[device]
    fn load<const N: u8>(
        noc: Noc<N>,
        matrix: Input<Bf16>,
        (top, left): (u32, u32),
        block: &mut Back<[Bf16]>,
        width: u32,
    ) {
        for i in 0..block.len() {
            let (row, column) = (top + i / width, left + i % width);
            if row < matrix.page_rows() && column < matrix.page_columns() {
                noc.read(matrix.page(row * matrix.page_columns() + column), &mut block[i]);
            } else {
                noc.zero(&mut block[i]);
            }
        }
        noc.read_barrier();
    }

    /// Writes the tiles of the next block of `c` that lie inside `z`.
    #[device]
    fn store(noc: Noc1, z: Output<F32>, (top, left): (u32, u32), c: &mut Consumer<F32>, plan: Plan) {
        let block = c.wait(plan.height * plan.width);
        for i in 0..block.len() {
            let (row, column) = (top + i / plan.width, left + i % plan.width);
            if row < z.page_rows() && column < z.page_columns() {
                noc.write(&block[i], z.page(row * z.page_columns() + column));
            }
        }
        noc.write_barrier();
        block.pop();
    }

    // `when` places a kernel. Every core gets one of these two readers, and one of the two writers below.
    #[reader(when = core.x == 0)]
    fn send_x(
        noc: Noc0,
        x: Input<Bf16>,
        y: Input<Bf16>,
        plan: Plan,
        mut a: Producer<Bf16>,
        a_ready: Semaphore,
        a_sent: Semaphore,
    ) {
        let row_of_cores = noc.cover(Cores::row(noc.here().y, 0..plan.grid.width()));
        for pass in 0..plan.passes {
            let (top, _) = plan.corner(noc.here(), pass, y.page_columns());
            for step in 0..plan.steps {
                let mut block = a.reserve(plan.height * plan.inner);
                load(noc, x, (top, step * plan.inner), &mut block, plan.inner);
                // Waits until every receiver has room, multicasts the block, and then a flag that says it is there.
                send_block(noc, &block, row_of_cores, a_ready, a_sent);
                block.push();
            }
        }
        noc.write_barrier();
    }

    #[reader(when = core.x > 0)]
    fn receive_x(noc: Noc0, plan: Plan, mut a: Producer<Bf16>, a_ready: Semaphore, a_sent: Semaphore) {
        let sender = noc.locate(Core::new(0, noc.here().y));
        for _ in 0..plan.passes * plan.steps {
            // This core writes nothing to the window. The sender does, since a buffer has one address on all cores.
            let block = a.reserve(plan.height * plan.inner);
            receive_block(noc, &block, sender, a_ready, a_sent);
            block.push();
        }
        noc.atomic_barrier();
    }

    // A writer may read and produce too. `y` travels on the other NoC, so the two multicasts never share a link.
    #[writer(when = core.y == 0)]
    fn send_y(
        noc: Noc1,
        y: Input<Bf16>,
        z: Output<F32>,
        plan: Plan,
        mut b: Producer<Bf16>,
        mut c: Consumer<F32>,
        b_ready: Semaphore,
        b_sent: Semaphore,
    ) {
        let k = plan.k;
        let column_of_cores = noc.cover(Cores::column(noc.here().x, 0..plan.grid.height()));
        for pass in 0..plan.passes {
            let (top, left) = plan.corner(noc.here(), pass, z.page_columns());
            for step in 0..plan.steps {
                let mut block = b.reserve(plan.inner * plan.width);
                load(noc, y, (step * plan.inner, left), &mut block, plan.width);
                // Past row `k`, the last tiles of `y` hold padding, which may be anything. Zeros on one side cancel it.
                if !k.is_multiple_of(32) && step == k / 32 / plan.inner {
                    let first = k / 32 % plan.inner * plan.width;
                    for column in 0..plan.width {
                        fill_padding(noc, &mut block[first + column], (k % 32, 32), 0.0);
                    }
                }
                send_block(noc, &block, column_of_cores, b_ready, b_sent);
                block.push();
            }
            store(noc, z, (top, left), &mut c, plan);
        }
    }

    #[writer(when = core.y > 0)]
    fn receive_y(
        noc: Noc1,
        z: Output<F32>,
        plan: Plan,
        mut b: Producer<Bf16>,
        mut c: Consumer<F32>,
        b_ready: Semaphore,
        b_sent: Semaphore,
    ) {
        let sender = noc.locate(Core::new(noc.here().x, 0));
        for pass in 0..plan.passes {
            for _ in 0..plan.steps {
                let block = b.reserve(plan.inner * plan.width);
                receive_block(noc, &block, sender, b_ready, b_sent);
                block.push();
            }
            store(noc, z, plan.corner(noc.here(), pass, z.page_columns()), &mut c, plan);
        }
        noc.atomic_barrier();
    }

    #[compute]
    fn multiply(mut regs: DstRegs, plan: Plan, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>, mut c: Producer<F32>) {
        let Plan { passes, steps, height, inner, width, .. } = plan;
        for _ in 0..passes {
            // The block is larger than DST, so its running sums stay in L1, and the packer adds to them there. They are
            // `f32`, so only the few products of one step meet the coarse rounding of a 16-bit DST.
            let mut sums = c.reserve(height * width);
            for step in 0..steps {
                let (left, right) = (a.wait(height * inner), b.wait(inner * width));
                // DST has eight slots: two by four tiles at a time, or fewer at the block's edge.
                for row in (0..height).step_by(2) {
                    for column in (0..width).step_by(4) {
                        let (rows, columns) = ((height - row).min(2), (width - column).min(4));
                        let dst = regs.acquire();
                        let shape = MatmulBlock { rows, inner, columns, b_stride: width };
                        dst.matmul_block(&left[row * inner..], &right[column..], shape);
                        let dst = dst.commit();
                        for slot in 0..rows * columns {
                            let sum = &mut sums[(row + slot / columns) * width + column + slot % columns];
                            if step == 0 { dst[slot].pack(sum) } else { dst[slot].pack_add(sum) }
                        }
                        dst.release();
                    }
                }
                left.pop();
                right.pop();
            }
            sums.push();
        }
    }
}

/// Multiplies an M by K matrix and a K by N matrix on all cores, with 2D multicast: bf16 in, f32 out
#[derive(clap::Parser)]
struct Cli {
    /// Rows of the left matrix
    #[arg(short, long, default_value_t = 512, value_parser = size)]
    m: u32,
    /// Columns of the left matrix, and rows of the right
    #[arg(short, long, default_value_t = 512, value_parser = size)]
    k: u32,
    /// Columns of the right matrix
    #[arg(short, long, default_value_t = 512, value_parser = size)]
    n: u32,
    #[command(flatten)]
    options: Options,
}

/// Cuts `tiles` into the fewest equal parts of at most `most`, and returns their number and size.
fn parts(tiles: u32, most: u32) -> (u32, u32) {
    let count = tiles.div_ceil(most);
    (count, tiles.div_ceil(count))
}

fn run(Cli { m, k, n, options }: Cli) -> Result {
    let device = options.device()?;
    let (shape, left, right) = (Matrix::checked_shape(m, n)?, Matrix::normal(m, k, 1)?, Matrix::normal(k, n, 2)?);

    let (x, y) = (device.upload(&left.values, left.shape)?, device.upload(&right.values, right.shape)?);
    let mut z = device.alloc(shape)?;
    // At their largest, 8 by 4 by 8 tiles, the blocks take 768 KiB of L1, whatever the size of the matrices.
    let grid = device.grid();
    let (down, height) = parts(x.page_rows().div_ceil(grid.height()), 8);
    let (steps, inner) = parts(x.page_columns(), 4);
    let (across, width) = parts(y.page_columns().div_ceil(grid.width()), 8);
    let plan = matmul::Plan { grid, passes: down * across, height, width, steps, inner, k };
    let args = matmul::Args { x: &x, y: &y, z: &mut z, plan };
    options.run_with_ranges(&device, args.on(grid), |export| ranges(export, grid))?;

    check(&device.download(&z)?, shape, left.product(&right).map(|dot| dot.summed_in_dst(32 * inner)))
}

/// What `--export DIR --dynamic` is for.
fn ranges(export: DynamicExport<'_>, grid: tt_runtime::Cores) -> DynamicExport<'_> {
    let [m, k, n] = &["m", "k", "n"].map(|name| Size::new(name, 1..=1024));
    let export = export.shape("x", [m, k]).shape("y", [k, n]).shape("z", [m, n]);
    let parts = |tiles: Size, most: u32| (tiles.div_ceil(most), tiles.div_ceil(tiles.div_ceil(most)));
    let (down, height) = parts(m.div_ceil(32 * grid.height()), 8);
    let (steps, inner) = parts(k.div_ceil(32), 4);
    let (across, width) = parts(n.div_ceil(32 * grid.width()), 8);
    let export = export.value("plan.passes", down * across).value("plan.height", height).value("plan.width", width);
    export.value("plan.steps", steps).value("plan.inner", inner).value("plan.k", k)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn multiplies_any_size() {
    tt_examples::test_on_both_chips(run, &["-m 1 -k 1 -n 1", "-m 33 -k 145 -n 400", "-m 700 -k 32 -n 20"]);
}

#[test]
fn multiplies_the_default_size() {
    tt_examples::run_with(run, "").unwrap();
}

#[test]
fn makes_several_passes_over_a_large_result() {
    tt_examples::test_on_both_chips(run, &["-m 2600 -k 3 -n 2", "-m 2 -k 3 -n 2900"]);
}
