//! Runs the compile-time checks in order. A later one is skipped where an earlier one failed, to keep noise out.

use tt_kernel_ir::ir::Program;
use tt_kernel_ir::lower::{Refusal, lower};

use crate::link::Linker;
use crate::{Error, Unit};

/// Checks a unit, adds what is wrong to its errors, and returns its program as far as the macro can see it.
pub fn check(unit: &mut Unit) -> Program {
    let linker = Linker::new(unit);
    let mut refusals = Vec::new();
    let program = linker.program(unit).lower(&mut refusals);
    for &helper in &unit.helpers {
        lower(linker.helper(unit, helper), &mut refusals);
    }
    report(unit, refusals);
    program
}

fn report(unit: &mut Unit, refusals: Vec<Refusal>) {
    let mut seen = std::collections::HashSet::new();
    for Refusal { mut error, origin, mistyped } in refusals {
        let function = &unit.functions[origin.function as usize];
        // A constant may use any Rust; the macro then just does not know its value.
        if !mistyped && !function.is_constant && seen.insert((origin.function, origin.site)) {
            error.labels.truncate(1);
            let spans = function.spans[origin.site as usize];
            unit.errors.push(Error { diagnostic: error, spans, function: Some(origin.function as usize) });
        }
    }
}
