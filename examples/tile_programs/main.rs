//! GEMM, attention, a decode step and a chunked scan as tile programs, each with and without planning.

mod problems;
mod programs;

use fastrand::Rng;
use tt_examples::{BF16_ROUNDING, Expected, Result, Target, check};
use tt_ops::Context;

use crate::problems::Problem::{self, Attention, Decode, Gemm, Scan};

/// Runs four tile programs, and compares their plans with running them unplanned
#[derive(clap::Parser)]
struct Cli {
    /// Use small and ragged sizes
    #[arg(long)]
    small: bool,
    /// In place of that, compare the planner with a wide search, on this many random shapes
    #[arg(long, value_name = "SHAPES")]
    search: Option<usize>,
    /// The seed of those shapes
    #[arg(long, default_value_t = 1, requires = "search")]
    seed: u64,
    #[command(flatten)]
    target: Target,
}

const USUAL: [Problem; 4] =
    [Gemm([1024, 1024, 1024]), Attention([8, 512, 512, 64]), Decode([4, 8, 8192, 128]), Scan([16, 8, 64, 64, 128])];
const SMALL: [Problem; 4] =
    [Gemm([70, 100, 90]), Attention([2, 40, 70, 20]), Decode([1, 3, 700, 32]), Scan([2, 3, 40, 20, 40])];

fn show(context: &Context, problem: Problem) -> Result {
    let (program, inputs) = (problem.program()?, problem.inputs(context)?);
    let launch = program.on(context, &inputs.iter().collect::<Vec<_>>());
    let plan = launch.chosen_plan()?;
    let [planned, unplanned] = [launch.predict(&plan)?, launch.predict(&launch.unplanned()?)?];
    let gain = unplanned as f64 / planned as f64;
    println!("{problem:?}: {planned} cycles, and {unplanned} unplanned, which is {gain:.1} times as many\n  {plan}");

    let y = launch.run()?.remove(0).to_vec::<f32>()?;
    let exact = problem.reference(&inputs.iter().map(|input| input.to_vec()).collect::<tt_ops::Result<Vec<_>>>()?);
    // Operands keep 10 fraction bits, and their errors add up as the terms do.
    let typical = (exact.iter().map(|value| value * value).sum::<f64>() / exact.len() as f64).sqrt();
    let bound =
        |&value: &f64| Expected::exactly(value).plus(2.0 * BF16_ROUNDING * (typical + value.abs())).rounded_to_bf16();
    check(&y, [1, y.len()], exact.iter().map(bound))
}

fn random_problem(rng: &mut Rng, index: usize) -> Problem {
    let mut size = |most_bits: u32| (8 << rng.u32(2..most_bits - 3)) * rng.usize(4..8) / 4;
    match index % 5 {
        0 | 1 => Gemm([size(11), size(12), size(11)]),
        2 => Attention([size(6) / 6, size(9), size(10), size(7)]),
        3 => Decode([size(6) / 10, size(6) / 8, 8 * size(10), size(7)]),
        _ => Scan([size(6) / 3, size(6) / 8, size(7), size(7), size(9)]),
    }
}

/// Fails if a choice is more than 5% slower than the best plan that the search finds.
fn search(context: &Context, shapes: usize, seed: u64) -> Result {
    println!("| Program | Choice | Best found | Plans tried | Excess |\n|---|---|---|---|---|");
    let mut rng = Rng::with_seed(seed);
    let mut slow = 0;
    for index in 0..shapes {
        let problem = random_problem(&mut rng, index);
        let (program, inputs) = (problem.program()?, problem.inputs(context)?);
        let launch = program.on(context, &inputs.iter().collect::<Vec<_>>());
        let plan = launch.chosen_plan()?;
        let chosen = launch.predict(&plan)?;
        let tried = launch.search_widely()?;
        let excess = 100.0 * (chosen as f64 / tried[0].cycles as f64 - 1.0);
        println!(
            "| {problem:?} | {chosen}: {plan} | {}: {} | {} | {excess:.1}% |",
            tried[0].cycles,
            tried[0].plan,
            tried.len()
        );
        slow += usize::from(excess > 5.0);
    }
    if slow > 0 { Err(format!("{slow} choices were over 5% off").into()) } else { Ok(()) }
}

fn run(cli: Cli) -> Result {
    let context = Context::new(cli.target.open()?);
    match cli.search {
        Some(shapes) => search(&context, shapes, cli.seed),
        None => if cli.small { SMALL } else { USUAL }.into_iter().try_for_each(|problem| show(&context, problem)),
    }
}

fn main() -> std::process::ExitCode {
    tt_examples::main(run)
}

#[test]
fn all_four_agree_with_their_references() {
    for board in ["n150", "p150"] {
        tt_examples::run_with(run, &format!("--small --board {board}")).unwrap();
    }
}
