//! Sites: values that hold nothing, and whose types rustc infers from the user's code. `tt-kernel-parse` writes the
//! code that ties them, and its module `ties` says how. Of all this, only `new` and `pass` ever run in a body.

use std::marker::PhantomData;

use tt_kernel_ir::syntax::Link;

use crate::device::device_only;

/// Stands for the type `T`.
pub struct Site<T: ?Sized>(PhantomData<fn() -> *const T>);

impl<T: ?Sized> Clone for Site<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Site<T> {}

#[allow(clippy::new_without_default, reason = "generated code names it by its path")]
impl<T: ?Sized> Site<T> {
    /// A site whose type is yet to be inferred.
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// A place of the type.
    pub fn place<'a>(self) -> &'a mut T {
        device_only(self)
    }

    /// The link to the type, if it is a scalar.
    pub fn scalar(self) -> Link {
        super::type_link::<T>()
    }
}

impl<T> Site<T> {
    /// A value of the type.
    pub fn any(self) -> T {
        device_only(self)
    }
}

/// Ties a site to `value`, and yields it.
pub fn pass<T>(_: Site<T>, value: T) -> T {
    value
}

/// The site of a place.
pub fn site_of<T: ?Sized>(_: &T) -> Site<T> {
    Site::new()
}

/// Makes the code after it unreachable.
pub fn never() -> ! {
    unreachable!("generated code calls this only under `if false`")
}

impl<T: ?Sized> Site<&T> {
    /// The site of the referent.
    pub fn peel(self) -> Site<T> {
        Site::new()
    }
}

impl<T: ?Sized> Site<&mut T> {
    /// The site of the referent.
    pub fn peel(self) -> Site<T> {
        Site::new()
    }
}

/// `peel` for a type that is no reference. rustc prefers the inherent method where there is one.
pub trait Peel: Sized {
    /// The same site.
    fn peel(self) -> Self {
        self
    }
}

impl<T: ?Sized> Peel for Site<T> {}

/// Gives the site of a type whose generic arguments are left out.
#[allow(non_snake_case, reason = "rustc shows this name if the path before it is a trait's")]
pub trait TypeOf {
    /// The site.
    fn TT0101_name_the_type_before_its_trait() -> Site<Self> {
        Site::new()
    }
}

impl<T: ?Sized> TypeOf for T {}
