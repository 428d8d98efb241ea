//! The keys and values that a decoder keeps from token to token.

mod merge;
mod positions;
mod store;

use tt_runtime::{DataFormat, Result};

pub use self::positions::Positions;
use crate::attention::{Cache, Decode, Flash};
use crate::error::{bad_shape, word};
use crate::storage::is_block;
use crate::tensor::check_arithmetic;
use crate::{Context, Rotation, Tensor};

/// The keys and values of one layer of a decoder, for one or many sequences.
///
/// Both are `[pages, heads, rows, features]`. A sequence has the page of its own number, or [those that you give
/// it](Positions::paged). Each step first [stores](Self::store) its tokens, and then [attends](Self::attend).
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, KvCache, Positions, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let mut cache = KvCache::new(&context, [1, 1, 100, 32], Bf16)?;
/// for (position, value, mean) in [(0, 2.0, 2.0), (1, 4.0, 3.0)] {
///     // One head each of queries, keys and values.
///     let token = Tensor::from_slice(&context, &[[0.0; 32], [0.0; 32], [value; 32]].concat(), [1, 96], Bf16)?;
///     let positions = Positions::single(position..position + 1);
///     let query = cache.store(&token, &positions, None)?;
///     assert_eq!(cache.attend(&query, &positions)?.to_vec::<f32>()?, [mean; 32]);
/// }
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KvCache {
    keys: Tensor,
    values: Tensor,
    scale: f32,
}

impl KvCache {
    /// A cache of zeros in DRAM. `shape` is `[pages, heads, rows, features]`, whose features are a multiple of 32.
    pub fn new(context: &Context, shape: [usize; 4], format: DataFormat) -> Result<Self> {
        check_arithmetic("KvCache", format)?;
        let features = shape[3];
        if shape.contains(&0) || !features.is_multiple_of(32) {
            let help = "give it no dimension of 0, and pad the heads with zeros to a multiple of 32 features";
            return bad_shape(format!("a `KvCache` cannot have the shape {shape:?}"), help);
        }
        word(shape[0].saturating_mul(shape[2].saturating_add(31)))?;
        let keys = Tensor::zeros(context, shape, format)?;
        let values = Tensor::zeros(context, shape, format)?;
        Ok(Self { keys, values, scale: (features as f32).sqrt().recip() })
    }

    /// Sets the factor of the scores. The default is `1 / sqrt(features)`.
    #[must_use]
    pub fn with_scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// The keys.
    pub fn keys(&self) -> &Tensor {
        &self.keys
    }

