//! Pages in L1.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::device_only;
use super::format::{Format, Page, Plain, Row, Tile};
use super::rules::{OnNoc, Operand, PackTarget, Readable, SamePages, Source, Target, Unicast, Writable};
use crate::Span;

/// Pages that can only be read: one for `Front<P>`, several for `Front<[P]>`.
///
/// Index several with a `u32` for one of them, or with a range for a slice. Index one with a range for some of its
/// elements, which count as a [`Row`]; a tile's are in the order of [`tile_index`](crate::helpers::tile_index).
// Unsized, so that pages cannot be moved or swapped.
pub struct Front<P: ?Sized> {
    _kind: PhantomData<fn(&P)>,
    _unsized: [()],
}

/// Pages that can be written: one for `Back<P>`, several for `Back<[P]>`. They are indexed like [`Front`].
pub struct Back<P: ?Sized> {
    _kind: PhantomData<fn(&P)>,
    _unsized: [()],
}

/// The address that some pages have here, on another core. It borrows nothing.
pub struct Remote<T: ?Sized, Via>(PhantomData<fn(&T, Via)>);

impl<T: ?Sized, Via> Clone for Remote<T, Via> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized, Via> Copy for Remote<T, Via> {}

impl<T: Readable + ?Sized, Via: OnNoc<N>, const N: u8> Source<N> for Remote<T, Via> {
    type Pages = T::Pages;
}

impl<T: Writable + ?Sized, Via: OnNoc<N>, const N: u8> Target<N> for Remote<T, Via> {
    type Pages = T::Pages;
}

/// A range of pages or elements.
pub trait Bounds {}

impl Bounds for Range<u32> {}
impl Bounds for RangeFrom<u32> {}
impl Bounds for RangeTo<u32> {}
impl Bounds for RangeInclusive<u32> {}
impl Bounds for RangeToInclusive<u32> {}
impl Bounds for RangeFull {}
impl Bounds for Span {}

macro_rules! pages {
    ($name:ident) => {
        impl<P: ?Sized> $name<P> {
            /// The same address on another core, to read from or write to.
            ///
            /// In a circular buffer it counts from this core's cursor *at the time of the transfer*, so take it anew
            /// for each window. The other core's cursor must be at the same slot.
            pub fn on<C: Unicast>(&self, core: C) -> Remote<Self, C::Noc> {
                device_only(core)
            }
        }

        impl<P: Page> $name<[P]> {
            /// The number of pages.
            pub fn len(&self) -> u32 {
                device_only(())
            }

            /// Whether there is no page.
            pub fn is_empty(&self) -> bool {
                device_only(())
            }

            /// The elements in one page.
            pub fn width(&self) -> u32 {
                device_only(())
            }
        }

        impl<P: Page> $name<P> {
            /// The number of elements.
            pub fn width(&self) -> u32 {
                device_only(())
            }

            /// Loads element `index`. The value may steer addresses and control flow.
            pub fn load(&self, index: u32) -> <P::Format as Format>::Value
            where
                P::Format: Plain,
            {
                device_only(index)
            }

            /// Loads the bits of an integer that lies in `range`, such as a token's id or a count.
            ///
            /// The range lets `verify` decide a launch that the value steers. A run fails if the value lies outside
            /// it, and the exported kernel takes the nearest value inside.
            pub fn load_in(&self, index: u32, range: impl Bounds) -> u32
            where
                P::Format: Plain,
            {
                device_only((index, range))
            }

            /// Loads the bits of element `index`, whatever its format.
            pub fn load_bits(&self, index: u32) -> u32
            where
                P::Format: Plain,
            {
                device_only(index)
            }
        }

        impl<P: Page> Index<u32> for $name<[P]> {
            type Output = $name<P>;

            fn index(&self, index: u32) -> &$name<P> {
                device_only(index)
            }
        }

        impl<P: Page, R: Bounds> Index<R> for $name<[P]> {
            type Output = Self;

            fn index(&self, pages: R) -> &Self {
                device_only(pages)
            }
        }

        impl<P: Page<Format: Plain>, R: Bounds> Index<R> for $name<P> {
            type Output = $name<Row<P::Format>>;

            fn index(&self, elements: R) -> &Self::Output {
                device_only(elements)
            }
        }

        impl<P: ?Sized> Readable for $name<P> {
            type Pages = P;
        }

        impl<P: ?Sized> fmt::Display for $name<P> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                device_only(f)
            }
        }

        impl<P: ?Sized> fmt::Debug for $name<P> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                device_only(f)
            }
        }
    };
}

pages!(Front);
pages!(Back);

impl<P: ?Sized> Back<P> {
    /// Says that what these reserved pages held when they were last popped is wanted again. It costs nothing.
    ///
    /// In a buffer that shares its memory, that includes what was written through the other buffers, read in this one's
    /// format. Without it those bytes are garbage, and no output may depend on them.
    pub fn keep(&mut self) {}
}

impl<P: Page> IndexMut<u32> for Back<[P]> {
    fn index_mut(&mut self, index: u32) -> &mut Back<P> {
        device_only(index)
    }
}

impl<P: Page, R: Bounds> IndexMut<R> for Back<[P]> {
    fn index_mut(&mut self, pages: R) -> &mut Self {
        device_only(pages)
    }
}

impl<P: Page<Format: Plain>, R: Bounds> IndexMut<R> for Back<P> {
    fn index_mut(&mut self, elements: R) -> &mut Self::Output {
        device_only(elements)
    }
}

impl<P: ?Sized> Writable for Back<P> {
    type Pages = P;
}

#[diagnostic::do_not_recommend]
impl<T: Tile> Operand for Front<T> {}

#[diagnostic::do_not_recommend]
impl<T: Tile> PackTarget for Back<T> {}

/// One page or a slice of pages, with the format of their elements.
pub trait Elements {
    /// The format.
    type Format: Format;
}

impl<P: Page> Elements for P {
    type Format = P::Format;
}

impl<P: Page> Elements for [P] {
    type Format = P::Format;
}

/// The type of one element of `T`.
pub(crate) type ValueOf<T> = <<T as Elements>::Format as Format>::Value;

/// Lets rustc check that two kernels agree on the pages behind one name.
pub fn same_pages<A: SamePages<B>, B>() {}
