//! The fabric during a run: drives its routers, carries out what they deliver, and checks what is left at the end.

use tt_kernel_ir::{Code, Diagnostic, fault};

use super::state::{Cargo, Event, Fabric, Task, World};
use crate::error::Result;
use crate::fabric::{Notice, RouterId};
use crate::order::{CORE_THREADS, Change};

impl World<'_> {
    pub fn wake_router(&mut self, router: RouterId) {
        if let Some(fabric) = &mut self.fabric {
            fabric.routers.wake(self.events.now, router, &mut self.networks);
        }
        self.follow_routers();
    }

    /// Turns what the routers have done into events.
    pub fn follow_routers(&mut self) {
        let Some(Fabric { tables, routers, clients, .. }) = &mut self.fabric else { return };
        for notice in routers.notices.drain(..) {
            match notice {
                Notice::Wake(time, router) => {
                    let delay = self.events.jitter();
                    self.events.push(time + delay, Event::Router(router));
                }
                Notice::SlotFreed(time, router) => {
                    if let Some(thread) = clients[router as usize].waiter.take() {
                        self.events.push(time, Event::Resume(thread));
                    }
                }
                Notice::Landed(chip, command, times) => {
                    let (Cargo { arrivals, parcels }, chip) = (&command.cargo, tables.number(chip));
                    for (target, arrival) in (0..).zip(arrivals).filter(|(_, arrival)| arrival.chip == chip) {
                        for (parcel, time) in parcels.clone().zip(&times) {
                            self.events.push(*time, Event::Deliver(parcel, target));
                        }
                        if let Some(((semaphore, amount), time)) = arrival.signal.zip(times.last()) {
                            self.events.push(*time, Event::Signal(semaphore, Change::Add(amount)));
                        }
                    }
                }
            }
        }
    }

    /// Fails if the routers are stuck, now that no event is left.
    pub fn check_routers(&self) -> Result<()> {
        let stuck: Vec<_> = self.fabric.iter().flat_map(|fabric| fabric.routers.holding()).collect();
        let Some((chip, side)) = stuck.first() else { return Ok(()) };
        let message = format!("deadlock: {} hold packets that cannot move", fault::count(stuck.len() as u32, "router"));
        let error = Diagnostic::new(Code::FabricDeadlock, message)
            .note(format!(
                "the first is on the {side} side of {chip}; each waits for a slot in the next, round a full ring"
            ))
            .help("leave out `without_bubble_rule`: the rule keeps one slot of every ring free");
        Err(error.into())
    }

    /// Fails if a chip can end its launch before a packet for it has landed.
    pub fn check_received(&self, tasks: &[Task<'_>]) -> Result<()> {
        let Some((fabric, chips)) = self.fabric.as_ref().zip(self.placed.chips.as_ref()) else { return Ok(()) };
        for ((_, chip, semaphore), last) in &fabric.streams {
            let (id, cores) = &chips.each[*chip as usize];
            let there = tasks[tasks.partition_point(|task| task.thread < cores.start * CORE_THREADS)..].iter();
            if there
                .take_while(|task| task.position() < cores.end)
                .any(|task| self.channels.is_before(last, &task.clock))
            {
                continue;
            }
            let (what, help) = match semaphore {
                Some(_) => ("increment", "make a kernel there wait for every increment that is sent to it"),
                None => (
                    "write",
                    "follow the last write with an `increment` on the same connection, and wait for that there",
                ),
            };
            let error =
                Diagnostic::new(Code::ExitInFlight, format!("{id} can end its launch before this {what} lands"))
                    .note("the fabric acknowledges nothing, so it could land in the middle of that chip's next launch")
                    .help(help);
            return Err(self.label_access(error, last, "sends it").into());
        }
        Ok(())
    }
}
