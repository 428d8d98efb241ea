//! The DST registers, where tile math happens.

use std::marker::{PhantomData, PhantomPinned};
use std::ops::Index;

use super::device_only;
use super::format::{Format, Plain, Row, Tile};
use super::page::{Back, Front};
use super::rules::{AfterCommit, BeforeCommit, Operand, PackTarget};
use crate::Core;
use crate::sealed::Sealed;

/// The DST registers of a compute kernel.
///
/// One [`acquire`](Self::acquire) yields 8 tiles, or 4 with [`Acc32`], and twice as many with [`FullSync`].
///
/// ```
/// use tt_kernel::prelude::*;
///
/// #[compute]
/// fn exp(mut regs: DstRegs, mut input: Consumer<Bf16>, mut output: Producer<Bf16>) {
///     let (from, mut to) = (input.wait(1), output.reserve(1));
///     let dst = regs.acquire();
///     dst[0].copy(&from[0]);
///     dst[0].exp();
///     let dst = dst.commit();
///     dst[0].pack(&mut to[0]);
///     dst.release();
///     from.pop();
///     to.push();
/// }
/// ```
pub struct DstRegs<A = Acc16, S = HalfSync>(PhantomData<fn(A, S)>);

/// The width of DST's elements.
pub trait Accumulator: Sealed + 'static {
    #[doc(hidden)]
    const WIDE: bool;
}

/// How math and pack share DST.
pub trait DstSync: Sealed + 'static {
    #[doc(hidden)]
    const FULL: bool;
}

macro_rules! modes {
    ($($(#[$doc:meta])* $name:ident: $kind:ident $(::$constant:ident = $value:literal)?;)*) => {$(
        $(#[$doc])*
        pub enum $name {}

        impl Sealed for $name {}

        #[diagnostic::do_not_recommend]
        impl $kind for $name {
            $(const $constant: bool = $value;)?
        }
    )*};
}

modes! {
    /// DST holds 16-bit elements.
    Acc16: Accumulator::WIDE = false;
    /// DST holds 32-bit elements: Metalium's `fp32_dest_acc_en`.
    Acc32: Accumulator::WIDE = true;
    /// Math works in one half of DST while the packer drains the other.
    HalfSync: DstSync::FULL = false;
    /// Math and pack take turns on all of DST: Metalium's `dst_full_sync_en`.
    FullSync: DstSync::FULL = true;
    /// The phase of a [`Dst`] between `acquire` and `commit`.
    Math: BeforeCommit;
    /// The phase of a [`Dst`] between `commit` and `release`.
    Pack: AfterCommit;
}

/// DST while a kernel holds it. Index it with a `u32` for a [`Slot`].
///
/// Every path must take it through [`commit`](Self::commit) and [`release`](Self::release).
#[must_use = "DST must be committed and released"]
pub struct Dst<'a, Phase = Math>(PhantomData<&'a mut Slot<Phase>>, PhantomPinned);

/// One tile of DST. Math is for the [`Math`] phase, and packing for the [`Pack`] phase.
pub struct Slot<Phase = Math> {
    _kind: PhantomData<fn(Phase)>,
    _unsized: [()],
}

/// The shape, in tiles, of a [`Dst::matmul_block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatmulBlock {
    /// The rows of `a` and of the result.
    pub rows: u32,
    /// The columns of `a` and the rows of `b`.
    pub inner: u32,
    /// The columns of the result.
    pub columns: u32,
    /// The tiles from one row of `b` to the next: `columns`, or more to take part of a wider block.
    pub b_stride: u32,
}

impl<A: Accumulator, S: DstSync> DstRegs<A, S> {
    /// Blocks until DST is free, and yields it with every slot zero: `tile_regs_acquire`.
    pub fn acquire(&mut self) -> Dst<'_> {
        device_only(())
    }

    /// The number of slots that `acquire` yields.
    #[allow(clippy::len_without_is_empty, reason = "DST is never empty")]
    pub fn len(&self) -> u32 {
        device_only(())
    }

    /// The core that the kernel runs on.
    pub fn here(&self) -> Core {
        device_only(())
    }

    /// Turns 32 rows into a row of tiles, one for each 32 elements of their width.
    pub fn tilize<F: Plain, G: Format>(&mut self, rows: &Front<[Row<F>]>, tiles: &mut Back<[G]>) {
        device_only((rows, tiles))
    }

    /// Turns a row of tiles into 32 rows, each 32 elements wide for each tile.
    pub fn untilize<F: Format, G: Plain>(&mut self, tiles: &Front<[F]>, rows: &mut Back<[Row<G>]>) {
        device_only((tiles, rows))
    }
}

