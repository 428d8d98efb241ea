//! The methods of the NoC, and of the things that it addresses.

use super::pages::{fact, fact_named};
use super::value::{Kind, MethodCall, Value};
use super::{Lower, Lowering};
use crate::ir::{Axis, Barrier, Bounded, Expr, Fact, Far, Op, Rect, View};
use crate::scalar::{BinOp, Ty};

const TRANSACTION_IDS: u32 = 16;

impl Lowering {
    pub(super) fn here(&self) -> Value {
        Value::of(Kind::Core, [Expr::Here(Axis::X), Expr::Here(Axis::Y)])
    }

    pub(super) fn noc_method(&mut self, noc: u8, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        let id = call.receiver.all_leaves().pop();
        let barriers = [Barrier::Read, Barrier::Flush, Barrier::Write, Barrier::Atomic];
        if let Some(kind) = barriers.into_iter().find(|kind| kind.method() == call.name) {
            return Ok(Some(self.op(Op::Barrier { noc, id, kind })));
        }
        let op = match (call.name, call.arguments) {
            ("read", [from, to]) => Op::Read { noc, id, from: self.far(from)?, to: self.region(to)? },
            ("write", [from, to]) => Op::Write { noc, id, from: self.region(from)?, to: self.far(to)? },
            ("multicast" | "multicast_linked", [from, cores]) => {
                let linked = call.name == "multicast_linked";
                Op::Multicast { noc, from: self.region(from)?, into: None, cores: self.rect(cores)?, linked }
            }
            ("multicast_into", [from, into, cores]) => {
                let into = Some(self.region(into)?);
                Op::Multicast { noc, from: self.region(from)?, into, cores: self.rect(cores)?, linked: false }
            }
            ("zero", [to]) => Op::Zero { noc, to: self.region(to)? },
            ("increment" | "set", [semaphore, core, value]) => {
                let ([semaphore], [x, y]) =
                    (self.fields(semaphore, Kind::Semaphore)?, self.fields(core, Kind::NocCoord)?);
                Op::SemaphoreSend { noc, semaphore, x, y, value: self.u32(value)?, increment: call.name == "increment" }
            }
            ("multicast_set", [semaphore, cores, value]) => {
                let [semaphore] = self.fields(semaphore, Kind::Semaphore)?;
                Op::SemaphoreMulticast { noc, semaphore, cores: self.rect(cores)?, value: self.u32(value)? }
            }
            ("store" | "store_bits", [page, index, value]) => {
                let raw = call.name == "store_bits";
                let value = self.typed(value, if raw { Ty::U32 } else { Self::element_type(page) })?;
                Op::Store { to: self.one_element(page, index, &call.names[1])?, value, raw }
            }
            ("fill", [pages, value]) => {
                Op::Store { to: self.region(pages)?, value: self.typed(value, Self::element_type(pages))?, raw: false }
            }
            _ => return self.noc_address(noc, call),
        };
        Ok(Some(self.op(op)))
    }

    fn noc_address(&mut self, noc: u8, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        Ok(Some(match (call.name, call.arguments) {
            ("here", []) => self.here(),
            ("locate", [core]) => {
                let [x, y] = self.fields(core, Kind::Core)?.map(|part| self.share(part));
                self.op(Op::Locate { x: x.clone(), y: y.clone() });
                Value::of(Kind::NocCoord, [x, y])
            }
            ("cover", [cores]) => {
                let [x0, x1, y0, y1] = self.fields(cores, Kind::Cores)?.map(|part| self.share(part));
                self.op(Op::Cover(Rect { x0: x0.clone(), x1: x1.clone(), y0: y0.clone(), y1: y1.clone() }));
                Value::Struct(Kind::NocRect, vec![Value::of(Kind::Span, [x0, x1]), Value::of(Kind::Span, [y0, y1])])
            }
            ("transaction", [id]) => {
                let id = self.u32(id)?;
                Value::of(
                    Kind::Transaction(noc),
                    [self.checked_index(Bounded::TransactionId, id, Expr::u32(TRANSACTION_IDS))],
                )
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn address_method(&mut self, kind: Kind, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        let [resource, a, b, c] = call.receiver.leaves();
        Ok(Some(match (kind, call.name, call.arguments) {
            (Kind::NocRect, ..) => return self.rectangle_method(call),
            (Kind::Semaphore, "wait_eq" | "wait_min", [value]) => {
                let value = self.u32(value)?;
                self.op(Op::SemaphoreWait { semaphore: resource, value, exact: call.name == "wait_eq" })
            }
            (Kind::Semaphore, "set", [value]) => {
                let value = self.u32(value)?;
                self.op(Op::SemaphoreSet { semaphore: resource, value })
            }
            (Kind::Tensor(View::Pages), "page", [page]) => {
                let width = fact(Fact::Width, &resource);
                Value::of(Kind::TensorPage, [resource, self.u32(page)?, Expr::u32(0), width])
            }
            (Kind::Tensor(View::Banks), "bank", [bank]) => Value::of(Kind::Bank, [resource, self.u32(bank)?]),
            (Kind::Tensor(_), "page_width", []) => Value::Scalar(fact(Fact::Width, &resource)),
            (Kind::Tensor(_), "shape", []) => {
                Value::of(Kind::Tuple, [Fact::Batches, Fact::Height, Fact::FullWidth].map(|side| fact(side, &resource)))
            }
            (Kind::Tensor(_), name, []) => {
                return Ok(fact_named(name).map(|wanted| Value::Scalar(fact(wanted, &resource))));
            }
            (Kind::TensorPage, "part", [range]) => {
                let (offset, len) = self.slice(Bounded::Elements(String::new()), b, c, range)?;
                Value::of(Kind::TensorPage, [resource, a, offset, len])
            }
            (Kind::Bank, "pages", []) => {
                let later = self.binary(BinOp::SaturatingSub, fact(Fact::Pages, &resource), a);
                Value::Scalar(self.binary(BinOp::DivCeil, later, fact(Fact::Banks, &resource)))
            }
            (Kind::Bank, "run", [first, count]) => {
                Value::of(Kind::BankPages, [resource, a, self.u32(first)?, self.u32(count)?])
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn fields<const N: usize>(&mut self, value: &Value, kind: Kind) -> Lower<[Expr; N]> {
        if value.kind() == Some(kind) {
            Ok(value.leaves())
        } else {
            Err(self.expected(&format!("a `{kind:?}`"), value))
        }
    }

    fn rect(&mut self, cores: &Value) -> Lower<Rect<Expr>> {
        let [x0, x1, y0, y1] = self.fields(cores, Kind::NocRect)?;
        Ok(Rect { x0, x1, y0, y1 })
    }

    pub(super) fn far(&mut self, value: &Value) -> Lower<Far<Expr>> {
        let [tensor, a, b, c] = value.leaves();
        Ok(match (value.kind(), value.referent().parts()) {
            (Some(Kind::TensorPage), _) => Far::Page { tensor, page: a, offset: b, len: c },
            (Some(Kind::BankPages), _) => Far::Bank { tensor, bank: a, first: b, count: c },
            (Some(Kind::Remote), [pages, core]) => {
                let [x, y] = core.leaves();
                Far::Core { region: self.region(pages)?, x, y }
            }
            _ => Far::Local(self.region(value)?),
        })
    }
}
