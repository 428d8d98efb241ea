//! What it takes to run TT-Metalium on Tenstorrent's simulator. The scripts are in `simulator/`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, io};

pub(crate) const HOW_TO_SET_UP: &str = "run `tt-simulator-setup` once, which `cargo install tt-export` gives";

macro_rules! scripts {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../simulator/", $path)))),*] };
}

const SCRIPTS: [(&str, &str); 7] =
    scripts!("setup", "common.sh", "cxx", "mend_compiler.py", "include/sfpi.h", "wormhole2.yaml", "wormhole4.yaml");

/// Where `setup` installs, as `common.sh` has it.
pub(crate) fn installation() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    cache.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("tt-kernel/metalium-0.81")
}

pub(crate) fn write_scripts(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("include"))?;
    for (path, text) in SCRIPTS {
        fs::write(folder.join(path), text)?;
        #[cfg(unix)]
        fs::set_permissions(folder.join(path), std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}

/// Installs ttnn and a compiler for kernels, unless they are there. Returns where, and how the script ended.
pub fn set_up_simulator() -> io::Result<(PathBuf, ExitStatus)> {
    let folder = tempfile::tempdir()?;
    write_scripts(folder.path())?;
    Ok((installation(), Command::new("bash").arg(folder.path().join("setup")).status()?))
}
