//! Protocol: whether a kernel may do something now, must wait for it, or has made a mistake.
//!
//! This job counts pages, semaphore values and transfers. It knows no clock, no cycle and no byte of data. Where
//! another job needs something kept for each push or each stream, the type has a parameter for that, which it only
//! stores and hands back.

mod client;
mod command;
mod dst;
mod ends;

pub(super) use self::command::{Command, CommandBuffers};
pub(super) use client::Client;
pub(super) use dst::{Dst, check_block_heights, check_heights};
pub(super) use ends::{Mismatch, check_ends};
pub(super) use tt_kernel_order::{Counter, Destination, Ports, Ring, Traffic, Via, WrongCursor};
