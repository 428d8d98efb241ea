//! Loops on one core that time the math thread.

use tt_examples::Result;
use tt_kernel::prelude::*;
use tt_runtime::{Any, DataFormat, Device, Launch, Placement, Sharding};

use super::{Prediction, Quantity, Query, unknown_metric};
use crate::calibrate::parameters::Parameters;

#[tt_kernel::program(buffers(a = 2, b = 2))]
#[requires(rounds > 0)]
mod products {
    use tt_kernel::prelude::*;

    /// Fills the buffers once, and from then on hands over the same tiles again.
    #[reader]
    fn feed<F: Format>(noc: Noc0, x: Input<F>, rounds: u32, mut a: Producer<F>, mut b: Producer<F>) {
        let mut left = a.reserve(2);
        let mut right = b.reserve(2);
        for slot in 0..2 {
            noc.read(x.page(0), &mut left[slot]);
            noc.read(x.page(0), &mut right[slot]);
        }
        noc.read_barrier();
        left.truncate(1);
        right.truncate(1);
        left.push();
        right.push();
        for _ in 1..rounds {
            a.reserve(1).push();
            b.reserve(1).push();
        }
    }

    #[compute]
    fn multiply<F: Format>(mut regs: DstRegs, rounds: u32, mut a: Consumer<F>, mut b: Consumer<F>) {
        let dst = regs.acquire();
        for _ in 0..rounds {
            let left = a.wait(1);
            let right = b.wait(1);
            dst[0].matmul(&left[0], &right[0]);
            left.pop();
            right.pop();
        }
        dst.commit().release();
    }
}

/// The operations of `apply_function`, in its order.
const OPERATIONS: [&str; 18] = [
    "gelu_tanh",
    "gelu",
    "abs",
    "negative",
    "relu",
    "square",
    "exp",
    "recip",
    "sqrt",
    "rsqrt",
    "log",
    "tanh",
    "sigmoid",
    "silu",
    "sin",
    "cos",
    "erf",
    "gelu_accurate",
];

/// Stands in for Metalium's accurate `gelu`, which is longer than ours. That runs 88 instructions for 32 elements,
/// and so does this, with its load, its rounding, its store and its step to the next vector.
#[vector]
fn as_long_as_metaliums_gelu(x: f32) -> f32 {
    let mut bits = x.to_bits();
    for _ in 0..84 {
        bits = !bits;
    }
    f32::from_bits(bits)
}

/// Applies the function that [`function_of`] gives this number.
#[device]
pub fn apply_function(slot: &Slot, function: u32) {
    match function {
        0 => slot.apply_vector(vector::library::gelu_tanh),
        1 => slot.gelu(),
        2 => slot.abs(),
        3 => slot.negative(),
        4 => slot.relu(),
        5 => slot.square(),
        6 => slot.exp(),
        7 => slot.recip(),
        8 => slot.sqrt(),
        9 => slot.rsqrt(),
        10 => slot.log(),
        11 => slot.tanh(),
        12 => slot.sigmoid(),
        13 => slot.silu(),
        14 => slot.sin(),
        15 => slot.cos(),
        16 => slot.erf(),
        _ => slot.apply_vector(as_long_as_metaliums_gelu),
    }
}

pub fn function_of(name: &str) -> Option<u32> {
    OPERATIONS.iter().position(|known| *known == name).map(|place| place as u32)
}

#[tt_kernel::program]
mod unary {
    use tt_kernel::prelude::*;

    use super::apply_function;

    #[compute]
    fn apply<F: Format>(mut regs: DstRegs, x: Shard<Input<F>>, operation: u32, rounds: u32) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        for _ in 0..rounds {
            apply_function(&dst[0], operation);
        }
        dst.commit().release();
    }
}

const CORE: Core = Core::new(0, 0);

pub const FORMATS: [(&str, DataFormat); 7] = {
    use DataFormat::{Bf16, Bfp4, Bfp8, F32};
    [("bf16", Bf16), ("bfp8_b", Bfp8), ("bfp8", Bfp8), ("bfp4_b", Bfp4), ("bfp4", Bfp4), ("fp32", F32), ("f32", F32)]
};

pub fn format_of(parameters: &Parameters, key: &str) -> Result<DataFormat> {
    parameters.choice(key, &FORMATS)
}

pub fn matmul_loop(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    parameters.ignore(&["cores", "thread", "includes"]);
    let device = parameters.device(&[])?;
    let format = parameters.or("dtype", DataFormat::Bf16, format_of)?;
    let fidelity = parameters.fidelity("fidelity")?;
    let x = device.alloc_as::<Any>(format, [32, 32], Placement::Dram)?;
    steady_state(parameters, query, &device, |rounds| products::Args { x: &x, rounds }.on(CORE).fidelity(fidelity))
}

pub fn vector_operation(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    parameters.or("mode", (), |parameters, key| parameters.choice(key, &[("MATH_ISOLATE", ())]))?;
    let name = parameters.text("op")?;
    let operation = function_of(name).ok_or_else(|| format!("the DSL has no operation `{name}`"))?;
    let device = parameters.device(&[])?;
    let format = parameters.or("dtype", DataFormat::Bf16, format_of)?;
    let x = device.alloc_as::<Any>(format, [32, 32], Sharding::height(CORE.into()))?;
    steady_state(parameters, query, &device, |rounds| unary::Args { x: &x, operation, rounds }.on(CORE))
}

/// The benchmarks start their clocks inside the kernel, so the time of a launch with one round is taken off.
fn steady_state<'a>(
    parameters: &Parameters,
    query: Query<'_>,
    device: &Device,
    launch: impl Fn(u32) -> Launch<'a>,
) -> Result<Prediction> {
    let rounds = parameters.or("iterations", 64, Parameters::count)?;
    let start = query.verify(device, launch(1))?;
    let report = query.verify(device, launch(1 + rounds))?;
    let cycles = (report.cycles() - start.cycles()) as f64;
    let cycles = match query.metric {
        "duration" => cycles,
        "cycles_per_tile" => cycles / f64::from(rounds),
        _ => return unknown_metric(query.metric),
    };
    Ok(Prediction::new(Quantity::Cycles(cycles), device, report))
}
