//! Semaphores, and the cores that a signal or a transfer reaches.

use tt_kernel_ir::ir::{Op, Rect};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Core, Cores, Diagnostic, fault};
use tt_kernel_order::{
    Access, AccessKind, BitField, Change, Clock, CoreId, Destination, Predicate, Race, Signal, Thread, Traffic, Via,
    wording,
};

use super::{Flow, Halt, Run, Task, noc_id};
use crate::grid::model::{Binding, SemaphoreId};

impl Task<'_> {
    pub(super) fn predicate(&self, value: Reg, exact: bool, field: Option<[Reg; 2]>) -> Flow<Predicate> {
        let field = match field {
            Some([first, len]) => BitField { first: self.number(first)?, len: self.number(len)? },
            None => BitField::WHOLE,
        };
        Ok(Predicate { value: self.number(value)?, exact, field })
    }

    /// The way of a transfer to one core.
    pub(super) fn via(&self, noc: u8, channel: Option<Reg>) -> Flow<Via> {
        let plain = Via::plain(noc_id(noc));
        let Some(channel) = channel else { return Ok(plain) };
        Ok(Via { virtual_channel: self.number(channel)? as u8, ..plain })
    }
}

impl<'a> Run<'a> {
    pub(super) fn semaphore_effect(&mut self, task: &mut Task<'a>, op: &Op<Reg>) -> Flow {
        self.charge();
        match *op {
            Op::SemaphoreWait { semaphore, value, exact, field } => {
                let id = self.semaphore(task, semaphore)?;
                self.wait(task, id, task.predicate(value, exact, field)?)
            }
            Op::SemaphoreLoad { to, semaphore } => {
                let value = self.load(task, self.semaphore(task, semaphore)?);
                task.machine.set_var(to, value.into());
                Ok(())
            }
            Op::SemaphoreSet { semaphore, value } => {
                let id = self.semaphore(task, semaphore)?;
                let change = Change::Set(task.number(value)?);
                let access = task.clocks.access(AccessKind::Signal, task.loc);
                let signal = Signal { change, access, clock: task.clocks.release(), behind: Default::default() };
                self.land(task.thread.core(), id, signal);
                Ok(())
            }
            Op::SemaphoreSend { noc, channel, semaphore, x, y, value, increment } => {
                let id = self.semaphore(task, semaphore)?;
                let core = self.core(task, x, y)?;
                let value = task.number(value)?;
                let kind = if increment {
                    (Traffic::Atomics, Change::Add(value))
                } else {
                    (Traffic::Writes, Change::Set(value))
                };
                task.ports.start(noc_id(noc), None, false, task.loc).map_err(Halt::Fault)?;
                let clock = task.clocks.release();
                self.send(task, task.via(noc, channel)?, kind, &clock, core, id);
                Ok(())
            }
            Op::SemaphoreMulticast { noc, semaphore, ref cores, value, loops_back } => {
                let id = self.semaphore(task, semaphore)?;
                let cores = self.rectangle(task, cores)?;
                let change = Change::Set(task.number(value)?);
                let here = self.position(task.thread.core());
                let receivers: Vec<_> = cores.iter().filter(|core| loops_back || *core != here).collect();
                if receivers.is_empty() {
                    return Ok(());
                }
                // A multicast to this core alone is a plain write.
                task.ports
                    .start(noc_id(noc), (receivers != [here]).then_some(cores), false, task.loc)
                    .map_err(Halt::Fault)?;
                let clock = task.clocks.release();
                for core in receivers {
                    self.send(
                        task,
                        Via::multicast(noc_id(noc), cores),
                        (Traffic::Multicasts, change),
                        &clock,
                        core,
                        id,
                    );
                }
                Ok(())
            }
            _ => unreachable!("only the effects on semaphores come here"),
        }
    }

    pub(super) fn semaphore(&self, task: &Task<'a>, operand: Reg) -> Flow<SemaphoreId> {
        if let Binding::Semaphore(id) = self.binding(task, operand)? { Ok(id) } else { Err(Halt::Unknown) }
    }

    pub(super) fn core(&self, task: &Task<'a>, x: Reg, y: Reg) -> Flow<Core> {
        let core = Core::new(task.number(x)?, task.number(y)?);
        self.check_on_chip(core.x.saturating_add(1), core.y.saturating_add(1), || format!("core {core}"))?;
        Ok(core)
    }

    pub(super) fn rectangle(&self, task: &Task<'a>, rect: &Rect<Reg>) -> Flow<Cores> {
        let cores =
            Cores::new(task.number(rect.x0)?..task.number(rect.x1)?, task.number(rect.y0)?..task.number(rect.y1)?);
        if cores.x.start > cores.x.end || cores.y.start > cores.y.end {
            return Err(Halt::Unfit(Diagnostic::new(Code::OffGrid, "the rectangle starts after it ends").into()));
        } else if !cores.is_empty() {
            self.check_on_chip(cores.x.end, cores.y.end, || format!("the rectangle {cores}"))?;
        }
        Ok(cores)
    }

    fn check_on_chip(&self, columns: u32, rows: u32, what: impl Fn() -> String) -> Flow {
        let (width, height) = self.grid.model.program.limits.grid();
        if columns <= width && rows <= height {
            return Ok(());
        }
        Err(Halt::Fault(fault::off_grid(&what(), &format!("a chip of {width}x{height} cores"), width, height).into()))
    }

