//! What generated code and the other crates of this workspace need. It is not part of the API.

mod call;
mod data;
mod discard;
mod param;
mod place;
mod proof;

pub use call::{Call, CallSite, Callee, HelperCall, Twin, linked, not_a_constant, print, type_link};
pub use data::{Data, Layout, constant, layout};
pub use discard::{Discard, Fields, discard, fields, inspect, inspect_type, item};
pub use param::{ComputeParam, MovementParam, compute_param, movement_param};
pub use place::{Placer, plan};
pub use proof::*;
pub use tt_kernel_ir::ir::Role;
pub use tt_kernel_ir::lower::{
    ArgumentSource, BufferSource, FormulaSource, FunctionSource, KernelSource, ProgramSource,
};
pub use tt_kernel_ir::program::Limits;
pub use tt_kernel_ir::syntax::{Link, Linked};
pub use tt_kernel_ir::{Code, Product};

pub use crate::device::page::same_pages;
pub use crate::host::plan::{Argument, Group, Plan, Settings, Wire};
pub use crate::prelude as dsl;
pub use crate::{BufferDef, Core, CoreSet, Launch, PerCore, SemaphoreDef, TensorArg};
