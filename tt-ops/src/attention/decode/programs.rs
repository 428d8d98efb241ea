//! The two programs of [`Decode`](super::Decode), with their writers.

use tt_kernel::prelude::*;

use super::attend::{Task, Work};
use crate::few_rows::{half_row, staged};
use crate::helpers::drain;

/// The writer's ends of the buffers that it fills.
#[device]
pub struct Supplies<Q> {
    pub stage: Scratch<Row<Q>>,
    pub queries: Producer<Tile8<Q>>,
    pub limits: Producer<Tile8<Bf16>>,
    pub masks: Option<Producer<Bf16>>,
}

/// Pushes an item's heads as the rows of short tiles.
#[device]
fn push_queries<Q: Plain>(noc: Noc1, q: Input<Q>, task: &Work, item: u32, to: &mut Supplies<Q>) {
    let (first, row, heads) = task.place(item, task.depth);
    let mut tiles = to.queries.reserve(task.depth);
    let halves = [half_row(row, 0), half_row(row, 1)];
    let waiting = staged(row);
    noc.zero(&mut tiles);
    for tile in 0..heads * task.depth {
        noc.read(q.page(first + tile).part(halves[0]), &mut to.stage[2 * tile][waiting]);
        noc.read(q.page(first + tile).part(halves[1]), &mut to.stage[2 * tile + 1][waiting]);
    }
    noc.read_barrier();
    for head in 0..heads {
        let left = Span::new(16 * head, 16 * head + 16);
        let right = Span::new(128 + left.start, 128 + left.end);
        for column in 0..task.depth {
            let slot = 2 * (head * task.depth + column);
            noc.read(&to.stage[slot][waiting], &mut tiles[column][left]);
            noc.read(&to.stage[slot + 1][waiting], &mut tiles[column][right]);
        }
    }
    noc.read_barrier();
    tiles.push();
}

/// Pushes what hides the keys of a last tile from `seen` on, for the first `heads` rows.
#[device]
fn push_limit<Q: Plain>(noc: Noc1, seen: u32, heads: u32, to: &mut Supplies<Q>) {
    let mut limit = to.limits.reserve(1);
    noc.zero(&mut limit[0]);
    noc.read_barrier();
    for face in seen / 16..2 {
        for head in 0..heads {
            let start = 128 * face + 16 * head;
            noc.fill(&mut limit[0][start + seen.saturating_sub(16 * face)..start + 16], f32::NEG_INFINITY);
        }
    }
    limit.push();
    if let Some(masks) = &mut to.masks {
        let mut mask = masks.reserve(1);
        noc.zero(&mut mask[0]);
        noc.read_barrier();
        for face in 0..4 {
            let rows = seen.saturating_sub(face / 2 * 16).min(16);
            noc.fill(&mut mask[0][256 * face..256 * face + 16 * rows], 1.0);
        }
        mask.push();
    }
}

/// Supplies compute with queries and limits, and has `write` take the result of each part that has keys.
#[device]
fn supply<Q: Plain>(noc: Noc1, q: Input<Q>, all: &Task<'_>, to: &mut Supplies<Q>, mut write: impl FnMut(u32)) {
    let task = &all.task;
    for unit in all.work {
        let item = unit / task.splits;
        let key_count = task.key_count(all.counts, item);
        let rows = task.rows(key_count, unit % task.splits);
        if !rows.is_empty() {
            push_queries(noc, q, task, item, to);
            if key_count < 32 * rows.end {
                push_limit(noc, key_count % 32, task.place(item, 1).2, to);
            }
            write(unit);
        }
    }
    noc.write_barrier();
}

/// Writes each row of the next short tile to its head, in one `column` of an item's result.
#[device]
fn write_heads<Y: Plain>(noc: Noc1, task: &Work, item: u32, column: u32, from: &mut Consumer<Tile8<Y>>, y: InOut<Y>) {
    let (first, row, heads) = task.place(item, task.outputs);
    drain(noc, from.wait(1), |tile| {
        for face in 0..2 {
            let elements = half_row(row, face);
            for head in 0..heads {
                let start = 128 * face + 16 * head;
                noc.write(&tile[0][start..start + 16], y.page(first + head * task.outputs + column).part(elements));
            }
        }
    });
}

/// `y` is the result if an item is one part. Otherwise it has a row of tiles for each part: the maxima, the totals and
/// the sums.
#[tt_kernel::program(buffers(
    entries(depth = 1, width = table.map_or(1, |table| table.page_width())),
    stage(depth = 16 * task.depth, width = 32),
    queries = task.depth,
    keys = 2 * task.chunk * task.depth,
    values = 2 * task.chunk * task.outputs,
    limits = 1,
    masks = u32::from(in_blocks),
    scaler = 1,
    short_zeros = 1,
    zeros = u32::from(stepwise),
    cleared = if in_blocks { task.depth.max(task.outputs) } else { 0 },
    scores = task.chunk,
    weights = task.chunk,
    signed = if stepwise { 2 * task.chunk } else { 0 },
    maxima = 2,
    factor = 1,
    totals = 2,
    sums = 2 * task.outputs,
    output = 2
))]
#[requires(task.is_valid(), !counts.is_empty(), k.page_columns() == task.depth, v.page_columns() == task.outputs)]
pub(super) mod parts {
    use tt_kernel::prelude::*;

