//! A Llama decoder, on one chip or across several.
//!
//! A layer is six launches for one token. On several chips each has its share of the MLP's hidden units, and repeats the
//! attention, whose weights are too small to pay for a second `all_reduce`.

use std::num::NonZero;
use std::path::Path;

use serde::Deserialize;
use tt_ops::DataFormat::{self, Bf16, F32, U32};
use tt_ops::{Activation, Context, DramSharding, KvCache, Linear, Placement, Positions, Rotation, SafeTensors};
use tt_ops::{Storage, Tensor};
use tt_ops_examples::models::{Result, progress, read_json};

use crate::chips::Chips;

/// One id, or a list of them.
#[derive(Deserialize)]
#[serde(untagged)]
enum Ids {
    One(u32),
    Many(Vec<u32>),
}

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: NonZero<usize>,
    num_key_value_heads: Option<NonZero<usize>>,
    head_dim: Option<usize>,
    rms_norm_eps: f32,
    pub max_position_embeddings: usize,
    eos_token_id: Option<Ids>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    rope_theta: Option<f64>,
    /// Newer files keep `rope_theta` in here.
    #[serde(alias = "rope_scaling")]
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    #[serde(alias = "type")]
    rope_type: String,
    rope_theta: Option<f64>,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let config: Self = read_json(&folder.join("config.json"))?;
        let Self { model_type, hidden_act, .. } = &config;
        if (model_type.as_str(), hidden_act.as_str()) != ("llama", "silu") {
            return Err(
                format!("the model is `{model_type}` with `{hidden_act}`; this runs `llama` with `silu`").into()
            );
        }
        if let Some(Rope { rope_type, .. }) = config.rope_parameters.as_ref().filter(|rope| rope.rope_type != "default")
        {
            return Err(
                format!("the model scales its rotary embedding by `{rope_type}`; this runs the plain one").into()
            );
        }
        if config.attention_bias || config.mlp_bias {
            return Err("the model's linear layers have biases; this runs those without".into());
        }
        Ok(config)
    }

    pub fn ends_text(&self, token: u32) -> bool {
        match &self.eos_token_id {
            Some(Ids::One(id)) => *id == token,
            Some(Ids::Many(ids)) => ids.contains(&token),
            None => false,
        }
    }

    fn features(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    fn frequencies(&self) -> Vec<f64> {
        let theta = self.rope_parameters.as_ref().and_then(|rope| rope.rope_theta).or(self.rope_theta);
        Rotation::frequencies(self.features(), theta.unwrap_or(10_000.0))
    }
}

/// One chip's part of a layer.
struct Layer {
    attention_norm: Tensor,
    /// The weights of the queries, the keys and the values, joined.
    projections: Tensor,
    cache: KvCache,
    output: Tensor,
    mlp_norm: Tensor,
    gate: Tensor,
    up: Tensor,
    down: Tensor,
}

pub struct Decoder {
    pub config: Config,
    chips: Chips,
    /// For each chip.
    words: Vec<Tensor>,
    /// For each layer, and in it for each chip.
    layers: Vec<Vec<Layer>>,
    /// These two are on the first chip.
    final_norm: Tensor,
    head: Tensor,
}

impl Decoder {
    /// Loads the weights, and makes room for `capacity` tokens.
    pub fn load(chips: Chips, folder: &Path, config: Config, capacity: usize) -> Result<Self> {
        let file = SafeTensors::open(folder)?;
        let contexts = chips.contexts();
        let heads = config.num_key_value_heads.unwrap_or(config.num_attention_heads).get();
        let layer = |index: usize, chip: usize| -> Result<Layer> {
            let context = &contexts[chip];
            let load = |name: &str, storage: Storage| {
                file.load(context, &format!("model.layers.{index}.{name}.weight"), storage)
            };
            let share = |name, axis| -> Result<Tensor> {
                let whole = load(name, by_bank(context))?;
                let units = whole.shape().get(axis).ok_or_else(|| format!("`{name}` is not a matrix"))?;
                let start = |chip: usize| units * chip / contexts.len();
                Ok(whole.slice(axis as isize, start(chip)..start(chip + 1))?.to(by_bank(context))?)
            };
            let [query, key, value] = ["q", "k", "v"].map(|name| load(&format!("self_attn.{name}_proj"), Bf16.into()));
            Ok(Layer {
                attention_norm: load("input_layernorm", in_l1(Bf16))?,
                projections: Tensor::concat(&[&query?, &key?, &value?], 0)?.to(by_bank(context))?,
                cache: KvCache::new(context, [1, heads, capacity, config.features()], Bf16)?,
                output: load("self_attn.o_proj", by_bank(context))?,
                mlp_norm: load("post_attention_layernorm", in_l1(Bf16))?,
                gate: share("mlp.gate_proj", 0)?,
                up: share("mlp.up_proj", 0)?,
                down: share("mlp.down_proj", 1)?,
            })
        };
        let bar = progress("loading", config.num_hidden_layers, "layers");
        let indices = bar.wrap_iter(0..config.num_hidden_layers);
        let layers = indices.map(|index| (0..contexts.len()).map(|chip| layer(index, chip)).collect());
        let layers = layers.collect::<Result<_>>()?;

        const WORDS: &str = "model.embed_tokens.weight";
        let words = contexts.iter().map(|context| file.load(context, WORDS, Storage::new(Bf16).row_major()));
        let words = words.collect::<tt_ops::Result<_>>()?;
        let head = if config.tie_word_embeddings { WORDS } else { "lm_head.weight" };
        let head = file.load(&contexts[0], head, by_bank(&contexts[0]))?;
        let final_norm = file.load(&contexts[0], "model.norm.weight", in_l1(Bf16))?;
        bar.finish_and_clear();
        Ok(Self { config, chips, words, layers, final_norm, head })
    }

