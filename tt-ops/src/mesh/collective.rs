//! The collectives, as passes of the two programs that gather and reduce.

use tt_runtime::{ChipCoord, Placement, Result};

use super::distribution::share;
use super::gather::{Sources, gather};
use super::lanes::{Collective, Pass};
use super::reduce::reduce;
use super::tensor::MeshTensor;
use crate::error::word;
use crate::storage::Tiles;
use crate::tensor::check_arithmetic;
use crate::view::in_tiles;
use crate::{Storage, Tensor};

impl MeshTensor {
    /// Gives every chip the tensors of its group, one after another along `axis`.
    ///
    /// It keeps every bit, and gives the format that [`Tensor::concat`] would.
    pub fn all_gather(&self, axis: isize, group: Collective) -> Result<Self> {
        let axis = self.first().axis("all_gather", axis)?;
        let passes = group.passes(self.mesh(), "all_gather")?;
        let gathered = passes.iter().rev().try_fold(self.tiled(false)?, |all, pass| all.gather_axis(axis, *pass))?;
        let storage = self.first().storage_for(gathered.first().shape());
        gathered.map(|part| part.to(Storage { format: part.format(), ..storage }))
    }

    /// Sums the tensors of a group, and leaves each chip its own part of `axis`.
    ///
    /// A partial sum is rounded at each hop: to `f32` if that is the format, and otherwise to `bf16`.
    pub fn reduce_scatter(&self, axis: isize, group: Collective) -> Result<Self> {
        let axis = self.first().axis("reduce_scatter", axis)?;
        check_arithmetic("reduce_scatter", self.first().format())?;
        let passes = group.passes(self.mesh(), "reduce_scatter")?;
        share(self.first().shape(), axis, passes.iter().map(|pass| pass.chips).product())?;
        passes.iter().try_fold(self.tiled(true)?, |all, pass| all.scatter_axis(axis, *pass))?.stored_like(self)
    }

    /// Gives every chip the sum of its group's tensors, rounded as by [`reduce_scatter`](Self::reduce_scatter). All
    /// get the same bits.
    pub fn all_reduce(&self, group: Collective) -> Result<Self> {
        check_arithmetic("all_reduce", self.first().format())?;
        self.tiled(true)?.sum_pages(&group.passes(self.mesh(), "all_reduce")?)?.stored_like(self)
    }

    /// Gives every chip the tensor of one chip of its group: `root` or, along one axis, the chip level with it.
    pub fn broadcast(&self, root: ChipCoord, group: Collective) -> Result<Self> {
        self.mesh().cluster().device(root)?;
        let copied = group.passes(self.mesh(), "broadcast")?.into_iter().try_fold(self.tiled(false)?, |all, pass| {
            let sources = Sources::Root(pass.axis.position(root));
            all.fill(all.first().shape(), |xs, ys| gather(pass, sources, xs, ys))
        });
        copied?.stored_like(self)
    }

    fn first(&self) -> &Tensor {
        &self.parts()[0]
    }

    /// The same values as interleaved tiles, in a format fit for partial sums if they are `summed`.
    fn tiled(&self, summed: bool) -> Result<Self> {
        self.map(|part| {
            let part = part.addressable_if(summed)?;
            part.to(part.storage_in(crate::Layout::Tile).interleaved())
        })
    }

    fn stored_like(&self, original: &Self) -> Result<Self> {
        let storage: Storage = original.first().storage_for(self.first().shape());
        self.map(|part| part.to(storage))
    }

    /// Tiles of this shape on each chip, which `launch` writes from those of this tensor.
    fn fill(&self, shape: &[usize], launch: impl FnOnce(&[&Tiles], &mut [Tiles]) -> Result<()>) -> Result<Self> {
        let (mesh, format) = (self.mesh(), self.first().format());
        let mut ys = mesh.cluster().alloc_as(format, shape, Placement::Dram)?;
        launch(&self.parts().iter().map(Tensor::tiles).collect::<Result<Vec<_>>>()?, &mut ys)?;
        let parts = mesh.contexts().iter().zip(ys).map(|(context, y)| Tensor::from_tiles(context, y));
        Self::from_parts(mesh, parts.collect())
    }

    fn gather_axis(&self, axis: usize, pass: Pass<'_>) -> Result<Self> {
        let (part, mut whole) = (self.first().shape(), self.first().shape().to_vec());
        whole[axis] *= pass.chips as usize;
        if let Some(run) = pages_from(part, axis)? {
            return self.fill(&whole, |xs, ys| gather(pass, Sources::Slices(run), xs, ys));
        }
        // Parts that end within a tile are stacked first, and each chip then closes the gaps.
        let stacked = self.map(|tensor| tensor.reshape([&[1, 1], part].concat()))?.gather_axis(0, pass)?;
        stacked.map(|stack| {
            let layers = (0..pass.chips as usize).map(|chip| stack.slice(0, chip..=chip)?.reshape(part));
            Tensor::concat(&layers.collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(), axis as isize)
        })
    }

    fn scatter_axis(&self, axis: usize, pass: Pass<'_>) -> Result<Self> {
        let mut part = self.first().shape().to_vec();
        part[axis] = share(&part, axis, pass.chips)?;
        if let Some(run) = pages_from(&part, axis)? {
            return self.fill(&part, |xs, ys| reduce(pass, run, xs, ys));
        }
        // Parts that end within a tile are cut from the whole sum.
        let mut starts = self.mesh().chips().map(|chip| pass.axis.position(chip) as usize * part[axis]);
        self.sum_pages(&[pass])?.map(|sum| {
            let start = starts.next().unwrap_or_default();
            sum.slice(axis as isize, start..start + part[axis])
        })
    }

    /// Scatters the sum as runs of pages, sums those along the other axes, and gathers them again.
    fn sum_pages(&self, passes: &[Pass<'_>]) -> Result<Self> {
        let Some((&pass, others)) = passes.split_first() else { return Ok(self.clone()) };
        let run = self.first().tiles()?.pages().div_ceil(pass.chips);
        let runs = self.fill(&[32 * run as usize, 32], |xs, ys| reduce(pass, run, xs, ys))?;
        runs.sum_pages(others)?.fill(self.first().shape(), |xs, ys| gather(pass, Sources::Slices(run), xs, ys))
    }
}

/// The pages that a tensor has for each index of the axes before `axis`, unless `axis` ends within a tile.
fn pages_from(shape: &[usize], axis: usize) -> Result<Option<u32>> {
    let is_whole = axis + 2 < shape.len() || shape[axis].is_multiple_of(32);
    is_whole.then(|| word(in_tiles(shape).iter().rev().take(shape.len() - axis).product())).transpose()
}
