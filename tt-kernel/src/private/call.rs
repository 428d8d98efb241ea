//! How rustc resolves the calls in a function's syntax.
//!
//! A device function becomes a Rust function that runs its body and returns a [`Call`]. The type of that holds the type
//! of a closure, which gives the function's syntax and links for the call's own generic arguments. So the links of a
//! kernel can be read from types alone, and no kernel ever runs on the host.

use std::any::type_name;
use std::marker::PhantomData;
use std::rc::Rc;

use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{Function, Link, Linked};

use super::Site;
use crate::device::device_only;
use crate::{Bf16, Bfp4, Bfp8, F16, F32, Format, I32, U8, U16, U32};

/// What a call resolves to.
pub trait Callee {
    /// The type arguments of which it drops a value. A caller that hands it a window asks whether that is among them.
    type Dropped;

    /// The link to it.
    fn link() -> Link;
}

/// A callee that is a `#[device]` function.
pub trait Device: Callee {}

/// The function whose body is the closure `F`. With its inputs `I`, that gives its result `R`, and without them its
/// syntax and links.
pub struct Source<F, I, R>(PhantomData<fn(F, I) -> R>);

impl<F: Fn(Option<I>) -> Result<R, Linked> + Copy, I, R> Device for Source<F, I, R> {}

impl<F: Fn(Option<I>) -> Result<R, Linked> + Copy, I, R> Callee for Source<F, I, R> {
    type Dropped = ();

    fn link() -> Link {
        Link::Helper(Rc::new(call_by_type::<F, I, R> as fn() -> Linked))
    }
}

/// Calls a closure of which only the type is at hand.
#[allow(unsafe_code, reason = "stable Rust has no other way from the type of a closure to its one value")]
fn call_by_type<F: Fn(Option<I>) -> Result<R, Linked> + Copy, I, R>() -> Linked {
    const { assert!(size_of::<F>() == 0, "the closure captures nothing") };
    // SAFETY: Only `call` makes a `Source`, and generated code hands it a closure that captures nothing. Such a type has
    // exactly one value, which has no bytes.
    let closure: F = unsafe { std::mem::zeroed() };
    closure(None).err().expect("without inputs there is no result")
}

/// What a `#[device]` function returns to rustc: its result, and its callee.
#[must_use = "this function is for kernels, which call it by its name"]
pub struct Call<R, T>(R, PhantomData<fn() -> T>);

impl<R, T> Call<R, T> {
    pub(super) fn new(value: R) -> Self {
        Self(value, PhantomData)
    }

    /// The result.
    pub fn value(self) -> R {
        self.0
    }
}

/// Runs the body of a device function.
pub fn call<F: Fn(Option<I>) -> Result<R, Linked> + Copy, I, R>(inputs: I, body: F) -> Call<R, Source<F, I, R>> {
    Call::new(body(Some(inputs)).ok().expect("with inputs there is a result"))
}

/// The callee of a function that has no body, or an error. No program that holds one compiles.
pub enum Unlinked {}

impl Device for Unlinked {}

impl Callee for Unlinked {
    type Dropped = ();

    fn link() -> Link {
        Link::Unknown
    }
}

/// The body of a function that a trait requires.
pub fn unlinked<R>() -> Call<R, Unlinked> {
    unreachable!("every `#[device] impl` has its own")
}

/// The end of a function in an item that has an error.
pub fn unlinked_after<R, T>(call: Call<R, T>) -> Call<R, Unlinked> {
    Call::new(call.0)
}

/// The end of a probe. Its result may borrow from other parameters than that of the function does.
pub fn probe<R, Other, T>(call: Call<Other, T>) -> Call<R, T> {
    device_only(call)
}

/// The `self` of a probe, for a function that borrows it in either way.
#[allow(clippy::mut_from_ref, reason = "it never runs")]
pub fn as_mutable<T: ?Sized>(this: &T) -> &mut T {
    device_only(this)
}

/// The syntax and links of the function that `calls` would call.
pub fn linked_of<R, T: Device>(_calls: impl FnOnce() -> Call<R, T>) -> Linked {
    match T::link() {
        Link::Helper(linked) => linked(),
        _ => unreachable!("a function that has compiled has its syntax"),
    }
}

