//! The kernels of every matmul plan.
//!
//! The result's rows and columns are cut into even shares for the `lanes` of cores down and across it, as shards are. A
//! core works through its share in *rounds* of one block. The cores of a group need the same blocks of an operand at
//! the same time, so one of them reads those and multicasts them. A core whose block lies past the result's edge still
//! takes part, with no rows or no columns. A block that the next round needs too stays in L1.
//!
//! `size` is that of one product. Its columns may span several matrices of the right operand and of the result, which
//! are then `folded` side by side. Its inner length may be cut into parts, each of which counts as a product of the
//! batch, with a result of its own.

#[tt_kernel::program(buffers(
    left = 2 * block.0 * block.1,
    right = 2 * block.1 * block.2,
    partials = if part.0 > run { block.0 * block.2 } else { 1 },
    biases = if bias.is_some() { 2 * block.2 } else { 0 },
    zeros = u32::from(bias.is_some()),
    output = backlog * sub_block.0 * sub_block.1
), args(shares: (bool, bool), backlog: u32, folded: u32), tensors(
    lanes.0 * lanes.1 > 0 && lanes.0 * lanes.1 <= launch.len(),
    sub_block.0 * sub_block.1 <= 8,
    size.1 == a.page_columns() && size.0.is_multiple_of(a.shape().1.div_ceil(32)),
    folded > 0 && size.2 == folded * y.page_columns(),
    size.0 > 0 && y.shape().1 == a.shape().1 && y.page_rows().is_multiple_of(size.0 * folded),
    b.shape().1 == if TRANSPOSED { y.shape().2 } else { a.shape().2 },
    b.shape().2 == if TRANSPOSED { a.shape().2 } else { y.shape().2 },
    b_strides == if TRANSPOSED { (1, size.1) } else { (y.page_columns(), 1) },
    width == y.page_columns(),
    a.page_rows() >= matrices[0].end() * size.0 && b.shape().0 >= matrices[1].end() * folded,
    bias.is_none_or(|bias| bias.shape() == (1, 1, y.shape().2)),
    batches.end * size.0 * folded <= y.page_rows()
))]
#[requires(lane == lane_of(core, launch, lanes), groups == groups_of(core, launch, shares))]
#[requires(sub_block.0 > 0, sub_block.1 > 0, block.0 > 0, block.1 > 0, block.2 > 0)]
#[requires(size.1 > 0, part.0 > 0, part.1 > 0, run > 0, run <= block.1, backlog > 0)]
pub(crate) mod matmul {
    use tt_kernel::prelude::*;

