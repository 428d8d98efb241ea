//! What is stored as `f32` is computed in `f32`, unless the user asks for speed.

use tt_ops::DataFormat::{Bf16, Bfp4, F32};
use tt_ops::{Attention, Binary, Board, Context, Precision, Tensor};

use crate::harness::{Case, Exact, OPERAND, SINGLE, assert_close, cases, read};
use crate::matmul::{product, transposed};
use crate::rows::{max, softmax, sum};

#[test]
fn an_element_equals_the_maximum() {
    cases(2, |case| {
        let x = Tensor::from_slice(&case.context, &[0.1, 0.7, 0.3], [1, 3], F32).unwrap();
        let found = x.binary(Binary::Eq, &x.max([-1]).unwrap()).unwrap();
        assert_eq!(found.to_vec::<f32>().unwrap(), [0.0, 1.0, 0.0]);
    });
}

#[test]
fn the_greater_of_two_blocks_is_not_rounded() {
    cases(2, |case| {
        let of = |values: [f32; 2]| Tensor::from_slice(&case.context, &values, [2], Bfp4).unwrap();
        let greater = of([4.0, -1.0]).binary(Binary::Max, &of([0.25; 2])).unwrap();
        assert_eq!(greater.to_vec::<f32>().unwrap(), [4.0, 0.25]);
    });
}

#[test]
fn a_long_sum_keeps_its_digits() {
    cases(1, |case| {
        let (x, values) = case.uniform(&[1, 40_000], F32, 0.1, 0.1);
        let expected = sum(&values, 1);
        assert_close(&x.sum([1]).unwrap(), &expected, &(&expected * 32.0 * SINGLE));
    });
}

#[test]
fn a_large_offset_costs_softmax_and_the_norms_nothing() {
    cases(2, |case| {
        for (shape, axis) in [([3, 64], 1), ([45, 3], 0), ([2, 3900], 1)] {
            let offset = case.pick(&[1000.0, -30_000.0]);
            let (x, values) = case.uniform(&shape, F32, offset, offset + 1.0);
            let expected = softmax(&values, axis);
            assert_close(&x.softmax(axis as isize).unwrap(), &expected, &(&expected * 32.0 * SINGLE));

            let (zeros, _) = case.uniform(&shape, Bf16, 0.0, 0.0);
            assert_close(&zeros.masked_softmax(axis as isize, &x).unwrap(), &expected, &(&expected * 32.0 * SINGLE));

            let normal = |values: Exact| &values / (sum(&values.pow2(), 1) / shape[1] as f64 + 1e-5).sqrt();
            let centred = normal(&values - sum(&values, 1) / shape[1] as f64);
            let error = Exact::from_elem(vec![], 64.0 * SINGLE);
            assert_close(&x.layer_norm(None, None, 1e-5).unwrap(), &centred, &error);
            assert_close(&x.rms_norm(None, 1e-5).unwrap(), &normal(values), &error);
        }
    });
}

#[test]
fn attention_shifts_f32_scores_in_f32() {
    cases(2, |case| {
        let masks = [(40, 1023.0, 2.0), (300, -1000.0, 2.0), (300, 1e6, 100.0), (40, -1e6, 9.0), (300, -1e9, 300.0)];
        for (keys, offset, spread) in masks {
            let (q, _) = case.uniform(&[2, 4], F32, 0.0, 0.0);
            let (v, value) = case.uniform(&[keys, 4], F32, 0.0, 1.0);
            let (mask, added) = case.uniform(&[2, keys], F32, offset, offset + spread);
            let expected = product(&softmax(&added, 1), &value);
            assert_close(
                &Attention::new(&q, &v, &v).mask(&mask).run().unwrap(),
                &expected,
                &(&expected * 8.0 * OPERAND),
            );
        }
    });
}

#[test]
fn the_fast_forms_are_close_and_take_fewer_cycles() {
    let check = |board, format| {
        let case = &mut Case { rng: fastrand::Rng::with_seed(0), context: Context::open(board).unwrap() };
        let values = case.values(&[40, 70], -2.0, 2.0).mapv(|value| value as f32);
        let x = Tensor::from_ndarray(&case.context, &values, format).unwrap();
        let values = read(&x);
        let normal = |values: Exact| &values / (sum(&values.pow2(), 1) / 70.0).sqrt();
        let attended = product(&softmax(&(product(&values, &transposed(&values)) / 64.0), 1), &values);
        let operations: [(&dyn Fn() -> tt_ops::Result<Tensor>, Exact); 8] = [
            (&|| x.mean([1]), sum(&values, 1) / 70.0),
            (&|| x.max([0]), max(&values, 0)),
            (&|| x.softmax(1), softmax(&values, 1)),
            (&|| x.masked_softmax(1, &x), softmax(&(&values * 2.0), 1)),
            (&|| x.layer_norm(None, None, 0.0), normal(&values - sum(&values, 1) / 70.0)),
            (&|| x.rms_norm(None, 0.0), normal(values.clone())),
            (&|| (&x * &x)?.relu(), values.pow2()),
            (&|| Attention::new(&x, &x, &x).scale(1.0 / 64.0).mask(&x.slice(1, ..1)?).run(), attended),
        ];
        for (index, (operation, expected)) in operations.iter().enumerate() {
            let [full, fast] = [Precision::Full, Precision::Fast].map(|precision| {
                case.context.set_precision(precision);
                assert_close(&operation().unwrap(), expected, &((expected.abs() + 0.5) * 8.0 * OPERAND));
                case.context.take_profile().time()
            });
            println!("operation {index} of {format}: {full:?}, or {fast:?}");
            assert!(fast < full);
        }
    };
    check(Board::N150, Bf16);
    check(Board::P150, F32);
}
