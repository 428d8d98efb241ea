//! Operations that move elements without changing them.
//!
//! Each states a [`Route`]: which elements go where. If that keeps tiles whole, [`tiles`] copies them as they are.
//! Otherwise [`plan`] chooses one to three launches of the program that [`pass`] describes.

mod concat;
mod fill;
mod heads;
mod kernels;
mod pad;
mod pass;
mod plan;
mod program;
mod repeat;
mod route;
mod shape;
mod side;
mod slice;
mod tiles;

use tt_runtime::{DataFormat, Result};

pub use self::pad::Pad;
use self::pass::Chip;
use self::plan::Plan;
pub(crate) use self::route::Route;
use self::side::Side;
use crate::error::bad_shape;
use crate::storage::{Pages, is_block};
use crate::{Storage, Tensor};

/// A tensor, and where its elements go.
pub(crate) type Part<'a> = (&'a Tensor, Route);

/// How the parts get to one target.
enum Copies<'a> {
    Tiles(Vec<tiles::TileCopy<'a>>),
    Passes(Vec<(&'a Tensor, Plan)>),
}

impl<'a> Copies<'a> {
    fn plan(parts: &[Part<'a>], target: Side) -> Option<Self> {
        if let Some(copies) = parts.iter().map(|(x, route)| x.tile_copy(route, target)).collect() {
            return Some(Self::Tiles(copies));
        }
        let plan = |(x, route): &Part<'a>| {
            Some((*x, Plan::choose(&Chip::of(&x.context), route, Side::new(&x.shape, x.storage()), target)?))
        };
        parts.iter().map(plan).collect::<Option<_>>().map(Self::Passes)
    }

    fn run(&self, context: &crate::Context, name: &str, target: &mut Pages) -> Result<()> {
        match (self, target) {
            (Self::Tiles(copies), Pages::Tiles(y)) => tiles::copy_all(context, name, copies, y),
            (Self::Tiles(_), Pages::Rows(_)) => unreachable!("only a tiled target is planned in tiles"),
            (Self::Passes(plans), target) => plans.iter().try_for_each(|(x, plan)| {
                let mut source = (*x).clone();
                for stop in &plan.stops {
                    let mut pages = Pages::allocate(context.device(), &stop.shape, stop.storage)?;
                    stop.pass.run(context, name, &source.pages, &mut pages)?;
                    source = Tensor::new(context, pages);
                }
                plan.last.run(context, name, &source.pages, target)
            }),
        }
    }
}

/// Copies the parts into `target`, and leaves its other elements. All have one format, or else `bf16` or block formats.
///
/// A block format can be written only in whole tiles.
pub(crate) fn copy_into(name: &str, parts: &[Part<'_>], target: &mut Pages) -> Result<()> {
    let Some((first, _)) = parts.first() else { return Ok(()) };
    let Some(copies) = Copies::plan(parts, Side::new(target.shape(), target.storage())) else {
        let message =
            format!("`{name}` steps through more separate axes than the {} that a kernel takes", kernels::MAX_LOOPS);
        return bad_shape(message, "permute or broadcast a few axes at a time");
    };
    copies.run(&first.context, name, target)
}

impl Tensor {
    /// A tensor that the parts fill. There must be one, and their formats are as for [`copy_into`].
    ///
    /// It goes to DRAM if `storage` has no room.
    pub(crate) fn assemble(name: &str, parts: &[Part<'_>], shape: &[usize], storage: Storage) -> Result<Self> {
        let context = &parts[0].0.context;
        if shape.contains(&0) {
            return Self::empty(context, shape, storage);
        }
        Self::assemble_in(name, parts, shape, context.with_room(shape, storage))
    }

    fn assemble_in(name: &str, parts: &[Part<'_>], shape: &[usize], storage: Storage) -> Result<Self> {
        let context = &parts[0].0.context;
        let mut pages = Pages::allocate(context.device(), shape, storage)?;
        if !is_block(storage.format) {
            copy_into(name, parts, &mut pages)?;
        } else if let Some(copies) = Copies::plan(parts, Side::new(shape, storage)) {
            copies.run(context, name, &mut pages)?;
        } else {
            // The result's own pages are still allocated, so this tensor leaves room for them.
            let plain = context.with_room(shape, Storage { format: DataFormat::Bf16, ..storage });
            drop(pages);
            return Self::assemble_in(name, parts, shape, plain)?.to(storage);
        }
        Ok(Self::new(context, pages))
    }

    /// A copy in another layout or placement. Its format may differ if both are `bf16` or block formats.
    pub(crate) fn copy_to(&self, storage: Storage) -> Result<Self> {
        let name = if storage.layout == self.layout() { "to_placement" } else { "to_layout" };
        Self::assemble_in(name, &[(self, Route::whole(&self.shape))], &self.shape, storage)
    }

    /// A tensor of `shape` that `route` fills from this one.
    ///
    /// `regroups` says that elements of a block format would come to share an exponent with others than before. That
    /// would round them, so the result is then `bf16`.
    fn rearrange(&self, name: &str, route: Route, shape: &[usize], regroups: bool) -> Result<Self> {
        Self::assemble(name, &[(self, route)], shape, self.storage_after_moving(shape, regroups))
    }

    fn storage_after_moving(&self, shape: &[usize], regroups: bool) -> Storage {
        let format = if regroups && is_block(self.format()) { DataFormat::Bf16 } else { self.format() };
        Storage { format, ..self.storage_for(shape) }
    }
}
