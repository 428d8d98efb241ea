use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use tt_kernel_ir::{Core, Cores};

use super::TransferKind::{Atomic, Multicast, Read, Write};
use super::*;
use crate::chip::NocId::{Noc0, Noc1};
use crate::chip::{Board, Chip, Noc0Coord, NocId};
use crate::memory::Bank;
use crate::order::Thread;

const ORIGIN: Core = Core::new(0, 0);

fn network() -> Network {
    Network::new(&Chip::new(Board::N150))
}

fn l1(x: u32, y: u32) -> Bank {
    Bank::L1(Core::new(x, y))
}

fn transfer(noc: NocId, initiator: Core, kind: TransferKind, bytes: u32) -> Transfer {
    Transfer { noc, initiator, kind, bytes, virtual_channel: tt_kernel_ir::ir::USUAL_CHANNEL, uses_state: false }
}

fn alone(kind: TransferKind, bytes: u32) -> Times {
    network().submit(0, transfer(Noc0, ORIGIN, kind, bytes))
}

/// When each of `kernels` has its `count` transfers acknowledged, if all start together and issue without pause.
fn finish_times(kernels: u32, count: u32, nth: impl Fn(u32, u32) -> Transfer) -> Vec<Cycle> {
    let mut network = network();
    let mut finished = vec![0; kernels as usize];
    let mut queue: BinaryHeap<_> = (0..kernels).map(|kernel| Reverse((0, kernel, 0))).collect();
    while let Some(Reverse((now, kernel, index))) = queue.pop() {
        let times = network.submit(now, nth(kernel, index));
        finished[kernel as usize] = times.acked.max(finished[kernel as usize]);
        if index + 1 < count {
            queue.push(Reverse((times.issued, kernel, index + 1)));
        }
    }
    finished
}

fn duration(kernels: u32, count: u32, nth: impl Fn(u32, u32) -> Transfer) -> f64 {
    finish_times(kernels, count, nth).into_iter().max().unwrap() as f64
}

fn nth_core(index: u32) -> Core {
    Core::new(index % 8, index / 8)
}

#[test]
fn a_round_trip_costs_the_rings_it_enters_and_not_the_distance() {
    let read = |from| alone(Read { from }, 32).acked;
    assert_eq!(read(l1(0, 1)), read(l1(0, 7)));
    assert_eq!(read(l1(0, 1)) - read(l1(0, 0)), 12 * 9);
    assert_eq!(read(l1(5, 3)) - read(l1(0, 0)), (12 + 10) * 9);
    let write = |to| alone(Write { to }, 32).landed;
    assert_eq!(write(l1(3, 0)) - write(l1(1, 0)), 2 * 9);
}

#[test]
fn a_long_transfer_is_issued_packet_by_packet() {
    let issued = |bytes| alone(Read { from: l1(1, 1) }, bytes).issued;
    assert_eq!([issued(0), issued(8192), issued(8193)], [issued(1), issued(1), 2 * issued(1)]);
}

#[test]
fn only_a_shared_link_slows_two_streams() {
    let stream = |noc, from: (u32, u32), to| transfer(noc, Core::new(from.0, from.1), Write { to }, 8192);
    let first = stream(Noc0, (0, 1), l1(3, 1));
    let beside = |second| duration(2, 50, |kernel, _| [first, second][kernel as usize]) / duration(1, 50, |_, _| first);
    assert!(beside(stream(Noc0, (1, 1), l1(2, 1))) > 1.9);
    assert!(beside(stream(Noc0, (1, 0), l1(1, 2))) < 1.01, "they cross inside a router");
    assert!(beside(stream(Noc1, (3, 1), l1(0, 1))) < 1.01);
}

#[test]
fn a_bank_gives_the_same_bandwidth_to_one_core_or_many() {
    for cores in [1, 48] {
        for kind in [Read { from: Bank::Dram(4) }, Write { to: Bank::Dram(4) }] {
            let cycles = duration(cores, 100, |core, _| transfer(Noc0, nth_core(core), kind, 8192));
            let bytes_per_cycle = f64::from(cores * 100 * 8192) / cycles;
            assert!((21.0..22.5).contains(&bytes_per_cycle), "{cores} cores, {kind:?}: {bytes_per_cycle}");
        }
    }
}

#[test]
fn reads_and_writes_share_a_bank_across_the_nocs() {
    let bank = Bank::Dram(4);
    let both = [transfer(Noc0, ORIGIN, Read { from: bank }, 2048), transfer(Noc1, ORIGIN, Write { to: bank }, 2048)];
    assert!(duration(2, 200, |kernel, _| both[kernel as usize]) > 1.9 * duration(1, 200, |_, _| both[0]));
}

