//! Records the decoder as a Python package.

use tt_export::{Export, Recorder};
use tt_ops_examples::models::{Result, progress};

use crate::decoder::{Decoder, likeliest};

/// Records a step of one token at each of the first `longest` positions: those of the prompt, and then the model's own.
pub fn record(recorder: &Recorder, decoder: &mut Decoder, prompt: &[u32], longest: usize) -> Result<Export> {
    recorder.assume_only_uploaded("token");
    for cache in decoder.caches() {
        recorder.state(cache.keys().tiles()?)?;
        recorder.state(cache.values().tiles()?)?;
    }
    let bar = progress("recording", longest, "positions");
    let mut next = prompt[0];
    for position in bar.wrap_iter(0..longest) {
        let token = decoder.upload(&[prompt.get(position).copied().unwrap_or(next)])?;
        let call = recorder.call(token[0].context().device())?;
        let call = call.input("token", token[0].rows()?)?.value("position", position as i64)?;
        let choice = likeliest(&decoder.step(&token, position)?)?;
        call.output(choice.rows()?)?.finish()?;
        next = choice.to_vec()?[0];
    }
    bar.finish_and_clear();
    Ok(recorder.package("smollm2")?)
}
