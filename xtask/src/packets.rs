//! A program that sends every kind of message along every kind of route, which the collectives do not.

use std::path::Path;

use tt_export::Export;
use tt_runtime::Direction::{East, South, West};
use tt_runtime::{Bf16, ChipCoord, Cluster, Core, Cores, Launch, MeshAxis, MeshId, Result, Sharding, Tensor};

const ROUTES: usize = 4;
const WIDTH: usize = 64;

/// The first chip sends. Its neighbour also gets a tile in a buffer, on another core.
#[tt_kernel::program(buffers(tiles = 3, rows(depth = 3, width = 64), mailbox = 1), allow(TT0312))]
mod deliver {
    use tt_kernel::prelude::*;

    /// It connects anew for each route.
    #[reader(when = core.x == 0)]
    fn send(
        noc: Noc0,
        fabric: Fabric,
        x: Input<Bf16>,
        table: Input<Row<Bf16>>,
        y: InOut<Bf16>,
        z: InOut<Row<Bf16>>,
        mut tiles: Scratch<Bf16>,
        mut rows: Scratch<Row<Bf16>>,
        mailbox: Scratch<Bf16>,
        ready: Semaphore,
        came: Semaphore,
        sides: [Direction; 4],
        corners: [ChipCoord; 2],
    ) {
        if fabric.chip() != ChipCoord::new(0, 0) {
            return;
        }
        for page in 0..3 {
            noc.read(x.page(page), &mut tiles[page]);
            noc.read(table.page(page), &mut rows[page]);
        }
        noc.read_barrier();
        let last = fabric.locate(fabric.mesh(), corners[1]);
        for number in 0..4 {
            let chips = match number {
                0 => fabric.line(1..fabric.columns()),
                1 => fabric.hops(fabric.columns() - 1),
                2 if fabric.rows() == 1 => fabric.sparse(0b101 & ((1 << (fabric.columns() - 1)) - 1)),
                2 => fabric.cover(last, last),
                _ => fabric.cover(fabric.locate(fabric.mesh(), corners[0]), last),
            };
            let receiver = noc.locate(Core::new(1, 0));
            let (page, row) = (3 * number, 4 * number);
            let mut link = fabric.connect(noc, sides[number as usize], number % fabric.planes());
            link.slot().scatter(chips, &tiles[1..3], (y.page(page + 2), y.page(page + 1)));
            link.slot().scatter(chips, &rows[0..3], (z.page(row + 2), z.page(row), z.page(row + 1)));
            link.slot().write(chips, &rows[1][8..40], z.page(row + 3).part(16..48));
            link.slot().write_then_increment(chips, &tiles[0], y.page(page), came, receiver, 2);
            link.close();
        }
        ready.wait_min(1);
        let neighbour = fabric.locate(fabric.mesh(), ChipCoord::new(0, 1));
        let receiver = noc.locate(Core::new(1, 0));
        let mut link = fabric.connect(noc, neighbour, 0);
        link.slot().write(neighbour, &tiles[2], mailbox[0].on(receiver));
        link.slot().increment(neighbour, came, receiver, 1);
        link.close();
    }

    #[device]
    fn greet<const N: u8>(noc: Noc<N>, fabric: Fabric, ready: Semaphore) {
        let mut link = fabric.connect(noc, Direction::West, 0);
        link.slot().unflushed().increment(fabric.hops(1), ready, noc.locate(Core::new(0, 0)), 1);
        link.close();
    }

    /// If it uses `BOTH` NoCs, all kernels get Metalium's dynamic mode.
    #[writer(when = core.x == 1)]
    fn receive<const BOTH: bool>(
        noc: Noc1,
        other: Noc0,
        fabric: Fabric,
        y: InOut<Bf16>,
        mailbox: Scratch<Bf16>,
        ready: Semaphore,
        came: Semaphore,
        routes: u32,
    ) {
        if fabric.chip() != ChipCoord::new(0, 1) {
            came.wait_min(2 * routes);
            return;
        }
        if BOTH {
            greet(other, fabric, ready);
        } else {
            greet(noc, fabric, ready);
        }
        came.wait_min(2 * routes + 1);
        noc.write(&mailbox[0], y.page(12));
        noc.write_barrier();
    }
}

/// Gives `run` the launches, on a cluster with at least two columns of chips.
pub fn launch<T>(cluster: &Cluster, uses_both_nocs: bool, run: impl FnOnce(Vec<Launch<'_>>) -> Result<T>) -> Result<T> {
    let topology = cluster.topology();
    let [rows, columns] = topology.size(MeshId::default()).expect("a topology has a first mesh");
    let last = ChipCoord::new(rows - 1, columns - 1);
    let (sides, corners) = match (rows, topology.is_ring(MeshId::default(), MeshAxis::X)) {
        (1, false) => ([East; ROUTES], [ChipCoord::new(0, 1), last]),
        // The last route goes the long way round.
        (1, true) => ([East, East, East, West], [ChipCoord::new(0, 1), last]),
        _ => ([East, East, South, South], [ChipCoord::new(1, 0), last]),
    };
    let routes_to = |ChipCoord { row, column }| {
        let is_along = row == 0 && column > 0;
        let third = if rows == 1 { [1, 3].contains(&column) } else { ChipCoord::new(row, column) == last };
        let fourth = row >= corners[0].row && column >= corners[0].column;
        [is_along, is_along && column == last.column, third, fourth].into_iter().map(u32::from).sum()
    };

    let mut random = fastrand::Rng::with_seed(0);
    let mut floats = |count: usize| (0..count).map(|_| f32::from(random.i8(..)) / 16.0).collect::<Vec<_>>();
    let mut tensors = Vec::new();
    for device in cluster.devices() {
        let x = device.upload(&floats(3 * 1024), [96, 32])?;
        let table = device.upload(&floats(3 * WIDTH), [3, WIDTH])?;
        let mut y: Tensor<Bf16> = device.upload(&floats(13 * 1024), [13 * 32, 32])?;
        let mut z = device.upload_to(&floats(16 * WIDTH), [16, WIDTH], Sharding::height(Cores::grid(2, 2)))?;
        y.set_persistent(true);
        z.set_persistent(true);
        tensors.push((x, table, y, z));
    }
    let launches = topology.chips().zip(&mut tensors).map(|(chip, (x, table, y, z))| {
        let args = deliver::Args { x, table, y, z, sides, corners, routes: routes_to(chip.coord) };
        let cores = [Core::new(0, 0), Core::new(1, 0)];
        if uses_both_nocs { args.on::<true>(cores) } else { args.on::<false>(cores) }
    });
    run(launches.collect())
}

pub fn export(cluster: &Cluster, uses_both_nocs: bool, folder: &Path) -> Result<()> {
    let (export, _) = launch(cluster, uses_both_nocs, |launches| Export::on_cluster_with_run(cluster, launches))?;
    export.write(folder)
}
