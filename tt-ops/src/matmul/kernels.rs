//! The kernels of every matmul plan.
//!
//! The result is cut into blocks, which are dealt to `lanes` of cores down and across it. The cores of a group need
//! the same blocks of an operand at the same time, so one of them reads those and multicasts them. A core whose block
//! lies past the result's edge still takes part, with no rows or no columns.

#[tt_kernel::program(buffers(
    left = 2 * block[0] * block[1],
    right = 2 * block[1] * block[2],
    partials = if size[1] > if stepwise { 1 } else { block[1] } { block[0] * block[2] } else { 1 },
    biases = if biased { block[2] } else { 1 },
    zeros = 1,
    output = 2 * sub_block[0] * sub_block[1]
))]
#[requires(sub_block[0] * sub_block[1] <= 4, sub_block[0] > 0, sub_block[1] > 0, block[0] > 0, block[1] > 0, block[2] > 0)]
pub(super) mod matmul {
    use tt_kernel::prelude::*;

    use crate::activation::activate;
    use crate::helpers::{in_last_tile, push_zeros};
    use crate::view::{Walk, position};

    /// How many blocks of each matrix a core takes.
    #[device]
    fn rounds(size: [u32; 3], block: [u32; 3], lanes: [u32; 2]) -> u32 {
        size[0].div_ceil(block[0] * lanes[0]) * size[2].div_ceil(block[2] * lanes[1])
    }

    /// The rows and columns of tiles in this core's block of a round.
    #[device]
    fn extent(round: u32, size: [u32; 3], block: [u32; 3], lanes: [u32; 2], lane: [u32; 2]) -> (Span, Span) {
        let across = size[2].div_ceil(block[2] * lanes[1]);
        let row = (round / across * lanes[0] + lane[0]) * block[0];
        let column = (round % across * lanes[1] + lane[1]) * block[2];
        (Span::new(row, size[0].min(row + block[0])), Span::new(column, size[2].min(column + block[2])))
    }

    /// Sends tiles to the rest of a group, once they all have room.
    #[device]
    fn share<F: Format>(noc: Noc0, tiles: &Back<[F]>, group: Cores, ready: Semaphore, sent: Semaphore) {
        let cores = noc.cover(group);
        if cores.others() > 0 {
            ready.wait_eq(cores.others());
            ready.set(0);
            if !tiles.is_empty() {
                noc.multicast_linked(tiles, cores);
            }
            noc.multicast_set(sent, cores, 1);
            noc.flush();
        }
    }

