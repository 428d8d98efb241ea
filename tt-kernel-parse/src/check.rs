//! Runs the compile-time checks in order. A later one is skipped where an earlier one failed, to keep noise out.

use std::collections::HashSet;
use std::rc::Rc;

use syn::ext::IdentExt;
use tt_kernel_check::{Finding, Passed, check_flow, check_tensors, check_together, ownership};
use tt_kernel_ir::ir::{Function, Op, StmtKind, walk};
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::syntax::{LinkId, SiteId};
use tt_kernel_ir::{Diagnostic, Location};
use tt_kernel_lower::{Refusal, lower};

use crate::link::Linker;
use crate::{Discard, Error, FunctionId, FunctionKind, Unit};

/// Checks a unit, adds what is wrong to its errors, and returns its program as far as the macro can see it.
pub fn check(unit: &mut Unit) -> Draft {
    let linker = Linker::new(unit);
    let own_errors = unit.errors.len();
    let program = check_linked(unit, &linker);
    if unit.errors.len() > own_errors && (linker.uses_broken_helper() || linker.leaves_kernel_out(unit)) {
        // Helpers may use each other, so each reports what lies in its own lines.
        let found = unit.errors.split_off(own_errors);
        unit.errors.extend(found.into_iter().filter(|error| unit.kernels.is_empty() && !error.lies_elsewhere()));
    }
    program
}

fn check_linked(unit: &mut Unit, linker: &Rc<Linker>) -> Draft {
    let mut refusals = Vec::new();
    let mut program = linker.program(unit).lower(&mut refusals);
    let is_called = |id: &FunctionId| matches!(unit.functions[*id].kind, FunctionKind::Helper | FunctionKind::Method);
    let called: Vec<_> = (0..unit.functions.len()).filter(is_called).collect();
    let helpers: Vec<_> = called.iter().map(|id| lower(linker.helper(unit, *id), &mut refusals)).collect();
    let mut broken = report_refusals(unit, refusals);

    let builtin_calls = builtin_calls(program.kernels.iter().map(|kernel| &kernel.function).chain(&helpers));
    let own_kernels = unit.kernels.iter().filter(|kernel| kernel.shared.is_none());
    let bodies: Vec<_> = called.into_iter().chain(own_kernels.map(|kernel| kernel.function)).collect();
    for id in bodies {
        if !broken.contains(&id) {
            let (findings, discards) = check_ownership(unit, linker, id, &builtin_calls);
            broken.extend((!findings.is_empty()).then_some(id));
            report_findings(unit, findings);
            unit.functions[id].discards = discards;
        }
    }

    let is_whole =
        |function: &Function| !function.origins.iter().any(|origin| broken.contains(&(origin.function as FunctionId)));
    for kernel in program.kernels.iter().filter(|kernel| is_whole(&kernel.function)) {
        let findings = ownership::check_inlined(&kernel.function);
        if !findings.is_empty() {
            // rustc would report the same window again.
            for origin in &kernel.function.origins {
                unit.functions[origin.function as FunctionId].discards.clear();
            }
        }
        report_findings(unit, findings);
    }
    report_findings(unit, check_flow(&program, &helpers, &is_whole));
    if unit.errors.is_empty() && broken.is_empty() {
        match check_program(&mut program, unit) {
            Ok(passed) => report_passed(unit, passed),
            Err(findings) => report_findings(unit, findings),
        }
    }
    program
}

/// The checks of buffers and semaphores do not assume the last `tensor_conditions` requirements. Their samples have no
/// way to meet conditions between tensors.
fn check_program(program: &mut Draft, unit: &Unit) -> Result<Passed, Vec<Finding>> {
    let Some(count) = unit.tensor_conditions else { return check_together(program, false) };
    let on_tensors = program.requires.split_off(program.requires.len() - count);
    let passed = check_together(program, true);
    program.requires.extend(on_tensors);
    let const_generics: Vec<_> = unit.generics.const_params().map(|param| param.ident.unraw().to_string()).collect();
    check_tensors(program, &const_generics, passed?)
}

