//! The time that transfers take on the two NoCs and in DRAM.
//!
//! # Algorithm
//!
//! The model follows no single flit. A transfer is cut into packets, and the whole course of each is settled when it is
//! submitted, from the load that earlier ones left on its route. Each link, each tile's port and each DRAM bank is a
//! `Channel` that remembers until when it is booked.
//!
//! A unicast packet moves as a worm. Its head enters each link once that is open, and while the head waits, its body
//! blocks the links behind. Writes have four virtual channels, and read responses and multicasts their own. Packets of one
//! channel queue, and those of different ones share the link.
//!
//! A multicast first reserves its whole tree, and then has that to
//! itself. `plane` does this for one NoC, and `network` adds the time of the RISC-V, the hops and the memory.
//!
//! A write from core to core is booked later than it is submitted if others want its route: `arbiter` decides whose
//! turn it is, and `core_writes` takes the write through that. A DRAM `bank` loses time when it has both reads and writes to do.
//!
//! # Invariants
//!
//! - The [`Times`] of a transfer never change once it is booked. A later transfer cannot delay an earlier one.
//! - Transfers are submitted in about the order of their start. The engine sees to that.
//! - On one NoC, a core's writes to one destination land in order, as do its reads from one source and its multicasts.
//! - Only time is decided here. No verdict and no byte depends on it.

mod arbiter;
mod bank;
mod channel;
mod core_writes;
mod network;
mod plane;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use {
    arbiter::Wake,
    channel::Usage,
    core_writes::Progress,
    network::Network,
    transfer::{Cycle, Endpoint, Times, Transfer, TransferKind},
};

/// How many of `unit`, which is a power of two, hold `amount`. The host would be slow to divide, for every packet.
#[inline(always)]
fn units(amount: u32, unit: u32) -> u32 {
    debug_assert!(unit.is_power_of_two());
    (amount + unit - 1) >> unit.trailing_zeros()
}
