//! Conversions among formats, layouts and placements.

use tt_kernel::prelude::{Acc16, Acc32};
use tt_kernel::split;
use tt_runtime::{DataFormat, Placement, Result};

use self::typecast::Cast;
use crate::helpers::in_last_tile;
use crate::share::{Assignment, Pace, bank_period};
use crate::storage::{Pages, Tiles, is_block, is_narrow};
use crate::{Layout, Storage, Tensor};

impl Tensor {
    /// The same values in any format, layout and placement. If nothing changes, it shares this tensor's memory.
    ///
    /// `bf16` and `f16` widen to `f32` exactly. Floats narrow by rounding, and NaN then becomes infinity; `f16` has
    /// neither, so there both are an error. Floats become integers toward zero and saturate, where NaN counts as the
    /// infinity of its sign. Shards taken from this tensor's own placement are cut anew if another layout needs that.
    ///
    /// ```
    /// use tt_ops::{Board, Context, Cores, DataFormat, Sharding, Storage, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.5, -2.5, 3.0, 4.0], [2, 2], DataFormat::Bf16)?;
    /// let y = x.to(Storage::new(DataFormat::I32).row_major().placed(Sharding::height(Cores::grid(2, 1))))?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, -2, 3, 4]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn to(&self, storage: impl Into<Storage>) -> Result<Self> {
        if self.is_empty() {
            return Self::empty(&self.context, &self.shape, storage.into());
        }
        let (from, to) = (self.storage(), self.resolve(storage.into())?);
        if from == to {
            return Ok(self.clone());
        }
        // Tilizing and untilizing convert among these formats on the way.
        let converts_on_the_way = from.layout != to.layout && is_narrow(from.format) && is_narrow(to.format);
        if from.format == to.format || converts_on_the_way {
            return self.copy_to(to);
        }
        // Formats change in tiles.
        let tiled = |format, near: Storage| {
            self.context.with_room(&self.shape, Storage::new(format).placed(near.interleaved().placement))
        };
        let involves = |format| [from.format, to.format].contains(&format);
        let through_f32 = involves(DataFormat::F16) && !involves(DataFormat::F32);
        // Padding would share an exponent with data, and can be cleared only in a plain format.
        let through_bf16 = is_block(from.format) && is_block(to.format) && !self.width().is_multiple_of(16);
        if from.layout == Layout::RowMajor {
            self.copy_to(tiled(from.format, from))?.to(to)
        } else if through_f32 {
            self.cast(tiled(DataFormat::F32, from))?.to(to)
        } else if through_bf16 {
            self.cast(tiled(DataFormat::Bf16, from))?.to(to)
        } else if to.layout == Layout::RowMajor {
            self.cast(tiled(to.format, to))?.copy_to(to)
        } else {
            self.cast(to)
        }
    }

    /// [`to`](Self::to) another format. A row-major tensor that becomes `bfp8` or `bfp4` also becomes tiles.
    pub fn to_format(&self, format: DataFormat) -> Result<Self> {
        let layout = if is_block(format) { Layout::Tile } else { self.layout() };
        self.to_with_room(Storage { format, ..self.storage_in(layout) })
    }

    /// [`to`](Self::to) another layout. Rows of `bfp8` and `bfp4` are `bf16`, and shards are cut anew.
    pub fn to_layout(&self, layout: Layout) -> Result<Self> {
        self.to_with_room(self.storage_in(layout))
    }

    /// [`to`](Self::to) another placement.
    pub fn to_placement(&self, placement: impl Into<Placement>) -> Result<Self> {
        self.to(self.storage().placed(placement))
    }

    /// The storage that this tensor would have as `to`. Shards taken over from the other layout are cut anew if they
    /// do not suit.
    pub(crate) fn resolve(&self, to: Storage) -> Result<Storage> {
        let resolve = |storage: Storage| storage.resolve(self.context.device(), &self.shape);
        match resolve(to) {
            Err(_) if to.placement == self.placement() => resolve(to.placed(self.storage_in(to.layout).placement)),
            resolved => resolved,
        }
    }

    /// The nearest to this tensor's storage that `layout` allows.
    pub(crate) fn storage_in(&self, layout: Layout) -> Storage {
        let mut storage = self.storage();
        if layout != storage.layout {
            match &mut storage.placement {
                Placement::Sharded(sharding) => sharding.shape = None,
                Placement::DramSharded(sharding) => sharding.shape = None,
                Placement::Dram | Placement::L1 => {}
            }
            if is_block(storage.format) {
                storage.format = DataFormat::Bf16;
            }
        }
        Storage { layout, ..storage }
    }

    /// From tiles to tiles of another format. If either is `f16`, the other is `f32`.
    fn cast(&self, to: Storage) -> Result<Self> {
        use DataFormat::{Bf16, F16, F32, U16, U32};
        let (x, from) = (self.tiles()?, self.format());
        let mut y: Tiles = self.context.device().alloc_as(to.format, &self.shape, to.placement)?;
        let dealt = if y.shard_map().is_some() { &y } else { x };
        let work = Assignment::of_pages(&self.context, dealt, bank_period(&self.context, x));
        let (share, cores) = (work.per_core(|share| *share), work.cores());
        let pace = Pace::steady(&self.context, work.most(), x.page_bytes() + y.page_bytes());
        let pace = pace.in_turns(&self.context, x.placement(), &y, work.most());
        let run = |launch| self.context.run_operation("to_format", launch);
        if from == F16 || to.format == F16 {
            run(rebias::Args { x, y: &mut y, work: split(x.pages()) }.on(self.context.cores_for(x.pages())))?;
        } else if (from, to.format) == (Bf16, F32) {
            let x = &x.share_bits_as(U16)?;
            let y = &mut y.share_bits_as(U32)?;
            let args = typecast::Args { x, y, share, pace, columns: None, cast: Cast::Shifted };
            self.context.run_operation("to_format", args.on::<Acc32, false>(cores))?;
        } else {
            // Padding must not raise an exponent that it will share with data.
            let shares_exponents = is_block(to.format) && !is_block(from) && !self.width().is_multiple_of(16);
            let columns = shares_exponents.then_some(in_last_tile(self.matrix()?.1));
            let cast = match (from, to.format) {
                (F32, Bf16) => Cast::Clamped,
                (_, U16) if !from.is_integer() => Cast::Truncated,
                _ => Cast::Direct,
            };
            let args = typecast::Args { x, y: &mut y, share, pace, columns, cast };
            run(match (from, to.format.element_bytes()) {
                (F32, _) => args.on::<Acc32, true>(cores),
                (U16, None | Some(2)) => args.on::<Acc16, false>(cores),
                _ => args.on::<Acc32, false>(cores),
            })?;
        }
        Ok(Self::new(&self.context, Pages::Tiles(y)))
    }
}

