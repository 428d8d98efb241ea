//! Buffers, their windows, and the pages in them.

use super::Invocation;
use crate::Lower;
use crate::emit::Emitter;
use crate::value::{Kind, Value};
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::{Bounded, Expr, Fact, Op, Region, Side, Tile};
use tt_kernel_ir::scalar::{BinOp, Ty};

pub(crate) fn fact(fact: Fact, resource: &Expr) -> Expr {
    Expr::Fact(fact, Box::new(resource.clone()))
}

/// The fact that a method of a tensor or a shard gives.
pub(super) fn fact_of(method: M) -> Option<Fact> {
    Some(match method {
        M::Pages => Fact::Pages,
        M::Width | M::PageWidth => Fact::Width,
        M::PageRows => Fact::Rows,
        M::PageColumns => Fact::Columns,
        M::Stride => Fact::Stride,
        M::FirstRow => Fact::FirstRow,
        M::FirstColumn => Fact::FirstColumn,
        M::Banks => Fact::Banks,
        _ => return None,
    })
}

/// `(batches, height, width)` of a whole tensor.
pub(super) fn tensor_shape(tensor: &Expr) -> Value {
    Value::of(Kind::Tuple, [Fact::Batches, Fact::Height, Fact::FullWidth].map(|side| fact(side, tensor)))
}

/// The tensor's shape, and the rows and the columns of pages that this core holds.
fn shard_shape(out: &mut Emitter, shard: &Expr) -> Value {
    let mut held = |first, count| {
        let end = out.binary(BinOp::WrappingAdd, fact(first, shard), fact(count, shard));
        Value::of(Kind::Span, [fact(first, shard), end])
    };
    let rows = held(Fact::FirstRow, Fact::Rows);
    let columns = held(Fact::FirstColumn, Fact::Columns);
    Value::Struct(Kind::Tuple, vec![tensor_shape(shard), rows, columns])
}

pub(crate) fn buffer_method(out: &mut Emitter, kind: Kind, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let [resource, len] = call.receiver.leaves();
    out.function.origins[out.loc].keeps_window =
        matches!(call.method, M::GrowTo | M::PopFirst | M::PushFirst | M::MoveTo);
    Ok(Some(match (kind, call.method, call.arguments) {
        (Kind::Local, M::MoveTo, [offset]) => {
            let [buffer] = call.receiver.parts()[0].leaves();
            let [front] = call.receiver.parts()[1].leaves();
            move_ends(out, &[(buffer, Side::Back), (front, Side::Front)], offset)?
        }
        (Kind::Endpoint(side, _), M::MoveTo, [offset]) => move_ends(out, &[(resource, side)], offset)?,
        (Kind::Local, ..) => {
            let end = &call.receiver.parts()[usize::from(call.method == M::Wait)];
            return end
                .kind()
                .map_or(Ok(None), |kind| buffer_method(out, kind, &Invocation { receiver: end, ..*call }));
        }
        (Kind::Endpoint(..), M::Depth, []) => Value::Scalar(fact(Fact::Pages, &resource)),
        (Kind::Endpoint(side @ Side::Front, element), M::Wait, [count])
        | (Kind::Endpoint(side @ Side::Back, element), M::Reserve, [count]) => {
            let count = out.u32(count)?;
            let count = spill_if_computed(out, count);
            out.op(Op::Open { buffer: resource.clone(), side, count: count.clone() });
            Value::of(Kind::Window(side, element), [resource, count])
        }
        (Kind::Window(side @ Side::Front, _), M::Pop, []) | (Kind::Window(side @ Side::Back, _), M::Push, []) => {
            out.op(Op::Advance { buffer: resource, side, count: len })
        }
        (Kind::Window(side @ Side::Front, _), M::PopFirst, [count])
        | (Kind::Window(side @ Side::Back, _), M::PushFirst, [count]) => {
            let count = prefix(out, call, count)?;
            out.op(Op::Advance { buffer: resource, side, count: count.clone() });
            let rest = out.binary(BinOp::WrappingSub, len, count);
            resize(out, call.receiver, rest)
        }
        (Kind::Window(side, _), M::GrowTo, [count]) => {
            let count = out.u32(count)?;
            let count = out.share(count);
            out.op(Op::Open { buffer: resource, side, count: count.clone() });
            let grown = out.binary(BinOp::Max, len, count);
            resize(out, call.receiver, grown)
        }
        (Kind::Window(..), M::Truncate, [count]) => {
            let count = out.u32(count)?;
            let shrunk = out.binary(BinOp::Min, len, count);
            resize(out, call.receiver, shrunk)
        }
        (Kind::Whole(_, element), M::Front, []) => {
            Value::of(Kind::Pages(Side::Front, element), [resource.clone(), Expr::u32(0), fact(Fact::Pages, &resource)])
        }
        (Kind::Page(..), M::Width, []) => Value::Scalar(region(out, call.receiver)?.len),
        (Kind::Page(_, element), M::Load | M::LoadBits, [index]) => {
            let raw = call.method == M::LoadBits;
            let from = one_element(out, call.receiver, index, &call.names[0])?;
            let to = out.new_var("loaded", if raw { Ty::U32 } else { element }, true);
            out.op(Op::Load { to, from, raw });
            Value::Scalar(Expr::Var(to))
        }
        (Kind::Page(..), M::LoadIn, [index, range]) => Value::Scalar(load_in(out, call, index, range)?),
        (Kind::Window(..) | Kind::Whole(..) | Kind::Pages(..) | Kind::Page(..), M::Keep, []) => {
            let pages = region(out, call.receiver)?;
            out.op(Op::Keep(pages))
        }
        (Kind::Window(..) | Kind::Whole(..) | Kind::Pages(..), M::Len | M::IsEmpty, []) => {
            let count = region(out, call.receiver)?.count;
            Value::Scalar(if call.method == M::Len { count } else { out.binary(BinOp::Eq, count, Expr::u32(0)) })
        }
        (Kind::Window(..) | Kind::Whole(..) | Kind::Pages(..) | Kind::Page(..), M::On, [core]) => {
            if !matches!(core.kind(), Some(Kind::NocCoord(_))) {
                return Err(out.expected("a `NocCoord`", core));
            }
            Value::Struct(Kind::Remote, vec![call.receiver.clone(), core.referent().clone()])
        }
        (Kind::Whole(..), M::Shape, []) => shard_shape(out, &resource),
        (Kind::Whole(..), name, [])
        | (Kind::Endpoint(..) | Kind::Window(..) | Kind::Pages(..), name @ M::Width, []) => {
            return Ok(fact_of(name).map(|wanted| Value::Scalar(fact(wanted, &resource))));
        }
        _ => return Ok(None),
    }))
}

