//! Two-dimensional convolution.

use tt_kernel::{CoreSet, PerCore, Span, split};
use tt_runtime::{DataFormat, Placement, Result, ShardScheme};

use self::conv2d::Axis;
use crate::error::{bad_shape, word};
use crate::storage::{Rows, optional_tiles};
use crate::tensor::check_arithmetic;
use crate::{Activation, Tensor};

/// A convolution layer over `[batch, height, width, channels]` images, with its weights arranged on the device.
///
/// It is made for row-major input that is height-sharded, so that each core holds a run of pixels. The result is then
/// sharded over the same cores, and each computes its own pixels, reading those at its borders from its neighbours.
/// Any other input works too, and gives an interleaved result.
///
/// ```
/// use tt_ops::{Board, Context, Conv2d, Cores, DataFormat::Bf16, Sharding, Storage, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let sharded = Storage::new(Bf16).row_major().placed(Sharding::height(Cores::grid(2, 1)));
/// let image = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0], [1, 2, 2, 1], sharded)?;
/// let blur = Conv2d::new(&Tensor::from_slice(&context, &[1.0; 3], [1, 1, 1, 3], Bf16)?)?.padding([0, 1]);
/// assert_eq!(blur.run(&image)?.to_vec::<f32>()?, [3.0, 3.0, 7.0, 7.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a convolution does nothing until it is run"]
pub struct Conv2d {
    /// `[height, width, channels, outputs]`: a matrix for each tap.
    weight: Tensor,
    bias: Option<Tensor>,
    activation: Option<Activation>,
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
}

impl Conv2d {
    /// A layer with PyTorch's `[outputs, channels, height, width]` weights, a stride of 1 and no padding.
    ///
    /// # Errors
    ///
    /// If the weight does not have four dimensions, or is not of a format that arithmetic takes.
    pub fn new(weight: &Tensor) -> Result<Self> {
        if weight.rank() != 4 {
            let message = format!("the weight of `conv2d` has shape {:?}", weight.shape);
            return bad_shape(message, "give it shape [outputs, channels, height, width]");
        }
        check_arithmetic("conv2d", weight.format())?;
        // A block format would be rounded a second time, since other elements come to share exponents.
        let weight =
            weight.to_placement(Placement::Dram)?.addressable_if(true)?.permute([2, 3, 1, 0])?.operand("conv2d")?;
        Ok(Self { weight, bias: None, activation: None, stride: [1; 2], padding: [0; 2], dilation: [1; 2] })
    }

    /// Adds one number to each output channel.
    pub fn bias(self, bias: &Tensor) -> Self {
        Self { bias: Some(bias.clone()), ..self }
    }

