//! What is left to do once no event is: the checks that need the whole run, and its profile.

mod buffers;
mod deadlock;
mod fabric;
mod outputs;
mod profile;

use tt_kernel_ir::Code;

pub(super) use self::profile::profile;
use super::setup::Setup;
use super::state::{Faults, Task, TaskStatus, World};
use crate::error::{Error, Result};

/// More errors than this at once only hide the first.
const MAX_REPORTED: usize = 4;

/// Fails with the mistakes of a run. What cannot be decided is left in `faults`.
pub(super) fn check<'p>(setup: &Setup<'p>, world: &World<'p>, tasks: &[Task<'p>], faults: &mut Faults) -> Result<()> {
    match (check_in_order(setup, world, tasks, faults), faults.approximation.take()) {
        // The access may not really reach the bytes that it was taken to.
        (Err(error), Some(unchecked)) if is_about_bytes(error.code()) => {
            faults.undecided = Some(unchecked);
            faults.is_blind = true;
            Ok(())
        }
        (result, _) => result,
    }
}

fn is_about_bytes(code: Code) -> bool {
    use Code::*;
    matches!(code, DataRace | ReadInFlight | SourceInFlight | Unwritten | PaddingDependence)
}

/// Each check may take for granted that the earlier ones have passed.
fn check_in_order<'p>(setup: &Setup<'p>, world: &World<'p>, tasks: &[Task<'p>], faults: &mut Faults) -> Result<()> {
    check_faults(setup, faults).map_err(|error| deadlock::lead_with_missed_value(setup, world, tasks, error))?;
    if tasks.iter().any(|task| task.status == TaskStatus::Undecided) {
        return Ok(());
    }
    fabric::check_routers(&world.shared)?;
    deadlock::check(setup, world, tasks)?;
    buffers::check_remote_writes(setup, &world.cores)?;
    buffers::check_consumed(setup, &world.cores)?;
    // A write to an unknown page may have been to any.
    if faults.undecided.is_none() {
        outputs::check_written(setup, &world.shared.tensors)?;
    }
    fabric::check_received(setup, &world.shared, tasks)?;
    // It may also have replaced the garbage.
    if !faults.is_blind && setup.start.checks_memory {
        outputs::check_garbage(setup, &world.shared.tensors, faults)?;
    }
    Ok(())
}

/// Fails with the mistakes that were found on the way, if any. Cores that made the same one are grouped.
fn check_faults(setup: &Setup<'_>, faults: &Faults) -> Result<()> {
    // A read that came too early finds nothing written, which is the race again.
    let has_raced = faults.found.iter().any(|fault| fault.error.code == Code::DataRace);
    let mut found: Vec<_> =
        faults.found.iter().filter(|fault| !has_raced || fault.error.code != Code::Unwritten).collect();
    // Races come first: they can cause the rest.
    found.sort_by_key(|fault| (fault.error.code != Code::SemaphoreRace, fault.error.code != Code::DataRace));
    let mut errors = found.into_iter().map(|fault| {
        let mut error = fault.error.clone();
        let others = std::mem::take(&mut error.labels);
        let mut error = setup.label_threads(error, &fault.threads, fault.loc, "");
        error.labels.extend(others);
        error.notes.extend(setup.arguments_note(fault.threads[0]));
        error
    });
    errors.next().map_or(Ok(()), |first| Err(Error::from(first).and(errors.take(MAX_REPORTED - 1))))
}