/// A producer first waits until no page is left, since the move puts its slots over them.
fn move_ends(out: &mut Emitter, ends: &[(Expr, Side)], offset: &Value) -> Lower<Value> {
    let offset = out.u32(offset)?;
    let offset = out.share(offset);
    for (buffer, side) in ends {
        if *side == Side::Back {
            out.op(Op::Open { buffer: buffer.clone(), side: *side, count: fact(Fact::Pages, buffer) });
        }
        out.op(Op::Move { buffer: buffer.clone(), side: *side, offset: offset.clone() });
    }
    Ok(Value::UNIT)
}

/// The model checks the range. A card cannot report anything, so there the value is clamped to it.
fn load_in(out: &mut Emitter, call: &Invocation<'_>, index: &Value, range: &Value) -> Lower<Expr> {
    let from = one_element(out, call.receiver, index, &call.names[0])?;
    let (least, end, inclusive) = range_ends(out, range)?;
    let greatest = match end {
        Some(end) if !inclusive => out.binary(BinOp::Sub, end, Expr::u32(1)),
        end => end.unwrap_or(Expr::u32(u32::MAX)),
    };
    let (least, greatest) = (out.share(least), out.share(greatest));
    let to = out.new_var("loaded", Ty::U32, true);
    out.op(Op::Load { to, from, raw: true });
    let what = Bounded::Stated(call.names[0].clone());
    out.op(Op::Slice { what, start: least.clone(), end: Expr::Var(to), len: greatest.clone() });
    let raised = if least == Expr::u32(0) { Expr::Var(to) } else { out.binary(BinOp::Max, Expr::Var(to), least) };
    Ok(out.binary(BinOp::Min, raised, greatest))
}

fn spill_if_computed(out: &mut Emitter, count: Expr) -> Expr {
    if count.operands().is_empty() { count } else { out.spill("pages", count) }
}

fn resize(out: &mut Emitter, window: &Value, len: Expr) -> Value {
    out.write(&window.parts()[1], &Value::Scalar(len));
    Value::UNIT
}

/// A number of pages that the receiver, a window, must have.
fn prefix(out: &mut Emitter, call: &Invocation<'_>, count: &Value) -> Lower<Expr> {
    let ([_, len], end) = (call.receiver.leaves(), out.u32(count)?);
    let end = out.share(end);
    out.op(Op::Slice { what: Bounded::Pages(call.names[0].clone()), start: Expr::u32(0), end: end.clone(), len });
    Ok(end)
}

