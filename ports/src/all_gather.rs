//! Row 24: gathers along the width, on a line of chips. Each slice goes from neighbour to neighbour, through the result.
//!
//! Core `(0, 0)` of each chip sends east, and `(0, 1)` west. A reader takes back what has arrived, for its writer to pass on.

use tt_export::Export;
use tt_kernel::Cores;
use tt_runtime::{Cluster, DataFormat, Placement, Result};

use crate::common::{assert_close, floats};

#[tt_kernel::program(buffers(packets = 3 * PACKET), tensors(
    y.page_rows() == x.page_rows(),
    y.page_columns() == chips * x.page_columns()
))]
#[requires(launch == Cores::grid(1, 2), fabric.rows() == 1 && chips == fabric.columns() && rank == fabric.chip().column)]
mod gather {
    use tt_kernel::prelude::*;

    /// The tiles of a packet.
    const PACKET: u32 = 2;
    /// The tiles that one increment announces.
    const CHUNK: u32 = 2 * PACKET;

    #[device]
    #[derive(Clone, Copy)]
    struct Line {
        rank: u32,
        chips: u32,
        x: Input<Bf16>,
        y: InOut<Bf16>,
        arrived: Semaphore,
    }

    #[device]
    impl Line {
        /// The chips that a core's packets come from, and those that they go to.
        fn behind_and_ahead(self, way: u32) -> (u32, u32) {
            let east = self.chips - 1 - self.rank;
            if way == 0 { (self.rank, east) } else { (east, self.rank) }
        }

        /// The page of the result for a tile of the chip that is `distance` behind.
        fn page(self, way: u32, distance: u32, tile: u32) -> u32 {
            let slice = if way == 0 { self.rank - distance } else { self.rank + distance };
            let width = self.x.page_columns();
            (tile / width * self.chips + slice) * width + tile % width
        }
    }

    #[reader]
    fn read(noc: Noc0, line: Line, mut packets: Producer<Bf16>) {
        let Line { x, y, arrived, .. } = line;
        let way = noc.here().y;
        let (behind, ahead) = line.behind_and_ahead(way);
        for first in (0..x.pages()).step_by(PACKET as usize) {
            let mut packet = packets.reserve(PACKET);
            for tile in 0..PACKET.min(x.pages() - first) {
                noc.read(x.page(first + tile), &mut packet[tile]);
            }
            noc.read_barrier();
            packet.push();
        }
        let mut chunks = 0;
        for distance in 1..behind + 1 {
            for first in (0..x.pages()).step_by(PACKET as usize) {
                if first.is_multiple_of(CHUNK) {
                    chunks += 1;
                    arrived.wait_min(chunks);
                }
                if ahead > 0 {
                    let mut packet = packets.reserve(PACKET);
                    for tile in 0..PACKET.min(x.pages() - first) {
                        noc.read(y.page(line.page(way, distance, first + tile)), &mut packet[tile]);
                    }
                    noc.read_barrier();
                    packet.push();
                }
            }
        }
    }

    /// The western core also puts the chip's own slice in its own result.
    #[device]
    fn keep(noc: Noc1, line: Line, packet: &Front<[Bf16]>, first: u32) {
        if noc.here().y == 1 {
            for tile in 0..PACKET.min(line.x.pages() - first) {
                noc.write(&packet[tile], line.y.page(line.page(1, 0, first + tile)));
            }
            noc.write_barrier();
        }
    }

    #[writer]
    fn write(noc: Noc1, fabric: Fabric, line: Line, started: Semaphore, mut packets: Consumer<Bf16>) {
        let Line { chips, x, y, arrived, .. } = line;
        let way = noc.here().y;
        let (behind, ahead) = line.behind_and_ahead(way);
        if ahead == 0 {
            started.wait_min(chips - 1);
            for first in (0..x.pages()).step_by(PACKET as usize) {
                let packet = packets.wait(PACKET);
                keep(noc, line, &packet, first);
                packet.pop();
            }
            return;
        }
        let mut link = fabric.connect(noc, if way == 0 { Direction::East } else { Direction::West }, 0);
        for row in 0..2 {
            link.slot().increment(fabric.line(1..ahead + 1), started, noc.locate(Core::new(0, row)), 1);
        }
        started.wait_min(chips - 1);
        let next = fabric.hops(1);
        for distance in 0..behind + 1 {
            for first in (0..x.pages()).step_by(PACKET as usize) {
                let packet = packets.wait(PACKET);
                let target = |tile: u32| y.page(line.page(way, distance, first + tile));
                if first + 1 < x.pages() {
                    link.slot().scatter(next, &packet[0..2], (target(0), target(1)));
                } else {
                    link.slot().write(next, &packet[0], target(0));
                }
                if distance == 0 {
                    keep(noc, line, &packet, first);
                }
                noc.flush();
                packet.pop();
                if (first + PACKET).is_multiple_of(CHUNK) || first + PACKET >= x.pages() {
                    link.slot().increment(next, arrived, noc.locate(noc.here()), 1);
                }
            }
        }
        link.close();
    }
}

pub fn run(cluster: &Cluster) -> Result<Export> {
    let chips = cluster.devices().len();
    let [height, width] = [96, 96];
    let slices: Vec<_> = (0..chips).map(|chip| floats(24 + chip as u64, height * width)).collect();
    let xs = cluster.devices().iter().zip(&slices).map(|(device, slice)| device.upload(slice, [height, width]));
    let xs = xs.collect::<Result<Vec<_>>>()?;
    let mut ys = cluster.alloc_as(DataFormat::Bf16, [height, chips * width], Placement::Dram)?;
    let launches = (0..).zip(xs.iter().zip(&mut ys));
    let launches =
        launches.map(|(rank, (x, y))| gather::Args { rank, chips: chips as u32, x, y }.on(Cores::grid(1, 2)));
    let (export, _) = Export::on_cluster_with_run(cluster, launches)?;

    let row = |row: usize| slices.iter().flat_map(move |slice| &slice[row * width..][..width]);
    let reference: Vec<_> = (0..height).flat_map(row).map(|value| f64::from(*value)).collect();
    for y in &ys {
        assert_close(&y.device().download(y)?, &reference, 0.0);
    }
    Ok(export)
}
