//! Everything that a kernel may say means what it means in Rust.
//!
//! Most tests are differential: the same expressions are compiled by rustc and run as a kernel, on many inputs.

#![allow(clippy::all, reason = "the tests say things in roundabout ways on purpose")]

#[macro_use]
mod differential;

mod control;
mod data;
mod items;
mod messages;
mod numbers;
mod own_types;
