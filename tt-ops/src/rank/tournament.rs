//! Merging sorted runs on a data-movement processor.
//!
//! The [key](Order::key) of the head of each run is a leaf of a tournament, in which node `i` is the greater of nodes
//! `2 * i` and `2 * i + 1`. The kernel takes the winner `k` times, and each time plays its matches again with the next of
//! its run. No element steers a branch, so `verify` can follow it.
//!
//! A long row is cut into parts, whose winners are the runs of the next launch.

use tt_kernel::{U32, split};
use tt_runtime::{DataFormat, Result};

use super::order::Order;
use crate::Tensor;
use crate::error::word;

/// The most runs and elements in a part, unless `k` needs more.
const MAX_RUNS: usize = 512;
const MAX_ELEMENTS: usize = 8192;
/// About the cycles of reading an element, of entering a run, of taking a winner, and of beginning a part or a launch.
const ELEMENT_CYCLES: usize = 6;
const RUN_CYCLES: usize = 120;
const WINNER_CYCLES: usize = 450;
const PART_CYCLES: usize = 1500;
const LAUNCH_CYCLES: usize = 3500;

/// Rows of elements, in tiles of a plain format. Equal elements of a row stand in the order of their indices.
pub(super) struct Candidates {
    pub values: Tensor,
    /// The index of each, unless that is its column.
    pub origins: Option<Tensor>,
    /// So many neighbours at a time are sorted. It divides the width.
    pub run: usize,
}

impl Candidates {
    pub fn unsorted(values: Tensor, origins: Option<Tensor>) -> Self {
        Self { values, origins, run: 1 }
    }

    /// The first `k` elements of each row in an order, and their indices.
    pub fn select(&self, name: &str, k: usize, order: Order) -> Result<(Tensor, Tensor)> {
        let Self { values: x, origins, run } = self;
        if let Some(origins) = origins.as_ref().filter(|_| x.width() == k && *run == k) {
            return Ok((x.clone(), origins.clone()));
        }
        let context = x.context();
        let lines = x.shape.iter().product::<usize>() / x.width();
        let parts = self.parts(lines, k);
        let shape = x.with_width(parts * k);
        let mut values = x.allocate_interleaved(&shape, x.format())?;
        let mut indices = x.allocate_interleaved(&shape, DataFormat::U32)?.into_type::<U32>()?;
        let pieces = word(lines * parts)?;
        let most_runs = (x.width() / run).div_ceil(parts);
        let args = select::Args {
            x: x.tiles()?,
            origins: origins.as_ref().map(|origins| origins.tiles()?.as_type::<U32>()).transpose()?,
            values: &mut values,
            indices: &mut indices,
            work: split(pieces),
            rounds: select::Rounds { parts: word(parts)?, run: word(*run)?, k: word(k)? },
            most_runs: word(most_runs)?,
            // A part is read from the start of its first face.
            most_faces: word((most_runs * run).div_ceil(16) + 1)?,
            order,
        };
        context.run_operation(name, args.on(context.cores_for(pieces)))?;
        let origins = Some(Tensor::from_tiles(context, indices));
        Self { values: Tensor::from_tiles(context, values), origins, run: k }.select(name, k, order)
    }

    /// Into how many parts a row is cut. Each has at least twice the elements that it gives.
    fn parts(&self, lines: usize, k: usize) -> usize {
        let context = self.values.context();
        let cores = context.device().grid().len() as usize;
        let runs = self.values.width() / self.run;
        let most = (runs / (2 * k).div_ceil(self.run).max(2)).max(1);
        let room = MAX_ELEMENTS.min(context.free_l1() as usize / 32);
        let fewest = runs.div_ceil((room / self.run).clamp(1, MAX_RUNS)).min(most);
        let launch = |parts: usize, runs: usize, run: usize| {
            let part = runs.div_ceil(parts) * (RUN_CYCLES + run * ELEMENT_CYCLES) + k * WINNER_CYCLES + PART_CYCLES;
            (lines * parts).div_ceil(cores) * part + LAUNCH_CYCLES
        };
        let cycles = |&parts: &usize| launch(parts, runs, self.run) + if parts > 1 { launch(1, parts, k) } else { 0 };
        (fewest..=most.min(fewest + cores)).min_by_key(cycles).expect("the range holds `fewest`")
    }
}

