//! The cases of tt-kernel's errors. A case `NAME` is three files:
//!
//! | File | Holds |
//! |---|---|
//! | `NAME.rs` | the mistake, under a first line `//! TT0201: what it is.` |
//! | `NAME.stderr` | what the user is told |
//! | `NAME.right.rs` | its twin: the same code, mended |
//!
//! Those in `tt-runtime/tests/errors` fail at launch, and those under `cases` fail to compile.
//! `TRYBUILD=overwrite cargo test -p ui-tests` records their messages, and
//! `UPDATE_SNAPSHOTS=1 cargo test -p ui-tests` copies cases into `docs/reference/errors.md`.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// A mistake, its message and its twin.
pub struct Case {
    /// Its path within this crate, without an extension.
    pub name: String,
    /// The code that its first line announces.
    pub code: String,
    /// The mistake, without its first line and its `main`.
    pub wrong: String,
    /// The twin.
    pub right: String,
    /// The message.
    pub stderr: String,
}

/// The directory of this crate.
pub fn root() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

/// The text of a file, with Unix line endings.
pub fn read(path: &Path) -> io::Result<String> {
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    Ok(fs::read_to_string(path).map_err(named)?.replace("\r\n", "\n"))
}

impl Case {
    /// Reads the three files of `name`.
    pub fn load(name: &str) -> io::Result<Self> {
        let file = |extension: &str| read(&root().join(format!("{name}.{extension}")));
        let source = file("rs")?;
        let parts = source.strip_prefix("//! ").and_then(|rest| rest.split_once(": ").zip(rest.split_once("\n\n")));
        let ((code, _), (_, wrong)) =
            parts.ok_or_else(|| io::Error::other(format!("{name}.rs lacks its first line")))?;
        let wrong = wrong.trim_end_matches("\nfn main() {}\n").into();
        Ok(Self { name: name.into(), code: code.into(), wrong, right: file("right.rs")?, stderr: file("stderr")? })
    }

    /// Every case that fails to compile. A file that belongs to no whole case is an error.
    pub fn all() -> io::Result<Vec<Self>> {
        let mut names = std::collections::BTreeSet::new();
        for group in fs::read_dir(root().join("cases"))? {
            let group = group?;
            for file in fs::read_dir(group.path())? {
                let file = file?.file_name();
                let stem = file.to_string_lossy().split('.').next().unwrap_or_default().to_owned();
                names.insert(format!("cases/{}/{stem}", group.file_name().display()));
            }
        }
        names.iter().map(|name| Self::load(name)).collect()
    }

    /// Every line of both versions, after `-` if only the mistake has it, and after `+` if only the twin does.
    pub fn diff(&self) -> Vec<(char, &str)> {
        let (wrong, right): (Vec<_>, Vec<_>) = (self.wrong.lines().collect(), self.right.lines().collect());
        // The length of the longest common subsequence of each pair of tails.
        let mut common = vec![vec![0; right.len() + 1]; wrong.len() + 1];
        for (i, j) in (0..wrong.len()).rev().flat_map(|i| (0..right.len()).rev().map(move |j| (i, j))) {
            common[i][j] =
                if wrong[i] == right[j] { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
        }
        let (mut i, mut j, mut lines) = (0, 0, Vec::new());
        while i < wrong.len() || j < right.len() {
            let mark = match (wrong.get(i), right.get(j)) {
                (a, b) if a == b => ' ',
                (Some(_), Some(_)) if common[i + 1][j] < common[i][j + 1] => '+',
                (Some(_), _) => '-',
                (None, _) => '+',
            };
            lines.push((mark, if mark == '+' { right[j] } else { wrong[i] }));
            (i, j) = (i + usize::from(mark != '+'), j + usize::from(mark != '-'));
        }
        lines
    }
}
