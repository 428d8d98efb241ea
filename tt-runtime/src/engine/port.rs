//! Starting transfers, and the barriers that wait for them.

use smallvec::SmallVec;
use tt_kernel_ir::ir::Barrier;
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Cores, Diagnostic};

use super::state::{Lane, Port, Traffic};
use super::turn::{Flow, Turn, Unknown};
use crate::chip::NocId;
use crate::memory::Bank;
use crate::noc::{Cycle, Times, Transfer, TransferKind};
use crate::order::{Access, AccessKind, Mark};

impl Turn<'_, '_> {
    #[inline(always)]
    pub fn lane(&self, noc: u8, id: Option<Reg>) -> Result<Lane, Unknown> {
        Ok(Lane { id: id.map(|id| self.number(id)).transpose()?, ..Lane::plain(noc) })
    }

    /// Puts a transfer on the network. The task must have caught up.
    #[inline(always)]
    pub fn submit(&mut self, noc: u8, kind: TransferKind, bytes: u32) -> Flow<Times> {
        let (cores, linked) =
            if let TransferKind::Multicast { to, linked, .. } = kind { (Some(to), linked) } else { (None, false) };
        self.check_link(noc, cores)?;
        if cores.is_some() && self.task.ports[usize::from(noc ^ 1)].link.is_some() {
            self.check_not_holding_path("waits for a multicast's path on the other NoC")?;
        }
        self.task.ports[usize::from(noc)].link = cores.filter(|_| linked).map(|cores| (cores, self.loc));
        self.time_store_fence();
        let noc = if noc == 0 { NocId::Noc0 } else { NocId::Noc1 };
        let mut times = self.world.networks[self.task.kernel.chip as usize]
            .submit(self.task.timeline.now(), Transfer { noc, initiator: self.task.core, kind, bytes });
        self.task.timeline.note_transfer(kind);
        self.time_issue(times);
        let delay = self.world.events.jitter();
        (times.sent, times.landed, times.acked) = (times.sent + delay, times.landed + delay, times.acked + delay);
        Ok(times)
    }

    /// Checks that no linked multicast holds a NoC, unless for `cores`.
    #[inline(always)]
    pub fn check_link(&self, noc: u8, cores: Option<Cores>) -> Flow {
        let link = self.task.ports[usize::from(noc)].link;
        let Some((_, loc)) = link.filter(|(held, _)| Some(*held) != cores) else { return Ok(()) };
        let error =
            open_link(format!("this uses NoC {noc} while a linked multicast holds it, which deadlocks the chip"));
        Err(self.task.kernel.function().label(error, loc, "the link is made here").into())
    }

    /// Checks that no linked multicast holds a path while the kernel does something that may block it.
    #[inline(always)]
    pub fn check_not_holding_path(&self, action: &str) -> Flow {
        let Some((_, loc)) = self.task.ports[0].link.or(self.task.ports[1].link) else { return Ok(()) };
        let error = open_link(format!("this {action} while a linked multicast holds its path"))
            .note("no other core can multicast along that path meanwhile, and the wait may depend on one that must");
        Err(self.task.kernel.function().label(error, loc, "the link is made here").into())
    }

    #[inline(always)]
    fn destination(&self, bank: Option<Bank>) -> usize {
        if let Some(Bank::L1(core)) = bank { self.world.grid_index(core) + 1 } else { 0 }
    }

    /// Adds a transfer to its stream. Returns its access, and when it lands: not before `times` says, nor before the
    /// stream's last.
    #[inline(always)]
    pub fn enqueue(
        &mut self,
        lane: Lane,
        traffic: Traffic,
        to: Option<Bank>,
        kind: AccessKind,
        times: Times,
    ) -> (Access, Cycle) {
        let destination = self.destination(to);
        let (port, channels) = (&mut self.task.ports[usize::from(lane.noc)], &mut self.world.channels);
        let index = port.stream(destination, traffic, lane, channels);
        let stream = &mut port.streams[index as usize];
        if stream.outstanding.is_none() {
            stream.outstanding = Some(self.loc);
            port.busy.push(index);
        }
        let (event, done) = if traffic == Traffic::Sources {
            (times.sent, times.sent)
        } else {
            (times.landed + self.world.events.jitter(), times.acked)
        };
        stream.landed = stream.landed.max(event);
        stream.done = stream.done.max(done).max(stream.landed);
        (Access { thread: self.task.thread, stamp: channels.stamp(stream.channel), loc: self.loc, kind }, stream.landed)
    }

    /// What has reached `core` when a signal has: the kernel's earlier transfers of the same kind on the same route.
    /// Returns them, and when the last of them lands. A flush adds none, since it says nothing of the far end.
    pub fn ahead_of_signal(&mut self, lane: Lane, traffic: Traffic, core: Bank) -> (SmallVec<[Mark; 2]>, Cycle) {
        let (port, mut marks, mut landed) = (&self.task.ports[usize::from(lane.noc)], SmallVec::new(), 0);
        for index in port.by_destination.get(self.destination(Some(core))).into_iter().flatten() {
            let stream = &port.streams[*index as usize];
            if stream.traffic == traffic && stream.cores == lane.cores {
                marks.push(self.world.channels.mark(stream.channel));
                landed = stream.landed.max(landed);
            }
        }
        (marks, landed)
    }

    #[inline(never)]
    pub fn barrier(&mut self, noc: u8, id: Option<Reg>, kind: Barrier) -> Flow {
        let lane = self.lane(noc, id)?;
        let (Port { streams, busy, .. }, channels) = (&mut self.task.ports[usize::from(noc)], &mut self.world.channels);
        let (mut done, mut left) = (0, 0);
        // `retain` would be shorter, but is not inlined.
        for position in 0..busy.len() {
            let index = busy[position];
            let stream = &mut streams[index as usize];
            if (lane.id.is_none() || lane.id == stream.id) && stream.traffic.end().is_freed_by(kind) {
                let mark = channels.mark(stream.channel);
                channels.observe(mark, self.task.thread, &self.task.clock);
                (stream.outstanding, done) = (None, stream.done.max(done));
            } else {
                busy[left] = index;
                left += 1;
            }
        }
        busy.truncate(left);
        self.time_barrier(kind, done);
        Ok(())
    }

    /// Checks that a kernel that ends has nothing in flight.
    pub fn check_drained(&mut self) -> Flow {
        let name = &self.task.kernel.function().name;
        if let Some((_, loc)) = self.task.ports.iter().find_map(|port| port.link) {
            return self
                .halt_at(loc, open_link(format!("`{name}` ends while this linked multicast holds its path")).into());
        }
        let streams =
            self.task.ports.iter().flat_map(|port| port.busy.iter().map(|index| &port.streams[*index as usize]));
        let outstanding = streams
            .filter(|stream| stream.traffic != Traffic::Sources)
            .find_map(|stream| Some((stream.traffic, stream.outstanding?)));
        let Some((traffic, loc)) = outstanding else { return Ok(()) };
        let error = Diagnostic::new(Code::ExitInFlight, format!("`{name}` ends while this transfer is in flight"))
            .note("it could land in the middle of the next launch; reads, writes and increments each have their own barrier")
            .help(format!("call `noc.{}()` before the kernel ends", traffic.end().barrier().method()));
        self.halt_at(loc, error.into())
    }
}

fn open_link(message: String) -> Diagnostic {
    Diagnostic::new(Code::OpenLink, message)
        .help("follow `multicast_linked` at once with `multicast` or `multicast_set` to the same cores")
}
