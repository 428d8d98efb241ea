//! Runs a placed launch: a discrete-event simulation in which each kernel on each core is a resumable task.
//!
//! A task runs until it blocks, or until it needs the NoC or a semaphore while some other event is earlier. One that
//! makes a mistake stops, and the rest go on, so that cores that fail alike are reported together.

mod address;
mod arithmetic;
mod attempts;
mod compute;
mod connection;
mod cursor;
mod deadlock;
mod element;
mod ends;
mod exit;
mod fabric;
mod factors;
mod faults;
mod garbage;
mod operands;
mod packing;
mod pipeline;
mod port;
mod profile;
mod progress;
mod races;
mod ring;
mod semaphore;
mod state;
mod stated;
mod timing;
mod transfer;
mod turn;

use tt_kernel_ir::Code;

pub(crate) use self::attempts::run;
pub(crate) use self::state::Start;
use self::state::{Event, State, Task, Unchecked, World};
pub(crate) use self::stated::verify;
use self::turn::Turn;
use crate::error::Result;
use crate::launch::Placed;
use crate::math::MathPool;
use crate::memory::PageList;
use crate::order::{ComputeSync, LaterSignals};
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
    /// How compute's threads had to wait for each other.
    pub sync: ComputeSync,
    /// The rounds of loops that it took.
    pub steps: u64,
}

fn simulate(placed: &Placed<'_>, start: Start<'_>, later: Vec<LaterSignals>) -> Result<(Outcome, Vec<LaterSignals>)> {
    std::thread::scope(|scope| {
        let math = MathPool::new(scope, placed.settings.threads);
        let mut world = World::new(placed, start, math, later);
        let mut tasks: Vec<Option<Task<'_>>> =
            (0..world.threads.len() as u32).map(|thread| Task::new(&world, thread)).collect();
        for task in tasks.iter().flatten() {
            let time = world.start_of(task.kernel.chip) + world.events.jitter();
            world.events.push(time, Event::Resume(task.thread));
        }
        while let Some(event) = world.events.pop().filter(|_| !world.faults.is_fatal()) {
            match event {
                Event::Resume(thread) => {
                    if let Some(task) = &mut tasks[thread as usize] {
                        Turn::new(task, &mut world).run();
                    }
                }
                Event::Signal(semaphore, change) => world.change_semaphore(semaphore, change),
                Event::Router(router) => world.wake_router(router),
                Event::Send(parcel) => world.send_parcel(parcel),
                Event::Deliver(parcel, target) => world.deliver_parcel(parcel, target),
            }
        }
        #[expect(clippy::filter_map_identity, reason = "unlike `flatten`, it collects in place")]
        let tasks: Vec<_> = tasks.into_iter().filter_map(|task| task).collect();
        match (check_end(&mut world, &tasks), world.faults.approximation.take()) {
            // The access may not really reach the bytes that it was taken to.
            (Err(error), Some(unchecked)) if is_about_bytes(error.code()) => {
                world.faults.undecided = Some(unchecked);
                world.faults.is_blind = true;
            }
            (result, _) => result?,
        }
        world.math.start_all();
        let outcome = Outcome {
            report: Report::new(profile::collect(&mut world, &tasks), world.printed),
            tensors: world.memory.into_tensors(),
            undecided: world.faults.undecided,
            is_blind: world.faults.is_blind,
            sync: start.sync,
            steps: placed.settings.step_limit - world.steps_left,
        };
        if let Some(finding) = world.math.finish() {
            return Err(arithmetic::explain(placed, &world.threads, finding).into());
        }
        Ok((outcome, world.semaphores.into_iter().map(|semaphore| semaphore.signals.into_later_signals()).collect()))
    })
}

fn check_end(world: &mut World<'_>, tasks: &[Task<'_>]) -> Result<()> {
    world.check_faults().map_err(|error| deadlock::lead_with_missed_value(world, tasks, error))?;
    if tasks.iter().any(|task| task.state == State::Undecided) {
        return Ok(());
    }
    world.check_routers()?;
    deadlock::check(world, tasks)?;
    world.check_remote_writes()?;
    exit::check(world)?;
    world.check_received(tasks)?;
    // A write to an unknown page may have replaced the garbage.
    if world.faults.is_blind || !world.start.checks_memory { Ok(()) } else { world.check_garbage() }
}

fn is_about_bytes(code: Code) -> bool {
    use Code::*;
    matches!(code, DataRace | ReadInFlight | SourceInFlight | Unwritten | PaddingDependence)
}
