//! Four tile programs. None names a core, a buffer or a block size.

use tt_ops::DataFormat::{Bf16, F32};
use tt_ops::tile::{Axis, Reduction, TileBuilder, TileProgram};
use tt_ops::{Binary, Result, Unary};

/// `a * b`, for `[rows, inner]` and `[inner, columns]`.
pub fn gemm([rows, inner, columns]: [usize; 3]) -> Result<TileProgram> {
    let i = Axis::parallel("i", rows);
    let j = Axis::parallel("j", columns);
    let k = Axis::sequential("k", inner);

    let p = TileBuilder::new("gemm");
    let a = p.load("a", Bf16, [i, k]);
    let b = p.load("b", Bf16, [k, j]);
    p.store("y", Bf16, [i, j], a.matmul(b).total(Reduction::Sum));
    p.build()
}

/// Attention with an online softmax. With few queries and many keys it is a decode step, and the planner splits the keys.
pub fn attention([heads, queries, keys, features]: [usize; 4]) -> Result<TileProgram> {
    let head = Axis::batch("head", heads);
    let query = Axis::parallel("query", queries);
    let key = Axis::sequential("key", keys);
    let feature = Axis::whole("feature", features);

    let p = TileBuilder::new("attention");
    let q = p.load("q", Bf16, [head, query, feature]);
    let k = p.load("k", Bf16, [head, key, feature]);
    let v = p.load("v", Bf16, [head, key, feature]);
    // The greatest score so far, and the sums of the weights and of the weighted values, both relative to it.
    let greatest = p.carry([query, Axis::ONE], f32::NEG_INFINITY);
    let total = p.carry([query, Axis::ONE], 0.0);
    let sum = p.carry([query, feature], 0.0);

    let scores = q.matmul(k) * (features as f32).sqrt().recip();
    let raised = greatest.get().binary(Binary::Max, scores.reduce(Reduction::Max, key));
    let weights = (scores - raised).unary(Unary::Exp);
    let fading = (greatest.get() - raised).unary(Unary::Exp);
    greatest.set(raised);
    total.set(total.get() * fading + weights.reduce(Reduction::Sum, key));
    sum.set(sum.get() * fading + weights.matmul(v));

    // How two cores' parts of the keys join.
    let joint = greatest.get().binary(Binary::Max, greatest.later());
    let [earlier, later] = [greatest.get(), greatest.later()].map(|own| (own - joint).unary(Unary::Exp));
    greatest.merge(joint);
    for carry in [total, sum] {
        carry.merge(carry.get() * earlier + carry.later() * later);
    }

    p.store("y", Bf16, [head, query, feature], sum.last() * total.last().unary(Unary::Recip));
    p.build()
}

/// The scan of Mamba-2, a chunk at a time: `state = exp(decay) * state + outer(b, x)`, and then `y = c * state`.
///
/// It takes `x`, `b` and `c` by chunks, and then twice the decays, summed from the start of each chunk.
pub fn scan([heads, chunks, len, states, features]: [usize; 5]) -> Result<TileProgram> {
    let head = Axis::batch("head", heads);
    let chunk = Axis::series("chunk", chunks);
    // A position of the chunk as a result has it, and as a term does.
    let now = Axis::whole("now", len);
    let then = Axis::whole("then", len);
    let state = Axis::whole("state", states);
    let feature = Axis::parallel("feature", features);

    let p = TileBuilder::new("scan");
    let x = p.load("x", Bf16, [head, chunk, then, feature]);
    let b = p.load("b", Bf16, [head, chunk, then, state]);
    let c = p.load("c", Bf16, [head, chunk, now, state]);
    let decay_now = p.load("decay_now", F32, [head, chunk, Axis::ONE, now]).transposed();
    let decay_then = p.load("decay_then", F32, [head, chunk, Axis::ONE, then]);
    let memory = p.carry([state, feature], 0.0);

    let is_past = p.positions(then).binary(Binary::Le, p.positions(now).transposed());
    let links = is_past.select(c.matmul(b) * (decay_now - decay_then).unary(Unary::Exp), p.number(0.0));
    let y = links.matmul(x) + decay_now.unary(Unary::Exp) * c.matmul(memory.get());
    p.store("y", Bf16, [head, chunk, now, feature], y);

    // Decays are negative, so the least sum is the last.
    let decay_at_end = decay_then.reduce(Reduction::Min, then);
    let faded = b.transposed() * (decay_at_end - decay_then).unary(Unary::Exp);
    memory.set(memory.get() * decay_at_end.unary(Unary::Exp) + faded.matmul(x));
    p.build()
}
