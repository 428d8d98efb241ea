//! How rustc confirms that a name is the item that the parser took it for. None of this ever runs.

use std::marker::PhantomData;

use tt_kernel_ir::dsl::Builtin;
use tt_kernel_ir::syntax::Link;

use super::call::{Call, Callee};
use crate::device::device_only;

/// What a name should be, and what it is. Both types are settled before they are compared, since rustc would otherwise
/// infer one from the other and report a mismatch in its own words.
pub struct Pair<Expected, Found>(pub Expected, pub Found);

/// Declares a trait that holds only between a type and itself, and a method of [`Pair`] that asks for it.
macro_rules! same_type {
    ($(#[doc = $doc:literal] $function:ident: $name:ident, $message:literal, $label:literal, $note:literal;)*) => {$(
        #[doc = $doc]
        #[diagnostic::on_unimplemented(message = $message, label = $label, note = $note)]
        pub trait $name<Expected, Found> {}

        #[diagnostic::do_not_recommend]
        impl<T> $name<T, T> for () {}

        impl<Expected, Found> Pair<Expected, Found> {
            #[doc = $doc]
            pub fn $function(self) -> Found
            where
                (): $name<Expected, Found>,
            {
                self.1
            }
        }
    )*};
}

same_type! {
    /// A callee is the function that its path spells.
    same_function: SameFunction,
    "[TT0101] this is not the built-in function that its name suggests",
    "a kernel would run the built-in one",
    "rename the item that hides the built-in one, and mark a function of your own `#[device]`";

    /// A type is the one that its name spells.
    same_type: SameType,
    "[TT0101] in a kernel this name means `{Expected}`, but here it is `{Found}`",
    "another type has taken the name",
    "rename that type";

    /// A constant has the value of the one that its path spells.
    same_constant: SameConstant,
    "[TT0101] this is not the built-in constant that its name suggests",
    "a kernel would use the built-in one",
    "rename the item that hides the built-in one";

    /// A mention is of the latest variable of its name.
    same_variable: SameVariable,
    "[TT0101] a kernel cannot tell this variable from a later one of the same name",
    "only the hygiene of a `macro_rules!` keeps them apart",
    "rename one of the two";

    /// A name in a pattern has not decided the type of what it matches, as a constant would.
    fresh_variable: FreshVariable,
    "[TT0101] a constant in a kernel's pattern needs an upper-case name",
    "a kernel would take this for a new variable",
    "rename the constant, or the variable if that is what you meant";

    /// A `panic!` has not decided the type of an `if`, as a macro that returns would.
    diverges: Diverges,
    "[TT0101] a kernel cannot use a macro that hides the built-in one",
    "this `panic!` does not panic",
    "rename your macro";

    /// A type has no inherent function of the same name as one of its trait's.
    only_method: OnlyMethod,
    "[TT0101] this type has another function of the same name as one of this trait's",
    "rustc would call that one, and a kernel this one",
    "rename the function in the type's own `impl`";

    /// A call has reached the stand-in for a built-in method.
    same_method: SameMethod,
    "[TT0101] a trait in scope has a method that can take the place of this built-in one",
    "a kernel would run the built-in one",
    "rename the trait's method, or do not import the trait here";
}

/// A constant condition as a type.
pub struct Holds<const CONDITION: bool>;

/// What the stand-in for a built-in method of `T` returns.
pub struct BuiltIn<T: ?Sized>(PhantomData<T>);

/// What that stand-in should return for this receiver.
pub fn built_in<T: ?Sized>(receiver: &mut T) -> BuiltIn<T> {
    device_only(receiver)
}

/// A closure that calls a built-in `&self` method, and so does not use up its receiver.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a trait in scope has a method that can take the place of this built-in one",
    label = "a kernel would run the built-in one",
    note = "rename the trait's method, or do not import the trait here"
)]
pub trait Borrows {}

#[diagnostic::do_not_recommend]
impl<F: Fn()> Borrows for F {}

/// Asks for [`Borrows`].
pub fn borrows(_: impl Borrows) {}

/// Implemented for nothing.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a kernel cannot call this method",
    label = "it is not built in for this receiver",
    note = "the book's language page lists the methods that are built in",
    note = "give the trait's method a name that no built-in method has, and mark the trait and its `impl` with `#[device]`"
)]
pub trait KernelMethod {}

/// Refuses the call that gave a value, unless rustc has reported that there is no such method.
pub trait Refuse: Sized {
    /// Never type-checks.
    fn refuse_in_kernel(self) -> Self
    where
        Self: KernelMethod,
    {
        self
    }
}

impl<T> Refuse for T {}

/// A function of the standard library, by its position in [`Builtin::IMPORTED`].
pub struct Standard<const INDEX: usize>;

impl<const INDEX: usize> Callee for Standard<INDEX> {
    type Dropped = ();

    fn link() -> Link {
        Link::Builtin(Builtin::IMPORTED[INDEX])
    }
}

/// `Self` is the standard function `Generic`, or else a helper. `Returned` is what the call gave.
///
/// For a helper nothing else decides the type parameter of `Generic`, so it is made equal to `Fixed`.
#[diagnostic::on_unimplemented(
    message = "[TT0101] this is neither a `#[device]` function nor the standard function of this name",
    label = "an ordinary function, or a standard one under another's name",
    note = "mark the function `#[device]`, or call it on the host and pass the result as an argument"
)]
pub trait HelperOrStandard<Generic, Fixed, Returned, Which, Kind> {
    /// The call, as a helper's would be.
    type Call;

    /// Makes it one.
    fn call(returned: Returned) -> Self::Call;
}

#[diagnostic::do_not_recommend]
impl<F, Fixed, R, Which> HelperOrStandard<F, Fixed, R, Which, ()> for F {
    type Call = Call<R, Which>;

    fn call(returned: R) -> Self::Call {
        Call::new(returned)
    }
}

#[diagnostic::do_not_recommend]
impl<F, Fixed, R, T, Which> HelperOrStandard<Fixed, Fixed, Call<R, T>, Which, bool> for F {
    type Call = Call<R, T>;

    fn call(returned: Call<R, T>) -> Self::Call {
        returned
    }
}

/// Asks for [`HelperOrStandard`].
pub fn helper_or_standard<F, Generic, Fixed, Returned, Which, Kind>(
    _standard: (Which, Generic, Fixed),
    returned: Returned,
    _callee: F,
) -> F::Call
where
    F: HelperOrStandard<Generic, Fixed, Returned, Which, Kind>,
{
    F::call(returned)
}

/// A value of any type.
pub fn any<T>() -> T {
    device_only(())
}

/// The value behind a reference.
pub fn take<T>(place: &mut T) -> T {
    device_only(place)
}

/// Makes two types equal.
pub fn unify<T: ?Sized>(_: &mut T, _: &mut T) {}

/// A module for each built-in macro, which holds it under the name that an error about it should show.
pub mod macros {
    macro_rules! modules {
        ($($source:ident::$name:ident),*) => {$(
            #[doc(hidden)]
            pub mod $name {
                pub use $source::$name as TT0101_a_kernel_cannot_use_a_macro_that_hides_the_built_in_one;
            }
        )*};
    }
    modules!(core::assert, core::assert_eq, core::assert_ne, core::matches, core::unreachable, crate::dprint);
    modules!(core::debug_assert, core::debug_assert_eq, core::debug_assert_ne);
}
