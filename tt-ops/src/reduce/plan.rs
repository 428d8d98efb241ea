//! Dealing the reduction of one axis out to cores.

use std::ops::Range;

use tt_kernel::prelude::*;
use tt_runtime::{Arch, DataFormat, Result};

use super::Reduction;
use super::kernels::{Along, Fold, Work};
use super::program::{INPUT_BLOCKS, Kernels};
use crate::elementwise::Load;
use crate::error::word;
use crate::helpers::in_last_tile;
use crate::programs::Programs;
use crate::share::{Assignment, Pace, Share, bank_period};
use crate::storage::{Tiles, is_block, is_narrow};
use crate::view::{batch_shape, in_tiles, matrix_size};
use crate::{Precision, Tensor};

/// What compute takes to merge a tile, and what a second launch takes before it merges any.
const TILE_CYCLES: u32 = 230;
const LAUNCH_CYCLES: u32 = 5000;
/// The most elements of a tile that the writer reduces in less time than the vector unit.
const MAX_SCALAR_TERMS: u32 = 128;

/// How the lines of a merged tile are reduced. The vector unit cannot move an element to another place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Finish {
    /// They are not, since the axis is a leading one.
    Nothing,
    /// The writer does it, element by element.
    Scalar,
    /// The writer copies rows of the tile to the top of other tiles, which the vector unit merges. Rows of a tile
    /// are first transposed.
    Vector,
    /// The matrix unit does it as it merges, and rounds.
    Matrix,
}

/// The reduction of one axis.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub reduction: Reduction,
    pub format: DataFormat,
    /// The format of the parts' results.
    pub on_the_way: DataFormat,
    pub keeps_nan: bool,
    pub precision: Precision,
}

impl Stage {
    /// Reduces one of the last two axes, or any that come before them.
    pub fn reduce(self, x: &Tensor, axes: Range<usize>) -> Result<Tensor> {
        let len: usize = x.shape[axes.clone()].iter().product();
        let mut shape = x.shape.clone();
        shape[axes.clone()].fill(1);
        let divisor = (self.reduction == Reduction::Mean).then_some(len as f32);
        let fold = fold_of(x, axes.clone())?;
        let (work, parts) = assign(x, &fold)?;
        if parts == 1 {
            return self.launch(x, Fold { divisor, ..fold }, &work, &shape);
        }

        // The parts' results lie along a leading axis if the terms did, and otherwise down the columns.
        let [height, width] = matrix_size(&x.shape);
        let (parts_shape, parts_axis) = match fold.along {
            Along::LeadingAxis => ([&shape[..axes.start], &[parts as usize], &shape[axes.end..]].concat(), axes.start),
            along => {
                let batch = batch_shape(&x.shape);
                ([batch, &[parts as usize, if along == Along::Rows { height } else { width }]].concat(), batch.len())
            }
        };
        let first = Self { format: self.on_the_way, ..self };
        let partial = first.launch(x, Fold { parts, gives_column: false, ..fold }, &work, &parts_shape)?;
        let second =
            Fold { divisor, gives_column: fold.gives_column, ..fold_of(&partial, parts_axis..parts_axis + 1)? };
        self.launch(&partial, second, &assign_whole(&partial, &second)?, &shape)
    }

    fn finish(&self, x: &Tensor, fold: &Fold) -> Finish {
        let is_float = !x.format().is_integer();
        let as_it_lies = fold.parts == 1 && fold.gives_column == (fold.along == Along::Rows);
        let has_matrix_form = is_float && as_it_lies && self.reduction != Reduction::Min;
        match fold.along {
            Along::LeadingAxis => Finish::Nothing,
            _ if self.precision == Precision::Fast && has_matrix_form => Finish::Matrix,
            _ if is_float && fold.lines.min(32) * fold.len.min(32) <= MAX_SCALAR_TERMS => Finish::Scalar,
            _ => Finish::Vector,
        }
    }