    /// Applies a function to the result.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation: Some(activation), ..self }
    }

    /// Sets the rows and columns from one window to the next.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// Sets the rows and columns of zeros on each side of the image.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// Sets the rows and columns from one tap to the next.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// The `[batch, height, width, outputs]` result, row-major.
    ///
    /// # Errors
    ///
    /// If the shapes do not agree, the window is larger than the padded image, or the windows of 32 pixels do not fit L1.
    /// Also if the matrix unit meets an infinity or NaN, which it cannot carry, or if Wormhole's fault strikes.
    pub fn run(&self, images: &Tensor) -> Result<Tensor> {
        check_arithmetic("conv2d", images.format())?;
        let (channels, outputs) = self.weight.matrix()?;
        if images.rank() != 4 || images.width() != channels as usize {
            let message = format!("`conv2d` has weights for {channels} channels, and is given {:?}", images.shape);
            return bad_shape(message, format!("give it shape [batch, height, width, {channels}]"));
        }
        let (down, across) = (self.axis(images, 0)?, self.axis(images, 1)?);
        let bias = self.bias.as_ref().map(|bias| bias.per_column("conv2d", "bias", outputs as usize)).transpose()?;
        let (source, context) = (images.whole_rows()?, images.context());
        let placement = match images.placement() {
            Placement::Sharded(mut sharding) if sharding.scheme == ShardScheme::Height => {
                sharding.shape = None;
                sharding.into()
            }
            _ => images.storage().interleaved().placement,
        };
        let shape = [images.shape[0], down.outputs as usize, across.outputs as usize, outputs as usize];
        let mut y: Rows = context.device().alloc_as(source.format(), shape, placement)?;
        let (cores, work): (CoreSet, PerCore<'_, Span>) = match y.shard_map() {
            Some(map) => (
                map.shards().map(|shard| shard.core).collect(),
                map.shards().map(|shard| (shard.core, shard.rows)).collect(),
            ),
            None => (context.cores_for(y.pages().div_ceil(32)), split(y.pages())),
        };

        let (x, w) = (source.rows()?, self.weight.tiles()?);
        let (taps, depth, columns) = (down.taps * across.taps, channels.div_ceil(32), outputs.div_ceil(32));
        let pixel_tile = u64::from(x.format().tile_bytes());
        let others = u64::from((taps + 2) * depth + 3 * columns) * pixel_tile
            + u64::from(if bias.is_some() { columns + 1 } else { 2 }) * u64::from(DataFormat::F32.tile_bytes());
        let resident = others + u64::from(w.pages()) * u64::from(w.page_bytes()) <= context.free_l1();
        let args = conv2d::Args {
            x,
            w,
            b: optional_tiles(bias.as_ref())?,
            y: &mut y,
            work,
            down,
            across,
            taps,
            depth,
            columns,
            resident,
            stepwise: context.long_sums_are_faulty(),
            activation: self.activation,
        };
        context.run_operation("conv2d", args.on(cores).refuse_non_finite(true))?;
        Ok(Tensor::from_rows(context, y))
    }

    fn axis(&self, images: &Tensor, axis: usize) -> Result<Axis> {
        let (len, taps) = (images.shape[axis + 1], self.weight.shape[axis]);
        let (stride, padding, dilation) = (self.stride[axis], self.padding[axis], self.dilation[axis]);
        if stride == 0 || dilation == 0 {
            let message = format!("`conv2d` has stride {:?} and dilation {:?}", self.stride, self.dilation);
            return bad_shape(message, "make each at least 1");
        }
        let padded = word(padding.saturating_mul(2).saturating_add(len))? as usize;
        let reach = dilation.saturating_mul(taps - 1).saturating_add(1);
        let Some(slack) = padded.checked_sub(reach) else {
            let side = ["rows", "columns"][axis];
            let message = format!("the window of `conv2d` spans {reach} {side}, and the padded image has {padded}");
            return bad_shape(message, "add padding, or use a smaller window");
        };
        let [len, outputs, taps, stride, padding, dilation] =
            [len, slack / stride + 1, taps, stride, padding, dilation].map(word);
        Ok(Axis { len: len?, outputs: outputs?, taps: taps?, stride: stride?, padding: padding?, dilation: dilation? })
    }
}

/// For 32 pixels of output at a time, the reader gathers the input pixels under each tap. Compute tilizes them into
/// one row of patches, and multiplies that by the weights, which stay in L1 if they are `resident`.
#[tt_kernel::program(buffers(
    pixels(depth = 64, width = 32 * depth),
    patches = taps * depth,
    weights = if resident { columns * taps * depth } else { 2 * depth },
    biases = if b.is_some() { columns } else { 0 },
    zeros = 1,
    results = columns,
    output(depth = 64, width = 32 * columns)
), tensors(
    down.taps > 0 && across.taps > 0 && taps == down.taps * across.taps,
    depth == x.page_width().div_ceil(32) && columns == y.page_width().div_ceil(32),
    w.shape() == (taps, x.page_width(), y.page_width()),
    b.is_none_or(|b| b.shape() == (1, 1, y.page_width())),
    down.outputs > 0 && across.outputs > 0 && y.pages().is_multiple_of(down.outputs * across.outputs),
    x.pages() >= y.pages() / (down.outputs * across.outputs) * down.len * across.len,
    work.end <= y.pages()
))]
#[requires(taps > 0, depth > 0, columns > 0)]
mod conv2d {
    use tt_kernel::prelude::*;

    use crate::activation::{Activation, activate_sum};
    use crate::helpers::{add_to_sum, drain, pop_if_some, push_slot, push_tiles, push_zeros, zero_rows_from};
    use crate::shared::Sink;

    #[device]
    #[derive(Clone, Copy)]
    pub struct Axis {
        /// The pixels of input.
        pub len: u32,
        pub outputs: u32,
        pub taps: u32,
        pub stride: u32,
        pub padding: u32,
        pub dilation: u32,
    }

    #[device]
    impl Axis {
        /// The input pixel under `tap` of output pixel `at`, unless that lies in the padding.
        fn under(&self, at: u32, tap: u32) -> Option<u32> {
            let pixel = (at * self.stride + tap * self.dilation).wrapping_sub(self.padding);
            (pixel < self.len).then_some(pixel)
        }
    }

    #[device]
    struct Layer {
        #[per_core]
        work: Span,
        down: Axis,
        across: Axis,
        taps: u32,
        depth: u32,
        columns: u32,
        resident: bool,
        activation: Option<Activation>,
        stepwise: bool,
    }

