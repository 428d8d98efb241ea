//! Which function is compiled, and whether its calls can be inlined.

use std::collections::{HashMap, HashSet};

use tt_runtime::{Code, Result};

use super::listed;
use super::text::{Function, Module, Operation};
use crate::error::{error, printable};

const MAX_DEPTH: usize = 64;
/// The most operations, once calls are inlined.
const MAX_OPERATIONS: usize = 1 << 18;
/// Calls and aliases repeat text. Beside the file's own length, they may make the importer read this many bytes.
const MAX_REPEATED: usize = 1 << 26;

/// The functions with a body that are not private and that nothing calls. If there is none, all with a body.
pub(super) fn entry_points<'m, 'a>(module: &'m Module<'a>) -> Result<Vec<&'m Function<'a>>> {
    let defined = || module.functions.iter().filter(|function| function.body.is_some());
    let operations = defined().flat_map(|function| function.body.iter().flatten());
    let called: HashSet<_> = operations.filter_map(|operation| operation.callee).collect();
    let mut entries: Vec<_> = defined().filter(|entry| !entry.is_private && !called.contains(entry.name)).collect();
    if entries.is_empty() {
        entries = defined().collect();
    }
    if entries.is_empty() {
        let message = format!("`{}` defines no function", module.source.file());
        return Err(error(Code::BadModel, message, "give a file with a `func.func` of TTIR operations"));
    }
    Ok(entries)
}

pub(super) fn choose<'m, 'a>(module: &'m Module<'a>, name: Option<&str>) -> Result<&'m Function<'a>> {
    let entries = entry_points(module)?;
    let entry = |name: &str| entries.iter().copied().find(|function| function.name == name);
    let chosen = match (name, &entries[..]) {
        (Some(name), _) => module.functions.iter().find(|function| function.name == name && function.body.is_some()),
        (None, &[only]) => Some(only),
        (None, _) => entry("main").or(entry("forward")),
    };
    chosen.ok_or_else(|| {
        let message = match name {
            Some(name) => format!("`{}` defines no function `{}`", module.source.file(), printable(name)),
            None => format!("`{}` has {} entry points", module.source.file(), entries.len()),
        };
        let help = format!("choose with `--function`, from {}", listed(entries.iter().map(|function| function.name)));
        error(Code::ModelInput, message, help)
    })
}

/// The function that an operation calls, if it is a call.
pub(super) fn callee<'m, 'a>(module: &'m Module<'a>, operation: &Operation<'_>) -> Result<Option<&'m Function<'a>>> {
    let Some(name) = operation.callee else { return Ok(None) };
    match module.symbols.get(name).map(|&index| &module.functions[index]) {
        Some(function) if function.body.is_some() => Ok(Some(function)),
        _ => {
            let message = format!("the function `{}` is called, and the file does not define it", printable(name));
            Err(module.source.invalid(operation.span.clone(), message))
        }
    }
}

/// Fails on a cycle of calls, or if inlining them would pass a limit. It visits each function once.
pub(super) fn check<'a>(module: &Module<'a>, function: &Function<'a>) -> Result<()> {
    measure(module, function, 0, &mut HashMap::new()).map(|_| ())
}

/// Of a function with its calls inlined.
#[derive(Clone, Copy, Default)]
struct Size {
    operations: usize,
    bytes: usize,
    /// The longest chain of calls from it.
    depth: usize,
}

/// `depth` calls lead to `function`. `sizes` has `None` for the functions that make them.
fn measure<'a>(
    module: &Module<'a>,
    function: &Function<'a>,
    depth: usize,
    sizes: &mut HashMap<&'a str, Option<Size>>,
) -> Result<Size> {
    let source = module.source;
    sizes.insert(function.name, None);
    let mut size = Size::default();
    for operation in function.body.iter().flatten() {
        let past_limit = |message: String| Err(source.past_limit(operation.span.clone(), message));
        if let Some(callee) = callee(module, operation)? {
            let inner = match sizes.get(callee.name) {
                Some(None) => {
                    let message = format!("the function `{}` calls itself, directly or not", printable(callee.name));
                    return Err(source.invalid(operation.span.clone(), message));
                }
                Some(&Some(inner)) => inner,
                None if depth == MAX_DEPTH => Size::default(),
                None => measure(module, callee, depth + 1, sizes)?,
            };
            if depth + inner.depth >= MAX_DEPTH {
                return past_limit(format!("calls nest more than {MAX_DEPTH} deep"));
            }
            size.operations += inner.operations;
            size.bytes += inner.bytes + callee.arguments.iter().map(|(name, _)| name.text.len()).sum::<usize>();
            size.depth = size.depth.max(inner.depth + 1);
        }
        size.operations += 1;
        size.bytes += bytes_read(module, operation);
        if size.operations > MAX_OPERATIONS {
            return past_limit(format!("with its calls inlined, a function has more than {MAX_OPERATIONS} operations"));
        }
        if size.bytes > source.text.len() + MAX_REPEATED {
            return past_limit(format!("calls and aliases repeat more than {} MiB of text", MAX_REPEATED >> 20));
        }
    }
    sizes.insert(function.name, Some(size));
    Ok(size)
}

/// About the length of an operation's text, with its aliases written out.
fn bytes_read(module: &Module<'_>, operation: &Operation<'_>) -> usize {
    const OF_A_TYPE: usize = 12;
    let values = operation.operands.iter().chain(&operation.results).map(|(name, _)| name.text.len() + OF_A_TYPE);
    let attributes = operation.attributes.iter().map(|attribute| attribute.value.clone());
    let attributes = attributes.map(|value| value.len() + module.resource_len(value));
    values.chain(attributes).sum::<usize>() + operation.callee.map_or(0, str::len)
}
