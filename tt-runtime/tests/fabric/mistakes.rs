//! Routers that are shared or jammed, and launches that do not fit their cluster.

use tt_kernel::prelude::*;
use tt_runtime::{BufferDef, Cluster, Code, Launch, Placement, Topology};

use crate::{assert_fails, open, tiles};

/// Each core sends `packets` increments far round a ring. With `in_turn`, each waits for the one before to close.
#[tt_kernel::program(buffers(unused = depth))]
mod count {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(
        noc: Noc1,
        fabric: Fabric,
        _unused: Scratch<Bf16>,
        came: Semaphore,
        turn: Semaphore,
        cores: u32,
        packets: u32,
        in_turn: bool,
        _depth: u32,
    ) {
        let x = noc.here().x;
        turn.wait_min((in_turn && x > 0) as u32);
        let mut link = fabric.connect(noc, Direction::East, 0);
        for _ in 0..packets {
            link.slot().increment(fabric.hops(fabric.columns() - 1), came, noc.locate(noc.here()), 1);
        }
        link.close();
        if x + 1 < cores {
            noc.increment(turn, noc.locate(Core::new(x + 1, 0)), 1);
            noc.atomic_barrier();
        }
        came.wait_min(packets);
    }
}

fn launch(cores: u32, packets: u32, in_turn: bool, depth: u32) -> Launch<'static> {
    count::Args { cores, packets, in_turn, depth }.on(Cores::grid(cores, 1))
}

#[test]
fn a_router_serves_one_connection_at_a_time() {
    let run = |skew, packets, in_turn| {
        open(Topology::ring(3).with_start_skew(skew)).run(vec![launch(2, packets, in_turn, 1); 3])
    };
    run(0, 20, true).unwrap();
    assert_fails(run(0, 20, false), Code::SharedChannel, &["east router of plane 0", "of every chip", "connects here"]);
    assert_fails(run(10_000, 0, false), Code::SharedChannel, &["east router of plane 0"]);
}

#[test]
fn a_loaded_ring_needs_the_bubble_rule() {
    let run = |ring: Topology| open(ring.with_slots(1, 2).with_start_skew(0)).run(vec![launch(1, 200, false, 1); 8]);
    let report = run(Topology::ring(8)).unwrap().to_string();
    assert!(report.contains("of ring:8") && report.contains("a free slot in the router"), "{report}");
    assert_fails(run(Topology::ring(8).without_bubble_rule()), Code::FabricDeadlock, &["8 routers"]);
}

#[test]
fn every_chip_needs_a_launch_with_the_same_buffers() {
    let (cluster, with_depth) = (open(Topology::ring(3)), |depth| launch(1, 1, false, depth));
    assert_fails(cluster.run([1, 1].map(with_depth)), Code::Launch, &["each of its 3 chips, and has 2"]);
    assert_fails(
        cluster.run([1, 1, 2].map(with_depth)),
        Code::Launch,
        &["that of chip [0, 2] has the buffer `unused`, 2"],
    );
    assert_fails(cluster.run([1, 9999, 1].map(with_depth)), Code::L1Budget, &["the launch of chip [0, 1]"]);
    assert_fails(cluster.devices()[0].run(with_depth(1)), Code::Launch, &["`send` uses the fabric", "`Cluster`"]);
    let one_shuffled = [with_depth(1), with_depth(1).shuffle(1), with_depth(1)];
    assert_fails(cluster.run(one_shuffled), Code::Launch, &["chip [0, 1] has other options"]);
    cluster.run([1, 1, 1].map(with_depth)).unwrap();
}

#[writer]
fn overwrite(noc: Noc1, fabric: Fabric, y: InOut<Bf16>, mut page: Scratch<Bf16>) {
    noc.fill(&mut page[0], 1.0);
    let mut link = fabric.connect(noc, Direction::East, 0);
    link.slot().write(fabric.hops(1), &page[0], y.page(0));
    link.close();
}

