//! Reads, writes, multicasts and zero fills.
//!
//! A transfer's bytes move when it is issued. No program can tell, since touching either end before the transfer is
//! over is an error. A shuffled schedule moves them at their own times instead, which puts that claim to the test.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Far, Rect, Region};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::unknown;

use super::address::Place;
use super::state::{Element, Event, Lane, Parcel, Run, Traffic, World};
use super::turn::{Flow, Halt, Turn, fail};
use crate::launch::Binding;
use crate::memory::{Bank, Placement};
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

/// What a read takes its source to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// What it holds now.
    Present,
    /// What it held before a pop that nothing orders with the read.
    Unpopped,
    /// Unknown data: it only stands in for the real page.
    StandIn,
}

impl Turn<'_, '_> {
    /// The far end of a transfer, and whether it is the real one rather than a stand-in for an unknown page.
    fn far_or_any(&mut self, far: &Far<Reg>) -> Flow<(Place, bool)> {
        let Far::Page { tensor, page, offset, len } = *far else { return Ok((self.far(far)?, true)) };
        if let Some(page) = self.task.machine.number(page) {
            return Ok((self.page_part(tensor, page, offset, len)?, true));
        }
        let Binding::Tensor(index) = self.binding(tensor)? else { return Err(Halt::Undecided) };
        let pages = self.world.placed.tensors[index].raw.layout().page_count();
        let area = &self.world.memory.areas[self.world.memory.tensor_area(index) as usize];
        let (least, greatest) = unknown::bounds(self.task.machine.get(page), Ty::U32);
        // Any page of such an input does as well as any other.
        let is_harmless = area.is_clean && greatest < pages.into() && self.is_data(page);
        if !is_harmless {
            self.world.faults.is_blind |= !area.is_read_only;
            self.leave_unchecked("which page this is");
        }
        // Stand-ins are spread over the banks, for the sake of the predicted time.
        let [least, greatest] = [least, greatest].map(|bound| bound.min((pages - 1).into()) as u64);
        let stand_in = least + (self.task.timeline.now() + u64::from(self.task.thread)) % (greatest - least + 1);
        Ok((self.page_part(tensor, stand_in as u32, offset, len)?, false))
    }

    #[inline(never)]
    pub fn read(&mut self, noc: u8, id: Option<Reg>, from: &Far<Reg>, to: &Region<Reg>) -> Flow {
        self.take_turn_on_noc()?;
        let lane = self.lane(noc, id)?;
        match self.whole_pages(from, to) {
            Some((from, to)) => self.start_read(lane, from, to, Reading::Present),
            None => self.read_any(lane, from, to),
        }
    }

    #[inline(never)]
    fn read_any(&mut self, lane: Lane, from: &Far<Reg>, to: &Region<Reg>) -> Flow {
        let ((source, certain), to) = (self.far_or_any(from)?, self.local(to)?);
        let reading = match from {
            _ if !certain => Reading::StandIn,
            Far::Core { region, .. }
                if !source.run.is_empty() && !self.check_remote_read(region.side, &source.run)? =>
            {
                Reading::Unpopped
            }
            _ => Reading::Present,
        };
        self.start_read(lane, source, to, reading)
    }

    /// Inlined, so that the copy for whole pages loses its loops.
    #[inline(always)]
    fn start_read(&mut self, lane: Lane, from: Place, to: Place, reading: Reading) -> Flow {
        if !self.check_ends(&from, &to, true)? {
            return Ok(());
        }
        let times = self.submit(lane.noc, TransferKind::Read { from: from.bank }, from.size())?;
        let (access, landed) = self.enqueue(lane, Traffic::Reads, None, AccessKind::Fetch, times);
        if reading != Reading::StandIn {
            self.record(&from.run, access)?;
        }
        self.record(&to.run, crate::order::Access { kind: AccessKind::Fill, ..access })?;
        if reading == Reading::StandIn {
            self.overwrite(&to.run, Element::UNKNOWN);
        } else {
            self.carry_marks(&from.run, &to.run, reading == Reading::Present);
            self.carry(from.run, times.sent, [(to.run, landed)]);
        }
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
        if !to.run.is_empty() {
            self.check_remote_write(&to.run);
        }
        self.start_write(lane, from, to, certain)
    }

    /// Inlined, as `start_read` is.
    #[inline(always)]
    fn start_write(&mut self, lane: Lane, from: Place, to: Place, certain: bool) -> Flow {
        if !self.check_ends(&from, &to, false)? {
            return Ok(());
        }
        self.watch_host_memory(from.size().into())?;
        let times = self.submit(lane.noc, TransferKind::Write { to: to.bank }, from.size())?;
        let (source, _) = self.enqueue(lane, Traffic::Sources, None, AccessKind::Send, times);
        self.record(&from.run, source)?;
        let (delivery, landed) = self.enqueue(lane, Traffic::Writes, self.sure_bank(&to), AccessKind::Deliver, times);
        if certain {
            self.record(&to.run, delivery)?;
            self.carry_marks(&from.run, &to.run, true);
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
        let (source, cores, here) = (self.local(from)?, self.cores(cores)?, self.task.core);
        let lane = Lane { cores: Some(cores), ..Lane::plain(noc) };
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
        if !self.check_ends(&source, first, false)? {
            return Ok(());
        }
        let kind = match targets[..] {
            [Place { bank, .. }] if bank == Bank::L1(here) => TransferKind::Write { to: bank },
            _ => TransferKind::Multicast { to: cores, include_self: into.is_some(), linked },
        };
        let times = self.submit(noc, kind, source.size())?;
        let (access, _) = self.enqueue(lane, Traffic::Sources, None, AccessKind::Send, times);
        self.record(&source.run, access)?;
        let mut arrivals = Vec::with_capacity(targets.len());
        for target in &targets {
            let (access, landed) =
                self.enqueue(lane, Traffic::Multicasts, Some(target.bank), AccessKind::Deliver, times);
            self.check_remote_write(&target.run);
            self.record(&target.run, access)?;
            self.carry_marks(&source.run, &target.run, true);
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
        let (access, _) = self.enqueue(Lane::plain(noc), Traffic::Reads, None, AccessKind::Fill, times);
        self.record(&to.run, access)?;
        self.overwrite(&to.run, Element::known(0));
        Ok(())
    }

    /// A place's bank, unless a card may have it on another core: Metalium shuffles the banks of interleaved L1.
    #[inline(always)]
    fn sure_bank(&self, place: &Place) -> Option<Bank> {
        let is_shuffled = |tensor: usize| self.world.placed.tensors[tensor].raw.layout().placement == Placement::L1;
        match place.bank {
            Bank::L1(_) if self.world.memory.tensor_of(place.run.area).is_some_and(is_shuffled) => None,
            bank => Some(bank),
        }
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
