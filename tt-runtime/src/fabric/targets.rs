//! From the destination that a sender names to the chips that its packet reaches.

use std::ops::Range;

use smallvec::SmallVec;
use tt_kernel_ir::{ChipCoord, Code, Direction, fault};

use super::mesh::{ChipId, MeshAxis};
use super::routing::RoutingTables;
use crate::error::{Result, refuse};

/// Where a packet goes. Hops count along the direction of the channel that it is sent on.
#[derive(Clone, Debug)]
pub(crate) enum Destination {
    /// The chips between two corners, which for a unicast are the same.
    Rectangle(ChipId, ChipId),
    Hops(Range<u32>),
    /// Bit `n` is the chip `n + 1` hops away.
    Sparse(u32),
}

pub(super) type Targets = SmallVec<[ChipId; 2]>;

impl RoutingTables {
    /// The side by which the tables send a packet from one chip to another.
    pub(crate) fn first_hop(&self, from: ChipId, to: ChipId) -> Result<Direction> {
        self.check_chip(to)?;
        self.next_hop(from, to, &mut None).map_or_else(|| to_itself(from), Ok)
    }

    /// The chips that a packet reaches if it leaves `from` by `side`.
    pub(crate) fn targets(&self, from: ChipId, side: Direction, destination: &Destination) -> Result<Targets> {
        match *destination {
            Destination::Rectangle(first, last) => self.rectangle(from, side, first, last),
            Destination::Hops(ref hops) if hops.is_empty() => Ok(Targets::new()),
            Destination::Hops(Range { start: 0, .. }) => to_itself(from),
            Destination::Hops(ref hops) => self.along(from, side, hops.end - 1, |hop| hop >= hops.start),
            Destination::Sparse(_) if !self.topology().one_dimensional => refuse(
                Code::NoRoute,
                format!("sparse multicast needs one-dimensional routing, and {} has two", self.topology()),
                "call `one_dimensional` on the topology, or multicast to a `line`",
            ),
            Destination::Sparse(mask) => {
                self.along(from, side, u32::BITS - mask.leading_zeros(), |hop| mask >> (hop - 1) & 1 == 1)
            }
        }
    }

    fn along(&self, from: ChipId, side: Direction, hops: u32, wanted: impl Fn(u32) -> bool) -> Result<Targets> {
        let mut at = from;
        let mut targets = Targets::new();
        for hop in 1..=hops {
            let reach = || format!("this goes {} {side} of {from}", fault::count(hops, "hop"));
            at = match self.neighbour(at, side) {
                Some(next) if next.mesh != from.mesh => {
                    return across_meshes(format!("{}, which leads out of {} into {}", reach(), from.mesh, next.mesh));
                }
                Some(next) if next != from => next,
                next => {
                    let end = if next.is_some() { "the ring comes back to it" } else { "the mesh ends" };
                    let message = format!("{}, but {end} after {}", reach(), fault::count(hop - 1, "other chip"));
                    return refuse(Code::NoRoute, message, "count hops from `fabric.chip()` and the mesh's size");
                }
            };
            targets.extend(wanted(hop).then_some(at));
        }
        Ok(targets)
    }

    fn rectangle(&self, from: ChipId, side: Direction, first: ChipId, last: ChipId) -> Result<Targets> {
        self.check_chip(first)?;
        self.check_chip(last)?;
        if first.mesh != last.mesh {
            return across_meshes(format!("this multicast has corners in {} and in {}", first.mesh, last.mesh));
        }
        if first == last && first == from {
            return to_itself(from);
        }
        let span = |axis: MeshAxis| {
            let (a, b) = (axis.position(first.coord), axis.position(last.coord));
            a.min(b)..=a.max(b)
        };
        let coords = span(MeshAxis::Y).flat_map(|row| span(MeshAxis::X).map(move |column| ChipCoord::new(row, column)));
        let targets: Targets = coords.map(|coord| ChipId { coord, ..first }).filter(|chip| *chip != from).collect();
        for &to in &targets {
            self.check_straight(from, to)?;
            let shortest = self.first_hop(from, to)?;
            let axis = MeshAxis::of(shortest);
            let mesh = self.topology().mesh_of(from);
            let long_way = to.mesh == from.mesh && side == shortest.opposite() && mesh.is_ring(axis);
            if side != shortest && !long_way {
                return refuse(
                    Code::NoRoute,
                    format!("the way from {from} to {to} starts {shortest}, and this connection leads {side}"),
                    "`connect` to the chip's address; send a multicast once for each side that its chips lie on",
                );
            }
        }
        Ok(targets)
    }
}

fn to_itself<T>(chip: ChipId) -> Result<T> {
    refuse(Code::NoRoute, format!("the fabric has no way from {chip} to itself"), "use the NoC within a chip")
}

fn across_meshes<T>(message: String) -> Result<T> {
    refuse(
        Code::AcrossMeshes,
        message,
        "send one packet to each mesh, addressed with `fabric.locate` or `fabric.cover`",
    )
}
