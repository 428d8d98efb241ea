//! A group as a tile program.

use std::collections::HashMap;

use tt_ops::tile::{self, Axis, Block, TileBuilder};
use tt_runtime::Result;

use super::view::TileView;
use super::{Group, Step, Work, source};
use crate::error::in_node;
use crate::graph::types::with_rank;
use crate::graph::{MAX_RANK, Op};
use crate::passes::trimmed;
use crate::schedule::library;
use crate::schedule::ports::format_of;
use crate::{Binary, Element, Graph, Id, Reduction};

const BATCH_NAMES: [&str; MAX_RANK] =
    ["b0", "b1", "b2", "b3", "b4", "b5", "b6", "b7", "b8", "b9", "b10", "b11", "b12", "b13", "b14", "b15"];

/// The axes that some values are computed over, and their lengths. There are at least two.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Space {
    pub axes: Vec<Axis>,
    pub lens: Vec<usize>,
}

impl Space {
    /// Batch axes, and then two parallel ones.
    pub fn of(shape: &[usize], rank: usize) -> Self {
        let lens = with_rank(trimmed(shape), rank.max(2));
        let axis = |(index, &len): (usize, &usize)| match lens.len() - index {
            1 => Axis::parallel("columns", len),
            2 => Axis::parallel("rows", len),
            _ => Axis::batch(BATCH_NAMES[index], len),
        };
        Self { axes: lens.iter().enumerate().map(axis).collect(), lens }
    }

    /// Its rows and columns.
    fn block(&self) -> [Axis; 2] {
        [2, 1].map(|back| self.axes[self.axes.len() - back])
    }

    /// The same with another axis, `back` from the last.
    pub fn with(&self, back: usize, axis: Axis, len: usize) -> Self {
        let mut space = self.clone();
        let index = space.axes.len() - 1 - back;
        (space.axes[index], space.lens[index]) = (axis, len);
        space
    }
}

/// Records a program, and notes the values that it loads and stores.
pub(super) struct Writer<'p> {
    graph: &'p Graph,
    program: &'p TileBuilder,
    inputs: Vec<Id>,
    outputs: Vec<Id>,
    loads: HashMap<(Id, TileView, Space), Block<'p>>,
}

impl<'p> Writer<'p> {
    pub fn new(graph: &'p Graph, program: &'p TileBuilder) -> Self {
        Self { graph, program, inputs: Vec::new(), outputs: Vec::new(), loads: HashMap::new() }
    }

    /// A block with the base's rows and columns.
    fn load(&mut self, base: Id, view: &TileView, space: &Space) -> Block<'p> {
        *self.loads.entry((base, view.clone(), space.clone())).or_insert_with(|| {
            let name = format!("x{}", self.inputs.len());
            self.inputs.push(base);
            self.program.load(&name, format_of(self.graph.element(base)), view.map(&space.axes, &space.lens))
        })
    }

    fn load_turned(&mut self, base: Id, view: &TileView, space: &Space) -> Block<'p> {
        let block = self.load(base, view, space);
        if view.is_transposed { block.transposed() } else { block }
    }

    /// A value that is a number or lies in memory as it is.
    pub fn plain(&mut self, id: Id, space: &Space) -> Block<'p> {
        match self.graph.number(id) {
            Some(number) if self.graph.element(id) == Element::I32 => self.program.integer(number as i32),
            Some(number) => self.program.number(number as f32),
            None => self.load(id, &TileView::of(self.graph.shape(id)), space),
        }
    }

    fn store_through(&mut self, result: Id, view: &TileView, space: &Space, block: Block<'p>) {
        let block = if view.is_transposed { block.transposed() } else { block };
        let name = format!("y{}", self.outputs.len());
        self.outputs.push(result);
        self.program.store(&name, format_of(self.graph.element(result)), view.map(&space.axes, &space.lens), block);
    }

    pub fn store(&mut self, result: Id, space: &Space, block: Block<'p>) {
        self.store_through(result, &TileView::of(self.graph.shape(result)), space, block);
    }

    pub fn finish(self, nodes: Vec<Id>, reason: Option<String>) -> Result<Step> {
        let origin = &self.graph.node(self.outputs[0]).origin;
        let program = self.program.build().map_err(|error| in_node(origin, error))?;
        Ok(Step { work: Work::Tiles(program, 100), inputs: self.inputs, outputs: self.outputs, nodes, reason })
    }
}

