//! Softmax and the norms of `f32` as tile programs. The library keeps all their digits only by taking many launches.

use tt_ops::Unary;
use tt_ops::tile::{Axis, Reduction, TileBuilder};
use tt_runtime::Result;

use super::Step;
use super::program::{Space, Writer};
use crate::graph::Op;
use crate::{Element, Graph, Id};

/// The longest row. A core keeps about six copies of one.
const MAX_WIDTH: usize = 1024;
/// One core takes each 32 rows. With longer rows than this and fewer than that, the library's launches are quicker.
const SHORT_ROW: usize = 256;
const MANY_ROWS: usize = 512;

pub(super) fn step(graph: &Graph, id: Id) -> Result<Option<Step>> {
    let node = graph.node(id);
    let name = match node.op {
        Op::Softmax(axis) if axis + 1 == node.ty.shape.len() => "softmax",
        Op::Norm { centers: true, .. } => "layer_norm",
        Op::Norm { centers: false, .. } => "rms_norm",
        _ => return Ok(None),
    };
    let width = node.ty.shape[node.ty.shape.len() - 1];
    let most = if node.ty.count() / width >= MANY_ROWS { MAX_WIDTH } else { SHORT_ROW };
    if node.ty.element != Element::F32 || width > most || graph.is_constant(node.operands[0]) {
        return Ok(None);
    }
    let program = TileBuilder::new(name);
    let mut writer = Writer::new(graph, &program);
    let row = Axis::whole("row", width);
    let space = Space::of(&node.ty.shape, 2).with(0, row, width);
    let operands: Vec<_> = node.operands.iter().map(|&operand| writer.plain(operand, &space)).collect();
    let mut x = operands[0];
    if let Op::Norm { centers, epsilon } = node.op {
        // The second mean is the error of the first.
        for _ in 0..if centers { 2 } else { 0 } {
            x = x - x.reduce(Reduction::Sum, row) / width as f32;
        }
        let variance = (x * x).reduce(Reduction::Sum, row) / width as f32;
        x = x * (variance + epsilon.get()).unary(Unary::Rsqrt) * operands[1];
        x = operands.get(2).map_or(x, |bias| x + *bias);
    } else {
        let powers = (x - x.reduce(Reduction::Max, row)).unary(Unary::Exp);
        x = powers * powers.reduce(Reduction::Sum, row).unary(Unary::Recip);
    }
    writer.store(id, &space, x);
    writer.finish(vec![id], None).map(Some)
}
