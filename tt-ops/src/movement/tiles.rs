//! Copying whole tiles as they are, from one tensor or several.

use tt_kernel::TensorArg;
use tt_runtime::{Any, Result};

use super::route::Route;
use super::side::Direction::{Across, Down};
use super::side::{Path, Side};
use crate::share::{Assignment, Pace, Share, bank_period};
use crate::storage::{Tiles, is_block};
use crate::view::View;
use crate::{Context, Tensor};

/// The most tensors that one launch reads.
const MAX_SOURCES: usize = 4;

/// Tiles of a tensor, and the tiles of the target that they go to.
pub(super) struct TileCopy<'a> {
    source: &'a Tiles,
    from: View,
    to: View,
}

impl Tensor {
    /// The same copy in whole tiles, if no element changes its place within one.
    pub(super) fn tile_copy(&self, route: &Route, target: Side) -> Option<TileCopy<'_>> {
        let source = Side::new(&self.shape, self.storage());
        let route = route.between(&source, &target);
        let (from, to) = (Path::in_source(&route, source), Path::in_target(&route, target));
        let (rows, columns) = (to.unit_axis(Down), to.unit_axis(Across));
        // What is cut off becomes padding, which in a block format must not share exponents with the rest.
        let is_clean = !is_block(self.format()) || from.ends_on(Across, columns, 16);
        if self.format() != target.storage.format || !to.fills_tiles(rows, columns) || !is_clean {
            return None;
        }
        Some(TileCopy { source: self.tiles().ok()?, from: from.tiles(rows, columns)?, to: to.tiles(rows, columns)? })
    }
}

pub(super) fn copy_all(context: &Context, name: &str, copies: &[TileCopy<'_>], y: &mut Tiles) -> Result<()> {
    for copies in copies.chunks(MAX_SOURCES.min(context.device().grid().len() as usize)) {
        launch(context, name, copies, y)?;
    }
    Ok(())
}

/// The last of `copies` stands in for any that are missing, and no core takes those.
fn launch(context: &Context, name: &str, copies: &[TileCopy<'_>], y: &mut Tiles) -> Result<()> {
    let work = assign(context, copies, y)?;
    let most = work.0.iter().map(|(_, (_, share))| share.count).max().expect("a launch has a core");
    let pace = Pace::steady(context, most, y.page_bytes()).in_turns(context, copies[0].source.placement(), y, most);
    let copy = |index: usize| &copies[index.min(copies.len() - 1)];
    let mut from = [copies[0].from.walk()?; MAX_SOURCES];
    let mut to = [copies[0].to.walk()?; MAX_SOURCES];
    for index in 1..MAX_SOURCES {
        from[index] = copy(index).from.walk()?;
        to[index] = copy(index).to.walk()?;
    }
    let x = std::array::from_fn(|index| copy(index).source as &dyn TensorArg<Any>);
    let source = work.per_core(|(source, _)| *source);
    let args = copy::Args { x, y, source, share: work.per_core(|(_, share)| *share), pace, from, to };
    context.run_operation(name, args.on(work.cores()))
}

/// Gives each core one of the copies, by its number, and a share of its tiles.
fn assign(context: &Context, copies: &[TileCopy<'_>], y: &Tiles) -> Result<Assignment<(u32, Share)>> {
    let counts = copies.iter().map(|copy| copy.to.count()).collect::<Result<Vec<_>>>()?;
    let is_whole_shards = |tiles: &&Tiles| counts == [tiles.pages()] && tiles.shard_map().is_some();
    if let Some(sharded) = [y, copies[0].source].into_iter().find(is_whole_shards) {
        let shares = Assignment::of_pages(context, sharded, 1).0;
        return Ok(Assignment(shares.into_iter().map(|(core, share)| (core, (0, share))).collect()));
    }
    // Each copy gets one core, and the other cores go by the number of tiles.
    let spare = u64::from(context.device().grid().len()) - copies.len() as u64;
    let total: u64 = counts.iter().map(|&count| u64::from(count)).sum();
    let mut work = Vec::new();
    for (source, count) in (0..).zip(counts) {
        let cores = 1 + (spare * u64::from(count) / total) as u32;
        work.extend(Share::deal(count, cores, bank_period(context, y)).into_iter().map(|share| (source, share)));
    }
    let targets = copies.iter().map(|copy| copy.to.walk()).collect::<Result<Vec<_>>>()?;
    Ok(Assignment::near_banks(context, work, y, |(source, share)| targets[*source as usize].position(share.first)))
}

#[tt_kernel::program(buffers(tiles = pace.depth()))]
#[requires(pace.is_valid())]
mod copy {
    use tt_kernel::prelude::*;

    use super::MAX_SOURCES;
    use crate::share::{Pace, Share, own_channel, read_blocks, write_blocks};
    use crate::view::Walk;

    #[reader]
    fn read<F: Format>(
        noc: Noc0,
        x: [Input<F>; MAX_SOURCES],
        from: [Walk; MAX_SOURCES],
        #[per_core] source: u32,
        #[per_core] share: Share,
        pace: Pace,
        mut tiles: Producer<F>,
    ) {
        let (x, from) = (x[source as usize], &from[source as usize]);
        read_blocks(noc, share.count, pace.block, &mut tiles, |index, tile| {
            noc.read(x.page(from.position(share.item(index))), tile);
        });
    }

    #[writer]
    fn write<F: Format>(
        noc: Noc1,
        y: InOut<F>,
        to: [Walk; MAX_SOURCES],
        #[per_core] source: u32,
        #[per_core] share: Share,
        pace: Pace,
        mut tiles: Consumer<F>,
    ) {
        let to = &to[source as usize];
        let channel = noc.virtual_channel(own_channel(noc));
        write_blocks(noc, share.count, pace.block * pace.burst, &mut tiles, |index, tile| {
            channel.write(tile, y.page(to.position(share.item(index))));
        });
    }
}
