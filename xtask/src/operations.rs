//! Exports one case of each operation for TT-Metalium, with its inputs, the model's outputs and a script that compares.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use tt_export::Export;
use tt_ops::DataFormat::{Bf16, Bfp8, U32};
use tt_ops::{Activation, Attention, Board, Context, Conv2d, Cores, Layout, Matmul, Plan, Result, Sharding, Sharing};
use tt_ops::{Binary, Conv1d, Interpolation, Pad, Pool2d, Storage, Tensor, Unary};
use tt_ops::{DataFormat, DramSharding, KvCache, Linear, Positions, Rotation};
use tt_runtime::Device;

use crate::examples::Wanted;

pub type Case = fn(&Context) -> Result<Tensor>;

pub const CASES: &[(&str, Case)] = &[
    ("unary", |on| random(on, &[40, 50])?.unary_chain(&[Unary::Mul(0.5), Unary::Exp, Unary::Add(1.0)])),
    ("divide", |on| random(on, &[40, 50])?.unary_chain(&[Unary::Div(3.0), Unary::Add(2.0), Unary::Rdiv(5.0)])),
    ("binary", |on| random(on, &[2, 40, 1])? * random(on, &[50])?),
    ("matmul", |on| {
        let plan = Plan::new(Sharing::Both, [2, 2]).with_block([2, 1, 2]).with_sub_block([2, 2]);
        Matmul::new(&random(on, &[2, 70, 90])?, &random(on, &[2, 90, 100])?).plan(plan).run()
    }),
    ("matmul_in_parts", |on| {
        let plan = Plan::new(Sharing::None, [2, 1]).with_block([1, 2, 2]).with_sub_block([1, 2]).with_parts(3);
        Matmul::new(&random(on, &[40, 270])?, &random(on, &[270, 50])?).bias(&random(on, &[50])?).plan(plan).run()
    }),
    ("matmul_in_bf16", |on| {
        let plan = Plan::new(Sharing::Right, [2, 1]).with_block([2, 3, 4]).with_sub_block([2, 4]);
        let (a, b) = (random(on, &[100, 288])?, stored(on, &[2, 288, 64], Bfp8.into())?);
        Matmul::new(&a, &b).activation(Activation::Relu).sum_in_bf16().plan(plan).run()
    }),
    ("linear", |on| {
        random(on, &[40, 50])?.linear(&random(on, &[70, 50])?, Some(&random(on, &[70])?), Some(Activation::Gelu))
    }),
    ("sum", |on| random(on, &[40, 50])?.sum([-1])),
    ("mean", |on| random(on, &[3, 40, 50])?.mean([0])),
    ("mean_of_columns", |on| random(on, &[70, 50])?.mean([0])),
    ("max", |on| random(on, &[40, 50])?.max([0])),
    ("min", |on| random(on, &[40, 50])?.min([-1])),
    ("max_in_parts", |on| random(on, &[1, 3000])?.max([-1])),
    ("select", |on| random(on, &[40, 1])?.relu()?.select(&random(on, &[40, 50])?, &random(on, &[50])?)),
    ("gelu", |on| random(on, &[40, 50])?.gelu()),
    ("sharded_add", |on| {
        let x = stored(on, &[100, 70], Storage::new(Bf16).placed(Sharding::block(Cores::grid(2, 2))))?;
        &x + &x
    }),
    ("softmax", |on| random(on, &[40, 50])?.masked_softmax(-1, &random(on, &[50])?)),
    ("layer_norm", |on| random(on, &[40, 50])?.layer_norm(Some(&random(on, &[50])?), Some(&random(on, &[50])?), 1e-5)),
    ("rms_norm", |on| random(on, &[40, 50])?.rms_norm(Some(&random(on, &[50])?), 1e-5)),
    ("attention", |on| {
        let query = random(on, &[2, 40, 20])?;
        let key = random(on, &[1, 300, 20])?;
        let value = random(on, &[1, 300, 20])?;
        Attention::new(&query, &key, &value).causal().mask(&random(on, &[300])?).run()
    }),
    ("shared_layer_norm", |on| random(on, &[3, 1000])?.layer_norm(Some(&random(on, &[1000])?), None, 1e-5)),
    ("shared_softmax", |on| random(on, &[3, 500])?.softmax(-1)),
    ("narrow_linear", |on| {
        let [x, gain, residual] = [&[2, 64][..], &[64], &[2, 40]].map(|shape| random(on, shape));
        let [gate, up] = [(); 2].map(|()| stored(on, &[40, 64], Storage::new(Bf16).placed(DramSharding::height(2))));
        let (x, gain, residual, gate, up) = (x?, gain?, residual?, gate?, up?);
        Linear::new(&x, &gate).rms_norm(&gain, 1e-5).activation(Activation::Silu).gated(&up).residual(&residual).run()
    }),
    ("glu", |on| random(on, &[40, 64])?.glu(Activation::Silu)),
    ("rotary", |on| random(on, &[2, 5, 64])?.rotary(&Rotation::new(on, 3..8, &Rotation::frequencies(64, 1e4), Bf16)?)),
    ("decode", |on| decode(on, Bf16, 40)),
    ("paged_decode", |on| decode(on, Bfp8, 300)),
    ("top_k", |on| Ok(random(on, &[2, 600])?.top_k(5, -1)?.1)),
    ("top_k_of_one_run", |on| Ok(random(on, &[70, 60])?.top_k(40, -1)?.0)),
    ("softmax_of_a_long_row", |on| random(on, &[1, 20_000])?.softmax(-1)),
    ("argmax", |on| random(on, &[3, 9000])?.argmax(-1)),
    ("argmin_of_columns", |on| random(on, &[70, 50])?.argmin(0)),
    ("argmax_of_matrices", |on| random(on, &[5, 40, 50])?.argmax(0)),
    ("sigmoid", |on| random(on, &[40, 50])?.sigmoid()),
    ("conv2d", |on| {
        let sharded = Storage::new(Bf16).row_major().placed(Sharding::height(Cores::grid(2, 1)));
        let layer = Conv2d::new(&random(on, &[48, 16, 3, 3])?)?.bias(&random(on, &[48])?).padding([1, 1]);
        layer.activation(Activation::Relu).run(&stored(on, &[1, 8, 10, 16], sharded)?)
    }),
    ("depthwise_conv2d", |on| {
        let images = stored(on, &[1, 6, 7, 40], Storage::new(Bf16).row_major())?;
        let layer = Conv2d::grouped(&random(on, &[40, 1, 3, 3])?, 40)?.padding([1, 1]).sum_in_bf16();
        layer.run_with_residual(&images, &images)
    }),
    ("conv1d", |on| {
        let sequences = stored(on, &[2, 70, 40], Storage::new(Bf16).row_major())?;
        let residual = stored(on, &[2, 35, 24], Storage::new(Bf16).row_major())?;
        Conv1d::new(&random(on, &[24, 40, 2])?)?.stride(2).run_with_residual(&sequences, &residual)
    }),
    ("max_pool2d", |on| Pool2d::new([3, 3]).stride([2, 2]).padding([1, 1]).max(&images(on)?)),
    ("avg_pool2d", |on| images(on)?.global_avg_pool2d()),
    ("upsample", |on| images(on)?.upsample([5, 9], Interpolation::Bilinear)),
    ("batch_norm", |on| {
        let variance = Tensor::from_slice(on, &[0.3; 50], [50], Bf16)?;
        random(on, &[40, 50])?.batch_norm(-1, &random(on, &[50])?, &variance, None, None, 1e-5)
    }),
    ("embedding", |on| {
        let ids: Vec<u32> = (0..40).map(|index| index * 7 % 30).collect();
        let ids = Tensor::from_slice(on, &ids, [40], Storage::new(U32).row_major())?;
        stored(on, &[30, 50], Storage::new(Bf16).row_major())?.embedding(&ids)
    }),
    ("transpose", |on| random(on, &[40, 70])?.transpose(0, 1)),
    ("permute", |on| random(on, &[3, 5, 40])?.permute([1, 0, 2])),
    ("reshape", |on| random(on, &[6, 35])?.reshape([10, 21])),
    ("slice", |on| random(on, &[10, 50])?.slice(1, 3..45)),
    ("concat", |on| Tensor::concat(&[&random(on, &[10, 20])?, &random(on, &[10, 25])?], 1)),
    ("concat_of_tiles", |on| Tensor::concat(&[&random(on, &[40, 64])?, &random(on, &[40, 25])?], 1)),
    ("nchw_to_nhwc", |on| stored(on, &[1, 5, 6, 40], Storage::new(Bf16).row_major())?.permute([0, 2, 3, 1])),
    ("strided_slice", |on| random(on, &[70, 90])?.strided_slice(1, 3.., -2)),
    ("pad", |on| random(on, &[10, 20])?.pad([[1, 2], [8, 3]], Pad::Constant(0.5))),
    ("repeat", |on| random(on, &[3, 20])?.repeat([4, 2])),
    ("index_select", |on| random(on, &[30, 50])?.index_select(0, &indices(on, &[40])?)),
    ("gather", |on| random(on, &[5, 30])?.gather(1, &indices(on, &[5, 8])?)),
    ("scatter", |on| random(on, &[5, 30])?.scatter(1, &indices(on, &[5, 8])?, &random(on, &[5, 8])?)),
    ("heads", |on| random(on, &[40, 64])?.split_heads(2)?.join_heads()),
    ("update_cache", |on| {
        let mut cache = random(on, &[2, 64, 32])?;
        cache.update_cache(37, &random(on, &[2, 1, 32])?).map(|()| cache)
    }),
    ("to_format", |on| random(on, &[40, 50])?.to_format(Bfp8)),
    ("to_layout", |on| random(on, &[40, 50])?.to_layout(Layout::RowMajor)?.to_layout(Layout::Tile)),
    ("to_placement", |on| random(on, &[64, 96])?.to_placement(Sharding::block(Cores::grid(3, 2)))),
];

