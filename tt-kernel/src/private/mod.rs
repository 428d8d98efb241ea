//! What generated code and the other crates of this workspace need. It is not part of the API.

mod call;
mod data;
mod discard;
mod method;
mod param;
mod place;
mod proof;
mod shared;
mod site;

pub use crate::__not_a_device_item as not_a_device_item;
pub use call::*;
pub use data::{Data, DeviceType, Layout, constant, layout, own_type, slice_layout, variant_words};
pub use discard::{Discard, Fields, discard, dropping, fields, inspect_dropped, inspect_result, inspect_type, item};
pub use method::*;
pub use param::{ComputeParam, MovementParam, compute_param, movement_param};
pub(crate) use place::with_deep_stack;
pub use place::{Placer, plan, plan_mut};
pub use proof::*;
pub use shared::{Parameter, SharedKernel, constants};
pub use site::*;
pub use tt_kernel_check::{Checked as ProgramChecked, Coverage};
pub use tt_kernel_ir::ir::Role;
pub use tt_kernel_ir::ir::Shape;
pub use tt_kernel_ir::program::Limits;
pub use tt_kernel_ir::scalar::Word;
pub use tt_kernel_ir::syntax::{Link, Linked};
pub use tt_kernel_ir::{Code, OwnType, Product, Variant};
pub use tt_kernel_lower::{
    ArgumentSource, BufferSource, FormulaSource, FunctionSource, KernelSource, ParamType, ProgramSource,
};
pub use tt_kernel_macros::{resume, trait_impl};
pub use tt_vector::__private as vector;

pub use crate::device::page::same_pages;
pub use crate::host::plan::{Argument, Group, Plan, Settings, Wire};
pub use crate::prelude as dsl;
pub use crate::prelude::Fabric;
pub use crate::{BufferDef, Core, CoreSet, Cores, Launch, PerCore, SemaphoreDef, TensorArg};
