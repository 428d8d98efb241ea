//! Puts before each compute operation every set-up call that it relies on, needed or not.
//!
//! `placement` then removes those whose effect already stands.

use tt_kernel_ir::ir::{Expr, Loc, Op, StmtKind, any, rewrite};
use tt_kernel_ir::{PackMode, TILE_SIDE, TileOp};

use super::configuration::Configuration;
use super::flow::find_with;
use super::{COMPUTE, Pass, Run};
use crate::program::tree::{Node, ops, unpacked};
use crate::program::{MetalKernel, MetaliumOp, ReduceAxis, Relayout, Setup, SetupBuffer, Sources};

pub(super) const PASS: Pass = Pass {
    name: "requirements",
    roles: COMPUTE,
    run: Run::EachKernel(insert),
    ensures: "the set-up that an operation relies on stands on every path to it",
    find_violation: find_unprepared,
    is_lasting: false,
};

fn insert(kernel: &mut MetalKernel) {
    let mut body = std::mem::take(&mut kernel.body);
    bracket_relayouts(kernel, &mut body);
    let targets = ops(&body).into_iter().filter_map(|op| match op {
        Op::Pack { to, .. } => Some(operand(kernel, &to.resource)),
        _ => None,
    });
    let targets = targets.collect::<Vec<_>>();
    let mut packs_seen = 0;
    rewrite(&mut body, &mut |node| {
        let Some(op) = node.as_op() else { return vec![node] };
        let setups = required(kernel, op, targets.get(packs_seen).copied());
        packs_seen += usize::from(matches!(op, Op::Pack { .. }));
        let mut nodes: Vec<_> = setups.into_iter().map(|setup| Node::effect(setup, node.loc)).collect();
        nodes.push(node);
        nodes
    });
    kernel.body = body;
}

pub(super) fn operand(kernel: &MetalKernel, resource: &Expr) -> SetupBuffer {
    let handle = kernel.representative(resource);
    SetupBuffer { handle, pages: kernel.pages(resource), direct: kernel.is_direct(handle) }
}

/// The buffers of an operation that reads tiles. One buffer stands in both places.
fn sources(kernel: &MetalKernel, op: &Op<Expr>, swapped: bool) -> Option<Sources> {
    let buffers = unpacked(op);
    Some(Sources { a: operand(kernel, buffers.first()?), b: operand(kernel, buffers.last()?), swapped })
}

/// `next_target` is the buffer of the next pack in the text.
fn required(kernel: &MetalKernel, effect: &Op<Expr>, next_target: Option<SetupBuffer>) -> Vec<Setup> {
    match effect {
        Op::Math { op, inputs, .. } => {
            // Operations that share an init need it only once. But a minimum of rows overwrites the instructions that
            // the init records for one of columns.
            let shares_init = |other: &TileOp| {
                other.metalium().is_some_and(|other| other.init == op.calls().init)
                    && ReduceAxis::of(*other) == ReduceAxis::of(*op)
            };
            let op = TileOp::ALL.iter().copied().find(shares_init).expect("an operation shares its own init");
            let Some(sources) = sources(kernel, effect, op.calls().swapped) else {
                return vec![Setup::Vector { op, formats: kernel.typecast(inputs) }];
            };
            let out = next_target.filter(|_| op.calls().uninit.is_some()).unwrap_or(sources.a);
            vec![Setup::Formats(sources), Setup::Matrix { op, sources, out }]
        }
        Op::Matmul(block) => {
            let sources = sources(kernel, effect, true).expect("a block product reads two buffers");
            let shape = [&block.columns, &block.rows, &block.inner].map(Expr::clone);
            vec![Setup::Formats(sources), Setup::MatmulBlock { sources, transposed: block.transposed, shape }]
        }
        Op::Vector(_) => vec![Setup::Routines],
        Op::Sort(_) => vec![Setup::Sort],
        Op::PackRows(to) => {
            [&[Setup::Mask(None)], &packer(operand(kernel, &to.resource), PackMode::Plain)[..]].concat()
        }
        Op::Pack { to, mode, .. } => packer(operand(kernel, &to.resource), *mode).to_vec(),
        _ => Vec::new(),
    }
}