    /// The values.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    fn heads(&self) -> usize {
        self.keys.shape[1]
    }

    /// Stores the keys and values of new tokens, and gives their queries.
    ///
    /// `tokens` has a row for each of `positions`. Across it stand the heads of the queries, then those of the keys,
    /// and then those of the values, as one [`Linear`](crate::Linear) of the joined weights gives them. A `rotation`
    /// has a row for each token too, and turns the queries and the keys.
    ///
    /// It is one launch for each 256 tokens if they have the cache's format, and a rotation pairs whole tiles.
    pub fn store(&mut self, tokens: &Tensor, positions: &Positions, rotation: Option<&Rotation>) -> Result<Tensor> {
        let others = [("input", Some(tokens)), ("rotation", rotation.map(|rotation| &rotation.cos))];
        self.keys.check_device("store", others)?;
        let (heads, features) = (self.heads(), self.keys.width());
        let query_heads = self.query_heads("store", tokens, positions, 2 * heads)?;
        let slots = positions.slots(self.keys.shape())?;
        if let Some(Rotation { cos, .. }) = rotation
            && (cos.shape() != [slots.len(), cos.width()] || 2 * cos.width() > features)
        {
            let message = format!("the rotation has shape {:?}", cos.shape());
            return bad_shape(message, format!("give it {} tokens, and at most {} pairs", slots.len(), features / 2));
        }
        let given = tokens.format();
        let mut tokens = tokens.operand("store")?.addressable_if(true)?;
        if slots.is_empty() {
            return tokens.slice(-1, ..query_heads * features)?.to_format(given);
        }
        self.keys.make_own()?;
        self.values.make_own()?;

        let is_fused = tokens.format() == self.keys.format() && rotation.is_none_or(|it| it.pairs_tiles(features));
        if is_fused {
            return self.store_at_once(&tokens, query_heads, &slots, rotation)?.to_format(given);
        }
        tokens = tokens.split_heads(query_heads + 2 * heads)?;
        let mut turned = tokens.slice(0, ..query_heads + heads)?;
        if let Some(rotation) = rotation {
            turned = turned.rotary(rotation)?;
        }
        let keys = turned.slice(0, query_heads..)?;
        let values = tokens.slice(0, query_heads + heads..)?;
        let queries = turned.slice(0, ..query_heads)?.join_heads()?.to_format(given)?;
        if is_block(self.keys.format()) {
            self.keys.merge_rows(heads, &keys, &slots)?;
            self.values.merge_rows(heads, &values, &slots)?;
        } else {
            let all = Tensor::concat(&[&keys.slice(0, ..1)?, &keys, &values], 0)?.join_heads()?;
            self.store_at_once(&all.to_format(self.keys.format())?, 1, &slots, None)?;
        }
        Ok(queries)
    }

    /// The causal attention of `queries`, as [`store`](Self::store) gave them, in their shape.
    ///
    /// Each token sees its own sequence up to itself. A step of one token for each sequence splits the keys among cores,
    /// and any other step takes each sequence by itself.
    pub fn attend(&self, queries: &Tensor, positions: &Positions) -> Result<Tensor> {
        self.keys.check_device("attend", [("query", Some(queries)), ("table of pages", positions.table())])?;
        let query_heads = self.query_heads("attend", queries, positions, 0)?;
        positions.check(self.keys.shape())?;
        let query = &queries.operand("attend")?;
        if query.is_empty() {
            return Ok(query.clone());
        }
        let (heads, group) = (word(self.heads())?, word(query_heads / self.heads())?);
        let cache = Cache { keys: &self.keys, values: &self.values, heads, table: positions.table() };
        let counts = &positions.ranges().iter().map(|range| word(range.end)).collect::<Result<Vec<_>>>()?;

        let decode = Decode { query, joined: true, cache, group, counts, scale: self.scale };
        if positions.ranges().iter().all(|range| range.len() == 1) && decode.is_possible() {
            return decode.run();
        }
        let mut results = Vec::new();
        let mut first = 0;
        for (sequence, range) in positions.ranges().iter().enumerate().filter(|(_, range)| !range.is_empty()) {
            let query = &query.slice(0, first..first + range.len())?.split_heads(query_heads)?;
            let (first_sequence, key_count) = (word(sequence)?, counts[sequence]);
            let flash =
                Flash { query, cache, first_sequence, group, key_count, mask: None, causal: true, scale: self.scale };
            results.push(flash.run()?.join_heads()?);
            first += range.len();
        }
        let joined = match &results[..] {
            [only] => only.clone(),
            _ => Tensor::concat(&results.iter().collect::<Vec<_>>(), 0)?,
        };
        joined.placed_with_room(query.placement())
    }

    /// How many heads of queries `tokens` has, beside `others` of keys and values.
    fn query_heads(&self, operation: &str, tokens: &Tensor, positions: &Positions, others: usize) -> Result<usize> {
        let (heads, features) = (self.heads(), self.keys.width());
        let count = positions.ranges().iter().fold(0, |count: usize, range| count.saturating_add(range.len()));
        let query_heads = (tokens.width() / features).saturating_sub(others);
        let is_whole = tokens.shape() == [count, (query_heads + others) * features];
        if !is_whole || query_heads == 0 || !query_heads.is_multiple_of(heads) {
            let message = format!("`{operation}` is given shape {:?} for {count} positions", tokens.shape());
            let others = if others > 0 { format!(", and then {heads} each of keys and values") } else { String::new() };
            let help =
                format!("give a row for each position: heads of {features}, a multiple of {heads} of queries{others}");
            return bad_shape(message, help);
        }
        Ok(query_heads)
    }
}
