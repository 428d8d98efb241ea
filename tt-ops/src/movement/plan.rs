//! Choosing the launches of a copy.
//!
//! A [`Pass`] can carry out any route, but some only slowly. So the planner also tries to stop on the way, once or twice,
//! in a row-major tensor that has one of the route's axes last. Two such stops matter most:
//!
//! - With the target's own last axis. Rows can then be read in any order, which tiles cannot.
//! - With another axis. The columns of both ends are then rows, which can start anywhere and have any step. The NoC
//!   cannot shift data by less than 16 bytes, and this does it with two transpositions.

use tt_runtime::{DataFormat, Placement};

use super::pass::{Chip, Pass};
use super::route::{Axis, Route, strides};
use super::side::{Side, Step};
use crate::Storage;
use crate::storage::is_block;

/// The most launches of one copy.
const MAX_PASSES: usize = 3;
/// No pass takes fewer cycles than this, with the gap before it.
const LEAST_CYCLES: u64 = 4000;

/// A pass to a tensor on the way.
pub(super) struct Stop {
    pub pass: Pass,
    pub shape: [usize; 2],
    pub storage: Storage,
}

pub(super) struct Plan {
    pub stops: Vec<Stop>,
    pub last: Pass,
}

impl Plan {
    /// The one that is estimated to be fastest. There is none if a block format cannot be written in whole tiles, or if
    /// the route has too many axes.
    pub fn choose(chip: &Chip, route: &Route, source: Side, target: Side) -> Option<Self> {
        Self::within(MAX_PASSES, u64::MAX, chip, route, source, target)
    }

    fn cycles(&self) -> u64 {
        self.stops.iter().map(|stop| stop.pass.cycles).sum::<u64>() + self.last.cycles
    }

    /// The fastest with at most so many passes and fewer than so many cycles.
    fn within(passes: usize, mut cycles: u64, chip: &Chip, route: &Route, source: Side, target: Side) -> Option<Self> {
        let route = route.between(&source, &target);
        let direct = Pass::choose(chip, &route, source, target).filter(|pass| pass.cycles < cycles);
        let mut best = direct.map(|last| Self { stops: Vec::new(), last });
        // Elements that repeat are fetched once, unless it pays to repeat them on the way, in the target's order.
        let repeats = route.axes.iter().any(|axis| axis.from == 0).then(|| (route.axes.len() - 1, true));
        for (last_axis, repeats) in (0..route.axes.len()).map(|axis| (axis, false)).chain(repeats) {
            cycles = best.as_ref().map_or(cycles, Self::cycles);
            if passes == 1 || cycles <= 2 * LEAST_CYCLES {
                break;
            }
            let (there, shape, onward) = stop_with_last(&route, &source, last_axis, repeats);
            let storage = storage_of_stop(chip, shape, source.storage.format);
            let side = Side::new(&shape, storage);
            let pass = Pass::choose(chip, &there.between(&source, &side), source, side);
            let Some(pass) = pass.filter(|pass| pass.cycles + LEAST_CYCLES < cycles) else { continue };
            if let Some(mut plan) = Self::within(passes - 1, cycles - pass.cycles, chip, &onward, side, target) {
                plan.stops.insert(0, Stop { pass, shape, storage });
                best = Some(plan);
            }
        }
        best
    }
}

/// The route to a stop whose last axis is `last_axis`, its shape, and the route onward. If it `repeats`, the stop holds
/// each element as often as the target does.
fn stop_with_last(route: &Route, source: &Side, last_axis: usize, repeats: bool) -> (Route, [usize; 2], Route) {
    let mut order = route.axes.clone();
    order[last_axis..].rotate_left(1);
    let finest = |is_it: fn(Step) -> bool| {
        let strides = order.iter().map(|axis| axis.from).filter(|&stride| is_it(source.step(stride)));
        strides.min_by_key(|stride| stride.unsigned_abs())
    };
    let finest_across = finest(|step| matches!(step, Step::Columns(_)));
    let finest_down = finest(|step| matches!(step, Step::Rows(_))).filter(|_| source.is_tiled());

    // For each axis: how long it is in the stop, its stride in the source, and what a step of it is in the stop.
    let mut from = route.from;
    let mut fetched = Vec::new();
    for axis in &order {
        let unit = match Some(axis.from) {
            stride if stride == finest_across => Some(1),
            stride if stride == finest_down => Some(source.width as isize),
            _ => None,
        };
        fetched.push(match unit {
            // A pass reads runs, so what lies between the elements comes along.
            Some(unit) => {
                let step = axis.from / unit;
                from -= (axis.len - 1) * axis.from.min(0).unsigned_abs();
                ((axis.len - 1) * step.unsigned_abs() + 1, unit, step)
            }
            None if axis.from == 0 && !repeats => (1, 0, 0),
            None => (axis.len, axis.from, 1),
        });
    }
    let loops: Vec<_> = fetched.iter().map(|&(len, stride, _)| (len, stride)).collect();
    let lens: Vec<_> = loops.iter().map(|(len, _)| *len).collect();
    let mut onward = Route { from: 0, to: route.to, axes: Vec::new() };
    for ((axis, &(len, _, step)), stride) in order.iter().zip(&fetched).zip(strides(&lens)) {
        if step < 0 {
            onward.from += (len - 1) * stride.unsigned_abs();
        }
        onward.axes.push(Axis { from: step * stride, ..*axis });
    }
    let (width, others) = lens.split_last().expect("the route has the axis that goes last");
    (Route { from, ..Route::reading(&loops) }, [others.iter().product(), *width], onward)
}

/// A stop is in L1 if it takes at most a quarter of what is free.
fn storage_of_stop(chip: &Chip, [rows, width]: [usize; 2], format: DataFormat) -> Storage {
    let format = if is_block(format) { DataFormat::Bf16 } else { format };
    let row_bytes = (width as u64 * u64::from(format.tile_bytes() / 1024)).next_multiple_of(16);
    let fits = (rows as u64).div_ceil(chip.cores) * row_bytes <= chip.free_l1 / 4;
    Storage::new(format).row_major().placed(if fits { Placement::L1 } else { Placement::Dram })
}