    #[device]
    struct Buffers<F, W, B> {
        pixels: Consumer<Row<F>>,
        weights: Consumer<W>,
        biases: Option<Consumer<B>>,
        zeros: Consumer<Bf16>,
        patches: Local<F>,
        results: Local<F>,
        output: Producer<Row<F>>,
    }

    #[reader]
    fn read<F: Plain, W: Plain, B: Format>(
        noc: Noc0,
        x: Input<Row<F>>,
        w: Input<W>,
        b: Option<Input<B>>,
        layer: Layer,
        mut pixels: Producer<Row<F>>,
        mut weights: Producer<W>,
        biases: Option<Producer<B>>,
    ) {
        let Layer { work, down, across, taps, depth, columns, resident, .. } = layer;
        let channels = x.page_width();
        if let (Some(b), Some(mut biases)) = (b, biases) {
            push_tiles(noc, b, 0, columns, &mut biases);
        }
        for first in work.step_by(32) {
            for tap in 0..taps {
                let mut rows = pixels.reserve(32);
                noc.zero(&mut rows[..]);
                noc.read_barrier();
                for pixel in first..work.end.min(first + 32) {
                    let line = pixel / across.outputs;
                    if let Some(row) = down.under(line % down.outputs, tap / across.taps)
                        && let Some(column) = across.under(pixel % across.outputs, tap % across.taps)
                    {
                        let page = (line / down.outputs * down.len + row) * across.len + column;
                        noc.read(x.page(page), &mut rows[pixel - first][..channels]);
                    }
                }
                noc.read_barrier();
                rows.push();
            }
            if first == work.start || !resident {
                for step in 0..columns * taps {
                    let mut tiles = weights.reserve(depth);
                    for i in 0..depth {
                        noc.read(w.page((step % taps * depth + i) * columns + step / taps), &mut tiles[i]);
                    }
                    noc.read_barrier();
                    // The padding meets zeros in the patches, but `verify` cannot know that.
                    if !channels.is_multiple_of(32) {
                        zero_rows_from(noc, &mut tiles[depth - 1], channels % 32);
                        noc.read_barrier();
                    }
                    tiles.push();
                }
            }
        }
    }

    #[compute]
    fn multiply<F: Plain, W: Plain, B: Format>(mut regs: DstRegs<Acc32>, layer: Layer, mut buffers: Buffers<F, W, B>) {
        let Layer { work, taps, depth, columns, resident, activation, stepwise, .. } = layer;
        let zero = buffers.zeros.wait(1);
        let bias = buffers.biases.as_mut().map(|buffer| buffer.wait(columns));
        let mut weight = buffers.weights.wait(0);
        for _ in work.step_by(32) {
            for _ in 0..taps {
                let (rows, mut tiles) = (buffers.pixels.wait(32), buffers.patches.reserve(depth));
                regs.tilize(&rows, &mut tiles);
                rows.pop();
                tiles.push();
            }
            let patch = buffers.patches.wait(taps * depth);
            for column in 0..columns {
                let dst = regs.acquire();
                if let Some(bias) = &bias {
                    dst[0].add_bcast_row(&zero[0], &bias[column]);
                }
                for tap in 0..taps {
                    let first = if resident { (column * taps + tap) * depth } else { 0 };
                    weight.grow_to(first + depth);
                    for i in 0..depth {
                        let apart = stepwise && tap + i > 0;
                        let (a, b) = (&patch[tap * depth + i], &weight[first + i]);
                        add_to_sum(&dst, apart, |sum| sum.matmul(a, b));
                    }
                    if !resident {
                        weight.pop_first(depth);
                    }
                }
                activate_sum(&dst, stepwise, activation);
                push_slot(dst, &mut buffers.results.producer);
            }
            patch.pop();
            let (tiles, mut rows) = (buffers.results.wait(columns), buffers.output.reserve(32));
            regs.untilize(&tiles, &mut rows);
            tiles.pop();
            rows.push();
        }
        weight.pop();
        pop_if_some(bias);
        zero.pop();
    }

    #[writer]
    fn write<F: Plain>(Sink { noc, y, mut output }: Sink<Row<F>>, work: Span, mut zeros: Producer<Bf16>) {
        push_zeros(noc, &mut zeros);
        for first in work.step_by(32) {
            drain(noc, output.wait(32), |rows| {
                for pixel in first..work.end.min(first + 32) {
                    noc.write(&rows[pixel - first][..y.page_width()], y.page(pixel));
                }
            });
        }
        noc.write_barrier();
    }
}
