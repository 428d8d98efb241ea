//! Effects that other cores can see. Each first lets earlier events happen, so that the NoC gets its transfers in order.

pub(in crate::engine) mod fabric;
pub(in crate::engine) mod port;
mod remote;
pub(in crate::engine) mod semaphore;
pub(in crate::engine) mod stateful;
mod traffic;
pub(in crate::engine) mod transfer;
pub(in crate::engine) mod turns;
