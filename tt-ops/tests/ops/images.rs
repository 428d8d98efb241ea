//! Pooling, upsampling, batch norm and group norm.

use ndarray::{Axis, Dimension};
use tt_ops::DataFormat::{Bf16, F32, I32};
use tt_ops::{Board, Code, Context, Interpolation, Pool2d, Tensor};

use crate::errors::assert_refused;
use crate::harness::{Case, Exact, OPERAND, SINGLE, assert_close, cases, read};

/// The pixels along one axis that make a pixel of the result, each with its weight.
type Taps = Vec<(usize, f64)>;

/// Folds the two-dimensional window of each pixel of the result. `taps` has those of each row, and of each column.
fn fold(images: &Exact, taps: &[Vec<Taps>; 2], start: f64, add: impl Fn(f64, f64, f64) -> f64) -> Exact {
    let shape = images.shape();
    Exact::from_shape_fn(vec![shape[0], taps[0].len(), taps[1].len(), shape[3]], |at| {
        let mut total = start;
        for &(row, down) in &taps[0][at[1]] {
            for &(column, across) in &taps[1][at[2]] {
                total = add(total, images[[at[0], row, column, at[3]]], down * across);
            }
        }
        total
    })
}

#[track_caller]
fn assert_weighted_sum(y: &Tensor, images: &Exact, taps: &[Vec<Taps>; 2]) {
    let sum = |images: &Exact| fold(images, taps, 0.0, |total, value, weight| total + value * weight);
    let error = if y.format() == F32 { 16.0 * SINGLE } else { OPERAND };
    assert_close(y, &sum(images), &(sum(&images.abs()) * error));
}

fn any_images(case: &mut Case) -> (Tensor, Exact) {
    // Some have more channels than a tile has elements, and some so many pixels that a tile holds several.
    let shape = match case.rng.u32(..5) {
        0 => [1, 5, 5, 1030],
        1 => [3, 17, 23, case.side(5)],
        _ => [case.rng.usize(1..=2), case.rng.usize(5..10), case.rng.usize(5..10), case.side(40)],
    };
    let format = case.float();
    let values = case.values(&shape, -2.0, 2.0);
    let storage = if shape[3] > 1000 { format.into() } else { case.storage(format) };
    let tensor = Tensor::from_ndarray(&case.context, &values, storage).unwrap();
    let stored = read(&tensor);
    (tensor, stored)
}

#[test]
fn pools_match() {
    cases(12, |case| {
        let (x, images) = any_images(case);
        let [size, stride, dilation] = [3, 3, 2].map(|most| [(); 2].map(|()| case.rng.usize(1..=most)));
        let padding = size.map(|side| [(); 2].map(|()| case.rng.usize(..side)));
        let [rounds_up, counts_padding] = [(); 2].map(|()| case.rng.bool());
        let mut pool = Pool2d::new(size).stride(stride).dilation(dilation).uneven_padding(padding);
        pool = if rounds_up { pool.ceil_mode() } else { pool };
        pool = if counts_padding { pool } else { pool.exclude_padding() };
        println!("{pool:?}");

        let taps = [0, 1].map(|axis| {
            let ([before, after], len) = (padding[axis], images.shape()[axis + 1]);
            let slack = before + len + after - (size[axis] - 1) * dilation[axis] - 1;
            let last = if rounds_up { slack.next_multiple_of(stride[axis]) } else { slack };
            let starts = (0..=last).step_by(stride[axis]).filter(|&start| start < before + len);
            let window = |start: usize| {
                let places = (0..size[axis]).map(|tap| start + tap * dilation[axis]);
                let inside = places.clone().filter(|place| (before..before + len).contains(place));
                let padded = places.filter(|&place| place < before + len + after).count();
                let count = if counts_padding { padded } else { inside.clone().count() };
                inside.map(|place| (place - before, 1.0 / count as f64)).collect()
            };
            starts.map(window).collect()
        });
        let maxima = fold(&images, &taps, f64::NEG_INFINITY, |most, value, _| most.max(value));
        assert_eq!(read(&pool.max(&x).unwrap()), maxima);
        assert_weighted_sum(&pool.average(&x).unwrap(), &images, &taps);
    });
}

