//! Row 22: attention of 16 query heads to a paged cache of keys and values, for one new token.
//!
//! The heads are the rows of half tiles. The token's position is loaded, and decides how many chunks of the cache there
//! are. Each core takes some of them with a running maximum and sum, and the cores then merge their results in a tree.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result};

use crate::common::{assert_close, floats, record};

/// The tiles across a head.
const WIDTH: u32 = 2;
/// The pages of the cache in a chunk. Each holds 32 positions.
const CHUNK: u32 = 2;
/// The pages in the table.
const PAGES: u32 = 12;
const ROUNDS: u32 = 2;
const CORES: u32 = 1 << ROUNDS;

#[tt_kernel::program(
    buffers(
        table(depth = 1, width = 16),
        compute_position(depth = 1, width = 16),
        writer_position(depth = 1, width = 16),
        query = WIDTH,
        keys = 2 * CHUNK * WIDTH,
        values = 2 * CHUNK * WIDTH,
        mask = CHUNK,
        ones = 1,
        scores = CHUNK,
        max = 1,
        sum = 1,
        total = WIDTH,
        new_max = 1,
        new_sum = 1,
        new_total = WIDTH,
        factor = 1,
        child_factor = 1,
        inbox = ROUNDS * (2 + WIDTH),
        child = 2 + WIDTH,
        output = 2 + WIDTH,
    ),
    // The position is data, so only a launch can check the counts. `verify` does so for every position.
    allow(TT0312)
)]
mod decode {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::{exp, fast_exp, recip};

    use super::{CHUNK, CORES, PAGES, ROUNDS, WIDTH};

    type Half = Tile16<Bf16>;

    #[device]
    #[derive(Clone, Copy)]
    struct Work {
        position: u32,
        /// The cores that have any chunks.
        cores: u32,
        chunks: Span,
    }

    #[device]
    impl Work {
        fn of(core: u32, row: &Front<Row<U32>>) -> Self {
            Self::at(core, row.load_in(0, 0..32 * PAGES))
        }

        /// Core 0 is the root of the tree. It takes the last chunks, and so has the only mask.
        fn at(core: u32, position: u32) -> Self {
            let all = position / (32 * CHUNK) + 1;
            let cores = all.min(CORES);
            let start = |rank: u32| rank * (all / CORES) + rank.min(all % CORES);
            let chunks =
                if core < cores { Span::new(start(cores - 1 - core), start(cores - core)) } else { Span::new(0, 0) };
            Self { position, cores, chunks }
        }

        fn has_child(&self, core: u32, round: u32) -> bool {
            core % (2 << round) == 0 && core + (1 << round) < self.cores
        }
    }

    #[reader]
    fn read(
        noc: Noc0,
        position: Input<Row<U32>>,
        pages: Input<Row<U32>>,
        q: Input<Half>,
        k: Input<Bf16>,
        v: Input<Bf16>,
        mut table: Scratch<Row<U32>>,
        mut compute_position: Producer<Row<U32>>,
        mut writer_position: Producer<Row<U32>>,
        mut query: Producer<Half>,
        mut keys: Producer<Bf16>,
        mut values: Producer<Bf16>,
    ) {
        let (mut first, mut second) = (compute_position.reserve(1), writer_position.reserve(1));
        noc.read(position.page(0), &mut first[0]);
        noc.read(position.page(0), &mut second[0]);
        noc.read_barrier();
        let work = Work::at(noc.here().x, first[0].load_in(0, 0..32 * PAGES));
        first.push();
        second.push();
        if work.chunks.is_empty() {
            return;
        }
        let mut heads = query.reserve(WIDTH);
        for tile in 0..WIDTH {
            noc.read(q.page(tile), &mut heads[tile]);
        }
        noc.read(pages.page(0), &mut table[0]);
        noc.read_barrier();
        heads.push();

        // The keys come as their transpose has them, apart from the order within each tile.
        let load = |cache: Input<Bf16>, chunk: u32, to: &mut Producer<Bf16>, (down, across): (u32, u32)| {
            let mut block = to.reserve(CHUNK * WIDTH);
            for page in 0..CHUNK {
                let place = table[0].load_in(chunk * CHUNK + page, 0..cache.pages() / WIDTH);
                for tile in 0..WIDTH {
                    noc.read(cache.page(place * WIDTH + tile), &mut block[page * down + tile * across]);
                }
            }
            noc.read_barrier();
            block.push();
        };
        for chunk in work.chunks {
            load(k, chunk, &mut keys, (1, CHUNK));
            load(v, chunk, &mut values, (WIDTH, 1));
        }
    }

