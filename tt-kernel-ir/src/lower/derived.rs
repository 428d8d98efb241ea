//! Methods and comparisons that are made of other operations, so that the IR needs no operation for them.

use super::value::{MethodCall, Value};
use super::{Lower, Lowering};
use crate::ir::{Bounded, Expr, Op, Piece, StmtKind, VarId};
use crate::scalar::{BinOp, Ty, UnOp, from_float};

/// The methods of numbers that [`Lowering::derived_method`] knows.
pub(super) const DERIVED_METHODS: &[&str] = &[
    "abs_diff",
    "clamp",
    "count_zeros",
    "is_finite",
    "is_infinite",
    "is_nan",
    "is_negative",
    "is_positive",
    "recip",
    "rotate_left",
    "rotate_right",
    "signum",
    "trunc",
    "unsigned_abs",
    "wrapping_neg",
    "wrapping_shl",
    "wrapping_shr",
];

fn unsigned(ty: Ty) -> Ty {
    match ty {
        Ty::I8 => Ty::U8,
        Ty::I16 => Ty::U16,
        Ty::I32 => Ty::U32,
        Ty::I64 => Ty::U64,
        Ty::Isize => Ty::Usize,
        other => other,
    }
}

impl Lowering {
    /// `x.name(arguments)`, unless kernels lack that method.
    pub(super) fn derived_method(&mut self, x: Expr, call: &MethodCall<'_>) -> Lower<Option<Expr>> {
        let (ty, x) = (self.ty(&x), self.share(x));
        let known = self.types.resolve(ty);
        let mut arguments = Vec::new();
        for argument in call.arguments {
            let is_shift = call.name.starts_with("rotate") || call.name.starts_with("wrapping");
            let argument = if is_shift { self.u32(argument) } else { self.scalar(argument) }?;
            arguments.push(self.share(argument));
        }
        let (zero, loc) = (Expr::Const(0, ty), self.loc);
        let unary = |op, operand: &Expr| Expr::Unary(op, ty, Box::new(operand.clone()), loc);
        let infinity = Expr::Const(from_float(f64::INFINITY), ty);
        Ok(Some(match (call.name, &arguments[..]) {
            ("clamp", [least, greatest]) => self.clamp(x, least.clone(), greatest.clone()),
            ("abs_diff", [y]) => self.distance(x, y.clone()),
            ("unsigned_abs", []) => self.distance(x, zero),
            ("count_zeros", []) => unary(UnOp::CountOnes, &unary(UnOp::Not, &x)),
            ("is_negative", []) => self.binary(BinOp::Lt, x, zero),
            ("is_positive", []) => self.binary(BinOp::Gt, x, zero),
            ("signum", []) if !known.is_float() => {
                let at_most_one = self.binary(BinOp::Min, x, Expr::Const(1, ty));
                self.binary(BinOp::Max, at_most_one, Expr::Const(-1, ty))
            }
            ("wrapping_neg", []) => self.binary(BinOp::WrappingSub, zero, x),
            ("wrapping_shl", [by]) => self.wrapping_shift(BinOp::Shl, x, by.clone()),
            ("wrapping_shr", [by]) => self.wrapping_shift(BinOp::Shr, x, by.clone()),
            ("rotate_left", [by]) => self.rotate([BinOp::Shl, BinOp::Shr], x, by.clone()),
            ("rotate_right", [by]) => self.rotate([BinOp::Shr, BinOp::Shl], x, by.clone()),
            ("recip", []) => self.binary(BinOp::Div, Expr::Const(from_float(1.0), ty), x),
            ("is_nan", []) => self.binary(BinOp::Ne, x.clone(), x),
            ("is_finite", []) => self.binary(BinOp::Lt, unary(UnOp::Abs, &x), infinity),
            ("is_infinite", []) => self.binary(BinOp::Eq, unary(UnOp::Abs, &x), infinity),
            ("trunc", []) => {
                let (up, down) = (unary(UnOp::Ceil, &x), unary(UnOp::Floor, &x));
                Expr::select(self.binary(BinOp::Lt, x, zero), up, down)
            }
            _ => return Ok(None),
        }))
    }

    fn clamp(&mut self, x: Expr, least: Expr, greatest: Expr) -> Expr {
        let ordered = self.binary(BinOp::Le, least.clone(), greatest.clone());
        self.fail_if(self.not(ordered), "the minimum of `clamp` is above its maximum");
        let below = self.binary(BinOp::Lt, x.clone(), least.clone());
        let above = self.binary(BinOp::Gt, x.clone(), greatest.clone());
        Expr::select(below, least, Expr::select(above, greatest, x))
    }

