//! Matrix products, which plan their own mapping to cores.

mod kernels;
mod narrow;

use std::sync::Arc;

use tt_kernel::{Fidelity, Launch, PerCore};
use tt_runtime::__private::predict_cycles;
use tt_runtime::{DataFormat, Result};

pub(crate) use self::kernels::matmul::rounds;
use self::kernels::matmul::{self, groups_of, lane_of};
use crate::error::{bad_shape, word};
use crate::plan::{self, Plan, Problem, RankedPlan};
use crate::storage::{Tiles, optional_tiles};
use crate::tensor::check_arithmetic;
use crate::view::{View, Walk, batch_shape, broadcast, matrix_size};
use crate::{Activation, Tensor, Unary};

impl Tensor {
    /// The matrix product, as NumPy's `matmul`: leading dimensions broadcast. [`Matmul`] has the options.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        Matmul::new(self, other).run()
    }

    /// `activation(x * weight^T + bias)` in one launch, with PyTorch's `[outputs, features]` weights.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>, activation: Option<Activation>) -> Result<Self> {
        Matmul { bias, activation, ..Matmul::new(self, weight).transposed() }.run()
    }
}

/// A matrix product with its options.
///
/// The first time that a context meets a shape, it lists the [`Plan`]s that fit L1, ranks them by predicted time and
/// keeps the ranking. [`ranking`](Self::ranking) shows it, and [`plan`](Self::plan) overrides it. Without a plan, a
/// product of up to eight rows is a [`Linear`](crate::Linear).
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, Fidelity, Matmul, Plan, Sharing, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let a = Tensor::from_slice(&context, &[0.5; 64 * 96], [64, 96], Bf16)?;
/// let b = Tensor::from_slice(&context, &[2.0; 96 * 64], [96, 64], Bf16)?;
/// let product = Matmul::new(&a, &b).fidelity(Fidelity::HiFi2);
/// let best = product.ranking()?[0];
///
/// let one_core = Plan::new(Sharing::None, [1, 1]);
/// assert!(product.predict(one_core)? > best.cycles);
/// assert_eq!(product.plan(one_core).run()?.to_vec::<f32>()?, [96.0; 64 * 64]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a matmul does nothing until it is run"]
pub struct Matmul<'a> {
    left: &'a Tensor,
    right: &'a Tensor,
    transposed: bool,
    bias: Option<&'a Tensor>,
    activation: Option<Activation>,
    fidelity: Fidelity,
    format: DataFormat,
    sum_in_dst: bool,
    split_signs: bool,
    plan: Option<Plan>,
}

impl<'a> Matmul<'a> {
    /// The product of `[.., rows, inner]` and `[.., inner, columns]`. A vector is one row on the left, and one column
    /// on the right.
    pub fn new(left: &'a Tensor, right: &'a Tensor) -> Self {
        let (fidelity, format) = (Fidelity::default(), left.format());
        Self {
            left,
            right,
            transposed: false,
            bias: None,
            activation: None,
            fidelity,
            format,
            sum_in_dst: false,
            split_signs: false,
            plan: None,
        }
    }

    /// Takes the right operand as `[.., columns, inner]`, at no cost.
    pub fn transposed(self) -> Self {
        Self { transposed: true, ..self }
    }

    /// Adds one number to each column.
    pub fn bias(self, bias: &'a Tensor) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Applies a function to the result, after the bias.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation: Some(activation), ..self }
    }

