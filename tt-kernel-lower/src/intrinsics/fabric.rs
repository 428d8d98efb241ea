//! The methods of the fabric, its connections and their slots.

use super::Invocation;
use super::buffers::region;
use super::noc::{far, fields};
use super::sequences::span;
use crate::Lower;
use crate::emit::Emitter;
use crate::value::{Kind, Value};
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::{
    Barrier, Channel, Expr, FABRIC_WORDS, FabricAction, FabricOp, Increment, Op, Packet, Route, RouteKind,
};
use tt_kernel_ir::scalar::{BinOp, Ty};

fn route(kind: RouteKind, operands: impl IntoIterator<Item = Expr>) -> Value {
    let padded = operands.into_iter().chain(std::iter::repeat(Expr::u32(0))).take(6);
    Value::of(Kind::Route, [Expr::u32(kind as u32)].into_iter().chain(padded))
}

/// The number of a `Direction`.
fn direction(out: &mut Emitter, side: &Value) -> Lower<Expr> {
    if let Some(Kind::Enum(_)) = side.kind() { Ok(side.tag()) } else { out.u32(side) }
}

pub(crate) fn fabric_method(out: &mut Emitter, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let words: [Expr; FABRIC_WORDS.len()] = call.receiver.leaves();
    let [mesh, row, column, .., cabled_sides] = words.clone();
    Ok(Some(match (call.method, call.arguments) {
        (M::Mesh, []) => Value::of(Kind::MeshId, [mesh]),
        (M::Chip, []) => Value::of(Kind::ChipCoord, [row, column]),
        (M::HasNeighbour, [side]) => {
            let side = direction(out, side)?;
            let shifted = out.binary(BinOp::Shr, cabled_sides, side);
            let bit = out.binary(BinOp::And, shifted, Expr::u32(1));
            Value::Scalar(out.binary(BinOp::Eq, bit, Expr::u32(1)))
        }
        (M::Locate, [mesh, chip]) => {
            let ([mesh], [row, column]) = (mesh.leaves(), chip.leaves());
            Value::of(Kind::ChipAddress, [mesh, row, column].map(|part| out.share(part)))
        }
        (M::Cover, [first, last]) => route(RouteKind::Rectangle, [first.leaves::<3>(), last.leaves()].concat()),
        (M::Hops, [hops]) => {
            let hops = out.u32(hops)?;
            let hops = out.share(hops);
            route(RouteKind::Hops, [hops.clone(), out.binary(BinOp::Add, hops, Expr::u32(1))])
        }
        (M::Line, [hops]) => route(RouteKind::Hops, span(out, hops)?.all_leaves()),
        (M::Sparse, [mask]) => route(RouteKind::Sparse, [out.u32(mask)?]),
        (M::Connect, [noc, toward, plane]) => {
            let Some(Kind::Noc(noc)) = noc.kind() else { return Err(out.expected("a NoC", noc)) };
            let (side, chip) = match toward.kind() {
                Some(Kind::ChipAddress) => (Expr::u32(Channel::TOWARD), toward.leaves()),
                _ => (direction(out, toward)?, [0; 3].map(Expr::u32)),
            };
            let fields = [side].into_iter().chain(chip).chain([out.u32(plane)?]);
            let connection = Value::of(Kind::Connection(noc), fields.map(|field| out.share(field)));
            act(out, noc, &connection, FabricAction::Connect);
            connection
        }
        (name, []) => {
            let index = FABRIC_WORDS.iter().position(|word| *word == name.name());
            return Ok(index.map(|index| Value::Scalar(words[index].clone())));
        }
        _ => return Ok(None),
    }))
}

pub(crate) fn connection_method(out: &mut Emitter, noc: u8, call: &Invocation<'_>) -> Option<Value> {
    match (call.method, call.arguments) {
        (M::Slot, []) => {
            act(out, noc, call.receiver, FabricAction::Slot);
            Some(slot(noc, call.receiver, true))
        }
        (M::Close, []) => {
            out.op(Op::Barrier { noc, id: None, kind: Barrier::Flush });
            Some(act(out, noc, call.receiver, FabricAction::Close))
        }
        _ => None,
    }
}

pub(crate) fn slot_method(out: &mut Emitter, noc: u8, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let (chips, write, increment) = match (call.method, call.arguments) {
        (M::Unflushed, []) => return Ok(Some(slot(noc, call.receiver, false))),
        (M::Write, [chips, from, to]) => (chips, Some((from, std::slice::from_ref(to))), None),
        (M::Scatter, [chips, from, to]) if to.kind() == Some(Kind::Tuple) => {
            (chips, Some((from, to.referent().parts())), None)
        }
        (M::Scatter, [_, _, to]) => return Err(out.expected("a tuple of destinations", to)),
        (M::Increment, [chips, semaphore, core, amount]) => (chips, None, Some((semaphore, core, amount))),
        (M::WriteThenIncrement, [chips, from, to, semaphore, core, amount]) => {
            (chips, Some((from, std::slice::from_ref(to))), Some((semaphore, core, amount)))
        }
        _ => return Ok(None),
    };
    let [kind, operands @ ..]: [Expr; 7] = match chips.kind() {
        Some(Kind::ChipAddress) => route(RouteKind::Rectangle, [chips.leaves::<3>(), chips.leaves()].concat()).leaves(),
        _ => chips.leaves(),
    };
    let mut packet = Packet { route: Route { kind, operands }, from: None, to: Vec::new(), increment: None };
    if let Some((from, to)) = write {
        packet.from = Some(region(out, from)?);
        packet.to = to.iter().map(|to| far(out, to, noc)).collect::<Lower<_>>()?;
    }
    if let Some((semaphore, core, amount)) = increment {
        let [semaphore] = fields(out, semaphore, Kind::Semaphore)?;
        let [x, y] = fields(out, core, Kind::NocCoord(noc))?;
        let [.., flush]: [Expr; 6] = call.receiver.leaves();
        packet.increment = Some(Increment { semaphore, x, y, amount: out.u32(amount)?, flush });
    }
    Ok(Some(act(out, noc, call.receiver, FabricAction::Send(packet))))
}

fn slot(noc: u8, channel: &Value, flush: bool) -> Value {
    let fields = channel.leaves::<5>().into_iter().chain([Expr::Const(flush.into(), Ty::Bool)]);
    Value::of(Kind::FreeSlot(noc), fields)
}

fn act(out: &mut Emitter, noc: u8, channel: &Value, action: FabricAction<Expr>) -> Value {
    let [side, mesh, row, column, plane] = channel.leaves();
    let channel = Channel { side, chip: [mesh, row, column], plane };
    out.op(Op::Fabric(Box::new(FabricOp { noc, channel, action })))
}
