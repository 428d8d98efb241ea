//! Predicts the time of convolutions that are hard to make fast, with default settings.

use tt_examples::Result;
use tt_ops::DataFormat::Bf16;
use tt_ops::ndarray::Array4;
use tt_ops::{Activation, Any, Board, Context, Conv2d, Placement, Pool2d, Row, Sharding, Tensor};

use crate::timed::{Stopwatch, microseconds};

/// Each has a name, and the shapes of its images and its weight. The windows of a patch embedding lie side by side.
const LAYERS: [(&str, [usize; 4], [usize; 4]); 6] = [
    ("3x3 on 7x7x512", [1, 7, 7, 512], [512, 512, 3, 3]),
    ("Depthwise 3x3 on 112x112x96", [1, 112, 112, 96], [96, 1, 3, 3]),
    ("ViT-B/16's patch embedding", [1, 224, 224, 3], [768, 3, 16, 16]),
    ("The same, given `[1, 224, 14, 48]`", [1, 224, 14, 48], [768, 48, 16, 1]),
    ("CLIP ViT-B/32's patch embedding", [1, 224, 224, 3], [768, 3, 32, 32]),
    ("The same, given `[1, 224, 7, 96]`", [1, 224, 7, 96], [768, 96, 32, 1]),
];
const BATCH: usize = 16;

pub fn run(layers_only: bool) -> Result {
    let watch = Stopwatch::open(Board::N150)?;
    let context = &watch.context;
    println!("| Work | Launches | Predicted, µs | Rooflines of its launches, µs |\n|---|---|---|---|");
    let print = |name: &str| {
        let lap = watch.lap();
        let roofline = microseconds(context.take_profile().roofline());
        println!("| {name} | {} | {:.0} | {roofline:.0} |", lap.0.len(), microseconds(lap.time()));
    };
    for (name, shape, weight @ [_, channels, height, width]) in LAYERS {
        let layer = Conv2d::from_ndarray(context, &Array4::zeros(weight), shape[3] / channels, Bf16)?;
        let layer = if height > 3 { layer.stride([height, width]) } else { layer.padding([1, 1]) };
        layer.run(&unwritten(context, shape, Placement::Dram)?)?;
        print(name);
    }
    if !layers_only {
        let shards = Sharding::height(context.device().grid()).into();
        for (name, placement) in [("in DRAM", Placement::Dram), ("sharded", shards)] {
            resnet_18(&unwritten(context, [BATCH, 224, 224, 3], placement)?)?;
            print(&format!("ResNet-18 at batch {BATCH}, {name}"));
        }
    }
    Ok(())
}

fn unwritten(context: &Context, shape: [usize; 4], placement: Placement) -> tt_ops::Result<Tensor> {
    Ok(Tensor::from_rows(context, context.device().alloc_as::<Row<Any>>(Bf16, shape, placement)?))
}

fn resnet_18(images: &Tensor) -> tt_ops::Result<Tensor> {
    let context = images.context();
    let layer = |x: &Tensor, outputs: usize, side: usize, stride: usize| -> tt_ops::Result<_> {
        let layer = Conv2d::from_ndarray(context, &Array4::zeros([outputs, x.shape()[3], side, side]), 1, Bf16)?;
        Ok(layer.bias(&Tensor::zeros(context, [outputs], Bf16)?).stride([stride; 2]).padding([side / 2; 2]))
    };
    let mut x = layer(images, 64, 7, 2)?.activation(Activation::Relu).run(images)?;
    x = Pool2d::new([3, 3]).stride([2, 2]).padding([1, 1]).max(&x)?;
    for outputs in [64, 64, 128, 128, 256, 256, 512, 512] {
        let stride = outputs / x.shape()[3];
        let inner = layer(&x, outputs, 3, stride)?.activation(Activation::Relu).run(&x)?;
        if stride > 1 {
            x = layer(&x, outputs, 1, stride)?.run(&x)?;
        }
        x = layer(&inner, outputs, 3, 1)?.activation(Activation::Relu).run_with_residual(&inner, &x)?;
    }
    x.global_avg_pool2d()?.reshape([BATCH, 512])?.linear(&Tensor::zeros(context, [1000, 512], Bf16)?, None, None)
}
