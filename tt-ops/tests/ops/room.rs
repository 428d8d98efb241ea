//! Operations go to DRAM where L1 is short.

use tt_ops::DataFormat::{Bf16, Bfp8, F32, I32};
use tt_ops::{Attention, Board, Code, Context, Conv2d, Cores, Interpolation, Layout, Pad, Placement, Pool2d};
use tt_ops::{Result, Rotation, Sampling, Sharding, Storage, Tensor};

use crate::harness::read;

const SHAPE: [usize; 2] = [96, 128];

fn indices(x: &Tensor) -> Result<Tensor> {
    let values: Vec<i32> = (0..96 * 128).map(|number| number * 37 % 96).collect();
    Tensor::from_slice(x.context(), &values, SHAPE, I32)
}

type Operation = fn(&Tensor) -> Result<Tensor>;

const OPERATIONS: &[(&str, Operation)] = &[
    ("add", |x| x + x),
    ("to_format", |x| x.to_format(F32)?.to_layout(Layout::RowMajor)?.to_format(Bfp8)),
    ("variance", |x| x.variance([0], 1)),
    ("cumsum", |x| x.cumsum(-1)),
    ("softmax", |x| x.softmax(0)),
    ("layer_norm", |x| x.to_format(F32)?.layer_norm(None, None, 1e-5)),
    ("group_norm", |x| x.reshape([2, 48, 128])?.group_norm(-1, 4, None, None, 1e-5)),
    ("rotary", |x| x.rotary(&Rotation::new(x.context(), 0..96, &Rotation::frequencies(48, 1e4), Bf16)?)),
    ("gather", |x| x.gather(0, &indices(x)?)),
    ("scatter_add", |x| x.scatter_add(0, &indices(x)?, x)),
    ("index_select", |x| x.index_select(1, &indices(x)?.slice(0, ..2)?)),
    ("top_k", |x| Ok(x.top_k(70, 0)?.0)),
    ("sample", |x| x.sample(Sampling::new(1).top_k(40).top_p(0.9))),
    ("pad", |x| x.pad([[3, 40], [5, 90]], Pad::Constant(1.0))),
    ("repeat", |x| x.repeat([3, 2])),
    ("concat", |x| Tensor::concat(&[x, x, x], 1)),
    ("matmul", |x| x.transpose(0, 1)?.matmul(x)),
    ("attention", |x| Attention::new(&x.slice(1, ..32)?, &x.slice(1, 32..64)?, &x.slice(1, 64..96)?).run()),
    ("upsample", |x| x.reshape([1, 8, 12, 128])?.upsample([16, 24], Interpolation::Nearest)),
    ("pool", |x| Pool2d::new([2, 2]).max(&x.reshape([1, 8, 12, 128])?)),
    ("conv2d", |x| {
        Conv2d::new(&Tensor::zeros(x.context(), [256, 128, 1, 1], Bf16)?)?.run(&x.reshape([1, 8, 12, 128])?)
    }),
];

#[test]
fn what_fits_dram_is_never_refused_for_l1() {
    let context = Context::open(Board::N150.with_grid(1, 1).unwrap()).unwrap();
    let values: Vec<f32> = (0..96 * 128).map(|number| (number * 29 % 61) as f32 / 16.0).collect();
    let tensor =
        |placement| Tensor::from_slice(&context, &values, SHAPE, Storage::new(Bf16).placed(placement)).unwrap();
    let in_dram = tensor(Placement::Dram);
    let in_l1 = [Placement::L1, Sharding::height(Cores::grid(1, 1)).into()].map(tensor);
    let spare_tiles = context.device().l1_for_buffers().len() / 2048 - 80;
    let _ballast = Tensor::zeros(&context, [32 * spare_tiles, 32], Storage::new(Bf16).placed(Placement::L1)).unwrap();
    for (name, operation) in OPERATIONS {
        let result = |x| read(&operation(x).unwrap_or_else(|error| panic!("{name} of {x:?}: {error}")));
        let expected = result(&in_dram);
        // With less L1, a sum may be cut into other blocks.
        let is_close = |(got, wanted): (&f64, &f64)| (got - wanted).abs() <= wanted.abs() / 100.0;
        assert!(in_l1.iter().all(|x| result(x).iter().zip(&expected).all(is_close)), "{name}");
    }
    // A place that the caller names is never changed.
    let large = in_dram.repeat([8, 1]).unwrap();
    assert_eq!(large.to_placement(Placement::L1).unwrap_err().code(), Code::OutOfMemory);
}
