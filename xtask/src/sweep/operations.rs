//! How each operation is called on random operands.

use tt_ops::DataFormat::{Bf16, Bfp8, F32, I32, U32};
use tt_ops::{Activation, Attention, Binary, Layout, Pad, Result, Rotation, Sampling, Sharding, Storage, Tensor};
use tt_ops::{Conv1d, Conv2d, Interpolation, Pool2d};

use super::draw::Draw;

pub type Operation = fn(&mut Draw) -> Result<Tensor>;

pub const OPERATIONS: &[(&str, Operation)] = &[
    ("relu", |draw| draw.floats()?.relu()),
    ("exp", |draw| draw.floats()?.exp()),
    ("gelu", |draw| draw.floats()?.gelu()),
    ("add", |draw| {
        let x = draw.floats()?;
        draw.tensor(x.shape(), x.format())? + x
    }),
    ("broadcast_mul", |draw| {
        let x = draw.floats()?;
        &x * shrunk(draw, &x)?
    }),
    ("sharded_add", |draw| {
        let shape = [draw.len(2048, 4096), draw.len(256, 1024)];
        let storage = Storage::new(Bf16).placed(Sharding::block(draw.context.device().grid()));
        draw.tensor(&shape, storage)? + draw.tensor(&shape, storage)?
    }),
    ("integer_mul", |draw| {
        let shape = draw.shape();
        draw.tensor(&shape, I32)?.binary(Binary::Mul, &draw.tensor(&shape, I32)?)
    }),
    ("select", |draw| {
        let x = draw.floats()?;
        draw.tensor(x.shape(), x.format())?.select(&x, &shrunk(draw, &x)?)
    }),
    ("sum", |draw| along_an_axis(draw, |x, axis| x.sum([axis]))),
    ("max", |draw| along_an_axis(draw, |x, axis| x.max([axis]))),
    ("max_of_a_row", |draw| row(draw)?.max([-1])),
    ("mean_of_all", |draw| {
        let x = draw.floats()?;
        x.mean((0..x.shape().len() as isize).collect::<Vec<_>>())
    }),
    ("variance", |draw| along_an_axis(draw, |x, axis| x.variance([axis], 0))),
    ("cumsum", |draw| along_an_axis(draw, Tensor::cumsum)),
    ("to_format", |draw| {
        let x = draw.floats()?;
        x.to_format(if x.format() == Bf16 { draw.pick(&[F32, Bfp8]) } else { Bf16 })
    }),
    ("to_layout", |draw| {
        let x = draw.any()?;
        x.to_layout(if x.layout() == Layout::Tile { Layout::RowMajor } else { Layout::Tile })
    }),
    ("to_placement", |draw| draw.floats()?.to_placement(tt_ops::Placement::L1)),
    ("transpose", |draw| draw.any()?.transpose(-2, -1)),
    ("permute", |draw| {
        let x = draw.any()?;
        let mut axes: Vec<_> = (0..x.shape().len() as isize).collect();
        draw.rng.shuffle(&mut axes);
        x.permute(draw.note("to", axes))
    }),
    ("nchw_to_nhwc", |draw| {
        let side = draw.pick(&[14, 28, 56, 112]);
        let shape = [draw.len(1, 4), draw.len(3, 256), side, side];
        draw.tensor(&shape, Storage::new(Bf16).row_major())?.permute([0, 2, 3, 1])
    }),
    ("merge_last_axes", |draw| {
        let shape = [draw.len(64, 1024), draw.len(16, 64), draw.len(16, 128)];
        let format = draw.format();
        draw.tensor(&shape, format)?.reshape([shape[0], shape[1] * shape[2]])
    }),
    ("split_last_axis", |draw| {
        let shape = [draw.len(64, 1024), draw.len(16, 64), draw.len(16, 128)];
        let format = draw.format();
        draw.tensor(&[shape[0], shape[1] * shape[2]], format)?.reshape(draw.note("to", shape))
    }),
    ("split_heads", |draw| {
        let (heads, features) = (draw.len(4, 32), draw.pick(&[20, 40, 64, 80, 128]));
        let shape = [draw.len(1, 4), draw.len(64, 512), heads * features];
        draw.tensor(&shape, Bf16)?.split_heads(draw.note("heads", heads))
    }),
    ("join_heads", |draw| {
        let shape = [draw.len(1, 4), draw.len(4, 32), draw.len(64, 512), draw.pick(&[20, 40, 64, 80, 128])];
        draw.tensor(&shape, Bf16)?.join_heads()
    }),
    ("slice", |draw| slice(draw, &[1])),
    ("strided_slice", |draw| slice(draw, &[2, -1])),
    ("concat", |draw| {
        let x = draw.any()?;
        Tensor::concat(&[&x, &draw.tensor(x.shape(), x.storage())?], draw.axis(&x))
    }),
    ("pad", |draw| {
        let x = draw.any()?;
        let mut widths = vec![[0, 0]; x.shape().len() - 2];
        widths.extend([(); 2].map(|()| [draw.pick(&[0, 1, 3, 32]), draw.pick(&[0, 1, 3])]));
        let with = draw.pick(&[Pad::Constant(0.0), Pad::Constant(0.0), Pad::Reflect]);
        x.pad(draw.note("by", widths), draw.note("with", with))
    }),
    ("repeat_interleave", |draw| {
        let x = draw.any()?;
        x.repeat_interleave(draw.axis(&x), 2)
    }),
    ("index_select", |draw| {
        let x = draw.any()?;
        let axis = draw.axis(&x);
        x.index_select(axis, &draw.tensor(&[x.shape()[axis as usize]], Storage::new(U32).row_major())?)
    }),
    ("gather", |draw| {
        let (x, axis, indices) = indexed(draw)?;
        x.gather(axis, &indices)
    }),
    ("scatter", |draw| {
        let (x, axis, indices) = indexed(draw)?;
        x.scatter(axis, &indices, &draw.tensor(indices.shape(), x.storage())?)
    }),
    ("embedding", |draw| {
        draw.picks = true;
        let (table, ids) = ([draw.len(1000, 50_000), draw.len(64, 2048)], [draw.len(128, 2048)]);
        draw.tensor(&table, Storage::new(Bf16).row_major())?
            .embedding(&draw.tensor(&ids, Storage::new(U32).row_major())?)
    }),
    ("matmul", |draw| {
        let [rows, inner, columns] = [(); 3].map(|()| draw.len(64, 1024));
        draw.tensor(&[rows, inner], Bf16)?.matmul(&draw.tensor(&[inner, columns], Bf16)?)
    }),
    ("narrow_linear", |draw| {
        let (rows, [inner, outputs]) = (draw.len(1, 32), [(); 2].map(|()| draw.len(512, 2048)));
        draw.tensor(&[rows, inner], Bf16)?.linear(&draw.tensor(&[outputs, inner], Bf16)?, None, None)
    }),
    ("softmax", |draw| along_an_axis(draw, Tensor::softmax)),
    ("softmax_of_a_row", |draw| row(draw)?.softmax(-1)),
    ("layer_norm", |draw| {
        let x = draw.floats()?;
        x.layer_norm(Some(&per_column(draw, &x)?), Some(&per_column(draw, &x)?), 1e-5)
    }),
    ("rms_norm", |draw| {
        let x = draw.floats()?;
        x.rms_norm(Some(&per_column(draw, &x)?), 1e-5)
    }),
    ("attention", |draw| {
        let tokens = draw.len(64, 512);
        attention(draw, tokens, tokens)
    }),
    ("decode_attention", |draw| {
        let keys = draw.len(256, 4096);
        attention(draw, 1, keys)
    }),
    ("rotary", |draw| {
        let shape = [draw.len(4, 32), draw.len(64, 1024), draw.pick(&[64, 80, 128])];
        let x = draw.tensor(&shape, Bf16)?;
        let table = [shape[1], shape[2] / 2];
        x.rotary(&Rotation::from_tables(&draw.tensor(&table, Bf16)?, &draw.tensor(&table, Bf16)?)?)
    }),
    ("glu", |draw| {
        let shape = [draw.len(64, 1024), 2 * draw.len(512, 2048)];
        draw.tensor(&shape, Bf16)?.glu(Activation::Silu)
    }),
    ("update_cache", |draw| {
        let shape = [draw.len(1, 8), draw.len(256, 4096), draw.pick(&[64, 128])];
        let format = draw.pick(&[Bf16, Bfp8]);
        draw.note("into", shape);
        let mut cache = Tensor::zeros(&draw.context, shape, format)?;
        let rows = draw.tensor(&[shape[0], 1, shape[2]], format)?;
        cache.update_cache(draw.rng.usize(..shape[1]), &rows).map(|()| rows)
    }),
    ("conv2d", |draw| {
        let x = images(draw)?;
        let taps = draw.pick(&[1, 3]);
        let shape = [draw.len(32, 256), x.shape()[3], taps, taps];
        Conv2d::new(&draw.tensor(&shape, Bf16)?)?.padding([taps / 2; 2]).run(&x)
    }),
    ("depthwise_conv2d", |draw| {
        let x = images(draw)?;
        Conv2d::grouped(&draw.tensor(&[x.shape()[3], 1, 3, 3], Bf16)?, x.shape()[3])?.padding([1, 1]).run(&x)
    }),
    ("conv1d", |draw| {
        let [len, channels, outputs] = [draw.len(256, 3000), draw.len(32, 256), draw.len(32, 256)];
        let x = draw.tensor(&[1, len, channels], Storage::new(Bf16).row_major())?;
        Conv1d::new(&draw.tensor(&[outputs, channels, 3], Bf16)?)?.padding(1).run(&x)
    }),
    ("max_pool2d", |draw| Pool2d::new([3, 3]).stride([2, 2]).padding([1, 1]).max(&images(draw)?)),
    ("avg_pool2d", |draw| Pool2d::new([2, 2]).average(&images(draw)?)),
    ("global_avg_pool2d", |draw| images(draw)?.global_avg_pool2d()),
    ("upsample", |draw| {
        let x = images(draw)?;
        let how = draw.pick(&[Interpolation::Nearest, Interpolation::Bilinear]);
        x.upsample([2 * x.shape()[1]; 2], draw.note("by", how))
    }),
    ("batch_norm", |draw| {
        let x = draw.floats()?;
        x.batch_norm(-1, &per_column(draw, &x)?, &per_column(draw, &x)?, None, None, 1e-5)
    }),
    ("group_norm", |draw| images(draw)?.group_norm(-1, 8, None, None, 1e-5)),
    ("argmax", |draw| row(draw)?.argmax(-1)),
    ("top_k", |draw| Ok(row(draw)?.top_k(draw.pick(&[5, 50]), -1)?.0)),
    ("sample", |draw| row(draw)?.sample(Sampling::new(0).top_k(40))),
];

