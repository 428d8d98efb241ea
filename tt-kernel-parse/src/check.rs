//! Runs the compile-time checks in order. A later one is skipped where an earlier one failed, to keep noise out.

use std::collections::HashSet;

use tt_kernel_check::{Finding, check_flow, check_samples, ownership};
use tt_kernel_ir::ir::Function;
use tt_kernel_ir::lower::{Refusal, lower};
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::syntax::LinkId;

use crate::link::Linker;
use crate::{Discard, Error, FunctionId, LinkSource, Unit};

/// Checks a unit, adds what is wrong to its errors, and returns its program as far as the macro can see it.
pub fn check(unit: &mut Unit) -> Draft {
    let linker = Linker::new(unit);
    let mut refusals = Vec::new();
    let program = linker.program(unit).lower(&mut refusals);
    let helpers: Vec<_> = unit.helpers.iter().map(|id| lower(linker.helper(unit, *id), &mut refusals)).collect();
    let mut broken = report_refusals(unit, refusals);

    let bodies: Vec<_> =
        unit.helpers.iter().copied().chain(unit.kernels.iter().map(|kernel| kernel.function)).collect();
    for id in bodies {
        if !broken.contains(&id) {
            let (findings, discards) = check_ownership(unit, id);
            broken.extend((!findings.is_empty()).then_some(id));
            report_findings(unit, findings);
            unit.functions[id].discards = discards;
        }
    }

    let is_whole =
        |function: &Function| !function.origins.iter().any(|origin| broken.contains(&(origin.function as FunctionId)));
    report_findings(unit, check_flow(&program, &helpers, &is_whole));
    if unit.errors.is_empty() && broken.is_empty() {
        report_findings(unit, check_samples(&program));
    }
    program
}

/// Reports what lowering refused. Returns the functions that have an error, or that rustc will find one in.
fn report_refusals(unit: &mut Unit, refusals: Vec<Refusal>) -> HashSet<FunctionId> {
    let mut broken: HashSet<_> = unit.errors.iter().filter_map(|error| error.function).collect();
    let mut seen = HashSet::new();
    for Refusal { mut error, origin, mistyped, method } in refusals {
        let id = origin.function as FunctionId;
        // A constant may use any Rust; the macro then just does not know its value.
        if unit.functions[id].is_constant {
            continue;
        }
        broken.insert(id);
        if let Some((name, site)) = method {
            let function = &mut unit.functions[id];
            function.lacking_methods.push((name, function.spans[site as usize].0));
        }
        // What is made of a refused value is refused too, as in `n.checked_sub(1).unwrap_or(0)`.
        if !mistyped && seen.insert((id, origin.location.line)) {
            error.labels.truncate(1);
            let spans = unit.functions[id].spans[origin.site as usize];
            unit.errors.push(Error { diagnostic: error, spans, function: Some(id), witness: None });
        }
    }
    broken
}

fn check_ownership(unit: &Unit, id: FunctionId) -> (Vec<Finding>, Vec<Discard>) {
    let function = &unit.functions[id];
    let callee = |link: LinkId| match function.links[link as usize] {
        LinkSource::Helper { local: Some(callee), .. } => Some(&*unit.functions[callee].syntax),
        _ => None,
    };
    let context = ownership::Context { id: id as u32, is_helper: unit.helpers.contains(&id), callee: &callee };
    ownership::check(&function.syntax, &context)
}

/// Makes each finding an error at its tokens, unless it lies in a `const` item, which rustc evaluates and reports itself.
fn report_findings(unit: &mut Unit, findings: Vec<Finding>) {
    for Finding { diagnostic, function, site, witness } in findings {
        let id = function as FunctionId;
        if !unit.functions[id].is_constant {
            let spans = unit.functions[id].spans[site as usize];
            unit.errors.push(Error { diagnostic, spans, function: Some(id), witness });
        }
    }
}
