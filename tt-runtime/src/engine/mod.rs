//! Runs a placed launch: a discrete-event simulation in which each kernel on each core is a resumable task.
//!
//! A task runs until it blocks, or until it needs the NoC or a semaphore while some other event is earlier. One that
//! makes a mistake stops, and the rest go on, so that cores that fail alike are reported together.

mod address;
mod compute;
mod connection;
mod deadlock;
mod element;
mod ends;
mod exit;
mod fabric;
mod faults;
mod operands;
mod pipeline;
mod port;
mod profile;
mod progress;
mod races;
mod ring;
mod semaphore;
mod state;
mod timing;
mod transfer;
mod turn;

use tt_kernel_ir::Diagnostic;

pub(crate) use self::state::Start;
use self::state::{Event, State, Task, World};
use self::turn::Turn;
use crate::error::Result;
use crate::launch::Placed;
use crate::math::MathPool;
use crate::memory::PageList;
use crate::order::Foresight;
use crate::report::Report;

/// How a run ended, if it found no mistake.
pub(crate) struct Outcome {
    pub report: Report,
    /// The new contents of each tensor that the launch may write.
    pub tensors: Vec<Option<PageList>>,
    /// The first thing that could not be checked for lack of data.
    pub undecided: Option<Diagnostic>,
}

/// Runs a launch. It changes nothing outside itself.
pub(crate) fn run(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let (outcome, foresight) = simulate(placed, start, Vec::new())?;
    if foresight.iter().any(|semaphore| !semaphore.is_empty()) {
        simulate(placed, Start { echo: false, ..start }, foresight)?;
    }
    Ok(outcome)
}

fn simulate(placed: &Placed<'_>, start: Start<'_>, foresight: Vec<Foresight>) -> Result<(Outcome, Vec<Foresight>)> {
    std::thread::scope(|scope| {
        let math = MathPool::new(scope, placed.settings.threads);
        let mut world = World::new(placed, start, math, foresight);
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
        world.check_faults().map_err(|error| deadlock::lead_with_missed_value(&world, &tasks, error))?;
        if tasks.iter().all(|task| task.state != State::Undecided) {
            world.check_routers()?;
            deadlock::check(&world, &tasks)?;
            exit::check(&world)?;
            world.check_received(&tasks)?;
        }
        world.math.finish();
        let report = Report::new(profile::collect(&mut world, &tasks), world.printed);
        let outcome = Outcome { report, tensors: world.memory.into_tensors(), undecided: world.faults.undecided };
        Ok((outcome, world.semaphores.into_iter().map(|semaphore| semaphore.signals.into_foresight()).collect()))
    })
}
