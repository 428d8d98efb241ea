//! Arguments at the ends of their ranges.

use tt_ops::DataFormat::{Bf16, Bfp8, F32, I32, U16};
use tt_ops::{Attention, Board, Code, Context, Cores, KvCache, Pad, Pool2d, Positions, Rotation, Sampling};
use tt_ops::{Sharding, Storage, Tensor};

use crate::errors::assert_refused;

fn context() -> Context {
    Context::open(Board::N150.with_grid(2, 2).unwrap()).unwrap()
}

#[test]
fn a_wide_pad_takes_few_launches() {
    let context = context();
    let x = Tensor::from_slice(&context, &[0, 1, 2, 10, 11, 12], [2, 3], I32).unwrap();
    for (with, period) in [(Pad::Wrap, &[0, 1, 2][..]), (Pad::Reflect, &[0, 1, 2, 1])] {
        for before in [0, 101] {
            let padded = x.pad([[0, 0], [before, 200]], with).unwrap();
            let row = (0..before + 203).map(|at| period[(at + 120 - before) % period.len()]);
            let expected: Vec<i32> = row.clone().chain(row.map(|value| value + 10)).collect();
            assert_eq!(padded.to_vec::<i32>().unwrap(), expected);
            assert!(context.take_profile().launches().len() < 16);
        }
        assert_eq!(x.pad([[0, 0], [0, 1 << 40]], with).unwrap_err().code(), Code::OutOfMemory);
    }
}

#[test]
fn absurd_sizes_are_errors() {
    let context = context();
    let zeros = |shape: &[usize]| Tensor::zeros(&context, shape, Bf16).unwrap();
    assert_refused(zeros(&[3, 0]).split_heads(usize::MAX), Code::OutOfMemory, "larger than");
    assert_refused(Rotation::new(&context, 0..usize::MAX, &[1.0], Bf16), Code::OutOfMemory, "too little memory");
    let pool = Pool2d::new([1, 1]).stride([2, 2]).ceil_mode();
    assert_refused(pool.max(&zeros(&[1, 0, 3, 2])), Code::Shape, "has no elements");
}

#[test]
fn nothing_can_be_asked_for() {
    let context = context();
    let (values, indices) = Tensor::zeros(&context, [2, 3], Bf16).unwrap().top_k(0, -1).unwrap();
    assert_eq!([values.shape(), indices.shape()], [[2, 0]; 2]);

    let mut cache = KvCache::new(&context, [2, 1, 32, 32], Bf16).unwrap();
    let idle = Positions::new([0..0, 5..5]);
    let queries = cache.store(&Tensor::zeros(&context, [0, 128], Bf16).unwrap(), &idle, None).unwrap();
    assert_eq!(cache.attend(&queries, &idle).unwrap().shape(), [0, 64]);
    assert!(context.take_profile().launches().is_empty());
}

#[test]
fn a_denormal_factor_keeps_hidden_elements_hidden() {
    let context = context();
    let logits = Tensor::from_slice(&context, &[f32::NEG_INFINITY, 1.0], [2], Bf16).unwrap();
    assert_eq!(logits.sample(Sampling::new(1).temperature(f32::MAX)).unwrap().to_vec::<u32>().unwrap(), [1]);

    let threes = |rows: usize| Tensor::from_slice(&context, &vec![3.0; rows * 32], [rows, 32], Bf16).unwrap();
    let (query, keys) = (threes(1), threes(3));
    for scale in [1e-39, f32::MIN_POSITIVE] {
        let attended = Attention::new(&query, &keys, &keys).scale(scale).run().unwrap();
        assert_eq!(attended.to_vec::<f32>().unwrap(), [3.0; 32]);
    }
}

#[test]
fn a_scattered_sum_of_u16_wraps() {
    let context = context();
    let storage = Storage::new(U16).row_major();
    let one = |value: u16| Tensor::from_slice(&context, &[value], [1], storage).unwrap();
    let sum = one(60_000).scatter_add(0, &one(0), &one(10_000)).unwrap();
    assert_eq!((sum.to_vec::<u16>().unwrap(), sum.storage()), (vec![4464], storage));
}

#[test]
fn a_result_of_the_same_shape_keeps_its_shards() {
    let context = context();
    let sharded = |shape: &[usize], format| {
        Tensor::zeros(&context, shape, Storage::new(format).placed(Sharding::width(Cores::grid(2, 1)))).unwrap()
    };
    let (vector, rows) = (sharded(&[64], Bfp8), sharded(&[3, 64], Bf16));
    let (values, indices) = rows.top_k(64, -1).unwrap();
    let cache = KvCache::new(&context, [1, 1, 32, 32], Bf16).unwrap();
    let attended = cache.attend(&rows, &Positions::single(0..3)).unwrap();
    assert_eq!([&values, &indices, &attended].map(Tensor::placement), [rows.placement(); 3]);
    let product = vector.matmul(&Tensor::zeros(&context, [64, 64], F32).unwrap()).unwrap();
    assert_eq!(product.placement(), vector.placement());
}
