//! TT0401: the first chip of a line waits for a signal from the west.

#[tt_kernel::program]
#[requires(launch.len() == 1 && fabric.rows() == 1)]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    fn pass(noc: Noc1, fabric: Fabric, turn: Semaphore) {
        let column = fabric.chip().column;
        turn.wait_eq(1);
        if column + 1 < fabric.columns() {
            let mut link = fabric.connect(noc, Direction::East, 0);
            link.slot().increment(fabric.hops(1), turn, noc.locate(noc.here()), 1);
            link.close();
        }
    }
}

fn main() {}
