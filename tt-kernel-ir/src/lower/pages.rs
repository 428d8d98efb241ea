//! Buffers, their windows, and the pages in them.

use super::value::{Kind, MethodCall, Value};
use super::{Lower, Lowering};
use crate::ir::{Bounded, Expr, Fact, Op, Region, Side, Tile};
use crate::scalar::{BinOp, Ty};

pub(super) fn fact(fact: Fact, resource: &Expr) -> Expr {
    Expr::Fact(fact, Box::new(resource.clone()))
}

pub(super) fn fact_named(method: &str) -> Option<Fact> {
    Fact::ALL.iter().find(|(_, name)| *name == method).map(|(fact, _)| *fact)
}

impl Lowering {
    pub(super) fn buffer_method(&mut self, kind: Kind, call: &MethodCall<'_>) -> Lower<Option<Value>> {
        let [resource, len] = call.receiver.leaves();
        Ok(Some(match (kind, call.name, call.arguments) {
            (Kind::Local, ..) => {
                let end = &call.receiver.parts()[usize::from(call.name == "wait")];
                return end
                    .kind()
                    .map_or(Ok(None), |kind| self.buffer_method(kind, &MethodCall { receiver: end, ..*call }));
            }
            (Kind::Endpoint(..), "depth", []) => Value::Scalar(fact(Fact::Pages, &resource)),
            (Kind::Endpoint(side @ Side::Front, element), "wait", [count])
            | (Kind::Endpoint(side @ Side::Back, element), "reserve", [count]) => {
                let count = self.u32(count)?;
                let count = self.spill_if_computed(count);
                self.op(Op::Open { buffer: resource.clone(), side, count: count.clone() });
                Value::of(Kind::Window(side, element), [resource, count])
            }
            (Kind::Window(side @ Side::Front, _), "pop", []) | (Kind::Window(side @ Side::Back, _), "push", []) => {
                self.op(Op::Advance { buffer: resource, side, count: len })
            }
            (Kind::Window(side @ Side::Front, _), "pop_first", [count])
            | (Kind::Window(side @ Side::Back, _), "push_first", [count]) => {
                let count = self.prefix(call, count)?;
                self.op(Op::Advance { buffer: resource, side, count: count.clone() });
                let rest = self.binary(BinOp::WrappingSub, len, count);
                self.resize(call.receiver, rest)
            }
            (Kind::Window(side, _), "grow_to", [count]) => {
                let count = self.u32(count)?;
                let count = self.share(count);
                self.op(Op::Open { buffer: resource, side, count: count.clone() });
                let grown = self.binary(BinOp::Max, len, count);
                self.resize(call.receiver, grown)
            }
            (Kind::Window(..), "truncate", [count]) => {
                let count = self.u32(count)?;
                let shrunk = self.binary(BinOp::Min, len, count);
                self.resize(call.receiver, shrunk)
            }
            (Kind::Whole(_, element), "front", []) => Value::of(
                Kind::Pages(Side::Front, element),
                [resource.clone(), Expr::u32(0), fact(Fact::Pages, &resource)],
            ),
            (Kind::Page(..), "width", []) => Value::Scalar(self.region(call.receiver)?.len),
            (Kind::Page(_, element), "load" | "load_bits", [index]) => {
                let raw = call.name == "load_bits";
                let from = self.one_element(call.receiver, index, &call.names[0])?;
                let to = self.new_var("loaded", if raw { Ty::U32 } else { element }, true);
                self.op(Op::Load { to, from, raw });
                Value::Scalar(Expr::Var(to))
            }
            (Kind::Page(..), "load_in", [index, range]) => Value::Scalar(self.load_in(call, index, range)?),
            (Kind::Window(..) | Kind::Whole(..) | Kind::Pages(..) | Kind::Page(..), "keep", []) => {
                let pages = self.region(call.receiver)?;
                self.op(Op::Keep(pages))
            }
            (Kind::Window(..) | Kind::Whole(..) | Kind::Pages(..), "len" | "is_empty", []) => {
                let count = self.region(call.receiver)?.count;
                Value::Scalar(if call.name == "len" { count } else { self.binary(BinOp::Eq, count, Expr::u32(0)) })
            }
            (Kind::Window(..) | Kind::Whole(..) | Kind::Pages(..) | Kind::Page(..), "on", [core]) => {
                if core.kind() != Some(Kind::NocCoord) {
                    return Err(self.expected("a `NocCoord`", core));
                }
                Value::Struct(Kind::Remote, vec![call.receiver.clone(), core.referent().clone()])
            }
            (Kind::Whole(..), name, [])
            | (Kind::Endpoint(..) | Kind::Window(..) | Kind::Pages(..), name @ "width", []) => {
                return Ok(fact_named(name).map(|wanted| Value::Scalar(fact(wanted, &resource))));
            }
            _ => return Ok(None),
        }))
    }

    /// The model checks the range. A card cannot report anything, so there the value is clamped to it.
    fn load_in(&mut self, call: &MethodCall<'_>, index: &Value, range: &Value) -> Lower<Expr> {
        let from = self.one_element(call.receiver, index, &call.names[0])?;
        let (least, end, inclusive) = self.range_ends(range)?;
        let greatest = match end {
            Some(end) if !inclusive => self.binary(BinOp::Sub, end, Expr::u32(1)),
            end => end.unwrap_or(Expr::u32(u32::MAX)),
        };
        let (least, greatest) = (self.share(least), self.share(greatest));
        let to = self.new_var("loaded", Ty::U32, true);
        self.op(Op::Load { to, from, raw: true });
        let what = Bounded::Stated(call.names[0].clone());
        self.op(Op::Slice { what, start: least.clone(), end: Expr::Var(to), len: greatest.clone() });
        let raised = if least == Expr::u32(0) { Expr::Var(to) } else { self.binary(BinOp::Max, Expr::Var(to), least) };
        Ok(self.binary(BinOp::Min, raised, greatest))
    }

