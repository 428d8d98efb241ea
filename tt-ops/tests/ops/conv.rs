//! Convolution.

use tt_ops::DataFormat::{Bf16, Bfp8, F32, I32};
use tt_ops::{
    Board, Code, Context, Conv1d, Conv2d, Cores, Fidelity, Orientation, Placement, Sharding, Storage, Tensor,
};

use crate::elementwise::{ACTIVATIONS, activate};
use crate::errors::assert_refused;
use crate::harness::{Case, Exact, OPERAND, assert_close, cases, read};
use crate::matmul::{NARROW_SUM, PRODUCT};

#[derive(Clone, Copy, Debug)]
struct Geometry {
    stride: [usize; 2],
    padding: [[usize; 2]; 2],
    dilation: [usize; 2],
}

const PLAIN: Geometry = Geometry { stride: [1; 2], padding: [[0; 2]; 2], dilation: [1; 2] };
const SAME: Geometry = Geometry { padding: [[1; 2]; 2], ..PLAIN };

/// The number of groups follows from the shapes.
fn convolve(image: &Exact, weight: &Exact, Geometry { stride, padding, dilation }: Geometry) -> Exact {
    let (sides, &[outputs, channels, tall, wide]) = (image.shape(), weight.shape()) else { panic!("not 4D") };
    let len = |axis: usize, taps: usize| {
        (sides[axis + 1] + padding[axis][0] + padding[axis][1] - dilation[axis] * (taps - 1) - 1) / stride[axis] + 1
    };
    let group_outputs = outputs / (sides[3] / channels);
    let weight = weight.view().permuted_axes(vec![0, 2, 3, 1]).as_standard_layout().into_owned();
    let (image, weight) = (image.as_slice().unwrap(), weight.as_slice().unwrap());
    Exact::from_shape_fn(vec![sides[0], len(0, tall), len(1, wide), outputs], |at| {
        let under = |axis: usize, tap: usize| {
            (at[axis + 1] * stride[axis] + tap * dilation[axis]).wrapping_sub(padding[axis][0])
        };
        let mut total = 0.0;
        for tap in 0..tall * wide {
            let (row, column) = (under(0, tap / wide), under(1, tap % wide));
            if row < sides[1] && column < sides[2] {
                let pixel =
                    ((at[0] * sides[1] + row) * sides[2] + column) * sides[3] + at[3] / group_outputs * channels;
                let filter = (at[3] * tall * wide + tap) * channels;
                for channel in 0..channels {
                    total += image[pixel + channel] * weight[filter + channel];
                }
            }
        }
        total
    })
}

/// Compares a layer that has a random bias, residual, activation and way to sum.
fn check(case: &mut Case, (x, image): &(Tensor, Exact), weight_shape: [usize; 4], geometry: Geometry) -> Tensor {
    // Tiles of such a shape are mostly padding, and may not fit L1.
    let (values, format) = (case.values(&weight_shape, -2.0, 2.0), case.float());
    let w = Tensor::from_ndarray(&case.context, &values, format).unwrap();
    let weight = read(&w);
    let (bias, added) = case.floats(&weight_shape[..1]);
    let (activation, function) = case.pick(&ACTIVATIONS);
    let [biased, has_residual, narrow] = [(); 3].map(|()| case.rng.bool());
    println!("{weight_shape:?}, {geometry:?}, bias {biased}, residual {has_residual}, narrow {narrow}");

    let layer = Conv2d::grouped(&w, x.shape()[3] / weight_shape[1]).unwrap();
    let mut layer = layer.stride(geometry.stride).uneven_padding(geometry.padding).dilation(geometry.dilation);
    layer = if biased { layer.bias(&bias) } else { layer };
    layer = if narrow { layer.sum_in_bf16() } else { layer };
    layer = activation.into_iter().fold(layer, Conv2d::activation);

    let added = added * f64::from(biased);
    let mut sum = convolve(image, &weight, geometry) + &added;
    let mut size = convolve(&image.abs(), &weight.abs(), geometry) + added.abs();
    let y = if has_residual {
        let (residual, values) = case.floats(sum.shape());
        size += &values.abs();
        sum += &values;
        layer.run_with_residual(x, &residual)
    } else {
        layer.run(x)
    };
    let y = y.unwrap();
    let [expected, error] = activate(function, &sum, size * if narrow { PRODUCT + NARROW_SUM } else { PRODUCT });
    assert_close(&y, &expected, &(error + expected.abs() * OPERAND));
    y
}

