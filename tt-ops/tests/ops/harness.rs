//! Random cases, and comparisons with bounds that follow from the formats.

use std::ops::RangeInclusive;

use fastrand::Rng;
use ndarray::{ArrayD, Dimension};
use tt_ops::DataFormat::{self, *};
use tt_ops::{Board, Context, Cores, Orientation, Placement, Sharding, Storage, Tensor};
use tt_runtime::{Device, Verdict};

/// Reference values.
pub type Exact = ArrayD<f64>;

/// The relative error of a number that passes through an operand register, which keeps 10 fraction bits.
pub const OPERAND: f64 = 1.0 / 1024.0;
/// The relative error of one step of the vector unit.
pub const SINGLE: f64 = f32::EPSILON as f64;

pub struct Case {
    pub rng: Rng,
    pub context: Context,
}

/// Runs `check` on `count` cases, or as many as `TT_OPS_CASES` says.
///
/// They alternate between the chips. Padding is poisoned, half of them run under a shuffled schedule, and a quarter
/// are verified too.
pub fn cases(count: u64, check: impl Fn(&mut Case)) {
    for seed in 0..std::env::var("TT_OPS_CASES").map_or(count, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let device = Device::open([Board::N150, Board::P150][seed as usize % 2]).unwrap();
        device.set_poison_padding(true);
        let context = Context::with_runner(device, move |device, name, launch| {
            // An undecided launch could not be exported. Data steer only a conversion to `f16`.
            if seed % 4 == 0
                && name != "to_format"
                && let Verdict::Undecided(why) = device.verify(launch.clone())
            {
                panic!("`{name}` is undecided: {why}");
            }
            device.run(if seed % 4 < 2 { launch.threads(1) } else { launch.threads(1).shuffle(seed) })
        });
        check(&mut Case { rng: Rng::with_seed(seed), context });
    }
}

impl Case {
    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    /// A length up to `most`: often 1 or whole tiles, and otherwise ragged.
    pub fn side(&mut self, most: usize) -> usize {
        match self.rng.u32(..8) {
            0 => 1,
            1 | 2 => (32 * self.rng.usize(1..=most.div_ceil(32))).min(most),
            _ => self.rng.usize(1..=most),
        }
    }

    pub fn shape(&mut self, ranks: RangeInclusive<usize>) -> Vec<usize> {
        let rank = self.rng.usize(ranks);
        (0..rank).map(|axis| if axis + 2 < rank { self.rng.usize(1..=3) } else { self.side(80) }).collect()
    }

    /// A shape that broadcasts to `shape`.
    pub fn shrunk(&mut self, shape: &[usize]) -> Vec<usize> {
        let dropped = if self.rng.bool() { self.rng.usize(..=shape.len()) } else { 0 };
        shape[dropped..].iter().map(|&side| if self.rng.u32(..3) == 0 { 1 } else { side }).collect()
    }

    pub fn float(&mut self) -> DataFormat {
        self.pick(&[Bf16, Bf16, Bf16, F32, F32, Bfp8, Bfp8, Bfp4])
    }

    pub fn storage(&mut self, format: DataFormat) -> Storage {
        let cores = Cores::new(1..self.rng.u32(3..6), 2..self.rng.u32(4..6));
        let orientation = self.pick(&[Orientation::RowMajor, Orientation::ColumnMajor]);
        let [height, width, block] = [Sharding::height, Sharding::width, Sharding::block]
            .map(|scheme| scheme(cores).with_orientation(orientation));
        let placement =
            self.pick(&[Placement::Dram, Placement::Dram, Placement::L1, height.into(), width.into(), block.into()]);
        let storage = Storage::new(format).placed(placement);
        if format.element_bytes().is_some() && self.rng.u32(..3) == 0 { storage.row_major() } else { storage }
    }

    /// A tensor of `values`, stored at random, and the values as it holds them.
    pub fn upload(&mut self, values: &Exact, format: DataFormat) -> (Tensor, Exact) {
        // One shard of a very long row would fill its core.
        let storage = if values.shape().last() > Some(&2000) { format.into() } else { self.storage(format) };
        let tensor = if format.is_integer() {
            Tensor::from_ndarray(&self.context, &values.mapv(|value| value as i64), storage)
        } else {
            Tensor::from_ndarray(&self.context, &values.mapv(|value| value as f32), storage)
        };
        let tensor = tensor.unwrap();
        println!("{tensor:?}");
        let stored = read(&tensor);
        (tensor, stored)
    }

    pub fn values(&mut self, shape: &[usize], low: f64, high: f64) -> Exact {
        Exact::from_shape_simple_fn(shape, || low + (high - low) * self.rng.f64())
    }

    pub fn uniform(&mut self, shape: &[usize], format: DataFormat, low: f64, high: f64) -> (Tensor, Exact) {
        let values = self.values(shape, low, high);
        self.upload(&values, format)
    }

    /// Floats of any format, between -2 and 2.
    pub fn floats(&mut self, shape: &[usize]) -> (Tensor, Exact) {
        let format = self.float();
        self.uniform(shape, format, -2.0, 2.0)
    }

    /// Values that use all the bits of `format`.
    pub fn any(&mut self, shape: &[usize], format: DataFormat) -> (Tensor, Exact) {
        match format {
            I32 => self.uniform(shape, format, -2e9, 2e9),
            U32 => self.uniform(shape, format, 0.0, 4e9),
            U16 => self.uniform(shape, format, 0.0, 65535.0),
            _ => self.uniform(shape, format, -4.0, 4.0),
        }
    }
}

pub fn read(tensor: &Tensor) -> Exact {
    if tensor.format().is_integer() {
        tensor.to_ndarray::<i64>().unwrap().mapv(|value| value as f64)
    } else {
        tensor.to_ndarray::<f32>().unwrap().mapv(f64::from)
    }
}

/// Asserts that `tensor` is `expected`, but for an `error` in the arithmetic and one rounding to its format.
#[track_caller]
pub fn assert_close(tensor: &Tensor, expected: &Exact, error: &Exact) {
    assert_eq!(tensor.shape(), expected.shape());
    let (got, error) = (read(tensor), error.broadcast(expected.shape()).unwrap());
    let size = expected.mapv(f64::abs) + &error;
    for (index, &want) in expected.indexed_iter() {
        // Sixteen elements of a block format share the exponent of their largest.
        let shared = || {
            let (mut neighbour, Some(last)) = (index.clone(), index.ndim().checked_sub(1)) else { return size[&index] };
            let first = index[last] / 16 * 16;
            (first..expected.shape()[last].min(first + 16)).fold(0.0, |largest: f64, column| {
                neighbour[last] = column;
                largest.max(size[&neighbour])
            })
        };
        let rounding = match tensor.format() {
            F32 => size[&index] * SINGLE,
            F16 => size[&index].max(2f64.powi(-3)) / 2048.0,
            Bf16 => size[&index] / 256.0,
            Bfp8 => shared() / 48.0,
            Bfp4 => shared() / 3.5,
            I32 | U32 | U16 | U8 => 0.0,
        };
        let (got, bound) = (got[&index], error[&index] + rounding + f64::from(f32::MIN_POSITIVE));
        assert!((got - want).abs() <= bound, "{tensor:?} at {:?}: {got} is not {want} ± {bound}", index.slice());
    }
}
