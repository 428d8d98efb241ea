//! Scalar expressions, with the meaning that they have in Rust.
//!
//! Verification has shown that no operator overflows, so those that would trap need no care. The rest do.

use tt_kernel_ir::OwnType;
use tt_kernel_ir::ir::{Axis, Expr, Rect};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, Word, to_float};

use super::{Printer, Use};
use crate::program::{HandleId, NO_LOC, binary};

/// How tightly an expression holds together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Choice,
    Logic,
    Bits,
    Comparison,
    Sum,
    Product,
    Prefix,
    Atom,
}

pub(super) fn type_name(ty: Ty) -> String {
    match ty {
        Ty::Bool => "bool".into(),
        Ty::F32 => "float".into(),
        Ty::F64 => "double".into(),
        _ => format!("{}int{}_t", if ty.is_signed() { "" } else { "u" }, ty.bits()),
    }
}

/// Whether C++ computes in this very type, and wraps.
fn wraps(ty: Ty) -> bool {
    !ty.is_signed() && !ty.is_float() && ty.bits() >= 32
}

/// A constant. Unless it is `typed`, its surroundings convert it.
fn literal(word: Word, ty: Ty, typed: bool) -> String {
    let float = to_float(word);
    match ty {
        Ty::Bool => (word != 0).to_string(),
        Ty::F32 if float.is_finite() => format!("{:?}f", float as f32),
        Ty::F64 if float.is_finite() => format!("{float:?}"),
        Ty::F32 => format!("ttk::from_bits({:#x})", (float as f32).to_bits()),
        Ty::F64 => format!("ttk::bit_cast<double>(uint64_t{{{:#x}}})", float.to_bits()),
        _ if ty.is_signed() && ty.bits() >= 32 && word == ty.limits().0 => format!("INT{}_MIN", ty.bits()),
        _ if !typed && i32::try_from(word).is_ok_and(|word| word > i32::MIN) => word.to_string(),
        _ => format!("{word}{}{}", if wraps(ty) { "u" } else { "" }, if ty.bits() == 64 { "ll" } else { "" }),
    }
}

