//! The geometry of one mesh.

use std::fmt;

use tt_kernel_ir::{ChipCoord, Direction, MeshId};

/// A chip among all the meshes of a system. A [`ChipCoord`] converts to that chip of mesh 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChipId {
    /// Its mesh.
    pub mesh: MeshId,
    /// Its place there.
    pub coord: ChipCoord,
}

impl ChipId {
    /// The chip at `coord` of `mesh`.
    pub const fn new(mesh: MeshId, coord: ChipCoord) -> Self {
        Self { mesh, coord }
    }
}

impl From<ChipCoord> for ChipId {
    fn from(coord: ChipCoord) -> Self {
        Self::new(MeshId::default(), coord)
    }
}

impl fmt::Display for ChipId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chip {}", self.coord)?;
        if self.mesh.index == 0 { Ok(()) } else { write!(f, " of {}", self.mesh) }
    }
}

/// One of the two axes of a mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MeshAxis {
    /// North to south, within a column: Metalium's cluster axis 0.
    Y,
    /// West to east, within a row: Metalium's cluster axis 1.
    X,
}

impl MeshAxis {
    /// The direction in which the coordinate grows.
    pub const fn forward(self) -> Direction {
        match self {
            Self::Y => Direction::South,
            Self::X => Direction::East,
        }
    }

    /// A chip's coordinate along this axis.
    pub const fn position(self, chip: ChipCoord) -> u32 {
        [chip.row, chip.column][self as usize]
    }

    pub(super) const fn of(direction: Direction) -> Self {
        if matches!(direction, Direction::North | Direction::South) { Self::Y } else { Self::X }
    }
}

/// One side of one chip.
pub(super) type Side = (ChipId, Direction);

/// The chips along each axis, and whether its ends are cabled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Mesh {
    pub size: [u32; 2],
    pub wrapped: [bool; 2],
}

impl Mesh {
    pub fn chips(self) -> u32 {
        self.size[0].saturating_mul(self.size[1])
    }

    pub fn contains(self, chip: ChipCoord) -> bool {
        chip.row < self.size[0] && chip.column < self.size[1]
    }

    pub fn index(self, chip: ChipCoord) -> u32 {
        chip.row * self.size[1] + chip.column
    }

    pub fn coords(self) -> impl Iterator<Item = ChipCoord> {
        (0..self.chips()).map(move |index| ChipCoord::new(index / self.size[1], index % self.size[1]))
    }

    /// Two chips are neighbours already, so a ring has at least three.
    pub fn is_ring(self, axis: MeshAxis) -> bool {
        self.wrapped[axis as usize] && self.size[axis as usize] > 2
    }

    pub fn neighbour(self, chip: ChipCoord, direction: Direction) -> Option<ChipCoord> {
        let axis = MeshAxis::of(direction);
        let at = axis.position(chip);
        let size = self.size[axis as usize];
        let next = if direction == axis.forward() { (at + 1) % size } else { (at + size - 1) % size };
        let wraps = if direction == axis.forward() { next <= at } else { next >= at };
        (!wraps || self.is_ring(axis)).then_some(match axis {
            MeshAxis::Y => ChipCoord { row: next, ..chip },
            MeshAxis::X => ChipCoord { column: next, ..chip },
        })
    }

    /// The shorter way along one axis, and its length. Half way round a ring goes forward.
    fn leg(self, axis: MeshAxis, from: ChipCoord, to: ChipCoord) -> (Direction, u32) {
        let from = axis.position(from);
        let to = axis.position(to);
        let size = self.size[axis as usize];
        let ahead = (to + size - from) % size;
        let forward = if self.is_ring(axis) { 2 * ahead <= size } else { to >= from };
        if forward { (axis.forward(), ahead) } else { (axis.forward().opposite(), size - ahead) }
    }

    /// Dimension order: north or south first, then east or west.
    pub fn first_hop(self, from: ChipCoord, to: ChipCoord) -> Option<Direction> {
        let mut legs = [MeshAxis::Y, MeshAxis::X].into_iter().map(|axis| self.leg(axis, from, to));
        legs.find(|(_, hops)| *hops > 0).map(|(direction, _)| direction)
    }

    pub fn distance(self, from: ChipCoord, to: ChipCoord) -> u32 {
        self.leg(MeshAxis::Y, from, to).1 + self.leg(MeshAxis::X, from, to).1
    }
}