#[tt_kernel::program(buffers(input = 2 * pace.block, output = pace.depth()))]
#[requires(pace.is_valid())]
mod typecast {
    use tt_kernel::prelude::*;

    use crate::helpers::{load, push_slot};
    use crate::share::{Pace, Share, read_blocks, write_share};

    #[device]
    #[derive(Clone, Copy)]
    pub enum Cast {
        Direct,
        /// Rounding to `bf16` would carry the greatest NaNs round to zero, so all become infinite first.
        Clamped,
        /// Through `u32`, since the direct way to `u16` rounds to nearest.
        Truncated,
        /// From the bits of a `bf16` to those of an `f32`. As floats they would lose NaN, -0 and denormals.
        Shifted,
    }

    /// With `columns` in the last tile of a row, it clears the padding that would share exponents with them.
    #[reader]
    fn read<X: Plain<Value = f32>>(
        noc: Noc0,
        x: Input<X>,
        #[per_core] share: Share,
        pace: Pace,
        columns: Option<u32>,
        mut input: Producer<X>,
    ) {
        read_blocks(noc, share.count, pace.block, &mut input, |index, tile| {
            let page = share.item(index);
            noc.read(x.page(page), tile);
            if let Some(columns) = columns
                && (page + 1) % x.page_columns() == 0
            {
                noc.read_barrier();
                for row in 0..32 {
                    let first = tile_index(row, columns);
                    noc.fill(&mut tile[first..first + 16 - columns % 16], 0.0);
                }
            }
        });
    }

    #[writer]
    fn write<Y: Format>(noc: Noc1, y: Output<Y>, #[per_core] share: Share, pace: Pace, mut output: Consumer<Y>) {
        write_share(noc, y, share, pace.block * pace.burst, &mut output);
    }

    #[compute]
    fn convert<X: Plain<Value = f32>, Y: Format, A: Accumulator, const WIDE: bool>(
        mut regs: DstRegs<A>,
        #[per_core] share: Share,
        cast: Cast,
        mut input: Consumer<X>,
        mut output: Producer<Y>,
    ) {
        for _ in 0..share.count {
            let tile = input.wait(1);
            let dst = regs.acquire();
            load::<X, WIDE>(&dst[0], &tile[0]);
            match cast {
                Cast::Direct => dst[0].typecast::<X, Y>(),
                Cast::Clamped => {
                    dst[1].fill(f32::INFINITY);
                    dst[0].min(&dst[1]);
                    dst[1].fill(f32::NEG_INFINITY);
                    dst[0].max(&dst[1]);
                    dst[0].typecast::<X, Y>();
                }
                Cast::Truncated => {
                    dst[0].typecast::<X, U32>();
                    dst[0].typecast::<U32, Y>();
                }
                Cast::Shifted => {
                    // An `f32` holds 16 bits exactly.
                    dst[0].typecast::<U16, F32>();
                    dst[0].mul_scalar(65536.0);
                    dst[0].typecast::<F32, U32>();
                }
            }
            push_slot(dst, &mut output);
            tile.pop();
        }
    }
}

/// Compute cannot mix `f16` with other formats, so the reader converts element by element.
#[tt_kernel::program(buffers(input = 1, output = 2), tensors(y.shape() == x.shape(), work.end <= x.pages()))]
mod rebias {
    use tt_kernel::prelude::*;

    pub use crate::shared::write_pages;

    #[reader]
    fn read<X: Plain<Value = f32>, Y: Plain<Value = f32>>(
        noc: Noc0,
        x: Input<X>,
        work: Span,
        mut input: Scratch<X>,
        mut output: Producer<Y>,
    ) {
        let (_, height, width) = x.shape();
        for page in work {
            let rows = (height - page / x.page_columns() % height.div_ceil(32) * 32).min(32);
            let columns = (width - page % x.page_columns() * 32).min(32);
            let mut tile = output.reserve(1);
            noc.zero(&mut tile[0]);
            noc.read(x.page(page), &mut input[0]);
            noc.read_barrier();
            for row in 0..rows {
                for column in 0..columns {
                    let index = tile_index(row, column);
                    let value = input[0].load(index);
                    assert!(value.is_finite(), "f16 cannot hold {value}; use bf16, which has infinity");
                    noc.store(&mut tile[0], index, value);
                }
            }
            tile.push();
        }
    }
}
