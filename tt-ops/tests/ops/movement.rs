//! Operations that only move elements.

use ndarray::{Axis, Slice};
use tt_ops::DataFormat::{self, *};
use tt_ops::Tensor;

use crate::harness::{Case, Exact, assert_moved, cases, read};

fn any_format(case: &mut Case) -> DataFormat {
    if case.rng.bool() { Bf16 } else { case.pick(DataFormat::ALL) }
}

fn reshaped(values: &Exact, shape: &[usize]) -> Exact {
    Exact::from_shape_vec(shape, values.iter().copied().collect()).unwrap()
}

#[test]
fn permute_and_transpose_match() {
    cases(40, |case| {
        let (shape, format) = (case.shape(1..=4), any_format(case));
        let (x, mut values) = case.any(&shape, format);
        let mut order: Vec<usize> = (0..shape.len()).collect();
        case.rng.shuffle(&mut order);
        let last = shape.len() - 1;
        let axes: Vec<isize> = order.iter().map(|&axis| axis as isize).collect();
        assert_moved(
            &x.permute(&axes).unwrap(),
            &values.clone().permuted_axes(order.clone()),
            order.last() != Some(&last),
        );
        values.swap_axes(order[0], last);
        assert_moved(&x.transpose(axes[0], -1).unwrap(), &values, order[0] != last);
    });
}

#[test]
fn reshape_keeps_the_order() {
    cases(40, |case| {
        let (shape, format) = (case.shape(0..=4), any_format(case));
        let (x, values) = case.any(&shape, format);
        let mut sides = shape.clone();
        if case.rng.bool() {
            case.rng.shuffle(&mut sides);
        }
        let (merged, kept) = sides.split_at(case.rng.usize(..=sides.len()));
        let target = [&[merged.iter().product()], kept].concat();
        assert_moved(&x.reshape(&target).unwrap(), &reshaped(&values, &target), target.last() != shape.last());
    });
}

#[test]
fn slices_match() {
    cases(48, |case| {
        let (shape, format) = (case.shape(1..=4), any_format(case));
        let (x, values) = case.any(&shape, format);
        let (axis, unit) = (case.rng.usize(..shape.len()), case.pick(&[1, 8, 32]));
        let start = case.rng.usize(..shape[axis]) / unit * unit;
        let end = case.rng.usize(start + 1..=shape[axis]);
        let expected = values.slice_axis(Axis(axis), Slice::from(start..end)).to_owned();
        assert_moved(
            &x.slice(axis as isize, start..end).unwrap(),
            &expected,
            axis + 1 == shape.len() && start % 16 != 0,
        );
    });
}

#[test]
fn concat_matches() {
    cases(40, |case| {
        let (mut shape, format) = (case.shape(1..=3), any_format(case));
        let (axis, unit) = (case.rng.usize(..shape.len()), case.pick(&[1, 32]));
        let part = |_| {
            shape[axis] =
                if axis + 2 < shape.len() { case.rng.usize(1..3) } else { case.side(40).next_multiple_of(unit) };
            case.any(&shape, format)
        };
        let (tensors, values): (Vec<_>, Vec<_>) = (0..3).map(part).unzip();
        let expected =
            ndarray::concatenate(Axis(axis), &values.iter().map(|part| part.view()).collect::<Vec<_>>()).unwrap();
        let joined = Tensor::concat(&tensors.iter().collect::<Vec<_>>(), axis as isize).unwrap();
        assert_moved(&joined, &expected, axis + 1 == shape.len() && unit == 1);
    });
}

#[test]
fn heads_split_and_join() {
    cases(24, |case| {
        let (batch, heads, tokens, format) =
            (case.rng.usize(1..3), case.rng.usize(1..4), case.side(50), any_format(case));
        let features = if case.rng.bool() { 32 * case.rng.usize(1..3) } else { case.side(40) };
        let (x, values) = case.any(&[batch, tokens, heads * features], format);
        let (split, regrouped) = (x.split_heads(heads).unwrap(), features % 16 != 0);
        assert_moved(
            &split,
            &reshaped(&values, &[batch, tokens, heads, features]).permuted_axes(vec![0, 2, 1, 3]),
            regrouped,
        );
        assert_moved(
            &split.join_heads().unwrap(),
            &reshaped(&read(&split).permuted_axes(vec![0, 2, 1, 3]), x.shape()),
            regrouped,
        );
    });
}

#[test]
fn a_cache_changes_only_where_it_is_updated() {
    cases(32, |case| {
        let (mut shape, format) = (case.shape(2..=4), any_format(case));
        let (mut cache, mut values) = case.any(&shape, format);
        let (axis, unit) = (shape.len() - 2, case.pick(&[1, 32]));
        let snapshot = case.rng.bool().then(|| (cache.clone(), values.clone()));
        for _ in 0..2 {
            let position = case.rng.usize(..cache.shape()[axis]) / unit * unit;
            shape[axis] = case.side(cache.shape()[axis] - position);
            let (rows, new) = case.any(&shape, format);
            cache.update_cache(position, &rows).unwrap();
            values.slice_axis_mut(Axis(axis), Slice::from(position..position + shape[axis])).assign(&new);
            assert_eq!(read(&cache), values);
        }
        snapshot.into_iter().for_each(|(clone, before)| assert_eq!(read(&clone), before));
    });
}

#[test]
fn embedding_looks_up_rows() {
    cases(24, |case| {
        let (rows, width, format) = (case.side(90), case.side(90), any_format(case));
        let (table, values) = case.any(&[rows, width], format);
        let (shape, id_format) = (case.pick(&[&[][..], &[1], &[70], &[5, 45]]), case.pick(&[U32, I32, U16]));
        let (ids, chosen) = case.uniform(shape, id_format, 0.0, rows as f64);
        let expected = values.select(Axis(0), &chosen.iter().map(|&id| id as usize).collect::<Vec<_>>());
        assert_moved(&table.embedding(&ids).unwrap(), &reshaped(&expected, &[shape, &[width]].concat()), false);
    });
}
