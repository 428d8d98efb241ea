//! Turning new tokens, and writing their keys and values to a cache, in one launch.

use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::DataFormat::F32;
use tt_runtime::Result;

use super::KvCache;
use crate::error::word;
use crate::storage::{Pages, Tiles, optional_tiles};
use crate::{Rotation, Tensor};

/// The tokens whose slots fit one argument.
const MAX_TOKENS: usize = 256;

impl Tensor {
    /// Copies a cache that a clone or a reshape shares.
    pub(super) fn make_own(&mut self) -> Result<()> {
        if Pages::get_mut(&mut self.pages).is_none() {
            *self = self.copy_to(self.storage())?;
        }
        Ok(())
    }

    /// The tiles of a cache, to write in place. No clone may share them.
    pub(super) fn own_tiles(&mut self) -> &mut Tiles {
        match Pages::get_mut(&mut self.pages) {
            Some(Pages::Tiles(tiles)) => tiles,
            _ => unreachable!("a cache is tiled, and is copied before a write if it is shared"),
        }
    }
}

/// The tile of a cache that holds a `slot` of one of its `heads`, in its first column. `shape` is the cache's.
#[device]
pub(super) fn tile_of(shape: (u32, u32, u32), heads: u32, head: u32, slot: u32) -> u32 {
    let page_rows = shape.1.div_ceil(32);
    ((slot / 32 / page_rows * heads + head) * page_rows + slot / 32 % page_rows) * shape.2.div_ceil(32)
}

impl KvCache {
    /// `tokens` have the cache's format, and a rotation pairs their tiles.
    pub(super) fn store_at_once(
        &mut self,
        tokens: &Tensor,
        query_heads: usize,
        slots: &[u32],
        rotation: Option<&Rotation>,
    ) -> Result<Tensor> {
        let context = tokens.context();
        let features = self.keys.width();
        let together = 1 + u32::from(rotation.is_some());
        let heads =
            Heads { queries: word(query_heads)?, keys: word(self.heads())?, width: word(features / 32)?, together };
        let rows = tokens.rows_to_move();
        let wide_angles = rotation.is_some_and(|rotation| rotation.cos.format() == F32);
        tokens.result(&tokens.with_width(query_heads * features), tokens.format(), |q| {
            for (index, slots) in slots.chunks(MAX_TOKENS).enumerate() {
                let pieces = slots.len().div_ceil(32) as u32 * heads.pieces_in_row();
                let args = store_tokens::Args {
                    x: tokens.tiles()?,
                    cos: optional_tiles(rotation.map(|rotation| &rotation.cos))?,
                    sin: optional_tiles(rotation.map(|rotation| &rotation.sin))?,
                    q,
                    k: self.keys.own_tiles(),
                    v: self.values.own_tiles(),
                    work: split(pieces),
                    heads,
                    first_row: word(index * MAX_TOKENS / 32)?,
                    rows,
                    slots,
                };
                let cores = context.cores_for(pieces);
                let launch = match (tokens.format() == F32, wide_angles) {
                    (true, true) => args.on::<true, true>(cores),
                    (true, false) => args.on::<true, false>(cores),
                    (false, _) => args.on::<false, false>(cores),
                };
                context.run_operation("store", launch)?;
            }
            Ok(())
        })
    }
}

/// How a row of tiles is cut into pieces of work. Each is one tile, or two that are turned together.
#[device]
#[derive(Clone, Copy)]
pub struct Heads {
    queries: u32,
    keys: u32,
    /// The tiles across a head.
    width: u32,
    together: u32,
}

#[device]
impl Heads {
    fn pieces_in_head(&self) -> u32 {
        self.width / self.together
    }

    fn pieces_in_row(&self) -> u32 {
        (self.queries + 2 * self.keys) * self.pieces_in_head()
    }

    /// A piece's row of tiles and its head, and the column within that head of its tile number `i`.
    fn locate(&self, piece: u32, i: u32) -> (u32, u32, u32) {
        let (row, rest) = (piece / self.pieces_in_row(), piece % self.pieces_in_row());
        (row, rest / self.pieces_in_head(), rest % self.pieces_in_head() + i * self.pieces_in_head())
    }

    fn is_turned(&self, piece: u32) -> bool {
        self.locate(piece, 0).1 < self.queries + self.keys
    }
}

