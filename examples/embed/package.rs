//! Records the encoder as a Python package.

use tt_export::{Export, Recorder};
use tt_ops_examples::models::{Result, progress};

use crate::encoder::Encoder;

/// Records a call for each of `texts`, and one for each other length up to `longest`.
pub fn record(recorder: &Recorder, encoder: &Encoder, texts: &[Vec<u32>], longest: usize) -> Result<Export> {
    // The launches depend only on the length, so any tokens will do.
    recorder.assume_only_uploaded("ids");
    let other_lengths = (2..=longest).filter(|len| texts.iter().all(|ids| ids.len() != *len));
    let others = other_lengths.map(|len| texts[0].iter().copied().cycle().take(len).collect());
    let calls: Vec<Vec<u32>> = texts.iter().cloned().chain(others).collect();
    let progress = progress("recording", calls.len(), "calls");
    for ids in progress.wrap_iter(calls.iter()) {
        let ids = encoder.upload(ids)?;
        let call = recorder.call(ids.context().device())?.input("ids", ids.rows()?)?;
        let embedding = encoder.encode_uploaded(&ids, || {})?;
        call.output(embedding.tiles()?)?.finish()?;
    }
    progress.finish_and_clear();
    Ok(recorder.package("minilm")?)
}
