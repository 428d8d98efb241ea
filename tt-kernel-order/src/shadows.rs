//! The last accesses to each page of an area, which each new one must be ordered after.

use std::ops::Range;

use tt_kernel_ir::ir::Side;

use crate::cells::Cells;
use crate::{Access, AccessKind, Channels, Clock, Conflict, Order, Shadow, Thread};

pub struct Shadows {
    cells: Cells<Shadow>,
    /// Whether accesses are recorded at all.
    is_watched: bool,
    /// Whether the memory outlasts the launch.
    is_lasting: bool,
}

impl Shadows {
    pub fn of_buffer(cells: u32, is_watched: bool) -> Self {
        Self { cells: Cells::new(cells), is_watched, is_lasting: false }
    }

    pub fn of_tensor(cells: u32, is_watched: bool) -> Self {
        Self { cells: Cells::new(cells), is_watched, is_lasting: true }
    }

    /// Records an access to `bytes` of some cells, by a thread whose clock is `clock`. It stops at the first cell where that races.
    #[inline(always)]
    pub fn record(
        &mut self,
        cells: impl Iterator<Item = u32>,
        (bytes, page_bytes): (&Range<u32>, u32),
        access: Access,
        clock: &Clock,
        channels: &Channels,
    ) -> Result<(), (u32, Conflict)> {
        if !self.is_watched {
            return Ok(());
        }
        // Writes that take one route reach each byte in order.
        let is_in_order = matches!(access.kind, AccessKind::Arrive | AccessKind::Deliver);
        let queue = access.channel().filter(|_| is_in_order);
        let order = Order { channels, clock, queue, is_lasting: self.is_lasting };
        for cell in cells {
            let shadow = self.cells.touch(cell);
            if let Err(conflict) = shadow.record(bytes.clone(), page_bytes, access, order) {
                return Err((cell, conflict));
            }
        }
        Ok(())
    }

    /// A transfer of `thread` that is still using one of the slots that it is about to push or pop, and that slot.
    #[inline(never)]
    pub fn in_flight(
        &self,
        mut slots: Range<u32>,
        side: Side,
        thread: Thread,
        clock: &Clock,
        channels: &Channels,
    ) -> Option<(u32, Access)> {
        let is_in_the_way = |access: &Access| {
            access.thread == thread
                && access.kind.transfer_end().is_some_and(|end| end.forbids_advance(side))
                && !channels.is_before(access, clock)
        };
        slots.find_map(|slot| Some((slot, self.cells.get(slot)?.find(&is_in_the_way)?)))
    }

    /// The last write to a byte of a cell.
    pub fn write_at(&self, cell: u32, byte: u32) -> Option<Access> {
        self.cells.get(cell)?.write_at(byte)
    }
}
