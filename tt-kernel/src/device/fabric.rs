//! TT-Fabric: packets to other chips.

use std::marker::{PhantomData, PhantomPinned};
use std::ops::Range;

use super::device_only;
use super::noc::{Noc, Semaphore};
use super::rules::{OnNoc, Readable, SamePages, Target, Unicast};
use crate::{ChipCoord, Direction, MeshId, Span};

/// The network between chips, for a reader or writer of a launch on a `Cluster`.
///
/// A kernel [`connect`](Self::connect)s to a router, waits for a [`slot`](Connection::slot) for each packet, sends it,
/// and [`close`](Connection::close)s. Packets that leave by one router reach each chip in order; nothing orders
/// different planes or sides. No packet is acknowledged, so the receiver has to wait for the last of them.
///
/// ```
/// #[tt_kernel::program(buffers(page = 1))]
/// mod pass_east {
///     use tt_kernel::prelude::*;
///
///     #[writer]
///     fn pass(noc: Noc1, fabric: Fabric, x: Input<Bf16>, y: InOut<Bf16>, mut page: Scratch<Bf16>, came: Semaphore) {
///         noc.read(x.page(0), &mut page[0]);
///         noc.read_barrier();
///         let mut east = fabric.connect(noc, Direction::East, 0);
///         east.slot().write_then_increment(fabric.hops(1), &page[0], y.page(0), came, noc.locate(noc.here()), 1);
///         east.close();
///         came.wait_min(1);
///     }
/// }
/// ```
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Fabric;

/// The address of one chip, from [`Fabric::locate`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ChipAddress;

/// The chips that a packet is for, from [`Fabric::hops`], [`line`](Fabric::line), [`sparse`](Fabric::sparse) or
/// [`cover`](Fabric::cover). With none, the packet is not sent.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Route;

/// The right to send through one router, which is reached over NoC `N`. Every path must end it with
/// [`close`](Self::close).
// `PhantomPinned` is how `Discard` tells guards from other values.
#[must_use = "a connection must be closed"]
pub struct Connection<const N: u8>(PhantomPinned);

/// Room for one packet in a router.
///
/// The payload is off limits until [`Noc::flush`] or [`Connection::close`]. Its destination is written as it would be
/// on this chip, and means the same tensor page, or the same L1 address, on each chip of the route.
#[must_use = "a slot does nothing until a packet is sent in it"]
pub struct FreeSlot<'a, const N: u8>(PhantomData<&'a mut Connection<N>>);

/// One kind of coordinate, where the fabric needs it.
#[diagnostic::on_unimplemented(
    message = "[TT0109] `{Self}` is not a `{Expected}`",
    label = "expected `{Expected}`",
    note = "a `MeshId` is a mesh, a `ChipCoord` is a row and a column of chips in one, and a `Core` is a core of a chip",
    note = "`fabric.locate(mesh, chip)` gives a `ChipAddress`, and `fabric.cover` takes two of those"
)]
pub trait Coordinate<Expected> {}

#[diagnostic::do_not_recommend]
impl<T> Coordinate<T> for T {}

/// What chooses the side of a connection.
#[diagnostic::on_unimplemented(
    message = "[TT0109] a connection cannot lead to `{Self}`",
    label = "expected a `Direction` or a `ChipAddress`",
    note = "name a side, such as `Direction::East`, or a chip, with `fabric.locate(mesh, chip)`"
)]
pub trait Toward {}

/// The chips that a packet is for.
#[diagnostic::on_unimplemented(
    message = "[TT0109] `{Self}` is not the fabric's address of a chip",
    label = "expected a `ChipAddress` or a `Route`",
    note = "address one chip with `fabric.locate(mesh, chip)` or `fabric.hops(n)`, and several with `line`, `sparse` or `cover`",
    note = "the core on that chip is part of the destination, as in `pages.on(noc.locate(core))`"
)]
pub trait Chips {}

/// A half-open range of hops.
#[diagnostic::on_unimplemented(
    message = "[TT0109] `{Self}` is not a range of hops",
    note = "the next `n` chips are `1..n + 1`"
)]
pub trait Hops {}

macro_rules! implement {
    ($($rule:ident: $($ty:ty),*;)*) => { $($(#[diagnostic::do_not_recommend] impl $rule for $ty {})*)* };
}
implement! {
    Toward: Direction, ChipAddress;
    Chips: ChipAddress, Route;
    Hops: Range<u32>, Span;
}

/// The destinations of a scatter write.
#[diagnostic::on_unimplemented(
    message = "[TT0109] a scatter write cannot go to `{Self}`",
    label = "expected a tuple of 2 to 4 pages",
    note = "give each page of the payload its place, as in `(y.page(i), y.page(j))`"
)]
pub trait Chunks<const N: u8> {
    /// The pages of the payload.
    type Pages: ?Sized;
}

macro_rules! chunks {
    ($(($($other:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<const N: u8, A: Target<N, Pages: Sized>, $($other: Target<N, Pages = A::Pages>),*> Chunks<N> for (A, $($other),*) {
            type Pages = [A::Pages];
        }
    )*};
}
chunks!((B)(B, C)(B, C, D));

/// Implemented for nothing: the bound of a send on the fabric itself.
#[diagnostic::on_unimplemented(
    message = "[TT0111] a packet cannot be sent without a connection",
    label = "this needs a `Connection`",
    note = "open one with `let mut link = fabric.connect(noc, direction, plane);`, and send through `link.slot()`"
)]
pub trait NeedsConnection {}

/// Implemented for nothing: the bound of a send on a connection.
#[diagnostic::on_unimplemented(
    message = "[TT0111] a packet cannot be sent without a free slot",
    label = "the router may have no room, and this would overwrite an earlier packet",
    note = "wait for room before each packet, as in `link.slot().write(..)`"
)]
pub trait NeedsSlot {}

