//! Buffers that share memory or move in it. The checks follow their counts, and leave their bytes to the launch.
//!
//! So they do with the elements of short tiles.

use tt_kernel_ir::ir::{Op, ParamKind, walk};
use tt_kernel_ir::program::{BufferDecl, Draft};
use tt_kernel_ir::{Code, TILE_SIDE};

use crate::verdict::{Coverage, Obstacle};
use crate::{Finding, Passed};

/// Each wrong `shares`.
pub(crate) fn check_declarations(program: &Draft) -> Result<(), Vec<Finding>> {
    let wrong = |buffer: &BufferDecl| {
        let function = &buffer.depth.function;
        Some(Finding::new(function, function.loc, program.wrong_sharing(buffer)?))
    };
    let findings: Vec<_> = program.buffers.iter().filter_map(wrong).collect();
    if findings.is_empty() { Ok(()) } else { Err(findings) }
}

/// Takes back a proof of buffers that share memory or move. That is no cause for a warning.
pub(crate) fn leave_to_launch(program: &Draft, passed: &mut Passed) {
    let Some(obstacle) = find_sharing(program).or_else(|| find_move(program)) else { return };
    if !matches!(passed.checked.buffers, Coverage::LeftToLaunch(_)) {
        passed.checked.buffers = Coverage::LeftToLaunch(obstacle.text());
    }
    let unproved = obstacle.finding(Code::NotProved, "this program demands proof, and its buffers are not proved");
    passed.unproved.get_or_insert(unproved);
}

/// What keeps the launches of stated tensors from following the contents of pages.
pub(crate) fn find_unfollowed_pages(program: &Draft) -> Option<Obstacle> {
    find_sharing(program).or_else(|| find_move(program)).or_else(|| find_short_tiles(program))
}

fn find_short_tiles(program: &Draft) -> Option<Obstacle> {
    program.kernels.iter().find_map(|kernel| {
        let short = kernel.function.params.iter().find(|param| {
            matches!(param.kind, ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page) if page.tile_rows != TILE_SIDE)
        })?;
        let reason = format!("only a launch follows the short tiles of `{}`", short.name);
        Some(Obstacle::new(&kernel.function, short.loc, reason, "move the conditions to `#[requires(..)]`"))
    })
}

fn find_sharing(program: &Draft) -> Option<Obstacle> {
    program.buffers.iter().find_map(|BufferDecl { name, depth, shares, .. }| {
        let reason = format!("only a launch shows whether live pages of `{name}` and `{}` overlap", shares.as_ref()?);
        Some(Obstacle::new(&depth.function, depth.function.loc, reason, "give each buffer memory of its own"))
    })
}

fn find_move(program: &Draft) -> Option<Obstacle> {
    program.kernels.iter().find_map(|kernel| {
        let mut first = None;
        walk(&kernel.function.body, &mut |stmt| {
            if let Some(Op::Move { .. }) = stmt.as_op() {
                first.get_or_insert(stmt.loc);
            }
        });
        let reason = "only a launch shows whether both ends of a buffer move alike";
        Some(Obstacle::new(&kernel.function, first?, reason, "fill each page anew, in place of `move_to`"))
    })
}
