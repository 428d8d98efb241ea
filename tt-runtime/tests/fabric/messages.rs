//! Each kind of route and of message reaches the chips that it names, and no others.

use tt_runtime::Direction::{East, North, South, West};
use tt_runtime::{ChipCoord, ChipId, Code, Core, Direction, MeshId, Report, Result, Topology, Verdict};

use crate::{assert_fails, open, tiles, values};

/// The first chip sends its four pages, with every kind of message, along one route.
#[tt_kernel::program(buffers(pages = 4), allow(TT0312))]
mod deliver {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(
        noc: Noc1,
        fabric: Fabric,
        x: Input<Bf16>,
        y: InOut<Bf16>,
        mut pages: Scratch<Bf16>,
        came: Semaphore,
        side: Direction,
        plane: u32,
        kind: u32,
        hops: (u32, u32),
        meshes: [MeshId; 2],
        corners: [ChipCoord; 2],
        receives: bool,
    ) {
        if fabric.mesh().index == 0 && fabric.chip() == ChipCoord::new(0, 0) {
            for page in 0..4 {
                noc.read(x.page(page), &mut pages[page]);
            }
            noc.read_barrier();
            let chips = match kind {
                0 => fabric.line(hops.0..hops.1),
                1 => fabric.sparse(hops.0),
                _ => fabric.cover(fabric.locate(meshes[0], corners[0]), fabric.locate(meshes[1], corners[1])),
            };
            let (mut link, core) = (fabric.connect(noc, side, plane), noc.locate(noc.here()));
            link.slot().write_then_increment(chips, &pages[0], y.page(0), came, core, 1);
            link.slot().scatter(chips, &pages[1..3], (y.page(3), y.page(1)));
            link.slot().write(chips, &pages[3], y.page(2));
            link.slot().increment(chips, came, core, 2);
            link.close();
        }
        if receives {
            came.wait_eq(3);
        }
    }
}

enum To {
    Line(u32, u32),
    Sparse(u32),
    Rectangle(ChipId, ChipId),
}

fn chip(mesh: u32, row: u32, column: u32) -> ChipId {
    ChipId::new(MeshId::new(mesh), ChipCoord::new(row, column))
}

fn two_meshes() -> Topology {
    Topology::mesh(1, 2).with_meshes(&Topology::mesh(2, 2)).with_join(chip(0, 0, 1), East, chip(1, 1, 0), West)
}

/// Runs, under several schedules, and checks that exactly the chips numbered `reached` get the pages.
fn send(topology: Topology, (side, plane): (Direction, u32), to: To, reached: &[usize]) -> Result<Report> {
    let (cluster, origin) = (open(topology), chip(0, 0, 0));
    let (kind, hops, corners) = match to {
        To::Line(start, end) => (0, (start, end), [origin; 2]),
        To::Sparse(mask) => (1, (mask, 0), [origin; 2]),
        To::Rectangle(first, last) => (2, (0, 0), [first, last]),
    };
    let (meshes, corners) = (corners.map(|chip| chip.mesh), corners.map(|chip| chip.coord));
    let run = |seed: Option<u64>| {
        let (xs, mut ys) = (tiles(&cluster, 4, |_, page| page + 1), tiles(&cluster, 4, |_, _| 0));
        ys.iter_mut().for_each(|y| y.set_persistent(true));
        let launches = xs.iter().zip(&mut ys).enumerate().map(|(number, (x, y))| {
            let receives = reached.contains(&number);
            let launch = deliver::Args { x, y, side, plane, kind, hops, meshes, corners, receives }.on(Core::new(2, 3));
            seed.into_iter().fold(launch, |launch, seed| launch.shuffle(seed))
        });
        let launches: Vec<_> = launches.collect();
        let (verdict, report) = (cluster.verify(&launches), cluster.run(launches)?);
        assert!(matches!(verdict, Verdict::Safe(predicted) if predicted.cycles() == report.cycles()));
        for (number, pages) in values(&ys).into_iter().enumerate() {
            assert_eq!(pages, if reached.contains(&number) { [1, 3, 4, 2] } else { [0; 4] }, "on chip {number}");
        }
        Ok(report)
    };
    (0..4).try_for_each(|seed| run(Some(seed)).map(drop)).and_then(|()| run(None))
}

