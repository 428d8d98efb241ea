//! The reader and the math of [`Decode`](super::Decode).
//!
//! An *item* is up to eight heads of one sequence that share their keys. They are the rows of short tiles. Its keys are
//! cut into *parts*, and a core takes a part with an online softmax. If there is only one, that core divides by the
//! total. Otherwise it leaves its maxima, totals and sums in a tensor, and a second launch merges them.

use tt_kernel::prelude::*;
use tt_kernel::vector::library::{exp, recip};

use crate::attention::pages::Lookup;
use crate::few_rows::{SHORT, pack_term, push_short};
use crate::helpers::pop_if_some;

type Short = Tile8<F32>;

#[device]
#[derive(Clone, Copy)]
pub struct Work {
    /// The heads of the cache, and the query's heads for each.
    pub heads: u32,
    pub group: u32,
    /// The tiles in a row of keys, and in a row of values.
    pub depth: u32,
    pub outputs: u32,
    pub splits: u32,
    /// The rows of tiles of keys in one step.
    pub chunk: u32,
    /// The sequences in one tile of the query or the result.
    pub stack: u32,
    pub scale: f32,
}

#[device]
impl Work {
    pub fn is_valid(&self) -> bool {
        self.heads > 0 && self.group > 0 && self.depth > 0 && self.outputs > 0 && self.splits > 0 && self.chunk > 0
    }

    /// An item's head of the cache, counted through all sequences.
    pub fn head(&self, item: u32) -> u32 {
        item / self.group.div_ceil(SHORT)
    }

    pub fn key_count(&self, counts: &[u32], item: u32) -> u32 {
        counts[(self.head(item) / self.heads) as usize % counts.len()]
    }

    /// The rows of tiles of keys in a part. A short sequence leaves its last parts empty.
    pub fn rows(&self, keys: u32, part: u32) -> Span {
        let rows = keys.div_ceil(32);
        let parts = self.splits.min(rows).max(1);
        Span::new(rows * part.min(parts) / parts, rows * (part + 1).min(parts) / parts)
    }

    /// Where an item lies in the query or the result, whose heads are `width` tiles: its first tile, its row in the
    /// tiles, and how many heads it has.
    pub fn place(&self, item: u32, width: u32) -> (u32, u32, u32) {
        let head = self.head(item);
        let sequence = head / self.heads;
        let before = item % self.group.div_ceil(SHORT) * SHORT;
        let first = (sequence / self.stack * self.heads + head % self.heads) * self.group + before;
        (first * width, sequence % self.stack, (self.group - before).min(SHORT))
    }
}

#[device]
pub struct Task<'a> {
    /// Parts, counted through all items.
    #[per_core]
    pub work: Span,
    pub task: Work,
    pub counts: &'a [u32],
    pub stepwise: bool,
    /// Whether the cache's elements share exponents. Compute must then clear what lies past the last key.
    pub in_blocks: bool,
}

#[device]
pub fn read_cache<K: Plain>(
    noc: Noc0,
    k: Input<K>,
    v: Input<K>,
    Task { work, task, counts, in_blocks, .. }: Task<'_>,
    mut lookup: Lookup,
    mut keys: Producer<K>,
    mut values: Producer<K>,
) {
    for unit in work {
        let item = unit / task.splits;
        let count = task.key_count(counts, item);
        let rows = task.rows(count, unit % task.splits);
        let end = if in_blocks { u32::MAX } else { count };
        lookup.open(noc, task.head(item));
        for first in rows.step_by(task.chunk) {
            let step = (task.head(item), Span::new(first, rows.end.min(first + task.chunk)));
            let mut tiles = keys.reserve(task.chunk * task.depth);
            lookup.read(noc, k, step, end, &mut tiles);
            tiles.push();
            let mut tiles = values.reserve(task.chunk * task.outputs);
            lookup.read(noc, v, step, end, &mut tiles);
            tiles.push();
        }
    }
}

#[vector]
fn weight(score: f32, maximum: f32, scale: f32) -> f32 {
    exp((score - maximum) * scale)
}

/// The factor centres the error of the two operands that the product with this truncates.
#[vector]
fn share_of(total: f32) -> f32 {
    recip(total) * (1.0 + 1.0 / 1024.0)
}

