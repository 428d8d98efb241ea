//! Gated activations.

use tt_kernel::split;
use tt_runtime::DataFormat::F32;
use tt_runtime::Result;

use crate::error::bad_shape;
use crate::view::{View, in_tiles};
use crate::{Activation, Tensor};

impl Tensor {
    /// The first half of the last axis times the `activation` of its second half.
    ///
    /// With `Sigmoid` this is PyTorch's `glu`, with `Silu` it is SwiGLU, and with `Gelu` GeGLU. To gate two products
    /// without their results leaving the core, use [`Linear::gated`](crate::Linear::gated).
    ///
    /// ```
    /// use tt_ops::{Activation, Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[2.0, 3.0, 4.0, -1.0], [4], Bf16)?;
    /// assert_eq!(x.glu(Activation::Relu)?.to_vec::<f32>()?, [8.0, 0.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn glu(&self, activation: Activation) -> Result<Self> {
        self.check_rank("glu", &["2 * features"])?;
        if !self.width().is_multiple_of(2) {
            let message = format!("`glu` cannot halve the last dimension of {:?}", self.shape);
            return bad_shape(message, "give it an even length");
        }
        let source = self.operand("glu")?;
        let half = self.width() / 2;
        let shape = self.with_width(half);
        let halves = if half.is_multiple_of(32) && half > 0 {
            let all = View::of(&in_tiles(&self.shape));
            let last = self.rank() - 1;
            [0, 1].map(|i| (source.clone(), all.clone().slice(last, i * half / 32..(i + 1) * half / 32)))
        } else {
            let source = source.addressable_if(true)?;
            [source.slice(-1, ..half)?, source.slice(-1, half..)?].map(|part| (part, View::of(&in_tiles(&shape))))
        };
        let [(values, value_tiles), (gates, gate_tiles)] = &halves;
        source.result(&shape, self.format(), |y| {
            let (work, cores) = (split(y.pages()), self.context.cores_for(y.pages()));
            let from = [value_tiles.walk()?, gate_tiles.walk()?];
            let probed = values.format() != F32;
            let args = gate::Args { a: values.tiles()?, b: gates.tiles()?, y, work, from, probed, activation };
            self.context.run_operation("glu", if probed { args.on::<false>(cores) } else { args.on::<true>(cores) })
        })
    }
}

#[tt_kernel::program(buffers(input = 8, probes = 1, output = 2))]
mod gate {
    use tt_kernel::prelude::*;

    use crate::activation::{Activation, activate_sum};
    use crate::helpers::{load, push_slot};
    use crate::nan::load_with_nan;
    pub use crate::shared::write_probed;
    use crate::view::Walk;

    #[reader]
    fn read<X: Format>(noc: Noc0, a: Input<X>, b: Input<X>, work: Span, from: [Walk; 2], mut input: Producer<X>) {
        for item in work {
            let mut tiles = input.reserve(2);
            noc.read(a.page(from[0].position(item)), &mut tiles[0]);
            noc.read(b.page(from[1].position(item)), &mut tiles[1]);
            noc.read_barrier();
            tiles.push();
        }
    }

    #[compute]
    fn multiply<X: Format, Y: Format, const WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        probed: bool,
        activation: Activation,
        mut input: Consumer<X>,
        mut probes: Consumer<Bf16>,
        mut output: Producer<Y>,
    ) {
        let probe = probes.wait(u32::from(probed));
        for _ in work {
            let tiles = input.wait(2);
            let dst = regs.acquire();
            // A gate must keep its NaN, which an activation would take for a number. A value's stays not finite anyway.
            load_with_nan::<X, WIDE>(&dst[0], &dst[1], &tiles[1], &probe[..]);
            activate_sum(&dst, true, Some(activation));
            load::<X, WIDE>(&dst[1], &tiles[0]);
            dst[0].mul_slot(&dst[1]);
            push_slot(dst, &mut output);
            tiles.pop();
        }
        probe.pop();
    }
}
