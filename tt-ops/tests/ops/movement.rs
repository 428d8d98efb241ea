//! Operations that only move elements keep every bit.

use ndarray::{Axis, Slice};
use tt_ops::DataFormat::{self, *};
use tt_ops::{Context, Device, Layout, Pad, Storage, Tensor};
use tt_runtime::{Any, Row};

use crate::harness::{Case, Exact, cases, read};

/// The elements, with each float as the number that its bits spell.
pub fn bits(tensor: &Tensor) -> Exact {
    if tensor.format().is_integer() {
        return read(tensor);
    }
    tensor.to_ndarray::<f32>().unwrap().mapv(|value| value.to_bits().into())
}

/// A tensor and its [`bits`]. Plain floats abound in NaN payloads, denormals and -0, in the padding too.
pub fn awkward(case: &mut Case, shape: &[usize], format: DataFormat) -> (Tensor, Exact) {
    let (mut tensor, _) = case.any(shape, format);
    if let (Bf16 | F16 | F32, Some(size)) = (format, format.element_bytes()) {
        let mut element = || {
            let word = case.rng.u32(..);
            let word = case.pick(&[word, word | 0x7F80_0000, word & 0x807F_FFFF, 0x8000_0000]);
            word.to_le_bytes()[4 - size as usize..].to_vec()
        };
        let mut bytes = |len: u32| (0..len / size).flat_map(|_| element()).collect::<Vec<_>>();
        let (context, placement) = (tensor.context().clone(), tensor.placement());
        tensor = if let Ok(tiles) = tensor.tiles() {
            let bytes = bytes(tiles.pages() * tiles.page_bytes());
            Tensor::from_tiles(
                &context,
                context.device().upload_bytes::<Any>(format, &bytes, shape, placement).unwrap(),
            )
        } else {
            let rows = tensor.rows().unwrap();
            let bytes = bytes(rows.pages() * rows.page_bytes());
            Tensor::from_rows(
                &context,
                context.device().upload_bytes::<Row<Any>>(format, &bytes, shape, placement).unwrap(),
            )
        };
    }
    let values = bits(&tensor);
    (tensor, values)
}

/// Asserts that `tensor` has these [`bits`], and is still of `format` unless other elements may have come to share an
/// exponent.
#[track_caller]
fn assert_moved(format: DataFormat, tensor: &Tensor, expected: &Exact, regrouped: bool) {
    assert_eq!(&bits(tensor), expected, "{tensor:?}");
    let is_widened = regrouped && format.element_bytes().is_none() && tensor.format() == Bf16;
    assert!(tensor.format() == format || is_widened, "{tensor:?}");
}

pub fn any_format(case: &mut Case) -> DataFormat {
    if case.rng.bool() { Bf16 } else { case.pick(DataFormat::ALL) }
}

fn reshaped(values: &Exact, shape: &[usize]) -> Exact {
    Exact::from_shape_vec(shape, values.iter().copied().collect()).unwrap()
}

#[test]
fn permute_and_transpose_match() {
    cases(40, |case| {
        let (shape, format) = (case.shape(1..=4), any_format(case));
        let (x, mut values) = awkward(case, &shape, format);
        let mut order: Vec<usize> = (0..shape.len()).collect();
        case.rng.shuffle(&mut order);
        let last = shape.len() - 1;
        let axes: Vec<isize> = order.iter().map(|&axis| axis as isize).collect();
        assert_moved(
            format,
            &x.permute(&axes).unwrap(),
            &values.clone().permuted_axes(order.clone()),
            order.last() != Some(&last),
        );
        values.swap_axes(order[0], last);
        assert_moved(format, &x.transpose(axes[0], -1).unwrap(), &values, order[0] != last);
    });
}

#[test]
fn reshape_keeps_the_order() {
    cases(40, |case| {
        let (shape, format) = (case.shape(0..=4), any_format(case));
        let (x, values) = awkward(case, &shape, format);
        let mut sides = shape.clone();
        if case.rng.bool() {
            case.rng.shuffle(&mut sides);
        }
        let (merged, kept) = sides.split_at(case.rng.usize(..=sides.len()));
        let target = [&[merged.iter().product()], kept].concat();
        assert_moved(format, &x.reshape(&target).unwrap(), &reshaped(&values, &target), target.last() != shape.last());
    });
}

#[test]
fn slices_match() {
    cases(48, |case| {
        let (shape, format) = (case.shape(1..=4), any_format(case));
        let (x, values) = awkward(case, &shape, format);
        let (axis, unit) = (case.rng.usize(..shape.len()), case.pick(&[1, 8, 32]));
        let start = case.rng.usize(..shape[axis]) / unit * unit;
        let end = case.rng.usize(start + 1..=shape[axis]);
        let expected = values.slice_axis(Axis(axis), Slice::from(start..end)).to_owned();
        assert_moved(
            format,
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
            awkward(case, &shape, format)
        };
        let (tensors, values): (Vec<_>, Vec<_>) = (0..3).map(part).unzip();
        let expected =
            ndarray::concatenate(Axis(axis), &values.iter().map(|part| part.view()).collect::<Vec<_>>()).unwrap();
        let joined = Tensor::concat(&tensors.iter().collect::<Vec<_>>(), axis as isize).unwrap();
        assert_moved(format, &joined, &expected, axis + 1 == shape.len() && unit == 1);
    });
}

