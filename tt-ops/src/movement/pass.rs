//! One launch of a copy: what it can do, and what it is estimated to take.
//!
//! A pass sees its route as many *rectangles*. The columns of a rectangle are neighbours in a row of the source. Its rows
//! are neighbours too if the source is tiled, and otherwise any axis. A rectangle moves in *blocks* of a few tiles, which
//! are cut along the source's tiles, so that every read is aligned. Compute changes a block's layout and may transpose
//! it. Then the writer writes whole tiles if they line up with the target's, and otherwise runs of rows.

use tt_runtime::__private::Rates;
use tt_runtime::{DataFormat, Placement};

use super::kernels::MAX_LOOPS;
use super::route::{Axis, Route};
use super::side::Direction::{Across, Down};
use super::side::{Path, Side, Step};
use crate::Context;
use crate::storage::is_block;

/// The gap between two launches, and the time from a first request to its answer.
const LAUNCH_CYCLES: u64 = 3000;
const LATENCY_CYCLES: u64 = 500;
/// What the kernels take to find a block, to start a transfer, and to find a run in the target.
const BLOCK_CYCLES: u64 = 120;
const TRANSFER_CYCLES: u64 = 45;
const RUN_CYCLES: u64 = 70;
/// What one step of compute takes for a tile of 16-bit elements.
const TILE_CYCLES: u64 = 75;
/// What the writer takes to shift one element.
const ELEMENT_CYCLES: u64 = 18;

/// What the estimates need to know of a chip.
pub(super) struct Chip {
    pub cores: u64,
    pub free_l1: u64,
    banks: u64,
    rates: Rates,
}

impl Chip {
    pub fn of(context: &Context) -> Self {
        let chip = context.device().chip();
        let cores = chip.grid().len().into();
        Self { cores, free_l1: context.free_l1(), banks: chip.dram_banks().into(), rates: Rates::of(chip.arch()) }
    }

    /// The cycles for so many transfers of `bytes` each between all cores and a tensor.
    fn memory_cycles(&self, side: &Side, transfers: u64, bytes: u64) -> u64 {
        // A tensor of a few rows lies in as few banks.
        let pages = if side.is_tiled() { u64::MAX } else { side.height as u64 };
        if side.storage.placement.is_in_dram() {
            // No access is cheaper than one of about six flits.
            transfers * bytes.max(6 * self.rates.link) * 1000 / (self.rates.bank * self.banks.min(pages))
        } else {
            // Traffic from all cores to all gets about a quarter of each port.
            transfers * (bytes + self.rates.link) / (self.rates.link * (self.cores / 4).clamp(1, pages))
        }
    }
}

/// How the writer gets a block to the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Writes {
    Tiles,
    Runs,
    /// Runs of which some must be shifted by less than 16 bytes first, element by element.
    ShiftedRuns,
}

#[derive(Clone, Debug)]
pub(super) struct Pass {
    pub source: Side,
    pub target: Side,
    /// The first element of each rectangle.
    pub corners: Route,
    pub rows: Axis,
    pub columns: Axis,
    pub transposes: bool,
    pub writes: Writes,
    /// The rows of the target, with those of padding, between two rows that are written, if that is always the same.
    pub row_step: Option<isize>,
    /// The most rows and columns that come before a rectangle in its first block.
    pub offsets: [usize; 2],
    /// The rows and columns of tiles in a block, and those of blocks in a rectangle.
    pub block: [usize; 2],
    pub counts: [usize; 2],
    /// Whether it reads and writes [by turns](crate::share).
    pub in_turns: bool,
    pub cycles: u64,
}

impl Pass {
    /// The fastest for a route that [`Route::between`] gave.
    pub fn choose(chip: &Chip, route: &Route, source: Side, target: Side) -> Option<Self> {
        let from = Path::in_source(route, source);
        let to = Path::in_target(route, target);
        let is_cut = !matches!(source.storage.placement, Placement::Dram | Placement::L1);
        let can_be_rows = |axis: &usize| match from.axes[*axis].1 {
            step if source.is_tiled() => step == Step::Rows(1),
            Step::Columns(by) => by % 32 == 0 && !is_cut,
            Step::Rows(_) | Step::Matrices(_) => true,
        };
        let mut best: Option<Self> = None;
        for columns in from.unit_axis(Across).map(Some).into_iter().chain([None]) {
            for rows in (0..route.axes.len()).filter(can_be_rows).map(Some).chain([None]) {
                for transposes in [false, true] {
                    let Some(pass) = Self::new(route, [&from, &to], [rows, columns], transposes) else {
                        continue;
                    };
                    for pass in pass.with_each_block(chip) {
                        if best.as_ref().is_none_or(|best| pass.cycles < best.cycles) {
                            best = Some(pass);
                        }
                    }
                }
            }
        }
        best
    }

