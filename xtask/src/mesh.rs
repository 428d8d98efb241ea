//! Several chips on Tenstorrent's simulator: fabric kernels and the collectives, exported and on the live device.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use tt_examples::Result;
use tt_export::{Export, Metalium};
use tt_ops::DataFormat::Bf16;
use tt_ops::{ChipCoord, Cluster, Collective, Distribution, Mesh, MeshTensor, Topology};

use crate::examples::{MESH_EXAMPLES, Source, Wanted};
use crate::tasks::Chip;
use crate::{command, packets};

/// Chips that the simulator can be.
pub struct System {
    /// As in the names of cases.
    pub name: &'static str,
    /// As `tools/metalium/run` calls it.
    pub simulated: &'static str,
    topology: &'static str,
}

const fn system(name: &'static str, simulated: &'static str, topology: &'static str) -> System {
    System { name, simulated, topology }
}

const WORMHOLES: [System; 4] = [
    system("two", "wormhole-x2", "n300"),
    system("line", "wormhole-x4", "line:4"),
    system("ring", "wormhole-x4", "ring:4"),
    system("square", "wormhole-x4", "mesh:2x2"),
];
const BLACKHOLES: [System; 1] = [system("two", "blackhole-x2", "p300")];

type CollectiveCase = fn(&MeshTensor) -> tt_ops::Result<MeshTensor>;

const COLLECTIVES: [(&str, CollectiveCase); 4] = [
    ("all_gather", |x| x.all_gather(1, Collective::all())),
    ("reduce_scatter", |x| x.reduce_scatter(0, Collective::all())),
    ("all_reduce", |x| x.all_reduce(Collective::all())),
    ("broadcast", |x| x.broadcast(ChipCoord::new(0, 1), Collective::all())),
];
/// Each with whether a kernel uses both NoCs.
const PACKETS: [(&str, bool); 2] = [("packets-one-noc", false), ("packets-both-nocs", true)];
const LIVE_KERNELS: &str = "live-kernels";

pub fn systems(chip: Chip) -> &'static [System] {
    match chip {
        Chip::Wormhole => &WORMHOLES,
        Chip::Blackhole => &BLACKHOLES,
    }
}

/// Seeded matrices of 12 tiles on each chip, for the collective `name`.
fn input(mesh: &Mesh, name: &str) -> tt_ops::Result<MeshTensor> {
    // A gather of parts that end within a tile has launches on single chips too, which are not exported here.
    let shape = [mesh.contexts().len() * 128, if name == "all_gather" { 96 } else { 70 }];
    let mut random = fastrand::Rng::with_seed(0);
    let values: Vec<_> = (0..shape[0] * shape[1]).map(|_| 4.0 * random.f32() - 2.0).collect();
    MeshTensor::from_slice(mesh, &values, shape, Bf16, Distribution::Shard(0))
}

impl System {
    fn topology(&self) -> Topology {
        self.topology.parse().expect("each system has the name of a topology")
    }

    /// Exports the wanted cases, each launch to a folder of its own.
    pub fn export(&self, folder: &Path, wanted: Wanted<'_>) -> Result {
        let cluster = Cluster::open(self.topology())?;
        for (name, collective) in COLLECTIVES.into_iter().filter(|(name, _)| wanted(name)) {
            let (folder, launched) = (PathBuf::from(folder), AtomicUsize::new(0));
            let mesh = Mesh::new_with_runner(cluster.clone(), move |cluster, _, launches| {
                let (export, report) = Export::on_cluster_with_run(cluster, launches)?;
                export.write(folder.join(format!("{name}-{}", launched.fetch_add(1, Ordering::Relaxed))))?;
                Ok(report)
            })?;
            collective(&input(&mesh, name)?)?;
        }
        for (name, both) in PACKETS.into_iter().filter(|(name, _)| wanted(name)) {
            packets::export(&cluster, both, &folder.join(name))?;
        }
        let is_one_row = cluster.topology().chips().all(|chip| chip.coord.row == 0);
        for (name, port) in tt_ports::MESH_PORTS.iter().filter(|_| is_one_row) {
            let name = format!("port-{name}");
            if wanted(&name) {
                port(&cluster)?.write(folder.join(name))?;
            }
        }
        Ok(())
    }

    /// Runs the wanted cases on the live device, each beside the model. Returns whether all agree.
    pub fn run_live(&self, library: &Path, wanted: Wanted<'_>) -> Result<bool> {
        let mut outcomes = Vec::new();
        if wanted(LIVE_KERNELS) {
            outcomes.push((LIVE_KERNELS.into(), self.run_kernels(library)));
        }
        for (example, arguments) in MESH_EXAMPLES {
            let name = format!("live-{example}");
            if wanted(&name) {
                let mut program = Source::Lesson(example).command()?;
                program.args(arguments.split_whitespace()).args(["--board", self.topology]);
                program.args(["--device", "metalium", "--compare"]).env("TTSIM_LIB", library).stdout(Stdio::null());
                outcomes.push((name, command::run(&mut program)));
            }
        }
        for (name, outcome) in &outcomes {
            match outcome {
                Ok(()) => println!("mesh/{}/{name}: agrees", self.name),
                Err(error) => println!("mesh/{}/{name}: FAILED: {error}", self.name),
            }
        }
        Ok(outcomes.iter().all(|(_, outcome)| outcome.is_ok()))
    }

    /// All on one worker, and twice, so that the second round finds its programs in ttnn's cache, with other addresses.
    fn run_kernels(&self, library: &Path) -> Result {
        let mesh = Mesh::new(Metalium::new().simulator(Some(library)).compare(true).open_cluster(self.topology())?)?;
        let mut results = Vec::new();
        for _ in 0..2 {
            for (name, collective) in COLLECTIVES {
                results.push(collective(&input(&mesh, name)?)?);
            }
            for (_, both) in PACKETS {
                packets::launch(mesh.cluster(), both, |launches| mesh.cluster().run(launches))?;
            }
        }
        Ok(())
    }
}

pub fn live_names() -> impl Iterator<Item = String> {
    [LIVE_KERNELS.into()].into_iter().chain(MESH_EXAMPLES.iter().map(|(example, _)| format!("live-{example}")))
}
