//! Rust's methods on numbers, built from the operators.

use tt_kernel_ir::scalar::BinOp::{self, *};
use tt_kernel_ir::scalar::{Ty, UnOp, from_float};

use super::Printer;
use super::builder::{SsaValue, Type};

/// The unsigned type that is as wide as `ty`.
pub(super) fn unsigned(ty: Ty) -> Ty {
    match ty.bits() {
        8 => Ty::U8,
        16 => Ty::U16,
        64 => Ty::U64,
        _ => Ty::U32,
    }
}

impl Printer<'_> {
    pub(super) fn unary(&mut self, op: UnOp, a: &SsaValue) -> SsaValue {
        let ty = a.ty;
        if let Some(word) = a.constant {
            return self.constant(op.apply(ty, word).unwrap_or(0), op.result(ty));
        }
        match op {
            UnOp::Neg if ty.is_float() => self.define(format!("arith.negf {a} : {}", a.spelled), Type::Scalar(ty)),
            UnOp::Abs if ty.is_float() => self.builtin("fabs", &[a], ty),
            UnOp::Sqrt | UnOp::Floor | UnOp::Ceil => self.builtin(op.text(), &[a], ty),
            UnOp::ToBits | UnOp::FromBits => self.bit_cast(a, op.result(ty)),
            UnOp::Neg => {
                let zero = self.constant(0, ty);
                self.binary(WrappingSub, &zero, a)
            }
            UnOp::Abs => {
                let is_negative = self.with(Lt, a, 0);
                let negated = self.unary(UnOp::Neg, a);
                self.select(&is_negative, &negated, a)
            }
            UnOp::Not => self.with(Xor, a, ty.cast(Ty::I8, -1)),
            UnOp::CountOnes => self.count_bits("popcountll", a),
            UnOp::LeadingZeros => self.unless_zero(a, &|this| {
                let zeros = this.count_bits("clzll", a);
                this.with(Sub, &zeros, 64 - ty.bits())
            }),
            UnOp::TrailingZeros => self.unless_zero(a, &|this| this.count_bits("ctzll", a)),
            UnOp::IsPowerOfTwo => {
                let ones = self.unary(UnOp::CountOnes, a);
                self.with(Eq, &ones, 1)
            }
            UnOp::Ilog2 => {
                let top = self.word(63);
                let zeros = self.count_bits("clzll", a);
                self.binary(Sub, &top, &zeros)
            }
            UnOp::NextPowerOfTwo => {
                let below = self.with(SaturatingSub, a, 1);
                let width = self.word(ty.bits());
                let zeros = self.unary(UnOp::LeadingZeros, &below);
                let one = self.constant(1, ty);
                let exponent = self.binary(Sub, &width, &zeros);
                self.binary(Shl, &one, &exponent)
            }
        }
    }

    fn count_bits(&mut self, builtin: &str, a: &SsaValue) -> SsaValue {
        let wide = self.cast(&a.retyped(unsigned(a.ty)), Ty::U64);
        self.builtin(builtin, &[&wide], Ty::U32)
    }

    /// The width of `a` if it is 0, for which the compiler's counts are undefined, and otherwise `count`.
    fn unless_zero(&mut self, a: &SsaValue, count: &dyn Fn(&mut Self) -> SsaValue) -> SsaValue {
        let is_zero = self.with(Eq, a, 0);
        self.choose(&is_zero, Ty::U32, &|this, zero| if zero { this.word(a.ty.bits()) } else { count(this) })
    }

    /// An operation on two scalars that is not one op of `arith`.
    pub(super) fn method(&mut self, op: BinOp, a: &SsaValue, b: &SsaValue) -> SsaValue {
        let ty = a.ty;
        match op {
            Rem => self.builtin("fmod", &[a, b], ty),
            Min | Max => {
                let mut keeps_a = self.binary(if op == Min { Lt } else { Gt }, a, b);
                if ty.is_float() {
                    let b_is_nan = self.binary(Ne, b, b);
                    keeps_a = self.binary(Or, &keeps_a, &b_is_nan);
                }
                self.select(&keeps_a, a, b)
            }
            Pow => self.power(a, b),
            DivCeil => {
                let quotient = self.binary(Div, a, b);
                let remainder = self.binary(Rem, a, b);
                let is_ragged = self.with(Gt, &remainder, 0);
                let extra = self.cast(&is_ragged, ty);
                self.binary(Add, &quotient, &extra)
            }
            NextMultipleOf => {
                let groups = self.binary(DivCeil, a, b);
                self.binary(Mul, &groups, b)
            }
            IsMultipleOf => {
                let by_zero = self.with(Eq, b, 0);
                let divisor = self.with(Max, b, 1);
                let remainder = self.binary(Rem, a, &divisor);
                let left = self.select(&by_zero, a, &remainder);
                self.with(Eq, &left, 0)
            }
            DivEuclid | RemEuclid => self.euclid(op == DivEuclid, a, b),
            SaturatingAdd | SaturatingSub => self.saturating_sum(op == SaturatingAdd, a, b),
            SaturatingMul => self.saturating_product(a, b),
            Distance => {
                let end = self.binary(Max, a, b);
                let items = self.binary(WrappingSub, &end, a);
                self.cast(&items.retyped(unsigned(ty)), Ty::Usize)
            }
            _ => unreachable!("`arith` has `{}`", op.text()),
        }
    }

    fn power(&mut self, base: &SsaValue, exponent: &SsaValue) -> SsaValue {
        let one = self.constant(1, base.ty);
        let state = [("power", &one), ("base", base), ("exponent", exponent)];
        let [power, base, exponent] = state.map(|(name, first)| self.variable(name, first));
        let is_unfinished = |this: &mut Self| {
            let left = this.get(&exponent, None);
            this.with(Ne, &left, 0)
        };
        self.repeat_while(is_unfinished, |this| {
            let [so_far, square, left] = [&power, &base, &exponent].map(|memory| this.get(memory, None));
            let bit = this.with(And, &left, 1);
            let is_set = this.with(Ne, &bit, 0);
            let factor = this.select(&is_set, &square, &one);
            for (memory, a, b) in [(&power, &so_far, &factor), (&base, &square, &square)] {
                let product = this.binary(WrappingMul, a, b);
                this.set(memory, None, &product);
            }
            let left = this.with(Shr, &left, 1);
            this.set(&exponent, None, &left);
        });
        self.get(&power, None)
    }

    fn euclid(&mut self, divides: bool, a: &SsaValue, b: &SsaValue) -> SsaValue {
        let truncated = self.binary(if divides { Div } else { Rem }, a, b);
        if !a.ty.is_signed() {
            return truncated;
        }
        let remainder = if divides { self.binary(Rem, a, b) } else { truncated.clone() };
        let needs_step = self.with(Lt, &remainder, 0);
        let b_is_positive = self.with(Gt, b, 0);
        let step = if divides { self.constant(-1, a.ty) } else { b.clone() };
        let [up, down] = [WrappingAdd, WrappingSub].map(|op| self.binary(op, &truncated, &step));
        let stepped = self.select(&b_is_positive, &up, &down);
        self.select(&needs_step, &stepped, &truncated)
    }

    /// The least value of `ty` if `is_least`, and otherwise the greatest.
    fn limit(&mut self, is_least: &SsaValue, ty: Ty) -> SsaValue {
        let [least, greatest] = <[_; 2]>::from(ty.limits()).map(|limit| self.constant(limit, ty));
        self.select(is_least, &least, &greatest)
    }

    fn is_negative(&mut self, a: &SsaValue) -> SsaValue {
        if a.ty.is_signed() { self.with(Lt, a, 0) } else { self.constant(0, Ty::Bool) }
    }

    fn saturating_sum(&mut self, adds: bool, a: &SsaValue, b: &SsaValue) -> SsaValue {
        let wrapped = self.binary(if adds { WrappingAdd } else { WrappingSub }, a, b);
        let went_backwards = self.binary(if adds { Lt } else { Gt }, &wrapped, a);
        let b_is_negative = self.is_negative(b);
        let overflows =
            if a.ty.is_signed() { self.binary(Xor, &went_backwards, &b_is_negative) } else { went_backwards };
        let falls = if adds { b_is_negative } else { self.unary(UnOp::Not, &b_is_negative) };
        let limit = self.limit(&falls, a.ty);
        self.select(&overflows, &limit, &wrapped)
    }

    fn saturating_product(&mut self, a: &SsaValue, b: &SsaValue) -> SsaValue {
        let signs = [a, b].map(|factor| self.is_negative(factor));
        let is_negative = self.binary(Xor, &signs[0], &signs[1]);
        let limit = self.limit(&is_negative, a.ty);
        // The bits of the least value are also those of its magnitude.
        let room = limit.retyped(unsigned(a.ty));
        let [left, right] = [a, b].map(|factor| match factor.constant {
            Some(word) => self.constant(word.abs(), room.ty),
            None if factor.ty.is_signed() => self.unary(UnOp::Abs, factor).retyped(room.ty),
            None => factor.clone(),
        });
        let divisor = self.with(Max, &right, 1);
        let most = self.binary(Div, &room, &divisor);
        let is_large = self.binary(Gt, &left, &most);
        let counts = self.with(Ne, &right, 0);
        let overflows = self.binary(And, &is_large, &counts);
        let wrapped = self.binary(WrappingMul, a, b);
        self.select(&overflows, &limit, &wrapped)
    }

    /// Rust's `as` from a float: toward zero, saturating, and 0 for NaN.
    pub(super) fn saturating_cast(&mut self, a: &SsaValue, to: Ty) -> SsaValue {
        let (least, greatest) = to.limits();
        // Both bounds are 0 or a power of two, so either float type holds them.
        let [low, high] = [least, greatest + 1].map(|bound| self.constant(from_float(bound as f64), a.ty));
        let is_above_low = self.binary(Gt, a, &low);
        let is_below_high = self.binary(Lt, a, &high);
        let fits = self.binary(And, &is_above_low, &is_below_high);
        self.choose(&fits, to, &|this, fits| {
            if fits {
                return this.convert(if to.is_signed() { "fptosi" } else { "fptoui" }, a, to);
            }
            let limit = this.limit(&is_below_high, to);
            let zero = this.constant(0, to);
            let is_number = this.binary(Or, &is_above_low, &is_below_high);
            this.select(&is_number, &limit, &zero)
        })
    }
}