/// A piece of work is one of the parts of a row.
#[tt_kernel::program(buffers(
    elements(depth = 1, width = (16 + order.shift) * most_faces),
    sources(depth = 1, width = if origins.is_some() { 16 * most_faces } else { 16 }),
    nodes(depth = 1, width = if rounds.k > 1 { 4 * most_runs } else { 16 }),
    chosen(depth = 1, width = rounds.k + 16),
    places(depth = 1, width = rounds.k + 16)
), args(most_runs: u32, most_faces: u32))]
#[requires(rounds.parts > 0, rounds.run > 0, rounds.k > 0, most_runs > 0, most_faces > 0, order.shift <= 16)]
mod select {
    use tt_kernel::prelude::*;

    use crate::rank::order::{Order, join};

    /// `verify` follows an index that data decide into at most so many elements.
    const REACH: u32 = 4096;

    #[device]
    #[derive(Clone, Copy)]
    pub struct Rounds {
        pub parts: u32,
        pub run: u32,
        pub k: u32,
    }

    #[device]
    struct Memory<X> {
        elements: Scratch<Row<X>>,
        sources: Scratch<Row<U32>>,
        nodes: Scratch<Row<U32>>,
        chosen: Scratch<Row<X>>,
        places: Scratch<Row<U32>>,
    }

    /// Where a part keeps its element number `place`. Elements of 16 bits have a `gap` of 16 beside each 16, so that a
    /// read of any `row` of a tile is aligned.
    #[device]
    fn stored(row: u32, gap: u32, place: u32) -> u32 {
        place + (place / 16 + row % 2) * gap
    }

    /// Starts reading some `columns` of one row. They start at a multiple of 16, and `line` is the row of tiles.
    #[device]
    fn read_part<F: Plain>(
        noc: Noc0,
        x: Input<F>,
        (line, row): (u32, u32),
        columns: Span,
        gap: u32,
        to: &mut Back<Row<F>>,
    ) {
        let first_page = line * x.page_columns();
        let left = tile_index(row, 0);
        let mut first = stored(row, gap, 0);
        for column in columns.step_by(16) {
            let count = (columns.end - column).min(16);
            let from = left + (column & 16) * 16;
            noc.read(x.page(first_page + column / 32).part(from..from + count), &mut to[first..first + count]);
            first += 16 + gap;
        }
    }

    /// Starts writing some `columns` of one row, which stand in `from` as they do in their faces.
    #[device]
    fn write_part<F: Plain>(noc: Noc0, from: &Back<Row<F>>, y: Output<F>, (line, row): (u32, u32), columns: Span) {
        let base = columns.start / 16 * 16;
        for face in Span::new(base, columns.end).step_by(16) {
            let (start, end) = (face.max(columns.start), columns.end.min(face + 16));
            let to = tile_index(row, start % 32);
            let page = y.page(line * y.page_columns() + face / 32);
            noc.write(&from[start - base..end - base], page.part(to..to + end - start));
        }
    }

    /// Loads at an index that data decide. It takes a candidate from each [`REACH`] elements, and keeps the right one.
    #[device]
    fn load_chosen<F: Plain>(from: &Back<Row<F>>, index: u32) -> u32 {
        let mut bits = 0;
        for start in Span::new(0, from.width()).step_by(REACH) {
            let offset = index.wrapping_sub(start);
            let candidate = from.load_bits(start + offset.min((from.width() - start).min(REACH) - 1));
            bits |= candidate & u32::from(offset < REACH).wrapping_neg();
        }
        bits
    }

    /// The high words of all nodes come before the low ones, which halves the reach of an index that data decide.
    #[device]
    fn store_key(noc: Noc0, to: &mut Back<Row<U32>>, node: u32, key: i64) {
        noc.store_bits(to, node, (key >> 32) as u32);
        let low = to.width() / 2 + node;
        noc.store_bits(to, low, key as u32);
    }

