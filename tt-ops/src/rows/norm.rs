//! Layer norm and RMS norm.

use tt_runtime::DataFormat::F32;
use tt_runtime::{Placement, Result};

use super::norm_kernels::row_norm;
use super::team::{Needs, Teams};
use crate::error::bad_shape;
use crate::reduce::Reduction;
use crate::storage::optional_tiles;
use crate::{Binary, Precision, Tensor, Unary};

impl Tensor {
    /// `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last axis.
    ///
    /// `weight` and `bias` hold one element for each column.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 5.0], [1, 2], DataFormat::Bf16)?;
    /// assert_eq!(x.layer_norm(None, None, 1e-12)?.to_vec::<f32>()?, [-1.0, 1.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn layer_norm(&self, weight: Option<&Self>, bias: Option<&Self>, epsilon: f32) -> Result<Self> {
        self.normalize(true, weight, bias, epsilon)
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight` along the last axis.
    pub fn rms_norm(&self, weight: Option<&Self>, epsilon: f32) -> Result<Self> {
        self.normalize(false, weight, None, epsilon)
    }

    fn normalize(&self, center: bool, weight: Option<&Self>, bias: Option<&Self>, epsilon: f32) -> Result<Self> {
        let name = if center { "layer_norm" } else { "rms_norm" };
        self.check_rank(name, &["features"])?;
        self.check_device(name, [("weight", weight), ("bias", bias)])?;
        let source = self.operand(name)?;
        let row = |tensor: &Self, role| tensor.per_column(name, role, self.width())?.addressable_if(true);
        let weight = weight.map(|weight| row(weight, "weight")).transpose()?;
        let bias = bias.map(|bias| row(bias, "bias")).transpose()?;
        if source.is_empty() {
            return Ok(source);
        }
        let bytes = weight.iter().chain(&bias).map(|operand| operand.format().tile_bytes()).sum();
        let needs = Needs {
            bytes,
            cycles: if center { 1300 } else { 750 },
            exchanges: 1 + u64::from(center),
            takes_stacks: false,
        };
        // One launch works on the matrix unit, which keeps 10 fraction bits.
        let guarded = self.context.precision() == Precision::Full;
        let needs_f32 = guarded && self.format() == F32;
        let Some(teams) = Teams::choose(&source, self.format(), needs)?.filter(|_| !needs_f32) else {
            return source.normalize_in_steps(center, (weight.as_ref(), bias.as_ref()), epsilon);
        };
        let (gamma, beta) = (optional_tiles(weight.as_ref())?, optional_tiles(bias.as_ref())?);
        source.result(&self.shape, self.format(), |y| {
            let args = row_norm::Args { x: source.tiles()?, gamma, beta, y, teams, center, epsilon, guarded };
            self.context.run_operation(name, args.on(teams.grid))
        })
    }

    /// The same from simpler operations in `f32` and in DRAM, which take rows of any length.
    fn normalize_in_steps(&self, center: bool, affine: (Option<&Self>, Option<&Self>), epsilon: f32) -> Result<Self> {
        let mean = |x: &Self| Reduction::Mean.of(x, &[-1], F32, Precision::Full);
        let mut x = self.to_placement(Placement::Dram)?.widened()?;
        // The second mean is the error of the first.
        for _ in 0..if center { 2 } else { 0 } {
            x = (&x - mean(&x)?)?;
        }
        let scale = mean(&x.square()?)?.unary_chain(&[Unary::Add(epsilon), Unary::Rsqrt])?;
        let steps = [(Binary::Mul, Some(&scale)), (Binary::Mul, affine.0), (Binary::Add, affine.1)];
        let mut steps = steps.into_iter().filter_map(|(function, operand)| Some((function, operand?))).peekable();
        while let Some((function, operand)) = steps.next() {
            x = x.binary_as(function, operand, if steps.peek().is_some() { F32 } else { self.format() })?;
        }
        x.placed_with_room(self.placement())
    }

    /// The tensor as one row of `width` floats, which the error calls the `role` of `operation`.
    pub(crate) fn per_column(&self, operation: &str, role: &str, width: usize) -> Result<Self> {
        if self.width() != width || self.shape.iter().product::<usize>() != width {
            return bad_shape(
                format!("the {role} of `{operation}` has shape {:?}, and the result has {width} columns", self.shape),
                format!("give it shape [{width}]"),
            );
        }
        self.operand(operation)?.reshape([width])
    }
}
