//! The description of a system of chips.

use tt_kernel_ir::{Direction, MeshId};

use super::mesh::{ChipId, Mesh, MeshAxis, Side};
use crate::chip::Board;

/// Chips, their cabling, and the set-up of the fabric between them.
///
/// It is only a description, and any can be written: [`RoutingTables::new`](super::RoutingTables::new) and
/// [`Cluster::open`](crate::Cluster::open) refuse one that cannot be built. It parses from the name of a product
/// (`n300`, `t3000`, `t3000-ring`, `galaxy`, `galaxy-torus`, `p300`, `p150x4`) or from a shape (`line:4`, `ring:8`,
/// `mesh:2x4`, `torus:4x4`).
///
/// ```
/// use tt_runtime::{ChipCoord, Direction, RoutingTables, Topology};
///
/// let broken = Topology::t3000().with_dead_link(ChipCoord::new(0, 1), Direction::East, 0);
/// assert!(RoutingTables::new(broken.clone()).is_err());
/// assert_eq!(RoutingTables::new(broken.relaxed())?.planes(), 1);
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Topology {
    pub(super) name: String,
    pub(super) board: Board,
    /// Whether `with_meshes` was given meshes of another board.
    pub(super) mixes_boards: bool,
    pub(super) meshes: Vec<Mesh>,
    pub(super) joins: Vec<[Side; 2]>,
    pub(super) links: u32,
    pub(super) reserved_planes: u32,
    pub(super) dead: Vec<(Side, u32)>,
    pub(super) relaxed: bool,
    pub(super) one_dimensional: bool,
    pub(super) send_slots: u32,
    pub(super) receive_slots: u32,
    pub(super) max_payload: u32,
    pub(super) bubble_rule: bool,
    pub(super) start_skew: u32,
}

impl Topology {
    /// A mesh of Wormhole chips like those of an n300, with two links between neighbours.
    pub fn mesh(rows: u32, columns: u32) -> Self {
        Self {
            name: format!("mesh:{rows}x{columns}"),
            board: Board::N300,
            mixes_boards: false,
            meshes: vec![Mesh { size: [rows, columns], wrapped: [false; 2] }],
            joins: Vec::new(),
            links: 2,
            reserved_planes: 0,
            dead: Vec::new(),
            relaxed: false,
            one_dimensional: rows == 1 || columns == 1,
            send_slots: 8,
            receive_slots: 16,
            max_payload: 4352,
            bubble_rule: true,
            start_skew: 100,
        }
    }

    /// A mesh whose rows and columns are all rings.
    pub fn torus(rows: u32, columns: u32) -> Self {
        Self::mesh(rows, columns).wrapped(MeshAxis::Y).wrapped(MeshAxis::X).named(format!("torus:{rows}x{columns}"))
    }

    /// One row of chips.
    pub fn line(chips: u32) -> Self {
        Self::mesh(1, chips).named(format!("line:{chips}"))
    }

    /// One row of chips whose ends are neighbours.
    pub fn ring(chips: u32) -> Self {
        Self::line(chips).wrapped(MeshAxis::X).named(format!("ring:{chips}"))
    }

    pub(super) fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Makes every chip like that of `board`.
    pub fn with_board(self, board: Board) -> Self {
        Self { board, mixes_boards: false, ..self }
    }

    /// Sets the number of links between neighbours. Each is a routing plane.
    pub fn with_links(self, links: u32) -> Self {
        Self { links, ..self }
    }

    /// Cables the two ends of an axis together, in every mesh so far.
    pub fn wrapped(mut self, axis: MeshAxis) -> Self {
        self.meshes.iter_mut().for_each(|mesh| mesh.wrapped[axis as usize] = true);
        self
    }

    /// Routes along rows and columns only, with no turns: Metalium's `FABRIC_1D` and `FABRIC_1D_RING`. Its routers are
    /// faster, and have sparse multicast. A single line or ring is always routed so.
    pub fn one_dimensional(self) -> Self {
        Self { one_dimensional: true, ..self }
    }

