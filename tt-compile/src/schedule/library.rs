//! A node as a call of `tt-ops`.

use tt_ops::ndarray::ArrayViewD;
use tt_ops::{Attention, Conv2d, DataFormat, Layout, Matmul, Pad, Pool2d, Storage, Tensor};
use tt_runtime::Result;

use super::ports::format_of;
use super::values::Values;
use crate::graph::Op;
use crate::{Binary, Border, Element, Graph, Id, Options, Reduction, Stretch, Unary, Window};

pub(super) fn call(values: &mut Values<'_>, id: Id, options: &Options) -> Result<Tensor> {
    let graph = values.graph;
    let node = graph.node(id);
    let (shape, format) = (&node.ty.shape, format_of(node.ty.element));
    let result = match (&node.op, &node.operands[..]) {
        (Op::Unary(function), &[x]) => values.tiles(x)?.unary_chain(&[unary(*function, graph.element(x))]),
        (Op::Binary(function), &[a, b]) => apply_binary(values, *function, a, b),
        (Op::Select, &[condition, then, otherwise]) => {
            values.tiles(condition)?.select(&values.tiles(then)?, &values.tiles(otherwise)?)
        }
        (Op::Cast, &[x]) if node.ty.element == Element::Bool => {
            values.tiles(x)?.unary_chain(&[tt_ops::Unary::Not, tt_ops::Unary::Not])
        }
        (Op::Cast, &[x]) => values.get(x),

        (Op::Reshape, &[x]) => values.get(x)?.reshape(shape),
        (Op::Permute(order), &[x]) => values.get(x)?.permute(signed(order)),
        (Op::Broadcast, &[x]) => values.get(x)?.broadcast_to(shape),
        (Op::Slice(stretches), &[x]) => slice(values.get(x)?, stretches),
        (Op::Concat(axis), parts) => {
            let layout =
                values.get(*parts.iter().find(|&&part| !graph.is_constant(part)).unwrap_or(&parts[0]))?.layout();
            let parts = parts.iter().map(|&part| values.get_as(part, layout)).collect::<Result<Vec<_>>>()?;
            Tensor::concat(&parts.iter().collect::<Vec<_>>(), axis.cast_signed())
        }
        (Op::Pad(widths), &[x, value]) => {
            let value = graph.number(value).expect("the value of padding is a constant");
            values.get(x)?.pad(widths, Pad::Constant(value))
        }
        (Op::Extend(widths, border), &[x]) => values.get(x)?.pad(widths, pad(*border)),

        (Op::Take(axis), &[x, indices]) => {
            let x = if *axis == 0 && graph.is_constant(x) { values.get_as(x, Layout::RowMajor) } else { values.get(x) };
            x?.index_select(axis.cast_signed(), &values.get(indices)?)
        }
        (Op::Gather(axis), &[x, indices]) => values.get(x)?.gather(axis.cast_signed(), &values.get(indices)?),
        (Op::Scatter { axis, adds }, &[x, indices, updates]) => {
            let scatter = if *adds { Tensor::scatter_add } else { Tensor::scatter };
            scatter(&values.get(x)?, axis.cast_signed(), &values.get(indices)?, &values.get(updates)?)
        }

        (Op::Reduce(reduction, axes), &[x]) => match (reduction, values.tiles(x)?) {
            (Reduction::Sum, x) => x.sum(signed(axes)),
            (Reduction::Mean, x) => x.mean(signed(axes)),
            (Reduction::Max, x) => x.max(signed(axes)),
            (Reduction::Min, x) => x.min(signed(axes)),
        },
        (Op::ArgMax(axis), &[x]) => values.tiles(x)?.argmax(axis.cast_signed()),
        (Op::ArgMin(axis), &[x]) => values.tiles(x)?.argmin(axis.cast_signed()),
        (Op::TopK(axis), &[x]) => Ok(values.tiles(x)?.top_k(shape[*axis], axis.cast_signed())?.1),
        (Op::CumSum(axis), &[x]) => values.tiles(x)?.cumsum(axis.cast_signed()),
        (Op::Softmax(axis), &[x]) => values.tiles(x)?.softmax(axis.cast_signed()),
        (Op::Norm { epsilon, .. }, &[x, weight]) => {
            values.tiles(x)?.rms_norm(unless_number(values, weight, 1.0)?.as_ref(), epsilon.get())
        }
        (Op::Norm { epsilon, .. }, &[x, weight, bias]) => {
            let weight = unless_number(values, weight, 1.0)?;
            let bias = unless_number(values, bias, 0.0)?;
            values.tiles(x)?.layer_norm(weight.as_ref(), bias.as_ref(), epsilon.get())
        }

        (Op::MatMul, &[a, b]) => {
            let (left, right) = (values.tiles(a)?, values.tiles(b)?);
            let product = Matmul::new(&left, &right).fidelity(options.fidelity);
            if options.splits_signs { product.split_signs() } else { product }.run()
        }
        (Op::Attention { scale, causal }, operands) => {
            let tensors = operands.iter().map(|&operand| values.tiles(operand)).collect::<Result<Vec<_>>>()?;
            let attention = Attention::new(&tensors[0], &tensors[1], &tensors[2]).scale(scale.get());
            let attention = if *causal { attention.causal() } else { attention };
            tensors.get(3).map_or(attention, |mask| attention.mask(mask)).run()
        }
        (Op::Conv { .. }, &[x, _]) => conv_layer(values, id, options)?.run(&values.get_as(x, Layout::RowMajor)?),
        (Op::Pool { windows, is_max }, &[x]) => {
            let pool = Pool2d::new(each(windows, |window| window.size))
                .stride(each(windows, |window| window.stride))
                .dilation(each(windows, |window| window.dilation))
                .uneven_padding(each(windows, |window| window.padding));
            if *is_max { pool.max(&values.get(x)?) } else { pool.average(&values.get(x)?) }
        }
        (Op::Require(..), &[condition]) => require(&values.tiles(condition)?),
        (op, operands) => unreachable!("{op:?} with {} operands is no step", operands.len()),
    };
    result?.to_format(format)
}

