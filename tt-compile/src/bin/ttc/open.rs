//! From the command line's model to an executable.

use std::collections::HashSet;
use std::path::Path;

use tt_compile::{Array, Bindings, Board, Code, Executable, Graph, Result};

use crate::arguments::Model;
use crate::destinations::Destinations;
use crate::output::error;

pub type Inputs<'a> = [(&'a str, Array)];

/// A name stands for its board, even if a file has that name too.
pub fn board(text: &str) -> Result<Board> {
    let is_path = text.contains(['.', '/', '\\']) || Path::new(text).exists();
    text.parse().or_else(|unknown| if is_path { tt_compile::load_board(text) } else { Err(unknown) })
}

impl Model {
    pub fn read_inputs(&self) -> Result<Vec<(&str, Array)>> {
        check_distinct("input", self.inputs.iter().map(|(name, _)| name))?;
        self.inputs.iter().map(|(name, path)| Ok((name.as_str(), Array::load_npy(path)?))).collect()
    }

    pub fn chosen_board(&self) -> Result<Option<Board>> {
        self.board.as_deref().map(board).transpose()
    }

    /// The graph of a source model. A compiled file has none. Fails if a file of the model is to be `written`.
    pub fn import(&self, inputs: &Inputs<'_>, written: &Destinations<'_>) -> Result<Option<Graph>> {
        written.spare(self.inputs.iter().map(|(_, path)| path.as_path()))?;
        written.spare(self.board.iter().map(Path::new).chain([self.path.as_path()]))?;
        if !tt_compile::is_source(&self.path) {
            return Ok(None);
        }
        check_distinct("shape of", self.shapes.iter().map(|(name, _)| name))?;
        let mut bindings = Bindings::default();
        for (name, sides) in &self.shapes {
            bindings = match sides[..] {
                [size] => bindings.dimension(name, size),
                _ => bindings.shape(name, sides),
            };
        }
        for (name, array) in inputs {
            bindings = bindings.value(name, array.clone());
        }
        let graph = tt_compile::import(&self.path, self.function.as_deref(), &bindings)?;
        written.spare(graph.weight_files())?;
        Ok(Some(graph))
    }

    /// Compiles what [`Self::import`] gave, or else loads the file.
    pub fn executable(&self, graph: Option<Graph>, board: Option<Board>) -> Result<Executable> {
        if let Some(graph) = graph {
            return tt_compile::compile(&graph, board.unwrap_or(Board::N150), &self.options());
        }
        let loaded = match board {
            Some(board) => Executable::load_for(&self.path, board),
            None => Executable::load(&self.path),
        }?;
        let options = [
            ("--shape", !self.shapes.is_empty()),
            ("--function", self.function.is_some()),
            ("--format", self.format.is_some()),
            ("--no-fuse", self.no_fuse),
            ("--split-signs", self.split_signs),
        ];
        match options.iter().find(|(_, is_given)| *is_given) {
            Some((option, _)) => {
                let message = format!("`{}` is compiled already, so `{option}` cannot change it", self.path.display());
                Err(error(Code::ModelInput, message, "leave it out, or give the source model"))
            }
            None => Ok(loaded),
        }
    }

    pub fn open(&self, inputs: &Inputs<'_>, written: &Destinations<'_>) -> Result<Executable> {
        let board = self.chosen_board()?;
        let executable = self.executable(self.import(inputs, written)?, board)?;
        executable.check_given_inputs(inputs)?;
        Ok(executable)
    }
}

fn check_distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(error(Code::ModelInput, format!("the {what} `{name}` is given twice"), "give it once")),
        None => Ok(()),
    }
}