/// One step of two sequences, of which the first is at `position`.
fn decode(context: &Context, format: DataFormat, position: usize) -> Result<Tensor> {
    let mut cache = KvCache::new(context, [6, 1, 64, 64], format)?;
    let positions = Positions::new([position..position + 1, 0..1]).paged(context, &[&[4, 1, 0, 3, 5][..], &[2]])?;
    let rotation = Rotation::new(context, positions.iter(), &Rotation::frequencies(64, 1e4), Bf16)?;
    let queries = cache.store(&random(context, &[2, 5 * 64])?, &positions, Some(&rotation))?;
    cache.attend(&queries, &positions)
}

/// These unpack straight to DST, which Tenstorrent's simulator cannot do for Wormhole.
pub const WIDE_CASES: &[(&str, Case)] = &[
    ("integers", |on| indices(on, &[40, 50])?.binary(Binary::FloorDiv, &indices(on, &[50])?)?.sum([0])),
    ("variance", |on| random(on, &[40, 50])?.variance([-1], 1)),
    ("argmax_f32", |on| stored(on, &[40, 150], DataFormat::F32.into())?.argmax(-1)),
    ("top_k_f32", |on| Ok(stored(on, &[3, 150], DataFormat::F32.into())?.top_k(40, -1)?.1)),
    ("cumsum", |on| random(on, &[3, 70])?.cumsum(-1)),
    ("transpose_f32", |on| stored(on, &[40, 70], DataFormat::F32.into())?.transpose(0, 1)),
];

