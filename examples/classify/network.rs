//! ResNet, as the `ResNetForImageClassification` of Transformers defines it.
//!
//! Each batch norm is folded into the convolution before it, and each residual sum and ReLU into that convolution's
//! launch. Between launches the images stay in L1, sharded by height over all cores.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use tt_ops::DataFormat::{Bf16, Bfp8, F32};
use tt_ops::ndarray::{Array4, ArrayView4, Axis};
use tt_ops::{
    Activation, Context, Conv2d, Fidelity, Matmul, Placement, Pool2d, SafeTensors, Sharding, Storage, Tensor,
};
use tt_ops_examples::models::{Result, progress, read_json};

/// That of PyTorch's `BatchNorm2d`.
const EPSILON: f32 = 1e-5;
/// A layer with this many weights would wait for them, so it gets `bfp8`.
const MANY_WEIGHTS: usize = 1 << 18;
/// How many of the largest images L1 must have room for: a block's input and result, and what lies between.
const IMAGES_IN_L1: usize = 3;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    layer_type: Kind,
    depths: Vec<u8>,
    #[serde(default)]
    downsample_in_first_stage: bool,
    #[serde(default)]
    downsample_in_bottleneck: bool,
    #[serde(default)]
    id2label: HashMap<usize, String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Basic,
    Bottleneck,
}

/// How a layer computes.
#[derive(Clone, Copy, PartialEq)]
enum Arithmetic {
    /// Nearly all of the network's error would come from its stem and first stage, so those keep every bit they can.
    Careful,
    Fast,
}

/// `relu(last(path(x)) + shortcut(x))`.
struct Block {
    stage: usize,
    path: Vec<Conv2d>,
    last: Conv2d,
    shortcut: Option<Conv2d>,
}

pub struct Network {
    context: Context,
    stem: Conv2d,
    blocks: Vec<Block>,
    classifier: Tensor,
    classifier_bias: Tensor,
    labels: HashMap<usize, String>,
    /// The most elements that any layer gives for each 16 pixels of a photo.
    widest: usize,
}

struct Checkpoint<'a> {
    context: &'a Context,
    file: SafeTensors,
}

/// Makes each 2x2 pixels of `[batch, height, width, channels]` images one pixel with four times the channels, after
/// `offsets` rows and columns of zeros. A pixel takes a transfer however small it is, so this makes the stem faster.
fn join_squares(images: ArrayView4<'_, f32>, offsets: [usize; 2]) -> Array4<f32> {
    let (batch, height, width, channels) = images.dim();
    let mut joined =
        Array4::zeros((batch, (offsets[0] + height).div_ceil(2), (offsets[1] + width).div_ceil(2), 4 * channels));
    for ((image, row, column, channel), &value) in images.indexed_iter() {
        let (row, column) = (offsets[0] + row, offsets[1] + column);
        joined[(image, row / 2, column / 2, (row % 2 * 2 + column % 2) * channels + channel)] = value;
    }
    joined
}

