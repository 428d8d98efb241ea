//! Selection on a data-movement processor, which sees every bit of every format.
//!
//! An element's *key* is its rank above its place, so that no two are equal and the first of equal elements is the
//! greatest. The keys are the leaves of a tournament, in which node `i` is the greater of nodes `2 * i` and
//! `2 * i + 1`. The kernel takes the winner `k` times, and each time plays its matches again without it. No element steers a branch, so `verify` can follow it.

use tt_kernel::prelude::*;

/// How the bits of a format compare.
#[device]
#[derive(Clone, Copy)]
pub struct Order {
    pub is_float: bool,
    /// What moves the highest bit to bit 31.
    pub shift: u32,
    /// Greater magnitudes are NaN.
    pub infinity: u32,
    /// The bits to invert, for an unsigned format or a reversed order.
    pub flip: u32,
}

#[device]
impl Order {
    fn key(&self, bits: u32, place: u32) -> i64 {
        let bits = bits.wrapping_shl(self.shift);
        let rank = if self.is_float {
            let (magnitude, sign) = (bits & 0x7FFF_FFFF, ((bits as i32) >> 31) as u32);
            let signed = (magnitude ^ sign).wrapping_sub(sign) ^ self.flip;
            (signed as i32).max(i32::MIN.wrapping_sub(i32::from(magnitude > self.infinity)))
        } else {
            (bits ^ self.flip) as i32
        };
        join(rank as u32, !place)
    }
}

#[device]
fn join(high: u32, low: u32) -> i64 {
    (u64::from(high).wrapping_shl(32) | u64::from(low)) as i64
}

/// A piece of work is one of the `parts` of a row.
#[tt_kernel::program(buffers(
    elements(depth = 1, width = 64 * most_blocks),
    sources(depth = 1, width = if origins.is_some() { 64 * most_blocks } else { 16 }),
    nodes(depth = 1, width = if k > 1 { 128 * most_blocks } else { 16 }),
    chosen(depth = 1, width = k + 16),
    places(depth = 1, width = k + 16)
), args(most_blocks: u32))]
#[requires(parts > 0, k > 0, most_blocks > 0)]
pub(super) mod select {
    use tt_kernel::prelude::*;

    use super::{Order, join};

    #[device]
    struct Memory<X> {
        elements: Scratch<Row<X>>,
        sources: Scratch<Row<U32>>,
        nodes: Scratch<Row<U32>>,
        chosen: Scratch<Row<X>>,
        places: Scratch<Row<U32>>,
    }

    /// Where a part keeps its element number `place`. Each 16 have room for 32, so that a read of any `row` of a tile
    /// is aligned.
    #[device]
    fn stored(row: u32, place: u32) -> u32 {
        place / 16 * 32 + row % 2 * 16 + place % 16
    }

    /// Starts reading some `columns` of one row. They start at a multiple of 16, and `line` is the row of tiles.
    #[device]
    fn read_part<F: Plain>(noc: Noc0, x: Input<F>, (line, row): (u32, u32), columns: Span, to: &mut Back<Row<F>>) {
        for column in columns.step_by(16) {
            let count = (columns.end - column).min(16);
            let (from, first) = (tile_index(row, column % 32), stored(row, column - columns.start));
            let page = x.page(line * x.page_columns() + column / 32);
            noc.read(page.part(from..from + count), &mut to[first..first + count]);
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

    /// Takes the element at `place` out of a tournament of `len`, and gives the next winner.
    #[device]
    fn remove(noc: Noc0, nodes: &mut Back<Row<U32>>, len: u32, place: u32) -> i64 {
        let mut node = len + place;
        let mut best = i64::MIN;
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
        parts: u32,
        k: u32,
        order: Order,
        mut memory: Memory<X>,
        Tensors { x, origins, values, indices }: Tensors<X>,
    ) {
        let Memory { elements, sources, nodes, chosen, places } = &mut memory;
        // A load at an index that depends on data must find nothing unwritten in its reach.
        noc.zero(&mut elements[0]);
        noc.zero(&mut sources[0]);
        noc.zero(&mut nodes[0]);
        noc.read_barrier();
        let (_, height, width) = x.shape();
        let start_of = |part: u32| 32 * (u64::from(width / 32) * u64::from(part) / u64::from(parts)) as u32;
        for piece in work {
            let (number, part) = (piece / parts, piece % parts);
            let row = number % height % 32;
            let at = (number / height * height.div_ceil(32) + number % height / 32, row);
            let columns = Span::new(start_of(part), if part + 1 == parts { width } else { start_of(part + 1) });
            read_part(noc, x, at, columns, &mut elements[0]);
            if let Some(origins) = origins {
                read_part(noc, origins, at, columns, &mut sources[0]);
            }
            noc.read_barrier();

            let len = columns.len();
            let mut best = i64::MIN;
            for first in Span::new(0, len).step_by(16) {
                let offset = stored(row, first) - first;
                for place in first..len.min(first + 16) {
                    let key = order.key(elements[0].load_bits(offset + place), place);
                    best = best.max(key);
                    if k > 1 {
                        store_key(noc, &mut nodes[0], len + place, key);
                    }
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
                let place = (!(best as u32)).min(len - 1);
                let bits = elements[0].load_bits(stored(row, place));
                noc.store_bits(&mut chosen[0], offset + i, bits);
                let index =
                    if origins.is_some() { sources[0].load_bits(stored(row, place)) } else { columns.start + place };
                noc.store_bits(&mut places[0], offset + i, index);
                if i + 1 < k {
                    best = remove(noc, &mut nodes[0], len, place);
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
