//! Attention, spelled out as products and a softmax, and the splitting and joining of heads.

use tt_runtime::Result;

use super::{Instance, along, caches, positions, promoted, sides, with_number};
use crate::{Binary, Element, Graph, Id};

const WINDOW: &str = "sliding_window_size";

/// Queries are `[batch, heads, tokens, features]`. Keys and values may have fewer heads.
pub(super) fn prefill(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [query, key, value, mask, sink] = op.segments()?;
    let operands = [op.given(query, "query")?, op.given(key, "key")?, op.given(value, "value")?];
    let [query, key, value] = promoted(graph, op, operands)?;
    let [batch, heads, queries, _] = sides(graph, op, query)?;
    let [_, _, keys, _] = sides(graph, op, key)?;
    let group = heads_of_a_key(graph, op, heads, key)?;
    let key = graph.repeat_interleave(key, 1, group)?;
    let value = graph.repeat_interleave(value, 1, group)?;

    let is_causal = is_causal(op, mask)?;
    if is_causal && queries != keys {
        return Err(op.invalid(format!("causal attention has {queries} queries and {keys} keys, which must be equal")));
    }
    let mut scores = scores(graph, op, query, key, mask)?;
    if is_causal || op.has(WINDOW) {
        let now = positions(graph, queries, 2, 4)?;
        scores = hide_keys(graph, op, scores, now, is_causal)?;
    }
    let weights = if let Some(sink) = sink {
        // A sink is one more score, which has no value.
        let sink = graph.cast(sink, graph.element(scores))?;
        let sink = graph.broadcast(sink, &[batch, heads, queries, 1])?;
        let scores = graph.concat(&[scores, sink], 3)?;
        let weights = graph.softmax(scores, 3)?;
        graph.narrow(weights, 3, 0..keys)?
    } else {
        graph.softmax(scores, 3)?
    };
    graph.matmul(weights, value)
}

pub(super) fn decode(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [query, key, value, mask, position, sink] = op.segments()?;
    let operands = [op.given(query, "query")?, op.given(key, "key")?, op.given(value, "value")?];
    one_token(graph, op, operands, [mask, position, sink])
}

pub(super) fn paged_decode(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [query, key, value, table, _destination, mask, position, sink] = op.segments()?;
    let table = op.given(table, "page_table")?;
    let key = caches::unpaged(graph, op, op.given(key, "key")?, table)?;
    let value = caches::unpaged(graph, op, op.given(value, "value")?, table)?;
    one_token(graph, op, [op.given(query, "query")?, key, value], [mask, position, sink])
}

/// Queries are `[1, users, heads, features]`. The heads that share a key become the rows of one product.
fn one_token(graph: &mut Graph, op: &Instance<'_>, operands: [Id; 3], options: [Option<Id>; 3]) -> Result<Id> {
    let [mut mask, position, sink] = options;
    if sink.is_some() {
        return Err(op.unsupported("the operand `attention_sink`"));
    }
    let [query, key, value] = promoted(graph, op, operands)?;
    let [_, users, heads, features] = sides(graph, op, query)?;
    let [_, key_heads, _, outputs] = sides(graph, op, value)?;
    let group = heads_of_a_key(graph, op, heads, key)?;
    let query = graph.reshape(query, &[users, key_heads, group, features])?;
    if let Some(mask) = &mut mask {
        let [batch, _, rows, keys] = sides(graph, op, *mask)?;
        *mask = graph.reshape(*mask, &if rows == 1 { [batch, 1, 1, keys] } else { [batch, key_heads, group, keys] })?;
    }

    let is_causal = is_causal(op, mask)?;
    let mut scores = scores(graph, op, query, key, mask)?;
    if is_causal {
        let now = graph.cast(op.given(position, "cur_pos_tensor")?, Element::I32)?;
        let now = along(graph, now, 0, 4)?;
        scores = hide_keys(graph, op, scores, now, true)?;
    }
    let weights = graph.softmax(scores, 3)?;
    let result = graph.matmul(weights, value)?;
    graph.reshape(result, &[1, users, heads, outputs])
}

fn heads_of_a_key(graph: &Graph, op: &Instance<'_>, heads: usize, key: Id) -> Result<usize> {
    match sides(graph, op, key)? {
        [_, key_heads, _, _] if key_heads > 0 && heads.is_multiple_of(key_heads) => Ok(heads / key_heads),
        _ => Err(op.invalid(format!("{heads} heads cannot share the keys {}", graph.ty(key)))),
    }
}

