//! Calls: helpers, which are inlined, and the few functions that are built in.

use std::rc::Rc;

use super::value::{Alias, Kind, Value};
use super::{Frame, Lower, Lowering};
use crate::ir::{Expr, Op};
use crate::scalar::{BinOp, Ty, UnOp};
use crate::syntax::{self, Builtin, Link, LinkId, Linked};

/// Helpers nest no deeper, which is how recursion is found.
const MAX_CALL_DEPTH: usize = 16;
/// A kernel inlines no more calls. A processor has 16 KiB for code, so a real kernel stays far below.
const MAX_INLINED_CALLS: u32 = 2000;

impl Lowering {
    pub(super) fn call(&mut self, helper: LinkId, arguments: &[syntax::Expr]) -> Lower<Value> {
        if let Link::Builtin(builtin) = self.link(helper) {
            return self.builtin(builtin, arguments);
        }
        let arguments = self.operands(arguments)?;
        match self.link(helper) {
            Link::Helper(link) if self.inlined <= MAX_INLINED_CALLS => self.inline(link(), arguments),
            _ => Ok(self.opaque(&arguments)),
        }
    }

    fn inline(&mut self, linked: Linked, arguments: Vec<Value>) -> Lower<Value> {
        let function = Rc::clone(&linked.function);
        self.inlined += 1;
        if self.callers.len() == MAX_CALL_DEPTH || self.inlined > MAX_INLINED_CALLS {
            // One report is enough: every later call is left out.
            self.inlined = MAX_INLINED_CALLS + 1;
            let name = &function.name;
            let message = if self.callers.len() == MAX_CALL_DEPTH {
                format!("`{name}` is recursive, or helpers nest more than {MAX_CALL_DEPTH} deep")
            } else {
                format!("with this call of `{name}`, the kernel inlines more than {MAX_INLINED_CALLS} helpers")
            };
            return Err(self.refuse(message, "helpers are inlined; write the repetition as a loop"));
        }
        if function.params.len() != arguments.len() {
            return Err(self.expected("the helper's own number of arguments", &Value::UNIT));
        }
        let caller = std::mem::replace(&mut self.frame, Frame::new(linked, Some(self.loc)));
        self.callers.push(caller);
        let value = self.breakable(None, Some(function.name.clone()), |this| {
            for ((pattern, ty), argument) in function.params.iter().zip(arguments) {
                let argument = this.annotate(argument, ty);
                this.bind(pattern, &argument);
            }
            let value = this.expr(&function.body)?;
            Ok(this.annotate(value, &function.result))
        });
        self.frame = self.callers.pop().expect("the caller was pushed above");
        value
    }

    /// Hands values to code that the macro cannot see.
    pub(super) fn opaque(&mut self, arguments: &[Value]) -> Value {
        self.hand_over(arguments, arguments.iter().any(moves_cursors))
    }

    /// The same, where the caller knows whether that code can wait, reserve, push or pop.
    pub(super) fn hand_over(&mut self, arguments: &[Value], protocol: bool) -> Value {
        let may_be_handle =
            |value: &Value| matches!(value, Value::Unknown) || value.kind().is_some_and(Kind::is_handle);
        if arguments.iter().any(|argument| argument.any(&may_be_handle)) {
            self.op(Op::Opaque { protocol });
        }
        for argument in arguments {
            self.doubt(argument);
            self.forget_lent(argument);
        }
        Value::Unknown
    }

    fn forget_lent(&mut self, value: &Value) {
        match value {
            Value::Reference(Alias::Mutable, place) if place.kind() != Some(Kind::DstRegs) => self.forget(place),
            _ => value.parts().iter().for_each(|part| self.forget_lent(part)),
        }
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, arguments: &[syntax::Expr]) -> Lower<Value> {
        if let (Builtin::Min | Builtin::Max, [first, rest @ ..]) = (builtin, arguments) {
            return self.method(first, if builtin == Builtin::Min { "min" } else { "max" }, first.site, &[], rest);
        }
        let arguments = self.operands(arguments)?;
        let cores = |x, y| Value::Struct(Kind::Cores, vec![x, y]);
        Ok(match (builtin, &arguments[..]) {
            (Builtin::Swap, [a, b]) if [a, b].iter().any(|side| matches!(side, Value::Unknown)) => {
                self.opaque(&arguments)
            }
            (Builtin::Swap, [a, b]) => {
                let (a, b) = (self.assignable(a)?, self.assignable(b)?);
                self.exchange(&a, &b)?
            }
            (Builtin::Replace, [place, value]) => {
                let place = self.assignable(place)?;
                let previous = self.copy("previous", &place);
                self.assign(&place, value)?;
                previous
            }
            (Builtin::CoreNew, [x, y]) => Value::of(Kind::Core, [self.u32(x)?, self.u32(y)?]),
            (Builtin::ChipCoordNew, [row, column]) => Value::of(Kind::ChipCoord, [self.u32(row)?, self.u32(column)?]),
            (Builtin::MeshIdNew, [index]) => Value::of(Kind::MeshId, [self.u32(index)?]),
            (Builtin::SpanNew, [start, end]) => Value::of(Kind::Span, [self.u32(start)?, self.u32(end)?]),
            (Builtin::SpanFrom, [range]) => self.span(range)?,
            (Builtin::CoresNew, [x, y]) => cores(self.span(x)?, self.span(y)?),
            (Builtin::CoresGrid, [width, height]) => {
                let up_to = |end| Value::of(Kind::Span, [Expr::u32(0), end]);
                cores(up_to(self.u32(width)?), up_to(self.u32(height)?))
            }
            (Builtin::CoresRow, [y, x]) => cores(self.span(x)?, self.just(y)?),
            (Builtin::CoresColumn, [x, y]) => cores(self.just(x)?, self.span(y)?),
            (Builtin::CoresFrom, [core]) => {
                let (x, y) = (self.field(core, "x")?, self.field(core, "y")?);
                cores(self.just(&x)?, self.just(&y)?)
            }
            (Builtin::FromBits, [bits]) => {
                Value::Scalar(Expr::Unary(UnOp::FromBits, Ty::U32, Box::new(self.u32(bits)?), self.loc))
            }
            _ => return Err(self.expected("the function's own number of arguments", &Value::UNIT)),
        })
    }

    /// Swaps the values in two places.
    pub(super) fn exchange(&mut self, a: &Value, b: &Value) -> Lower<Value> {
        let previous = self.copy("previous", a);
        self.assign(a, b)?;
        self.assign(b, &previous)?;
        Ok(Value::UNIT)
    }

    /// The span of one coordinate.
    fn just(&mut self, coordinate: &Value) -> Lower<Value> {
        let start = self.u32(coordinate)?;
        let start = self.share(start);
        let end = self.binary(BinOp::SaturatingAdd, start.clone(), Expr::u32(1));
        Ok(Value::of(Kind::Span, [start, end]))
    }
}

/// Whether code that gets `value` can wait, reserve, push or pop. An unknown value holds a buffer only if earlier code
/// that the macro cannot see was given it, which has been marked already.
fn moves_cursors(value: &Value) -> bool {
    match value {
        Value::Struct(Kind::Endpoint(..) | Kind::Window(..), _) => true,
        Value::Reference(Alias::Shared, _) | Value::Struct(Kind::Remote, _) => false,
        _ => value.parts().iter().any(moves_cursors),
    }
}
