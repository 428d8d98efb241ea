//! Runs the compile-time checks in order. A later one is skipped where an earlier one failed, to keep noise out.

use std::collections::HashSet;

use tt_kernel_ir::ir::Function;
use tt_kernel_ir::lower::{Refusal, lower};
use tt_kernel_ir::program::Program;

use crate::finding::Finding;
use crate::link::Linker;
use crate::{Error, FunctionId, Unit, flow, ownership, sample};

/// Checks a unit, adds what is wrong to its errors, and returns its program as far as the macro can see it.
pub fn check(unit: &mut Unit) -> Program {
    let linker = Linker::new(unit);
    let mut refusals = Vec::new();
    let program = linker.program(unit).lower(&mut refusals);
    let helpers: Vec<_> = unit.helpers.iter().map(|id| lower(linker.helper(unit, *id), &mut refusals)).collect();
    let mut broken = report(unit, refusals);

    let bodies: Vec<_> =
        unit.helpers.iter().copied().chain(unit.kernels.iter().map(|kernel| kernel.function)).collect();
    for id in bodies {
        if !broken.contains(&id) {
            let (errors, discards) = ownership::check(unit, id);
            broken.extend((!errors.is_empty()).then_some(id));
            unit.errors.extend(errors);
            unit.functions[id].discards = discards;
        }
    }

    let errors = check_flow(unit, &program, &helpers, &broken);
    unit.errors.extend(errors);
    if unit.errors.is_empty() && broken.is_empty() {
        unit.errors = sample::check(unit, &program);
    }
    program
}

/// Reports what lowering refused. Returns the functions that have an error, or that rustc will find one in.
fn report(unit: &mut Unit, refusals: Vec<Refusal>) -> HashSet<FunctionId> {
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

fn check_flow(unit: &Unit, program: &Program, helpers: &[Function], broken: &HashSet<FunctionId>) -> Vec<Error> {
    let by_any_kernel: Vec<_> = unit.kernels.iter().flat_map(|kernel| kernel.allowed.iter().copied()).collect();
    let helpers = helpers.iter().map(|helper| (helper, false, &by_any_kernel));
    let kernels =
        program.kernels.iter().zip(&unit.kernels).map(|(kernel, decl)| (&kernel.function, true, &decl.allowed));
    let mut findings: Vec<Finding> = Vec::new();
    for (function, is_kernel, allowed) in helpers.chain(kernels) {
        if function.origins.iter().any(|origin| broken.contains(&(origin.function as FunctionId))) {
            continue;
        }
        let facts = sample::constant_facts(function, if is_kernel { &program.buffers } else { &[] });
        for finding in flow::check(function, &flow::Context { limits: &unit.limits, facts, is_kernel }) {
            let code = &finding.diagnostic.code;
            if !allowed.contains(code)
                && !unit.allowed.contains(code)
                && !findings.iter().any(|known| known.is_like(&finding))
            {
                findings.push(finding);
            }
        }
    }
    findings.into_iter().filter_map(|finding| finding.error(unit)).collect()
}
