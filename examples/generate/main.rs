//! Text from SmolLM2-135M-Instruct, with the whole decoder on the modeled chip.
//!
//! The host only turns text into tokens and back. `decoder.rs` is the model.

mod chips;
mod decoder;
mod package;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use serde::Serialize;
use tokenizers::Tokenizer;
use tt_examples::Target;
use tt_export::Recorder;
use tt_ops::{Profile, Sampling};
use tt_ops_examples::ProfileOutputs;
use tt_ops_examples::models::{self, CONFIG, Result, TOKENIZER, WEIGHTS, progress, read_with};

use crate::chips::Chips;
use crate::decoder::{Config, Decoder};

/// The most tokens of a prompt in one step, which keeps their activations in L1.
const PROMPT_STEP: usize = 512;

/// Continues a text with HuggingFaceTB/SmolLM2-135M-Instruct on a modeled chip. `--board n300` uses both of its chips
#[derive(Parser)]
struct Cli {
    /// The text to continue
    prompt: String,

    /// The most tokens to add. It stops sooner if the model ends the text
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    tokens: u32,

    /// Ask the prompt as a user's message, in SmolLM2's chat template
    #[arg(long)]
    chat: bool,

    /// A folder with config.json, tokenizer.json and the safetensors of a Llama, in place of the Hugging Face hub
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,

    /// Print only a JSON object, with the new tokens and the median times of a step of one token
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,

    /// Generate nothing, and write the model as the Python package `smollm2`, for the positions of the prompt and
    /// `--tokens` more
    #[arg(long, value_name = "DIR", conflicts_with_all = ["json", "device", "temperature"])]
    package: Option<PathBuf>,

    /// Draw each token at this temperature, in place of taking the likeliest
    #[arg(long, help_heading = "Sampling")]
    temperature: Option<f32>,

    /// Draw from this many of the likeliest tokens
    #[arg(long, default_value_t = 50, requires = "temperature", help_heading = "Sampling")]
    top_k: usize,

    /// Draw from the fewest of those whose probabilities add up to this
    #[arg(long, default_value_t = 1.0, requires = "temperature", help_heading = "Sampling")]
    top_p: f32,

    /// The seed of the draws
    #[arg(long, default_value_t = 0, requires = "temperature", help_heading = "Sampling")]
    seed: u16,

    #[command(flatten, next_help_heading = "The median token")]
    profile: ProfileOutputs,
}

#[derive(Serialize)]
struct Outcome {
    tokens: Vec<u32>,
    device_ms_per_token: f64,
    host_seconds_per_token: f64,
}

/// A step of one token.
struct Step {
    profile: Profile,
    host_seconds: f64,
}

fn main() -> ExitCode {
    sigpipe::reset();
    models::exit_code(run(&Cli::parse(), &mut io::stdout()))
}

fn fetch_model() -> Result<PathBuf> {
    models::fetch("HuggingFaceTB/SmolLM2-135M-Instruct", &[CONFIG, TOKENIZER, WEIGHTS])
}

fn run(cli: &Cli, out: &mut impl Write) -> Result<()> {
    let folder = cli.model.clone().map_or_else(fetch_model, Ok)?;
    let config = Config::read(&folder)?;
    let mut tokenizer: Tokenizer = read_with(&folder.join("tokenizer.json"), str::parse)?;
    tokenizer.with_padding(None).with_truncation(None)?;
    let text = if cli.chat { in_chat_template(&cli.prompt) } else { cli.prompt.clone() };
    let prompt = tokenizer.encode(text, true)?.get_ids().to_vec();
    if prompt.is_empty() {
        return Err("the prompt has no tokens; give it some text".into());
    }
    let (longest, most) = (prompt.len() + cli.tokens as usize, config.max_position_embeddings);
    if longest > most {
        return Err(
            format!("the prompt's {} tokens and {} more pass the model's {most}", prompt.len(), cli.tokens).into()
        );
    }

    let recorder = Recorder::new();
    let chips = Chips::open(&cli.target, &recorder)?;
    if cli.package.is_some() && chips.contexts().len() > 1 {
        return Err("a package is for one chip; choose another `--board`".into());
    }
    let mut decoder = Decoder::load(chips, &folder, config, longest)?;
    if let Some(folder) = &cli.package {
        package::record(&recorder, &mut decoder, &prompt, longest)?.write(folder)?;
        eprintln!("`pip install {}` installs the package, and `python -m smollm2.test` tests it", folder.display());
        return Ok(());
    }

    // A token's text can depend on those before it, and can end within a character.
    let mut stream = tokenizer.decode_stream(true);
    for &token in &prompt {
        stream.step(token)?;
    }
    let mut is_first = true;
    let (tokens, reading, mut steps) = generate(cli, &mut decoder, &prompt, |token| {
        if !cli.json {
            if std::mem::take(&mut is_first) && !cli.chat {
                write!(out, "{}", cli.prompt)?;
            }
            write!(out, "{}", stream.step(token)?.unwrap_or_default())?;
            out.flush()?;
        }
        Ok(())
    })?;

    steps.sort_by(|a, b| a.host_seconds.total_cmp(&b.host_seconds));
    let host_seconds_per_token = steps[steps.len() / 2].host_seconds;
    steps.sort_by_key(|step| with_launches(&step.profile));
    let profile = &steps[steps.len() / 2].profile;
    let device_ms_per_token = with_launches(profile).as_secs_f64() * 1e3;
    cli.profile.write(profile)?;
    if cli.json {
        let outcome = Outcome { tokens, device_ms_per_token, host_seconds_per_token };
        return Ok(writeln!(out, "{}", serde_json::to_string(&outcome)?)?);
    }
    let board = decoder.chips().contexts()[0].device().board();
    writeln!(out, "\n\na token, predicted on {board}\n{profile}\n")?;
    writeln!(out, "{device_ms_per_token:.2} ms with launch overhead, simulated in {host_seconds_per_token:.2} s")?;
    let reading_ms = with_launches(&reading).as_secs_f64() * 1e3;
    writeln!(out, "{reading_ms:.2} ms to read the {} tokens before the prompt's last", prompt.len() - 1)?;
    Ok(())
}

