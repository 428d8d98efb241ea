//! The kernels of every matmul plan.
//!
//! The result is cut into blocks, which are dealt to `lanes` of cores down and across it. The cores of a group need
//! the same blocks of an operand at the same time, so one of them reads those and multicasts them. A core whose block
//! lies past the result's edge still takes part, with no rows or no columns.

#[tt_kernel::program(buffers(
    left = 2 * block.0 * block.1,
    right = 2 * block.1 * block.2,
    partials = if size.1 > if stepwise { 1 } else { block.1 } { block.0 * block.2 } else { 1 },
    biases = if bias.is_some() { block.2 } else { 0 },
    zeros = u32::from(bias.is_some()),
    output = 2 * sub_block.0 * sub_block.1
), args(shares: (bool, bool)), tensors(
    lanes.0 * lanes.1 > 0 && lanes.0 * lanes.1 <= launch.len(),
    size.1 == a.page_columns() && size.2 == y.page_columns() && size.0.is_multiple_of(a.shape().1.div_ceil(32)),
    size.0 > 0 && y.shape().1 == a.shape().1 && y.page_rows().is_multiple_of(size.0),
    b.shape().1 == if TRANSPOSED { y.shape().2 } else { a.shape().2 },
    b.shape().2 == if TRANSPOSED { a.shape().2 } else { y.shape().2 },
    b_strides == if TRANSPOSED { (1, size.1) } else { (size.2, 1) },
    a.page_rows() >= matrices[0].end() * size.0 && b.shape().0 >= matrices[1].end(),
    bias.is_none_or(|bias| bias.shape() == (1, 1, y.shape().2)),
    batches.end * size.0 <= y.page_rows()
))]
#[requires(lane == lane_of(core, launch, lanes), groups == groups_of(core, launch, shares))]
#[requires(sub_block.0 * sub_block.1 <= 4, sub_block.0 > 0, sub_block.1 > 0, block.0 > 0, block.1 > 0, block.2 > 0)]
#[requires(size.1 > 0)]
pub(crate) mod matmul {
    use tt_kernel::prelude::*;

    use crate::activation::{Activation, activate};
    use crate::helpers::{drain, fetch, in_last_tile, pop_if_some, push_zeros};
    use crate::shared::Sink;
    use crate::view::Walk;

    /// How many blocks of each matrix a core takes. The planner counts with it too.
    #[device]
    pub fn rounds(size: (u32, u32, u32), block: (u32, u32, u32), lanes: (u32, u32)) -> u32 {
        size.0.div_ceil(block.0 * lanes.0) * size.2.div_ceil(block.2 * lanes.1)
    }

    /// Which of the `lanes` down and across the result a core of `grid` works in.
    #[device]
    pub fn lane_of(core: Core, grid: Cores, lanes: (u32, u32)) -> (u32, u32) {
        let index = core.y * grid.width() + core.x;
        (index / lanes.1 % lanes.0, index % lanes.1)
    }

    /// For each operand, the cores of `grid` that share its blocks with `core`, and the one that reads them. `shares`
    /// says which operands are multicast.
    #[device]
    pub fn groups_of(core: Core, grid: Cores, shares: (bool, bool)) -> [(Cores, Core); 2] {
        let alone = (Cores::row(core.y, core.x..core.x + 1), core);
        let everyone = (grid, Core::new(0, 0));
        let (across, down) = (grid.width(), grid.height());
        match shares {
            (false, false) => [alone, alone],
            (true, false) => [everyone, alone],
            (false, true) => [alone, everyone],
            // Senders lie on two diagonals, so that their reads use different links.
            (true, true) => [
                (Cores::row(core.y, 0..across), Core::new(core.y % across, core.y)),
                (Cores::column(core.x, 0..down), Core::new(core.x, (core.x + down / 2) % down)),
            ],
        }
    }

    /// How the product is cut and finished. `size` and `block` are rows, inner length and columns, in tiles.
    #[device]
    struct Product {
        #[per_core]
        batches: Span,
        size: (u32, u32, u32),
        block: (u32, u32, u32),
        sub_block: (u32, u32),
        lanes: (u32, u32),
        #[per_core]
        lane: (u32, u32),
        stepwise: bool,
        activation: Option<Activation>,
    }

