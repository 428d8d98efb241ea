//! Holds each function of the library to its error and its cycles, and the book's table to what is measured here.

mod book;
mod exact;

use std::f64::consts::{PI, SQRT_2};
use std::fmt::Write;

use tt_vector::__private::{Routine, Scalars, Source, Step};
use tt_vector::library::*;
use tt_vector::{Accuracy, Function, Target, vector};

use self::book::{check_book, ttnn_error, ttnn_instructions};

type Unary = Function<(f32,), f32>;
type Binary = Function<(f32, f32), f32>;
type OfNumber = fn(f64) -> f64;
type OfPair = fn((f64, f64)) -> f64;

macro_rules! functions {
    ($($name:ident $reference:expr,)*) => { vec![$(($name::FUNCTION, $reference)),*] };
}

#[vector]
fn elu_1(x: f32) -> f32 {
    elu(x, 1.0)
}

#[vector]
fn celu_3(x: f32) -> f32 {
    celu(x, 3.0)
}

#[vector]
fn leaky_relu_8th(x: f32) -> f32 {
    leaky_relu(x, 0.125)
}

#[vector]
fn hardshrink_half(x: f32) -> f32 {
    hardshrink(x, 0.5)
}

#[vector]
fn softshrink_half(x: f32) -> f32 {
    softshrink(x, 0.5)
}

#[vector]
fn threshold_1_20(x: f32) -> f32 {
    threshold(x, 1.0, 20.0)
}

#[vector]
fn quotient(a: f32, b: f32) -> f32 {
    a / b
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

fn soft_plus(x: f64) -> f64 {
    if x.is_nan() { x } else { x.max(0.0) + libm::log1p(libm::exp(-x.abs())) }
}

/// `x * gate`, with its limit at minus infinity.
fn gate(x: f64, gate: f64) -> f64 {
    if x == f64::NEG_INFINITY { -0.0 } else { x * gate }
}

fn unary() -> Vec<(Unary, OfNumber)> {
    functions! {
        exp libm::exp,
        exp2 libm::exp2,
        expm1 libm::expm1,
        log libm::log,
        log2 libm::log2,
        log10 libm::log10,
        log1p libm::log1p,
        recip f64::recip,
        sqrt f64::sqrt,
        rsqrt |x| x.sqrt().recip(),
        cbrt libm::cbrt,
        sin libm::sin,
        cos libm::cos,
        tan libm::tan,
        asin libm::asin,
        acos libm::acos,
        atan libm::atan,
        sinh libm::sinh,
        cosh libm::cosh,
        tanh libm::tanh,
        asinh libm::asinh,
        acosh |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
        atanh libm::atanh,
        erf libm::erf,
        erfc libm::erfc,
        sigmoid logistic,
        silu |x| gate(x, logistic(x)),
        gelu |x| gate(x, libm::erfc(-x / SQRT_2) / 2.0),
        gelu_tanh |x| gate(x, logistic((8.0 / PI).sqrt() * (x + 0.044715 * x * x * x))),
        softplus soft_plus,
        log_sigmoid |x| -soft_plus(-x),
        mish |x| gate(x, libm::tanh(soft_plus(x))),
        elu_1 |x| if x < 0.0 { libm::expm1(x) } else { x },
        celu_3 |x| if x < 0.0 { 3.0 * libm::expm1(x / 3.0) } else { x },
        selu |x| 1.050_700_987_355_480_5 * if x < 0.0 { 1.673_263_242_354_377_2 * libm::expm1(x) } else { x },
        leaky_relu_8th |x| if x < 0.0 { x / 8.0 } else { x },
        relu6 |x| x.clamp(0.0, 6.0) + 0.0,
        hardsigmoid |x| (x + 3.0).clamp(0.0, 6.0) / 6.0,
        hardswish |x| gate(x, (x + 3.0).clamp(0.0, 6.0) / 6.0),
        softsign |x| if x.is_infinite() { x.signum() } else { x / (1.0 + x.abs()) },
        hardshrink_half |x| if x.abs() <= 0.5 { 0.0 } else { x },
        softshrink_half |x| (x - x.clamp(-0.5, 0.5)).copysign(x),
        threshold_1_20 |x| if x <= 1.0 { 20.0 } else { x },
        floor f64::floor,
        ceil f64::ceil,
        trunc f64::trunc,
        round f64::round,
        round_ties_even f64::round_ties_even,
        fract f64::fract,
    }
}

fn floored_remainder((a, b): (f64, f64)) -> f64 {
    let rest = flushed(a % b);
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest.copysign(b) }
}

