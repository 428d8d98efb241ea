//! What the host thread that runs tasks works with, and what it collects.
//!
//! No kernel can see any of it. So cores that ran on threads of their own could each have one, to be merged at the end.

use super::faults::Faults;
use crate::engine::data::{TileMath, UnknownScalars};
use crate::engine::setup::Setup;
use crate::math::MathPool;
use crate::memory::RecycledPages;
use crate::profile::Recorder;
use crate::replay::Recording;
use crate::report::Printed;

pub(in crate::engine) struct HostState<'p> {
    pub faults: Faults,
    pub recorder: Recorder,
    pub printed: Vec<Printed>,
    pub math: TileMath<'p>,
    pub scalars: UnknownScalars,
    pub steps_left: u64,
    /// How many more bytes the host is known to have room for.
    pub tested_bytes: u64,
}

impl<'p> HostState<'p> {
    pub fn new(setup: &Setup<'p>, pool: MathPool<'p>) -> Self {
        let placed = setup.placed;
        let none = RecycledPages::default();
        let recycled = if setup.start.has_data { placed.device.swap_recycled_pages(none) } else { none };
        let recording = setup.start.recording_limit.map_or_else(Recording::default, Recording::new);
        Self {
            faults: Faults::default(),
            recorder: Recorder::new(placed),
            printed: Vec::new(),
            math: TileMath::new(pool, recycled, recording),
            scalars: UnknownScalars::default(),
            steps_left: placed.settings.step_limit,
            tested_bytes: 0,
        }
    }
}
