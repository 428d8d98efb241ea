//! Activations that take attributes, or that the graph does not have.

use tt_runtime::Result;

use super::{affine, clamp};
use crate::onnx::call::Call;
use crate::{Binary, Graph, Id, Unary};

pub(super) fn gelu(call: &mut Call<'_, '_>) -> Result<Id> {
    let function = call.choice("approximate", &[("none", Unary::Gelu), ("tanh", Unary::GeluTanh)])?;
    call.graph.unary(function, call.input(0)?)
}

pub(super) fn swish(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let alpha = call.float("alpha")?.unwrap_or(1.0);
    if alpha == 1.0 {
        return call.graph.unary(Unary::Silu, x);
    }
    let scaled = call.graph.with_number(Binary::Mul, x, alpha)?;
    let gate = call.graph.unary(Unary::Sigmoid, scaled)?;
    call.graph.binary(Binary::Mul, x, gate)
}

/// The activation of the first operand, times the second.
pub(super) fn gated(call: &mut Call<'_, '_>, activation: fn(&mut Call<'_, '_>) -> Result<Id>) -> Result<Id> {
    let gate = activation(call)?;
    call.graph.binary(Binary::Mul, gate, call.input(1)?)
}

/// `x`, but `below` where `x` is negative.
fn unless_negative(graph: &mut Graph, x: Id, below: Id) -> Result<Id> {
    let is_negative = graph.with_number(Binary::Lt, x, 0.0)?;
    graph.select(is_negative, below, x)
}

/// `x`, but `alpha * (exp(x / width) - 1)` where `x` is negative.
fn exponential(graph: &mut Graph, x: Id, alpha: f64, width: f64) -> Result<Id> {
    let scaled = graph.with_number(Binary::Div, x, width)?;
    let curve = graph.unary(Unary::Expm1, scaled)?;
    let below = graph.with_number(Binary::Mul, curve, alpha)?;
    unless_negative(graph, x, below)
}

pub(super) fn elu(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let alpha = call.float("alpha")?.unwrap_or(1.0);
    exponential(call.graph, x, alpha, 1.0)
}

pub(super) fn celu(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let alpha = call.float("alpha")?.unwrap_or(1.0);
    exponential(call.graph, x, alpha, alpha)
}

pub(super) fn selu(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let alpha = call.float("alpha")?.unwrap_or(1.673_263_2);
    let unscaled = exponential(call.graph, x, alpha, 1.0)?;
    call.graph.with_number(Binary::Mul, unscaled, call.float("gamma")?.unwrap_or(1.050_701))
}

pub(super) fn hard_sigmoid(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let (alpha, beta) = (call.float("alpha")?.unwrap_or(0.2), call.float("beta")?.unwrap_or(0.5));
    let line = affine(call.graph, x, alpha, beta)?;
    clamp(call.graph, line, 0.0, 1.0)
}

pub(super) fn hard_swish(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let line = affine(call.graph, x, 1.0 / 6.0, 0.5)?;
    let gate = clamp(call.graph, line, 0.0, 1.0)?;
    call.graph.binary(Binary::Mul, x, gate)
}

pub(super) fn leaky_relu(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let below = call.graph.with_number(Binary::Mul, x, call.float("alpha")?.unwrap_or(0.01))?;
    unless_negative(call.graph, x, below)
}

pub(super) fn parametric_relu(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.input(0)?;
    let slope = call.graph.broadcast(call.input(1)?, &call.shape(x))?;
    let below = call.graph.binary(Binary::Mul, x, slope)?;
    unless_negative(call.graph, x, below)
}

pub(super) fn thresholded_relu(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let passes = call.graph.with_number(Binary::Gt, x, call.float("alpha")?.unwrap_or(1.0))?;
    call.graph.select_or(passes, x, 0.0)
}

pub(super) fn mish(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let soft = call.graph.unary(Unary::Softplus, x)?;
    let gate = call.graph.unary(Unary::Tanh, soft)?;
    call.graph.binary(Binary::Mul, x, gate)
}

pub(super) fn softsign(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let magnitude = call.graph.unary(Unary::Abs, x)?;
    let divisor = call.graph.with_number(Binary::Add, magnitude, 1.0)?;
    call.graph.binary(Binary::Div, x, divisor)
}

pub(super) fn shrink(call: &mut Call<'_, '_>) -> Result<Id> {
    let x = call.float_input(0)?;
    let (bias, threshold) = (call.float("bias")?.unwrap_or(0.0), call.float("lambd")?.unwrap_or(0.5));
    let graph = &mut *call.graph;
    let is_high = graph.with_number(Binary::Gt, x, threshold)?;
    let lowered = graph.with_number(Binary::Sub, x, bias)?;
    let unless_low = graph.select_or(is_high, lowered, 0.0)?;
    let is_low = graph.with_number(Binary::Lt, x, -threshold)?;
    let raised = graph.with_number(Binary::Add, x, bias)?;
    graph.select(is_low, raised, unless_low)
}
