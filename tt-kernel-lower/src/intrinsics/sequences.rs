//! Ranges, spans, arrays, slices and their adapters: their methods, and what a `for` loop makes of them.

use super::Invocation;
use super::noc::here;
use crate::emit::Emitter;
use crate::value::Alias;
use crate::value::{Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::{Bounded, Expr, Op, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty};

/// The variable of a `for` loop, and the item that it stands for.
pub(crate) struct Counter {
    pub(crate) var: VarId,
    /// The start, the end and the step.
    pub(crate) bounds: [Expr; 3],
    pub(crate) item: Value,
}

fn usize(value: u32) -> Expr {
    Expr::Const(value.into(), Ty::Usize)
}

/// A plain range counts itself. Anything else counts its items from 0, and derives each from the count.
pub(crate) fn counter(out: &mut Emitter, sequence: &Value, name: &str) -> Counter {
    let (range, step) = match (sequence.kind(), sequence.referent().parts()) {
        (Some(Kind::StepBy), [range, step]) => (range, step.leaves::<1>()[0].clone()),
        _ => (sequence, usize(1)),
    };
    if let Some(Kind::HALF_OPEN | Kind::Span) = range.kind() {
        let [start, end] = range.leaves();
        let var = out.new_var(name, out.ty(&start), true);
        return Counter { var, bounds: [start, end, step], item: Value::Scalar(Expr::Var(var)) };
    }
    let sequence = out.copy("items", sequence);
    let var = out.new_var("nth", Ty::Usize, true);
    let (count, item) = match count(out, &sequence) {
        Ok(count) => (count, item(out, &sequence, Expr::Var(var)).unwrap_or(Value::Unknown)),
        Err(_) => (Expr::UNKNOWN, Value::Unknown),
    };
    Counter { var, bounds: [usize(0), count, usize(1)], item }
}

/// The number of items, as a `usize`.
pub(crate) fn count(out: &mut Emitter, sequence: &Value) -> Lower<Expr> {
    let sequence = sequence.referent();
    match (sequence, sequence.parts()) {
        (Value::Array(len, _), _) => Ok(usize(*len)),
        (Value::Struct(Kind::Slice, _), [_, _, Value::Scalar(len)]) => Ok(len.clone()),
        (Value::Struct(Kind::HALF_OPEN | Kind::Span, _), _) => {
            let [start, end] = sequence.leaves();
            Ok(out.binary(BinOp::Distance, start, end))
        }
        (Value::Struct(Kind::Range { start: true, end: true, .. }, _), _) => {
            let [start, last] = sequence.leaves();
            let between = out.binary(BinOp::Distance, start.clone(), last.clone());
            let count = out.binary(BinOp::Add, between, usize(1));
            Ok(Expr::select(out.binary(BinOp::Le, start, last), count, usize(0)))
        }
        (Value::Struct(Kind::Range { .. }, _), _) => {
            Err(out.refuse("a `for` loop in a kernel needs both ends of its range", "give the end, or use `loop`"))
        }
        (Value::Struct(Kind::StepBy, _), [inner, step]) => {
            let count = count(out, inner)?;
            let [step] = step.leaves();
            Ok(out.binary(BinOp::DivCeil, count, step))
        }
        (Value::Struct(Kind::Rev | Kind::Enumerate, _), [inner]) => count(out, inner),
        _ => Err(out.expected("a range, a `Span` or an array", sequence)),
    }
}

/// Item number `nth`, which exists.
fn item(out: &mut Emitter, sequence: &Value, nth: Expr) -> Lower<Value> {
    match (sequence, sequence.parts()) {
        (Value::Reference(..), _) if sequence.kind() == Some(Kind::Slice) => item(out, sequence.referent(), nth),
        (Value::Struct(Kind::Slice, _), [array, ..]) => Ok(array.lend(element(out, sequence, nth))),
        (Value::Reference(alias, _), [array]) => Ok(Value::Reference(*alias, Box::new(item(out, array, nth)?))),
        (Value::Array(..), _) => Ok(out.element(sequence, &nth)),
        (Value::Struct(Kind::StepBy, _), [inner, step]) => {
            let [step] = step.leaves();
            let nth = out.binary(BinOp::WrappingMul, nth, step);
            item(out, inner, nth)
        }
        (Value::Struct(Kind::Rev, _), [inner]) => {
            let count = count(out, inner)?;
            let last = out.binary(BinOp::WrappingSub, count, usize(1));
            let nth = out.binary(BinOp::WrappingSub, last, nth);
            item(out, inner, nth)
        }
        (Value::Struct(Kind::Enumerate, _), [inner]) => {
            Ok(Value::Struct(Kind::Tuple, vec![Value::Scalar(nth.clone()), item(out, inner, nth)?]))
        }
        _ => {
            let [start] = sequence.leaves();
            let nth = out.convert(nth, out.ty(&start));
            Ok(Value::Scalar(out.binary(BinOp::WrappingAdd, start, nth)))
        }
    }
}

/// `sequence.step_by(step)`.
pub(crate) fn step_by(out: &mut Emitter, sequence: &Value, step: &Value) -> Lower<Value> {
    let step = out.typed(step, if sequence.kind() == Some(Kind::Span) { Ty::U32 } else { Ty::Usize })?;
    let step = out.share(out.convert(step, Ty::Usize));
    let condition = out.binary(BinOp::Eq, step.clone(), usize(0));
    out.fail_if(condition, "the step of `step_by` is 0");
    Ok(Value::Struct(Kind::StepBy, vec![sequence.clone(), Value::Scalar(step)]))
}

/// A `Span`, from one or from a `start..end` of `u32`.
pub(crate) fn span(out: &mut Emitter, value: &Value) -> Lower<Value> {
    let bounds = match value.referent() {
        Value::Struct(Kind::Span | Kind::HALF_OPEN, bounds) => bounds.clone(),
        Value::Unknown => vec![Value::Unknown; 2],
        other => return Err(out.expected("a range such as `0..n`", other)),
    };
    Ok(Value::of(Kind::Span, bounds.iter().map(|bound| out.u32(bound)).collect::<Lower<Vec<_>>>()?))
}

/// Element `index` of an array or a slice, unchecked.
fn element(out: &mut Emitter, items: &Value, index: Expr) -> Value {
    match items.referent() {
        Value::Struct(Kind::Slice, parts) => {
            let [first] = parts[1].leaves();
            let index = out.binary(BinOp::WrappingAdd, first, index);
            out.element(parts[0].referent(), &index)
        }
        array => out.element(array, &index),
    }
}

/// `items[index]`, for an array or a slice that the user calls `name`. The index may be a range.
pub(crate) fn index_items(out: &mut Emitter, items: &Value, index: &Value, name: String) -> Lower<Value> {
    let len = count(out, items)?;
    let Some(Kind::Range { start, end, inclusive }) = index.kind() else {
        let index = out.typed(index, Ty::Usize)?;
        let index = out.checked_index(Bounded::Array(name), index, len);
        return Ok(element(out, items, index));
    };
    let mut bounds = index.referent().parts().iter();
    let mut bound = |is_given: bool, otherwise: Expr| match is_given.then(|| bounds.next()).flatten() {
        Some(bound) => out.typed(bound, Ty::Usize),
        None => Ok(otherwise),
    };
    let start = bound(start, usize(0))?;
    let mut end = bound(end, len.clone())?;
    if inclusive {
        end = out.binary(BinOp::Add, end, usize(1));
    }
    let start = out.spill("first", start);
    let end = out.spill("end", end);
    out.op(Op::Slice { what: Bounded::Array(name), start: start.clone(), end: end.clone(), len });
    let whole = out.as_slice(items);
    let [array, first, _] = whole.parts() else { return Err(Stop::Opaque) };
    let [first] = first.leaves();
    let len = out.binary(BinOp::WrappingSub, end, start.clone());
    let first = out.binary(BinOp::WrappingAdd, first, start);
    Ok(Value::Struct(Kind::Slice, vec![array.clone(), Value::Scalar(first), Value::Scalar(len)]))
}

/// `held` is the receiver with its references.
pub(super) fn sequence_method(out: &mut Emitter, held: &Value, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let receiver = call.receiver;
    let adapted = |kind| Value::Struct(kind, vec![held.clone()]);
    let has_items = matches!(receiver, Value::Array(..) | Value::Struct(Kind::Slice, _));
    Ok(Some(match (receiver.kind(), call.method, call.arguments) {
        (Some(Kind::Cores), ..) => return rectangle_method(out, call),
        (Some(Kind::Tuple | Kind::Core | Kind::ChipCoord | Kind::MeshId | Kind::MatmulBlock), ..) => return Ok(None),
        (Some(Kind::Span), M::Len, []) => Value::Scalar(span_len(out, receiver)),
        (_, M::Len, []) => Value::Scalar(count(out, receiver)?),
        (_, M::IsEmpty, []) => {
            let count = count(out, receiver)?;
            Value::Scalar(out.binary(BinOp::Eq, count, usize(0)))
        }
        (Some(Kind::Span | Kind::Range { .. }), M::Contains, [item]) => Value::Scalar(within(out, receiver, item)?),
        (_, M::Contains, [item]) if has_items => contains(out, receiver, item)?,
        (_, M::Swap, [i, j]) if has_items => swap(out, call, [i, j])?,
        (_, M::Get, [index]) if has_items => get(out, receiver, index)?,
        (_, M::First, []) if has_items => get(out, receiver, &Value::Scalar(usize(0)))?,
        (_, M::Last, []) if has_items => {
            // With no item this wraps round, and so lies past the end.
            let len = count(out, receiver)?;
            let last = out.binary(BinOp::WrappingSub, len, usize(1));
            get(out, receiver, &Value::Scalar(last))?
        }
        (_, M::Iter | M::IterMut, []) if has_items => {
            let is_place = call.is_place || matches!(held, Value::Reference(..));
            out.borrow(receiver.clone(), call.method == M::IterMut, is_place)
        }
        (Some(Kind::Span), M::IntoIter, []) => Value::Struct(Kind::HALF_OPEN, receiver.parts().to_vec()),
        (_, M::IntoIter, []) => held.clone(),
        (_, M::StepBy, [step]) => step_by(out, held, step)?,
        (_, M::Rev, []) => adapted(Kind::Rev),
        (_, M::Enumerate, []) => adapted(Kind::Enumerate),
        _ => return Ok(None),
    }))
}

fn contains(out: &mut Emitter, items: &Value, item: &Value) -> Lower<Value> {
    let found = out.new_var("found", Ty::Bool, true);
    out.set(found, Expr::bool(false));
    let len = count(out, items)?;
    out.for_each_below(len, |out, index| {
        let element = element(out, items, index.clone());
        let equal = out.operator(BinOp::Eq, &element, item).unwrap_or(Expr::UNKNOWN);
        out.set(found, Expr::Var(found).or(equal));
    });
    Ok(Value::Scalar(Expr::Var(found)))
}

fn swap(out: &mut Emitter, call: &Invocation<'_>, indices: [&Value; 2]) -> Lower<Value> {
    let mut places = Vec::new();
    for index in indices {
        // An index may be an element of the array itself.
        let index = out.typed(index, Ty::Usize)?;
        let index = Value::Scalar(out.spill("index", index));
        places.push(index_items(out, call.receiver, &index, call.names[0].clone())?);
    }
    out.exchange(&places[0], &places[1])
}

/// `items.get(index)`. Past the end it refers to element 0, since copying a `None` reads its fields too.
fn get(out: &mut Emitter, items: &Value, index: &Value) -> Lower<Value> {
    if index.kind().is_some() {
        return Err(out.refuse("a kernel cannot call `get` with a range", "compare with `len()`, and then slice"));
    }
    let len = count(out, items)?;
    if len.constant() == Some(0) {
        return Ok(Value::none());
    }
    let index = out.typed(index, Ty::Usize)?;
    let index = out.spill("index", index);
    let whole = out.as_slice(items);
    let [array, first, _] = whole.parts() else { return Err(Stop::Opaque) };
    let [first] = first.leaves();
    let is_inside = out.binary(BinOp::Lt, index.clone(), len);
    let position = out.binary(BinOp::WrappingAdd, first, index);
    let position = out.spill("index", Expr::select(is_inside.clone(), position, usize(0)));
    let element = Value::Reference(Alias::Shared, Box::new(out.element(array.referent(), &position)));
    Ok(Value::some_if(out.convert(is_inside, Ty::U32), element))
}

fn span_len(out: &mut Emitter, span: &Value) -> Expr {
    let [start, end] = span.leaves();
    out.binary(BinOp::SaturatingSub, end, start)
}

fn within(out: &mut Emitter, range: &Value, item: &Value) -> Lower<Expr> {
    let item = out.scalar(item)?;
    let item = out.share(item);
    let (start, end, inclusive) = match range.kind() {
        Some(Kind::Range { start, end, inclusive }) => (start, end, inclusive),
        _ => (true, true, false),
    };
    let ops = [(start, BinOp::Ge), (end, if inclusive { BinOp::Le } else { BinOp::Lt })];
    let bounds = ops.into_iter().filter(|(present, _)| *present).zip(range.all_leaves());
    let tests = bounds.map(|((_, op), bound)| out.binary(op, item.clone(), bound));
    Ok(tests.reduce(Expr::and).unwrap_or(Expr::bool(true)))
}

/// The methods that `Cores` and `NocRect` share.
pub(crate) fn rectangle_method(out: &mut Emitter, call: &Invocation<'_>) -> Lower<Option<Value>> {
    let [x, y] = call.receiver.parts() else { return Err(Stop::Opaque) };
    let width = span_len(out, x);
    let height = span_len(out, y);
    let len = out.binary(BinOp::SaturatingMul, width.clone(), height.clone());
    Ok(Some(Value::Scalar(match (call.method, call.arguments) {
        (M::Width, []) => width,
        (M::Height, []) => height,
        (M::Len, []) => len,
        (M::IsEmpty, []) => out.binary(BinOp::Eq, len, Expr::u32(0)),
        (M::Contains, [core]) => {
            let (core_x, core_y) = (out.field(core, "x")?, out.field(core, "y")?);
            within(out, x, &core_x)?.and(within(out, y, &core_y)?)
        }
        (M::Others, []) => {
            let here = here();
            let inside = within(out, x, &here.parts()[0])?.and(within(out, y, &here.parts()[1])?);
            out.binary(BinOp::WrappingSub, len, out.convert(inside, Ty::U32))
        }
        _ => return Ok(None),
    })))
}
