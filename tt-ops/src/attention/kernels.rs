//! The kernels of attention. A piece of work is one row of tiles of one head's queries.

#[tt_kernel::program(buffers(
    queries = 2 * features.div_ceil(32),
    keys = 2 * chunk * features.div_ceil(32),
    values = 2 * chunk * outputs,
    masks = 2,
    limits = 2,
    scaler = 1,
    scores = chunk,
    weights = chunk,
    maxima = 1,
    former = 2,
    factor = 1,
    totals = 2,
    sums = 2 * outputs,
    output = 2
))]
#[requires(chunk > 0, features > 0, outputs > 0, lengths.0 > 0, lengths.1 > 0, !lengths.2 || lengths.0 <= lengths.1)]
pub(super) mod attention {
    use tt_kernel::prelude::*;

    use crate::helpers::{add_product, fill_row_from, push_padded_row, push_scaler, push_slot, spread, write_tiles};
    use crate::view::{Walk, position};

    /// The least that a mask makes of a score. It lies above a hidden key's minus infinity, so that those have no weight
    /// even where the mask covers all the others.
    const MASKED: f32 = -1e38;

    /// How many keys query number `row` of a piece of work sees.
    #[device]
    fn visible(item: u32, row: u32, (queries, keys, causal): (u32, u32, bool)) -> u32 {
        if causal { (item % queries.div_ceil(32) * 32 + row + 1 + keys - queries).min(keys) } else { keys }
    }

    /// Pushes `count` tiles of `x` in a block of `block`, so that a short block cannot make a later one wrap.
    #[device]
    fn push_block<F: Format>(noc: Noc0, x: Input<F>, first: u32, count: u32, block: u32, to: &mut Producer<F>) {
        let mut tiles = to.reserve(block);
        for i in 0..count {
            noc.read(x.page(first + i), &mut tiles[i]);
        }
        noc.read_barrier();
        tiles.push();
    }

    /// Pushes the unused rest of a short block, for the same reason.
    #[device]
    fn skip(to: &mut Producer<F32>, count: u32) {
        to.reserve(count).push();
    }

    #[reader]
    fn read<Q: Plain<Value = f32>, K: Format, V: Format, M: Plain>(
        noc: Noc0,
        q: Input<Q>,
        k: Input<K>,
        v: Input<V>,
        m: Input<M>,
        work: Span,
        lengths: (u32, u32, bool),
        features: u32,
        outputs: u32,
        chunk: u32,
        group: u32,
        capacity: u32,
        masked: bool,
        mask_tiles: Walk,
        mask_spread: (bool, bool),
        mut queries: Producer<Q>,
        mut keys: Producer<K>,
        mut values: Producer<V>,
        mut masks: Producer<M>,
        mut limits: Producer<Bf16>,
    ) {
        let depth = features.div_ceil(32);
        for item in work {
            push_padded_row(noc, q, item, features, 0.0, &mut queries);
            let head = item / lengths.0.div_ceil(32) / group * capacity;
            let end = visible(item, 31, lengths).div_ceil(32);
            for first in Span::new(0, end).step_by(chunk) {
                let count = (end - first).min(chunk);
                push_block(noc, k, (head + first) * depth, count * depth, chunk * depth, &mut keys);
                for tile in first..first + count {
                    if masked {
                        let mut mask = masks.reserve(1);
                        noc.read(m.page(position(&mask_tiles, item * lengths.1.div_ceil(32) + tile)), &mut mask[0]);
                        noc.read_barrier();
                        spread(noc, &mut mask[0], mask_spread);
                        mask.push();
                    }
                    // Hidden keys are capped, not added to, because the padding behind them may hold anything.
                    if visible(item, 0, lengths) < 32 * (tile + 1) {
                        let mut limit = limits.reserve(1);
                        noc.fill(&mut limit[0], f32::INFINITY);
                        for row in 0..32 {
                            let seen = visible(item, row, lengths).saturating_sub(32 * tile).min(32);
                            fill_row_from(noc, &mut limit[0], row, seen, f32::NEG_INFINITY);
                        }
                        limit.push();
                    }
                }
                push_block(noc, v, (head + first) * outputs, count * outputs, chunk * outputs, &mut values);
            }
        }
    }

