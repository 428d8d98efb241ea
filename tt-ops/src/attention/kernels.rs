//! The kernels of attention.
//!
//! An *item* is one row of tiles of one head's queries. A *job* is one item for each core of a *team*: neighbours in a
//! row of cores, whose items all need the same keys and values. The first of them reads those, and multicasts them.

#[tt_kernel::program(buffers(
    queries = 2 * depth,
    keys = 2 * chunk * depth,
    values = 2 * chunk * outputs,
    masks = if m.is_some() { 2 } else { 0 },
    limits = 2,
    scaler = 1,
    zeros = 1,
    scores = chunk,
    weights = chunk,
    signed = if stepwise { 2 * chunk } else { 0 },
    maxima = parts,
    rest = 1,
    former = 2,
    factor = 1,
    totals = 2,
    sums = 2 * outputs,
    entries(depth = 1, width = table.map_or(1, |table| table.page_width())),
    output = 2
), tensors(
    paging.heads > 0 && k.shape().0.is_multiple_of(paging.heads) && head_count.is_multiple_of(paging.heads),
    q.shape().0 == group * head_count && k.shape().2 == q.shape().2,
    table.is_some() || k.shape().0 >= paging.first_sequence * paging.heads + head_count && key_count <= k.shape().1,
    table.is_none_or(|table| table.pages() >= paging.first_sequence + head_count / paging.heads),
    table.is_none_or(|table| k.shape().1.is_multiple_of(32) && key_count <= k.shape().1 * table.page_width()),
    v.shape().0 == k.shape().0 && v.shape().1 == k.shape().1,
    y.shape() == (q.shape().0, q.shape().1, v.shape().2),
    query_count == q.shape().1,
    m.is_none_or(|m| mask_repeat.is_some_and(|it| it.suits(m.shape(), (q.shape().0, query_count, key_count))))
))]
#[requires(grid == launch, team > 0, grid.width().is_multiple_of(team), member == core.x % team)]
#[requires(group > 0, head_count > 0)]
#[requires(chunk > 0, parts > 0, WIDE || parts == 1, m.is_some() == mask_repeat.is_some())]
#[requires(depth == q.page_columns(), depth == k.page_columns(), outputs == v.page_columns())]
#[requires(query_count > 0, key_count > 0, !causal || query_count <= key_count)]
pub(super) mod attention {
    use tt_kernel::prelude::*;

    use crate::attention::maximum::{push_exact_maximum, spread_maximum};
    use crate::attention::pages::{Lookup, Paging};
    use crate::binary::Repeat;
    use crate::helpers::{
        add_to_sum, fill_row_from, load, push_padded_row, push_scaler, push_slot, push_zeros, spread, write_tiles,
    };
    use crate::shared::Sink;

    /// The least maximum. It is finite, so that subtracting it leaves a hidden key at minus infinity, and an operand
    /// register holds it exactly.
    const LEAST_MAXIMUM: f32 = f32::from_bits(0xFF7F_E000);

    #[device]
    struct Task {
        grid: Cores,
        /// The cores in a team.
        team: u32,
        #[per_core]
        member: u32,
        /// The heads of `k` and `v` in all sequences, and how many heads of `q` share each.
        head_count: u32,
        group: u32,
        query_count: u32,
        key_count: u32,
        causal: bool,
        /// The tiles in a row of queries or keys, and in a row of values.
        depth: u32,
        outputs: u32,
        /// The rows of tiles of keys in one step.
        chunk: u32,
        parts: u32,
        scale: f32,
        stepwise: bool,
    }

    #[device]
    struct Sources<Q, K, V> {
        q: Input<Q>,
        k: Input<K>,
        v: Input<V>,
        queries: Producer<Q>,
        keys: Producer<K>,
        values: Producer<V>,
    }

    #[device]
    struct Buffers<Q, K, V, M> {
        queries: Consumer<Q>,
        keys: Consumer<K>,
        values: Consumer<V>,
        masks: Option<Consumer<M>>,
        limits: Consumer<Bf16>,
        scaler: Consumer<F32>,
        zeros: Consumer<Bf16>,
        scores: Local<F32>,
        weights: Local<F32>,
        signed: Option<Local<F32>>,
        maxima: Local<F32>,
        rest: Local<F32>,
        former: Local<F32>,
        factor: Local<F32>,
        totals: Local<F32>,
        sums: Local<F32>,
    }

