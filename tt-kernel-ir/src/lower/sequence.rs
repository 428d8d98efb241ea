//! What a `for` loop runs over: ranges, spans, arrays and their adapters.

use super::value::{Kind, Value};
use super::{Lower, Lowering};
use crate::ir::{Expr, VarId};
use crate::scalar::{BinOp, Ty};

/// The variable of a `for` loop, and the item that it stands for.
pub(super) struct Counter {
    pub(super) var: VarId,
    /// The start, the end and the step.
    pub(super) bounds: [Expr; 3],
    pub(super) item: Value,
}

fn usize(value: u32) -> Expr {
    Expr::Const(value.into(), Ty::Usize)
}

impl Lowering {
    /// A plain range counts itself. Anything else counts its items from 0, and derives each from the count.
    pub(super) fn counter(&mut self, sequence: &Value, name: &str) -> Counter {
        let (range, step) = match (sequence.kind(), sequence.referent().parts()) {
            (Some(Kind::StepBy), [range, step]) => (range, step.leaves::<1>()[0].clone()),
            _ => (sequence, usize(1)),
        };
        if let Some(Kind::HALF_OPEN | Kind::Span) = range.kind() {
            let [start, end] = range.leaves();
            let var = self.new_var(name, self.ty(&start), true);
            return Counter { var, bounds: [start, end, step], item: Value::Scalar(Expr::Var(var)) };
        }
        let sequence = self.copy("items", sequence);
        let var = self.new_var("nth", Ty::Usize, true);
        let (count, item) = match self.count(&sequence) {
            Ok(count) => (count, self.item(&sequence, Expr::Var(var)).unwrap_or(Value::Unknown)),
            Err(_) => (Expr::UNKNOWN, Value::Unknown),
        };
        Counter { var, bounds: [usize(0), count, usize(1)], item }
    }

    /// The number of items, as a `usize`.
    pub(super) fn count(&mut self, sequence: &Value) -> Lower<Expr> {
        let sequence = sequence.referent();
        match (sequence, sequence.parts()) {
            (Value::Array(len, _), _) => Ok(usize(*len)),
            (Value::Struct(Kind::HALF_OPEN | Kind::Span, _), _) => {
                let [start, end] = sequence.leaves();
                Ok(self.binary(BinOp::Distance, start, end))
            }
            (Value::Struct(Kind::Range { start: true, end: true, .. }, _), _) => {
                let [start, last] = sequence.leaves();
                let between = self.binary(BinOp::Distance, start.clone(), last.clone());
                let count = self.binary(BinOp::Add, between, usize(1));
                Ok(Expr::select(self.binary(BinOp::Le, start, last), count, usize(0)))
            }
            (Value::Struct(Kind::Range { .. }, _), _) => {
                Err(self.refuse("a `for` loop in a kernel needs both ends of its range", "give the end, or use `loop`"))
            }
            (Value::Struct(Kind::StepBy, _), [inner, step]) => {
                let (count, [step]) = (self.count(inner)?, step.leaves());
                Ok(self.binary(BinOp::DivCeil, count, step))
            }
            (Value::Struct(Kind::Rev | Kind::Enumerate, _), [inner]) => self.count(inner),
            _ => Err(self.expected("a range, a `Span` or an array", sequence)),
        }
    }

    /// Item number `nth`, which exists.
    fn item(&mut self, sequence: &Value, nth: Expr) -> Lower<Value> {
        match (sequence, sequence.parts()) {
            (Value::Reference(alias, _), [array]) => Ok(Value::Reference(*alias, Box::new(self.item(array, nth)?))),
            (Value::Array(..), _) => Ok(self.element(sequence, &nth)),
            (Value::Struct(Kind::StepBy, _), [inner, step]) => {
                let [step] = step.leaves();
                let nth = self.binary(BinOp::WrappingMul, nth, step);
                self.item(inner, nth)
            }
            (Value::Struct(Kind::Rev, _), [inner]) => {
                let count = self.count(inner)?;
                let last = self.binary(BinOp::WrappingSub, count, usize(1));
                let nth = self.binary(BinOp::WrappingSub, last, nth);
                self.item(inner, nth)
            }
            (Value::Struct(Kind::Enumerate, _), [inner]) => {
                Ok(Value::Struct(Kind::Tuple, vec![Value::Scalar(nth.clone()), self.item(inner, nth)?]))
            }
            _ => {
                let [start] = sequence.leaves();
                let nth = self.convert(nth, self.ty(&start));
                Ok(Value::Scalar(self.binary(BinOp::WrappingAdd, start, nth)))
            }
        }
    }

    /// `sequence.step_by(step)`.
    pub(super) fn step_by(&mut self, sequence: &Value, step: &Value) -> Lower<Value> {
        let step = self.typed(step, if sequence.kind() == Some(Kind::Span) { Ty::U32 } else { Ty::Usize })?;
        let step = self.share(self.convert(step, Ty::Usize));
        let condition = self.binary(BinOp::Eq, step.clone(), usize(0));
        self.fail_if(condition, "the step of `step_by` is 0");
        Ok(Value::Struct(Kind::StepBy, vec![sequence.clone(), Value::Scalar(step)]))
    }

    /// A `Span`, from one or from a `start..end` of `u32`.
    pub(super) fn span(&mut self, value: &Value) -> Lower<Value> {
        let bounds = match value.referent() {
            Value::Struct(Kind::Span | Kind::HALF_OPEN, bounds) => bounds.clone(),
            Value::Unknown => vec![Value::Unknown; 2],
            other => return Err(self.expected("a range such as `0..n`", other)),
        };
        Ok(Value::of(Kind::Span, bounds.iter().map(|bound| self.u32(bound)).collect::<Lower<Vec<_>>>()?))
    }
}
