//! Reductions, softmax and norms.

use ndarray::Axis;
use tt_ops::DataFormat::{Bf16, F32};

use crate::harness::{Case, Exact, OPERAND, SINGLE, assert_close, cases, read};

pub fn sum(values: &Exact, axis: usize) -> Exact {
    values.sum_axis(Axis(axis)).insert_axis(Axis(axis))
}

pub fn max(values: &Exact, axis: usize) -> Exact {
    values.fold_axis(Axis(axis), f64::NEG_INFINITY, |a, b| a.max(*b)).insert_axis(Axis(axis))
}

pub fn softmax(values: &Exact, axis: usize) -> Exact {
    let powers = (values - max(values, axis)).exp();
    &powers / sum(&powers, axis)
}

/// A mask that hides some elements along `axis`, never the first, and nudges the others.
pub fn mask(case: &mut Case, shape: &[usize], from_end: usize) -> (tt_ops::Tensor, Exact) {
    let (shape, hidden) = (case.shrunk(shape), case.pick(&[f64::NEG_INFINITY, -1e9]));
    let mut values = case.values(&shape, -1.0, 1.0);
    for (index, value) in values.indexed_iter_mut() {
        if shape.len() >= from_end && index[shape.len() - from_end] > 0 && case.rng.bool() {
            *value = hidden;
        }
    }
    let format = case.pick(&[Bf16, F32]);
    case.upload(&values, format)
}

#[test]
fn reductions_ignore_padding() {
    cases(48, |case| {
        let (shape, format) = (case.shape(1..=4), case.float());
        // All negative at times, so that padding of zeros would show in a maximum.
        let high = case.pick(&[-0.5, 2.0]);
        let (x, values) = case.uniform(&shape, format, -2.0, high);
        let axes: Vec<usize> = (0..shape.len()).filter(|_| case.rng.u32(..3) > 0).collect();
        let named: Vec<isize> =
            axes.iter().map(|&axis| axis as isize - case.pick(&[0, shape.len() as isize])).collect();
        let along = |values: Exact, reduce: fn(&Exact, usize) -> Exact| {
            axes.iter().fold(values, |all, &axis| reduce(&all, axis))
        };
        let (total, greatest) = (along(values.clone(), sum), along(values.clone(), max));
        let count = (values.len() / total.len()) as f64;
        // A block format is rounded to `bf16` on the way.
        let on_the_way = if format.element_bytes().is_none() { 1.0 / 256.0 } else { 0.0 };
        let error = along(values.abs(), sum) * 16.0 * SINGLE + total.abs() * on_the_way;
        assert_close(&x.sum(&named).unwrap(), &total, &error);
        assert_close(&x.mean(&named).unwrap(), &(total / count), &(error / count));
        assert_eq!(read(&x.max(&named).unwrap()), greatest);
    });
}

/// Mostly small shapes. At times a few long rows, which many cores share, or more rows than there are teams.
fn row_shape(case: &mut Case) -> Vec<usize> {
    match case.rng.u32(..12) {
        0 => vec![2, case.rng.usize(7000..8000)],
        1 => vec![case.side(70), case.rng.usize(2001..2500)],
        2 => vec![case.rng.usize(65..140), 1, case.rng.usize(2001..2500)],
        _ => case.shape(1..=4),
    }
}

#[test]
fn softmax_matches_with_and_without_a_mask() {
    cases(40, |case| {
        let (shape, format) = (row_shape(case), case.float());
        let axis = if case.rng.bool() { shape.len() - 1 } else { case.rng.usize(..shape.len()) };
        let (x, values) = case.uniform(&shape, format, -4.0, 4.0);
        let (y, expected) = if case.rng.bool() {
            (x.softmax(axis as isize), softmax(&values, axis))
        } else {
            let (mask, added) = mask(case, &shape, shape.len() - axis);
            (x.masked_softmax(axis as isize, &mask), softmax(&(values + added), axis))
        };
        // An exponent of at most 5 is rounded twice, above and below the line; the weights pass three registers.
        assert_close(&y.unwrap(), &expected, &(&expected * (2.0 * 2.0 * 5.0 + 3.0) * OPERAND));
    });
}

#[test]
fn softmax_of_a_few_long_rows_keeps_the_rows_apart() {
    cases(4, |case| {
        let shape = [case.pick(&[1, 3, 5, 16]), case.rng.usize(20_000..30_000)];
        // Each row has its own level and a long stretch of no weight. The third has no softmax.
        let values = Exact::from_shape_fn(&shape[..], |at| match (at[0], at[1]) {
            (2, 12_345) => f64::NAN,
            (_, 100..9000) => f64::NEG_INFINITY,
            (row, _) => 8.0 * row as f64 + 4.0 * case.rng.f64(),
        });
        let (x, values) = case.upload(&values, Bf16);
        let (found, expected) = (read(&x.softmax(-1).unwrap()), softmax(&values, 1));
        for (found, expected) in found.iter().zip(&expected) {
            let is_close = (found - expected).abs() <= expected * 23.0 * OPERAND;
            assert!(if expected.is_nan() { !found.is_finite() } else { is_close }, "{found} is not {expected}");
        }
    });
}

