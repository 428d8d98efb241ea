//! Tensors and operations for Tenstorrent chips: the counterpart of TT-NN.
//!
//! Every operation is a `tt-kernel` program that runs on the modeled chip, with its arithmetic, its checks and its
//! predicted time. Open a [`Context`], put [`Tensor`]s on it, and call their methods.
//!
//! ```
//! use tt_ops::{Activation, Board, Context, DataFormat::Bf16, Tensor};
//!
//! let context = Context::open(Board::N150)?;
//! let x = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0], [2, 2], Bf16)?;
//! let weight = Tensor::from_slice(&context, &[1.0, 1.0, 1.0, -1.0], [2, 2], Bf16)?;
//!
//! let y = (x.linear(&weight, None, Some(Activation::Relu))? + &x)?;
//! assert_eq!(y.to_vec::<f32>()?, [4.0, 2.0, 10.0, 4.0]);
//! println!("{}", context.take_profile());
//! # Ok::<(), tt_ops::Error>(())
//! ```
//!
//! Arithmetic takes `bf16`, `f32`, `bfp8` and `bfp4` in any layout and placement, accumulates in 32 bits, and gives
//! tiles. Operations that only move elements take every format and keep the layout. Convolutions, pools and
//! [`embedding`](Tensor::embedding) are the exceptions: they give rows. A result with the shape of its first operand is
//! placed like it; any other is interleaved in the same memory. If L1 has no room for it, it goes to DRAM.

mod activation;
mod attention;
mod binary;
mod cache;
mod channel_norm;
mod context;
mod conv;
mod convert;
mod elementwise;
mod embedding;
mod error;
mod few_rows;
mod files;
mod glu;
mod helpers;
mod host;
mod indexing;
mod linear;
mod matmul;
mod mesh;
mod movement;
mod multicast;
mod nan;
mod operators;
mod plan;
mod profile;
mod programs;
mod rank;
mod reduce;
mod resample;
mod room;
mod rotary;
mod rows;
mod share;
mod shared;
mod storage;
mod summation;
mod tensor;
pub mod tile;
mod unary;
mod view;
mod window;

pub use activation::Activation;
pub use attention::Attention;
pub use binary::Binary;
pub use cache::{KvCache, Positions};
pub use context::{Context, Precision};
pub use conv::{Conv1d, Conv2d};
pub use files::SafeTensors;
pub use host::Element;
pub use linear::Linear;
pub use matmul::Matmul;
pub use mesh::{Collective, Distribution, Mesh, MeshTensor};
pub use movement::Pad;
pub use plan::{Plan, RankedPlan, Sharing};
pub use profile::{LabelGuard, LaunchTime, OperationTime, Profile};
pub use rank::Sampling;
pub use resample::{Interpolation, Pool2d};
pub use rotary::Rotation;
pub use storage::{Layout, Storage};
pub use tensor::Tensor;
#[doc(no_inline)]
pub use tt_kernel::{Fidelity, Launch};
#[doc(no_inline)]
pub use tt_runtime::{Any, Bottleneck, Cluster, Core, Device, Diagnostic, Report, Roofline, Row, ShardScheme};
#[doc(no_inline)]
pub use tt_runtime::{Board, Code, Cores, DataFormat, DramSharding, Error, Orientation, Placement, Result, Sharding};
#[doc(no_inline)]
pub use tt_runtime::{ChipCoord, MeshAxis, Topology};
pub use unary::Unary;
#[doc(no_inline)]
pub use {ndarray, tt_runtime};

/// For `tt-compile`. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::files::npy::{NpyArray, NpyValues, read_npy, write_npy};
}