    fn launch(self, x: &Tensor, mut fold: Fold, work: &Assignment<Work>, shape: &[usize]) -> Result<Tensor> {
        static PROGRAMS: Programs<Kernels> = Programs::new();
        let finish = self.finish(x, &fold);
        // Where a lone tile's terms are taken one by one, its padding is left out.
        let skips_padding = fold.count == 1 && (finish == Finish::Scalar || finish == Finish::Vector && fold.len <= 8);
        let is_ragged = finish != Finish::Nothing && !fold.len.is_multiple_of(32);
        fold.filled = (is_ragged && !skips_padding).then_some(in_last_tile(fold.len));
        let source = x.addressable_if(fold.filled.is_some())?;
        if is_block(source.format()) {
            fold.rows_read = 32;
        }

        let is_integer = x.format().is_integer();
        let all_narrow = is_narrow(x.format()) && is_narrow(self.format);
        let is_wide = !(self.reduction.is_extreme() && all_narrow) || finish == Finish::Matrix;
        let load = match x.format() {
            _ if finish == Finish::Matrix => Load::Copy,
            DataFormat::F32 => Load::Direct,
            _ if is_wide && self.keeps_nan && !is_integer => Load::Probed,
            _ => Load::Copy,
        };
        // Tenstorrent's simulator cannot run `copy_direct` for Wormhole, and a narrow sum can do without.
        let in_two_pieces = is_wide && all_narrow && x.context.device().chip().arch() == Arch::Wormhole;
        let kernels = Kernels {
            reduction: self.reduction,
            finish,
            load,
            is_wide,
            is_integer,
            in_two_pieces: in_two_pieces && finish == Finish::Vector,
            along_rows: fold.along == Along::Rows,
            gives_column: fold.gives_column,
            divides: fold.divisor.is_some() && finish != Finish::Scalar,
            fills: fold.filled.is_some(),
            is_stepwise: finish == Finish::Matrix && x.context.long_sums_are_faulty(),
        };
        let program = PROGRAMS.get(&kernels, Kernels::build)?;

        // The results of lines are written in parts of tiles, which a block format does not allow.
        let written = if finish != Finish::Nothing && is_block(self.format) { DataFormat::Bf16 } else { self.format };
        let as_kernels_see = |tiles: &Tiles| match is_integer {
            true => tiles.share_bits_as(DataFormat::I32),
            false => tiles.share_as(tiles.shape()),
        };
        let result = source.result(shape, written, |y| {
            let terms = as_kernels_see(source.tiles()?)?;
            let mut results = as_kernels_see(y)?;
            let most = |count: fn(&Work) -> u32| {
                work.0.iter().map(|(_, work)| count(work)).max().expect("a launch has a core")
            };
            let block = Pace::steady(
                &x.context,
                most(|work| work.results.count * work.terms.len()),
                terms.page_bytes() * INPUT_BLOCKS,
            )
            .block;
            // The pace of results is in single tiles, since their terms are read in blocks of their own.
            let mut pace = Pace { block: 1, burst: 1, overlaps: true };
            if finish == Finish::Nothing {
                pace = pace.in_turns(&x.context, x.placement(), y, most(|work| work.results.count));
            }
            let mut arguments = program.on(work.cores()).per_core("work", work.per_core(|work| *work));
            arguments = arguments
                .value("fold", fold)
                .value("block", block)
                .value("pace", pace)
                .input("x", &terms)
                .output("y", &mut results);
            if is_integer && self.reduction.is_extreme() {
                arguments = arguments.value("flip", if x.format() == DataFormat::U32 { i32::MIN } else { 0 });
            }
            x.context.run_operation(self.reduction.name(), arguments.launch())
        })?;
        result.to_format(self.format)
    }
}

/// The fold of some axes in one launch, before its padding is dealt with.
fn fold_of(x: &Tensor, axes: Range<usize>) -> Result<Fold> {
    let tiles = in_tiles(&x.shape);
    let (height, width) = x.matrix()?;
    let (along, lines) = match x.rank() - axes.start {
        1 => (Along::Rows, height),
        2 => (Along::Columns, width),
        _ => (Along::LeadingAxis, 0),
    };
    let stride = word(tiles[axes.end..].iter().product())?;
    Ok(Fold {
        along,
        len: word(x.shape[axes.clone()].iter().product())?,
        count: word(tiles[axes].iter().product())?,
        stride,
        lines,
        rows_read: height.min(32),
        filled: None,
        parts: 1,
        gives_column: along == Along::Rows,
        divisor: None,
    })
}

