//! Two choices that change no result but much of the time, and the reports that show why.
//!
//! 1. In a matmul, the cores of a row need the same tiles of `x`, and those of a column the same tiles of `y`. Either
//!    each core reads them, or one reads and multicasts them.
//! 2. A reader can use either NoC. DRAM stands in two columns of the chip, and the NoCs leave them differently.
//!
//! `--report FILE --record CASE` draws the load on every link for one of the four launches.

use tt_examples::{Matrix, Options, Result, check, size};
use tt_export::{DynamicExport, Size};
use tt_runtime::{Cores, Device, Launch, Report, split};

// Each core computes two by two tiles of `z`, from blocks of the operands that are four tiles deep.
#[tt_kernel::program(buffers(a = 16, b = 16, c = 4), tensors(
    steps > 0,
    x.shape() == (1, 64 * grid.height(), 128 * steps),
    y.shape() == (1, 128 * steps, 64 * grid.width()),
    z.shape() == (1, 64 * grid.height(), 64 * grid.width())
))]
#[requires(grid == launch)]
mod matmul {
    use tt_kernel::prelude::*;

    /// As a kernel's parameter, each field is wired by its name.
    #[device]
    struct Channels {
        a: Producer<Bf16>,
        b: Producer<Bf16>,
        a_ready: Semaphore,
        a_sent: Semaphore,
        b_ready: Semaphore,
        b_sent: Semaphore,
    }

    /// One operand's buffer, and the cores that need the same blocks of it.
    #[device]
    struct Operand {
        matrix: Input<Bf16>,
        buffer: Producer<Bf16>,
        cores: Cores,
        ready: Semaphore,
        sent: Semaphore,
    }

