//! The product of a few rows and a matrix of weights.
//!
//! Each weight is used once, so the time is that of reading them. A core takes whole columns of tiles, and its reader
//! does nothing but stream them. The writer fetches all else, of which it moves only the rows that are in use.

/// The weights under one barrier. Two such blocks are on their way at a time.
const BLOCK: u32 = 4;
/// The tiles of `x` under one barrier.
const ROW_BLOCK: u32 = 24;

#[tt_kernel::program(buffers(
    weights = 10 * BLOCK,
    input = depth,
    gains = if gamma.is_some() { depth } else { 0 },
    scaled = if gamma.is_some() { depth } else { 0 },
    biases = if bias.is_some() { 2 } else { 0 },
    residuals = if residual.is_some() { 2 } else { 0 },
    zeros = 1,
    scaler = 1,
    statistic = 1,
    sums = matrices,
    output = 2
))]
#[requires(depth > 0, 0 < rows, rows <= 8, matrices == if up.is_some() { 2 } else { 1 })]
pub(super) mod narrow {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::rsqrt;

    use super::{BLOCK, ROW_BLOCK};
    use crate::activation::{Activation, activate_sum};
    use crate::few_rows::{pack_term, push_short, push_short_row, read_short, write_short};
    use crate::helpers::{drain, in_last_tile};

    #[device]
    struct Product {
        /// Columns of tiles of the result.
        #[per_core]
        work: Span,
        rows: u32,
        /// The tiles along the inner dimension.
        depth: u32,
        matrices: u32,
        epsilon: f32,
        stepwise: bool,
        activation: Option<Activation>,
    }

    /// The writer's ends of the buffers.
    #[device]
    struct Supplies<X, G, B> {
        input: Producer<Tile8<X>>,
        gains: Option<Producer<Tile8<G>>>,
        biases: Option<Producer<Tile8<B>>>,
        residuals: Option<Producer<Tile8<X>>>,
        zeros: Producer<Tile8<Bf16>>,
        scaler: Producer<Tile8<F32>>,
    }

    #[device]
    struct Buffers<X, G, B> {
        input: Consumer<Tile8<X>>,
        gains: Option<Consumer<Tile8<G>>>,
        scaled: Option<Local<Tile8<X>>>,
        biases: Option<Consumer<Tile8<B>>>,
        residuals: Option<Consumer<Tile8<X>>>,
        zeros: Consumer<Tile8<Bf16>>,
        scaler: Consumer<Tile8<F32>>,
        statistic: Local<Tile8<F32>>,
        sums: Local<Tile8<F32>>,
    }

    /// `strides` are the tiles from one step of the inner dimension to the next, and from one column to the next.
    #[reader]
    fn stream<W: Format>(
        noc: Noc0,
        w: Input<W>,
        up: Option<Input<W>>,
        strides: (u32, u32),
        product: Product,
        mut weights: Producer<W>,
    ) {
        let Product { work, depth, matrices, .. } = product;
        let total = work.len() * matrices * depth;
        let mut window = weights.reserve(0);
        let mut held = 0;
        for block in 0..total.div_ceil(BLOCK) {
            let count = (total - block * BLOCK).min(BLOCK);
            window.grow_to(held + count);
            for i in 0..count {
                let index = block * BLOCK + i;
                let page = index % depth * strides.0 + (work.start + index / depth / matrices) * strides.1;
                match up {
                    Some(up) if index / depth % 2 == 1 => {
                        noc.transaction(block % 2).read(up.page(page), &mut window[held + i]);
                    }
                    _ => noc.transaction(block % 2).read(w.page(page), &mut window[held + i]),
                }
            }
            noc.transaction(1 - block % 2).read_barrier();
            window.push_first(held);
            held = count;
        }
        noc.read_barrier();
        window.push();
    }

    #[vector]
    fn inverse_root_mean(sum: f32, share: f32, epsilon: f32) -> f32 {
        rsqrt(sum * share + epsilon)
    }

    /// The norm's factor is the same along a row, so it can wait until the product is done. This pushes the rest of the
    /// norm to `scaled`, and that factor to `statistic`.
    #[device]
    fn normalize<X: Plain, G: Plain>(
        regs: &mut DstRegs<Acc32>,
        product: &Product,
        (input, gains): (&mut Consumer<Tile8<X>>, &mut Consumer<Tile8<G>>),
        one: &Front<Tile8<F32>>,
        scaled: &mut Producer<Tile8<X>>,
        statistic: &mut Local<Tile8<F32>>,
    ) {
        let mut row = input.wait(0);
        for i in 0..product.depth {
            row.grow_to(i + 1);
            let gain = gains.wait(1);
            let dst = regs.acquire();
            dst[0].mul_bcast_row(&row[i], &gain[0]);
            push_short(dst, scaled);
            gain.pop();
        }
        let dst = regs.acquire();
        for i in 0..product.depth {
            dst[0].mul(&row[i], &row[i]);
        }
        push_short(dst, &mut statistic.producer);
        row.pop();

        let squares = statistic.wait(1);
        let dst = regs.acquire();
        dst[0].reduce_sum_row(&squares[0], one);
        dst[0].apply_vector_with(inverse_root_mean, (((32 * product.depth) as f32).recip(), product.epsilon));
        squares.pop();
        push_short(dst, &mut statistic.producer);
    }

