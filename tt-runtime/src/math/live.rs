//! The steps of a run of the engine, which hold their pages.

use std::borrow::Cow;

use tt_tile_math::prefetch;

use super::step::Step;
use super::worker::{Pages, Worker};
use crate::memory::{Blank, Page};
use crate::replay::PageName;

/// The steps between the one that runs and the one whose pages are fetched.
const LOOKAHEAD: usize = 2;

/// A page, with what the run's recording calls it.
#[derive(Clone, Debug)]
pub(crate) struct Named<P> {
    pub page: P,
    pub name: PageName,
}

/// A tensor's page is borrowed, which spares the host's threads from sharing its reference count.
pub(crate) type LivePage<'p> = Named<Cow<'p, Page>>;
pub(crate) type LiveStep<'p> = Step<LivePage<'p>, Named<Blank>>;

struct HeldBySteps;

impl<'p> Pages<LivePage<'p>, Named<Blank>> for HeldBySteps {
    #[inline]
    fn bytes<'a>(&'a self, page: &'a LivePage<'p>) -> &'a [u8] {
        page.page.bytes()
    }

    fn take_room(&mut self, blank: &Named<Blank>, bytes: u32) -> Box<[u8]> {
        blank.page.take_room(bytes)
    }

    fn fill(&mut self, blank: &Named<Blank>, bytes: Box<[u8]>) {
        blank.page.fill(bytes);
    }
}

/// Shows `visit` each page of a light step, which takes less time than fetching them does.
#[inline(always)]
fn visit_pages(step: &LiveStep<'_>, mut visit: impl FnMut(&[u8])) {
    for operand in step.light_operands().into_iter().flatten() {
        visit(operand.page.bytes_so_far());
    }
    if let Step::Pack { to, .. } = step {
        to.page.page.show_room(visit);
    }
}

/// Carries out a batch, and leaves it empty.
pub(super) fn run_all(worker: &mut Worker, batch: &mut Vec<LiveStep<'_>>) {
    // First where the pages are, all together so that the misses overlap, and then each page just ahead of its use.
    for step in batch.iter() {
        visit_pages(step, |page| prefetch(&page[..page.len().min(1)]));
    }
    let mut steps = batch.drain(..);
    while let Some(step) = steps.next() {
        if let Some(later) = steps.as_slice().get(LOOKAHEAD) {
            visit_pages(later, prefetch);
        }
        worker.run(&step, &mut HeldBySteps);
    }
}