    /// `b_strides` are the tiles from one row of `b` to the next and from one column to the next.
    #[reader]
    fn read<A: Plain<Value = f32>, B: Format, D: Format>(
        noc: Noc0,
        a: Input<A>,
        b: Input<B>,
        bias: Input<D>,
        batches: Span,
        a_batches: Walk,
        b_batches: Walk,
        b_strides: (u32, u32),
        inner: u32,
        size: [u32; 3],
        block: [u32; 3],
        lanes: [u32; 2],
        #[per_core] lane: [u32; 2],
        #[per_core] a_group: (Cores, Core),
        #[per_core] b_group: (Cores, Core),
        stepwise: bool,
        biased: bool,
        mut left: Producer<A>,
        mut right: Producer<B>,
        mut biases: Producer<D>,
        a_ready: Semaphore,
        a_sent: Semaphore,
        b_ready: Semaphore,
        b_sent: Semaphore,
    ) {
        let here = noc.here();
        let reads_a = here.x == a_group.1.x && here.y == a_group.1.y;
        let reads_b = here.x == b_group.1.x && here.y == b_group.1.y;
        for batch in batches {
            let a_first = position(&a_batches, batch) * size[0] * size[1];
            let b_first = position(&b_batches, batch) * size[1] * size[2];
            for round in 0..rounds(size, block, lanes) {
                let (rows, columns) = extent(round, size, block, lanes, lane);
                for first in Span::new(0, size[1]).step_by(block[1]) {
                    let depth = (size[1] - first).min(block[1]);
                    let (mut a_tiles, mut b_tiles) =
                        (left.reserve(block[0] * block[1]), right.reserve(block[1] * block[2]));
                    // The tiles of one product lie together: a column at a time if it is `stepwise`.
                    let (down, across) = if stepwise { (1, rows.len()) } else { (depth, 1) };
                    if reads_a {
                        for i in 0..rows.len() * depth {
                            let page = a_first + (rows.start + i / depth) * size[1] + first + i % depth;
                            noc.read(a.page(page), &mut a_tiles[i / depth * down + i % depth * across]);
                        }
                    } else {
                        a_sent.set(0);
                        noc.increment(a_ready, noc.locate(a_group.1), 1);
                    }
                    if reads_b {
                        for i in 0..depth * columns.len() {
                            let (row, column) = (first + i / columns.len(), columns.start + i % columns.len());
                            noc.read(b.page(b_first + row * b_strides.0 + column * b_strides.1), &mut b_tiles[i]);
                        }
                    } else {
                        b_sent.set(0);
                        noc.increment(b_ready, noc.locate(b_group.1), 1);
                    }
                    let mut bias_tiles = biases.reserve(if biased && first == 0 { block[2] } else { 0 });
                    for i in 0..columns.len().min(bias_tiles.len()) {
                        noc.read(bias.page(columns.start + i), &mut bias_tiles[i]);
                    }
                    noc.read_barrier();
                    bias_tiles.push();

                    if reads_a {
                        // To the matrix unit zero times anything is zero, so the padding of `b` can stay.
                        if first + depth == size[1] {
                            for row in 0..rows.len() {
                                let tile = &mut a_tiles[row * down + (depth - 1) * across];
                                fill_padding(noc, tile, (32, in_last_tile(inner)), 0.0);
                            }
                        }
                        share(noc, &a_tiles[..rows.len() * depth], a_group.0, a_ready, a_sent);
                    }
                    if reads_b {
                        share(noc, &b_tiles[..depth * columns.len()], b_group.0, b_ready, b_sent);
                    } else {
                        b_sent.wait_eq(1);
                    }
                    if !reads_a {
                        a_sent.wait_eq(1);
                    }
                    a_tiles.push();
                    b_tiles.push();
                }
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    /// DST sums a run along the inner dimension: a block, or one tile if it is `stepwise`. The packer sums all runs but
    /// the last in `partials`, and the last starts from that sum.
    #[compute]
    fn multiply<A: Plain<Value = f32>, B: Format, D: Format, Y: Format, const TRANSPOSED: bool>(
        mut regs: DstRegs<Acc32>,
        batches: Span,
        size: [u32; 3],
        block: [u32; 3],
        sub_block: [u32; 2],
        lanes: [u32; 2],
        #[per_core] lane: [u32; 2],
        stepwise: bool,
        biased: bool,
        activation: u32,
        mut left: Consumer<A>,
        mut right: Consumer<B>,
        mut biases: Consumer<D>,
        mut zeros: Consumer<Bf16>,
        mut partials: Local<F32>,
        mut output: Producer<Y>,
    ) {
        let zero = zeros.wait(u32::from(biased));
        let run = if stepwise { 1 } else { block[1] };
        let kept = if run < size[1] { block[0] * block[2] } else { 0 };
        for _ in batches {
            for round in 0..rounds(size, block, lanes) {
                let (rows, columns) = extent(round, size, block, lanes, lane);
                let (mut running, mut earlier) = (partials.producer.reserve(kept), partials.consumer.wait(0));
                let (mut a_tiles, mut b_tiles) = (left.wait(0), right.wait(0));
                for first in Span::new(0, size[1]).step_by(run) {
                    let (depth, offset) = ((size[1] - first).min(run), first % block[1]);
                    let last = first + depth == size[1];
                    if last {
                        running.push_first(kept);
                        earlier.grow_to(kept);
                    }
                    let bias_tiles = biases.wait(if biased && first == 0 { block[2] } else { 0 });
                    a_tiles.grow_to(block[0] * block[1]);
                    b_tiles.grow_to(block[1] * block[2]);
                    for row in Span::new(0, rows.len()).step_by(sub_block[0]) {
                        for column in Span::new(0, columns.len()).step_by(sub_block[1]) {
                            let height = (rows.len() - row).min(sub_block[0]);
                            let width = (columns.len() - column).min(sub_block[1]);
                            let corner = row * block[2] + column;
                            let dst = regs.acquire();
                            if biased && first == 0 {
                                for i in 0..height * width {
                                    dst[i].add_bcast_row(&zero[0], &bias_tiles[column + i % width]);
                                }
                            } else if last && first > 0 {
                                for i in 0..height * width {
                                    dst[i].copy(&earlier[corner + i / width * block[2] + i % width]);
                                }
                            }
                            let a_part = &a_tiles[offset * rows.len() + row * depth..];
                            let b_part = &b_tiles[offset * columns.len() + column..];
                            let shape =
                                MatmulBlock { rows: height, inner: depth, columns: width, b_stride: columns.len() };
                            if TRANSPOSED {
                                dst.matmul_block_transposed(a_part, b_part, shape);
                            } else {
                                dst.matmul_block(a_part, b_part, shape);
                            }
                            if last && activation > 0 {
                                for i in 0..height * width {
                                    activate(&dst[i], activation);
                                }
                            }
                            let dst = dst.commit();
                            if last {
                                let mut tiles = output.reserve(sub_block[0] * sub_block[1]);
                                for i in 0..height * width {
                                    dst[i].pack(&mut tiles[i]);
                                }
                                tiles.push();
                            } else {
                                for i in 0..height * width {
                                    let partial = &mut running[corner + i / width * block[2] + i % width];
                                    if first == 0 {
                                        dst[i].pack(partial);
                                    } else {
                                        dst[i].pack_add(partial);
                                    }
                                }
                            }
                            dst.release();
                        }
                    }
                    bias_tiles.pop();
                    if last || offset + depth == block[1] {
                        a_tiles.pop_first(block[0] * block[1]);
                        b_tiles.pop_first(block[1] * block[2]);
                    }
                }
                a_tiles.pop();
                b_tiles.pop();
                running.push();
                earlier.pop();
            }
        }
        zero.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        batches: Span,
        size: [u32; 3],
        block: [u32; 3],
        sub_block: [u32; 2],
        lanes: [u32; 2],
        #[per_core] lane: [u32; 2],
        biased: bool,
        mut zeros: Producer<Bf16>,
        mut output: Consumer<Y>,
    ) {
        if biased {
            push_zeros(noc, &mut zeros);
        }
        for batch in batches {
            for round in 0..rounds(size, block, lanes) {
                let (rows, columns) = extent(round, size, block, lanes, lane);
                for row in rows.step_by(sub_block[0]) {
                    for column in columns.step_by(sub_block[1]) {
                        let (height, width) =
                            ((rows.end - row).min(sub_block[0]), (columns.end - column).min(sub_block[1]));
                        let tiles = output.wait(sub_block[0] * sub_block[1]);
                        for i in 0..height * width {
                            noc.write(
                                &tiles[i],
                                y.page((batch * size[0] + row + i / width) * size[2] + column + i % width),
                            );
                        }
                        noc.flush();
                        tiles.pop();
                    }
                }
            }
        }
        noc.write_barrier();
    }
}
