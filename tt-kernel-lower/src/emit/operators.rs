//! Operators, casts and fields, on values that are lowered already.

use super::{Emit, Emitter, join};
use crate::value::{Kind, Value};
use crate::{Lower, Stop};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::ir::{Bounded, Expr, Op, StmtKind, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, Word};

fn unknown_bool() -> Expr {
    Expr::Cast(Ty::Unknown, Ty::Bool, Box::new(Expr::UNKNOWN))
}

impl Emitter {
    pub(crate) fn scalar(&mut self, value: &Value) -> Lower<Expr> {
        match value.referent() {
            Value::Scalar(expr) => Ok(expr.clone()),
            Value::Unknown => Ok(Expr::UNKNOWN),
            other => Err(self.expected("a number or a `bool`", other)),
        }
    }

    /// A scalar that must have type `ty`.
    pub(crate) fn typed(&mut self, value: &Value, ty: Ty) -> Lower<Expr> {
        let expr = self.scalar(value)?;
        self.same_type(&expr, &Expr::Const(0, ty));
        Ok(if self.ty(&expr) == Ty::Unknown { Expr::Cast(Ty::Unknown, ty, Box::new(expr)) } else { expr })
    }

    pub(crate) fn u32(&mut self, value: &Value) -> Lower<Expr> {
        self.typed(value, Ty::U32)
    }

    pub(crate) fn binary(&mut self, op: BinOp, a: Expr, b: Expr) -> Expr {
        let ty = match op {
            BinOp::Shl | BinOp::Shr => self.ty(&a),
            BinOp::Pow => {
                self.same_type(&b, &Expr::u32(0));
                self.ty(&a)
            }
            _ => self.same_type(&a, &b),
        };
        Expr::Binary(op, ty, Box::new([a, b]), self.loc)
    }

    pub(crate) fn not(&self, condition: Expr) -> Expr {
        Expr::Unary(UnOp::Not, Ty::Bool, Box::new(condition), self.loc)
    }

    pub(crate) fn convert(&self, value: Expr, to: Ty) -> Expr {
        Expr::Cast(self.ty(&value), to, Box::new(value))
    }

    /// Whether an enum is the variant with this tag.
    pub(crate) fn is_variant(&mut self, value: &Value, tag: usize) -> Expr {
        self.binary(BinOp::Eq, value.tag(), Expr::u32(tag as u32))
    }

    /// What `as` makes of an enum.
    pub(crate) fn discriminant(&mut self, ty: OwnType, value: &Value) -> Expr {
        let numbers: Option<Vec<Word>> = ty.variants.iter().map(|variant| variant.discriminant).collect();
        let Some(numbers) = numbers else { return Expr::UNKNOWN };
        if numbers.iter().zip(0..).all(|(number, tag)| *number == tag) {
            return value.tag();
        }
        let wide = if numbers.iter().any(|number| *number < 0) { Ty::I64 } else { Ty::U64 };
        let numbers: Vec<_> = numbers.into_iter().map(|number| Value::Scalar(Expr::Const(number, wide))).collect();
        let table = self.array(&numbers);
        let [number] = self.element(&table, &self.convert(value.tag(), Ty::Usize)).leaves();
        number
    }

    pub(crate) fn field(&mut self, base: &Value, name: &str) -> Lower<Value> {
        let position = base.kind().and_then(|kind| kind.position(name));
        match position.and_then(|position| base.referent().parts().get(position)) {
            Some(field) => Ok(field.clone()),
            // rustc reports a field that a type lacks.
            None if matches!(base.referent(), Value::Unknown) => Err(Stop::Opaque),
            None => Err(self.expected(&format!("a value with a field `{name}`"), &Value::UNIT)),
        }
    }

    pub(crate) fn checked_index(&mut self, what: Bounded, index: Expr, len: Expr) -> Expr {
        let index = self.share(index);
        self.op(Op::Index { what, index: index.clone(), len });
        index
    }

    /// Refuses `what` unless every type of the user's in `value` derives the trait `name`, and so acts field by field.
    pub(crate) fn require_derived(&mut self, value: &Value, name: &str, what: &str) -> Lower<()> {
        if let Some(ty) = value.kind().and_then(Kind::own_type).filter(|ty| !ty.derives(name)) {
            let message = format!("a kernel can only {what} a `{}` if it derives `{name}`", ty.name);
            let help = format!("put `#[derive({name})]` below its `#[device]`, or write a method and call that");
            return Err(self.refuse(message, help));
        }
        let mut owned = value.parts().iter().filter(|part| name != "Clone" || !matches!(part, Value::Reference(..)));
        owned.try_for_each(|part| self.require_derived(part, name, what))
    }

    pub(crate) fn operator(&mut self, op: BinOp, a: &Value, b: &Value) -> Lower<Expr> {
        let is_compound = |value: &Value| matches!(value.referent(), Value::Struct(..) | Value::Array(..));
        self.check_operands(a, b)?;
        match op {
            _ if !is_compound(a) && !is_compound(b) => {
                let a = self.scalar(a)?;
                let b = self.scalar(b)?;
                Ok(self.binary(op, a, b))
            }
            BinOp::Eq | BinOp::Ne => {
                self.require_derived(a, "PartialEq", "compare")?;
                self.require_derived(b, "PartialEq", "compare")?;
                let equal = self.equal(a, b)?;
                Ok(if op == BinOp::Eq { equal } else { self.not(equal) })
            }
            BinOp::Lt | BinOp::Le | BinOp::Gt | BinOp::Ge => {
                self.require_derived(a, "PartialOrd", "order")?;
                self.compare_in_order(op, a, b)
            }
            _ => Err(self.expected("numbers", if is_compound(a) { a } else { b })),
        }
    }

