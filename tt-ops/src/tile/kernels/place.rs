//! Where a kernel is in its loops. All three kernels go through the same rounds and steps.

use tt_kernel::builder::{Body, Value};

use super::count::Count::{self, Computed, Known};
use crate::tile::axis::{Axis, IndexMap, Kind};
use crate::tile::geometry::Geometry;
use crate::tile::plan::BATCH;

/// Some tiles along an axis.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'p> {
    pub start: Count<'p>,
    pub len: Count<'p>,
}

#[derive(Clone, Copy)]
pub(super) struct Place<'p, 'g> {
    pub k: Body<'p>,
    pub geometry: &'g Geometry<'g>,
    pub round: Count<'p>,
    blocks: [Stretch<'p>; 3],
    /// The number of the step, and its tiles. They are the first's outside the steps.
    pub step: Count<'p>,
    step_tiles: Stretch<'p>,
}

/// A tile of a block: its index along each of the block's axes.
pub(super) type Tile<'p> = [(Axis, Count<'p>); 2];

/// The index of `tile` along an axis. A block that lacks the axis has one tile there.
pub(super) fn index_along<'p>(tile: &Tile<'p>, axis: Axis) -> Count<'p> {
    tile.iter().find(|(own, _)| *own == axis && axis != Axis::ONE).map_or(Known(0), |(_, index)| *index)
}

impl<'p, 'g> Place<'p, 'g> {
    /// Runs `body` for each round of the core that `handle` is on.
    pub fn each_round(k: Body<'p>, geometry: &'g Geometry<'g>, handle: Value<'p>, body: impl FnOnce(Self)) {
        let plan = geometry.plan;
        let core = handle.here();
        let number = Computed(core.field("y")) * plan.width + Computed(core.field("x"));
        let slowest = plan.mapping.into_iter().rfind(|&dimension| plan.lanes[dimension] > 1);
        let mut lanes = [Known(0); 3];
        let mut stride = 1;
        for dimension in plan.mapping.into_iter().filter(|&dimension| plan.lanes[dimension] > 1) {
            // The cores that only fill the rectangle come past the last lane.
            let has_spare_cores = Some(dimension) == slowest && plan.cores() > plan.busy_cores();
            let lane = if has_spare_cores { number / stride } else { number / stride % plan.lanes[dimension] };
            lanes[dimension] = lane.named("lane");
            stride *= plan.lanes[dimension];
        }
        Known(geometry.round_count()).each(k, "round", |round| {
            let mut blocks = [Stretch { start: Known(0), len: Known(1) }; 3];
            let mut rest = round;
            for dimension in plan.waves {
                let (share, block, len) = (geometry.shares[dimension], plan.block[dimension], geometry.lens[dimension]);
                let first = lanes[dimension] * share;
                let start = (first + rest % geometry.rounds[dimension] * block).named("start");
                let has_spare_cores = Some(dimension) == slowest && plan.cores() > plan.busy_cores();
                let is_even = share * plan.lanes[dimension] == len && share.is_multiple_of(block) && !has_spare_cores;
                let count = if is_even { Known(block) } else { (first + share).min(len).beyond(k, start).min(block) };
                blocks[dimension] = Stretch { start, len: count.named("len") };
                rest = rest / geometry.rounds[dimension];
            }
            let step_tiles = Stretch { start: Known(0), len: Known(1) };
            body(Self { k, geometry, round, blocks, step: Known(0), step_tiles });
        });
    }

    /// Runs `body` for each step of this round.
    pub fn each_step(&self, body: impl FnOnce(Self)) {
        let analysis = self.geometry.analysis;
        let Some(axis) = analysis.step_axis else { return };
        let part_len = analysis.part_len();
        let first = analysis.definition.parts.map_or(Known(0), |part| self.index_of_batch(part)) * part_len;
        let len = if axis.tiles().is_multiple_of(part_len) {
            Known(part_len)
        } else {
            Known(axis.tiles()).beyond(self.k, first).min(part_len)
        };
        let size = self.geometry.plan.step;
        len.pieces(self.k, "step", size, |start, len| {
            let step_tiles = Stretch { start: (first + start).named("first"), len: len.named("depth") };
            body(Self { step: start / size, step_tiles, ..*self });
        });
    }

