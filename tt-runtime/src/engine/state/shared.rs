//! The state that all cores share.

use smallvec::SmallVec;

use super::core::{CoreState, OwnCore, Semaphore, SemaphoreAt};
use super::{Memory, Storage};
use crate::engine::address::{AreaId, Extent};
use crate::engine::data::{Area, Areas, ParcelId, Parcels};
use crate::engine::events::Events;
use crate::engine::protocol::Client;
use crate::engine::setup::Setup;
use crate::fabric::{RouterId, Routers, RoutingTables};
use crate::launch::{ChipIndex, CoreId, SemaphoreId, TensorId};
use crate::memory::PageList;
use crate::noc::Network;
use crate::order::{Channels, FabricOrder, LaterSignals, Shadows};
use crate::replay::Recording;

/// All cores, and what they share.
pub(in crate::engine) struct World<'p> {
    pub cores: Vec<CoreState<'p>>,
    pub shared: Shared<'p>,
}

pub(in crate::engine) struct Shared<'p> {
    pub tensors: Vec<Storage<'p>>,
    /// By tensor.
    pub moved: Vec<Moved>,
    pub channels: Channels,
    /// By chip.
    pub networks: Vec<Network>,
    pub fabric: Option<Fabric<'p>>,
    pub events: Events,
    pub parcels: Parcels<'p>,
}

/// The bytes of a tensor that have crossed the NoC.
#[derive(Clone, Copy, Default)]
pub(in crate::engine) struct Moved {
    pub read: u64,
    pub written: u64,
}

/// The routers, with their clients and what they carry.
pub(in crate::engine) struct Fabric<'p> {
    pub tables: &'p RoutingTables,
    pub routers: Routers<'p, Cargo>,
    /// By router.
    pub clients: Vec<Client>,
    pub order: FabricOrder<RouterId, ChipIndex, SemaphoreId>,
}

/// What a packet does once the routers have brought it.
pub(in crate::engine) struct Cargo {
    pub arrivals: SmallVec<[Arrival; 2]>,
    /// Under a shuffled schedule, the parcel of each chunk.
    pub parcels: SmallVec<[ParcelId; 4]>,
}

/// What a packet does on one chip.
pub(in crate::engine) struct Arrival {
    pub chip: ChipIndex,
    /// Where each chunk goes.
    pub targets: SmallVec<[Extent; 2]>,
    /// A semaphore, and what is added to it.
    pub increment: Option<(SemaphoreAt, u32)>,
}

impl<'p> Fabric<'p> {
    fn new(tables: &'p RoutingTables) -> Self {
        let routers = Routers::new(tables);
        let clients = vec![Client::default(); routers.count()];
        Self { tables, routers, clients, order: FabricOrder::default() }
    }

    /// The fabric of a launch that uses it.
    pub fn of(fabric: &mut Option<Self>) -> &mut Self {
        fabric.as_mut().expect("only a cluster launches kernels that take the fabric")
    }
}

impl<'p> World<'p> {
    /// `later` is what an earlier run found for each semaphore, core by core. A first run has none.
    pub fn new(setup: &Setup<'p>, later: Vec<LaterSignals>) -> Self {
        let placed = setup.placed;
        let mut later = later.into_iter().chain(std::iter::repeat_with(LaterSignals::default));
        let cores = CoreId::all(&placed.cores)
            .map(|core| CoreState::new(setup, core, later.by_ref().take(placed.semaphores.len())));
        let tensors = TensorId::enumerate(&placed.tensors).map(|(id, tensor)| {
            let area = Area::of_tensor(id, tensor, setup.start);
            let is_watched = setup.start.checks_memory && !area.is_read_only;
            Storage { shadows: Shadows::of_tensor(area.cell_count(), is_watched), area }
        });
        let shared = Shared {
            tensors: tensors.collect(),
            moved: vec![Moved::default(); placed.tensors.len()],
            channels: Channels::default(),
            networks: (0..placed.chip_count()).map(|_| Network::new(placed.device.chip())).collect(),
            fabric: placed.chips.as_ref().map(|chips| Fabric::new(&chips.tables)),
            events: Events::new(placed.settings.shuffle),
            parcels: Parcels::default(),
        };
        Self { cores: cores.collect(), shared }
    }

    #[inline(always)]
    pub fn own_core(&mut self, core: CoreId) -> OwnCore<'_, 'p> {
        OwnCore { core: &mut self.cores[core], shards: &mut self.shared.tensors, channels: &self.shared.channels }
    }

    pub fn semaphore(&self, at: SemaphoreAt) -> &Semaphore {
        &self.cores[at.core].semaphores[at.semaphore]
    }

    #[inline(always)]
    fn storage(&mut self, area: AreaId) -> (&mut Storage<'p>, &Channels) {
        let storage = match area {
            AreaId::Buffer(core, buffer) => &mut self.cores[core].buffers[buffer].storage,
            AreaId::Tensor(tensor) => &mut self.shared.tensors[tensor],
        };
        (storage, &self.shared.channels)
    }

    /// The new contents of each tensor that kernels can write, and what another run must know of each semaphore.
    pub fn into_results(self, recording: &mut Recording) -> (Vec<Option<PageList>>, Vec<LaterSignals>) {
        let tensors = self.shared.tensors.into_iter().map(|tensor| tensor.area.into_pages(recording));
        let semaphores = self.cores.into_iter().flat_map(|core| core.semaphores);
        (tensors.collect(), semaphores.map(|semaphore| semaphore.signals.into_later_signals()).collect())
    }
}

impl<'p> Areas<'p> for World<'p> {
    #[inline(always)]
    fn area(&mut self, area: AreaId) -> &mut Area<'p> {
        &mut self.storage(area).0.area
    }
}

impl<'p> Memory<'p> for World<'p> {
    #[inline(always)]
    fn shadows(&mut self, area: AreaId) -> (&mut Shadows, &Channels) {
        let (storage, channels) = self.storage(area);
        (&mut storage.shadows, channels)
    }

    fn core(&mut self, core: CoreId) -> (&mut CoreState<'p>, &Channels) {
        (&mut self.cores[core], &self.shared.channels)
    }
}
