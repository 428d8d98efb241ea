//! Prints the host's expressions as Python, with Rust's arithmetic: an overflow is an error.

use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, Word, to_float};

use super::spelling::boolean;
use crate::dynamic::host::Host;

pub(crate) fn can_print(expr: &Expr) -> bool {
    use BinOp::*;
    let itself = match expr {
        Expr::Const(word, ty) => !ty.is_float() || to_float(*word).is_finite(),
        Expr::Var(_) | Expr::Select(_) | Expr::Binary(Eq | Ne | Lt | Le | Gt | Ge, ..) => true,
        Expr::Binary(Add | Sub | Mul | Min | Max | And | Or | Xor, ty, ..) => !ty.is_float(),
        Expr::Binary(Div | Rem | DivCeil | NextMultipleOf | IsMultipleOf | SaturatingSub | Distance, ty, ..) => {
            !ty.is_float() && !ty.is_signed()
        }
        Expr::Unary(op, ty, ..) => (*op, *ty) == (UnOp::Not, Ty::Bool) || *op == UnOp::IsPowerOfTwo,
        Expr::Cast(from, to, _) => !from.is_float() && !to.is_float(),
        Expr::Binary(..) | Expr::Element(..) | Expr::Fact(..) | Expr::Here(_) => false,
    };
    itself && expr.operands().iter().all(can_print)
}

pub(super) fn literal(word: Word, ty: Ty) -> String {
    match ty {
        Ty::Bool => boolean(word != 0).into(),
        _ if ty.is_float() => format!("{:?}", to_float(word)),
        _ => word.to_string(),
    }
}

pub(super) struct Arithmetic<'a> {
    pub host: &'a Host,
    /// The name of each choice.
    pub names: Vec<String>,
}

impl Arithmetic<'_> {
    /// The text, without brackets around the whole.
    pub fn show(&self, expr: &Expr) -> String {
        self.part(expr).0
    }

    fn operand(&self, expr: &Expr) -> String {
        match self.part(expr) {
            (text, true) => text,
            (text, false) => format!("({text})"),
        }
    }

    /// The text, and whether it can be an operand as it is.
    fn part(&self, expr: &Expr) -> (String, bool) {
        let fits = |ty: Ty| {
            let ((low, high), (least, greatest)) = (self.host.bounds(expr), ty.limits());
            least <= low && high <= greatest
        };
        match expr {
            Expr::Const(word, ty) => (literal(*word, *ty), true),
            Expr::Var(var) => (self.names[*var].clone(), true),
            Expr::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.operand(part));
                let text = match (&parts[1], &parts[2]) {
                    (_, Expr::Const(0, Ty::Bool)) => format!("{condition} and {then}"),
                    (Expr::Const(1, Ty::Bool), _) => format!("{condition} or {otherwise}"),
                    _ => format!("{then} if {condition} else {otherwise}"),
                };
                (text, false)
            }
            Expr::Unary(UnOp::Not, _, inner, _) => (format!("not {}", self.operand(inner)), false),
            Expr::Unary(_, _, inner, _) => (format!("_is_power_of_two({})", self.show(inner)), true),
            Expr::Cast(_, to, inner) if fits(*to) => self.part(inner),
            Expr::Cast(_, to, inner) => (format!("_wrapped({}, {:?})", self.show(inner), to.limits()), true),
            Expr::Binary(op, ty, parts, _) => {
                let (text, is_operand) = self.binary(*op, parts);
                let result = op.result(*ty);
                if ty.is_float() || fits(result) {
                    (text, is_operand)
                } else {
                    (format!("_fitting({text}, {:?})", result.limits()), true)
                }
            }
            Expr::Element(..) | Expr::Fact(..) | Expr::Here(_) => unreachable!("the host's expressions have none"),
        }
    }

    fn binary(&self, op: BinOp, [left, right]: &[Expr; 2]) -> (String, bool) {
        let (a, b) = (self.operand(left), self.operand(right));
        let call = |function: &str| (format!("{function}({}, {})", self.show(left), self.show(right)), true);
        let divisor = || if self.host.checked_bounds(right).0 > 0 { b.clone() } else { format!("_divisor({b})") };
        match op {
            BinOp::Min => call("_min"),
            BinOp::Max => call("_max"),
            BinOp::IsMultipleOf => call("_is_multiple"),
            BinOp::Div => (format!("{a} // {}", divisor()), false),
            BinOp::Rem => (format!("{a} % {}", divisor()), false),
            BinOp::DivCeil => call("_div_ceil"),
            BinOp::NextMultipleOf => (format!("{} * {b}", call("_div_ceil").0), false),
            BinOp::SaturatingSub => (format!("_max({a} - {b}, 0)"), true),
            BinOp::Distance => (format!("_max({b} - {a}, 0)"), true),
            _ => (format!("{a} {} {b}", op.text()), false),
        }
    }
}