    #[device]
    fn load_key(from: &Back<Row<U32>>, node: u32) -> i64 {
        join(from.load_bits(node), from.load_bits(from.width() / 2 + node))
    }

    /// Gives a `leaf` of a tournament of `len` another key, and returns the next winner.
    #[device]
    fn replay(noc: Noc0, nodes: &mut Back<Row<U32>>, len: u32, leaf: u32, key: i64) -> i64 {
        let mut node = len + leaf;
        let mut best = key;
        // A leaf that is nearer to the root ends by playing node 0, which never wins.
        for _ in 0..=len.ilog2() {
            store_key(noc, nodes, node, best);
            best = best.max(load_key(nodes, (node ^ 1).min(2 * len - 1)));
            node = (node / 2).max(1);
        }
        best
    }

    #[device]
    struct Tensors<X> {
        x: Input<X>,
        origins: Option<Input<U32>>,
        values: Output<X>,
        indices: Output<U32>,
    }

    #[reader]
    fn choose<X: Plain>(
        noc: Noc0,
        work: Span,
        rounds: Rounds,
        order: Order,
        mut memory: Memory<X>,
        Tensors { x, origins, values, indices }: Tensors<X>,
    ) {
        let Memory { elements, sources, nodes, chosen, places } = &mut memory;
        let Rounds { parts, run, k } = rounds;
        // A load at an index that depends on data must find nothing unwritten in its reach.
        noc.zero(&mut elements[0]);
        noc.zero(&mut sources[0]);
        noc.zero(&mut nodes[0]);
        noc.read_barrier();
        let (_, height, width) = x.shape();
        let gap = order.shift;
        let first_run = |part: u32| (u64::from(width / run) * u64::from(part) / u64::from(parts)) as u32;
        for piece in work {
            let (number, part) = (piece / parts, piece % parts);
            let row = number % height % 32;
            let at = (number / height * height.div_ceil(32) + number % height / 32, row);
            let runs = Span::new(first_run(part), first_run(part + 1));
            let columns = Span::new(runs.start * run / 16 * 16, runs.end * run);
            read_part(noc, x, at, columns, gap, &mut elements[0]);
            if let Some(origins) = origins {
                read_part(noc, origins, at, columns, 0, &mut sources[0]);
            }
            noc.read_barrier();

            let len = runs.len();
            let first = runs.start * run % 16;
            let mut best = i64::MIN;
            for leaf in 0..len {
                let place = first + leaf * run;
                let key = order.key(elements[0].load_bits(stored(row, gap, place)), place);
                best = best.max(key);
                if k > 1 {
                    store_key(noc, &mut nodes[0], len + leaf, key);
                }
            }
            if k > 1 {
                store_key(noc, &mut nodes[0], 0, i64::MIN);
                for node in (2..len).rev() {
                    let winner = load_key(&nodes[0], 2 * node).max(load_key(&nodes[0], 2 * node + 1));
                    store_key(noc, &mut nodes[0], node, winner);
                }
            }

            let offset = part * k % 16;
            for i in 0..k {
                let place = (!(best as u32)).min(columns.len() - 1);
                let bits = load_chosen(&elements[0], stored(row, gap, place));
                noc.store_bits(&mut chosen[0], offset + i, bits);
                let index = if origins.is_some() { load_chosen(&sources[0], place) } else { columns.start + place };
                noc.store_bits(&mut places[0], offset + i, index);
                if i + 1 < k {
                    let leaf = (place.wrapping_sub(first) / run).min(len - 1);
                    let next = order.key(load_chosen(&elements[0], stored(row, gap, place + 1)), place + 1);
                    // It is the greatest key while the run has another element, and then the least.
                    let limit = i64::from(place + 1 < first + (leaf + 1) * run).wrapping_neg() ^ i64::MIN;
                    best = replay(noc, &mut nodes[0], len, leaf, next.min(limit));
                }
            }
            let results = Span::new(part * k, part * k + k);
            write_part(noc, &chosen[0], values, at, results);
            write_part(noc, &places[0], indices, at, results);
            noc.flush();
        }
        noc.write_barrier();
    }
}
