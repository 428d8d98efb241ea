//! What each operation of TTIR means, in nodes of the graph.
//!
//! An operation that computes may mix types: it works in one that holds its operands and a float result, and then
//! converts to the stated type. One that only moves elements must keep their type.

mod attention;
mod caches;
mod constants;
mod elementwise;
mod indexing;
mod instance;
mod movement;
mod norms;
mod products;
mod reductions;
mod windows;

use tt_runtime::Result;

use self::instance::Instance;
use super::text::{Module, Operation};
use crate::error::printable;
use crate::{Array, Binary, Element, Graph, Id, Reduction};

pub(super) enum Effect {
    Results(Vec<Id>),
    /// The new value of the first operand.
    Overwrites(Id),
}

pub(super) fn import(
    graph: &mut Graph,
    module: &Module<'_>,
    operation: &Operation<'_>,
    operands: Vec<Id>,
) -> Result<Effect> {
    let unknown = || {
        let message = format!("the operation `{}` is not supported", printable(operation.name));
        module.source.unsupported(operation.span.clone(), message)
    };
    let op = &Instance::new(operation.name.strip_prefix("ttir.").ok_or_else(unknown)?, module, operation, operands);
    op.accept_hint("ttir.should_hoist");
    let effect = if let Some(cache) = update(graph, op)? {
        Effect::Overwrites(cache)
    } else if let Some(results) = move_elements(graph, op)? {
        Effect::Results(results)
    } else {
        let mut results = compute(graph, op)?.ok_or_else(unknown)?;
        for (result, stated) in results.iter_mut().zip(op.results()) {
            // Only `typecast` turns a float into an integer. Anything else is left for the check of the results.
            if stated.element.is_float() || !graph.element(*result).is_float() {
                *result = graph.cast(*result, stated.element)?;
            }
        }
        Effect::Results(results)
    };
    op.check_all_read()?;
    Ok(effect)
}

fn update(graph: &mut Graph, op: &Instance<'_>) -> Result<Option<Id>> {
    Ok(Some(match op.name {
        "fill_cache" => caches::fill(graph, op)?,
        "update_cache" => caches::update(graph, op)?,
        "paged_fill_cache" => caches::paged_fill(graph, op)?,
        "paged_update_cache" => caches::paged_update(graph, op)?,
        _ => return Ok(None),
    }))
}

fn move_elements(graph: &mut Graph, op: &Instance<'_>) -> Result<Option<Vec<Id>>> {
    let import = match op.name {
        "constant" => constants::constant,
        "full" | "zeros" | "ones" | "empty" => constants::full,
        "arange" => constants::arange,
        "reshape" => movement::reshape,
        "squeeze" => movement::squeeze,
        "unsqueeze" => movement::unsqueeze,
        "permute" => movement::permute,
        "transpose" => movement::transpose,
        "rearrange" => movement::rearrange,
        "broadcast" => movement::broadcast,
        "repeat" => movement::repeat,
        "repeat_interleave" => movement::repeat_interleave,
        "concat" => movement::concat,
        "pad" => movement::pad,
        "reverse" => movement::reverse,
        "slice_static" => movement::slice,
        "index" => movement::index,
        "gather" if op.has("offset_dims") => indexing::gather_slices,
        "gather" => indexing::gather,
        "concatenate_heads" => attention::concatenate_heads,
        "split_query_key_value_and_split_heads" => return attention::split_heads(graph, op).map(Some),
        _ => return Ok(None),
    };
    Ok(Some(vec![import(graph, op)?]))
}

