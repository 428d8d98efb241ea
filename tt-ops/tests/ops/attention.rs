//! Fused attention.

use ndarray::{Axis, Slice};
use tt_ops::Attention;

use crate::harness::{OPERAND, assert_close, cases};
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
