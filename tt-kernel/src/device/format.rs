//! Number formats and kinds of page, as types.

use std::marker::PhantomData;

use tt_kernel_ir::{DataFormat, TILE_SIDE};

use crate::sealed::Sealed;

/// A number format. As a kind of [`Page`], it means a 32x32 tile of that format.
pub trait Format: Sealed + Copy + Send + Sync + 'static {
    /// The format as a value, or `None` for [`Any`].
    const DATA_FORMAT: Option<DataFormat>;
    /// The Rust type of one element: what a host uploads and downloads, and what a kernel loads and stores.
    type Value: bytemuck::Pod + Unpin + Send + Sync;
}

/// A format whose elements stand alone, so that they can be loaded, stored and laid out in rows.
#[diagnostic::on_unimplemented(
    message = "[TT0106] the elements of `{Self}` cannot be addressed one by one",
    label = "sixteen elements of this format share an exponent",
    note = "make the buffer `Bf16` or `F32`; compute converts formats as it unpacks and packs"
)]
pub trait Plain: Format {}

/// What a buffer or tensor is made of: tiles of a [`Format`], short tiles such as [`Tile16`], or [`Row`]s.
#[diagnostic::on_unimplemented(
    message = "[TT0106] `{Self}` is not a kind of page",
    note = "use a format such as `Bf16` or `F32` for tiles, or `Row<Bf16>` for rows"
)]
pub trait Page: Sealed + Send + Sync + 'static {
    /// The format of the elements.
    type Format: Format;
    /// Whether a page is a row rather than a tile.
    const IS_ROW: bool;
    #[doc(hidden)]
    const TILE_ROWS: u32 = TILE_SIDE;
}

/// A page that is a tile: one of 32 rows, which is named by its [`Format`] alone, or a short one.
#[diagnostic::on_unimplemented(
    message = "[TT0103] `{Self}` is not a tile",
    note = "math works on tiles, such as `Bf16` or `Tile16<Bf16>`; rows need `tilize` first"
)]
pub trait Tile: Page {}

#[diagnostic::do_not_recommend]
impl<F: Format> Tile for F {}

macro_rules! short_tiles {
    ($($(#[$doc:meta])* $name:ident = $rows:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<F>(PhantomData<F>);

        impl<F> Sealed for $name<F> {}

        #[diagnostic::do_not_recommend]
        impl<F: Plain> Page for $name<F> {
            type Format = F;
            const IS_ROW: bool = false;
            const TILE_ROWS: u32 = $rows;
        }

        #[diagnostic::do_not_recommend]
        impl<F: Plain> Tile for $name<F> {}
    )*};
}

short_tiles! {
    /// A tile of 16 rows and 32 columns: two 16x16 faces, as in the upper half of a full tile.
    Tile16 = 16;
    /// A tile of 8 rows and 32 columns: two faces of 8x16, each row by row.
    Tile8 = 8;
    /// A tile of one row of 32 columns.
    Tile1 = 1;
}

/// A page that is one row of a row-major tensor, or part of one. Its width is set at launch.
#[derive(Clone, Copy, Debug)]
pub struct Row<F>(PhantomData<F>);

impl<F> Sealed for Row<F> {}

impl<F: Plain> Page for Row<F> {
    type Format = F;
    const IS_ROW: bool = true;
}

impl<F: Format> Page for F {
    type Format = F;
    const IS_ROW: bool = false;
}

macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident = $format:expr, $value:ty $(, $plain:ident)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl Sealed for $name {}

        impl Format for $name {
            const DATA_FORMAT: Option<DataFormat> = $format;
            type Value = $value;
        }

        $(impl $plain for $name {})?
    )*};
}

formats! {
    /// bfloat16: the upper half of an `f32`.
    Bf16 = Some(DataFormat::Bf16), f32, Plain;
    /// IEEE single precision.
    F32 = Some(DataFormat::F32), f32, Plain;
    /// IEEE half precision, without infinities or NaN.
    F16 = Some(DataFormat::F16), f32, Plain;
    /// Block floating point with eight bits an element: Metalium's `Bfp8_b`.
    Bfp8 = Some(DataFormat::Bfp8), f32;
    /// Block floating point with four bits an element: Metalium's `Bfp4_b`.
    Bfp4 = Some(DataFormat::Bfp4), f32;
    /// Signed 32-bit integers.
    I32 = Some(DataFormat::I32), i32, Plain;
    /// Unsigned 32-bit integers.
    U32 = Some(DataFormat::U32), u32, Plain;
    /// Unsigned 16-bit integers.
    U16 = Some(DataFormat::U16), u16, Plain;
    /// Bytes. Kernels move, load and store them, and the math units take none.
    U8 = Some(DataFormat::U8), u8, Plain;
    /// A format that is chosen at launch.
    ///
    /// Give it for a type parameter of a program, and every buffer of that parameter takes the format of the tensors
    /// that share it. What the types would have checked, the launch checks.
    Any = None, f32, Plain;
}
