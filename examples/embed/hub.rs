//! Downloading the model from the Hugging Face hub, once.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use indicatif::{ProgressBar, ProgressStyle};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use crate::Result;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// The folder of the model's files, in the user's cache. `HF_ENDPOINT` names a mirror of the hub.
pub fn fetch_model() -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder =
        cache.ok_or("there is no home folder to keep the model in; pass `--model`")?.join("tt-kernel").join(MODEL);
    let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        if !folder.join(name).exists() {
            let url = format!("{}/{MODEL}/resolve/main/{name}", hub.trim_end_matches('/'));
            download(&url, &folder, name).map_err(|cause| {
                format!("cannot download {url} to `{}`: {cause}\nhelp: pass a copy with `--model`", folder.display())
            })?;
        }
    }
    Ok(folder)
}

fn download(url: &str, folder: &Path, name: &'static str) -> Result<()> {
    let agent = Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)));
    let body = agent.build().new_agent().get(url).call()?.into_body();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let progress = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style).with_message(name);
    // The file gets its name only once it is whole.
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut progress.wrap_read(body.into_reader()), &mut file)?;
    file.persist(folder.join(name))?;
    progress.finish_and_clear();
    Ok(())
}
