//! Ids, labels and the types of scalars. These rules hold for any statement tree, so the exporter checks them too.

use std::collections::HashMap;

use super::{Checked, error, malformed, unlinked};
use crate::ir::{Expr, Function, Label, Loc, Stmt, StmtEffect, StmtKind, Var, VarId};
use crate::scalar::{BinOp, Ty, UnOp};
use crate::unknown::is_unknown;
use crate::{Code, Diagnostic};

/// A broken rule.
#[derive(Debug)]
pub struct Violation {
    /// The statement or parameter that breaks it.
    pub loc: Loc,
    /// What is wrong. It has no label yet.
    pub error: Box<Diagnostic>,
}

impl Violation {
    pub(super) fn at(loc: Loc) -> impl Fn(Box<Diagnostic>) -> Self {
        move |error| Self { loc, error }
    }
}

/// What the ids in a statement tree can refer to.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The variables.
    pub vars: &'a [Var],
    /// How many parameters there are.
    pub params: usize,
    /// How many places in the source there are.
    pub locs: usize,
}

/// The loops and blocks round a statement, each with whether it is a loop.
type OpenLabels = HashMap<Label, bool>;

impl<'a> Scope<'a> {
    /// The scope of a function's body.
    pub fn of(function: &'a Function) -> Self {
        Self { vars: &function.vars, params: function.params.len(), locs: function.origins.len() }
    }

    /// Checks that the ids in `body` are in range, that its labels are in scope, and that its operands have the right
    /// types. Of an effect that is no [`Op`](crate::ir::Op), each operand is checked on its own.
    pub fn check<E: StmtEffect>(&self, body: &[Stmt<E>]) -> Result<(), Violation> {
        self.block(body, &mut OpenLabels::new())
    }

    fn block<E: StmtEffect>(&self, block: &[Stmt<E>], open: &mut OpenLabels) -> Result<(), Violation> {
        for stmt in block {
            self.stmt(stmt, open).map_err(Violation::at(stmt.loc))?;
            if let Some(label) = stmt.label() {
                open.insert(label, stmt.as_loop().is_some());
            }
            for inner in stmt.blocks() {
                self.block(inner, open)?;
            }
            if let Some(label) = stmt.label() {
                open.remove(&label);
            }
        }
        Ok(())
    }

    /// Checks a statement without its blocks.
    fn stmt<E: StmtEffect>(&self, stmt: &Stmt<E>, open: &OpenLabels) -> Checked {
        self.loc(stmt.loc)?;
        if stmt.label().is_some_and(|label| open.contains_key(&label)) {
            return Err(malformed("this has the same label as a loop or block round it"));
        }
        match &stmt.kind {
            StmtKind::Assign { var, index, value } => {
                let ty = self.place(*var, index.as_ref())?;
                self.expect(value, ty, &format_args!("the value for `{}`", self.vars[*var].name))
            }
            StmtKind::If { condition, .. } => self.expect(condition, Ty::Bool, &"the condition"),
            StmtKind::For { var, start, end, step, .. } => {
                let ty = self.integer(&Expr::Var(*var), "the counter of the loop")?;
                self.expect(start, ty, &"the start of the range")?;
                self.expect(end, ty, &"the end of the range")?;
                self.integer(step, "the step of the loop").map(drop)
            }
            StmtKind::Break(label) if !open.contains_key(label) => {
                Err(malformed("this `break` is outside the loop or block that it leaves"))
            }
            StmtKind::Continue(label) if open.get(label) != Some(&true) => {
                Err(malformed("this `continue` is outside the loop that it continues"))
            }
            StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return => Ok(()),
            StmtKind::Loop { .. } | StmtKind::Block { .. } => Ok(()),
            StmtKind::Op(effect) => match effect.as_op() {
                Some(op) => self.operands(op),
                None => {
                    let mut result = Ok(());
                    effect.for_each_expr(&mut |expr| {
                        if result.is_ok() {
                            result = self.ty(expr).map(drop);
                        }
                    });
                    result
                }
            },
        }
    }

    fn loc(&self, loc: Loc) -> Checked {
        if loc.index() < self.locs { Ok(()) } else { Err(malformed(format!("there is no place {loc} in the source"))) }
    }

    /// The type of a variable, or of its element `index`.
    pub(super) fn place(&self, var: VarId, index: Option<&Expr>) -> Checked<Ty> {
        let Some(Var { name, ty, len, .. }) = self.vars.get(var.index()) else {
            return Err(malformed(format!("there is no variable {var}")));
        };
        match (len, index) {
            (None, None) => {}
            (Some(_), Some(index)) => _ = self.integer(index, "the index")?,
            (Some(_), None) => return Err(mistyped(format!("`{name}` is an array, and is used as one value"))),
            (None, Some(_)) => return Err(mistyped(format!("`{name}` is indexed, and is not an array"))),
        }
        known(*ty)
    }

