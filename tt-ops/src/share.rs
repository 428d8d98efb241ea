//! Dealing out tiles to cores, and streaming them.
//!
//! A DRAM bank that has reads and writes to do at once loses about a third of its time in turning round. So where both
//! ends are in DRAM, a core keeps its results in L1 until that is full, and then writes them in one *burst*, during which
//! its reader waits for room. The cores go at the same pace, so the banks see long runs of reads and of writes by turns.
//!
//! Within a run, the NoC is the limit. Two things relieve it. A core takes the pages of one bank, in the column of banks
//! that is nearer, so that a link seldom carries the data of two banks. And the cores write on two virtual channels, so
//! that a write which waits for its bank holds up only half of those behind it.
//!
//! A core that holds a shard takes the tiles of that shard.

use tt_kernel::builder::{Body, Value};
use tt_kernel::prelude::*;
use tt_kernel::{CoreSet, PerCore};
use tt_runtime::{Bank, NocId, Placement};

use crate::Context;
use crate::storage::Tiles;

/// The most tiles in a block.
const MAX_BLOCK: u32 = 4;

/// The items of one core: `count` in all, in runs of `run` consecutive ones, whose starts lie `stride` apart.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub first: u32,
    pub count: u32,
    pub run: u32,
    pub stride: u32,
}

#[device]
impl Share {
    /// Its item number `index`.
    pub fn item(&self, index: u32) -> u32 {
        self.first + index / self.run * self.stride + index % self.run
    }
}

impl Share {
    /// A rectangle of a grid of items that has `width` columns.
    pub(crate) fn rectangle(rows: Span, columns: Span, width: u32) -> Self {
        let first = rows.start * width + columns.start;
        Self { first, count: rows.len() * columns.len(), run: columns.len(), stride: width }
    }

    /// Cuts the items `0..items` into at most `cores` shares, of which none is empty. The items of a share lie a
    /// multiple of `period` apart, if the shares then still come out even.
    pub(crate) fn deal(items: u32, cores: u32, period: u32) -> Vec<Self> {
        let cores = cores.min(items);
        // With this stride, the shares are even if there are as many cores for each of its remainders.
        let strided = cores / period * period;
        let (cores, period) = if items >= 2 * cores && strided > 0 { (strided, period) } else { (cores, 1) };
        let groups = cores / period;
        let share = |core: u32| {
            let (remainder, group) = (core % period, core / period);
            let in_all = (items - remainder).div_ceil(period);
            let start = |group: u32| group * (in_all / groups) + group.min(in_all % groups);
            let first = remainder + start(group) * period;
            Self { first, count: start(group + 1) - start(group), run: 1, stride: period }
        };
        (0..cores).map(share).collect()
    }
}

/// Something for each core of a launch.
pub(crate) struct Assignment<T>(pub Vec<(Core, T)>);

impl<T: Clone + 'static> Assignment<T> {
    /// Gives the values to the first cores of the grid. There must be as many.
    pub fn in_order(context: &Context, values: Vec<T>) -> Self {
        assert!(values.len() <= context.device().grid().len() as usize, "work is dealt to the cores that exist");
        Self(context.device().grid().iter().zip(values).collect())
    }

    /// The same, but the cores on the left get those values whose `page` of `y` is in a DRAM bank on the left.
    pub fn near_banks(context: &Context, mut values: Vec<T>, y: &Tiles, page: impl Fn(&T) -> u32) -> Self {
        let chip = context.device().chip();
        values.sort_by_key(|value| match y.locate(page(value)) {
            Some((Bank::Dram(bank), _)) => chip.dram_endpoint(bank, NocId::ALL[0]).map(|tile| tile.x),
            _ => None,
        });
        let mut this = Self::in_order(context, values);
        let mut cores: Vec<_> = this.0.iter().map(|(core, _)| *core).collect();
        cores.sort_by_key(|core| core.x);
        for ((place, _), core) in this.0.iter_mut().zip(cores) {
            *place = core;
        }
        this
    }

    pub fn cores(&self) -> CoreSet {
        self.0.iter().map(|(core, _)| *core).collect()
    }

    /// A part of each core's value, as an argument.
    pub fn per_core<U: Clone + 'static>(&self, part: impl Fn(&T) -> U) -> PerCore<'static, U> {
        self.0.iter().map(|(core, value)| (*core, part(value))).collect()
    }
}

impl Assignment<Share> {
    /// Deals out the pages of a tensor: by its shards, or else as [`Share::deal`] does.
    pub fn of_pages(context: &Context, tiles: &Tiles, period: u32) -> Self {
        if let Some(map) = tiles.shard_map() {
            let share = |rows, columns| Share::rectangle(rows, columns, tiles.page_columns());
            return Self(map.shards().map(|shard| (shard.core, share(shard.rows, shard.columns))).collect());
        }
        let shares = Share::deal(tiles.pages(), context.device().grid().len(), period);
        Self::near_banks(context, shares, tiles, |share| share.first)
    }

    /// The most items that a core has.
    pub fn most(&self) -> u32 {
        self.0.iter().map(|(_, share)| share.count).max().expect("a launch has a core")
    }
}