fn is_causal(op: &Instance<'_>, mask: Option<Id>) -> Result<bool> {
    match op.flag_or("is_causal", true)? {
        true if mask.is_some() => Err(op.bad_attribute("is_causal", "must be false where there is a mask")),
        is_causal => Ok(is_causal),
    }
}

fn scores(graph: &mut Graph, op: &Instance<'_>, query: Id, key: Id, mask: Option<Id>) -> Result<Id> {
    let scale = op.number_or("scale", (graph.shape(query)[3] as f64).sqrt().recip())?;
    let key = graph.transpose(key, 2, 3)?;
    let products = graph.matmul(query, key)?;
    let scores = with_number(graph, Binary::Mul, products, scale)?;
    let Some(mask) = mask else { return Ok(scores) };
    if !graph.element(mask).is_float() {
        return Err(op.unsupported(format!("a mask of {}", graph.element(mask))));
    }
    let shape = graph.shape(scores).to_vec();
    let mask = graph.cast(mask, graph.element(scores))?;
    let mask = graph.broadcast(mask, &shape)?;
    graph.binary(Binary::Add, scores, mask)
}

/// Adds minus infinity to the scores of the keys that a query at the position `now` does not see.
fn hide_keys(graph: &mut Graph, op: &Instance<'_>, scores: Id, now: Id, is_causal: bool) -> Result<Id> {
    let keys = positions(graph, graph.shape(scores)[3], 3, 4)?;
    let window = op.optional_size(WINDOW)?.map(|size| size as f64);
    let age = graph.binary(Binary::Sub, now, keys)?;
    let least = if is_causal { Some(0.0) } else { window.map(|size| -(size / 2.0).floor()) };
    let greatest = window.map(|size| if is_causal { size - 1.0 } else { (size / 2.0).floor() });
    let hidden = graph.scalar(graph.element(scores), f64::NEG_INFINITY)?;
    let mut mask = graph.scalar(graph.element(scores), 0.0)?;
    for (comparison, bound) in [(Binary::Ge, least), (Binary::Le, greatest)] {
        if let Some(bound) = bound {
            let is_seen = graph.with_number(comparison, age, bound)?;
            mask = graph.select(is_seen, mask, hidden)?;
        }
    }
    graph.binary(Binary::Add, scores, mask)
}

pub(super) fn concatenate_heads(graph: &mut Graph, op: &Instance<'_>) -> Result<Id> {
    let [x] = op.operands()?;
    let [batch, heads, tokens, features] = sides(graph, op, x)?;
    let by_token = graph.transpose(x, 1, 2)?;
    graph.reshape(by_token, &[batch, tokens, heads * features])
}

/// The columns hold the queries' heads, then the keys', then the values'. A second operand holds the last two.
pub(super) fn split_heads(graph: &mut Graph, op: &Instance<'_>) -> Result<Vec<Id>> {
    let ([x], second) = op.operands_and_option()?;
    let heads = op.size("num_heads")?;
    let [_, _, width] = sides(graph, op, x)?;
    let stated_key_heads = op.optional_size("num_kv_heads")?;
    let heads_in_first = if second.is_some() { heads } else { heads + 2 * stated_key_heads.unwrap_or(heads) };
    if heads == 0 || width == 0 || !width.is_multiple_of(heads_in_first) {
        return Err(op.invalid(format!("the columns of {} are not {heads_in_first} heads", graph.ty(x))));
    }
    let features = width / heads_in_first;
    let (pairs, start) = second.map_or((x, heads * features), |second| (second, 0));
    let [_, _, end] = sides(graph, op, pairs)?;
    let key_heads = stated_key_heads.unwrap_or((end - start) / (2 * features));
    let middle = (start + end) / 2;

    let mut results = Vec::new();
    for (source, columns, heads) in
        [(x, 0..heads * features, heads), (pairs, start..middle, key_heads), (pairs, middle..end, key_heads)]
    {
        let [batch, tokens, _] = sides(graph, op, source)?;
        let part = graph.narrow(source, 2, columns)?;
        let by_token = graph.reshape(part, &[batch, tokens, heads, features])?;
        results.push(graph.transpose(by_token, 1, 2)?);
    }
    if op.integer("transpose_key")? != 0 {
        results[1] = graph.transpose(results[1], 2, 3)?;
    }
    Ok(results)
}
