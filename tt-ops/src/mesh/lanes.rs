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
    pub(super) fn passes(self, mesh: &Mesh) -> Result<Vec<Pass>> {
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
            let ring = is_ring && self.ring != Some(false);
            Ok(Pass { axis, chips, ring, links, payload: topology.max_payload() })
        });
        passes.collect()
    }
}

/// One launch of a collective, along one axis. Core `(link, 0)` of each chip sends forward, and `(link, 1)` back.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub axis: MeshAxis,
    pub chips: u32,
    ring: bool,
    links: u32,
    payload: u32,
}

impl Pass {
    pub fn cores(self) -> Cores {
        Cores::grid(self.links, 2)
    }

    /// Forward and back.
    pub fn sides(self) -> [Direction; 2] {
        [self.axis.forward(), self.axis.forward().opposite()]
    }

    /// For each direction, how many chips get the data of the one at `rank` that way.
    pub fn reach(self, rank: u32) -> [u32; 2] {
        if self.ring { [self.chips / 2, (self.chips - 1) / 2] } else { [self.chips - 1 - rank, rank] }
    }

    /// For each direction, how many chips' data come to the one at `rank` moving that way.
    pub fn heard(self, rank: u32) -> [u32; 2] {
        if self.ring { self.reach(rank) } else { [rank, self.chips - 1 - rank] }
    }

    /// Each link's share of `pages` pages, in whole pairs.
    pub fn lanes(self, pages: u32) -> PerCore<'static, Span> {
        let each = pages.div_ceil(self.links).next_multiple_of(2);
        PerCore::from_fn(move |core| Span::new((core.x * each).min(pages), ((core.x + 1) * each).min(pages)))
    }

    /// Whether a packet has room for two pages.
    pub fn pairs(self, page_bytes: u32) -> bool {
        2 * page_bytes <= self.payload
    }
}

/// Where page `index` of slice `slice` lies in a tensor in which each of `slices` slices has `run` pages in turn.
#[device]
pub(super) fn page_of(slice: u32, index: u32, slices: u32, run: u32) -> u32 {
    (index / run * slices + slice) * run + index % run
}
