//! Tensors, as a kernel sees them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::buffer::holds_pages;
use super::device_only;
use super::format::{Page, Plain, Row};
use super::page::{Back, Bounds, Front};
use super::rules::{ReadAccess, Readable, Source, Target, Writable, WriteAccess};

/// Declares a type whose values can be copied whatever its parameters are.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident<$($param:ident $(: ?$sized:ident)?),*>) => {
        $(#[$doc])*
        pub struct $name<$($param $(: ?$sized)?),*>(PhantomData<fn($(&$param),*)>);

        impl<$($param $(: ?$sized)?),*> Clone for $name<$($param),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($param $(: ?$sized)?),*> Copy for $name<$($param),*> {}
    };
}

handle! {
    /// A tensor that the program reads. Its pages count row by row, wherever they live.
    Input<P>
}
handle! {
    /// A tensor that the program writes, all of it.
    Output<P>
}
handle! {
    /// A tensor that the program may read and write.
    InOut<P>
}
handle! {
    /// Pages of the tensor `T`, as the far end of a transfer: one for `P`, consecutive ones of a bank or shard for `[P]`.
    TensorPage<P: ?Sized, T>
}
handle! {
    /// A DRAM-interleaved tensor addressed by bank, as in `Banks<Input<Bf16>>`.
    ///
    /// Bank `b` of `n` holds the tensor's pages `b`, `b + n`, `b + 2 * n` and so on, side by side.
    Banks<T>
}
handle! {
    /// The pages that one DRAM bank holds of a tensor.
    Bank<T>
}

/// This core's shard of a sharded tensor, as in `Shard<Input<Bf16>>`. It has no protocol, and compute may take it.
///
/// It is indexed like [`Front`] for an input and like [`Back`] otherwise. Page `(r, c)` is number `r * stride() + c`.
/// Shards are all of one size, so those at the tensor's edge end in pages of padding. A core with no shard has 0 pages,
/// but can name those of another core.
pub struct Shard<T>(PhantomData<fn(T)>);

/// [`Input`], [`Output`] or [`InOut`].
pub trait TensorParam {
    /// What the tensor is made of.
    type Page: Page;
    /// What a kernel may do with it.
    const ACCESS: tt_kernel_ir::ir::Access;
}

macro_rules! sizes {
    ($receiver:ty: $($(#[$doc:meta])* $method:ident,)*) => {$(
        $(#[$doc])*
        pub fn $method(self: $receiver) -> u32 {
            device_only(())
        }
    )*};
}

macro_rules! tensor {
    ($($name:ident: $($access:ident),*;)*) => {$(
        impl<P: Page> $name<P> {
            /// Page number `index`, to read from or write to.
            pub fn page(self, index: u32) -> TensorPage<P, Self> {
                device_only(index)
            }

            /// `count` slots from slot `first` of shard number `shard`, to move in one transfer. The tensor must be
            /// sharded, in DRAM or in L1.
            ///
            /// Shards count row by row across the tensor, and so do the slots of each. Those past the tensor's edge
            /// hold padding.
            pub fn shard_run(self, shard: u32, first: u32, count: u32) -> TensorPage<[P], Self> {
                device_only((shard, first, count))
            }

            sizes! { Self:
                /// The number of pages.
                pages,
                /// The rows of pages, with all leading dimensions folded in.
                page_rows,
                /// The pages in a row.
                page_columns,
                /// The elements in one page: 1024 for a tile.
                page_width,
            }

            /// The size in elements, without padding, as `(batches, height, width)`. The leading dimensions are folded
            /// into the first, and missing ones count as 1.
            ///
            /// No check compares the shapes of tensors unless it is told to: `#[requires(x.shape() == y.shape())]`.
            /// The checks at compile time try one batch of whole tiles, and need a format or a `Row` for `P`.
            pub fn shape(self) -> (u32, u32, u32) {
                device_only(())
            }
        }

        impl<P: Page> TensorParam for $name<P> {
            type Page = P;
            const ACCESS: tt_kernel_ir::ir::Access = tt_kernel_ir::ir::Access::$name;
        }

        $(#[diagnostic::do_not_recommend] impl<P> $access for $name<P> {})*
    )*};
}
tensor! {
    Input: ReadAccess;
    Output: WriteAccess;
    InOut: ReadAccess, WriteAccess;
}

impl<P: Page, T> TensorPage<P, T> {
    /// Some of the page's elements. A tile's are in the order of [`tile_index`](crate::helpers::tile_index).
    ///
    /// The two ends of a transfer must start alike modulo the chip's alignment: 16 bytes, and for a read from DRAM
    /// 32 on Wormhole and 64 on Blackhole.
    pub fn part(self, elements: impl Bounds) -> TensorPage<Row<P::Format>, T>
    where
        P::Format: Plain,
    {
        device_only(elements)
    }
}

impl<P: ?Sized, T: ReadAccess, const N: u8> Source<N> for TensorPage<P, T> {
    type Pages = P;
}

impl<P: ?Sized, T: WriteAccess, const N: u8> Target<N> for TensorPage<P, T> {
    type Pages = P;
}

impl<T: TensorParam> Banks<T> {
    /// Bank number `index`.
    pub fn bank(self, index: u32) -> Bank<T> {
        device_only(index)
    }

    sizes! { Self:
        /// The number of banks.
        banks,
        /// The number of pages in all banks.
        pages,
        /// The elements in one page: 1024 for a tile.
        page_width,
    }
}

impl<T: TensorParam> Bank<T> {
    /// `count` of the bank's pages from its page `first`, to move in one transfer.
    pub fn run(self, first: u32, count: u32) -> TensorPage<[T::Page], T> {
        device_only((first, count))
    }

    sizes! { Self:
        /// The number of pages in this bank.
        pages,
    }
}

impl<T: TensorParam> Shard<T> {
    /// The whole tensor's `(batches, height, width)`, and the rows and the columns of pages that this core holds.
    ///
    /// `#[requires(a.shape() == b.shape())]` holds if two tensors are sharded alike.
    pub fn shape(&self) -> ((u32, u32, u32), crate::Span, crate::Span) {
        device_only(self)
    }

    sizes! { &Self:
        /// The number of pages, with those of padding.
        pages,
        /// The rows of pages that belong to the tensor.
        page_rows,
        /// The columns of pages that belong to the tensor.
        page_columns,
        /// The pages from one row to the next.
        stride,
        /// The tensor's row of pages at which this shard starts.
        first_row,
        /// The tensor's column of pages at which this shard starts.
        first_column,
    }
}

impl<P: Page> Shard<InOut<P>> {
    /// The pages as operands of math. A compute kernel may not read a page after it has packed to it.
    pub fn front(&self) -> &Front<[P]> {
        device_only(())
    }
}

holds_pages!(Shard<Input<P>>: Front);
holds_pages!(Shard<Output<P>>: Back);
holds_pages!(Shard<InOut<P>>: Back);
