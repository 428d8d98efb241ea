//! A tensor's bits under another format.

use tt_kernel::Page;
use tt_kernel_ir::{Code, DataFormat};

use crate::error::{Result, refuse};
use crate::tensor::typed::{Tensor, check_type, tile_rows};

impl<P: Page> Tensor<P> {
    /// The same memory as elements of another format of the same size, for `tt-ops`. A launch that writes one of the
    /// two may not take the other.
    #[doc(hidden)]
    pub fn share_bits_as(&self, format: DataFormat) -> Result<Self> {
        check_type::<P>(format, tile_rows::<P>())?;
        if format.element_bytes().is_none() || format.element_bytes() != self.format().element_bytes() {
            let message = format!("the elements of {} and {format} do not have one size", self.format());
            return refuse(Code::FormatMismatch, message, "convert the values instead");
        }
        let mut shared = self.raw().share();
        shared.layout.format = format;
        Ok(Self::from_raw(shared))
    }
}
