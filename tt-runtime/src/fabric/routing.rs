//! Two levels of routing: a table within each mesh, and a table from mesh to mesh.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use tt_kernel_ir::{Code, Direction, MeshId, fault};

use super::mesh::{ChipId, Mesh, MeshAxis, Side};
use super::timing::FabricSpec;
use super::topology::Topology;
use crate::chip::Spec;
use crate::error::{Result, refuse};
use crate::launch::ChipIndex;

/// The limits of Metalium's `fabric_common.h`.
const MAX_CHIPS_PER_MESH: u32 = 256;
const MAX_LINKS: u32 = 16;
const MAX_MESHES: usize = 1024;
/// More slots than this would not fit an Ethernet core's L1, even with small packets.
const MAX_SLOTS: u32 = 256;
const UNREACHABLE: u16 = u16::MAX;

/// The routes of a [`Topology`] that can be built. Making them creates no chip.
///
/// ```
/// use tt_runtime::{ChipCoord, Direction::*, RoutingTables, Topology};
///
/// let tables = RoutingTables::new(Topology::t3000())?;
/// assert_eq!(tables.route(ChipCoord::new(0, 0), ChipCoord::new(1, 2))?, [South, East, East]);
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct RoutingTables {
    topology: Topology,
    planes: u32,
    /// For each mesh, the first hop from each chip to each other. Meshes of one shape share theirs.
    within: Vec<Arc<[Option<Direction>]>>,
    /// For each pair of meshes, the fewest crossings between them.
    crossings: Vec<u16>,
    /// For each mesh, its sides that lead to other meshes, and where they arrive.
    exits: Vec<Vec<(Side, Side)>>,
    /// The number of each mesh's first chip.
    first_chip: Vec<u32>,
    /// The dead links of each side that has any.
    dead: HashMap<Side, BTreeSet<u32>>,
}

impl RoutingTables {
    /// Checks a topology, and computes its routes.
    pub fn new(topology: Topology) -> Result<Self> {
        check_sizes(&topology)?;
        let mut shapes = HashMap::new();
        let table =
            |mesh: Mesh| mesh.coords().flat_map(|from| mesh.coords().map(move |to| mesh.first_hop(from, to))).collect();
        let within = topology.meshes.iter().map(|mesh| Arc::clone(shapes.entry(*mesh).or_insert_with(|| table(*mesh))));
        let first_chip =
            topology.meshes.iter().scan(0, |next, mesh| Some(std::mem::replace(next, *next + mesh.chips())));
        let mut tables = Self {
            planes: 0,
            within: within.collect(),
            crossings: Vec::new(),
            exits: vec![Vec::new(); topology.meshes.len()],
            first_chip: first_chip.collect(),
            dead: HashMap::new(),
            topology,
        };
        tables.join_meshes()?;
        tables.count_crossings()?;
        tables.check_ethernet_tiles()?;
        tables.count_planes()?;
        Ok(tables)
    }

    /// What they were made from.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The routing planes that kernels can use: the links between neighbours, less those dead or reserved.
    pub fn planes(&self) -> u32 {
        self.planes
    }

    /// The chip that the links on one side of a chip lead to, in its mesh or another.
    pub fn neighbour(&self, chip: impl Into<ChipId>, side: Direction) -> Option<ChipId> {
        let chip = Some(chip.into()).filter(|chip| self.topology.contains(*chip))?;
        self.across((chip, side)).map(|(chip, _)| chip)
    }

    /// The hops from one chip to another: through the fewest meshes, to the nearest exit of each, and within a mesh
    /// north or south before east or west.
    pub fn route(&self, from: impl Into<ChipId>, to: impl Into<ChipId>) -> Result<Vec<Direction>> {
        let mut at = from.into();
        let to = to.into();
        self.check_chip(at)?;
        self.check_chip(to)?;
        self.check_straight(at, to)?;
        let mut hops = Vec::new();
        let mut exit = None;
        while let Some(direction) = self.next_hop(at, to, &mut exit) {
            hops.push(direction);
            at = self.neighbour(at, direction).expect("the tables name only links that exist");
        }
        Ok(hops)
    }

    /// The side by which a packet leaves `at`. `exit` is its way out of this mesh, chosen once as it enters.
    pub(super) fn next_hop(&self, at: ChipId, to: ChipId, exit: &mut Option<Side>) -> Option<Direction> {
        let mesh = self.topology.mesh_of(at);
        let toward = |to: ChipId| {
            self.within[at.mesh.index as usize][(mesh.index(at.coord) * mesh.chips() + mesh.index(to.coord)) as usize]
        };
        if at.mesh == to.mesh {
            return toward(to);
        }
        if exit.is_none_or(|(chip, _)| chip.mesh != at.mesh) {
            let exits = self.exits[at.mesh.index as usize].iter();
            let cost = |((near, _), (far, _)): &&(Side, Side)| {
                (self.crossings(far.mesh, to.mesh), mesh.distance(at.coord, near.coord))
            };
            *exit = exits.min_by_key(cost).map(|(near, _)| *near);
        }
        exit.map(|(chip, side)| toward(chip).unwrap_or(side))
    }