    /// Sets the fidelity of the products. The default is `HiFi4`.
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }

    /// Sets the format of the result. The default is that of the left operand.
    pub fn format(self, format: DataFormat) -> Self {
        Self { format, ..self }
    }

    /// Lets sums run on in DST on Wormhole, as they always do on Blackhole. That is faster, but the chip's fault then
    /// strikes about one element in ten million, and the run fails.
    ///
    /// The fault needs a finely rounded sum that cancels almost to zero. By default each tile product therefore starts
    /// afresh, and the packer adds them up. That leaves only sums that cancel so within 32 terms.
    pub fn sum_in_dst(self) -> Self {
        Self { sum_in_dst: true, ..self }
    }

    /// Multiplies the positive and the negative parts of the operands apart, which takes four products. None of their
    /// sums can cancel, so Wormhole's fault never strikes.
    ///
    /// It is for operands whose neighbouring elements differ by many powers of two, such as the result of a softmax.
    /// [`ranking`](Self::ranking) and [`predict`](Self::predict) still speak of one plain product.
    pub fn split_signs(self) -> Self {
        Self { split_signs: true, ..self }
    }

    /// Fixes the plan.
    pub fn plan(self, plan: Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }

    /// The result.
    ///
    /// # Errors
    ///
    /// If the shapes do not agree, if a fixed plan does not suit the chip or the product, or if no plan fits L1.
    /// Also if the matrix unit meets an infinity or NaN, which it cannot carry, or if Wormhole's fault strikes.
    pub fn run(&self) -> Result<Tensor> {
        let operands = Operands::new(self)?;
        if let Some(result) = self.run_narrow()? {
            return Ok(result);
        }
        if self.split_signs {
            return self.run_by_signs(operands.bias.as_ref());
        }
        let result = operands.left.result(&operands.shape, self.format, |y| {
            let plan = self.plan.map_or_else(|| operands.ranking(y).map(|ranking| ranking[0].plan), Ok)?;
            self.left.context.run_operation("matmul", operands.launch(y, &plan)?)
        })?;
        // The dimension that a vector was given goes again.
        let mut shape = operands.shape.clone();
        if self.left.rank() == 1 {
            shape.remove(shape.len() - 2);
        }
        if self.right.rank() == 1 {
            shape.pop();
        }
        result.reshape(shape)
    }

    fn run_by_signs(&self, bias: Option<&Tensor>) -> Result<Tensor> {
        let parts = |x: &Tensor| -> Result<_> { Ok([x.relu()?, x.unary_chain(&[Unary::Negative, Unary::Relu])?]) };
        let [left_up, left_down] = parts(self.left)?;
        let [right_up, right_down] = parts(self.right)?;
        let bare = Self { bias: None, activation: None, split_signs: false, ..*self };
        let plain = bare.format(DataFormat::F32).sum_in_dst();
        let product = |left, right| Matmul { left, right, ..plain }.run();

        let up = (product(&left_up, &right_up)? + product(&left_down, &right_down)?)?;
        let down = (product(&left_up, &right_down)? + product(&left_down, &right_up)?)?;
        let mut result = (up - down)?;
        if let Some(bias) = bias {
            // A vector on the right leaves no column to add it to.
            result = (result + if self.right.rank() == 1 { bias.reshape([0; 0])? } else { bias.clone() })?;
        }
        if let Some(activation) = self.activation {
            result = result.unary_chain(&[activation.as_unary()])?;
        }
        result.to_format(self.format)
    }

    /// The plans that were considered: those that were simulated, fastest first, and then the rest by their estimates.
    ///
    /// It is never empty, and fails as [`run`](Self::run) does.
    pub fn ranking(&self) -> Result<Vec<RankedPlan>> {
        let operands = Operands::new(self)?;
        Ok(operands.ranking(&mut operands.unwritten_result()?)?.to_vec())
    }

    /// The cycles that a run under `plan` takes. It simulates the kernels without their arithmetic, and fails as
    /// that run would.
    pub fn predict(&self, plan: Plan) -> Result<u64> {
        let operands = Operands::new(self)?;
        operands.predict(&mut operands.unwritten_result()?, &plan)
    }
}

/// A product whose shapes agree, with its operands in tiles.
struct Operands<'a> {
    options: &'a Matmul<'a>,
    left: Tensor,
    right: Tensor,
    bias: Option<Tensor>,
    transposed: bool,
    /// The result's, with at least two dimensions.
    shape: Vec<usize>,
    batches: u32,
    /// Each operand's matrix for each of the batch.
    matrices: [Walk; 2],
}

