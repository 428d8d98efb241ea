//! Routes on one NoC: a torus of one-way rings, one for each row and each column.

use super::NocId;
use super::coord::Noc0Coord;

/// A link from one router to the next, numbered densely within its NoC.
pub(crate) type Link = usize;

/// The geometry of one NoC. Tiles are always given in NoC 0 coordinates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Torus {
    noc: NocId,
    width: u32,
    height: u32,
}

/// At least the links of the longest route along one ring.
const MAX_LEG: usize = 16;
/// At least the links of the longest route.
pub(crate) const MAX_HOPS: usize = 2 * MAX_LEG;

/// The links from one tile to another.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub from: Noc0Coord,
    pub to: Noc0Coord,
    hops: usize,
    links: [u16; MAX_HOPS],
}

impl Route {
    pub fn hops(&self) -> u64 {
        self.hops as u64
    }

    /// In the order of travel.
    #[inline(always)]
    pub fn links(&self) -> impl Iterator<Item = Link> {
        self.links[..self.hops].iter().map(|link| Link::from(*link))
    }
}

/// The links of one ring, from position `from` to `to`. The links of a ring are numbered in order.
#[derive(Clone, Copy)]
struct Leg {
    ring: Link,
    length: u32,
    from: u32,
    to: u32,
}

impl Leg {
    #[inline(always)]
    fn hops(self) -> usize {
        (if self.from <= self.to { self.to - self.from } else { self.length + self.to - self.from }) as usize
    }

    /// Its links and then some more, so that the host makes all of them at once and without a branch.
    #[inline(always)]
    fn padded_links(self) -> [u16; MAX_LEG] {
        let mut links = [0; MAX_LEG];
        for (hop, link) in (0..).zip(&mut links) {
            let position = self.from as i16 + hop;
            *link = self.ring as u16
                + (if position < self.length as i16 { position } else { position - self.length as i16 }) as u16;
        }
        links
    }

    fn links(self) -> impl Iterator<Item = Link> {
        self.padded_links().into_iter().take(self.hops()).map(Link::from)
    }
}

impl Torus {
    pub(super) fn new(noc: NocId, width: u32, height: u32) -> Self {
        assert!(width.max(height) as usize <= MAX_LEG + 1, "`MAX_LEG` must grow with the chips");
        Self { noc, width, height }
    }

    pub fn link_count(self) -> usize {
        2 * self.tile_count()
    }

    pub fn tile_count(self) -> usize {
        (self.width * self.height) as usize
    }

    pub fn tile_index(self, tile: Noc0Coord) -> usize {
        (tile.y * self.width + tile.x) as usize
    }

    /// Whether two links both run along rows, or both along columns.
    pub fn are_parallel(self, a: Link, b: Link) -> bool {
        (a < self.tile_count()) == (b < self.tile_count())
    }

    /// The tiles that a link leaves and enters.
    pub fn link_ends(self, link: Link) -> (Noc0Coord, Noc0Coord) {
        let (from, to) = match link.checked_sub(self.tile_count()) {
            None => {
                let (x, y) = (link as u32 % self.width, link as u32 / self.width);
                (Noc0Coord::new(x, y), Noc0Coord::new((x + 1) % self.width, y))
            }
            Some(link) => {
                let (x, y) = (link as u32 / self.height, link as u32 % self.height);
                (Noc0Coord::new(x, y), Noc0Coord::new(x, (y + 1) % self.height))
            }
        };
        (self.downstream(from), self.downstream(to))
    }

    /// NoC 0 goes east and then south; NoC 1 goes north and then west.
    #[inline(always)]
    pub fn route(self, from: Noc0Coord, to: Noc0Coord) -> Route {
        let (start, end) = (self.downstream(from), self.downstream(to));
        let (first, second) = match self.noc {
            NocId::Noc0 => (self.along_row(start.y, start.x, end.x), self.along_column(end.x, start.y, end.y)),
            NocId::Noc1 => (self.along_column(start.x, start.y, end.y), self.along_row(end.y, start.x, end.x)),
        };
        let mut route = Route { from, to, hops: first.hops() + second.hops(), links: [0; MAX_HOPS] };
        route.links[..MAX_LEG].copy_from_slice(&first.padded_links());
        route.links[first.hops()..][..MAX_LEG].copy_from_slice(&second.padded_links());
        route
    }

    /// The hops of the longest journey from `from` to one of `tiles` and back, which circles each ring that it enters.
    #[inline]
    pub fn round_trip(self, from: Noc0Coord, tiles: &[Noc0Coord]) -> u64 {
        let across = tiles.iter().any(|tile| tile.x != from.x);
        let down = tiles.iter().any(|tile| tile.y != from.y);
        (u32::from(across) * self.width + u32::from(down) * self.height).into()
    }

    /// Visits each link of a multicast to the rectangle from `top_left` to `bottom_right` once, and returns the hops
    /// to the farthest tile.
    ///
    /// The tree runs along the sender's row to the rectangle's first column, unless the sender is already within its
    /// columns; then along that column, branching into each row of the rectangle.
    pub fn multicast_tree(
        self,
        from: Noc0Coord,
        [top_left, bottom_right]: [Noc0Coord; 2],
        mut visit: impl FnMut(Link),
    ) -> u64 {
        let from = self.downstream(from);
        let (first, last) = match self.noc {
            NocId::Noc0 => (top_left, bottom_right),
            NocId::Noc1 => (self.downstream(bottom_right), self.downstream(top_left)),
        };
        let mut walk = |leg: Leg| leg.links().map(&mut visit).count() as u64;
        let trunk = if (first.x..=last.x).contains(&from.x) { from.x } else { first.x };
        // From inside the rectangle, the tiles behind the sender are reached by going round the ring.
        let end = |start: u32, first: u32, last: u32| if first < start && start <= last { start - 1 } else { last };
        let approach = walk(self.along_row(from.y, from.x, trunk));
        let descent = walk(self.along_column(trunk, from.y, end(from.y, first.y, last.y)));
        let branches = (first.y..=last.y).map(|y| walk(self.along_row(y, trunk, end(trunk, first.x, last.x))));
        approach + descent + branches.max().unwrap_or(0)
    }

    /// Converts to or from coordinates that grow in the direction of flow.
    fn downstream(self, tile: Noc0Coord) -> Noc0Coord {
        match self.noc {
            NocId::Noc0 => tile,
            NocId::Noc1 => Noc0Coord::new(self.width - 1 - tile.x, self.height - 1 - tile.y),
        }
    }

    fn along_row(self, y: u32, from: u32, to: u32) -> Leg {
        Leg { ring: (y * self.width) as Link, length: self.width, from, to }
    }

    fn along_column(self, x: u32, from: u32, to: u32) -> Leg {
        Leg { ring: self.tile_count() + (x * self.height) as Link, length: self.height, from, to }
    }
}
