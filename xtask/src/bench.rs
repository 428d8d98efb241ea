//! Times the simulator itself, on a square add or HiFi4 matmul with one tile to a block.
//!
//! Every check and the timing model are on. Uploads and downloads are left out of the time.

use std::time::Instant;

use tt_examples::{Expected, Matrix, Options, Result, check, size};
use tt_kernel::{Bf16, Launch, split};
use tt_runtime::Tensor;

#[tt_kernel::program(buffers(a = 2, b = 2, c = 2))]
#[allow(clippy::module_inception, reason = "reports and exports are named after the module")]
mod bench {
    use tt_kernel::prelude::*;

    /// For each of this core's tiles of the result, streams the pairs of tiles that it needs.
    #[reader]
    fn read<const MATMUL: bool, const RAGGED: bool>(
        noc: Noc0,
        x: Input<Bf16>,
        y: Input<Bf16>,
        side: u32,
        work: Span,
        mut a: Producer<Bf16>,
        mut b: Producer<Bf16>,
    ) {
        for tile in work {
            for k in 0..if MATMUL { side } else { 1 } {
                let mut ta = a.reserve(1);
                let mut tb = b.reserve(1);
                noc.read(x.page(if MATMUL { tile / side * side + k } else { tile }), &mut ta[0]);
                noc.read(y.page(if MATMUL { k * side + tile % side } else { tile }), &mut tb[0]);
                noc.read_barrier();
                if RAGGED && k + 1 == side {
                    fill_padding(noc, &mut tb[0], (y.shape().1 % 32, 32), 0.0);
                }
                ta.push();
                tb.push();
            }
        }
    }

    #[compute]
    fn combine<const MATMUL: bool>(
        mut regs: DstRegs,
        side: u32,
        work: Span,
        mut a: Consumer<Bf16>,
        mut b: Consumer<Bf16>,
        mut c: Producer<Bf16>,
    ) {
        for _ in work {
            let dst = regs.acquire();
            for _ in 0..if MATMUL { side } else { 1 } {
                let ta = a.wait(1);
                let tb = b.wait(1);
                if MATMUL {
                    dst[0].matmul(&ta[0], &tb[0]);
                } else {
                    dst[0].add(&ta[0], &tb[0]);
                }
                ta.pop();
                tb.pop();
            }
            let dst = dst.commit();
            let mut tc = c.reserve(1);
            dst[0].pack(&mut tc[0]);
            dst.release();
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Workload {
    Add,
    Matmul,
}

/// Times the model on a bf16 add or matmul
///
/// The last line is the median seconds of a launch that the device has not seen, which is checked and timed in full.
/// Above it stands the time of a repeat.
#[derive(clap::Parser)]
pub struct Cli {
    /// What to compute
    #[arg(value_enum)]
    workload: Workload,
    /// Rows, and columns, of each matrix
    #[arg(value_parser = size)]
    size: u32,
    /// Launches to time, after one that warms up
    #[arg(long, default_value_t = 15, value_parser = size)]
    launches: u32,
    #[command(flatten)]
    options: Options,
}

fn launch<'a>(workload: Workload, x: &'a Tensor<Bf16>, y: &'a Tensor<Bf16>, z: &'a mut Tensor<Bf16>) -> Launch<'a> {
    let args = bench::Args { x, y, z, side: x.page_columns(), work: split(x.pages()) };
    match workload {
        Workload::Add => args.on::<false, false>(x.device().grid()),
        Workload::Matmul if x.shape()[0].is_multiple_of(32) => args.on::<true, false>(x.device().grid()),
        Workload::Matmul => args.on::<true, true>(x.device().grid()),
    }
}

pub fn run(Cli { workload, size, launches, options }: Cli) -> Result {
    let device = options.device()?;
    let left = Matrix::normal(size, size, 1)?;
    let right = Matrix::normal(size, size, 2)?;
    let x = device.upload(&left.values, left.shape)?;
    let y = device.upload(&right.values, right.shape)?;
    let mut z = device.alloc(left.shape)?;

    options.run(&device, launch(workload, &x, &y, &mut z))?;
    let mut median_seconds = |is_repeat: bool| -> Result<f64> {
        let mut seconds = Vec::new();
        for _ in 0..launches {
            if !is_repeat {
                device.set_launch_cache_limit(device.launch_cache_limit());
            }
            let start = Instant::now();
            let report = device.run(launch(workload, &x, &y, &mut z))?;
            seconds.push(start.elapsed().as_secs_f64());
            assert!(is_repeat || !report.is_repeat(), "a device that has forgotten its launches has no repeat");
        }
        let result = device.download(&z)?;
        match workload {
            Workload::Add => check(&result, left.shape, left.elements().zip(right.elements()).map(Expected::bf16_sum))?,
            Workload::Matmul => check(&result, left.shape, left.product(&right).map(|dot| dot.summed_in_dst(size)))?,
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[seconds.len() / 2])
    };
    let in_full = median_seconds(false)?;
    let repeat = median_seconds(true)?;

    if cfg!(debug_assertions) {
        println!("this is a debug build; time one made with `--release`");
    }
    println!("median seconds of {launches} repeats: {repeat:.6}");
    println!(
        "median seconds of {launches} launches that are checked and timed in full:
{in_full:.6}"
    );
    Ok(())
}

#[test]
fn both_workloads_check_their_results() {
    tt_examples::test_on_both_chips(run, &["add 300 --launches 1", "matmul 96 --launches 1", "matmul 45 --launches 2"]);
}
