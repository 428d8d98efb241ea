//! Attention of one new token of each sequence, with the keys split among cores.

mod attend;
mod programs;

use tt_kernel::split;
use tt_runtime::DataFormat::{Bf16, F32};
use tt_runtime::{Placement, Result};

use self::attend::Work;
use self::programs::{merge, parts};
use super::pages::Paging;
use super::{Cache, MAX_CHUNK};
use crate::Tensor;
use crate::error::word;
use crate::few_rows::SHORT;
use crate::storage::{Tiles, is_block};

/// The sequences whose key counts fit one argument.
pub(crate) const MAX_SEQUENCES: usize = 128;
/// About the cycles for a row of tiles of keys: so many, and so many more for each tile of it and of its values.
const ROW_CYCLES: [u32; 2] = [1400, 220];
/// About the cycles of a second launch, and those that it takes for each part.
const MERGE_CYCLES: [u32; 2] = [5000, 1000];

/// One query for each head of each sequence.
pub(crate) struct Decode<'a> {
    /// `[.., heads, 1, features]`, or `[sequences, heads * features]` if it is `joined`. The result is laid out alike.
    pub query: &'a Tensor,
    pub joined: bool,
    pub cache: Cache<'a>,
    /// How many of the query's heads share one of the cache's.
    pub group: u32,
    /// The keys of each sequence, or one count for all.
    pub counts: &'a [u32],
    pub scale: f32,
}

impl Decode<'_> {
    /// Whether its kernels take these operands, which are tiles.
    pub fn is_possible(&self) -> bool {
        let Cache { keys, values, .. } = self.cache;
        self.query.format() == Bf16
            && keys.format() == values.format()
            && keys.format() != F32
            && keys.width().is_multiple_of(32)
            && values.width().is_multiple_of(32)
            // The maximum is taken, and the padding made minus infinity, before the scale. A denormal counts as 0.
            && self.scale > 0.0
            && self.scale.is_normal()
            && self.counts.len() <= MAX_SEQUENCES
            && self.longest_chunk() > 0
    }

    /// The most rows of tiles of keys in one step that fit L1.
    fn longest_chunk(&self) -> u32 {
        let Cache { keys, values, .. } = self.cache;
        let tiles = (keys.width() + values.width()) as u64 / 32;
        let fixed = (64 << 10) + tiles * (8 << 10);
        let per_row = 2 * tiles * u64::from(keys.format().tile_bytes()) + (6 << 10);
        (keys.context.free_l1().saturating_sub(fixed) / per_row).min(MAX_CHUNK.into()) as u32
    }

    pub fn run(&self) -> Result<Tensor> {
        let Cache { keys, values, heads, .. } = self.cache;
        let context = self.query.context();
        let (q, k, v) = (self.query.tiles()?, keys.tiles()?, values.tiles()?);
        let (depth, outputs) = (k.page_columns(), v.page_columns());
        let sequences = if self.joined { self.query.matrix()?.0 } else { q.page_rows() / (heads * self.group) };
        let items = word(sequences as usize * (heads * self.group.div_ceil(SHORT)) as usize)?;

        let rows = self.counts.iter().max().expect("there is a count").div_ceil(32);
        let row_cycles = ROW_CYCLES[0] + ROW_CYCLES[1] * (depth + outputs);
        let cycles = |splits: &u32| {
            let merge = if *splits > 1 { MERGE_CYCLES[0] + MERGE_CYCLES[1] * splits } else { 0 };
            u64::from(rows.div_ceil(*splits)) * u64::from(row_cycles) + u64::from(merge)
        };
        let most_splits = (context.device().grid().len() / items).clamp(1, rows);
        let splits = (1..=most_splits).min_by_key(cycles).expect("one part is always possible");
        // With several steps, the next one's keys arrive during this one's math.
        let chunk = self.longest_chunk().min(rows.div_ceil(splits).div_ceil(4).max(2));
        let stack = if self.joined { 32 } else { 1 };
        let task = Work { heads, group: self.group, depth, outputs, splits, chunk, stack, scale: self.scale };

        let width = if self.joined { (heads * self.group) as usize * values.width() } else { values.width() };
        let counts = self.counts;
        let attend = |y: &mut Tiles| {
            let args = parts::Args {
                q,
                k,
                v,
                y,
                table: self.cache.table()?,
                paging: Paging { heads, first_sequence: 0 },
                work: split(items * splits),
                task,
                counts,
                stepwise: context.long_sums_are_faulty(),
                in_blocks: is_block(keys.format()),
            };
            context.run_operation("attention", args.on(context.cores_for(items * splits)).refuse_non_finite(true))
        };
        self.query.result(&self.query.with_width(width), Bf16, |y| {
            if splits == 1 {
                return attend(y);
            }
            let shape = [(items * splits) as usize, SHORT as usize, 32 * (2 + outputs as usize)];
            let mut partial = context.allocate_tiles(F32, &shape, Placement::L1)?;
            attend(&mut partial)?;
            let args = merge::Args { partial: &partial, y, work: split(items * outputs), task, counts };
            context.run_operation("attention", args.on(context.cores_for(items * outputs)))
        })
    }
}
