//! Programs that race compute's threads against the data movers.
//!
//! Two kernels share some memory, and only the buffers to and from compute keep them apart. Whether that is enough
//! depends on where compute waits, reserves, pops and pushes, which is random. So many of the programs are refused, and
//! the others need each kind of [`ComputeSync`]. A program runs on three cores, with another kernel slow on each.

mod compute;
mod movers;
mod round;
#[cfg(test)]
mod tests;
mod wiring;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use tt_export::Export;
use tt_kernel::__private::{Placer, layout};
use tt_kernel::{Core, Cores, Launch, PerCore};
use tt_kernel_ir::program::Program;
use tt_runtime::__private::{ComputeSync, Placed, verify_for_export};
use tt_runtime::{Arch, Bf16, Code, Device, Sharding, Tensor};

use self::wiring::{Kernel, Memory, ROUNDS, Wiring};
use super::FILE;

/// The cores of a launch. Each has pages of its own in every tensor.
const LANES: u32 = 3;
/// So many seeds in a row differ only in their compute kernel, and Metalium compiles their data movers once.
const SEEDS_PER_WIRING: u64 = 16;

fn cores() -> Cores {
    Cores::row(0, 0..LANES)
}

/// A program that `verify` calls safe, and its tensors.
pub struct Race {
    pub text: String,
    pub sync: ComputeSync,
    program: Arc<Program>,
    tensors: Vec<(String, Tensor<Bf16>)>,
}

/// A safe program, or why the macro's checks or `verify` refused it.
type Checked = Result<Race, Code>;

impl Race {
    fn launch(&self) -> Launch<'_> {
        let lanes = PerCore::from_fn(|Core { x, .. }| x);
        let placer = Placer::lowered(self.program.clone(), cores().into()).per_core("lane", &layout(), &lanes);
        self.tensors.iter().fold(placer, |placer, (name, tensor)| placer.tensor(name, tensor)).finish()
    }

    pub fn export(&self, device: &Device) -> tt_runtime::Result<Export> {
        Export::with_run(device, self.launch()).map(|(export, _)| export)
    }
}

fn indented(text: &str) -> String {
    let mut depth = 0;
    let indent = |line: &str| {
        depth -= usize::from(line.starts_with('}'));
        let indented = format!("{}{line}\n", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        indented
    };
    text.lines().map(indent).collect()
}

/// Small positive integers, so that sums are exact.
fn tensors(
    device: &Device,
    random: &mut Rng,
    wiring: &Wiring,
    logged: u32,
) -> tt_runtime::Result<Vec<(String, Tensor<Bf16>)>> {
    let mut all = vec![
        ("x", Memory::Dram, ROUNDS / LANES),
        ("log", Memory::Dram, logged.max(1) * ROUNDS),
        ("table", Memory::Shard, ROUNDS),
        ("trace", Memory::Shard, compute::MAX_SECTIONS * ROUNDS),
    ];
    all.extend(wiring.feedback.map(|_| ("history", Memory::Dram, 2 * ROUNDS)));
    let shared = wiring.shared.iter().filter(|shared| shared.memory != Memory::Scratch);
    all.extend(shared.map(|shared| (shared.name.as_str(), shared.memory, shared.pages)));
    // Each tile is another stretch of these.
    let values: Vec<_> =
        (0..2048).flat_map(|_| ((f32::from(random.u8(1..16)).to_bits() >> 16) as u16).to_le_bytes()).collect();
    let upload = |(name, memory, pages_per_lane): (&str, Memory, u32)| {
        let pages = (LANES * pages_per_lane) as usize;
        let tiles: Vec<_> = (0..pages).map(|_| &values[2 * random.usize(..1024)..][..2048]).collect();
        let placement = match memory {
            Memory::Shard => Sharding::height(cores()).into(),
            _ => tt_runtime::Placement::default(),
        };
        let tensor = device.upload_bytes(tt_runtime::DataFormat::Bf16, &tiles.concat(), [32 * pages, 32], placement)?;
        Ok((name.into(), tensor))
    };
    all.into_iter().map(upload).collect()
}

fn generate(device: &Device, seed: u64) -> Result<Checked, Box<dyn Error>> {
    // Each chip gets programs of its own.
    let chip = u64::from(device.chip().arch() == Arch::Blackhole);
    let mut random = Rng::with_seed(2 * (seed / SEEDS_PER_WIRING) + chip).fork();
    let wiring = Wiring::new(&mut random);
    let mut logged = 0;
    let reader = movers::mover(&mut random, &wiring, Kernel::Reader, &mut logged);
    let writer = movers::mover(&mut random, &wiring, Kernel::Writer, &mut logged);
    let mut random = Rng::with_seed(2 * seed + chip);
    let compute = compute::compute(&mut random, &wiring);
    let depths = wiring.depths();
    let text = indented(&format!(
        "#[tt_kernel::program(buffers({depths}, reader_spare = 1, writer_spare = 1, own = 1))]\n\
         mod race {{\nuse tt_kernel::prelude::*;\n{reader}\n{writer}\n{compute}\n}}"
    ));

    let compiled = tt_kernel_parse::compile(FILE, &text).map_err(|error| format!("{error:?}\n{text}"))?;
    if let Some(error) = compiled.errors.first() {
        return Ok(Err(error.diagnostic.code));
    }
    let tensors = tensors(device, &mut random, &wiring, logged)?;
    let program = Arc::new(compiled.program.map_err(|error| format!("{error}\n{text}"))?);
    let race = Race { text, sync: ComputeSync::Free, program, tensors };
    let (verdict, sync) = verify_for_export(&Placed::resolve(device, &race.launch())?);
    Ok(verdict.into_result().map(|_| Race { sync, ..race }).map_err(|error| error.code()))
}

/// How many safe programs needed each sync, and how many others were refused with each code.
#[derive(Default)]
pub struct Tally {
    safe: BTreeMap<ComputeSync, u32>,
    refused: BTreeMap<Code, u32>,
}

impl Tally {
    /// The first safe program from `seeds`, and its seed.
    pub fn next_safe(
        &mut self,
        device: &Device,
        seeds: &mut impl Iterator<Item = u64>,
    ) -> Result<(u64, Race), Box<dyn Error>> {
        for seed in seeds {
            match generate(device, seed).map_err(|error| format!("race-{seed}: {error}"))? {
                Ok(race) => {
                    *self.safe.entry(race.sync).or_default() += 1;
                    return Ok((seed, race));
                }
                Err(code) => *self.refused.entry(code).or_default() += 1,
            }
        }
        Err("there are no more seeds".into())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (sync, count) in &self.safe {
            writeln!(f, "{count} racing programs are safe with the sync {sync:?}")?;
        }
        for (code, count) in &self.refused {
            writeln!(f, "{count} were refused with {code} ({code:?})")?;
        }
        Ok(())
    }
}
