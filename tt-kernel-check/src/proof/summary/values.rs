//! Expressions as polynomials.
//!
//! Arithmetic that would trap is taken not to, so `a - b` is exact and adds the fact `a >= b`. An operator that no
//! polynomial describes becomes an atom, which equals the same operator on the same operands in any kernel.

use tt_kernel_ir::ir::{Expr, Fact, ParamId, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN, UnOp, Word};

use super::{Executor, Path};
use crate::proof::algebra::{Kind, Poly, range_of};

/// A greater power is an atom.
const MAX_EXPONENT: Word = 4;

impl Executor<'_> {
    pub(super) fn unknown(&mut self, ty: Ty) -> Poly {
        self.atoms.unknown(&self.rounds, range_of(ty))
    }

    pub(super) fn value(&mut self, expr: &Expr, path: &mut Path) -> Poly {
        self.atoms.spend(2);
        match expr {
            Expr::Const(UNKNOWN, ty) => self.unknown(*ty),
            Expr::Const(word, _) => Poly::from(*word),
            Expr::Var(var) => self.element(*var, 0, path),
            Expr::Element(var, index) => {
                let index = self.value(index, path);
                let len = self.slots[*var].len() as Word;
                if let Some(index) = index.constant().filter(|index| (0..len).contains(index)) {
                    return self.element(*var, index as usize, path);
                }
                let mut operands = vec![index];
                operands.extend((0..len as usize).map(|at| self.element(*var, at, path)));
                self.atoms.define(Kind::Element, operands, range_of(self.function.vars[*var].ty))
            }
            Expr::Unary(op, ty, a, _) => {
                let a = self.value(a, path);
                self.unary(*op, *ty, a)
            }
            Expr::Binary(op, ty, operands, _) => {
                let a = self.value(&operands[0], path);
                let b = self.value(&operands[1], path);
                self.binary(*op, *ty, a, b, path)
            }
            Expr::Cast(from, to, a) => {
                let a = self.value(a, path);
                self.cast(*from, *to, a, path)
            }
            Expr::Select(parts) => {
                let condition = self.condition(&parts[0], path);
                match condition.constant() {
                    Some(holds) => self.value(&parts[if holds == 1 { 1 } else { 2 }], path),
                    None => {
                        let then = self.value_if(&condition, &parts[1], path);
                        let otherwise = self.value_if(&condition.not(), &parts[2], path);
                        condition.select(&then, &otherwise)
                    }
                }
            }
            Expr::Fact(fact, resource) => {
                let resource = self.value(resource, path);
                match resource.constant().and_then(ParamId::of) {
                    Some(param) => self.fact(*fact, param, path),
                    None => self.unknown(Ty::U32),
                }
            }
            Expr::Here(axis) => self.inputs.core(self.atoms, *axis),
        }
    }

    /// A value that is 0 or 1, and is not lost.
    pub(super) fn condition(&mut self, expr: &Expr, path: &mut Path) -> Poly {
        let is_typed = expr.ty(&self.function.vars) == Ty::Bool;
        let value = self.value(expr, path);
        if is_typed && !value.is_lost() { value } else { self.unknown(Ty::Bool) }
    }

    fn value_if(&mut self, condition: &Poly, expr: &Expr, path: &mut Path) -> Poly {
        let known = path.facts.len();
        path.assume_true(self.atoms, condition);
        let value = self.value(expr, path);
        path.facts.truncate(known);
        value
    }

    fn element(&mut self, var: VarId, at: usize, path: &Path) -> Poly {
        match &path.values[self.slots[var].start + at] {
            Some(value) => value.clone(),
            None => self.unknown(self.function.vars[var].ty),
        }
    }

    fn fact(&mut self, fact: Fact, id: ParamId, path: &Path) -> Poly {
        let param = &self.function.params[id];
        let depth = self.buffers.get(id.index()).copied().flatten().map(|buffer| &self.depths[buffer]);
        match (depth, fact) {
            (Some(depth), Fact::Pages | Fact::Slots) => depth.clone(),
            (Some(depth), Fact::Present) if param.optional => path.scope(self.atoms).is_natural(&(depth - 1)),
            (Some(_), Fact::Present) => 1.into(),
            _ => self.inputs.fact(&mut path.scope(self.atoms), param, fact),
        }
    }

    fn unary(&mut self, op: UnOp, ty: Ty, a: Poly) -> Poly {
        match (op, a.constant().map(|a| op.apply(ty, a))) {
            _ if ty == Ty::Unknown => self.unknown(op.result(ty)),
            (_, Some(Ok(word))) => word.into(),
            (UnOp::Not, _) if ty == Ty::Bool => a.not(),
            (UnOp::Neg, _) if !ty.is_float() => -&a,
            _ => self.atoms.define(Kind::Unary(op, ty), vec![a], range_of(op.result(ty))),
        }
    }

    fn cast(&mut self, from: Ty, to: Ty, a: Poly, path: &Path) -> Poly {
        if from == Ty::Unknown || to == Ty::Unknown {
            return self.unknown(to);
        } else if let Some(word) = a.constant() {
            return to.cast(from, word).into();
        }
        let (least, greatest) = range_of(from);
        let (new_least, new_greatest) = range_of(to);
        let scope = path.scope(self.atoms);
        let is_exact = !from.is_float()
            && !to.is_float()
            && (least >= new_least || scope.shows(&(&a - new_least)))
            && (greatest <= new_greatest || scope.shows(&(Poly::from(new_greatest) - &a)));
        if is_exact { a } else { self.atoms.define(Kind::Cast(from, to), vec![a], range_of(to)) }
    }

    fn binary(&mut self, op: BinOp, ty: Ty, a: Poly, b: Poly, path: &mut Path) -> Poly {
        if ty == Ty::Unknown {
            return self.unknown(op.result(ty));
        } else if let Some(Ok(word)) = a.constant().zip(b.constant()).map(|(a, b)| op.apply(ty, a, b)) {
            return word.into();
        }
        let exact = if ty.is_float() { None } else { self.integer_binary(op, ty, &a, &b, path) };
        exact.unwrap_or_else(|| self.atoms.define(Kind::Binary(op, ty), vec![a, b], range_of(op.result(ty))))
    }

    fn integer_binary(&mut self, op: BinOp, ty: Ty, a: &Poly, b: &Poly, path: &mut Path) -> Option<Poly> {
        use BinOp::*;
        let (least, greatest) = range_of(ty);
        let is_unsigned = least == 0;
        let divides = matches!(op, Div | Rem | DivCeil | DivEuclid | RemEuclid | NextMultipleOf);
        if is_unsigned && op == Sub {
            path.assume(a - b);
        } else if is_unsigned && divides {
            path.assume(a.clone());
            path.assume(b - 1);
        }
        let mut scope = path.scope(self.atoms);
        let needs_naturals = divides || matches!(op, IsMultipleOf | Shr);
        if needs_naturals && !is_unsigned && !(scope.shows(a) && scope.shows(&(b - 1))) {
            return None;
        }
        let fits = |value: Poly, can_sink: bool, can_rise: bool| {
            let is_above = !can_sink || scope.shows(&(&value - least));
            (is_above && (!can_rise || scope.shows(&(Poly::from(greatest) - &value)))).then_some(value)
        };
        let power_of_two = || b.constant().filter(|bits| (0..ty.bits().into()).contains(bits)).map(|bits| 1 << bits);
        Some(match op {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div | DivEuclid => scope.floor(a, b),
            Rem | RemEuclid => scope.remainder(a, b),
            DivCeil => scope.ceiling(a, b),
            NextMultipleOf => scope.ceiling(a, b) * b,
            IsMultipleOf => {
                let remainder = scope.remainder(a, b);
                scope.is_zero(&remainder)
            }
            And if ty == Ty::Bool => a * b,
            Or if ty == Ty::Bool => a + b - a * b,
            Xor if ty == Ty::Bool => a + b - a * b * 2,
            And => {
                let is_mask = |mask: &Word| is_unsigned && (*mask as u128 + 1).is_power_of_two();
                scope.remainder(a, &Poly::from(b.constant().filter(is_mask)? + 1))
            }
            Shr => scope.floor(a, &Poly::from(power_of_two()?)),
            Shl => fits(a * power_of_two()?, !is_unsigned, true)?,
            Eq => scope.is_zero(&(a - b)),
            Ne => scope.is_zero(&(a - b)).not(),
            Lt => scope.is_natural(&(b - a - 1)),
            Le => scope.is_natural(&(b - a)),
            Gt => scope.is_natural(&(a - b - 1)),
            Ge => scope.is_natural(&(a - b)),
            Min => scope.min(a, b),
            Max => scope.max(a, b),
            Pow => (0..b.constant().filter(|b| *b <= MAX_EXPONENT)?).fold(Poly::from(1), |power, _| power * a),
            Distance => scope.positive(&(b - a)),
            SaturatingSub if is_unsigned => scope.positive(&(a - b)),
            SaturatingAdd if is_unsigned => scope.min(&(a + b), &greatest.into()),
            SaturatingMul if is_unsigned => scope.min(&(a * b), &greatest.into()),
            WrappingAdd => fits(a + b, !is_unsigned, true)?,
            WrappingSub => fits(a - b, true, !is_unsigned)?,
            WrappingMul => fits(a * b, !is_unsigned, true)?,
            Or | Xor | SaturatingAdd | SaturatingSub | SaturatingMul => return None,
        })
    }
}