impl Printer<'_> {
    /// `expr` where its value is converted to its own type: an argument, an index or the right of an assignment.
    pub(super) fn expr(&self, expr: &Expr) -> String {
        self.spell(expr, false).0
    }

    /// `expr` as the operand of an operator that binds like `outer`.
    fn operand(&self, expr: &Expr, outer: Precedence, typed: bool) -> String {
        let (text, precedence) = self.spell(expr, typed);
        if precedence < outer { format!("({text})") } else { text }
    }

    /// The opposite of a condition.
    pub(super) fn negated(&self, condition: &Expr) -> String {
        self.expr(&Expr::Unary(UnOp::Not, Ty::Bool, Box::new(condition.clone()), NO_LOC))
    }

    /// `count` times a size that is already spelled.
    pub(super) fn times(&self, count: &Expr, size: &str) -> String {
        if *count == Expr::u32(1) {
            size.into()
        } else {
            format!("{} * {size}", self.operand(count, Precedence::Product, false))
        }
    }

    /// `expr` as the left of a sum, or a side of a comparison.
    pub(super) fn summand(&self, expr: &Expr) -> String {
        self.operand(expr, Precedence::Sum, false)
    }

    pub(super) fn number(&self, handle: HandleId) -> String {
        self.need(Use::Number(handle));
        self.numbers[handle].clone()
    }

    pub(super) fn rect(&self, Rect { x0, x1, y0, y1 }: &Rect<Expr>) -> String {
        let is_one =
            |start: &Expr, end: &Expr| *end == binary(BinOp::SaturatingAdd, Ty::U32, start.clone(), Expr::u32(1));
        let (constructor, bounds) = match (is_one(x0, x1), is_one(y0, y1)) {
            (_, true) => ("::row", vec![y0, x0, x1]),
            (true, _) => ("::column", vec![x0, y0, y1]),
            _ => ("", vec![x0, x1, y0, y1]),
        };
        let bounds: Vec<_> = bounds.into_iter().map(|bound| self.expr(bound)).collect();
        format!("ttk::Cores{constructor}({})", bounds.join(", "))
    }

    fn spell(&self, expr: &Expr, typed: bool) -> (String, Precedence) {
        let text = match expr {
            Expr::Const(word, Ty::Resource) => match HandleId::of(*word) {
                Some(handle) => self.number(handle),
                None => {
                    self.need(Use::NoResource);
                    self.prologue_names.no_resource.clone()
                }
            },
            Expr::Const(word, ty) => {
                let text = literal(*word, *ty, typed);
                let precedence = if text.starts_with('-') { Precedence::Prefix } else { Precedence::Atom };
                return (text, precedence);
            }
            Expr::Var(var) | Expr::Element(var, _) => {
                self.need(Use::Var(*var));
                let name = &self.vars[*var];
                match expr.operands().first() {
                    Some(index) if self.in_place.contains(var) => format!("{name}({})", self.expr(index)),
                    Some(index) => format!("{name}[{}]", self.expr(index)),
                    None => name.clone(),
                }
            }
            Expr::Here(axis) => self.here(*axis).into(),
            Expr::Cast(from, to, a) if from.is_float() && !to.is_float() => self.helper("saturating_cast", *to, &[a]),
            Expr::Cast(from, to, a) if type_name(*from) == type_name(*to) => return self.spell(a, typed),
            Expr::Cast(_, to, a) => format!("static_cast<{}>({})", type_name(*to), self.expr(a)),
            Expr::Unary(op, ty, a, _) => return self.unary(*op, *ty, a),
            Expr::Binary(op, ty, parts, _) => match others(expr) {
                Some(cores) => format!("{}.others()", self.rect(&cores)),
                None => return self.binary(*op, *ty, parts),
            },
            Expr::Select(parts) => return self.select(parts, typed),
            Expr::Fact(..) => unreachable!("facts are arguments by now"),
        };
        (text, Precedence::Atom)
    }

    fn helper(&self, name: &str, ty: Ty, operands: &[&Expr]) -> String {
        let operands: Vec<_> = operands.iter().map(|operand| self.expr(operand)).collect();
        let space = if !ty.is_float() && matches!(name, "min" | "max") { "std" } else { "ttk" };
        format!("{space}::{name}<{}>({})", type_name(ty), operands.join(", "))
    }

    fn unary(&self, op: UnOp, ty: Ty, a: &Expr) -> (String, Precedence) {
        use BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
        let prefixed = |sign| format!("{sign}{}", self.operand(a, Precedence::Atom, true));
        match (op, a) {
            (UnOp::Not, Expr::Unary(UnOp::Not, _, inner, _)) => self.spell(inner, true),
            (UnOp::Not, Expr::Binary(test @ (Eq | Ne | Lt | Le | Gt | Ge), ty, parts, _)) if !ty.is_float() => {
                let opposites = [(Eq, Ne), (Ne, Eq), (Lt, Ge), (Ge, Lt), (Gt, Le), (Le, Gt)];
                let (_, opposite) = opposites.iter().find(|pair| pair.0 == *test).expect("each comparison is listed");
                self.binary(*opposite, *ty, parts)
            }
            (UnOp::Not, _) if ty == Ty::Bool => (prefixed("!"), Precedence::Prefix),
            (UnOp::Not, _) if ty.bits() < 32 => {
                (format!("static_cast<{}>({})", type_name(ty), prefixed("~")), Precedence::Atom)
            }
            (UnOp::Not, _) => (prefixed("~"), Precedence::Prefix),
            (UnOp::Neg, _) => (prefixed("-"), Precedence::Prefix),
            (UnOp::ToBits | UnOp::FromBits, _) => (format!("ttk::{}({})", op.text(), self.expr(a)), Precedence::Atom),
            _ => (self.helper(op.text(), ty, &[a]), Precedence::Atom),
        }
    }

    fn binary(&self, op: BinOp, ty: Ty, [a, b]: &[Expr; 2]) -> (String, Precedence) {
        use BinOp::*;
        let (sign, precedence) = match op {
            And if ty == Ty::Bool => return self.logic("&&", a, b),
            Or if ty == Ty::Bool => return self.logic("||", a, b),
            Xor if ty == Ty::Bool => ("!=", Precedence::Comparison),
            Eq | Ne | Lt | Le | Gt | Ge => (op.text(), Precedence::Comparison),
            Div if ty.is_float() => return (self.helper("divide", ty, &[a, b]), Precedence::Atom),
            Rem if ty.is_float() => return (self.helper("remainder", ty, &[a, b]), Precedence::Atom),
            Add | Sub => (op.text(), Precedence::Sum),
            Mul | Div | Rem => (op.text(), Precedence::Product),
            WrappingAdd if wraps(ty) => ("+", Precedence::Sum),
            WrappingSub if wraps(ty) => ("-", Precedence::Sum),
            WrappingMul if wraps(ty) => ("*", Precedence::Product),
            And | Or | Xor | Shr => (op.text(), Precedence::Bits),
            Shl if wraps(ty) => ("<<", Precedence::Bits),
            Shl => return (self.helper("shift_left", ty, &[a, b]), Precedence::Atom),
            Distance => return (self.helper("distance", ty, &[a, b]), Precedence::Atom),
            _ => return (self.helper(op.text(), ty, &[a, b]), Precedence::Atom),
        };
        // Compilers warn about bit operators, comparisons and `!` that lean on precedence.
        let (left, right) = match precedence {
            Precedence::Bits => (Precedence::Prefix, Precedence::Prefix),
            Precedence::Comparison if ty == Ty::Bool => (Precedence::Atom, Precedence::Atom),
            Precedence::Comparison => (Precedence::Sum, Precedence::Sum),
            Precedence::Sum => (Precedence::Sum, Precedence::Product),
            _ => (Precedence::Product, Precedence::Prefix),
        };
        // One operand must carry the type. A shift takes it from the left one alone.
        let is_plain = |operand: &Expr| operand.constant().is_some();
        let left_typed = !is_plain(a) || is_plain(b) || matches!(op, Shl | Shr);
        let variant = if matches!(op, Eq | Ne) { self.variant_remark(a, b) } else { String::new() };
        let [a, b] = [self.operand(a, left, left_typed), self.operand(b, right, !is_plain(b))];
        (format!("{a} {sign} {b}{variant}"), precedence)
    }

    /// A comment to follow `value`, if that is a constant which `tag` holds for a variant of the user's enum.
    pub(super) fn variant_remark(&self, tag: &Expr, value: &Expr) -> String {
        let (Expr::Var(var) | Expr::Element(var, _), Some(number)) = (tag, value.constant()) else {
            return String::new();
        };
        // The tag of an `Option` is called `is_some`, which says enough.
        let ty = self.kernel.var(*var).tag_of.filter(|ty| *ty != OwnType::option());
        let name = |ty: OwnType| Some(format!(" /* {}::{} */", ty.name, ty.variants.get(number as usize)?.name));
        ty.and_then(name).unwrap_or_default()
    }

    fn logic(&self, sign: &str, a: &Expr, b: &Expr) -> (String, Precedence) {
        let side = |side: &Expr| {
            let (text, precedence) = self.spell(side, false);
            let other_sign = if sign == "&&" { "||" } else { "&&" };
            let mixes = precedence == Precedence::Logic && text.contains(other_sign);
            if mixes || precedence == Precedence::Choice { format!("({text})") } else { text }
        };
        (format!("{} {sign} {}", side(a), side(b)), Precedence::Logic)
    }

    fn select(&self, parts: &[Expr; 3], typed: bool) -> (String, Precedence) {
        match parts {
            [a, b, Expr::Const(0, Ty::Bool)] => self.logic("&&", a, b),
            [a, Expr::Const(1, Ty::Bool), b] => self.logic("||", a, b),
            [condition, then, otherwise] => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.operand(arm, Precedence::Comparison, typed));
                (
                    format!("{} ? {then} : {otherwise}", self.operand(condition, Precedence::Logic, false)),
                    Precedence::Choice,
                )
            }
        }
    }
}