fn binary() -> Vec<(Binary, OfPair)> {
    functions! {
        div |(a, b)| a / b,
        quotient |(a, b)| a / b,
        pow |(a, b)| libm::pow(a, b),
        atan2 |(a, b)| libm::atan2(a, b),
        fmod |(a, b)| a % b,
        remainder floored_remainder,
    }
}

fn flushed(x: f64) -> f64 {
    if x.abs() < f64::from(f32::MIN_POSITIVE) { 0f64.copysign(x) } else { x }
}

/// Every pair of special values; any bits; moderate numbers; and powers whose results span the whole range.
fn pairs(target: Target) -> Vec<(f32, f32)> {
    let magnitudes = [0.0, 1e-40, f32::MIN_POSITIVE, 0.5, 1.0, 2.0, 3.0, 7.5, 1e10, 3e38, f32::INFINITY, f32::NAN];
    let special = || magnitudes.into_iter().flat_map(|magnitude| [magnitude, -magnitude]);
    let mut pairs: Vec<_> = special().flat_map(|a| special().map(move |b| (a, b))).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..150_000 {
        pairs.push((f32::from_bits(random.u32(..)), f32::from_bits(random.u32(..))));
        pairs.push((random.f32() * 20.0 - 10.0, random.f32() * 20.0 - 10.0));
        let base = f32::from_bits(random.u32(0x3E00_0000..0x4100_0000));
        pairs.push((base, (random.f32() * 260.0 - 130.0) / libm::log2f(base)));
    }
    if !target.is_wide {
        // Quotients of just the smallest normal number.
        let divisors = (0x3F80..0x7F80).map(|bits| f32::from_bits(bits << 16));
        pairs.extend(divisors.map(|divisor| (divisor * f32::MIN_POSITIVE, divisor)));
    }
    let kept = if target.is_wide { u32::MAX } else { 0xFFFF_0000 };
    let stored = |x: f32| f32::from_bits(x.to_bits() & kept);
    pairs.into_iter().map(|(a, b)| (stored(a), stored(b))).collect()
}

/// The cycles of Metalium 0.81's accurate routines for 32 elements, stalls included, in the order of `Target::ALL`.
const METALIUM_CYCLES: [(&str, [f64; 4]); 5] = [
    ("exp", [19.6, 48.0, 17.5, 48.0]),
    ("recip", [20.0, 25.0, 9.1, 13.0]),
    ("sigmoid", [54.0, 73.0, 45.0, 62.0]),
    ("tanh", [18.6, 55.0, 18.6, 51.0]),
    ("gelu", [88.0, 117.0, 88.0, 105.0]),
];

#[derive(Default)]
struct Table {
    rows: String,
    failures: Vec<String>,
}

impl Table {
    /// `measured` has the accuracy and the cycles for each of `Target::ALL`.
    fn add<P: std::fmt::Debug>(&mut self, name: &str, measured: [(Accuracy<P>, f64); 4]) {
        let metalium = METALIUM_CYCLES.iter().find(|row| row.0 == name).map(|row| row.1);
        let mut cells = Vec::new();
        for (column, (target, (accuracy, cycles))) in Target::ALL.into_iter().zip(&measured).enumerate() {
            if accuracy.worst_error > if target.is_wide { 4.0 } else { 1.0 } || accuracy.wrong_zero_signs > 0 {
                self.failures
                    .push(format!("{name} on {target}: {accuracy}; {} wrong zeros", accuracy.wrong_zero_signs));
            }
            let bar = metalium.map(|bars| bars[column]);
            if bar.is_some_and(|bar| *cycles > 1.25 * bar) {
                self.failures.push(format!("{name} on {target} takes {cycles} cycles"));
            }
            let theirs = bar.map_or_else(|| ttnn_instructions(name, target), |bar| format!(" ({bar})"));
            cells.push(format!("{cycles:.1}{theirs}"));
        }
        let worst = |first: usize| measured[first].0.worst_error.max(measured[first + 2].0.worst_error);
        let [narrow, wide] =
            [false, true].map(|is_wide| format!("{:.2}{}", worst(is_wide.into()), ttnn_error(name, is_wide)));
        writeln!(self.rows, "| `{name}` | {narrow} | {wide} | {} |", cells.join(" | ")).unwrap();
    }
}