#[test]
fn lines_and_sparse_masks_count_hops() -> Result<()> {
    send(Topology::line(6), (East, 1), To::Line(2, 5), &[2, 3, 4])?;
    send(Topology::ring(6).with_slots(1, 2), (West, 0), To::Line(1, 6), &[1, 2, 3, 4, 5])?;
    send(Topology::line(6), (East, 0), To::Sparse(0b10101), &[1, 3, 5])?;
    send(Topology::p300(), (East, 0), To::Line(1, 1), &[]).map(drop)
}

#[test]
fn rectangles_branch_and_reach_other_meshes() -> Result<()> {
    send(Topology::t3000(), (South, 0), To::Rectangle(chip(0, 1, 3), chip(0, 1, 1)), &[5, 6, 7])?;
    send(Topology::torus(3, 3), (North, 1), To::Rectangle(chip(0, 1, 0), chip(0, 2, 2)), &[3, 4, 5, 6, 7, 8])?;
    send(two_meshes(), (East, 0), To::Rectangle(chip(1, 0, 1), chip(1, 0, 1)), &[3])?;
    send(two_meshes(), (East, 1), To::Rectangle(chip(1, 0, 0), chip(1, 1, 1)), &[2, 3, 4, 5]).map(drop)
}

#[test]
fn each_hop_takes_time_and_later_chips_start_later() -> Result<()> {
    let cycles = |skew, hop: u32| {
        let line = Topology::line(5).with_start_skew(skew);
        send(line, (East, 0), To::Line(hop, hop + 1), &[hop as usize]).map(|report| report.cycles())
    };
    let per_hop = (cycles(0, 4)? - cycles(0, 1)?) / 3;
    assert!((700..1500).contains(&per_hop), "{per_hop}");
    assert!(cycles(50_000, 1)? >= 4 * 50_000);
    Ok(())
}

#[test]
fn a_route_that_does_not_exist_is_refused() {
    let next = || To::Line(1, 2);
    for (topology, channel, to, phrase) in [
        (Topology::n300(), (East, 2), next(), "no routing plane 2"),
        (Topology::n300(), (West, 0), next(), "no link on its west side"),
        (Topology::n300(), (East, 0), To::Line(1, 3), "the mesh ends after 1 other chip"),
        (Topology::ring(3), (East, 0), To::Line(1, 4), "the ring comes back"),
        (Topology::n300(), (East, 0), To::Line(0, 2), "to itself"),
        (Topology::t3000(), (East, 0), To::Sparse(1), "one-dimensional"),
        (Topology::t3000(), (East, 0), To::Rectangle(chip(0, 0, 0), chip(0, 1, 1)), "starts south"),
        (Topology::t3000(), (East, 0), To::Rectangle(chip(0, 3, 1), chip(0, 3, 1)), "that mesh is 2x4"),
    ] {
        assert_fails(send(topology, channel, to, &[]), Code::NoRoute, &[phrase, "messages.rs"]);
    }
    let small = Topology::n300().with_max_payload(2048);
    assert_fails(send(small, (East, 0), next(), &[1]), Code::SizeMismatch, &["4096 bytes of payload"]);
}

#[test]
fn a_multicast_stays_in_one_mesh() {
    for to in [To::Line(1, 3), To::Rectangle(chip(0, 0, 1), chip(1, 1, 0))] {
        assert_fails(send(two_meshes(), (East, 0), to, &[]), Code::AcrossMeshes, &["mesh 1"]);
    }
}

#[test]
fn a_deadlock_names_the_chips_that_wait_and_those_that_signal() {
    let phrases =
        ["core (2, 3) of chip [0, 2], chip [0, 3] waits for `came`", "has finished on core (2, 3) of chip [0, 0]"];
    assert_fails(send(Topology::line(4), (East, 0), To::Line(1, 2), &[1, 2, 3]), Code::SemaphoreDeadlock, &phrases);
}

#[test]
fn a_chip_must_wait_for_what_is_sent_to_it() {
    let outcome = send(Topology::line(3), (East, 0), To::Line(1, 3), &[1]);
    assert_fails(outcome, Code::ExitInFlight, &["chip [0, 2] can end its launch before this write lands"]);
}
