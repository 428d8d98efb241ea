//! Bounds on what lowering makes. A few lines can double a value or nest a helper again and again, and every later
//! pass recurses over the result.

use super::Emitter;
use crate::value::Value;
use crate::{Lower, Stop};
use tt_kernel_ir::ir::Expr;

/// How deep expressions nest, counting each arm of a `match` as a level and going into helpers.
const MAX_DEPTH: u32 = 200;
/// The numbers, tuples and references in one value. An array counts as its first element.
const MAX_PARTS: usize = 256;
const MAX_VALUE_DEPTH: u32 = 16;
/// The operations that one value waits for, as a `&mut` does that many branches have chosen.
const MAX_NODES: usize = 8192;
/// The expressions of a function once its helpers are inlined. A processor has room for a small part of that.
const MAX_EXPRESSIONS: u32 = 100_000;

/// What has been used of the bounds.
#[derive(Default)]
pub(crate) struct Budget {
    pub(super) depth: u32,
    expressions: u32,
}

#[derive(Default)]
struct Size {
    parts: usize,
    nodes: usize,
}

impl Size {
    fn add_value(&mut self, value: &Value, depth: u32) -> Result<(), String> {
        self.parts += 1;
        match value {
            _ if self.parts > MAX_PARTS || depth > MAX_VALUE_DEPTH => {
                Err(format!("a value in a kernel has at most {MAX_PARTS} parts, nested {MAX_VALUE_DEPTH} deep"))
            }
            Value::Scalar(expr) if !self.add_expr(expr, 0) => {
                Err("this value depends on too many operations or branches at once".into())
            }
            _ => value.parts().iter().try_for_each(|part| self.add_value(part, depth + 1)),
        }
    }

    fn add_expr(&mut self, expr: &Expr, depth: u32) -> bool {
        self.nodes += 1;
        self.nodes <= MAX_NODES
            && depth <= MAX_DEPTH
            && expr.operands().iter().all(|operand| self.add_expr(operand, depth + 1))
    }
}

impl Emitter {
    /// Counts one more expression, one level further in.
    pub(super) fn enter(&mut self) -> Lower<()> {
        if self.budget.expressions > MAX_EXPRESSIONS {
            return Err(Stop::Opaque);
        }
        self.budget.expressions += 1;
        if self.budget.expressions > MAX_EXPRESSIONS {
            let message = format!("with its helpers inlined, this has more than {MAX_EXPRESSIONS} expressions");
            return Err(self.give_up(message, "write the repetition as a loop"));
        } else if self.budget.depth == MAX_DEPTH {
            let message = format!("with helpers inlined and each arm a level, this nests more than {MAX_DEPTH} deep");
            return Err(self.give_up(message, "name some parts with `let`, or look values up in a `const` array"));
        }
        self.budget.depth += 1;
        Ok(())
    }

    /// `value`, unless it is too large.
    pub(crate) fn bounded(&mut self, value: Value) -> Lower<Value> {
        match Size::default().add_value(&value, 0) {
            Ok(()) => Ok(value),
            Err(message) => Err(self.give_up(message, "keep the data in an array, and choose by an index")),
        }
    }

    /// One report is enough: every later expression is left out.
    fn give_up(&mut self, message: String, help: &str) -> Stop {
        // The caller, unlike a constant that the macro inlines, always has its errors reported.
        let mut outermost = self.loc;
        while let Some(call) = self.function.origins[outermost].call {
            outermost = call;
        }
        let loc = std::mem::replace(&mut self.loc, outermost);
        self.refuse(message, help);
        self.loc = loc;
        self.budget.expressions = u32::MAX;
        Stop::Opaque
    }
}

/// Joins tests by `&&` or `||`, in halves where a chain would be deep.
pub(crate) fn join(mut tests: Vec<Expr>, by: fn(Expr, Expr) -> Expr) -> Option<Expr> {
    if tests.len() <= 8 {
        return tests.into_iter().reduce(by);
    }
    let later = tests.split_off(tests.len() / 2);
    Some(by(join(tests, by)?, join(later, by)?))
}
