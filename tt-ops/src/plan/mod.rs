//! The plans of a matmul: what they are, how long they take, and which is best.

mod cache;
pub(crate) mod costs;
mod estimate;
mod mapping;
mod planner;

pub(crate) use cache::{Rankings, l1_budget};
pub(crate) use mapping::Problem;
pub use mapping::{Plan, Sharing};
pub use planner::RankedPlan;
pub(crate) use planner::rank;
