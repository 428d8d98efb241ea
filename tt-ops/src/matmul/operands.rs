//! From the options of a product to its launches.

use std::sync::Arc;

use tt_kernel::prelude::{Acc16, Acc32};
use tt_kernel::{Launch, PerCore, split};
use tt_runtime::__private::{Rates, predict_cycles};
use tt_runtime::{DataFormat, Placement, Result};

use super::Matmul;
use super::kernels::matmul::{self, groups_of, lane_of};
use super::parts::add_parts;
use crate::Tensor;
use crate::error::{bad_shape, word};
use crate::plan::{self, Plan, Problem, RankedPlan};
use crate::storage::{Tiles, optional_tiles};
use crate::summation::Summation;
use crate::tensor::check_arithmetic;
use crate::view::{View, Walk, batch_shape, broadcast, matrix_size};

/// A product whose shapes agree, with its operands in tiles.
pub(super) struct Operands<'a> {
    options: &'a Matmul<'a>,
    left: Tensor,
    right: Tensor,
    pub(super) bias: Option<Tensor>,
    transposed: bool,
    /// The result's, with at least two dimensions.
    pub(super) shape: Vec<usize>,
    batches: u32,
    /// How many matrices of the right operand lie side by side in one product.
    folded: u32,
    /// Each operand's matrix for each of the batch.
    matrices: [Walk; 2],
}

impl<'a> Operands<'a> {
    pub(super) fn new(options: &'a Matmul<'a>) -> Result<Self> {
        let Matmul { left, right, .. } = *options;
        left.check_rank("matmul", &["inner"])?;
        right.check_rank("matmul", &["inner"])?;
        check_arithmetic("matmul", options.format)?;
        let transposed = options.transposed || right.rank() == 1;
        let ([rows, inner], [first, second]) = (matrix_size(&left.shape), matrix_size(&right.shape));
        let (right_inner, columns) = if transposed { (second, first) } else { (first, second) };
        let wrong = |help: String| {
            let how = if options.transposed { "the transpose of " } else { "" };
            bad_shape(format!("cannot multiply {:?} by {how}{:?}", left.shape, right.shape), help)
        };
        if inner != right_inner {
            return wrong(format!("the inner dimensions, {inner} and {right_inner}, must be equal"));
        }
        let (left_batch, right_batch) = (batch_shape(&left.shape), batch_shape(&right.shape));
        let Some(batch) = broadcast(left_batch, right_batch) else {
            return wrong("each pair of leading dimensions must be equal or hold a 1".into());
        };
        // With one matrix on the right, the batch on the left is just more rows. With one on the left, that on the right
        // is more columns.
        let [folds, stacks] = [left_batch, right_batch].map(|batch| batch.iter().all(|&side| side == 1));
        let count = word(batch.iter().product())?;
        let walk = |own| if folds || stacks { View::of(&[]).walk() } else { View::repeating(own, &batch).walk() };
        Ok(Self {
            options,
            left: left.operand("matmul")?.addressable_if(inner % 32 != 0)?,
            right: right.operand("matmul")?,
            bias: options.bias.map(|bias| bias.per_column("matmul", "bias", columns)).transpose()?,
            transposed,
            shape: [&batch[..], &[rows, columns]].concat(),
            batches: if folds || stacks { 1 } else { count },
            folded: if folds { count } else { 1 },
            matrices: [walk(left_batch)?, walk(right_batch)?],
        })
    }

    pub(super) fn unwritten_result(&self) -> Result<Tiles> {
        let y = self.left.allocate_result(&self.shape, self.options.format)?;
        let Some(placement) = self.options.placement else { return Ok(y) };
        let format = y.format();
        drop(y);
        self.left.context.device().alloc_as(format, &self.shape, placement)
    }

    fn problem(&self, y: &Tiles) -> Result<Problem> {
        let (a, b, context) = (self.left.tiles()?, self.right.tiles()?, self.left.context());
        let chip = context.device().chip();
        Ok(Problem {
            batches: self.batches,
            size: [y.page_rows() / (self.batches * self.folded), a.page_columns(), y.page_columns() * self.folded],
            tensors: [a, b, y].map(|tiles| (tiles.format(), tiles.placement())),
            ragged: self.left.matrix()?.1 % 32,
            matrices: self.matrices,
            bias: self.bias.as_ref().map(|bias| (bias.format(), bias.placement())),
            activation: self.options.activation,
            transposed: self.transposed,
            summation: Summation::choose(context, self.options.fidelity, y.format(), self.options.summation),
            fidelity: self.options.fidelity,
            arch: chip.arch(),
            dram_banks: chip.dram_banks(),
            cores: chip.grid(),
            l1_budget: plan::l1_budget(context.free_l1()),
        })
    }

