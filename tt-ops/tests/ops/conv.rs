//! Convolution.

use tt_ops::DataFormat::{Bf16, F32};
use tt_ops::{Conv2d, Cores, Orientation, Placement, Sharding, Storage};

use crate::elementwise::{ACTIVATIONS, activate};
use crate::harness::{Exact, OPERAND, assert_close, cases};
use crate::matmul::PRODUCT;

fn convolve(image: &Exact, weight: &Exact, [stride, padding, dilation]: [[usize; 2]; 3]) -> Exact {
    let (sides, &[outputs, channels, tall, wide]) = (image.shape(), weight.shape()) else { panic!("not 4D") };
    let len = |axis: usize, taps: usize| {
        (sides[axis + 1] + 2 * padding[axis] - dilation[axis] * (taps - 1) - 1) / stride[axis] + 1
    };
    let [image, weight] = [image, weight].map(|all| all.view().into_dimensionality::<ndarray::Ix4>().unwrap());
    Exact::from_shape_fn(vec![sides[0], len(0, tall), len(1, wide), outputs], |at| {
        let under =
            |axis: usize, tap: usize| (at[axis + 1] * stride[axis] + tap * dilation[axis]).wrapping_sub(padding[axis]);
        let mut total = 0.0;
        for (down, across) in ndarray::indices((tall, wide)) {
            let (row, column) = (under(0, down), under(1, across));
            if row < sides[1] && column < sides[2] {
                total += (0..channels)
                    .map(|c| image[[at[0], row, column, c]] * weight[[at[3], c, down, across]])
                    .sum::<f64>();
            }
        }
        total
    })
}

#[test]
fn convolutions_match() {
    cases(16, |case| {
        let (channels, outputs, format) = (case.side(40), case.side(36), case.pick(&[Bf16, Bf16, F32]));
        let [taps, stride, dilation] = [3, 2, 2].map(|most| [(); 2].map(|()| case.rng.usize(1..=most)));
        let padding = [(); 2].map(|()| case.rng.usize(0..=2));
        let shape = [case.rng.usize(1..=2), case.rng.usize(5..9), case.rng.usize(5..9), channels];
        let (mut x, image) = case.uniform(&shape, format, -2.0, 2.0);
        let orientation = case.pick(&[Orientation::RowMajor, Orientation::ColumnMajor]);
        let sharding =
            Sharding::height(Cores::grid(case.rng.u32(1..3), case.rng.u32(1..3))).with_orientation(orientation);
        let sharded = case.rng.u32(..4) > 0;
        if sharded {
            x = x.to(Storage::new(format).row_major().placed(sharding)).unwrap();
        }
        let ((w, weight), (bias, added)) =
            (case.floats(&[outputs, channels, taps[0], taps[1]]), case.floats(&[outputs]));
        let ((activation, function), biased) = (case.pick(&ACTIVATIONS), case.rng.bool());

        let mut layer = Conv2d::new(&w).unwrap().stride(stride).padding(padding).dilation(dilation);
        layer = if biased { layer.bias(&bias) } else { layer };
        layer = activation.into_iter().fold(layer, Conv2d::activation);
        let y = layer.run(&x).unwrap();
        assert!(!sharded || matches!(y.placement(), Placement::Sharded(kept) if kept.cores == sharding.cores));

        let (geometry, added) = ([stride, padding, dilation], added * f64::from(biased));
        let error = (convolve(&image.abs(), &weight.abs(), geometry) + added.abs()) * PRODUCT;
        let [expected, error] = activate(function, &(convolve(&image, &weight, geometry) + added), error);
        assert_close(&y, &expected, &(error + expected.abs() * OPERAND));
    });
}

#[test]
fn weights_too_large_for_l1_are_streamed() {
    cases(2, |case| {
        let (x, image) = case.uniform(&[1, 6, 7, 40], Bf16, -2.0, 2.0);
        let (w, weight) = case.uniform(&[70, 40, 3, 3], Bf16, -2.0, 2.0);
        let (layer, device) = (Conv2d::new(&w).unwrap(), case.context.device());
        let x = x.to(Storage::new(Bf16).row_major().placed(Sharding::height(Cores::grid(1, 1)))).unwrap();
        let tiles = (device.l1_for_buffers().len() - 120_000) / 2048 * device.grid().len() as usize;
        let _filler = device.alloc_in::<tt_runtime::Bf16>([32, 32 * tiles], Placement::L1).unwrap();
        let geometry = [[1; 2]; 3];
        let error = convolve(&image.abs(), &weight.abs(), geometry) * PRODUCT;
        assert_close(&layer.padding([1, 1]).run(&x).unwrap(), &convolve(&image, &weight, geometry), &error);
    });
}