    #[vector]
    fn scaled_exp(x: f32, scale: f32) -> f32 {
        exp(x * scale)
    }

    /// The scores of half tiles get the approximate function, whatever the mode.
    #[vector]
    fn fast_scaled_exp(x: f32, scale: f32) -> f32 {
        fast_exp(x * scale)
    }

    #[vector]
    fn greater(a: f32, b: f32) -> f32 {
        a.max(b)
    }

    /// The sum and the maximum of two partial results together, and the weight that each of the two then has.
    #[vector]
    fn merge(our_sum: f32, our_max: f32, their_sum: f32, their_max: f32, scale: f32) -> (f32, f32, f32, f32) {
        let max = our_max.max(their_max);
        let ours = scaled_exp(our_max - max, scale);
        let theirs = scaled_exp(their_max - max, scale);
        (our_sum * ours + their_sum * theirs, max, ours, theirs)
    }

    /// Packs `count` slots from `first` on as the next pages of `to`.
    #[device]
    fn emit(dst: &Dst<'_, Pack>, first: u32, count: u32, to: &mut Producer<Half>) {
        let mut pages = to.reserve(count);
        for index in 0..count {
            dst[first + index].pack(&mut pages[index]);
        }
        pages.push();
    }

    #[device]
    fn produce(regs: &mut DstRegs, count: u32, to: &mut Producer<Half>, math: impl Fn(&Dst<'_>)) {
        let dst = regs.acquire();
        math(&dst);
        let dst = dst.commit();
        emit(&dst, 0, count, to);
        dst.release();
    }

    /// Replaces each of the `count` tiles of a buffer by what `math` makes of it and its number.
    #[device]
    fn update(regs: &mut DstRegs, count: u32, buffer: &mut Local<Half>, math: impl Fn(&Slot, &Front<Half>, u32)) {
        let tiles = buffer.wait(count);
        let dst = regs.acquire();
        for index in 0..count {
            math(&dst[index], &tiles[index], index);
        }
        let dst = dst.commit();
        tiles.pop();
        emit(&dst, 0, count, &mut buffer.producer);
        dst.release();
    }

    #[device]
    fn pass_on(regs: &mut DstRegs, count: u32, from: &mut Local<Half>, to: &mut Producer<Half>) {
        let tiles = from.wait(count);
        produce(regs, count, to, |dst| {
            for index in 0..count {
                dst[index].copy(&tiles[index]);
            }
        });
        tiles.pop();
    }

    /// Multiplies each row of `buffer` by its element of `factor`, which is then popped.
    #[device]
    fn scale_rows(regs: &mut DstRegs, buffer: &mut Local<Half>, factor: &mut Local<Half>) {
        let column = factor.wait(1);
        update(regs, WIDTH, buffer, |slot, tile, _| slot.mul_bcast_col(tile, &column[0]));
        column.pop();
    }

    #[device]
    fn add_to(regs: &mut DstRegs, count: u32, buffer: &mut Local<Half>, addend: &mut Consumer<Half>) {
        let tiles = addend.wait(count);
        update(regs, count, buffer, |slot, tile, index| slot.add(tile, &tiles[index]));
        tiles.pop();
    }

    #[compute]
    fn attend(
        mut regs: DstRegs,
        scale: f32,
        mut compute_position: Consumer<Row<U32>>,
        mut query: Consumer<Half>,
        mut keys: Consumer<Bf16>,
        mut values: Consumer<Bf16>,
        mut mask: Consumer<Half>,
        mut ones: Consumer<Half>,
        mut scores: Local<Half>,
        mut max: Local<Half>,
        mut sum: Local<Half>,
        mut total: Local<Half>,
        mut new_max: Local<Half>,
        mut new_sum: Local<Half>,
        mut new_total: Local<Half>,
        mut factor: Local<Half>,
        mut child_factor: Local<Half>,
        mut child: Consumer<Half>,
        mut output: Producer<Half>,
    ) {
        let core = regs.here().x;
        let row = compute_position.wait(1);
        let work = Work::of(core, &row[0]);
        let chunks = work.chunks;
        row.pop();
        if chunks.is_empty() {
            return;
        }
        let regs = &mut regs;
        let (heads, one) = (query.wait(WIDTH), ones.wait(1));
        for chunk in chunks {
            let is_first = chunk == chunks.start;
            let block = keys.wait(CHUNK * WIDTH);
            let shape = MatmulBlock { rows: 1, inner: WIDTH, columns: CHUNK, b_stride: CHUNK };
            produce(regs, CHUNK, &mut scores.producer, |dst| dst.matmul_block_transposed(&heads, &block, shape));
            block.pop();
            if core == 0 && chunk + 1 == chunks.end {
                add_to(regs, CHUNK, &mut scores, &mut mask);
            }

            let (row, old_max) = (scores.consumer.wait(CHUNK), max.consumer.wait(u32::from(!is_first)));
            produce(regs, 1, &mut new_max.producer, |dst| {
                for tile in 0..CHUNK {
                    dst[0].reduce_max_row(&row[tile], &one[0]);
                }
                if !is_first {
                    dst[1].copy(&old_max[0]);
                    dst.call_vector_col(greater, (&dst[0], &dst[1]), &dst[0]);
                }
            });
            let largest = new_max.consumer.wait(1);
            let dst = regs.acquire();
            for tile in 0..CHUNK {
                dst[tile].sub_bcast_col(&row[tile], &largest[0]);
                dst[tile].apply_vector_with(fast_scaled_exp, (scale,));
            }
            let dst = dst.commit();
            row.pop();
            emit(&dst, 0, CHUNK, &mut scores.producer);
            dst.release();

            let (weights, block) = (scores.wait(CHUNK), values.wait(CHUNK * WIDTH));
            produce(regs, 1, &mut new_sum.producer, |dst| {
                for tile in 0..CHUNK {
                    dst[0].reduce_sum_row(&weights[tile], &one[0]);
                }
            });
            let shape = MatmulBlock { rows: 1, inner: CHUNK, columns: WIDTH, b_stride: WIDTH };
            let target = if is_first { &mut total.producer } else { &mut new_total.producer };
            produce(regs, WIDTH, target, |dst| dst.matmul_block(&weights, &block, shape));
            weights.pop();
            block.pop();

            if !is_first {
                produce(regs, 1, &mut factor.producer, |dst| {
                    dst[0].sub(&old_max[0], &largest[0]);
                    dst.call_vector_col(scaled_exp, (&dst[0], scale), &dst[0]);
                });
                let column = factor.wait(1);
                update(regs, 1, &mut sum, |slot, tile, _| slot.mul(tile, &column[0]));
                update(regs, WIDTH, &mut total, |slot, tile, _| slot.mul_bcast_col(tile, &column[0]));
                column.pop();
                add_to(regs, 1, &mut new_sum, &mut sum.consumer);
                add_to(regs, WIDTH, &mut total, &mut new_total.consumer);
            }
            old_max.pop();
            produce(regs, 1, &mut max.producer, |dst| dst[0].copy(&largest[0]));
            largest.pop();
            pass_on(regs, 1, &mut new_sum, &mut sum.producer);
        }
        heads.pop();
        one.pop();

        for round in 0..ROUNDS {
            if !work.has_child(core, round) {
                continue;
            }
            // A child's sum and maximum come first, and then its total.
            let mut theirs = child.wait(2);
            let (our_sum, our_max) = (sum.wait(1), max.wait(1));
            let dst = regs.acquire();
            dst[0].copy(&our_sum[0]);
            dst[1].copy(&our_max[0]);
            dst[2].copy(&theirs[0]);
            dst[3].copy(&theirs[1]);
            dst.call_vector_col(
                merge,
                (&dst[0], &dst[1], &dst[2], &dst[3], scale),
                (&dst[0], &dst[1], &dst[2], &dst[3]),
            );
            let dst = dst.commit();
            our_sum.pop();
            our_max.pop();
            theirs.pop_first(2);
            emit(&dst, 0, 1, &mut sum.producer);
            emit(&dst, 1, 1, &mut max.producer);
            emit(&dst, 2, 1, &mut factor.producer);
            emit(&dst, 3, 1, &mut child_factor.producer);
            dst.release();

            scale_rows(regs, &mut total, &mut factor);
            theirs.grow_to(WIDTH);
            let column = child_factor.wait(1);
            produce(regs, WIDTH, &mut new_total.producer, |dst| {
                for tile in 0..WIDTH {
                    dst[tile].mul_bcast_col(&theirs[tile], &column[0]);
                }
            });
            column.pop();
            theirs.pop();
            add_to(regs, WIDTH, &mut total, &mut new_total.consumer);
        }

        if core == 0 {
            let column = sum.wait(1);
            let dst = regs.acquire();
            dst[0].copy(&column[0]);
            dst.call_vector_col(recip, (&dst[0],), &dst[0]);
            let dst = dst.commit();
            column.pop();
            emit(&dst, 0, 1, &mut sum.producer);
            dst.release();
            scale_rows(regs, &mut total, &mut sum);
            max.wait(1).pop();
        } else {
            pass_on(regs, 1, &mut sum, &mut output);
            pass_on(regs, 1, &mut max, &mut output);
        }
        pass_on(regs, WIDTH, &mut total, &mut output);
    }

    /// Makes the mask of the last chunk: 0 up to `position`, and minus infinity after it.
    #[device]
    fn push_mask(noc: Noc1, position: u32, mask: &mut Producer<Half>) {
        let mut tiles = mask.reserve(CHUNK);
        noc.zero(&mut tiles);
        noc.read_barrier();
        for face in 0..2 * CHUNK {
            let seen = (position % (32 * CHUNK) + 1).saturating_sub(16 * face).min(16);
            for row in 0..if seen < 16 { 16 } else { 0 } {
                let first = 256 * (face % 2) + 16 * row;
                noc.fill(&mut tiles[face / 2][first + seen..first + 16], f32::NEG_INFINITY);
            }
        }
        tiles.push();
    }

    #[writer]
    fn write(
        noc: Noc1,
        y: Output<Half>,
        mut writer_position: Consumer<Row<U32>>,
        mut mask: Producer<Half>,
        mut ones: Producer<Half>,
        inbox: Scratch<Half>,
        mut child: Producer<Half>,
        mut output: Consumer<Half>,
        arrived: Semaphore,
    ) {
        const PARCEL: u32 = 2 + WIDTH;
        let core = noc.here().x;
        let row = writer_position.wait(1);
        let work = Work::of(core, &row[0]);
        row.pop();
        if work.chunks.is_empty() {
            return;
        }
        let mut scaler = ones.reserve(1);
        noc.zero(&mut scaler);
        noc.read_barrier();
        for face in 0..2 {
            noc.fill(&mut scaler[0][256 * face..256 * face + 16], 1.0);
        }
        scaler.push();
        if core == 0 {
            push_mask(noc, work.position, &mut mask);
        }

        // Each round has four bits of the semaphore, since the children of later rounds may come first.
        for round in 0..ROUNDS {
            let slots = Span::new(round * PARCEL, (round + 1) * PARCEL);
            if work.has_child(core, round) {
                arrived.wait_field(4 * round..4 * round + 4, 1);
                let mut parcel = child.reserve(PARCEL);
                noc.read(&inbox[slots], &mut parcel);
                noc.read_barrier();
                parcel.push();
            } else if core % (2 << round) == 1 << round {
                let parent = noc.locate(Core::new(core - (1 << round), 0));
                let parcel = output.wait(PARCEL);
                noc.write(&parcel, inbox[slots].on(parent));
                noc.write_barrier();
                noc.increment(arrived, parent, 1 << (4 * round));
                parcel.pop();
                noc.atomic_barrier();
                return;
            }
        }
        let result = output.wait(WIDTH);
        for tile in 0..WIDTH {
            noc.write(&result[tile], y.page(tile));
        }
        noc.write_barrier();
        result.pop();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    const HEADS: usize = 16;
    const POSITION: usize = 341;
    const HEAD: usize = 32 * WIDTH as usize;
    const SCALE: f32 = 0.125;
    let mut places: Vec<_> = (0..16).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut places);
    let queries = floats(1, HEADS * HEAD);
    let [keys, values] = [2, 3].map(|seed| floats(seed, places.len() * 32 * HEAD));

    let position = &device.upload(&[POSITION as u32; 16], [1, 16])?;
    let pages = &device.upload(&places, [1, 16])?;
    let q = &device.upload(&queries, [HEADS, HEAD])?;
    let k = &device.upload(&keys, [places.len(), 32, HEAD])?;
    let v = &device.upload(&values, [places.len(), 32, HEAD])?;
    let mut y = device.alloc([HEADS, HEAD])?;
    let arguments = decode::Args { position, pages, q, k, v, y: &mut y, scale: SCALE };
    let export = record(device, arguments.on(Cores::grid(CORES, 1)))?;

    let starts: Vec<_> = (0..=POSITION).map(|at| (places[at / 32] as usize * 32 + at % 32) * HEAD).collect();
    let mut reference = Vec::new();
    for query in queries.chunks(HEAD) {
        let score = |start: usize| query.iter().zip(&keys[start..]).map(|(q, k)| f64::from(q * k)).sum::<f64>();
        let weights: Vec<_> = starts.iter().map(|start| (score(*start) * f64::from(SCALE)).exp()).collect();
        let sum: f64 = weights.iter().sum();
        for column in 0..HEAD {
            let terms = starts.iter().zip(&weights).map(|(start, weight)| weight * f64::from(values[start + column]));
            reference.push(terms.sum::<f64>() / sum);
        }
    }
    assert_close(&device.download(&y)?, &reference, 0.02);
    Ok(export)
}
