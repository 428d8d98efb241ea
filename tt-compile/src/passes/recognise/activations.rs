//! GELU, SiLU and a few small steps.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tt_runtime::Result;

use super::is_near;
use crate::graph::Op;
use crate::{Binary, Graph, Id, Unary};

pub(super) fn small_steps(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    if !graph.element(id).is_float() {
        return Ok(None);
    }
    // The chip takes a denormal reciprocal for 0.
    let is_power_of_two = |number: f64| (number.recip() as f32).is_normal() && number.to_bits() << 12 == 0;
    let node = graph.node(id).clone();
    match (node.op, &node.operands[..]) {
        (Op::Unary(Unary::Recip), &[root]) if *graph.op(root) == Op::Unary(Unary::Sqrt) => {
            graph.unary(Unary::Rsqrt, graph.node(root).operands[0]).map(Some)
        }
        (Op::Binary(Binary::Div), &[x, divisor]) => {
            match graph.number(divisor).filter(|&number| is_power_of_two(number)) {
                Some(number) if graph.element(id).round(number.recip()) == number.recip() => {
                    graph.with_number(Binary::Mul, x, number.recip()).map(Some)
                }
                _ => Ok(None),
            }
        }
        (Op::Binary(Binary::Max), _) => match graph.beside_number(id, Binary::Max) {
            Some((x, f64::NEG_INFINITY)) => Ok(Some(x)),
            Some((x, 0.0)) => graph.unary(Unary::Relu, x).map(Some),
            _ => Ok(None),
        },
        // This undoes the factor that `gated` leaves if a GELU's half comes last.
        (Op::Binary(Binary::Mul), _) => Ok(match graph.scaled(id) {
            (x, 1.0) if matches!(graph.op(x), Op::Unary(Unary::Gelu | Unary::GeluTanh)) => Some(x),
            _ => None,
        }),
        _ => Ok(None),
    }
}

/// `x` times a function of `x`.
pub(super) fn gated(graph: &mut Graph, id: Id) -> Result<Option<Id>> {
    if *graph.op(id) != Op::Binary(Binary::Mul) || !graph.element(id).is_float() {
        return Ok(None);
    }
    for [a, b] in graph.either_way(id, Binary::Mul) {
        let (gate, gate_factor) = graph.scaled(b);
        for (x, factor) in [(a, 1.0), graph.scaled(a)] {
            if let Some((function, own_factor)) = function_of_gate(graph, gate, x) {
                let x = graph.cast(x, graph.element(id))?;
                let result = graph.unary(function, x)?;
                return graph.with_number(Binary::Mul, result, factor * gate_factor * own_factor).map(Some);
            }
        }
    }
    Ok(None)
}

/// If `x * gate` is a multiple of a function of `x`, that function and that factor.
fn function_of_gate(graph: &Graph, gate: Id, x: Id) -> Option<(Unary, f64)> {
    if graph.as_unary(gate, Unary::Sigmoid).is_some_and(|inner| graph.is_same(inner, x)) {
        return Some((Unary::Silu, 1.0));
    }
    let (curve, 1.0) = graph.beside_number(gate, Binary::Add)? else { return None };
    let slope = FRAC_2_PI.sqrt();
    let forms = [
        (Unary::Erf, Unary::Gelu, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]),
        (Unary::Tanh, Unary::GeluTanh, [0.0, slope, 0.0, slope * 0.044_715]),
    ];
    forms.into_iter().find_map(|(inner, function, wanted)| {
        let found = polynomial(graph, graph.as_unary(curve, inner)?, x, 6)?;
        found
            .into_iter()
            .zip(wanted)
            .all(|(found, wanted)| is_near(found, wanted, graph.element(x)))
            .then_some((function, 2.0))
    })
}

/// The coefficients of a value that is at most a cubic in `x`, from the constant up.
fn polynomial(graph: &Graph, value: Id, x: Id, depth: u32) -> Option<[f64; 4]> {
    if graph.is_same(value, x) {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(number) = graph.number(value) {
        return Some([number, 0.0, 0.0, 0.0]);
    }
    let node = graph.node(graph.bare(value));
    let operand = |position: usize| polynomial(graph, node.operands[position], x, depth.checked_sub(1)?);
    match node.op {
        Op::Binary(Binary::Add) => {
            operand(0).zip(operand(1)).map(|(a, b)| std::array::from_fn(|power| a[power] + b[power]))
        }
        Op::Binary(Binary::Div) => {
            graph.number(node.operands[1]).zip(operand(0)).map(|(divisor, a)| a.map(|a| a / divisor))
        }
        Op::Binary(Binary::Mul) => {
            let (a, b) = (operand(0)?, operand(1)?);
            let mut product = [0.0; 7];
            for (i, j) in (0..16).map(|index| (index / 4, index % 4)) {
                product[i + j] += a[i] * b[j];
            }
            (product[4..] == [0.0; 3]).then(|| std::array::from_fn(|power| product[power]))
        }
        _ => None,
    }
}
