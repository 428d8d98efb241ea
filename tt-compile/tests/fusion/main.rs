//! Fusion, recognition and residency, against the same graphs unfused and in `f64`.

mod extremes;
mod harness;
mod patterns;
mod random;
