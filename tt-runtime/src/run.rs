//! Running and verifying launches.

use std::cell::Cell;
use std::fmt;

use tt_kernel::Launch;
use tt_kernel_ir::ir::Access;
use tt_kernel_ir::{Code, Diagnostic};

use crate::backend;
use crate::device::Device;
use crate::engine::{self, Outcome, SkippedChecks, Start};
use crate::error::{Error, Result};
use crate::launch::Placed;
use crate::memory::padding::{Padding, first_difference, refill};
use crate::memory::{PageList, RecycledPages};
use crate::order::ComputeSync;
use crate::replay;
use crate::report::Report;

/// What [`Device::verify`] found.
#[derive(Clone, Debug)]
#[must_use]
pub enum Verdict {
    /// Whatever its tensors hold, the launch ends, has no race, and gives outputs that depend on no garbage. The
    /// report has its predicted time.
    ///
    /// It says nothing of values: a run can still fail on its arithmetic, or on a load outside its stated range.
    Safe(Report),
    /// It has a mistake.
    Faulty(Error),
    /// No mistake was found, but the data that a kernel loads steer it, here.
    Undecided(Diagnostic),
}

impl Verdict {
    /// The report of a safe launch. An undecided one is an error here, with the code [`Code::Undecided`].
    pub fn into_result(self) -> Result<Report> {
        match self {
            Self::Safe(report) => Ok(report),
            Self::Faulty(error) => Err(error),
            Self::Undecided(reason) => Err(reason.into()),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Safe(report) => write!(f, "safe: {report}"),
            Self::Faulty(error) => error.fmt(f),
            Self::Undecided(reason) => f.write_str(&reason.to_string().replacen("error", "undecided", 1)),
        }
    }
}

impl Device {
    /// Runs a launch with the hardware's arithmetic, checking every access as it goes.
    ///
    /// A launch that fails changes no tensor, and the device stays usable. Launches from several threads take turns.
    pub fn run<'a>(&self, launch: impl AsRef<Launch<'a>>) -> Result<Report> {
        let placed = Placed::new(self, launch.as_ref())?;
        let _turn = self.take_turn();
        let outcome = match self.backend() {
            Some(backend) => backend::run(backend, &placed),
            None => run(&placed),
        };
        let written = placed.tensors.iter().filter(|tensor| tensor.access != Access::Input);
        self.note(|seen| seen.launch_results.extend(written.map(|tensor| tensor.raw.key_and_changes())));
        outcome
    }

    /// Checks a launch on its real cores and arguments, without tile math.
    ///
    /// It needs shapes and no data: tensors from [`alloc`](Self::alloc) will do, and take none of the host's memory.
    pub fn verify<'a>(&self, launch: impl AsRef<Launch<'a>>) -> Verdict {
        verify(Placed::new(self, launch.as_ref()))
    }
}

/// [`Device::run`] on the model, even if the device has a backend.
pub fn run_on_model(device: &Device, launch: &Launch<'_>) -> Result<Report> {
    let placed = Placed::new(device, launch)?;
    let _turn = device.take_turn();
    run(&placed)
}

/// Runs a launch with its data, and changes no tensor.
pub(crate) fn on_model(placed: &Placed<'_>) -> Result<Outcome> {
    let fetched = placed.tensors.iter().map(|tensor| match tensor.access {
        Access::Output => Ok(tensor.raw.pages()),
        Access::Input | Access::InOut => tensor.raw.fetched_pages(),
    });
    let inputs = fetched.collect::<Result<Vec<_>>>()?;
    let padding = if placed.device.poison_padding() { Padding::Poison } else { Padding::Zero };
    let echoed = Cell::new(0);
    let outcome = replay::run(placed, Start { echoed: Some(&echoed), ..Start::new(&inputs, padding) })?;
    if placed.settings.check_padding {
        check_padding(placed, &inputs)?;
    }
    Ok(outcome)
}

pub(crate) fn run(placed: &Placed<'_>) -> Result<Report> {
    let Outcome { report, tensors: outputs, .. } = on_model(placed)?;
    let replaced =
        placed.tensors.iter().zip(outputs).filter_map(|(tensor, pages)| Some(tensor.raw.replace_pages(pages?)));
    placed.device.swap_recycled_pages(RecycledPages::new(replaced.collect()));
    Ok(report)
}