    #[device]
    impl Task {
        /// How many keys query number `row` of a piece of work sees.
        fn visible(&self, item: u32, row: u32) -> u32 {
            let (queries, keys) = (self.query_count, self.key_count);
            if self.causal { (item % queries.div_ceil(32) * 32 + row + 1 + keys - queries).min(keys) } else { keys }
        }

        fn teams(&self) -> u32 {
            self.grid.len() / self.team
        }

        fn items_per_head(&self) -> u32 {
            self.group * self.query_count.div_ceil(32)
        }

        /// Of these jobs, a core's team takes one in every [`teams`](Self::teams).
        fn jobs(&self, core: Core) -> Span {
            let count = self.items_per_head().div_ceil(self.team) * self.head_count;
            Span::new(count.min((core.y * self.grid.width() + core.x) / self.team), count)
        }

        /// The item of a team's `member`, if it has one. The latest queries come first, since they may see more keys.
        fn item(&self, job: u32, member: u32) -> Option<u32> {
            let index = job / self.head_count * self.team + member;
            let rows = self.query_count.div_ceil(32);
            let head = job % self.head_count * self.group + index % self.group;
            (index < self.items_per_head()).then(|| (head + 1) * rows - 1 - index / self.group)
        }

        /// The rows of tiles of keys that a member needs. The first needs the most.
        fn key_rows(&self, job: u32, member: u32) -> u32 {
            self.item(job, member).map_or(0, |item| self.visible(item, 31).div_ceil(32))
        }
    }

    #[device]
    struct Handshake {
        ready: Semaphore,
        sent: Semaphore,
    }

