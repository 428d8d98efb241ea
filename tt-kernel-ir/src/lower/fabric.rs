//! The methods of the fabric, its connections and their slots.

use super::value::{Kind, MethodCall, Value};
use super::{Lower, Lowering};
use crate::ir::{
    Barrier, Channel, Expr, FABRIC_WORDS, FabricAction, FabricOp, Increment, Op, Packet, Route, RouteKind,
};
use crate::scalar::{BinOp, Ty};

fn route(kind: RouteKind, operands: impl IntoIterator<Item = Expr>) -> Value {
    let padded = operands.into_iter().chain(std::iter::repeat(Expr::u32(0))).take(6);
    Value::of(Kind::Route, [Expr::u32(kind as u32)].into_iter().chain(padded))
}

impl Lowering {
    pub(super) fn fabric_method(&mut self, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        let words: [Expr; FABRIC_WORDS.len()] = call.receiver.leaves();
        let [mesh, row, column, .., cabled_sides] = words.clone();
        Ok(Some(match (call.name, call.arguments) {
            ("mesh", []) => Value::of(Kind::MeshId, [mesh]),
            ("chip", []) => Value::of(Kind::ChipCoord, [row, column]),
            ("has_neighbour", [side]) => {
                let side = self.u32(side)?;
                let shifted = self.binary(BinOp::Shr, cabled_sides, side);
                let bit = self.binary(BinOp::And, shifted, Expr::u32(1));
                Value::Scalar(self.binary(BinOp::Eq, bit, Expr::u32(1)))
            }
            ("locate", [mesh, chip]) => {
                let ([mesh], [row, column]) = (mesh.leaves(), chip.leaves());
                Value::of(Kind::ChipAddress, [mesh, row, column].map(|part| self.share(part)))
            }
            ("cover", [first, last]) => route(RouteKind::Rectangle, [first.leaves::<3>(), last.leaves()].concat()),
            ("hops", [hops]) => {
                let hops = self.u32(hops)?;
                let hops = self.share(hops);
                route(RouteKind::Hops, [hops.clone(), self.binary(BinOp::Add, hops, Expr::u32(1))])
            }
            ("line", [hops]) => route(RouteKind::Hops, self.span(hops)?.all_leaves()),
            ("sparse", [mask]) => route(RouteKind::Sparse, [self.u32(mask)?]),
            ("connect", [noc, toward, plane]) => {
                let Some(Kind::Noc(noc)) = noc.kind() else { return Err(self.expected("a NoC", noc)) };
                let (side, chip) = match toward.kind() {
                    Some(Kind::ChipAddress) => (Expr::u32(Channel::TOWARD), toward.leaves()),
                    _ => (self.u32(toward)?, [0; 3].map(Expr::u32)),
                };
                let fields = [side].into_iter().chain(chip).chain([self.u32(plane)?]);
                let connection = Value::of(Kind::Connection(noc), fields.map(|field| self.share(field)));
                self.act(noc, &connection, FabricAction::Connect);
                connection
            }
            (name, []) => {
                let index = FABRIC_WORDS.iter().position(|word| *word == name);
                return Ok(index.map(|index| Value::Scalar(words[index].clone())));
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn connection_method(&mut self, noc: u8, call: &MethodCall<'_>) -> Option<Value> {
        match (call.name, call.arguments) {
            ("slot", []) => {
                self.act(noc, call.receiver, FabricAction::Slot);
                Some(Self::slot(noc, call.receiver, true))
            }
            ("close", []) => {
                self.op(Op::Barrier { noc, id: None, kind: Barrier::Flush });
                Some(self.act(noc, call.receiver, FabricAction::Close))
            }
            _ => None,
        }
    }

    pub(super) fn slot_method(&mut self, noc: u8, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        let (chips, write, increment) = match (call.name, call.arguments) {
            ("unflushed", []) => return Ok(Some(Self::slot(noc, call.receiver, false))),
            ("write", [chips, from, to]) => (chips, Some((from, std::slice::from_ref(to))), None),
            ("scatter", [chips, from, to]) if to.kind() == Some(Kind::Tuple) => {
                (chips, Some((from, to.referent().parts())), None)
            }
            ("scatter", [_, _, to]) => return Err(self.expected("a tuple of destinations", to)),
            ("increment", [chips, semaphore, core, amount]) => (chips, None, Some((semaphore, core, amount))),
            ("write_then_increment", [chips, from, to, semaphore, core, amount]) => {
                (chips, Some((from, std::slice::from_ref(to))), Some((semaphore, core, amount)))
            }
            _ => return Ok(None),
        };
        let [kind, operands @ ..]: [Expr; 7] = match chips.kind() {
            Some(Kind::ChipAddress) => {
                route(RouteKind::Rectangle, [chips.leaves::<3>(), chips.leaves()].concat()).leaves()
            }
            _ => chips.leaves(),
        };
        let mut packet = Packet { route: Route { kind, operands }, from: None, to: Vec::new(), increment: None };
        if let Some((from, to)) = write {
            packet.from = Some(self.region(from)?);
            packet.to = to.iter().map(|to| self.far(to)).collect::<Lower<_>>()?;
        }
        if let Some((semaphore, core, amount)) = increment {
            let ([semaphore], [x, y]) = (self.fields(semaphore, Kind::Semaphore)?, self.fields(core, Kind::NocCoord)?);
            let [.., flush]: [Expr; 6] = call.receiver.leaves();
            packet.increment = Some(Increment { semaphore, x, y, amount: self.u32(amount)?, flush });
        }
        Ok(Some(self.act(noc, call.receiver, FabricAction::Send(packet))))
    }

    fn slot(noc: u8, channel: &Value, flush: bool) -> Value {
        let fields = channel.leaves::<5>().into_iter().chain([Expr::Const(flush.into(), Ty::Bool)]);
        Value::of(Kind::FreeSlot(noc), fields)
    }

    fn act(&mut self, noc: u8, channel: &Value, action: FabricAction<Expr>) -> Value {
        let [side, mesh, row, column, plane] = channel.leaves();
        let channel = Channel { side, chip: [mesh, row, column], plane };
        self.op(Op::Fabric(Box::new(FabricOp { noc, channel, action })))
    }
}
