//! Reads, writes, multicasts and zero fills.
//!
//! A transfer's bytes move when it is issued. No program can tell, since touching either end before the transfer is
//! over is an error. A shuffled schedule moves them at their own times instead, which puts that claim to the test.

use tt_kernel_ir::ir::{Far, Rect, Region};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Diagnostic, fault};

use super::address::Place;
use super::state::{Contents, Event, Lane, Parcel, Run, Traffic, World};
use super::turn::{Flow, Halt, Turn, fail};
use crate::memory::{Bank, Page};
use crate::noc::{Cycle, TransferKind};
use crate::order::AccessKind;

impl World<'_> {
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
    #[inline(always)]
    fn far_or_any(&mut self, far: &Far<Reg>) -> Flow<(Place, bool)> {
        match self.far(far) {
            Err(Halt::Undecided) => {
                let place = self.any_page(far)?;
                self.doubt("which page this is");
                Ok((place, false))
            }
            place => Ok((place?, true)),
        }
    }

    pub fn read(&mut self, noc: u8, id: Option<Reg>, from: &Far<Reg>, to: &Region<Reg>) -> Flow {
        self.take_turn_on_noc()?;
        let (lane, (from, certain), to) = (self.lane(noc, id)?, self.far_or_any(from)?, self.local(to)?);
        if !self.check_ends(&from, &to, true, certain)? {
            return Ok(());
        }
        let times = self.submit(noc, TransferKind::Read { from: from.bank }, from.size())?;
        let (access, landed) = self.enqueue(lane, Traffic::Reads, None, AccessKind::Fetch, times);
        if certain {
            self.touch(&from.run, access)?;
        }
        self.touch(&to.run, crate::order::Access { kind: AccessKind::Fill, ..access })?;
        self.carry(&from.run, times.sent, [(&to.run, landed)]);
        Ok(())
    }

    pub fn write(&mut self, noc: u8, id: Option<Reg>, from: &Region<Reg>, to: &Far<Reg>) -> Flow {
        self.take_turn_on_noc()?;
        let (lane, from, (to, certain)) = (self.lane(noc, id)?, self.local(from)?, self.far_or_any(to)?);
        if !self.check_ends(&from, &to, false, certain)? {
            return Ok(());
        }
        let times = self.submit(noc, TransferKind::Write { to: to.bank }, from.size())?;
        let (source, _) = self.enqueue(lane, Traffic::Sources, None, AccessKind::Send, times);
        self.touch(&from.run, source)?;
        let (delivery, landed) = self.enqueue(lane, Traffic::Writes, Some(to.bank), AccessKind::Deliver, times);
        if certain {
            self.refund_surcharge(&to.run);
            self.touch(&to.run, delivery)?;
            self.carry(&from.run, times.sent, [(&to.run, landed)]);
        }
        Ok(())
    }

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
        if self.world.memory.areas[first.run.area as usize].is_read_only() {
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
            arrivals.push((&target.run, landed));
        }
        self.carry(&source.run, times.sent, arrivals);
        Ok(())
    }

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
    fn carry<'r>(&mut self, from: &Run, sent: Cycle, targets: impl IntoIterator<Item = (&'r Run, Cycle)>) {
        let World { memory, math, events, parcels, .. } = &mut *self.world;
        if !events.is_shuffled() {
            return targets.into_iter().for_each(|(to, _)| memory.copy(from, to, math));
        }
        let (parcel, mut runs) = (parcels.len() as u32, Vec::new());
        events.push(sent, Event::Send(parcel));
        for (target, (to, landed)) in (0..).zip(targets) {
            events.push(landed, Event::Deliver(parcel, target));
            runs.push(to.clone());
        }
        parcels.push(Parcel::new(from.clone(), runs));
    }

    /// Checks that a transfer's two ends fit each other, and returns whether it moves anything.
    #[inline(always)]
    pub fn check_ends(&self, from: &Place, to: &Place, is_read: bool, is_certain: bool) -> Flow<bool> {
        let (world, spec) = (&*self.world, self.world.placed.device.chip().spec());
        let [source, target] = [from, to].map(|place| &world.memory.areas[place.run.area as usize]);
        let names = || [from, to].map(|place| world.area_name(place.run.area));
        if source.format != target.format {
            let [from, to] = names();
            let message =
                format!("this moves {} from `{from}` into `{to}`, which holds {}", source.format, target.format);
            return fail(
                Code::FormatMismatch,
                message,
                "give both one format; compute converts formats as it unpacks and packs",
            );
        }
        if from.run.count != to.run.count || from.run.bytes.len() != to.run.bytes.len() {
            let size = |run: &Run| match source.format.element_bytes() {
                Some(size) if from.run.count == to.run.count => fault::count(run.bytes.len() as u32 / size, "element"),
                _ => fault::count(run.count, "page"),
            };
            let [source, target] = names();
            let message = format!("this moves {} of `{source}` into {} of `{target}`", size(&from.run), size(&to.run));
            return fail(
                Code::SizeMismatch,
                message,
                "cut the larger end to size, with `[a..b]` in L1 or `.part(a..b)` on a tensor's page",
            );
        }
        if from.run.count > 1 && from.stride != to.stride {
            let [source, target] = names();
            let message = format!(
                "pages are {} bytes apart in `{source}` and {} in `{target}`, so one transfer cannot move several",
                from.stride, to.stride
            );
            return fail(Code::Misaligned, message, "move one page at a time");
        }
        let (alignment, memory) = match (from.bank, to.bank) {
            (Bank::Dram(_), _) => (spec.dram_read_alignment, "a read from DRAM"),
            (_, Bank::Dram(_)) => (spec.dram_write_alignment, "a write to DRAM"),
            _ => (spec.l1_alignment, if is_read { "a read from L1" } else { "a write to L1" }),
        };
        let [source, target] = [from, to].map(|place| place.address % u64::from(alignment));
        if source != target && is_certain && !from.run.is_empty() {
            let ([from, to], arch) = (names(), world.placed.device.chip().arch());
            let message = format!("on {arch}, {memory} needs its two addresses to agree modulo {alignment} bytes");
            let error = Diagnostic::new(Code::Misaligned, message)
                .note(format!("here the source, in `{from}`, is {source} past a multiple, and the destination, in `{to}`, is {target} past one"));
            let help = "move it to the same offset of a `Scratch` row, and from there with a local read (modulo 16) or `load` and `store`";
            return Err(error.help(help).into());
        }
        Ok(!from.run.is_empty())
    }
}
