//! The functions of the vector library, `select`, and arithmetic on integers.

use ndarray::{ArrayD, Zip};
use tt_ops::DataFormat::{self, Bf16, F32, I32, U16, U32};
use tt_ops::{Binary, Board, Code, Context, Cores, Sharding, Storage, Tensor, Unary};

use crate::errors::assert_refused;
use crate::harness::{Case, Exact, SINGLE, assert_close, cases, read};
use crate::special::{assert_alike, exactly, sprinkled};

type OfOne<T> = fn(T) -> T;
type OfTwo<T> = fn(T, T) -> T;

/// Steps with their values. Those that `elementwise` covers are left out.
fn references() -> Vec<(Unary, OfOne<f64>)> {
    use Unary::*;
    fn softplus(x: f64) -> f64 {
        if x > 40.0 { x } else { x.exp().ln_1p() }
    }
    fn hardsigmoid(x: f64) -> f64 {
        (x / 6.0 + 0.5).clamp(0.0, 1.0)
    }
    vec![
        (Sign, |x| if x == 0.0 { 0.0 } else { x.signum() }),
        (Clamp(-0.5, 1.25), |x| x.clamp(-0.5, 1.25)),
        (Clamp(f32::NEG_INFINITY, 0.5), |x| x.clamp(f64::NEG_INFINITY, 0.5)),
        (Clamp(1.0, -1.0), |x| if x.is_nan() { x } else { -1.0 }),
        (Pow(3.0), |x| x.powi(3)),
        (Pow(2.0), |x| x.powi(2)),
        (Pow(-0.75), |x| x.powf(-0.75)),
        (Cbrt, f64::cbrt),
        (Exp2, f64::exp2),
        (Expm1, f64::exp_m1),
        (Log2, f64::log2),
        (Log10, f64::log10),
        (Log1p, f64::ln_1p),
        (Erfc, libm::erfc),
        (Tan, f64::tan),
        (Asin, f64::asin),
        (Acos, f64::acos),
        (Atan, f64::atan),
        (Sinh, f64::sinh),
        (Cosh, f64::cosh),
        (Asinh, libm::asinh),
        (Acosh, libm::acosh),
        (Atanh, libm::atanh),
        (Relu6, |x| x.clamp(0.0, 6.0)),
        (LeakyRelu(0.125), |x| if x < 0.0 { x / 8.0 } else { x }),
        (Elu(2.0), |x| if x < 0.0 { 2.0 * x.exp_m1() } else { x }),
        (Celu(2.0), |x| if x < 0.0 { 2.0 * (x / 2.0).exp_m1() } else { x }),
        (Selu, |x| 1.050_700_987_355_480_5 * if x < 0.0 { 1.673_263_242_354_377_2 * x.exp_m1() } else { x }),
        (LogSigmoid, |x| -softplus(-x)),
        (Hardsigmoid, hardsigmoid),
        (Hardswish, |x| if x < -3.0 { 0.0 } else { x * hardsigmoid(x) }),
        (GeluTanh, |x| match x {
            f64::NEG_INFINITY => 0.0,
            _ => x / (1.0 + (-(8.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).exp()),
        }),
        (Softplus, softplus),
        (Mish, |x| if x == f64::NEG_INFINITY { 0.0 } else { x * softplus(x).tanh() }),
        (Softsign, |x| if x.is_infinite() { x.signum() } else { x / (1.0 + x.abs()) }),
        (Hardshrink(0.5), |x| if x.abs() <= 0.5 { 0.0 } else { x }),
        (Softshrink(0.5), |x| x - x.clamp(-0.5, 0.5)),
        (Threshold(1.0, 20.0), |x| if x <= 1.0 { 20.0 } else { x }),
        (Floor, f64::floor),
        (Ceil, f64::ceil),
        (Trunc, f64::trunc),
        (Round, f64::round_ties_even),
        (Fract, f64::fract),
        (Not, |x| (x == 0.0).into()),
        (IsNan, |x| x.is_nan().into()),
        (IsInfinite, |x| x.is_infinite().into()),
        (IsFinite, |x| x.is_finite().into()),
    ]
}

#[test]
fn each_function_matches_f64() {
    cases(2, |case| {
        let format = if case.context.device().board() == Board::N150 { Bf16 } else { F32 };
        let mut values = case.values(&[3, 41], -2.9, 2.9).mapv(|value| value as f32);
        let special = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, 0.5, 1.5, 2.5, -1.0, 1.0];
        values.as_slice_mut().unwrap()[..special.len()].copy_from_slice(&special);
        let (x, values) = exactly(case, &values, format);
        for (step, reference) in references() {
            let tolerance = if format == F32 { 4.0 * SINGLE } else { 1.0 / 256.0 };
            assert_alike(step, x.unary_chain(&[step]), &values.mapv(reference), tolerance);
        }
    });
}

