//! Scalar types and their arithmetic. It is Rust's, with overflow as an error and a 32-bit `usize`.

use std::cmp::Ordering;
use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::unknown::{self, is_unknown};

/// Any scalar. An integer is itself, a boolean is 0 or 1, and a float of either width is the bits of an `f64`.
pub type Word = i128;

/// A value that an analysis does not know. Arithmetic on it yields it again.
pub const UNKNOWN: Word = Word::MIN;

/// The word that holds a float.
pub fn from_float(value: f64) -> Word {
    value.to_bits().into()
}

/// The float that a word holds.
pub fn to_float(word: Word) -> f64 {
    f64::from_bits(word as u64)
}

/// The type of a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[allow(missing_docs, reason = "the rest are Rust's primitives")]
pub enum Ty {
    Bool,
    U8,
    U16,
    U32,
    U64,
    Usize,
    I8,
    I16,
    I32,
    I64,
    Isize,
    F32,
    F64,
    /// The index of the parameter that names a buffer, tensor or semaphore.
    Resource,
    /// Only at compile time: the type of something defined where the macro cannot see.
    Unknown,
    /// Only during lowering: a type that is still being inferred.
    Inferring(u32),
}

const PRIMITIVES: [(Ty, &str); 13] = [
    (Ty::Bool, "bool"),
    (Ty::U8, "u8"),
    (Ty::U16, "u16"),
    (Ty::U32, "u32"),
    (Ty::U64, "u64"),
    (Ty::Usize, "usize"),
    (Ty::I8, "i8"),
    (Ty::I16, "i16"),
    (Ty::I32, "i32"),
    (Ty::I64, "i64"),
    (Ty::Isize, "isize"),
    (Ty::F32, "f32"),
    (Ty::F64, "f64"),
];

impl Ty {
    /// The primitive with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        PRIMITIVES.iter().find(|(_, known)| *known == name).map(|(ty, _)| *ty)
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }

    /// The width on the device.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::U8 | Self::I8 => 8,
            Self::U16 | Self::I16 => 16,
            Self::U64 | Self::I64 | Self::F64 => 64,
            _ => 32,
        }
    }

    /// The least and the greatest value of an integer type.
    pub fn limits(self) -> (Word, Word) {
        let bits = self.bits();
        if self.is_signed() { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }

    /// A value of this type as Rust writes it.
    pub fn show(self, word: Word) -> String {
        match self {
            _ if is_unknown(word) => "?".into(),
            Self::Bool => (word != 0).to_string(),
            Self::F32 => format!("{:?}", to_float(word) as f32),
            Self::F64 => format!("{:?}", to_float(word)),
            _ => word.to_string(),
        }
    }

    /// `word as self`, where `word` is of type `from`.
    pub fn cast(self, from: Self, word: Word) -> Word {
        if self == Self::Unknown || from == Self::Unknown {
            return UNKNOWN;
        } else if is_unknown(word) {
            return unknown::cast(word, from, self);
        }
        match (from.is_float(), self) {
            (true, Self::F32 | Self::F64) => self.round(to_float(word)),
            (true, _) => (to_float(word) as Word).clamp(self.limits().0, self.limits().1),
            (false, Self::F32) => from_float((word as f32).into()),
            (false, Self::F64) => from_float(word as f64),
            (false, _) => self.wrap(word),
        }
    }

    pub(crate) fn round(self, value: f64) -> Word {
        from_float(if self == Self::F32 { (value as f32).into() } else { value })
    }

    fn wrap(self, word: Word) -> Word {
        let spare = Word::BITS - self.bits();
        if self.is_signed() { word << spare >> spare } else { word & self.limits().1 }
    }

    fn check(self, word: Option<Word>) -> Result<Word, Trap> {
        let (least, greatest) = self.limits();
        word.filter(|word| (least..=greatest).contains(word)).ok_or(Trap::Overflow)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let other = if *self == Self::Resource { "handle" } else { "_" };
        f.pad(PRIMITIVES.iter().find(|(ty, _)| ty == self).map_or(other, |(_, name)| name))
    }
}

/// Why an operation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// The result does not fit its type.
    Overflow,
    /// The divisor is zero.
    DivideByZero,
}