    /// Checks that `expr`, which the user knows as `what`, is of type `expected`.
    pub(super) fn expect(&self, expr: &Expr, expected: Ty, what: &dyn std::fmt::Display) -> Checked {
        match self.ty(expr)? {
            found if found == expected => Ok(()),
            found => Err(mistyped(format!("{what} must be `{expected}`, and is `{found}`"))),
        }
    }

    pub(super) fn integer(&self, expr: &Expr, what: &str) -> Checked<Ty> {
        match self.ty(expr)? {
            ty if is_integer(ty) => Ok(ty),
            ty => Err(mistyped(format!("{what} must be an integer, and is `{ty}`"))),
        }
    }

    /// Checks an expression, and returns its type.
    pub fn ty(&self, expr: &Expr) -> Checked<Ty> {
        match *expr {
            Expr::Const(word, _) if is_unknown(word) => Err(unlinked("a value here")),
            Expr::Const(word, Ty::Resource) => {
                let is_param = expr.param().is_some_and(|param| param.index() < self.params);
                if is_param || *expr == Expr::NO_RESOURCE {
                    Ok(Ty::Resource)
                } else {
                    Err(malformed(format!("there is no parameter {word}")))
                }
            }
            Expr::Const(_, ty) => known(ty),
            Expr::Var(var) => self.place(var, None),
            Expr::Element(var, ref index) => self.place(var, Some(index)),
            Expr::Unary(op, ty, ref operand, loc) => {
                self.loc(loc)?;
                self.expect(operand, ty, &format_args!("the operand of `{}`", op.text()))?;
                if has_unary(ty, op) { Ok(op.result(ty)) } else { Err(lacks(ty, op.text())) }
            }
            Expr::Binary(op, ty, ref operands, loc) => {
                self.loc(loc)?;
                let [left, right] = &**operands;
                self.expect(left, ty, &format_args!("the left operand of `{}`", op.text()))?;
                match op {
                    BinOp::Shl | BinOp::Shr => _ = self.integer(right, "the length of a shift")?,
                    BinOp::Pow => self.expect(right, Ty::U32, &"the exponent")?,
                    _ => self.expect(right, ty, &format_args!("the right operand of `{}`", op.text()))?,
                }
                if has_binary(ty, op) { Ok(op.result(ty)) } else { Err(lacks(ty, op.text())) }
            }
            Expr::Cast(from, to, ref operand) => {
                self.expect(operand, from, &"the operand of `as`")?;
                if from == Ty::Resource || to == Ty::Resource { Err(lacks(Ty::Resource, "as")) } else { known(to) }
            }
            Expr::Select(ref parts) => {
                let [condition, then, otherwise] = &**parts;
                self.expect(condition, Ty::Bool, &"the condition")?;
                let ty = self.ty(then)?;
                self.expect(otherwise, ty, &"the value of the second branch")?;
                Ok(ty)
            }
            Expr::Fact(fact, ref resource) => {
                self.expect(resource, Ty::Resource, &format_args!("the receiver of `{}`", fact.method()))?;
                Ok(Ty::U32)
            }
            Expr::Here(_) => Ok(Ty::U32),
        }
    }
}

fn known(ty: Ty) -> Checked<Ty> {
    if matches!(ty, Ty::Unknown | Ty::Inferring(_)) { Err(unlinked("the type of a value here")) } else { Ok(ty) }
}

pub(super) fn mistyped(message: String) -> Box<Diagnostic> {
    error(Code::NotInSubset, message, "kernels follow Rust's rules for types; convert a number with `as`")
}

fn lacks(ty: Ty, operator: &str) -> Box<Diagnostic> {
    mistyped(format!("`{ty}` has no `{operator}`"))
}

fn is_integer(ty: Ty) -> bool {
    !ty.is_float() && !matches!(ty, Ty::Bool | Ty::Resource)
}

fn has_unary(ty: Ty, op: UnOp) -> bool {
    use UnOp::*;
    match op {
        Neg | Abs => ty.is_signed() || ty.is_float(),
        Not => is_integer(ty) || ty == Ty::Bool,
        CountOnes | LeadingZeros | TrailingZeros | IsPowerOfTwo | NextPowerOfTwo | Ilog2 => is_integer(ty),
        Sqrt | Floor | Ceil => ty.is_float(),
        ToBits => ty == Ty::F32,
        FromBits => ty == Ty::U32,
    }
}

fn has_binary(ty: Ty, op: BinOp) -> bool {
    use BinOp::*;
    match op {
        Eq | Ne => true,
        Lt | Le | Gt | Ge | Min | Max => ty != Ty::Resource,
        Add | Sub | Mul | Div | Rem => is_integer(ty) || ty.is_float(),
        And | Or | Xor => is_integer(ty) || ty == Ty::Bool,
        Shl | Shr | Pow | DivCeil | DivEuclid | RemEuclid | NextMultipleOf | IsMultipleOf | Distance => is_integer(ty),
        WrappingAdd | WrappingSub | WrappingMul | SaturatingAdd | SaturatingSub | SaturatingMul => is_integer(ty),
    }
}
