//! Several chips, and the fabric between them.

use std::fmt;
use std::sync::Arc;

use tt_kernel::Launch;

use crate::backend::{self, Backend};
use crate::device::{Device, open_on_backend};
use crate::error::Result;
use crate::fabric::{ChipId, RoutingTables, Topology};
use crate::launch::{Placed, PlacedOnCluster};
use crate::report::Report;
use crate::run::{self, Verdict};

/// A handle to the chips of a [`Topology`], each a [`Device`] with its own memory. Clones are the same cluster.
///
/// [`Cluster::open`] gives modeled chips. `tt_export::Metalium` gives chips whose launches run on TT-Metalium.
///
/// ```
/// use tt_runtime::{Bf16, Cluster, Topology};
///
/// let cluster = Cluster::open(Topology::t3000())?;
/// let tensors = cluster.devices().iter().map(|device| device.alloc::<Bf16>([64, 64]));
/// assert_eq!(tensors.collect::<Result<Vec<_>, _>>()?.len(), 8);
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Cluster {
    tables: Arc<RoutingTables>,
    devices: Arc<[Device]>,
}

/// A cluster in which `backend` gives what runs the launches of each chip, by its number.
pub fn open_cluster_on_backends(topology: Topology, backend: impl Fn(usize) -> Box<dyn Backend>) -> Result<Cluster> {
    let tables = Arc::new(RoutingTables::new(topology)?);
    let board = tables.topology().board();
    let devices = tables.topology().chips().enumerate().map(|(chip, _)| open_on_backend(board, backend(chip)));
    Ok(Cluster { devices: devices.collect(), tables })
}

impl Cluster {
    /// Starts the fabric, and opens every chip with empty memory.
    pub fn open(topology: Topology) -> Result<Self> {
        let tables = Arc::new(RoutingTables::new(topology)?);
        let devices = tables.topology().chips().map(|_| Device::open(tables.topology().board()));
        Ok(Self { devices: devices.collect::<Result<_>>()?, tables })
    }

    /// What was opened.
    pub fn topology(&self) -> &Topology {
        self.tables.topology()
    }

    /// The routes and planes of its fabric.
    pub fn routing(&self) -> &RoutingTables {
        &self.tables
    }

    /// Its chips, in the order of [`Topology::chips`].
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// One of its chips.
    pub fn device(&self, chip: impl Into<ChipId>) -> Result<&Device> {
        let chip = chip.into();
        self.tables.check_chip(chip)?;
        Ok(&self.devices[self.tables.index_of(chip)])
    }

    /// Runs one launch on each chip, in the order of [`devices`](Self::devices), all together and with every check
    /// of [`Device::run`].
    ///
    /// The launches may differ in cores and arguments. They have the same buffers, semaphores and tensor parameters,
    /// which is how a kernel names those of another chip. They also have the same options.
    pub fn run<'a>(&self, launches: impl IntoIterator<Item = impl AsRef<Launch<'a>>>) -> Result<Report> {
        let take_turns = || {
            let turns: Vec<_> = self.devices.iter().map(Device::take_turn).collect();
            for device in self.devices() {
                device.note(|seen| seen.has_run_on_cluster = true);
            }
            turns
        };
        if let Some(backend) = self.devices[0].backend() {
            let placed = self.place_each(launches)?;
            let _turns = take_turns();
            return backend::run_on_cluster(backend, &placed);
        }
        let placed = self.place(launches)?;
        let _turns = take_turns();
        run::run(&placed)
    }

    /// Resolves one launch for each chip, for the exporter.
    #[doc(hidden)]
    pub fn place_each<'a>(
        &self,
        launches: impl IntoIterator<Item = impl AsRef<Launch<'a>>>,
    ) -> Result<PlacedOnCluster<'a>> {
        let launches: Vec<_> = launches.into_iter().take(self.devices.len() + 1).collect();
        PlacedOnCluster::new(&self.tables, &self.devices, &launches.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// Checks one launch on each chip without tile math, as [`Device::verify`] does.
    pub fn verify<'a>(&self, launches: impl IntoIterator<Item = impl AsRef<Launch<'a>>>) -> Verdict {
        run::verify(self.place(launches))
    }

    fn place<'a>(&self, launches: impl IntoIterator<Item = impl AsRef<Launch<'a>>>) -> Result<Placed<'a>> {
        let launches: Vec<_> = launches.into_iter().take(self.devices.len() + 1).collect();
        Placed::on_chips(&self.tables, &self.devices, &launches.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }
}

impl PartialEq for Cluster {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.devices, &other.devices)
    }
}

impl Eq for Cluster {}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cluster({})", self.topology())
    }
}