#[test]
fn a_bank_loses_time_with_the_bytes_that_it_reads_and_writes_at_once() {
    let bank = Bank::Dram(4);
    let busy = |bytes, pause| {
        let mut network = network();
        for _ in 0..65_536 / bytes {
            network.submit(0, transfer(Noc0, ORIGIN, Read { from: bank }, bytes));
        }
        network.submit(pause, transfer(Noc1, ORIGIN, Write { to: bank }, 16_384));
        network.bank_usage().nth(4).unwrap().busy as f64
    };
    let apart = busy(2048, 10_000);
    assert!((1.1..1.25).contains(&(busy(2048, 0) / apart)));
    assert!((0.99..1.01).contains(&(busy(8192, 0) / busy(512, 0))));
}

/// When each core's `count` writes to cores are acknowledged, if they take turns as the engine has them do.
fn finish_times_by_turns(cores: &[Core], count: u32, nth: impl Fn(usize, u32) -> (NocId, Core, u32)) -> Vec<Cycle> {
    let mut network = network();
    let mut finished = vec![0; cores.len()];
    let mut started = vec![0; cores.len()];
    let mut wakes = Vec::new();
    let mut queue: BinaryHeap<_> = (0..cores.len()).map(|core| Reverse((0, Ok(core)))).collect();
    while let Some(Reverse((now, event))) = queue.pop() {
        let booked = match event {
            Err(wake) => network.wake(now, wakes[wake]),
            Ok(core) => {
                let (noc, to, bytes) = nth(core, started[core]);
                started[core] += 1;
                let write = transfer(noc, cores[core], Write { to: Bank::L1(to) }, bytes);
                match network.write_to_core(now, write, to, Thread::new(core)) {
                    Progress::Booked(times) => Some((Thread::new(core), times)),
                    Progress::Open(_) => None,
                }
            }
        };
        for (time, wake) in network.wakes() {
            queue.push(Reverse((time.max(now), Err::<usize, usize>(wakes.len()))));
            wakes.push(wake);
        }
        if let Some((thread, times)) = booked {
            let core = thread.index();
            if started[core] < count {
                queue.push(Reverse((times.issued.max(now), Ok(core))));
            } else {
                finished[core] = times.acked;
            }
        }
    }
    finished
}

#[test]
fn the_core_nearest_to_a_crowded_link_gets_half_of_it() {
    let cores: Vec<_> = Cores::row(0, 0..6).iter().collect();
    let ends = finish_times_by_turns(&cores, 100, |_, _| (Noc0, Core::new(7, 0), 2048));
    let alone = 100.0 * 65.0;
    assert!((1.9..2.2).contains(&(ends[5] as f64 / alone)), "{ends:?}");
    assert!((5.9..6.4).contains(&(ends[0] as f64 / alone)), "{ends:?}");
}

#[test]
fn writes_that_go_round_the_rings_all_get_their_turn() {
    let cores: Vec<_> = Cores::grid(8, 8).iter().collect();
    for seed in 0..5 {
        let ends = finish_times_by_turns(&cores, 30, |core, index| {
            let mut rng = fastrand::Rng::with_seed(seed << 32 | (core as u64) << 16 | u64::from(index));
            (NocId::ALL[rng.usize(..2)], cores[rng.usize(..64)], rng.u32(1..20_000))
        });
        assert!(!ends.contains(&0), "seed {seed}: {ends:?}");
    }
}

#[test]
fn under_load_dram_is_best_read_on_noc_0_and_written_on_noc_1() {
    let all_cores = |noc, kind: fn(Bank) -> TransferKind| {
        duration(64, 48, |core, page| transfer(noc, nth_core(core), kind(Bank::Dram((core + page) % 12)), 2048))
    };
    assert!(all_cores(Noc1, |from| Read { from }) > 2.0 * all_cores(Noc0, |from| Read { from }));
    assert!(all_cores(Noc0, |to| Write { to }) > 2.0 * all_cores(Noc1, |to| Write { to }));
}

#[test]
fn a_blocked_write_holds_up_the_links_behind_it() {
    // The bystander shares one link with a stream into a busy bank, and none with the bank's other writers.
    let bystander = transfer(Noc0, Core::new(1, 0), Write { to: l1(2, 0) }, 8192);
    let with_writers = |writers: u32| {
        let to_bank = |row| transfer(Noc0, Core::new(0, row), Write { to: Bank::Dram(4) }, 8192);
        finish_times(writers + 1, 40, |kernel, _| kernel.checked_sub(1).map_or(bystander, to_bank))[0]
    };
    assert!(with_writers(6) > 2 * with_writers(1));
}