#[test]
fn powers_remainders_and_angles_match_f64() {
    let references: [(Binary, OfTwo<f64>); 4] = [
        (Binary::Pow, f64::powf),
        (Binary::Fmod, |a, b| a % b),
        (Binary::Rem, |a, b| if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) { a % b + b } else { a % b }),
        (Binary::Atan2, f64::atan2),
    ];
    cases(2, |case| {
        let format = if case.context.device().board() == Board::N150 { F32 } else { Bf16 };
        let (a, left) = sprinkled(case, &[5, 37], format, 9);
        let (b, right) = sprinkled(case, &[37], format, 9);
        for (function, reference) in references {
            let expected = Zip::from(&left).and_broadcast(&right).map_collect(|&a, &b| reference(a, b));
            assert_alike(
                function,
                a.binary(function, &b),
                &expected,
                if format == F32 { 4.0 * SINGLE } else { 1.0 / 256.0 },
            );
        }
    });
}

/// Integers of all sizes, with the ends of the format's range and small numbers among them.
fn integers(case: &mut Case, shape: &[usize], format: DataFormat) -> (Tensor, ArrayD<i64>) {
    let values = Exact::from_shape_simple_fn(shape, || {
        let any = i64::from(case.rng.i32(..) >> case.rng.u32(..32));
        let small = case.rng.i64(-3..35);
        wrapped(case.pick(&[any, any, small, small, 0, -1, i32::MIN.into(), i32::MAX.into()]), format) as f64
    });
    let (tensor, values) = case.upload(&values, format);
    (tensor, values.mapv(|value| value as i64))
}

fn wrapped(value: i64, format: DataFormat) -> i64 {
    match format {
        I32 => (value as i32).into(),
        U32 => (value as u32).into(),
        _ => (value as u16).into(),
    }
}

#[test]
fn integer_arithmetic_wraps_as_numpy_does() {
    use Binary::*;
    let references: [(Binary, OfTwo<i64>); 21] = [
        (Add, |a, b| a + b),
        (Sub, |a, b| a - b),
        (Mul, i64::wrapping_mul),
        (Max, i64::max),
        (Min, i64::min),
        (Eq, |a, b| (a == b).into()),
        (Ne, |a, b| (a != b).into()),
        (Lt, |a, b| (a < b).into()),
        (Le, |a, b| (a <= b).into()),
        (Gt, |a, b| (a > b).into()),
        (Ge, |a, b| (a >= b).into()),
        (Pow, |a, b| if b < 0 && a.abs() != 1 { 0 } else { a.wrapping_pow(b as u32) }),
        (Rem, |a, b| if b == 0 { 0 } else { (a % b + b) % b }),
        (Fmod, |a, b| if b == 0 { 0 } else { a % b }),
        (FloorDiv, |a, b| if b == 0 { 0 } else { (a - (a % b + b) % b) / b }),
        (TruncDiv, |a, b| if b == 0 { 0 } else { a / b }),
        (BitAnd, |a, b| a & b),
        (BitOr, |a, b| a | b),
        (BitXor, |a, b| a ^ b),
        (ShiftLeft, |a, b| if (0..32).contains(&b) { a << b } else { 0 }),
        (ShiftRight, |a, b| a >> if (0..32).contains(&b) { b } else { 63 }),
    ];
    let steps: [(Unary, OfOne<i64>); 8] = [
        (Unary::Abs, i64::abs),
        (Unary::Negative, |x| -x),
        (Unary::Relu, |x| x.max(0)),
        (Unary::Square, |x| x.wrapping_mul(x)),
        (Unary::Sign, i64::signum),
        (Unary::Not, |x| (x == 0).into()),
        (Unary::BitNot, |x| !x),
        (Unary::Clamp(-5.0, 70_000.0), |x| x.clamp(-5, 70_000)),
    ];
    let formats = std::cell::Cell::new([I32, U32, U16]);
    cases(3, |case| {
        let [format, second, third] = formats.get();
        formats.set([second, third, format]);
        let (a, left) = integers(case, &[19, 35], format);
        let shape = case.pick(&[[19, 35], [19, 1], [1, 35]]);
        let (b, right) = integers(case, &shape, format);
        let found = |tensor: tt_ops::Result<Tensor>| tensor.unwrap().to_ndarray::<i64>().unwrap();
        for (function, reference) in references {
            let expected =
                Zip::from(&left).and_broadcast(&right).map_collect(|&a, &b| wrapped(reference(a, b), format));
            assert_eq!(found(a.binary(function, &b)), expected, "{function:?} of {format}");
        }
        for (step, reference) in steps {
            assert_eq!(
                found(a.unary_chain(&[step])),
                left.mapv(|x| wrapped(reference(x), format)),
                "{step:?} of {format}"
            );
        }
    });
}