fn signed(axes: &[usize]) -> Vec<isize> {
    axes.iter().map(|axis| axis.cast_signed()).collect()
}

fn each<T>(windows: &[Window; 2], field: impl Fn(&Window) -> T) -> [T; 2] {
    windows.each_ref().map(field)
}

fn unless_number(values: &mut Values<'_>, id: Id, number: f64) -> Result<Option<Tensor>> {
    (values.graph.number(id) != Some(number)).then(|| values.tiles(id)).transpose()
}

/// The library's step for a function of `element`.
pub(super) fn unary(function: Unary, element: Element) -> tt_ops::Unary {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match function {
                $(Unary::$name => tt_ops::Unary::$name,)*
                Unary::Neg => tt_ops::Unary::Negative,
                Unary::Not if element == Element::Bool => tt_ops::Unary::Not,
                Unary::Not => tt_ops::Unary::BitNot,
            }
        };
    }
    same_names!(
        Abs Sign Recip Sqrt Rsqrt Cbrt Exp Exp2 Expm1 Log Log1p Erf Erfc Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh
        Acosh Atanh Relu Sigmoid Silu Gelu GeluTanh Softplus Floor Ceil Trunc Round IsNan IsInfinite
    )
}

/// The library's function for two of `element`. A `Bool` is the float 0 or 1.
pub(super) fn binary(function: Binary, element: Element) -> tt_ops::Binary {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match (function, element) {
                (Binary::Div, Element::I32 | Element::U32) => tt_ops::Binary::TruncDiv,
                (Binary::And, Element::Bool) => tt_ops::Binary::Mul,
                (Binary::Or, Element::Bool) => tt_ops::Binary::Max,
                (Binary::Xor, Element::Bool) => tt_ops::Binary::Ne,
                (Binary::And, _) => tt_ops::Binary::BitAnd,
                (Binary::Or, _) => tt_ops::Binary::BitOr,
                (Binary::Xor, _) => tt_ops::Binary::BitXor,
                (Binary::Shl, _) => tt_ops::Binary::ShiftLeft,
                (Binary::Shr, _) => tt_ops::Binary::ShiftRight,
                $((Binary::$name, _) => tt_ops::Binary::$name,)*
            }
        };
    }
    same_names!(Add Sub Mul Div Max Min Pow Rem Fmod Atan2 Eq Ne Lt Le Gt Ge)
}

