//! Finds operations that a model has spelled out, and gives the rest of the graph a form that fuses well.
//!
//! Each node is made again, and then matched in the new graph, where its operands are recognised already. A rule gives a
//! value of the same type. What the rule has looked through stays in the graph if something else needs it.

mod activations;
mod attention;
mod movement;
mod norms;

use std::collections::HashSet;

use tt_runtime::Result;

use crate::graph::Op;
use crate::graph::types::with_rank;
use crate::{Binary, Element, Graph, Id, Unary};

pub(super) fn recognise(model: &Graph) -> Result<Graph> {
    let users = model.users();
    let mut images = HashSet::new();
    model.rebuild(|graph, id, operands| {
        let node = model.node(id);
        let is_only_user = |position: usize| users[node.operands[position].index()].len() == 1;
        let value = match movement::move_before(graph, &images, node, operands, &is_only_user)? {
            Some((inner, outside)) => {
                let inner = simplify(graph, inner)?;
                movement::note_image(graph, &mut images, inner);
                outside.apply(graph, inner)?
            }
            None => {
                let value = graph.copy(node, operands)?;
                simplify(graph, value)?
            }
        };
        movement::note_image(graph, &mut images, value);
        Ok(value)
    })
}

type Rule = fn(&mut Graph, Id) -> Result<Option<Id>>;

const RULES: [Rule; 11] = [
    activations::small_steps,
    activations::gated,
    norms::mean,
    norms::axis_by_axis,
    norms::softmax,
    norms::norm,
    norms::affine,
    norms::between_casts,
    attention::attention,
    movement::rotation,
    movement::few_rows,
];

fn simplify(graph: &mut Graph, value: Id) -> Result<Id> {
    // An element-wise node may come wrapped in a broadcast, or in a reshape that adds ones in front.
    let inner = graph.without_leading_ones(graph.unbroadcast(value));
    for rule in RULES {
        if let Some(found) = rule(graph, inner)? {
            let shape = graph.shape(inner).to_vec();
            let found = graph.cast(found, graph.element(inner))?;
            let found = graph.reshape(found, trimmed(&shape))?;
            let shape = graph.shape(value).to_vec();
            return graph.broadcast(found, &shape);
        }
    }
    Ok(value)
}

/// A shape without the ones in front.
pub(crate) fn trimmed(shape: &[usize]) -> &[usize] {
    &shape[shape.iter().take_while(|&&side| side == 1).count()..]
}

/// What the rules ask of a graph.
impl Graph {
    /// The value under a reshape that only adds or removes ones in front, which changes nothing for a broadcast.
    pub(crate) fn without_leading_ones(&self, value: Id) -> Id {
        match self.node(value).operands[..] {
            [x] if *self.op(value) == Op::Reshape && trimmed(self.shape(x)) == trimmed(self.shape(value)) => x,
            _ => value,
        }
    }

    /// The value under such reshapes and under casts between floats.
    fn bare(&self, mut value: Id) -> Id {
        loop {
            let node = self.node(value);
            let is_float_cast =
                node.op == Op::Cast && node.ty.element.is_float() && self.element(node.operands[0]).is_float();
            let next = if is_float_cast { node.operands[0] } else { self.without_leading_ones(value) };
            if next == value {
                return value;
            }
            value = next;
        }
    }

    fn is_same(&self, a: Id, b: Id) -> bool {
        self.bare(a) == self.bare(b)
    }

    fn as_unary(&self, value: Id, function: Unary) -> Option<Id> {
        let node = self.node(self.bare(value));
        (node.op == Op::Unary(function)).then(|| node.operands[0])
    }

    fn as_binary(&self, value: Id, function: Binary) -> Option<[Id; 2]> {
        let node = self.node(self.bare(value));
        (node.op == Op::Binary(function)).then(|| [node.operands[0], node.operands[1]])
    }

    /// The operands of a commutative function, in both orders.
    fn either_way(&self, value: Id, function: Binary) -> impl Iterator<Item = [Id; 2]> + use<> {
        self.as_binary(value, function).into_iter().flat_map(|[a, b]| [[a, b], [b, a]])
    }

    /// The other operand of a commutative function of a number, and that number.
    fn beside_number(&self, value: Id, function: Binary) -> Option<(Id, f64)> {
        self.either_way(value, function).find_map(|[x, number]| Some((x, self.number(number)?)))
    }

    /// A float as some value times a number.
    fn scaled(&self, mut value: Id) -> (Id, f64) {
        const MAX_FACTORS: usize = 4;
        let mut factor = 1.0;
        for _ in 0..MAX_FACTORS {
            let quotient =
                self.as_binary(value, Binary::Div).and_then(|[x, number]| Some((x, self.number(number)?.recip())));
            let Some((x, number)) = self.beside_number(value, Binary::Mul).or(quotient) else { break };
            (value, factor) = (x, factor * number);
        }
        (value, factor)
    }

    /// The same value with `rank` axes, which it must be able to have.
    fn with_rank(&mut self, value: Id, rank: usize) -> Result<Id> {
        self.reshape(value, &with_rank(trimmed(self.shape(value)), rank))
    }
}

/// Whether a model's constant stands for `exact`, given how its type rounds.
fn is_near(number: f64, exact: f64, element: Element) -> bool {
    let tolerance = match element {
        Element::Bf16 => 1.0 / 128.0,
        Element::F16 => 1.0 / 1024.0,
        _ => 2e-5,
    };
    (number - exact).abs() <= exact.abs() * tolerance
}
