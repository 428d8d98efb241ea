//! ONNX's operations as nodes of the graph.

mod activations;
mod attention;
mod constants;
mod einsum;
mod elementwise;
mod indexing;
mod movement;
mod norms;
mod recurrent;
mod reductions;
mod resize;
mod sampling;
mod sequences;
mod shapes;
mod windows;

use tt_runtime::Result;

use super::call::{Call, Item};
use crate::error::printable;
use crate::{Binary, Graph, Id, Reduction, Unary};

pub(super) fn apply(call: &mut Call<'_, '_>) -> Result<Vec<Item>> {
    let node = call.node;
    let name = node.operation.as_str();
    if call.opset < 7 && matches!(name, "BatchNormalization" | "Dropout" | "GRU" | "LSTM" | "PRelu" | "RNN" | "Tile") {
        return call.unsupported(format!("`{name}` of opset {}", call.opset));
    }
    let tensors = match name {
        "Identity" => return Ok(vec![call.required(call.item(0), "input")?]),
        "SequenceEmpty" => return sequences::empty(call),
        "SequenceConstruct" => return Ok(vec![Item::Sequence(call.inputs()?.into())]),
        "SequenceInsert" => return sequences::insert(call),
        "SplitToSequence" => return sequences::split(call),
        "Attention" => attention::attention(call)?,
        "Dropout" => elementwise::dropout(call)?,
        "GRU" => recurrent::layer(call, recurrent::Cell::Gru)?,
        "LSTM" => recurrent::layer(call, recurrent::Cell::Lstm)?,
        "RNN" => recurrent::layer(call, recurrent::Cell::Plain)?,
        "LayerNormalization" => norms::layer(call)?,
        "MaxPool" => windows::max_pool(call)?,
        "Split" => movement::split(call)?,
        "TopK" => reductions::top_k(call)?,
        _ => vec![single(call, name)?],
    };
    Ok(tensors.into_iter().map(Item::Tensor).collect())
}

/// The operations that have one result.
fn single(call: &mut Call<'_, '_>, name: &str) -> Result<Id> {
    if let Some(function) = unary(name) {
        return call.graph.unary(function, call.input(0)?);
    }
    if let Some(function) = binary(name) {
        return call.graph.binary(function, call.input(0)?, call.input(1)?);
    }
    match name {
        "BitShift" => elementwise::shift(call),
        "Cast" | "CastLike" => elementwise::cast(call, name == "CastLike"),
        "Clip" => elementwise::clip(call),
        "IsInf" => elementwise::is_infinite(call),
        "Max" => elementwise::fold(call, Binary::Max),
        "Mean" => elementwise::mean(call),
        "Min" => elementwise::fold(call, Binary::Min),
        "Mod" => elementwise::remainder(call),
        "Pow" => elementwise::power(call),
        "Sum" => elementwise::fold(call, Binary::Add),
        "Where" => call.graph.select(call.input(0)?, call.input(1)?, call.input(2)?),

        "Celu" => activations::celu(call),
        "Elu" => activations::elu(call),
        "GeGLU" => activations::gated(call, activations::gelu),
        "Gelu" => activations::gelu(call),
        "HardSigmoid" => activations::hard_sigmoid(call),
        "HardSwish" => activations::hard_swish(call),
        "LeakyRelu" => activations::leaky_relu(call),
        "Mish" => activations::mish(call),
        "PRelu" => activations::parametric_relu(call),
        "Selu" => activations::selu(call),
        "Shrink" => activations::shrink(call),
        "Softsign" => activations::softsign(call),
        "SwiGLU" => activations::gated(call, activations::swish),
        "Swish" => activations::swish(call),
        "ThresholdedRelu" => activations::thresholded_relu(call),

        "Constant" => constants::constant(call),
        "ConstantOfShape" => constants::zeros(call),
        "EyeLike" => constants::eye(call),
        "Range" => constants::range(call),
        "Shape" => constants::shape(call),
        "Size" => constants::size(call),

        "Expand" => shapes::expand(call),
        "Flatten" => shapes::flatten(call),
        "Reshape" => shapes::reshape(call),
        "Squeeze" => shapes::squeeze(call),
        "Transpose" => shapes::transpose(call),
        "Unsqueeze" => shapes::unsqueeze(call),

        "CenterCropPad" => movement::center(call),
        "Concat" => movement::concat(call),
        "DepthToSpace" => movement::depth_to_space(call),
        "Pad" => movement::pad(call),
        "Slice" => movement::slice(call),
        "SpaceToDepth" => movement::space_to_depth(call),
        "Tile" => movement::tile(call),
        "Trilu" => movement::triangle(call),

        "Gather" => indexing::gather(call),
        "GatherElements" => indexing::gather_elements(call),
        "GatherND" => indexing::gather_nd(call),
        "OneHot" => indexing::one_hot(call),
        "Scatter" | "ScatterElements" => indexing::scatter_elements(call),
        "ScatterND" => indexing::scatter_nd(call),
        "TensorScatter" => indexing::update_cache(call),

        "ArgMax" => reductions::extreme_index(call, Graph::argmax),
        "ArgMin" => reductions::extreme_index(call, Graph::argmin),
        "CumProd" => reductions::cumulative(call, Binary::Mul),
        "CumSum" => reductions::cumulative(call, Binary::Add),
        "ReduceL1" => reductions::reduce(call, reductions::l1),
        "ReduceL2" => reductions::reduce(call, reductions::l2),
        "ReduceLogSum" => reductions::reduce(call, reductions::log_sum),
        "ReduceLogSumExp" => reductions::reduce(call, reductions::log_sum_exp),
        "ReduceMax" => reductions::reduce(call, |graph, x, axes| graph.reduce(Reduction::Max, x, axes)),
        "ReduceMean" => reductions::reduce(call, reductions::mean),
        "ReduceMin" => reductions::reduce(call, |graph, x, axes| graph.reduce(Reduction::Min, x, axes)),
        "ReduceProd" => reductions::reduce(call, Graph::product),
        "ReduceSum" => reductions::reduce(call, |graph, x, axes| graph.reduce(Reduction::Sum, x, axes)),
        "ReduceSumSquare" => reductions::reduce(call, reductions::sum_of_squares),

        "BatchNormalization" => norms::batch(call),
        "GroupNormalization" => norms::group(call),
        "Hardmax" => norms::along_axis(call, norms::hardmax),
        "InstanceNormalization" => norms::instance(call),
        "LRN" => norms::local_response(call),
        "LogSoftmax" => norms::along_axis(call, norms::log_softmax),
        "LpNormalization" => norms::lp(call),
        "MeanVarianceNormalization" => norms::mean_variance(call),
        "RMSNormalization" => norms::rms(call),
        "Softmax" => norms::along_axis(call, Graph::softmax),

        "Einsum" => einsum::einsum(call),
        "Gemm" => einsum::gemm(call),
        "MatMul" => call.graph.matmul(call.input(0)?, call.input(1)?),
        "RotaryEmbedding" => attention::rotary(call),

        "AveragePool" => windows::average_pool(call),
        "AffineGrid" => sampling::affine_grid(call),
        "Col2Im" => windows::fold(call),
        "GridSample" => sampling::grid_sample(call),
        "Conv" => windows::conv(call),
        "ConvTranspose" => windows::conv_transposed(call),
        "GlobalAveragePool" => windows::global_pool(call, Reduction::Mean),
        "GlobalMaxPool" => windows::global_pool(call, Reduction::Max),
        "Resize" | "Upsample" => resize::resize(call),

        "ConcatFromSequence" => sequences::concat(call),
        "SequenceAt" => sequences::at(call),
        "SequenceLength" => sequences::length(call),
        _ => call.unsupported(format!("the operation `{}`", printable(name))),
    }
}

