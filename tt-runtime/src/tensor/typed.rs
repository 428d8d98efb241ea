//! Tensors whose format and kind of page are in their type.

use std::fmt;
use std::marker::PhantomData;

use tt_kernel::{Any, Bf16, Bfp4, Bfp8, F16, F32, Format, I32, Page, Row, U8, U16, U32};
use tt_kernel_ir::ir::PageType;
use tt_kernel_ir::{Code, DataFormat, PageShape, TILE_SIDE};

use super::raw::RawTensor;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::memory::pages_name;
use crate::memory::{Bank, Placement, ShardMap};

/// An array in a device's memory, freed on drop.
///
/// `P` is the kind of page: a format such as [`Bf16`] for 32x32 tiles, or [`Row<Bf16>`] for rows. With [`Any`] or
/// `Row<Any>`, the format is known only at run time.
///
/// The shape has any rank. Tiles pad the last two dimensions to multiples of 32, and the leading dimensions fold into
/// the height, so the pages form a grid that is numbered row by row.
///
/// ```
/// use tt_runtime::{Bf16, Board, Device, Row};
///
/// let device = Device::open(Board::N150)?;
/// let tiles = device.alloc::<Bf16>([3, 40, 100])?;
/// assert_eq!((tiles.page_rows(), tiles.page_columns()), (3 * 2, 4));
/// let rows = device.alloc::<Row<Bf16>>([3, 40, 100])?;
/// assert_eq!((rows.pages(), rows.page_bytes()), (3 * 40, 200));
/// # Ok::<(), tt_runtime::Error>(())
/// ```
pub struct Tensor<P: Page> {
    raw: RawTensor,
    page: PhantomData<P>,
}

impl<P: Page> Tensor<P> {
    pub(super) fn from_raw(raw: RawTensor) -> Self {
        Self { raw, page: PhantomData }
    }

    #[doc(hidden)]
    pub fn raw(&self) -> &RawTensor {
        &self.raw
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.raw.device()
    }

    /// The dimensions, without padding.
    pub fn shape(&self) -> &[usize] {
        &self.raw.layout().shape
    }

    /// The format of the elements.
    pub fn format(&self) -> DataFormat {
        self.raw.layout().format
    }

    /// Where it is. A sharded placement has its shard shape filled in.
    pub fn placement(&self) -> Placement {
        self.raw.layout().placement
    }

    /// The number of pages.
    pub fn pages(&self) -> u32 {
        self.raw.layout().page_count()
    }

    /// Rows of pages, over all leading dimensions: the height in tiles, or in elements if it is row-major.
    pub fn page_rows(&self) -> u32 {
        self.raw.layout().page_grid[0]
    }

    /// Columns of pages: the width in tiles. A row-major tensor has one, or one for each shard across its width.
    pub fn page_columns(&self) -> u32 {
        self.raw.layout().page_grid[1]
    }

    /// What one page holds.
    pub fn page_shape(&self) -> PageShape {
        self.raw.layout().page_shape
    }

    /// Bytes in one page, without the gap that aligns the next.
    pub fn page_bytes(&self) -> u32 {
        self.raw.layout().page_bytes
    }

    /// The address at which it starts in each of its banks.
    pub fn address(&self) -> u64 {
        self.raw.address()
    }

    /// The bank and byte address of a page, if it has that page.
    pub fn locate(&self, page: u32) -> Option<(Bank, u64)> {
        self.raw.locate(page)
    }

    /// Which core holds which pages, if it is sharded.
    pub fn shard_map(&self) -> Option<&ShardMap> {
        self.raw.layout().shard_map()
    }

    /// Gives it another shape with the same elements in the same order, without moving any.
    ///
    /// The last dimension must stay. With tiles, so must the one before it, unless it is a multiple of 32 in both
    /// shapes. On failure the tensor is unchanged.
    pub fn reshape(&mut self, shape: impl AsRef<[usize]>) -> Result<()> {
        self.raw.reshape(shape.as_ref())
    }

