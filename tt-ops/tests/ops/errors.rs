//! Requests that cannot be met give an error that names the cause.

use std::fmt::Debug;
use std::ops::Bound;

use tt_ops::DataFormat::*;
use tt_ops::{Attention, Board, Code, Context, Conv2d, Matmul, Pad, Placement, Plan, Result, Sharing, Storage, Tensor};

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, code: Code, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == code && error.to_string().contains(cause), "{error}");
}

fn zeros(context: &Context, shape: &[usize]) -> Tensor {
    Tensor::zeros(context, shape, Bf16).unwrap()
}

#[test]
fn wrong_shapes() {
    let context = Context::open(Board::N150).unwrap();
    let [x, y, row, image] = [&[3, 4][..], &[5, 6], &[5], &[1, 2, 2, 4]].map(|shape| zeros(&context, shape));
    let conv = |shape| Conv2d::new(&zeros(&context, shape)).unwrap();
    let refusals = [
        (&x + &y, "[3, 4] and [5, 6] do not broadcast"),
        (x.matmul(&y), "4 and 5"),
        (zeros(&context, &[2, 1, 1]).matmul(&zeros(&context, &[3, 1, 1])), "leading dimensions"),
        (zeros(&context, &[]).matmul(&x), "takes [.., inner]"),
        (x.linear(&x, Some(&row), None), "bias of `matmul` has shape [5]"),
        (x.sum([2]), "axis 2"),
        (x.max([1, -1]), "twice"),
        (x.softmax(isize::MIN), "axis -"),
        (x.masked_softmax(-1, &row), "mask has shape [5]"),
        (x.layer_norm(Some(&row), None, 0.1), "shape [4]"),
        (x.reshape([5, usize::MAX]), "product is 12"),
        (x.permute([0, 0]), "each of its 2 axes once"),
        (x.slice(1, 2..=usize::MAX), "within 0..4"),
        (x.slice(0, (Bound::Included(2), Bound::Excluded(1))), "goes upward"),
        (x.strided_slice(0, .., 0), "step of a slice is 0"),
        (x.pad([[1, 1]], Pad::Edge), "one pair for each axis"),
        (x.broadcast_to([3, 8]), "does not broadcast to [3, 8]"),
        (Tensor::concat(&[], 0), "no tensor"),
        (Tensor::concat(&[&x, &y], 0), "only along axis 0"),
        (x.split_heads(0), "4 features into 0 heads"),
        (x.join_heads(), "heads, tokens, features"),
        (row.embedding(&x), "[rows, features]"),
        (Attention::new(&x, &y, &y).run(), "same last dimension"),
        (Attention::new(&x, &x, &y).run(), "key and value"),
        (Attention::new(&x, &x, &x).key_count(4).run(), "1 to 3"),
        (Attention::new(&x, &x, &x).key_count(2).causal().run(), "2 for 3"),
        (Attention::new(&x, &x, &x).mask(&x).run(), "broadcast to [3, 3]"),
        (conv(&[1, 3, 1, 1]).run(&image), "3 channels"),
        (conv(&[1, 4, 3, 1]).run(&image), "spans 3 rows"),
        (conv(&[1, 4, 1, 1]).stride([1, 0]).run(&image), "at least 1"),
        (conv(&[1, 4, 1, 1]).padding([usize::MAX, 0]).run(&image), "2^31"),
        (Tensor::from_slice(&context, &[1.0], [0, 3], Bf16), "has no elements"),
        (Tensor::from_slice(&context, &[1.0], [2], Bf16), "the data has 1"),
    ];
    refusals.into_iter().for_each(|(result, cause)| assert_refused(result, Code::Shape, cause));
    assert_refused(x.clone().update_cache(1, &x), Code::Shape, "rows 1..4 of a cache that has 3");
}

