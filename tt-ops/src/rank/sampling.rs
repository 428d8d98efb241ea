//! Drawing tokens from logits.
//!
//! The greatest of the logits plus Gumbel noise is a draw from their softmax, so no sum has to be searched.

use tt_kernel::split;
use tt_runtime::DataFormat::F32;
use tt_runtime::{Code, Result};

use super::{Candidates, MAX_K, Order};
use crate::error::{bad_shape, error};
use crate::view::{View, in_tiles};
use crate::{Binary, Tensor};

/// How [`Tensor::sample`] draws. The options apply in the order of Hugging Face's `generate`: the temperature, then
/// `top_k`, then `top_p`.
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, Sampling, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let logits = Tensor::from_slice(&context, &[0.0, 5.0, 0.0, 5.0], [4], Bf16)?;
/// let token = logits.sample(Sampling::new(7).temperature(0.8).top_k(2))?.to_vec::<u32>()?[0];
/// assert!(token == 1 || token == 3);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "the options do nothing until `sample` is given them"]
pub struct Sampling {
    seed: u32,
    temperature: f32,
    top_k: Option<usize>,
    top_p: f32,
}

impl Sampling {
    /// A draw from the softmax of the logits. One `seed` always gives the same, so take another for each token.
    pub fn new(seed: u32) -> Self {
        Self { seed, temperature: 1.0, top_k: None, top_p: 1.0 }
    }

    /// Divides the logits by a number. With 0, the greatest is taken.
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, ..self }
    }

    /// Draws only from the `k` greatest, or from all if there are no more.
    pub fn top_k(self, k: usize) -> Self {
        Self { top_k: Some(k), ..self }
    }

    /// Draws only from the fewest of the greatest whose probabilities add up to `p`. It takes at most 4,096 logits, so
    /// give a [`top_k`](Self::top_k) too if there are more.
    pub fn top_p(self, p: f32) -> Self {
        Self { top_p: p, ..self }
    }

    fn check(&self) -> Result<()> {
        let Self { temperature, top_p, .. } = *self;
        if !(temperature >= 0.0 && temperature.is_finite()) {
            return Err(error(Code::Shape, format!("the temperature is {temperature}"), "choose 0 or more"));
        }
        if !(top_p > 0.0 && top_p <= 1.0) {
            return Err(error(Code::Shape, format!("`top_p` is {top_p}"), "choose more than 0, and at most 1"));
        }
        if self.top_k == Some(0) {
            return Err(error(Code::Shape, "`top_k` is 0", "choose 1 or more"));
        }
        Ok(())
    }
}

impl Tensor {
    /// Draws one index from each row of logits. The result is `[.., 1]`, as from [`argmax`](Self::argmax).
    pub fn sample(&self, how: Sampling) -> Result<Self> {
        how.check()?;
        self.check_rank("sample", &["logits"])?;
        let logits = self.operand("sample")?;
        if !how.temperature.recip().is_finite() || logits.is_empty() {
            return logits.argmax(-1);
        }
        let k = how.top_k.map_or(self.width(), |k| k.min(self.width()));
        let (candidates, origins) = if k < self.width() || how.top_p < 1.0 {
            if k > MAX_K {
                let message = format!("`sample` would have to sort {k} logits, and sorts at most {MAX_K}");
                return bad_shape(message, "give a smaller `top_k`");
            }
            logits.top_k(k, -1).map(|(values, indices)| (values, Some(indices)))?
        } else {
            (logits, None)
        };
        // With the greatest at 0, no temperature can make a logit overflow upward.
        let shifted = candidates.binary_as(Binary::Sub, &candidates.max([-1])?, F32)?;
        // A denormal factor would count as 0, and make a NaN of minus infinity, which would win.
        let mut scaled = (shifted * how.temperature.recip().max(f32::MIN_POSITIVE))?;
        if how.top_p < 1.0 {
            let shares = scaled.softmax(-1)?;
            let before = (shares.cumsum(-1)? - shares)?;
            let limit = Self::from_slice(&self.context, &[how.top_p], [1], F32)?;
            scaled = (scaled + before.binary(Binary::Lt, &limit)?.log()?)?;
        }
        let noisy = scaled.result(scaled.shape(), F32, |y| {
            let (work, cores) = (split(y.pages()), self.context.cores_for(y.pages()));
            let from = View::of(&in_tiles(scaled.shape())).walk()?;
            let args = add_noise::Args { x: scaled.tiles()?, y, work, from, seed: how.seed };
            self.context.run_operation("sample", args.on(cores))
        })?;
        if origins.is_none() {
            return noisy.first_in_order("sample", -1, false);
        }
        Ok(Candidates::unsorted(noisy, origins).select("sample", 1, Order::new(F32, false))?.1)
    }
}

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod add_noise {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::{log, random_uniform};

    use crate::helpers::push_slot;
    pub use crate::shared::{read_view, write_pages};

    #[vector]
    fn gumbel(seed: u32, tile: u32) -> f32 {
        -log(-log(random_uniform(seed, tile).max(1e-8)))
    }

    #[compute]
    fn add<X: Format, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        seed: u32,
        mut input: Consumer<X>,
        mut output: Producer<Y>,
    ) {
        for tile in work {
            let logits = input.wait(1);
            let dst = regs.acquire();
            dst[0].copy_direct(&logits[0]);
            dst.call_vector(gumbel, (seed, tile), &dst[1]);
            dst[0].add_slot(&dst[1]);
            push_slot(dst, &mut output);
            logits.pop();
        }
    }
}
