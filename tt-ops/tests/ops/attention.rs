//! Fused attention.

use ndarray::{Axis, Slice};
use tt_ops::DataFormat::{Bf16, Bfp4, Bfp8};
use tt_ops::{Attention, Board, Context, Tensor};

use crate::harness::{Case, Exact, OPERAND, assert_close, cases, read};
use crate::matmul::{PRODUCT, product, transposed};
use crate::rows::{mask, softmax};

#[test]
fn attention_matches() {
    cases(32, |case| {
        let (batch, heads, group) = (case.rng.usize(1..=2), case.rng.usize(1..=2), case.rng.usize(1..=2));
        // Beyond 256 keys the softmax takes several steps.
        let most = case.pick(&[90, 600]);
        let (capacity, features, outputs) = (case.side(most), case.side(40), case.side(40));
        let (keys, causal) = (if case.rng.bool() { capacity } else { case.rng.usize(1..=capacity) }, case.rng.bool());
        let queries = case.side(if causal { keys.min(70) } else { 70 });
        let (q, query) = case.floats(&[batch, heads * group, queries, features]);
        let [(k, key), (v, value)] = [features, outputs].map(|width| case.floats(&[batch, heads, capacity, width]));
        let [key, value] = [key, value].map(|all| {
            let served: Vec<_> = (0..heads * group).map(|head| head / group).collect();
            all.slice_axis(Axis(2), Slice::from(..keys)).select(Axis(1), &served)
        });

        let (mut attention, mut scale) = (Attention::new(&q, &k, &v).key_count(keys), (features as f64).sqrt().recip());
        if case.rng.bool() {
            (attention, scale) = (attention.scale(0.125), 0.125);
        }
        let mut scores = product(&query, &transposed(&key)) * scale;
        let (mask, added) = mask(case, scores.shape(), 1);
        if case.rng.bool() {
            (attention, scores) = (attention.mask(&mask), scores + added);
        }
        if causal {
            attention = attention.causal();
            scores
                .indexed_iter_mut()
                .filter(|(at, _)| at[3] + queries > at[2] + keys)
                .for_each(|(_, score)| *score = f64::NEG_INFINITY);
        }
        let weights = softmax(&scores, 3);
        // A score's error moves its own weight, and through the total all the others. Each step rescales once more.
        let slip = (product(&query.abs(), &transposed(&key.abs())) * scale + 1.0) * PRODUCT;
        let moved = &weights * (&slip + crate::rows::sum(&(&weights * &slip), 3));
        let rounded = &weights * (PRODUCT + 4.0 * OPERAND * keys.div_ceil(256) as f64);
        assert_close(&attention.run().unwrap(), &product(&weights, &value), &product(&(moved + rounded), &value.abs()));
    });
}

#[test]
fn a_rising_maximum_rescales_what_came_before() {
    cases(2, |case| {
        let format = tt_ops::DataFormat::Bf16;
        // Whole scores are exact, which leaves only the error of the weights.
        let (q, _) = case.uniform(&[1, 1], format, 1.0, 1.0);
        let (k, scores) = case.upload(&ndarray::ArrayD::from_shape_fn(vec![700, 1], |at| (at[0] / 200) as f64), format);
        let expected = product(&transposed(&softmax(&scores, 0)), &scores);
        assert_close(&Attention::new(&q, &k, &k).run().unwrap(), &expected, &(&expected * 8.0 * OPERAND));
    });
}

#[test]
fn one_query_matches_however_its_keys_are_split() {
    cases(24, |case| {
        let (batch, heads, group) = (case.pick(&[1, 1, 3]), case.rng.usize(1..=2), case.pick(&[1, 3, 8, 11]));
        let most = case.pick(&[70, 900]);
        let (capacity, features, outputs) = (case.side(most), case.pick(&[32, 64]), case.pick(&[32, 96]));
        let keys = if case.rng.bool() { capacity } else { case.rng.usize(1..=capacity) };
        let (q, query) = case.uniform(&[batch, heads * group, 1, features], Bf16, -2.0, 2.0);
        let format = case.pick(&[Bf16, Bf16, Bfp8, Bfp4]);
        let [(k, key), (v, value)] = [features, outputs].map(|width| {
            // What lies past the last key may be anything.
            let mut values = case.values(&[batch, heads, capacity, width], -2.0, 2.0);
            values.slice_axis_mut(Axis(2), Slice::from(keys..)).fill(f64::INFINITY);
            let tensor = Tensor::from_ndarray(&case.context, &values, format).unwrap();
            let served: Vec<_> = (0..heads * group).map(|head| head / group).collect();
            let stored = read(&tensor).slice_axis(Axis(2), Slice::from(..keys)).select(Axis(1), &served);
            (tensor, stored)
        });
        let (expected, error) = attend(&query, &key, &value);
        assert_close(&Attention::new(&q, &k, &v).key_count(keys).run().unwrap(), &expected, &error);
    });
}

#[test]
fn teams_take_several_jobs() {
    for (seed, board) in [Board::N150, Board::P150].into_iter().enumerate() {
        let context = Context::open(board.with_grid(3, 2).unwrap()).unwrap();
        let case = &mut Case { rng: fastrand::Rng::with_seed(seed as u64), context };
        let [(q, query), (k, key)] = [[2, 2, 420, 32], [2, 1, 420, 32]].map(|shape| {
            let tensor = Tensor::from_ndarray(&case.context.clone(), &case.values(&shape, -1.0, 1.0), Bf16).unwrap();
            (tensor.clone(), read(&tensor))
        });
        let y = Attention::new(&q, &k, &k).causal().run().unwrap();
        for last in [0, 31, 32, 300, 419] {
            let rows = |values: &Exact, rows: Slice| values.slice_axis(Axis(2), rows).to_owned();
            let seen = rows(&key, Slice::from(..=last)).select(Axis(1), &[0, 0]);
            let (expected, error) = attend(&rows(&query, Slice::from(last..=last)), &seen, &seen);
            assert_close(&y.slice(2, last..=last).unwrap(), &expected, &error);
        }
    }
}

/// Attention to every key, and a bound on its error.
pub fn attend(query: &Exact, key: &Exact, value: &Exact) -> (Exact, Exact) {
    let last = query.ndim() - 1;
    let scale = (query.shape()[last] as f64).sqrt().recip();
    let weights = softmax(&(product(query, &transposed(key)) * scale), last);
    let slip = (product(&query.abs(), &transposed(&key.abs())) * scale + 1.0) * PRODUCT;
    let moved = &weights * (&slip + crate::rows::sum(&(&weights * &slip), last));
    (product(&weights, value), product(&(moved + &weights * 16.0 * OPERAND), &value.abs()))
}
