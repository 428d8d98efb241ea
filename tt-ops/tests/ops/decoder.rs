//! The rotary embedding, and caches of keys and values.

use std::ops::Range;

use ndarray::{Axis, Slice, concatenate};
use tt_ops::DataFormat::{Bf16, Bfp8, F32};
use tt_ops::{Board, Context, KvCache, Positions, Rotation, Tensor};

use crate::attention::attend;
use crate::harness::{Case, Exact, OPERAND, assert_close, cases, read};

/// Turns `[.., tokens, features]`. It also gives the sum of each result's two terms, which bounds its error.
fn turned(values: &Exact, positions: &[usize], frequencies: &[f64]) -> (Exact, Exact) {
    let (last, pairs) = (values.ndim() - 1, frequencies.len());
    let (mut result, mut size) = (values.clone(), values.abs());
    for (index, value) in result.indexed_iter_mut().filter(|(index, _)| index[last] < 2 * pairs) {
        let (sin, cos) = (positions[index[last - 1]] as f64 * frequencies[index[last] % pairs]).sin_cos();
        let mut partner = index.clone();
        partner[last] = (index[last] + pairs) % (2 * pairs);
        let other = values[&partner] * if index[last] < pairs { -sin } else { sin };
        size[&index] = (*value * cos).abs() + other.abs();
        *value = *value * cos + other;
    }
    (result, size)
}

#[test]
fn rotary_matches() {
    cases(20, |case| {
        let (tokens, features) = (case.side(70), case.pick(&[2, 20, 64, 64, 128]));
        let turning = if case.rng.u32(..4) == 0 { features / 2 + 1 } else { features };
        let frequencies = Rotation::frequencies(turning, 10_000.0);
        let positions: Vec<usize> = (0..tokens).map(|_| case.rng.usize(..100_000)).collect();
        let rotation = Rotation::new(&case.context, positions.iter().copied(), &frequencies, F32).unwrap();
        let (x, values) = case.floats(&[2, 3, tokens, features]);
        let (expected, size) = turned(&values, &positions, &frequencies);
        let relative = if x.format() == F32 { 1e-6 } else { 5.0 * OPERAND };
        assert_close(&x.rotary(&rotation).unwrap(), &expected, &(size * relative));
    });
}

/// `[tokens, heads * features]` as `[heads, tokens, features]`.
fn by_head(values: &Exact, features: usize) -> Exact {
    let shape = vec![values.shape()[0], values.shape()[1] / features, features];
    values.to_shape(shape).unwrap().permuted_axes(vec![1, 0, 2]).to_owned()
}

fn part(values: &Exact, axis: usize, range: Range<usize>) -> Exact {
    values.slice_axis(Axis(axis), Slice::from(range)).to_owned()
}

/// Takes one step, and holds the cache, the queries and the attention to what the tokens say.
fn step(case: &mut Case, cache: &mut KvCache, group: usize, ranges: &[Range<usize>], pages: Option<&[Vec<u32>]>) {
    let [_, heads, rows, features] = cache.keys().shape().try_into().unwrap();
    let mut positions = Positions::new(ranges.iter().cloned());
    if let Some(pages) = pages {
        positions = positions.paged(&case.context, pages).unwrap();
    }
    let places: Vec<usize> = positions.iter().collect();
    let frequencies = if case.rng.u32(..4) > 0 { Rotation::frequencies(features, 100.0) } else { Vec::new() };
    let rotation =
        Rotation::new(&case.context, positions.iter(), &frequencies, F32).ok().filter(|_| !frequencies.is_empty());
    let (tokens, values) = case.uniform(&[places.len(), (group + 2) * heads * features], Bf16, -1.0, 1.0);
    let before = cache.clone();
    let queries = cache.store(&tokens, &positions, rotation.as_ref()).unwrap();
    let attended = cache.attend(&queries, &positions).unwrap();

    let values = by_head(&values, features);
    let (rotated, size) = turned(&values, &places, &frequencies);
    let query_heads = 0..group * heads;
    let error = part(&size, 0, query_heads.clone()) * 2.0 * OPERAND;
    assert_close(&queries.split_heads(group * heads).unwrap(), &part(&rotated, 0, query_heads), &error);

    let place = |sequence: usize, position: usize| {
        (pages.map_or(sequence, |pages| pages[sequence][position / rows] as usize), position % rows)
    };
    let tokens: Vec<_> =
        ranges.iter().enumerate().flat_map(|(i, range)| range.clone().map(move |at| (i, at))).collect();
    let step = if cache.keys().format() == Bfp8 { 0.03 } else { 0.01 };
    let halves =
        [(before.keys(), cache.keys(), &rotated, group), (before.values(), cache.values(), &values, group + 1)];
    let [keys, stored_values] = halves.map(|(old, new, source, first)| {
        let (mut old, new) = (read(old), read(new));
        for (token, &(sequence, position)) in tokens.iter().enumerate() {
            let (page, row) = place(sequence, position);
            for (head, feature) in (0..heads).flat_map(|head| (0..features).map(move |feature| (head, feature))) {
                let got = new[[page, head, row, feature]];
                assert!((got - source[[first * heads + head, token, feature]]).abs() < step);
                old[[page, head, row, feature]] = got;
            }
        }
        assert!(old == new, "another row has changed");
        new
    });

    let queries = by_head(&read(&queries), features);
    let attended = attended.split_heads(group * heads).unwrap();
    let served: Vec<_> = (0..heads * group).map(|head| head / group).collect();
    for (token, &(sequence, position)) in tokens.iter().enumerate().filter(|(token, _)| token % 7 < 3) {
        let seen = |all: &Exact| {
            let places = (0..=position).map(|earlier| place(sequence, earlier));
            let rows: Vec<_> = places.map(|(page, row)| all.slice(ndarray::s![page, .., row..=row, ..])).collect();
            concatenate(Axis(1), &rows).unwrap().into_dyn().select(Axis(0), &served)
        };
        let (expected, error) = attend(&part(&queries, 1, token..token + 1), &seen(&keys), &seen(&stored_values));
        assert_close(&attended.slice(1, token..=token).unwrap(), &expected, &error);
    }
}

