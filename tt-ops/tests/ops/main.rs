//! Seeded property tests of every operation against `f64`.

mod attention;
mod checkpoints;
mod conv;
mod elementwise;
mod errors;
mod extremes;
mod files;
mod fuzz;
mod harness;
mod matmul;
mod movement;
mod precision;
mod rows;
mod special;
mod tensors;