    use crate::activation::Activation;
    use crate::helpers::{drain, in_last_tile, pop_if_some, push_zeros};
    use crate::multicast::Group;
    use crate::shared::Sink;
    use crate::summation::{pack_activated, pack_run};
    use crate::view::Walk;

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
        /// The columns of one matrix of the result.
        width: u32,
        /// The inner length of a part, and how many products of the batch there are for each part.
        part: (u32, u32),
        block: (u32, u32, u32),
        sub_block: (u32, u32),
        run: u32,
        lanes: (u32, u32),
        #[per_core]
        lane: (u32, u32),
        activation: Option<Activation>,
    }

    /// Block number `index` of a lane's share of `len` tiles.
    #[device]
    fn block_of(len: u32, lanes: u32, lane: u32, block: u32, index: u32) -> Span {
        let share = len.div_ceil(lanes);
        let start = lane * share + index * block;
        Span::new(start, (start + block).min((lane + 1) * share).min(len))
    }

    #[device]
    impl Product {
        fn rounds_across(&self) -> u32 {
            self.size.2.div_ceil(self.block.2 * self.lanes.1)
        }

        fn rounds(&self) -> u32 {
            self.size.0.div_ceil(self.block.0 * self.lanes.0) * self.rounds_across()
        }

        /// The rows and columns of tiles in this core's block of a round.
        fn extent(&self, round: u32) -> (Span, Span) {
            let Self { size, block, lanes, lane, .. } = self;
            let across = self.rounds_across();
            let rows = block_of(size.0, lanes.0, lane.0, block.0, round / across);
            (rows, block_of(size.2, lanes.1, lane.1, block.2, round % across))
        }

        /// The inner tiles that a product of the batch sums.
        fn inner(&self, batch: u32) -> Span {
            let start = batch / self.part.1 % self.size.1.div_ceil(self.part.0) * self.part.0;
            Span::new(start, self.size.1.min(start + self.part.0))
        }

        /// Whether a round needs other blocks than the one before it: of the left operand, the right one and the bias.
        fn loads(&self, round: u32) -> (bool, bool, bool) {
            let across = self.rounds_across();
            let is_cut = self.part.0 > self.block.1;
            let has_new_columns = across > 1 || round.is_multiple_of(self.rounds());
            (is_cut || round.is_multiple_of(across), is_cut || has_new_columns, has_new_columns)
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

    /// Where the left operand's block keeps a tile. The tiles of one run lie together, row by row.
    #[device]
    fn place_in_runs(row: u32, column: u32, (rows, depth): (u32, u32), run: u32) -> u32 {
        let start = column / run * run;
        start * rows + row * run.min(depth - start) + column - start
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
        let Product { size, width, block, run, .. } = product;
        let a_group = Group { cores: groups[0].0, reader: groups[0].1, ready: ready[0], sent: sent[0] };
        let b_group = Group { cores: groups[1].0, reader: groups[1].1, ready: ready[1], sent: sent[1] };
        let reads_a = noc.here() == a_group.reader;
        let reads_b = noc.here() == b_group.reader;
        for batch in product.batches {
            let a_first = matrices[0].position(batch) * size.0 * size.1;
            let b_first = matrices[1].position(batch) * size.1 * size.2;
            let inner = product.inner(batch);
            for round in 0..product.rounds() {
                let (rows, columns) = product.extent(round);
                let (loads_a, loads_b, loads_bias) = product.loads(round);
                for first in inner.step_by(block.1) {
                    let depth = (inner.end - first).min(block.1);
                    let mut a_tiles = from.left.reserve(u32::from(loads_a) * block.0 * block.1);
                    let mut b_tiles = from.right.reserve(u32::from(loads_b) * block.1 * block.2);
                    let biases = from.biases.as_mut().filter(|_| loads_bias && first == inner.start);
                    let mut bias_tiles = biases.map(|biases| biases.reserve(block.2));
                    if loads_a && !reads_a {
                        a_group.ask(noc);
                    }
                    if loads_b && !reads_b {
                        b_group.ask(noc);
                    }
                    if loads_a && reads_a {
                        for start in Span::new(0, depth).step_by(run) {
                            let len = run.min(depth - start);
                            let (page, place) = (a_first + rows.start * size.1 + first + start, start * rows.len());
                            for i in 0..rows.len() * len {
                                noc.read(from.a.page(page + i / len * size.1 + i % len), &mut a_tiles[place + i]);
                            }
                        }
                    }
                    if loads_b && reads_b {
                        for row in 0..depth {
                            let (page, place) = (b_first + (first + row) * from.b_strides.0, row * columns.len());
                            for column in columns {
                                let offset = column / width * width * size.1 + column % width * from.b_strides.1;
                                noc.read(from.b.page(page + offset), &mut b_tiles[place + column - columns.start]);
                            }
                        }
                        if let (Some(bias), Some(tiles)) = (from.bias, &mut bias_tiles) {
                            for column in columns {
                                noc.read(bias.page(column % width), &mut tiles[column - columns.start]);
                            }
                        }
                    }
                    noc.read_barrier();

                    if loads_a && reads_a {
                        // To the matrix unit zero times anything is zero, so the padding of `b` can stay.
                        let filled = in_last_tile(from.a.shape().2);
                        if first + depth == size.1 && filled < 32 {
                            for row in 0..rows.len() {
                                let place = place_in_runs(row, depth - 1, (rows.len(), depth), run);
                                fill_padding(noc, &mut a_tiles[place], (32, filled), 0.0);
                            }
                        }
                        a_group.wait_for_room(noc);
                        a_group.send(noc, &a_tiles[..rows.len() * depth]);
                        a_group.announce(noc);
                    }
                    if loads_b && reads_b {
                        b_group.wait_for_room(noc);
                        b_group.send(noc, &b_tiles[..depth * columns.len()]);
                        if let Some(tiles) = &bias_tiles {
                            b_group.send(noc, &tiles[..columns.len()]);
                        }
                        b_group.announce(noc);
                    } else if loads_b {
                        b_group.receive();
                    }
                    if loads_a && !reads_a {
                        a_group.receive();
                    }
                    if let Some(tiles) = bias_tiles {
                        tiles.push();
                    }
                    a_tiles.push();
                    b_tiles.push();
                }
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    /// Sums in runs, as [`crate::summation`] explains.
    #[compute]
    fn multiply<A: Plain<Value = f32>, B: Format, D: Format, Y: Format, S: Accumulator, const TRANSPOSED: bool>(
        mut regs: DstRegs<S>,
        product: Product,
        mut left: Consumer<A>,
        mut right: Consumer<B>,
        mut biases: Option<Consumer<D>>,
        mut zeros: Option<Consumer<Bf16>>,
        mut partials: Local<F32>,
        mut output: Producer<Y>,
    ) {
        let Product { batches, part, block, sub_block, run, activation, .. } = product;
        let zero = zeros.as_mut().map(|zeros| zeros.wait(1));
        let kept = if part.0 > run { block.0 * block.2 } else { 0 };
        let (mut a_tiles, mut b_tiles) = (left.wait(0), right.wait(0));
        let mut bias_tiles = biases.as_mut().map(|biases| biases.wait(0));
        for batch in batches {
            let inner = product.inner(batch).len();
            for round in 0..product.rounds() {
                let (rows, columns) = product.extent(round);
                let (replaces_a, replaces_b, replaces_bias) = product.loads(round + 1);
                let (mut running, mut earlier) = (partials.producer.reserve(kept), partials.consumer.wait(0));
                if let Some(tiles) = &mut bias_tiles {
                    tiles.grow_to(block.2);
                }
                for start in Span::new(0, inner).step_by(block.1) {
                    let block_depth = (inner - start).min(block.1);
                    a_tiles.grow_to(block.0 * block.1);
                    b_tiles.grow_to(block.1 * block.2);
                    for offset in Span::new(0, block_depth).step_by(run) {
                        let depth = (block_depth - offset).min(run);
                        let first = start + offset == 0;
                        let last = start + offset + depth == inner;
                        if last {
                            running.push_first(kept);
                            earlier.grow_to(kept);
                        }
                        for row in Span::new(0, rows.len()).step_by(sub_block.0) {
                            for column in Span::new(0, columns.len()).step_by(sub_block.1) {
                                let height = (rows.len() - row).min(sub_block.0);
                                let width = (columns.len() - column).min(sub_block.1);
                                let corner = row * block.2 + column;
                                let dst = regs.acquire();
                                if first {
                                    if let (Some(bias_tiles), Some(zero)) = (&bias_tiles, &zero) {
                                        for i in 0..height * width {
                                            dst[i].add_bcast_row(&zero[0], &bias_tiles[column + i % width]);
                                        }
                                    }
                                } else if last {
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
                                    let mut tiles = output.reserve(sub_block.0 * sub_block.1);
                                    pack_activated(dst, height * width, activation, &mut tiles[..]);
                                    tiles.push();
                                } else {
                                    let dst = dst.commit();
                                    for i in 0..height * width {
                                        pack_run(
                                            &dst,
                                            i,
                                            &mut running[corner + i / width * block.2 + i % width],
                                            first,
                                        );
                                    }
                                    dst.release();
                                }
                            }
                        }
                    }
                    a_tiles.pop_first(u32::from(replaces_a) * block.0 * block.1);
                    b_tiles.pop_first(u32::from(replaces_b) * block.1 * block.2);
                }
                if let Some(tiles) = &mut bias_tiles {
                    tiles.pop_first(u32::from(replaces_bias) * block.2);
                }
                running.push();
                earlier.pop();
            }
        }
        a_tiles.pop();
        b_tiles.pop();
        pop_if_some(bias_tiles);
        pop_if_some(zero);
    }

    #[writer]
    fn write<Y: Format>(Sink { noc, y, mut output }: Sink<Y>, product: Product, zeros: Option<Producer<Bf16>>) {
        let Product { batches, size, width, sub_block, .. } = product;
        if let Some(mut zeros) = zeros {
            push_zeros(noc, &mut zeros);
        }
        for batch in batches {
            for round in 0..product.rounds() {
                let (rows, columns) = product.extent(round);
                for top in rows.step_by(sub_block.0) {
                    for leftmost in columns.step_by(sub_block.1) {
                        let height = (rows.end - top).min(sub_block.0);
                        let len = (columns.end - leftmost).min(sub_block.1);
                        let corner = batch * size.0 * size.2 + top * width;
                        drain(noc, output.wait(sub_block.0 * sub_block.1), |tiles| {
                            for i in 0..height * len {
                                let column = leftmost + i % len;
                                let page = corner + (column / width * size.0 + i / len) * width + column % width;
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
