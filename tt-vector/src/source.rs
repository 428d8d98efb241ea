//! A function as `#[vector]` stores it: steps for a stack machine, in constant data.

use crate::operation::Operation;

/// What a lane holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are Rust's types")]
pub enum Type {
    F32,
    I32,
    U32,
    Bool,
    /// A literal without a suffix, or what is made of such literals alone. It may be signed or not.
    Integer,
}

/// A vector function.
#[derive(Debug)]
pub struct Source {
    /// Its name.
    pub name: &'static str,
    /// The types of its parameters.
    pub params: &'static [Type],
    /// The types of its results.
    pub results: &'static [Type],
    /// The names of its variables, the parameters first.
    pub locals: &'static [&'static str],
    /// Its body, which leaves the results on the stack.
    pub steps: &'static [Step],
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are Rust's operators")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// One step. It takes its operands from the stack, the last on top, and leaves its results there.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Step {
    /// A number, by its bits.
    Constant(Type, u32),
    Float(f32),
    /// The coefficients of a polynomial.
    Table(&'static [f32]),
    /// The value of a variable.
    Get(usize),
    /// Marks the start of a statement's values.
    Begin,
    /// Moves the values since `Begin` to these variables.
    Set(&'static [usize]),
    /// Drops the values since `Begin`.
    Discard,
    /// Gives a variable the type that its `let` names.
    Declare(usize, Type),

    Negate,
    Not,
    Abs,
    LeadingZeros,
    Clamp,
    Binary(Operator),
    /// `a * b + c`, or `a * b - c`.
    ProductThenSum {
        subtracts: bool,
    },
    /// `a + b * c`, or `a - b * c`.
    SumWithProduct {
        subtracts: bool,
    },
    /// `as`.
    Cast(Type),
    /// The same bits as another type.
    Reinterpret(Type),

    /// Runs both lists, and keeps in each lane what the condition chooses.
    If(&'static [Step], &'static [Step]),
    /// Runs `body` for each number between two constants, which the variable `counter` holds.
    Repeat {
        counter: usize,
        is_inclusive: bool,
        body: &'static [Step],
    },
    Call(&'static Source),

    /// One instruction, with the type of its result.
    Instruction(Operation, Type),
    /// Whether the operand has its top bit.
    IsNegative,
    /// Horner's rule, for a number and a table.
    Polynomial,
    /// Twice the number of the lane.
    Lane,
    /// Which of a tile's 32 vectors the lanes hold.
    Vector,
    IsWide,
    IsBlackhole,
    /// Whether the operand is the same constant in every lane.
    IsConstant,
    /// Whether the operand is the result of `abs`.
    IsMagnitude,
}

/// A constant that a function names. rustc chooses `step` by its type.
pub struct Constant<T>(pub T);

macro_rules! constants {
    ($($ty:ty => |$value:ident| $step:expr;)*) => {$(
        impl Constant<$ty> {
            /// The step that yields it.
            pub const fn step(self) -> Step {
                let $value = self.0;
                $step
            }
        }
    )*};
}

constants! {
    f32 => |value| Step::Float(value);
    i32 => |value| Step::Constant(Type::I32, value as u32);
    u32 => |value| Step::Constant(Type::U32, value);
    bool => |value| Step::Constant(Type::Bool, value as u32);
}