    /// Stops the launch where Rust would panic.
    pub(super) fn fail_if(&mut self, condition: Expr, message: &str) {
        let (then, _) = self.nested(|this| this.op(Op::Fail(vec![Piece::Text(message.into())])));
        self.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
    }

    fn as_unsigned(&self, x: Expr) -> Expr {
        let ty = self.types.resolve(self.ty(&x));
        self.convert(x, unsigned(ty))
    }

    fn distance(&mut self, x: Expr, y: Expr) -> Expr {
        let (greater, lesser) = (self.binary(BinOp::Max, x.clone(), y.clone()), self.binary(BinOp::Min, x, y));
        let difference = self.binary(BinOp::WrappingSub, greater, lesser);
        self.as_unsigned(difference)
    }

    fn wrapping_shift(&mut self, op: BinOp, x: Expr, by: Expr) -> Expr {
        let by = self.binary(BinOp::And, by, Expr::u32(self.types.resolve(self.ty(&x)).bits() - 1));
        self.binary(op, x, by)
    }

    fn rotate(&mut self, [forward, backward]: [BinOp; 2], x: Expr, by: Expr) -> Expr {
        let (ty, bits) = (self.ty(&x), self.as_unsigned(x));
        let rest = self.binary(BinOp::WrappingSub, Expr::u32(0), by.clone());
        let (moved, wrapped) =
            (self.wrapping_shift(forward, bits.clone(), by), self.wrapping_shift(backward, bits, rest));
        let rotated = self.binary(BinOp::Or, moved, wrapped);
        self.convert(rotated, ty)
    }

    /// Compares tuples or arrays, as Rust does: by the first elements that differ.
    pub(super) fn compare_in_order(&mut self, op: BinOp, a: &Value, b: &Value) -> Expr {
        let holds = self.new_var("holds", Ty::Bool, true);
        self.set(holds, Expr::bool(matches!(op, BinOp::Eq | BinOp::Le | BinOp::Ge)));
        self.compare_backwards(op, holds, a, b);
        Expr::Var(holds)
    }

    /// Going from the last element to the first lets the first difference have the last word.
    fn compare_backwards(&mut self, op: BinOp, holds: VarId, a: &Value, b: &Value) {
        match (a.referent(), b.referent()) {
            (Value::Scalar(a), Value::Scalar(b)) => {
                let (condition, verdict) =
                    (self.binary(BinOp::Ne, a.clone(), b.clone()), self.binary(op, a.clone(), b.clone()));
                let (then, ()) = self.nested(|this| this.set(holds, verdict));
                self.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
            }
            (Value::Struct(_, a), Value::Struct(_, b)) => {
                a.iter().zip(b).rev().for_each(|(a, b)| self.compare_backwards(op, holds, a, b));
            }
            (a @ Value::Array(a_len, _), b @ Value::Array(b_len, _)) => {
                // Slices may differ in length, which counts after all their common elements.
                let length = |len: u32| Expr::Const(len.into(), Ty::Usize);
                self.compare_backwards(op, holds, &Value::Scalar(length(*a_len)), &Value::Scalar(length(*b_len)));
                let common = *a_len.min(b_len);
                self.for_each_index(common, |this, nth| {
                    let index = this.binary(BinOp::WrappingSub, length(common - 1), nth.clone());
                    let (a, b) = (this.element(a, &index), this.element(b, &index));
                    this.compare_backwards(op, holds, &a, &b);
                });
            }
            _ => self.set(holds, Expr::Cast(Ty::Unknown, Ty::Bool, Box::new(Expr::UNKNOWN))),
        }
    }

    /// `array.contains(item)`.
    pub(super) fn array_contains(&mut self, array: &Value, len: u32, item: &Value) -> Value {
        let found = self.new_var("found", Ty::Bool, true);
        self.set(found, Expr::bool(false));
        self.for_each_index(len, |this, index| {
            let element = this.element(array, index);
            let equal = this.operator(BinOp::Eq, &element, item).unwrap_or(Expr::UNKNOWN);
            this.set(found, Expr::Var(found).or(equal));
        });
        Value::Scalar(Expr::Var(found))
    }

    /// `array.swap(i, j)`.
    pub(super) fn array_swap(&mut self, call: &MethodCall<'_>, len: u32, indices: [&Value; 2]) -> Lower<Value> {
        let mut places = Vec::new();
        for index in indices {
            // An index may be an element of the array itself.
            let index = self.typed(index, Ty::Usize)?;
            let index = self.spill("index", index);
            let index =
                self.checked_index(Bounded::Array(call.names[0].clone()), index, Expr::Const(len.into(), Ty::Usize));
            places.push(self.element(call.receiver, &index));
        }
        self.exchange(&places[0], &places[1])
    }
}
