//! Sentence embeddings from all-MiniLM-L6-v2, with the whole encoder on the modeled chip.
//!
//! The host only tokenizes. `encoder.rs` is the model, written with `tt-ops` as one would write it with TT-NN.

mod encoder;
mod launches;
mod package;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tt_examples::{Outputs, Target};
use tt_ops::{Matmul, Tensor};
use tt_ops_examples::ProfileOutputs;
use tt_ops_examples::models::{self, CONFIG, Result, TOKENIZER, WEIGHTS, progress};

use crate::encoder::Encoder;
use crate::launches::Watcher;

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

    #[command(flatten)]
    target: Target,

    /// Write each launch of the first text for TT-Metalium, to a numbered folder with its data and a `run.py`
    #[arg(long, value_name = "DIR", conflicts_with = "device")]
    export: Option<PathBuf>,

    /// Write the whole model as the Python package `minilm`. Its own test repeats the first texts
    #[arg(long, value_name = "DIR")]
    package: Option<PathBuf>,

    /// The package takes texts of the given lengths, and of up to this many tokens
    #[arg(long, default_value_t = 32, requires = "package", value_parser = clap::value_parser!(u32).range(..=256))]
    longest: u32,

    #[command(flatten, next_help_heading = "The whole model")]
    profile: ProfileOutputs,

    #[command(flatten, next_help_heading = "The slowest launch")]
    outputs: Outputs,
}

fn main() -> ExitCode {
    sigpipe::reset();
    models::exit_code(run(Cli::parse(), &mut io::stdout()))
}

fn fetch_model() -> Result<PathBuf> {
    models::fetch("sentence-transformers/all-MiniLM-L6-v2", &[CONFIG, TOKENIZER, WEIGHTS])
}

fn run(cli: Cli, out: &mut impl Write) -> Result<()> {
    let watcher = Watcher::default();
    let context = watcher.context(cli.target.open()?);
    let encoder = Encoder::load(&context, &cli.model.map_or_else(fetch_model, Ok)?)?;
    let tokens = cli.texts.iter().map(|text| encoder.tokenize(text)).collect::<Result<Vec<_>>>()?;

    if let Some(folder) = &cli.package {
        let recorder = watcher.launches().recorder.clone();
        package::record(&recorder, &encoder, &tokens, cli.longest as usize)?.write(folder)?;
        eprintln!("`pip install {}` installs the package, and `python -m minilm.test` tests it", folder.display());
    }

    context.take_profile();
    watcher.launches().trace = cli.outputs.any();
    watcher.launches().export.clone_from(&cli.export);
    let started = Instant::now();
    let progress = progress("encoding", tokens.len() * encoder.layers(), "layers");
    let mut embeddings = Vec::new();
    for (number, ids) in (1..).zip(&tokens) {
        let _text = context.label(format!("text {number}"));
        embeddings.push(encoder.encode(ids, || progress.inc(1))?);
        watcher.launches().export = None;
    }
    progress.finish_and_clear();
    let (elapsed, profile) = (started.elapsed(), context.take_profile());

    let launches = std::mem::take(&mut *watcher.launches());
    if let Some(folder) = &cli.export {
        eprintln!("exported {} launches to {}", launches.exported, folder.display());
    }
    if let Some((operation, report)) = &launches.slowest {
        eprintln!("the slowest launch is a {operation} of {} cycles", report.cycles());
        cli.outputs.write(report).map_err(|error| error.to_string())?;
    }
    cli.profile.write(&profile)?;
    if cli.json {
        let rows = embeddings.iter().map(Tensor::to_vec).collect::<tt_ops::Result<Vec<Vec<f32>>>>()?;
        return Ok(writeln!(out, "{}", serde_json::to_string(&rows)?)?);
    }
    // The embeddings have length 1, so their products are their cosines.
    let all = Tensor::concat(&embeddings.iter().collect::<Vec<_>>(), 0)?;
    let cosines = Matmul::new(&all, &all).transposed().run()?.to_vec::<f32>()?;
    writeln!(out, "cosine similarity")?;
    for ((row, text), ids) in cosines.chunks(tokens.len()).zip(&cli.texts).zip(&tokens) {
        let row: Vec<_> = row.iter().map(|cosine| format!("{cosine:5.2}")).collect();
        writeln!(out, "{}  {:?} ({} tokens)", row.join(" "), abridge(text), ids.len())?;
    }
    writeln!(
        out,
        "\npredicted on {}\n{profile}\n\nsimulated in {:.2} s",
        context.device().board(),
        elapsed.as_secs_f64()
    )?;
    Ok(())
}

fn abridge(text: &str) -> String {
    text.char_indices().nth(60).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

#[cfg(test)]
mod tests {
    use tt_ops::{Board, Context};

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
        let folder = fetch_model()?;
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
    fn json_is_only_the_array_whatever_else_is_written() -> Result<()> {
        let (folder, mut out) = (tempfile::tempdir()?, Vec::new());
        let files = ["trace", "report", "export", "profile", "profile-trace"]
            .map(|name| format!("--{name}={}", folder.path().join(name).display()));
        let arguments = ["embed", "--json", "Hi", ""].into_iter().chain(files.iter().map(String::as_str));
        run(Cli::try_parse_from(arguments)?, &mut out)?;
        let rows: Vec<Vec<f32>> = serde_json::from_slice(&out)?;
        assert_eq!(rows.iter().map(Vec::len).collect::<Vec<_>>(), [384; 2]);

        let read = |name| std::fs::read_to_string(folder.path().join(name));
        assert!(read("trace")?.contains("traceEvents") && read("report")?.contains("<html"));
        assert!(read("profile-trace")?.contains("layer 5") && read("profile")?.contains("feed-forward"));
        assert!(folder.path().join("export/000-embedding/run.py").exists());
        assert_eq!(std::fs::read_dir(folder.path().join("export"))?.count(), 101);
        Ok(())
    }

    #[test]
    fn a_folder_without_a_model_names_the_missing_file() -> Result<()> {
        let error = Encoder::load(&Context::open(Board::N150)?, env!("CARGO_MANIFEST_DIR").as_ref()).err();
        assert!(error.is_some_and(|error| error.to_string().contains("config.json")));
        Ok(())
    }
}