/// A step that makes `id` of the tiles of `base`.
pub(super) fn copy(graph: &Graph, id: Id, base: Id, view: &TileView) -> Result<Step> {
    let program = TileBuilder::new("rearrange");
    let mut writer = Writer::new(graph, &program);
    let space = Space::of(graph.shape(id), 2);
    let block = writer.load_turned(base, view, &space);
    writer.store(id, &space, block);
    writer.finish(vec![id], None)
}

pub(super) fn step(graph: &Graph, mut group: Group) -> Result<Step> {
    group.members.sort();
    if let ([id], [store]) = (&group.members[..], &group.stores[..])
        && store.result == *id
        && suits_library(graph, *id)
    {
        return Ok(Step { reason: Some(group.reason), ..Step::library(graph, *id) });
    }
    let name = if group.depth.is_some() {
        "product"
    } else if group.reduction.is_some() {
        "reduction"
    } else {
        "elementwise"
    };
    let program = TileBuilder::new(&format!("fused_{name}"));
    let (outer, inner) = spaces(graph, &group);
    let mut lowering =
        Lowering { graph, group: &group, writer: Writer::new(graph, &program), inner, blocks: HashMap::new() };
    for store in &group.stores {
        let block = lowering.operand(store.root, &outer);
        lowering.writer.store_through(store.result, &store.view, &outer, block);
    }
    let results = group.stores.iter().filter(|store| store.result != store.root).map(|store| store.result);
    lowering.writer.finish(group.members.iter().copied().chain(results).collect(), Some(group.reason.clone()))
}

/// Whether the library does a node by itself in one launch. Its kernels for one operation stream faster than ours.
fn suits_library(graph: &Graph, id: Id) -> bool {
    let node = graph.node(id);
    let is_plain = |&operand: &Id| source(graph, operand, false).0 == operand;
    let keeps_format =
        node.operands.iter().skip(usize::from(node.op == Op::Select)).all(|&x| graph.element(x) == node.ty.element);
    node.op != Op::MatMul && node.operands.iter().all(is_plain) && keeps_format
}

/// The space of a group's roots, and that of its reduction's operand.
fn spaces(graph: &Graph, group: &Group) -> (Space, Option<Space>) {
    let Some(node) = group.reduction.map(|id| graph.node(id)) else { return (Space::of(&group.shape, 2), None) };
    let Op::Reduce(_, axes) = &node.op else { unreachable!("it is a reduction") };
    let terms = graph.shape(node.operands[0]);
    let (back, len) = (terms.len() - 1 - axes[0], terms[axes[0]]);
    let space = Space::of(&group.shape, trimmed(terms).len());
    let steps = if back < 2 { Axis::sequential("terms", len) } else { Axis::series("terms", len) };
    (space.with(back, Axis::ONE, 1), Some(space.with(back, steps, len)))
}

struct Lowering<'p> {
    graph: &'p Graph,
    group: &'p Group,
    writer: Writer<'p>,
    inner: Option<Space>,
    blocks: HashMap<Id, Block<'p>>,
}

impl<'p> Lowering<'p> {
    fn is_member(&self, id: Id) -> bool {
        self.group.members.contains(&self.graph.without_leading_ones(id))
    }