    use super::{Supplies, supply, write_heads};
    use crate::attention::decode::attend::{Inputs, Softmax, Task, attend, read_cache};
    use crate::attention::pages::{Lookup, Paging};
    use crate::few_rows::{SHORT, push_short_row, write_short};
    use crate::helpers::{drain, push_zeros};

    #[device]
    struct Constants {
        scaler: Producer<Tile8<F32>>,
        short_zeros: Producer<Tile8<Bf16>>,
        zeros: Option<Producer<Bf16>>,
    }

    #[reader]
    fn read<K: Plain>(
        noc: Noc0,
        k: Input<K>,
        v: Input<K>,
        all: Task<'_>,
        lookup: Lookup,
        keys: Producer<K>,
        values: Producer<K>,
        Constants { mut scaler, mut short_zeros, mut zeros }: Constants,
    ) {
        // The queries take longer to come than the keys, so the constants are this kernel's work.
        push_short_row(noc, &mut scaler, 1.0);
        push_short_row(noc, &mut short_zeros, 0.0);
        if let Some(zeros) = &mut zeros {
            push_zeros(noc, zeros);
        }
        read_cache(noc, k, v, all, lookup, keys, values);
    }

    #[compute]
    fn weigh<Q: Plain, K: Plain, Y: Plain>(
        regs: DstRegs<Acc32>,
        all: Task<'_>,
        from: Inputs<Q, K>,
        own: Softmax<K>,
        output: Producer<Tile8<Y>>,
    ) {
        attend(regs, all, from, own, output);
    }

    #[writer]
    fn write<Q: Plain, Y: Plain>(
        noc: Noc1,
        q: Input<Q>,
        y: InOut<Y>,
        all: Task<'_>,
        mut to: Supplies<Q>,
        mut output: Consumer<Tile8<Y>>,
    ) {
        let task = &all.task;
        supply(noc, q, &all, &mut to, |unit| {
            if task.splits == 1 {
                for column in 0..task.outputs {
                    write_heads(noc, task, unit, column, &mut output, y);
                }
            } else {
                for page in unit * (2 + task.outputs)..(unit + 1) * (2 + task.outputs) {
                    drain(noc, output.wait(1), |tile| write_short(noc, &tile[0], SHORT, y, page));
                }
            }
        });
    }
}

/// A piece of work is one column of tiles of an item's result.
#[tt_kernel::program(buffers(input = 12, output = 2))]
#[requires(task.is_valid(), !counts.is_empty())]
pub(super) mod merge {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::{exp, recip};

    use super::write_heads;
    use crate::attention::decode::attend::Work;
    use crate::few_rows::{SHORT, push_short, read_short};

    #[device]
    fn part_count(task: &Work, counts: &[u32], piece: u32) -> u32 {
        task.key_count(counts, piece / task.outputs).div_ceil(32).clamp(1, task.splits)
    }

    #[reader]
    fn read<P: Plain>(
        noc: Noc0,
        partial: Input<P>,
        work: Span,
        task: Work,
        counts: &[u32],
        mut input: Producer<Tile8<P>>,
    ) {
        for piece in work {
            for part in 0..part_count(&task, counts, piece) {
                let first = (piece / task.outputs * task.splits + part) * (2 + task.outputs);
                let mut tiles = input.reserve(3);
                for (i, page) in [first, first + 1, first + 2 + piece % task.outputs].iter().enumerate() {
                    read_short(noc, partial, *page, SHORT, &mut tiles[i as u32]);
                }
                noc.read_barrier();
                tiles.push();
            }
        }
    }

    /// The greater of two maxima, and what shrinks the sums that are relative to the lesser. That is negative if they
    /// are the first's.
    #[vector]
    fn compare(first: f32, second: f32, scale: f32) -> (f32, f32) {
        let lead = first - second;
        (first.max(second), exp(-lead.abs() * scale).copysign(lead))
    }

    #[vector]
    fn add_shrunk(first: f32, second: f32, factor: f32) -> f32 {
        if factor.is_sign_negative() { second - first * factor } else { first + second * factor }
    }

    #[vector]
    fn quotient(sum: f32, total: f32) -> f32 {
        sum * recip(total)
    }

    #[compute]
    fn combine<P: Plain, Y: Plain>(
        mut regs: DstRegs<Acc32, FullSync>,
        work: Span,
        task: Work,
        counts: &[u32],
        mut input: Consumer<Tile8<P>>,
        mut output: Producer<Tile8<Y>>,
    ) {
        for piece in work {
            // The sums, the totals and the maxima so far are in slots 0 to 2, and those of the next part in 3 to 5.
            let dst = regs.acquire();
            for part in 0..part_count(&task, counts, piece) {
                let tiles = input.wait(3);
                for i in 0..3 {
                    dst[3 * part.min(1) + i].copy(&tiles[2 - i]);
                }
                tiles.pop();
                if part > 0 {
                    dst.call_vector(compare, (&dst[2], &dst[5], task.scale), (&dst[2], &dst[5]));
                    for i in 0..2 {
                        dst[i].apply_vector_with(add_shrunk, (&dst[3 + i], &dst[5]));
                    }
                }
            }
            dst[0].apply_vector_with(quotient, (&dst[1],));
            push_short(dst, &mut output);
        }
    }

    #[writer]
    fn write<Y: Plain>(noc: Noc1, y: InOut<Y>, work: Span, task: Work, mut output: Consumer<Tile8<Y>>) {
        for piece in work {
            write_heads(noc, &task, piece / task.outputs, piece % task.outputs, &mut output, y);
        }
        noc.write_barrier();
    }
}
