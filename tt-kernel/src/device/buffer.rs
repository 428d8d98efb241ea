//! Circular buffers, their windows, and scratch.

use std::marker::{PhantomData, PhantomPinned};
use std::ops::{Deref, DerefMut};

use super::device_only;
use super::format::Page;
use super::page::{Back, Front};
use super::rules::{OnlyForConsumers, OnlyForProducers, Readable, Writable};

/// The end of a circular buffer that fills it. A buffer has one on each core.
pub struct Producer<P>(PhantomData<fn(P)>);

/// The end of a circular buffer that drains it. A buffer has one on each core.
pub struct Consumer<P>(PhantomData<fn(P)>);

/// Both ends of a circular buffer, for a kernel's own intermediate results.
///
/// To hold a window at each end at once, as an update in place does, use the two fields. `mem::swap` exchanges two
/// buffers for ping-pong.
#[non_exhaustive]
pub struct Local<P> {
    /// The end that fills it.
    pub producer: Producer<P>,
    /// The end that drains it.
    pub consumer: Consumer<P>,
}

/// Free pages at the back of a buffer, which the kernel fills and then pushes.
///
/// Every path must end it with [`push`](Self::push). It is indexed like [`Back`], and may wrap round the buffer's end,
/// though no single push, transfer or compute operand may.
// `PhantomPinned` is how `Discard` tells guards from other values.
#[must_use = "a reserved window must be pushed"]
pub struct Reserved<'a, P>(PhantomData<&'a mut Producer<P>>, PhantomPinned);

/// Filled pages at the front of a buffer, which the kernel reads and then pops.
///
/// Every path must end it with [`pop`](Self::pop). It is indexed like [`Front`], and may wrap round the buffer's end,
/// though no single pop, transfer or compute operand may.
#[must_use = "a waited window must be popped"]
pub struct Waited<'a, P>(PhantomData<&'a mut Consumer<P>>, PhantomPinned);

/// L1 with no protocol, for a reader or writer: staging, tables, or a place that other cores write to.
///
/// It is declared among the program's `buffers`, and indexed like [`Back`].
pub struct Scratch<P>(PhantomData<fn(P)>);

impl<P: Page> Producer<P> {
    /// Blocks until `pages` pages are free: `cb_reserve_back`. They hold garbage, unless [kept](Back::keep).
    pub fn reserve(&mut self, pages: u32) -> Reserved<'_, P> {
        device_only(pages)
    }

    #[doc(hidden)]
    pub fn wait(&mut self, pages: u32) -> Waited<'_, P>
    where
        P: OnlyForConsumers,
    {
        device_only(pages)
    }
}

impl<P: Page> Consumer<P> {
    /// Blocks until `pages` pages are filled: `cb_wait_front`. With 0 it yields an empty window at once.
    pub fn wait(&mut self, pages: u32) -> Waited<'_, P> {
        device_only(pages)
    }

    #[doc(hidden)]
    pub fn reserve(&mut self, pages: u32) -> Reserved<'_, P>
    where
        P: OnlyForProducers,
    {
        device_only(pages)
    }
}

impl<P: Page> Local<P> {
    /// [`Producer::reserve`].
    pub fn reserve(&mut self, pages: u32) -> Reserved<'_, P> {
        device_only(pages)
    }

    /// [`Consumer::wait`].
    pub fn wait(&mut self, pages: u32) -> Waited<'_, P> {
        device_only(pages)
    }
}

macro_rules! sizes {
    ($($end:ident),*) => {$(
        impl<P: Page> $end<P> {
            /// The pages that the buffer holds.
            pub fn depth(&self) -> u32 {
                device_only(())
            }

            /// The elements in one page.
            pub fn width(&self) -> u32 {
                device_only(())
            }

            /// Moves this end's cursor and slots, so that the first slot starts `elements` into the buffer's memory.
            ///
            /// The buffer needs that much `slack`, and its other end must follow before it waits for the next pages. A
            /// producer first blocks until every page is free. The bytes stay where they are, and
            /// [`keep`](Back::keep) finds them in their new pages.
            pub fn move_to(&mut self, elements: u32) {
                device_only(elements)
            }
        }
    )*};
}
sizes!(Producer, Consumer, Local);

macro_rules! window {
    ($name:ident, $close:ident, $close_first:ident, $metalium:literal, not $wrong:ident, $wrong_first:ident: $never:ident) => {
        impl<P: Page> $name<'_, P> {
            #[doc = concat!("Hands over all the window's pages, and ends it: `", $metalium, "`.")]
            pub fn $close(self) {}

            /// Hands over the first `pages` pages. The rest stay in the window, and count from 0.
            pub fn $close_first(&mut self, pages: u32) {
                device_only(pages)
            }

            /// Blocks until the window has at least `pages` pages, counted from its start.
            pub fn grow_to(&mut self, pages: u32) {
                device_only(pages)
            }

            /// Keeps at most the first `pages` pages. The rest stay in the buffer as they are, for the next window.
            pub fn truncate(&mut self, pages: u32) {
                device_only(pages)
            }

            #[doc(hidden)]
            pub fn $wrong(self)
            where
                P: $never,
            {
            }

            #[doc(hidden)]
            pub fn $wrong_first(&self, pages: u32)
            where
                P: $never,
            {
                device_only(pages)
            }
        }

        // Keeps the buffer borrowed until the window ends, so that a second one cannot be opened.
        impl<P> Drop for $name<'_, P> {
            fn drop(&mut self) {}
        }
    };
}
window!(Reserved, push, push_first, "cb_push_back", not pop, pop_first: OnlyForConsumers);
window!(Waited, pop, pop_first, "cb_pop_front", not push, push_first: OnlyForProducers);

/// Makes a type stand for all its pages.
macro_rules! holds_pages {
    ($holder:ty: Front) => {
        holds_pages!(@read $holder, Front);
    };
    ($holder:ty: Back) => {
        holds_pages!(@read $holder, Back);

        impl<P> DerefMut for $holder {
            fn deref_mut(&mut self) -> &mut Back<[P]> {
                device_only(())
            }
        }

        impl<P> Writable for $holder {
            type Pages = [P];
        }
    };
    (@read $holder:ty, $side:ident) => {
        impl<P> Deref for $holder {
            type Target = $side<[P]>;

            fn deref(&self) -> &$side<[P]> {
                device_only(())
            }
        }

        impl<P> Readable for $holder {
            type Pages = [P];
        }
    };
}
pub(super) use holds_pages;

holds_pages!(Waited<'_, P>: Front);
holds_pages!(Reserved<'_, P>: Back);
holds_pages!(Scratch<P>: Back);
