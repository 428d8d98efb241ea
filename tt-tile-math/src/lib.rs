//! The tile arithmetic of a Tensix core, bit for bit.
//!
//! A [`Unit`] unpacks [`Tile`]s, computes into DST [`Slot`]s and packs them. It does not judge what it is asked:
//! [`Settings::check_op`] and its siblings do that, without data.
//!
//! ```
//! use tt_kernel_ir::{Arch, DataFormat, PackMode, TileOp};
//! use tt_tile_math::{Inputs, Settings, Slot, Tile, Unit, decode_tile, encode_tile};
//!
//! let (format, mut page, mut values) = (DataFormat::Bf16, [0; 2048], [0.5; 1024]);
//! encode_tile(format, &values, &mut page);
//!
//! let unit = Unit::new(Settings::new(Arch::Wormhole));
//! let (tile, mut dst) = (Tile { format, bytes: &page }, [Slot::default()]);
//! unit.apply(TileOp::Matmul, &mut dst, 0, Inputs::Tiles(tile, tile));
//! unit.pack(&dst[0], format, PackMode::Plain, &mut page);
//!
//! decode_tile(format, &page, &mut values);
//! assert_eq!(values, [8.0; 1024]);
//! ```
//!
//! `ops` says what each operation does, in terms of a few primitives. `definition` has those primitives in plain
//! integer arithmetic, and `vector` has fast ones that the tests hold equal to them. Vector functions, and
//! the operations that are functions of the library, run on the model in `tt-vector`.

mod arithmetic;
mod definition;
mod host;
mod layout;
mod legality;
mod marks;
mod ops;
mod path;
mod settings;
mod short;
mod slot;
mod unit;
mod vector;
mod word;

pub use host::{decode_element, decode_tile, encode_element, encode_tile};
pub use legality::{SlotKind, Unsupported};
pub use marks::non_finite;
pub use settings::Settings;
pub use short::{
    check_short_block, check_short_operands, check_short_pack, narrow_tile, short_runs, widen_into, widen_tile,
};
pub use slot::{Inputs, Slot, Tile};
pub use unit::Unit;
#[doc(hidden)]
pub use vector::prefetch;