impl<'a> Operands<'a> {
    fn new(options: &'a Matmul<'a>) -> Result<Self> {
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
        // With one matrix on the right, the batch on the left is just more rows.
        let stacked = right_batch.iter().all(|&side| side == 1);
        let walk = |own| if stacked { View::of(&[]).walk() } else { View::repeating(own, &batch).walk() };
        Ok(Self {
            options,
            left: left.operand("matmul")?.addressable_if(inner % 32 != 0)?,
            right: right.operand("matmul")?,
            bias: options.bias.map(|bias| bias.per_column("matmul", "bias", columns)).transpose()?,
            transposed,
            shape: [&batch[..], &[rows, columns]].concat(),
            batches: if stacked { 1 } else { word(batch.iter().product())? },
            matrices: [walk(left_batch)?, walk(right_batch)?],
        })
    }

    fn unwritten_result(&self) -> Result<Tiles> {
        self.left.allocate_result(&self.shape, self.options.format)
    }

    fn problem(&self, y: &Tiles) -> Result<Problem> {
        let (a, b, context) = (self.left.tiles()?, self.right.tiles()?, self.left.context());
        let chip = context.device().chip();
        Ok(Problem {
            batches: self.batches,
            size: [y.page_rows() / self.batches, a.page_columns(), y.page_columns()],
            tensors: [a, b, y].map(|tiles| (tiles.format(), tiles.placement())),
            ragged: self.left.matrix()?.1 % 32,
            matrices: self.matrices,
            bias: self.bias.as_ref().map(|bias| (bias.format(), bias.placement())),
            activation: self.options.activation,
            transposed: self.transposed,
            stepwise: context.long_sums_are_faulty() && !self.options.sum_in_dst,
            fidelity: self.options.fidelity,
            arch: chip.arch(),
            dram_banks: chip.dram_banks(),
            cores: chip.grid(),
            l1_budget: plan::l1_budget(context.free_l1()),
        })
    }

    fn ranking(&self, y: &mut Tiles) -> Result<Arc<[RankedPlan]>> {
        let (context, problem) = (self.left.context(), self.problem(y)?);
        if let Some(ranking) = context.rankings().get(&problem) {
            return Ok(ranking);
        }
        let ranking: Arc<[_]> = plan::rank(&problem, |plan| self.predict(y, plan))?.into();
        context.rankings().insert(problem, Arc::clone(&ranking));
        Ok(ranking)
    }

    fn predict(&self, y: &mut Tiles, plan: &Plan) -> Result<u64> {
        predict_cycles(self.left.context.device(), &self.launch(y, plan)?.step_limit(u64::MAX))
    }

    fn launch<'l>(&'l self, y: &'l mut Tiles, plan: &Plan) -> Result<Launch<'l>> {
        let problem = self.problem(y)?;
        problem.check(plan)?;
        let ([_, down, across], grid, size) = (problem.lanes(plan), problem.rectangle(plan), problem.size);
        let (batches, sharing) = (problem.batches_by_core(plan), plan.sharing);
        let cores: Vec<_> = batches.iter().map(|(core, _)| *core).collect();
        let args = matmul::Args {
            a: self.left.tiles()?,
            b: self.right.tiles()?,
            bias: optional_tiles(self.bias.as_ref())?,
            y,
            batches: batches.into_iter().collect(),
            matrices: self.matrices,
            b_strides: if self.transposed { (1, size[1]) } else { (size[2], 1) },
            size: size.into(),
            block: plan.block.into(),
            sub_block: plan.sub_block.into(),
            lanes: (down, across),
            lane: PerCore::from_fn(move |core| lane_of(core, grid, (down, across))),
            groups: PerCore::from_fn(move |core| groups_of(core, grid, sharing.operands())),
            shares: sharing.operands(),
            stepwise: problem.stepwise,
            activation: self.options.activation,
        };
        let launch = if self.transposed { args.on::<true>(cores) } else { args.on::<false>(cores) };
        Ok(launch.fidelity(self.options.fidelity).refuse_non_finite(true))
    }
}
