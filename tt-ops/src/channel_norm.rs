//! Batch norm and group norm. Each works out a few numbers for each channel in `f32`, and applies them in one launch.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::error::{bad_shape, word};
use crate::view::{View, in_tiles, matrix_size};
use crate::{Storage, Tensor, Unary};

impl Tensor {
    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, as PyTorch's `batch_norm` gives in inference.
    ///
    /// The channels lie along `axis`, which is 1 in PyTorch's order and -1 for [`Conv2d`](crate::Conv2d)'s. Each of the
    /// four other tensors has one element for each.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let pair = |values: [f32; 2]| Tensor::from_slice(&context, &values, [2], Bf16);
    /// let x = Tensor::from_slice(&context, &[1.0, 10.0, 3.0, 30.0], [2, 2], Bf16)?;
    /// let y = x.batch_norm(-1, &pair([2.0, 20.0])?, &pair([1.0, 25.0])?, None, None, 0.0)?;
    /// assert_eq!(y.to_vec::<f32>()?, [-1.0, -2.0, 1.0, 2.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn batch_norm(
        &self,
        axis: isize,
        mean: &Self,
        variance: &Self,
        weight: Option<&Self>,
        bias: Option<&Self>,
        epsilon: f32,
    ) -> Result<Self> {
        let norm = Norm::new("batch_norm", self, axis, weight, bias, epsilon)?;
        norm.apply(&norm.per_channel("mean", mean)?, &norm.per_channel("variance", variance)?)
    }

    /// PyTorch's `group_norm`: normalises each of `groups` runs of channels in each item of the batch, which is axis 0.
    ///
    /// The channels lie along `axis`. The weight and the bias have one element for each.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 3.0, 30.0, 10.0], [1, 4], Bf16)?;
    /// assert_eq!(x.group_norm(1, 2, None, None, 0.0)?.to_vec::<f32>()?, [-1.0, 1.0, 1.0, -1.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn group_norm(
        &self,
        axis: isize,
        groups: usize,
        weight: Option<&Self>,
        bias: Option<&Self>,
        epsilon: f32,
    ) -> Result<Self> {
        let norm = Norm::new("group_norm", self, axis, weight, bias, epsilon)?;
        let (batch, channels) = (self.shape[0], self.shape[norm.axis]);
        if norm.axis == 0 {
            let message = format!("`group_norm` is given the batch's axis of {:?} for its channels", self.shape);
            return bad_shape(message, "put a dimension for the batch in front with `reshape`");
        }
        if groups == 0 || !channels.is_multiple_of(groups) {
            let message = format!("`group_norm` cannot divide {channels} channels into {groups} groups");
            return bad_shape(message, "choose a number of groups that divides the channels");
        }
        let others: Vec<isize> = (1..self.rank()).filter(|&axis| axis != norm.axis).map(usize::cast_signed).collect();
        let by_group = [batch, groups, channels / groups];
        let ones = Self::from_slice(&self.context, &vec![1.0; by_group[2]], [by_group[2]], DataFormat::F32)?;
        let mean_of_group = |terms: &Self| {
            let by_channel = terms.mean(&others)?;
            (by_channel.reshape(by_group)?.mean([-1])? * &ones)?.reshape(by_channel.shape())
        };
        let wide = norm.x.to(Storage { format: DataFormat::F32, ..norm.x.storage().interleaved() })?;
        let mean = mean_of_group(&wide)?;
        let distances = (wide - &mean)?;
        norm.apply(&mean, &mean_of_group(&(&distances * &distances)?)?)
    }
}

/// What both norms are given. The weight and the bias broadcast to `x`.
struct Norm {
    name: &'static str,
    x: Tensor,
    axis: usize,
    weight: Option<Tensor>,
    bias: Option<Tensor>,
    epsilon: f32,
}

impl Norm {
    fn new(
        name: &'static str,
        x: &Tensor,
        axis: isize,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        epsilon: f32,
    ) -> Result<Self> {
        if !(0.0..f32::INFINITY).contains(&epsilon) {
            return bad_shape(format!("`{name}` is given epsilon {epsilon}"), "make it a finite number, at least 0");
        }
        let mut norm = Self { name, axis: x.axis(name, axis)?, x: x.operand(name)?, weight: None, bias: None, epsilon };
        norm.weight = weight.map(|weight| norm.per_channel("weight", weight)).transpose()?;
        norm.bias = bias.map(|bias| norm.per_channel("bias", bias)).transpose()?;
        Ok(norm)
    }

