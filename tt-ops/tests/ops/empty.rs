//! Tensors without elements pass through operations as in NumPy and PyTorch.

use tt_ops::DataFormat::{Bf16, Bfp8, F32, I32, U32};
use tt_ops::{Activation, Board, Code, Context, Layout, Pad, Result, Rotation, SafeTensors, Sampling, Storage, Tensor};
use tt_ops::{Attention, Conv2d, Interpolation, Linear, Pool2d};

use crate::errors::assert_refused;

#[test]
fn an_empty_result_has_its_shape_and_launches_nothing() {
    let context = Context::open(Board::N150).unwrap();
    let zeros = |shape: &[usize]| Tensor::zeros(&context, shape, Bf16).unwrap();
    let (x, row, table) = (zeros(&[0, 64]), zeros(&[64]), zeros(&[5, 64]));
    let no_ids = Tensor::zeros(&context, [0], U32).unwrap();
    let rotation = Rotation::new(&context, [], &Rotation::frequencies(64, 1e4), Bf16).unwrap();
    let (images, filters) = (zeros(&[0, 4, 4, 64]), Conv2d::new(&zeros(&[2, 64, 2, 2])).unwrap());
    let results: [(Result<Tensor>, &[usize]); 38] = [
        (x.gelu(), &[0, 64]),
        (&x * &row, &[0, 64]),
        (zeros(&[0, 1]) + &row, &[0, 64]),
        (x.select(&row, &x), &[0, 64]),
        (x.to(Storage::new(I32).row_major()), &[0, 64]),
        (x.to_format(Bfp8).and_then(|x| x.to_layout(Layout::RowMajor)), &[0, 64]),
        (x.reshape([7, 0]), &[7, 0]),
        (x.transpose(0, 1), &[64, 0]),
        (x.slice(1, 3..9), &[0, 6]),
        (table.slice(1, 64..), &[5, 0]),
        (table.strided_slice(0, ..0, -1), &[0, 64]),
        (Tensor::concat(&[&x, &x], 1), &[0, 128]),
        (x.split_heads(2).and_then(|x| x.join_heads()), &[0, 64]),
        (x.pad([[0, 0], [1, 2]], Pad::Reflect), &[0, 67]),
        (table.repeat([0, 2]), &[0, 128]),
        (row.broadcast_to([0, 64]), &[0, 64]),
        (x.sum([1]), &[0, 1]),
        (x.max([1]), &[0, 1]),
        (x.variance([1], 1), &[0, 1]),
        (x.cumsum(0), &[0, 64]),
        (table.index_select(0, &no_ids), &[0, 64]),
        (table.embedding(&no_ids), &[0, 64]),
        (x.masked_softmax(-1, &row), &[0, 64]),
        (x.layer_norm(Some(&row), None, 1e-5), &[0, 64]),
        (x.glu(Activation::Silu), &[0, 32]),
        (x.rotary(&rotation), &[0, 64]),
        (x.argmax(1), &[0, 1]),
        (x.top_k(3, 1).map(|(values, _)| values), &[0, 3]),
        (x.sample(Sampling::new(0)), &[0, 1]),
        (x.linear(&table, None, None), &[0, 5]),
        (Linear::new(&x, &table).gated(&table).run(), &[0, 5]),
        (zeros(&[0, 3, 64]).matmul(&row), &[0, 3]),
        (Attention::new(&x, &table, &table).run(), &[0, 64]),
        (filters.run(&images), &[0, 3, 3, 2]),
        (Pool2d::new([2, 2]).max(&images), &[0, 2, 2, 64]),
        (images.upsample([8, 9], Interpolation::Nearest), &[0, 8, 9, 64]),
        (images.group_norm(-1, 2, None, None, 1e-5), &[0, 4, 4, 64]),
        (x.rms_norm(None, 1e-5), &[0, 64]),
    ];
    for (index, (result, shape)) in results.into_iter().enumerate() {
        let result = result.unwrap_or_else(|error| panic!("number {index}: {error}"));
        assert_eq!((result.shape(), result.is_empty(), result.pages()), (shape, true, 0), "number {index}");
    }
    assert!(context.take_profile().operations().is_empty());
}

#[test]
fn an_empty_operand_can_give_elements() {
    let context = Context::open(Board::P150).unwrap();
    let nothing = Tensor::from_slice::<f32>(&context, &[], [2, 0], F32).unwrap();
    let mut x = Tensor::from_slice(&context, &[1.0, 2.0], [2, 1], F32).unwrap();
    let elements = |result: Result<Tensor>| result.unwrap().to_vec::<f32>().unwrap();
    assert_eq!(elements(nothing.sum([1])), [0.0; 2]);
    assert!(elements(nothing.mean([1])).iter().chain(&elements(nothing.variance([1], 0))).all(|mean| mean.is_nan()));
    assert_eq!(elements(nothing.pad([[0, 0], [1, 0]], Pad::Constant(7.0))), [7.0; 2]);
    assert_eq!(elements(Tensor::concat(&[&nothing, &x, &nothing], 1)), [1.0, 2.0]);
    assert_eq!(elements(x.scatter(1, &nothing.to_format(I32).unwrap(), &nothing)), [1.0, 2.0]);
    let bias = x.reshape([2]).unwrap();
    assert_eq!(elements(nothing.linear(&nothing, Some(&bias), None)), [1.0, 2.0, 1.0, 2.0]);
    assert_eq!(nothing.batch_norm(0, &bias, &bias, None, None, 0.0).unwrap().shape(), [2, 0]);
    x.update_cache(2, &nothing.reshape([0, 1]).unwrap()).unwrap();

    assert_refused(nothing.max([1]), Code::Shape, "has no elements");
    assert_refused(nothing.argmax(1), Code::Shape, "of the 0 elements");
    assert_refused(nothing.pad([[0, 0], [1, 0]], Pad::Edge), Code::Shape, "it has none");
    assert_refused(nothing.tiles(), Code::Shape, "has no elements");
    assert_refused(Tensor::zeros(&context, [0, usize::MAX, 2], F32), Code::OutOfMemory, "larger than");
}

#[test]
fn empty_tensors_pass_through_files() {
    let context = Context::open(Board::N150).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x");
    for format in [Bf16, I32] {
        let x = Tensor::zeros(&context, [3, 0], format).unwrap();
        x.save_npy(&path).unwrap();
        assert_eq!(Tensor::load_npy(&context, &path, format).unwrap().shape(), [3, 0]);
        SafeTensors::save(&path, [("x", &x)]).unwrap();
        let loaded = SafeTensors::open(&path).unwrap().load(&context, "x", format).unwrap();
        assert_eq!((loaded.shape(), loaded.format()), (&[3, 0][..], format));
    }
}