fn any_geometry(case: &mut Case) -> Geometry {
    let [stride, dilation] = [(); 2].map(|()| [(); 2].map(|()| case.rng.usize(1..=2)));
    Geometry { stride, dilation, padding: [(); 2].map(|()| [(); 2].map(|()| case.rng.usize(0..=2))) }
}

#[test]
fn convolutions_match() {
    cases(16, |case| {
        let (channels, outputs, format) = (case.side(40), case.side(36), case.pick(&[Bf16, Bf16, F32]));
        let [tall, wide] = [(); 2].map(|()| case.rng.usize(1..=3));
        let shape = [case.rng.usize(1..=2), case.rng.usize(5..9), case.rng.usize(5..9), channels];
        let mut images = case.uniform(&shape, format, -2.0, 2.0);
        let orientation = case.pick(&[Orientation::RowMajor, Orientation::ColumnMajor]);
        let sharding =
            Sharding::height(Cores::grid(case.rng.u32(1..3), case.rng.u32(1..3))).with_orientation(orientation);
        let sharded = case.rng.u32(..4) > 0;
        if sharded {
            images.0 = images.0.to(Storage::new(format).row_major().placed(sharding)).unwrap();
        }
        let geometry = any_geometry(case);
        let y = check(case, &images, [outputs, channels, tall, wide], geometry);
        assert!(!sharded || matches!(y.placement(), Placement::Sharded(kept) if kept.cores == sharding.cores));
    });
}

#[test]
fn groups_match() {
    // Groups, and the channels and outputs of each: depthwise, with a multiplier, ragged, and in whole tiles.
    let sizes = [[70, 1, 1], [35, 1, 2], [3, 5, 7], [9, 8, 4], [3, 48, 16], [2, 32, 32]];
    cases(4, |case| {
        for _ in 0..2 {
            let [groups, channels, outputs] = case.pick(&sizes);
            let images = case.floats(&[1, 5, 7, groups * channels]);
            let geometry = any_geometry(case);
            check(case, &images, [groups * outputs, channels, 2, 3], geometry);
        }
    });
}

#[test]
fn patches_and_large_windows_match() {
    cases(4, |case| {
        let side = case.pick(&[4, 7, 16]);
        let shape = [1, 2 * side + 1, 2 * side + case.rng.usize(..2), 3];
        let images = case.floats(&shape);
        check(case, &images, [33, 3, side, side], Geometry { stride: [side; 2], ..PLAIN });
        check(case, &images, [5, 3, 2, 4], Geometry { stride: [1, 7], dilation: [1, 2], ..SAME });
        check(case, &images, [4, 3, 7, 7], Geometry { stride: [2, 3], padding: [[3; 2]; 2], ..PLAIN });
    });
}

#[test]
fn a_deep_sum_over_few_pixels_is_split() {
    cases(4, |case| {
        let (channels, side) = case.pick(&[(250, 3), (30, 8)]);
        let images = case.uniform(&[1, side + 1, side + 2, channels], Bf16, -2.0, 2.0);
        check(case, &images, [40, channels, side, side], PLAIN);
        let profile = case.context.take_profile();
        assert!(profile.operations().iter().any(|operation| operation.name == "conv2d" && operation.launches == 2));
    });
}

/// Few cores and little L1 make each core take many rounds, steps and blocks of columns.
#[test]
fn small_grids_with_little_l1_match() {
    cases(6, |case| {
        let board = case.context.device().board().with_grid(case.rng.u32(1..4), case.rng.u32(1..3)).unwrap();
        case.context = Context::open(board).unwrap();
        let device = case.context.device().clone();
        let values = case.values(&[2, 9, 11, 40], -2.0, 2.0).mapv(|value| value as f32);
        let x = Tensor::from_ndarray(&case.context, &values, Storage::new(Bf16).row_major()).unwrap();
        let weight = case.values(&[70, 40, 3, 3], -2.0, 2.0).mapv(|value| (value as f32 * 8.0).round() / 8.0);
        let layer = Conv2d::from_ndarray(&case.context, &weight, 1, Bfp8).unwrap().padding([1, 1]);
        let (image, weight) = (read(&x), weight.mapv(f64::from));

        let free = case.pick(&[70_000, 120_000, 250_000]);
        let tiles = (device.l1_for_buffers().len() - free) / 2048 * device.grid().len() as usize;
        let _filler = device.alloc_in::<tt_runtime::Bf16>([32, 32 * tiles], Placement::L1).unwrap();
        let error = convolve(&image.abs(), &weight.abs(), SAME) * PRODUCT;
        assert_close(&layer.run(&x).unwrap(), &convolve(&image, &weight, SAME), &error);
    });
}