    fn spill_if_computed(&mut self, count: Expr) -> Expr {
        if count.operands().is_empty() { count } else { self.spill("pages", count) }
    }

    fn resize(&mut self, window: &Value, len: Expr) -> Value {
        self.write(&window.parts()[1], &Value::Scalar(len));
        Value::UNIT
    }

    /// A number of pages that the receiver, a window, must have.
    fn prefix(&mut self, call: &MethodCall<'_>, count: &Value) -> Lower<Expr> {
        let ([_, len], end) = (call.receiver.leaves(), self.u32(count)?);
        let end = self.share(end);
        self.op(Op::Slice { what: Bounded::Pages(call.names[0].clone()), start: Expr::u32(0), end: end.clone(), len });
        Ok(end)
    }

    /// The memory that a window, a slice of one, a page or a part of one stands for.
    pub(super) fn region(&mut self, value: &Value) -> Lower<Region<Expr>> {
        let [resource, a, b, c] = value.leaves();
        let (zero, width) = (Expr::u32(0), fact(Fact::Width, &resource));
        let (side, [first, count, offset, len]) = match value.kind() {
            Some(Kind::Window(side, _)) => (side, [zero.clone(), a, zero, width]),
            Some(Kind::Whole(side, _)) => (side, [zero.clone(), fact(Fact::Pages, &resource), zero, width]),
            Some(Kind::Pages(side, _)) => (side, [a, b, zero, width]),
            Some(Kind::Page(side, _)) => (side, [a, Expr::u32(1), b, c]),
            _ => return Err(self.expected("pages of a buffer", value)),
        };
        Ok(Region { resource, side, first, count, offset, len })
    }

    pub(super) fn tile(&mut self, value: &Value) -> Lower<Tile<Expr>> {
        let Region { resource, first, .. } = self.region(value)?;
        Ok(Tile { resource, index: first })
    }

    /// The type that loads from these pages yield.
    pub(super) fn element_type(value: &Value) -> Ty {
        match value.kind() {
            Some(Kind::Window(_, ty) | Kind::Whole(_, ty) | Kind::Pages(_, ty) | Kind::Page(_, ty)) => ty,
            _ => Ty::Unknown,
        }
    }

    pub(super) fn one_element(&mut self, page: &Value, index: &Value, name: &str) -> Lower<Region<Expr>> {
        let (region, index) = (self.region(page)?, self.u32(index)?);
        let index = self.checked_index(Bounded::Elements(name.into()), index, region.len.clone());
        let offset = self.binary(BinOp::WrappingAdd, region.offset.clone(), index);
        Ok(Region { offset, len: Expr::u32(1), ..region })
    }

    /// `base[index]`: a page or a slice of some pages, or a part of one page.
    pub(super) fn index_pages(&mut self, base: &Value, index: &Value, name: String) -> Lower<Value> {
        let Region { resource, side, first, count, offset, len } = self.region(base)?;
        let element = Self::element_type(base);
        if let Some(Kind::Page(..)) = base.kind() {
            let (offset, len) = self.slice(Bounded::Elements(name), offset, len, index)?;
            return Ok(Value::of(Kind::Page(side, element), [resource, first, offset, len]));
        }
        if index.kind().is_some() {
            let (first, count) = self.slice(Bounded::Pages(name), first, count, index)?;
            return Ok(Value::of(Kind::Pages(side, element), [resource, first, count]));
        }
        let index = self.u32(index)?;
        let index = self.checked_index(Bounded::Pages(name), index, count);
        let index = self.binary(BinOp::WrappingAdd, first, index);
        Ok(Value::of(Kind::Page(side, element), [resource, index, offset, len]))
    }

    /// The start of a range, its end if it has one, and whether that is included.
    fn range_ends(&mut self, range: &Value) -> Lower<(Expr, Option<Expr>, bool)> {
        let (has_start, has_end, inclusive) = match range.kind() {
            Some(Kind::Range { start, end, inclusive }) => (start, end, inclusive),
            Some(Kind::Span) => (true, true, false),
            _ => return Err(self.expected("a range", range)),
        };
        let bounds = range.referent().parts();
        let start = if has_start { self.u32(&bounds[0])? } else { Expr::u32(0) };
        let end = if has_end { Some(self.u32(&bounds[bounds.len() - 1])?) } else { None };
        Ok((start, end, inclusive))
    }

    /// Narrows the `len` items from `first` to `range`, and returns the new first and length.
    pub(super) fn slice(&mut self, what: Bounded, first: Expr, len: Expr, range: &Value) -> Lower<(Expr, Expr)> {
        let (start, end, inclusive) = self.range_ends(range)?;
        let mut end = end.unwrap_or_else(|| len.clone());
        if inclusive {
            end = self.binary(BinOp::Add, end, Expr::u32(1));
        }
        let (start, end) = (self.share(start), self.share(end));
        self.op(Op::Slice { what, start: start.clone(), end: end.clone(), len });
        // `w[i..i + n]` has `n` pages, which reads better than the difference.
        let len = match &end {
            Expr::Binary(BinOp::Add, _, parts, _) if parts[0] == start => parts[1].clone(),
            _ => self.binary(BinOp::WrappingSub, end, start.clone()),
        };
        Ok((self.binary(BinOp::WrappingAdd, first, start), len))
    }
}