    /// DST sums a column, or one tile of it if the product is `stepwise`. The packer sums those runs.
    #[compute]
    fn multiply<X: Plain<Value = f32>, W: Format, G: Plain, B: Plain, Y: Plain, const TRANSPOSED: bool>(
        mut regs: DstRegs<Acc32>,
        product: Product,
        mut buffers: Buffers<X, G, B>,
        mut weights: Consumer<W>,
        mut output: Producer<Tile8<Y>>,
    ) {
        let Product { work, depth, matrices, stepwise, activation, .. } = product;
        let is_normalized = buffers.gains.is_some();
        let one = buffers.scaler.wait(u32::from(is_normalized));
        if let (Some(gains), Some(scaled)) = (&mut buffers.gains, &mut buffers.scaled) {
            let from = (&mut buffers.input, gains);
            normalize(&mut regs, &product, from, &one[0], &mut scaled.producer, &mut buffers.statistic);
        }
        one.pop();
        let factor = buffers.statistic.wait(u32::from(is_normalized));
        let zero = buffers.zeros.wait(u32::from(buffers.biases.is_some()));
        let source = match &mut buffers.scaled {
            Some(scaled) => &mut scaled.consumer,
            None => &mut buffers.input,
        };
        let mut row = source.wait(0);
        let run = if stepwise { 1 } else { depth };
        for _ in work {
            for _ in 0..matrices {
                let mut sum = buffers.sums.reserve(1);
                for first in Span::new(0, depth).step_by(run) {
                    let dst = regs.acquire();
                    for i in first..first + run {
                        row.grow_to(i + 1);
                        let weight = weights.wait(1);
                        if TRANSPOSED {
                            dst[0].matmul_transposed(&row[i], &weight[0]);
                        } else {
                            dst[0].matmul(&row[i], &weight[0]);
                        }
                        weight.pop();
                    }
                    pack_term(dst, first == 0, &mut sum[0]);
                }
                sum.push();
            }

            let sums = buffers.sums.wait(matrices);
            let dst = regs.acquire();
            for i in 0..matrices {
                if is_normalized {
                    dst[2 * i].mul_bcast_col(&sums[i], &factor[0]);
                } else {
                    dst[2 * i].copy(&sums[i]);
                }
            }
            if let Some(biases) = &mut buffers.biases {
                let bias = biases.wait(1);
                dst[1].add_bcast_row(&zero[0], &bias[0]);
                dst[0].add_slot(&dst[1]);
                bias.pop();
            }
            activate_sum(&dst, stepwise, activation);
            if matrices > 1 {
                dst[0].mul_slot(&dst[2]);
            }
            if let Some(residuals) = &mut buffers.residuals {
                let residual = residuals.wait(1);
                dst[1].copy(&residual[0]);
                dst[0].add_slot(&dst[1]);
                residual.pop();
            }
            push_short(dst, &mut output);
            sums.pop();
        }
        row.grow_to(depth);
        row.pop();
        factor.pop();
        zero.pop();
    }

    /// Pushes the first `rows` of one tile of an optional tensor.
    #[device]
    fn push_part<F: Plain>(noc: Noc1, x: Option<Input<F>>, page: u32, rows: u32, to: &mut Option<Producer<Tile8<F>>>) {
        if let (Some(x), Some(to)) = (x, to) {
            let mut tile = to.reserve(1);
            read_short(noc, x, page, rows, &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[device]
    struct Sources<X, G, B> {
        x: Input<X>,
        gamma: Option<Input<G>>,
        bias: Option<Input<B>>,
        residual: Option<Input<X>>,
    }

    #[writer]
    fn supply_and_write<X: Plain<Value = f32>, G: Plain, B: Plain, Y: Plain>(
        noc: Noc1,
        y: InOut<Y>,
        product: Product,
        mut to: Supplies<X, G, B>,
        mut output: Consumer<Tile8<Y>>,
        Sources { x, gamma, bias, residual }: Sources<X, G, B>,
    ) {
        let Product { work, rows, depth, .. } = product;
        if gamma.is_some() {
            push_short_row(noc, &mut to.scaler, 1.0);
        }
        if bias.is_some() {
            push_short_row(noc, &mut to.zeros, 0.0);
        }
        for first in Span::new(0, depth).step_by(ROW_BLOCK) {
            let count = (depth - first).min(ROW_BLOCK);
            let mut tiles = to.input.reserve(count);
            for i in 0..count {
                read_short(noc, x, first + i, rows, &mut tiles[i]);
            }
            if let (Some(gamma), Some(gains)) = (gamma, &mut to.gains) {
                let mut factors = gains.reserve(count);
                for i in 0..count {
                    read_short(noc, gamma, first + i, 1, &mut factors[i]);
                }
                noc.read_barrier();
                factors.push();
            }
            noc.read_barrier();
            // To the matrix unit zero times anything is zero, so the padding of the weights can stay.
            if first + count == depth && in_last_tile(x.shape().2) < 32 {
                fill_short_padding(noc, &mut tiles[count - 1], (8, in_last_tile(x.shape().2)), 0.0);
            }
            tiles.push();
        }
        for column in work {
            push_part(noc, bias, column, 1, &mut to.biases);
            push_part(noc, residual, column, rows, &mut to.residuals);
            drain(noc, output.wait(1), |tile| write_short(noc, &tile[0], rows, y, column));
        }
        noc.write_barrier();
    }
}
