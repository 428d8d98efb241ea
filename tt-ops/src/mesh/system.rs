//! A mesh of chips, with a context on each.

use std::fmt;
use std::sync::Arc;

use tt_kernel::Launch;
use tt_runtime::{ChipCoord, Cluster, Code, MeshId, Report, Result, Topology};

use crate::error::error;
use crate::{Context, LabelGuard, LaunchTime, Profile};

/// A mesh of chips on which operations and collectives run. Clones are the same mesh.
#[derive(Clone)]
pub struct Mesh {
    cluster: Cluster,
    contexts: Arc<[Context]>,
    runner: Arc<Runner>,
}

type Runner = dyn Fn(&Cluster, &str, Vec<Launch<'_>>) -> Result<Report> + Send + Sync;

impl Mesh {
    /// Opens the chips of a topology, which must be one mesh.
    pub fn open(topology: Topology) -> Result<Self> {
        Self::new(Cluster::open(topology)?)
    }

    /// Uses the chips of a cluster that is open already, such as one on TT-Metalium. It must be one mesh.
    pub fn new(cluster: Cluster) -> Result<Self> {
        Self::new_with_runner(cluster, |cluster, _, launches| cluster.run(launches))
    }

    /// [`open`](Self::open), for a mesh that hands the launches of each collective, one for each chip and with the
    /// collective's name, to `runner`, which must run them.
    ///
    /// This is the place to set their options or to keep their report, as with [`Context::with_runner`].
    pub fn with_runner(
        topology: Topology,
        runner: impl Fn(&Cluster, &str, Vec<Launch<'_>>) -> Result<Report> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::new_with_runner(Cluster::open(topology)?, runner)
    }

    /// [`with_runner`](Self::with_runner), on a cluster that is open already.
    pub fn new_with_runner(
        cluster: Cluster,
        runner: impl Fn(&Cluster, &str, Vec<Launch<'_>>) -> Result<Report> + Send + Sync + 'static,
    ) -> Result<Self> {
        let topology = cluster.topology();
        if topology.meshes() > 1 {
            let message = format!("tensors are spread over one mesh, and this topology has {}", topology.meshes());
            return Err(error(Code::Board, message, "open a `Cluster`, and run kernels of your own across its meshes"));
        }
        let contexts = cluster.devices().iter().cloned().map(Context::new).collect();
        Ok(Self { cluster, contexts, runner: Arc::new(runner) })
    }

    /// The chips and their fabric, for programs of your own.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The context of each chip, row by row.
    pub fn contexts(&self) -> &[Context] {
        &self.contexts
    }

    /// The rows and columns of chips.
    pub fn size(&self) -> [u32; 2] {
        self.cluster.topology().size(MeshId::default()).unwrap_or_default()
    }

    /// The predicted time of all that ran since the last call, on the chip that took longest. Its trace has all chips.
    pub fn take_profile(&self) -> Profile {
        let name = |chip| format!("chip {chip} of {}", self.cluster.topology());
        Profile::new(
            self.chips().zip(self.contexts()).map(|(chip, context)| context.take_launches(name(chip))).collect(),
        )
    }

    /// [`Context::label`] on all chips.
    pub fn label(&self, text: impl AsRef<str>) -> LabelGuard {
        LabelGuard::new(text.as_ref(), self.contexts.iter().map(Context::labels))
    }

    /// Its chips, row by row.
    pub(super) fn chips(&self) -> impl Iterator<Item = ChipCoord> {
        self.cluster.topology().chips().map(|chip| chip.coord)
    }

    pub(super) fn run<'a>(&self, operation: &str, launches: impl Iterator<Item = Launch<'a>>) -> Result<()> {
        // Collectives always end, and all chips share one limit.
        let launches = launches.map(|launch| launch.step_limit(u64::MAX)).collect();
        let report = (self.runner)(&self.cluster, operation, launches)?;
        for context in self.contexts() {
            context.record(LaunchTime::new(operation, &report, context.labels()).collective());
        }
        Ok(())
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mesh({})", self.cluster.topology())
    }
}