fn packer(to: SetupBuffer, mode: PackMode) -> [Setup; 3] {
    [
        Setup::PackFormat(SetupBuffer { direct: false, ..to }),
        Setup::Accumulate(mode == PackMode::Add),
        Setup::Relu(mode == PackMode::Relu),
    ]
}

impl MetalKernel {
    /// The tiles of an untilize that go through DST at a time, which must divide the row.
    pub(crate) fn untilize_block(&self, relayout: &Relayout) -> u32 {
        let divides = |block: &u32| relayout.tiles.is_multiple_of(*block);
        (1..=self.dst.capacity().min(8)).rfind(divides).expect("1 divides every row")
    }

    /// What a tilize or untilize converts.
    pub(crate) fn relayout(&self, op: &Op<Expr>) -> Option<Relayout> {
        let (Op::Tilize { from, to } | Op::Untilize { from, to }) = op else { return None };
        let to_tiles = matches!(op, Op::Tilize { .. });
        let from = operand(self, &from.resource);
        let to = operand(self, &to.resource);
        let rows = if to_tiles { from } else { to };
        let tiles = rows.pages.shape.elements() / TILE_SIDE;
        let is_fast = if to_tiles {
            self.dst.tilizes_fast(from.pages.format, to.pages.format, tiles)
        } else {
            self.dst.untilizes_fast(self.target.arch, from.pages.format, to.pages.format, tiles)
        };
        Some(Relayout { to_tiles, is_fast, from, to, tiles })
    }
}

/// Puts init and uninit round each tilize or untilize, or round the outermost loop that does nothing else.
fn bracket_relayouts(kernel: &MetalKernel, block: &mut Vec<Node>) {
    for mut node in std::mem::take(block) {
        let Some(relayout) = sole_relayout(kernel, &node) else {
            for inner in node.blocks_mut() {
                bracket_relayouts(kernel, inner);
            }
            block.push(node);
            continue;
        };
        let Relayout { from, to, .. } = relayout;
        let loc = node.loc;
        let formats = Setup::Formats(Sources { a: from, b: from, swapped: false });
        let before = [formats, Setup::Mask(None)].into_iter().chain(packer(to, PackMode::Plain));
        block.extend(before.chain([Setup::BeginRelayout(relayout)]).map(|setup| Node::effect(setup, loc)));
        block.extend([node, Node::effect(Setup::EndRelayout(relayout), loc)]);
    }
}

fn sole_relayout(kernel: &MetalKernel, node: &Node) -> Option<Relayout> {
    let Some((_, body)) = node.as_loop() else { return kernel.relayout(node.as_op()?) };
    let effects = ops(body);
    let relayout = effects.iter().find_map(|op| kernel.relayout(op))?;
    let is_other = |op: &&Op<Expr>| match op {
        Op::Open { .. }
        | Op::Advance { .. }
        | Op::Move { .. }
        | Op::Load { .. }
        | Op::Slice { .. }
        | Op::Print(_)
        | Op::Fail(_) => false,
        _ => kernel.relayout(op) != Some(relayout),
    };
    let defines = |target| any(std::slice::from_ref(node), &|inner| inner.label() == Some(target));
    let escapes = |inner: &Node| match inner.kind {
        StmtKind::Break(label) | StmtKind::Continue(label) => !defines(label),
        _ => matches!(inner.kind, StmtKind::Return),
    };
    (!effects.iter().any(is_other) && !any(body, &escapes)).then_some(relayout)
}

/// An operation that may run without the set-up that it relies on.
pub(super) fn find_unprepared(kernel: &MetalKernel) -> Option<Loc> {
    find_with(kernel, Configuration::default(), &mut |node, configuration| {
        let Some(op) = node.as_op() else { return false };
        !required(kernel, op, configuration.reduction_target()).iter().all(|setup| configuration.holds(setup))
    })
}
