//! Calls of helpers, which are inlined, and of the few functions that are built in.

use std::rc::Rc;

use super::{Frame, Lowering};
use crate::Lower;
use crate::intrinsics::functions;
use crate::value::Value;
use tt_kernel_ir::dsl::{Builtin, Intrinsic};
use tt_kernel_ir::syntax::{self, Link, LinkId, Linked, MethodCall, MethodName, Pattern, Type};

/// Helpers nest no deeper, which is how recursion is found.
const MAX_CALL_DEPTH: usize = 16;
/// A kernel inlines no more calls. A processor has 16 KiB for code, so a real kernel stays far below.
const MAX_INLINED_CALLS: u32 = 2000;

/// A function or a closure that is about to be inlined.
pub(super) struct Callee<'a> {
    pub(super) name: &'a str,
    pub(super) params: &'a [(Pattern, Type)],
    pub(super) body: &'a syntax::Expr,
    pub(super) frame: Frame,
}

impl Lowering<'_> {
    pub(super) fn call(&mut self, helper: LinkId, arguments: &[syntax::Expr]) -> Lower<Value> {
        let link = self.link(helper);
        if let Link::Builtin(builtin) = link {
            return self.builtin(builtin, arguments);
        }
        let arguments = self.operands(arguments)?;
        match self.for_arguments(link, &arguments) {
            Link::Helper(linked) => self.inline_function(linked(), arguments),
            Link::Refused(message, help) => Err(self.out.refuse(message, help)),
            _ => Ok(self.out.opaque(&arguments)),
        }
    }

    pub(super) fn inline_function(&mut self, linked: Linked, arguments: Vec<Value>) -> Lower<Value> {
        let function = Rc::clone(&linked.function);
        let frame = Frame::new(Rc::new(linked), Some(self.out.loc));
        self.inline(Callee { name: &function.name, params: &function.params, body: &function.body, frame }, arguments)
    }

    pub(super) fn inline(&mut self, callee: Callee<'_>, arguments: Vec<Value>) -> Lower<Value> {
        let Callee { name, params, body, frame } = callee;
        if self.inlined > MAX_INLINED_CALLS {
            return Ok(self.out.opaque(&arguments));
        }
        self.inlined += 1;
        if self.depth == MAX_CALL_DEPTH || self.inlined > MAX_INLINED_CALLS {
            // One report is enough: every later call is left out.
            self.inlined = MAX_INLINED_CALLS + 1;
            let message = if self.depth == MAX_CALL_DEPTH {
                format!("`{name}` is recursive, or helpers nest more than {MAX_CALL_DEPTH} deep")
            } else {
                format!("with this call of `{name}`, the kernel inlines more than {MAX_INLINED_CALLS} helpers")
            };
            return Err(self.out.refuse(message, "helpers are inlined; write the repetition as a loop"));
        }
        if params.len() != arguments.len() {
            return Err(self.out.expected("the helper's own number of arguments", &Value::UNIT));
        }
        let caller = std::mem::replace(&mut self.frame, frame);
        self.depth += 1;
        let value = self.breakable(None, Some(name.into()), |this| {
            for ((pattern, ty), argument) in params.iter().zip(arguments) {
                let argument = this.annotate(argument, ty);
                this.bind(pattern, &argument);
            }
            let value = this.expr(body)?;
            Ok(this.annotate(value, &this.frame.result.clone()))
        });
        self.depth -= 1;
        self.frame = caller;
        value
    }

    pub(super) fn builtin(&mut self, builtin: Builtin, arguments: &[syntax::Expr]) -> Lower<Value> {
        if let (Builtin::Min | Builtin::Max, [first, rest @ ..]) = (builtin, arguments) {
            return self.method(&MethodCall {
                receiver: first.clone(),
                name: MethodName::Intrinsic(if builtin == Builtin::Min { Intrinsic::Min } else { Intrinsic::Max }),
                name_site: first.site,
                types: Vec::new(),
                arguments: rest.to_vec(),
                link: None,
            });
        }
        let arguments = self.operands(arguments)?;
        functions::call(&mut self.out, builtin, &arguments)
    }
}