/// The new tokens, the profile of reading the prompt, and the steps of one token, of which there is at least one.
fn generate(
    cli: &Cli,
    decoder: &mut Decoder,
    prompt: &[u32],
    mut emit: impl FnMut(u32) -> Result<()>,
) -> Result<(Vec<u32>, Profile, Vec<Step>)> {
    // The prompt's last token is a step like those that follow.
    let (&last, earlier) = prompt.split_last().expect("the prompt has a token");
    let bar = progress("reading the prompt", earlier.len().div_ceil(PROMPT_STEP) * decoder.layers(), "layers");
    for (index, part) in earlier.chunks(PROMPT_STEP).enumerate() {
        decoder.read(&decoder.upload(part)?, index * PROMPT_STEP, || bar.inc(1))?;
    }
    bar.finish_and_clear();
    let reading = decoder.chips().take_profile();

    let bar =
        if cli.json { progress("generating", cli.tokens as usize, "tokens") } else { indicatif::ProgressBar::hidden() };
    let mut tokens = Vec::new();
    let mut steps = Vec::new();
    let mut token = last;
    for position in bar.wrap_iter(earlier.len()..earlier.len() + cli.tokens as usize) {
        let started = Instant::now();
        let logits = decoder.step(&decoder.upload(&[token])?, position)?;
        let how = Sampling::new(u32::from(cli.seed) << 16 ^ position as u32).top_k(cli.top_k).top_p(cli.top_p);
        token = logits.sample(how.temperature(cli.temperature.unwrap_or(0.0)))?.to_vec()?[0];
        steps.push(Step { host_seconds: started.elapsed().as_secs_f64(), profile: decoder.chips().take_profile() });
        tokens.push(token);
        emit(token)?;
        if decoder.config.ends_text(token) {
            break;
        }
    }
    bar.finish_and_clear();
    Ok((tokens, reading, steps))
}

fn with_launches(profile: &Profile) -> Duration {
    profile.time() + profile.launch_overhead()
}

fn in_chat_template(message: &str) -> String {
    let turn = |role, text| format!("<|im_start|>{role}\n{text}<|im_end|>\n");
    let system = turn("system", "You are a helpful AI assistant named SmolLM, trained by Hugging Face");
    format!("{system}{}<|im_start|>assistant\n", turn("user", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(arguments: &[&str]) -> Result<String> {
        let mut out = Vec::new();
        run(&Cli::try_parse_from(["generate"].iter().chain(arguments))?, &mut out)?;
        Ok(String::from_utf8(out)?)
    }

    /// The tokens are those that PyTorch gives.
    #[test]
    fn counts_on_as_pytorch_does() -> Result<()> {
        let cases = [
            ("n150", "1, 2, 3, 4, 5, 6, 7, 8,", [216, 41, 28, 216]),
            ("p150", "10, 20, 30, 40, 50, 60,", [216, 39, 32, 28]),
            ("n300", "one, two, three, four, five, six,", [4962, 28, 4475, 28]),
        ];
        for (board, prompt, tokens) in cases {
            let json: serde_json::Value = output(&[prompt, "--tokens=4", "--json", "--board", board])?.parse()?;
            assert_eq!(json["tokens"], serde_json::json!(tokens), "{board}");
            assert_eq!(json.as_object().map(serde_json::Map::len), Some(3));
            let most = if board == "n300" { 3.0 } else { 2.5 };
            assert!(json["device_ms_per_token"].as_f64().is_some_and(|ms| 0.4 < ms && ms <= most), "{json}");
        }
        Ok(())
    }

    #[test]
    fn mistakes_are_named_before_the_weights_load() {
        let folder = env!("CARGO_MANIFEST_DIR");
        for (arguments, cause) in
            [(&[""][..], "no tokens"), (&["Hi", "--tokens=9000"], "8192"), (&["Hi", "--model", folder], "config.json")]
        {
            assert!(output(arguments).is_err_and(|error| error.to_string().contains(cause)), "{cause}");
        }
    }
}