/// How far apart the pages of one DRAM bank are, or 1 if the tensor is not interleaved there.
pub(crate) fn bank_period(context: &Context, tiles: &Tiles) -> u32 {
    if tiles.placement() == Placement::Dram { context.device().chip().dram_banks() } else { 1 }
}

/// How a core's tiles are grouped on their way.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The tiles that are read under one barrier.
    pub block: u32,
    /// The blocks that the writer waits for, and then writes together.
    pub burst: u32,
    /// Whether the writer's buffer has room for a second burst, so that reading goes on while it writes.
    pub overlaps: bool,
}

#[device]
impl Pace {
    pub fn is_valid(&self) -> bool {
        self.block > 0 && self.burst > 0
    }

    /// The depth of the writer's buffer.
    pub fn depth(&self) -> u32 {
        self.block * self.burst * if self.overlaps { 2 } else { 1 }
    }
}

impl Pace {
    /// Reads and writes go on side by side. A core reads at most `tiles`, and its buffers take `bytes` for each.
    pub(crate) fn steady(context: &Context, tiles: u32, bytes: u32) -> Self {
        // Each buffer holds two blocks, and other buffers may need as much again.
        let room = context.free_l1() / (4 * u64::from(bytes));
        // Short work goes in several blocks too, so that its steps overlap.
        let block = u64::from((tiles / 3).min(MAX_BLOCK)).min(room).max(1) as u32;
        Self { block, burst: 1, overlaps: true }
    }

    /// The same blocks, with reads and writes by turns if `x` and `y` are both in DRAM. A core writes at most `tiles`.
    pub(crate) fn in_turns(self, context: &Context, x: Placement, y: &Tiles, tiles: u32) -> Self {
        if !(x.is_in_dram() && y.placement().is_in_dram()) {
            return self;
        }
        let burst = burst_for(context, tiles.div_ceil(self.block), u64::from(self.block * y.page_bytes()));
        Self { burst, overlaps: false, ..self }
    }

    /// [`depth`](Self::depth) of the argument `pace` of a built program, and the tiles in its burst.
    pub(crate) fn depth_and_burst(k: Body<'_>) -> [Value<'_>; 2] {
        let pace = k.argument::<Self>("pace");
        let burst = pace.field("block") * pace.field("burst");
        [burst * (1 + pace.field("overlaps").cast::<u32>()), burst]
    }
}

/// How many of a core's `items`, of `bytes` each, it writes at a time. The bursts are even, and fit half of the free L1.
pub(crate) fn burst_for(context: &Context, items: u32, bytes: u64) -> u32 {
    let room = (context.free_l1() / 2 / bytes).clamp(1, items.into()) as u32;
    items.div_ceil(items.div_ceil(room))
}

/// The virtual channel of this core's writes.
#[device]
pub(crate) fn own_channel(noc: Noc1) -> u32 {
    noc.here().y % 2
}

/// Pushes `count` tiles, `block` under each barrier. `start` starts the reads for one of them.
#[device]
pub(crate) fn read_blocks<F: Format>(
    noc: Noc0,
    count: u32,
    block: u32,
    to: &mut Producer<F>,
    start: impl Fn(u32, &mut Back<F>),
) {
    for done in Span::new(0, count).step_by(block) {
        let len = block.min(count - done);
        let mut tiles = to.reserve(len);
        for i in 0..len {
            start(done + i, &mut tiles[i]);
        }
        noc.read_barrier();
        tiles.push();
    }
}

/// Pops `count` tiles, `block` at a time, and waits until they have landed. `start` starts the write of one of them.
#[device]
pub(crate) fn write_blocks<F: Format>(
    noc: Noc1,
    count: u32,
    block: u32,
    from: &mut Consumer<F>,
    start: impl Fn(u32, &Front<F>),
) {
    for done in Span::new(0, count).step_by(block) {
        let len = block.min(count - done);
        let tiles = from.wait(len);
        for i in 0..len {
            start(done + i, &tiles[i]);
        }
        noc.flush();
        tiles.pop();
    }
    noc.write_barrier();
}

/// Writes the next tiles of a buffer to a core's share of `y`.
#[device]
pub(crate) fn write_share<F: Format>(noc: Noc1, y: Output<F>, share: Share, burst: u32, from: &mut Consumer<F>) {
    let channel = noc.virtual_channel(own_channel(noc));
    write_blocks(noc, share.count, burst, from, |index, tile| channel.write(tile, y.page(share.item(index))));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_dealt_once() {
        for (cores, period) in [(1, 1), (5, 12), (64, 12), (110, 7)] {
            for items in (1..300).chain([1000, 4099]) {
                let shares = Share::deal(items, cores, period);
                assert!(shares.len() <= cores as usize && shares.iter().all(|share| share.count > 0));
                let of_share = |share: Share| (0..share.count).map(move |index| share.item(index));
                let mut dealt: Vec<_> = shares.into_iter().flat_map(of_share).collect();
                dealt.sort_unstable();
                assert!(dealt.into_iter().eq(0..items), "{items} on {cores}");
            }
        }
    }
}
