//! TT-Metalium's fabric benchmarks: a ping between neighbours, and streams of packets in several patterns.
//!
//! Each runs at two lengths, and the difference leaves out the start and the end.

use std::collections::HashMap;

use tt_examples::Result;
use tt_runtime::{Arch, Board, ChipId, Cluster, Core, Cores, Device, Direction, MeshAxis, PerCore, Placement, Report};
use tt_runtime::{Row, Tensor, Topology, U32};

use super::{Prediction, Quantity, Query, unknown_metric};
use crate::calibrate::parameters::Parameters;

/// Enough packets to fill every buffer on the way.
const PACKETS: u32 = 128;
/// No system has more chips in a mesh.
const MAX_CHIPS: u32 = 256;

#[derive(Clone, Copy, PartialEq)]
enum PacketKind {
    Write,
    WriteThenIncrement,
    Scatter,
}

fn packet_kind(parameters: &Parameters) -> Result<PacketKind> {
    let scatters = ["scatter", "scatter_write", "write_scatter"].map(|name| (name, PacketKind::Scatter));
    // A bare increment is a packet with one word for the NoC, like the smallest write.
    let others =
        [("write", PacketKind::Write), ("inc", PacketKind::Write), ("write_inc", PacketKind::WriteThenIncrement)];
    parameters.choice("op", &[others, scatters].concat())
}

fn payload_bytes(parameters: &Parameters) -> Result<u32> {
    if parameters.text("bytes")? == "0" { Ok(4) } else { parameters.count("bytes") }
}

/// The row's kind of fabric on `chips` chips.
fn open(parameters: &Parameters, chips: u32) -> Result<Cluster> {
    parameters.ignore(&["system"]);
    let rows = if chips > 8 { chips / 4 } else { 2 };
    let topology = match parameters.text("topology")? {
        "linear" | "neighborexchange" => Topology::line(chips),
        "ring" => Topology::ring(chips),
        "mesh" => Topology::mesh(rows, chips.div_ceil(rows).max(2)),
        // A rectangle does not wrap.
        "torus" if parameters.text("test").is_ok_and(is_wide) => Topology::mesh(rows, chips.div_ceil(rows).max(2)),
        "torus" => Topology::torus(rows, chips.div_ceil(rows).max(2)),
        other => return Err(format!("`topology={other}` is not Linear, Ring, Mesh or Torus").into()),
    };
    let board = if parameters.arch == Arch::Wormhole { Board::N300 } else { Board::P150 };
    let links = parameters.or("links", 1, Parameters::count)?;
    let bytes = payload_bytes(parameters)?;
    Ok(Cluster::open(topology.with_board(board).with_links(links).with_max_payload(bytes.next_multiple_of(32)))?)
}

/// On each chip, `pages` places in L1 for a payload of `words`.
fn inboxes(cluster: &Cluster, pages: u32, words: u32) -> Result<Vec<Tensor<Row<U32>>>> {
    let shape = [pages as usize, words as usize];
    let inbox = |device: &Device| {
        let mut inbox = device.alloc_in(shape, Placement::L1)?;
        inbox.set_persistent(true);
        Ok(inbox)
    };
    cluster.devices().iter().map(inbox).collect()
}

/// The cycles that `PACKETS` more packets take, and the longer run's report.
fn added_cycles(mut run: impl FnMut(u32) -> Result<Report>) -> Result<(f64, Report)> {
    let short = run(PACKETS)?;
    let long = run(2 * PACKETS)?;
    Ok((long.cycles() as f64 - short.cycles() as f64, long))
}

#[tt_kernel::program(buffers(payload(depth = 1, width = words)))]
mod ping {
    use tt_kernel::prelude::*;

    #[writer]
    fn bounce(
        noc: Noc0,
        fabric: Fabric,
        inbox: InOut<Row<U32>>,
        mut payload: Scratch<Row<U32>>,
        came: Semaphore,
        rounds: u32,
        flushes: bool,
        _words: u32,
    ) {
        let column = fabric.chip().column;
        let here = noc.locate(noc.here());
        if column > 1 {
            return;
        }
        noc.zero(&mut payload[0]);
        noc.read_barrier();
        let mut link = fabric.connect(noc, if column == 0 { Direction::East } else { Direction::West }, 0);
        for round in 0..rounds {
            came.wait_min(round + column);
            // The benchmark polls a plain write's last word. An increment that follows without a flush stands for that.
            let slot = if flushes || round + 1 == rounds { link.slot() } else { link.slot().unflushed() };
            slot.write_then_increment(fabric.hops(1), &payload[0], inbox.page(0), came, here, 1);
        }
        link.close();
        came.wait_min(rounds);
    }
}