#[test]
fn formats_meet_as_in_pytorch() {
    let context = Context::open(Board::P150).unwrap();
    let of = |values: [i64; 2], format| Tensor::from_slice(&context, &values, [2], format).unwrap();
    let (signed, short, unsigned) = (of([-7, 1], I32), of([2, 65535], U16), of([4_000_000_000, 1], U32));
    let halves = Tensor::from_slice(&context, &[0.5, 1.5], [2], Bf16).unwrap();
    let results = [
        (&signed + &short, I32, [-5.0, 65536.0]),
        (&short + &unsigned, U32, [4_000_000_002.0, 65536.0]),
        (&signed / &of([2, 4], I32), F32, [-3.5, 0.25]),
        (&signed * &halves, Bf16, [-3.5, 1.5]),
        (&unsigned * &halves.to_format(F32).unwrap(), F32, [2e9, 1.5]),
    ];
    for (result, format, expected) in results {
        let result = result.unwrap();
        assert_eq!((result.format(), read(&result).as_slice().unwrap()), (format, &expected[..]));
    }
    assert_refused(&signed + &unsigned, Code::FormatMismatch, "i32 and u32");
    assert_refused(halves.binary(Binary::BitAnd, &signed), Code::FormatMismatch, "takes integers, and is given bf16");
    assert_refused(halves.bit_not(), Code::FormatMismatch, "takes integers");
    assert_refused(signed.clamp(0.5, 2.0), Code::FormatMismatch, "is given i32");
    assert_refused(halves.clamp(f32::NAN, 2.0), Code::Assertion, "is NaN");
    assert_refused(halves.select(&signed, &Tensor::zeros(&context, [3], I32).unwrap()), Code::Shape, "[2] and [3]");
}

#[test]
fn select_broadcasts_and_keeps_its_elements() {
    cases(12, |case| {
        let full = case.shape(0..=4);
        let shapes = [(); 3].map(|()| case.shrunk(&full));
        let flags = case.values(&shapes[0], -2.0, 2.0).mapv(|value| value.trunc().abs());
        let format = case.pick(&[Bf16, F32, I32, U16]);
        let (condition, flags) = case.upload(&flags, format);
        let format = case.pick(&[Bf16, F32, DataFormat::Bfp8, I32, U32, U16]);
        let (then, left) = case.any(&shapes[1], format);
        let (otherwise, right) = case.any(&shapes[2], format);
        let shape = (&(&flags + &left) + &right).raw_dim();
        let all = Zip::from(flags.broadcast(shape).unwrap()).and_broadcast(&left).and_broadcast(&right);
        let expected = all.map_collect(|&flag, &a, &b| if flag == 0.0 { b } else { a });
        assert_eq!(read(&condition.select(&then, &otherwise).unwrap()), expected);
    });
}

#[test]
fn select_takes_nan_for_true_and_lets_nothing_through_from_the_other_side() {
    cases(2, |case| {
        for formats in [[Bf16, Bf16, Bf16], [F32, Bf16, Bf16], [Bf16, Bf16, F32]] {
            let [(condition, flags), (then, left), (otherwise, right)] =
                formats.map(|format| sprinkled(case, &[7, 40], format, 3));
            let expected =
                Zip::from(&flags).and(&left).and(&right).map_collect(|&flag, &a, &b| if flag == 0.0 { b } else { a });
            assert_alike(formats, condition.select(&then, &otherwise), &expected, 0.0);
        }
    });
}

#[test]
fn shards_are_computed_on_where_they_lie() {
    let context = Context::with_runner(tt_ops::Device::open(Board::N150).unwrap(), |device, _, launch| {
        let report = device.run(launch)?;
        assert!(report.tensors().iter().all(|tensor| tensor.bytes_read + tensor.bytes_written == 0), "{report}");
        Ok(report)
    });
    let case = &mut Case { rng: fastrand::Rng::with_seed(0), context };
    let storage = Storage::new(Bf16).placed(Sharding::block(Cores::grid(2, 2)));
    let values = case.values(&[250, 250], -2.0, 2.0);
    let x = Tensor::from_ndarray(&case.context, &values, storage).unwrap();
    let y = (&x + &x).unwrap().relu().unwrap();
    assert_eq!(y.placement(), x.placement());
    assert_close(&y, &read(&x).mapv(|value| (2.0 * value).max(0.0)), &Exact::zeros(vec![]));
}

#[test]
fn a_program_of_ones_own_takes_a_tensor_as_it_is() {
    #[tt_kernel::program(buffers(tile = 1))]
    mod copy {
        use tt_kernel::prelude::*;

        #[reader]
        fn copy(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, mut tile: Scratch<Bf16>) {
            noc.read(x.page(0), &mut tile[0]);
            noc.read_barrier();
            noc.write(&tile[0], y.page(0));
            noc.write_barrier();
        }
    }

    let context = Context::open(Board::N150).unwrap();
    let run = |x: Tensor| {
        let mut y = Tensor::zeros(&context, [2], Bf16)?;
        context.run("copy", copy::Args { x: &x, y: &mut y }.on(tt_ops::Core::new(0, 0)))?;
        y.to_vec::<f32>()
    };
    let x = Tensor::from_slice(&context, &[1.0, 2.0], [2], Bf16).unwrap();
    assert_eq!((x.pages(), run(x.clone()).unwrap()), (1, vec![1.0, 2.0]));
    assert_refused(run(x.to_format(F32).unwrap()), Code::FormatMismatch, "f32");
    assert_refused(run(x.to(Storage::new(Bf16).row_major()).unwrap()), Code::FormatMismatch, "row");
    assert_refused(run(x.slice(0, ..0).unwrap()), Code::Launch, "`x`");
}