    /// The side at the other end of a side's links.
    pub(super) fn across(&self, side @ (chip, direction): Side) -> Option<Side> {
        match self.topology.mesh_of(chip).neighbour(chip.coord, direction) {
            Some(coord) => Some((ChipId { coord, ..chip }, direction.opposite())),
            None => self.exits[chip.mesh.index as usize].iter().find(|(near, _)| *near == side).map(|(_, far)| *far),
        }
    }

    /// A chip's place in [`Topology::chips`].
    pub(crate) fn index_of(&self, chip: ChipId) -> ChipIndex {
        let index = self.first_chip[chip.mesh.index as usize] + self.topology.mesh_of(chip).index(chip.coord);
        ChipIndex::new(index as usize)
    }

    /// The Ethernet channel whose router serves a plane on a cabled side.
    pub(super) fn ethernet_channel(&self, side @ (chip, direction): Side, plane: u32) -> usize {
        let earlier =
            Direction::ALL[..direction as usize].iter().filter(|other| self.across((chip, **other)).is_some());
        let mut live =
            (0..self.topology.links).filter(|link| self.dead.get(&side).is_none_or(|dead| !dead.contains(link)));
        earlier.count() * self.topology.links as usize
            + live.nth(plane as usize).expect("each plane has a live link on every cabled side") as usize
    }

    pub(crate) fn check_chip(&self, chip: ChipId) -> Result<()> {
        let topology = &self.topology;
        let (message, help) = match topology.size(chip.mesh) {
            _ if topology.contains(chip) => return Ok(()),
            Some([rows, columns]) => (
                format!("{topology} has no {chip}: that mesh is {rows}x{columns}"),
                format!("a `ChipCoord` is a row below {rows} and then a column below {columns}"),
            ),
            None => (format!("{topology} has no {}", chip.mesh), format!("use a mesh below {}", topology.meshes())),
        };
        refuse(Code::NoRoute, message, help)
    }

    /// Fails unless kernels can use routing plane number `plane`.
    #[doc(hidden)]
    pub fn check_plane(&self, plane: u32) -> Result<()> {
        if plane < self.planes {
            return Ok(());
        }
        let topology = &self.topology;
        let planes = fault::count(self.planes, "plane");
        let message =
            format!("{topology} has no routing plane {plane}: it has {planes}, from {}", self.plane_account());
        refuse(Code::NoRoute, message, format!("use at most {}", fault::count(self.planes, "link")))
    }

    pub(super) fn check_straight(&self, from: ChipId, to: ChipId) -> Result<()> {
        if self.topology.one_dimensional && from.coord.row != to.coord.row && from.coord.column != to.coord.column {
            let message = format!("the way from {from} to {to} turns, and this fabric is one-dimensional");
            return refuse(Code::NoRoute, message, "send along one row or column, or leave out `one_dimensional`");
        }
        Ok(())
    }

    fn crossings(&self, from: MeshId, to: MeshId) -> u16 {
        self.crossings[to.index as usize * self.exits.len() + from.index as usize]
    }

    fn join_meshes(&mut self) -> Result<()> {
        for [a, b] in self.topology.joins.clone() {
            for (near @ (chip, side), far) in [(a, b), (b, a)] {
                self.check_chip(chip)?;
                if chip.mesh == far.0.mesh {
                    let message = format!("{chip} and {} are joined, but lie in one mesh", far.0);
                    return refuse(Code::Board, message, "join different meshes; `wrapped` closes a ring within one");
                }
                if let Some((other, _)) = self.across(near) {
                    let message = format!("the {side} side of {chip} is cabled to {other} already");
                    return refuse(Code::Board, message, "join meshes by sides at their edges, each once");
                }
                self.exits[chip.mesh.index as usize].push((near, far));
            }
        }
        Ok(())
    }

    fn count_crossings(&mut self) -> Result<()> {
        let count = self.exits.len();
        self.crossings = vec![UNREACHABLE; count * count];
        for (goal, row) in self.crossings.chunks_mut(count).enumerate() {
            row[goal] = 0;
            let mut frontier = VecDeque::from([goal]);
            while let Some(mesh) = frontier.pop_front() {
                for next in self.exits[mesh].iter().map(|(_, (far, _))| far.mesh.index as usize) {
                    if row[next] == UNREACHABLE {
                        row[next] = row[mesh] + 1;
                        frontier.push_back(next);
                    }
                }
            }
            if let Some(apart) = row.iter().position(|crossings| *crossings == UNREACHABLE) {
                let message = format!("no links lead from mesh {goal} to mesh {apart}");
                return refuse(Code::Board, message, "cable them with `with_join`, directly or through other meshes");
            }
        }
        Ok(())
    }

