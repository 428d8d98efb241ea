//! How rustc confirms that a value which some path drops is no window or DST guard.

use std::marker::PhantomData;

use tt_kernel_ir::syntax::Link;

use super::{Call, Callee, Device, Site};
use crate::device::device_only;

/// Holds for a `T` that may go out of scope: anything but a window or a DST guard.
#[diagnostic::on_unimplemented(
    message = "[TT0201] this `{T}` is left open on some path",
    label = "it goes out of scope without being closed",
    note = "every path must `push` a reserved window, `pop` a waited one, and `commit` and `release` DST",
    note = "a type parameter could be a window; bound it by `Copy` if it is only for plain values"
)]
pub trait Discard<T: ?Sized> {}

// Were the trait on `T` itself, rustc would see that `&T` has it, and suggest borrowing.
#[diagnostic::do_not_recommend]
impl<T: Unpin + ?Sized> Discard<T> for () {}

/// Lets rustc decide whether a value of a type that the macro cannot see may be dropped.
pub fn discard<T: ?Sized>(_: &T)
where
    (): Discard<T>,
{
}

/// Has `check` type-checked against the result of a call.
pub fn inspect_result<R, T>(_: Site<(R, T)>, _check: fn(&R)) {}

/// The same for what the callee drops of its arguments.
pub fn inspect_dropped<R, T: Callee>(_: Site<(R, T)>, _check: fn(&T::Dropped)) {}

/// The callee `T`, which drops values of the type `D`.
pub struct Dropping<D, T>(PhantomData<fn(D) -> T>);

impl<D, T: Device> Device for Dropping<D, T> {}

impl<D, T: Callee> Callee for Dropping<D, T> {
    type Dropped = D;

    fn link() -> Link {
        T::link()
    }
}

/// The end of a helper that leaves it to its callers whether a `D` may be dropped.
pub fn dropping<D, R, T>(call: Call<R, T>) -> Call<R, Dropping<D, T>> {
    Call::new(call.value())
}

/// Has `check` type-checked against a parameter, of which only the type is at hand.
pub fn inspect_type<T>(_check: fn(&T)) {}

/// A tuple, or a reference to one.
pub trait Fields {
    /// What it owns, padded with `()` to twelve fields.
    type Padded;
}

impl<T: ?Sized> Fields for &T {
    type Padded = <() as Fields>::Padded;
}

impl<T: ?Sized> Fields for &mut T {
    type Padded = <() as Fields>::Padded;
}

macro_rules! tuples {
    ([$($field:ident)*] [$($unit:tt)*]) => {
        impl<$($field),*> Fields for ($($field,)*) {
            type Padded = ($($field,)* $($unit,)*);
        }
        tuples!(@shorter [$($field)*] [$($unit)*]);
    };
    (@shorter [] $units:tt) => {};
    (@shorter [$first:ident $($field:ident)*] [$($unit:tt)*]) => { tuples!([$($field)*] [() $($unit)*]); };
}
tuples!([A B C D E F G H I J K L] []);

/// The fields of a tuple whose length the macro does not know.
pub fn fields<T: Fields>(tuple: &T) -> &T::Padded {
    device_only(tuple)
}

/// An item of an array or iterator.
pub fn item<T: IntoIterator>(items: &T) -> &T::Item {
    device_only(items)
}