    fn operand(&mut self, id: Id, space: &Space) -> Block<'p> {
        let plain = self.graph.without_leading_ones(id);
        if self.is_member(id) {
            let block = self.blocks.get(&plain).copied().unwrap_or_else(|| self.compute(plain, space));
            self.blocks.insert(plain, block);
            return block;
        }
        if self.graph.number(id).is_some() {
            return self.writer.plain(id, space);
        }
        let (base, view) = source(self.graph, id, false);
        self.writer.load_turned(base, &view, space)
    }

    /// An operand as it would lie in memory. More digits would be harmless, but for a function that jumps.
    fn rounded(&mut self, id: Id, space: &Space) -> Block<'p> {
        match (self.graph.element(id), self.graph.number(id)) {
            (Element::Bf16, Some(number)) => self.writer.program.number(Element::Bf16.round(number) as f32),
            (Element::Bf16, None) if self.is_member(id) => self.operand(id, space).rounded_to_bf16(),
            _ => self.operand(id, space),
        }
    }

    fn compute(&mut self, id: Id, space: &Space) -> Block<'p> {
        let graph = self.graph;
        let node = graph.node(id);
        let (from, to) = (graph.element(node.operands[0]), node.ty.element);
        let jumps = node.op.jumps();
        let block = match (&node.op, &node.operands[..]) {
            (Op::Unary(function), &[x]) => {
                let x = if jumps { self.rounded(x, space) } else { self.operand(x, space) };
                x.unary(library::unary(*function, from))
            }
            // A narrow result cannot tell the product with a reciprocal from the quotient, which takes far longer.
            (Op::Binary(Binary::Div), &[x, divisor]) if to == Element::Bf16 && self.reciprocal(divisor).is_some() => {
                self.operand(x, space) * self.reciprocal(divisor).expect("it has one")
            }
            (Op::Binary(function), &[a, b]) => {
                let [a, b] = [a, b].map(|x| if jumps { self.rounded(x, space) } else { self.operand(x, space) });
                a.binary(library::binary(*function, from), b)
            }
            (Op::Select, &[condition, then, otherwise]) => {
                let [condition, then, otherwise] = [condition, then, otherwise].map(|x| self.operand(x, space));
                condition.select(then, otherwise)
            }
            (Op::Cast, &[x]) => match to {
                Element::Bool => self.operand(x, space).unary(tt_ops::Unary::Not).unary(tt_ops::Unary::Not),
                Element::Bf16 if from != Element::Bool => self.operand(x, space).to_floats().rounded_to_bf16(),
                _ => self.rounded(x, space),
            },
            (Op::Reduce(reduction, _), &[x]) => {
                let inner = self.inner.clone().expect("a group with a reduction has its space");
                let terms = self.operand(x, &inner).broadcast(inner.block());
                match reduction {
                    Reduction::Sum => terms.total(tile::Reduction::Sum),
                    Reduction::Mean => {
                        terms.total(tile::Reduction::Sum) / (graph.ty(x).count() / node.ty.count()) as f32
                    }
                    Reduction::Max => terms.total(tile::Reduction::Max),
                    Reduction::Min => terms.total(tile::Reduction::Min),
                }
            }
            (Op::MatMul, &[a, b]) => {
                let depth = self.group.depth.expect("a group with a product has its depth");
                let inner = Axis::sequential("inner", depth);
                let [(left, left_view), (right, right_view)] = [a, b].map(|operand| source(graph, operand, true));
                let left = self.writer.load_turned(left, &left_view, &space.with(0, inner, depth));
                left.matmul(self.writer.load(right, &right_view, &space.with(1, inner, depth)))
                    .total(tile::Reduction::Sum)
            }
            (op, _) => unreachable!("{op:?} joins no group"),
        };
        if to == Element::I32 { block.to_integers() } else { block.to_floats() }
    }

    fn reciprocal(&self, divisor: Id) -> Option<f32> {
        self.graph.number(divisor).map(|number| number.recip() as f32).filter(|number| number.is_normal())
    }
}