    /// Whether two values are the same in every field.
    pub(crate) fn equal(&mut self, a: &Value, b: &Value) -> Lower<Expr> {
        let tests = match (a.referent(), b.referent()) {
            (Value::Scalar(_) | Value::Unknown, Value::Scalar(_) | Value::Unknown) => {
                return self.operator(BinOp::Eq, a, b);
            }
            (a, b) if a.is_unseen() || b.is_unseen() => return Ok(unknown_bool()),
            _ if a.kind() == Some(Kind::Slice) || b.kind() == Some(Kind::Slice) => return Err(self.refuse_slices()),
            (Value::Array(..), Value::Array(..)) => return self.compare_in_order(BinOp::Eq, a, b),
            (Value::Struct(Kind::Enum(ty), _), Value::Struct(Kind::Enum(other), _)) if ty == other => {
                let mut tests = vec![self.binary(BinOp::Eq, a.tag(), b.tag())];
                for (tag, payloads) in payload_pairs(*ty, a, b) {
                    let is_other = self.binary(BinOp::Ne, a.tag(), Expr::u32(tag as u32));
                    tests.push(is_other.or(self.equal(payloads[0], payloads[1])?));
                }
                tests
            }
            (Value::Struct(kind, a), Value::Struct(other, b)) if kind.own_type() == other.own_type() => {
                a.iter().zip(b).map(|(a, b)| self.equal(a, b)).collect::<Lower<_>>()?
            }
            _ => return Err(self.expected("two values of one type", if a.kind().is_some() { a } else { b })),
        };
        Ok(join(tests, Expr::and).unwrap_or(Expr::bool(true)))
    }

    fn refuse_slices(&mut self) -> Stop {
        self.refuse("a kernel cannot compare slices", "compare their elements in a loop")
    }

    /// Compares as Rust does: by the first elements that differ.
    fn compare_in_order(&mut self, op: BinOp, a: &Value, b: &Value) -> Lower<Expr> {
        let holds = self.new_var("holds", Ty::Bool, true);
        self.set(holds, Expr::bool(matches!(op, BinOp::Eq | BinOp::Le | BinOp::Ge)));
        self.compare_backwards(op, holds, a, b)?;
        Ok(Expr::Var(holds))
    }

    /// Going from the last element to the first lets the first difference have the last word.
    fn compare_backwards(&mut self, op: BinOp, holds: VarId, a: &Value, b: &Value) -> Lower<()> {
        match (a.referent(), b.referent()) {
            (Value::Scalar(a), Value::Scalar(b)) => {
                let condition = self.binary(BinOp::Ne, a.clone(), b.clone());
                let verdict = self.binary(op, a.clone(), b.clone());
                let (then, ()) = self.nested(|this| this.set(holds, verdict));
                self.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
            }
            (a, b) if a.is_unseen() || b.is_unseen() => self.set(holds, unknown_bool()),
            _ if a.kind() == Some(Kind::Slice) || b.kind() == Some(Kind::Slice) => return Err(self.refuse_slices()),
            (Value::Struct(Kind::Enum(ty), _), Value::Struct(Kind::Enum(other), _)) if ty == other => {
                for (tag, [first, second]) in payload_pairs(*ty, a, b) {
                    let condition = self.is_variant(a, tag);
                    let (then, compared) = self.nested(|this| this.compare_backwards(op, holds, first, second));
                    compared?;
                    self.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
                }
                let is_order = !matches!(op, BinOp::Eq | BinOp::Ne);
                let [a, b] = [a, b].map(|side| if is_order { self.discriminant(*ty, side) } else { side.tag() });
                self.compare_backwards(op, holds, &Value::Scalar(a), &Value::Scalar(b))?;
            }
            (Value::Struct(kind, a), Value::Struct(other, b)) if kind.own_type() == other.own_type() => {
                a.iter().zip(b).rev().try_for_each(|(a, b)| self.compare_backwards(op, holds, a, b))?;
            }
            (a @ Value::Array(a_len, _), b @ Value::Array(b_len, _)) => {
                // Slices may differ in length, which counts after all their common elements.
                let length = |len: u32| Expr::Const(len.into(), Ty::Usize);
                self.compare_backwards(op, holds, &Value::Scalar(length(*a_len)), &Value::Scalar(length(*b_len)))?;
                let common = *a_len.min(b_len);
                let mut compared = Ok(());
                self.for_each_index(common, |this, nth| {
                    let index = this.binary(BinOp::WrappingSub, length(common - 1), nth.clone());
                    let [a, b] = [a, b].map(|side| this.element(side, &index));
                    compared = compared.and_then(|()| this.compare_backwards(op, holds, &a, &b));
                });
                compared?;
            }
            _ => return Err(self.expected("two values of one type", if a.kind().is_some() { a } else { b })),
        }
        Ok(())
    }
}

/// The variants with fields that both enums can be, each with its tag.
fn payload_pairs<'a>(ty: OwnType, a: &'a Value, b: &'a Value) -> impl Iterator<Item = (usize, [&'a Value; 2])> {
    let with_fields = (0..ty.variants.len()).filter(move |tag| !ty.variant(*tag).fields.is_empty());
    let pairs = with_fields.map(|tag| (tag, [a.payload(tag), b.payload(tag)]));
    pairs.filter(|(_, pair)| !pair.iter().any(|payload| matches!(payload, Value::Absent)))
}
