//! The engine: determinism, and the ordering that semaphores do and do not give.

mod determinism;
mod ordering;
