//! Several chips, and the fabric between them.

use std::fmt;
use std::sync::Arc;

use tt_kernel::Launch;

use crate::device::Device;
use crate::error::Result;
use crate::fabric::{ChipId, RoutingTables, Topology};
use crate::launch::Placed;
use crate::report::Report;
use crate::run::{self, Verdict};

/// A handle to the chips of a [`Topology`], each a [`Device`] with its own memory. Clones are the same cluster.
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
        let placed = self.place(launches)?;
        let _turns: Vec<_> = self.devices.iter().map(Device::take_turn).collect();
        run::run(&placed)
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