    /// Adds the meshes of `other`, with the links among them, under the next [`MeshId`]s. It must have the same board,
    /// and its other settings, such as the number of links, are not used.
    pub fn with_meshes(mut self, other: &Self) -> Self {
        let first = self.meshes.len() as u32;
        let moved =
            |(chip, side): Side| (ChipId::new(MeshId::new(chip.mesh.index.saturating_add(first)), chip.coord), side);
        self.joins.extend(other.joins.iter().map(|sides| sides.map(moved)));
        self.dead.extend(other.dead.iter().map(|(side, link)| (moved(*side), *link)));
        self.meshes.extend(&other.meshes);
        self.mixes_boards |= other.mixes_boards || other.board != self.board;
        Self { one_dimensional: false, name: format!("{} meshes", self.meshes.len()), ..self }
    }

    /// Cables a free side of a chip to a free side of a chip of another mesh.
    pub fn with_join(mut self, a: ChipId, a_side: Direction, b: ChipId, b_side: Direction) -> Self {
        self.joins.push([(a, a_side), (b, b_side)]);
        self
    }

    /// Marks link number `link` on one side of a chip as dead, in both directions.
    pub fn with_dead_link(mut self, chip: impl Into<ChipId>, side: Direction, link: u32) -> Self {
        self.dead.push(((chip.into(), side), link));
        self
    }

    /// Starts in spite of dead links, with as many planes as the worst pair of neighbours has live links.
    pub fn relaxed(self) -> Self {
        Self { relaxed: true, ..self }
    }

    /// Leaves the last `planes` planes to command dispatch, so that kernels cannot use them.
    pub fn with_reserved_planes(self, planes: u32) -> Self {
        Self { reserved_planes: planes, ..self }
    }

    /// Sets the packets that each send channel and each receive channel of a router holds: by default 8 and 16.
    pub fn with_slots(self, send: u32, receive: u32) -> Self {
        Self { send_slots: send, receive_slots: receive, ..self }
    }

    /// Sets the largest payload of a packet. The default is 4352 bytes, four `Bfp8` tiles.
    pub fn with_max_payload(self, bytes: u32) -> Self {
        Self { max_payload: bytes, ..self }
    }

    /// Sets how many cycles after the one before it each chip starts a launch. The default is 100.
    pub fn with_start_skew(self, cycles: u32) -> Self {
        Self { start_skew: cycles, ..self }
    }

    /// Lets a packet enter a ring with only one slot free ahead of it. This shows what the bubble rule is for: under
    /// load, such a ring deadlocks.
    pub fn without_bubble_rule(self) -> Self {
        Self { bubble_rule: false, ..self }
    }

    /// What each chip is.
    pub fn board(&self) -> Board {
        self.board
    }

    /// The largest payload of a packet, in bytes.
    pub fn max_payload(&self) -> u32 {
        self.max_payload
    }

    /// Whether its packets never turn, as with [`one_dimensional`](Self::one_dimensional).
    pub fn is_one_dimensional(&self) -> bool {
        self.one_dimensional
    }

    /// The number of meshes.
    pub fn meshes(&self) -> u32 {
        self.meshes.len() as u32
    }

    /// The rows and columns of a mesh, if there is such a mesh.
    pub fn size(&self, mesh: MeshId) -> Option<[u32; 2]> {
        self.meshes.get(mesh.index as usize).map(|mesh| mesh.size)
    }

    /// Whether the chips along an axis of a mesh form rings. A ring has at least three.
    pub fn is_ring(&self, mesh: MeshId, axis: MeshAxis) -> bool {
        self.meshes.get(mesh.index as usize).is_some_and(|mesh| mesh.is_ring(axis))
    }

    /// Every chip, mesh by mesh and row by row.
    pub fn chips(&self) -> impl Iterator<Item = ChipId> {
        let meshes = (0..).map(MeshId::new).zip(&self.meshes);
        meshes.flat_map(|(id, mesh)| mesh.coords().map(move |coord| ChipId::new(id, coord)))
    }

    pub(crate) fn start_skew(&self) -> u32 {
        self.start_skew
    }

    pub(super) fn contains(&self, chip: ChipId) -> bool {
        self.meshes.get(chip.mesh.index as usize).is_some_and(|mesh| mesh.contains(chip.coord))
    }

    /// The mesh of a chip that exists.
    pub(super) fn mesh_of(&self, chip: ChipId) -> Mesh {
        self.meshes[chip.mesh.index as usize]
    }
}