#[device]
pub struct Inputs<Q, K> {
    pub queries: Consumer<Tile8<Q>>,
    pub keys: Consumer<K>,
    pub values: Consumer<K>,
    /// For a last tile of keys: 0 for each key that is there, and otherwise minus infinity.
    pub limits: Consumer<Tile8<Bf16>>,
    /// The same as 1 and 0, for each row.
    pub masks: Option<Consumer<Bf16>>,
    pub scaler: Consumer<Short>,
    pub short_zeros: Consumer<Tile8<Bf16>>,
    pub zeros: Option<Consumer<Bf16>>,
}

#[device]
pub struct Softmax<K> {
    pub cleared: Option<Local<K>>,
    pub scores: Local<Short>,
    pub weights: Local<Short>,
    pub signed: Option<Local<Bf16>>,
    pub maxima: Local<Short>,
    pub factor: Local<Short>,
    pub totals: Local<Short>,
    pub sums: Local<Short>,
}

/// Opens a window on `tiles` with the rows past the last key cleared, if there is a `mask` for that.
#[device]
fn clear<'a, K: Plain>(
    regs: &mut DstRegs<Acc32>,
    tiles: &Front<[K]>,
    mask: &Option<Waited<'_, Bf16>>,
    cleared: &'a mut Option<Local<K>>,
) -> Option<Waited<'a, K>> {
    let (Some(mask), Some(cleared)) = (mask, cleared) else { return None };
    let depth = cleared.producer.depth();
    let mut window = cleared.reserve(depth);
    for i in 0..tiles.len() {
        let dst = regs.acquire();
        dst[0].copy(&tiles[i]);
        dst[1].copy(&mask[0]);
        dst[0].mask(&dst[1]);
        let dst = dst.commit();
        dst[0].pack(&mut window[i]);
        dst.release();
    }
    window.push();
    Some(cleared.wait(depth))
}