    #[device]
    impl Product {
        /// The rows and columns of tiles in this core's block of a round.
        fn extent(&self, round: u32) -> (Span, Span) {
            let Self { size, block, lanes, lane, .. } = self;
            let across = size.2.div_ceil(block.2 * lanes.1);
            let row = (round / across * lanes.0 + lane.0) * block.0;
            let column = (round % across * lanes.1 + lane.1) * block.2;
            (Span::new(row, size.0.min(row + block.0)), Span::new(column, size.2.min(column + block.2)))
        }
    }

    /// The cores that share an operand's blocks, the one that reads them, and their handshake.
    #[device]
    struct Group {
        cores: Cores,
        reader: Core,
        ready: Semaphore,
        sent: Semaphore,
    }

    #[device]
    impl Group {
        /// Tells the reader that this core has room.
        fn ask(&self, noc: Noc0) {
            self.sent.set(0);
            noc.increment(self.ready, noc.locate(self.reader), 1);
        }

        /// Sends tiles to the rest of the group, once they all have room.
        fn send<F: Format>(&self, noc: Noc0, tiles: &Back<[F]>) {
            let cores = noc.cover(self.cores);
            if cores.others() > 0 {
                self.ready.wait_eq(cores.others());
                self.ready.set(0);
                if !tiles.is_empty() {
                    noc.multicast_linked(tiles, cores);
                }
                noc.multicast_set(self.sent, cores, 1);
                noc.flush();
            }
        }
    }

    #[device]
    struct Sources<A, B, D> {
        a: Input<A>,
        b: Input<B>,
        bias: Option<Input<D>>,
        left: Producer<A>,
        right: Producer<B>,
        biases: Option<Producer<D>>,
        /// The tiles from one row of `b` to the next, and from one column to the next.
        b_strides: (u32, u32),
    }

