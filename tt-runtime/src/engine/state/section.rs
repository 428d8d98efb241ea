//! What a compute kernel has done with DST.

use smallvec::SmallVec;
use tt_kernel_ir::ir::Role;
use tt_kernel_ir::{Arch, DataFormat};
use tt_tile_math::{Settings, SlotKind, Unit};

use super::contents::Contents;
use crate::garbage::SlotMarks;
use crate::launch::{Binding, Placed, PlacedKernel};
use crate::math::{SavedDst, Step};

/// What the engine knows of a slot of DST.
#[derive(Default)]
pub(crate) struct Slot<'p> {
    pub kind: SlotKind,
    pub garbage: SlotMarks,
    pub values: Values<'p>,
}

/// Where a slot's values can be found without computing them.
#[derive(Clone, Default)]
pub(crate) enum Values<'p> {
    #[default]
    Computed,
    Filled(f32),
    Copied(DataFormat, Contents<'p>),
}

/// What a compute kernel has done with DST since it last handed steps to the pool.
pub(crate) struct Section<'p> {
    pub arch: Arch,
    pub unit: Option<Unit>,
    pub steps: Vec<Step<'p>>,
    /// DST as the steps that were handed over in the middle of this `acquire` leave it.
    pub saved: Option<SavedDst>,
    /// What each slot that has been used holds.
    pub slots: Vec<Slot<'p>>,
    /// Whether `steps` fill any page.
    pub has_packed: bool,
    /// The `f32` buffers that have been unpacked, and whether straight to DST.
    pub unpacked: SmallVec<[(Binding, bool); 4]>,
}

impl<'p> Section<'p> {
    pub fn new(placed: &Placed<'_>, kernel: &PlacedKernel) -> Self {
        let unit = (kernel.kernel().role == Role::Compute).then(|| {
            Unit::new(Settings {
                arch: placed.device.chip().arch(),
                wide_dst: kernel.dst_mode().wide,
                half: kernel
                    .bindings
                    .iter()
                    .any(|binding| matches!(placed.pages_of(*binding), Some((DataFormat::F16, _)))),
                fidelity: placed.settings.fidelity,
                bfp8_precise: placed.settings.bfp8_precise,
            })
        });
        Self {
            arch: placed.device.chip().arch(),
            unit,
            steps: Vec::new(),
            saved: None,
            slots: Vec::new(),
            has_packed: false,
            unpacked: SmallVec::new(),
        }
    }

    #[inline(always)]
    pub fn slot(&mut self, slot: u32) -> &mut Slot<'p> {
        while slot as usize >= self.slots.len() {
            self.slots.push(Slot::default());
        }
        &mut self.slots[slot as usize]
    }
}