    /// Pushes some rows of tiles of one head on all cores of a team. It is a whole chunk, so that a short block cannot
    /// make a later one wrap.
    #[device]
    fn push_block<F: Plain>(
        (noc, task, lookup): (Noc0, &Task, &Lookup),
        handshake: &Handshake,
        x: Input<F>,
        (head, rows): (u32, Span),
        to: &mut Producer<F>,
    ) {
        let here = noc.here();
        let first = here.x - task.member;
        let mut tiles = to.reserve(task.chunk * x.page_columns());
        if task.member > 0 {
            receive_block(noc, &tiles, noc.locate(Core::new(first, here.y)), handshake.ready, handshake.sent);
        } else {
            lookup.read(noc, x, (head, rows), task.key_count, &mut tiles);
            if task.team > 1 {
                let team = noc.cover(Cores::row(here.y, first..first + task.team));
                handshake.ready.wait_eq(team.others());
                handshake.ready.set(0);
                noc.multicast_linked(&tiles[..rows.len() * x.page_columns()], team);
                noc.multicast_set(handshake.sent, team, 1);
                noc.flush();
            }
        }
        tiles.push();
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

    #[device]
    struct Hiding {
        mask_repeat: Option<Repeat>,
        limits: Producer<Bf16>,
    }

    #[reader]
    fn read<Q: Plain<Value = f32>, K: Plain, V: Plain, M: Plain<Value = f32>>(
        noc: Noc0,
        task: Task,
        mut from: Sources<Q, K, V>,
        m: Option<Input<M>>,
        mut masks: Option<Producer<M>>,
        mut lookup: Lookup,
        handshake: Handshake,
        Hiding { mask_repeat, mut limits }: Hiding,
    ) {
        let member = task.member;
        for job in task.jobs(noc.here()).step_by(task.teams()) {
            let own = task.item(job, member);
            if let Some(item) = own {
                push_padded_row(noc, from.q, item, 0.0, &mut from.queries);
            }
            let head = job % task.head_count;
            lookup.open(noc, head);
            let end = task.key_rows(job, 0);
            for first in Span::new(0, end).step_by(task.chunk) {
                let rows = Span::new(first, end.min(first + task.chunk));
                push_block((noc, &task, &lookup), &handshake, from.k, (head, rows), &mut from.keys);
                for tile in first..rows.end.min(task.key_rows(job, member)) {
                    let item = own.expect("only an item needs keys");
                    if let Some(m) = m
                        && let Some(repeat) = &mask_repeat
                        && let Some(masks) = &mut masks
                    {
                        let mut mask = masks.reserve(1);
                        let page = repeat.tiles.position(item * task.key_count.div_ceil(32) + tile);
                        noc.read(m.page(page), &mut mask[0]);
                        noc.read_barrier();
                        spread(noc, &mut mask[0], repeat.spread);
                        fill_padding(noc, &mut mask[0], (32, (task.key_count - 32 * tile).min(32)), 0.0);
                        mask.push();
                    }
                    // Hidden keys are capped, not added to, because a mask may have made their scores infinite.
                    if task.visible(item, 0) < 32 * (tile + 1) {
                        let mut limit = limits.reserve(1);
                        noc.fill(&mut limit[0], f32::INFINITY);
                        for row in 0..32 {
                            let seen = task.visible(item, row).saturating_sub(32 * tile).min(32);
                            fill_row_from(noc, &mut limit[0], row, seen, f32::NEG_INFINITY);
                        }
                        limit.push();
                    }
                }
                push_block((noc, &task, &lookup), &handshake, from.v, (head, rows), &mut from.values);
            }
        }
        noc.write_barrier();
        noc.atomic_barrier();
    }

    /// For each query it keeps the greatest score so far, and the `totals` of the weights and the weighted `sums` of
    /// the values relative to that. When the maximum rises, both shrink by a `factor`.
    ///
    /// `WIDE` scores are shifted by a maximum that has all the bits of an `f32`, in several `parts`.
    #[compute]
    fn attend<Q: Format, K: Format, V: Format, M: Format, Y: Format, const WIDE: bool, const MASK_WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        task: Task,
        mut buffers: Buffers<Q, K, V, M>,
        mut output: Producer<Y>,
    ) {
        let Task { member, depth, outputs, chunk, parts, scale, stepwise, .. } = task;
        let ones = buffers.scaler.wait(1);
        let zero = buffers.zeros.wait(1);
        for job in task.jobs(regs.here()).step_by(task.teams()) {
            let end = task.key_rows(job, member);
            let own = task.item(job, member);
            let query = buffers.queries.wait(if own.is_some() { depth } else { 0 });
            for first in Span::new(0, end).step_by(chunk) {
                let item = own.expect("only an item needs keys");
                let (count, earlier) = ((end - first).min(chunk), u32::from(first > 0));

                let key = buffers.keys.wait(chunk * depth);
                let mut score = buffers.scores.reserve(chunk);
                for i in 0..count {
                    let dst = regs.acquire();
                    for feature in 0..depth {
                        let apart = stepwise && feature > 0;
                        add_to_sum(&dst, apart, |sum| {
                            sum.matmul_transposed(&query[feature], &key[i * depth + feature])
                        });
                    }
                    dst[0].mul_scalar(scale);
                    if let Some(buffer) = &mut buffers.masks {
                        let mask = buffer.wait(1);
                        load::<M, MASK_WIDE>(&dst[1], &mask[0]);
                        dst[0].add_slot(&dst[1]);
                        mask.pop();
                    }
                    if task.visible(item, 0) < 32 * (first + i + 1) {
                        let limit = buffers.limits.wait(1);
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

                let (score, old) = (buffers.scores.wait(chunk), buffers.former.consumer.wait(earlier));
                let goes_on = first + count < end;
                if WIDE {
                    let (seen, constants) = ((&score[..count], &old[..]), (&ones[0], &zero[0]));
                    push_exact_maximum(&mut regs, seen, constants, parts, &mut buffers.rest, &mut buffers.maxima);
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
                    let mut now = buffers.maxima.reserve(1);
                    let mut next = buffers.former.producer.reserve(u32::from(goes_on));
                    dst[0].pack(&mut now[0]);
                    if goes_on {
                        dst[0].pack(&mut next[0]);
                    }
                    dst.release();
                    now.push();
                    next.push();
                }

                let maximum = buffers.maxima.wait(parts);
                if WIDE && goes_on {
                    let dst = regs.acquire();
                    spread_maximum(&dst[0], &dst[2], &maximum[..], &zero[0]);
                    push_slot(dst, &mut buffers.former.producer);
                }
                if first > 0 {
                    let dst = regs.acquire();
                    load::<F32, WIDE>(&dst[0], &old[0]);
                    if WIDE {
                        spread_maximum(&dst[1], &dst[2], &maximum[..], &zero[0]);
                    } else {
                        dst[1].copy(&maximum[0]);
                    }
                    dst[0].sub_slot(&dst[1]);
                    dst[0].exp();
                    push_slot(dst, &mut buffers.factor.producer);
                }
                for i in 0..count {
                    // The vector unit subtracts, since a score may be minus infinity.
                    let dst = regs.acquire();
                    load::<F32, WIDE>(&dst[0], &score[i]);
                    spread_maximum(&dst[1], &dst[2], &maximum[..], &zero[0]);
                    dst[0].sub_slot(&dst[1]);
                    dst[0].exp();
                    push_slot(dst, &mut buffers.weights.producer);
                }
                // The unused rest of a short block keeps later ones from wrapping.
                buffers.weights.reserve(chunk - count).push();
                score.pop();
                old.pop();
                maximum.pop();

                let (weight, shrink) = (buffers.weights.wait(chunk), buffers.factor.wait(earlier));
                let total = buffers.totals.consumer.wait(earlier);
                let dst = regs.acquire();
                if first > 0 {
                    dst[0].mul_bcast_col(&total[0], &shrink[0]);
                }
                for i in 0..count {
                    dst[0].reduce_sum_row(&weight[i], &ones[0]);
                }
                push_slot(dst, &mut buffers.totals.producer);
                total.pop();

                let value = buffers.values.wait(chunk * outputs);
                let sum = buffers.sums.consumer.wait(earlier * outputs);
                for column in 0..outputs {
                    if let Some(buffer) = &mut buffers.signed {
                        let mut halves = buffer.reserve(2 * chunk);
                        for i in 0..count {
                            split_signs(regs.acquire(), &value[i * outputs + column], &zero[0], &mut halves[2 * i..]);
                        }
                        halves.push();
                        let halves = buffer.wait(2 * chunk);
                        let dst = regs.acquire();
                        for i in 0..2 * count {
                            dst[i % 2].matmul(&weight[i / 2], &halves[i]);
                        }
                        dst[0].sub_slot(&dst[1]);
                        if first > 0 {
                            dst[2].mul_bcast_col(&sum[column], &shrink[0]);
                            dst[0].add_slot(&dst[2]);
                        }
                        push_slot(dst, &mut buffers.sums.producer);
                        halves.pop();
                    } else {
                        let dst = regs.acquire();
                        if first > 0 {
                            dst[0].mul_bcast_col(&sum[column], &shrink[0]);
                        }
                        for i in 0..count {
                            dst[0].matmul(&weight[i], &value[i * outputs + column]);
                        }
                        push_slot(dst, &mut buffers.sums.producer);
                    }
                }
                weight.pop();
                sum.pop();
                value.pop();
                shrink.pop();
            }
            query.pop();
            // Others of the team see more keys.
            for _ in end.div_ceil(chunk)..task.key_rows(job, 0).div_ceil(chunk) {
                buffers.keys.wait(chunk * depth).pop();
                buffers.values.wait(chunk * outputs).pop();
            }
            if own.is_none() {
                continue;
            }

            // A query that sees no key has a total of 0, and gets NaN.
            let sum = buffers.sums.wait(outputs);
            let total = buffers.totals.wait(1);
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
    fn write<Y: Format>(mut sink: Sink<Y>, task: Task, mut scaler: Producer<F32>, mut zeros: Producer<Bf16>) {
        push_scaler(sink.noc, &mut scaler, 32);
        push_zeros(sink.noc, &mut zeros);
        for job in task.jobs(sink.noc.here()).step_by(task.teams()) {
            if let Some(item) = task.item(job, task.member) {
                write_tiles(sink.noc, &mut sink.output, sink.y, item * task.outputs, task.outputs);
            }
        }
    }
}
