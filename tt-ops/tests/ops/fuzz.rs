//! Damaged files and senseless arguments give errors, never a panic. `TT_OPS_FUZZ` sets the number of cases.

use std::fs;
use std::ops::Bound;

use fastrand::Rng;
use tt_ops::DataFormat::{self, *};
use tt_ops::{Attention, Binary, Board, Context, Conv2d, Cores, Layout, Matmul, Placement, Plan, Result};
use tt_ops::{SafeTensors, Sharding, Sharing, Storage, Tensor, Unary};

use crate::files::npy;

fn fuzz(count: u64, mut check: impl FnMut(&mut Rng)) {
    for seed in 0..std::env::var("TT_OPS_FUZZ").map_or(count, |count| count.parse().unwrap()) {
        let run = std::panic::AssertUnwindSafe(|| check(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
    }
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// An error must say what to do.
fn checked<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(error.to_string().contains("help: "), "{error}")).ok()
}

const WORDS: &str = "0 1 7 -1 1e9 0x10 1_0 4294967296 9223372036854775807 18446744073709551615 99999999999999999999 \
    ( ) [ ] { } [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[ , : ' \" \\ \\N{ True None null f2 f8 f16 i1 u8 b1 U9 S0 V0 O M8 c8 \
    'shape':(2,), 'descr':'|O', BOOL F4 F64 I64 U64 \"__metadata__\":{}, \u{e9}";

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let words: Vec<_> = WORDS.split(' ').collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = (start + rng.usize(..4)).min(bytes.len());
        let new = match rng.u32(..4) {
            0 => (start..end).map(|_| rng.u8(..)).collect(),
            1 => bytes[rng.usize(..=start)..start].to_vec(),
            _ => pick(rng, &words).into(),
        };
        bytes.splice(start..end, new);
    }
}

/// A file with its header changed under a length that stays true, or else with any of its bytes changed.
fn damaged(rng: &mut Rng, mut header: Vec<u8>, assemble: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    if rng.u32(..4) > 0 {
        mutate(rng, &mut header);
        return assemble(&header);
    }
    let mut file = assemble(&header);
    mutate(rng, &mut file);
    file
}