fn along_an_axis(draw: &mut Draw, operation: fn(&Tensor, isize) -> Result<Tensor>) -> Result<Tensor> {
    let x = draw.floats()?;
    operation(&x, draw.axis(&x))
}

/// A few long rows, as of logits.
fn row(draw: &mut Draw) -> Result<Tensor> {
    let shape = [draw.len(1, 32), draw.len(8192, 65536)];
    draw.tensor(&shape, Bf16)
}

fn images(draw: &mut Draw) -> Result<Tensor> {
    let side = draw.pick(&[14, 28, 56]);
    let shape = [draw.len(1, 4), side, side, 8 * draw.len(4, 32)];
    draw.tensor(&shape, Storage::new(Bf16).row_major())
}

/// An operand that broadcasts to `x`.
fn shrunk(draw: &mut Draw, x: &Tensor) -> Result<Tensor> {
    let shape: Vec<_> = x.shape().iter().map(|&side| draw.pick(&[1, side])).collect();
    draw.tensor(&shape, x.format())
}

fn per_column(draw: &mut Draw, x: &Tensor) -> Result<Tensor> {
    draw.tensor(&x.shape()[x.shape().len() - 1..], Bf16)
}

/// About the second half of an axis, with one of `steps`.
fn slice(draw: &mut Draw, steps: &[isize]) -> Result<Tensor> {
    draw.picks = true;
    let x = draw.any()?;
    let axis = draw.axis(&x);
    let start = x.shape()[axis as usize] / 2;
    let step = draw.pick(steps);
    x.strided_slice(axis, draw.note("from", start).., draw.note("step", step))
}

/// A matrix, an axis, and as many indices as it has elements. Each is followed alone, so they are fewer than elsewhere.
fn indexed(draw: &mut Draw) -> Result<(Tensor, isize, Tensor)> {
    let shape = [draw.len(64, 512), draw.len(64, 512)];
    let x = draw.tensor(&shape, Bf16)?;
    let axis = draw.axis(&x);
    Ok((x, axis, draw.tensor(&shape, I32)?))
}

fn attention(draw: &mut Draw, queries: usize, keys: usize) -> Result<Tensor> {
    let (heads, group, features) = (draw.len(2, 8), draw.pick(&[1, 4]), draw.pick(&[64, 128]));
    let query = draw.tensor(&[heads * group, queries, features], Bf16)?;
    let key = draw.tensor(&[heads, keys, features], Bf16)?;
    Attention::new(&query, &key, &draw.tensor(key.shape(), Bf16)?).run()
}
