//! A kernel ends with nothing in flight and no multicast path held.

use tt_runtime::{Code, Core, Cores, Launch};

use crate::judge::{judge, n150, refused};
use crate::snapshot::assert_report;

/// The macro does not sample arrays, so these choices are left to the launch.
#[tt_kernel::program(buffers(tiles = 3))]
mod traffic {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn start(noc: Noc0, mut tiles: Scratch<Bf16>, seen: Semaphore, barriers: [bool; 3]) {
        let peer = noc.locate(Core::new(1, 0));
        noc.fill(&mut tiles[0], 1.0);
        noc.zero(&mut tiles[1]);
        noc.write(&tiles[0], tiles[2].on(peer));
        noc.increment(seen, peer, 1);
        noc.flush();
        if barriers[0] {
            noc.read_barrier();
        }
        if barriers[1] {
            noc.write_barrier();
        }
        if barriers[2] {
            noc.atomic_barrier();
        }
    }
}

#[test]
fn each_kind_of_transfer_needs_its_own_barrier() {
    let launch = |barriers| traffic::Args { barriers }.on(Cores::grid(2, 1));
    judge(&n150(), launch([true; 3])).unwrap();
    for (missing, barrier) in ["read_barrier", "write_barrier", "atomic_barrier"].into_iter().enumerate() {
        let error = refused(&n150(), launch([0, 1, 2].map(|kind| kind != missing)), Code::ExitInFlight);
        assert!(error.diagnostics()[0].help.as_ref().unwrap().contains(barrier), "{error}");
    }
    assert_report("exit_in_flight", &refused(&n150(), launch([true, true, false]), Code::ExitInFlight));
}

#[tt_kernel::program(buffers(tile = 1), allow(TT0312))]
mod linked {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut tile: Scratch<Bf16>, sent: Semaphore, unicast: [Core; 1], flagged: [u32; 1]) {
        noc.fill(&mut tile, 1.0);
        noc.multicast_linked(&tile, noc.cover(Cores::row(0, 0..3)));
        if unicast[0].x > 0 {
            noc.set(sent, noc.locate(unicast[0]), 1);
        }
        noc.multicast_set(sent, noc.cover(Cores::row(0, 0..flagged[0])), 1);
        noc.write_barrier();
    }
}

fn after_link(unicast: u32, flagged: u32) -> Launch<'static> {
    linked::Args { unicast: [Core::new(unicast, 0)], flagged: [flagged] }.on(Cores::grid(3, 1))
}

#[test]
fn only_a_multicast_to_the_same_cores_may_follow_a_linked_one() {
    judge(&n150(), after_link(0, 3)).unwrap();
    assert_report("open_link", &refused(&n150(), after_link(1, 3), Code::OpenLink));
    refused(&n150(), after_link(0, 2), Code::OpenLink);
    refused(&n150(), after_link(0, 0), Code::OpenLink);
}