    fn check_ethernet_tiles(&self) -> Result<()> {
        let topology = &self.topology;
        let arch = self.topology.board.arch();
        let sides =
            |chip| Direction::ALL.into_iter().filter(|side| self.across((chip, *side)).is_some()).count() as u64;
        let inner = topology.meshes.iter().map(|mesh| mesh.size.iter().map(|size| u64::from(size - 1).min(2)).sum());
        let most = inner.chain(topology.joins.iter().flatten().map(|(chip, _)| sides(*chip))).max().unwrap_or(0);
        let tiles = if topology.board.has_ethernet() { Spec::of(arch).ethernet_tiles.len() as u64 } else { 0 };
        if most * u64::from(topology.links) <= tiles {
            return Ok(());
        }
        let links = fault::count(topology.links, "link");
        let board = topology.board;
        refuse(
            Code::Board,
            format!("{topology} needs {links} on each of {most} sides of a chip, and {board} has {tiles} in all"),
            if tiles == 0 { "use a board with Ethernet".into() } else { format!("use `with_links({})`", tiles / most) },
        )
    }

    fn count_planes(&mut self) -> Result<()> {
        let Topology { links, reserved_planes, relaxed, .. } = self.topology;
        for (near @ (chip, side), link) in self.topology.dead.clone() {
            self.check_chip(chip)?;
            let Some(far) = self.across(near).filter(|_| link < links) else {
                let message = format!("link {link} on the {side} side of {chip} is marked dead, but does not exist");
                return refuse(Code::Board, message, format!("name a cabled side, and a link below {links}"));
            };
            if !relaxed {
                let message = format!("link {link} between {chip} and {} is dead", far.0);
                return refuse(Code::Board, message, "call `relaxed` on the topology, to start with one plane fewer");
            }
            for end in [near, far] {
                self.dead.entry(end).or_default().insert(link);
            }
        }
        let dead = self.dead.values().map(BTreeSet::len).max().unwrap_or(0) as u32;
        self.planes = (links - dead).saturating_sub(reserved_planes);
        if self.planes == 0 {
            let message = format!("{} has no routing plane left: {}", self.topology, self.plane_account());
            return refuse(Code::Board, message, "keep at least one live, unreserved link between all neighbours");
        }
        Ok(())
    }

    /// Why there are as many planes as there are.
    fn plane_account(&self) -> String {
        let dead = self.dead.values().map(BTreeSet::len).max().unwrap_or(0) as u32;
        let losses = [(dead, "dead"), (self.topology.reserved_planes, "reserved for dispatch")];
        let losses = losses.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(", {count} {why}"));
        format!("{} between neighbours{}", fault::count(self.topology.links, "link"), losses.collect::<String>())
    }
}

fn check_sizes(topology: &Topology) -> Result<()> {
    let Topology { send_slots, receive_slots, max_payload, .. } = *topology;
    let limit = FabricSpec::of(topology.board.arch()).payload_limit;
    let has_ring = topology.meshes.iter().any(|mesh| mesh.is_ring(MeshAxis::X) || mesh.is_ring(MeshAxis::Y));
    let least = 1 + u32::from(has_ring && topology.bubble_rule);
    let (problem, help) = match topology.meshes.iter().find(|mesh| !(1..=MAX_CHIPS_PER_MESH).contains(&mesh.chips())) {
        Some(Mesh { size: [rows, columns], .. }) => (
            format!("a mesh of {rows}x{columns} chips"),
            format!("give a mesh 1 to {MAX_CHIPS_PER_MESH} chips, and join several with `with_meshes` for more"),
        ),
        None if topology.meshes.len() > MAX_MESHES => {
            (format!("{} meshes", topology.meshes.len()), format!("use at most {MAX_MESHES}"))
        }
        None if topology.links > MAX_LINKS => {
            (format!("{} links between neighbours", topology.links), format!("no chip has more than {MAX_LINKS}"))
        }
        None if topology.mixes_boards => (
            "meshes of different boards".into(),
            "give every topology the same `with_board` before joining them with `with_meshes`".into(),
        ),
        None if topology.one_dimensional && topology.meshes.len() > 1 => {
            ("one-dimensional routing between meshes".into(), "leave out `one_dimensional`".into())
        }
        None if !(1..=MAX_SLOTS).contains(&send_slots) || !(least..=MAX_SLOTS).contains(&receive_slots) => (
            format!("{send_slots} send and {receive_slots} receive slots"),
            format!("give each channel 1 to {MAX_SLOTS}; the bubble rule of a ring needs 2 receive slots"),
        ),
        None if !(1..=limit).contains(&max_payload) => {
            (format!("payloads of {max_payload} bytes"), format!("{} allows 1 to {limit}", topology.board.arch()))
        }
        None => return Ok(()),
    };
    refuse(Code::Board, format!("a fabric cannot have {problem}"), help)
}

impl fmt::Debug for RoutingTables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RoutingTables({})", self.topology)
    }
}
