//! Selecting, gathering and scattering by indices.

use ndarray::{Axis, Dimension, IxDyn};
use tt_ops::DataFormat::{self, Bf16, F32, I32, U16, U32};
use tt_ops::{Board, Code, Context, Storage, Tensor};

use crate::errors::assert_refused;
use crate::harness::{Case, Exact, SINGLE, assert_close, cases, read};
use crate::movement::{any_format, awkward, bits};

/// Indices into an axis of `len`, and the same counted from its start.
fn indices(case: &mut Case, shape: &[usize], len: usize) -> (Tensor, ndarray::ArrayD<usize>) {
    let format = case.pick(&[I32, U32, U16]);
    let low = if format == I32 { -(len as f64) } else { 0.0 };
    let values = case.values(shape, low, len as f64).floor();
    (case.upload(&values, format).0, values.mapv(|index| (index + len as f64) as usize % len))
}

/// The shape of a tensor, an axis, and a shape of indices for it.
fn shapes(case: &mut Case) -> (Vec<usize>, usize, Vec<usize>) {
    let shape: Vec<_> = case.shape(1..=3).iter().map(|side| side.div_ceil(2)).collect();
    let axis = case.rng.usize(..shape.len());
    let mut reach: Vec<_> =
        shape.iter().map(|&side| if case.rng.bool() { side } else { case.rng.usize(1..=side) }).collect();
    reach[axis] = case.side(40);
    (shape, axis, reach)
}

fn moved(at: &IxDyn, axis: usize, index: usize) -> IxDyn {
    let mut at = at.clone();
    at.slice_mut()[axis] = index;
    at
}

#[test]
fn index_select_is_numpys_take() {
    cases(20, |case| {
        let (shape, format) = (case.shape(1..=3), any_format(case));
        let (x, values) = awkward(case, &shape, format);
        let axis = case.rng.usize(..shape.len());
        let picks = case.pick(&[&[][..], &[1], &[37], &[2, 5]]);
        let (ids, chosen) = indices(case, picks, shape[axis]);
        let y = x.index_select(axis as isize, &ids).unwrap();
        assert_eq!(y.shape(), [&shape[..axis], picks, &shape[axis + 1..]].concat());
        let expected = values.select(Axis(axis), chosen.as_slice().unwrap());
        assert!(bits(&y).iter().eq(&expected), "{y:?}");
    });
}

#[test]
fn gather_and_scatter_are_pytorchs() {
    cases(16, |case| {
        let (shape, axis, reach) = shapes(case);
        let format = any_format(case);
        let (x, mut values) = awkward(case, &shape, format);
        let (ids, chosen) = indices(case, &reach, shape[axis]);
        let expected = Exact::from_shape_fn(reach.clone(), |at| values[moved(&at, axis, chosen[&at])]);
        assert_eq!(bits(&x.gather(axis as isize, &ids).unwrap()), expected);

        let longer: Vec<_> = reach.iter().map(|side| side + case.rng.usize(..2)).collect();
        let (news, new_values) = awkward(case, &longer, format);
        for (at, &index) in chosen.indexed_iter() {
            values[moved(&at, axis, index)] = new_values[&at];
        }
        assert_eq!(bits(&x.scatter(axis as isize, &ids, &news).unwrap()), values);
    });
}

#[test]
fn scatter_add_sums_what_goes_to_one_place() {
    cases(6, |case| {
        let (shape, axis, reach) = shapes(case);
        let format: DataFormat = case.pick(&[Bf16, F32, I32, U16]);
        let (x, mut values) = case.uniform(&shape, format, 0.0, 99.0);
        let (news, new_values) = case.uniform(&reach, format, 0.0, 99.0);
        let (ids, chosen) = indices(case, &reach, shape[axis]);
        for (at, &index) in chosen.indexed_iter() {
            values[moved(&at, axis, index)] += new_values[&at];
        }
        assert_close(&x.scatter_add(axis as isize, &ids, &news).unwrap(), &values, &(&values * 40.0 * SINGLE));
    });
}

#[test]
fn a_row_may_be_longer_than_a_core_holds_at_once() {
    cases(1, |case| {
        let values = Exact::from_shape_fn(vec![9001], |at| at[0] as f64);
        let x = Tensor::from_ndarray(&case.context, &values, Storage::new(F32).row_major()).unwrap();
        let (ids, chosen) = indices(case, &[300], values.len());
        let picked = x.gather(0, &ids).unwrap();
        assert_eq!(read(&picked), chosen.mapv(|index| index as f64));
        let expected =
            values.mapv(|value| if chosen.iter().any(|&index| index as f64 == value) { -value } else { value });
        assert_eq!(read(&x.scatter(0, &ids, &picked.negative().unwrap()).unwrap()), expected);
    });
}

#[test]
fn bad_indices_are_named() {
    let context = Context::open(Board::N150).unwrap();
    let x = Tensor::zeros(&context, [2, 3], Bf16).unwrap();
    for (values, format, cause) in
        [([0, 3], I32, "is 3"), ([0, -4], I32, "is -4"), ([0, u32::MAX.into()], U32, "is 4294967295")]
    {
        let ids = Tensor::from_slice::<i64>(&context, &values, [2, 1], format).unwrap();
        for result in [x.index_select(1, &ids), x.gather(1, &ids), x.scatter(1, &ids, &x), x.scatter_add(1, &ids, &x)] {
            assert_refused(result, Code::OutOfBounds, &format!("{cause}, and the axis has 3 elements"));
        }
    }
    let ids = |shape: &[usize]| Tensor::zeros(&context, shape, I32).unwrap();
    assert_refused(x.gather(1, &x), Code::FormatMismatch, "indices of `gather` are bf16");
    assert_refused(x.gather(1, &ids(&[3, 1])), Code::Shape, "longer only along axis 1");
    assert_refused(x.gather(1, &ids(&[2])), Code::Shape, "same rank");
    assert_refused(x.scatter(1, &ids(&[2, 4]), &x), Code::Shape, "a value for each index");
    assert_refused(x.scatter(1, &ids(&[2, 3]), &ids(&[2, 3])), Code::FormatMismatch, "bf16 and i32");
    assert_refused(x.slice(1, ..0).unwrap().index_select(1, &ids(&[1])), Code::OutOfBounds, "has 0 elements");
}
