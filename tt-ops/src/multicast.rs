//! The handshake by which one core reads an operand for many.

use tt_kernel::prelude::*;

/// The cores that share an operand's blocks, the one that reads them, and their semaphores.
///
/// For each block, the others [`ask`](Self::ask) and then [`receive`](Self::receive). The reader calls
/// [`wait_for_room`](Self::wait_for_room), [`send`](Self::send) any number of times, and [`announce`](Self::announce).
#[device]
pub struct Group {
    pub cores: Cores,
    pub reader: Core,
    pub ready: Semaphore,
    pub sent: Semaphore,
}

#[device]
impl Group {
    /// Tells the reader that this core has room.
    pub fn ask(&self, noc: Noc0) {
        self.sent.set(0);
        noc.increment(self.ready, noc.locate(self.reader), 1);
    }

    pub fn receive(&self) {
        self.sent.wait_eq(1);
    }

    pub fn wait_for_room(&self, noc: Noc0) {
        let others = noc.cover(self.cores).others();
        if others > 0 {
            self.ready.wait_eq(others);
            self.ready.set(0);
        }
    }

    pub fn send<F: Format>(&self, noc: Noc0, tiles: &Back<[F]>) {
        let cores = noc.cover(self.cores);
        if cores.others() > 0 && !tiles.is_empty() {
            noc.multicast_linked(tiles, cores);
        }
    }

    /// Tells the others that all has been sent, and waits until it has left this core.
    pub fn announce(&self, noc: Noc0) {
        let cores = noc.cover(self.cores);
        if cores.others() > 0 {
            noc.multicast_set(self.sent, cores, 1);
            noc.flush();
        }
    }
}
