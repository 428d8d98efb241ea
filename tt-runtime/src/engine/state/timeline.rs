//! The clocks of a task's units, and what they are set up for.

use tt_kernel_ir::ir::Role;
use tt_kernel_ir::{DataFormat, DstMode, Fidelity, PackMode, TileOp};

use crate::chip::CoreTiming;
use crate::launch::{Placed, PlacedKernel};
use crate::noc::{Cycle, TransferKind};
use crate::profile::{Recorder, Unit};

pub(crate) struct Timeline {
    pub costs: &'static CoreTiming,
    pub is_compute: bool,
    /// Where the recorder counts this kernel's lines.
    pub first_line: u32,
    /// When each unit is free. A reader or writer has only its processor.
    pub clocks: [Cycle; Unit::COUNT],
    /// How long each unit has worked.
    pub busy: [Cycle; Unit::COUNT],
    pub pipeline: Pipeline,
    pub last_transfer: Option<TransferKind>,
    /// Whether its last two transfers had the same far end.
    pub is_streaming: bool,
}

impl Timeline {
    pub fn new(placed: &Placed<'_>, kernel: &PlacedKernel) -> Self {
        Self {
            costs: &placed.device.chip().spec().core,
            is_compute: kernel.kernel().role == Role::Compute,
            first_line: Recorder::first_line(placed, kernel),
            clocks: [0; Unit::COUNT],
            busy: [0; Unit::COUNT],
            pipeline: Pipeline::new(kernel.dst_mode(), placed.settings.fidelity),
            last_transfer: None,
            is_streaming: false,
        }
    }

    #[inline]
    pub fn now(&self) -> Cycle {
        self.clocks[Unit::Processor as usize]
    }

    #[inline(always)]
    pub fn note_transfer(&mut self, kind: TransferKind) {
        self.is_streaming = match (self.last_transfer, kind) {
            // The common cases, spelled out so that they are inlined.
            (Some(TransferKind::Read { from: last }), TransferKind::Read { from }) => last == from,
            (Some(TransferKind::Write { to: last }), TransferKind::Write { to }) => last == to,
            (last, _) => last == Some(kind),
        };
        self.last_transfer = Some(kind);
    }

    pub fn end(&self) -> Cycle {
        self.clocks.into_iter().fold(0, Cycle::max)
    }
}

/// What the units are set up for, and who has DST.
pub(crate) struct Pipeline {
    pub dst: DstMode,
    pub fidelity: Fidelity,
    /// The operations that the matrix unit and the vector unit are set up for.
    pub operation: Option<TileOp>,
    pub vector: Option<TileOp>,
    pub unpacked: Option<[DataFormat; 2]>,
    pub packed: Option<(DataFormat, PackMode)>,
    /// When DST was released the last time, and the time before.
    pub released: [Cycle; 2],
}

impl Pipeline {
    fn new(dst: DstMode, fidelity: Fidelity) -> Self {
        Self { dst, fidelity, operation: None, vector: None, unpacked: None, packed: None, released: [0; 2] }
    }
}