#[tt_kernel::program(buffers(input = 4, tables = if cos.is_some() { 4 } else { 0 }, output = 4))]
#[requires(heads.together == if cos.is_some() { 2 } else { 1 }, sin.is_some() == cos.is_some())]
#[requires(heads.width >= heads.together, heads.keys > 0)]
mod store_tokens {
    use tt_kernel::prelude::*;

    use super::{Heads, tile_of};
    use crate::few_rows::read_rows;
    use crate::helpers::drain;
    use crate::rotary::push_turned;

    #[device]
    struct Task {
        #[per_core]
        work: Span,
        heads: Heads,
        /// The row of tiles that this launch starts with.
        first_row: u32,
    }

    #[reader]
    fn read<X: Plain, C: Plain>(
        noc: Noc0,
        x: Input<X>,
        cos: Option<Input<C>>,
        sin: Option<Input<C>>,
        Task { work, heads, first_row }: Task,
        rows: u32,
        mut input: Producer<X>,
        mut tables: Option<Producer<C>>,
    ) {
        for piece in work {
            let mut tiles = input.reserve(heads.together);
            for i in 0..heads.together {
                let (row, head, column) = heads.locate(piece, i);
                read_rows(
                    noc,
                    x,
                    (first_row + row) * x.page_columns() + head * heads.width + column,
                    rows,
                    &mut tiles[i],
                );
            }
            if let (Some(cos), Some(sin), Some(tables)) = (cos, sin, &mut tables) {
                let (row, _, column) = heads.locate(piece, 0);
                let page = (first_row + row) * cos.page_columns() + column;
                let mut both = tables.reserve(2);
                read_rows(noc, cos, page, rows, &mut both[0]);
                read_rows(noc, sin, page, rows, &mut both[1]);
                noc.read_barrier();
                both.push();
            }
            noc.read_barrier();
            tiles.push();
        }
    }

    #[compute]
    fn turn_pairs<X: Plain, C: Plain, const WIDE: bool, const WIDE_ANGLES: bool>(
        mut regs: DstRegs<Acc32>,
        Task { work, heads, .. }: Task,
        mut input: Consumer<X>,
        mut tables: Option<Consumer<C>>,
        mut output: Producer<X>,
    ) {
        for piece in work {
            let angles = (tables.as_mut(), heads.is_turned(piece));
            push_turned::<X, C, X, WIDE, WIDE_ANGLES>(
                regs.acquire(),
                (&mut input, heads.together),
                angles,
                &mut output,
            );
        }
    }

    /// Writes each row of a tile to its slot. Rows that stay neighbours within their faces go together.
    #[device]
    fn scatter<X: Plain>(
        noc: Noc1,
        tile: &Front<X>,
        slots: &[u32],
        cache: InOut<X>,
        (heads, head, column): (u32, u32, u32),
    ) {
        let mut row = 0;
        while (row as usize) < slots.len() {
            let slot = slots[row as usize];
            let most = (16 - row % 16).min(16 - slot % 16).min(slots.len() as u32 - row);
            let mut count = 1;
            while count < most && slots[(row + count) as usize] == slot + count {
                count += 1;
            }
            let page = cache.page(tile_of(cache.shape(), heads, head, slot) + column);
            for face in 0..2 {
                let (from, to) = (tile_index(row, 16 * face), tile_index(slot % 32, 16 * face));
                noc.write(&tile[from..from + 16 * count], page.part(to..to + 16 * count));
            }
            row += count;
        }
    }

    #[writer]
    fn write<X: Plain>(
        noc: Noc1,
        q: InOut<X>,
        k: InOut<X>,
        v: InOut<X>,
        Task { work, heads, first_row }: Task,
        slots: &[u32],
        mut output: Consumer<X>,
    ) {
        for piece in work {
            drain(noc, output.wait(heads.together), |tiles| {
                for i in 0..heads.together {
                    let (row, head, column) = heads.locate(piece, i);
                    let own = &slots[32 * row as usize..slots.len().min(32 * row as usize + 32)];
                    if head < heads.queries {
                        noc.write(
                            &tiles[i],
                            q.page((first_row + row) * q.page_columns() + head * heads.width + column),
                        );
                    } else {
                        let head = head - heads.queries;
                        let cache = if head < heads.keys { k } else { v };
                        scatter(noc, &tiles[i], own, cache, (heads.keys, head % heads.keys, column));
                    }
                }
            });
        }
        noc.write_barrier();
    }
}