/// Indices into an axis of 30, from both ends.
fn indices(context: &Context, shape: &[usize]) -> Result<Tensor> {
    let values: Vec<i32> = (0..shape.iter().product()).map(|_: usize| fastrand::i32(-30..30)).collect();
    Tensor::from_slice(context, &values, shape, Storage::new(DataFormat::I32).row_major())
}

pub fn random(context: &Context, shape: &[usize]) -> Result<Tensor> {
    stored(context, shape, Bf16.into())
}

fn images(context: &Context) -> Result<Tensor> {
    stored(context, &[1, 5, 6, 20], Storage::new(Bf16).row_major())
}

pub fn stored(context: &Context, shape: &[usize], storage: Storage) -> Result<Tensor> {
    let values: Vec<f32> = (0..shape.iter().product()).map(|_: usize| 2.0 * fastrand::f32() - 1.0).collect();
    Tensor::from_slice(context, &values, shape, storage)
}

/// Each launch gets a folder of its own, named after its operation and numbered from 0.
pub fn export(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result<()> {
    for (name, case) in CASES.iter().chain(WIDE_CASES).filter(|(name, _)| wanted(name)) {
        // For each case, so that its data do not depend on which others are wanted.
        fastrand::seed(0);
        let device = Device::open(board)?;
        device.set_poison_padding(true);
        let folder = folder.to_owned();
        let launches = AtomicUsize::new(0);
        let context = Context::with_runner(device, move |device, _, launch| {
            let (export, report) = Export::with_run(device, launch)?;
            let number = launches.fetch_add(1, Ordering::Relaxed);
            export.write(folder.join(format!("{name}-{number}")))?;
            Ok(report)
        });
        case(&context)?;
    }
    Ok(())
}

#[test]
fn every_operation_exports() {
    for board in [Board::N150, Board::P150] {
        let folder = tempfile::tempdir().unwrap();
        export(folder.path(), board, &|_| true).unwrap();
        for (name, _) in CASES.iter().chain(WIDE_CASES) {
            assert!(folder.path().join(format!("{name}-0/run.py")).exists(), "{name} launched nothing");
        }
    }
}
