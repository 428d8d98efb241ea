//! A call of a `#[vector]` function.

use std::any::Any;
use std::fmt::{self, Display, Formatter};

use super::operand::Mapper;
use crate::scalar::Ty;

/// A `#[vector]` function. The IR knows its signature, and only `tt-vector` its body.
#[derive(Clone, Debug)]
pub struct VectorFunction {
    /// Its name.
    pub name: &'static str,
    /// The types of its parameters.
    pub params: Vec<Ty>,
    /// The types of its results.
    pub results: Vec<Ty>,
    /// The `Source` that `tt-vector` compiles.
    pub source: &'static (dyn Any + Send + Sync),
}

impl PartialEq for VectorFunction {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self.source, other.source)
    }
}

/// What one parameter of a vector function is given.
#[derive(Clone, Debug, PartialEq)]
pub enum VectorInput<E> {
    /// Each element of a slot of DST.
    Slot(E),
    /// One number for all elements.
    Scalar(E),
}

/// Applies a function to each element of some slots. It reads them all before it writes any.
#[derive(Clone, Debug, PartialEq)]
pub struct VectorCall<E> {
    /// The function. A macro cannot see it, so only a `Draft` may lack it.
    pub function: Option<VectorFunction>,
    /// What each parameter is given.
    pub inputs: Vec<VectorInput<E>>,
    /// The slot for each result.
    pub outputs: Vec<E>,
    /// Only column 0 of each result is computed, and the rest of its slot becomes garbage.
    pub first_column: bool,
}

impl<E> VectorInput<E> {
    /// The slot or the number.
    pub fn operand(&self) -> &E {
        let (Self::Slot(operand) | Self::Scalar(operand)) = self;
        operand
    }
}

impl<E> VectorCall<E> {
    /// The function of a call in a `Program`.
    pub fn linked_function(&self) -> &VectorFunction {
        self.function.as_ref().expect("a program that is linked knows each of its vector functions")
    }

    /// For each parameter, whether it is given a scalar.
    pub fn scalars(&self) -> impl Iterator<Item = bool> {
        self.inputs.iter().map(|input| matches!(input, VectorInput::Scalar(_)))
    }

    /// The same call with other operands.
    pub fn map<T>(&self, f: Mapper<'_, E, T>) -> VectorCall<T> {
        let input = |input: &VectorInput<E>| match input {
            VectorInput::Slot(slot) => VectorInput::Slot(f(slot)),
            VectorInput::Scalar(value) => VectorInput::Scalar(f(value)),
        };
        let inputs = self.inputs.iter().map(input).collect();
        let outputs = self.outputs.iter().map(f).collect();
        VectorCall { function: self.function.clone(), inputs, outputs, first_column: self.first_column }
    }
}

impl<E: Display> Display for VectorCall<E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let input = |input: &VectorInput<E>| match input {
            VectorInput::Slot(slot) => format!("dst[{slot}]"),
            VectorInput::Scalar(value) => value.to_string(),
        };
        let inputs: Vec<_> = self.inputs.iter().map(input).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|slot| format!("dst[{slot}]")).collect();
        let name = self.function.as_ref().map_or("?", |function| function.name);
        let part = if self.first_column { "column" } else { "vector" };
        write!(f, "{} = {part} {name}({})", outputs.join(", "), inputs.join(", "))
    }
}