    /// The position along one of the batch's axes.
    fn index_of_batch(&self, axis: Axis) -> Count<'p> {
        let inner = self.geometry.analysis.batch_axes.iter().rev().take_while(|other| **other != axis);
        self.blocks[BATCH].start / inner.map(|axis| axis.tiles()).product() % axis.tiles()
    }

    /// The tiles or the matrix that the present block has along an axis.
    pub fn along(&self, axis: Axis) -> Stretch<'p> {
        match axis.kind {
            Kind::One | Kind::Whole => Stretch { start: Known(0), len: Known(axis.tiles()) },
            Kind::Batch => Stretch { start: self.index_of_batch(axis), len: Known(1) },
            Kind::Parallel => self.blocks[self.geometry.dimension(axis)],
            Kind::Sequential | Kind::Series => self.step_tiles,
        }
    }

    /// 1 if the core has work in this round, and otherwise 0.
    pub fn is_live(&self) -> Count<'p> {
        self.blocks.iter().fold(Known(1), |is_live, block| is_live * block.len.min(1))
    }

    /// 1 unless the round's matrix lies past the end of the batch.
    pub fn has_matrix(&self) -> Count<'p> {
        self.blocks[BATCH].len
    }

    /// Runs `body` for each tile of a block, if `condition` is 1.
    pub fn each_tile(&self, axes: [Axis; 2], condition: Count<'p>, body: impl FnOnce(&Tile<'p>)) {
        (self.along(axes[0]).len * condition).each(self.k, "row", |row| {
            self.along(axes[1]).len.each(self.k, "column", |column| body(&[(axes[0], row), (axes[1], column)]));
        });
    }

    /// Where a buffer's block has a tile.
    pub fn position(&self, buffer: usize, tile: &Tile<'p>) -> Count<'p> {
        let [slow, fast] = self.geometry.analysis.stages.buffers[buffer].order;
        index_along(tile, slow) * self.along(fast).len + index_along(tile, fast)
    }

    /// 1 if a tile is the last of its axis.
    pub fn is_last(&self, axis: Axis, tile: &Tile<'p>) -> Count<'p> {
        (self.along(axis).start + index_along(tile, axis)).is(axis.tiles() - 1)
    }

    /// The part of a page's number that the axes contribute for which `index` gives a position.
    pub fn offset(&self, map: &IndexMap, index: impl Fn(Axis) -> Option<Count<'p>>) -> Count<'p> {
        let mut offset = Known(0);
        for (number, digit) in map.digits.iter().enumerate().filter(|(_, digit)| digit.count > 1 && digit.stride != 0) {
            let Some(index) = index(digit.axis) else { continue };
            let faster = map.digits[..number].iter().filter(|other| other.axis == digit.axis);
            let divisor = faster.map(|other| other.count as u32).product::<u32>();
            let count = digit.count as u32;
            let place = if divisor * count == digit.axis.tiles() { index / divisor } else { index / divisor % count };
            // A digit that goes down is counted from its other end, which `first_page` allows for.
            let place = if digit.stride < 0 { Known(count - 1).beyond(self.k, place) } else { place };
            offset = offset + place * digit.stride.unsigned_abs() as u32;
        }
        offset
    }

    /// The page of a block's first tile, but for what its rows and columns add.
    pub fn first_page(&self, map: &IndexMap) -> Count<'p> {
        let falling = map.digits.iter().filter(|digit| digit.stride < 0);
        let lowest = map.first - falling.map(|digit| (digit.count - 1) * digit.stride.unsigned_abs()).sum::<usize>();
        self.offset(map, |axis| axis.counts_matrices().then(|| self.along(axis).start)) + lowest as u32
    }

    /// Runs `body` with each tile of a block and its page, in the order of `axes`, if `condition` is 1.
    pub fn each_page(
        &self,
        map: &IndexMap,
        axes: [Axis; 2],
        condition: Count<'p>,
        body: impl FnOnce(&Tile<'p>, Value<'p>),
    ) {
        let first = self.first_page(map);
        let offset = |axis: Axis, index: Count<'p>| {
            self.offset(map, |own| (own == axis).then(|| self.along(axis).start + index))
        };
        (self.along(axes[0]).len * condition).each(self.k, "row", |row| {
            let first = first + offset(axes[0], row);
            self.along(axes[1]).len.each(self.k, "column", |column| {
                body(&[(axes[0], row), (axes[1], column)], (first + offset(axes[1], column)).value(self.k));
            });
        });
    }
}
