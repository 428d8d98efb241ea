//! Checks each access to memory against its shadow, and puts races into words.

use std::ops::Range;

use tt_kernel_ir::ir::{Barrier, Side};
use tt_kernel_ir::{Code, Diagnostic, TransferEnd};

use super::state::{Run, World};
use super::turn::{Flow, Turn};
use crate::order::{Access, AccessKind, Change, Conflict, Order, Race, kernel_of};

impl Turn<'_, '_> {
    /// Records an access, and reports an earlier one that it races with.
    #[inline(always)]
    pub fn record(&mut self, run: &Run, access: Access) -> Flow {
        let World { memory, channels, .. } = &mut *self.world;
        let is_lasting = memory.tensor_of(run.area).is_some();
        let area = &mut memory.areas[run.area as usize];
        if !area.has_shadow {
            return Ok(());
        }
        // Writes that take one route reach each byte in order.
        let in_order = matches!(access.kind, AccessKind::Arrive | AccessKind::Deliver);
        let queue = access.channel().filter(|_| in_order);
        let order = Order { channels, clock: self.task.clock_of(access.thread), queue, is_lasting };
        let size = area.page_bytes;
        for cell in run.cells() {
            if let Err(conflict) = area.cell(cell).shadow.record(run.bytes.clone(), size, access, order) {
                return self.clash(run.area, cell, conflict);
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn clash(&mut self, area: u32, cell: u32, Conflict { earlier, later }: Conflict) -> Flow {
        // Two writes that can land in either order are a race, whoever makes them.
        let are_both_remote = [earlier.kind, later.kind] == [AccessKind::Deliver; 2];
        if earlier.thread == later.thread && earlier.kind.transfer_end().is_some() && !are_both_remote {
            return Err(self.world.in_flight(area, cell, later.kind.verb(), &earlier).into());
        }
        // The kernel goes on, so that which of the two came second does not decide what else is found.
        let error = self.world.data_race(area, cell, &later, &earlier);
        self.world.report_at(&later, error);
        Ok(())
    }

    /// Checks that the kernel's own transfers are done with pages that it is about to push or pop.
    #[inline(never)]
    pub fn check_settled(&self, ring: u32, mut slots: Range<u32>, side: Side) -> Flow {
        let area = &self.world.memory.areas[ring as usize];
        let is_unsettled = |access: &Access| {
            access.thread == self.task.thread
                && access.kind.transfer_end().is_some_and(|end| end.forbids_advance(side))
                && !self.world.channels.is_before(access, &self.task.clock)
        };
        let found = slots.find_map(|cell| Some((cell, area.shadow(cell)?.find(&is_unsettled)?)));
        let verb = if side == Side::Front { "pops" } else { "pushes" };
        found.map_or(Ok(()), |(cell, transfer)| Err(self.world.in_flight(ring, cell, verb, &transfer).into()))
    }
}

impl AccessKind {
    fn verb(self) -> &'static str {
        match self {
            Self::Load => "loads from",
            Self::Store => "stores to",
            Self::Unpack => "unpacks",
            Self::Pack => "packs to",
            Self::Accumulate => "adds to",
            Self::Fetch => "reads",
            Self::Fill => "fills",
            Self::Send => "sends",
            Self::Deliver | Self::Arrive => "writes",
            Self::Signal => "signals",
        }
    }
}

impl World<'_> {
    pub fn area_name(&self, area: u32) -> &str {
        match self.memory.tensor_of(area) {
            Some(tensor) => &self.placed.tensors[tensor].name,
            None => &self.placed.buffers[area as usize % self.placed.buffers.len()].name,
        }
    }

    pub fn cell_name(&self, area: u32, cell: u32) -> String {
        let name = self.area_name(area);
        match (self.memory.tensor_of(area), self.memory.areas[area as usize].tensor_page(cell)) {
            (Some(tensor), Some(page)) => format!("page {page} of {}", self.placed.tensor_name(tensor)),
            (Some(_), None) => format!("a page of padding in a shard of `{name}`"),
            (None, _) => format!(
                "slot {cell} of `{name}` on core {}",
                self.placed.core_name(area / self.placed.buffers.len() as u32)
            ),
        }
    }

    /// Adds the line of another thread's access, or of an earlier one of this thread.
    pub fn label_access(&self, error: Diagnostic, access: &Access, action: &str) -> Diagnostic {
        let function = self.function_of(access.thread);
        function.label(
            error,
            access.loc,
            format!("`{}` on core {} {action}", function.name, self.core_of(access.thread)),
        )
    }

    /// A kernel `verb`s a page that one of its own transfers is still using.
    #[cold]
    fn in_flight(&self, area: u32, cell: u32, verb: &str, transfer: &Access) -> Diagnostic {
        let end = transfer.kind.transfer_end().expect("only a transfer outlasts the call that makes it");
        let doing = match end {
            TransferEnd::WriteSource | TransferEnd::PacketSource => "sending",
            TransferEnd::ReadSource => "reading",
            TransferEnd::WriteTarget | TransferEnd::IncrementTarget => "writing",
            TransferEnd::ReadTarget => "filling",
        };
        let barriers = [Barrier::Read, Barrier::Flush, Barrier::Write, Barrier::Atomic].into_iter();
        let calls =
            barriers.filter(|barrier| end.is_freed_by(*barrier)).map(|barrier| format!("`noc.{}()`", barrier.method()));
        let fix = calls.collect::<Vec<_>>().join(" or ");
        let (name, page) = (&self.function_of(transfer.thread).name, self.cell_name(area, cell));
        let error = Diagnostic::new(end.code(), format!("`{name}` {verb} {page} while a transfer is still {doing} it"));
        self.label_access(error, transfer, "starts the transfer here").help(format!("call {fix} between the two"))
    }

    #[cold]
    fn data_race(&self, area: u32, cell: u32, access: &Access, earlier: &Access) -> Diagnostic {
        let who = |access: &Access| {
            format!("`{}` on core {}", self.function_of(access.thread).name, self.core_of(access.thread))
        };
        let (page, verb) = (self.cell_name(area, cell), earlier.kind.verb());
        let (second, first) = (who(access), who(earlier));
        let message = match access.kind.verb() {
            same if same == verb => format!("{second} {verb} {page}, and so does {first}, in no fixed order"),
            other => format!("{second} {other} {page}, and {first} {verb} it, in no fixed order"),
        };
        let help = match (earlier.kind, access.kind) {
            (AccessKind::Deliver, AccessKind::Deliver) if earlier.thread == access.thread => {
                "the two take different routes; call `noc.write_barrier()` between them"
            }
            (AccessKind::Pack, _) if kernel_of(earlier.thread) == access.thread => {
                "the unpacker runs ahead of the packer; pass intermediate results through a `Local` buffer"
            }
            (AccessKind::Arrive, _) | (_, AccessKind::Arrive) => {
                "send only once the other chip has said that the page is free, and follow the data with an `increment`\n\
                 on the same connection: one that is `unflushed`, or on another plane or side, can overtake it"
            }
            (AccessKind::Deliver, AccessKind::Deliver) => {
                "give each core its own pages; if both must write, order them with a barrier and a semaphore"
            }
            (AccessKind::Deliver, _) | (_, AccessKind::Deliver) => {
                "the writer must wait until the other is done with the page, and signal only once its data cannot be overtaken:\n\
                 an `increment` needs a `write_barrier` first, not a `flush`, and a `multicast_set` the rectangle of its data"
            }
            _ => {
                "let one kernel finish, barrier included, and then tell the other through a semaphore or a circular buffer;\n\
                 to wait for another kernel, use one of those and not a loop over `load`"
            }
        };
        let error = Diagnostic::new(Code::DataRace, message)
            .note("this schedule may have been lucky; on a card either can come first");
        self.label_access(error, earlier, &format!("{verb} it here")).help(help)
    }

    /// A race on a semaphore, found at the operation `found`.
    pub fn semaphore_race(&self, index: u32, race: Race, found: &Access) -> Diagnostic {
        let count = self.placed.semaphores.len();
        let (name, core) =
            (&self.placed.semaphores[index as usize % count], self.placed.core_name(index / count as u32));
        let action = |change| match change {
            Change::Set(value) => format!("sets it to {value}"),
            Change::Add(amount) if (amount as i32) < 0 => format!("subtracts {}", amount.wrapping_neg()),
            Change::Add(amount) => format!("adds {amount}"),
        };
        let (problem, help, sides) = match race {
            Race::Erases { set, other, change: change @ Change::Add(_) } => (
                "a `set` can erase an increment".into(),
                "count up and wait with `wait_min`, or make the sender wait until the reset is done",
                [(set, "sets it".into()), (other, action(change))],
            ),
            Race::Erases { set, other, change } => (
                "two sets can land in either order".into(),
                "reset a flag before telling the sender to go on, and let one kernel at a time set it",
                [(set, "sets it".into()), (other, action(change))],
            ),
            Race::Misses { wait, predicate, other, change } => (
                format!("the value {} can be gone before a wait has seen it", predicate.value),
                "check that the wait counts every core that signals; if so, wait with `wait_min` on a value that only\n\
                 grows, or make the sender wait for an answer",
                [(wait, "waits for it".into()), (other, action(change))],
            ),
        };
        let error =
            Diagnostic::new(Code::SemaphoreRace, format!("on the semaphore `{name}` of core {core}, {problem}"));
        let (other, action): &(Access, String) = &sides[usize::from(sides[0].0 == *found)];
        self.label_access(
            error.note("nothing orders the two, so on a card this can hang"),
            other,
            &format!("{action} here"),
        )
        .help(help)
    }
}
