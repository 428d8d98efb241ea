//! Moving tensors between the host and a device.

use tt_kernel::{Format, Page};
use tt_kernel_ir::{Code, DataFormat};

use super::raw::RawTensor;
use super::typed::{Tensor, check_type, tile_rows};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::memory::padding::{self, Padding};
use crate::memory::{self, Layout, PageList, Placement, Request, codec, host};

type Value<P> = <<P as Page>::Format as Format>::Value;

impl Device {
    /// A tensor in DRAM with no page written.
    pub fn alloc<P: Page>(&self, shape: impl AsRef<[usize]>) -> Result<Tensor<P>> {
        self.alloc_in(shape, Placement::Dram)
    }

    /// A tensor in any placement, with no page written.
    pub fn alloc_in<P: Page>(&self, shape: impl AsRef<[usize]>, placement: impl Into<Placement>) -> Result<Tensor<P>> {
        self.alloc_as(format_of::<P>("alloc_as")?, shape, placement)
    }

    /// [`alloc_in`](Self::alloc_in) with the format as a value, for `Any` and `Row<Any>`.
    pub fn alloc_as<P: Page>(
        &self,
        format: DataFormat,
        shape: impl AsRef<[usize]>,
        placement: impl Into<Placement>,
    ) -> Result<Tensor<P>> {
        let layout = self.layout_for::<P>(format, shape.as_ref(), placement.into())?;
        RawTensor::allocate(self, layout).map(Tensor::from_raw)
    }

    /// [`alloc_as`](Self::alloc_as), filled with zeros. They take the host's memory only as pages are overwritten.
    pub fn zeros_as<P: Page>(
        &self,
        format: DataFormat,
        shape: impl AsRef<[usize]>,
        placement: impl Into<Placement>,
    ) -> Result<Tensor<P>> {
        let tensor = self.alloc_as::<P>(format, shape, placement)?;
        self.fill(tensor.raw(), PageList::repeat(&memory::Page::zeroed(tensor.page_bytes()), tensor.pages()));
        Ok(tensor)
    }

    /// The placement that such a tensor would report, for `tt-ops`. Nothing is allocated.
    #[doc(hidden)]
    pub fn resolve<P: Page>(&self, format: DataFormat, shape: &[usize], placement: Placement) -> Result<Placement> {
        Ok(self.layout_for::<P>(format, shape, placement)?.placement)
    }

    /// A tensor in DRAM that holds `values`, which are in row-major order and are rounded to the format.
    pub fn upload<P: Page>(&self, values: &[Value<P>], shape: impl AsRef<[usize]>) -> Result<Tensor<P>> {
        self.upload_to(values, shape, Placement::Dram)
    }

    /// [`upload`](Self::upload) to any placement.
    ///
    /// ```
    /// use tt_runtime::{Board, Cores, Device, Row, Sharding, U32};
    ///
    /// let device = Device::open(Board::P150)?;
    /// let ids: Vec<u32> = (0..64).collect();
    /// let tensor = device.upload_to::<Row<U32>>(&ids, [8, 8], Sharding::height(Cores::grid(4, 1)))?;
    /// assert_eq!(device.download(&tensor)?, ids);
    /// # Ok::<(), tt_runtime::Error>(())
    /// ```
    pub fn upload_to<P: Page>(
        &self,
        values: &[Value<P>],
        shape: impl AsRef<[usize]>,
        placement: impl Into<Placement>,
    ) -> Result<Tensor<P>> {
        self.upload_as(format_of::<P>("upload_as")?, values, shape, placement)
    }

    /// [`upload_to`](Self::upload_to) with the format as a value, for `Any` and `Row<Any>`.
    ///
    /// The values of `Any` are `f32`, so integers are uploaded under their own type and then converted with `into`.
    pub fn upload_as<P: Page>(
        &self,
        format: DataFormat,
        values: &[Value<P>],
        shape: impl AsRef<[usize]>,
        placement: impl Into<Placement>,
    ) -> Result<Tensor<P>> {
        let layout = self.layout_for::<P>(format, shape.as_ref(), placement.into())?;
        check_values::<P>(format, "upload with that format in place of `Any`, then call `.into()`")?;
        let given = values.len();
        let needed = layout.element_count();
        if given != needed {
            let message =
                format!("a tensor of shape {:?} has {needed} elements, but the data has {given}", layout.shape);
            return refuse(Code::Shape, message, "give one value for each element, row by row and without padding");
        }
        let tensor = self.allocate_for_upload(layout)?;
        self.fill(&tensor, codec::encode(tensor.layout(), bytemuck::cast_slice(values)));
        Ok(Tensor::from_raw(tensor))
    }

