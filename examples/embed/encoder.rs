//! A BERT encoder with mean pooling.

use std::path::Path;

use serde::Deserialize;
use tokenizers::{Tokenizer, TruncationParams};
use tt_ops::DataFormat::{Bf16, F32, U32};
use tt_ops::{Activation, Attention, Context, SafeTensors, Storage, Tensor, Unary};
use tt_ops_examples::models::{Result, read_json, read_with};

/// Where sentence-transformers cuts a text for this model, counting `[CLS]` and `[SEP]`.
const MAX_TOKENS: usize = 256;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f32,
}

/// The weight and bias of a linear layer or a layer norm.
struct Affine {
    weight: Tensor,
    bias: Tensor,
}

struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    projection: Affine,
    attention_norm: Affine,
    up: Affine,
    down: Affine,
    output_norm: Affine,
}

pub struct Encoder {
    config: Config,
    tokenizer: Tokenizer,
    words: Tensor,
    /// With the embedding of token type 0 added.
    positions: Tensor,
    input_norm: Affine,
    layers: Vec<Layer>,
}

impl Encoder {
    pub fn load(context: &Context, folder: &Path) -> Result<Self> {
        let config: Config = read_json(&folder.join("config.json"))?;
        if (config.model_type.as_str(), config.hidden_act.as_str()) != ("bert", "gelu") {
            let Config { model_type, hidden_act, .. } = config;
            return Err(format!("the model is `{model_type}` with `{hidden_act}`; this runs `bert` with `gelu`").into());
        }
        let mut tokenizer: Tokenizer = read_with(&folder.join("tokenizer.json"), str::parse)?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..Default::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation))?;
        let file = SafeTensors::open(folder.join("model.safetensors"))?;
        let affine = |name: &str| -> Result<Affine> {
            let load = |part| file.load(context, &format!("{name}.{part}"), Bf16);
            Ok(Affine { weight: load("weight")?, bias: load("bias")? })
        };
        let layer = |index| {
            let part = |name| affine(&format!("encoder.layer.{index}.{name}"));
            Ok(Layer {
                query: part("attention.self.query")?,
                key: part("attention.self.key")?,
                value: part("attention.self.value")?,
                projection: part("attention.output.dense")?,
                attention_norm: part("attention.output.LayerNorm")?,
                up: part("intermediate.dense")?,
                down: part("output.dense")?,
                output_norm: part("output.LayerNorm")?,
            })
        };
        let table =
            |name, storage: Storage| file.load(context, &format!("embeddings.{name}_embeddings.weight"), storage);
        let positions = (table("position", F32.into())? + table("token_type", F32.into())?.slice(0, ..1)?)?;
        Ok(Self {
            tokenizer,
            words: table("word", Storage::new(Bf16).row_major())?,
            positions: positions.to_format(Bf16)?,
            input_norm: affine("embeddings.LayerNorm")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            config,
        })
    }

    pub fn layers(&self) -> usize {
        self.layers.len()
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode(text, true)?.get_ids().to_vec())
    }

    /// The `[1, features]` embedding of a text's tokens, of length 1.
    pub fn encode(&self, ids: &[u32], after_layer: impl Fn()) -> Result<Tensor> {
        self.encode_uploaded(&self.upload(ids)?, after_layer)
    }

    pub fn upload(&self, ids: &[u32]) -> Result<Tensor> {
        Ok(Tensor::from_slice(self.words.context(), ids, [ids.len()], Storage::new(U32).row_major())?)
    }

    pub fn encode_uploaded(&self, ids: &Tensor, after_layer: impl Fn()) -> Result<Tensor> {
        let context = self.words.context();
        let input = context.label("input");
        let embedded = (self.words.embedding(ids)? + self.positions.slice(0, ..ids.shape()[0])?)?;
        let mut x = self.normalize(&embedded, &self.input_norm)?;
        drop(input);
        for (index, layer) in self.layers.iter().enumerate() {
            let _layer = context.label(format!("layer {index}"));
            x = self.apply(layer, &x)?;
            after_layer();
        }
        let _pooling = context.label("pooling");
        let mean = x.to_format(F32)?.mean([0])?;
        Ok((&mean * mean.square()?.sum([1])?.unary_chain(&[Unary::Add(1e-24), Unary::Rsqrt])?)?)
    }

    fn apply(&self, layer: &Layer, x: &Tensor) -> tt_ops::Result<Tensor> {
        let linear =
            |x: &Tensor, Affine { weight, bias }: &Affine, activation| x.linear(weight, Some(bias), activation);
        let heads = |affine| linear(x, affine, None)?.split_heads(self.config.num_attention_heads);
        let attention = x.context().label("attention");
        let attended = Attention::new(&heads(&layer.query)?, &heads(&layer.key)?, &heads(&layer.value)?).run()?;
        let x =
            self.normalize(&(x + linear(&attended.join_heads()?, &layer.projection, None)?)?, &layer.attention_norm)?;
        drop(attention);
        let _feed_forward = x.context().label("feed-forward");
        let hidden = linear(&x, &layer.up, Some(Activation::Gelu))?;
        self.normalize(&(x + linear(&hidden, &layer.down, None)?)?, &layer.output_norm)
    }

    fn normalize(&self, x: &Tensor, Affine { weight, bias }: &Affine) -> tt_ops::Result<Tensor> {
        x.layer_norm(Some(weight), Some(bias), self.config.layer_norm_eps)
    }
}
