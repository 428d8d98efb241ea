//! Tile math, off the engine's thread.
//!
//! The engine never needs a tile's values unless a kernel loads one, so it only records what each compute kernel does,
//! as [`Step`]s over immutable pages. Any thread can then run them, and the bytes cannot depend on which does.

mod check;
mod live;
mod pool;
mod step;
mod worker;

pub(crate) use check::{Check, Finding, Subject};
pub(crate) use live::{LivePage, LiveStep, Named};
pub(crate) use pool::{MathPool, threads};
pub(crate) use step::{Formatted, Operands, RoutineCall, SavedDst, Step};
pub(crate) use worker::{Pages, Worker};
