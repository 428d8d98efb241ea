//! Semaphores: their values, which change as signals land, and the waits on them.

use smallvec::SmallVec;
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Core, Cores};

use super::state::{Event, Lane, Semaphore, State, Traffic, Wait, World};
use super::turn::{Flow, Halt, Turn};
use crate::launch::Binding;
use crate::memory::Bank;
use crate::noc::{Times, TransferKind};
use crate::order::{AccessKind, Change, Clock, Predicate, Signal};

/// The bytes of a semaphore's word.
const WORD: u32 = 4;

impl World<'_> {
    pub fn semaphore_index(&self, position: u32, semaphore: usize) -> u32 {
        position * self.placed.semaphores.len() as u32 + semaphore as u32
    }

    pub fn change_semaphore(&mut self, index: u32, change: Change) {
        let Semaphore { value, waiters, .. } = &mut self.semaphores[index as usize];
        *value = match change {
            Change::Set(new) => new,
            Change::Add(amount) => value.wrapping_add(amount),
        };
        waiters.retain(|(thread, predicate)| {
            if predicate.holds(*value) {
                self.events.push(self.events.now, Event::Resume(*thread));
            }
            !predicate.holds(*value)
        });
    }
}

impl Turn<'_, '_> {
    /// The number of a semaphore in the launch, and its index on `core`.
    fn semaphore_on(&self, semaphore: Reg, core: Core) -> Flow<(usize, u32)> {
        let binding @ Binding::Semaphore(semaphore) = self.binding(semaphore)? else { return Err(Halt::Undecided) };
        Ok((semaphore, self.world.semaphore_index(self.position_of(core, self.name_of(binding))?, semaphore)))
    }

    pub fn wait_semaphore(&mut self, semaphore: Reg, predicate: Predicate) -> Flow {
        self.catch_up()?;
        self.check_not_holding_path("waits for a semaphore")?;
        let (semaphore, index) = self.semaphore_on(semaphore, self.task.core)?;
        if let Some((race, found)) = self.world.semaphores[index as usize].signals.watch() {
            let error = self.world.semaphore_race(index, race, &found);
            self.world.report_at(&found, error);
            return self.block(State::Failed);
        }
        let holders = self
            .world
            .kernels_at(self.task.position())
            .filter(|(_, kernel)| kernel.bindings.contains(&Binding::Semaphore(semaphore)));
        let (alone, access) = (holders.count() == 1, self.access(AccessKind::Signal));
        let state = &mut self.world.semaphores[index as usize];
        if !predicate.holds(state.value) {
            state.waiters.push((self.task.thread, predicate));
            return self.block(State::Blocked(Wait::Semaphore { semaphore, predicate }));
        }
        let verdict = state.signals.wait(access, predicate, alone, &mut self.task.clock, &mut self.world.channels);
        self.time_handshake();
        verdict.map_err(|race| self.world.semaphore_race(index, race, &access).into())
    }

    pub fn set_semaphore(&mut self, semaphore: Reg, value: u32) -> Flow {
        self.catch_up()?;
        let (_, index) = self.semaphore_on(semaphore, self.task.core)?;
        let (access, change) = (self.access(AccessKind::Signal), Change::Set(value));
        let clock = self.task.clock.release(self.task.thread);
        self.record_signal(index, Signal { change, access, clock, behind: SmallVec::new() })?;
        self.world.events.now = self.task.timeline.now();
        self.world.change_semaphore(index, change);
        self.task.has_stored = true;
        Ok(())
    }

    pub fn send_signal(&mut self, noc: u8, semaphore: Reg, core: Core, change: Change) -> Flow {
        self.catch_up()?;
        let (_, index) = self.semaphore_on(semaphore, core)?;
        let (kind, traffic) = match change {
            Change::Add(_) => (TransferKind::Atomic { to: core }, Traffic::Atomics),
            Change::Set(_) => (TransferKind::Write { to: Bank::L1(core) }, Traffic::Writes),
        };
        let times = self.submit(noc, kind, WORD)?;
        let clock = self.task.clock.release(self.task.thread);
        self.launch_signal((Lane::plain(noc), traffic), (core, index), change, clock, times)
    }

    pub fn multicast_signal(&mut self, noc: u8, semaphore: Reg, cores: Cores, value: u32) -> Flow {
        self.catch_up()?;
        let receivers = cores.iter().filter(|core| *core != self.task.core);
        let targets =
            receivers.map(|core| Ok((core, self.semaphore_on(semaphore, core)?.1))).collect::<Flow<Vec<_>>>()?;
        if targets.is_empty() {
            return Ok(());
        }
        let times =
            self.submit(noc, TransferKind::Multicast { to: cores, include_self: false, linked: false }, WORD)?;
        let clock = self.task.clock.release(self.task.thread);
        let lane = Lane { cores: Some(cores), ..Lane::plain(noc) };
        targets.into_iter().try_for_each(|target| {
            self.launch_signal((lane, Traffic::Multicasts), target, Change::Set(value), clock.clone(), times)
        })
    }

    fn launch_signal(
        &mut self,
        (lane, traffic): (Lane, Traffic),
        (core, index): (Core, u32),
        change: Change,
        clock: Clock,
        mut times: Times,
    ) -> Flow {
        let bank = Bank::L1(core);
        times.landed = times.landed.max(self.ahead_of_signal(lane, traffic, bank).1);
        if traffic != Traffic::Atomics {
            self.enqueue(lane, Traffic::Sources, None, AccessKind::Send, times);
        }
        let (access, landed) = self.enqueue(lane, traffic, Some(bank), AccessKind::Signal, times);
        let (behind, _) = self.ahead_of_signal(lane, traffic, bank);
        self.record_signal(index, Signal { change, access, clock, behind })?;
        self.world.events.push(landed, Event::Signal(index, change));
        Ok(())
    }

    pub fn record_signal(&mut self, index: u32, signal: Signal) -> Flow {
        let access = signal.access;
        let verdict = self.world.semaphores[index as usize].signals.send(signal, &self.world.channels);
        verdict.map_err(|race| self.world.semaphore_race(index, race, &access).into())
    }
}
