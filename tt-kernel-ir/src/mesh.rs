//! Where chips are. Each kind of coordinate is a type of its own, so that one cannot pass for another.

use std::fmt;

/// A chip's place in its mesh. Row 0 is the northmost and column 0 the westmost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChipCoord {
    /// The row.
    pub row: u32,
    /// The column.
    pub column: u32,
}

impl ChipCoord {
    /// The chip in column `column` of row `row`.
    pub const fn new(row: u32, column: u32) -> Self {
        Self { row, column }
    }
}

impl fmt::Display for ChipCoord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {}]", self.row, self.column)
    }
}

/// One of the meshes of a system. The first, and often the only one, is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MeshId {
    /// Its number, in the order that the meshes were added.
    pub index: u32,
}

impl MeshId {
    /// Mesh number `index`.
    pub const fn new(index: u32) -> Self {
        Self { index }
    }
}

impl fmt::Display for MeshId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mesh {}", self.index)
    }
}

/// A side of a chip, and the Ethernet links that leave by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    /// To the row before.
    North,
    /// To the next column.
    East,
    /// To the next row.
    South,
    /// To the column before.
    West,
}

impl Direction {
    /// All four, each at the index that `as usize` gives it.
    pub const ALL: [Self; 4] = [Self::North, Self::East, Self::South, Self::West];

    /// The way back.
    pub const fn opposite(self) -> Self {
        Self::ALL[(self as usize + 2) % 4]
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["north", "east", "south", "west"][*self as usize])
    }
}
