//! Tensors that have one address on all chips of a cluster.

use tt_kernel::Page;
use tt_kernel_ir::DataFormat;

use super::raw::RawTensor;
use super::typed::{Tensor, check_type, tile_rows};
use crate::cluster::Cluster;
use crate::device::Device;
use crate::error::Result;
use crate::memory::{AddressSpace, Layout, Placement, Request};

impl Cluster {
    /// [`Device::alloc_as`] on each of its [`devices`](Self::devices), at one address whatever else they hold.
    ///
    /// A packet carries an address, so this is how to allocate a tensor that other chips write.
    ///
    /// ```
    /// use tt_runtime::{Bf16, Cluster, DataFormat, Placement, Topology};
    ///
    /// let cluster = Cluster::open(Topology::n300())?;
    /// let only_here = cluster.devices()[0].alloc::<Bf16>([32, 32])?;
    /// let tensors = cluster.alloc_as::<Bf16>(DataFormat::Bf16, [64, 64], Placement::Dram)?;
    /// assert_eq!(tensors[0].address(), tensors[1].address());
    /// assert_ne!(tensors[0].address(), only_here.address());
    /// # Ok::<(), tt_runtime::Error>(())
    /// ```
    pub fn alloc_as<P: Page>(
        &self,
        format: DataFormat,
        shape: impl AsRef<[usize]>,
        placement: impl Into<Placement>,
    ) -> Result<Vec<Tensor<P>>> {
        check_type::<P>(format, tile_rows::<P>())?;
        let request =
            Request { shape: shape.as_ref(), format, tile_rows: tile_rows::<P>(), placement: placement.into() };
        let layout = Layout::new(self.devices()[0].chip(), request)?;
        let mut locks: Vec<_> = self.devices().iter().map(Device::space).collect();
        let mut spaces: Vec<_> = locks.iter_mut().map(|lock| &mut **lock).collect();
        AddressSpace::reserve_together(&mut spaces, &layout)?;
        drop(locks);
        self.devices().iter().map(|device| RawTensor::allocate(device, layout.clone()).map(Tensor::from_raw)).collect()
    }
}
