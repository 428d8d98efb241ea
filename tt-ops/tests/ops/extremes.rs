//! Values at which the chip's arithmetic is at its worst: infinities, cancellation and constant rows.

use ndarray::{Axis, Slice};
use tt_ops::DataFormat::{self, Bf16, F32};
use tt_ops::{Attention, Board, Context, Layout, Matmul, Tensor, Unary};

use crate::harness::{Case, Exact, OPERAND, assert_close, cases, read};
use crate::matmul::{product, transposed};
use crate::rows::{softmax, sum};

fn tensor(context: &Context, values: &[f32], shape: &[usize], format: DataFormat) -> Tensor {
    Tensor::from_slice(context, values, shape, format).unwrap()
}

fn elements(tensor: tt_ops::Result<Tensor>) -> Vec<f32> {
    tensor.unwrap().to_vec().unwrap()
}

#[test]
fn a_query_whose_keys_are_all_masked_alike_sees_no_hidden_key() {
    cases(2, |case| {
        for (hidden, keys) in [(-1e9, 5), (f32::MIN, 40), (f32::MIN, 300)] {
            // The rows of the cache past `keys` are stale, and the mask covers all keys but the last.
            let values: Vec<f32> = (0..keys + 9).map(|key| if key < keys { (key % 7) as f32 } else { 1e4 }).collect();
            let mask: Vec<f32> = (0..keys).map(|key| if key + 1 < keys { hidden } else { 0.0 }).collect();
            let (v, mask) =
                (tensor(&case.context, &values, &[keys + 9, 1], F32), tensor(&case.context, &mask, &[keys], F32));
            let q = Tensor::zeros(&case.context, [keys, 1], F32).unwrap();
            let y = Attention::new(&q, &v, &v).key_count(keys).causal().mask(&mask).run().unwrap();
            let expected = Exact::from_shape_fn(vec![keys, 1], |at| {
                let seen = if at[0] + 1 < keys { &values[..=at[0]] } else { &values[at[0]..keys] };
                f64::from(seen.iter().sum::<f32>()) / seen.len() as f64
            });
            assert_close(&y, &expected, &(&expected * 4.0 * OPERAND));
        }
    });
}

#[test]
fn softmax_is_finite_along_every_axis() {
    let context = Context::open(Board::N150).unwrap();
    let pairs = [
        ([200_180.0, 0.0], [1.0, 0.0]),
        ([-200_180.0, -3e30], [1.0, 0.0]),
        ([-1e9, -1e9], [0.5, 0.5]),
        ([f32::MIN, f32::MIN], [0.5, 0.5]),
        ([f32::NEG_INFINITY, f32::MAX], [0.0, 1.0]),
    ];
    for (values, expected) in pairs {
        for shape in [&[2][..], &[2, 1], &[2, 1, 1]] {
            assert_eq!(elements(tensor(&context, &values, shape, F32).softmax(0)), expected, "{values:?} as {shape:?}");
        }
    }
    let mut long = vec![0.0; 8000];
    long[77] = 200_180.0;
    assert_eq!(elements(tensor(&context, &long, &[8000], F32).softmax(0))[76..79], [0.0, 1.0, 0.0]);
}

#[test]
fn sums_avoid_wormholes_cancellation_fault() {
    // The first tile leaves -(1 + 2^-23) in a 32-bit DST, and the second adds 1.
    let context = Context::open(Board::N150).unwrap();
    let mut row = [0.0; 64];
    (row[0], row[16], row[32]) = (-1.0, -f32::EPSILON, 1.0);
    for (shape, axis) in [([1, 64], 1), ([64, 1], 0)] {
        let x = tensor(&context, &row, &shape, Bf16);
        assert_eq!(elements(x.sum([axis])), [-f32::EPSILON]);
        assert_eq!(elements(x.mean([axis])), [-f32::EPSILON / 64.0]);
    }
    // The same within one tile.
    let near: Vec<f32> = row.iter().copied().step_by(2).collect();
    for (shape, axis, format) in [([1, 32], 1, Bf16), ([32, 1], 0, Bf16), ([1, 32], 1, F32)] {
        assert_eq!(elements(tensor(&context, &near, &shape, format).sum([axis])), [-f32::EPSILON]);
    }
    let normal = elements(tensor(&context, &row, &[64], Bf16).layer_norm(None, None, 0.0));
    assert!((normal[32] - 32f32.sqrt()).abs() < 0.03 && normal[1].abs() < 1e-6, "{normal:?}");
}

#[test]
fn peaked_attention_avoids_wormholes_cancellation_fault() {
    // The first two keys cancel, and the ninth leaves minus one unit of the sum's last place.
    let context = Context::open(Board::N150).unwrap();
    let (mut mask, mut values) = ([f32::NEG_INFINITY; 16], [0.0; 16]);
    (mask[0], mask[1], mask[8]) = (0.0, 0.0, -16.0);
    (values[0], values[1], values[8]) = (1.0, -1.0, -1.0);
    let (mask, v) = (tensor(&context, &mask, &[16], Bf16), tensor(&context, &values, &[16, 1], Bf16));
    let q = Tensor::zeros(&context, [1, 1], Bf16).unwrap();
    let attended = elements(Attention::new(&q, &v, &v).mask(&mask).run());
    let product = elements(Matmul::new(&mask.softmax(0).unwrap(), &v).split_signs().run());
    assert!(attended[0].abs() < 1e-6 && product[0].abs() < 1e-6, "{attended:?} and {product:?}");
}

