//! The kernels of attention. A piece of work is one row of tiles of one head's queries.

#[tt_kernel::program(buffers(
    queries = 2 * features.div_ceil(32),
    keys = 2 * chunk * features.div_ceil(32),
    values = 2 * chunk * outputs,
    masks = 2,
    limits = 2,
    scaler = 1,
    zeros = 1,
    scores = chunk,
    weights = chunk,
    signed = if stepwise { 2 * chunk } else { 1 },
    maxima = parts,
    rest = 1,
    former = 2,
    factor = 1,
    totals = 2,
    sums = 2 * outputs,
    output = 2
))]
#[requires(chunk > 0, parts > 0, features > 0, outputs > 0)]
#[requires(lengths.0 > 0, lengths.1 > 0, !lengths.2 || lengths.0 <= lengths.1)]
pub(super) mod attention {
    use tt_kernel::prelude::*;

    use crate::helpers::{
        add_product, fill_row_from, load, push_padded_row, push_scaler, push_slot, push_zeros, spread, write_tiles,
        zero_rows_from,
    };
    use crate::view::{Walk, position};

    /// The least maximum. It is finite, so that subtracting it leaves a hidden key at minus infinity, and an operand
    /// register holds it exactly.
    const LEAST_MAXIMUM: f32 = f32::from_bits(0xFF7F_E000);

    /// How many keys query number `row` of a piece of work sees.
    #[device]
    fn visible(item: u32, row: u32, (queries, keys, causal): (u32, u32, bool)) -> u32 {
        if causal { (item % queries.div_ceil(32) * 32 + row + 1 + keys - queries).min(keys) } else { keys }
    }

    /// Pushes `count` rows of `width` tiles of `x` in a block of `chunk` rows, so that a short block cannot make a later
    /// one wrap. The first `keys` rows of elements are in use. The others may hold anything, and become zeros.
    #[device]
    fn push_block<F: Plain>(
        noc: Noc0,
        x: Input<F>,
        first: u32,
        (count, width): (u32, u32),
        chunk: u32,
        keys: u32,
        to: &mut Producer<F>,
    ) {
        let mut tiles = to.reserve(chunk * width);
        for i in 0..count * width {
            noc.read(x.page(first * width + i), &mut tiles[i]);
        }
        noc.read_barrier();
        if keys < 32 * count {
            for i in (count - 1) * width..count * width {
                zero_rows_from(noc, &mut tiles[i], keys % 32);
            }
            noc.read_barrier();
        }
        tiles.push();
    }

    /// Leaves each row's maximum, which is the sum of `parts`, in all its columns of the second slot.
    #[device]
    fn spread_maximum(dst: &Dst<'_>, parts: &Front<[F32]>, zero: &Front<Bf16>) {
        dst[1].add_bcast_col(zero, &parts[0]);
        for i in 1..parts.len() {
            dst[2].add_bcast_col(zero, &parts[i]);
            dst[1].add_slot(&dst[2]);
        }
    }

    /// Pushes each row's greatest score, or its `former` maximum if that is greater, in `parts` that add up to it.
    /// A reduction keeps 11 of an `f32`'s 24 bits, so each round takes the maximum of what the earlier ones left.
    #[device]
    fn push_exact_maximum(
        regs: &mut DstRegs<Acc32>,
        (scores, former): (&Front<[F32]>, &Front<[F32]>),
        (ones, zero): (&Front<F32>, &Front<Bf16>),
        parts: u32,
        rest: &mut Local<F32>,
        maxima: &mut Local<F32>,
    ) {
        for part in 0..parts {
            let mut known = maxima.consumer.wait(part);
            let dst = regs.acquire();
            dst[0].fill(f32::MIN);
            for i in 0..scores.len() {
                dst[1].copy_direct(&scores[i]);
                dst[0].max(&dst[1]);
            }
            for i in 0..former.len() {
                dst[1].copy_direct(&former[i]);
                dst[0].max(&dst[1]);
            }
            if part > 0 {
                spread_maximum(&dst, &known[..], zero);
                dst[0].sub_slot(&dst[1]);
            }
            push_slot(dst, &mut rest.producer);
            known.truncate(0);
            known.pop();

            let left = rest.wait(1);
            let dst = regs.acquire();
            dst[0].reduce_max_row(&left[0], ones);
            push_slot(dst, &mut maxima.producer);
            left.pop();
        }
    }

