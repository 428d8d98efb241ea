//! When a launch is simulated more than once.
//!
//! The first attempt takes the cheapest view, and most launches need no other. Three things call for another:
//!
//! - A race, if compute's threads ran free. They are then made to wait for each other, as little as will do.
//! - Garbage that reached an output, or may have. The factors on its way are then computed.
//! - A wait that passed before all the signals that bear on it were sent. It is then judged with all of them.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::Role;

use super::state::Start;
use super::{Outcome, simulate};
use crate::error::{Error, Result};
use crate::launch::Placed;
use crate::order::ComputeSync;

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

/// Whether more order between threads could mend a mistake.
fn lacks_order(error: &Error) -> bool {
    use Code::*;
    let codes = [DataRace, SemaphoreRace, SharedChannel, EarlyWrite, ExitInFlight, RemoteCursor];
    error.diagnostics().iter().any(|diagnostic| codes.contains(&diagnostic.code))
}

fn with_factors(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let first = with_foresight(placed, start);
    let has_met_garbage = match &first {
        Ok(outcome) => outcome.undecided.is_some(),
        Err(error) => matches!(error.code(), Code::PaddingDependence | Code::Unwritten),
    };
    if !start.has_data || !has_met_garbage {
        return first;
    }
    let outcome = with_foresight(placed, Start { computes_factors: true, ..start })?;
    match outcome.undecided {
        Some(doubt) => Err(doubt.reason.into()),
        None => Ok(outcome),
    }
}

fn with_foresight(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let (outcome, foresight) = simulate(placed, start, Vec::new())?;
    if foresight.iter().all(|semaphore| semaphore.is_empty()) {
        return Ok(outcome);
    }
    drop(outcome);
    Ok(simulate(placed, start, foresight)?.0)
}