pub(crate) fn verify(placed: Result<Placed<'_>>) -> Verdict {
    placed.map_or_else(Verdict::Faulty, |placed| verify_for_export(&placed).0)
}

/// The verdict on a launch, and how its compute threads must wait for each other for that to hold on a card.
pub fn verify_for_export(placed: &Placed<'_>) -> (Verdict, ComputeSync) {
    let (verdict, sync, _) = verify_with_skipped(placed);
    (verdict, sync)
}

/// [`verify_for_export`], and the checks that the verdict says nothing of.
pub fn verify_with_skipped(placed: &Placed<'_>) -> (Verdict, ComputeSync, SkippedChecks) {
    match replay::verify(placed, &contents(placed)) {
        Ok(Outcome { report, undecided: None, sync, skipped, .. }) => (Verdict::Safe(report), sync, skipped),
        Ok(Outcome { undecided: Some(unchecked), sync, is_blind, skipped, .. }) => {
            (Verdict::Undecided(unchecked.reason), if is_blind { ComputeSync::Both } else { sync }, skipped)
        }
        Err(error) => (Verdict::Faulty(error), ComputeSync::Both, SkippedChecks::default()),
    }
}

/// The report of a launch that is safe, and the steps that it took to show that.
pub fn verify_counting_steps(placed: &Placed<'_>) -> Result<(Report, u64)> {
    let Outcome { report, undecided, steps, .. } = replay::verify(placed, &contents(placed))?;
    undecided.map_or(Ok((report, steps)), |unchecked| Err(unchecked.reason.into()))
}

/// The cycles that `verify` would predict for a launch with no race and no garbage, whose compute threads run free.
///
/// It is for a planner, whose choice is checked in full when it runs.
pub fn predict_cycles(device: &Device, launch: &Launch<'_>) -> Result<u64> {
    let placed = Placed::new(device, launch)?;
    let tensors = contents(&placed);
    let start =
        Start { has_data: false, is_in_place: false, checks_memory: false, ..Start::new(&tensors, Padding::Zero) };
    let Outcome { report, undecided, .. } = engine::run(&placed, start)?;
    undecided.map_or(Ok(report.cycles()), |unchecked| Err(unchecked.reason.into()))
}

pub(crate) fn contents(placed: &Placed<'_>) -> Vec<PageList> {
    placed.tensors.iter().map(|tensor| tensor.raw.pages()).collect()
}

/// Finds an input whose padding reaches a result.
fn check_padding(placed: &Placed<'_>, inputs: &[PageList]) -> Result<()> {
    let run = |poisoned: &dyn Fn(usize) -> bool, slots| {
        let fill = |(index, pages)| {
            refill(
                placed.tensors[index as usize].raw.layout(),
                pages,
                if poisoned(index as usize) { Padding::Poison } else { Padding::Zero },
            )
        };
        let inputs: Vec<_> = (0_u32..).zip(inputs).map(fill).collect();
        engine::run(placed, Start::new(&inputs, slots)).map(|outcome| outcome.tensors)
    };
    let clean = run(&|_| false, Padding::Zero)?;
    let difference = |outputs: Vec<Option<PageList>>| {
        placed.tensors.iter().zip(clean.iter().zip(outputs)).find_map(|(tensor, (clean, poisoned))| {
            Some((tensor, first_difference(tensor.raw.layout(), clean.as_ref()?, &poisoned?)?))
        })
    };
    let Some((output, element)) = difference(run(&|_| true, Padding::Poison)?) else { return Ok(()) };
    let mut error = Diagnostic::new(
        Code::PaddingDependence,
        format!("element {element:?} of `{}` depends on padding", output.name),
    );
    for (index, tensor) in placed.tensors.iter().enumerate() {
        if difference(run(&|other| other == index, Padding::Zero)?).is_some() {
            error = error.label(&tensor.location, format!("the padding of {}", tensor.raw.layout().request()));
        }
    }
    let error = error
        .label(&output.location, "the result")
        .note("on a card, padding holds whatever the last operation left there");
    Err(error
        .help("mask the last tiles of a ragged tensor before a reduction or a matmul; `fill_mask` makes the mask")
        .into())
}
