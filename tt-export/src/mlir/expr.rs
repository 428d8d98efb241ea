//! Scalar expressions, and the operators and casts that `arith` has.
//!
//! Verification has shown that no operator overflows, so those that would trap may wrap.

use tt_kernel_ir::ir::{Axis, Expr};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::Printer;
use super::builder::{INDEX, SsaValue, Type, WORD, operand_lists};
use super::control::Storage;

/// The `arith` op for `op` on `ty`, if there is one that the lowering knows.
fn instruction(op: BinOp, ty: Ty) -> Option<String> {
    use BinOp::*;
    let (kind, sign) = match ty {
        _ if ty.is_float() => ('f', 'o'),
        _ if ty.is_signed() => ('i', 's'),
        _ => ('i', 'u'),
    };
    Some(match op {
        Add | WrappingAdd => format!("add{kind}"),
        Sub | WrappingSub => format!("sub{kind}"),
        Mul | WrappingMul => format!("mul{kind}"),
        Div if ty.is_float() => "divf".into(),
        Div => format!("div{sign}i"),
        Rem if !ty.is_float() => format!("rem{sign}i"),
        And => "andi".into(),
        Or => "ori".into(),
        Xor => "xori".into(),
        Shl => "shli".into(),
        Shr => format!("shr{sign}i"),
        Eq => if ty.is_float() { "cmpf oeq," } else { "cmpi eq," }.into(),
        Ne => if ty.is_float() { "cmpf une," } else { "cmpi ne," }.into(),
        Lt => format!("cmp{kind} {sign}lt,"),
        Le => format!("cmp{kind} {sign}le,"),
        Gt => format!("cmp{kind} {sign}gt,"),
        Ge => format!("cmp{kind} {sign}ge,"),
        _ => return None,
    })
}

/// Whether evaluating `expr` is harmless even where the kernel would not.
fn is_speculable(expr: &Expr) -> bool {
    let mut reads_array = false;
    expr.walk(&mut |inner| reads_array |= matches!(inner, Expr::Element(..)));
    !reads_array && !expr.can_trap()
}