    /// Pushes the unused rest of a short block, for the same reason.
    #[device]
    fn skip(to: &mut Producer<F32>, count: u32) {
        to.reserve(count).push();
    }

    /// Packs `max(x, 0)` and `max(-x, 0)`. Weights span many powers of two, so that their sum of signed values often
    /// meets Wormhole's fault. A sum of either part never does, since it is never negative.
    #[device]
    fn split_signs<F: Format>(dst: Dst<'_>, x: &Front<F>, zero: &Front<Bf16>, parts: &mut Back<[F32]>) {
        dst[0].add(zero, x);
        dst[1].sub(zero, x);
        let dst = dst.commit();
        dst[0].pack_relu(&mut parts[0]);
        dst[1].pack_relu(&mut parts[1]);
        dst.release();
    }

    #[reader]
    fn read<Q: Plain<Value = f32>, K: Plain, V: Plain, M: Plain<Value = f32>>(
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
                let keys_left = lengths.1 - 32 * first;
                push_block(noc, k, head + first, (count, depth), chunk, keys_left, &mut keys);
                for tile in first..first + count {
                    if masked {
                        let mut mask = masks.reserve(1);
                        noc.read(m.page(position(&mask_tiles, item * lengths.1.div_ceil(32) + tile)), &mut mask[0]);
                        noc.read_barrier();
                        spread(noc, &mut mask[0], mask_spread);
                        fill_padding(noc, &mut mask[0], (32, (lengths.1 - 32 * tile).min(32)), 0.0);
                        mask.push();
                    }
                    // Hidden keys are capped, not added to, because a mask may have made their scores infinite.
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
                push_block(noc, v, head + first, (count, outputs), chunk, keys_left, &mut values);
            }
        }
    }

    /// For each query it keeps the greatest score so far, and the `totals` of the weights and the weighted `sums` of
    /// the values relative to that. When the maximum rises, both shrink by a `factor`.
    ///
    /// `WIDE` scores are shifted by a maximum that has all the bits of an `f32`, in several `parts`.
    #[compute]
    fn attend<
        Q: Plain<Value = f32>,
        K: Plain,
        V: Plain,
        M: Plain<Value = f32>,
        Y: Format,
        const WIDE: bool,
        const MASK_WIDE: bool,
    >(
        mut regs: DstRegs<Acc32>,
        work: Span,
        lengths: (u32, u32, bool),
        features: u32,
        outputs: u32,
        chunk: u32,
        parts: u32,
        masked: bool,
        scale: f32,
        stepwise: bool,
        mut queries: Consumer<Q>,
        mut keys: Consumer<K>,
        mut values: Consumer<V>,
        mut masks: Consumer<M>,
        mut limits: Consumer<Bf16>,
        mut scaler: Consumer<F32>,
        mut zeros: Consumer<Bf16>,
        mut scores: Local<F32>,
        mut weights: Local<F32>,
        mut signed: Local<F32>,
        mut maxima: Local<F32>,
        mut rest: Local<F32>,
        mut former: Local<F32>,
        mut factor: Local<F32>,
        mut totals: Local<F32>,
        mut sums: Local<F32>,
        mut output: Producer<Y>,
    ) {
        let depth = features.div_ceil(32);
        let ones = scaler.wait(1);
        let zero = zeros.wait(1);
        for item in work {
            let query = queries.wait(depth);
            let end = visible(item, 31, lengths).div_ceil(32);
            for first in Span::new(0, end).step_by(chunk) {
                let (count, earlier) = ((end - first).min(chunk), u32::from(first > 0));

                let key = keys.wait(chunk * depth);
                let mut score = scores.reserve(chunk);
                for i in 0..count {
                    let dst = regs.acquire();
                    for feature in 0..depth {
                        let apart = stepwise && feature > 0;
                        add_product::<Q, K, true>(&dst, &query[feature], &key[i * depth + feature], apart);
                    }
                    dst[0].mul_scalar(scale);
                    if masked {
                        let mask = masks.wait(1);
                        load::<M, MASK_WIDE>(&dst[1], &mask[0]);
                        dst[0].add_slot(&dst[1]);
                        mask.pop();
                    }
                    if visible(item, 0, lengths) < 32 * (first + i + 1) {
                        let limit = limits.wait(1);
                        dst[2].copy(&limit[0]);
                        dst[0].min(&dst[2]);
                        limit.pop();
                    }
                    let dst = dst.commit();
                    dst[0].pack(&mut score[i]);
                    dst.release();
                }
                key.pop();
                score.push();

                let (score, old) = (scores.wait(chunk), former.consumer.wait(earlier));
                let goes_on = first + count < end;
                if WIDE {
                    let (seen, constants) = ((&score[..count], &old[..]), (&ones[0], &zero[0]));
                    push_exact_maximum(&mut regs, seen, constants, parts, &mut rest, &mut maxima);
                } else {
                    let dst = regs.acquire();
                    for i in 0..count {
                        dst[0].reduce_max_row(&score[i], &ones[0]);
                    }
                    if first > 0 {
                        dst[1].copy(&old[0]);
                    } else {
                        dst[1].fill(LEAST_MAXIMUM);
                    }
                    dst[0].max(&dst[1]);
                    let dst = dst.commit();
                    let (mut now, mut next) = (maxima.reserve(1), former.producer.reserve(u32::from(goes_on)));
                    dst[0].pack(&mut now[0]);
                    if goes_on {
                        dst[0].pack(&mut next[0]);
                    }
                    dst.release();
                    now.push();
                    next.push();
                }

                let maximum = maxima.wait(parts);
                if WIDE && goes_on {
                    let dst = regs.acquire();
                    spread_maximum(&dst, &maximum[..], &zero[0]);
                    let dst = dst.commit();
                    let mut next = former.producer.reserve(1);
                    dst[1].pack(&mut next[0]);
                    dst.release();
                    next.push();
                }
                if first > 0 {
                    let dst = regs.acquire();
                    load::<F32, WIDE>(&dst[0], &old[0]);
                    if WIDE {
                        spread_maximum(&dst, &maximum[..], &zero[0]);
                    } else {
                        dst[1].copy(&maximum[0]);
                    }
                    dst[0].sub_slot(&dst[1]);
                    dst[0].exp();
                    push_slot(dst, &mut factor.producer);
                }
                for i in 0..count {
                    // The vector unit subtracts, since a score may be minus infinity.
                    let dst = regs.acquire();
                    load::<F32, WIDE>(&dst[0], &score[i]);
                    spread_maximum(&dst, &maximum[..], &zero[0]);
                    dst[0].sub_slot(&dst[1]);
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
                push_slot(dst, &mut totals.producer);
                total.pop();

                let (value, sum) = (values.wait(chunk * outputs), sums.consumer.wait(earlier * outputs));
                for column in 0..outputs {
                    if stepwise {
                        let mut halves = signed.reserve(2 * chunk);
                        for i in 0..count {
                            split_signs(regs.acquire(), &value[i * outputs + column], &zero[0], &mut halves[2 * i..]);
                        }
                        halves.push();
                    }
                    let halves = signed.wait(if stepwise { 2 * chunk } else { 0 });
                    let dst = regs.acquire();
                    if stepwise {
                        for i in 0..2 * count {
                            dst[i % 2].matmul(&weight[i / 2], &halves[i]);
                        }
                        dst[0].sub_slot(&dst[1]);
                        if first > 0 {
                            dst[2].mul_bcast_col(&sum[column], &shrink[0]);
                            dst[0].add_slot(&dst[2]);
                        }
                    } else {
                        if first > 0 {
                            dst[0].mul_bcast_col(&sum[column], &shrink[0]);
                        }
                        for i in 0..count {
                            dst[0].matmul(&weight[i], &value[i * outputs + column]);
                        }
                    }
                    push_slot(dst, &mut sums.producer);
                    halves.pop();
                }
                weight.pop();
                sum.pop();
                value.pop();
                shrink.pop();
            }
            query.pop();

            // A query that sees no key has a total of 0, and gets NaN.
            let sum = sums.wait(outputs);
            let total = totals.wait(1);
            for column in 0..outputs {
                let dst = regs.acquire();
                dst[0].copy(&sum[column]);
                dst[1].add_bcast_col(&zero[0], &total[0]);
                dst[0].div_slot(&dst[1]);
                push_slot(dst, &mut output);
            }
            sum.pop();
            total.pop();
        }
        ones.pop();
        zero.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        outputs: u32,
        mut scaler: Producer<F32>,
        mut zeros: Producer<Bf16>,
        mut output: Consumer<Y>,
    ) {
        push_scaler(noc, &mut scaler, 32);
        push_zeros(noc, &mut zeros);
        write_tiles(noc, &mut output, y, work.start * outputs, work.len() * outputs);
    }
}
