//! Minima, variances, cumulative sums, and reductions that are cut into parts.

use ndarray::Axis;
use tt_ops::DataFormat::{Bf16, Bfp8, F32, I32, U16, U32};
use tt_ops::{Board, Code, Context, Cores, Placement, Sharding, Storage, Tensor};

use crate::errors::assert_refused;
use crate::harness::{Exact, SINGLE, assert_close, cases, read};
use crate::rows::{max, sum};
use crate::special::{assert_alike, sprinkled};

fn min(values: &Exact, axis: usize) -> Exact {
    let least = |a: &f64, b: &f64| if a.is_nan() || b.is_nan() { f64::NAN } else { a.min(*b) };
    values.fold_axis(Axis(axis), f64::INFINITY, least).insert_axis(Axis(axis))
}

fn cumsum(values: &Exact, axis: usize) -> Exact {
    let mut sums = values.clone();
    sums.accumulate_axis_inplace(Axis(axis), |before, value| *value += before);
    sums
}

#[test]
fn minima_and_variances_match_f64() {
    cases(16, |case| {
        let (shape, format) = (case.shape(1..=4), case.float());
        // All positive, so that padding of zeros would show in a minimum.
        let (x, values) = case.uniform(&shape, format, 30.0, 34.0);
        let axes: Vec<usize> = (0..shape.len()).filter(|_| case.rng.u32(..3) > 0).collect();
        let named: Vec<isize> = axes.iter().map(|&axis| axis as isize).collect();
        let along = |values: Exact, reduce: fn(&Exact, usize) -> Exact| {
            axes.iter().fold(values, |all, &axis| reduce(&all, axis))
        };
        assert_eq!(read(&x.min(&named).unwrap()), along(values.clone(), min));
        let total = along(values.clone(), sum);
        let count = values.len() / total.len();
        let correction = case.rng.usize(..count.min(2));
        let expected = along((&values - total / count as f64).pow2(), sum) / (count - correction) as f64;
        let on_the_way = if format.element_bytes().is_none() { 1.0 / 256.0 } else { 64.0 * SINGLE };
        assert_close(&x.variance(&named, correction).unwrap(), &expected, &(&expected * on_the_way + 1e-9));
    });
}

#[test]
fn minima_and_cumulative_sums_follow_ieee() {
    cases(8, |case| {
        let (shape, format) = (case.shape(1..=3), case.pick(&[Bf16, F32]));
        let axis = case.rng.usize(..shape.len());
        let (x, values) = sprinkled(case, &shape, format, shape[axis] + 2);
        assert_alike("min", x.min([axis as isize]), &min(&values, axis), 0.0);
        assert_alike(
            "cumsum",
            x.cumsum(axis as isize),
            &cumsum(&values, axis),
            if format == F32 { 1e-5 } else { 0.01 },
        );
    });
}

#[test]
fn integers_reduce_exactly() {
    cases(12, |case| {
        let (shape, format) = (case.shape(1..=3), case.pick(&[I32, U32, U16]));
        let (x, values) = case.any(&shape, format);
        let axis = case.rng.usize(..shape.len());
        let wrapped = |sums: Exact| {
            sums.mapv(|sum| if format == U32 { f64::from(sum as i64 as u32) } else { f64::from(sum as i64 as i32) })
        };
        assert_eq!(read(&x.sum([axis as isize]).unwrap()), wrapped(sum(&values, axis)));
        assert_eq!(read(&x.cumsum(axis as isize).unwrap()), wrapped(cumsum(&values, axis)));
        assert_eq!(read(&x.max([axis as isize]).unwrap()), max(&values, axis));
        assert_eq!(read(&x.min([axis as isize]).unwrap()), min(&values, axis));
        assert_refused(x.mean([0]), Code::FormatMismatch, "`mean` computes with");
    });
}

#[test]
fn cumulative_sums_match_f64() {
    cases(10, |case| {
        let long = [vec![3, 700], vec![300, 2], vec![17_000]];
        let shape = if case.rng.bool() { long[case.rng.usize(..3)].clone() } else { case.shape(1..=4) };
        let format = case.float();
        let (x, values) = case.uniform(&shape, format, -1.0, 2.0);
        let axis = (0..shape.len()).max_by_key(|&axis| if shape[axis] > 99 { 9 } else { case.rng.u32(..9) }).unwrap();
        let expected = cumsum(&values, axis);
        let on_the_way = if format.element_bytes().is_none() { 1.0 / 256.0 } else { 0.0 };
        let error = cumsum(&values.abs(), axis) * 32.0 * SINGLE + expected.abs() * on_the_way;
        assert_close(&x.cumsum(axis as isize).unwrap(), &expected, &error);
    });
}

#[test]
fn a_long_axis_is_cut_into_parts() {
    cases(2, |case| {
        let width = Sharding::width(Cores::grid(8, 5)).into();
        let height = Sharding::height(Cores::grid(8, 5)).into();
        let shapes: [(&[usize], usize, Placement); 6] = [
            (&[1, 9001], 1, Placement::Dram),
            (&[2, 35, 1500], 2, Placement::L1),
            (&[2001, 37], 0, Placement::Dram),
            (&[150, 3, 5], 0, Placement::Dram),
            (&[20, 2530], 1, width),
            (&[2530, 20], 0, height),
        ];
        for (shape, axis, placement) in shapes {
            let storage = Storage::new(case.pick(&[Bf16, F32, Bfp8])).placed(placement);
            let values = case.values(shape, 0.5, 2.0);
            let x = Tensor::from_ndarray(&case.context, &values, storage).unwrap();
            let values = read(&x);
            case.context.take_profile();
            assert_eq!(read(&x.max([axis as isize]).unwrap()), max(&values, axis));
            let profile = case.context.take_profile();
            assert_eq!(profile.operations().iter().find(|operation| operation.name == "max").unwrap().launches, 2);
            assert_eq!(read(&x.min([axis as isize]).unwrap()), min(&values, axis));
            let mean = sum(&values, axis) / shape[axis] as f64;
            let on_the_way = if x.format() == Bfp8 { 1.0 / 256.0 } else { 16.0 * SINGLE };
            assert_close(&x.mean([axis as isize]).unwrap(), &mean, &(&mean * on_the_way));
        }
    });
}

#[test]
fn a_deep_sum_on_one_core_keeps_its_digits() {
    let context = Context::open(Board::N150.with_grid(1, 1).unwrap()).unwrap();
    let x = Tensor::from_slice(&context, &[0.1; 3000], [3000, 1, 1], F32).unwrap();
    let expected = sum(&read(&x), 0);
    assert_close(&x.sum([0]).unwrap(), &expected, &(&expected * 8.0 * SINGLE));
}
