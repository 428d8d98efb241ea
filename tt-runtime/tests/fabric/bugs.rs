//! Bugs that were reported against TT-Metalium's fabric kernels, as they would be written here.

use tt_runtime::{Code, Cores, Report, Result, Topology};

use crate::{assert_fails, open, tiles, values};

/// Core (0, 0) of the first chip writes two pages into the L1 of core (0, 0) of the second, and signals its core
/// (1, 0), which fetches them.
#[tt_kernel::program(buffers(staging = 1, inbox = 2, fetched = 2), allow(TT0312))]
mod hand_over {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(
        noc: Noc0,
        fabric: Fabric,
        x: Input<Bf16>,
        mut staging: Scratch<Bf16>,
        inbox: Scratch<Bf16>,
        ready: Semaphore,
        sent: Semaphore,
        plan: [bool; 3],
        planes: (u32, u32),
    ) {
        let (greets, frees_source, flushes) = (plan[0], plan[1], plan[2]);
        let (next, here) = (fabric.hops(1), noc.locate(noc.here()));
        if fabric.chip().column == 1 {
            let mut back = fabric.connect(noc, fabric.locate(MeshId::new(0), ChipCoord::new(0, 0)), 0);
            back.slot().increment(next, ready, here, 1);
            back.close();
            return;
        }
        ready.wait_min(greets as u32);
        let mut link = fabric.connect(noc, Direction::East, planes.0);
        for page in 0..2 {
            noc.read(x.page(page), &mut staging[0]);
            noc.read_barrier();
            link.slot().write(next, &staging[0], inbox[page].on(here));
            if frees_source {
                noc.flush();
            }
        }
        link.close();
        let mut link = fabric.connect(noc, Direction::East, planes.1);
        let slot = if flushes { link.slot() } else { link.slot().unflushed() };
        slot.increment(next, sent, noc.locate(Core::new(1, 0)), 1);
        link.close();
        ready.wait_min(1);
    }

    #[writer(when = core.x == 1)]
    fn fetch(
        noc: Noc1,
        fabric: Fabric,
        y: InOut<Bf16>,
        inbox: Scratch<Bf16>,
        mut fetched: Scratch<Bf16>,
        sent: Semaphore,
    ) {
        if fabric.chip().column == 1 {
            sent.wait_min(1);
            noc.read(inbox[..].on(noc.locate(Core::new(0, 0))), &mut fetched[..]);
            noc.read_barrier();
            for page in 0..2 {
                noc.write(&fetched[page], y.page(page));
            }
            noc.write_barrier();
        }
    }
}

const RIGHT: [bool; 3] = [true; 3];

fn run(topology: Topology, plan: [bool; 3], planes: (u32, u32)) -> Result<Report> {
    let cluster = open(topology);
    let (xs, mut ys) = (tiles(&cluster, 2, |chip, page| 10 * chip + page + 5), tiles(&cluster, 2, |_, _| 0));
    let launches = xs.iter().zip(&mut ys).map(|(x, y)| hand_over::Args { x, y, plan, planes }.on(Cores::grid(2, 1)));
    let outcome = cluster.run(launches);
    assert_eq!(values(&ys), [[0, 0], if outcome.is_ok() { [5, 6] } else { [0, 0] }]);
    outcome
}

/// tt-metal#19765
#[test]
fn k41_a_signal_to_another_core_follows_its_data_unless_told_not_to() {
    run(Topology::n300(), RIGHT, (0, 0)).unwrap();
    let phrases =
        ["slot 0 of `inbox` on core (0, 0) of chip [0, 1]", "`send` on core (0, 0) of chip [0, 0]", "unflushed"];
    assert_fails(run(Topology::n300(), [true, true, false], (0, 0)), Code::DataRace, &phrases);
}

#[test]
fn a_signal_on_another_plane_can_overtake_its_data() {
    run(Topology::n300(), RIGHT, (1, 1)).unwrap();
    assert_fails(run(Topology::n300(), RIGHT, (0, 1)), Code::DataRace, &["another plane"]);
}

/// tt-metal#50813. Where no argument decides it, `cargo check` refuses this: see the UI test `fabric/source_reused`.
#[test]
fn k42_a_staging_page_is_not_refilled_while_it_is_being_sent() {
    assert_fails(
        run(Topology::n300(), [true, false, true], (0, 0)),
        Code::SourceInFlight,
        &["`staging`", "noc.flush()"],
    );
}

/// tt-metal#57458. The verdict does not depend on how far apart the chips really start.
#[test]
fn k43_a_chip_is_not_written_before_it_has_started() {
    for skew in [0, 1_000_000] {
        let topology = || Topology::n300().with_start_skew(skew);
        run(topology(), RIGHT, (0, 0)).unwrap();
        assert_fails(run(topology(), [false, true, true], (0, 0)), Code::EarlyWrite, &["before chip [0, 1] is known"]);
    }
}

/// Each chip sends a page east, closes at once, and reuses the page.
#[tt_kernel::program(buffers(page = 1))]
mod close_at_once {
    use tt_kernel::prelude::*;

    #[writer]
    fn pass(noc: Noc1, fabric: Fabric, x: Input<Bf16>, y: InOut<Bf16>, mut page: Scratch<Bf16>, came: Semaphore) {
        noc.read(x.page(0), &mut page[0]);
        noc.read_barrier();
        let mut east = fabric.connect(noc, Direction::East, 0);
        east.slot().write(fabric.hops(1), &page[0], y.page(0));
        east.slot().increment(fabric.hops(1), came, noc.locate(noc.here()), 1);
        east.close();
        noc.fill(&mut page[0], 99.0);
        came.wait_min(1);
    }
}

#[test]
fn k43_a_tensor_is_no_safer_than_a_buffer_unless_it_is_persistent() {
    let cluster = open(Topology::ring(3));
    let (xs, mut ys) = (tiles(&cluster, 1, |chip, _| chip + 1), tiles(&cluster, 1, |_, _| 0));
    let launches = xs.iter().zip(&mut ys).map(|(x, y)| close_at_once::Args { x, y }.on(Cores::grid(1, 1)));
    assert_fails(cluster.run(launches), Code::EarlyWrite, &["`y`", "set_persistent"]);
}

/// tt-metal#26625
#[test]
fn k44_closing_drains_what_is_in_flight() {
    let cluster = open(Topology::ring(3).with_board(tt_runtime::Board::P150));
    for seed in 0..8 {
        let (xs, mut ys) = (tiles(&cluster, 1, |chip, _| chip + 1), tiles(&cluster, 1, |_, _| 0));
        ys.iter_mut().for_each(|y| y.set_persistent(true));
        let launches =
            xs.iter().zip(&mut ys).map(|(x, y)| close_at_once::Args { x, y }.on(Cores::grid(1, 1)).shuffle(seed));
        cluster.run(launches).unwrap();
        assert_eq!(values(&ys), [[3], [1], [2]]);
    }
}

/// tt-metal#43978
#[test]
fn k45_a_link_that_dispatch_holds_is_refused() {
    let topology = || Topology::n300().with_reserved_planes(1);
    run(topology(), RIGHT, (0, 0)).unwrap();
    assert_fails(run(topology(), RIGHT, (1, 1)), Code::NoRoute, &["1 reserved for dispatch", "at most 1 link"]);
}
