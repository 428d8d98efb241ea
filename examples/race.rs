//! A mistake that corrupts data on a card now and then, and the report that it gets here every time.
//!
//! One core writes a tile to another and then increments a semaphore there. Nothing keeps the increment behind the
//! tile. The race is found from that missing order, whichever of the two happens to arrive first.

use tt_examples::{Expected, Matrix, Options, Result, check, expect_mistake};
use tt_export::{DynamicExport, Size};
use tt_kernel::Cores;
use tt_runtime::Code;

// `cargo check` finds this race too. `allow` leaves it to the launch.
#[tt_kernel::program(buffers(mailbox = 1), allow(TT0501))]
mod handover {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, x: Input<Bf16>, fixed: bool, mut mailbox: Scratch<Bf16>, delivered: Semaphore) {
        noc.read(x.page(0), &mut mailbox[0]);
        noc.read_barrier();
        let receiver = noc.locate(Core::new(1, 0));
        noc.write(&mailbox[0], mailbox[0].on(receiver));
        // The mistake is to leave this out, or to flush instead.
        if fixed {
            noc.write_barrier();
        }
        noc.increment(delivered, receiver, 1);
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[writer(when = core.x == 1)]
    fn receive(noc: Noc1, y: Output<Bf16>, mailbox: Scratch<Bf16>, delivered: Semaphore) {
        delivered.wait_eq(1);
        noc.write(&mailbox[0], y.page(0));
        noc.write_barrier();
    }
}

/// Shows the report for a flag that can overtake its data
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
    let input = Matrix::normal(32, 32, 1)?;

    let x = device.upload(&input.values, input.shape)?;
    let mut y = device.alloc(input.shape)?;
    let launch = handover::Args { x: &x, y: &mut y, fixed }.on(Cores::grid(2, 1));
    let outcome = options.run_with_ranges(&device, launch, ranges);
    if !fixed {
        return expect_mistake(outcome, Code::DataRace);
    }
    outcome?;
    check(&device.download(&y)?, input.shape, input.elements().map(Expected::exactly))
}

/// What `--export DIR --dynamic` is for: any matrix of one tile.
fn ranges(export: DynamicExport<'_>) -> DynamicExport<'_> {
    let shape = &[Size::new("rows", 1..=32), Size::new("columns", 1..=32)];
    export.shape("x", shape).shape("y", shape)
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn the_mistake_is_reported_and_its_fix_runs() {
    tt_examples::test_on_both_chips(run, &["", "--fixed"]);
}
