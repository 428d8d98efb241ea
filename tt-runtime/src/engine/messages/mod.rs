//! Puts what the jobs find into words. It reads only the launch, so any job's finding can be worded at any time.

mod garbage;
mod names;
mod races;
mod sharing;
mod transfers;

pub(super) use garbage::{arithmetic, garbage, unwritten_element, unwritten_page};
pub(super) use races::{data_race, in_flight, semaphore_race};
pub(super) use sharing::{ends_apart, live_overlap};
pub(super) use transfers::{mismatch, wrong_cursor};
pub(super) use tt_kernel_order::wording::verb;
