//! Tensors on a device, and the calls that create and read them.

mod cluster;
mod host;
mod raw;
mod typed;

pub use raw::RawTensor;
pub use raw::planned::TensorSpec;
pub use typed::Tensor;
