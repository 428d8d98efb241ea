//! Linear layers with the steps around them, and gated activations.

use ndarray::{Axis, Slice};
use tt_ops::DataFormat::{Bf16, Bfp8, F32};
use tt_ops::{Activation, Board, Code, Context, DramSharding, Linear, Placement, Storage, Tensor};

use crate::harness::{Exact, OPERAND, assert_close, cases, read};
use crate::matmul::{PRODUCT, product, transposed};
use crate::rows::sum;

/// One rounding to `bf16`.
const NARROW: f64 = 1.0 / 256.0;

fn silu(values: &Exact) -> Exact {
    values.mapv(|value| value / (1.0 + (-value).exp()))
}

#[test]
fn every_step_matches() {
    cases(40, |case| {
        let rows = case.pick(&[1, 1, 3, 8, 9, 40]);
        let (features, outputs) = (case.pick(&[1, 32, 50, 96, 640]), case.pick(&[1, 45, 64, 2100]));
        let features = if outputs > 2000 { features.min(96) } else { features };
        let (x, mut input) = case.uniform(&[rows, features], Bf16, -2.0, 2.0);
        let format = case.pick(&[Bf16, Bf16, Bfp8, F32]);
        let banks = case.rng.u32(1..=7);
        let sharded = [DramSharding::height(banks), DramSharding::width(banks)].map(Placement::from);
        let storage = Storage::new(format).placed(case.pick(&[Placement::Dram, sharded[0], sharded[1]]));
        let [(weight, weights), (up, ups)] = [(); 2].map(|()| {
            let tensor =
                Tensor::from_ndarray(&case.context.clone(), &case.values(&[outputs, features], -1.0, 1.0), storage);
            tensor.map(|tensor| (tensor.clone(), transposed(&read(&tensor)))).unwrap()
        });
        let (gamma, gains) = case.floats(&[features]);
        let (bias, biases) = case.floats(&[outputs]);
        let (residual, residuals) = case.uniform(&[rows, outputs], Bf16, -2.0, 2.0);

        let mut layer = Linear::new(&x, &weight);
        let mut relative = PRODUCT;
        if case.rng.bool() {
            layer = layer.rms_norm(&gamma, 0.25);
            input = &input / (sum(&input.pow2(), 1) / features as f64 + 0.25).sqrt() * gains;
            relative += NARROW + 4.0 * OPERAND;
        }
        let mut expected = product(&input, &weights);
        let mut error = product(&input.abs(), &weights.abs()) * relative;
        if case.rng.bool() {
            layer = layer.bias(&bias);
            error = error + biases.abs() * 2.0 * OPERAND;
            expected = expected + biases;
        }
        if case.rng.bool() {
            layer = layer.activation(Activation::Silu);
            (expected, error) = (silu(&expected), error * 1.1);
        }
        if case.rng.bool() {
            layer = layer.gated(&up);
            let second = product(&input, &ups);
            let slip = product(&input.abs(), &ups.abs()) * relative + second.abs() * NARROW;
            error = (error + expected.abs() * NARROW) * (second.abs() + &slip) + expected.abs() * slip;
            expected = expected * second;
        }
        if case.rng.bool() {
            layer = layer.residual(&residual);
            error = error + expected.abs() * NARROW;
            expected = expected + residuals;
        }
        assert_close(&layer.run().unwrap(), &expected, &error);
    });
}

#[test]
fn one_row_takes_one_launch_near_the_speed_of_dram() {
    let context = Context::open(Board::N150).unwrap();
    let zeros = |shape: &[usize]| Tensor::zeros(&context, shape, Bf16).unwrap();
    let (x, gamma, weight) = (zeros(&[1, 576]), zeros(&[576]), zeros(&[1536, 576]));
    let [x, gamma] = [x, gamma].map(|row| row.to_placement(Placement::L1).unwrap());
    let weight = weight.to_placement(DramSharding::height(12)).unwrap();
    context.take_profile();
    Linear::new(&x, &weight).rms_norm(&gamma, 1e-5).activation(Activation::Silu).gated(&weight).run().unwrap();
    let profile = context.take_profile();
    assert_eq!(profile.operations().iter().map(|operation| operation.launches).sum::<u64>(), 1);
    let bytes_a_second = 2.0 * 1536.0 * 576.0 * 2.0 / profile.time().as_secs_f64();
    assert!(bytes_a_second > 0.65 * 288e9, "{bytes_a_second}");
}

#[test]
fn mistakes_are_named() {
    let context = Context::open(Board::N150).unwrap();
    let zeros = |shape: &[usize]| Tensor::zeros(&context, shape, Bf16).unwrap();
    let (x, weight, odd) = (zeros(&[1, 32]), zeros(&[8, 32]), zeros(&[3]));
    let layer = Linear::new(&x, &weight);
    for (result, cause) in [
        (Linear::new(&x, &odd).run(), "[outputs, 32]"),
        (layer.gated(&odd).run(), "second weight"),
        (layer.residual(&odd).run(), "[1, 8]"),
        (layer.bias(&odd).run(), "bias"),
        (layer.rms_norm(&odd, 0.1).run(), "rms_norm"),
        (odd.glu(Activation::Silu), "even"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let infinite = Tensor::from_slice(&context, &[f32::INFINITY; 32], [1, 32], Bf16).unwrap();
    assert_eq!(Linear::new(&infinite, &weight).run().unwrap_err().code(), Code::NonFinite);
}

#[test]
fn a_gate_multiplies_the_first_half() {
    cases(16, |case| {
        let mut shape = case.shape(1..=3);
        let last = shape.len() - 1;
        let half = shape[last];
        shape[last] *= 2;
        let (x, values) = case.floats(&shape);
        let part = |columns| values.slice_axis(Axis(last), columns).to_owned();
        let expected = part(Slice::from(..half)) * silu(&part(Slice::from(half..)));
        let on_the_way = if x.format() == F32 { 1e-6 } else { NARROW };
        assert_close(&x.glu(Activation::Silu).unwrap(), &expected, &(expected.abs() * on_the_way));
    });
    let context = Context::open(Board::N150).unwrap();
    let x = Tensor::from_slice(&context, &[1.0, 1.0, f32::NAN, -f32::NAN], [4], Bf16).unwrap();
    for activation in [Activation::Sigmoid, Activation::Relu] {
        assert!(read(&x.glu(activation).unwrap()).iter().all(|value| !value.is_finite()));
    }
}

#[test]
fn a_norm_whose_squares_overflow_gives_zeros_for_any_number_of_rows() {
    let context = Context::open(Board::N150).unwrap();
    let ones = |shape: &[usize]| Tensor::from_slice(&context, &vec![1.0; shape.iter().product()], shape, Bf16).unwrap();
    for rows in [1, 8, 9] {
        let x = (ones(&[rows, 64]) * 1e20).unwrap();
        let y = Linear::new(&x, &ones(&[32, 64])).rms_norm(&ones(&[64]), 1e-5).run().unwrap();
        assert_eq!(y.to_vec::<f32>().unwrap(), vec![0.0; rows * 32]);
    }
}
