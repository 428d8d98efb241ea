//! Downloading a model from the Hugging Face hub, once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use indicatif::{ProgressBar, ProgressStyle};
use tokenizers::Tokenizer;
use tt_ops::SafeTensors;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use super::{Result, read_json};

/// How long the hub may be silent. A mirror may first have to fetch the file itself.
const PATIENCE: Duration = Duration::from_secs(300);

/// A file's name, and whether a download is such a file rather than, say, a proxy's login page.
pub type File = (&'static str, fn(&Path) -> bool);

/// A model's sizes.
pub const CONFIG: File = ("config.json", is_json);
/// A language model's tokenizer.
pub const TOKENIZER: File = ("tokenizer.json", |path| Tokenizer::from_file(path).is_ok());
/// A model's weights.
pub const WEIGHTS: File = ("model.safetensors", |path| SafeTensors::open(path).is_ok());

/// Whether a file holds a JSON object.
pub fn is_json(path: &Path) -> bool {
    read_json::<serde_json::Map<_, _>>(path).is_ok()
}

/// The folder of a model's `files`, in the user's cache. `HF_ENDPOINT` names a mirror of the hub.
pub fn fetch(model: &str, files: &[File]) -> Result<PathBuf> {
    let cache = cache_folder(env::var_os("XDG_CACHE_HOME"), env::home_dir());
    let folder =
        cache.ok_or("there is no home folder to keep the model in; pass `--model`")?.join("tt-kernel").join(model);
    let hub = env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty());
    let hub = hub.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
    let agent = client(PATIENCE).build().new_agent();
    for &file @ (name, _) in files.iter().filter(|(name, _)| !folder.join(name).exists()) {
        let url = format!("{hub}/{model}/resolve/main/{name}");
        download(&agent, &url, &folder, file).map_err(|cause| {
            format!("cannot download {url} to `{}`: {cause}\nhelp: pass a copy with `--model`", folder.display())
        })?;
    }
    Ok(folder)
}

/// XDG's rule: a path that is empty or relative counts as unset.
fn cache_folder(xdg: Option<OsString>, home: Option<PathBuf>) -> Option<PathBuf> {
    xdg.map(PathBuf::from).into_iter().chain(home.map(|home| home.join(".cache"))).find(|path| path.is_absolute())
}

fn client(patience: Duration) -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_per_read(Some(patience))
}

fn download(agent: &Agent, url: &str, folder: &Path, (name, is_valid): File) -> Result<()> {
    let body = agent.get(url).call()?.into_body();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let progress = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style).with_message(name);
    // The file gets its name only once it is whole and valid.
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let bytes = io::copy(&mut progress.wrap_read(body.into_reader()), &mut file)?;
    progress.finish_and_clear();
    if !is_valid(file.path()) {
        return Err(format!("the {bytes} bytes that came are not a valid `{name}`").into());
    }
    file.persist(folder.join(name))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// Downloads from a server of its own, which promises `missing` bytes more than `body` and never sends them.
    /// Gives the outcome, and how many files it left.
    fn download_from_mock(file: File, body: &'static str, missing: usize) -> Result<(Result<()>, usize)> {
        let (listener, folder) = (TcpListener::bind("127.0.0.1:0")?, tempfile::tempdir()?);
        let url = format!("http://{}/", listener.local_addr()?);
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept()?;
            BufReader::new(&stream).lines().map_while(io::Result::ok).find(String::is_empty);
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len() + missing)?;
            io::copy(&mut stream, &mut io::sink())
        });
        let agent = client(Duration::from_secs(if missing > 0 { 1 } else { 60 })).proxy(None).build().new_agent();
        Ok((download(&agent, &url, folder.path(), file), fs::read_dir(&folder)?.count()))
    }

    #[test]
    fn only_whole_and_valid_files_are_kept() -> Result<()> {
        for file in [CONFIG, TOKENIZER, WEIGHTS] {
            let (outcome, left) = download_from_mock(file, "<html>Please log in</html>", 0)?;
            assert!(outcome.is_err_and(|error| error.to_string().contains("not a valid")) && left == 0);
        }
        let config = r#"{"model_type":"bert"}"#;
        let (outcome, left) = download_from_mock(CONFIG, config, 1)?;
        assert!(outcome.is_err_and(|error| error.to_string().contains("timeout")) && left == 0);
        assert!(matches!(download_from_mock(CONFIG, config, 0)?, (Ok(()), 1)));
        Ok(())
    }

    #[test]
    fn an_empty_or_relative_cache_folder_is_ignored() {
        let root = env::temp_dir();
        let folder = |xdg: &Path| cache_folder(Some(xdg.into()), Some(root.clone()));
        assert_eq!(folder(&root), Some(root.clone()));
        assert_eq!([folder("".as_ref()), folder("here".as_ref())], [(); 2].map(|()| Some(root.join(".cache"))));
    }
}
