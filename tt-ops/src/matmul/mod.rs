//! Matrix products, which plan their own mapping to cores.

mod kernels;
mod narrow;
mod operands;
mod parts;

use tt_kernel::Fidelity;
use tt_runtime::{DataFormat, Placement, Result};

use self::operands::Operands;
use crate::plan::{Plan, RankedPlan};
use crate::summation::Summation;
use crate::{Activation, Layout, Tensor, Unary};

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
    placement: Option<Placement>,
    summation: Option<Summation>,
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
            placement: None,
            summation: None,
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

    /// Sets where the result goes. If it is sharded as the left operand is, by height, each core can multiply the rows
    /// that it holds and keep what it makes of them.
    pub fn placement(self, placement: impl Into<Placement>) -> Self {
        Self { placement: Some(placement.into()), ..self }
    }

    /// Sums 64 to 256 terms at a time in a 16-bit DST, and only those sums in `f32`. That is the fastest way, and never
    /// meets Wormhole's fault, but it adds an error of nearly 1% of a typical element.
    ///
    /// It is the default at `LoFi` on Wormhole, and does nothing if the result is `f32`.
    pub fn sum_in_bf16(self) -> Self {
        Self { summation: Some(Summation::Narrow), ..self }
    }

    /// Lets sums run on in DST on Wormhole, as they always do on Blackhole. That is faster, but the chip's fault then
    /// strikes about one element in ten million, and the run fails.
    ///
    /// The fault needs a finely rounded sum that cancels almost to zero. By default each tile product therefore starts
    /// afresh, and the packer adds them up. That leaves only sums that cancel so within 32 terms.
    pub fn sum_in_dst(self) -> Self {
        Self { summation: Some(Summation::Wide), ..self }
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
        self.left.check_device("matmul", [("right operand", Some(self.right)), ("bias", self.bias)])?;
        let operands = Operands::new(self)?;
        if self.left.is_empty() || self.right.is_empty() {
            return self.run_empty(&operands.shape);
        }
        if let Some(result) = self.run_narrow()? {
            return Ok(result);
        }
        if self.split_signs {
            return self.run_by_signs(operands.bias.as_ref());
        }
        let mut y = operands.unwritten_result()?;
        let plan = self.plan.map_or_else(|| operands.ranking(&mut y).map(|ranking| ranking[0].plan), Ok)?;
        operands.launch(&mut y, &plan, |launch| self.left.context.run_operation("matmul", launch))?;
        let result = Tensor::from_tiles(&self.left.context, y).to_format(self.format)?;
        let result = result.reshape(self.without_vector_axes(&operands.shape))?;
        if self.placement.is_none() && self.left.rank() == 1 && result.shape == self.left.shape {
            return result.placed_with_room(self.left.storage_in(Layout::Tile).placement);
        }
        Ok(result)
    }

    /// The dimension that a vector was given goes again.
    fn without_vector_axes(&self, shape: &[usize]) -> Vec<usize> {
        let mut shape = shape.to_vec();
        if self.left.rank() == 1 {
            shape.remove(shape.len() - 2);
        }
        if self.right.rank() == 1 {
            shape.pop();
        }
        shape
    }

    /// The result, of `shape`, if an operand has no elements.
    fn run_empty(&self, shape: &[usize]) -> Result<Tensor> {
        if shape.contains(&0) {
            let storage = crate::Storage::new(self.format).placed(self.left.placement());
            return Tensor::empty(&self.left.context, &self.without_vector_axes(shape), storage);
        }
        // A sum of no terms is that of one zero.
        let with_one_term = |x: &Tensor| {
            let shape: Vec<_> = x.shape.iter().map(|&side| side.max(1)).collect();
            Tensor::zeros(&x.context, shape, x.storage())
        };
        Matmul { left: &with_one_term(self.left)?, right: &with_one_term(self.right)?, ..*self }.run()
    }

    fn run_by_signs(&self, bias: Option<&Tensor>) -> Result<Tensor> {
        let parts = |x: &Tensor| -> Result<_> { Ok([x.relu()?, x.unary_chain(&[Unary::Negative, Unary::Relu])?]) };
        let [left_up, left_down] = parts(self.left)?;
        let [right_up, right_down] = parts(self.right)?;
        // A sub-block for a 16-bit DST would not fit the 32-bit one.
        let plan = self.plan.map(|plan| match plan.sub_block {
            [rows, columns] if rows.saturating_mul(columns) > Summation::Wide.slots() => plan.with_sub_block([2, 2]),
            _ => plan,
        });
        let bare = Self { bias: None, activation: None, split_signs: false, placement: None, plan, ..*self };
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
        let result = result.to_format(self.format)?;
        result.to_placement(self.placement.unwrap_or(result.placement()))
    }

    /// The plans that were considered: those that were simulated, fastest first, and then the rest by their estimates.
    ///
    /// It is never empty, and fails as [`run`](Self::run) does.
    pub fn ranking(&self) -> Result<Vec<RankedPlan>> {
        let operands = Operands::new(self)?;
        Ok(operands.ranking(&mut operands.unwritten_result()?)?.to_vec())
    }

    /// The cycles that a run under `plan` takes. It simulates the kernels without their arithmetic, and fails as
    /// that run would. For a plan in parts, it includes the gap between the two launches.
    pub fn predict(&self, plan: Plan) -> Result<u64> {
        let operands = Operands::new(self)?;
        operands.predict(&mut operands.unwritten_result()?, &plan)
    }
}
