//! What the library's convolution can do in its own launch: `activation(convolution + bias + residual)`.

use tt_ops::{Activation, Layout, Tensor};
use tt_runtime::Result;

use super::{Step, Work};
use crate::graph::Op;
use crate::passes::trimmed;
use crate::schedule::library::conv_layer;
use crate::schedule::values::Values;
use crate::{Binary, Element, Graph, Id, Options, Unary};

pub(in crate::schedule) struct FusedConv {
    /// The convolution comes first.
    nodes: Vec<Id>,
    images: Id,
    bias: Option<Id>,
    residual: Option<Id>,
    activation: Option<Activation>,
}

impl FusedConv {
    /// The longest such chain that ends in `id`. `is_private` tells whether only one node takes a value.
    pub(super) fn find(graph: &Graph, id: Id, is_private: &dyn Fn(Id) -> bool) -> Option<Self> {
        Self::find_within(graph, id, is_private, 3)
    }

    fn find_within(graph: &Graph, id: Id, is_private: &dyn Fn(Id) -> bool, depth: u32) -> Option<Self> {
        let node = graph.node(id);
        let before = |operand: Id| {
            let is_whole = is_private(operand) && *graph.ty(operand) == node.ty;
            Self::find_within(graph, Some(operand).filter(|_| is_whole)?, is_private, depth.checked_sub(1)?)
                .filter(|conv| conv.activation.is_none())
        };
        let mut conv = match (&node.op, &node.operands[..]) {
            (Op::Conv { .. }, &[images, _]) => {
                Self { nodes: Vec::new(), images, bias: None, residual: None, activation: None }
            }
            (Op::Unary(function), &[x]) => Self { activation: Some(activation(*function)?), ..before(x)? },
            (Op::Binary(Binary::Add), &[a, b]) if a != b => [[a, b], [b, a]].into_iter().find_map(|[x, term]| {
                let conv = before(x)?;
                // The matrix unit adds them, and a constant may be meant to be infinite.
                let is_finite =
                    graph.known(term).is_none_or(|array| array.floats().iter().all(|value| value.is_finite()));
                if conv.bias.is_none() && trimmed(graph.shape(term)) == &node.ty.shape[3..] && is_finite {
                    return Some(Self { bias: Some(term), ..conv });
                }
                // It keeps 10 fraction bits of a residual, which is all that a convolution's result has.
                let keeps_digits = node.ty.element == Element::Bf16 || follows_convolution(graph, term, 5);
                (conv.residual.is_none() && *graph.ty(term) == node.ty && is_finite && keeps_digits)
                    .then_some(Self { residual: Some(term), ..conv })
            })?,
            _ => return None,
        };
        conv.nodes.push(id);
        Some(conv)
    }

    pub(super) fn step(self, result: Id) -> Step {
        let inputs = [self.images].into_iter().chain(self.bias).chain(self.residual).collect();
        Step { nodes: self.nodes.clone(), work: Work::Conv(self), inputs, outputs: vec![result], reason: None }
    }

    pub fn run(&self, values: &mut Values<'_>, options: &Options) -> Result<Tensor> {
        let mut layer = conv_layer(values, self.nodes[0], options)?;
        if let Some(bias) = self.bias {
            layer = layer.bias(&values.tiles(bias)?);
        }
        if let Some(activation) = self.activation {
            layer = layer.activation(activation);
        }
        let images = values.get_as(self.images, Layout::RowMajor)?;
        match self.residual {
            Some(residual) => layer.run_with_residual(&images, &values.get_as(residual, Layout::RowMajor)?),
            None => layer.run(&images),
        }
    }
}

/// Whether a value comes from a convolution by at most `depth` sums, activations and pools.
fn follows_convolution(graph: &Graph, id: Id, depth: u32) -> bool {
    let node = graph.node(id);
    let passes_on = match node.op {
        Op::Conv { .. } => return true,
        Op::Unary(function) => activation(function).is_some(),
        Op::Binary(Binary::Add) | Op::Pool { .. } => true,
        _ => false,
    };
    passes_on && depth > 0 && node.operands.iter().any(|&operand| follows_convolution(graph, operand, depth - 1))
}

fn activation(function: Unary) -> Option<Activation> {
    match function {
        Unary::Relu => Some(Activation::Relu),
        Unary::Gelu => Some(Activation::Gelu),
        Unary::Silu => Some(Activation::Silu),
        Unary::Sigmoid => Some(Activation::Sigmoid),
        Unary::Tanh => Some(Activation::Tanh),
        _ => None,
    }
}
