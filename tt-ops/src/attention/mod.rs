//! Fused scaled dot-product attention.

mod decode;
mod flash;
mod kernels;
mod maximum;
mod pages;

use tt_kernel::{Row, U32};
use tt_runtime::{Result, TensorArg};

pub(crate) use self::decode::Decode;
pub(crate) use self::flash::Flash;
use crate::Tensor;
use crate::error::{bad_shape, word};
use crate::view::{batch_shape, check_broadcasts, matrix_size};

/// The most tiles of keys in one step of the online softmax.
const MAX_CHUNK: u32 = 8;

/// Keys and values as the kernels take them: `[pages, heads, rows, features]`, in tiles.
#[derive(Clone, Copy)]
pub(crate) struct Cache<'a> {
    pub keys: &'a Tensor,
    pub values: &'a Tensor,
    pub heads: u32,
    /// The pages of each sequence. Without it, a sequence has the page of its own number.
    pub table: Option<&'a Tensor>,
}

impl Cache<'_> {
    fn table(&self) -> Result<Option<&dyn TensorArg<Row<U32>>>> {
        self.table.map(|table| table.rows()?.as_type()).transpose()
    }
}

/// `softmax(query * key^T * scale + mask) * value` in one launch, with an online softmax: the scores never leave L1.
///
/// The query is `[.., heads, queries, features]`, the key `[.., heads, keys, features]` and the value
/// `[.., heads, keys, outputs]`. Key and value may have fewer heads, each of which then serves a group of the query's.
///
/// A single query has its keys split among cores, and may take a second launch to merge their results. For sequences of
/// different lengths and for pages, see [`KvCache`](crate::KvCache).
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
        self.query
            .check_device("attention", [("key", Some(self.key)), ("value", Some(self.value)), ("mask", self.mask)])?;
        let (group, keys) = self.check()?;
        let (queries, features) = self.query.matrix()?;
        let (group, key_count) = (word(group)?, word(keys)?);
        if let Some(mask) = self.mask {
            check_broadcasts("the mask", &mask.shape, &self.query.with_width(keys))?;
        }
        let query = &self.query.operand("attention")?;
        let shape = self.query.with_width(self.value.width());
        if shape.contains(&0) {
            return Tensor::empty(query.context(), &shape, query.storage());
        }
        let keys = &self.key.operand("attention")?;
        let values = &self.value.operand("attention")?;
        let heads = word(batch_shape(keys.shape()).iter().product())?;
        let cache = Cache { keys, values, heads, table: None };
        let scale = self.scale.unwrap_or((features as f32).sqrt().recip());

        let decode = Decode { query, joined: false, cache, group, counts: &[key_count], scale };
        if queries == 1 && self.mask.is_none() && decode.is_possible() {
            return decode.run();
        }
        Flash { query, cache, first_sequence: 0, group, key_count, mask: self.mask, causal: self.causal, scale }.run()
    }

    /// How many of the query's heads share one of the key's, and the number of keys.
    fn check(&self) -> Result<(usize, usize)> {
        self.query.check_rank("attention", &["queries", "features"])?;
        self.key.check_has_elements("the key of `attention`")?;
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
