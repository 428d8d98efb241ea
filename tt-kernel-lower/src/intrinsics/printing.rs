//! The values in the messages of `dprint!`, `assert!` and `panic!`.

use super::buffers::region;
use crate::emit::{Emit, Emitter};
use crate::value::{Kind, Value};
use tt_kernel_ir::ir::{Expr, Op, Piece};
use tt_kernel_ir::scalar::{Ty, Word};
use tt_kernel_ir::syntax::Style;

/// A message can hold this many combinations of variants, since each becomes a message of its own.
const MAX_MESSAGES: usize = 64;

/// Part of a message whose values are not yet taken apart.
#[derive(Clone)]
pub(crate) enum Part {
    Text(String),
    Shown(Value, Style),
}

/// Emits the message as `effect`. An enum's text depends on its variant, so that branches on each one.
pub(crate) fn emit(out: &mut Emitter, parts: Vec<Part>, effect: fn(Vec<Piece<Expr>>) -> Op<Expr>) {
    let mut printer = Printer { effect, messages: 0 };
    printer.emit(out, Vec::new(), parts.into_iter().rev().collect());
    if printer.messages > MAX_MESSAGES {
        let message = format!("the enums in this message have more than {MAX_MESSAGES} combinations of variants");
        out.refuse(message, "print them in several messages");
    }
}

struct Printer {
    effect: fn(Vec<Piece<Expr>>) -> Op<Expr>,
    messages: usize,
}

impl Printer {
    /// `pending` is in reverse order.
    fn emit(&mut self, out: &mut Emitter, mut done: Vec<Piece<Expr>>, mut pending: Vec<Part>) {
        while let Some(part) = pending.pop().filter(|_| self.messages <= MAX_MESSAGES) {
            let (value, style) = match &part {
                Part::Text(text) => {
                    done.push(Piece::Text(text.clone()));
                    continue;
                }
                Part::Shown(value, style) => (value.referent(), *style),
            };
            // Numbers and pages look the same under `{}` and `{:?}`.
            let plain = if style == Style::Debug { Style::Plain } else { style };
            match value {
                Value::Scalar(scalar) => done.push(Piece::Scalar(scalar.clone(), out.ty(scalar), plain)),
                Value::Struct(Kind::Page(..) | Kind::Pages(..) | Kind::Window(..) | Kind::Whole(..), _) => {
                    done.extend(region(out, value).map(|region| Piece::Pages(region, plain)));
                }
                Value::Struct(Kind::Enum(ty), _) => {
                    let possible = (0..ty.variants.len()).filter(|tag| !matches!(value.payload(*tag), Value::Absent));
                    return self.each_variant(out, (value, style), &possible.collect::<Vec<_>>(), (&done, &pending));
                }
                Value::Unknown | Value::Absent => {}
                _ => pending.extend(take_apart(out, value, style).into_iter().rev()),
            }
        }
        self.messages += 1;
        out.op((self.effect)(done));
    }

    fn each_variant(
        &mut self,
        out: &mut Emitter,
        (value, style): (&Value, Style),
        tags: &[usize],
        (done, pending): (&[Piece<Expr>], &[Part]),
    ) {
        let Some((&tag, others)) = tags.split_first() else { return };
        let with_variant = [pending, &[Part::Shown(value.payload(tag).clone(), style)]].concat();
        if others.is_empty() {
            return self.emit(out, done.to_vec(), with_variant);
        }
        let condition = out.is_variant(value, tag);
        let (then, ()) = out.nested(|out| self.emit(out, done.to_vec(), with_variant));
        let (otherwise, ()) = out.nested(|out| self.each_variant(out, (value, style), others, (done, pending)));
        out.emit(tt_kernel_ir::ir::StmtKind::If { condition, then, otherwise });
    }
}

/// The parts of a compound value, with its punctuation.
fn take_apart(out: &mut Emitter, value: &Value, style: Style) -> Vec<Part> {
    let ([open, separator, close], items) = match value {
        Value::Struct(Kind::Fields(ty, tag), fields) if ty.derives("Debug") && style == Style::Debug => {
            let mut parts = Vec::new();
            for (position, text) in ty.variant(*tag).punctuation().into_iter().enumerate() {
                parts.push(Part::Text(text));
                parts.extend(fields.get(position).map(|field| Part::Shown(field.clone(), style)));
            }
            return parts;
        }
        Value::Struct(Kind::Fields(ty, _), _) => {
            let help = "put `#[derive(Debug)]` below its `#[device]`, and print it with `{:?}`";
            out.refuse(format!("a kernel cannot print a `{}` in a way of its own", ty.name), help);
            return Vec::new();
        }
        Value::Struct(Kind::Tuple, parts) if parts.len() == 1 => (["(", "", ",)"], parts.clone()),
        Value::Struct(Kind::Tuple | Kind::Core | Kind::Cores, parts) => (["(", ", ", ")"], parts.clone()),
        Value::Struct(Kind::ChipCoord, parts) => (["[", ", ", "]"], parts.clone()),
        Value::Struct(Kind::MeshId, parts) => (["mesh ", "", ""], parts.clone()),
        Value::Struct(Kind::Span | Kind::HALF_OPEN, parts) => (["", "..", ""], parts.clone()),
        Value::Array(len, _) => {
            let items = (0..*len).map(|index| out.element(value, &Expr::Const(Word::from(index), Ty::Usize)));
            (["[", ", ", "]"], items.collect())
        }
        _ => {
            let help = "it can print numbers, tuples, arrays, cores, spans, pages, and types that derive `Debug`";
            out.refuse("a kernel cannot print this", help);
            return Vec::new();
        }
    };
    let mut parts = vec![Part::Text(open.into())];
    for (index, item) in items.into_iter().enumerate() {
        parts.extend((index > 0).then(|| Part::Text(separator.into())));
        parts.push(Part::Shown(item, style));
    }
    parts.push(Part::Text(close.into()));
    parts
}
