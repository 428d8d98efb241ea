//! Attention and rotary embeddings, spelled out as exporters do. The passes recognise and fuse them.

use tt_runtime::Result;

use super::stack;
use crate::onnx::call::Call;
use crate::{Binary, Element, Graph, Id, Reduction, Stretch, Unary};

/// An operand as `[batch, heads, tokens, features]`. If it has three axes, the attribute `name` counts its heads.
fn with_heads(call: &mut Call<'_, '_>, x: Id, name: &str) -> Result<Id> {
    if call.rank(x) != 3 {
        let [_, heads, ..] = call.sides::<4>(x)?;
        return match call.int(name)? {
            Some(stated) if stated != 0 && stated != heads as i64 => {
                call.invalid(format!("`{name}` is {stated}, and the operand has {heads} heads"))
            }
            _ => Ok(x),
        };
    }
    let [batch, tokens, width] = call.sides(x)?;
    let heads = call.positive(name)?;
    let apart = call.graph.reshape(x, &[batch, tokens, heads, width / heads])?;
    call.graph.transpose(apart, 1, 2)
}

/// Undoes [`with_heads`] if the first operand has three axes.
fn like_first_operand(call: &mut Call<'_, '_>, y: Id) -> Result<Id> {
    if call.rank(call.input(0)?) != 3 {
        return Ok(y);
    }
    let [batch, heads, tokens, features] = call.sides(y)?;
    let by_token = call.graph.transpose(y, 1, 2)?;
    call.graph.reshape(by_token, &[batch, tokens, heads * features])
}

pub(super) fn attention(call: &mut Call<'_, '_>) -> Result<Vec<Id>> {
    let (query, key, value) = (call.float_input(0)?, call.float_input(1)?, call.float_input(2)?);
    let query = with_heads(call, query, "q_num_heads")?;
    let mut key = with_heads(call, key, "kv_num_heads")?;
    let mut value = with_heads(call, value, "kv_num_heads")?;
    let past = match (call.optional(4)?, call.optional(5)?) {
        (Some(past_key), Some(past_value)) => {
            key = call.graph.concat(&[past_key, key], 2)?;
            value = call.graph.concat(&[past_value, value], 2)?;
            Some(call.shape(past_key)[2])
        }
        (None, None) => None,
        _ => return call.invalid("`past_key` and `past_value` must come together"),
    };
    let [batch, heads, queries, features] = call.sides(query)?;
    let [_, key_heads, keys, _] = call.sides(key)?;
    if key_heads == 0 || !heads.is_multiple_of(key_heads) || call.shape(value)[1] != key_heads {
        return call.invalid(format!("{heads} heads of queries cannot share {key_heads} of keys and values"));
    }
    let element = call.graph.element(query);
    let bias = bias(call, element, [batch, heads, queries, keys], past)?;
    let scale = call.float("scale")?.unwrap_or(1.0 / (features as f64).sqrt());
    let cap = call.float("softcap")?.unwrap_or(0.0);
    let shown = call.int("qk_matmul_output_mode")?.unwrap_or(0);
    // The device's softmax is in `f32`, which serves for any narrower type.
    if let Some(other) = call.element("softmax_precision")?.filter(|asked| !asked.is_float() || *asked == Element::F64)
    {
        return call.unsupported(format!("`softmax_precision` = {other}"));
    }

    let graph = &mut *call.graph;
    let all_keys = graph.repeat_interleave(key, 1, heads / key_heads)?;
    let all_keys = graph.transpose(all_keys, 2, 3)?;
    let products = graph.matmul(query, all_keys)?;
    let scores = graph.with_number(Binary::Mul, products, scale)?;
    let capped = if cap > 0.0 { soft_cap(graph, scores, cap)? } else { scores };

    // A query that sees no key gets zeros.
    let best = graph.reduce(Reduction::Max, bias, &[graph.shape(bias).len() - 1])?;
    let sees_keys = graph.with_number(Binary::Ne, best, f64::NEG_INFINITY)?;
    let finite_bias = graph.select_or(sees_keys, bias, 0.0)?;
    let biased = graph.binary(Binary::Add, capped, finite_bias)?;
    let weights = graph.softmax(biased, 3)?;
    let all_values = graph.repeat_interleave(value, 1, heads / key_heads)?;
    let all_values = graph.cast(all_values, element)?;
    let mixed = graph.matmul(weights, all_values)?;
    let y = graph.select_or(sees_keys, mixed, 0.0)?;

    let shown = match shown {
        0 => scores,
        1 => capped,
        2 => graph.binary(Binary::Add, capped, bias)?,
        3 => graph.select_or(sees_keys, weights, 0.0)?,
        _ => return call.unsupported(format!("`qk_matmul_output_mode` = {shown}")),
    };
    Ok(vec![like_first_operand(call, y)?, key, value, shown])
}

fn soft_cap(graph: &mut Graph, scores: Id, cap: f64) -> Result<Id> {
    let shrunk = graph.with_number(Binary::Div, scores, cap)?;
    let bounded = graph.unary(Unary::Tanh, shrunk)?;
    graph.with_number(Binary::Mul, bounded, cap)
}

