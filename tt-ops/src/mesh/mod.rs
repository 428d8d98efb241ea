//! Tensors that are spread over a mesh of chips, and the collectives that move them.

mod collective;
mod distribution;
mod gather;
mod lanes;
mod reduce;
mod system;
mod tensor;

pub use distribution::Distribution;
pub use lanes::Collective;
pub use system::Mesh;
pub use tensor::MeshTensor;
