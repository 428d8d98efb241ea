//! Creating, converting and dropping tensors.

use ndarray::array;
use tt_ops::DataFormat::{self, *};
use tt_ops::{Board, Context, Layout, Placement, Tensor};

use crate::harness::{Exact, assert_close, assert_moved, cases, read};

#[test]
fn layouts_and_placements_convert_without_loss() {
    cases(80, |case| {
        let (shape, format) = (case.shape(0..=4), case.pick(DataFormat::ALL));
        let (x, values) = case.any(&shape, format);
        let storage = case.storage(format);
        let y = x.to(storage).unwrap();
        assert_eq!(y.storage(), Tensor::zeros(&case.context, &shape, storage).unwrap().storage());
        assert_eq!(read(&y), values);
    });
}

#[test]
fn rows_longer_than_a_piece_convert() {
    cases(8, |case| {
        let (shape, format) = ([2, case.rng.usize(2000..9000)], case.pick(&[Bf16, F32]));
        let (x, values) = case.any(&shape, format);
        let y = x.to(case.storage(format).row_major()).unwrap();
        assert_moved(&y.to_layout(Layout::Tile).unwrap(), &values);
    });
}

#[test]
fn every_format_converts_to_every_other() {
    cases(2, |case| {
        for (&from, &to) in DataFormat::ALL.iter().flat_map(|from| DataFormat::ALL.iter().map(move |to| (from, to))) {
            let signed = ![from, to].iter().any(|format| matches!(format, U32 | U16));
            let shape = [case.side(40), case.side(40)];
            let (x, values) = case.uniform(&shape, from, if signed { -900.0 } else { 0.0 }, 900.0);
            let expected = match to {
                U16 => values.round(),
                I32 | U32 => values.mapv(f64::trunc),
                _ => values,
            };
            let y = x.to(case.storage(to)).unwrap();
            assert_eq!(y.format(), to);
            assert_close(&y, &expected, &Exact::zeros(vec![]));
        }
    });
}

#[test]
fn arrays_of_any_strides_round_trip() {
    let context = Context::open(Board::N150).unwrap();
    let array = array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let tensor = Tensor::from_ndarray(&context, &array.t(), Bf16).unwrap();
    assert_eq!(tensor.to_ndarray::<f32>().unwrap(), array.t().into_dyn());
}

#[test]
fn memory_is_freed_with_the_last_clone() {
    let context = Context::open(Board::N150).unwrap();
    let free = || (context.device().free_dram_bytes(), context.device().l1_for_buffers());
    let before = free();
    let x = Tensor::zeros(&context, [70, 70], Bf16).unwrap();
    let y = x.matmul(&x).unwrap().to_placement(Placement::L1).unwrap().reshape([35, 140]).unwrap();
    let copy = y.clone();
    drop((x, y));
    assert_eq!(free().0, before.0);
    assert_ne!(free().1, before.1);
    drop(copy);
    assert_eq!(free(), before);
}

#[test]
fn a_cached_program_takes_new_arguments() {
    let context = Context::open(Board::N150).unwrap();
    let mut kept = Vec::new();
    for number in [2.0, 3.0, 5.0] {
        let x = Tensor::from_slice(&context, &[number], [1, 1], Bf16).unwrap();
        assert_eq!((x.matmul(&x).unwrap() + number).unwrap().to_vec::<f32>().unwrap(), [number * number + number]);
        kept.push(x);
    }
    let profile = context.take_profile();
    assert!(profile.operations().iter().all(|operation| operation.launches == 3 && operation.cycles > 0), "{profile}");
    assert_eq!((profile.operations().len(), context.take_profile().operations().len()), (2, 0));
}
