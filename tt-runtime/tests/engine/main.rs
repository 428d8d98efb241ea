//! Levels 4 and 5. Each wrong program stands beside a right twin, and no schedule changes a verdict.
//! Also the predicted time, and its report.

mod addresses;
mod bytes;
mod channels;
mod counting;
mod deadlocks;
mod determinism;
mod edges;
mod endings;
mod endless;
mod garbage;
mod hosts;
mod memory;
mod ordering;
mod padding;
mod printing;
mod profiles;
mod races;
mod relaunches;
mod repeats;
mod routes;
mod semaphore_values;
mod shards;
mod stated;
mod stateful;
mod threads;
mod timing;
mod vectors;
mod verdicts;
mod welford;
mod within_dst;

#[path = "../support/judge.rs"]
mod judge;
mod snapshot;
