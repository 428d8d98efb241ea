//! A program with its cores, arguments and options.

use std::fmt;

use super::plan::Plan;
use crate::Fidelity;

/// A program with its cores and arguments, ready to run, verify or export. `Args { .. }.on(cores)` makes one.
///
/// It prints as the device program, with the source line of each statement.
///
/// ```
/// use tt_kernel::{Fidelity, prelude::*, split};
///
/// #[reader]
/// fn count(work: Span) {
///     dprint!("{} items", work.len());
/// }
///
/// let launch = count { work: split(100) }.on(Cores::grid(4, 2)).fidelity(Fidelity::HiFi2).trace(true);
/// assert!(launch.to_string().contains("items"));
/// ```
#[derive(Clone, Debug)]
#[must_use = "a launch does nothing until a device runs it"]
pub struct Launch<'a>(pub(crate) Plan<'a>);

impl<'a> Launch<'a> {
    /// Adds the kernels of another launch, on their own cores. The options of this one hold for both.
    ///
    /// This is how kernels that stand alone are wired together: they meet in the [`BufferDef`](crate::BufferDef)s and
    /// [`SemaphoreDef`](crate::SemaphoreDef)s that they share. Every core of the joined launch has every buffer.
    pub fn with(mut self, other: Launch<'a>) -> Self {
        self.0.groups.extend(other.0.groups);
        self
    }

    /// Sets the fidelity of products. The default is `HiFi4`.
    pub fn fidelity(mut self, fidelity: Fidelity) -> Self {
        self.0.settings.fidelity = fidelity;
        self
    }

    /// Makes the packer round only once on the way to `Bfp8`: Metalium's `bfp8_pack_precise`.
    pub fn bfp8_precise(mut self, precise: bool) -> Self {
        self.0.settings.bfp8_precise = precise;
        self
    }

    /// Sets how many rounds of loops all kernels together may run before the launch is taken never to end.
    ///
    /// The default, 100 million, is three times what an 8192-cubed matmul needs with one tile to a block.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.0.settings.step_limit = steps;
        self
    }

    /// Delays kernels and transfers at random, the same way for the same `seed`. A correct program gives the same
    /// bytes under any seed; its predicted time means nothing.
    pub fn shuffle(mut self, seed: u64) -> Self {
        self.0.settings.shuffle = Some(seed);
        self
    }

    /// Runs twice more, with zeros and with poison in the padding of the inputs, and fails if any result differs.
    ///
    /// Every run already follows padding element by element. This tests the same thing by experiment.
    pub fn check_padding(mut self, check: bool) -> Self {
        self.0.settings.check_padding = check;
        self
    }

    /// Makes a run fail if the matrix unit computes with an infinity or a NaN, which it would take for a large number.
    ///
    /// That covers sums, products and reductions, but not copies, maxima or padding.
    pub fn refuse_non_finite(mut self, refuse: bool) -> Self {
        self.0.settings.refuse_non_finite = refuse;
        self
    }

    /// Lets a run go on when the fault in Wormhole's 32-bit DST strikes, and give the wrong sum that a card gives.
    pub fn allow_dst_fault(mut self, allow: bool) -> Self {
        self.0.settings.allow_dst_fault = allow;
        self
    }

    /// Records what each kernel does when, and how full each buffer is, for the report's trace and page.
    pub fn trace(mut self, record: bool) -> Self {
        self.0.settings.trace = record;
        self
    }

    /// Sets how many host threads do the tile math. The default is all of them; results and cycles do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.0.settings.threads = Some(threads);
        self
    }
}

impl<'a> AsRef<Launch<'a>> for Launch<'a> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Display for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.groups.iter().try_for_each(|group| match group {
            Ok(group) => group.program.fmt(f),
            Err(error) => writeln!(f, "{error}"),
        })
    }
}