/// A function from its stored syntax and its links.
pub fn linked(syntax: &[u8], links: Vec<Link>) -> Linked {
    Linked { function: Rc::new(Function::from_bytes(syntax)), links, id: 0 }
}

/// The result of calling a `#[device]` function.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a kernel can only call `#[device]` functions",
    label = "this is an ordinary function",
    note = "mark the function `#[device]`, or call it on the host and pass the result as an argument"
)]
pub trait HelperCall {
    /// The result in a kernel.
    type Output;
    /// The function.
    type Callee: Callee;

    /// The result.
    fn output(self) -> Self::Output;
}

#[diagnostic::do_not_recommend]
impl<R, T: Callee> HelperCall for Call<R, T> {
    type Output = R;
    type Callee = T;

    fn output(self) -> R {
        self.0
    }
}

impl<R, T> Site<(R, T)> {
    /// Ties a site to the helper that was called, and yields its result.
    pub fn finish<C: HelperCall<Output = R, Callee = T>>(self, call: C) -> R {
        call.output()
    }

    /// The link to what a call resolves to.
    pub fn callee(self) -> Link
    where
        T: Callee,
    {
        T::link()
    }
}

/// Stands for one helper that the host can call too.
pub struct Key<const NUMBER: u64>;

/// Leads from a [`Key`] to the type that holds the helper's form for kernels. Each key has one implementation.
pub trait Lookup<Holder> {
    /// That type.
    type Holder;
}

/// A type that holds a helper's form for kernels, and stands beside the helper.
pub trait Holder {
    /// The helper's name.
    const FUNCTION: &'static str;
}

/// The function that a path means, where it has no macro.
pub fn as_it_is<F>(_: Site<()>, function: F) -> F {
    function
}

impl Site<()> {
    /// A call that went to the function itself needs no check.
    pub fn confirm(self, link: Link) -> Link {
        link
    }
}

impl<Function, H: Holder> Site<(Function, H)> {
    /// `link`, if the path of the call means the helper whose macro was found. An ordinary function can hide a helper
    /// that a glob has imported, and leave its macro in sight.
    pub fn confirm(self, link: Link) -> Link {
        let module = type_name::<H>().rsplit_once("::").map_or("", |(module, _)| module);
        let rest = type_name::<Function>().strip_prefix(&format!("{module}::{}", H::FUNCTION));
        if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('<')) {
            return link;
        }
        let message = format!("`{}` is an ordinary function, which hides a `#[device]` one", type_name::<Function>());
        Link::Refused(message, "mark it `#[device]` too, or give it another name".into())
    }
}

/// Answers for an item that has no macro of its own name. `tt-kernel-macros` asks the questions.
#[doc(hidden)]
#[macro_export]
macro_rules! __not_a_device_item {
    (callee $helper:tt { $($other:tt)* }) => { $($other)* };
    (implementation $marked:tt { $($error:tt)* }) => { $($error)* };
    (if_trait $marked:tt { $($error:tt)* }) => { $($error)* };
    (left_out $error:tt) => {};
}

/// The scalar or format behind a type's name. It asks for no trait, so a wrong type is reported once, by the body.
pub fn type_link<T: ?Sized>() -> Link {
    let name = type_name::<T>();
    macro_rules! formats {
        ($($format:ty),*) => { [$((type_name::<$format>(), <$format>::DATA_FORMAT)),*] };
    }
    let formats = formats!(Bf16, F32, F16, Bfp8, Bfp4, I32, U32, U16, U8);
    let format = formats.into_iter().find(|(known, _)| *known == name).and_then(|(_, format)| format);
    Ty::from_name(name).map(Link::Scalar).or(format.map(Link::Format)).unwrap_or(Link::Unknown)
}

/// Implemented for nothing.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a kernel can only name its own variables, and constants",
    label = "this is neither a local nor an upper-case `const`",
    note = "make it a `const` with an upper-case name, or pass it as an argument; for a function, pass a closure that calls it"
)]
pub trait NotAConstant {}

/// Refuses a lower-case name that is not a local, unless rustc has reported it as unresolved.
pub fn not_a_constant<T: NotAConstant>(value: T) -> T {
    value
}

/// Lets rustc check the arguments of `dprint!`.
pub fn print(_: std::fmt::Arguments<'_>) {}
