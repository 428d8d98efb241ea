//! How rustc resolves the links of a function's syntax.
//!
//! A function's body is type-checked once, inside a closure that never runs. There each call of a helper goes through
//! a [`CallSite`], whose type rustc infers to be that helper's twin with the call's own generic arguments.

use std::any::type_name;
use std::marker::PhantomData;
use std::rc::Rc;

use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{Function, Link, Linked};

use crate::device::device_only;
use crate::{Bf16, Bfp4, Bfp8, F16, F32, Format, I32, U16, U32};

/// The type that stands for a `#[device]` function.
pub trait Twin {
    /// The function's syntax and links.
    fn linked() -> Linked;
}

/// The type that stands for what a call resolves to: a helper's twin, or a function of the standard library.
pub trait Callee {
    /// The link to it.
    fn link() -> Link;
}

impl<T: Twin> Callee for T {
    fn link() -> Link {
        Link::Helper(Rc::new(T::linked as fn() -> Linked))
    }
}

/// What a `#[device]` function returns to rustc: the result that it has in a kernel, and its twin.
#[must_use = "a `#[device]` function does nothing outside a kernel"]
pub struct Call<R, T>(PhantomData<fn() -> (R, T)>);

impl<R, T> Default for Call<R, T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

/// The result of calling a `#[device]` function.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a kernel can only call `#[device]` functions",
    label = "this is an ordinary function or constructor",
    note = "mark the function `#[device]`, or call it on the host and pass the result as an argument"
)]
pub trait HelperCall {
    /// The result in a kernel.
    type Output;
    /// The function's twin.
    type Twin: Callee;
}

#[diagnostic::do_not_recommend]
impl<R, T: Callee> HelperCall for Call<R, T> {
    type Output = R;
    type Twin = T;
}

/// One call of a helper.
pub struct CallSite<T>(PhantomData<fn() -> T>);

impl<T> Default for CallSite<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T> CallSite<T> {
    /// Ties this site to the helper that was called, and yields its result.
    pub fn finish<C: HelperCall<Twin = T>>(&self, call: C) -> C::Output {
        device_only(call)
    }

    /// The link to that helper.
    pub fn link(&self) -> Link
    where
        T: Callee,
    {
        T::link()
    }
}

/// A function from its stored syntax and its links.
pub fn linked(syntax: &[u8], links: Vec<Link>) -> Linked {
    Linked { function: Rc::new(Function::from_bytes(syntax)), links, id: 0 }
}

/// The scalar or format behind a type's name. It asks for no trait, so a wrong type is reported once, by the body.
pub fn type_link<T: ?Sized>() -> Link {
    let name = type_name::<T>();
    macro_rules! formats {
        ($($format:ty),*) => { [$((type_name::<$format>(), <$format>::DATA_FORMAT)),*] };
    }
    let formats = formats!(Bf16, F32, F16, Bfp8, Bfp4, I32, U32, U16);
    let format = formats.into_iter().find(|(known, _)| *known == name).and_then(|(_, format)| format);
    Ty::from_name(name).map(Link::Scalar).or(format.map(Link::Format)).unwrap_or(Link::Unknown)
}

/// Implemented for nothing.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a kernel can only name its own variables, and constants",
    label = "this is neither a local nor an upper-case `const`",
    note = "make it a `const` with an upper-case name, or pass it as an argument"
)]
pub trait NotAConstant {}

/// Refuses a lower-case name that is not a local, unless rustc has reported it as unresolved.
pub fn not_a_constant<T: NotAConstant>(value: T) -> T {
    value
}

/// Lets rustc check the arguments of `dprint!`.
pub fn print(_: std::fmt::Arguments<'_>) {}