#[test]
fn sequences_match() {
    cases(4, |case| {
        let (groups, taps, len) = (case.pick(&[1, 2, 12]), case.pick(&[1, 4, 31]), case.rng.usize(70..100));
        let (x, sequences) = case.floats(&[2, len, 12]);
        let (w, weight) = case.floats(&[24, 12 / groups, taps]);
        let Geometry { stride, padding, dilation } = any_geometry(case);
        let layer = Conv1d::grouped(&w, groups).unwrap();
        let layer = layer.stride(stride[1]).uneven_padding(padding[1]).dilation(dilation[1]);

        let geometry = Geometry { stride, padding: [[0; 2], padding[1]], dilation };
        let (images, weight) = (sequences.insert_axis(ndarray::Axis(1)), weight.insert_axis(ndarray::Axis(2)));
        let expected = convolve(&images, &weight, geometry).remove_axis(ndarray::Axis(1));
        let size = convolve(&images.abs(), &weight.abs(), geometry).remove_axis(ndarray::Axis(1));
        assert_close(&layer.run(&x).unwrap(), &expected, &(size * (PRODUCT + OPERAND)));
    });
}

#[test]
fn fewer_phases_and_a_narrow_sum_take_less_time() {
    let context = Context::open(Board::N150.with_grid(1, 1).unwrap()).unwrap();
    let images = Tensor::zeros(&context, [1, 8, 8, 64], Storage::new(Bf16).row_major()).unwrap();
    let layer = Conv2d::from_ndarray(&context, &ndarray::Array4::zeros((128, 64, 3, 3)), 1, Bfp8).unwrap();
    let layers = [layer.clone(), layer.clone().sum_in_bf16(), layer.sum_in_bf16().fidelity(Fidelity::HiFi2)];
    let times = layers.map(|layer| {
        layer.run(&images).unwrap();
        context.take_profile().time()
    });
    assert!(times[0] > times[1] && times[1] > times[2], "{times:?}");
}

#[test]
fn wrong_layers_are_refused() {
    let context = Context::open(Board::N150).unwrap();
    let zeros = |shape: &[usize]| Tensor::zeros(&context, shape, Bf16).unwrap();
    let (weight, images) = (zeros(&[6, 2, 1, 1]), zeros(&[1, 2, 2, 4]));
    assert_refused(Conv2d::grouped(&weight, 4), Code::Shape, "6 outputs cannot have 4 groups");
    assert_refused(Conv2d::grouped(&weight, 0), Code::Shape, "cannot have 0 groups");
    assert_refused(Conv2d::new(&zeros(&[6, 2, 1])), Code::Shape, "[outputs, channels, height, width]");
    assert_refused(Conv1d::new(&weight), Code::Shape, "[outputs, channels, taps]");
    let [empty, single] = [0, 1].map(|side| ndarray::Array4::zeros((1, side, 1, 1)));
    assert_refused(Conv2d::from_ndarray(&context, &empty, 1, Bf16), Code::Shape, "none is 0");
    assert_refused(Conv2d::from_ndarray(&context, &single, 1, I32), Code::FormatMismatch, "is given i32");

    let layer = Conv2d::grouped(&weight, 2).unwrap();
    assert_refused(Conv2d::grouped(&weight, 3).unwrap().run(&images), Code::Shape, "weights for 6 channels");
    assert_refused(layer.run_with_residual(&images, &images), Code::Shape, "and the result [1, 2, 2, 6]");
    let layer = Conv1d::new(&zeros(&[6, 4, 3])).unwrap();
    assert_refused(layer.run(&images), Code::Shape, "[batch, length, 4]");
    assert_refused(layer.run(&zeros(&[1, 2, 4])), Code::Shape, "`conv1d` spans 3");
}
