//! Runs tt-kernel programs on modeled Wormhole and Blackhole chips.
//!
//! Open a [`Device`] for a [`Board`], put [`Tensor`]s in its memory, and [`run`](Device::run) or
//! [`verify`](Device::verify) a launch; [`Report`] has an example. A [`Cluster`] is several chips.

mod backend;
mod chip;
mod cluster;
mod device;
mod engine;
mod error;
mod fabric;
mod garbage;
mod launch;
mod math;
mod memory;
mod noc;
mod profile;
mod replay;
mod report;
mod run;
mod save;
mod tensor;

use tt_kernel_order as order;

pub use chip::{Board, Chip, Noc0Coord, Noc1Coord, NocId, TranslatedCoord};
pub use cluster::Cluster;
pub use device::Device;
pub use error::{Error, Result};
pub use fabric::{ChipId, MeshAxis, RoutingTables, Topology};
pub use memory::{Bank, DramSharding, Orientation, Placement, Shard, ShardMap, ShardScheme, Sharding};
pub use profile::{Bottleneck, Roofline, TensorTraffic};
pub use report::{Printed, Report};
pub use run::Verdict;
pub use tensor::Tensor;
pub use tt_kernel::{Any, Bf16, Bfp4, Bfp8, F16, F32, Format, I32, Page, Row, Tile1, Tile8, Tile16, U8, U16, U32};
pub use tt_kernel::{BufferDef, CoreSet, Fidelity, Launch, PerCore, SemaphoreDef, TensorArg, split};
pub use tt_kernel_ir::{Arch, Code, Core, Cores, DataFormat, Diagnostic, Label, Location, PageShape, Span};
pub use tt_kernel_ir::{ChipCoord, Direction, MeshId};

/// What the exporter and the planner need. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::backend::Backend;
    pub use crate::chip::Rates;
    pub use crate::cluster::open_cluster_on_backends;
    pub use crate::device::{Seen, open_on_backend};
    pub use crate::engine::SkippedChecks;
    pub use crate::launch::{Binding, Instance, Placed, PlacedBuffer, PlacedKernel, PlacedOnCluster, PlacedTensor};
    pub use crate::launch::{BufferId, SemaphoreId, TensorId};
    pub use crate::order::ComputeSync;
    pub use crate::profile::{STYLE, Text};
    pub use crate::report::save as save_report;
    pub use crate::run::{predict_cycles, run_on_model, verify_counting_steps, verify_for_export, verify_with_skipped};
    pub use crate::save::save_file;
    pub use crate::tensor::{RawTensor, TensorSpec};
}