impl Checkpoint<'_> {
    /// The weight and the bias of a convolution together with its batch norm.
    fn folded(&self, name: &str) -> Result<(Array4<f32>, Vec<f32>)> {
        let weight_name = format!("{name}.convolution.weight");
        let shape = self.file.shape(&weight_name)?;
        let &[outputs, channels, height, width] = shape else {
            return Err(format!("`{weight_name}` has shape {shape:?}, and needs four dimensions").into());
        };
        let mut weight = Array4::from_shape_vec((outputs, channels, height, width), self.file.to_vec(&weight_name)?)?;
        let statistic = |part: &str| -> Result<Vec<f32>> {
            let name = format!("{name}.normalization.{part}");
            let values = self.file.to_vec(&name)?;
            if values.len() != outputs {
                return Err(format!("`{name}` has {} elements, and needs {outputs}", values.len()).into());
            }
            Ok(values)
        };
        let (mean, variance) = (statistic("running_mean")?, statistic("running_var")?);
        let (gain, mut bias) = (statistic("weight")?, statistic("bias")?);
        for (output, mut filter) in weight.axis_iter_mut(Axis(0)).enumerate() {
            let scale = gain[output] / (variance[output] + EPSILON).sqrt();
            filter *= scale;
            bias[output] -= mean[output] * scale;
        }
        Ok((weight, bias))
    }

    fn layer(&self, weight: &Array4<f32>, bias: &[f32], arithmetic: Arithmetic) -> Result<Conv2d> {
        let (weight_format, bias_format) = match arithmetic {
            Arithmetic::Careful => (F32, F32),
            Arithmetic::Fast if weight.len() < MANY_WEIGHTS => (Bf16, Bf16),
            Arithmetic::Fast => (Bfp8, Bf16),
        };
        let bias = Tensor::from_slice(self.context, bias, [bias.len()], bias_format)?;
        let layer = Conv2d::from_ndarray(self.context, weight, 1, weight_format)?.bias(&bias);
        Ok(if arithmetic == Arithmetic::Fast { layer.fidelity(Fidelity::HiFi2).sum_in_bf16() } else { layer })
    }

    fn convolution(&self, name: &str, stride: usize, arithmetic: Arithmetic) -> Result<Conv2d> {
        let (weight, bias) = self.folded(name)?;
        let (_, _, height, width) = weight.dim();
        Ok(self.layer(&weight, &bias, arithmetic)?.stride([stride; 2]).padding([height / 2, width / 2]))
    }

    /// The first convolution, whose stride is 2. It takes images from [`join_squares`], and so has a stride of 1.
    fn stem(&self, name: &str) -> Result<Conv2d> {
        let (weight, bias) = self.folded(name)?;
        let (_, _, height, width) = weight.dim();
        // The padding is half the window. Where that is odd, the window starts in the middle of a square.
        let offsets = [height, width].map(|taps| taps / 2 % 2);
        let joined = join_squares(weight.view().permuted_axes([0, 2, 3, 1]), offsets).permuted_axes([0, 3, 1, 2]);
        let padding = [height, width].map(|taps| [(taps / 2).div_ceil(2), taps.saturating_sub(1) / 4]);
        Ok(self.layer(&joined, &bias, Arithmetic::Careful)?.uneven_padding(padding).activation(Activation::Relu))
    }

    fn block(&self, name: &str, config: &Config, stage: usize, stride: usize) -> Result<Block> {
        let arithmetic = if stage == 0 { Arithmetic::Careful } else { Arithmetic::Fast };
        let strides = match (config.layer_type, config.downsample_in_bottleneck) {
            (Kind::Basic, _) => vec![stride],
            (Kind::Bottleneck, false) => vec![1, stride],
            (Kind::Bottleneck, true) => vec![stride, 1],
        };
        let layer = |index: usize, stride| -> Result<_> {
            Ok(self.convolution(&format!("{name}.layer.{index}"), stride, arithmetic)?.activation(Activation::Relu))
        };
        let has_shortcut = stride > 1 || self.file.contains(&format!("{name}.shortcut.convolution.weight"));
        Ok(Block {
            stage,
            path: strides.iter().enumerate().map(|(index, &stride)| layer(index, stride)).collect::<Result<_>>()?,
            last: layer(strides.len(), 1)?,
            shortcut: has_shortcut
                .then(|| self.convolution(&format!("{name}.shortcut"), stride, arithmetic))
                .transpose()?,
        })
    }

    /// The outputs of a convolution that has been loaded.
    fn outputs(&self, name: &str) -> Result<usize> {
        Ok(self.file.shape(&format!("{name}.convolution.weight"))?[0])
    }
}

