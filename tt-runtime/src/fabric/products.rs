//! The systems that Tenstorrent sells, and the names of topologies. Link counts are from Metalium's mesh graph
//! descriptors.

use std::fmt;
use std::str::FromStr;

use tt_kernel_ir::Code;

use super::topology::Topology;
use crate::chip::Board;
use crate::error::{Error, Result, refuse};

impl Topology {
    /// Both Wormholes of an n300, with two links.
    pub fn n300() -> Self {
        Self::line(2).named("n300")
    }

    /// A T3000: four n300s as a 2x4 mesh, with two links between neighbours.
    pub fn t3000() -> Self {
        Self::mesh(2, 4).named("t3000")
    }

    /// A T3000 routed as one ring round its edge.
    pub fn t3000_ring() -> Self {
        Self::ring(8).named("t3000-ring")
    }

    /// A Wormhole Galaxy as an 8x4 mesh, with four links between neighbours and 8x9 cores on each chip.
    pub fn galaxy() -> Self {
        Self::mesh(8, 4).with_board(Board::GALAXY).with_links(4).named("galaxy")
    }

    /// A Wormhole Galaxy cabled as a torus.
    pub fn galaxy_torus() -> Self {
        Self::torus(8, 4).with_board(Board::GALAXY).with_links(4).named("galaxy-torus")
    }

    /// Both Blackholes of a p300, with two links.
    pub fn p300() -> Self {
        Self::line(2).with_board(Board::P150).named("p300")
    }

    /// Four p150s as a 2x2 mesh, with four links between neighbours.
    pub fn p150x4() -> Self {
        Self::mesh(2, 2).with_board(Board::P150).with_links(4).named("p150x4")
    }
}

const PRODUCTS: [fn() -> Topology; 7] = [
    Topology::n300,
    Topology::t3000,
    Topology::t3000_ring,
    Topology::galaxy,
    Topology::galaxy_torus,
    Topology::p300,
    Topology::p150x4,
];

fn shape(name: &str) -> Option<Topology> {
    let (kind, size) = name.split_once(':')?;
    let size: Vec<u32> = size.split('x').map(|side| side.parse().ok()).collect::<Option<_>>()?;
    match (kind, &size[..]) {
        ("line", &[chips]) => Some(Topology::line(chips)),
        ("ring", &[chips]) => Some(Topology::ring(chips)),
        ("mesh", &[rows, columns]) => Some(Topology::mesh(rows, columns)),
        ("torus", &[rows, columns]) => Some(Topology::torus(rows, columns)),
        _ => None,
    }
}

impl FromStr for Topology {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let products = PRODUCTS.map(|product| product());
        let lower = name.to_ascii_lowercase();
        if let Some(found) = products.iter().find(|product| product.name == lower).cloned().or_else(|| shape(&lower)) {
            return Ok(found);
        }
        let names = products.map(|product| product.name).join(", ");
        refuse(
            Code::Board,
            format!("there is no system of chips named `{name}`"),
            format!("use one of {names}, or a shape such as line:4, ring:8, mesh:2x4 or torus:4x4"),
        )
    }
}

/// The name of the product or shape that it started from.
impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