    /// A pass without its block.
    fn new(route: &Route, paths: [&Path; 2], axes: [Option<usize>; 2], transposes: bool) -> Option<Self> {
        let [from, to] = paths;
        let [rows, columns] = axes;
        let [rows_out, columns_out] = if transposes { [columns, rows] } else { [rows, columns] };
        let mut corners = route.clone();
        corners.axes =
            (0..route.axes.len()).filter(|axis| !axes.contains(&Some(*axis))).map(|at| route.axes[at]).collect();
        if columns_out.is_some_and(|axis| route.axes[axis].to != 1) || corners.axes.len() > MAX_LOOPS {
            return None;
        }

        // Rows that are read one by one can be put where their transposed columns suit the target.
        let picks_rows = transposes && !from.side.is_tiled();
        let rows_before = match (from.side.is_tiled(), picks_rows) {
            (true, _) => from.greatest_offset(Down, rows, 32),
            (false, true) if to.is_regular() => to.greatest_offset(Across, rows, 16),
            (false, true) => 15,
            (false, false) => 0,
        };
        let offsets = [rows_before, from.greatest_offset(Across, columns, 32)];

        let is_regular = to.is_regular() && columns_out.is_none_or(|axis| to.axes[axis].1 == Step::Columns(1));
        let row_step = rows_out.map_or(Some(0), |axis| to.side.padded_rows(to.axes[axis].1)).filter(|_| is_regular);
        let unit = 16 / element_bytes(to.side.storage.format) as isize;
        let is_aligned = if picks_rows {
            row_step.is_some() || is_regular && rows_out.is_some_and(|axis| route.axes[axis].to % unit == 0)
        } else {
            let direction = if transposes { Down } else { Across };
            let starts = (from.start(direction) as isize, to.start(Across) as isize);
            let steps = from.other_steps(direction, columns_out).zip(to.other_steps(Across, columns_out));
            let wraps_evenly = is_regular || to.side.width as isize % unit == 0;
            wraps_evenly && steps.chain([starts]).all(|(from, to)| (from - to) % unit == 0)
        };

        let writes = if offsets == [0, 0] && to.fills_tiles(rows_out, columns_out) {
            Writes::Tiles
        } else if is_aligned {
            Writes::Runs
        } else {
            Writes::ShiftedRuns
        };
        // In a block format, what lies beside the elements would share their exponents.
        if is_block(to.side.storage.format) && (writes != Writes::Tiles || !to.side.width.is_multiple_of(16)) {
            return None;
        }
        let [rows, columns] = axes.map(|axis| axis.map_or(Axis::SINGLE, |axis| route.axes[axis]));
        let (source, target) = (from.side, to.side);
        Some(Self {
            offsets,
            source,
            target,
            corners,
            rows,
            columns,
            transposes,
            writes,
            row_step,
            block: [1; 2],
            counts: [1; 2],
            in_turns: false,
            cycles: 0,
        })
    }

    /// The pass with each block that is worth trying and fits L1.
    fn with_each_block(&self, chip: &Chip) -> Vec<Self> {
        let tiles = [self.rows.len + self.offsets[0], self.columns.len + self.offsets[1]].map(|len| len.div_ceil(32));
        // Only the rows that a transposition gives get longer with a taller block.
        let tallest = if self.transposes && !self.target.is_tiled() { 8 } else { 1 };
        let sizes = |tiles: usize, most: usize| {
            let mut sizes: Vec<_> =
                (0..=most.ilog2()).map(|power| tiles.div_ceil(tiles.div_ceil(1 << power))).collect();
            sizes.dedup();
            sizes
        };
        let mut passes = Vec::new();
        for down in sizes(tiles[0], tallest) {
            for across in sizes(tiles[1], 32 / down) {
                // There are at most six blocks in the buffers, beside a burst.
                let bytes = (6 * down * across * 1024) as u64 * self.element_bytes();
                if down * across == 1 || bytes <= chip.free_l1 / 3 {
                    let counts = [tiles[0].div_ceil(down), tiles[1].div_ceil(across)];
                    let mut pass = Self { block: [down, across], counts, ..self.clone() };
                    (pass.cycles, pass.in_turns) = pass.estimate(chip);
                    passes.push(pass);
                }
            }
        }
        passes
    }