impl Network {
    pub fn load(context: &Context, folder: &Path) -> Result<Self> {
        let config: Config = read_json(&folder.join("config.json"))?;
        if (config.model_type.as_str(), config.hidden_act.as_str()) != ("resnet", "relu") {
            let Config { model_type, hidden_act, .. } = config;
            return Err(
                format!("the model is `{model_type}` with `{hidden_act}`; this runs `resnet` with `relu`").into()
            );
        }
        let checkpoint = Checkpoint { context, file: SafeTensors::open(folder)? };
        let stem_name = "resnet.embedder.embedder";
        let stem = checkpoint.stem(stem_name)?;
        let mut widest = 4 * checkpoint.outputs(stem_name)?;

        let bar = progress("loading", config.depths.iter().map(|&depth| usize::from(depth)).sum(), "blocks");
        let mut blocks = Vec::new();
        let mut shrinkage = 1usize;
        for (stage, &depth) in config.depths.iter().enumerate() {
            for index in 0..depth {
                let name = format!("resnet.encoder.stages.{stage}.layers.{index}");
                let stride = if index == 0 && (stage > 0 || config.downsample_in_first_stage) { 2 } else { 1 };
                let block = checkpoint.block(&name, &config, stage, stride)?;
                shrinkage = shrinkage.saturating_mul(stride * stride);
                widest = widest.max(checkpoint.outputs(&format!("{name}.layer.{}", block.path.len()))? / shrinkage);
                blocks.push(block);
                bar.inc(1);
            }
        }
        bar.finish_and_clear();
        let classifier = checkpoint.file.load(context, "classifier.1.weight", Bf16)?;
        let classifier_bias = checkpoint.file.load(context, "classifier.1.bias", F32)?;
        if classifier.shape().len() != 2 || classifier.shape()[0] == 0 {
            return Err(format!("`classifier.1.weight` has shape {:?}, and is no matrix", classifier.shape()).into());
        }
        let labels = config.id2label;
        Ok(Self { context: context.clone(), stem, blocks, classifier, classifier_bias, labels, widest })
    }

    pub fn label(&self, class: usize) -> &str {
        self.labels.get(&class).map_or("no label", String::as_str)
    }

    pub fn convolutions(&self) -> usize {
        1 + self.blocks.iter().map(|block| block.path.len() + 1 + usize::from(block.shortcut.is_some())).sum::<usize>()
    }

    /// The logits of each of `[batch, height, width, 3]` images. It calls `on_layer` after each convolution.
    pub fn logits(&self, images: &Array4<f32>, on_layer: impl Fn()) -> Result<Vec<Vec<f32>>> {
        let (batch, height, width, _) = images.dim();
        let storage = Storage::new(Bf16).row_major().placed(self.placement(batch * height * width));
        let label = self.context.label("stem");
        let mut x =
            self.stem.run(&Tensor::from_ndarray(&self.context, &join_squares(images.view(), [0; 2]), storage)?)?;
        on_layer();
        x = Pool2d::new([3, 3]).stride([2, 2]).padding([1, 1]).max(&x)?;
        drop(label);
        for Block { stage, path, last, shortcut } in &self.blocks {
            let _label = self.context.label(format!("stage {}", stage + 1));
            let mut inner = x.clone();
            for layer in path {
                inner = layer.run(&inner)?;
                on_layer();
            }
            if let Some(shortcut) = shortcut {
                x = shortcut.run(&x)?;
                on_layer();
            }
            x = last.run_with_residual(&inner, &x)?;
            on_layer();
        }

        let _label = self.context.label("classifier");
        let features = x.global_avg_pool2d()?.reshape([batch, x.shape()[3]])?.to(Bf16)?;
        let logits =
            Matmul::new(&features, &self.classifier).transposed().bias(&self.classifier_bias).format(F32).run()?;
        Ok(logits.to_vec()?.chunks(self.classifier.shape()[0]).map(<[f32]>::to_vec).collect())
    }

    /// Where the images go between layers, for a batch of so many `pixels`.
    fn placement(&self, pixels: usize) -> Placement {
        let device = self.context.device();
        let bytes_on_a_core = 2 * self.widest * pixels / 16 / device.grid().len() as usize;
        let fits = IMAGES_IN_L1 * bytes_on_a_core < device.l1_for_buffers().len();
        if fits { Sharding::height(device.grid()).into() } else { Placement::Dram }
    }
}
