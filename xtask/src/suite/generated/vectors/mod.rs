//! Programs that run many vector functions on hard operands. A launch on the simulator costs seconds, and a function
//! next to nothing.

mod functions;

use fastrand::Rng;
use tt_export::Export;
use tt_kernel::__private::vector::{Marked, Source, Type, untyped};
use tt_kernel::builder::{Operand, ProgramBuilder};
use tt_kernel::prelude::*;
use tt_kernel::vector::{Target, library};
use tt_runtime::{DataFormat, Device};

use super::{CORE, Generated, on_core, pick};

pub const FUNCTIONS_PER_PROGRAM: u64 = 20;
/// Each function runs on so many sets of operands: any bits, the ends of the range, and moderate numbers.
const ROUNDS: u32 = 3;
/// The slots that the functions read. One more tile supplies their low bits.
const SLOTS: u32 = 3;

/// A copy to DST keeps 10 fraction bits, and the simulator has no other way there on Wormhole.
#[vector]
fn with_low_bits(x: f32, other: f32, places: u32) -> f32 {
    let low = if other.to_bits() << 17 >> 30 == 0 { 0 } else { other.to_bits() >> places & 0x1FFF };
    f32::from_bits(x.to_bits() | low)
}

/// The program of seeded functions with this number. Every third has a 16-bit DST.
pub fn vectors(device: &Device, seed: u64) -> Generated {
    let target = Target { arch: device.chip().arch(), is_wide: seed % 3 != 2 };
    let mut random = Rng::with_seed(2 * seed + target.arch as u64);
    let sources: Vec<_> = (0..FUNCTIONS_PER_PROGRAM).map(|_| functions::seeded(&mut random, target)).collect();
    program(device, &sources, target.is_wide, random)
}

/// Programs that together run the library's functions of floats, in both widths of DST.
pub fn library_programs(device: &Device) -> impl Iterator<Item = (String, impl FnOnce() -> Generated)> {
    macro_rules! sources {
        ($($name:ident)*) => { [$(library::$name::SOURCE),*] };
    }
    static SOURCES: [&Source; 66] = sources!(
        exp exp2 expm1 log log2 log10 log1p pow recip div sqrt rsqrt cbrt sin cos tan asin acos atan atan2 sinh cosh tanh
        asinh acosh atanh erf erfc sigmoid silu gelu gelu_tanh softplus log_sigmoid mish elu celu selu leaky_relu clamp
        relu6 hardsigmoid hardswish softsign hardshrink softshrink threshold floor ceil trunc round round_ties_even fract
        fmod remainder random_uniform random_normal dropout fast_exp fast_recip fast_tanh fast_sigmoid fast_gelu fast_sin
        fast_cos welford
    );
    let parts = SOURCES.chunks(FUNCTIONS_PER_PROGRAM as usize).zip(0..);
    parts.flat_map(move |(sources, part)| {
        [16, 32].map(|bits| {
            (format!("library-{bits}-{part}"), move || program(device, sources, bits == 32, Rng::with_seed(part)))
        })
    })
}

fn operand(random: &mut Rng, round: u32) -> u32 {
    const EXPONENTS: [u32; 18] = [0, 1, 2, 24, 62, 63, 64, 65, 125, 126, 127, 128, 142, 190, 191, 253, 254, 255];
    match round {
        0 => random.u32(..),
        1 => {
            let fractions = [0, 0, 0x7F_FFFF, 1 << 22, random.u32(..1 << 23)];
            random.u32(..2) << 31 | pick(random, &EXPONENTS) << 23 | pick(random, &fractions)
        }
        _ => ((random.f32() - 0.5) * pick(random, &[2.0, 8.0, 600.0])).to_bits(),
    }
}

/// The first parameters of each function are given slots, if they are floats, and the others scalars.
fn program(device: &Device, sources: &[&'static Source], is_wide: bool, mut random: Rng) -> Generated {
    let format = if is_wide { DataFormat::F32 } else { DataFormat::Bf16 };
    let results: u32 = sources.iter().map(|source| source.results.len() as u32).sum();
    let scalars = [(random.f32() - 0.5) * 8.0, f32::from_bits(random.u32(0x3000_0000..0x5000_0000))];
    let word = random.u32(..);

    let builder = ProgramBuilder::new("vectors");
    builder.compute("apply", |k| {
        let regs = if is_wide { k.param::<DstRegs<Acc32>>("regs") } else { k.param::<DstRegs>("regs") };
        let x = k.param_in::<Shard<Input<Any>>>("x", format);
        let y = k.param_in::<Shard<Output<Any>>>("y", format);
        k.for_each(0..ROUNDS, |round| {
            let mut packed = 0;
            for source in sources {
                let dst = regs.acquire();
                let slots = [0, 1, 2, 3].map(|slot| dst.slot_at(slot));
                k.for_each(0..SLOTS + 1, |slot| dst.slot_at(slot).copy(x.at(round * (SLOTS + 1) + slot)));
                if is_wide {
                    k.for_each(0..SLOTS, |slot| {
                        dst.slot_at(slot).apply_vector_with(with_low_bits::FUNCTION, &[&slots[3], &(slot * 3 + 13)]);
                    });
                }
                let input = |(param, ty): (usize, &Type)| match ty {
                    Type::F32 if param < SLOTS as usize => &slots[param] as &dyn Operand,
                    Type::F32 => &scalars[param % 2],
                    _ => &word,
                };
                let inputs: Vec<_> = source.params.iter().enumerate().map(input).collect();
                let outputs = &[slots[1], slots[3]][..source.results.len()];
                dst.call_vector(untyped(source), &inputs, &outputs.iter().map(|slot| slot as _).collect::<Vec<_>>());
                let dst = dst.commit();
                for slot in [1, 3].into_iter().take(outputs.len()) {
                    dst.slot_at(slot).pack(y.at(round + packed * ROUNDS));
                    packed += 1;
                }
                dst.release();
            }
        });
    });

    let tiles = ROUNDS * (SLOTS + 1);
    let words = (0..tiles * 1024).map(|element| operand(&mut random, element / 1024 / (SLOTS + 1)));
    let bytes: Vec<_> =
        words.flat_map(|word| word.to_le_bytes().into_iter().skip(if is_wide { 0 } else { 2 })).collect();
    let x = device.upload_bytes::<Any>(format, &bytes, [32 * tiles as usize, 32], on_core())?;
    let mut y = device.alloc_as::<Any>(format, [32 * (results * ROUNDS) as usize, 32], on_core())?;
    let program = builder.build()?;
    let (export, _) = Export::with_run(device, program.on(CORE).input("x", &x).output("y", &mut y).launch())?;
    Ok((program.to_string(), export))
}
