//! The parameters: those that each role can take, and that one name has one type.

use std::collections::HashMap;

use super::effects::check_plain;
use super::{Checked, Violation, error, malformed, unlinked};
use crate::ir::{End, Function, Param, ParamKind, Role, Shape, View};
use crate::program::Draft;
use crate::{Code, Diagnostic};

/// Checks the parameters of a kernel of `role`, or of a formula.
pub(super) fn check_params(function: &Function, role: Option<Role>) -> Result<(), Violation> {
    for param in &function.params {
        check_param(function, param, role).map_err(Violation::at(param.loc))?;
    }
    Ok(())
}

fn check_param(function: &Function, Param { name, kind, words, .. }: &Param, role: Option<Role>) -> Checked {
    match *kind {
        ParamKind::Symbol(_) => return Err(unlinked(&format!("the value of `{name}`"))),
        ParamKind::Unknown | ParamKind::Noc(2..) => return Err(unlinked(&format!("the type of `{name}`"))),
        ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page) => match page.row {
            Some(_) if page.any == page.format.is_some() => return Err(unlinked(&format!("the format of `{name}`"))),
            Some(true) => check_plain(name, page)?,
            Some(false) => {}
            None => return Err(unlinked(&format!("the kind of page of `{name}`"))),
        },
        ParamKind::Noc(_) | ParamKind::Fabric | ParamKind::Dst(_) | ParamKind::Value(_) | ParamKind::Semaphore => {}
    }
    for &(var, element) in words {
        if function.vars.get(var.index()).is_none_or(|var| element >= var.len.unwrap_or(1)) {
            return Err(malformed(format!("a word of `{name}` goes to a variable or element that does not exist")));
        }
    }
    let (taker, help) = match role {
        _ if can_take(role, kind) => return Ok(()),
        Some(Role::Compute) => {
            ("a compute kernel", "compute takes `DstRegs`, `Producer`, `Consumer`, `Local`, `Shard` and plain values")
        }
        Some(Role::Reader | Role::Writer) => {
            ("a reader or writer", "tile math belongs to the compute kernel; hand it the tiles through a buffer")
        }
        None => ("a formula", "a formula can name the arguments that the host gives, and `core`"),
    };
    Err(error(Code::WrongRole, format!("{taker} cannot take `{name}`, which is `{kind}`"), help))
}

/// `role` is `None` for a formula.
fn can_take(role: Option<Role>, kind: &ParamKind) -> bool {
    let moves_data = matches!(role, Some(Role::Reader | Role::Writer));
    let computes = role == Some(Role::Compute);
    match kind {
        ParamKind::Value(_) | ParamKind::Tensor(_, View::Shard, _) => true,
        ParamKind::Tensor(_, View::Pages | View::Banks, _) | ParamKind::Semaphore => !computes,
        ParamKind::Fabric => !computes,
        ParamKind::Noc(_) | ParamKind::Buffer(End::Scratch, _) => moves_data,
        ParamKind::Buffer(End::Producer | End::Consumer | End::Local, _) => moves_data || computes,
        ParamKind::Dst(_) => computes,
        ParamKind::Symbol(_) | ParamKind::Unknown => false,
    }
}

/// Checks that all kernels and formulas agree on each name.
pub(super) fn check_names(draft: &Draft) -> Result<(), Diagnostic> {
    let mut firsts: HashMap<&str, (&Function, &Param)> = HashMap::new();
    for (position, function) in draft.functions().enumerate() {
        let is_formula = position >= draft.kernels.len();
        for param in &function.params {
            let is_own_core = is_formula && param.name == "core" && param.kind == ParamKind::Value(Shape::Core);
            if param.kind.is_processor() || is_own_core {
                continue;
            }
            let (owner, first) = *firsts.entry(&param.name).or_insert((function, param));
            if let Some(code) = disagreement(&first.kind, &param.kind) {
                let message = format!(
                    "`{}` is `{}` here, but `{}` in `{}`; in a program one name is one value",
                    param.name, param.kind, first.kind, owner.name
                );
                let error = Diagnostic::new(code, message).help("give both one type, or different names");
                return Err(function.label(error, param.loc, "").label(owner.location(first.loc), "the other one"));
            }
        }
    }
    Ok(())
}

/// Kernels may take different ends of a buffer and different views of a tensor. All else must be equal.
fn disagreement(first: &ParamKind, later: &ParamKind) -> Option<Code> {
    let (is_same_kind, is_same_page) = match (first, later) {
        (ParamKind::Tensor(a, _, ours), ParamKind::Tensor(b, _, theirs)) => (a == b, ours == theirs),
        (ParamKind::Buffer(a, ours), ParamKind::Buffer(b, theirs)) => {
            ((*a == End::Scratch) == (*b == End::Scratch), ours == theirs)
        }
        _ => (first == later, true),
    };
    match (is_same_kind, is_same_page) {
        (false, _) => Some(Code::Declaration),
        (true, false) => Some(Code::FormatMismatch),
        (true, true) => None,
    }
}
