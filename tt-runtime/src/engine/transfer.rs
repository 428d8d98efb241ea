//! Reads, writes, multicasts and zero fills.
//!
//! A transfer's bytes move when it is issued. No program can tell, since touching either end before the transfer is
//! over is an error. A shuffled schedule moves them at their own times instead, which puts that claim to the test.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Far, Rect, Region};
use tt_kernel_ir::machine::Reg;

use super::address::Place;
use super::state::{Contents, Event, Lane, Parcel, Run, Traffic, World};
use super::turn::{Flow, Turn, fail};
use crate::memory::{Bank, Page};
use crate::noc::{Cycle, TransferKind};
use crate::order::AccessKind;

impl World<'_> {
    #[cold]
    #[inline(never)]
    fn post_parcel(&mut self, from: Run, sent: Cycle, targets: impl IntoIterator<Item = (Run, Cycle)>) {
        let (parcel, mut runs) = (self.parcels.len() as u32, Vec::new());
        self.events.push(sent, Event::Send(parcel));
        for (target, (to, landed)) in (0..).zip(targets) {
            self.events.push(landed, Event::Deliver(parcel, target));
            runs.push(to);
        }
        self.parcels.push(Parcel::new(from, runs));
    }

    pub fn send_parcel(&mut self, parcel: u32) {
        let parcel = &mut self.parcels[parcel as usize];
        parcel.contents = self.memory.gather(&parcel.from).collect();
    }

    pub fn deliver_parcel(&mut self, parcel: u32, target: u32) {
        let parcel = &mut self.parcels[parcel as usize];
        for (index, contents) in (0..).zip(&parcel.contents) {
            self.memory.scatter(
                &parcel.from,
                &parcel.targets[target as usize],
                index,
                contents.clone(),
                &mut self.math,
            );
        }
        parcel.undelivered -= 1;
        if parcel.undelivered == 0 {
            (parcel.contents, parcel.targets) = (Vec::new(), Vec::new());
        }
    }
}

impl Turn<'_, '_> {
    /// The far end of a transfer, and whether it is the real one rather than a stand-in for an unknown page.
    fn far_or_any(&mut self, far: &Far<Reg>) -> Flow<(Place, bool)> {
        let Far::Page { tensor, page, offset, len } = *far else { return Ok((self.far(far)?, true)) };
        let page = self.task.machine.number(page);
        let place = self.page_part(tensor, page.unwrap_or(0), offset, len)?;
        if page.is_none() {
            self.doubt("which page this is");
        }
        Ok((place, page.is_some()))
    }

    #[inline(never)]
    pub fn read(&mut self, noc: u8, id: Option<Reg>, from: &Far<Reg>, to: &Region<Reg>) -> Flow {
        self.take_turn_on_noc()?;
        let lane = self.lane(noc, id)?;
        match self.whole_pages(from, to) {
            Some((from, to)) => self.start_read(lane, from, to, true),
            None => self.read_any(lane, from, to),
        }
    }

    #[inline(never)]
    fn read_any(&mut self, lane: Lane, from: &Far<Reg>, to: &Region<Reg>) -> Flow {
        let ((from, certain), to) = (self.far_or_any(from)?, self.local(to)?);
        self.start_read(lane, from, to, certain)
    }

    /// Inlined, so that the copy for whole pages loses its loops.
    #[inline(always)]
    fn start_read(&mut self, lane: Lane, from: Place, to: Place, certain: bool) -> Flow {
        if !self.check_ends(&from, &to, true, certain)? {
            return Ok(());
        }
        let times = self.submit(lane.noc, TransferKind::Read { from: from.bank }, from.size())?;
        let (access, landed) = self.enqueue(lane, Traffic::Reads, None, AccessKind::Fetch, times);
        if certain {
            self.touch(&from.run, access)?;
        }
        self.touch(&to.run, crate::order::Access { kind: AccessKind::Fill, ..access })?;
        self.carry(from.run, times.sent, [(to.run, landed)]);
        Ok(())
    }

    #[inline(never)]
    pub fn write(&mut self, noc: u8, id: Option<Reg>, from: &Region<Reg>, to: &Far<Reg>) -> Flow {
        self.take_turn_on_noc()?;
        let lane = self.lane(noc, id)?;
        match self.whole_pages(to, from) {
            Some((to, from)) => self.start_write(lane, from, to, true),
            None => self.write_any(lane, from, to),
        }
    }