    pub fn chips(&self) -> &Chips {
        &self.chips
    }

    pub fn layers(&self) -> usize {
        self.layers.len()
    }

    /// The caches on the first chip.
    pub fn caches(&self) -> impl Iterator<Item = &KvCache> {
        self.layers.iter().map(|parts| &parts[0].cache)
    }

    /// Puts tokens on each chip.
    pub fn upload(&self, tokens: &[u32]) -> Result<Vec<Tensor>> {
        let upload = |context| Tensor::from_slice(context, tokens, [tokens.len()], Storage::new(U32).row_major());
        Ok(self.chips.contexts().iter().map(upload).collect::<tt_ops::Result<_>>()?)
    }

    /// The `[1, vocabulary]` logits that follow one token.
    pub fn step(&mut self, token: &[Tensor], position: usize) -> Result<Tensor> {
        let state = self.read(token, position, || {})?;
        let _head = state.context().label("head");
        Ok(Linear::new(&state, &self.head).rms_norm(&self.final_norm, self.config.rms_norm_eps).run()?)
    }

    /// Takes tokens through the layers and into their caches. The first stands at `start`.
    pub fn read(&mut self, tokens: &[Tensor], start: usize, after_layer: impl Fn()) -> Result<Tensor> {
        let count = tokens[0].shape()[0];
        let positions = Positions::single(start..start + count);
        let frequencies = self.config.frequencies();
        let rotate = |context: &Context| Rotation::new(context, positions.iter(), &frequencies, in_l1(F32));
        let rotations = self.chips.contexts().iter().map(rotate).collect::<tt_ops::Result<Vec<_>>>()?;
        // A result lies where its first operand does, so all that follows from these stays in L1.
        let embed = |(words, tokens): (&Tensor, &Tensor)| words.embedding(tokens)?.to(in_l1(Bf16));
        let mut states = self.words.iter().zip(tokens).map(embed).collect::<tt_ops::Result<Vec<_>>>()?;

        let epsilon = self.config.rms_norm_eps;
        for (index, parts) in self.layers.iter_mut().enumerate() {
            let _layer: Vec<_> =
                self.chips.contexts().iter().map(|chip| chip.label(format!("layer {index}"))).collect();
            for (chip, (layer, x)) in parts.iter_mut().zip(&mut states).enumerate() {
                let attention = x.context().label("attention");
                let projected = Linear::new(x, &layer.projections).rms_norm(&layer.attention_norm, epsilon).run()?;
                let queries = layer.cache.store(&projected, &positions, Some(&rotations[chip]))?;
                let attended = layer.cache.attend(&queries, &positions)?;
                let middle = Linear::new(&attended, &layer.output).residual(x).run()?;
                drop(attention);

                let _mlp = x.context().label("mlp");
                let gate = Linear::new(&middle, &layer.gate).rms_norm(&layer.mlp_norm, epsilon);
                let hidden = gate.activation(Activation::Silu).gated(&layer.up).run()?;
                // The chips' results are summed, so only one adds the residual.
                let down = Linear::new(&hidden, &layer.down);
                *x = if chip == 0 { down.residual(&middle) } else { down }.run()?;
            }
            states = self.chips.sum(states)?;
            after_layer();
        }
        Ok(states.swap_remove(0))
    }
}

fn in_l1(format: DataFormat) -> Storage {
    Storage::new(format).placed(Placement::L1)
}

/// Each output's weights in one bank, so that a core beside that bank can stream them.
fn by_bank(context: &Context) -> Storage {
    Storage::new(Bf16).placed(DramSharding::height(context.device().chip().dram_banks()))
}

/// The likeliest token, as [`Decoder::step`] takes a token.
pub fn likeliest(logits: &Tensor) -> Result<Tensor> {
    Ok(logits.argmax(-1)?.to(Storage::new(U32).row_major())?.reshape([1])?)
}