#[test]
fn wrong_formats_and_values() {
    let context = Context::open(Board::P150).unwrap();
    let (x, ids) = (zeros(&context, &[3, 4]), Tensor::from_slice(&context, &[0, 3, -1], [3], I32).unwrap());
    assert_refused(ids.exp(), Code::FormatMismatch, "is given i32");
    assert_refused(ids.pad([[1, 0]], Pad::Constant(0.5)), Code::FormatMismatch, "0.5, which i32 cannot hold");
    assert_refused(x.embedding(&x), Code::FormatMismatch, "ids of `embedding` are bf16");
    assert_refused(x.to(Storage::new(Bfp8).row_major()), Code::FormatMismatch, "cannot be row-major");
    assert_refused(Tensor::concat(&[&x, &x.to_format(F32).unwrap()], 0), Code::FormatMismatch, "bf16 and f32");
    assert_refused(ids.to_vec::<f32>(), Code::FormatMismatch, "are integers");
    assert_refused(ids.to_vec::<u32>(), Code::FormatMismatch, "element 2 is -1");
    assert_refused(x.embedding(&ids.slice(0, ..2).unwrap()), Code::Assertion, "id number 1 is 3, and the table has 3");
    assert_refused(&x + zeros(&Context::open(Board::P150).unwrap(), &[1]), Code::ForeignTensor, "another device");
    assert_eq!(x.exp().unwrap().to_vec::<f32>().unwrap(), [1.0; 12]);
}

#[test]
fn an_operand_of_another_device_is_named() {
    let [here, there] = [(); 2].map(|()| Context::open(Board::N150).unwrap());
    let [x, other] = [&here, &there].map(|context| zeros(context, &[4, 4]));
    let (row, ids) = (zeros(&there, &[4]), Tensor::zeros(&there, [4, 4], I32).unwrap());
    let layer = Conv2d::new(&zeros(&here, &[4, 4, 1, 1])).unwrap();
    let refusals = [
        (&x + &other, "the second operand of `"),
        (x.select(&x, &other), "the third operand of `select`"),
        (x.matmul(&other), "the right operand of `matmul`, Tensor([4, 4], bf16"),
        (tt_ops::Linear::new(&x, &x).residual(&other).run(), "the residual of `linear`"),
        (x.layer_norm(None, Some(&row), 0.1), "the bias of `layer_norm`"),
        (x.batch_norm(1, &row, &row, None, None, 0.1), "the mean of `batch_norm`"),
        (x.masked_softmax(-1, &row), "the mask of `softmax`"),
        (Attention::new(&x, &x, &other).run(), "the value of `attention`"),
        (layer.run(&zeros(&there, &[1, 2, 2, 4])), "the input of `conv2d`"),
        (x.embedding(&ids), "ids of `embedding`"),
        (x.gather(0, &ids), "indices of `gather`"),
        (x.index_select(0, &ids), "indices of `index_select`"),
        (Tensor::concat(&[&x, &other], 0), "the part of `concat`"),
    ];
    for (result, cause) in refusals {
        assert_refused(result, Code::ForeignTensor, cause);
    }
}

#[test]
fn what_does_not_fit() {
    let context = Context::open(Board::N150).unwrap();
    assert_refused(Tensor::zeros(&context, [1 << 20, 1 << 20], Bf16), Code::OutOfMemory, "DRAM");
    assert_refused(
        Tensor::zeros(&context, [8192, 8192], Storage::new(F32).placed(Placement::L1)),
        Code::OutOfMemory,
        "L1",
    );
    assert_refused(zeros(&context, &[2]).pad([[1 << 50, 0]], Pad::Wrap), Code::OutOfMemory, "larger than");
    let x = zeros(&context, &[640, 640]);
    let plan = Plan::new(Sharing::Both, [2, 2]);
    let run = |plan| Matmul::new(&x, &x).plan(plan).run();
    assert_refused(run(Plan::new(Sharing::Both, [9, 2])), Code::Launch, "8 rows and 8 columns");
    assert_refused(run(Plan::new(Sharing::None, [u32::MAX; 2])), Code::Launch, "64 cores");
    assert_refused(run(Plan::new(Sharing::Left, [2, 2])), Code::Launch, "one row");
    assert_refused(run(plan.with_block([1, 0, 1])), Code::Launch, "at least 1");
    assert_refused(run(plan.with_block([1, 21, 1])), Code::Launch, "[20, 20, 20]");
    assert_refused(run(plan.with_sub_block([2, 3])), Code::Launch, "4 tiles");
    assert_refused(run(plan.with_parts(6)), Code::Launch, "leaves none empty");
    assert_refused(run(plan.with_block([20; 3])), Code::L1Budget, "bytes of L1");
}