impl<'a, Phase> Dst<'a, Phase> {
    /// Hands DST from math to the packer: `tile_regs_commit` and `tile_regs_wait`.
    pub fn commit(self) -> Dst<'a, Pack>
    where
        Phase: BeforeCommit,
    {
        device_only(())
    }

    /// Frees DST for the next `acquire`: `tile_regs_release`.
    pub fn release(self)
    where
        Phase: AfterCommit,
    {
    }

    /// Adds the product of two blocks of tiles, each stored row by row, to the first `rows * columns` slots.
    pub fn matmul_block<F: Tile, G: Format>(&self, a: &Front<[F]>, b: &Front<[G]>, shape: MatmulBlock)
    where
        Phase: BeforeCommit,
    {
        device_only((a, b, shape))
    }

    /// [`matmul_block`](Self::matmul_block) with each tile of `b` transposed where it stands.
    pub fn matmul_block_transposed<F: Tile, G: Format>(&self, a: &Front<[F]>, b: &Front<[G]>, shape: MatmulBlock)
    where
        Phase: BeforeCommit,
    {
        device_only((a, b, shape))
    }

    /// Sorts each column of slots 0 and 1, as one list of 64 floats that starts in slot 0.
    ///
    /// Slots 2 and 3 hold an index for each of them, in any one format, and the indices move with their values. Equal
    /// values do not keep their order. -0 is below +0, and a NaN is beyond the infinity of its sign.
    pub fn sort_columns(&self, descending: bool)
    where
        Phase: BeforeCommit,
    {
        device_only(descending)
    }

    /// Swaps the elements of slots 0 and 1 wherever that of slot 0 is less, and their indices in slots 2 and 3 too.
    pub fn compare_and_swap(&self)
    where
        Phase: BeforeCommit,
    {
        device_only(())
    }

    /// Packs the first slots, side by side, into 32 rows: one slot for each 32 elements of their width, and at most 8.
    pub fn pack_rows<F: Plain>(&self, rows: &mut Back<[Row<F>]>)
    where
        Phase: AfterCommit,
    {
        device_only(rows)
    }
}

impl<Phase> Index<u32> for Dst<'_, Phase> {
    type Output = Slot<Phase>;

    fn index(&self, slot: u32) -> &Slot<Phase> {
        device_only(slot)
    }
}

// Keeps the registers borrowed until `release`, so that they cannot be acquired twice.
impl<Phase> Drop for Dst<'_, Phase> {
    fn drop(&mut self) {}
}

macro_rules! packs {
    ($($(#[$doc:meta])* $method:ident,)*) => {
        impl<Phase> Slot<Phase> {$(
            $(#[$doc])*
            pub fn $method(&self, to: &mut (impl PackTarget + ?Sized)) where Phase: AfterCommit {
                device_only(to)
            }
        )*}
    };
}

packs! {
    /// Converts the slot to the format of a tile and overwrites it. After a reduction, all but the results are zero.
    pack,
    /// Adds the slot to what a tile holds: the packer's L1 accumulation.
    pack_add,
    /// [`pack`](Self::pack), with negative elements as zero.
    pack_relu,
}

macro_rules! effect {
    (Overwrites) => {
        "Overwrites the slot."
    };
    (Accumulates) => {
        "Accumulates into the slot."
    };
    (Updates) => {
        "Updates the slot."
    };
}

macro_rules! operation {
    ($doc:tt $method:ident None) => { operation!(@ $doc $method [] ()); };
    ($doc:tt $method:ident Tile) => { operation!(@ $doc $method [] (tile: &(impl Operand + ?Sized))); };
    ($doc:tt $method:ident Tiles) => {
        operation!(@ $doc $method [] (a: &(impl Operand + ?Sized), b: &(impl Operand + ?Sized)));
    };
    ($doc:tt $method:ident Scalar) => { operation!(@ $doc $method [] (value: f32)); };
    ($doc:tt $method:ident Slot) => { operation!(@ $doc $method [] (other: &Self)); };
    ($doc:tt $method:ident Slots) => { operation!(@ $doc $method [] (then: &Self, otherwise: &Self)); };
    ($doc:tt $method:ident Formats) => { operation!(@ $doc $method [From, To] ()); };
    (@ [$($doc:tt)*] $method:ident [$($format:ident),*] ($($name:ident: $ty:ty),*)) => {
        $($doc)*
        pub fn $method<$($format: Format),*>(&self, $($name: $ty),*) where Phase: BeforeCommit {
            device_only(($($name,)*))
        }
    };
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident $method:ident($operands:ident) $effect:ident { $($columns:tt)* })*) => {
        impl<Phase> Slot<Phase> {
            $(operation!([$(#[$doc])* #[doc = ""] #[doc = effect!($effect)]] $method $operands);)*
        }
    };
}
tt_kernel_ir::for_tile_ops!(operations);
