//! The launch that ends a product whose inner length was split among cores.

/// Adds up the `count` results that lie one after another in `parts`, and then applies the bias and the activation.
#[tt_kernel::program(buffers(
    terms = 2 * AT_ONCE,
    biases = if bias.is_some() { 2 } else { 0 },
    zeros = 1,
    sums = 2,
    output = 2
), tensors(
    parts.shape() == (count * y.shape().0, y.shape().1, y.shape().2),
    bias.is_none_or(|bias| bias.shape() == (1, 1, y.shape().2)),
    work.end <= y.pages(),
    tiles == y.pages() && width == y.page_columns()
))]
#[requires(count > 0)]
pub(crate) mod add_parts {
    use tt_kernel::prelude::*;

    use crate::activation::Activation;
    use crate::helpers::{push_tiles, push_zeros, write_tiles};
    use crate::shared::Sink;
    use crate::summation::{pack_activated, pack_run};

    /// The terms that are read under one barrier.
    const AT_ONCE: u32 = 4;

    #[device]
    struct Sources<D> {
        parts: Input<F32>,
        bias: Option<Input<D>>,
    }

    #[reader]
    fn read<D: Format>(
        noc: Noc0,
        work: Span,
        count: u32,
        tiles: u32,
        width: u32,
        mut terms: Producer<F32>,
        mut biases: Option<Producer<D>>,
        Sources { parts, bias }: Sources<D>,
    ) {
        for page in work {
            for first in Span::new(0, count).step_by(AT_ONCE) {
                let mut window = terms.reserve(AT_ONCE);
                for part in first..count.min(first + AT_ONCE) {
                    noc.read(parts.page(part * tiles + page), &mut window[part - first]);
                }
                noc.read_barrier();
                window.push();
            }
            if let (Some(bias), Some(biases)) = (bias, &mut biases) {
                push_tiles(noc, bias, page % width, 1, biases);
            }
        }
    }

    #[device]
    struct Inputs<D> {
        terms: Consumer<F32>,
        biases: Option<Consumer<D>>,
        zeros: Consumer<Bf16>,
    }

    #[compute]
    fn add<D: Format, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        count: u32,
        activation: Option<Activation>,
        mut sums: Local<F32>,
        mut output: Producer<Y>,
        Inputs { mut terms, mut biases, mut zeros }: Inputs<D>,
    ) {
        let zero = zeros.wait(1);
        for _ in work {
            let mut running = sums.reserve(1);
            for first in Span::new(0, count).step_by(AT_ONCE) {
                let window = terms.wait(AT_ONCE);
                for part in first..count.min(first + AT_ONCE) {
                    let dst = regs.acquire();
                    dst[0].copy(&window[part - first]);
                    let dst = dst.commit();
                    pack_run(&dst, 0, &mut running[0], part == 0);
                    dst.release();
                }
                window.pop();
            }
            running.push();

            // Even with no bias the sum passes the matrix unit, which refuses one that has overflowed.
            let sum = sums.wait(1);
            let dst = regs.acquire();
            if let Some(biases) = &mut biases {
                let bias = biases.wait(1);
                dst[0].add_bcast_row(&sum[0], &bias[0]);
                bias.pop();
            } else {
                dst[0].add_bcast_row(&sum[0], &zero[0]);
            }
            let mut tile = output.reserve(1);
            pack_activated(dst, 1, activation, &mut tile[..]);
            tile.push();
            sum.pop();
        }
        zero.pop();
    }

    #[writer]
    fn write<Y: Format>(Sink { noc, y, mut output }: Sink<Y>, work: Span, mut zeros: Producer<Bf16>) {
        push_zeros(noc, &mut zeros);
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