    #[inline(never)]
    fn write_any(&mut self, lane: Lane, from: &Region<Reg>, to: &Far<Reg>) -> Flow {
        let (from, (to, certain)) = (self.local(from)?, self.far_or_any(to)?);
        self.start_write(lane, from, to, certain)
    }

    /// Inlined, as `start_read` is.
    #[inline(always)]
    fn start_write(&mut self, lane: Lane, from: Place, to: Place, certain: bool) -> Flow {
        if !self.check_ends(&from, &to, false, certain)? {
            return Ok(());
        }
        let times = self.submit(lane.noc, TransferKind::Write { to: to.bank }, from.size())?;
        let (source, _) = self.enqueue(lane, Traffic::Sources, None, AccessKind::Send, times);
        self.touch(&from.run, source)?;
        let (delivery, landed) = self.enqueue(lane, Traffic::Writes, Some(to.bank), AccessKind::Deliver, times);
        if certain {
            self.refund_surcharge(&to.run);
            self.touch(&to.run, delivery)?;
            self.carry(from.run, times.sent, [(to.run, landed)]);
        }
        Ok(())
    }

    #[inline(never)]
    pub fn multicast(
        &mut self,
        noc: u8,
        from: &Region<Reg>,
        into: Option<&Region<Reg>>,
        cores: &Rect<Reg>,
        linked: bool,
    ) -> Flow {
        self.take_turn_on_noc()?;
        let (lane, source, cores, here) =
            (Lane { noc, id: None }, self.local(from)?, self.cores(cores)?, self.task.core);
        let receivers = cores.iter().filter(|core| into.is_some() || *core != here);
        let targets = receivers.map(|core| self.region_on(into.unwrap_or(from), core)).collect::<Flow<Vec<_>>>()?;
        let Some(first) = targets.first() else { return Ok(()) };
        if self.world.memory.areas[first.run.area as usize].is_read_only {
            let message = format!(
                "this overwrites the other cores' shards of the input `{}`",
                self.world.area_name(first.run.area)
            );
            return fail(
                Code::TensorAccess,
                message,
                "`multicast` writes to the source's own address; send to a buffer with `multicast_into`",
            );
        }
        if !self.check_ends(&source, first, false, true)? {
            return Ok(());
        }
        let kind = match targets[..] {
            [Place { bank, .. }] if bank == Bank::L1(here) => TransferKind::Write { to: bank },
            _ => TransferKind::Multicast { to: cores, include_self: into.is_some(), linked },
        };
        let times = self.submit(noc, kind, source.size())?;
        let (access, _) = self.enqueue(lane, Traffic::Sources, None, AccessKind::Send, times);
        self.touch(&source.run, access)?;
        let mut arrivals = Vec::with_capacity(targets.len());
        for target in &targets {
            let (access, landed) =
                self.enqueue(lane, Traffic::Multicasts, Some(target.bank), AccessKind::Deliver, times);
            self.touch(&target.run, access)?;
            arrivals.push((target.run.clone(), landed));
        }
        self.carry(source.run, times.sent, arrivals);
        Ok(())
    }

    #[inline(never)]
    pub fn zero(&mut self, noc: u8, to: &Region<Reg>) -> Flow {
        self.take_turn_on_noc()?;
        let to = self.local(to)?;
        if to.run.is_empty() {
            return Ok(());
        }
        let times = self.submit(noc, TransferKind::Read { from: to.bank }, to.size())?;
        let (access, _) = self.enqueue(Lane { noc, id: None }, Traffic::Reads, None, AccessKind::Fill, times);
        self.touch(&to.run, access)?;
        let area = &mut self.world.memory.areas[to.run.area as usize];
        let zeros = Contents::from(Page::zeroed(area.page_bytes));
        to.run
            .cells()
            .for_each(|cell| area.put(cell, &to.run.bytes, (zeros.clone(), &to.run.bytes), true, &mut self.world.math));
        Ok(())
    }

    #[inline(always)]
    fn carry(&mut self, from: Run, sent: Cycle, targets: impl IntoIterator<Item = (Run, Cycle)>) {
        if self.world.events.is_shuffled() {
            return self.world.post_parcel(from, sent, targets);
        }
        for (to, _) in targets {
            self.world.memory.copy(&from, &to, &mut self.world.math);
        }
    }
}