    /// The `values` in `f32`, along the axis of the channels.
    fn per_channel(&self, role: &str, values: &Tensor) -> Result<Tensor> {
        let channels = self.x.shape[self.axis];
        if values.shape.iter().product::<usize>() != channels
            || values.shape.iter().filter(|&&side| side > 1).count() > 1
        {
            let message = format!(
                "the {role} of `{}` has shape {:?}, and there are {channels} channels",
                self.name, values.shape
            );
            return bad_shape(message, format!("give it shape [{channels}]"));
        }
        let mut shape = vec![1; self.x.rank()];
        shape[self.axis] = channels;
        values.operand(self.name)?.to(DataFormat::F32)?.reshape(shape)
    }

    /// Normalises by a `mean` and a `variance` of one shape, which has the rank of `x` and broadcasts to it.
    fn apply(&self, mean: &Tensor, variance: &Tensor) -> Result<Tensor> {
        let mut scale = variance.unary_chain(&[Unary::Add(self.epsilon), Unary::Rsqrt])?;
        if let Some(weight) = &self.weight {
            scale = (scale * weight)?;
        }
        let mut shift = Tensor::zeros(&self.x.context, &mean.shape, DataFormat::F32)?;
        if let Some(bias) = &self.bias {
            shift = (shift + bias)?;
        }

        // The tiles of `x` that take the same tiles of the three come one after another.
        let (tiles, few) = (in_tiles(&self.x.shape), in_tiles(&mean.shape));
        let mut order: Vec<usize> = (0..tiles.len()).collect();
        order.sort_by_key(|&axis| few[axis] == 1);
        let walk = View::of(&tiles).permute(&order).walk()?;
        let repeat = word(tiles.iter().product::<usize>() / few.iter().product::<usize>())?;
        let spreads = matrix_size(&mean.shape).map(|side| side == 1).into();

        let (x, context) = (self.x.tiles()?, &self.x.context);
        let factors = [mean.tiles()?.as_type()?, scale.tiles()?.as_type()?, shift.tiles()?.as_type()?];
        self.x.result(&self.x.shape, x.format(), |y| {
            let (work, cores) = (split(x.pages()), context.cores_for(x.pages()));
            let args = affine::Args { x, factors, y, work, walk, repeat, spreads };
            let launch = if x.format() == DataFormat::F32 { args.on::<true>(cores) } else { args.on::<false>(cores) };
            context.run_operation(self.name, launch)
        })
    }
}

#[tt_kernel::vector]
fn normalise(x: f32, mean: f32, scale: f32, shift: f32) -> f32 {
    (x - mean) * scale + shift
}

/// Each tile of the `factors`, which are the mean, the scale and the shift, serves `repeat` items of the `walk`.
#[tt_kernel::program(buffers(input = 4, held = 6, output = 2))]
#[requires(repeat > 0)]
mod affine {
    use tt_kernel::prelude::*;

    use super::normalise;
    use crate::helpers::{drain, load, push_slot, push_tiles, spread};
    use crate::shared::Sink;
    use crate::view::Walk;

    #[reader]
    fn read<X: Format>(
        noc: Noc0,
        x: Input<X>,
        factors: [Input<F32>; 3],
        work: Span,
        walk: Walk,
        repeat: u32,
        spreads: (bool, bool),
        mut input: Producer<X>,
        mut held: Producer<F32>,
    ) {
        for item in work {
            if item == work.start || item.is_multiple_of(repeat) {
                let mut tiles = held.reserve(3);
                for i in 0..3 {
                    noc.read(factors[i as usize].page(item / repeat), &mut tiles[i]);
                }
                noc.read_barrier();
                for i in 0..3 {
                    spread(noc, &mut tiles[i], spreads);
                }
                tiles.push();
            }
            push_tiles(noc, x, walk.position(item), 1, &mut input);
        }
    }

    #[compute]
    fn apply<X: Format, Y: Format, const WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        repeat: u32,
        mut input: Consumer<X>,
        mut held: Consumer<F32>,
        mut output: Producer<Y>,
    ) {
        for item in work {
            let (mut factors, tile) = (held.wait(3), input.wait(1));
            let dst = regs.acquire();
            load::<X, WIDE>(&dst[0], &tile[0]);
            for i in 0..3 {
                dst[i + 1].copy_direct(&factors[i]);
            }
            dst[0].apply_vector_with(normalise, (&dst[1], &dst[2], &dst[3]));
            push_slot(dst, &mut output);
            tile.pop();
            if item + 1 < work.end && !(item + 1).is_multiple_of(repeat) {
                factors.truncate(0);
            }
            factors.pop();
        }
    }

    #[writer]
    fn write<Y: Format>(Sink { noc, y, mut output }: Sink<Y>, work: Span, walk: Walk) {
        for item in work {
            drain(noc, output.wait(1), |tile| noc.write(&tile[0], y.page(walk.position(item))));
        }
        noc.write_barrier();
    }
}
