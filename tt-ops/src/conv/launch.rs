//! From a convolution whose shapes agree to its launch.

use tt_kernel::prelude::{Acc16, Acc32, Bf16, F32};
use tt_kernel::{Cores, Fidelity, PerCore};
use tt_runtime::{Any, DataFormat, Placement, Result, Row, ShardScheme, TensorArg};

use super::filters::{Filters, PatchFilters};
use super::kernels::convolution;
use super::rounds::{group_of, seat_of};
use super::tiling::{Job, Memory, Tiling};
use crate::error::word;
use crate::plan::costs::Costs;
use crate::storage::{Rows, optional_tiles};
use crate::summation::Summation;
use crate::window::Axis;
use crate::{Activation, Tensor};

pub(super) struct Convolution<'a> {
    pub(super) name: &'static str,
    pub(super) filters: &'a Filters,
    /// The images and the residual are in whole rows.
    pub(super) source: Tensor,
    pub(super) residual: Option<Tensor>,
    pub(super) bias: Option<Tensor>,
    pub(super) axes: [Axis; 2],
    pub(super) activation: Option<Activation>,
    pub(super) fidelity: Fidelity,
    pub(super) summation: Option<Summation>,
}

impl<'a> Convolution<'a> {
    /// Runs the first of the two convolutions that `filters` stand for, and gives the second.
    pub(super) fn on_joined_pixels(self, filters: &'a PatchFilters) -> Result<Self> {
        let ([down, across], context) = (self.axes, self.source.context());
        let [batch, height, _, channels] = self.source.image_shape(self.name)?;
        let shape = [batch, height, across.outputs as usize, across.taps as usize * channels];
        let bytes = shape.iter().product::<usize>() as u64 * u64::from(self.source.format().tile_bytes()) / 1024;
        let is_small = bytes / u64::from(context.device().grid().len()) < context.free_l1() / 8;
        let placement = if is_small { Placement::L1 } else { Placement::Dram };
        let mut joined: Rows = context.device().alloc_as(self.source.format(), shape, placement)?;
        let joining = Self {
            filters: &filters.joining,
            source: self.source.clone(),
            axes: [Axis::identity(down.len), across],
            bias: None,
            residual: None,
            activation: None,
            fidelity: Fidelity::HiFi4,
            // Each sum has one term, so every way is exact, and the fastest is chosen.
            summation: Some(Summation::Narrow),
            ..self
        };
        joining.run(&mut joined)?;
        let source = Tensor::from_rows(context, joined);
        Ok(Self { filters: &filters.joined, source, axes: [down, Axis::identity(across.outputs)], ..self })
    }

    pub(super) fn run(&self, y: &mut Rows) -> Result<()> {
        let job = self.job(y)?;
        let tiling = job.best_tiling(self.name)?;
        if tiling.part_count() == 1 {
            return self.launch(&job, tiling, self.activation, y);
        }
        let context = self.source.context();
        let shape = [1, tiling.part_count() as usize, job.pixels as usize, y.shape()[3]];
        let mut parts: Rows = context.device().alloc_as(DataFormat::F32, shape, Placement::L1)?;
        self.launch(&job, tiling, None, &mut parts)?;
        Tensor::from_rows(context, parts).add_lines(self.name, self.activation, y)
    }

    fn launch(&self, job: &Job, tiling: Tiling, activation: Option<Activation>, y: &mut Rows) -> Result<()> {
        let (filters, context) = (self.filters, self.source.context());
        let (team, teams) = (tiling.team, job.teams(&tiling));
        let grid = Cores::grid(team.0 * teams.0, team.1 * teams.1);
        let residual = self.residual.as_ref().map(Tensor::rows).transpose()?;
        let depth = tiling.depth();
        let run = job.run(&tiling);
        let args = convolution::Args {
            x: self.source.rows()?,
            w: filters.matrices.tiles()?,
            bias: optional_tiles(self.bias.as_ref())?,
            residual: residual.map(|rows| rows as &dyn TensorArg<Row<Any>>),
            y,
            down: job.axes[0],
            across: job.axes[1],
            pixels: job.pixels,
            bundles: filters.bundles,
            pitch: filters.pitch,
            columns: filters.columns,
            block: (tiling.strips, depth, tiling.columns),
            chunk: tiling.chunk,
            steps: job.steps(&tiling),
            run,
            ends_apart: job.summation == Summation::Narrow && (job.steps(&tiling) != (1, 1) || run < depth),
            stage_len: job.stage_len(&tiling),
            strips_ahead: job.strips_ahead(&tiling),
            activation,
            parts: tiling.parts,
            team,
            seat: PerCore::from_fn(move |core| seat_of(core, grid, team)),
            group: PerCore::from_fn(move |core| group_of(core, grid, team)),
        };
        // Beside an `f32` tile, a 32-bit sum keeps 10 fraction bits when the residual is added.
        let launch =
            if job.summation == Summation::Narrow { args.on::<Acc16, Bf16>(grid) } else { args.on::<Acc32, F32>(grid) };
        context.run_operation(self.name, launch.fidelity(self.fidelity).refuse_non_finite(true))
    }

    fn job(&self, y: &Rows) -> Result<Job> {
        let context = self.source.context();
        let chip = context.device().chip();
        let memory = |placement: Placement| match placement {
            Placement::Sharded(sharding) if sharding.scheme == ShardScheme::Height && sharding.cores == chip.grid() => {
                Memory::OwnShard
            }
            _ if placement.is_in_dram() => Memory::Dram,
            _ => Memory::L1,
        };
        // Windows of one pixel need not know where a line ends.
        let is_pointwise = self.axes.iter().all(|axis| *axis == Axis::identity(axis.len));
        Ok(Job {
            axes: if is_pointwise { [Axis::identity(1), Axis::identity(y.pages())] } else { self.axes },
            pixels: y.pages(),
            outputs: word(y.shape()[3])?,
            channels: word(self.source.width())?,
            bundles: self.filters.bundles,
            pitch: self.filters.pitch,
            taps: self.filters.taps,
            columns: self.filters.columns,
            image_format: y.format(),
            weight_format: self.filters.matrices.format(),
            bias_format: self.bias.as_ref().map(Tensor::format),
            source: memory(self.source.placement()),
            result: memory(y.placement()),
            residual: self.residual.as_ref().map(|residual| (residual.format(), memory(residual.placement()))),
            summation: Summation::choose(context, self.fidelity, y.format(), self.summation),
            fidelity: self.fidelity,
            costs: Costs::new(chip.arch(), chip.dram_banks(), self.fidelity),
            cores: chip.grid(),
            free_l1: context.free_l1(),
        })
    }
}