macro_rules! operators {
    ($(#[$doc:meta])* $kind:ident { $($name:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
        pub enum $kind {
            $(#[doc = concat!("`", $text, "`")] $name,)*
        }

        impl $kind {
            /// The operator or method, as Rust writes it.
            pub fn text(self) -> &'static str {
                match self { $(Self::$name => $text,)* }
            }

            /// The operation that Rust writes this way.
            pub fn from_text(text: &str) -> Option<Self> {
                match text { $($text => Some(Self::$name),)* _ => None }
            }

            /// Whether Rust writes this as a method call.
            pub fn is_method(self) -> bool {
                self.text().starts_with(char::is_alphabetic)
            }
        }
    };
}

operators! {
    /// An operation on one scalar.
    UnOp {
        Neg "-", Not "!", Abs "abs", CountOnes "count_ones", LeadingZeros "leading_zeros",
        TrailingZeros "trailing_zeros", IsPowerOfTwo "is_power_of_two", NextPowerOfTwo "next_power_of_two",
        Ilog2 "ilog2", Sqrt "sqrt", Floor "floor", Ceil "ceil", ToBits "to_bits", FromBits "from_bits",
    }
}

operators! {
    /// An operation on two scalars. `Distance` counts the items of `a..b`.
    BinOp {
        Add "+", Sub "-", Mul "*", Div "/", Rem "%", And "&", Or "|", Xor "^", Shl "<<", Shr ">>",
        Eq "==", Ne "!=", Lt "<", Le "<=", Gt ">", Ge ">=",
        Min "min", Max "max", Pow "pow", DivCeil "div_ceil", DivEuclid "div_euclid", RemEuclid "rem_euclid",
        NextMultipleOf "next_multiple_of", IsMultipleOf "is_multiple_of",
        WrappingAdd "wrapping_add", WrappingSub "wrapping_sub", WrappingMul "wrapping_mul",
        SaturatingAdd "saturating_add", SaturatingSub "saturating_sub", SaturatingMul "saturating_mul",
        Distance "..",
    }
}

impl UnOp {
    /// The type of the result for an operand of type `ty`.
    pub fn result(self, ty: Ty) -> Ty {
        match self {
            Self::CountOnes | Self::LeadingZeros | Self::TrailingZeros | Self::Ilog2 | Self::ToBits => Ty::U32,
            Self::IsPowerOfTwo => Ty::Bool,
            Self::FromBits => Ty::F32,
            _ => ty,
        }
    }

    /// Whether some operand of type `ty` traps.
    pub fn can_trap(self, ty: Ty) -> bool {
        !ty.is_float() && matches!(self, Self::Neg | Self::Abs | Self::NextPowerOfTwo | Self::Ilog2)
    }

    /// The result for an operand of type `ty`.
    pub fn apply(self, ty: Ty, a: Word) -> Result<Word, Trap> {
        if ty == Ty::Unknown {
            return Ok(UNKNOWN);
        } else if is_unknown(a) {
            return Ok(unknown::unary(self, ty, a));
        }
        let bits = (a & ((1 << ty.bits()) - 1)) as u64;
        let float = to_float(a);
        Ok(match self {
            Self::Neg if ty.is_float() => from_float(-float),
            Self::Abs if ty.is_float() => from_float(float.abs()),
            Self::Neg => ty.check(Some(-a))?,
            Self::Abs => ty.check(Some(a.abs()))?,
            Self::Not => ty.wrap(!a),
            Self::CountOnes => bits.count_ones().into(),
            Self::LeadingZeros => (bits.leading_zeros() + ty.bits() - 64).into(),
            Self::TrailingZeros => bits.trailing_zeros().min(ty.bits()).into(),
            Self::IsPowerOfTwo => bits.is_power_of_two().into(),
            Self::NextPowerOfTwo => ty.check(bits.checked_next_power_of_two().map(Word::from))?,
            Self::Ilog2 => a.checked_ilog2().ok_or(Trap::Overflow)?.into(),
            Self::Sqrt => ty.round(float.sqrt()),
            Self::Floor => from_float(float.floor()),
            Self::Ceil => from_float(float.ceil()),
            Self::ToBits => (float as f32).to_bits().into(),
            Self::FromBits => from_float(f32::from_bits(a as u32).into()),
        })
    }
}

impl BinOp {
    /// The type of the result for a left operand of type `ty`.
    pub fn result(self, ty: Ty) -> Ty {
        match self {
            Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::IsMultipleOf => Ty::Bool,
            Self::Distance => Ty::Usize,
            _ => ty,
        }
    }

    /// Whether some operands of type `ty` trap.
    pub fn can_trap(self, ty: Ty) -> bool {
        use BinOp::*;
        !ty.is_float() && (self.divides() || matches!(self, Add | Sub | Mul | Shl | Shr | Pow | Distance))
    }

    fn divides(self) -> bool {
        use BinOp::*;
        matches!(self, Div | Rem | DivCeil | DivEuclid | RemEuclid | NextMultipleOf)
    }

    /// The result for a left operand of type `ty`.
    #[inline]
    pub fn apply(self, ty: Ty, a: Word, b: Word) -> Result<Word, Trap> {
        // Nearly all that kernels compute is `u32` arithmetic that succeeds.
        if let (Ty::U32, Ok(a), Ok(b)) = (ty, u32::try_from(a), u32::try_from(b)) {
            let quick = match self {
                Self::Add | Self::WrappingAdd => a.checked_add(b),
                Self::Sub | Self::WrappingSub => a.checked_sub(b),
                Self::Mul => a.checked_mul(b),
                Self::Div => a.checked_div(b),
                Self::Rem => a.checked_rem(b),
                Self::Lt => Some((a < b).into()),
                Self::Eq => Some((a == b).into()),
                _ => None,
            };
            if let Some(result) = quick {
                return Ok(result.into());
            }
        }
        self.apply_any(ty, a, b)
    }

    fn apply_any(self, ty: Ty, a: Word, b: Word) -> Result<Word, Trap> {
        use BinOp::*;
        if b == 0 && self.divides() && !ty.is_float() && ty != Ty::Unknown {
            return Err(Trap::DivideByZero);
        }
        if ty == Ty::Unknown {
            return Ok(UNKNOWN);
        } else if is_unknown(a) || is_unknown(b) {
            return Ok(unknown::binary(self, ty, a, b));
        }
        let order = if ty.is_float() { to_float(a).partial_cmp(&to_float(b)) } else { Some(a.cmp(&b)) };
        let (least, greatest) = ty.limits();
        let shift = || u32::try_from(b).ok().filter(|&by| by < ty.bits()).ok_or(Trap::Overflow);
        Ok(match self {
            Eq => (order == Some(Ordering::Equal)).into(),
            Ne => (order != Some(Ordering::Equal)).into(),
            Lt => order.is_some_and(Ordering::is_lt).into(),
            Le => order.is_some_and(Ordering::is_le).into(),
            Gt => order.is_some_and(Ordering::is_gt).into(),
            Ge => order.is_some_and(Ordering::is_ge).into(),
            _ if ty.is_float() => ty.round(self.apply_float(to_float(a), to_float(b))),
            Add => ty.check(Some(a + b))?,
            Sub => ty.check(Some(a - b))?,
            Mul => ty.check(a.checked_mul(b))?,
            Div => ty.check(Some(a / b))?,
            DivEuclid => ty.check(Some(a.div_euclid(b)))?,
            Rem => ty.check(Some(a / b)).map(|_| a % b)?,
            RemEuclid => ty.check(Some(a / b)).map(|_| a.rem_euclid(b))?,
            DivCeil => (a + b - 1) / b,
            NextMultipleOf => ty.check(Some((a + b - 1) / b * b))?,
            IsMultipleOf => (a.checked_rem(b).unwrap_or(a) == 0).into(),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => ty.wrap(a << shift()?),
            Shr => a >> shift()?,
            Min => a.min(b),
            Max => a.max(b),
            Pow => ty.check(a.checked_pow(b as u32))?,
            WrappingAdd => ty.wrap(a + b),
            WrappingSub => ty.wrap(a - b),
            WrappingMul => ty.wrap(a.wrapping_mul(b)),
            SaturatingAdd => (a + b).clamp(least, greatest),
            SaturatingSub => (a - b).clamp(least, greatest),
            SaturatingMul => a.saturating_mul(b).clamp(least, greatest),
            Distance => Ty::Usize.check(Some((b - a).max(0)))?,
        })
    }

    fn apply_float(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Rem => a % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            // Lowering refuses the integer methods on floats.
            _ => f64::NAN,
        }
    }
}