#[writer]
fn look(noc: Noc1, y: Input<Bf16>, mut page: Scratch<Bf16>) {
    noc.read(y.page(0), &mut page[0]);
    noc.read_barrier();
}

#[test]
fn another_chips_input_cannot_be_written() {
    let cluster = open(Topology::n300());
    let (mut ys, page, core) = (tiles(&cluster, 1, |_, _| 0), &BufferDef::tiles("page", 1), Core::new(0, 0));
    let [ours, theirs] = &mut ys[..] else { unreachable!() };
    let launches = [overwrite { y: ours, page }.on(core), look { y: &*theirs, page }.on(core)];
    assert_fails(cluster.run(launches), Code::TensorAccess, &["`y` of chip [0, 1]", "`Input`"]);
}

#[writer]
fn name_sides(fabric: Fabric) {
    dprint!("{} {}", fabric.has_neighbour(Direction::East), fabric.has_neighbour(Direction::North));
}

#[test]
fn a_kernel_knows_which_sides_are_cabled_and_its_lines_name_their_chip() {
    let report = open(Topology::mesh(2, 2)).run(vec![name_sides {}.on(Core::new(0, 0)); 4]).unwrap();
    let lines = report.printed().iter().map(|line| format!("{}: {}", line.chip.unwrap().coord, line.text));
    let expected = ["[0, 0]: true false", "[0, 1]: false false", "[1, 0]: true true", "[1, 1]: false true"];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

#[test]
fn impossible_systems_are_refused() {
    let refusal = |topology| Cluster::open(topology).unwrap_err().to_string();
    assert!(refusal(Topology::line(1).with_links(u32::MAX)).contains("4294967295 links"));
    assert!(refusal(Topology::t3000().with_meshes(&Topology::p150x4())).contains("different boards"));
}

#[reader]
fn hold(noc: Noc0, mut tiles: Scratch<Bf16>) {
    noc.fill(&mut tiles[0], 0.0);
}

#[test]
fn buffers_that_share_addresses_do_so_on_every_chip() {
    let cluster = open(Topology::ring(3));
    let [left, right] = ["left", "right"].map(|name| BufferDef::<Bf16>::tiles(name, 300));
    let launch = || hold { tiles: &left }.on(Core::new(0, 0)).with(hold { tiles: &right }.on(Core::new(1, 0)));
    let crowd = |chip: usize| cluster.devices()[chip].alloc_in::<Bf16>([32 * 64 * 200, 32], Placement::L1).unwrap();

    let _first = crowd(1);
    assert_fails(
        cluster.run([launch(), launch(), launch()]),
        Code::L1Budget,
        &["`right`", "at another on chip [0, 1]"],
    );
    let _others = [0, 2].map(crowd);
    cluster.run([launch(), launch(), launch()]).unwrap();
}

#[tt_kernel::program(buffers(row(depth = 1, width = 32)), allow(TT0312))]
mod send_part {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(noc: Noc1, fabric: Fabric, y: InOut<Row<U32>>, mut row: Scratch<Row<U32>>, came: Semaphore, first: u32) {
        if fabric.chip().column == 0 {
            noc.fill(&mut row[0], 7);
            let mut link = fabric.connect(noc, Direction::East, 0);
            link.slot().write(fabric.hops(1), &row[0][first..32], y.page(0).part(first..32));
            link.slot().increment(fabric.hops(1), came, noc.locate(noc.here()), 1);
            link.close();
        } else {
            came.wait_min(1);
        }
    }
}

#[test]
fn a_payload_starts_aligned() {
    let run = |first| {
        let cluster = open(Topology::n300());
        let mut ys: Vec<_> = cluster.devices().iter().map(|chip| chip.upload(&[0_u32; 32], [1, 32]).unwrap()).collect();
        cluster.run(ys.iter_mut().map(|y| {
            y.set_persistent(true);
            send_part::Args { y, first }.on(Core::new(0, 0))
        }))
    };
    run(4).unwrap();
    assert_fails(run(5), Code::Misaligned, &["multiple of 16 bytes, and this one starts 4 past one"]);
}