#[test]
fn every_function_keeps_its_error_and_its_cycles() {
    let mut table = Table::default();
    for (function, reference) in unary() {
        let measure = |target: Target| {
            let compiled = function.on(target);
            let accuracy = if target.is_wide { compiled.sweep_f32(reference) } else { compiled.sweep_bf16(reference) };
            (accuracy, compiled.cycles())
        };
        table.add(function.name(), Target::ALL.map(measure));
    }
    for (function, reference) in binary() {
        let measure = |target: Target| {
            let compiled = function.on(target);
            let reference = |(a, b): (f32, f32)| reference((flushed(a.into()), flushed(b.into())));
            (compiled.measure(&pairs(target), reference).unwrap(), compiled.cycles())
        };
        table.add(function.name(), Target::ALL.map(measure));
    }
    check_book("accurate", &table.rows);
    assert!(table.failures.is_empty(), "{}", table.failures.join("\n"));
}

#[test]
fn every_function_has_room_for_computed_arguments() {
    // Unlike a slot, such an argument needs a register for as long as the function reads it.
    let unary = unary().into_iter().map(|(function, _)| function.source());
    let mut failures = Vec::new();
    for source in unary.chain(binary().into_iter().map(|(function, _)| function.source())) {
        let computed =
            |param| [Step::Get(param), Step::Float(3.0), Step::Float(0.1), Step::ProductThenSum { subtracts: false }];
        let steps = (0..source.params.len()).flat_map(computed).chain([Step::Call(source)]);
        let nested = Box::leak(Box::new(Source { steps: steps.collect::<Vec<_>>().leak(), ..*source }));
        let errors = Target::ALL.map(|target| Routine::of(nested, target, Scalars::default()).err());
        failures.extend(errors.into_iter().flatten().map(|error| error.message));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// A fast form, its reference, the magnitudes that it holds for, whether its error is relative, and what it promises.
type Fast = (Unary, OfNumber, [f32; 2], bool, f64);

#[test]
fn fast_forms_keep_their_promises() {
    let forms: [Fast; 7] = [
        (fast_exp::FUNCTION, libm::exp, [0.0, 87.0], true, 0.0018),
        (fast_recip::FUNCTION, f64::recip, [1e-30, 1e30], true, 0.0056),
        (fast_tanh::FUNCTION, libm::tanh, [1e-37, f32::INFINITY], true, 0.005),
        (fast_sigmoid::FUNCTION, logistic, [0.0, f32::INFINITY], false, 0.003),
        (fast_gelu::FUNCTION, |x| x * libm::erfc(-x / SQRT_2) / 2.0, [0.0, 1e4], false, 0.003),
        (fast_sin::FUNCTION, libm::sin, [0.0, 1e4], false, 2e-7),
        (fast_cos::FUNCTION, libm::cos, [0.0, 1e4], false, 2e-7),
    ];
    let mut rows = String::new();
    for (function, reference, [least, greatest], is_relative, promise) in forms {
        let magnitudes = (least.to_bits()..=greatest.to_bits()).step_by(4099).map(f32::from_bits);
        let inputs: Vec<_> = magnitudes.flat_map(|x| [(x,), (-x,)]).collect();
        let mut worst = 0f64;
        for target in [Target::WORMHOLE_32, Target::BLACKHOLE_32] {
            for (&(x,), result) in inputs.iter().zip(function.on(target).map(&inputs)) {
                let expected = reference(x.into());
                let error = (f64::from(result) - expected).abs() / if is_relative { expected.abs() } else { 1.0 };
                assert!(error <= promise, "{function:?}({x}) on {target} is off by {error}");
                worst = worst.max(error);
            }
        }
        let cycles = Target::ALL.map(|target| format!("{:.1}", function.on(target).cycles())).join(" | ");
        let kind = if is_relative { "relative" } else { "absolute" };
        writeln!(rows, "| `{function:?}` | {worst:.1e}, {kind} | {cycles} |").unwrap();
    }
    check_book("fast", &rows);
}

#[test]
fn results_that_a_float_can_hold_are_exact() {
    for target in Target::ALL {
        let most = if target.is_wide { 4096 } else { 16 };
        for n in (1..most).map(|n| n as f32) {
            assert_eq!(sqrt::FUNCTION.on(target).call((n * n,)), n, "{target}");
            assert_eq!(div::FUNCTION.on(target).call((n * 7.0, 7.0)), n, "{target}");
            assert_eq!(quotient::FUNCTION.on(target).call((n * 7.0, 7.0)), n, "{target}");
        }
        let exact = [(exp::FUNCTION, 0.0, 1.0), (recip::FUNCTION, 4.0, 0.25), (sigmoid::FUNCTION, 0.0, 0.5)];
        let limits = [tanh::FUNCTION, erf::FUNCTION, sigmoid::FUNCTION].map(|function| (function, f32::INFINITY, 1.0));
        for (function, x, expected) in exact.into_iter().chain(limits).chain([(cos::FUNCTION, 0.0, 1.0)]) {
            assert_eq!(function.on(target).call((x,)), expected, "{function:?}({x}) on {target}");
        }
    }
}

#[test]
fn sines_keep_their_digits_next_to_their_zeros() {
    let multiples = (1..200_000).map(|n| ((f64::from(n) * PI / 2.0) as f32,));
    // Of all floats, this is the nearest to a multiple of π/2.
    let inputs: Vec<_> = multiples.chain([(16_367_173.0 * 2f32.powi(72),)]).collect();
    let functions: [(Unary, OfNumber); 3] =
        [(sin::FUNCTION, libm::sin), (cos::FUNCTION, libm::cos), (tan::FUNCTION, libm::tan)];
    for (function, reference) in functions {
        for target in [Target::WORMHOLE_32, Target::BLACKHOLE_32] {
            let accuracy = function.on(target).measure(&inputs, |(x,)| reference(x.into())).unwrap();
            assert!(accuracy.worst_error <= 4.0, "{function:?} on {target}: {accuracy}");
        }
    }
}

#[test]
fn random_numbers_have_their_distributions() {
    // The known answer that the authors of Threefry publish.
    assert_eq!(threefry(0, 0, 0), (0x9D1C_5EC6, 0x8BD5_0731));
    let tiles: Vec<_> = (0..256 * 1024).map(|element| (7, element / 1024)).collect();
    let moments = |values: Vec<f32>| {
        [1, 2].map(|power| values.iter().map(|&value| f64::from(value).powi(power)).sum::<f64>() / values.len() as f64)
    };
    for target in Target::ALL {
        let uniform = random_uniform::FUNCTION.on(target).map(&tiles);
        assert!(uniform.iter().all(|value| (0.0..1.0).contains(value)));
        let kept: Vec<_> = tiles.iter().map(|&(seed, tile)| (3.0, 0.25, seed, tile)).collect();
        let samples = [
            (uniform, [0.5, 1.0 / 3.0], 0.005),
            (random_normal::FUNCTION.on(target).map(&tiles), [0.0, 1.0], 0.01),
            (dropout::FUNCTION.on(target).map(&kept), [3.0, 12.0], 0.05),
        ];
        for (values, expected, slack) in samples {
            let found = moments(values);
            assert!((0..2).all(|power| (found[power] - expected[power]).abs() < slack), "{found:?} on {target}");
        }
    }
}