#[test]
fn heads_split_and_join() {
    cases(24, |case| {
        let (batch, heads, tokens, format) =
            (case.rng.usize(1..3), case.rng.usize(1..4), case.side(50), any_format(case));
        let features = if case.rng.bool() { 32 * case.rng.usize(1..3) } else { case.side(40) };
        let (x, values) = awkward(case, &[batch, tokens, heads * features], format);
        let (split, regrouped) = (x.split_heads(heads).unwrap(), features % 16 != 0);
        assert_moved(
            format,
            &split,
            &reshaped(&values, &[batch, tokens, heads, features]).permuted_axes(vec![0, 2, 1, 3]),
            regrouped,
        );
        assert_moved(
            format,
            &split.join_heads().unwrap(),
            &reshaped(&bits(&split).permuted_axes(vec![0, 2, 1, 3]), x.shape()),
            regrouped,
        );
    });
}

#[test]
fn a_cache_changes_only_where_it_is_updated() {
    cases(32, |case| {
        let (mut shape, format) = (case.shape(2..=4), any_format(case));
        let (mut cache, mut values) = awkward(case, &shape, format);
        let (axis, unit) = (shape.len() - 2, case.pick(&[1, 32]));
        let snapshot = case.rng.bool().then(|| (cache.clone(), values.clone()));
        for _ in 0..2 {
            let position = case.rng.usize(..cache.shape()[axis]) / unit * unit;
            shape[axis] = case.side(cache.shape()[axis] - position);
            let (rows, new) = awkward(case, &shape, format);
            cache.update_cache(position, &rows).unwrap();
            values.slice_axis_mut(Axis(axis), Slice::from(position..position + shape[axis])).assign(&new);
            assert_eq!(bits(&cache), values);
        }
        snapshot.into_iter().for_each(|(clone, before)| assert_eq!(bits(&clone), before));
    });
}

#[test]
fn embedding_looks_up_rows() {
    cases(24, |case| {
        let (rows, width, format) = (case.side(90), case.side(90), any_format(case));
        let (table, values) = awkward(case, &[rows, width], format);
        let (shape, id_format) = (case.pick(&[&[][..], &[1], &[70], &[5, 45]]), case.pick(&[U32, I32, U16]));
        let (ids, chosen) = case.uniform(shape, id_format, 0.0, rows as f64);
        let expected = values.select(Axis(0), &chosen.iter().map(|&id| id as usize).collect::<Vec<_>>());
        assert_moved(format, &table.embedding(&ids).unwrap(), &reshaped(&expected, &[shape, &[width]].concat()), true);
    });
}

#[test]
fn layouts_and_placements_change_no_bit() {
    cases(24, |case| {
        let (shape, format) = (case.shape(1..=3), case.pick(&[Bf16, Bf16, F16, F32]));
        let (x, values) = awkward(case, &shape, format);
        for layout in [Layout::Tile, Layout::RowMajor] {
            assert_moved(format, &x.to_layout(layout).unwrap(), &values, false);
        }
        assert_moved(format, &x.to(case.storage(format)).unwrap(), &values, false);
    });
}

#[test]
fn a_small_element_does_not_come_to_share_a_large_exponent() {
    cases(2, |case| {
        for format in [Bfp8, Bfp4] {
            let column = Tensor::from_slice(&case.context, &[1024.0, 0.125], [2, 1], format).unwrap();
            let [large, small] = [0, 1].map(|row| column.slice(0, row..=row).unwrap());
            let widened = small.transpose(0, 1).unwrap();
            let joined = [Tensor::concat(&[&large, &small], 1), Tensor::concat(&[&large, &widened], 1)];
            for row in [column.transpose(0, 1), column.reshape([2])].into_iter().chain(joined) {
                let row = row.unwrap();
                assert_eq!((row.format(), row.to_vec::<f32>().unwrap()), (Bf16, vec![1024.0, 0.125]));
            }
        }
    });
}

#[test]
fn strided_slices_match() {
    cases(40, |case| {
        let (shape, format) = (case.shape(1..=4), any_format(case));
        let (x, values) = awkward(case, &shape, format);
        let axis = case.rng.usize(..shape.len());
        let start = case.rng.usize(..=shape[axis] / 2);
        let end = case.rng.usize(shape[axis] / 2..=shape[axis]);
        let step = case.pick(&[2, 3, 8, 32, -1, -1, -2, -7, isize::MAX]);
        let expected = values.slice_axis(Axis(axis), Slice::from(start..end).step_by(step.min(99))).to_owned();
        assert_moved(format, &x.strided_slice(axis as isize, start..end, step).unwrap(), &expected, true);
    });
}

