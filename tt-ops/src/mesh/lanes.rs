//! How a collective uses the fabric: its groups of chips, and on each chip a core for each link and direction.

use tt_kernel::prelude::*;
use tt_kernel::{PerCore, Span};
use tt_runtime::{Code, MeshAxis, Result};

use super::system::Mesh;
use crate::error::error;

/// The pages that a kernel of a collective moves at a time.
pub(super) const BLOCK: u32 = 8;

/// Which chips take part in a collective together, and how it uses their links.
///
/// By default it uses every link, and goes round a ring wherever the chips form one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Collective {
    axis: Option<MeshAxis>,
    ring: Option<bool>,
    links: Option<u32>,
}

impl Collective {
    /// All the chips of the mesh, counted row by row.
    pub fn all() -> Self {
        Self::default()
    }

    /// The chips of each row by themselves, for `MeshAxis::X`, or those of each column.
    pub fn along(axis: MeshAxis) -> Self {
        Self { axis: Some(axis), ..Self::default() }
    }

    /// Leaves the links that close a ring unused.
    pub fn line(self) -> Self {
        Self { ring: Some(false), ..self }
    }

    /// Fails unless the chips form rings.
    pub fn ring(self) -> Self {
        Self { ring: Some(true), ..self }
    }

    /// Uses this many of the links between neighbours.
    pub fn links(self, links: u32) -> Self {
        Self { links: Some(links), ..self }
    }

    /// The launches that it takes, with the axis of the larger steps first. An axis of one chip needs none.
    pub(super) fn passes<'a>(self, mesh: &'a Mesh, operation: &'a str) -> Result<Vec<Pass<'a>>> {
        let (topology, routing) = (mesh.cluster().topology(), mesh.cluster().routing());
        // Each link takes a column of cores.
        let columns = mesh.cluster().devices()[0].grid().width();
        let links = self.links.unwrap_or(routing.planes().min(columns));
        let Some(last_plane) = links.checked_sub(1) else {
            return Err(error(Code::NoRoute, "a collective cannot run on 0 links", "use at least 1"));
        };
        routing.check_plane(last_plane)?;
        if links > columns {
            let message =
                format!("a collective on {links} links needs as many columns of cores, and a chip has {columns}");
            return Err(error(Code::NoRoute, message, format!("use at most {columns} links")));
        }
        let axes = [MeshAxis::Y, MeshAxis::X].into_iter().zip(mesh.size());
        let used = axes.filter(|(axis, chips)| *chips > 1 && self.axis.is_none_or(|only| only == *axis));
        let passes = used.map(|(axis, chips)| {
            let is_ring = topology.is_ring(MeshId::default(), axis);
            // Two chips are the same as a line and as a ring.
            if self.ring == Some(true) && !is_ring && chips > 2 {
                let message = format!("the {chips} chips along {axis:?} of {topology} do not form a ring");
                return Err(error(Code::NoRoute, message, "use `line`, or a topology that is `wrapped` on that axis"));
            }
            let along = Along { rows: axis == MeshAxis::X, ring: is_ring && self.ring != Some(false) };
            Ok(Pass { mesh, operation, axis, chips, along, links })
        });
        passes.collect()
    }
}

/// One launch of a collective, along one axis. Core `(link, 0)` of each chip sends forward, and `(link, 1)` back.
#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub mesh: &'a Mesh,
    pub operation: &'a str,
    pub axis: MeshAxis,
    pub chips: u32,
    /// The axis as the kernels' requirements take it.
    pub along: Along,
    links: u32,
}

impl Pass<'_> {
    pub fn cores(self) -> Cores {
        Cores::grid(self.links, 2)
    }

    pub fn seat(self, chip: ChipCoord) -> Seat {
        Seat { rank: self.axis.position(chip), chips: self.chips, ring: self.along.ring }
    }

    /// Each link's share of `pages` pages.
    pub fn lanes(self, pages: u32) -> PerCore<'static, Span> {
        let links = self.links;
        PerCore::from_fn(move |core| lane_of(core.x, links, pages))
    }

    /// Whether a packet has room for two pages.
    pub fn pairs(self, page_bytes: u32) -> bool {
        2 * page_bytes <= self.mesh.cluster().topology().max_payload()
    }
}

/// Whether the groups of chips are the rows or the columns, and whether data go round them.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Along {
    pub rows: bool,
    pub ring: bool,
}

#[device]
impl Along {
    /// Forward and back.
    pub fn sides(self) -> [Direction; 2] {
        if self.rows { [Direction::East, Direction::West] } else { [Direction::South, Direction::North] }
    }

    pub fn seat(self, fabric: Fabric) -> Seat {
        let chip = fabric.chip();
        let (rank, chips) = if self.rows { (chip.column, fabric.columns()) } else { (chip.row, fabric.rows()) };
        Seat { rank, chips, ring: self.ring }
    }

    /// Whether a pass can run on `cores` of each chip: a row for each direction, and a column for each link.
    pub fn suits(self, fabric: Fabric, cores: Cores) -> bool {
        let sides = self.sides();
        let is_closed = fabric.has_neighbour(sides[0]) && fabric.has_neighbour(sides[1]);
        cores.height() == 2
            && cores.width() <= fabric.planes()
            && self.seat(fabric).chips > 1
            && (is_closed || !self.ring)
    }
}

/// A chip's place in its group.
#[device]
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub rank: u32,
    pub chips: u32,
    pub ring: bool,
}

#[device]
impl Seat {
    /// For each direction, how many chips get this one's data that way.
    pub fn reach(self) -> [u32; 2] {
        if self.ring { [self.chips / 2, (self.chips - 1) / 2] } else { [self.chips - 1 - self.rank, self.rank] }
    }

    /// For each direction, how many chips' data come to this one moving that way.
    pub fn heard(self) -> [u32; 2] {
        if self.ring { self.reach() } else { [self.rank, self.chips - 1 - self.rank] }
    }

    /// For each direction, the reach of the neighbour that sends that way to this chip, if there is one.
    pub fn upstream(self) -> [u32; 2] {
        let heard = self.heard();
        let behind = Seat { rank: (self.rank + self.chips - 1) % self.chips, ..self }.reach();
        let ahead = Seat { rank: (self.rank + 1) % self.chips, ..self }.reach();
        [if heard[0] > 0 { behind[0] } else { 0 }, if heard[1] > 0 { ahead[1] } else { 0 }]
    }
}

/// The share of `pages` pages that one of `links` links carries, in whole pairs.
#[device]
pub(super) fn lane_of(link: u32, links: u32, pages: u32) -> Span {
    let each = pages.div_ceil(links).div_ceil(2) * 2;
    Span::new((link * each).min(pages), ((link + 1) * each).min(pages))
}

/// Where page `index` of slice `slice` lies in a tensor in which each of `slices` slices has `run` pages in turn.
#[device]
pub(super) fn page_of(slice: u32, index: u32, slices: u32, run: u32) -> u32 {
    (index / run * slices + slice) * run + index % run
}