/// Reports what lowering refused. Returns the functions that have an error, or that rustc will find one in.
fn report_refusals(unit: &mut Unit, refusals: Vec<Refusal>) -> HashSet<FunctionId> {
    let mut broken: HashSet<_> = unit.errors.iter().filter_map(|error| error.function).collect();
    let mut seen = HashSet::new();
    let mut cycles = Vec::new();
    for Refusal { mut error, origin, mistyped, method } in refusals {
        let id = origin.function as FunctionId;
        broken.insert(id);
        if let Some((name, site)) = method {
            let function = &mut unit.functions[id];
            function.lacking_methods.push((name, function.spans[site].0));
        }
        if let Some(call) = first_of_cycle(&error, &origin.location) {
            // Every function that leads into a cycle finds it. Only the item that holds its first call reports it.
            if !holds(unit, &call) || cycles.contains(&call) {
                continue;
            }
            cycles.push(call);
        }
        // What is made of a refused value is refused too, as in `n.checked_mul(2).unwrap_or(0)`.
        if !mistyped && seen.insert((id, origin.location.line)) {
            error.labels.truncate(1);
            unit.errors.push(unit.functions[id].error(id, origin.site, error));
        }
    }
    broken
}

/// If `error` lies at a call that has led to itself, the call of that cycle which stands first in the source.
fn first_of_cycle(error: &Diagnostic, at: &Location) -> Option<Location> {
    let calls = || error.labels.iter().map(|label| &label.location);
    let repeats = |call: &&Location| calls().filter(|other| other == call).count() > 1;
    calls().filter(repeats).min().filter(|_| repeats(&at)).cloned()
}

/// Whether `location` lies in a function that this unit expands.
fn holds(unit: &Unit, location: &Location) -> bool {
    let mut own = unit.functions.iter().filter(|function| function.kind != FunctionKind::Shared);
    own.any(|function| SiteId::all(&function.syntax.sites).any(|site| function.syntax.location(site) == *location))
}

/// The functions and sites of the calls that have opened or closed a guard.
fn builtin_calls<'a>(functions: impl Iterator<Item = &'a Function>) -> HashSet<(u32, SiteId)> {
    let mut sites = HashSet::new();
    for function in functions {
        walk(&function.body, &mut |stmt| {
            if let StmtKind::Op(op) = &stmt.kind
                && matches!(
                    **op,
                    Op::Open { .. } | Op::Advance { .. } | Op::Acquire | Op::Commit | Op::Release | Op::Fabric(_)
                )
            {
                let origin = &function.origins[stmt.loc];
                // What lies in a helper from elsewhere has the site of its call, which is no built-in one.
                let call = origin.call.map(|call| &function.origins[call]);
                if call.is_none_or(|call| (call.function, call.site) != (origin.function, origin.site)) {
                    sites.insert((origin.function, origin.site));
                }
            }
        });
    }
    sites
}

fn check_ownership(
    unit: &Unit,
    linker: &Rc<Linker>,
    id: FunctionId,
    builtin_calls: &HashSet<(u32, SiteId)>,
) -> (Vec<Finding>, Vec<Discard>) {
    let function = &unit.functions[id];
    let callee = |link: LinkId| linker.own_callee(id, link).map(|callee| &*unit.functions[callee].syntax);
    let is_builtin = |site| builtin_calls.contains(&(id as u32, site));
    let is_helper = function.kind != FunctionKind::Entry;
    let context = ownership::Context { id: id as u32, is_helper, callee: &callee, is_builtin: &is_builtin };
    ownership::check(&function.syntax, &context)
}

/// A finding at its tokens.
fn at_tokens(unit: &Unit, Finding { diagnostic, function, site, witness }: Finding) -> Error {
    let id = function as FunctionId;
    Error { witness, ..unit.functions[id].error(id, site, diagnostic) }
}

fn report_findings(unit: &mut Unit, findings: Vec<Finding>) {
    for finding in findings {
        unit.errors.push(at_tokens(unit, finding));
    }
}

fn report_passed(unit: &mut Unit, Passed { checked, warning, unproved }: Passed) {
    match unproved.filter(|_| unit.demands_proof) {
        Some(unproved) => report_findings(unit, vec![unproved]),
        None => unit.warning = warning.map(|warning| at_tokens(unit, warning)),
    }
    unit.checked = Some(checked);
}