    pub(super) fn ranking(&self, y: &mut Tiles) -> Result<Arc<[RankedPlan]>> {
        let (context, problem) = (self.left.context(), self.problem(y)?);
        if let Some(ranking) = context.rankings().get(&problem) {
            return Ok(ranking);
        }
        let ranking: Arc<[_]> = plan::rank(&problem, |plan| self.predict(y, plan))?.into();
        context.rankings().insert(problem, Arc::clone(&ranking));
        Ok(ranking)
    }

    pub(super) fn predict(&self, y: &mut Tiles, plan: &Plan) -> Result<u64> {
        let device = self.left.context.device();
        let mut cycles = if plan.parts > 1 { Rates::of(device.chip().arch()).launch } else { 0 };
        self.launch(y, plan, |launch| {
            cycles += predict_cycles(device, &launch.step_limit(u64::MAX))?;
            Ok(())
        })?;
        Ok(cycles)
    }

    /// Hands `run` the launches that write `y` under `plan`.
    pub(super) fn launch(
        &self,
        y: &mut Tiles,
        plan: &Plan,
        mut run: impl FnMut(Launch<'_>) -> Result<()>,
    ) -> Result<()> {
        let problem = self.problem(y)?;
        problem.check(plan)?;
        if plan.parts == 1 {
            return run(self.multiply(y, &problem, plan)?);
        }
        let context = self.left.context();
        let shape = [&[plan.parts as usize], &self.shape[..]].concat();
        let mut parts: Tiles = context.device().alloc_as(DataFormat::F32, shape, Placement::L1)?;
        run(self.multiply(&mut parts, &problem, plan)?)?;
        let tiles = y.pages();
        let args = add_parts::Args {
            parts: parts.as_type()?,
            bias: optional_tiles(self.bias.as_ref())?,
            width: y.page_columns(),
            y,
            work: split(tiles),
            count: plan.parts,
            tiles,
            activation: self.options.activation,
        };
        run(args.on(context.cores_for(tiles)).refuse_non_finite(true))
    }

    fn multiply<'l>(&'l self, y: &'l mut Tiles, problem: &Problem, plan: &Plan) -> Result<Launch<'l>> {
        let ([_, down, across], grid, size) = (problem.lanes(plan), problem.rectangle(plan), problem.size);
        let (batches, sharing) = (problem.batches_by_core(plan), plan.sharing);
        let cores: Vec<_> = batches.iter().map(|(core, _)| *core).collect();
        let width = y.page_columns();
        let is_whole = plan.parts == 1;
        let args = matmul::Args {
            a: self.left.tiles()?,
            b: self.right.tiles()?,
            bias: optional_tiles(self.bias.as_ref().filter(|_| is_whole))?,
            y,
            batches: batches.into_iter().collect(),
            matrices: self.matrices,
            b_strides: if self.transposed { (1, size[1]) } else { (width, 1) },
            size: size.into(),
            width,
            folded: self.folded,
            part: (problem.part_depth(plan), problem.batches),
            block: plan.block.into(),
            sub_block: plan.sub_block.into(),
            run: problem.run(plan),
            backlog: problem.backlog(plan),
            lanes: (down, across),
            lane: PerCore::from_fn(move |core| lane_of(core, grid, (down, across))),
            groups: PerCore::from_fn(move |core| groups_of(core, grid, sharing.operands())),
            shares: sharing.operands(),
            activation: self.options.activation.filter(|_| is_whole),
        };
        let launch = match (problem.summation == Summation::Narrow, self.transposed) {
            (false, false) => args.on::<Acc32, false>(cores),
            (false, true) => args.on::<Acc32, true>(cores),
            (true, false) => args.on::<Acc16, false>(cores),
            (true, true) => args.on::<Acc16, true>(cores),
        };
        Ok(launch.fidelity(self.options.fidelity).refuse_non_finite(true))
    }
}
