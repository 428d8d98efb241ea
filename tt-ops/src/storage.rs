//! How and where a tensor's elements are kept.

use std::sync::Arc;

use tt_runtime::{Any, Code, DataFormat, Device, Placement, Result, Row, TensorArg};

use crate::Tensor;
use crate::error::error;

pub(crate) type Tiles = tt_runtime::Tensor<Any>;
pub(crate) type Rows = tt_runtime::Tensor<Row<Any>>;

/// The order of a tensor's elements in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// 32x32 tiles, which arithmetic works on. The last two dimensions are padded to multiples of 32.
    #[default]
    Tile,
    /// Row by row. `bfp8` and `bfp4` do not exist in this layout.
    RowMajor,
}

/// The format, layout and placement of a tensor. A [`DataFormat`] converts to tiles of it, interleaved in DRAM.
///
/// ```
/// use tt_ops::{Cores, DataFormat, Layout, Sharding, Storage};
///
/// let pixels = Storage::new(DataFormat::Bf16).row_major().placed(Sharding::height(Cores::grid(8, 8)));
/// assert_eq!(pixels.layout, Layout::RowMajor);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Storage {
    /// How an element is encoded.
    pub format: DataFormat,
    /// Tiles or rows.
    pub layout: Layout,
    /// DRAM, L1 or shards.
    pub placement: Placement,
}

impl Storage {
    /// Tiles of `format`, interleaved in DRAM.
    pub const fn new(format: DataFormat) -> Self {
        Self { format, layout: Layout::Tile, placement: Placement::Dram }
    }

    /// Rows in place of tiles.
    #[must_use]
    pub const fn row_major(self) -> Self {
        Self { layout: Layout::RowMajor, ..self }
    }

    /// Another placement.
    #[must_use]
    pub fn placed(self, placement: impl Into<Placement>) -> Self {
        Self { placement: placement.into(), ..self }
    }

    /// What a tensor of `shape` would report, which has its shard shape filled in.
    pub(crate) fn resolve(self, device: &Device, shape: &[usize]) -> Result<Self> {
        check_has_operations(self.format)?;
        Ok(self.placed(match self.layout {
            Layout::Tile => device.resolve::<Any>(self.format, shape, self.placement)?,
            Layout::RowMajor => device.resolve::<Row<Any>>(self.format, shape, self.placement)?,
        }))
    }

    /// The same memory without shards, which suits every shape and layout.
    pub(crate) fn interleaved(self) -> Self {
        self.placed(if self.placement.is_in_dram() { Placement::Dram } else { Placement::L1 })
    }
}

impl From<DataFormat> for Storage {
    fn from(format: DataFormat) -> Self {
        Self::new(format)
    }
}

pub(crate) fn check_has_operations(format: DataFormat) -> Result<()> {
    if format == DataFormat::U8 {
        return crate::error::bad_format("no operation takes or gives u8", "use u16, or a program of your own");
    }
    Ok(())
}

/// Fails if the strides of a shape would overflow. The device checks the rest.
pub(crate) fn check_size(shape: &[usize]) -> Result<()> {
    if shape.iter().try_fold(1isize, |size, &side| size.checked_mul(side.max(1).try_into().ok()?)).is_none() {
        let message = format!("a tensor of shape {shape:?} is larger than the memory of any chip");
        return Err(error(Code::OutOfMemory, message, "check the shape, or work on the data in parts"));
    }
    Ok(())
}

/// Whether `bf16` holds its values.
pub(crate) fn is_narrow(format: DataFormat) -> bool {
    format == DataFormat::Bf16 || is_block(format)
}

/// Whether sixteen elements share an exponent, so that kernels cannot load or store them one by one.
pub(crate) fn is_block(format: DataFormat) -> bool {
    format.element_bytes().is_none()
}

/// The argument for a kernel's optional tensor.
pub(crate) fn optional_tiles(tensor: Option<&Tensor>) -> Result<Option<&dyn TensorArg<Any>>> {
    tensor.map(|tensor| Ok(tensor.tiles()? as _)).transpose()
}

/// An allocation in either layout.
#[derive(Debug)]
pub(crate) enum Pages {
    Tiles(Tiles),
    Rows(Rows),
}

/// Evaluates `$body` with `$tensor` bound to the runtime's tensor, whichever its layout.
macro_rules! either_layout {
    ($pages:expr, $tensor:ident => $body:expr) => {
        match $pages {
            $crate::storage::Pages::Tiles($tensor) => $body,
            $crate::storage::Pages::Rows($tensor) => $body,
        }
    };
}
pub(crate) use either_layout;

impl Pages {
    pub fn allocate(device: &Device, shape: &[usize], Storage { format, layout, placement }: Storage) -> Result<Self> {
        check_has_operations(format)?;
        match layout {
            Layout::Tile => device.alloc_as(format, shape, placement).map(Self::Tiles),
            Layout::RowMajor => device.alloc_as(format, shape, placement).map(Self::Rows),
        }
    }

    pub fn zeros(device: &Device, shape: &[usize], Storage { format, layout, placement }: Storage) -> Result<Self> {
        check_has_operations(format)?;
        match layout {
            Layout::Tile => device.zeros_as(format, shape, placement).map(Self::Tiles),
            Layout::RowMajor => device.zeros_as(format, shape, placement).map(Self::Rows),
        }
    }

    /// The same memory in a shape that moves no element.
    pub fn share_as(&self, shape: &[usize]) -> Result<Self> {
        match self {
            Self::Tiles(tiles) => tiles.share_as(shape).map(Self::Tiles),
            Self::Rows(rows) => rows.share_as(shape).map(Self::Rows),
        }
    }

    /// The same memory as elements of another format of the same size.
    pub fn share_bits_as(&self, format: DataFormat) -> Result<Self> {
        match self {
            Self::Tiles(tiles) => tiles.share_bits_as(format).map(Self::Tiles),
            Self::Rows(rows) => rows.share_bits_as(format).map(Self::Rows),
        }
    }

    /// The pages to write, unless a clone or a reshape shares them.
    pub fn get_mut(this: &mut Arc<Self>) -> Option<&mut Self> {
        Arc::get_mut(this).filter(|pages| !either_layout!(&**pages, tensor => tensor.raw().is_shared()))
    }

    pub fn shape(&self) -> &[usize] {
        either_layout!(self, tensor => tensor.shape())
    }

    pub fn storage(&self) -> Storage {
        let layout = if matches!(self, Self::Tiles(_)) { Layout::Tile } else { Layout::RowMajor };
        either_layout!(self, tensor => Storage { format: tensor.format(), layout, placement: tensor.placement() })
    }
}
