//! What the macro sees of the code around a program.

mod constants;
mod fixture;
mod generics;
mod names;
mod symbols;
mod workspace;

use std::path::{Path, PathBuf};

use tt_kernel_ir::ir::{Expr, Function, Op, ParamKind, StmtKind, walk};
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::scalar::{Ty, UNKNOWN};

fn in_workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The source of each call, parameter and integer of a draft that the macro could not see.
fn unseen(draft: &Draft) -> Vec<String> {
    draft.functions().flat_map(unseen_in).collect()
}

fn unseen_in(function: &Function) -> Vec<String> {
    let params = function.params.iter().filter(|param| param.kind == ParamKind::Unknown);
    let mut places: Vec<_> = params.map(|param| param.loc).collect();
    walk(&function.body, &mut |stmt| {
        let mut is_unseen = matches!(&stmt.kind, StmtKind::Op(op) if matches!(**op, Op::Opaque { .. }));
        stmt.for_each_expr(&mut |expr| {
            expr.walk(&mut |part| match part {
                Expr::Const(word, ty) => is_unseen |= *word == UNKNOWN && !ty.is_float(),
                Expr::Binary(op, ty, ..) => is_unseen |= op.result(*ty) == Ty::Unknown,
                _ => {}
            });
        });
        places.extend(is_unseen.then_some(stmt.loc));
    });
    places.dedup();
    places
        .into_iter()
        .map(|loc| function.location(loc))
        .map(|place| format!("{place}: {}", place.text.trim()))
        .collect()
}
