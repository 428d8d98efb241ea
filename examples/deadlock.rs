//! A mistake that hangs a card, and the report that it gets here.
//!
//! The first core of each row multicasts a tile to the rest, once they have all said that they have room. It counts
//! itself among them. `cargo check` finds this too, unless `allow` leaves it to the launch.

use tt_examples::{Expected, Matrix, Options, Result, check, expect_mistake};
use tt_export::{DynamicExport, Size};
use tt_runtime::{Code, Cores};

#[tt_kernel::program(buffers(tiles = 1), allow(TT0401))]
mod broadcast {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(
        noc: Noc0,
        x: Input<Bf16>,
        width: u32,
        fixed: bool,
        mut tiles: Producer<Bf16>,
        ready: Semaphore,
        sent: Semaphore,
    ) {
        let row = noc.cover(Cores::row(noc.here().y, 0..width));
        let mut tile = tiles.reserve(1);
        noc.read(x.page(noc.here().y), &mut tile[0]);
        noc.read_barrier();
        // The mistake: `len` includes this core, which never increments `ready`.
        let receivers = if fixed { row.others() } else { row.len() };
        ready.wait_eq(receivers);
        noc.multicast(&tile, row);
        noc.multicast_set(sent, row, 1);
        noc.write_barrier();
        tile.push();
    }

    #[reader(when = core.x > 0)]
    fn receive(noc: Noc0, mut tiles: Producer<Bf16>, ready: Semaphore, sent: Semaphore) {
        let tile = tiles.reserve(1);
        noc.increment(ready, noc.locate(Core::new(0, noc.here().y)), 1);
        sent.wait_eq(1);
        tile.push();
        noc.atomic_barrier();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, width: u32, mut tiles: Consumer<Bf16>) {
        let tile = tiles.wait(1);
        noc.write(&tile[0], y.page(noc.here().y * width + noc.here().x));
        noc.write_barrier();
        tile.pop();
    }
}

/// Shows the report for a multicast handshake that deadlocks
#[derive(clap::Parser)]
struct Cli {
    /// Run the kernel without the mistake
    #[arg(long)]
    fixed: bool,
    #[command(flatten)]
    options: Options,
}

fn run(Cli { fixed, options }: Cli) -> Result {
    let device = options.device()?;
    let (grid, width) = (device.grid(), device.grid().width());
    let input = Matrix::normal(32 * grid.height(), 32, 1)?;
    let shape = [input.shape[0], 32 * width as usize];

    let x = device.upload(&input.values, input.shape)?;
    let mut y = device.alloc(shape)?;
    let launch = broadcast::Args { x: &x, y: &mut y, width, fixed }.on(grid);
    let outcome = options.run_with_ranges(&device, launch, |export| ranges(export, grid));
    if !fixed {
        return expect_mistake(outcome, Code::SemaphoreDeadlock);
    }
    outcome?;
    let repeated = input.values.chunks(32).flat_map(|row| row.repeat(width as usize));
    check(&device.download(&y)?, shape, repeated.map(|x| Expected::exactly(x.into())))
}

/// What `--export DIR --dynamic` is for: any matrix with a tile for each row of cores.
fn ranges(export: DynamicExport<'_>, grid: Cores) -> DynamicExport<'_> {
    let rows = &Size::new("rows", 32 * grid.height() - 31..=32 * grid.height());
    export.shape("x", [rows, &32.into()]).shape("y", [rows, &(32 * grid.width()).into()])
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn the_mistake_is_reported_and_its_fix_runs() {
    tt_examples::test_on_both_chips(run, &["", "--fixed"]);
}
