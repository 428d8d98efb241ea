//! The dataflow of a tile program: who computes what, in which order, and how the tiles get there.

use std::fmt;

/// The dimensions that cores share: all batch axes as one, and the two parallel axes.
pub(super) const BATCH: usize = 0;

/// How a [`TileProgram`](super::TileProgram) runs. It comes from [`ranking`](super::TileLaunch::ranking), or from
/// [`unplanned`](super::TileLaunch::unplanned), and prints as a sentence. Sizes are in tiles, and need not divide anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TilePlan {
    /// How many cores share each dimension.
    pub(super) lanes: [u32; 3],
    /// The dimensions, from that which changes between neighbouring cores to that which changes most slowly.
    pub(super) mapping: [usize; 3],
    /// The cores in a row of the launch.
    pub(super) width: u32,
    /// The same as `mapping` for the rounds of one core.
    pub(super) waves: [usize; 3],
    /// The tiles of a block along each dimension. That of the batch is 1.
    pub(super) block: [u32; 3],
    /// The tiles of a step.
    pub(super) step: u32,
    /// How many parts the steps are split into.
    pub(super) parts: u32,
    /// One for each input.
    pub(super) loads: Vec<LoadPlan>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct LoadPlan {
    /// The width and height of the rectangles of cores for which one reads, if it is multicast.
    pub group: Option<[u32; 2]>,
    /// Whether its blocks stay in L1 for as long as the next round needs the same ones.
    pub is_hoisted: bool,
}

impl TilePlan {
    pub(super) fn busy_cores(&self) -> u32 {
        self.lanes.iter().product()
    }

    pub(super) fn multicasts(&self) -> bool {
        self.loads.iter().any(|load| load.group.is_some())
    }

    pub(super) fn height(&self) -> u32 {
        self.busy_cores().div_ceil(self.width)
    }

    /// A multicast needs a whole rectangle, in which the last few cores may have nothing to compute.
    pub(super) fn cores(&self) -> u32 {
        if self.multicasts() { self.width * self.height() } else { self.busy_cores() }
    }

    /// The largest rectangles of cores that need the same blocks, of a tensor that `follows` some dimensions.
    pub(super) fn largest_group(&self, follows: [bool; 3]) -> Option<[u32; 2]> {
        let (width, height) = (self.width, self.height());
        let dimensions: Vec<_> = self.mapping.into_iter().filter(|&dimension| self.lanes[dimension] > 1).collect();
        let runs: Vec<_> = dimensions.chunk_by(|a, b| follows[*a] == follows[*b]).collect();
        let cores = |run: &[usize]| run.iter().map(|&dimension| self.lanes[dimension]).product::<u32>();
        match runs[..] {
            [] => None,
            [all] => (!follows[all[0]]).then_some([width, height]),
            [first, ..] if !follows[first[0]] => match cores(first) {
                cores if width.is_multiple_of(cores) => Some([cores, 1]),
                cores if cores.is_multiple_of(width) => Some([width, cores / width]),
                _ => None,
            },
            [first, second, ..] => (cores(first) == width).then(|| [1, cores(second)]),
        }
    }
}

impl fmt::Display for TilePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lanes: [batch, first, second], block: [_, rows, columns], step, parts, width, .. } = *self;
        let mut text =
            format!("cores {batch}x{first}x{second} in rows of {width}, block {rows}x{columns}, step {step}");
        if parts > 1 {
            text += &format!(", in {parts} parts");
        }
        for (index, load) in self.loads.iter().enumerate() {
            if let Some([across, down]) = load.group {
                text += &format!(", input {index} multicast to {across}x{down}");
            }
            if load.is_hoisted {
                text += &format!(", input {index} hoisted");
            }
        }
        f.pad(&text)
    }
}
