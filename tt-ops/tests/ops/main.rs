//! Seeded property tests of every operation against `f64`.

mod attention;
mod checkpoints;
mod conv;
mod decoder;
mod edges;
mod elementwise;
mod empty;
mod errors;
mod extremes;
mod files;
mod functions;
mod fuzz;
mod harness;
mod images;
mod indexing;
mod linear;
mod matmul;
mod movement;
mod precision;
mod profile;
mod rank;
mod reductions;
mod rows;
mod special;
mod tensors;
mod tile;