#[test]
fn division_is_rounded_once() {
    let context = Context::open(Board::N150).unwrap();
    let values: Vec<f32> = (1..=200u8).map(f32::from).collect();
    let x = tensor(&context, &values, &[200], F32);
    assert_eq!(elements(&x / 41.0), values.iter().map(|value| value / 41.0).collect::<Vec<_>>());
    assert_eq!(elements(41.0 / &x), values.iter().map(|value| 41.0 / value).collect::<Vec<_>>());
    // The reciprocal of the divisor is too small for the chip.
    assert_eq!(elements(tensor(&context, &[3e38], &[1], F32) / 3e38), [1.0]);
    for shape in [&[41][..], &[41, 1], &[41, 1, 1]] {
        assert_eq!(elements(tensor(&context, &[1.0; 41], shape, F32).mean([0])), [1.0]);
    }
}

#[test]
fn the_layer_norm_of_a_constant_row_is_zero() {
    cases(12, |case| {
        let widths = [41, case.side(400), case.rng.usize(7000..8000)];
        let (width, format, epsilon) = (case.pick(&widths), case.pick(&[Bf16, F32]), case.pick(&[1e-5, 1e-12]));
        let mut levels = case.values(&[5, 1], -1000.0, 1000.0);
        levels[[0, 0]] = 7.0;
        let (x, _) = case.upload(&(Exact::zeros(vec![5, width]) + levels), format);
        assert_eq!(read(&x.layer_norm(None, None, epsilon).unwrap()), Exact::zeros(vec![5, width]));
    });
}

#[test]
fn layer_norm_keeps_a_small_spread_about_a_large_mean() {
    cases(8, |case| {
        let widths = [41, 384, 7001];
        let shape = [3, case.pick(&widths)];
        let (x, values) = case.uniform(&shape, Bf16, 994.0, 1006.0);
        let deviations = &values - sum(&values, 1) / shape[1] as f64;
        let expected = &deviations / (sum(&deviations.pow2(), 1) / shape[1] as f64).sqrt();
        assert_close(&x.layer_norm(None, None, 1e-12).unwrap(), &expected, &((expected.abs() + 1.0) * 6.0 * OPERAND));
    });
}

/// The same values twice: with padding that is infinite or NaN, and as they are uploaded.
fn with_wild_padding(case: &mut Case, shape: &[usize]) -> [Tensor; 2] {
    let (format, sign) = (case.pick(&[Bf16, F32]), case.pick(&[1.0, -1.0]));
    // The poison is 49152 and -20480.
    let steps = case.pick(&[&[Unary::Exp][..], &[Unary::Log], &[Unary::Relu, Unary::Recip], &[Unary::Sqrt]]);
    let values = case.values(shape, 0.5, 1.5).mapv(|value| value as f32);
    let wild = Tensor::from_ndarray(&case.context, &values, format).unwrap();
    let wild = wild.unary_chain(&[steps, &[Unary::Mul(sign)]].concat()).unwrap();
    let tame = Tensor::from_ndarray(&case.context, &wild.to_ndarray::<f32>().unwrap(), format).unwrap();
    [wild, tame]
}

#[test]
fn infinities_and_nan_in_padding_change_nothing() {
    cases(12, |case| {
        let [rows, inner, columns] = [(); 3].map(|()| case.rng.usize(1..70));
        let shapes = [&[rows, inner][..], &[inner, columns], &[columns, inner], &[inner], &[columns], &[rows, columns]];
        let operands = shapes.map(|shape| with_wild_padding(case, shape));
        let [wild, tame] = [0, 1].map(|kind| {
            let [x, right, weight, gamma, bias, mask] = operands.each_ref().map(|pair| &pair[kind]);
            let results = [
                ("matmul", x.matmul(right)),
                ("linear", Matmul::new(x, weight).transposed().bias(bias).run()),
                ("layer_norm", x.layer_norm(Some(gamma), Some(gamma), 1e-5)),
                ("rms_norm", x.rms_norm(Some(gamma), 1e-5)),
                ("attention", Attention::new(x, weight, weight).run()),
                ("masked attention", Attention::new(x, weight, weight).mask(mask).run()),
                ("causal attention", Attention::new(x, x, x).causal().run()),
                ("softmax", x.masked_softmax(-1, gamma)),
                ("softmax of columns", x.softmax(0)),
                ("sum", x.sum([0, 1])),
                ("max", x.max([0, 1])),
                ("to_format", x.to_format(DataFormat::Bfp8)),
                ("transpose", x.transpose(0, 1)),
                ("to_layout", x.to_layout(Layout::RowMajor)),
            ];
            results.map(|(name, result)| (name, read(&result.unwrap())))
        });
        wild.iter().zip(&tame).for_each(|(wild, tame)| assert_eq!(wild, tame));
    });
}

#[test]
fn stale_infinities_in_a_cache_change_nothing() {
    cases(4, |case| {
        let (q, query) = case.uniform(&[3, 40], Bf16, -1.0, 1.0);
        let mut rows = case.values(&[64, 40], -1.0, 1.0);
        let stale = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
        rows.slice_axis_mut(Axis(0), Slice::from(35..)).mapv_inplace(|_| case.pick(&stale));
        let (cache, rows) = case.upload(&rows, F32);
        let rows = rows.slice_axis(Axis(0), Slice::from(..35)).to_owned();
        let expected = product(&softmax(&(product(&query, &transposed(&rows)) / 40f64.sqrt()), 1), &rows);
        let y = Attention::new(&q, &cache, &cache).key_count(35).run().unwrap();
        assert_close(&y, &expected, &Exact::from_elem(vec![], 8.0 * OPERAND));
    });
}
