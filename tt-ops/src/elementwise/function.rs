//! Vector functions as values, which a program that is built at run time can apply.

use std::hash::{Hash, Hasher};

use tt_kernel::builder::{Body, Operand, Slot, Value};

/// Takes DST, all inputs of a vector function, and any slot for its result.
type Call = for<'p> fn(Value<'p>, &[&dyn Operand], Slot<'p>);

/// Something that replaces the first slot of DST with a function of it and of other slots and numbers.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    /// No two have the same.
    pub name: &'static str,
    /// Takes DST, and the other slots and numbers.
    pub record: for<'p> fn(Body<'p>, Value<'p>, &[&dyn Operand]),
    /// It has this if it is one vector function.
    pub call: Option<Call>,
    /// Whether it is as close in a 16-bit DST as one rounding to `bf16` is, with plus infinity for NaN.
    pub suits_narrow_dst: bool,
    /// Whether it takes a tile in less time than reading one from DRAM does, when all cores read.
    pub is_short: bool,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// The [`Function`] of a `#[vector]` function. Write `narrow` before one that suits a 16-bit DST, and before that `short`
/// if it is.
macro_rules! function {
    (short $($rest:tt)+) => {
        $crate::elementwise::Function { is_short: true, ..$crate::elementwise::function!($($rest)+) }
    };
    (narrow $($path:ident)::+) => {
        $crate::elementwise::Function { suits_narrow_dst: true, ..$crate::elementwise::function!($($path)::+) }
    };
    ($($path:ident)::+) => {
        $crate::elementwise::Function {
            name: stringify!($($path)::+),
            record: |_, dst, others| dst.slot_at(0).apply_vector_with($($path)::+::FUNCTION, others),
            call: Some(|dst, inputs, result| dst.call_vector($($path)::+::FUNCTION, inputs, &[&result])),
            suits_narrow_dst: false,
            is_short: false,
        }
    };
}
pub(crate) use function;