#[test]
fn damaged_files_never_panic() {
    let (context, folder) = (Context::open(Board::N150).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("fuzzed");
    fuzz(2000, |rng| {
        let (element, shape) =
            (pick(rng, &["'<f4'", "'>i2'", "'|b1'"]), pick(rng, &["()", "(6,)", "(2, 1, 3)", "(0, 3)"]));
        let header = npy(element, rng.bool(), shape, &[])[10..].trim_ascii().to_vec();
        let assemble =
            |header: &[u8]| [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header, &[1; 48]].concat();
        fs::write(&path, damaged(rng, header, assemble)).unwrap();
        checked(Tensor::load_npy(&context, &path, pick(rng, &[F32, I32])));

        let header = br#"{"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},"b":{"dtype":"U8","shape":[],"data_offsets":[24,25]}}"#;
        let assemble = |header: &[u8]| [&(header.len() as u64).to_le_bytes(), header, &[1; 25]].concat();
        fs::write(&path, damaged(rng, header.to_vec(), assemble)).unwrap();
        let Some(file) = checked(SafeTensors::open(&path)) else { return };
        for name in file.names() {
            checked(file.format(&name).and_then(|format| file.load(&context, &name, format)));
        }
    });
}

/// Sizes are small, or too large for any chip: one between would be real work.
fn size(rng: &mut Rng) -> usize {
    match rng.u32(..10) {
        0 => pick(rng, &[0, 1 << 40, 1 << 62, isize::MAX as usize, usize::MAX - 31, usize::MAX]),
        _ => pick(rng, &[1, 1, 1, 2, 2, 3, 32, 33]),
    }
}

fn count(rng: &mut Rng) -> u32 {
    pick(rng, &[0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 65, 1 << 16, 1 << 31, u32::MAX])
}

fn shape(rng: &mut Rng) -> Vec<usize> {
    let rank = pick(rng, &[0, 1, 2, 2, 2, 3, 4, 4, 12]);
    let side = |axis| match size(rng) {
        3..=33 if axis + 2 < rank => 1,
        side => side,
    };
    (0..rank).map(side).collect()
}

fn axis(rng: &mut Rng) -> isize {
    pick(rng, &[0, 0, 1, 2, -1, -1, -2, -3, 99, isize::MIN, isize::MAX])
}

fn number(rng: &mut Rng) -> f32 {
    pick(rng, &[0.0, -1.0, 1e-5, f32::MAX, f32::INFINITY, f32::NAN])
}

fn storage(rng: &mut Rng) -> Storage {
    let cores = if rng.bool() { Cores::grid(2, 2) } else { Cores::new(count(rng) / 2..count(rng), 0..count(rng)) };
    let sharding = pick(rng, &[Sharding::height, Sharding::width, Sharding::block])(cores);
    let sharding = if rng.u32(..3) == 0 { sharding.with_shape([size(rng), size(rng)]) } else { sharding };
    let format = if rng.bool() { Bf16 } else { pick(rng, DataFormat::ALL) };
    let storage = Storage::new(format).placed(pick(rng, &[Placement::Dram, Placement::L1, sharding.into()]));
    if rng.u32(..3) == 0 { storage.row_major() } else { storage }
}

fn operate(rng: &mut Rng, [x, y, z]: [&Tensor; 3]) -> Result<Tensor> {
    let axes: Vec<_> = (0..rng.usize(..4)).map(|_| axis(rng)).collect();
    let bound =
        |rng: &mut Rng| [Bound::Included(size(rng)), Bound::Excluded(size(rng)), Bound::Unbounded][rng.usize(..3)];
    match rng.u32(..24) {
        0 => x.to(storage(rng)),
        1 => x.to_layout(pick(rng, &[Layout::Tile, Layout::RowMajor]))?.to_format(pick(rng, DataFormat::ALL)),
        2 => x.unary_chain(&[Unary::Div(number(rng)), Unary::Log][..rng.usize(..3)]),
        3 => x.binary(pick(rng, &[Binary::Add, Binary::Div]), y),
        4 => x.linear(y, rng.bool().then_some(z), None),
        5 | 6 => {
            let sharing = pick(rng, &[Sharing::None, Sharing::Left, Sharing::Right, Sharing::Both]);
            let plan = Plan::new(sharing, [count(rng), count(rng)]).with_sub_block([count(rng), count(rng)]);
            let plan = if rng.bool() { plan.with_block([count(rng), count(rng), count(rng)]) } else { plan };
            let matmul = Matmul::new(x, y).transposed().format(storage(rng).format);
            matmul.predict(plan).and(matmul.plan(plan).run())
        }
        7 => x.sum(&axes).and(x.mean(&axes)).and(x.max(&axes)),
        8 => x.softmax(axis(rng)).and(x.masked_softmax(axis(rng), y)),
        9 => x.layer_norm(rng.bool().then_some(y), rng.bool().then_some(z), number(rng)),
        10 => x.rms_norm(rng.bool().then_some(y), number(rng)),
        11 => x.reshape(shape(rng)).or_else(|_| x.reshape([&[1, 1], x.shape()].concat())),
        12 => x.permute(&axes).or_else(|_| x.transpose(axis(rng), axis(rng))),
        13 | 14 => x.slice(axis(rng), (bound(rng), bound(rng))),
        15 => Tensor::concat(&[x, y, z][..rng.usize(..4)], axis(rng)),
        16 => x.embedding(&y.to_format(pick(rng, &[U32, I32, U16]))?),
        17 => x.split_heads(size(rng)).or_else(|_| x.join_heads()),
        18 => {
            let mut cache = x.clone();
            cache.update_cache(size(rng).wrapping_sub(1), y).map(|()| cache)
        }
        19 | 20 => {
            let attention = Attention::new(x, y, y).scale(number(rng));
            let options = [attention, attention.causal(), attention.mask(z), attention.key_count(size(rng))];
            pick(rng, &options).run()
        }
        21 | 22 => {
            let weight = Tensor::zeros(y.context(), [2, x.shape().last().copied().unwrap_or(1), 1, 2], Bf16)?;
            let layer = Conv2d::new(if rng.u32(..4) == 0 { z } else { &weight })?;
            let layer = layer.stride([size(rng), size(rng)]).padding([0, size(rng)]).dilation([size(rng), 1]);
            if rng.u32(..4) == 0 { layer.bias(z) } else { layer }.run(x)
        }
        _ => Tensor::from_slice(x.context(), &[1i64 << 40, -1, 2][rng.usize(..4)..], shape(rng), storage(rng)),
    }
}

#[test]
fn senseless_arguments_never_panic() {
    let contexts = [Board::N150, Board::P150].map(|board| Context::open(board).unwrap());
    fuzz(600, |rng| {
        let (home, common) = (rng.usize(..2), shape(rng));
        let mut tensors = Vec::new();
        while tensors.len() < 3 {
            let context = &contexts[home ^ usize::from(rng.u32(..10) == 0)];
            let shape = if rng.u32(..3) > 0 { common.clone() } else { shape(rng) };
            tensors.extend(checked(Tensor::zeros(context, shape, storage(rng))));
        }
        for _ in 0..4 {
            let operands = [(); 3].map(|()| &tensors[rng.usize(..tensors.len())]);
            let Some(result) = checked(operate(rng, operands)) else { continue };
            checked(result.to_vec::<f64>().map(drop).or_else(|_| result.to_ndarray::<u16>().map(drop)));
            if result.shape().iter().product::<usize>() < 10_000 {
                tensors.push(result);
            }
        }
    });
}
