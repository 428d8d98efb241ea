//! Helpers that choose an operation by its number, with an arm for every row of the table of operations.

use tt_kernel::prelude::*;
use tt_kernel_ir::TileOp;

use crate::conformance::case::INPUT_TILES;
use crate::conformance::step::SLOTS;

/// A [`Step`](crate::conformance::step::Step) as it travels to a kernel: the operation, its slot, its operands and its scalar.
pub type Encoded = (u32, u32, [u32; 2], f32);

macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident $method:ident($operands:ident) $effect:ident $columns:tt)*) => {
        #[allow(non_upper_case_globals, dead_code, reason = "named like the variants, of which one has no arm")]
        mod number {
            $(pub const $name: u32 = super::TileOp::$name as u32;)*
        }
        helpers!(@sort [] [] [] $(($operands $name $method))*);
    };
    // A kernel can call no macro of ours, so the rows are sorted by their operands first.
    (@sort [$($one:tt)*] $two:tt $dst:tt (Tile $($row:tt)*) $($rest:tt)*) => {
        helpers!(@sort [$($one)* $($row)*] $two $dst $($rest)*);
    };
    (@sort $one:tt [$($two:tt)*] $dst:tt (Tiles $($row:tt)*) $($rest:tt)*) => {
        helpers!(@sort $one [$($two)* $($row)*] $dst $($rest)*);
    };
    (@sort $one:tt $two:tt $dst:tt (Formats $($row:tt)*) $($rest:tt)*) => {
        helpers!(@sort $one $two $dst $($rest)*);
    };
    (@sort $one:tt $two:tt [$($dst:tt)*] $row:tt $($rest:tt)*) => {
        helpers!(@sort $one $two [$($dst)* $row] $($rest)*);
    };
    (@sort [$($one:ident $unary:ident)*] [$($two:ident $binary:ident)*] [$($dst:tt)*]) => {
        #[device]
        fn on_tiles<F: Format, G: Format>(op: u32, slot: &Slot, a: &Front<F>, b: &Front<G>) {
            match op {
                $(number::$one => slot.$unary(a),)*
                $(number::$two => slot.$binary(a, b),)*
                _ => unreachable!(),
            }
        }
        helpers!(@arms (value x y) [] $($dst)*);
    };
    (@arms ($value:ident $x:ident $y:ident) [$($arms:tt)*] (None $($row:tt)*) $($rest:tt)*) => {
        helpers!(@arms ($value $x $y) [$($arms)* $($row)* ()] $($rest)*);
    };
    (@arms ($value:ident $x:ident $y:ident) [$($arms:tt)*] (Scalar $($row:tt)*) $($rest:tt)*) => {
        helpers!(@arms ($value $x $y) [$($arms)* $($row)* ($value)] $($rest)*);
    };
    (@arms ($value:ident $x:ident $y:ident) [$($arms:tt)*] (Slot $($row:tt)*) $($rest:tt)*) => {
        helpers!(@arms ($value $x $y) [$($arms)* $($row)* ($x)] $($rest)*);
    };
    (@arms ($value:ident $x:ident $y:ident) [$($arms:tt)*] (Slots $($row:tt)*) $($rest:tt)*) => {
        helpers!(@arms ($value $x $y) [$($arms)* $($row)* ($x, $y)] $($rest)*);
    };
    (@arms ($value:ident $x:ident $y:ident) [$($name:ident $method:ident $arguments:tt)*]) => {
        /// Returns whether `op` is one of the vector unit.
        #[device]
        fn on_slots(op: u32, slot: &Slot, $value: f32, $x: &Slot, $y: &Slot) -> bool {
            match op {
                $(number::$name => slot.$method $arguments,)*
                _ => return false,
            }
            true
        }
    };
}
tt_kernel_ir::for_tile_ops!(helpers);

macro_rules! typecasts {
    ($($index:literal $format:ident)*) => {
        #[device]
        fn typecast_from<From: Format>(slot: &Slot, to: u32) {
            match to {
                $($index => slot.typecast::<From, $format>(),)*
                _ => unreachable!(),
            }
        }

        #[device]
        fn typecast(slot: &Slot, from: u32, to: u32) {
            match from {
                $($index => typecast_from::<$format>(slot, to),)*
                _ => unreachable!(),
            }
        }
    };
}
// In the order of `DataFormat::ALL`.
typecasts!(0 Bf16 1 F32 2 F16 3 Bfp8 4 Bfp4 5 I32 6 U32 7 U16);

/// Runs one step for input tile `tile`.
#[device]
pub fn run_step<A: Format, B: Format>(dst: &Dst<'_>, step: Encoded, a: &Front<[A]>, b: &Front<[B]>, tile: u32) {
    let (op, slot, [first, second], scalar) = step;
    let i = (tile + first) % INPUT_TILES;
    let j = (tile + second) % INPUT_TILES;
    if op == number::Typecast {
        typecast(&dst[slot], first, second);
    } else if !on_slots(op, &dst[slot], scalar, &dst[first % SLOTS], &dst[second % SLOTS]) {
        match (first < INPUT_TILES, second < INPUT_TILES) {
            (true, true) => on_tiles(op, &dst[slot], &a[i], &a[j]),
            (true, false) => on_tiles(op, &dst[slot], &a[i], &b[j]),
            (false, true) => on_tiles(op, &dst[slot], &b[i], &a[j]),
            (false, false) => on_tiles(op, &dst[slot], &b[i], &b[j]),
        }
    }
}
