//! What rustc makes of the answer to a probe: a `#[device]` method, a built-in one, or an error.

use std::iter::{Enumerate, Rev, StepBy};
use std::marker::PhantomData;
use std::ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use tt_kernel_ir::syntax::Link;

use super::{Call, Callee, Device, Site, Unlinked};
use crate::device::device_only;
use crate::prelude::*;

/// The callee if `T` has no `#[device]` method of the name.
pub struct NoProbe<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Callee for NoProbe<T> {
    type Dropped = ();

    fn link() -> Link {
        Link::BuiltinMethod
    }
}

/// The callee that a probe names.
pub trait Answer {
    /// The same without the bounds of a method, which rustc would check again wherever the type appears.
    type Bare;
}

impl<T: Device> Answer for T {
    type Bare = Unlinked;
}

impl<T: ?Sized> Answer for NoProbe<T> {
    type Bare = Self;
}

impl<R, T: Answer> Site<(R, T)> {
    /// Ties a site to the answer of a probe.
    pub fn tie(self, answer: Call<R, T>) -> Call<R, T::Bare> {
        device_only(answer)
    }
}

/// A type on which no trait may have a method of a probe's name, since rustc could call that one.
pub struct Rival<T: ?Sized>(PhantomData<T>);

impl<T> Rival<T> {
    /// A value to look the name up on.
    pub fn receiver(self) -> T {
        device_only(self)
    }
}

/// No method takes an unsized type by value, so there is nothing to look for.
pub trait UnsizedRival: Sized {
    /// See [`Rival::receiver`].
    fn receiver(self) -> NoRival {
        device_only(self)
    }
}

impl<T: ?Sized> UnsizedRival for Rival<T> {}

/// A type on which the search for a rival finds none.
pub struct NoRival;

// These hide the two methods that every type has by value.
#[allow(missing_docs, clippy::should_implement_trait)]
impl NoRival {
    pub fn into(self) {}

    pub fn try_into(self) {}
}

/// A type whose methods lowering knows.
pub trait BuiltInType {}

macro_rules! built_in {
    (@one [$($generics:tt)*] $ty:ty) => { impl<$($generics)*> BuiltInType for $ty {} };
    ($($generics:tt $($ty:ty),*;)*) => { $($(built_in!(@one $generics $ty);)*)* };
}

built_in! {
    [] bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, Span, Cores, Semaphore, Fabric;
    [T] [T], Option<T>, Range<T>, RangeFrom<T>, RangeInclusive<T>, RangeTo<T>, RangeToInclusive<T>;
    [T] Enumerate<T>, Rev<T>, StepBy<T>, std::slice::Iter<'_, T>, std::slice::IterMut<'_, T>;
    [T, const N: usize] [T; N], std::array::IntoIter<T, N>;
    [P] Producer<P>, Consumer<P>, Local<P>, Scratch<P>, Reserved<'_, P>, Waited<'_, P>, Dst<'_, P>, Slot<P>;
    [P] Input<P>, Output<P>, InOut<P>, Shard<P>, Banks<P>, Bank<P>;
    [P: ?Sized] Front<P>, Back<P>;
    [P: ?Sized, T] TensorPage<P, T>;
    [A, S] DstRegs<A, S>;
    [const N: u8] Noc<N>, NocRect<N>, Transaction<N>, VirtualChannel<N>, Connection<N>, FreeSlot<'_, N>;
}

/// Declares a trait for the answers that a call may get, and the function that asks for it.
macro_rules! answers {
    ($($(#[doc = $doc:literal])* $function:ident: $name:ident $([$($generics:tt)*] $kind:ty => $ty:ty),*;)*) => {$(
        $(#[doc = $doc])*
        #[diagnostic::on_unimplemented(
            message = "[TT0101] a kernel cannot call this method",
            label = "it is neither built in nor in a `#[device] impl`",
            note = "mark its `impl`, and any trait, with `#[device]`; the book's language page lists the methods that are built in",
            note = "an array has the `#[device]` methods of a slice only as `array[..]`"
        )]
        pub trait $name<Kind> {}

        #[diagnostic::do_not_recommend]
        impl<R, T: Device> $name<()> for Call<R, T> {}
        $(#[diagnostic::do_not_recommend] impl<R, $($generics)*> $name<$kind> for Call<R, NoProbe<$ty>> {})*
    )*

        /// The result of the real call, in a tuple. rustc looks for no method on it if it has refused that call.
        pub trait Checked<R>: Sized {
            /// The site of the receiver. If the call was refused its type may be unknown, and no probe can be found.
            fn unless_refused<T: ?Sized>(self, receiver: Site<T>) -> Site<T> {
                receiver
            }
        $(
            $(#[doc = $doc])*
            fn $function<T, Kind>(self, _: Call<R, T>)
            where
                Call<R, T>: $name<Kind>,
            {
            }
        )*}

        impl<R> Checked<R> for (&R,) {}
    };
}

answers! {
    /// A `#[device]` method.
    device_call: DeviceMethod;
    /// That, or a built-in method of a built-in type.
    device_or_built_in_call: KnownMethod [T: BuiltInType + ?Sized] () => T;
    /// That, or the `min`, `max` or `clamp` of `Ord`, of a float or of a slot.
    device_or_ordered_call: OrderedMethod [T: Ord] () => T, [] f32 => f32, [] f32 => f64, [P] f32 => Slot<P>;
    /// That, or a method of a trait of the standard library.
    any_call: AnyMethod [T: ?Sized] () => T;
}
