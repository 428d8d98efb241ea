//! Tensors as a compiled model lists them, for `tt-compile`.

use tt_kernel_ir::{Code, DataFormat};

use super::RawTensor;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::memory::{Layout, Page, Placement, Request, host};
use crate::tensor::typed::{Tensor, check_type};

/// Everything about a tensor but its address and contents, on any board.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorSpec {
    /// The dimensions, without padding.
    pub shape: Vec<usize>,
    /// The format of the elements.
    pub format: DataFormat,
    /// The rows of a tile, unless it is row-major.
    pub tile_rows: Option<u32>,
    /// Where it is.
    pub placement: Placement,
}

impl TensorSpec {
    fn layout(&self, device: &Device) -> Result<Layout> {
        let Self { ref shape, format, tile_rows, placement } = *self;
        Layout::new(device.chip(), Request { shape, format, tile_rows, placement })
    }
}

impl RawTensor {
    /// What it takes to allocate one like it.
    pub fn spec(&self) -> TensorSpec {
        let Request { shape, format, tile_rows, placement } = self.layout.request();
        TensorSpec { shape: shape.to_vec(), format, tile_rows, placement }
    }

    /// Where it starts on each core, if it is in L1.
    pub fn l1_address(&self) -> Option<u64> {
        (!self.placement().is_in_dram()).then(|| self.address())
    }

    /// The length of [`bytes`](Self::bytes).
    pub fn byte_count(&self) -> u64 {
        u64::from(self.layout.page_count()) * u64::from(self.layout.page_bytes)
    }

    /// A tensor with no page written, at `address` if that is given.
    pub fn allocate_at(device: &Device, spec: &TensorSpec, address: Option<u64>) -> Result<Self> {
        let layout = spec.layout(device)?;
        if let Some(address) = address {
            device.space().reserve_at(&layout, address)?;
        }
        Self::allocate(device, layout)
    }

    /// The same pages in another shape or format.
    pub fn view(&self, spec: &TensorSpec) -> Result<Self> {
        let layout = spec.layout(self.device())?;
        let pages = |it: &Layout| (it.page_shape, it.page_bytes, it.page_count(), it.placement, it.shards().copied());
        if pages(&layout) != pages(&self.layout) {
            let message = format!("{} does not have the pages of {}", layout.request(), self.layout.request());
            return refuse(Code::Shape, message, "copy the data to a new tensor");
        }
        Ok(Self { layout, ..self.share() })
    }

    /// Gives it the pages that [`bytes`](Self::bytes) gave. There must be [that many](Self::byte_count).
    pub fn set_bytes(&self, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len() as u64, self.byte_count(), "the caller checks the length");
        let layout = &self.layout;
        host::check_room(layout.page_count(), layout.page_bytes, || format!("to upload {}", layout.request()))?;
        let pages = bytes.chunks(layout.page_bytes as usize).map(|page| Page::from_bytes(page.into()));
        self.replace_pages(pages.collect());
        Ok(())
    }

    /// The tensor with a type.
    pub fn into_tensor<P: tt_kernel::Page>(self) -> Result<Tensor<P>> {
        check_type::<P>(self.layout.format, self.layout.page_shape.tile_rows())?;
        Ok(Tensor::from_raw(self))
    }
}
