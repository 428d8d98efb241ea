//! Looks for cliffs: runs every operation of tt-ops on seeded shapes, and prints each one's distance from its roofline.
//!
//! The roofline here is that of the whole operation, and not of its launches: its operands are read once and its result
//! is written once, without padding, after one start-up. So a tensor on the way, a second launch and the gap before it
//! all add to the distance. The math is that of the launches.

mod draw;
mod operations;

use std::hash::{Hash, Hasher};
use std::time::Duration;

use tt_examples::Result;
use tt_ops::{Board, Code, Tensor};
use tt_runtime::__private::Rates;

use self::draw::Draw;
use self::operations::{OPERATIONS, Operation};
use crate::tasks::Sweep;
use crate::timed::{Stopwatch, microseconds};

/// One operation on one shape.
struct Trial {
    operation: &'static str,
    operands: String,
    launches: usize,
    time: Duration,
    roofline: Duration,
}

impl Trial {
    fn distance(&self) -> f64 {
        self.time.div_duration_f64(self.roofline)
    }
}

pub fn run(cli: &Sweep) -> Result {
    if let Some(unknown) = cli.only.iter().find(|name| OPERATIONS.iter().all(|(known, _)| known != name)) {
        let names: Vec<_> = OPERATIONS.iter().map(|(name, _)| *name).collect();
        return Err(format!("there is no operation `{unknown}`; choose among {}", names.join(", ")).into());
    }
    let mut rows = Vec::new();
    let mut distances = Vec::new();
    let mut failures = Vec::new();
    for &(name, operation) in
        OPERATIONS.iter().filter(|(name, _)| cli.only.is_empty() || cli.only.iter().any(|it| it == name))
    {
        let mut trials = Vec::new();
        for number in 0..cli.shapes {
            match try_shape(cli.board, name, operation, (cli.seed, number)) {
                Ok(trial) => trials.extend(trial),
                Err(cause) => failures.push(format!("`{name}` {cause}")),
            }
        }
        trials.sort_by(|a, b| b.distance().total_cmp(&a.distance()));
        distances.extend(trials.iter().map(Trial::distance));
        let median = trials.get(trials.len() / 2).map(Trial::distance);
        rows.extend(trials.into_iter().take(if cli.all { usize::MAX } else { 1 }).zip(median.into_iter().cycle()));
    }
    rows.sort_by(|a, b| b.0.distance().total_cmp(&a.0.distance()));

    println!("| Operation | Operands | Launches | Time, µs | Roofline, µs | Distance | The operation's median |");
    println!("|---|---|---|---|---|---|---|");
    for (trial @ Trial { operation, operands, launches, .. }, median) in &rows {
        let [time, roofline] = [trial.time, trial.roofline].map(microseconds);
        let distance = trial.distance();
        println!("| {operation} | {operands} | {launches} | {time:.1} | {roofline:.1} | {distance:.1} | {median:.1} |");
    }
    distances.sort_by(f64::total_cmp);
    if let Some(worst) = distances.last() {
        let median = distances[distances.len() / 2];
        println!("\n{} trials on {}, median distance {median:.1}, worst {worst:.1}", distances.len(), cli.board);
    }
    if !failures.is_empty() {
        return Err(format!("{} trials failed\n{}", failures.len(), failures.join("\n")).into());
    }
    Ok(())
}

/// There is no trial if the operation launched nothing. A shape does not depend on which other operations are chosen.
fn try_shape(board: Board, name: &'static str, operation: Operation, seed: (u64, u64)) -> Result<Option<Trial>> {
    let mut hasher = fnv::FnvHasher::default();
    (name, seed).hash(&mut hasher);
    let attempt = |stopwatch: Stopwatch| {
        let mut draw = Draw::new(&stopwatch.context, hasher.finish());
        (operation(&mut draw), draw, stopwatch)
    };
    let (result, draw, stopwatch) = match attempt(Stopwatch::open(board)?) {
        (Err(cause), ..) if cause.code() == Code::Undecided => attempt(Stopwatch::with_data(board)?),
        outcome => outcome,
    };
    let result = result.map_err(|cause| format!("of {}: {cause}", draw.description()))?;
    let lap = stopwatch.lap();
    let Some(first) = lap.0.first() else { return Ok(None) };

    let chip = stopwatch.context.device().chip();
    let rates = Rates::of(chip.arch());
    let seconds = |x: &Tensor, most: usize| {
        let elements = x.shape().iter().product::<usize>().min(most);
        let bytes_per_cycle = match x.placement().is_in_dram() {
            true => (rates.bank * u64::from(chip.dram_banks())) as f64 / 1000.0,
            false => (2 * rates.link * u64::from(chip.grid().len())) as f64,
        };
        elements as f64 * f64::from(x.format().tile_bytes())
            / 1024.0
            / bytes_per_cycle
            / (f64::from(chip.clock_mhz()) * 1e6)
    };
    let most_read = if draw.picks { result.shape().iter().product() } else { usize::MAX };
    let memory = draw.operands.iter().map(|x| seconds(x, most_read)).sum::<f64>() + seconds(&result, usize::MAX);
    let math: Duration = lap.0.iter().map(|report| report.roofline().math).sum();
    let roofline = first.roofline().start_up + math.max(Duration::from_secs_f64(memory));
    Ok(Some(Trial { operation: name, operands: draw.description(), launches: lap.0.len(), time: lap.time(), roofline }))
}

#[test]
fn a_trial_follows_from_its_seed_and_never_beats_its_roofline() {
    for &(name, operation) in OPERATIONS.iter().filter(|(name, _)| ["add", "slice"].contains(name)) {
        let [first, again, other] =
            [0, 0, 1].map(|seed| try_shape(Board::N150, name, operation, (seed, 0)).unwrap().unwrap());
        assert_eq!((&first.operands, first.time), (&again.operands, again.time));
        assert_ne!(first.operands, other.operands);
        assert!(first.distance() >= 1.0, "{name} of {}", first.operands);
    }
}
