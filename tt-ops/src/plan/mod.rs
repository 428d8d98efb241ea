//! Planning: the search that tile programs and matmuls share, and the plans of a matmul.

mod cache;
pub(crate) mod costs;
mod estimate;
mod mapping;
mod matmul;
pub(crate) mod search;
pub(crate) mod sizes;

pub(crate) use cache::{Cache, Rankings, l1_budget};
pub(crate) use mapping::Problem;
pub use mapping::{Plan, Sharing};
pub(crate) use matmul::rank;
pub use search::RankedPlan;