    /// Which core of the launch a task reaches, for the buffer or semaphore `name`. If there is none, the run goes on
    /// without, to find all that are missing.
    pub(super) fn reach(&mut self, task: &Task<'a>, chip: usize, core: Core, name: &str) -> Option<CoreId> {
        let cores = &self.launch.cores;
        let position = cores.binary_search_by_key(&(core.y, core.x), |core| (core.y, core.x)).ok();
        let found = position.map(|position| CoreId::new(chip * cores.len() + position));
        let is_other = found != Some(task.thread.core());
        self.trace.has_contact |= is_other;
        if is_other || !self.roles.to_neighbours.contains(&(task.kernel, task.loc)) {
            self.trace.exercised.insert((task.kernel, task.loc));
        }
        match found {
            Some(id) => self.cores[id].is_addressed |= is_other,
            None if self.trace.missing.contains(&core) => {}
            None => {
                self.trace.missing.push(core);
                self.is_ordered = false;
                let error = wording::not_in_launch(&format!("{core}{}", self.of_chip(chip)), name);
                self.report(task.thread, task.loc, error);
            }
        }
        found
    }

    /// Adds a transfer to its stream, and returns its access.
    pub(super) fn add_transfer(
        &mut self,
        task: &mut Task<'a>,
        via: Via,
        (traffic, to): (Traffic, Destination),
        kind: AccessKind,
    ) -> Access {
        let channel = *task.ports.add(via, traffic, to, task.loc, || self.channels.add());
        Access { thread: task.thread, stamp: self.channels.stamp(channel), loc: task.loc, kind }
    }

    /// Sends a signal to one core. It tells of the kernel's earlier transfers of the same kind on the same route.
    fn send(
        &mut self,
        task: &mut Task<'a>,
        via: Via,
        (traffic, change): (Traffic, Change),
        clock: &Clock,
        core: Core,
        id: SemaphoreId,
    ) {
        let Some(core) = self.reach(task, self.chip_of(task.thread.core()), core, self.grid.semaphores[id]) else {
            return;
        };
        self.charge();
        let to = Destination::core(core.index());
        for channel in task.ports.on_route(via, traffic, to) {
            // The signal starts a batch of its own.
            self.channels.mark(*channel);
        }
        let access = self.add_transfer(task, via, (traffic, to), AccessKind::Signal);
        let behind = task.ports.on_route(via, traffic, to).map(|channel| self.channels.mark(*channel)).collect();
        self.land(core, id, Signal { change, access, clock: clock.clone(), behind });
    }

    pub(super) fn land(&mut self, core: CoreId, id: SemaphoreId, signal: Signal) {
        let Signal { change, access, .. } = signal;
        let semaphore = &mut self.cores[core].semaphores[id];
        if matches!(change, Change::Add(_)) && access.thread.core() != core {
            semaphore.senders.insert(access.thread.core());
        }
        semaphore.counter.change(change, |waiter| self.ready.push_back(waiter));
        if self.is_ordered
            && let Err(race) = semaphore.signals.send(signal, &self.channels)
        {
            self.report_race(core, id, race, &access);
        }
    }

    fn wait(&mut self, task: &mut Task<'a>, id: SemaphoreId, predicate: Predicate) -> Flow {
        task.ports.check_no_link("waits for a semaphore").map_err(Halt::Fault)?;
        let core = task.thread.core();
        if let Some((race, found)) = self.cores[core].semaphores[id].signals.watch() {
            self.report_race(core, id, race, &found);
        }
        let kernels = Thread::on(core).filter_map(|thread| self.kernels[thread]);
        let is_alone =
            kernels.filter(|kernel| self.grid.bindings[*kernel].contains(&Binding::Semaphore(id))).count() == 1;
        let semaphore = &mut self.cores[core].semaphores[id];
        semaphore.quorum =
            semaphore.quorum.max((!predicate.exact && predicate.field == BitField::WHOLE).then_some(predicate.value));
        let passes = semaphore.counter.pass_or_wait(task.thread, predicate);
        if !passes || predicate.value != 0 {
            self.trace.exercised.insert((task.kernel, task.loc));
        }
        if !passes {
            return Err(Halt::Blocked);
        }
        let access = task.clocks.access(AccessKind::Signal, task.loc);
        if self.is_ordered
            && let Err(race) =
                semaphore.signals.wait(access, predicate, is_alone, &mut task.clocks.main, &mut self.channels)
        {
            self.report_race(core, id, race, &access);
        }
        Ok(())
    }

    fn load(&mut self, task: &Task<'a>, id: SemaphoreId) -> u32 {
        let core = task.thread.core();
        if let Some((race, found)) = self.cores[core].semaphores[id].signals.watch() {
            self.report_race(core, id, race, &found);
        }
        let access = task.clocks.access(AccessKind::Signal, task.loc);
        if self.is_ordered
            && let Err(race) = self.cores[core].semaphores[id].signals.load(access, &task.clocks.main, &self.channels)
        {
            self.report_race(core, id, race, &access);
        }
        self.cores[core].semaphores[id].counter.value()
    }

    pub(super) fn report_race(&mut self, core: CoreId, id: SemaphoreId, race: Race, found: &Access) {
        self.is_ordered = false;
        let error = wording::semaphore_race(self, (self.grid.semaphores[id], core), race, found);
        self.report(found.thread, found.loc, error);
    }
}
