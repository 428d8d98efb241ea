//! Where the sources of a crate and of its dependencies are.
//!
//! A macro runs in rustc's process, so it can read rustc's arguments. They name the crate's root, and the compiled form of
//! each dependency. Beside that lies a `.d` file, which lists the dependency's sources, with its root first.

use std::io::Read;
use std::path::{Path, PathBuf};

/// A compiled crate names the crates that it depends on within this many bytes of its start.
const HEADER_BYTES: u64 = 1 << 16;

/// Our crates that use `tt-kernel` and have no device code.
const HOST_ONLY: [&str; 2] = ["tt_runtime", "tt_export"];

/// The sources of a crate.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// Its root file, such as `src/lib.rs`.
    pub root: Option<PathBuf>,
    /// The name of each crate that it can use, with that crate's root file or its compiled form.
    pub dependencies: Vec<(String, PathBuf)>,
    /// Files, each with the text to take in place of its own.
    pub overlay: Vec<(PathBuf, String)>,
}

impl Package {
    /// The crate that this process is compiling. It is empty if the process is no compiler.
    pub(crate) fn being_compiled() -> Self {
        let mut arguments = Vec::new();
        for argument in std::env::args_os().skip(1).filter_map(|argument| argument.into_string().ok()) {
            match argument.strip_prefix('@').and_then(|list| std::fs::read_to_string(list).ok()) {
                Some(list) => arguments.extend(list.lines().map(String::from)),
                None => arguments.push(argument),
            }
        }
        let mut package = Self::default();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let dependency = if argument == "--extern" {
                arguments.next().map(String::as_str)
            } else {
                argument.strip_prefix("--extern=")
            };
            if let Some((name, path)) = dependency.and_then(|dependency| dependency.split_once('=')) {
                // Options such as `priv:` stand before the name.
                let name = name.rsplit_once(':').map_or(name, |(_, name)| name);
                package.dependencies.push((name.into(), path.into()));
            } else if argument.ends_with(".rs") && !argument.starts_with('-') {
                package.root.get_or_insert(argument.into());
            }
        }
        package
    }

    /// The crate that `name` means in the dependency `user`, or in this crate.
    pub(super) fn dependency(&self, user: Option<&Path>, name: &str) -> Option<PathBuf> {
        let direct = self.dependencies.iter().find(|(known, _)| known == name).map(|(_, path)| path.clone());
        let Some(user) = user.filter(|user| !is_source(user)) else { return direct };
        // The name of a compiled crate ends in a hash, which its users record. That tells versions apart.
        let header = header(user).filter(|header| header.contains(name))?;
        let prefix = format!("lib{name}-");
        let is_used = |path: &PathBuf| {
            let hash = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix(&prefix));
            hash.is_some_and(|hash| header.contains(hash))
        };
        if direct.as_ref().is_some_and(is_used) {
            return direct;
        }
        let beside = std::fs::read_dir(user.parent()?).ok()?.flatten().map(|entry| entry.path());
        let mut used =
            beside.filter(|path| path.extension().is_some_and(|extension| extension == "rmeta")).filter(is_used);
        used.next().filter(|_| used.next().is_none())
    }

    /// The dependencies that may have device code.
    pub(super) fn device_crates(&self) -> impl Iterator<Item = &Path> {
        let may_have = |(name, path): &&(String, PathBuf)| {
            !HOST_ONLY.contains(&name.as_str())
                && name != "tt_kernel"
                && (is_source(path) || header(path).is_some_and(|header| header.contains("tt_kernel_macros")))
        };
        self.dependencies.iter().filter(may_have).map(|(_, path)| path.as_path())
    }
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

fn header(compiled: &Path) -> Option<String> {
    let file = std::fs::File::open(compiled.with_extension("rmeta")).or_else(|_| std::fs::File::open(compiled));
    let mut bytes = Vec::new();
    file.ok()?.take(HEADER_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The root file of a dependency.
pub(super) fn root_of(dependency: &Path) -> Option<PathBuf> {
    if is_source(dependency) {
        return Some(dependency.into());
    }
    let name = dependency.file_stem()?.to_str()?.strip_prefix("lib")?;
    let rules = std::fs::read_to_string(dependency.with_file_name(format!("{name}.d"))).ok()?;
    let (_, sources) = rules.lines().next()?.split_once(": ")?;
    let end = sources.match_indices(' ').map(|(at, _)| at).find(|at| !sources[..*at].ends_with('\\'));
    // Cargo compiles all members of a workspace from its root, and gives any other crate an absolute path.
    Some(sources[..end.unwrap_or(sources.len())].replace("\\ ", " ").into())
}