/// The rectangle, if `expr` is what `NocRect::others` lowers to.
fn others(expr: &Expr) -> Option<Rect<Expr>> {
    let Expr::Binary(BinOp::WrappingSub, Ty::U32, parts, _) = expr else { return None };
    let [len, Expr::Cast(Ty::Bool, _, inside)] = &**parts else { return None };
    let [columns, rows, _] = inside.operands() else { return None };
    let bounds = |test: &Expr, axis| {
        let [start, end] = [0, 1].map(|side| test.operands().get(side)?.operands().get(1).cloned());
        let start = start?;
        let end = end?;
        let compare = |op, bound: &Expr| binary(op, Ty::U32, Expr::Here(axis), bound.clone());
        (*test == compare(BinOp::Ge, &start).and(compare(BinOp::Lt, &end))).then_some((start, end))
    };
    let (x0, x1) = bounds(columns, Axis::X)?;
    let (y0, y1) = bounds(rows, Axis::Y)?;
    let fold = |op: BinOp, a: Expr, b: Expr| match a.constant().zip(b.constant()).map(|(a, b)| op.apply(Ty::U32, a, b))
    {
        Some(Ok(word)) => Expr::Const(word, Ty::U32),
        _ => binary(op, Ty::U32, a, b),
    };
    let [width, height] =
        [(&x1, &x0), (&y1, &y0)].map(|(end, start)| fold(BinOp::SaturatingSub, end.clone(), start.clone()));
    let matches = *len == fold(BinOp::SaturatingMul, width, height) && **inside == columns.clone().and(rows.clone());
    matches.then_some(Rect { x0, x1, y0, y1 })
}