#[test]
fn adaptive_and_global_averages_match() {
    cases(6, |case| {
        let (x, images) = any_images(case);
        let taps = |size: [usize; 2]| {
            [0, 1].map(|axis| {
                let (len, outputs) = (images.shape()[axis + 1], size[axis]);
                let shares = (0..outputs).map(|at| at * len / outputs..((at + 1) * len).div_ceil(outputs));
                shares.map(|share| share.clone().map(|pixel| (pixel, 1.0 / share.len() as f64)).collect()).collect()
            })
        };
        let size = [(); 2].map(|()| case.rng.usize(1..8));
        assert_weighted_sum(&x.adaptive_avg_pool2d(size).unwrap(), &images, &taps(size));
        assert_weighted_sum(&x.global_avg_pool2d().unwrap(), &images, &taps([1, 1]));
    });
}

#[test]
fn upsampling_matches() {
    cases(12, |case| {
        let (x, images) = any_images(case);
        let how = case.pick(&[Interpolation::Nearest, Interpolation::Bilinear, Interpolation::BilinearAlignCorners]);
        let size = [1, 2].map(|axis| {
            let any = case.rng.usize(1..14);
            case.pick(&[any, any, images.shape()[axis], 2 * images.shape()[axis]])
        });
        let taps = [0, 1].map(|axis| {
            let (len, outputs) = (images.shape()[axis + 1], size[axis]);
            let source = |at: usize| match how {
                Interpolation::Nearest => (at * len / outputs) as f64,
                Interpolation::Bilinear => ((at as f64 + 0.5) * len as f64 / outputs as f64 - 0.5).max(0.0),
                _ => (at * (len - 1)) as f64 / (outputs - 1).max(1) as f64,
            };
            let around = |at: f64| vec![(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(len - 1), at.fract())];
            (0..outputs).map(source).map(around).collect()
        });
        assert_weighted_sum(&x.upsample(size, how).unwrap(), &images, &taps);
    });
}

#[test]
fn a_pool_carries_infinity_and_nan() {
    let values = [f32::NEG_INFINITY, f32::NEG_INFINITY, -f32::NAN, 1.0, 2.0, f32::NAN, f32::INFINITY, 3.0];
    for board in [Board::N150, Board::P150] {
        let context = Context::open(board).unwrap();
        let maxima = |format| {
            let x = Tensor::from_slice(&context, &values, [1, 1, 8, 1], format).unwrap();
            Pool2d::new([1, 2]).max(&x).unwrap().to_vec::<f32>().unwrap()
        };
        assert_eq!(format!("{:?}", maxima(F32)), "[-inf, NaN, NaN, inf]");
        assert_eq!(format!("{:?}", maxima(Bf16)), "[-inf, inf, inf, inf]");
    }
}

/// Random parameters for the channels along `axis`, and their values in a shape that broadcasts to `shape`.
fn per_channel(case: &mut Case, shape: &[usize], axis: usize, low: f64) -> (Tensor, Exact) {
    let format = case.pick(&[Bf16, F32]);
    let (tensor, values) = case.uniform(&[shape[axis]], format, low, 2.0);
    let mut along = vec![1; shape.len()];
    along[axis] = shape[axis];
    (tensor, values.into_shape_with_order(along).unwrap())
}