/// The work of each core, and the number of parts that the axis is cut into.
fn assign(x: &Tensor, fold: &Fold) -> Result<(Assignment<Work>, u32)> {
    let tiles = x.tiles()?;
    let results = tiles.pages() / fold.count;
    let cores = x.context.device().grid().len();
    let cycles = |parts: u32| {
        let second = if fold.along == Along::LeadingAxis { parts } else { parts.div_ceil(32) };
        let first = u64::from(fold.count.div_ceil(parts)) * u64::from(TILE_CYCLES);
        first + if parts > 1 { u64::from(second * TILE_CYCLES + LAUNCH_CYCLES) } else { 0 }
    };
    if let Some((work, parts)) = assign_shards(tiles, fold)
        && (parts == 1 || cycles(parts) < cycles(1))
        && 4 * work.0.len() as u32 > results.min(cores)
    {
        return Ok((work, parts));
    }
    let parts = (1..=(cores / results).clamp(1, fold.count)).min_by_key(|parts| cycles(*parts));
    let parts = parts.expect("there is at least one part");
    if parts == 1 {
        return Ok((assign_whole(x, fold)?, 1));
    }
    let start = |part: u32| (u64::from(fold.count) * u64::from(part) / u64::from(parts)) as u32;
    let mut work = Vec::new();
    for part in 0..parts {
        let terms = Span::new(start(part), start(part + 1));
        work.extend(Share::deal(results, results, 1).into_iter().map(|results| Work { results, terms, part }));
    }
    Ok((Assignment::in_order(&x.context, work), parts))
}

/// Gives each result to one core.
fn assign_whole(x: &Tensor, fold: &Fold) -> Result<Assignment<Work>> {
    let tiles = x.tiles()?;
    let results = tiles.pages() / fold.count;
    // Few results cannot spare the cores that following the banks leaves idle, and write too little to gain.
    let cores = x.context.device().grid().len();
    let period = if results >= 8 * cores { bank_period(&x.context, tiles) } else { 1 };
    let work = |results| Work { results, terms: Span::new(0, fold.count), part: 0 };
    let work = Share::deal(results, cores, period).into_iter().map(work).collect();
    Ok(Assignment::near_banks(&x.context, work, tiles, |work: &Work| work.results.first))
}

/// Gives each core the tiles of its shard, if those are the same terms of each of its results.
fn assign_shards(tiles: &Tiles, fold: &Fold) -> Option<(Assignment<Work>, u32)> {
    let map = tiles.shard_map()?;
    let [shards_down, shards_across] = map.shard_grid();
    let width = tiles.page_columns();
    // The rows of tiles that hold all the terms of some results.
    let period = fold.count * fold.stride / width;
    let (parts, is_whole) = match fold.along {
        Along::Rows => (shards_across, false),
        _ if map.slot_grid()[0].is_multiple_of(period) || shards_down == 1 => (1, true),
        _ if period == tiles.page_rows() && fold.stride == width => (shards_down, false),
        _ => return None,
    };
    let work = |shard: tt_runtime::Shard| match fold.along {
        Along::Rows => {
            let results = Share::rectangle(shard.rows, Span::new(0, 1), 1);
            Work { results, terms: shard.columns, part: shard.index % shards_across }
        }
        _ if is_whole => {
            let rows = Span::new(shard.rows.start / fold.count, shard.rows.end / fold.count);
            Work { results: Share::rectangle(rows, shard.columns, width), terms: Span::new(0, fold.count), part: 0 }
        }
        _ => {
            let results = Share::rectangle(Span::new(0, 1), shard.columns, width);
            Work { results, terms: shard.rows, part: shard.index / shards_across }
        }
    };
    Some((Assignment(map.shards().map(|shard| (shard.core, work(shard))).collect()), parts))
}