    pub fn blocks(&self) -> usize {
        self.corners.elements() * self.counts[0] * self.counts[1]
    }

    /// Whether the elements pass through compute as numbers, and not as bits.
    pub fn converts(&self) -> bool {
        let format = self.source.storage.format;
        format != self.target.storage.format || is_block(format) && self.transposes
    }

    fn element_bytes(&self) -> u64 {
        element_bytes(self.source.storage.format)
    }

    /// Its cycles, and whether those are for reading and writing by turns.
    fn estimate(&self, chip: &Chip) -> (u64, bool) {
        let size = self.element_bytes();
        let tiles = (self.block[0] * self.block[1]) as u64;
        let rows = self.rows.len.div_ceil(self.counts[0]) as u64;
        let columns = self.columns.len.div_ceil(self.counts[1]) as u64;
        let tile_bytes = |side: &Side| u64::from(side.storage.format.tile_bytes());
        let (reads, read_bytes) =
            if self.source.is_tiled() { (tiles, tile_bytes(&self.source)) } else { (rows, columns * size) };

        let (rows_out, columns_out) = if self.transposes { (columns, rows) } else { (rows, columns) };
        let longest = if self.target.is_tiled() { 16 } else { self.target.width as u64 };
        let runs = columns_out.div_ceil(longest);
        let (writes, write_bytes, searches) = match (self.writes, self.row_step) {
            (Writes::Tiles, _) => (tiles, tile_bytes(&self.target), 1),
            (Writes::Runs, Some(1)) if self.target.is_tiled() && columns_out.is_multiple_of(16) => {
                (2 * runs * rows_out.div_ceil(16), 128 * size, runs)
            }
            (_, Some(_)) => (runs * rows_out, columns_out / runs * size, runs),
            (_, None) => (runs * rows_out, columns_out / runs * size, runs * rows_out),
        };
        let shifts = if self.writes == Writes::ShiftedRuns { rows * columns * ELEMENT_CYCLES } else { 0 };

        let layout_steps = [&self.source, &self.target].iter().filter(|side| !side.is_tiled()).count() as u64;
        let steps = if self.transposes { 1 + layout_steps } else { (layout_steps % 2).max(self.converts().into()) };
        let transfers = |count: u64, bytes: u64| BLOCK_CYCLES + count * TRANSFER_CYCLES.max(bytes / chip.rates.link);
        let stages = [
            transfers(reads, read_bytes) + LATENCY_CYCLES,
            steps * tiles * TILE_CYCLES * size / 2,
            transfers(writes, write_bytes) + searches * RUN_CYCLES + shifts,
        ];
        let blocks = self.blocks() as u64;
        let later = blocks.div_ceil(chip.cores) - 1;
        let on_cores =
            |stages: &[u64]| stages.iter().sum::<u64>() + later * stages.iter().max().expect("there is a stage");
        let reading = chip.memory_cycles(&self.source, blocks * reads, read_bytes);
        // With few reads under a barrier, some banks run idle while the cores wait for others.
        let reading = reading + reading * 3 / (4 * reads);
        let writing = chip.memory_cycles(&self.target, blocks * writes, write_bytes);
        let share_banks = self.source.storage.placement.is_in_dram() && self.target.storage.placement.is_in_dram();
        let in_memory =
            if share_banks { reading + writing + reading.min(writing) * 3 / 4 } else { reading.max(writing) };
        let together = on_cores(&stages).max(in_memory + stages[1]);
        let in_turns = on_cores(&stages[..2]).max(reading + stages[1]) + on_cores(&stages[2..]).max(writing);
        // Where memory is the bound, the pass that leaves its cores more slack is the safer choice.
        let rest = LAUNCH_CYCLES + LATENCY_CYCLES + on_cores(&stages) / 8;
        if share_banks && in_turns < together { (rest + in_turns, true) } else { (rest + together, false) }
    }
}

/// The bytes of an element on its way. Those of a block format travel as `bf16`.
fn element_bytes(format: DataFormat) -> u64 {
    if is_block(format) { 2 } else { u64::from(format.tile_bytes() / 1024) }
}
