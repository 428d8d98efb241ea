//! Batch norm and group norm. Both end in one launch that applies a mean, a variance, a weight and a bias.

use tt_kernel::Span;
use tt_kernel::vector::library::rsqrt;
use tt_runtime::{Any, DataFormat, Result, TensorArg};

use crate::error::bad_shape;
use crate::view::{View, in_tiles, matrix_size};
use crate::{Storage, Tensor};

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
        self.check_device("batch_norm", [("mean", Some(mean)), ("variance", Some(variance))])?;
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
        if self.is_empty() {
            return Ok(norm.x);
        }
        let others: Vec<isize> = (1..self.rank()).filter(|&axis| axis != norm.axis).map(usize::cast_signed).collect();
        let by_group = [batch, groups, channels / groups];
        let ones = Self::from_slice(&self.context, &vec![1.0; by_group[2]], [by_group[2]], DataFormat::F32)?;
        let mean_of_group = |terms: &Self| {
            let by_channel = terms.mean(&others)?;
            (by_channel.reshape(by_group)?.mean([-1])? * &ones)?.reshape(by_channel.shape())
        };
        let wide = norm.x.to_with_room(Storage { format: DataFormat::F32, ..norm.x.storage().interleaved() })?;
        let mean = mean_of_group(&wide)?;
        let distances = (wide - &mean)?;
        norm.apply(&mean, &mean_of_group(&(&distances * &distances)?)?)
    }
}

/// What both norms are given.
struct Norm<'a> {
    name: &'static str,
    x: Tensor,
    axis: usize,
    weight: Option<&'a Tensor>,
    bias: Option<&'a Tensor>,
    epsilon: f32,
}

impl<'a> Norm<'a> {
    fn new(
        name: &'static str,
        x: &Tensor,
        axis: isize,
        weight: Option<&'a Tensor>,
        bias: Option<&'a Tensor>,
        epsilon: f32,
    ) -> Result<Self> {
        if !(0.0..f32::INFINITY).contains(&epsilon) {
            return bad_shape(format!("`{name}` is given epsilon {epsilon}"), "make it a finite number, at least 0");
        }
        x.check_device(name, [("weight", weight), ("bias", bias)])?;
        Ok(Self { name, axis: x.axis(name, axis)?, x: x.operand(name)?, weight, bias, epsilon })
    }

    /// The shape of one number for each channel, with the rank of `x`.
    fn along_channels(&self) -> Vec<usize> {
        let mut shape = vec![1; self.x.rank()];
        shape[self.axis] = self.x.shape[self.axis];
        shape
    }

    fn per_channel(&self, role: &str, values: &Tensor) -> Result<Tensor> {
        let (name, channels) = (self.name, self.x.shape[self.axis]);
        let long_sides = values.shape.iter().filter(|&&side| side != 1).count();
        if values.shape.iter().product::<usize>() != channels || long_sides > 1 {
            let message =
                format!("the {role} of `{name}` has shape {:?}, and there are {channels} channels", values.shape);
            return bad_shape(message, format!("give it shape [{channels}]"));
        }
        values.operand(name)?.addressable_if(true)?.reshape(self.along_channels())
    }

    /// A weight or a bias, which is all `neutral` if it is not given.
    fn parameter(&self, role: &str, given: Option<&Tensor>, neutral: f32) -> Result<Tensor> {
        let Some(given) = given else {
            let values = vec![neutral; self.x.shape[self.axis]];
            return Tensor::from_slice(&self.x.context, &values, self.along_channels(), DataFormat::Bf16);
        };
        self.per_channel(role, given)
    }

