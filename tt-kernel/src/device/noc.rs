//! The network on chip, and semaphores.

use super::device_only;
use super::format::{Format, Page, Plain};
use super::page::{Elements, ValueOf};
use super::rules::{Logical, Multicast, OnNoc, Readable, SamePages, Source, Target, Unicast, Writable};
use crate::{Core, Cores};

/// One of the two networks on chip. It is also a kernel's right to store to L1, which compute lacks.
///
/// Transfers are asynchronous: each kind has its own barrier, and a kernel must not end with one in flight. Two
/// kernels of a core cannot share a NoC.
///
/// ```
/// use tt_kernel::prelude::*;
///
/// /// Core (0, 0) gives a tile to its neighbour, and then says so.
/// #[reader]
/// fn hand_over(noc: Noc0, x: Input<Bf16>, mut tile: Scratch<Bf16>, came: Semaphore) {
///     if noc.here() == Core::new(0, 0) {
///         let neighbour = noc.locate(Core::new(1, 0));
///         noc.read(x.page(0), &mut tile[0]);
///         noc.read_barrier();
///         noc.write(&tile[0], tile[0].on(neighbour));
///         noc.write_barrier();
///         noc.increment(came, neighbour, 1);
///         noc.atomic_barrier();
///     } else {
///         came.wait_min(1);
///     }
/// }
/// ```
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Noc<const N: u8>;

/// The NoC that runs east and then south. It is the better one for reading DRAM.
pub type Noc0 = Noc<0>;
/// The NoC that runs north and then west. It is the better one for writing DRAM.
pub type Noc1 = Noc<1>;

/// A NoC whose reads and writes carry a transaction id, so that they can be waited for apart from the others.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Transaction<const N: u8>;

/// The address of one core on NoC `N`, from [`Noc::locate`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct NocCoord<const N: u8>;

/// The address of a rectangle of cores on NoC `N`, from [`Noc::cover`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct NocRect<const N: u8>;

/// A 32-bit word at one address on every core of the launch. It starts at 0.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Semaphore;

#[diagnostic::do_not_recommend]
impl<const N: u8> Unicast for NocCoord<N> {
    type Noc = Noc<N>;
}

#[diagnostic::do_not_recommend]
impl<const N: u8> Multicast for NocRect<N> {
    type Noc = Noc<N>;
}

macro_rules! transfers {
    () => {
        /// Starts filling `to` from a tensor, another core or this one. `to` is off limits until
        /// [`read_barrier`](Self::read_barrier).
        pub fn read<S: Source<N>, T: Writable + ?Sized>(self, from: S, to: &mut T)
        where
            S::Pages: SamePages<T::Pages>,
        {
            device_only((from, to))
        }

        /// Starts sending `from` to a tensor, another core or this one. `from` must not change or be popped until
        /// [`flush`](Self::flush) or [`write_barrier`](Self::write_barrier).
        pub fn write<S: Readable + ?Sized, T: Target<N>>(self, from: &S, to: T)
        where
            S::Pages: SamePages<T::Pages>,
        {
            device_only((from, to))
        }

        /// Blocks until the reads have landed.
        pub fn read_barrier(self) {}

        /// Blocks until the writes have left this core. Their sources are free then, and an increment that follows
        /// reaches a core after the data that was written to that core.
        pub fn flush(self) {}

        /// Blocks until the writes have landed.
        pub fn write_barrier(self) {}
    };
}

impl<const N: u8> Transaction<N> {
    transfers!();
}

impl<const N: u8> Noc<N> {
    transfers!();

    /// The same NoC with transaction id `id`, from 0 to 15. Its barriers wait only for transfers with that id; this
    /// NoC's own wait for all.
    pub fn transaction(self, id: u32) -> Transaction<N> {
        device_only(id)
    }

    /// The core that the kernel runs on.
    pub fn here(self) -> Core {
        device_only(())
    }

    /// The address of a core, which must be on the grid.
    pub fn locate(self, core: impl Logical<Core>) -> NocCoord<N> {
        device_only(core)
    }

    /// The address of a rectangle of cores, which must be empty or on the grid.
    pub fn cover(self, cores: impl Logical<Cores>) -> NocRect<N> {
        device_only(cores)
    }

