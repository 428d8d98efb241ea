//! Fused scaled dot-product attention.

mod kernels;

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use self::kernels::attention;
use crate::error::{bad_shape, word};
use crate::storage::{Tiles, optional_tiles};
use crate::view::{batch_shape, check_broadcasts, matrix_size};
use crate::{Precision, Tensor};

/// The most tiles of keys in one step of the online softmax.
const MAX_CHUNK: u32 = 8;

/// `softmax(query * key^T * scale + mask) * value` in one launch, with an online softmax: the scores never leave L1.
///
/// The query is `[.., heads, queries, features]`, the key `[.., heads, keys, features]` and the value
/// `[.., heads, keys, outputs]`. Key and value may have fewer heads, each of which then serves a group of the query's.
///
/// ```
/// use tt_ops::{Attention, Board, Context, DataFormat::Bf16, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let alike = Tensor::zeros(&context, [2, 8], Bf16)?;
/// let value = Tensor::from_slice(&context, &[2.0, 4.0], [2, 1], Bf16)?;
/// assert_eq!(Attention::new(&alike, &alike, &value).causal().run()?.to_vec::<f32>()?, [2.0, 3.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "attention does nothing until it is run"]
pub struct Attention<'a> {
    query: &'a Tensor,
    key: &'a Tensor,
    value: &'a Tensor,
    mask: Option<&'a Tensor>,
    scale: Option<f32>,
    key_count: Option<usize>,
    causal: bool,
}

impl<'a> Attention<'a> {
    /// Attention of every query to every key.
    pub fn new(query: &'a Tensor, key: &'a Tensor, value: &'a Tensor) -> Self {
        Self { query, key, value, mask: None, scale: None, key_count: None, causal: false }
    }

    /// Hides later keys. The last query sees them all, so with fewer queries than keys, they are the latest tokens.
    pub fn causal(self) -> Self {
        Self { causal: true, ..self }
    }

    /// Adds `mask`, which broadcasts to `[.., heads, queries, keys]`, to the scores. Minus infinity hides a key.
    ///
    /// A query whose keys are all hidden gets NaN, as from a softmax.
    pub fn mask(self, mask: &'a Tensor) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Sets the factor of the scores. The default is `1 / sqrt(features)`.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Uses only the first `count` rows of key and value: the part of a cache that is filled.
    pub fn key_count(self, count: usize) -> Self {
        Self { key_count: Some(count), ..self }
    }

    /// The result, `[.., heads, queries, outputs]` in the query's format.
    ///
    /// # Errors
    ///
    /// If the shapes do not agree, or the features of 32 queries, keys and values do not fit L1. The matrix
    /// unit cannot carry infinities or NaN, so those are errors too, but for minus infinity in the mask.
    pub fn run(&self) -> Result<Tensor> {
        let (group, keys) = self.check()?;
        let (queries, features) = self.query.matrix()?;
        let with_width = |width| [&self.query.shape[..self.query.rank() - 1], &[width]].concat();
        let query = self.query.operand("attention")?.addressable_if(features % 32 != 0)?;
        // The reader clears what lies beyond the last key.
        let ragged = !keys.is_multiple_of(32);
        let key = self.key.operand("attention")?.addressable_if(ragged)?;
        let value = self.value.operand("attention")?.addressable_if(ragged)?;
        let full = query.context.precision() == Precision::Full;
        let scores = with_width(keys);
        self.mask.map_or(Ok(()), |mask| check_broadcasts("the mask", &mask.shape, &scores))?;
        let mask = self.mask.map(|mask| {
            let mask = mask.operand("attention")?;
            // The kernel would take a NaN whose sign is set for minus infinity.
            let mask = if full { mask.with_nan_raised()? } else { mask.addressable_if(ragged)? };
            mask.repeated("attention", &scores)
        });
        let (mask, mask_repeat) = mask.transpose()?.unzip();
        let (q, k, v) = (query.tiles()?, key.tiles()?, value.tiles()?);
        let (context, keys) = (query.context(), word(keys)?);

        let is_wide = |tensor: &Tensor| full && tensor.format() == DataFormat::F32;
        let stepwise = context.long_sums_are_faulty();
        let wide_mask = mask.as_ref().is_some_and(is_wide);
        let wide_scores = wide_mask || is_wide(&query) || is_wide(&key);

        query.result(&with_width(value.width()), self.query.format(), |y| {
            let row_bytes = |tiles: &Tiles| u64::from(tiles.page_columns() * tiles.page_bytes());
            let wide = u64::from(DataFormat::F32.tile_bytes());
            let fixed = 2 * row_bytes(q) + (2 * u64::from(v.page_columns()) + 20) * wide;
            let per_row = 2 * (row_bytes(k) + row_bytes(v)) + (2 + 2 * u64::from(stepwise)) * wide;
            let fitting = context.free_l1().saturating_sub(fixed) / per_row;
            let chunk = keys.div_ceil(32).min(fitting.clamp(1, MAX_CHUNK.into()) as u32);
            let args = attention::Args {
                q,
                k,
                v,
                m: optional_tiles(mask.as_ref())?,
                y,
                work: split(q.page_rows()),
                query_count: queries,
                key_count: keys,
                causal: self.causal,
                depth: q.page_columns(),
                outputs: v.page_columns(),
                chunk,
                parts: if wide_scores { 3 } else { 1 },
                group: word(group)?,
                stepwise,
                mask_repeat,
                scale: self.scale.unwrap_or((features as f32).sqrt().recip()),
            };
            let cores = context.cores_for(q.page_rows());
            let launch = match (wide_scores, wide_mask) {
                (_, true) => args.on::<true, true>(cores),
                (true, false) => args.on::<true, false>(cores),
                (false, false) => args.on::<false, false>(cores),
            };
            context.run_operation("attention", launch.refuse_non_finite(true))
        })
    }

    /// How many of the query's heads share one of the key's, and the number of keys.
    fn check(&self) -> Result<(usize, usize)> {
        self.query.check_rank("attention", &["queries", "features"])?;
        let [query, key, value] = [self.query, self.key, self.value].map(Tensor::shape);
        let wrong = |help: &str| {
            bad_shape(format!("`attention` is given query {query:?}, key {key:?} and value {value:?}"), help)
        };
        let (rank, [queries, features], [capacity, key_features]) = (query.len(), matrix_size(query), matrix_size(key));
        if key.len() != rank || value.len() != rank {
            return wrong("give all three the same number of dimensions");
        }
        let heads = |shape| batch_shape(shape).last().copied().unwrap_or(1);
        let (keys, outer) = (self.key_count.unwrap_or(capacity), rank.saturating_sub(3));
        if features != key_features {
            wrong("query and key must have the same last dimension")
        } else if key[..rank - 1] != value[..rank - 1] {
            wrong("key and value may differ only in their last dimension")
        } else if query[..outer] != key[..outer] || heads(query) % heads(key) != 0 {
            wrong("the key's heads must divide the query's, and the dimensions before them must be equal")
        } else if !(1..=capacity).contains(&keys) {
            wrong(&format!("`key_count` is {keys}; choose 1 to {capacity}"))
        } else if self.causal && queries > keys {
            wrong(&format!("causal attention needs a key for each query, and there are {keys} for {queries}"))
        } else {
            Ok((heads(query) / heads(key), keys))
        }
    }
}
