//! Whether an output matches its case.

use std::hash::Hasher;

use tt_kernel::DataFormat;
use tt_kernel_ir::{TILE_ELEMENTS, TileOp};

use crate::conformance::case::{Case, Reference};

/// An approximation is compared with its recording on the tiles of normal values, which come first.
const NORMAL_ELEMENTS: usize = 2 * TILE_ELEMENTS as usize;

/// A function that Metalium approximates in software.
struct Approximated {
    true_value: fn(f64, f64) -> f64,
    /// The largest absolute and relative errors of Metalium 0.81 on standard normal inputs, with a 16-bit DST.
    narrow: (f64, f64),
    /// The same with a 32-bit DST.
    wide: (f64, f64),
}

fn approximated(op: TileOp) -> Option<Approximated> {
    let (true_value, narrow, wide): (fn(f64, f64) -> f64, _, _) = match op {
        TileOp::Exp => (|x, _| x.exp(), (0.12, 0.0057), (1.2e-6, 7.7e-8)),
        TileOp::Recip => (|x, _| x.recip(), (3.6, 0.0039), (3.3e-5, 7.0e-8)),
        TileOp::Sqrt => (|x, _| x.sqrt(), (0.0039, 0.0039), (1.2e-7, 9.8e-8)),
        TileOp::Rsqrt => (|x, _| x.sqrt().recip(), (0.057, 0.0039), (1.1e-6, 8.9e-8)),
        TileOp::Log => (|x, _| x.ln(), (0.016, 0.0042), (2.4e-7, 7.3e-8)),
        TileOp::Tanh => (|x, _| x.tanh(), (0.0032, 0.0047), (8.5e-8, 1.7e-7)),
        TileOp::Sigmoid => (|x, _| 1.0 / (1.0 + (-x).exp()), (0.0024, 0.0047), (1.1e-7, 1.6e-7)),
        TileOp::Gelu => (|x, _| x / 2.0 * libm::erfc(-x / 2f64.sqrt()), (0.0078, 0.0047), (2.4e-7, 1.3e-4)),
        TileOp::Silu => (|x, _| x / (1.0 + (-x).exp()), (0.0079, 0.0050), (3.0e-7, 1.9e-7)),
        TileOp::Sin => (|x, _| x.sin(), (0.0020, 0.0038), (8.8e-8, 1.1e-7)),
        // No 32-bit cosine has been measured, so it is held to the errors of the sine.
        TileOp::Cos => (|x, _| x.cos(), (0.0020, 0.0037), (8.8e-8, 1.1e-7)),
        TileOp::Erf => (|x, _| libm::erf(x), (0.0037, 0.0077), (0.0033, 0.0033)),
        TileOp::DivSlot => (|x, y| x / y, (7.2, 0.0039), (1.4e-4, 6.8e-8)),
        _ => return None,
    };
    Some(Approximated { true_value, narrow, wide })
}

pub fn is_approximated(op: TileOp) -> bool {
    approximated(op).is_some()
}

/// Says how `output` differs from what the case expects, if it does.
pub fn compare(case: &Case, output: &[u8]) -> Result<(), String> {
    match &case.reference {
        Reference::Digest(expected) if digest(output) == *expected => Ok(()),
        Reference::Digest(expected) => Err(format!("its digest is {:016x}, not {expected:016x}", digest(output))),
        Reference::Bytes(expected) if output == expected => Ok(()),
        Reference::Bytes(expected) => {
            let byte = output.iter().zip(expected).take_while(|(got, expected)| got == expected).count();
            let tile_bytes = case.out.tile_bytes() as usize;
            Err(format!("first in tile {}, at byte {}", byte / tile_bytes, byte % tile_bytes))
        }
        Reference::Approximation(op, recorded) => compare_approximation(case, *op, output, recorded.as_deref()),
    }
}

/// The model runs our own routine. That must be as near to the true function as the library promises, and so to the
/// recording within that and Metalium's error.
fn compare_approximation(case: &Case, op: TileOp, output: &[u8], recorded: Option<&[u8]>) -> Result<(), String> {
    let function = approximated(op).ok_or("it is not an approximation")?;
    let is_single = case.wide_dst && case.out == DataFormat::F32;
    let (absolute, relative) = if is_single { function.wide } else { function.narrow };
    // Four steps of an `f32`, or one of a `bf16`. A step is at most this share of a value.
    let rounding = if is_single { 4.0 * 2f64.powi(-23) } else { 2f64.powi(-7) };

    let x = decode(case.a.format, &case.a.bytes);
    let y = decode(case.b.format, &case.b.bytes);
    let output = decode(case.out, output);
    let recorded = recorded.map(|bytes| decode(case.out, bytes));
    let mut compared = 0;
    for index in 0..if recorded.is_some() { NORMAL_ELEMENTS } else { x.len() } {
        let got = f64::from(output[index]);
        let value = (function.true_value)(x[index].into(), y[index].into());
        // Outside the domain, and at the ends of the range, nothing is promised.
        if !(x[index].is_normal() && y[index].is_normal() && (2e-38..3e38).contains(&value.abs())) {
            continue;
        }
        let within = |other: f64, bound: f64, what: &str| {
            if (got - other).abs() <= bound {
                Ok(())
            } else {
                Err(format!("element {index} is {got}, more than {bound:.1e} from the {what} {other}"))
            }
        };
        let own_error = rounding * value.abs();
        within(value, own_error, "true value")?;
        if let Some(recorded) = &recorded {
            // A relative error means little near a zero of the function, and an absolute one near a pole. So the
            // absolute one counts only for results below 1.
            let metalium_error = (relative * value.abs()).max(absolute.min(relative));
            within(recorded[index].into(), metalium_error + own_error, "recorded")?;
        }
        compared += 1;
    }
    if compared == 0 { Err("no input lies in the function's domain".into()) } else { Ok(()) }
}

fn decode(format: DataFormat, bytes: &[u8]) -> Vec<f32> {
    let tile = |bytes| {
        let mut values = [0.0; TILE_ELEMENTS as usize];
        tt_tile_math::decode_tile(format, bytes, &mut values);
        values
    };
    bytes.chunks(format.tile_bytes() as usize).flat_map(tile).collect()
}

/// The 64-bit FNV-1a hash.
fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(bytes);
    hasher.finish()
}
