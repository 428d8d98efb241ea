//! A case, read and checked.

use tt_kernel::{DataFormat, Fidelity};
use tt_kernel_ir::TileOp;

use crate::conformance::step::Step;

/// The tiles in an input.
pub const INPUT_TILES: u32 = 4;

/// What to compute, and what should come of it.
pub struct Case {
    pub name: String,
    /// Its file and line.
    pub origin: String,
    pub a: Input,
    /// The same as `a` where the operation has one operand.
    pub b: Input,
    pub out: DataFormat,
    pub tiles: u32,
    pub fidelity: Fidelity,
    pub wide_dst: bool,
    pub bfp8_precise: bool,
    pub work: Work,
    pub reference: Reference,
}

/// Whole tiles in device byte order.
#[derive(Clone)]
pub struct Input {
    pub format: DataFormat,
    pub bytes: Vec<u8>,
}

/// What the compute kernel does.
pub enum Work {
    /// Runs the steps for each output tile. A fifth tile accumulates the first two, in DST or else in L1.
    Steps {
        steps: Vec<Step>,
        packing: Packing,
        accumulate_in_l1: bool,
    },
    MatmulBlock {
        transposed: bool,
    },
    Tilize,
    Untilize,
}

/// How slot 0 reaches its page.
#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Packing {
    Plain,
    Relu,
    /// Added to slot 1, which is packed first.
    Add,
}

/// What the output is compared with.
pub enum Reference {
    Bytes(Vec<u8>),
    Digest(u64),
    /// A software approximation, with its output if that was kept.
    Approximation(TileOp, Option<Vec<u8>>),
}