pub fn ping(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    if !query.metric.starts_with("per_hop_latency") {
        return unknown_metric(query.metric);
    }
    parameters.ignore(&["samples"]);
    let cluster = open(parameters, 4)?;
    let words = payload_bytes(parameters)?.div_ceil(4);
    let mut inboxes = inboxes(&cluster, 1, words)?;
    let flushes = packet_kind(parameters)? == PacketKind::WriteThenIncrement;
    let (cycles, report) = added_cycles(|rounds| {
        let arguments = inboxes.iter_mut().map(|inbox| ping::Args { inbox, rounds, flushes, words });
        query.verify_on_chips(&cluster, arguments.map(|arguments| arguments.on(Core::new(0, 0))))
    })?;
    Ok(Prediction::new(Quantity::Cycles(cycles / f64::from(2 * PACKETS)), &cluster.devices()[0], report))
}

/// Core `(plane, side)` of each chip feeds one router. It sends to the chips `hops` away: to `each` in turn, or to all
/// at once, and then if `wide` to their whole rows.
#[tt_kernel::program(buffers(payload(depth = 1, width = words), halves(depth = 2, width = words / 2)), allow(TT0312))]
mod stream {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(
        noc: Noc0,
        fabric: Fabric,
        inbox: InOut<Row<U32>>,
        mut payload: Scratch<Row<U32>>,
        mut halves: Scratch<Row<U32>>,
        came: Semaphore,
        hops: Span,
        #[per_core] side: Direction,
        #[per_core] page: u32,
        #[per_core] senders: u32,
        each: bool,
        wide: bool,
        increments: bool,
        scatters: bool,
        packets: u32,
        words: u32,
    ) {
        let here = noc.locate(noc.here());
        let chip = fabric.chip();
        if !hops.is_empty() {
            noc.zero(&mut payload[0]);
            noc.zero(&mut halves[..]);
            noc.read_barrier();
            let all = if wide && (side == Direction::North || side == Direction::South) {
                let rows = if side == Direction::North { (0, chip.row - 1) } else { (chip.row + 1, fabric.rows() - 1) };
                let first = ChipCoord::new(rows.0, 0);
                let last = ChipCoord::new(rows.1, fabric.columns() - 1);
                fabric.cover(fabric.locate(fabric.mesh(), first), fabric.locate(fabric.mesh(), last))
            } else {
                fabric.line(hops)
            };
            let mut link = fabric.connect(noc, side, noc.here().x);
            let to = inbox.page(page);
            let half = words / 2;
            for _ in 0..packets {
                for hop in hops.start..if each { hops.end } else { hops.start + 1 } {
                    let chips = if each { fabric.hops(hop) } else { all };
                    if increments {
                        link.slot().write_then_increment(chips, &payload[0], to, came, here, 0);
                    } else if scatters {
                        link.slot().scatter(chips, &halves[..], (to.part(0..half), to.part(half..words)));
                    } else {
                        link.slot().write(chips, &payload[0], to);
                    }
                }
            }
            link.slot().increment(all, came, here, 1);
            link.close();
        }
        came.wait_min(senders);
    }
}

/// Who sends to whom, as the name of a benchmark says.
struct Pattern<'a> {
    name: &'a str,
    cluster: &'a Cluster,
}

fn is_unicast(test: &str) -> bool {
    !test.contains("multicast") && !test.contains("mcast")
}

/// Whether a test multicasts to whole rows of chips.
fn is_wide(test: &str) -> bool {
    !is_unicast(test) && test.contains("mesh")
}

impl Pattern<'_> {
    /// The chips in a line from `chip`, as far as the edge or once round.
    fn line(&self, chip: ChipId, side: Direction) -> Vec<ChipId> {
        let next = |at: &ChipId| self.cluster.routing().neighbour(*at, side).filter(|next| *next != chip);
        std::iter::successors(next(&chip), next).collect()
    }

    /// The distances that `chip` sends to on one side.
    fn hops(&self, chip: ChipId, side: Direction) -> std::ops::Range<u32> {
        let all = self.line(chip, side).len() as u32;
        let has = |word| self.name.contains(word);
        let axis = if matches!(side, Direction::East | Direction::West) { MeshAxis::X } else { MeshAxis::Y };
        let half = (all + u32::from(side == axis.forward())) / 2;
        let reach = if has("singlesender") || has("unidir") {
            all * u32::from(axis.position(chip.coord) == 0 && side == axis.forward())
        } else if has("neighbor") {
            all.min(1)
        } else if self.cluster.topology().is_ring(chip.mesh, axis) && !has("fullring") && !is_wide(self.name) {
            half
        } else {
            all
        };
        // A ring's unicast goes only to the far end of its reach.
        (if is_unicast(self.name) && has("ring") { reach.max(1) } else { 1 })..reach + 1
    }
}

