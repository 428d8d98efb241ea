//! Tile programs: say what happens to blocks of tiles, and leave the dataflow to the planner.
//!
//! A program has [axes](Axis), loads blocks along them, computes, and stores blocks. It names no core, buffer or block
//! size. The planner chooses those, and what is multicast, hoisted and split, and the kernels are made for that plan.
//!
//! ```
//! use tt_ops::tile::{Axis, Reduction, TileBuilder};
//! use tt_ops::{Board, Context, DataFormat::Bf16, Tensor, Unary};
//!
//! let (i, j, k) = (Axis::parallel("i", 64), Axis::parallel("j", 96), Axis::sequential("k", 128));
//! let p = TileBuilder::new("layer");
//! let product = p.load("a", Bf16, [i, k]).matmul(p.load("b", Bf16, [k, j])).total(Reduction::Sum);
//! p.store("y", Bf16, [i, j], (product - 60.0).unary(Unary::Square));
//! let layer = p.build()?;
//!
//! let context = Context::open(Board::N150)?;
//! let a = Tensor::from_slice(&context, &[0.5; 64 * 128], [64, 128], Bf16)?;
//! let b = Tensor::from_slice(&context, &[1.0; 128 * 96], [128, 96], Bf16)?;
//! assert_eq!(layer.on(&context, &[&a, &b]).run()?[0].to_vec::<f32>()?, [16.0; 64 * 96]);
//! # Ok::<(), tt_ops::Error>(())
//! ```

mod axis;
mod builder;
mod definition;
mod geometry;
mod kernels;
mod launch;
mod plan;
mod planner;
mod slots;
mod split;
mod stages;

use std::fmt;
use std::sync::Arc;

use tt_runtime::{Code, Result};

pub use self::axis::{Axis, IndexMap};
pub use self::builder::{Block, Carry, TileBuilder};
use self::definition::Definition;
pub use self::definition::Reduction;
use self::geometry::Analysis;
pub(crate) use self::launch::PlanKey;
pub use self::launch::TileLaunch;
pub use self::plan::TilePlan;
use self::stages::Arithmetic;
use crate::error::error;
use crate::{Context, Tensor};

/// The buffers of a Wormhole's core. A Blackhole has more.
const MAX_BUFFERS: usize = 32;

/// What a [`TileBuilder`] has recorded. It is cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TileProgram(Arc<Definition>);

impl TileProgram {
    fn new(definition: Definition) -> Result<Self> {
        let analysis = Analysis::new(definition, Arithmetic { is_stepwise: true, keeps_nan: true });
        let (name, buffers) = (&analysis.definition.name, analysis.buffer_count());
        if buffers > MAX_BUFFERS {
            let message = format!("the tile program `{name}` needs {buffers} buffers, and a core has {MAX_BUFFERS}");
            let help =
                "each tensor takes one, and so does each block that is used twice or broadcast; make two programs";
            return Err(error(Code::Declaration, message, help));
        }
        if analysis.lens().into_iter().map(u128::from).product::<u128>() > i32::MAX as u128 {
            let message = format!("the tile program `{name}` has over 2^31 blocks");
            return Err(error(Code::Shape, message, "work on the data in parts"));
        }
        Ok(Self(Arc::new(analysis.definition)))
    }

    /// Starts a launch, with a tensor for each load, in order.
    pub fn on<'a>(&'a self, context: &'a Context, inputs: &[&'a Tensor]) -> TileLaunch<'a> {
        TileLaunch::new(self, context, inputs)
    }
}

impl fmt::Debug for TileProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TileProgram({})", self.0.name)
    }
}
