//! What the examples that use `tt-ops` share.

mod mesh;
#[cfg(feature = "embed")]
pub mod models;
mod profile;

pub use self::mesh::MeshOptions;
pub use self::profile::ProfileOutputs;
