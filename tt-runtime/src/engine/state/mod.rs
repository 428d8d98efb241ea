//! What a run keeps track of. The other modules of the engine act on it.

mod area;
mod cells;
mod clocks;
mod contents;
mod events;
mod fabric;
mod faults;
mod memory;
mod parcel;
mod port;
mod ring;
mod section;
mod semaphore;
mod start;
mod task;
mod timeline;
mod world;

pub(crate) use contents::{Contents, Element};
pub(crate) use events::Event;
pub(crate) use fabric::{Arrival, Cargo, Fabric};
pub(crate) use faults::Unchecked;
pub(crate) use memory::Run;
pub(crate) use parcel::Parcel;
pub(crate) use port::{Lane, Port, Traffic};
pub(crate) use ring::{Handover, Stray};
pub(crate) use section::Values;
pub(crate) use semaphore::Semaphore;
pub(crate) use start::{Start, StatedLoad};
pub(crate) use task::{State, Task, Wait};
pub(crate) use timeline::Pipeline;
pub(crate) use world::{Threads, World};
