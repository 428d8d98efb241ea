//! Cores that read or write DRAM: across all banks, or each in a bank of its own.

use tt_examples::Result;
use tt_runtime::{Arch, Board, Core, Cores, Device, NocId, Placement};

use super::stream::{ROOM, Run, Streams};
use super::{Prediction, Quantity, Query};
use crate::calibrate::parameters::Parameters;

/// The random pairings of cores and banks that a prediction is the mean of.
const PAIRINGS: u64 = 32;
/// A bandwidth benchmark moves its bytes in packets of Wormhole's largest size.
const PACKET_BYTES: u32 = 8192;

pub fn read(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    predict(parameters, query, true)
}

pub fn write(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    predict(parameters, query, false)
}

fn predict(parameters: &Parameters, query: Query<'_>, is_read: bool) -> Result<Prediction> {
    let speed = if parameters.arch == Arch::Wormhole { 12 } else { 16 };
    if parameters.or("dram_gtps", speed, Parameters::count)? != speed {
        return Err(format!("the model's DRAM runs at {speed} GT/s").into());
    }
    // The responses to reads choose their own virtual channels in any case.
    if parameters.text("vc").is_ok_and(|vc| vc != "static") && !is_read {
        return Err("the DSL writes on static virtual channels only".into());
    }
    parameters.ignore(&["clock_mhz"]);
    let traffic = Traffic { run: run_of(parameters)?, is_read, query };
    if parameters.has("placement") { placed(parameters, traffic) } else { in_order(parameters, traffic) }
}

fn run_of(parameters: &Parameters) -> Result<Run> {
    if parameters.has("count") {
        return Run::of(parameters);
    }
    let total = parameters.or("bytes_per_core", 1 << 20, Parameters::count)?;
    let on_noc1 = parameters.or("noc", false, Parameters::flag)?;
    let bytes = total.min(PACKET_BYTES).next_multiple_of(2);
    Ok(Run { on_noc1, count: total.div_ceil(bytes), bytes })
}

#[derive(Clone, Copy)]
struct Traffic<'a> {
    run: Run,
    is_read: bool,
    query: Query<'a>,
}

impl Traffic<'_> {
    /// Each core starts in its bank and, if `interleaved`, goes on through the others.
    fn between(self, device: &Device, pairs: &[(Core, u32)], interleaved: bool) -> Result<Prediction> {
        let Self { run, is_read, query } = self;
        let banks = device.chip().dram_banks();
        let step = if interleaved { 1 } else { banks };
        let pages_per_core = (run.slots(ROOM) * step + banks).next_multiple_of(banks);
        let far = run.tensor(device, pages_per_core * pairs.len() as u32, Placement::Dram)?;
        let starts = (0..).zip(pairs).map(|(index, &(core, bank))| (core, index * pages_per_core + bank)).collect();
        Streams { run, is_read, far: &far, starts, step }.predict(query)
    }
}

/// A rectangle of cores, or the first cores of a grid.
fn in_order(parameters: &Parameters, traffic: Traffic<'_>) -> Result<Prediction> {
    let (device, cores): (_, Vec<_>) = if parameters.text("cores")?.contains('x') {
        let cores = parameters.rectangle("cores", "origin")?;
        (parameters.device(&[cores])?, cores.iter().collect())
    } else {
        let grid = parameters.has("grid").then(|| parameters.rectangle("grid", "origin")).transpose()?;
        let device = parameters.device(grid.as_slice())?;
        let grid = grid.unwrap_or(device.grid());
        (device, grid.iter().take(core_count(parameters, grid)? as usize).collect())
    };
    let all = device.chip().dram_banks();
    let (banks, interleaved) = if parameters.has("banks") {
        let own = (all, false);
        parameters
            .choice("banks", &[("one", (1, false)), ("interleaved", (all, true)), ("own", own), ("sharded", own)])?
    } else {
        parameters.or("bank_per_core", (), |parameters, key| parameters.choice(key, &[("fixed", ())]))?;
        (bank_count(parameters, "distinct_banks", &device)?, false)
    };
    traffic.between(&device, &cores.into_iter().zip((0..banks).cycle()).collect::<Vec<_>>(), interleaved)
}

/// Cores from all over the chip, as many for each bank.
fn placed(parameters: &Parameters, traffic: Traffic<'_>) -> Result<Prediction> {
    let random = parameters.choice("placement", &[("random", true), ("tuned", false), ("next_to_bank", false)])?;
    let device = match parameters.arch {
        Arch::Wormhole if !parameters.has("card") => Device::open(Board::N150.with_grid(8, 9)?)?,
        _ => parameters.device(&[])?,
    };
    let count = core_count(parameters, device.grid())?;
    let banks = bank_count(parameters, "channels", &device)?;
    if !random {
        return traffic.between(&device, &beside_banks(&device, traffic, count, banks), false);
    }
    let pairing = |seed| {
        let mut cores: Vec<_> = device.grid().iter().collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut cores);
        let pairs: Vec<_> = cores.into_iter().zip((0..count).map(|index| index % banks)).collect();
        traffic.between(&device, &pairs, false)
    };
    let mut mean = pairing(0)?;
    for seed in 1..PAIRINGS {
        let (Quantity::Cycles(next) | Quantity::BytesPerCycle(next)) = pairing(seed)?.quantity;
        let (Quantity::Cycles(mean) | Quantity::BytesPerCycle(mean)) = &mut mean.quantity;
        *mean += (next - *mean) / (seed + 1) as f64;
    }
    Ok(mean)
}

/// Gives each bank the free cores that its data reach without passing the other column of banks, through the fewest
/// rows, so that routes share few links.
fn beside_banks(
    device: &Device,
    Traffic { run, is_read, .. }: Traffic<'_>,
    count: u32,
    banks: u32,
) -> Vec<(Core, u32)> {
    let chip = device.chip();
    let noc = if run.on_noc1 { NocId::Noc1 } else { NocId::Noc0 };
    let (width, height) = chip.noc_size();
    let distance = |&(core, bank): &(Core, u32)| {
        let core = chip.logical_to_noc0(core)?;
        let bank = chip.dram_endpoint(bank, noc)?;
        let (from, to) = if is_read == run.on_noc1 { (core, bank) } else { (bank, core) };
        let across = (to.x + width - from.x) % width;
        let down = (to.y + height - from.y) % height;
        Some((across > width / 2, down, across))
    };
    let mut choices: Vec<_> = device.grid().iter().flat_map(|core| (0..banks).map(move |bank| (core, bank))).collect();
    choices.sort_by_key(distance);
    let mut pairs: Vec<(Core, u32)> = Vec::new();
    for (core, bank) in choices {
        let share = count / banks + u32::from(bank < count % banks);
        if pairs.iter().all(|pair| pair.0 != core)
            && pairs.iter().filter(|pair| pair.1 == bank).count() < share as usize
        {
            pairs.push((core, bank));
        }
    }
    pairs
}

fn core_count(parameters: &Parameters, grid: Cores) -> Result<u32> {
    at_most(parameters, "cores", grid.len())
}

fn bank_count(parameters: &Parameters, key: &str, device: &Device) -> Result<u32> {
    at_most(parameters, key, device.chip().dram_banks())
}

fn at_most(parameters: &Parameters, key: &str, most: u32) -> Result<u32> {
    let count = parameters.count(key)?;
    if count > most { Err(format!("`{key}={count}` is more than the {most} that there are").into()) } else { Ok(count) }
}