#[test]
fn batch_norms_match() {
    cases(8, |case| {
        let shape = case.shape(1..=4);
        let axis = case.rng.usize(..shape.len());
        let (x, values) = case.floats(&shape);
        let [mean, variance, weight, bias] = [-2.0, 0.5, -2.0, -2.0].map(|low| per_channel(case, &shape, axis, low));
        let is_affine = case.rng.bool();
        let [given_weight, given_bias] = [&weight.0, &bias.0].map(|tensor| is_affine.then_some(tensor));
        let y = x.batch_norm(axis as isize, &mean.0, &variance.0, given_weight, given_bias, 0.25).unwrap();

        let normal = (values - mean.1) / (variance.1 + 0.25).sqrt();
        let expected = if is_affine { &normal * weight.1 + bias.1 } else { normal.clone() };
        assert_close(&y, &expected, &((normal.abs() + 1.0) * 32.0 * SINGLE));
    });
}

#[test]
fn group_norms_match() {
    cases(6, |case| {
        let (groups, size) = (case.rng.usize(1..=4), case.rng.usize(2..=12));
        let mut shape = vec![case.rng.usize(1..=2), case.rng.usize(1..=3), case.rng.usize(2..40)];
        shape.truncate(case.rng.usize(1..=3));
        let axis = case.pick(&[1, shape.len()]);
        shape.insert(axis, groups * size);
        // The spread is small beside the mean.
        let format = case.pick(&[Bf16, F32]);
        let (x, values) = case.uniform(&shape, format, 30.0, 34.0);
        let [weight, bias] = [(); 2].map(|()| per_channel(case, &shape, axis, -2.0));
        let y = x.group_norm(axis as isize, groups, Some(&weight.0), Some(&bias.0), 0.25).unwrap();

        let moments = |item: usize, group: usize| {
            let channels = values.slice_axis(Axis(axis), (group * size..(group + 1) * size).into());
            let members = channels.index_axis(Axis(0), item);
            (members.mean().unwrap(), members.var(0.0))
        };
        let moments: Vec<_> = (0..shape[0] * groups).map(|index| moments(index / groups, index % groups)).collect();
        let normal = Exact::from_shape_fn(shape, |at| {
            let (mean, variance) = moments[at[0] * groups + at[axis] / size];
            (values[at.slice()] - mean) / (variance + 0.25).sqrt()
        });
        assert_close(&y, &(&normal * weight.1 + bias.1), &((normal.abs() + 32.0) * 32.0 * SINGLE));
    });
}

#[test]
fn wrong_input_is_refused() {
    let context = Context::open(Board::N150).unwrap();
    let zeros = |shape: &[usize]| Tensor::zeros(&context, shape, Bf16).unwrap();
    let (images, four, five) = (zeros(&[1, 2, 3, 4]), zeros(&[4]), zeros(&[5]));
    let refusals = [
        (Pool2d::new([2, 2]).max(&four), "takes [batch, height, width, channels]"),
        (Pool2d::new([3, 3]).max(&images), "spans 3 rows"),
        (Pool2d::new([0, 1]).average(&images), "at least 1"),
        (Pool2d::new([2, 2]).padding([0, 2]).average(&images), "holds a whole window"),
        (Pool2d::new([2, 2]).stride([usize::MAX, 1]).ceil_mode().max(&images), "2^31"),
        (images.upsample([0, 1], Interpolation::Nearest), "2x3 into 0x1"),
        (images.upsample([usize::MAX, 1], Interpolation::Bilinear), "2^31"),
        (images.batch_norm(-1, &four, &five, None, None, 0.1), "variance of `batch_norm` has shape [5]"),
        (images.batch_norm(4, &four, &four, None, None, 0.1), "axis 4"),
        (images.batch_norm(-1, &four, &four, None, None, -1.0), "epsilon -1"),
        (images.group_norm(-1, 3, None, None, 0.1), "4 channels into 3 groups"),
        (images.group_norm(0, 1, None, None, 0.1), "batch's axis"),
        (images.group_norm(-1, 2, Some(&five), None, 0.1), "weight of `group_norm`"),
    ];
    for (result, cause) in refusals {
        assert_refused(result, Code::Shape, cause);
    }
    assert_refused(images.to_format(I32).unwrap().global_avg_pool2d(), Code::FormatMismatch, "is given i32");
}
