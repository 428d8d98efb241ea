//! The types of literals, found as rustc finds them: by what each is used with, and otherwise `i32` or `f64`.

use super::Lowering;
use super::value::Value;
use crate::ir::Expr;
use crate::scalar::Ty;
use crate::syntax::{Link, Type};

#[derive(Default)]
pub(super) struct Types {
    /// For each type being inferred: what it is known to equal, and what it is if nothing decides.
    variables: Vec<(Option<Ty>, Ty)>,
}

impl Types {
    pub(super) fn fresh(&mut self, fallback: Ty) -> Ty {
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
    pub(super) fn resolve(&self, ty: Ty) -> Ty {
        match self.root(ty) {
            Ty::Inferring(variable) => self.variables[variable as usize].1,
            known => known,
        }
    }

    /// The type, if it is decided.
    pub(super) fn known(&self, ty: Ty) -> Option<Ty> {
        Some(self.root(ty)).filter(|ty| !matches!(ty, Ty::Inferring(_) | Ty::Unknown))
    }

    /// Records that two types are one. Two that are known to differ are rustc's to report.
    pub(super) fn unify(&mut self, a: Ty, b: Ty) {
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
    pub(super) fn doubt(&mut self, ty: Ty) {
        if let Ty::Inferring(variable) = self.root(ty) {
            self.variables[variable as usize].1 = Ty::Unknown;
        }
    }
}

impl Lowering {
    pub(super) fn ty(&self, expr: &Expr) -> Ty {
        expr.ty(&self.function.vars)
    }

    /// Records that two scalars have one type, and returns it.
    pub(super) fn same_type(&mut self, a: &Expr, b: &Expr) -> Ty {
        match (self.ty(a), self.ty(b)) {
            (Ty::Unknown, ty) | (ty, Ty::Unknown) => {
                self.types.doubt(ty);
                ty
            }
            (a, b) => {
                self.types.unify(a, b);
                a
            }
        }
    }

    /// Records that a value went where the macro cannot follow.
    pub(super) fn doubt(&mut self, value: &Value) {
        for leaf in value.all_leaves() {
            self.types.doubt(self.ty(&leaf));
        }
    }

    /// The scalar that a written type names, which is [`Ty::Unknown`] for an alias that the macro cannot see.
    pub(super) fn scalar_type(&self, ty: &Type) -> Option<Ty> {
        match ty {
            Type::Scalar(ty) => Some(*ty),
            Type::Named { link: Some(link), .. } => match self.link(*link) {
                Link::Scalar(ty) => Some(ty),
                _ => Some(Ty::Unknown),
            },
            _ => None,
        }
    }

    /// Applies a written type to a value.
    pub(super) fn annotate(&mut self, value: Value, ty: &Type) -> Value {
        match (value, ty) {
            (Value::Reference(alias, inner), Type::Reference { to, .. }) => {
                Value::Reference(alias, Box::new(self.annotate(*inner, to)))
            }
            (Value::Array(len, first), Type::Array(item)) => Value::Array(len, Box::new(self.annotate(*first, item))),
            (Value::Struct(kind, fields), Type::Tuple(types)) if fields.len() == types.len() => {
                Value::Struct(kind, fields.into_iter().zip(types).map(|(field, ty)| self.annotate(field, ty)).collect())
            }
            (Value::Unknown, Type::Scalar(ty)) => Value::Scalar(Expr::Cast(Ty::Unknown, *ty, Box::new(Expr::UNKNOWN))),
            (Value::Scalar(expr), _) => {
                if let Some(ty) = self.scalar_type(ty) {
                    self.same_type(&expr, &Expr::Const(0, ty));
                }
                Value::Scalar(expr)
            }
            (value, _) => value,
        }
    }
}
