//! Unary chains, binary functions and operators.

use ndarray::Zip;
use tt_ops::DataFormat::Bf16;
use tt_ops::{Activation, Binary, Board, Context, Result, Tensor, Unary};

use crate::harness::{Exact, SINGLE, assert_close, cases};

pub fn unary(step: Unary, x: f64) -> f64 {
    match step {
        Unary::Add(number) => x + f64::from(number),
        Unary::Mul(number) => x * f64::from(number),
        Unary::Div(number) => x / f64::from(number),
        Unary::Rdiv(number) => f64::from(number) / x,
        Unary::Abs => x.abs(),
        Unary::Negative => -x,
        Unary::Relu => binary(Binary::Max, x, 0.0),
        Unary::Square => x * x,
        Unary::Exp => x.exp(),
        Unary::Recip => x.recip(),
        Unary::Sqrt => x.sqrt(),
        Unary::Rsqrt => x.sqrt().recip(),
        Unary::Log => x.ln(),
        Unary::Tanh => x.tanh(),
        Unary::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Unary::Gelu => x * (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0,
        Unary::Silu => x / (1.0 + (-x).exp()),
        Unary::Erf => libm::erf(x),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        other => panic!("no reference for {other:?}"),
    }
}

pub fn binary(function: Binary, a: f64, b: f64) -> f64 {
    match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::Max | Binary::Min if a.is_nan() || b.is_nan() => f64::NAN,
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::Eq => (a == b).into(),
        Binary::Ne => (a != b).into(),
        Binary::Lt => (a < b).into(),
        Binary::Le => (a <= b).into(),
        Binary::Gt => (a > b).into(),
        Binary::Ge => (a >= b).into(),
        other => panic!("no reference for {other:?}"),
    }
}

pub const ACTIVATIONS: [(Option<Activation>, Unary); 6] = [
    (None, Unary::Add(0.0)),
    (Some(Activation::Relu), Unary::Relu),
    (Some(Activation::Gelu), Unary::Gelu),
    (Some(Activation::Silu), Unary::Silu),
    (Some(Activation::Sigmoid), Unary::Sigmoid),
    (Some(Activation::Tanh), Unary::Tanh),
];

/// The values and errors after an activation. None of them has a slope above 1.13.
pub fn activate(step: Unary, values: &Exact, error: Exact) -> [Exact; 2] {
    [values.mapv(|value| unary(step, value)), error * 1.13 + SINGLE]
}

#[test]
fn each_function_is_rounded_once() {
    use Unary::*;
    cases(4, |case| {
        let anywhere =
            [Add(0.3), Mul(-1.7), Div(4.1), Abs, Negative, Relu, Square, Exp, Tanh, Sigmoid, Gelu, Silu, Erf, Sin, Cos];
        for (step, low) in anywhere
            .map(|step| (step, -3.0))
            .into_iter()
            .chain([Rdiv(4.1), Recip, Sqrt, Rsqrt, Log].map(|step| (step, 0.6)))
        {
            let (shape, format) = (case.shape(0..=3), case.float());
            let (x, values) = case.uniform(&shape, format, low, 3.0);
            let expected = values.mapv(|value| unary(step, value));
            assert_close(&x.unary_chain(&[step]).unwrap(), &expected, &(expected.abs() * SINGLE));
        }
    });
}

#[test]
fn a_chain_takes_its_numbers_at_each_launch() {
    let context = Context::open(Board::N150).unwrap();
    let x = Tensor::from_slice(&context, &[1.0, 2.0], [2], Bf16).unwrap();
    context.take_profile();
    for (number, expected) in [(1.0, [33.0, 34.0]), (2.0, [65.0, 66.0])] {
        assert_eq!(x.unary_chain(&[Unary::Add(number); 32]).unwrap().to_vec::<f32>().unwrap(), expected);
    }
    let profile = context.take_profile();
    assert_eq!(profile.operations().iter().find(|operation| operation.name == "unary").unwrap().launches, 2);
}

#[test]
fn a_chain_of_any_length_is_rounded_once() {
    use Unary::*;
    cases(16, |case| {
        let shape = case.shape(1..=3);
        let (x, values) = case.floats(&shape);
        // No step has a slope above 1, so their errors only add up.
        let gentle = [Add(0.25), Mul(-0.9), Abs, Negative, Tanh, Sigmoid, Sin, Cos];
        let steps: Vec<_> = (0..case.rng.usize(0..80)).map(|_| case.pick(&gentle)).collect();
        let expected = values.mapv(|value| steps.iter().fold(value, |value, &step| unary(step, value)));
        assert_close(&x.unary_chain(&steps).unwrap(), &expected, &expected.mapv(|_| 4.0 * SINGLE * steps.len() as f64));
    });
}

#[test]
fn binary_functions_broadcast() {
    use Binary::*;
    cases(6, |case| {
        for function in [Add, Sub, Mul, Div, Max, Min, Eq, Ne, Lt, Le, Gt, Ge] {
            let (full, format) = (case.shape(0..=5), case.float());
            let (left_shape, right_shape) = (case.shrunk(&full), case.shrunk(&full));
            let (a, left) = case.floats(&left_shape);
            let (b, right) = case.uniform(&right_shape, format, if function == Div { 0.6 } else { -2.0 }, 2.0);
            let shape = (&left + &right).raw_dim();
            let pairs = || Zip::from(left.broadcast(shape.clone()).unwrap()).and_broadcast(&right);
            let expected = pairs().map_collect(|&a, &b| binary(function, a, b));
            assert_close(&a.binary(function, &b).unwrap(), &expected, &(expected.abs() * SINGLE));
        }
    });
}

#[test]
fn operators_take_tensors_and_numbers_on_either_side() {
    let context = Context::open(Board::N150).unwrap();
    let [a, b] = [8.0, 2.0].map(|value| Tensor::from_slice(&context, &[value], [1], Bf16).unwrap());
    let value = |result: Result<Tensor>| result.unwrap().to_vec::<f32>().unwrap()[0];
    assert_eq!([&a + &b, &a - b.clone(), a.clone() * &b, a.clone() / b, -&a].map(value), [10.0, 6.0, 16.0, 4.0, -8.0]);
    assert_eq!([&a + 4.0, &a - 4.0, &a * 4.0, &a / 4.0].map(value), [12.0, 4.0, 32.0, 2.0]);
    assert_eq!([4.0 + &a, 4.0 - &a, 4.0 * &a, 4.0 / a].map(value), [12.0, -4.0, 32.0, 0.5]);
}