#[test]
fn softmax_survives_large_elements() {
    cases(2, |case| {
        let (x, values) = case.uniform(&[3, 45], Bf16, -30_000.0, -29_000.0);
        let expected = softmax(&values, 1);
        assert_close(&x.softmax(-1).unwrap(), &expected, &(&expected * 3.0 * OPERAND));
    });
}

#[test]
fn norms_match() {
    cases(40, |case| {
        let (shape, format) = (row_shape(case), case.float());
        let (last, width) = (shape.len() - 1, shape[shape.len() - 1]);
        // Some rows are so small that the usual epsilon counts.
        let size = case.pick(&[1.0, 1.0, 2e-3, 500.0]);
        let (x, values) = case.uniform(&shape, format, -size, 3.0 * size);
        let (center, epsilon) = (case.rng.bool(), case.pick(&[1e-12, 1e-5, 0.5]));
        let weight = case.rng.bool().then(|| case.floats(&[width]));
        let bias = (center && case.rng.bool()).then(|| case.floats(&[width]));
        let [gamma, beta] = [&weight, &bias].map(|pair| pair.as_ref().map(|(tensor, _)| tensor));
        let y = if center { x.layer_norm(gamma, beta, epsilon) } else { x.rms_norm(gamma, epsilon) };

        let deviations = &values - sum(&values, last) * f64::from(center) / width as f64;
        let spread = (sum(&deviations.pow2(), last) / width as f64 + f64::from(epsilon)).sqrt();
        let [gamma, beta] = [(weight, 1.0), (bias, 0.0)]
            .map(|(pair, absent)| pair.map_or(Exact::from_elem(vec![], absent), |(_, values)| values));
        let normal = deviations / &spread;
        // A deviation is off by three roundings of the row's largest element, which moves the spread by as much.
        let slip = max(&values.abs(), last) * 3.0 * OPERAND / spread;
        let error = (normal.abs() * (&slip + 4.0 * OPERAND) + &slip) * gamma.abs() + beta.abs() * OPERAND;
        assert_close(&y.unwrap(), &(normal * gamma + beta), &error);
    });
}

#[test]
fn absent_weights_take_no_l1() {
    cases(2, |case| {
        let (x, _) = case.uniform(&[1, 4800], Bf16, -1.0, 1.0);
        let x = x.to(Bf16).unwrap();
        x.rms_norm(None, 1e-5).and(x.layer_norm(None, None, 1e-5)).unwrap();
        let mut launched: Vec<_> =
            case.context.take_profile().operations().iter().map(|time| time.name.clone()).collect();
        launched.sort();
        assert_eq!(launched, ["layer_norm", "rms_norm"]);
    });
}

#[test]
fn a_long_row_is_shared_among_cores() {
    cases(2, |case| {
        let (x, _) = case.uniform(&[1, 16_384], Bf16, -1.0, 1.0);
        let (short, _) = case.uniform(&[1, 2048], Bf16, -1.0, 1.0);
        let cycles = |x: &tt_ops::Tensor| {
            case.context.take_profile();
            x.softmax(-1).and(x.rms_norm(None, 1e-5)).and(x.layer_norm(None, None, 1e-5)).unwrap();
            case.context.take_profile().time()
        };
        assert!(cycles(&x) < 3 * cycles(&short));
    });
}

#[test]
fn a_shared_row_keeps_its_special_values() {
    cases(2, |case| {
        let width = 4000;
        let mut values = case.values(&[5, width], -1.0, 1.0);
        values.index_axis_mut(Axis(0), 0).fill(300.0);
        values[[1, 3999]] = -f64::NAN;
        values[[2, 1234]] = f64::INFINITY;
        // Whole slices of this row are hidden from a softmax.
        values.index_axis_mut(Axis(0), 3).iter_mut().skip(1).for_each(|value| *value = f64::NEG_INFINITY);
        let (x, _) = case.upload(&values, Bf16);
        let finite = |y: tt_ops::Result<tt_ops::Tensor>| {
            let y = read(&y.unwrap());
            (
                y.map_axis(Axis(1), |row| row.iter().filter(|value| value.is_finite()).count())
                    .into_raw_vec_and_offset()
                    .0,
                y,
            )
        };
        let (counts, y) = finite(x.layer_norm(None, None, 1e-12));
        assert_eq!(counts, [width, 0, 0, 0, width]);
        assert!(y.index_axis(Axis(0), 0).iter().all(|value| *value == 0.0));
        assert_eq!(finite(x.rms_norm(None, 1e-5)).0, [width, 0, width - 1, 1, width]);
        let (counts, y) = finite(x.softmax(-1));
        assert_eq!(counts, [width, 0, 0, width, width]);
        assert_eq!(y[[3, 0]], 1.0);
    });
}