/// What is added to scores of `shape`: the mask, and minus infinity for each key that a query must not see.
fn bias(call: &mut Call<'_, '_>, element: Element, shape: [usize; 4], past: Option<usize>) -> Result<Id> {
    let [_, _, queries, keys] = shape;
    let lengths = call.optional(6)?;
    if lengths.is_some() && past.is_some() {
        return call.invalid("`nonpad_kv_seqlen` cannot go with `past_key`");
    }
    let [behind, ahead] = ["left_window_size", "right_window_size"].map(|name| match call.int(name)? {
        None | Some(-1) => Ok(None),
        Some(size) => call.size(size, name).map(|size| Some(size.min(1 << 30) as f64)),
    });
    let ahead = if call.flag("is_causal", false)? { ahead.and(Ok(Some(0.0))) } else { ahead };
    let mask = call.optional(3)?;
    let graph = &mut *call.graph;

    let mut bias = graph.scalar(element, 0.0)?;
    bias = graph.broadcast(bias, &[keys])?;
    if let Some(mut mask) = mask {
        if graph.element(mask) == Element::Bool {
            let zero = graph.scalar(element, 0.0)?;
            mask = graph.select_or(mask, zero, f64::NEG_INFINITY)?;
        }
        mask = graph.cast(mask, element)?;
        if let Some((&len, outer)) = graph.shape(mask).split_last() {
            mask = graph.pad_axis(mask, outer.len(), [0, keys.saturating_sub(len)], f64::NEG_INFINITY)?;
        }
        graph.broadcast(mask, &shape)?;
        bias = graph.binary(Binary::Add, bias, mask)?;
    }

    let key_places = graph.positions(keys, 1, 2)?;
    let mut query_places = graph.positions(queries, 0, 2)?;
    let mut is_seen = graph.scalar(Element::Bool, 1.0)?;
    if let Some(lengths) = lengths {
        let lengths = graph.reshape(lengths, &[shape[0], 1, 1, 1])?;
        let lengths = graph.cast(lengths, Element::I32)?;
        is_seen = graph.binary(Binary::Lt, key_places, lengths)?;
        let earlier = graph.with_number(Binary::Sub, lengths, queries as f64)?;
        query_places = graph.binary(Binary::Add, query_places, earlier)?;
    } else if let Some(past) = past {
        query_places = graph.with_number(Binary::Add, query_places, past as f64)?;
    }
    for (reach, comparison, step) in [(behind?, Binary::Ge, Binary::Sub), (ahead?, Binary::Le, Binary::Add)] {
        let Some(reach) = reach else { continue };
        let edge = graph.with_number(step, query_places, reach)?;
        let is_within = graph.binary(comparison, key_places, edge)?;
        is_seen = graph.binary(Binary::And, is_seen, is_within)?;
    }
    graph.select_or(is_seen, bias, f64::NEG_INFINITY)
}

pub(super) fn rotary(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let x = with_heads(call, x, "num_heads")?;
    let [batch, _, tokens, features] = call.sides(x)?;
    let width = match call.size(call.int("rotary_embedding_dim")?.unwrap_or(0), "rotary_embedding_dim")? {
        0 => features,
        width => width,
    };
    if width > features || !width.is_multiple_of(2) {
        return call.invalid(format!("{width} of {features} features cannot be rotated in pairs"));
    }
    let half = width / 2;
    let is_interleaved = call.flag("interleaved", false)?;
    let positions = call.optional(3)?;
    let caches = [call.input(1)?, call.input(2)?];
    let graph = &mut *call.graph;

    let [cos, sin] = caches.map(|cache| {
        let table = positions.map_or(Ok(cache), |positions| graph.take(cache, 0, positions))?;
        if graph.shape(table).len() != 3 || graph.shape(table)[2] != half {
            return graph.invalid(format!("{} holds no {half} angles for each token", graph.ty(table)));
        }
        graph.broadcast(table, &[batch, tokens, half])?;
        let table = graph.insert_axis(table, 1)?;
        if is_interleaved { graph.repeat_interleave(table, 3, 2) } else { graph.concat(&[table, table], 3) }
    });
    let rotated = graph.narrow(x, 3, 0..width)?;
    let (step, second_start) = if is_interleaved { (2, 1) } else { (1, half) };
    let first = graph.slice_axis(rotated, 3, Stretch { start: 0, step, count: half })?;
    let second = graph.slice_axis(rotated, 3, Stretch { start: second_start, step, count: half })?;
    let negated = graph.unary(Unary::Neg, second)?;
    let turned =
        if is_interleaved { stack(graph, &[negated, first], 4)? } else { graph.concat(&[negated, first], 3)? };
    let shape = graph.shape(rotated).to_vec();
    let turned = graph.reshape(turned, &shape)?;
    let along = graph.binary(Binary::Mul, rotated, cos?)?;
    let across = graph.binary(Binary::Mul, turned, sin?)?;
    let sum = graph.binary(Binary::Add, along, across)?;
    let rest = graph.narrow(x, 3, width..features)?;
    let y = graph.concat(&[sum, rest], 3)?;
    like_first_operand(call, y)
}
