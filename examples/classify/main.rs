//! Classifies photos with ResNet-50, with the whole network on the modeled chip.
//!
//! The host only decodes and resizes them. `network.rs` is the model, written with `tt-ops`.

mod network;
mod photo;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use serde_json::json;
use tt_examples::Target;
use tt_ops::Context;
use tt_ops::ndarray::{Axis, stack};
use tt_ops_examples::ProfileOutputs;
use tt_ops_examples::models::{self, CONFIG, File, Result, WEIGHTS, exit_code, is_json, progress, read_json};

use crate::network::Network;
use crate::photo::Preprocessing;

const MODEL: &str = "microsoft/resnet-50";
const PREPROCESSING: File = ("preprocessor_config.json", is_json);
/// The batch that published speeds are for, and the largest that is chosen unasked.
const USUAL_BATCH: usize = 16;

/// Classifies photos with microsoft/resnet-50 on a modeled chip
#[derive(Parser)]
struct Cli {
    /// PNG or JPEG files
    #[arg(required = true)]
    photos: Vec<PathBuf>,

    /// A folder with config.json, preprocessor_config.json and model.safetensors, in place of the Hugging Face hub
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,

    /// How many photos the chip takes at once. A short batch is filled up with copies [default: all, up to 16]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=256))]
    batch: Option<u16>,

    /// How many classes are shown for each photo
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,

    /// Print only a JSON object, which has each photo's class and all its logits, and the predicted speed
    #[arg(long, visible_alias = "logits")]
    json: bool,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    profile: ProfileOutputs,
}

fn main() -> ExitCode {
    sigpipe::reset();
    exit_code(run(Cli::parse(), &mut io::stdout()))
}

fn run(cli: Cli, out: &mut impl Write) -> Result<()> {
    // A mistyped name should not wait for the download.
    for path in &cli.photos {
        photo::open(path)?;
    }
    let folder = cli.model.map_or_else(|| models::fetch(MODEL, &[CONFIG, PREPROCESSING, WEIGHTS]), Ok)?;
    let preprocessing: Preprocessing = read_json(&folder.join(PREPROCESSING.0))?;
    let context = Context::new(cli.target.open()?);
    let network = Network::load(&context, &folder)?;

    let started = Instant::now();
    let batch = cli.batch.map_or(cli.photos.len().min(USUAL_BATCH), usize::from);
    let batches = cli.photos.len().div_ceil(batch);
    let bar = progress("classifying", batches * network.convolutions(), "layers");
    let mut logits = Vec::new();
    for paths in cli.photos.chunks(batch) {
        let photos = paths.iter().map(|path| preprocessing.load(path)).collect::<Result<Vec<_>>>()?;
        let filled: Vec<_> = photos.iter().map(|photo| photo.view()).cycle().take(batch).collect();
        let images = stack(Axis(0), &filled)?;
        logits.extend(network.logits(&images, || bar.inc(1))?.into_iter().take(paths.len()));
    }
    bar.finish_and_clear();
    let profile = context.take_profile();
    cli.profile.write(&profile)?;
    let for_a_batch = (profile.time() + profile.launch_overhead()).as_secs_f64() / batches as f64;
    let images_per_second = batch as f64 / for_a_batch;

    if cli.json {
        let describe = |(path, logits): (&PathBuf, &Vec<f32>)| {
            let class = ranked(logits)[0].0;
            json!({ "file": path.to_string_lossy(), "class": class, "label": network.label(class), "logits": logits })
        };
        let images: Vec<_> = cli.photos.iter().zip(&logits).map(describe).collect();
        return Ok(writeln!(
            out,
            "{}",
            json!({ "images": images, "batch": batch, "images_per_second": images_per_second })
        )?);
    }
    for (path, logits) in cli.photos.iter().zip(&logits) {
        writeln!(out, "{}", path.display())?;
        for (class, probability) in ranked(logits).into_iter().take(cli.top.into()) {
            writeln!(out, "  {:5.1}%  {} (class {class})", 100.0 * probability, network.label(class))?;
        }
    }
    let board = context.device().board();
    writeln!(out, "\npredicted on {board}\n{profile}\n")?;
    let milliseconds = 1e3 * for_a_batch;
    writeln!(
        out,
        "{images_per_second:.0} images a second at batch {batch}: {milliseconds:.2} ms with launch overhead"
    )?;
    if batch < USUAL_BATCH {
        writeln!(out, "`--batch {USUAL_BATCH}` keeps the chip busier")?;
    }
    Ok(writeln!(out, "simulated in {:.1} s", started.elapsed().as_secs_f64())?)
}

/// The classes with their probabilities, the likeliest first.
fn ranked(logits: &[f32]) -> Vec<(usize, f32)> {
    let greatest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total: f32 = logits.iter().map(|logit| (logit - greatest).exp()).sum();
    let mut classes: Vec<_> = logits.iter().map(|logit| (logit - greatest).exp() / total).enumerate().collect();
    classes.sort_by(|a, b| logits[b.0].total_cmp(&logits[a.0]));
    classes
}
