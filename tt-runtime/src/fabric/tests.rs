use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

use fastrand::Rng;
use tt_kernel_ir::Direction::{East, North, South, West};
use tt_kernel_ir::{ChipCoord, Code, Core, Direction, MeshId};

use super::targets::Targets;
use super::*;
use crate::chip::{Board, Chip, NocId};
use crate::memory::Bank;
use crate::noc::Network;

fn chip(mesh: u32, row: u32, column: u32) -> ChipId {
    ChipId::new(MeshId::new(mesh), ChipCoord::new(row, column))
}

/// `count` copies of a mesh in a cycle, each joined from its last chip to the first of the next.
fn cycle_of(mesh: &Topology, count: u32) -> Topology {
    let [rows, columns] = mesh.size(MeshId::new(0)).unwrap();
    let meshes = (1..count).fold(mesh.clone(), |all, _| all.with_meshes(mesh));
    (0..count).fold(meshes, |all, at| {
        all.with_join(chip(at, rows - 1, columns - 1), East, chip((at + 1) % count, 0, 0), West)
    })
}

/// The packets that each worker sends, in order.
type Traffic = HashMap<(ChipId, Direction, u32), VecDeque<Targets>>;
/// For each worker and each chip, the numbers of the packets from one to the other.
type Log = HashMap<(RouterId, ChipId), Vec<usize>>;

/// Sends as fast as slots allow. Returns what was to arrive, what did, and how many routers are left holding packets.
fn drive(tables: &RoutingTables, traffic: Traffic, random: &mut Rng) -> (Log, Log, usize) {
    let mut routers = Routers::new(tables);
    let model = Chip::new(tables.topology().board());
    let mut networks: Vec<_> = tables.topology().chips().map(|_| Network::new(&model)).collect();
    let mut queues: HashMap<_, _> = traffic
        .into_iter()
        .map(|((from, side, plane), queue)| (routers.id(from, side, plane), (from, queue)))
        .collect();
    let mut expected = Log::new();
    let mut arrived = Log::new();
    for (worker, (_, queue)) in &queues {
        for (number, targets) in queue.iter().enumerate() {
            targets.iter().for_each(|to| expected.entry((*worker, *to)).or_default().push(queue.len() - number));
        }
    }
    let mut last_write = HashMap::<_, u64>::new();
    let mut events: BinaryHeap<_> = queues.keys().map(|worker| Reverse((0, *worker, true))).collect();
    while let Some(Reverse((now, id, is_worker))) = events.pop() {
        if !is_worker {
            routers.wake(now, id, &mut networks);
        } else if let Some((from, queue)) = queues.get_mut(&id) {
            while routers.free_slot(id).is_some_and(|free| free <= now)
                && let Some(targets) = queue.pop_front()
            {
                let core = Core::new(random.u32(..8), random.u32(..8));
                let writes = [(Bank::L1(core), random.u32(1..=4096))].into_iter().collect();
                let increment = random.bool().then(|| (core, random.bool()));
                let source = (&mut networks[tables.index_of(*from)], NocId::Noc0, core);
                routers.inject(now, source, id, targets, Command { writes, increment, cargo: (id, queue.len() + 1) });
            }
        }
        for notice in routers.notices.drain(..) {
            match notice {
                Notice::Wake(time, id) => events.push(Reverse((time, id, false))),
                Notice::SlotFreed(time, id) => events.push(Reverse((time, id, true))),
                Notice::Landed(to, command, times) => {
                    let last = last_write.entry((command.cargo.0, to)).or_default();
                    *last = times[0].max(*last);
                    let flushes = command.increment.is_some_and(|(_, flushes)| flushes);
                    assert!(!flushes || times[1] >= *last, "a flushed increment overtook a write");
                    arrived.entry((command.cargo.0, to)).or_default().push(command.cargo.1)
                }
            }
        }
    }
    (expected, arrived, routers.holding().count())
}

fn random_traffic(tables: &RoutingTables, packets: usize, random: &mut Rng) -> Traffic {
    let (chips, mut traffic): (Vec<_>, _) = (tables.topology().chips().collect(), Traffic::new());
    let mut sent = 0;
    while sent < packets * chips.len() {
        let [from, a, b] = [(); 3].map(|()| chips[random.usize(..chips.len())]);
        let destination = match random.u32(..6) {
            0 => Destination::Rectangle(a, b),
            1 => Destination::Hops(random.u32(1..4)..random.u32(2..8)),
            2 => Destination::Sparse(random.u32(1..32)),
            _ => Destination::Rectangle(a, a),
        };
        let side = Direction::ALL[random.usize(..4)];
        if let Some(targets) = tables.targets(from, side, &destination).ok().filter(|targets| !targets.is_empty()) {
            traffic.entry((from, side, random.u32(..tables.planes()))).or_default().push_back(targets);
            sent += 1;
        }
    }
    traffic
}

