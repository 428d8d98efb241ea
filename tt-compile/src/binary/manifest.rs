//! All of a compiled model but its weights. It is stored as JSON, so the names of these fields are the format.
//!
//! A field that is added needs a default, and none may be renamed. Tensors, calls and programs are named by their
//! positions. `executable::uses` checks that those exist.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tt_runtime::__private::TensorSpec;
use tt_runtime::{Code, Core, Fidelity};

use super::programs::StoredProgram;
use super::words;
use crate::Type;
use crate::descriptor::Descriptor;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    /// The board that it was planned for.
    pub board: Descriptor,
    pub inputs: Vec<Input>,
    pub fixed_inputs: Vec<FixedInput>,
    pub outputs: Vec<Output>,
    /// The graph after the passes, as text.
    pub graph: String,
    pub tensors: Vec<Allocation>,
    pub steps: Vec<Step>,
    pub calls: Vec<Call>,
    pub programs: Vec<StoredProgram>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Input {
    pub name: String,
    #[serde(rename = "type", with = "words")]
    pub ty: Type,
    /// An empty input has none.
    pub tensor: Option<usize>,
}

/// An input that decided a shape.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixedInput {
    pub name: String,
    #[serde(rename = "type", with = "words")]
    pub ty: Type,
    /// Where the weights hold its elements, each as an `i64` or an `f64`.
    pub bytes: Range<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Output {
    pub name: String,
    #[serde(rename = "type", with = "words")]
    pub ty: Type,
    /// A tensor, and how it is seen. An empty output has none.
    #[serde(with = "words")]
    pub view: Option<(usize, TensorSpec)>,
}

/// A tensor. It is allocated for its first launch, and freed after its last.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Allocation {
    #[serde(with = "words")]
    pub spec: TensorSpec,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub l1_address: Option<u64>,
    /// Where the weights hold its pages, if it starts with any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Range<usize>>,
}

/// A [`StepSummary`](crate::schedule::StepSummary) with its launches.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    pub name: String,
    pub origins: Vec<String>,
    pub nodes: Vec<String>,
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    pub launches: Vec<StepLaunch>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Failure {
    #[serde(with = "words")]
    pub code: Code,
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StepLaunch {
    pub call: usize,
    /// The tensor behind each of the call's views.
    pub tensors: Vec<usize>,
}

/// A launch without its tensors. The layers of a model make the same calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    /// What a profile calls it.
    pub operation: String,
    #[serde(with = "words")]
    pub views: Vec<TensorSpec>,
    pub groups: Vec<Group>,
    #[serde(with = "words")]
    pub fidelity: Fidelity,
    pub bfp8_precise: bool,
    pub refuse_non_finite: bool,
    pub allow_dst_fault: bool,
    /// The rounds of loops that it took to verify it.
    pub loop_rounds: u64,
}

/// A program on its cores.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Group {
    pub program: usize,
    #[serde(with = "words")]
    pub cores: Vec<Core>,
    pub arguments: Vec<(String, Argument)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Argument {
    Uniform(Vec<i128>),
    PerCore(Vec<Vec<i128>>),
    /// One of the call's views.
    View(usize),
    /// A buffer or a semaphore that the groups with this number for it share.
    Wire {
        number: u64,
        #[serde(with = "words")]
        name: String,
        depth: u32,
        width: Option<u32>,
    },
    Absent,
}