    /// Starts writing `pages` to their own address on the other cores of `cores`. With no other core it does nothing.
    pub fn multicast<S: Readable + ?Sized, R: Multicast<Noc: OnNoc<N>>>(self, pages: &S, cores: R) {
        device_only((pages, cores))
    }

    /// [`multicast`](Self::multicast), keeping the path reserved, which makes the next one faster. The kernel's next
    /// use of this NoC must be a multicast, of data or of a semaphore, to the same cores.
    pub fn multicast_linked<S: Readable + ?Sized, R: Multicast<Noc: OnNoc<N>>>(self, pages: &S, cores: R) {
        device_only((pages, cores))
    }

    /// Starts writing `from` to the address of `to` on every core of `cores`, this one too if it is among them. Here
    /// `to` is off limits until [`write_barrier`](Self::write_barrier).
    pub fn multicast_into<S, T, R>(self, from: &S, to: &mut T, cores: R)
    where
        S: Readable<Pages: SamePages<T::Pages>> + ?Sized,
        T: Writable + ?Sized,
        R: Multicast<Noc: OnNoc<N>>,
    {
        device_only((from, to, cores))
    }

    /// Starts filling `pages` with zeros. It is a read, and needs [`read_barrier`](Self::read_barrier).
    pub fn zero<T: Writable + ?Sized>(self, pages: &mut T) {
        device_only(pages)
    }

    /// Starts adding `amount` to `semaphore` on `core`. It can overtake writes that have not been flushed.
    pub fn increment<C: Unicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, core: C, amount: u32) {
        device_only((semaphore, core, amount))
    }

    /// Blocks until the increments have landed.
    pub fn atomic_barrier(self) {}

    /// Starts setting `semaphore` on `core`. It is a write, and arrives after this kernel's earlier writes to `core`.
    pub fn set<C: Unicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, core: C, value: u32) {
        device_only((semaphore, core, value))
    }

    /// Starts setting `semaphore` on the other cores of `cores`. It is a write, and arrives after this kernel's
    /// earlier multicasts.
    pub fn multicast_set<R: Multicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, cores: R, value: u32) {
        device_only((semaphore, cores, value))
    }

    /// Stores `value` in element `index` of a page, at once. A float is rounded to the page's format.
    pub fn store<T>(self, page: &mut T, index: u32, value: ValueOf<T::Pages>)
    where
        T: Writable<Pages: Page<Format: Plain> + Sized> + ?Sized,
    {
        device_only((page, index, value))
    }

    /// Stores the low bits of `bits` in element `index` of a page, whatever its format.
    pub fn store_bits<T>(self, page: &mut T, index: u32, bits: u32)
    where
        T: Writable<Pages: Page<Format: Plain> + Sized> + ?Sized,
    {
        device_only((page, index, bits))
    }

    /// Stores `value` in every element of `pages`, at once. For zeros, [`zero`](Self::zero) is faster.
    pub fn fill<T>(self, pages: &mut T, value: <<T::Pages as Elements>::Format as Format>::Value)
    where
        T: Writable<Pages: Elements<Format: Plain>> + ?Sized,
    {
        device_only((pages, value))
    }
}

impl<const N: u8> NocRect<N> {
    /// The number of cores.
    pub fn len(self) -> u32 {
        device_only(())
    }

    /// Whether there is no core.
    pub fn is_empty(self) -> bool {
        device_only(())
    }

    /// The number of cores other than this one: how many a multicast reaches.
    pub fn others(self) -> u32 {
        device_only(())
    }
}

impl Semaphore {
    /// Blocks until this core's semaphore is `value`.
    pub fn wait_eq(self, value: u32) {
        device_only(value)
    }

    /// Blocks until this core's semaphore is at least `value`.
    pub fn wait_min(self, value: u32) {
        device_only(value)
    }

    /// Sets this core's semaphore, at once. It races with any increment or set that may still be on its way.
    pub fn set(self, value: u32) {
        device_only(value)
    }
}

#[diagnostic::do_not_recommend]
impl<const N: u8> OnNoc<N> for Noc<N> {}
