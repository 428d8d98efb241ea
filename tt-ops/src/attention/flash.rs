//! Attention of any number of queries, on teams of cores that share their keys.

use std::cmp::Reverse;

use tt_kernel::PerCore;
use tt_runtime::{Cores, DataFormat, Result};

use super::kernels::attention;
use super::pages::Paging;
use super::{Cache, MAX_CHUNK};
use crate::storage::{Tiles, optional_tiles};
use crate::{Precision, Tensor};

/// Attention whose shapes agree, with its query in tiles.
pub(crate) struct Flash<'a> {
    pub query: &'a Tensor,
    pub cache: Cache<'a>,
    /// The cache's sequence for the query's first heads.
    pub first_sequence: u32,
    /// How many of the query's heads share one of the cache's.
    pub group: u32,
    pub key_count: u32,
    pub mask: Option<&'a Tensor>,
    pub causal: bool,
    pub scale: f32,
}

impl Flash<'_> {
    pub fn run(&self) -> Result<Tensor> {
        let (queries, features) = self.query.matrix()?;
        let query = self.query.addressable_if(features % 32 != 0)?;
        // The reader clears what lies beyond the last key.
        let ragged = !self.key_count.is_multiple_of(32);
        let key = self.cache.keys.addressable_if(ragged)?;
        let value = self.cache.values.addressable_if(ragged)?;
        let full = query.context.precision() == Precision::Full;
        let mask = self.mask.map(|mask| {
            let mask = mask.operand("attention")?;
            // The kernel would take a NaN whose sign is set for minus infinity.
            let mask = if full { mask.with_nan_raised()? } else { mask.addressable_if(ragged)? };
            mask.repeated("attention", &query.with_width(self.key_count as usize))
        });
        let (mask, mask_repeat) = mask.transpose()?.unzip();
        let (q, k, v) = (query.tiles()?, key.tiles()?, value.tiles()?);
        let context = query.context();

        let is_wide = |tensor: &Tensor| full && tensor.format() == DataFormat::F32;
        let stepwise = context.long_sums_are_faulty();
        let wide_mask = mask.as_ref().is_some_and(is_wide);
        let wide_scores = wide_mask || is_wide(&query) || is_wide(&key);
        let items_per_head = self.group * queries.div_ceil(32);
        let head_count = q.page_rows() / items_per_head;
        let (team, grid) = teams(context.device().grid(), head_count, items_per_head);

        query.result(&query.with_width(value.width()), self.query.format(), |y| {
            let row_bytes = |tiles: &Tiles| u64::from(tiles.page_columns() * tiles.page_bytes());
            let wide = u64::from(DataFormat::F32.tile_bytes());
            let table = self.cache.table.map_or(0, |table| 4 * table.width() as u64);
            let fixed = 2 * row_bytes(q) + (2 * u64::from(v.page_columns()) + 21) * wide + table;
            let per_row = 2 * (row_bytes(k) + row_bytes(v)) + (2 + 2 * u64::from(stepwise)) * wide;
            let fitting = context.free_l1().saturating_sub(fixed) / per_row;
            let args = attention::Args {
                q,
                k,
                v,
                m: optional_tiles(mask.as_ref())?,
                y,
                table: self.cache.table()?,
                paging: Paging { heads: self.cache.heads, first_sequence: self.first_sequence },
                grid,
                team,
                member: PerCore::from_fn(move |core| core.x % team),
                head_count,
                group: self.group,
                query_count: queries,
                key_count: self.key_count,
                causal: self.causal,
                depth: q.page_columns(),
                outputs: v.page_columns(),
                chunk: self.key_count.div_ceil(32).min(fitting.clamp(1, MAX_CHUNK.into()) as u32),
                parts: if wide_scores { 3 } else { 1 },
                stepwise,
                mask_repeat,
                scale: self.scale,
            };
            let launch = match (wide_scores, wide_mask) {
                (_, true) => args.on::<true, true>(grid),
                (true, false) => args.on::<true, false>(grid),
                (false, false) => args.on::<false, false>(grid),
            };
            context.run_operation("attention", launch.refuse_non_finite(true))
        })
    }
}

/// The cores in a team, and those of the launch. Of the sizes that take the fewest rounds, the largest reads least.
fn teams(chip: Cores, head_count: u32, items_per_head: u32) -> (u32, Cores) {
    let jobs = |team: u32| head_count * items_per_head.div_ceil(team);
    let rounds = |team: u32| jobs(team).div_ceil(chip.width() / team * chip.height());
    let sizes = 1..=chip.width().min(items_per_head);
    let team = sizes.min_by_key(|&team| (rounds(team), Reverse(team))).expect("a core can work alone");
    let across = (chip.width() / team).min(jobs(team));
    (team, Cores::grid(across * team, chip.height().min(jobs(team).div_ceil(across))))
}