    /// Promises that other chips may write it before this one has started a launch: its memory is set aside for them,
    /// and no earlier launch here is still using it. Any other tensor needs a handshake first.
    pub fn set_persistent(&mut self, persistent: bool) {
        self.raw.is_persistent = persistent;
    }

    /// The same memory in another shape, for `tt-ops`. No launch may write either while both exist.
    #[doc(hidden)]
    pub fn share_as(&self, shape: &[usize]) -> Result<Self> {
        let mut shared = Self::from_raw(self.raw.share());
        shared.reshape(shape).map(|()| shared)
    }

    /// A copy in newly allocated memory, placed alike. The host shares the bytes until either is written.
    pub fn try_clone(&self) -> Result<Self> {
        let copy = RawTensor::allocate(self.device(), self.raw.layout().clone())?;
        self.raw.note_download();
        copy.replace_pages(self.raw.fetched_pages()?);
        Ok(Self::from_raw(copy))
    }

    /// The same tensor under another type that also describes it: to or from [`Any`]. No data is converted.
    ///
    /// ```
    /// use tt_runtime::{Any, Bf16, Board, Device, Tensor};
    ///
    /// let device = Device::open(Board::N150)?;
    /// let any: Tensor<Any> = device.alloc::<Bf16>([32, 32])?.into();
    /// let typed: Tensor<Bf16> = any.into_type()?;
    /// # Ok::<(), tt_runtime::Error>(())
    /// ```
    pub fn into_type<Q: Page>(self) -> Result<Tensor<Q>> {
        check_type::<Q>(self.format(), tile_rows::<P>())?;
        Ok(Tensor::from_raw(self.raw))
    }

    /// Lends it to a program that reads a tensor of another type, as [`into_type`](Self::into_type) would allow.
    pub fn as_type<Q: Page>(&self) -> Result<&dyn tt_kernel::TensorArg<Q>> {
        check_type::<Q>(self.format(), tile_rows::<P>())?;
        Ok(&self.raw)
    }
}

/// The rows of a tile of `P`, unless its pages are rows.
pub(super) fn tile_rows<P: Page>() -> Option<u32> {
    (!P::IS_ROW).then_some(P::TILE_ROWS)
}

/// Fails unless `Tensor<P>` can stand for a tensor of this format, and of tiles of these `rows` or else row-major.
pub(super) fn check_type<P: Page>(format: DataFormat, rows: Option<u32>) -> Result<()> {
    let wanted = P::Format::DATA_FORMAT;
    if tile_rows::<P>() == rows && wanted.is_none_or(|wanted| wanted == format) {
        return Ok(());
    }
    let name = |format: Option<DataFormat>, rows: Option<u32>| {
        let tile_rows = rows.unwrap_or(TILE_SIDE);
        format!("`Tensor<{}>`", PageType { format, any: format.is_none(), row: Some(rows.is_none()), tile_rows })
    };
    refuse(
        Code::FormatMismatch,
        format!("a {} cannot hold {format} {}", name(wanted, tile_rows::<P>()), pages_name(rows)),
        format!("use {} or {}", name(Some(format), rows), name(None, rows)),
    )
}

macro_rules! erase_format {
    ($any:ty: $($page:ty),*) => {$(
        impl From<Tensor<$page>> for Tensor<$any> {
            fn from(tensor: Tensor<$page>) -> Self {
                Self::from_raw(tensor.raw)
            }
        }
    )*};
}

erase_format!(Any: Bf16, F32, F16, Bfp8, Bfp4, I32, U32, U16, U8);
erase_format!(Row<Any>: Row<Bf16>, Row<F32>, Row<F16>, Row<I32>, Row<U32>, Row<U16>, Row<U8>);

impl<P: Page> fmt::Debug for Tensor<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

impl<P: Page> tt_kernel::TensorArg<P> for RawTensor {
    fn erased(&self) -> &(dyn std::any::Any + Send + Sync) {
        self
    }
}

impl<P: Page> tt_kernel::TensorArg<P> for Tensor<P> {
    fn erased(&self) -> &(dyn std::any::Any + Send + Sync) {
        self.raw()
    }
}