#[test]
fn random_traffic_arrives_once_and_in_order_with_the_smallest_buffers() {
    let names =
        "n300 t3000 t3000-ring galaxy galaxy-torus p300 p150x4 line:7 ring:3 ring:6 mesh:3x5 torus:3x3 torus:5x4";
    let others = [
        Topology::mesh(4, 3).wrapped(MeshAxis::X),
        Topology::mesh(4, 3).wrapped(MeshAxis::Y),
        Topology::torus(4, 4).one_dimensional(),
        Topology::t3000().with_dead_link(chip(0, 0, 1), East, 0).relaxed(),
        cycle_of(&Topology::mesh(2, 2), 5).with_links(1),
        cycle_of(&Topology::mesh(1, 1), 7).with_links(1),
        cycle_of(&Topology::mesh(3, 2).wrapped(MeshAxis::Y), 4).with_join(chip(0, 1, 0), West, chip(2, 1, 1), East),
    ];
    for topology in names.split(' ').map(|name| name.parse().unwrap()).chain(others) {
        let has_ring = [MeshAxis::X, MeshAxis::Y].iter().any(|axis| topology.is_ring(MeshId::new(0), *axis));
        let tables = RoutingTables::new(topology.with_slots(1, 1 + u32::from(has_ring))).unwrap();
        for seed in 0..3 {
            let random = &mut Rng::with_seed(seed);
            let (expected, arrived, stuck) = drive(&tables, random_traffic(&tables, 60, random), random);
            assert_eq!(stuck, 0, "{tables:?} deadlocks with seed {seed}");
            assert!(arrived == expected, "{tables:?} loses, repeats or reorders packets with seed {seed}");
        }
    }
}

#[test]
fn a_ring_deadlocks_without_the_bubble_rule() {
    let stuck = |ring: Topology| {
        let tables = RoutingTables::new(ring.with_slots(1, 2)).unwrap();
        let far = |from| tables.targets(from, East, &Destination::Hops(5..6)).unwrap();
        let traffic = tables.topology().chips().map(|from| ((from, East, 0), vec![far(from); 50].into())).collect();
        drive(&tables, traffic, &mut Rng::with_seed(0)).2
    };
    assert_eq!(stuck(Topology::ring(6)), 0);
    assert_eq!(stuck(Topology::ring(6).without_bubble_rule()), 6);
}

#[test]
fn routes_take_the_short_way_in_dimension_order() {
    let torus = RoutingTables::new(Topology::galaxy_torus()).unwrap();
    assert_eq!(torus.route(chip(0, 0, 0), chip(0, 6, 3)).unwrap(), [North, North, West]);
    assert_eq!(torus.route(chip(0, 1, 1), chip(0, 1, 1)).unwrap(), []);
    let lines = RoutingTables::new(Topology::t3000().one_dimensional()).unwrap();
    assert_eq!(lines.route(chip(0, 0, 0), chip(0, 1, 1)).unwrap_err().code(), Code::NoRoute);
}

#[test]
fn a_packet_leaves_its_mesh_by_the_nearest_exit() {
    let mesh = Topology::mesh(4, 2);
    let joined = [0, 3]
        .into_iter()
        .fold(mesh.clone().with_meshes(&mesh), |all, row| all.with_join(chip(0, row, 1), East, chip(1, row, 0), West));
    let tables = RoutingTables::new(joined).unwrap();
    assert_eq!(tables.route(chip(0, 2, 0), chip(1, 2, 0)).unwrap(), [South, East, East, North]);
    assert_eq!(tables.route(chip(0, 0, 1), chip(1, 1, 0)).unwrap(), [East, South]);
}

#[test]
fn tables_for_a_thousand_meshes_of_256_chips_need_no_chips() {
    let tables = RoutingTables::new(cycle_of(&Topology::mesh(16, 16), 1000)).unwrap();
    let mut random = Rng::with_seed(1);
    for _ in 0..50 {
        let [from, to] = [(); 2].map(|()| chip(random.u32(..1000), random.u32(..16), random.u32(..16)));
        let mut at = from;
        let mut crossings = 0;
        for hop in tables.route(from, to).unwrap() {
            let next = tables.neighbour(at, hop).unwrap();
            (crossings, at) = (crossings + u32::from(next.mesh != at.mesh), next);
        }
        let apart = from.mesh.index.abs_diff(to.mesh.index);
        assert_eq!((at, crossings), (to, apart.min(1000 - apart)));
    }
}

#[test]
fn dead_links_cost_as_many_planes_as_the_worst_pair_lost() {
    let galaxy =
        Topology::galaxy().relaxed().with_dead_link(chip(0, 0, 0), East, 1).with_dead_link(chip(0, 5, 2), North, 3);
    assert_eq!(RoutingTables::new(galaxy.clone()).unwrap().planes(), 3);
    assert_eq!(RoutingTables::new(galaxy.with_dead_link(chip(0, 0, 1), West, 2)).unwrap().planes(), 2);
}

#[test]
fn a_topology_that_cannot_be_built_is_refused_with_the_reason() {
    let pair = || Topology::line(2).with_meshes(&Topology::line(2));
    let dead = |link| Topology::n300().with_dead_link(chip(0, 0, 0), East, link);
    for (topology, reason) in [
        (Topology::mesh(0, 4), "0x4 chips"),
        (Topology::mesh(u32::MAX, u32::MAX), "1 to 256 chips"),
        (Topology::ring(4).with_slots(1, 1), "bubble rule"),
        (Topology::n300().with_max_payload(8000), "1 to 7616"),
        (Topology::mesh(3, 3).with_links(5), "with_links(4)"),
        (Topology::n300().with_board(Board::P100A), "a board with Ethernet"),
        (Topology::n300().with_links(0), "no routing plane"),
        (dead(0), "is dead"),
        (dead(2), "does not exist"),
        (dead(0).relaxed().with_reserved_planes(1), "1 dead, 1 reserved"),
        (pair(), "no links lead"),
        (pair().with_join(chip(0, 0, 0), East, chip(1, 0, 0), West), "cabled to chip [0, 1] already"),
        (pair().with_join(chip(0, 0, 1), East, chip(2, 0, 0), West), "no mesh 2"),
    ] {
        let error = RoutingTables::new(topology).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    assert!("ring:x".parse::<Topology>().unwrap_err().to_string().contains("t3000"));
}