#[test]
fn a_backed_up_network_stalls_the_writer() {
    let mut network = network();
    let write = transfer(Noc0, ORIGIN, Write { to: l1(1, 0) }, 8192);
    let issued = (0..20).fold(0, |now, _| network.submit(now, write).issued);
    assert!(issued > 18 * 256, "{issued}");
}

#[test]
fn a_flag_passes_queued_read_responses() {
    let mut network = network();
    network.submit(0, transfer(Noc0, Core::new(3, 0), Read { from: l1(0, 0) }, 1 << 20));
    let flag = Atomic { to: Core::new(3, 0) };
    assert!(network.submit(0, transfer(Noc0, ORIGIN, flag, 4)).landed < alone(flag, 4).landed + 10);
}

#[test]
fn linked_multicasts_reserve_their_path_once() {
    let multicast = |width, linked| Multicast { to: Cores::row(1, 0..width), include_self: false, linked };
    let stream = |width, linked| duration(1, 64, |_, _| transfer(Noc0, ORIGIN, multicast(width, linked), 2048));
    assert_eq!(alone(multicast(8, true), 2048), alone(multicast(8, false), 2048));
    assert!(stream(8, false) > 2.5 * stream(8, true));
    assert!(stream(8, false) > 1.5 * stream(2, false));
    assert!(stream(8, true) < 1.05 * stream(2, true));
}

#[test]
fn multicasts_take_turns_only_where_their_trees_meet() {
    let along = |from, row| {
        transfer(Noc0, from, Multicast { to: Cores::row(row, 0..8), include_self: true, linked: false }, 2048)
    };
    let one = duration(1, 20, |_, _| along(ORIGIN, 0));
    assert_eq!(duration(8, 20, |row, _| along(Core::new(0, row), row)), one);
    assert!(duration(2, 20, |column, _| along(Core::new(column, 0), 0)) > 1.9 * one);
}

#[test]
fn usage_counts_every_link_of_the_route_and_the_bank() {
    let mut network = network();
    network.submit(0, transfer(Noc0, Core::new(1, 0), Read { from: Bank::Dram(1) }, 2048));
    let used: Vec<_> = network.link_usage(Noc0).filter(|(_, usage)| usage.busy > 0).collect();
    let link = |x| ((Noc0Coord::new(x, 1), Noc0Coord::new(x + 1, 1)), Usage { busy: 65, bytes: 2048 });
    assert_eq!(used, [link(0), link(1)]);
    assert!(network.link_usage(Noc1).all(|(_, usage)| usage == Usage::default()));
    assert!(network.bank_usage().map(|usage| usage.bytes).take(3).eq([0, 2048, 0]));
}

#[test]
fn random_traffic_keeps_its_order() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let chip = Chip::new(*rng.choice(Board::ALL).unwrap());
        let mut network = Network::new(&chip);
        let mut now = 0;
        let mut last_landed = HashMap::new();
        let grid = chip.grid();
        let cores = [(); 5].map(|()| Core::new(rng.u32(..grid.width()), rng.u32(..grid.height())));
        for _ in 0..3000 {
            let [initiator, other] = [(); 2].map(|()| cores[rng.usize(..5)]);
            let bank = if rng.bool() { Bank::L1(other) } else { Bank::Dram(rng.u32(..chip.dram_banks())) };
            let to = Cores::new(rng.u32(..=other.x)..other.x + 1, rng.u32(..=other.y)..other.y + 1);
            let (kind, stream) = match rng.u32(..4) {
                0 => (Read { from: bank }, ("read", Some(bank))),
                1 => (Write { to: bank }, ("write", Some(bank))),
                2 => (Atomic { to: other }, ("write", Some(Bank::L1(other)))),
                _ => (Multicast { to, include_self: rng.bool(), linked: rng.bool() }, ("multicast", None)),
            };
            let noc = NocId::ALL[rng.usize(..2)];
            let bytes = rng.u32(..40_000) >> rng.u32(..16);
            now += rng.u64(..1 << (seed % 10));
            let Times { issued, sent, landed, acked, .. } = network.submit(now, transfer(noc, initiator, kind, bytes));
            assert!([now + 1, issued, sent, landed, acked].is_sorted(), "seed {seed}: {kind:?}");
            let previous = last_landed.insert((noc, initiator, stream), landed);
            assert!(previous <= Some(landed), "seed {seed}: {kind:?}");
        }
    }
}
