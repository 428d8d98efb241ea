//! The idioms of production kernels are ordinary code, and give the right values. Bad launches give errors.

mod bad_launches;
mod budget;
mod common;
mod compute;
mod memory;
mod multicast;
mod parameters;
mod placement;
mod shapes;
mod shared_memory;
mod sharing;
mod short_tiles;
mod structs;
mod transfers;
mod windows;