fn compute(graph: &mut Graph, op: &Instance<'_>) -> Result<Option<Vec<Id>>> {
    let result = match op.name {
        "sort" | "topk" => return indexing::sort(graph, op).map(Some),
        "topk_router_gpt" => return indexing::route(graph, op).map(Some),
        "batch_norm_training" => return norms::batch_training(graph, op).map(Some),
        "max_pool2d_with_indices" => return windows::max_pool_with_indices(graph, op).map(Some),
        "get_dimension_size" => constants::dimension_size(graph, op),
        "sum" => reductions::reduce(graph, op, Reduction::Sum),
        "mean" => reductions::reduce(graph, op, Reduction::Mean),
        "max" | "reduce_or" => reductions::reduce(graph, op, Reduction::Max),
        "min" | "reduce_and" => reductions::reduce(graph, op, Reduction::Min),
        "prod" => reductions::product(graph, op),
        "argmax" => reductions::argmax(graph, op),
        "cumsum" => reductions::cumsum(graph, op),
        "cumprod" => reductions::cumprod(graph, op),
        "softmax" => norms::softmax(graph, op),
        "layer_norm" | "rms_norm" => norms::over_last_axes(graph, op),
        "group_norm" => norms::group(graph, op),
        "batch_norm_inference" => norms::batch_inference(graph, op),
        "matmul" | "linear" => products::linear(graph, op),
        "dot_general" => products::dot_general(graph, op),
        "embedding" => indexing::embedding(graph, op),
        "embedding_backward" => indexing::embedding_backward(graph, op),
        "scatter" => indexing::scatter(graph, op),
        "conv2d" | "conv3d" | "conv_transpose2d" => windows::conv(graph, op),
        "max_pool2d" => windows::max_pool(graph, op),
        "avg_pool2d" => windows::average_pool(graph, op),
        "global_avg_pool2d" => windows::global_average(graph, op),
        "upsample2d" => windows::upsample(graph, op),
        "scaled_dot_product_attention" => attention::prefill(graph, op),
        "scaled_dot_product_attention_decode" => attention::decode(graph, op),
        "paged_scaled_dot_product_attention_decode" => attention::paged_decode(graph, op),
        _ => return Ok(elementwise::import(graph, op)?.map(|result| vec![result])),
    };
    Ok(Some(vec![result?]))
}

/// A type that holds both, or the nearest that the chip has.
fn joint_element(first: Element, second: Element) -> Element {
    match (first, second) {
        _ if first.holds(second) => first,
        _ if second.holds(first) => second,
        _ if first.is_float() || second.is_float() => Element::F32,
        _ => Element::I64,
    }
}

/// The type in which an operation computes on `values`. Booleans count as integers.
fn working_element(graph: &Graph, op: &Instance<'_>, values: &[Id]) -> Result<Element> {
    let stated = op.result()?.element;
    let elements = values.iter().map(|&value| graph.element(value));
    Ok(match elements.fold(Element::Bool, joint_element) {
        element if stated.is_float() => joint_element(element, stated),
        Element::Bool => Element::I32,
        element if stated.holds(element) => stated,
        element => element,
    })
}

fn cast_all<const N: usize>(graph: &mut Graph, mut values: [Id; N], element: Element) -> Result<[Id; N]> {
    for value in &mut values {
        *value = graph.cast(*value, element)?;
    }
    Ok(values)
}

/// The values in their [`working_element`].
fn promoted<const N: usize>(graph: &mut Graph, op: &Instance<'_>, values: [Id; N]) -> Result<[Id; N]> {
    let element = working_element(graph, op, &values)?;
    cast_all(graph, values, element)
}

/// [`Graph::with_number`] for a number of a formula or an attribute, which is not rounded to `bf16`.
fn with_number(graph: &mut Graph, function: Binary, x: Id, number: f64) -> Result<Id> {
    if graph.element(x) != Element::Bf16 {
        return graph.with_number(function, x, number);
    }
    let number = graph.constant(Array::unrounded_bf16(number as f32))?;
    graph.binary(function, x, number)
}

/// The shape of an operand that must have `N` axes.
fn sides<const N: usize>(graph: &Graph, op: &Instance<'_>, value: Id) -> Result<[usize; N]> {
    graph.shape(value).try_into().map_err(|_| op.invalid(format!("{} must have {N} axes", graph.ty(value))))
}

/// `0, 1, .. len - 1` along one axis of `rank`.
fn positions(graph: &mut Graph, len: usize, axis: usize, rank: usize) -> Result<Id> {
    let range = graph.range(Element::I32, len)?;
    along(graph, range, axis, rank)
}

/// All elements of `value` along one axis of `rank`.
fn along(graph: &mut Graph, value: Id, axis: usize, rank: usize) -> Result<Id> {
    let mut shape = vec![1; rank];
    shape[axis] = graph.ty(value).count();
    graph.reshape(value, &shape)
}

/// The axes below `rank` that are not in `axes`.
fn other_axes(rank: usize, axes: &[usize]) -> Vec<usize> {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

fn pick(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| shape[axis]).collect()
}

/// TTIR lets indices be floats.
fn as_indices(graph: &mut Graph, value: Id) -> Result<Id> {
    if graph.element(value).is_integer() { Ok(value) } else { graph.cast(value, Element::I32) }
}
