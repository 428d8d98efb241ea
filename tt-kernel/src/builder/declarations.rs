//! The rules about a program's names, which the macro checks as it parses.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Function, Loc, ParamKind};
use tt_kernel_ir::program::{BufferDecl, Draft};

use super::{Caller, Recorded, label, mistake};

fn refuse(function: &Function, loc: Loc, message: String, help: &str) -> Recorded<()> {
    Err(function.label(*mistake(Code::Declaration, message, help), loc, "").into())
}

/// Leaves only the arguments that the host gives, and checks that the buffers and the kernels fit together.
pub(super) fn settle(draft: &mut Draft, caller: Caller) -> Recorded<()> {
    let whole = |message, help| Err(label(*mistake(Code::Declaration, message, help), caller).into());
    if draft.kernels.is_empty() {
        return whole("this program has no kernel", "add one with `reader`, `compute` or `writer`");
    }
    if !draft.wired_by_name && (draft.kernels.len() > 1 || !draft.buffers.is_empty()) {
        let help = "start with `ProgramBuilder::new`, or join several launches with `Launch::with`";
        return whole("what stands alone is one kernel, and declares no buffer", help);
    }
    for (position, kernel) in draft.kernels.iter().enumerate() {
        let function = &kernel.function;
        if draft.kernels[..position].iter().any(|earlier| earlier.function.name == function.name) {
            return refuse(function, function.loc, format!("two kernels are called `{}`", function.name), "rename one");
        }
    }
    if !draft.wired_by_name {
        return Ok(());
    }
    draft.arguments.retain(|argument| !matches!(argument.kind, ParamKind::Buffer(..) | ParamKind::Semaphore));
    for function in draft.functions() {
        for param in &function.params {
            if matches!(param.kind, ParamKind::Buffer(..)) && draft.buffer(&param.name).is_none() {
                let message = format!("the buffer `{}` is not declared", param.name);
                return refuse(function, param.loc, message, "declare it with `buffer` or `row_buffer`");
            }
        }
    }
    draft.buffers.iter().try_for_each(|buffer| check_buffer(draft, buffer))
}

fn check_buffer(draft: &Draft, buffer: &BufferDecl) -> Recorded<()> {
    let name = &buffer.name;
    let refuse = |message, help| refuse(&buffer.depth.function, buffer.depth.function.loc, message, help);
    let declares = |name: &str| draft.buffer(name).is_some_and(|found| std::ptr::eq(found, buffer));
    if !declares(name) {
        return refuse(format!("the buffer `{name}` is declared twice"), "remove one");
    }
    let page = draft.functions().flat_map(|function| &function.params).find_map(|param| match param.kind {
        ParamKind::Buffer(_, page) if declares(&param.name) => Some(page),
        _ => None,
    });
    match (page.map(|page| page.row == Some(true)), &buffer.width) {
        (None, _) => {
            return refuse(format!("no kernel uses the buffer `{name}`"), "remove it, or take it with `param`");
        }
        (Some(true), None) => {
            return refuse(
                format!("the buffer `{name}` holds rows, so it needs a width"),
                "declare it with `row_buffer`",
            );
        }
        (Some(false), Some(_)) => {
            return refuse(format!("the buffer `{name}` holds tiles, which have no width"), "declare it with `buffer`");
        }
        (Some(true), Some(_)) | (Some(false), None) => {}
    }
    let is_per_core = |name: &str| draft.arguments.iter().any(|argument| argument.name == name && argument.per_core);
    match buffer.sizes().flat_map(|size| &size.function.params).find(|param| is_per_core(&param.name)) {
        Some(param) => refuse(
            format!("a buffer has one size on all cores, but `{}` differs from core to core", param.name),
            "pass the largest size as an argument of its own",
        ),
        None => Ok(()),
    }
}