/// For each head it keeps the greatest score so far, and the total of the weights and the weighted sums of the values
/// relative to that. When the maximum rises, both shrink by a `factor`.
#[device]
pub fn attend<Q: Plain, K: Plain, Y: Plain>(
    mut regs: DstRegs<Acc32>,
    Task { work, task, counts, stepwise, .. }: Task<'_>,
    mut from: Inputs<Q, K>,
    mut own: Softmax<K>,
    mut output: Producer<Tile8<Y>>,
) {
    let Work { depth, outputs, chunk, scale, splits, .. } = task;
    let run = if stepwise { 1 } else { depth };
    let one = from.scaler.wait(1);
    let zero = from.short_zeros.wait(1);
    let zeros = from.zeros.as_mut().map(|buffer| buffer.wait(1));
    for unit in work {
        let key_count = task.key_count(counts, unit / splits);
        let rows = task.rows(key_count, unit % splits);
        if rows.is_empty() {
            continue;
        }
        let query = from.queries.wait(depth);
        for first in rows.step_by(chunk) {
            let count = (rows.end - first).min(chunk);
            let earlier = u32::from(first > rows.start);
            let is_ragged = key_count < 32 * (first + count);
            let mask = from.masks.as_mut().filter(|_| is_ragged).map(|buffer| buffer.wait(1));

            let key = from.keys.wait(chunk * depth);
            let last = clear(&mut regs, &key[(count - 1) * depth..count * depth], &mask, &mut own.cleared);
            let mut score = own.scores.reserve(chunk);
            for i in 0..count {
                for start in Span::new(0, depth).step_by(run) {
                    let dst = regs.acquire();
                    for feature in start..start + run {
                        match &last {
                            Some(last) if i + 1 == count => dst[0].matmul_transposed(&query[feature], &last[feature]),
                            _ => dst[0].matmul_transposed(&query[feature], &key[i * depth + feature]),
                        }
                    }
                    pack_term(dst, start == 0, &mut score[i]);
                }
            }
            if is_ragged {
                let limit = from.limits.wait(1);
                let dst = regs.acquire();
                dst[0].copy(&limit[0]);
                pack_term(dst, false, &mut score[count - 1]);
                limit.pop();
            }
            score.push();
            pop_if_some(last);
            key.pop();

            let score = own.scores.wait(chunk);
            let mut maximum = own.maxima.consumer.wait(earlier);
            let dst = regs.acquire();
            for i in 0..count {
                dst[0].reduce_max_row(&score[i], &one[0]);
            }
            if earlier > 0 {
                dst[1].copy(&maximum[0]);
                dst[0].max(&dst[1]);
            }
            push_short(dst, &mut own.maxima.producer);
            if earlier > 0 {
                let dst = regs.acquire();
                dst[0].copy(&maximum[0]);
                maximum.pop_first(1);
                maximum.grow_to(1);
                dst[1].copy(&maximum[0]);
                dst[0].apply_vector_with(weight, (&dst[1], scale));
                push_short(dst, &mut own.factor.producer);
            }
            maximum.grow_to(1);
            for i in 0..count {
                let dst = regs.acquire();
                dst[0].copy(&score[i]);
                dst[1].add_bcast_col(&zero[0], &maximum[0]);
                dst[0].apply_vector_with(weight, (&dst[1], scale));
                push_short(dst, &mut own.weights.producer);
            }
            // The unused rest of a short step keeps later ones from wrapping. The maximum stays for the next.
            own.weights.reserve(chunk - count).push();
            maximum.truncate(0);
            maximum.pop();
            score.pop();

            let weights = own.weights.wait(chunk);
            let shrink = own.factor.wait(earlier);
            let total = own.totals.consumer.wait(earlier);
            let dst = regs.acquire();
            if earlier > 0 {
                dst[0].mul_bcast_col(&total[0], &shrink[0]);
            }
            for i in 0..count {
                dst[0].reduce_sum_row(&weights[i], &one[0]);
            }
            if splits == 1 && first + count == rows.end {
                dst[0].apply_vector(share_of);
            }
            push_short(dst, &mut own.totals.producer);
            total.pop();

            let value = from.values.wait(chunk * outputs);
            let last = clear(&mut regs, &value[(count - 1) * outputs..count * outputs], &mask, &mut own.cleared);
            let sum = own.sums.consumer.wait(earlier * outputs);
            for column in 0..outputs {
                // Weights span many powers of two, so that their sum of signed values can meet Wormhole's fault. The sums
                // of the positive and of the negative parts never do.
                if let (Some(signed), Some(zeros)) = (&mut own.signed, &zeros) {
                    let mut halves = signed.reserve(2 * chunk);
                    for i in 0..count {
                        let dst = regs.acquire();
                        with_value(&value, &last, (i, count, column, outputs), |tile| {
                            dst[0].add(&zeros[0], tile);
                            dst[1].sub(&zeros[0], tile);
                        });
                        let dst = dst.commit();
                        dst[0].pack_relu(&mut halves[2 * i]);
                        dst[1].pack_relu(&mut halves[2 * i + 1]);
                        dst.release();
                    }
                    halves.push();
                }
                let dst = regs.acquire();
                if let Some(signed) = &mut own.signed {
                    let halves = signed.wait(2 * chunk);
                    for i in 0..2 * count {
                        dst[i % 2].matmul(&weights[i / 2], &halves[i]);
                    }
                    dst[0].sub_slot(&dst[1]);
                    halves.pop();
                } else {
                    for i in 0..count {
                        with_value(&value, &last, (i, count, column, outputs), |tile| dst[0].matmul(&weights[i], tile));
                    }
                }
                if earlier > 0 {
                    dst[2].mul_bcast_col(&sum[column], &shrink[0]);
                    dst[0].add_slot(&dst[2]);
                }
                push_short(dst, &mut own.sums.producer);
            }
            sum.pop();
            pop_if_some(last);
            value.pop();
            shrink.pop();
            weights.pop();
            pop_if_some(mask);
        }
        query.pop();

        let (maximum, total, sum) = (own.maxima.wait(1), own.totals.wait(1), own.sums.wait(outputs));
        if splits > 1 {
            for i in 0..2 {
                let dst = regs.acquire();
                if i == 0 {
                    dst[0].add_bcast_col(&zero[0], &maximum[0]);
                } else {
                    dst[0].add_bcast_col(&zero[0], &total[0]);
                }
                push_short(dst, &mut output);
            }
        }
        for column in 0..outputs {
            let dst = regs.acquire();
            if splits == 1 {
                dst[0].mul_bcast_col(&sum[column], &total[0]);
            } else {
                dst[0].copy(&sum[column]);
            }
            push_short(dst, &mut output);
        }
        maximum.pop();
        total.pop();
        sum.pop();
    }
    one.pop();
    zero.pop();
    pop_if_some(zeros);
}

/// Hands `take` the value tile in row `i` of `count`, and in `column` of `outputs`. The last row may have been cleared.
#[device]
fn with_value<K: Plain>(
    values: &Front<[K]>,
    last: &Option<Waited<'_, K>>,
    (i, count, column, outputs): (u32, u32, u32, u32),
    take: impl Fn(&Front<K>),
) {
    match last {
        Some(last) if i + 1 == count => take(&last[column]),
        _ => take(&values[i * outputs + column]),
    }
}