    /// For each query it keeps the greatest score so far, and the `totals` of the weights and the weighted `sums` of
    /// the values relative to that. When the maximum rises, both shrink by a `factor`.
    #[compute]
    fn attend<Q: Plain<Value = f32>, K: Format, V: Format, M: Plain, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        lengths: (u32, u32, bool),
        features: u32,
        outputs: u32,
        chunk: u32,
        masked: bool,
        scale: f32,
        stepwise: bool,
        mut queries: Consumer<Q>,
        mut keys: Consumer<K>,
        mut values: Consumer<V>,
        mut masks: Consumer<M>,
        mut limits: Consumer<Bf16>,
        mut scaler: Consumer<F32>,
        mut scores: Local<F32>,
        mut weights: Local<F32>,
        mut maxima: Local<F32>,
        mut former: Local<F32>,
        mut factor: Local<F32>,
        mut totals: Local<F32>,
        mut sums: Local<F32>,
        mut output: Producer<Y>,
    ) {
        let (depth, ones) = (features.div_ceil(32), scaler.wait(1));
        for item in work {
            let query = queries.wait(depth);
            let end = visible(item, 31, lengths).div_ceil(32);
            for first in Span::new(0, end).step_by(chunk) {
                let (count, earlier) = ((end - first).min(chunk), u32::from(first > 0));

                let key = keys.wait(chunk * depth);
                for i in 0..count {
                    let dst = regs.acquire();
                    for feature in 0..depth {
                        let apart = stepwise && feature > 0;
                        add_product::<Q, K, true>(&dst, &query[feature], &key[i * depth + feature], apart);
                    }
                    dst[0].mul_scalar(scale);
                    if masked {
                        let mask = masks.wait(1);
                        dst[1].copy(&mask[0]);
                        dst[0].add_slot(&dst[1]);
                        dst[1].fill(MASKED);
                        dst[0].max(&dst[1]);
                        mask.pop();
                    }
                    if visible(item, 0, lengths) < 32 * (first + i + 1) {
                        let limit = limits.wait(1);
                        dst[2].copy(&limit[0]);
                        dst[0].min(&dst[2]);
                        limit.pop();
                    }
                    push_slot(dst, &mut scores.producer);
                }
                key.pop();
                skip(&mut scores.producer, chunk - count);

                let (score, old) = (scores.wait(chunk), former.consumer.wait(earlier));
                let dst = regs.acquire();
                for i in 0..count {
                    dst[0].reduce_max_row(&score[i], &ones[0]);
                }
                if first > 0 {
                    dst[1].copy(&old[0]);
                    dst[0].max(&dst[1]);
                }
                let dst = dst.commit();
                let (mut now, mut next) = (maxima.reserve(1), former.producer.reserve(u32::from(first + count < end)));
                dst[0].pack(&mut now[0]);
                if first + count < end {
                    dst[0].pack(&mut next[0]);
                }
                dst.release();
                now.push();
                next.push();

                let maximum = maxima.wait(1);
                if first > 0 {
                    let dst = regs.acquire();
                    dst[0].sub(&old[0], &maximum[0]);
                    dst[0].exp();
                    push_slot(dst, &mut factor.producer);
                }
                for i in 0..count {
                    let dst = regs.acquire();
                    dst[0].sub_bcast_col(&score[i], &maximum[0]);
                    dst[0].exp();
                    push_slot(dst, &mut weights.producer);
                }
                skip(&mut weights.producer, chunk - count);
                score.pop();
                old.pop();
                maximum.pop();

                let (weight, shrink) = (weights.wait(chunk), factor.wait(earlier));
                let total = totals.consumer.wait(earlier);
                let dst = regs.acquire();
                if first > 0 {
                    dst[0].mul_bcast_col(&total[0], &shrink[0]);
                }
                for i in 0..count {
                    dst[0].reduce_sum_row(&weight[i], &ones[0]);
                }
                if first + count == end {
                    dst[0].recip();
                }
                push_slot(dst, &mut totals.producer);
                total.pop();

                let (value, sum) = (values.wait(chunk * outputs), sums.consumer.wait(earlier * outputs));
                for column in 0..outputs {
                    let dst = regs.acquire();
                    if first > 0 {
                        dst[0].mul_bcast_col(&sum[column], &shrink[0]);
                    }
                    for i in 0..count {
                        let apart = stepwise && first + i > 0;
                        add_product::<F32, V, false>(&dst, &weight[i], &value[i * outputs + column], apart);
                    }
                    push_slot(dst, &mut sums.producer);
                }
                weight.pop();
                sum.pop();
                value.pop();
                shrink.pop();
            }
            query.pop();

            let (sum, reciprocal) = (sums.wait(outputs), totals.wait(1));
            for column in 0..outputs {
                let dst = regs.acquire();
                dst[0].mul_bcast_col(&sum[column], &reciprocal[0]);
                push_slot(dst, &mut output);
            }
            sum.pop();
            reciprocal.pop();
        }
        ones.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        outputs: u32,
        mut scaler: Producer<F32>,
        mut output: Consumer<Y>,
    ) {
        push_scaler(noc, &mut scaler, 32);
        write_tiles(noc, &mut output, y, work.start * outputs, work.len() * outputs);
    }
}
