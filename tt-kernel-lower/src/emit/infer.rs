//! The types of literals, found as rustc finds them: by what each is used with, and otherwise `i32` or `f64`.

use super::Emitter;
use crate::value::Value;
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::Ty;

#[derive(Default)]
pub(crate) struct Types {
    /// For each type being inferred: what it is known to equal, and what it is if nothing decides.
    variables: Vec<(Option<Ty>, Ty)>,
    /// Whether `usize` and `isize` have 64 bits, as they have in a constant, which rustc evaluates for the host.
    pub(crate) is_for_host: bool,
}

impl Types {
    pub(crate) fn fresh(&mut self, fallback: Ty) -> Ty {
        self.variables.push((None, fallback));
        Ty::Inferring(self.variables.len() as u32 - 1)
    }

    fn root(&self, mut ty: Ty) -> Ty {
        while let Ty::Inferring(variable) = ty
            && let (Some(equal), _) = self.variables[variable as usize]
        {
            ty = equal;
        }
        ty
    }

    /// The type as it would be if nothing more were learnt.
    pub(crate) fn resolve(&self, ty: Ty) -> Ty {
        match self.root(ty) {
            Ty::Inferring(variable) => self.variables[variable as usize].1,
            Ty::Usize if self.is_for_host => Ty::U64,
            Ty::Isize if self.is_for_host => Ty::I64,
            known => known,
        }
    }

    /// The type, if it is decided.
    pub(crate) fn known(&self, ty: Ty) -> Option<Ty> {
        Some(self.root(ty)).filter(|ty| !matches!(ty, Ty::Inferring(_) | Ty::Unknown))
    }

    /// Records that two types are one. Two that are known to differ are rustc's to report.
    pub(crate) fn unify(&mut self, a: Ty, b: Ty) {
        match (self.root(a), self.root(b)) {
            (Ty::Inferring(a), Ty::Inferring(b)) if a == b => {}
            // Newer points to older, which keeps the chains short.
            (Ty::Inferring(a), Ty::Inferring(b)) => self.variables[a.max(b) as usize].0 = Some(Ty::Inferring(a.min(b))),
            (Ty::Inferring(variable), other) | (other, Ty::Inferring(variable)) => {
                self.variables[variable as usize].0 = Some(other);
            }
            _ => {}
        }
    }

    /// Stops a literal from falling back to `i32`: code that the macro cannot see may decide its type.
    pub(crate) fn leave_open(&mut self, ty: Ty) {
        if let Ty::Inferring(variable) = self.root(ty) {
            self.variables[variable as usize].1 = Ty::Unknown;
        }
    }
}

impl Emitter {
    pub(crate) fn ty(&self, expr: &Expr) -> Ty {
        expr.ty(&self.function.vars)
    }

    /// Records that two scalars have one type, and returns it.
    pub(crate) fn same_type(&mut self, a: &Expr, b: &Expr) -> Ty {
        match (self.ty(a), self.ty(b)) {
            (Ty::Unknown, ty) | (ty, Ty::Unknown) => {
                self.types.leave_open(ty);
                ty
            }
            (a, b) => {
                self.check_same_type(a, b);
                self.types.unify(a, b);
                a
            }
        }
    }

    /// Makes a literal whose type only rustc knows 64 bits wide if nothing else decides, so that it overflows only where
    /// the real one must.
    pub(crate) fn assume_wide(&mut self, literal: Value) -> Value {
        if let Value::Scalar(expr) = &literal
            && let Ty::Inferring(variable) = self.ty(expr)
            && let fallback @ Ty::I32 = &mut self.types.variables[variable as usize].1
        {
            *fallback = Ty::I64;
        }
        literal
    }

    /// Records that a value went where the macro cannot follow.
    pub(crate) fn leave_types_open(&mut self, value: &Value) {
        for leaf in value.all_leaves() {
            self.types.leave_open(self.ty(&leaf));
        }
    }
}
