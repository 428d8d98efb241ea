//! Checks each access to memory against its shadow, and puts races into words.

use std::ops::Range;

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{Code, Diagnostic};

use super::state::{Run, World};
use super::turn::{Flow, Turn};
use crate::order::{Access, AccessKind, Change, Order, Race};

impl Turn<'_, '_> {
    /// Records an access to some pages. A read must find them written.
    #[inline(always)]
    pub fn touch(&mut self, run: &Run, access: Access) -> Flow {
        self.record(run, access)?;
        if !access.kind.writes() {
            self.check_written(run);
        }
        Ok(())
    }

    /// Records an access, and reports an earlier one that it races with.
    #[inline(always)]
    pub fn record(&mut self, run: &Run, access: Access) -> Flow {
        let World { memory, channels, .. } = &mut *self.world;
        let area = &mut memory.areas[run.area as usize];
        if area.is_read_only {
            return Ok(());
        }
        // DRAM takes the writes of one channel in order; L1 makes no such promise, except to a router.
        let in_order = access.kind == AccessKind::Arrive || access.kind == AccessKind::Deliver && area.is_in_dram;
        let order = Order { channels, clock: &self.task.clock, queue: access.channel().filter(|_| in_order) };
        let size = area.page_bytes;
        for cell in run.cells() {
            if let Err(earlier) = area.cell(cell).shadow.record(run.bytes.clone(), size, access, order) {
                return self.clash(run.area, cell, access, earlier);
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn clash(&mut self, area: u32, cell: u32, access: Access, earlier: Access) -> Flow {
        if earlier.thread != access.thread || earlier.kind == AccessKind::Arrive {
            // The kernel goes on, so that which of the two came second does not decide what else is found.
            self.report(self.world.data_race(area, cell, &access, &earlier));
            return Ok(());
        }
        let mut error = self.world.in_flight(area, cell, access.kind.verb(), &earlier);
        // Two writes that can land in either order are a race, whoever makes them.
        if [earlier.kind, access.kind] == [AccessKind::Deliver; 2] {
            error.code = Code::DataRace;
        }
        Err(error.into())
    }

    /// Reports a read of bytes that nothing wrote. The kernel goes on: a write that races with the read may yet come,
    /// and then the race is the better explanation.
    #[inline(always)]
    pub fn check_written(&mut self, run: &Run) {
        if !self.world.memory.is_written_whole(run) {
            self.check_parts_written(run.clone());
        }
    }

    #[inline(never)]
    fn check_parts_written(&mut self, run: Run) {
        let area = &self.world.memory.areas[run.area as usize];
        if let Some((cell, bytes)) = run.cells().find_map(|cell| Some((cell, area.unwritten(cell, run.bytes.clone())?)))
        {
            let error = self.world.unwritten(run.area, cell, bytes);
            self.report(error);
        }
    }

    /// Checks that the kernel's own transfers are done with pages that it is about to push or pop.
    #[inline(never)]
    pub fn check_settled(&self, ring: u32, mut slots: Range<u32>, side: Side) -> Flow {
        let area = &self.world.memory.areas[ring as usize];
        // A consumer only reads, so a page that is still being sent may be pushed.
        let is_unsettled = |access: &&Access| {
            access.thread == self.task.thread
                && (side == Side::Front || access.kind.writes())
                && !self.world.channels.is_before(access, &self.task.clock)
        };
        let found = slots.find_map(|cell| Some((cell, area.shadow(cell)?.accesses().find(is_unsettled)?)));
        let verb = if side == Side::Front { "pops" } else { "pushes" };
        found.map_or(Ok(()), |(cell, transfer)| Err(self.world.in_flight(ring, cell, verb, transfer).into()))
    }
}

impl AccessKind {
    fn verb(self) -> &'static str {
        match self {
            Self::Load => "loads from",
            Self::Store => "stores to",
            Self::Unpack => "unpacks",
            Self::Pack => "packs to",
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
        let (code, doing, fix) = match transfer.kind {
            AccessKind::Send => (Code::SourceInFlight, "sending", "`noc.flush()` or `noc.write_barrier()`"),
            AccessKind::Fetch => (Code::SourceInFlight, "reading", "`noc.read_barrier()`"),
            AccessKind::Deliver => (Code::ReadInFlight, "writing", "`noc.write_barrier()`"),
            _ => (Code::ReadInFlight, "filling", "`noc.read_barrier()`"),
        };
        let (name, page) = (&self.function_of(transfer.thread).name, self.cell_name(area, cell));
        let error = Diagnostic::new(code, format!("`{name}` {verb} {page} while a transfer is still {doing} it"));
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
            (AccessKind::Arrive, _) | (_, AccessKind::Arrive) => {
                "send only once the other chip has said that the page is free, and follow the data with an `increment`\n\
                 on the same connection: one that is `unflushed`, or on another plane or side, can overtake it"
            }
            (AccessKind::Deliver, AccessKind::Deliver) => {
                "give each core its own pages; if both must write, order them with a barrier and a semaphore"
            }
            (AccessKind::Deliver, _) | (_, AccessKind::Deliver) => {
                "the writer must wait until the other is done with the page, and signal only once its data cannot be overtaken:\n\
                 after `flush` if data and increment go to one core, and otherwise after `write_barrier`"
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

    #[cold]
    fn unwritten(&self, area: u32, cell: u32, bytes: Range<u32>) -> Diagnostic {
        let (page, memory) = (self.cell_name(area, cell), &self.memory.areas[area as usize]);
        let part = match memory.format.element_bytes().filter(|_| bytes.len() != memory.page_bytes as usize) {
            Some(size) => format!("elements {}..{} of ", bytes.start / size, bytes.end / size),
            None => String::new(),
        };
        let help = match self.memory.tensor_of(area) {
            Some(_) => {
                "`alloc` does not clear memory, and an `Output` starts empty; upload the tensor, or write the page first"
            }
            None => {
                "L1 holds whatever the last program left; fill all of the page first, with `noc.zero` for the part that has no data"
            }
        };
        Diagnostic::new(Code::Unwritten, format!("this reads {part}{page}, which nothing has written")).help(help)
    }

    /// A race on a semaphore, found at the operation `found`.
    pub fn semaphore_race(&self, index: u32, race: Race, found: &Access) -> Diagnostic {
        let count = self.placed.semaphores.len();
        let (name, core) =
            (&self.placed.semaphores[index as usize % count], self.placed.core_name(index / count as u32));
        let action = |change| match change {
            Change::Set(value) => format!("sets it to {value}"),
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
