//! Transfers as packets on the two NoCs.

use tt_kernel_ir::Core;

use super::transfer::{Cycle, Times, Transfer, TransferKind};
use crate::chip::{Chip, Noc0Coord, NocId};
use crate::memory::Bank;

/// The state of a chip's NoCs and DRAM banks during one launch.
pub(crate) struct Network {
    chip: Chip,
    links: [Vec<Cycle>; 2],
    banks: Vec<Cycle>,
}

impl Network {
    pub fn new(chip: &Chip) -> Self {
        let links = NocId::ALL.map(|noc| vec![0; chip.torus(noc).link_count()]);
        Self { chip: chip.clone(), links, banks: vec![0; chip.dram_banks() as usize] }
    }

    /// When a barrier or flush that is called at `now` returns, if the last thing it waits for happens at `done`.
    pub fn barrier(&self, now: Cycle, done: Cycle) -> Cycle {
        now.max(done) + self.chip.spec().noc.barrier
    }

    /// Starts a transfer whose call begins at `now`. Calls must come in order of `now`.
    pub fn submit(&mut self, now: Cycle, transfer: Transfer) -> Times {
        let spec = self.chip.spec();
        let (timing, torus) = (&spec.noc, self.chip.torus(transfer.noc));
        let here = self.core(transfer.initiator);
        let (peer, is_read) = match transfer.kind {
            TransferKind::Read { from } => (from, true),
            TransferKind::Write { to } => (to, false),
            TransferKind::Atomic { to } => (Bank::L1(to), false),
            TransferKind::Multicast { to, .. } => (Bank::L1(Core::new(to.x.end - 1, to.y.end - 1)), false),
        };
        let there = match peer {
            Bank::L1(core) => self.core(core),
            Bank::Dram(bank) => self.chip.dram_endpoint(bank, transfer.noc).expect("the bank exists"),
        };
        let issued = now + if is_read { timing.issue_read } else { timing.issue_write };
        let (out, back) = (torus.route(here, there), torus.route(there, here));
        let flits = u64::from(transfer.bytes.div_ceil(spec.flit_bytes)) + 1;
        let mut sent = issued + flits;
        for link in if is_read { back.links() } else { out.links() } {
            let free = &mut self.links[transfer.noc.index()][link];
            *free = issued.max(*free) + flits;
            sent = sent.max(*free);
        }
        if let Bank::Dram(bank) = peer {
            let free = &mut self.banks[bank as usize];
            *free = issued.max(*free) + u64::from(transfer.bytes) * 1000 / timing.dram_bytes_per_kilocycle;
            sent = sent.max(*free + timing.dram_latency);
        }
        let acked = sent + (out.hops() + back.hops()) * timing.hop + 4 * timing.port;
        let landed = if is_read { acked } else { sent + out.hops() * timing.hop + 2 * timing.port };
        Times { issued, sent, landed, acked }
    }

    fn core(&self, core: Core) -> Noc0Coord {
        self.chip.logical_to_noc0(core).expect("the core exists")
    }
}
