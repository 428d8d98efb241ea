//! The methods that apply a `#[vector]` function to slots of DST, and what they take.

use tt_vector::Function;

use super::device_only;
use super::dst::{Dst, Slot};
use super::rules::BeforeCommit;

/// What a lane holds: an `f32`, `i32`, `u32` or `bool`.
pub trait Number {}

impl Number for f32 {}
impl Number for i32 {}
impl Number for u32 {}
impl Number for bool {}

/// What a parameter of type `T` can be given: a `&Slot`, or a `T` for all elements.
#[diagnostic::on_unimplemented(
    message = "[TT0106] a vector function's `{T}` cannot be given a `{Self}`",
    note = "give it a slot, as in `&dst[0]`, or a `{T}`"
)]
pub trait Input<T> {}

#[diagnostic::do_not_recommend]
impl<T: Number> Input<T> for T {}

#[diagnostic::do_not_recommend]
impl<T: Number> Input<T> for &Slot {}

/// A tuple with an [`Input`] for each of the parameters `P`.
#[diagnostic::on_unimplemented(
    message = "[TT0106] these are not the inputs of a vector function that takes `{P}`",
    note = "give a tuple with a slot or a number for each parameter, as in `(&dst[0], 0.5)`"
)]
pub trait Inputs<P> {}

/// The same for all of them but the first.
#[diagnostic::on_unimplemented(
    message = "[TT0106] these are not the other inputs of a vector function that takes `{P}`",
    note = "give a tuple with a slot or a number for each parameter after the first, as in `(0.5,)`"
)]
pub trait OtherInputs<P> {}

/// A `&Slot` for the result `R`, or a tuple of them for a tuple.
#[diagnostic::on_unimplemented(
    message = "[TT0106] these are not the outputs of a vector function that returns `{R}`",
    note = "give a slot for one result, and a tuple of slots for a tuple"
)]
pub trait Outputs<R> {}

#[diagnostic::do_not_recommend]
impl<R: Number> Outputs<R> for &Slot {}

macro_rules! tuples {
    ($($given:ident $wanted:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($wanted, $given: Input<$wanted>),*> Inputs<($($wanted,)*)> for ($($given,)*) {}

        #[diagnostic::do_not_recommend]
        impl<First, $($wanted, $given: Input<$wanted>),*> OtherInputs<(First, $($wanted,)*)> for ($($given,)*) {}

        #[diagnostic::do_not_recommend]
        impl<$($wanted: Number, $given: Outputs<$wanted>),*> Outputs<($($wanted,)*)> for ($($given,)*) {}

        tuples!(@shorter $($given $wanted)*);
    };
    (@shorter) => {};
    (@shorter $given:ident $wanted:ident $($rest:ident)*) => { tuples!($($rest)*); };
}
tuples!(A S B T C U D V E W F X G Y H Z);

impl<Phase> Slot<Phase> {
    /// Replaces each element `x` with `function(x)`. Write the function's name for `function`.
    pub fn apply_vector<T, R: Number>(&self, function: Function<(T,), R>)
    where
        Phase: BeforeCommit,
    {
        device_only(function)
    }

    /// Replaces each element `x` with `function(x, others..)`. `others` is a tuple of slots and numbers.
    pub fn apply_vector_with<P, R: Number>(&self, function: Function<P, R>, others: impl OtherInputs<P>)
    where
        Phase: BeforeCommit,
    {
        device_only((function, others))
    }
}

impl<Phase> Dst<'_, Phase> {
    /// Applies a vector function, element by element. `inputs` is a tuple of slots and numbers, and `outputs` a slot or
    /// a tuple of slots. It reads every input before it writes, so a slot may be both.
    pub fn call_vector<P, R>(&self, function: Function<P, R>, inputs: impl Inputs<P>, outputs: impl Outputs<R>)
    where
        Phase: BeforeCommit,
    {
        device_only((function, inputs, outputs))
    }

    /// The same for column 0 alone, where a reduction of rows leaves its results, in a quarter of the time. The other
    /// columns of the `outputs` become garbage.
    pub fn call_vector_col<P, R>(&self, function: Function<P, R>, inputs: impl Inputs<P>, outputs: impl Outputs<R>)
    where
        Phase: BeforeCommit,
    {
        device_only((function, inputs, outputs))
    }
}