/// The packets of one round of a pattern.
#[derive(Default)]
struct Load {
    /// For each chip and side, the packets that its router sends.
    packets: HashMap<(ChipId, Direction), u32>,
    /// For each chip and side, the workers that send to its worker. One that nobody sends to is left out.
    senders: HashMap<(ChipId, Direction), u32>,
}

impl Load {
    fn of(pattern: &Pattern<'_>) -> Self {
        let mut load = Self::default();
        for chip in pattern.cluster.topology().chips() {
            for side in Direction::ALL {
                load.add_sender(pattern, chip, side);
            }
        }
        load
    }

    fn add_sender(&mut self, pattern: &Pattern<'_>, chip: ChipId, side: Direction) {
        let hops = pattern.hops(chip, side);
        let mut at = chip;
        for (hop, next) in (1..hops.end).zip(pattern.line(chip, side)) {
            let packets = if is_unicast(pattern.name) { hops.end - hop.max(hops.start) } else { 1 };
            *self.packets.entry((at, side)).or_default() += packets;
            let mut reached = vec![next];
            if is_wide(pattern.name) && at.coord.row != next.coord.row {
                for branch in [Direction::East, Direction::West] {
                    let mut from = next;
                    for to in pattern.line(next, branch) {
                        *self.packets.entry((from, branch)).or_default() += 1;
                        reached.push(to);
                        from = to;
                    }
                }
            }
            if hop >= hops.start {
                for to in reached {
                    *self.senders.entry((to, side)).or_default() += 1;
                }
            }
            at = next;
        }
    }
}

/// The bytes a cycle on the busiest link, which is what the benchmark reports.
fn bandwidth(parameters: &Parameters, query: Query<'_>, chips: u32) -> Result<Prediction> {
    let cluster = &open(parameters, chips)?;
    let kind = packet_kind(parameters)?;
    let words = payload_bytes(parameters)?.div_ceil(32) * 8;
    let pattern = &Pattern { name: parameters.text("test")?, cluster };
    let each = is_unicast(pattern.name);
    let wide = is_wide(pattern.name);
    let planes = cluster.routing().planes();
    let load = &Load::of(pattern);
    let mut inboxes = inboxes(cluster, cluster.devices().len() as u32 * 4 * planes, words)?;
    let side = |core: Core| Direction::ALL[core.y as usize];
    let increments = kind == PacketKind::WriteThenIncrement;
    let scatters = kind == PacketKind::Scatter;
    let (cycles, report) = added_cycles(|packets| {
        let launches = (0..).zip(cluster.topology().chips()).zip(&mut inboxes).map(|((number, chip), inbox)| {
            let hops = PerCore::from_fn(move |core| pattern.hops(chip, side(core)).into());
            let page = PerCore::from_fn(move |core| (number * 4 + core.y) * planes + core.x);
            let senders = PerCore::from_fn(move |core| load.senders.get(&(chip, side(core))).copied().unwrap_or(0));
            let side = PerCore::from_fn(side);
            stream::Args { inbox, hops, side, page, senders, each, wide, increments, scatters, packets, words }
                .on(Cores::grid(planes, 4))
        });
        query.verify_on_chips(cluster, launches)
    })?;
    let busiest = *load.packets.values().max().ok_or("the pattern sends nothing on so few chips")?;
    let bytes = f64::from(busiest) * f64::from(PACKETS * 4 * words);
    Ok(Prediction::new(Quantity::BytesPerCycle(bytes / cycles), &cluster.devices()[0], report))
}

/// With several sizes of line, as in `devices=2+4`, it is their mean.
pub fn stream(parameters: &Parameters, query: Query<'_>) -> Result<Prediction> {
    if !query.metric.contains("bandwidth") {
        return unknown_metric(query.metric);
    }
    let devices = parameters.text("devices")?;
    let mut rates = Vec::new();
    let mut last = None;
    for chips in devices.split('+') {
        let chips = chips.trim().parse().ok().filter(|chips| (2..=MAX_CHIPS).contains(chips));
        let prediction =
            bandwidth(parameters, query, chips.ok_or_else(|| format!("`devices={devices}` is not like 2+4"))?)?;
        rates.push(prediction.in_unit("b/cycle")?);
        last = Some(prediction);
    }
    let quantity = Quantity::BytesPerCycle(rates.iter().sum::<f64>() / rates.len() as f64);
    Ok(Prediction { quantity, ..last.ok_or("`devices` is empty")? })
}
