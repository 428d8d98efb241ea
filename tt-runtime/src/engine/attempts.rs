//! When a launch is simulated more than once.
//!
//! The first attempt takes the cheapest view, and most launches need no other. Three things call for another:
//!
//! - A race, if compute's threads ran free. They are then made to wait for each other, as little as will do.
//! - Garbage that reached an output, or may have. The factors on its way are then computed.
//! - A wait that passed before all the signals that bear on it were sent. It is then judged with all of them.

use tt_kernel_ir::ir::Role;
use tt_kernel_ir::{Code, Diagnostic};

use super::{Outcome, Start, simulate};
use crate::error::{Error, Result};
use crate::launch::Placed;
use crate::order::ComputeSync;

/// How often a launch is simulated again for the sake of later signals.
const MAX_REPEATS: u32 = 64;
/// What was proved too much can fade by as little as one handshake a run. After this many, it is dropped at once.
const EXACT_REPEATS: u32 = 8;

/// Runs a launch. It changes nothing outside itself.
pub(crate) fn run(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let first = with_factors(placed, start);
    let has_compute = placed.kernels.iter().any(|kernel| kernel.kernel().role == Role::Compute);
    if start.sync == ComputeSync::Both || !has_compute || !first.as_ref().is_err_and(lacks_order) {
        return first;
    }
    let both = with_factors(placed, Start { sync: ComputeSync::Both, ..start })?;
    if start.sync == ComputeSync::Forward {
        return Ok(both);
    }
    Ok(with_factors(placed, Start { sync: ComputeSync::Forward, ..start }).unwrap_or(both))
}

/// Whether more order between threads could remove a mistake.
fn lacks_order(error: &Error) -> bool {
    use Code::*;
    let codes = [DataRace, SemaphoreRace, SharedChannel, EarlyWrite, ExitInFlight, RemoteCursor];
    error.diagnostics().iter().any(|diagnostic| codes.contains(&diagnostic.code))
}

fn with_factors(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let first = with_later_signals(placed, start);
    let has_met_garbage = match &first {
        Ok(outcome) => outcome.undecided.is_some(),
        Err(error) => matches!(error.code(), Code::PaddingDependence | Code::Unwritten),
    };
    if !start.has_data || !has_met_garbage {
        return first;
    }
    let outcome = with_later_signals(placed, Start { computes_factors: true, recording_limit: None, ..start })?;
    match outcome.undecided {
        Some(unchecked) => Err(unchecked.reason.into()),
        None => Ok(outcome),
    }
}

/// A wait that proves less makes its kernel's own signals prove less, so this repeats until nothing changes.
fn with_later_signals(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let mut given = Vec::new();
    for repeat in 0..MAX_REPEATS {
        let (outcome, found) = simulate(placed, start, given)?;
        if !found.iter().any(|signals| signals.are_new) {
            return Ok(outcome);
        }
        given = found;
        if repeat >= EXACT_REPEATS {
            for signals in &mut given {
                signals.keep_only_waits();
            }
        }
    }
    let reason = Diagnostic::new(Code::Undecided, "what the waits of this launch prove could not be settled")
        .note(format!("a chain of over {MAX_REPEATS} waits can each be passed by more than one sender"))
        .help("give each sender a semaphore of its own");
    Ok(Outcome { undecided: Some(reason.into()), is_blind: true, ..simulate(placed, start, given)?.0 })
}