    /// Gets the next block into the buffer: eight tiles of the matrix, `width` to a row, from `first`.
    #[device]
    fn fetch(noc: Noc0, operand: &mut Operand, first: u32, width: u32, multicast: bool) {
        let Operand { matrix, cores, ready, sent, .. } = *operand;
        let mut block = operand.buffer.reserve(8);
        let sender = Core::new(cores.x.start, cores.y.start);
        if multicast && noc.here() != sender {
            receive_block(noc, &block, noc.locate(sender), ready, sent);
        } else {
            for i in 0..8 {
                noc.read(matrix.page(first + i / width * matrix.page_columns() + i % width), &mut block[i]);
            }
            noc.read_barrier();
            if multicast {
                send_block(noc, &block, noc.cover(cores), ready, sent);
            }
        }
        block.push();
    }

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, y: Input<Bf16>, steps: u32, grid: Cores, multicast: bool, channels: Channels) {
        let here = noc.here();
        let Channels { a, b, a_ready, a_sent, b_ready, b_sent } = channels;
        let row = Cores::row(here.y, 0..grid.width());
        let column = Cores::column(here.x, 0..grid.height());
        let mut left = Operand { matrix: x, buffer: a, cores: row, ready: a_ready, sent: a_sent };
        let mut right = Operand { matrix: y, buffer: b, cores: column, ready: b_ready, sent: b_sent };
        for step in 0..steps {
            fetch(noc, &mut left, 2 * here.y * x.page_columns() + 4 * step, 4, multicast);
            fetch(noc, &mut right, 4 * step * y.page_columns() + 2 * here.x, 2, multicast);
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[compute]
    fn multiply(mut regs: DstRegs, steps: u32, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let dst = regs.acquire();
        for _ in 0..steps {
            let (left, right) = (a.wait(8), b.wait(8));
            dst.matmul_block(&left, &right, MatmulBlock { rows: 2, inner: 4, columns: 2, b_stride: 2 });
            left.pop();
            right.pop();
        }
        let (dst, mut block) = (dst.commit(), c.reserve(4));
        for slot in 0..4 {
            dst[slot].pack(&mut block[slot]);
        }
        dst.release();
        block.push();
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, mut c: Consumer<Bf16>) {
        let (block, here) = (c.wait(4), noc.here());
        for slot in 0..4 {
            noc.write(&block[slot], z.page((2 * here.y + slot / 2) * z.page_columns() + 2 * here.x + slot % 2));
        }
        noc.write_barrier();
        block.pop();
    }
}

#[tt_kernel::program(buffers(pages = 8), tensors(work.end <= x.pages()))]
mod read_dram {
    use tt_kernel::prelude::*;

    #[reader]
    fn read<const N: u8>(noc: Noc<N>, x: Input<Bf16>, work: Span, mut pages: Scratch<Bf16>) {
        for first in work.step_by(8) {
            for slot in 0..(work.end - first).min(8) {
                noc.read(x.page(first + slot), &mut pages[slot]);
            }
            noc.read_barrier();
        }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Case {
    Unicast,
    Multicast,
    Noc0,
    Noc1,
}

/// Compares a matmul with and without multicast, and DRAM reads on NoC 0 and on NoC 1
#[derive(clap::Parser)]
struct Cli {
    /// The inner dimension of the matmul, in blocks of 128 elements
    #[arg(long, default_value_t = 8, value_parser = size)]
    steps: u32,
    /// The launch that --trace and --report show
    #[arg(long, value_enum, default_value_t = Case::Noc1)]
    record: Case,
    #[command(flatten)]
    options: Options,
}

impl Cli {
    fn run_case(&self, case: Case, title: &str, device: &Device, launch: Launch<'_>) -> Result<Report> {
        println!("\n== {title}");
        let outputs = if case == self.record { self.options.outputs.clone() } else { Default::default() };
        // The reads have no result that `run.py` could check.
        let export = self.options.export.clone().filter(|_| case == Case::Multicast);
        let options = Options { outputs, export, ..self.options.clone() };
        options.run_with_ranges(device, launch, |export| ranges(export, device.grid()))
    }
}

/// What `--export DIR --dynamic` is for: the matmul with multicast.
fn ranges(export: DynamicExport<'_>, grid: Cores) -> DynamicExport<'_> {
    let steps = Size::new("steps", 1..=20);
    let (rows, inner, columns) = (Size::from(64 * grid.height()), &steps * 128, Size::from(64 * grid.width()));
    export.shape("x", [&rows, &inner]).shape("y", [&inner, &columns]).value("steps", steps)
}

/// Prints how many times faster the second launch is, and fails unless it is.
fn explain(slow: &Report, fast: &Report, winner: &str, reason: &str) -> Result {
    if fast.cycles() >= slow.cycles() {
        return Err(format!("{winner} should have been faster").into());
    }
    println!("\n{winner} is {:.1} times as fast. {reason}", slow.cycles() as f64 / fast.cycles() as f64);
    Ok(())
}

fn compare_matmuls(cli: &Cli, device: &Device) -> Result {
    let (grid, steps) = (device.grid(), cli.steps);
    let (m, k, n) = (64 * grid.height(), steps.saturating_mul(128), 64 * grid.width());
    let (shape, left, right) = (Matrix::checked_shape(m, n)?, Matrix::normal(m, k, 1)?, Matrix::normal(k, n, 2)?);
    let (x, y) = (device.upload(&left.values, left.shape)?, device.upload(&right.values, right.shape)?);
    let expected: Vec<_> = left.product(&right).map(|dot| dot.summed_in_dst(k)).collect();
    let multiply = |case, title| -> Result<Report> {
        let (mut z, multicast) = (device.alloc(shape)?, case == Case::Multicast);
        let launch = matmul::Args { x: &x, y: &y, z: &mut z, steps, grid, multicast }.on(grid);
        let report = cli.run_case(case, title, device, launch)?;
        check(&device.download(&z)?, shape, expected.iter().copied())?;
        Ok(report)
    };
    let unicast = multiply(Case::Unicast, "Matmul in which every core reads its own operands")?;
    let multicast = multiply(Case::Multicast, "Matmul with multicast")?;
    let reason = format!(
        "Without it, DRAM serves each tile of `x` {} times and each tile of `y` {} times.\n\
         With it, DRAM serves each once, and one packet passes every core of a row or column.",
        grid.width(),
        grid.height()
    );
    explain(&unicast, &multicast, "Multicast", &reason)
}

fn compare_nocs(cli: &Cli, device: &Device) -> Result {
    let matrix = Matrix::normal(2048, 2048, 3)?;
    let x = device.upload(&matrix.values, matrix.shape)?;
    let args = || read_dram::Args { x: &x, work: split(x.pages()) };
    let noc0 = cli.run_case(Case::Noc0, "8 MiB from DRAM on NoC 0", device, args().on::<0>(device.grid()))?;
    let noc1 = cli.run_case(Case::Noc1, "8 MiB from DRAM on NoC 1", device, args().on::<1>(device.grid()))?;
    let reason = "It goes east first, so each bank's data leave along the bank's own row.\n\
                  NoC 1 goes north first, so all data crowd into the links of the two columns in which the banks stand.";
    explain(&noc1, &noc0, "NoC 0", reason)
}

fn run(cli: Cli) -> Result {
    let device = cli.options.device()?;
    compare_matmuls(&cli, &device)?;
    compare_nocs(&cli, &device)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn multicast_and_noc_0_win() {
    tt_examples::test_on_both_chips(run, &["--steps 2"]);
}
