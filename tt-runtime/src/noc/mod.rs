//! The time that transfers take on the two NoCs and in DRAM.
//!
//! A transfer's whole course is settled when it is submitted, from the load that earlier transfers left on its route.

mod channel;
mod network;
mod plane;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use {
    channel::Usage,
    network::Network,
    transfer::{Cycle, Endpoint, Times, Transfer, TransferKind},
};
