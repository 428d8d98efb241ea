//! The network on chip, and semaphores.

use super::device_only;
use super::format::{Format, Page, Plain};
use super::page::{Bounds, Elements, ValueOf};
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

/// A NoC whose transfers take another virtual channel, from [`Noc::virtual_channel`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct VirtualChannel<const N: u8>;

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
        /// [`read_barrier`](Noc::read_barrier).
        pub fn read<S: Source<N>, T: Writable + ?Sized>(self, from: S, to: &mut T)
        where
            S::Pages: SamePages<T::Pages>,
        {
            device_only((from, to))
        }

        /// Starts sending `from` to a tensor, another core or this one. `from` must not change or be popped until
        /// [`flush`](Noc::flush) or [`write_barrier`](Noc::write_barrier).
        pub fn write<S: Readable + ?Sized, T: Target<N>>(self, from: &S, to: T)
        where
            S::Pages: SamePages<T::Pages>,
        {
            device_only((from, to))
        }

        /// Makes the NoC keep the core or bank of `from` and its size, which is at most one packet, for
        /// [`read_with_state`](Self::read_with_state). It moves nothing.
        ///
        /// The state lasts until a plain `read`, a `zero`, an `increment` or a use of the fabric on this NoC.
        pub fn set_read_state<S: Source<N>>(self, from: S) {
            device_only(from)
        }

        /// [`read`](Self::read), in fewer cycles. `from` must have the core or bank and the size of the state.
        pub fn read_with_state<S: Source<N>, T: Writable + ?Sized>(self, from: S, to: &mut T)
        where
            S::Pages: SamePages<T::Pages>,
        {
            device_only((from, to))
        }

        /// Makes the NoC keep the core or bank of `to` and its size, which is at most one packet, for
        /// [`write_with_state`](Self::write_with_state). It moves nothing.
        ///
        /// The state lasts until a plain `write`, a multicast, a remote `set` or a use of the fabric on this NoC.
        pub fn set_write_state<T: Target<N>>(self, to: T) {
            device_only(to)
        }

        /// [`write`](Self::write), in fewer cycles. `to` must have the core or bank and the size of the state.
        pub fn write_with_state<S: Readable + ?Sized, T: Target<N>>(self, from: &S, to: T)
        where
            S::Pages: SamePages<T::Pages>,
        {
            device_only((from, to))
        }
    };
}

macro_rules! barriers {
    () => {
        /// Blocks until the reads have landed.
        pub fn read_barrier(self) {}

        /// Blocks until the writes have left this core. Their sources are free then.
        pub fn flush(self) {}

        /// Blocks until the writes have landed.
        pub fn write_barrier(self) {}
    };
}

impl<const N: u8> Transaction<N> {
    transfers!();
    barriers!();
}

impl<const N: u8> VirtualChannel<N> {
    transfers!();

    /// [`Noc::increment`], on this channel.
    pub fn increment<C: Unicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, core: C, amount: u32) {
        device_only((semaphore, core, amount))
    }

    /// [`Noc::set`], on this channel.
    pub fn set<C: Unicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, core: C, value: u32) {
        device_only((semaphore, core, value))
    }

    /// The same channel with a transaction id, as [`Noc::transaction`] gives.
    pub fn transaction(self, id: u32) -> Transaction<N> {
        device_only(id)
    }
}

impl<const N: u8> Noc<N> {
    transfers!();
    barriers!();

    /// Starts adding `amount` to `semaphore` on `core`. It can overtake writes that are not past their barrier.
    pub fn increment<C: Unicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, core: C, amount: u32) {
        device_only((semaphore, core, amount))
    }

    /// Starts setting `semaphore` on `core`. It is a write, and arrives after this kernel's earlier writes to
    /// `core` on the same virtual channel.
    pub fn set<C: Unicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, core: C, value: u32) {
        device_only((semaphore, core, value))
    }

    /// The same NoC on virtual channel `channel`, from 0 to 3. Its own transfers take channel 1.
    ///
    /// Writes on different channels share a link rather than queue for it, and so land in any order. The NoC's barriers
    /// wait for all channels.
    pub fn virtual_channel(self, channel: u32) -> VirtualChannel<N> {
        device_only(channel)
    }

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

    /// [`multicast_into`](Self::multicast_into), keeping the path reserved as
    /// [`multicast_linked`](Self::multicast_linked) does. If it reaches this core, so must the next multicast.
    pub fn multicast_into_linked<S, T, R>(self, from: &S, to: &mut T, cores: R)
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

    /// Blocks until the increments have landed.
    pub fn atomic_barrier(self) {}

    /// Starts setting `semaphore` on the other cores of `cores`. It is a write, and arrives after this kernel's
    /// earlier multicasts.
    pub fn multicast_set<R: Multicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, cores: R, value: u32) {
        device_only((semaphore, cores, value))
    }

    /// [`multicast_set`](Self::multicast_set), on this core too if it is among `cores`. Once the value has come here, so
    /// has this core's copy of an earlier [`multicast_into`](Self::multicast_into) over the same rectangle.
    pub fn multicast_set_all<R: Multicast<Noc: OnNoc<N>>>(self, semaphore: Semaphore, cores: R, value: u32) {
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

    /// Blocks until some `bits` of this core's semaphore, taken as a number, are at least `value`.
    ///
    /// So one word can hold several counters: `wait_field(4..8, 1)` waits for an increment by 16, whatever else has
    /// come. No sum may carry into those bits or out of them.
    pub fn wait_field(self, bits: impl Bounds, value: u32) {
        device_only((bits, value))
    }

    /// The value of this core's semaphore. It races with any increment or set that may still be on its way, so wait
    /// for those first.
    pub fn load(self) -> u32 {
        device_only(())
    }

    /// Sets this core's semaphore, at once. It races with any increment or set that may still be on its way.
    pub fn set(self, value: u32) {
        device_only(value)
    }
}

#[diagnostic::do_not_recommend]
impl<const N: u8> OnNoc<N> for Noc<N> {}