impl Printer<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> SsaValue {
        match expr {
            Expr::Const(word, ty) => self.constant(*word, *ty),
            Expr::Var(var) | Expr::Element(var, _) => {
                let index = expr.operands().first().map(|index| self.expr(index));
                match self.storage(*var) {
                    Storage::Fixed(value) => value,
                    Storage::Arguments { first } => {
                        let index = index.expect("an array is read by element");
                        self.argument_element(self.kernel.var(*var).ty, first, &index)
                    }
                    Storage::Memory(memory) => self.get(&memory, index.as_ref()),
                }
            }
            Expr::Here(axis) => self.here(*axis),
            Expr::Cast(_, to, a) => {
                let a = self.expr(a);
                self.cast(&a, *to)
            }
            Expr::Unary(op, _, a, _) => {
                let a = self.expr(a);
                self.unary(*op, &a)
            }
            Expr::Binary(op, _, parts, _) => {
                let [a, b] = self.exprs([&parts[0], &parts[1]]);
                self.binary(*op, &a, &b)
            }
            Expr::Select(parts) => {
                let condition = self.expr(&parts[0]);
                let arm = |first| &parts[if first { 1 } else { 2 }];
                if let Some(word) = condition.constant {
                    self.expr(arm(word != 0))
                } else if parts[1..].iter().all(is_speculable) {
                    let [then, otherwise] = self.exprs([arm(true), arm(false)]);
                    self.select(&condition, &then, &otherwise)
                } else {
                    self.choose(&condition, expr.ty(&self.kernel.vars), &|this, first| this.expr(arm(first)))
                }
            }
            Expr::Fact(..) => unreachable!("facts are arguments by now"),
        }
    }

    pub(super) fn exprs<const N: usize>(&mut self, exprs: [&Expr; N]) -> [SsaValue; N] {
        exprs.map(|expr| self.expr(expr))
    }

    pub(super) fn here(&mut self, axis: Axis) -> SsaValue {
        let letter = if axis == Axis::X { 'x' } else { 'y' };
        let name = format!("core_{letter}");
        self.hoist(name.clone(), &name, |this| {
            let index = this.query(&format!("my_logical_{letter}_"), &[], INDEX);
            this.define(format!("arith.index_castui {index} : index to i32"), WORD)
        })
    }

    pub(super) fn select(&mut self, condition: &SsaValue, then: &SsaValue, otherwise: &SsaValue) -> SsaValue {
        match condition.constant {
            Some(0) => otherwise.clone(),
            Some(_) => then.clone(),
            None => {
                let code = format!("arith.select {condition}, {then}, {otherwise} : {}", then.spelled);
                self.define(code, Type::Scalar(then.ty))
            }
        }
    }

    pub(super) fn binary(&mut self, op: BinOp, a: &SsaValue, b: &SsaValue) -> SsaValue {
        let ty = a.ty;
        let result = op.result(a.ty);
        match (op, a.constant, b.constant) {
            (_, Some(x), Some(y)) => {
                // An operator that traps lies in code that verification found never to run.
                return self.constant(op.apply(ty, x, y).unwrap_or(0), result);
            }
            _ if ty.is_float() => {}
            (BinOp::Add | BinOp::Sub, _, Some(0)) | (BinOp::Mul, _, Some(1)) => return a.clone(),
            (BinOp::Add, Some(0), _) | (BinOp::Mul, Some(1), _) => return b.clone(),
            (BinOp::Div | BinOp::Rem, _, Some(0)) => return b.clone(),
            _ => {}
        }
        let Some(instruction) = instruction(op, ty) else { return self.method(op, a, b) };
        let b = self.cast(b, ty);
        self.define(format!("arith.{instruction} {a}, {b} : {}", a.spelled), Type::Scalar(result))
    }

    /// `a op b`, for an integer constant `b`.
    pub(super) fn with(&mut self, op: BinOp, a: &SsaValue, b: impl Into<i128>) -> SsaValue {
        let b = self.constant(b.into(), a.ty);
        self.binary(op, a, &b)
    }

    /// Rust's `as`.
    pub(super) fn cast(&mut self, a: &SsaValue, to: Ty) -> SsaValue {
        let from = a.ty;
        if from == to {
            return a.clone();
        }
        if let Some(word) = a.constant {
            return self.constant(to.cast(from, word), to);
        }
        let sign = if from.is_signed() { 's' } else { 'u' };
        let widens = from.bits() < to.bits();
        let instruction = match (from.is_float(), to.is_float()) {
            (true, false) => return self.saturating_cast(a, to),
            (true, true) => if widens { "extf" } else { "truncf" }.into(),
            (false, true) => format!("{sign}itofp"),
            _ if from.bits() == to.bits() => return a.retyped(to),
            _ if widens => format!("ext{sign}i"),
            _ => "trunci".into(),
        };
        self.convert(&instruction, a, to)
    }

    pub(super) fn convert(&mut self, instruction: &str, a: &SsaValue, to: Ty) -> SsaValue {
        let result = Type::Scalar(to);
        self.define(format!("arith.{instruction} {a} : {} to {result}", a.spelled), result)
    }

    /// The lowering takes every `arith.bitcast` to be from `f32`, and in a compute kernel.
    pub(super) fn bit_cast(&mut self, a: &SsaValue, to: Ty) -> SsaValue {
        let result = Type::Scalar(to);
        let call = format!("emitc.call_opaque \"__builtin_bit_cast\"({a}) {{args = [{result}, 0 : index]}}");
        self.define(format!("{call} : ({}) -> {result}", a.spelled), result)
    }

    /// A function of the C++ compiler. The lowering knows nothing of the `math` dialect.
    pub(super) fn builtin(&mut self, name: &str, operands: &[&SsaValue], ty: Ty) -> SsaValue {
        let (values, types) = operand_lists(operands);
        let result = Type::Scalar(ty);
        let suffix = if ty == Ty::F32 { "f" } else { "" };
        self.define(format!("emitc.call_opaque \"__builtin_{name}{suffix}\"({values}) : ({types}) -> {result}"), result)
    }
}