#[test]
fn a_cache_follows_its_sequences() {
    cases(12, |case| {
        let (heads, group, features) = (case.rng.usize(1..=2), case.rng.usize(1..=3), case.pick(&[32, 64, 64]));
        let mut numbers: Vec<u32> = (0..9).collect();
        case.rng.shuffle(&mut numbers);
        let pages: Option<Vec<_>> = case.rng.bool().then(|| numbers.chunks(3).map(<[u32]>::to_vec).collect());
        let shape = if pages.is_some() { [9, heads, 32, features] } else { [3, heads, 90, features] };
        let mut cache = KvCache::new(&case.context.clone(), shape, case.pick(&[Bf16, Bf16, Bfp8, F32])).unwrap();
        let mut ends = [0; 3];
        for lengths in [[case.rng.usize(1..70), 0, 31], [1, 1, 1], [0, 5, 2], [1, 1, 1]] {
            let ranges: Vec<_> = ends.iter().zip(lengths).map(|(&end, len)| end..end + len).collect();
            step(case, &mut cache, group, &ranges, pages.as_deref());
            ends = std::array::from_fn(|sequence| ranges[sequence].end);
        }
    });
}

#[test]
fn long_and_short_sequences_share_a_step() {
    cases(2, |case| {
        let mut cache = KvCache::new(&case.context, [2, 1, 700, 64], Bf16).unwrap();
        step(case, &mut cache, 1, &[0..0, 300..600], None);
        step(case, &mut cache, 2, &[0..1, 600..601], None);
    });
}

#[test]
fn one_row_enters_a_block_cache_in_one_launch() {
    cases(4, |case| {
        let format = case.pick(&[Bfp8, tt_ops::DataFormat::Bfp4]);
        let (mut cache, mut expected) = case.uniform(&[2, 70, 48], format, -2.0, 2.0);
        let (position, count) = (case.rng.usize(..66), case.pick(&[1, 4]));
        let (rows, values) = case.uniform(&[2, count, 48], format, -9.0, 9.0);
        let rows = rows.to(Bf16).unwrap();
        case.context.take_profile();
        cache.update_cache(position, &rows).unwrap();
        assert_eq!(case.context.take_profile().operations().iter().map(|time| time.launches).sum::<u64>(), 1);
        expected.slice_axis_mut(Axis(1), Slice::from(position..position + count)).assign(&values);
        assert_eq!(read(&cache), expected);
    });
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let context = Context::open(Board::N150).unwrap();
    let ones = |shape: [usize; 2]| Tensor::from_slice(&context, &vec![1.0; shape[0] * shape[1]], shape, Bf16).unwrap();
    let mut cache = KvCache::new(&context, [2, 1, 32, 32], Bf16).unwrap();
    let pair = || Positions::new([0..1, 0..1]);
    let rotation = Rotation::new(&context, 0..3, &[1.0], Bf16).unwrap();
    for (tokens, positions, rotation, cause) in [
        ([3, 96], pair(), None, "for 2 positions"),
        ([2, 64], pair(), None, "keys and values"),
        ([2, 96], Positions::new([0..1, 32..33]), None, "room for 32"),
        ([3, 96], Positions::new([0..1, 0..1, 0..1]), None, "3 sequences"),
        ([2, 96], pair().paged(&context, &[[0], [2]]).unwrap(), None, "page 2"),
        ([2, 96], pair().paged(&context, &[[1], [1]]).unwrap(), None, "two tokens"),
        ([2, 96], pair(), Some(&rotation), "2 tokens"),
    ] {
        let error = cache.store(&ones(tokens), &positions, rotation).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(read(cache.values()).iter().all(|value| *value == 0.0));
    assert!(KvCache::new(&context, [1, 1, 8, 80], Bf16).unwrap_err().to_string().contains("multiple of 32"));
    assert!(ones([3, 1]).rotary(&rotation).unwrap_err().to_string().contains("1 pairs"));
}