/// The memory that a window, a slice of one, a page or a part of one stands for.
pub(crate) fn region(out: &mut Emitter, value: &Value) -> Lower<Region<Expr>> {
    let [resource, a, b, c] = value.leaves();
    let (zero, width) = (Expr::u32(0), fact(Fact::Width, &resource));
    let (side, [first, count, offset, len]) = match value.kind() {
        Some(Kind::Window(side, _)) => (side, [zero.clone(), a, zero, width]),
        Some(Kind::Whole(side, _)) => (side, [zero.clone(), fact(Fact::Pages, &resource), zero, width]),
        Some(Kind::Pages(side, _)) => (side, [a, b, zero, width]),
        Some(Kind::Page(side, _)) => (side, [a, Expr::u32(1), b, c]),
        _ => return Err(out.expected("pages of a buffer", value)),
    };
    Ok(Region { resource, side, first, count, offset, len })
}

/// The same, for pages that an operation fills.
pub(super) fn writable(out: &mut Emitter, value: &Value) -> Lower<Region<Expr>> {
    let pages = region(out, value)?;
    if pages.side == Side::Back { Ok(pages) } else { Err(out.expected("reserved pages or scratch", value)) }
}

/// The first page of `value`, for math if `side` is the front and for a pack if it is the back.
pub(super) fn tile(out: &mut Emitter, value: &Value, side: Side) -> Lower<Tile<Expr>> {
    let Region { resource, first, side: found, .. } = region(out, value)?;
    if found != side {
        return Err(out.expected(if side == Side::Front { "a waited page" } else { "a reserved page" }, value));
    }
    Ok(Tile { resource, index: first })
}

/// The type that loads from these pages yield.
pub(crate) fn element_type(value: &Value) -> Ty {
    match value.kind() {
        Some(Kind::Window(_, ty) | Kind::Whole(_, ty) | Kind::Pages(_, ty) | Kind::Page(_, ty)) => ty,
        _ => Ty::Unknown,
    }
}

pub(crate) fn one_element(out: &mut Emitter, page: &Value, index: &Value, name: &str) -> Lower<Region<Expr>> {
    let region = region(out, page)?;
    let index = out.u32(index)?;
    let index = out.checked_index(Bounded::Elements(name.into()), index, region.len.clone());
    let offset = out.binary(BinOp::WrappingAdd, region.offset.clone(), index);
    Ok(Region { offset, len: Expr::u32(1), ..region })
}

/// `base[index]`: a page or a slice of some pages, or a part of one page.
pub(crate) fn index_pages(out: &mut Emitter, base: &Value, index: &Value, name: String) -> Lower<Value> {
    let Region { resource, side, first, count, offset, len } = region(out, base)?;
    let element = element_type(base);
    if let Some(Kind::Page(..)) = base.kind() {
        let (offset, len) = slice(out, Bounded::Elements(name), offset, len, index)?;
        return Ok(Value::of(Kind::Page(side, element), [resource, first, offset, len]));
    }
    if index.kind().is_some() {
        let (first, count) = slice(out, Bounded::Pages(name), first, count, index)?;
        return Ok(Value::of(Kind::Pages(side, element), [resource, first, count]));
    }
    let index = out.u32(index)?;
    let index = out.checked_index(Bounded::Pages(name), index, count);
    let index = out.binary(BinOp::WrappingAdd, first, index);
    Ok(Value::of(Kind::Page(side, element), [resource, index, offset, len]))
}

/// The start of a range, its end if it has one, and whether that is included.
fn range_ends(out: &mut Emitter, range: &Value) -> Lower<(Expr, Option<Expr>, bool)> {
    let (has_start, has_end, inclusive) = match range.kind() {
        Some(Kind::Range { start, end, inclusive }) => (start, end, inclusive),
        Some(Kind::Span) => (true, true, false),
        _ => return Err(out.expected("a range", range)),
    };
    let bounds = range.referent().parts();
    let start = if has_start { out.u32(&bounds[0])? } else { Expr::u32(0) };
    let end = if has_end { Some(out.u32(&bounds[bounds.len() - 1])?) } else { None };
    Ok((start, end, inclusive))
}

/// Narrows the `len` items from `first` to `range`, and returns the new first and length.
pub(crate) fn slice(out: &mut Emitter, what: Bounded, first: Expr, len: Expr, range: &Value) -> Lower<(Expr, Expr)> {
    let (start, end, inclusive) = range_ends(out, range)?;
    let mut end = end.unwrap_or_else(|| len.clone());
    if inclusive {
        end = out.binary(BinOp::Add, end, Expr::u32(1));
    }
    let (start, end) = (out.share(start), out.share(end));
    out.op(Op::Slice { what, start: start.clone(), end: end.clone(), len });
    // `w[i..i + n]` has `n` pages, which reads better than the difference.
    let len = match &end {
        Expr::Binary(BinOp::Add, _, parts, _) if parts[0] == start => parts[1].clone(),
        _ => out.binary(BinOp::WrappingSub, end, start.clone()),
    };
    Ok((out.binary(BinOp::WrappingAdd, first, start), len))
}
