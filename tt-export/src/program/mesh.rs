//! What a program has to know when it is one chip's part of a launch on a mesh.

use tt_kernel_ir::ir::{Expr, FabricAction, Op, Packet, Role};
use tt_kernel_ir::{ChipCoord, Direction, MeshId};
use tt_runtime::{MeshAxis, RoutingTables};

use super::tree::ops;
use super::{HandleId, MetalKernel, MetalProgram, Resource, SemaphoreId};

/// The run-time arguments of a connection: its router, and two semaphores.
pub(crate) const LINK_WORDS: usize = 3;

/// A chip's place in its mesh.
#[derive(Clone, Debug)]
pub(crate) struct MeshChip {
    pub coord: ChipCoord,
    /// The rows and the columns of chips.
    pub size: [u32; 2],
    /// For each of those, whether the last is a neighbour of the first.
    pub wraps: [bool; 2],
    pub planes: u32,
    /// The sides that have a neighbour, in the order of [`Direction::ALL`].
    pub neighbours: Vec<(Direction, ChipCoord)>,
    /// The columns and rows of cores that any chip's program has. A packet may name a core that this one lacks.
    pub extent: (u32, u32),
    /// Those that a packet may increment. Metalium sets a program's own when it starts, which may be after a packet has come.
    pub global_semaphores: Vec<SemaphoreId>,
}

impl MeshChip {
    pub fn new(tables: &RoutingTables, coord: ChipCoord, extent: (u32, u32)) -> Self {
        let topology = tables.topology();
        let neighbour = |side| Some((side, tables.neighbour(coord, side)?.coord));
        Self {
            coord,
            size: topology.size(MeshId::default()).expect("a topology has a first mesh"),
            wraps: [MeshAxis::Y, MeshAxis::X].map(|axis| topology.is_ring(MeshId::default(), axis)),
            planes: tables.planes(),
            neighbours: Direction::ALL.into_iter().filter_map(neighbour).collect(),
            extent,
            global_semaphores: Vec::new(),
        }
    }

    /// The routers that a kernel can connect to.
    pub fn links(&self) -> usize {
        self.neighbours.len() * self.planes as usize
    }

    /// The compile-time arguments of `ttk::Fabric`.
    pub fn words(&self) -> Vec<u32> {
        let sides: u32 = self.neighbours.iter().map(|(side, _)| 1 << *side as u32).sum();
        let [rows, columns] = self.size;
        let cabling = sides | u32::from(self.wraps[0]) << 4 | u32::from(self.wraps[1]) << 5;
        vec![self.coord.row, self.coord.column, rows, columns, self.planes, cabling]
    }
}

impl MetalKernel {
    pub fn uses_fabric(&self) -> bool {
        ops(&self.body).into_iter().any(|op| matches!(op, Op::Fabric(_)))
    }

    /// The semaphores that its packets may increment.
    pub fn semaphores_of_packets(&self) -> Vec<SemaphoreId> {
        let increments = ops(&self.body).into_iter().filter_map(|op| packet_of(op)?.increment.as_ref());
        let handles = increments.flat_map(|increment| self.candidates(&increment.semaphore));
        let semaphore = |handle: HandleId| match self.handles[handle].resource {
            Resource::Semaphore(id) => id,
            Resource::Buffer(_) | Resource::Tensor(_) => unreachable!("only a semaphore can be incremented"),
        };
        handles.map(semaphore).collect()
    }
}

pub(crate) fn packet_of(op: &Op<Expr>) -> Option<&Packet<Expr>> {
    let Op::Fabric(op) = op else { return None };
    if let FabricAction::Send(packet) = &op.action { Some(packet) } else { None }
}

impl MetalProgram {
    /// Its chip, for a kernel that uses the fabric.
    pub fn chip(&self) -> &MeshChip {
        self.mesh.as_ref().expect("a launch on one chip is refused if it uses the fabric")
    }

    /// Where a semaphore is among the global ones, if it is one.
    pub fn global_position(&self, semaphore: SemaphoreId) -> Option<usize> {
        self.mesh.as_ref()?.global_semaphores.iter().position(|global| *global == semaphore)
    }

    /// The processors that connect to routers. Each has two semaphores for that, after the program's own.
    fn connecting_roles(&self) -> Vec<Role> {
        let connects = |role: &Role| self.kernels.iter().any(|kernel| kernel.role == *role && kernel.uses_fabric());
        [Role::Reader, Role::Writer].into_iter().filter(connects).collect()
    }

    pub fn semaphore_count(&self) -> usize {
        self.semaphores.len() + 2 * self.connecting_roles().len()
    }

    /// The first of the two semaphores of a kernel that uses the fabric.
    pub fn link_semaphore(&self, kernel: &MetalKernel) -> usize {
        let position = self.connecting_roles().iter().position(|role| *role == kernel.role);
        self.semaphores.len() + 2 * position.expect("its role is one that connects")
    }
}
