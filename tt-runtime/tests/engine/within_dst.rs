//! The operations that move elements within DST: their results, their garbage, and their wrong uses.

use tt_kernel::prelude::*;
use tt_runtime::{Board, Code, Device, Result, Sharding};

const CORE: Core = Core::new(0, 0);

fn on_core() -> Sharding {
    Sharding::height(Cores::from(CORE))
}

#[device]
#[derive(Clone, Copy, Debug)]
enum Case {
    Sort,
    Pairs,
    Transpose,
    CopySlot,
    BroadcastRow,
    BroadcastColumn,
    RowMinima,
    ColumnMinima,
    FirstColumn,
    LoadedMaximum,
    CopiedMaximum,
    SortedMaximum,
    SortIntegers,
    SortMixedIndices,
    SortReduction,
    TransposeBlank,
    CopyReduction,
    TwoMinima,
    IntegerMinima,
}

#[vector]
fn difference(a: f32, b: f32) -> f32 {
    a - b
}

/// Packs slot 0 after `case`. Slots 0 and 1 start as the tiles of `x`.
#[compute]
fn apply<A: Accumulator>(
    mut regs: DstRegs<A>,
    x: Shard<Input<Bf16>>,
    indices: Shard<Input<U16>>,
    ones: Shard<Input<Bf16>>,
    mut y: Shard<Output<Bf16>>,
    case: Case,
) {
    let dst = regs.acquire();
    for half in 0..2 {
        dst[half].copy(&x[half]);
        dst[2 + half].copy(&indices[0]);
    }
    match case {
        Case::Sort => dst.sort_columns(false),
        Case::Pairs => dst.compare_and_swap(),
        Case::Transpose => dst[0].transpose_slot(),
        Case::CopySlot => dst[0].copy_slot(&dst[1]),
        Case::BroadcastRow => dst[0].copy_bcast_row(&x[1]),
        Case::BroadcastColumn => dst[0].copy_bcast_col(&x[1]),
        Case::RowMinima => dst[0].reduce_min_row(),
        Case::ColumnMinima => dst[0].reduce_min_col(),
        Case::FirstColumn => dst.call_vector_col(difference, (&dst[0], &dst[1]), &dst[0]),
        Case::LoadedMaximum => {
            dst[0].copy_bcast_scalar(&x[1]);
            dst[0].reduce_max_scalar(&x[0], &ones[0]);
        }
        Case::CopiedMaximum => dst[0].reduce_max_scalar(&x[0], &ones[0]),
        Case::SortedMaximum => {
            dst[0].copy_bcast_scalar(&x[1]);
            dst.compare_and_swap();
            dst[0].reduce_max_scalar(&x[0], &ones[0]);
        }
        Case::SortIntegers => {
            dst[1].copy_slot(&dst[2]);
            dst.sort_columns(true);
        }
        Case::SortMixedIndices => {
            dst[3].copy_slot(&dst[0]);
            dst.compare_and_swap();
        }
        Case::SortReduction => {
            dst[1].reduce_min_col();
            dst.sort_columns(true);
        }
        Case::TransposeBlank => dst[4].transpose_slot(),
        Case::CopyReduction => {
            dst[1].reduce_min_row();
            dst[0].copy_slot(&dst[1]);
        }
        Case::TwoMinima => {
            dst[0].reduce_min_row();
            dst[0].reduce_min_col();
        }
        Case::IntegerMinima => dst[2].reduce_min_row(),
    }
    let dst = dst.commit();
    dst[0].pack(&mut y[0]);
    dst.release();
}

/// The element of `x`, whose tiles are two matrices.
fn element(tile: usize, row: usize, column: usize) -> f32 {
    ((tile * 89 + row * 37 + column * 11) % 251) as f32 - 125.0
}

/// Gives `x` the size `from`, and `y` the size `to`. The rest of their tiles is padding.
fn run<A: Accumulator>(case: Case, from: [usize; 2], to: [usize; 2]) -> Result<Vec<f32>> {
    let device = Device::open(Board::N150)?;
    let [rows, columns] = from;
    let values = (0..2 * rows * columns).map(|at| element(at / columns / rows, at / columns % rows, at % columns));
    let x = &device.upload_to(&values.collect::<Vec<_>>(), [2, rows, columns], on_core())?;
    let indices = &device.upload_to(&[0; 1024], [32, 32], on_core())?;
    let ones = &device.upload_to(&[1.0; 1024], [32, 32], on_core())?;
    let mut y = device.alloc_in(to, on_core())?;
    device.run(apply { x, indices, ones, y: &mut y, case }.on::<A>(CORE))?;
    device.download(&y)
}

