//! Writing rows into a cache whose elements share exponents.
//!
//! A kernel cannot address part of such a tile, so each tile is unpacked, gets its new rows, and is packed again. That
//! keeps the old rows exactly, since an exponent is shared only within a row.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::Tensor;
use crate::error::word;
use crate::storage::is_block;
use crate::view::{batch_shape, matrix_size};

/// The runs that fit one argument.
const MAX_RUNS: usize = 80;

impl Tensor {
    /// [`update_cache`](Self::update_cache) for a few rows and a block format. It says whether it has done that, and
    /// otherwise leaves any mistake for the caller to name.
    pub(crate) fn update_block_cache(&mut self, position: usize, rows: &Self) -> Result<bool> {
        let [capacity, features] = matrix_size(&self.shape);
        let [count, width] = matrix_size(&rows.shape);
        let fits = rows.rank() == self.rank()
            && batch_shape(&rows.shape) == batch_shape(&self.shape)
            && width == features
            && position.saturating_add(count) <= capacity;
        let is_whole_tiles = position.is_multiple_of(32) && count.is_multiple_of(32);
        // Other padding would share an exponent with the last elements.
        let suits = is_block(self.format()) && features.is_multiple_of(16) && !rows.format().is_integer();
        if !fits || !suits || is_whole_tiles || self.shape.contains(&0) {
            return Ok(false);
        }
        self.make_own()?;
        let slots: Vec<u32> = (word(position)?..word(position + count)?).collect();
        self.merge_rows(batch_shape(&self.shape).iter().product(), rows, &slots).map(|()| true)
    }

    /// Overwrites `slots` of this cache, which has so many `heads` in a page, with `[heads, tokens, features]`.
    ///
    /// No clone may share the cache, its features must be a multiple of 16, and no slot may come twice.
    pub(super) fn merge_rows(&mut self, heads: usize, rows: &Self, slots: &[u32]) -> Result<()> {
        let context = self.context.clone();
        let rows = rows.to_format(DataFormat::Bf16)?.operand("update_cache")?;
        // The first token, the number of tokens and the first slot of each run that stays within a tile.
        let mut runs: Vec<(u32, u32, u32)> = Vec::new();
        for (token, &slot) in (0..).zip(slots) {
            match runs.last_mut() {
                Some((_, count, first)) if *first + *count == slot && slot % 32 > 0 => *count += 1,
                _ => runs.push((token, 1, slot)),
            }
        }
        let heads = word(heads)?;
        let mut rest = &runs[..];
        while !rest.is_empty() {
            // Two cores must not rewrite one tile.
            let is_repeat = |index: &usize| rest[..*index].iter().any(|run| run.2 / 32 == rest[*index].2 / 32);
            let most = rest.len().min(MAX_RUNS);
            let (runs, later) = rest.split_at((1..most).find(is_repeat).unwrap_or(most));
            rest = later;
            let cache = self.own_tiles();
            let tiles = word(runs.len() * (heads * cache.page_columns()) as usize)?;
            let args = merge_rows::Args { x: rows.tiles()?, cache, work: split(tiles), heads, runs };
            context.run_operation("update_cache", args.on(context.cores_for(tiles)))?;
        }
        Ok(())
    }
}

#[tt_kernel::program(buffers(old = 2, fresh = 2, kept = 2, stage(depth = 64, width = 32), output = 2))]
#[requires(heads > 0)]
mod merge_rows {
    use tt_kernel::prelude::*;

    use crate::cache::store::tile_of;
    use crate::few_rows::{half_row, staged};
    use crate::helpers::{drain, push_slot};

    #[device]
    struct Task<'a, C> {
        cache: InOut<C>,
        #[per_core]
        work: Span,
        heads: u32,
        runs: &'a [(u32, u32, u32)],
    }

    #[device]
    impl<C: Format> Task<'_, C> {
        /// The run, the head and the column of a piece of work.
        fn locate(&self, piece: u32) -> ((u32, u32, u32), u32, u32) {
            let line = piece / self.cache.page_columns();
            (self.runs[(line / self.heads) as usize], line % self.heads, piece % self.cache.page_columns())
        }

        fn page(&self, piece: u32) -> u32 {
            let ((_, _, slot), head, column) = self.locate(piece);
            tile_of(self.cache.shape(), self.heads, head, slot) + column
        }
    }

    #[reader]
    fn read<C: Format, X: Plain>(
        noc: Noc0,
        x: Input<X>,
        task: Task<'_, C>,
        mut stage: Scratch<Row<X>>,
        mut old: Producer<C>,
        mut fresh: Producer<X>,
    ) {
        for piece in task.work {
            let ((first, count, slot), head, column) = task.locate(piece);
            let mut tile = old.reserve(1);
            noc.read(task.cache.page(task.page(piece)), &mut tile[0]);
            let mut rows = fresh.reserve(1);
            for i in 0..2 * count {
                let token = first + i / 2;
                let page = (head * x.shape().1.div_ceil(32) + token / 32) * x.page_columns() + column;
                noc.read(x.page(page).part(half_row(token % 32, i % 2)), &mut stage[i][staged(token)]);
            }
            noc.zero(&mut rows[0]);
            noc.read_barrier();
            tile.push();
            for i in 0..2 * count {
                noc.read(&stage[i][staged(first + i / 2)], &mut rows[0][half_row(slot % 32 + i / 2, i % 2)]);
            }
            noc.read_barrier();
            rows.push();
        }
    }

    #[compute]
    fn combine<C: Format, X: Plain>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        mut old: Consumer<C>,
        mut fresh: Consumer<X>,
        mut kept: Consumer<Bf16>,
        mut output: Producer<C>,
    ) {
        for _ in work {
            let (tile, flags) = (old.wait(1), kept.wait(1));
            let dst = regs.acquire();
            dst[0].mul_bcast_col(&tile[0], &flags[0]);
            let rows = fresh.wait(1);
            dst[1].copy(&rows[0]);
            dst[0].add_slot(&dst[1]);
            push_slot(dst, &mut output);
            tile.pop();
            flags.pop();
            rows.pop();
        }
    }

    #[writer]
    fn write<C: Format>(noc: Noc1, task: Task<'_, C>, mut kept: Producer<Bf16>, mut output: Consumer<C>) {
        for piece in task.work {
            let ((_, count, slot), _, _) = task.locate(piece);
            let mut flags = kept.reserve(1);
            for row in 0..32 {
                let is_new = (slot % 32..slot % 32 + count).contains(&row);
                noc.store(&mut flags[0], tile_index(row, 0), if is_new { 0.0 } else { 1.0 });
            }
            flags.push();
            drain(noc, output.wait(1), |tile| noc.write(&tile[0], task.cache.page(task.page(piece))));
        }
        noc.write_barrier();
    }
}
