//! Runs a placed launch, as a discrete-event simulation in which each kernel on each core is a resumable task.
//!
//! # Algorithm
//!
//! The event queue resumes one task at a time. The task runs its scalar code up to its next *effect*, such as a read or
//! a push, and [`dispatch`] hands that to a function in [`effects`]. A task goes on until it blocks, or until it needs
//! the NoC or a semaphore while some other event is earlier. One that makes a mistake stops, and the rest go on, so that
//! cores that fail alike are reported together. When no event is left, [`end`] checks what must hold at the end.
//!
//! An effect finds its memory with [`address`], and then asks each of four jobs in turn:
//!
//! | Job | Question | Its state |
//! |---|---|---|
//! | [`protocol`] | May the kernel do this now, or must it wait? | cursors, semaphore values, transfers in flight |
//! | [`order`](crate::order) | What is sure to have happened before it? | vector clocks, the last accesses to each page |
//! | [`timing`] | When does it happen? | the clock of each unit, the times of transfers |
//! | [`data`] | Which bytes, and which garbage, does it move? | pages, their garbage, the steps of tile math |
//!
//! # Invariants
//!
//! - No job names the state of another. Only an effect carries a result from one to the next.
//! - An effect in [`effects::on_core`] gets its task and its own core. It cannot reach another core, the NoC or the
//!   event queue. Only one in [`effects::shared`] gets those.
//! - An effect that yields or blocks has at most noted what it waits for, and is tried again from its start.
//! - No verdict depends on the schedule. A race is found from clocks, whichever access came first in this run.
//! - A run changes nothing outside itself, so it can be repeated ([`attempts`]), and one that fails changes no tensor.
//! - The same launch gives the same events in the same order, with any number of host threads.

mod address;
mod attempts;
mod data;
mod dispatch;
mod effects;
mod end;
mod events;
mod halt;
mod messages;
mod progress;
mod protocol;
mod setup;
mod skipped;
mod state;
mod timing;
mod turn;
mod verify;

pub(crate) use self::attempts::run;
use self::effects::shared::{fabric, semaphore, transfer, turns};
use self::events::Event;
use self::setup::Setup;
pub(crate) use self::setup::Start;
pub use self::skipped::SkippedChecks;
use self::state::{HostState, Task, Unchecked, World};
use self::turn::Turn;
pub(crate) use self::verify::{verify, verify_in_place};
use crate::error::Result;
use crate::launch::Placed;
use crate::math::MathPool;
use crate::memory::PageList;
use crate::order::{ComputeSync, LaterSignals};
use crate::replay::Recording;
use crate::report::Report;

/// How a run ended, if it found no mistake.
pub(crate) struct Outcome {
    pub report: Report,
    /// The new contents of each tensor that the launch may write.
    pub tensors: Vec<Option<PageList>>,
    /// The first thing that could not be checked for lack of data.
    pub undecided: Option<Unchecked>,
    /// Whether that hid any access to memory from the search for races.
    pub is_blind: bool,
    /// What only a run with data can check.
    pub skipped: SkippedChecks,
    /// How compute's threads had to wait for each other.
    pub sync: ComputeSync,
    /// The rounds of loops that it took.
    pub steps: u64,
    /// What it did to bytes, if that was asked for.
    pub recording: Recording,
}

impl Outcome {
    /// That of a later launch that is like this one, and leaves `tensors`.
    pub fn repeated(&self, tensors: Vec<Option<PageList>>) -> Self {
        let report = self.report.repeated();
        Self { report, tensors, undecided: self.undecided.clone(), recording: Recording::default(), ..*self }
    }
}

/// Runs a launch once. `later` is what an earlier run found for each semaphore, and the result has the same.
fn simulate(placed: &Placed<'_>, start: Start<'_>, later: Vec<LaterSignals>) -> Result<(Outcome, Vec<LaterSignals>)> {
    std::thread::scope(|scope| {
        let setup = Setup::new(placed, start);
        let mut host = HostState::new(&setup, MathPool::new(scope, placed.settings.threads));
        let mut world = World::new(&setup, later);
        let tasks = run_tasks(&setup, &mut world, &mut host);
        end::check(&setup, &world, &tasks, &mut host.faults)?;

        host.math.pool.start_all();
        let profile = end::profile(&setup, &world, &tasks, &mut host.recorder);
        let (tensors, later) = world.into_results(&mut host.math.recording);
        if let Some(finding) = host.math.pool.finish() {
            return Err(messages::arithmetic(&setup, finding).into());
        }
        let outcome = Outcome {
            report: Report::new(profile, host.printed),
            tensors,
            undecided: host.faults.undecided,
            is_blind: host.faults.is_blind,
            skipped: host.math.skipped,
            sync: start.sync,
            steps: placed.settings.step_limit - host.steps_left,
            recording: host.math.recording,
        };
        Ok((outcome, later))
    })
}

/// Handles events until none is left. Returns the tasks as they ended, in the order of their threads.
fn run_tasks<'p>(setup: &Setup<'p>, world: &mut World<'p>, host: &mut HostState<'p>) -> Vec<Task<'p>> {
    let mut tasks: Vec<_> = setup.threads().map(|thread| Task::new(setup, thread)).collect();
    for task in tasks.iter().flatten() {
        let time = setup.start_of(task.kernel.chip) + world.shared.events.jitter();
        world.shared.events.push(time, Event::Resume(task.thread));
    }
    while let Some(event) = world.shared.events.pop().filter(|_| !host.faults.is_fatal()) {
        match event {
            Event::Resume(thread) => {
                let task = tasks[thread].as_mut().expect("only a thread with a kernel is resumed");
                dispatch::resume(&mut Turn::new(setup, task, host), world);
            }
            Event::Signal(semaphore, change) => semaphore::land(world, semaphore, change),
            Event::Network(chip, wake) => turns::wake(&mut world.shared, &mut tasks, chip, wake),
            Event::Router(router) => fabric::wake_router(&mut world.shared, router),
            Event::Send(parcel) => transfer::send_parcel(world, parcel),
            Event::Deliver(parcel, target) => transfer::deliver_parcel(world, &mut host.math, parcel, target),
        }
    }
    #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
    tasks.into_iter().filter_map(|task| task).collect()
}