fn least(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(f32::INFINITY, f32::min)
}

fn sorted(row: usize, column: usize) -> f32 {
    let mut values: Vec<_> = (0..64).map(|row| element(row / 32, row % 32, column)).collect();
    values.sort_by(f32::total_cmp);
    values[row]
}

/// A case, a size of `x`, the largest size of `y` that its padding does not reach, one that it does, and the result.
type Reach = (Case, [usize; 2], [usize; 2], [usize; 2], fn(usize, usize) -> f32);

#[test]
fn results_are_right_as_far_as_no_padding_reaches_them() {
    let rows: [Reach; 9] = [
        (Case::FirstColumn, [9, 1], [9, 1], [10, 1], |row, _| element(0, row, 0) - element(1, row, 0)),
        (Case::Sort, [32, 20], [32, 20], [1, 21], sorted),
        (Case::Pairs, [9, 20], [9, 20], [10, 1], |row, column| element(0, row, column).max(element(1, row, column))),
        (Case::Transpose, [9, 20], [20, 9], [9, 20], |row, column| element(0, column, row)),
        (Case::CopySlot, [9, 20], [9, 20], [9, 21], |row, column| element(1, row, column)),
        (Case::BroadcastRow, [1, 20], [32, 20], [1, 21], |_, column| element(1, 0, column)),
        (Case::BroadcastColumn, [9, 1], [9, 32], [10, 1], |row, _| element(1, row, 0)),
        (Case::RowMinima, [9, 32], [9, 1], [10, 1], |row, _| least((0..32).map(|column| element(0, row, column)))),
        (Case::ColumnMinima, [32, 20], [1, 20], [1, 21], |_, column| least((0..32).map(|row| element(0, row, column)))),
    ];
    for (case, from, clean, spoiled, result) in rows {
        let expected: Vec<_> = (0..clean[0] * clean[1]).map(|at| result(at / clean[1], at % clean[1])).collect();
        assert_eq!(run::<Acc16>(case, from, clean).unwrap(), expected, "{case:?}");
        assert_eq!(run::<Acc16>(case, from, spoiled).unwrap_err().code(), Code::PaddingDependence, "{case:?}");
    }
}

#[test]
fn one_row_of_padding_spoils_every_result_of_its_column() {
    for case in [Case::Sort, Case::ColumnMinima] {
        assert_eq!(run::<Acc16>(case, [31, 32], [1, 1]).unwrap_err().code(), Code::PaddingDependence, "{case:?}");
    }
}

#[test]
fn what_the_packer_lets_through_beside_a_minimum_is_garbage() {
    run::<Acc16>(Case::RowMinima, [32, 32], [32, 16]).unwrap();
    let error = run::<Acc16>(Case::RowMinima, [32, 32], [32, 17]).unwrap_err();
    assert!(error.to_string().contains("what a minimum left beside its results"), "{error}");
}

#[test]
fn a_function_of_the_first_column_leaves_garbage_beside_it() {
    let error = run::<Acc16>(Case::FirstColumn, [32, 32], [32, 2]).unwrap_err();
    assert!(error.to_string().contains("what `call_vector_col` left beside column 0"), "{error}");
}

#[test]
fn a_maximum_goes_on_from_one_that_is_broadcast() {
    assert_eq!(run::<Acc16>(Case::LoadedMaximum, [32, 32], [1, 1]).unwrap(), [125.0]);
}

#[test]
fn wrong_uses_are_refused_with_their_cause() {
    let narrow = [
        (Case::SortIntegers, "`sort_columns` compares floats, and slot 1 holds u16 integers"),
        (Case::SortMixedIndices, "would mix the u16 integers of slot 2 with the floats of slot 3"),
        (Case::SortReduction, "`sort_columns` reads all of a slot that holds a reduction"),
        (Case::TransposeBlank, "`transpose_slot` reads a slot that nothing has written"),
        (Case::CopyReduction, "`copy_slot` reads all of a slot that holds a reduction"),
        (Case::TwoMinima, "`reduce_min_col` reads all of a slot that holds a reduction"),
        (Case::CopiedMaximum, "load the maximum so far with `copy_bcast_scalar`"),
        (Case::SortedMaximum, "load the maximum so far with `copy_bcast_scalar`"),
        (Case::IntegerMinima, "`reduce_min_row` computes with floats"),
    ];
    let narrow = narrow.map(|(case, cause)| (run::<Acc16>(case, [32, 32], [1, 1]), cause));
    let wide = (run::<Acc32>(Case::BroadcastRow, [32, 32], [1, 1]), "which spoils a 32-bit DST");
    for (outcome, cause) in narrow.into_iter().chain([wide]) {
        let error = outcome.unwrap_err();
        assert!(error.code() == Code::UnsupportedMath && error.to_string().contains(cause), "{error}");
    }
}

