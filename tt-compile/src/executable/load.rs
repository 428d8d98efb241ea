//! Opens a compiled file, and checks all of it again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use tt_kernel_ir::ir::{ParamKind, View};
use tt_runtime::{Board, Chip, Code, Cores, Error, Placement, Result};

use super::checker::Checker;
use super::{Contents, Executable};
use crate::binary::{self, damaged};
use crate::error::{error, printable};

/// `board` is `None` for the file's own.
pub(super) fn load(path: &Path, board: Option<Board>) -> Result<Executable> {
    let (mut manifest, weights) = binary::read(path)?;
    for call in &mut manifest.calls {
        call.operation = printable(&call.operation);
    }
    let own = manifest.board.board().map_err(|cause| damaged(path, format!("in its descriptor, {cause}")))?;
    let check = || {
        let mut programs = Vec::new();
        for (number, stored) in manifest.programs.iter().enumerate() {
            let program = stored.read().map_err(|cause| damaged(path, format!("in program {number}, {cause}")))?;
            programs.push(Arc::new(program));
        }
        let contents = Contents { manifest, programs, weights };
        let uses = contents.uses().map_err(|cause| damaged(path, cause))?;
        let board = board.unwrap_or(own);
        if let Some(reason) = contents.misfit(own, board) {
            let message = format!("`{}` does not fit {board}: it was compiled for {own}, and {reason}", path.display());
            return Err(error(Code::Board, message, "compile the model for this board"));
        }
        Executable::check(contents, uses, board, Checker::default()).map_err(|cause| failed(path, own, board, &cause))
    };
    // The engine relies on rules that rustc enforces in kernels, and the IR does not show all of those.
    let broken = |_| Err(damaged(path, "a program in it breaks a rule that every compiled kernel keeps"));
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(broken)
}

fn failed(path: &Path, own: Board, board: Board, cause: &Error) -> Error {
    let mut diagnostic = cause.diagnostics()[0].clone();
    let (verdict, help) = match board == own {
        true => ("fails its checks".into(), "the file is damaged; copy it again, or compile the model again"),
        false => (format!("was compiled for {own}, and does not fit {board}"), "compile the model for this board"),
    };
    diagnostic.message = format!("`{}` {verdict}: {}", path.display(), diagnostic.message);
    diagnostic.help(help).into()
}

impl Contents {
    /// Why a plan for `own` cannot run on `board`. Harvesting changes only its time.
    fn misfit(&self, own: Board, board: Board) -> Option<String> {
        if own.arch() != board.arch() {
            return Some(format!("needs a {}, not a {}", own.arch(), board.arch()));
        }
        let placements = || self.manifest.tensors.iter().map(|tensor| tensor.spec.placement);
        let groups = self.manifest.calls.iter().flat_map(|call| &call.groups);
        let mut cores: Vec<_> = groups.map(|group| Cores::around(group.cores.iter().copied())).collect();
        cores.extend(placements().filter_map(|placement| match placement {
            Placement::Sharded(sharding) => Some(sharding.cores),
            // On fewer cores, it would take more of each than the plan has left it.
            Placement::L1 => Some(own.grid()),
            Placement::Dram | Placement::DramSharded(_) => None,
        }));
        let width = cores.iter().map(|cores| cores.x.end).fold(0, u32::max);
        let height = cores.iter().map(|cores| cores.y.end).fold(0, u32::max);
        let grid = board.grid();
        if width > grid.width() || height > grid.height() {
            return Some(format!("needs {width}x{height} cores, where there are {}x{}", grid.width(), grid.height()));
        }
        let mut params = self.programs.iter().flat_map(|program| program.functions()).flat_map(|it| &it.params);
        let names_banks = params.any(|param| matches!(param.kind, ParamKind::Tensor(_, View::Banks, _)))
            || placements().any(|placement| matches!(placement, Placement::DramSharded(_)));
        let [planned, found] = [own, board].map(|board| Chip::new(board).dram_banks());
        (names_banks && planned != found).then(|| format!("its kernels count on {planned} DRAM banks, not {found}"))
    }
}
