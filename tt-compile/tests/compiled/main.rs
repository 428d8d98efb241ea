//! Compiled models: running them, their files, their packages, and the command `ttc`.

mod boards;
#[cfg(feature = "command")]
mod command;
mod files;
mod fuzz;
#[path = "errors/integer_range.rs"]
mod integer_range;
#[path = "errors/integer_range.right.rs"]
mod integer_range_twin;
mod kept;
mod models;
mod packages;
mod running;
mod stored;