#[test]
fn pads_match_numpy() {
    cases(40, |case| {
        let (shape, format) = (case.shape(1..=3), any_format(case));
        let (x, values) = awkward(case, &shape, format);
        let widths: Vec<_> = shape.iter().map(|_| [(); 2].map(|()| case.pick(&[0, 0, 1, 3, 8]))).collect();
        let with = case.pick(&[Pad::Constant(3.0), Pad::Constant(3.0), Pad::Edge, Pad::Reflect, Pad::Wrap]);
        let padded: Vec<_> = shape.iter().zip(&widths).map(|(len, [before, after])| before + len + after).collect();
        let source = |axis: usize, at: usize| {
            let (index, len) = (at as isize - widths[axis][0] as isize, shape[axis] as isize);
            let period = (2 * len - 2).max(1);
            match with {
                Pad::Edge => Some(index.clamp(0, len - 1)),
                Pad::Wrap => Some(index.rem_euclid(len)),
                Pad::Reflect => Some(index.rem_euclid(period).min(period - index.rem_euclid(period))),
                _ => (0..len).contains(&index).then_some(index),
            }
        };
        let constant = if format.is_integer() { 3.0 } else { 3f32.to_bits().into() };
        let expected = Exact::from_shape_fn(padded, |at| {
            let from: Option<Vec<_>> = (0..shape.len()).map(|axis| Some(source(axis, at[axis])? as usize)).collect();
            from.map_or(constant, |from| values[&from[..]])
        });
        assert_moved(format, &x.pad(&widths, with).unwrap(), &expected, true);
    });
}

#[test]
fn repeats_match() {
    cases(24, |case| {
        let (full, format) = (case.shape(1..=3), any_format(case));
        let shape = case.shrunk(&full);
        let (x, values) = awkward(case, &shape, format);
        assert_moved(format, &x.broadcast_to(&full).unwrap(), &values.broadcast(full).unwrap().to_owned(), true);
        if shape.is_empty() {
            return;
        }
        let (axis, count) = (case.rng.usize(..shape.len()), case.rng.usize(1..4));
        let each: Vec<_> = (0..shape[axis] * count).map(|index| index / count).collect();
        assert_moved(
            format,
            &x.repeat_interleave(axis as isize, count).unwrap(),
            &values.select(Axis(axis), &each),
            true,
        );
        let counts: Vec<_> = shape.iter().map(|_| case.rng.usize(1..3)).collect();
        let along = |all: Exact, axis| ndarray::concatenate(Axis(axis), &vec![all.view(); counts[axis]]).unwrap();
        assert_moved(format, &x.repeat(&counts).unwrap(), &(0..shape.len()).fold(values, along), true);
    });
}

/// On one core, even small tensors take the plans of large ones, which stop on the way.
#[test]
fn copies_of_several_launches_match() {
    cases(24, |case| {
        let device = Device::open(case.context.device().board().with_grid(1, 1).unwrap()).unwrap();
        device.set_poison_padding(true);
        let context = Context::new(device);
        let format = any_format(case);
        let shape = [case.rng.usize(20..40), case.rng.usize(5..12), case.rng.usize(20..50)];
        let values = case.values(&shape, 0.0, 100.0).floor();
        let storage = Storage::new(format);
        let storage = if format.element_bytes().is_some() && case.rng.bool() { storage.row_major() } else { storage };
        let x = match format.is_integer() {
            true => Tensor::from_ndarray(&context, &values.mapv(|value| value as i64), storage).unwrap(),
            false => Tensor::from_ndarray(&context, &values, storage).unwrap(),
        };
        let values = bits(&x);
        let flat = [shape[0], shape[1] * shape[2]];
        let slice = |axis, slice| values.slice_axis(Axis(axis), slice).to_owned();
        let joined = || ndarray::concatenate(Axis(2), &[values.view(), values.view()]).unwrap();
        let (result, expected) = match case.rng.u32(..6) {
            0 => (x.slice(2, 3..), slice(2, Slice::from(3..))),
            1 => (x.strided_slice(2, 1.., -2), slice(2, Slice::from(1..).step_by(-2))),
            2 => (x.flip(1), slice(1, Slice::from(..).step_by(-1))),
            3 => (x.reshape(flat), reshaped(&values, &flat)),
            4 => (Tensor::concat(&[&x, &x], 2), joined()),
            _ => (x.permute([2, 1, 0]), values.clone().reversed_axes()),
        };
        assert_moved(format, &result.unwrap(), &expected, true);
    });
}

#[test]
fn a_transposition_converts_on_the_way() {
    cases(8, |case| {
        let (shape, [from, to]) = (case.shape(2..=3), [(); 2].map(|()| case.pick(&[Bf16, Bfp8, Bfp4])));
        let (x, _) = case.any(&shape, from);
        let in_two_steps = x.transpose(-2, -1).unwrap().to_format(to).unwrap();
        assert_moved(to, &x.transpose_as(-2, -1, to).unwrap(), &bits(&in_two_steps), false);
    });
}
