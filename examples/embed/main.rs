//! Sentence embeddings from all-MiniLM-L6-v2, with the whole encoder on the modeled chip.
//!
//! The host only tokenizes. `encoder.rs` is the model, written with `tt-ops` as one would write it with TT-NN.

mod encoder;
mod hub;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use tt_ops::{Board, Context, Matmul, Tensor};

use crate::encoder::Encoder;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Embeds texts with sentence-transformers/all-MiniLM-L6-v2 on a modeled chip
#[derive(Parser)]
struct Cli {
    /// The texts. Each is cut to the model's 256 tokens
    #[arg(required = true)]
    texts: Vec<String>,

    /// A folder with config.json, tokenizer.json and model.safetensors, in place of the Hugging Face hub
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,

    /// Print only a JSON array of the embeddings
    #[arg(long)]
    json: bool,

    /// The card to model
    #[arg(long, default_value = "n150")]
    board: Board,
}

fn main() -> ExitCode {
    sigpipe::reset();
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let text = error.to_string();
            eprintln!("{}{text}", if text.starts_with("error") { "" } else { "error: " });
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    let context = Context::open(cli.board)?;
    let encoder = Encoder::load(&context, &cli.model.map_or_else(hub::fetch_model, Ok)?)?;
    let tokens = cli.texts.iter().map(|text| encoder.tokenize(text)).collect::<Result<Vec<_>>>()?;

    context.take_profile();
    let started = Instant::now();
    let style = ProgressStyle::with_template("encoding {wide_bar} {pos}/{len} layers")?;
    let progress = ProgressBar::new((tokens.len() * encoder.layers()) as u64).with_style(style);
    let embeddings = tokens.iter().map(|ids| encoder.encode(ids, || progress.inc(1))).collect::<Result<Vec<_>>>()?;
    progress.finish_and_clear();
    let (elapsed, profile) = (started.elapsed(), context.take_profile());

    if cli.json {
        let rows = embeddings.iter().map(Tensor::to_vec).collect::<tt_ops::Result<Vec<Vec<f32>>>>()?;
        println!("{}", serde_json::to_string(&rows)?);
        return Ok(());
    }
    // The embeddings have length 1, so their products are their cosines.
    let all = Tensor::concat(&embeddings.iter().collect::<Vec<_>>(), 0)?;
    let cosines = Matmul::new(&all, &all).transposed().run()?.to_vec::<f32>()?;
    println!("cosine similarity");
    for ((row, text), ids) in cosines.chunks(tokens.len()).zip(&cli.texts).zip(&tokens) {
        let row: Vec<_> = row.iter().map(|cosine| format!("{cosine:5.2}")).collect();
        println!("{}  {:?} ({} tokens)", row.join(" "), abridge(text), ids.len());
    }
    println!("\npredicted on {}\n{profile}\n\nsimulated in {:.2} s", cli.board, elapsed.as_secs_f64());
    Ok(())
}

fn abridge(text: &str) -> String {
    text.char_indices().nth(60).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Reference {
        text: String,
        tokens: usize,
        embedding: Vec<f32>,
    }

    #[test]
    fn embeddings_match_the_references() -> Result<()> {
        let references: Vec<Reference> = serde_json::from_str(include_str!("references.json"))?;
        let folder = hub::fetch_model()?;
        for board in [Board::N150, Board::P150] {
            let context = Context::open(board)?;
            context.device().set_poison_padding(true);
            let encoder = Encoder::load(&context, &folder)?;
            for Reference { text, tokens, embedding } in &references {
                let ids = encoder.tokenize(text)?;
                assert_eq!(ids.len(), *tokens, "{text}");
                let got = encoder.encode(&ids, || {})?.to_vec::<f32>()?;
                let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
                let length = dot(&got, &got).sqrt();
                let cosine = dot(&got, embedding) / length / dot(embedding, embedding).sqrt();
                println!("{board}, {tokens} tokens: cosine {cosine:.6}, length {length:.6}");
                assert!(cosine >= 0.999 && (length - 1.0).abs() < 2e-3, "{text}");
            }
        }
        Ok(())
    }

    #[test]
    fn a_folder_without_a_model_names_the_missing_file() -> Result<()> {
        let error = Encoder::load(&Context::open(Board::N150)?, env!("CARGO_MANIFEST_DIR").as_ref()).err();
        assert!(error.is_some_and(|error| error.to_string().contains("config.json")));
        Ok(())
    }
}