/// The sends of [`FreeSlot`] on a type that cannot send, so that the error says what is missing.
macro_rules! refused_sends {
    ($missing:ident) => {
        refused_sends!($missing: write(a A, b B), scatter(a A, b B), increment(a A, b B, c C));
        refused_sends!($missing: write_then_increment(a A, b B, c C, d D, e E));
    };
    ($missing:ident: $($send:ident($($value:ident $ty:ident),*)),*) => {$(
        #[doc(hidden)]
        pub fn $send<R: $missing, $($ty),*>(&self, chips: R, $($value: $ty),*) {
            device_only((chips, $($value),*))
        }
    )*};
}

impl Fabric {
    /// The mesh that this chip is in.
    pub fn mesh(self) -> MeshId {
        device_only(())
    }

    /// This chip's place in its mesh.
    pub fn chip(self) -> ChipCoord {
        device_only(())
    }

    /// The rows of chips in this mesh.
    pub fn rows(self) -> u32 {
        device_only(())
    }

    /// The columns of chips in this mesh.
    pub fn columns(self) -> u32 {
        device_only(())
    }

    /// The routing planes that kernels can use.
    pub fn planes(self) -> u32 {
        device_only(())
    }

    /// Whether this chip has links on that side.
    pub fn has_neighbour(self, side: Direction) -> bool {
        device_only(side)
    }

    /// The address of a chip.
    pub fn locate(self, mesh: impl Coordinate<MeshId>, chip: impl Coordinate<ChipCoord>) -> ChipAddress {
        device_only((mesh, chip))
    }

    /// The other chips of the rectangle with these corners. They must lie in one mesh, and all be reached by the side
    /// that the packet is sent from.
    pub fn cover(self, first: impl Coordinate<ChipAddress>, last: impl Coordinate<ChipAddress>) -> Route {
        device_only((first, last))
    }

    /// The chip that is `hops` hops straight along a connection.
    pub fn hops(self, hops: u32) -> Route {
        device_only(hops)
    }

    /// The chips at each of these distances straight along a connection. The neighbour is at 1.
    pub fn line(self, hops: impl Hops) -> Route {
        device_only(hops)
    }

    /// For each bit `n` of `mask`, the chip `n + 1` hops along a connection. Only a one-dimensional fabric has this.
    pub fn sparse(self, mask: u32) -> Route {
        device_only(mask)
    }

    /// Connects to the router of `plane` on one side of this chip: a [`Direction`], or the side by which the routing
    /// tables reach a [`ChipAddress`]. A router serves one connection at a time.
    pub fn connect<const N: u8>(self, noc: Noc<N>, toward: impl Toward, plane: u32) -> Connection<N> {
        device_only((noc, toward, plane))
    }

    // The bound is on a lifetime's type so that it is checked where this is called, not here.
    #[doc(hidden)]
    pub fn slot<'a>(&'a self) -> FreeSlot<'a, 0>
    where
        &'a Self: NeedsConnection,
    {
        device_only(())
    }

    refused_sends!(NeedsConnection);
}

impl<const N: u8> Connection<N> {
    /// Blocks until the router has room for a packet.
    pub fn slot(&mut self) -> FreeSlot<'_, N> {
        device_only(())
    }

    /// Flushes the NoC, and leaves the router to the next kernel. Packets that it holds are still delivered.
    pub fn close(self) {}

    refused_sends!(NeedsSlot);
}

impl<const N: u8> FreeSlot<'_, N> {
    /// Writes `from` to a tensor or a core of other chips.
    ///
    /// Chips start at different times, so each must first have signalled that it has. An `InOut` tensor needs no such
    /// signal: it is taken to be set aside on all chips before the launch.
    pub fn write<S: Readable + ?Sized, T: Target<N>>(self, chips: impl Chips, from: &S, to: T)
    where
        S::Pages: SamePages<T::Pages>,
    {
        device_only((chips, from, to))
    }

    /// Writes each of the 2 to 4 pages of `from` to its own place, in one packet.
    pub fn scatter<S: Readable + ?Sized, T: Chunks<N>>(self, chips: impl Chips, from: &S, to: T)
    where
        S::Pages: SamePages<T::Pages>,
    {
        device_only((chips, from, to))
    }

    /// Adds `amount` to `semaphore` on `core` of other chips, once this router's earlier writes to each have landed.
    pub fn increment<C: Unicast<Noc: OnNoc<N>>>(self, chips: impl Chips, semaphore: Semaphore, core: C, amount: u32) {
        device_only((chips, semaphore, core, amount))
    }

    /// [`write`](Self::write) and then [`increment`](Self::increment), in one packet.
    pub fn write_then_increment<S: Readable + ?Sized, T: Target<N>, C: Unicast<Noc: OnNoc<N>>>(
        self,
        chips: impl Chips,
        from: &S,
        to: T,
        semaphore: Semaphore,
        core: C,
        amount: u32,
    ) where
        S::Pages: SamePages<T::Pages>,
    {
        device_only((chips, from, to, semaphore, core, amount))
    }

    /// The same slot, for an increment that does not wait for writes. It is faster, and can overtake them.
    pub fn unflushed(self) -> Self {
        device_only(())
    }
}