    /// [`upload_as`](Self::upload_as) of elements that are in the format already, for `tt-ops`.
    ///
    /// `read` is given an offset among their bytes, which are in row-major order, and room for those from there on.
    #[doc(hidden)]
    pub fn upload_from<P: Page>(
        &self,
        format: DataFormat,
        shape: &[usize],
        placement: Placement,
        read: &mut dyn FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<Tensor<P>> {
        let Some(size) = format.element_bytes() else {
            let message = format!("the elements of {format} cannot be read one by one");
            return refuse(Code::FormatMismatch, message, "upload them as `f32` values");
        };
        let tensor = self.allocate_for_upload(self.layout_for::<P>(format, shape, placement)?)?;
        self.fill(&tensor, codec::encode_in_bands(tensor.layout(), size as usize, read)?);
        Ok(Tensor::from_raw(tensor))
    }

    /// A tensor whose pages are exactly `bytes`: in device layout, padding included, one after another without gaps.
    pub fn upload_bytes<P: Page>(
        &self,
        format: DataFormat,
        bytes: &[u8],
        shape: impl AsRef<[usize]>,
        placement: impl Into<Placement>,
    ) -> Result<Tensor<P>> {
        let layout = self.layout_for::<P>(format, shape.as_ref(), placement.into())?;
        let count = layout.page_count();
        let size = layout.page_bytes;
        let needed = u64::from(count) * u64::from(size);
        if bytes.len() as u64 != needed {
            return refuse(
                Code::Shape,
                format!("{} has {needed} bytes, but the data has {}", layout.request(), bytes.len()),
                format!("give whole pages, padding included: {count} of {size} bytes each"),
            );
        }
        let tensor = self.allocate_for_upload(layout)?;
        tensor.replace_pages(bytes.chunks(size as usize).map(|page| memory::Page::from_bytes(page.into())).collect());
        Ok(Tensor::from_raw(tensor))
    }

    /// The elements of a tensor in row-major order, without padding. Fails if one was never written.
    pub fn download<P: Page>(&self, tensor: &Tensor<P>) -> Result<Vec<Value<P>>> {
        self.download_as::<P::Format, P>(tensor)
    }

    /// [`download`](Self::download) as values of `F`, which must be the tensor's format. This is how integers leave an
    /// `Any` tensor.
    pub fn download_as<F: Format, P: Page>(&self, tensor: &Tensor<P>) -> Result<Vec<F::Value>> {
        let raw = tensor.raw();
        raw.check_device(self, "the tensor to download")?;
        check_type::<F>(tensor.format(), tile_rows::<F>())?;
        check_values::<F>(tensor.format(), "call `download_as` or `into_type` with that format in place of `Any`")?;
        let pages = raw.complete_pages()?;
        let len = raw.layout().element_count();
        let mut values = host::zeros(len, || format!("to download {}", raw.layout().request()))?;
        codec::decode(raw.layout(), &pages, bytemuck::cast_slice_mut(&mut values));
        Ok(values)
    }

    /// The pages of a tensor, as [`upload_bytes`](Self::upload_bytes) takes them. Fails if an element was never written.
    pub fn download_bytes<P: Page>(&self, tensor: &Tensor<P>) -> Result<Vec<u8>> {
        tensor.raw().check_device(self, "the tensor to download")?;
        tensor.raw().complete_pages()?;
        tensor.raw().bytes()
    }

    fn allocate_for_upload(&self, layout: Layout) -> Result<RawTensor> {
        let tensor = RawTensor::allocate(self, layout)?;
        let layout = tensor.layout();
        host::check_room(layout.page_count(), layout.page_bytes, || format!("to upload {}", layout.request()))?;
        Ok(tensor)
    }

    fn fill(&self, tensor: &RawTensor, mut pages: PageList) {
        if self.poison_padding() {
            pages = padding::refill(tensor.layout(), &pages, Padding::Poison);
        }
        tensor.replace_pages(pages);
    }

    fn layout_for<P: Page>(&self, format: DataFormat, shape: &[usize], placement: Placement) -> Result<Layout> {
        check_type::<P>(format, tile_rows::<P>())?;
        Layout::new(self.chip(), Request { shape, format, tile_rows: tile_rows::<P>(), placement })
    }
}

fn format_of<P: Page>(alternative: &str) -> Result<DataFormat> {
    match P::Format::DATA_FORMAT {
        Some(format) => Ok(format),
        None => refuse(
            Code::FormatMismatch,
            "`Any` does not say which format the new tensor has",
            format!("name a format such as `Bf16`, or pass a `DataFormat` to `{alternative}`"),
        ),
    }
}

/// Refuses to pass integers through the `f32` values of `Any`, which would round them.
fn check_values<P: Page>(format: DataFormat, fix: &str) -> Result<()> {
    if P::Format::DATA_FORMAT.is_none() && format.is_integer() {
        let message = format!("the values of an `Any` tensor are `f32`, which is not exact for {format} integers");
        return refuse(Code::FormatMismatch, message, format!("`{format:?}` has integer values: {fix}"));
    }
    Ok(())
}
