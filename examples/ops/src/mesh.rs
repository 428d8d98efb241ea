//! The options of the examples on several chips.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tt_examples::{Backend, Outputs, Result};
use tt_export::{Export, Metalium};
use tt_ops::{Cluster, Launch, Mesh, Report, Topology};

/// The options of an example on several chips.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Common options")]
pub struct MeshOptions {
    /// The chips: n300, t3000, t3000-ring, galaxy, galaxy-torus, p300, p150x4, line:N, ring:N, mesh:RxC or torus:RxC
    /// [default: t3000, or with `--device metalium` a line of all that are found]
    #[arg(long)]
    board: Option<Topology>,

    /// What runs the launches
    #[arg(long, value_enum, default_value_t = Backend::Model)]
    device: Backend,

    /// With `--device metalium`, run the model too, and stop at the first launch whose bits differ
    #[arg(long, requires = "device")]
    compare: bool,

    /// Write each launch of the collectives for TT-Metalium, to a numbered folder with its data and a `run.py`
    #[arg(long, value_name = "DIR", conflicts_with = "device")]
    export: Option<PathBuf>,

    #[command(flatten)]
    outputs: Outputs,
}

impl MeshOptions {
    /// Opens the mesh, and gives a function that writes the outputs for the longest launch of its collectives so far.
    pub fn open(self) -> Result<(Mesh, impl Fn() -> Result)> {
        let cluster = self.cluster()?;
        let Self { export, outputs, .. } = self;
        let trace = outputs.any();
        let needs_launch = trace || export.is_some();
        let longest = Arc::new(Mutex::new(None::<Report>));
        let shared = Arc::clone(&longest);
        let exported = AtomicUsize::new(0);
        let mesh = Mesh::new_with_runner(cluster, move |cluster, operation, launches| {
            let launches: Vec<_> = launches.into_iter().map(|launch| launch.trace(trace)).collect();
            let name = || format!("{}-{operation}", exported.fetch_add(1, Ordering::Relaxed));
            let report = run(cluster, &launches, export.as_ref().map(|folder| folder.join(name())))?;
            let mut longest = shared.lock().unwrap_or_else(PoisonError::into_inner);
            if longest.as_ref().is_none_or(|longest| longest.cycles() <= report.cycles()) {
                *longest = Some(report.clone());
            }
            Ok(report)
        })?;
        let write_outputs = move || match &*longest.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(report) => outputs.write(report),
            None if needs_launch => Err("one chip needs no collective, so there is no launch to show".into()),
            None => Ok(()),
        };
        Ok((mesh, write_outputs))
    }

    fn cluster(&self) -> Result<Cluster> {
        if self.device == Backend::Model {
            return Ok(Cluster::open(self.board.clone().unwrap_or_else(Topology::t3000))?);
        }
        let cluster = Metalium::new().compare(self.compare).open_cluster(self.board.clone())?;
        let (topology, arch) = (cluster.topology(), cluster.topology().board().arch());
        eprintln!("running on TT-Metalium, as on {topology} with {arch} chips; the times are predictions");
        Ok(cluster)
    }
}

/// Runs a launch on each chip, and exports them if there is a folder for that.
fn run(cluster: &Cluster, launches: &[Launch<'_>], folder: Option<PathBuf>) -> tt_ops::Result<Report> {
    let Some(folder) = folder else { return cluster.run(launches) };
    let (export, report) = Export::on_cluster_with_run(cluster, launches)?;
    export.write(&folder)?;
    println!("exported for TT-Metalium; `{}` runs it there", folder.join("run.py").display());
    Ok(report)
}