    #[reader]
    fn read<A: Plain<Value = f32>, B: Format, D: Format>(
        noc: Noc0,
        mut from: Sources<A, B, D>,
        matrices: [Walk; 2],
        product: Product,
        #[per_core] groups: [(Cores, Core); 2],
        ready: [Semaphore; 2],
        sent: [Semaphore; 2],
    ) {
        let Product { size, block, lanes, stepwise, .. } = product;
        let a_group = Group { cores: groups[0].0, reader: groups[0].1, ready: ready[0], sent: sent[0] };
        let b_group = Group { cores: groups[1].0, reader: groups[1].1, ready: ready[1], sent: sent[1] };
        let reads_a = noc.here() == a_group.reader;
        let reads_b = noc.here() == b_group.reader;
        for batch in product.batches {
            let a_first = matrices[0].position(batch) * size.0 * size.1;
            let b_first = matrices[1].position(batch) * size.1 * size.2;
            for round in 0..rounds(size, block, lanes) {
                let (rows, columns) = product.extent(round);
                for first in Span::new(0, size.1).step_by(block.1) {
                    let depth = (size.1 - first).min(block.1);
                    let mut a_tiles = from.left.reserve(block.0 * block.1);
                    let mut b_tiles = from.right.reserve(block.1 * block.2);
                    // The tiles of one product lie together: a column at a time if it is `stepwise`.
                    let (down, across) = if stepwise { (1, rows.len()) } else { (depth, 1) };
                    if reads_a {
                        for i in 0..rows.len() * depth {
                            let page = a_first + (rows.start + i / depth) * size.1 + first + i % depth;
                            noc.read(from.a.page(page), &mut a_tiles[i / depth * down + i % depth * across]);
                        }
                    } else {
                        a_group.ask(noc);
                    }
                    if reads_b {
                        for i in 0..depth * columns.len() {
                            let (row, column) = (first + i / columns.len(), columns.start + i % columns.len());
                            let page = b_first + row * from.b_strides.0 + column * from.b_strides.1;
                            noc.read(from.b.page(page), &mut b_tiles[i]);
                        }
                    } else {
                        b_group.ask(noc);
                    }
                    if first == 0
                        && let (Some(bias), Some(biases)) = (from.bias, &mut from.biases)
                    {
                        fetch(noc, bias, columns.start, columns.len(), biases.reserve(block.2)).push();
                    } else {
                        noc.read_barrier();
                    }

                    if reads_a {
                        // To the matrix unit zero times anything is zero, so the padding of `b` can stay.
                        if first + depth == size.1 {
                            for row in 0..rows.len() {
                                let tile = &mut a_tiles[row * down + (depth - 1) * across];
                                fill_padding(noc, tile, (32, in_last_tile(from.a.shape().2)), 0.0);
                            }
                        }
                        a_group.send(noc, &a_tiles[..rows.len() * depth]);
                    }
                    if reads_b {
                        b_group.send(noc, &b_tiles[..depth * columns.len()]);
                    } else {
                        b_group.sent.wait_eq(1);
                    }
                    if !reads_a {
                        a_group.sent.wait_eq(1);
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
        product: Product,
        mut left: Consumer<A>,
        mut right: Consumer<B>,
        mut biases: Option<Consumer<D>>,
        mut zeros: Option<Consumer<Bf16>>,
        mut partials: Local<F32>,
        mut output: Producer<Y>,
    ) {
        let Product { batches, size, block, sub_block, lanes, stepwise, activation, .. } = product;
        let zero = zeros.as_mut().map(|zeros| zeros.wait(1));
        let run = if stepwise { 1 } else { block.1 };
        let kept = if run < size.1 { block.0 * block.2 } else { 0 };
        for _ in batches {
            for round in 0..rounds(size, block, lanes) {
                let (rows, columns) = product.extent(round);
                let (mut running, mut earlier) = (partials.producer.reserve(kept), partials.consumer.wait(0));
                let (mut a_tiles, mut b_tiles) = (left.wait(0), right.wait(0));
                for first in Span::new(0, size.1).step_by(run) {
                    let (depth, offset) = ((size.1 - first).min(run), first % block.1);
                    let last = first + depth == size.1;
                    if last {
                        running.push_first(kept);
                        earlier.grow_to(kept);
                    }
                    let bias_tiles = biases.as_mut().filter(|_| first == 0).map(|biases| biases.wait(block.2));
                    a_tiles.grow_to(block.0 * block.1);
                    b_tiles.grow_to(block.1 * block.2);
                    for row in Span::new(0, rows.len()).step_by(sub_block.0) {
                        for column in Span::new(0, columns.len()).step_by(sub_block.1) {
                            let height = (rows.len() - row).min(sub_block.0);
                            let width = (columns.len() - column).min(sub_block.1);
                            let corner = row * block.2 + column;
                            let dst = regs.acquire();
                            if let Some(bias_tiles) = &bias_tiles
                                && let Some(zero) = &zero
                            {
                                for i in 0..height * width {
                                    dst[i].add_bcast_row(&zero[0], &bias_tiles[column + i % width]);
                                }
                            } else if last && first > 0 {
                                for i in 0..height * width {
                                    dst[i].copy(&earlier[corner + i / width * block.2 + i % width]);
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
                            if last {
                                activate(&dst, height * width, activation);
                            }
                            let dst = dst.commit();
                            if last {
                                let mut tiles = output.reserve(sub_block.0 * sub_block.1);
                                for i in 0..height * width {
                                    dst[i].pack(&mut tiles[i]);
                                }
                                tiles.push();
                            } else {
                                for i in 0..height * width {
                                    let partial = &mut running[corner + i / width * block.2 + i % width];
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
                    pop_if_some(bias_tiles);
                    if last || offset + depth == block.1 {
                        a_tiles.pop_first(block.0 * block.1);
                        b_tiles.pop_first(block.1 * block.2);
                    }
                }
                a_tiles.pop();
                b_tiles.pop();
                running.push();
                earlier.pop();
            }
        }
        pop_if_some(zero);
    }

    #[writer]
    fn write<Y: Format>(Sink { noc, y, mut output }: Sink<Y>, product: Product, zeros: Option<Producer<Bf16>>) {
        let Product { batches, size, block, sub_block, lanes, .. } = product;
        if let Some(mut zeros) = zeros {
            push_zeros(noc, &mut zeros);
        }
        for batch in batches {
            for round in 0..rounds(size, block, lanes) {
                let (rows, columns) = product.extent(round);
                for row in rows.step_by(sub_block.0) {
                    for column in columns.step_by(sub_block.1) {
                        let height = (rows.end - row).min(sub_block.0);
                        let width = (columns.end - column).min(sub_block.1);
                        drain(noc, output.wait(sub_block.0 * sub_block.1), |tiles| {
                            for i in 0..height * width {
                                let page = (batch * size.0 + row + i / width) * size.2 + column + i % width;
                                noc.write(&tiles[i], y.page(page));
                            }
                        });
                    }
                }
            }
        }
        noc.write_barrier();
    }
}
