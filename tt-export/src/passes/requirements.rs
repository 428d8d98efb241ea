//! Puts before each compute operation every set-up call that it relies on, needed or not.

use tt_kernel_ir::ir::{Expr, FormatRef, Inputs, Op, StmtKind, any, rewrite};
use tt_kernel_ir::{DataFormat, PackMode, TILE_SIDE, TileOp};

use super::direct::is_direct;
use crate::program::tree::{Node, ops, unpacked};
use crate::program::{Kernel, Operand, Relayout, Setup, Sources};

pub(super) fn insert(kernel: &mut Kernel) {
    let mut body = std::mem::take(&mut kernel.body);
    bracket_relayouts(kernel, &mut body);
    let targets = ops(&body).into_iter().filter_map(|op| match op {
        Op::Pack { to, .. } => Some(operand(kernel, &to.resource)),
        _ => None,
    });
    let (targets, mut packs_seen) = (targets.collect::<Vec<_>>(), 0);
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

pub(super) fn operand(kernel: &Kernel, resource: &Expr) -> Operand {
    let handle = kernel.representative(resource);
    Operand { handle, pages: kernel.pages(resource), direct: is_direct(kernel, handle) }
}

/// The buffers of an operation that reads tiles. One buffer stands in both places.
fn sources(kernel: &Kernel, op: &Op<Expr>, swapped: bool) -> Option<Sources> {
    let buffers = unpacked(op);
    Some(Sources { a: operand(kernel, buffers.first()?), b: operand(kernel, buffers.last()?), swapped })
}

/// `next_target` is the buffer of the next pack in the text.
fn required(kernel: &Kernel, effect: &Op<Expr>, next_target: Option<Operand>) -> Vec<Setup> {
    match effect {
        Op::Math { op, inputs, .. } => {
            // Operations that share an init need it only once.
            let shares_init = |other: &TileOp| other.metalium().init == op.metalium().init;
            let op = TileOp::ALL.iter().copied().find(shares_init).unwrap_or(*op);
            let Some(sources) = sources(kernel, effect, op.metalium().swapped) else {
                let formats = match inputs {
                    Inputs::Formats(from, to) => Some((kernel.format(from), kernel.format(to))),
                    _ => None,
                };
                return vec![Setup::Vector { op, formats }];
            };
            let out = next_target.filter(|_| op.metalium().uninit.is_some()).unwrap_or(sources.a);
            vec![Setup::Formats(sources), Setup::Matrix { op, sources, out }]
        }
        Op::Matmul(block) => sources(kernel, effect, true).map_or_else(Vec::new, |sources| {
            let shape = [&block.columns, &block.rows, &block.inner].map(Expr::clone);
            vec![Setup::Formats(sources), Setup::MatmulBlock { sources, transposed: block.transposed, shape }]
        }),
        Op::Pack { to, mode, .. } => packer(operand(kernel, &to.resource), *mode).to_vec(),
        _ => Vec::new(),
    }
}

fn packer(to: Operand, mode: PackMode) -> [Setup; 3] {
    [
        Setup::PackFormat(Operand { direct: false, ..to }),
        Setup::Accumulate(mode == PackMode::Add),
        Setup::Relu(mode == PackMode::Relu),
    ]
}

impl Kernel {
    /// The format that a type argument names.
    pub(crate) fn format(&self, format: &FormatRef) -> DataFormat {
        match format {
            FormatRef::Fixed(format) => *format,
            FormatRef::Named(name) => {
                self.formats.iter().find(|(known, _)| known == name).map_or(DataFormat::Bf16, |(_, format)| *format)
            }
        }
    }

    /// The tiles of an untilize that go through DST at a time, which must divide the row.
    pub(crate) fn untilize_block(&self, relayout: &Relayout) -> u32 {
        (1..=self.dst.capacity().min(8)).rfind(|block| relayout.tiles.is_multiple_of(*block)).unwrap_or(1)
    }

    /// What a tilize or untilize converts.
    pub(crate) fn relayout(&self, op: &Op<Expr>) -> Option<Relayout> {
        let (Op::Tilize { from, to } | Op::Untilize { from, to }) = op else { return None };
        let (to_tiles, from, to) =
            (matches!(op, Op::Tilize { .. }), operand(self, &from.resource), operand(self, &to.resource));
        let rows = if to_tiles { from } else { to };
        Some(Relayout { to_tiles, from, to, tiles: rows.pages.shape.elements() / TILE_SIDE })
    }
}

/// Puts init and uninit round each tilize or untilize, or round the outermost loop that does nothing else.
fn bracket_relayouts(kernel: &Kernel, block: &mut Vec<Node>) {
    for mut node in std::mem::take(block) {
        let Some(relayout) = sole_relayout(kernel, &node) else {
            node.blocks_mut().for_each(|inner| bracket_relayouts(kernel, inner));
            block.push(node);
            continue;
        };
        let (Relayout { from, to, .. }, loc) = (relayout, node.loc);
        let formats = Setup::Formats(Sources { a: from, b: from, swapped: false });
        let before = [formats, Setup::Mask(None)].into_iter().chain(packer(to, PackMode::Plain));
        block.extend(before.chain([Setup::BeginRelayout(relayout)]).map(|setup| Node::effect(setup, loc)));
        block.extend([node, Node::effect(Setup::EndRelayout(relayout), loc)]);
    }
}

fn sole_relayout(kernel: &Kernel, node: &Node) -> Option<Relayout> {
    let Some((_, body)) = node.as_loop() else { return kernel.relayout(node.as_op()?) };
    let effects = ops(body);
    let relayout = effects.iter().find_map(|op| kernel.relayout(op))?;
    let is_other = |op: &&Op<Expr>| match op {
        Op::Open { .. } | Op::Advance { .. } | Op::Load { .. } | Op::Print(_) | Op::Fail(_) => false,
        _ => kernel.relayout(op) != Some(relayout),
    };
    let defines = |target| {
        any(
            std::slice::from_ref(node),
            &|inner| matches!(inner.kind, StmtKind::For { label, .. } | StmtKind::Loop { label, .. } | StmtKind::Block { label, .. } if label == target),
        )
    };
    let escapes = |inner: &Node| match inner.kind {
        StmtKind::Break(label) | StmtKind::Continue(label) => !defines(label),
        _ => matches!(inner.kind, StmtKind::Return),
    };
    (!effects.iter().any(is_other) && !any(body, &escapes)).then_some(relayout)
}