#[compute]
fn to_rows<S: DstSync>(
    mut regs: DstRegs<Acc16, S>,
    x: Shard<Input<Bf16>>,
    mut y: Shard<Output<Row<Bf16>>>,
    reduces: bool,
) {
    let dst = regs.acquire();
    dst[0].copy(&x[0]);
    dst[1].copy(&x[1]);
    if reduces {
        dst[1].reduce_min_row();
    }
    let dst = dst.commit();
    dst.pack_rows(&mut y);
    dst.release();
}

/// Packs a matrix of 32 rows and `columns` columns to rows of the size `to`.
fn pack_rows<S: DstSync>(columns: usize, to: [usize; 2], reduces: bool) -> Result<Vec<f32>> {
    let device = Device::open(Board::N150)?;
    let values: Vec<_> = (0..32 * columns).map(|at| element(0, at / columns, at % columns)).collect();
    let x = &device.upload_to(&values, [32, columns], on_core())?;
    let mut y = device.alloc_in(to, on_core())?;
    device.run(to_rows { x, y: &mut y, reduces }.on::<S>(CORE))?;
    device.download(&y)
}

#[test]
fn slots_are_packed_side_by_side_to_rows() {
    // The third slot is as `acquire` left it.
    let expected = (0..32 * 96).map(|at| if at % 96 < 64 { element(0, at / 96, at % 96) } else { 0.0 });
    assert_eq!(pack_rows::<HalfSync>(64, [32, 96], false).unwrap(), expected.collect::<Vec<_>>());

    let wrong = [
        (pack_rows::<HalfSync>(63, [32, 64], false), "the padding of `x`"),
        (pack_rows::<HalfSync>(64, [31, 64], false), "is given 31 rows of 64 elements"),
        (pack_rows::<HalfSync>(64, [32, 48], false), "is given 32 rows of 48 elements"),
        (pack_rows::<HalfSync>(64, [32, 64], true), "holds a reduction"),
        (pack_rows::<HalfSync>(64, [32, 288], false), "DST"),
        (pack_rows::<FullSync>(64, [32, 288], false), "takes at most 8"),
    ];
    for (outcome, cause) in wrong {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// The mean and the variance of each element over the tiles of `x`.
#[compute]
fn moments(mut regs: DstRegs<Acc32>, x: Shard<Input<F32>>, mut y: Shard<Output<F32>>) {
    let dst = regs.acquire();
    dst[0].fill(0.0);
    dst[1].fill(0.0);
    for tile in 0..x.len() {
        dst[2].copy_direct(&x[tile]);
        let weight = 1.0 / (tile + 1) as f32;
        dst.call_vector(vector::library::welford, (&dst[2], &dst[0], &dst[1], weight), (&dst[0], &dst[1]));
    }
    dst[1].mul_scalar(1.0 / x.len() as f32);
    let dst = dst.commit();
    dst[0].pack(&mut y[0]);
    dst[1].pack(&mut y[1]);
    dst.release();
}

#[test]
fn welford_finds_a_small_variance_about_a_large_mean() -> Result<()> {
    const TILES: usize = 20;
    let device = Device::open(Board::P150)?;
    // The squares of these are near 2^24, where a sum of them in `f32` has no digit of the variance left.
    let sample = |tile, at: usize| 4096.0 + element(tile, at / 32, at % 32) / 128.0;
    let values: Vec<_> = (0..TILES * 1024).map(|at| sample(at / 1024, at % 1024)).collect();
    let x = &device.upload_to(&values, [32 * TILES, 32], on_core())?;
    let mut y = device.alloc_in([64, 32], on_core())?;
    device.run(moments { x, y: &mut y }.on(CORE))?;

    let results = device.download(&y)?;
    for at in 0..1024 {
        let samples = || (0..TILES).map(|tile| f64::from(sample(tile, at)));
        let mean = samples().sum::<f64>() / TILES as f64;
        let variance = samples().map(|x| (x - mean).powi(2)).sum::<f64>() / TILES as f64;
        assert!((f64::from(results[at]) - mean).abs() < 0.002, "the mean of element {at}");
        assert!((f64::from(results[1024 + at]) / variance - 1.0).abs() < 0.005, "the variance of element {at}");
    }
    Ok(())
}