fn unary(name: &str) -> Option<Unary> {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match name {
                $(stringify!($name) => Some(Unary::$name),)*
                "BitwiseNot" => Some(Unary::Not),
                "IsNaN" => Some(Unary::IsNan),
                "Reciprocal" => Some(Unary::Recip),
                _ => None,
            }
        };
    }
    same_names!(
        Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Neg Not Relu Round Sigmoid Sign
        Sin Sinh Softplus Sqrt Tan Tanh
    )
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "Add" => Binary::Add,
        "Sub" => Binary::Sub,
        "Mul" => Binary::Mul,
        "Div" => Binary::Div,
        "And" | "BitwiseAnd" => Binary::And,
        "Or" | "BitwiseOr" => Binary::Or,
        "Xor" | "BitwiseXor" => Binary::Xor,
        "Equal" => Binary::Eq,
        "Greater" => Binary::Gt,
        "GreaterOrEqual" => Binary::Ge,
        "Less" => Binary::Lt,
        "LessOrEqual" => Binary::Le,
        _ => return None,
    })
}

/// Joins tensors of one shape along a new axis.
pub(super) fn stack(graph: &mut Graph, parts: &[Id], axis: usize) -> Result<Id> {
    if let Some(&part) = parts.iter().find(|&&part| graph.shape(part).len() < axis) {
        return graph.invalid(format!("{} cannot be stacked along axis {axis}", graph.ty(part)));
    }
    let parts = parts.iter().map(|&part| graph.insert_axis(part, axis)).collect::<Result<Vec<_>>>()?;
    graph.concat(&parts, axis)
}

/// `x * factor + offset`.
fn affine(graph: &mut Graph, x: Id, factor: f64, offset: f64) -> Result<Id> {
    let scaled = graph.with_number(Binary::Mul, x, factor)?;
    graph.with_number(Binary::Add, scaled, offset)
}

fn clamp(graph: &mut Graph, x: Id, least: f64, greatest: f64) -> Result<Id> {
    let raised = graph.with_number(Binary::Max, x, least)?;
    graph.with_number(Binary::Min, raised, greatest)
}
