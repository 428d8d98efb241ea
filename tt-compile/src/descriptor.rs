//! A board as JSON. Users keep these files, and each compiled model holds one, so every later release must read them.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tt_runtime::__private::save_report;
use tt_runtime::{Arch, Board, Chip, Code, Result};

use crate::error::{error, printable};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 16;

/// What a file leaves out is as on the product.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Descriptor {
    version: u32,
    product: String,
    grid: Option<[u32; 2]>,
    harvested_rows: Option<Vec<u32>>,
    harvested_columns: Option<Vec<u32>>,
    harvested_dram_banks: Option<Vec<u32>>,
    // These follow from the others. They are there for the reader.
    architecture: Option<String>,
    l1_bytes: Option<u32>,
    dram_banks: Option<u32>,
}

/// It is read first, since a later version may have other fields.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Descriptor {
    pub fn of(board: Board) -> Self {
        let architecture = match board.arch() {
            Arch::Wormhole => "wormhole",
            Arch::Blackhole => "blackhole",
        };
        Self {
            version: VERSION,
            product: board.name().into(),
            grid: Some([board.grid().width(), board.grid().height()]),
            harvested_rows: Some(board.harvested_rows()),
            harvested_columns: Some(board.harvested_columns()),
            harvested_dram_banks: Some(board.harvested_dram_bank().into_iter().collect()),
            architecture: Some(architecture.into()),
            l1_bytes: Some(board.arch().l1_bytes()),
            dram_banks: Some(Chip::new(board).dram_banks()),
        }
    }

    /// The board, or why there is no such board.
    pub fn board(&self) -> Result<Board, String> {
        check_version(self.version)?;
        let board = self.build().map_err(|error| {
            let diagnostic = &error.diagnostics()[0];
            // The other fixes name methods of `Board`.
            let help = diagnostic.help.iter().filter(|help| !help.contains('`'));
            help.fold(diagnostic.message.clone(), |message, help| format!("{message}; {help}"))
        })?;
        let actual = Self::of(board);
        agree("architecture", self.architecture.as_deref().map(str::to_lowercase), actual.architecture)?;
        agree("l1_bytes", self.l1_bytes, actual.l1_bytes)?;
        agree("dram_banks", self.dram_banks, actual.dram_banks)?;
        Ok(board)
    }

    fn build(&self) -> Result<Board> {
        let mut board: Board = self.product.parse()?;
        // An empty list for the other architecture's kind of line says nothing.
        let is_wormhole = board.arch() == Arch::Wormhole;
        if let Some(rows) = self.harvested_rows.as_ref().filter(|rows| is_wormhole || !rows.is_empty()) {
            board = board.with_harvested_rows(rows)?;
        }
        if let Some(columns) = self.harvested_columns.as_ref().filter(|columns| !is_wormhole || !columns.is_empty()) {
            board = board.with_harvested_columns(columns)?;
        }
        board = match self.harvested_dram_banks.as_deref() {
            None => board,
            Some(banks @ ([] | [_])) => board.with_harvested_dram_bank(banks.first().copied())?,
            Some(_) => return Err(error(Code::Board, "at most one DRAM bank is harvested", "name one, or none")),
        };
        self.grid.map_or(Ok(board), |[width, height]| board.with_grid(width, height))
    }
}

fn check_version(version: u32) -> Result<(), String> {
    match version {
        VERSION => Ok(()),
        _ => Err(format!("it has version {version}, and this release reads version {VERSION}")),
    }
}

fn agree<T: PartialEq + Display>(field: &str, given: Option<T>, actual: Option<T>) -> Result<(), String> {
    match given.zip(actual) {
        Some((given, actual)) if given != actual => {
            Err(format!("its `{field}` is {given}, and such a board has {actual}; correct it, or leave it out"))
        }
        _ => Ok(()),
    }
}

/// Writes a board's descriptor, a small JSON file. A failure leaves the old file.
pub fn save_board(board: Board, path: impl AsRef<Path>) -> Result<()> {
    save_report(path.as_ref(), |out| {
        serde_json::to_writer_pretty(&mut *out, &Descriptor::of(board))?;
        writeln!(out)
    })
}

/// Reads a descriptor, as [`save_board`] writes it.
///
/// # Errors
///
/// If the file is no descriptor, or there is no such board.
pub fn load_board(path: impl AsRef<Path>) -> Result<Board> {
    let path = path.as_ref();
    let help = "`ttc descriptor -o FILE` writes one to start from";
    let unreadable = |cause: &dyn Display| {
        let message = format!("cannot read the descriptor `{}`: {}", path.display(), printable(&cause.to_string()));
        error(Code::File, message, help)
    };
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| unreadable(&cause))? as u64 > MAX_BYTES {
        return Err(unreadable(&format!("it has more than {MAX_BYTES} bytes")));
    }
    let text = str::from_utf8(&bytes).map_err(|_| unreadable(&"it is not UTF-8 text; save it as that"))?;
    let text = text.trim_start_matches('\u{feff}');
    let no_board = |cause: String| {
        error(Code::Board, format!("`{}` describes no board: {}", path.display(), printable(&cause)), help)
    };
    if let Ok(Versioned { version }) = serde_json::from_str(text) {
        check_version(version).map_err(no_board)?;
    }
    let descriptor: Descriptor = serde_json::from_str(text).map_err(|cause| unreadable(&cause))?;
    descriptor.board().map_err(no_board)
}