    /// Normalises by a `mean` and a `variance` of one shape. It is that of the weight, or has the batch too.
    fn apply(&self, mean: &Tensor, variance: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (self.parameter("weight", self.weight, 1.0)?, self.parameter("bias", self.bias, 0.0)?);
        if self.x.is_empty() {
            return Ok(self.x.clone());
        }
        let given = [mean, variance, &weight, &bias];
        let are_wide = given.iter().any(|factor| factor.format() == DataFormat::F32);
        let format = if are_wide { DataFormat::F32 } else { DataFormat::Bf16 };
        let factors = given.iter().map(|factor| factor.to_format(format)).collect::<Result<Vec<_>>>()?;
        let spreads = given.map(|factor| matrix_size(&factor.shape).map(|side| side == 1).into());

        // The tiles of `x` that take the same tiles of the factors come one after another.
        let (x, context) = (self.x.tiles()?, &self.x.context);
        let (tiles, few) = (in_tiles(&self.x.shape), in_tiles(&mean.shape));
        let mut order: Vec<usize> = (0..tiles.len()).collect();
        order.sort_by_key(|&axis| few[axis] == 1);
        let walk = View::of(&tiles).permute(&order).walk()?;
        let repeat = x.pages() / factors[0].tiles()?.pages();

        self.x.result(&self.x.shape, x.format(), |y| {
            // Cores take whole groups of those tiles, or share each group if there are few.
            let (grid, group_count) = (context.device().grid(), x.pages() / repeat);
            let teams = group_count.min(grid.len());
            let members = (grid.len() / teams).min(repeat);
            let share = |count: u32, parts: u32, part: u32| {
                let start = |part: u32| (u64::from(count) * u64::from(part) / u64::from(parts)) as u32;
                Span::new(start(part), start(part + 1))
            };
            let numbered = || grid.iter().zip(0..teams * members);
            let groups = numbered().map(|(core, i)| (core, share(group_count, teams, i / members))).collect();
            let items = numbered().map(|(core, i)| (core, share(repeat, members, i % members))).collect();
            let cores = context.cores_for(teams * members);
            let tiles_of = |index: usize| factors[index].tiles().map(|tiles| tiles as &dyn TensorArg<Any>);
            let factors = [tiles_of(0)?, tiles_of(1)?, tiles_of(2)?, tiles_of(3)?];
            let args = affine::Args { x, factors, y, groups, items, walk, repeat, spreads, epsilon: self.epsilon };
            let launch = match (x.format() == DataFormat::F32, are_wide) {
                (false, false) => args.on::<false, false>(cores),
                (false, true) => args.on::<false, true>(cores),
                (true, false) => args.on::<true, false>(cores),
                (true, true) => args.on::<true, true>(cores),
            };
            context.run_operation(self.name, launch)
        })
    }
}

#[tt_kernel::vector]
fn normalise(x: f32, mean: f32, variance: f32, weight: f32, epsilon: f32) -> f32 {
    let scale = rsqrt(variance + epsilon);
    (x - mean) * scale * weight
}

/// The `factors` are the mean, the variance, the weight and the bias. A tile of each serves `repeat` items of the `walk`.
/// Those that lack the batch start again for each of its items.
#[tt_kernel::program(buffers(input = 4, held = 8, output = 2))]
#[requires(repeat > 0)]
mod affine {
    use tt_kernel::prelude::*;

    use super::normalise;
    use crate::helpers::{drain, load, push_slot, push_tiles, spread};
    use crate::shared::Sink;
    use crate::view::Walk;

    /// A core takes the same `items` of each of its `groups`.
    #[device]
    struct Work {
        #[per_core]
        groups: Span,
        #[per_core]
        items: Span,
        repeat: u32,
    }

    #[device]
    struct Targets<X, P> {
        input: Producer<X>,
        held: Producer<P>,
    }

    #[reader]
    fn read<X: Format, P: Plain>(
        noc: Noc0,
        x: Input<X>,
        factors: [Input<P>; 4],
        work: Work,
        walk: Walk,
        spreads: [(bool, bool); 4],
        Targets { mut input, mut held }: Targets<X, P>,
    ) {
        for group in work.groups {
            let mut tiles = held.reserve(4);
            for i in 0..4 {
                let factor = factors[i as usize];
                noc.read(factor.page(group % factor.pages()), &mut tiles[i]);
            }
            noc.read_barrier();
            for i in 0..4 {
                spread(noc, &mut tiles[i], spreads[i as usize]);
            }
            tiles.push();
            for item in work.items {
                push_tiles(noc, x, walk.position(group * work.repeat + item), 1, &mut input);
            }
        }
    }

    #[compute]
    fn apply<X: Format, P: Plain, Y: Format, const WIDE: bool, const WIDE_FACTORS: bool>(
        mut regs: DstRegs<Acc32>,
        work: Work,
        epsilon: f32,
        mut input: Consumer<X>,
        mut held: Consumer<P>,
        mut output: Producer<Y>,
    ) {
        for _ in work.groups {
            let factors = held.wait(4);
            for _ in work.items {
                let tile = input.wait(1);
                let dst = regs.acquire();
                load::<X, WIDE>(&dst[0], &tile[0]);
                for i in 0..3 {
                    load::<P, WIDE_FACTORS>(&dst[i + 1], &factors[i]);
                }
                dst[0].apply_vector_with(normalise, (&dst[1], &dst[2], &dst[3], epsilon));
                load::<P, WIDE_FACTORS>(&dst[1], &factors[3]);
                dst[0].add_slot(&dst[1]);
                push_slot(dst, &mut output);
                tile.pop();
            }
            factors.pop();
        }
    }

    #[writer]
    fn write<Y: Format>(Sink { noc, y, mut output }: Sink<Y>, work: Work, walk: Walk) {
        for group in work.groups {
            for item in work.items {
                let page = walk.position(group * work.repeat + item);
                drain(noc, output.wait(1), |tile| noc.write(&tile[0], y.page(page)));
            }
        }
        noc.write_barrier();
    }
}