fn apply_binary(values: &mut Values<'_>, function: Binary, a: Id, b: Id) -> Result<Tensor> {
    let graph = values.graph;
    let float = |id: Id| graph.number(id).filter(|_| graph.element(id).is_float()).map(|number| number as f32);
    let (x, steps) = match (function, float(a), float(b)) {
        (Binary::Add, _, Some(number)) => (a, vec![tt_ops::Unary::Add(number)]),
        (Binary::Add, Some(number), _) => (b, vec![tt_ops::Unary::Add(number)]),
        (Binary::Sub, _, Some(number)) => (a, vec![tt_ops::Unary::Add(-number)]),
        (Binary::Sub, Some(number), _) => (b, vec![tt_ops::Unary::Negative, tt_ops::Unary::Add(number)]),
        (Binary::Mul, _, Some(number)) => (a, vec![tt_ops::Unary::Mul(number)]),
        (Binary::Mul, Some(number), _) => (b, vec![tt_ops::Unary::Mul(number)]),
        (Binary::Div, _, Some(number)) => (a, vec![tt_ops::Unary::Div(number)]),
        (Binary::Div, Some(number), _) => (b, vec![tt_ops::Unary::Rdiv(number)]),
        (Binary::Pow, _, Some(number)) => (a, vec![tt_ops::Unary::Pow(number)]),
        _ => return values.tiles(a)?.binary(binary(function, graph.element(a)), &values.tiles(b)?),
    };
    values.tiles(x)?.unary_chain(&steps)
}

fn slice(mut x: Tensor, stretches: &[Stretch]) -> Result<Tensor> {
    for (axis, &Stretch { start, step, count }) in (0..).zip(stretches) {
        let last = start.wrapping_add_signed((count - 1).cast_signed() * step);
        x = x.strided_slice(axis, start.min(last)..=start.max(last), step)?;
    }
    Ok(x)
}

fn pad(border: Border) -> Pad {
    match border {
        Border::Edge => Pad::Edge,
        Border::Reflect => Pad::Reflect,
        Border::Wrap => Pad::Wrap,
    }
}

/// The layer of a convolution's node, without a bias.
pub(super) fn conv_layer(values: &Values<'_>, id: Id, options: &Options) -> Result<Conv2d> {
    let graph: &Graph = values.graph;
    let Op::Conv { windows, groups } = graph.op(id) else { unreachable!("it is a convolution") };
    let weight = graph.known(graph.node(id).operands[1]).expect("a convolution's weights are constants");
    let floats = weight.floats();
    let view = ArrayViewD::from_shape(weight.shape(), &floats).expect("an array has its shape's elements");
    Ok(Conv2d::from_ndarray(values.context, &view, *groups, format_of(weight.element()))?
        .stride(each(windows, |window| window.stride))
        .dilation(each(windows, |window| window.dilation))
        .uneven_padding(each(windows, |window| window.padding))
        .fidelity(options.fidelity))
}

/// Looks up row 1 of a table of one row if any element is false. That fails on the model, and raises in an export.
fn require(condition: &Tensor) -> Result<Tensor> {
    let axes: Vec<_> = (0..condition.shape().len().cast_signed()).collect();
    let index = condition.min(axes)?.reshape([1])?.logical_not()?.to_format(DataFormat::I32)?;
    let table = Tensor::from_slice(condition.context(), &[1.0], [1, 1], Storage::new(DataFormat::Bf16).row_major())?;
    table.index_select(0, &index)?.reshape([0; 0])
}
