//! The distinct kernels and programs of a package. Each stands once, however many launches use it.

use std::collections::HashMap;

use serde_json::{Value, json};
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::{Ty, Word};
use tt_runtime::__private::{Placed, TensorId};
use tt_runtime::Result;

use crate::assumptions::Assumptions;
use crate::program::{MetalProgram, words};
use crate::{ExportOptions, cpp, python};

/// Texts that are numbered in the order in which they first came.
#[derive(Default)]
pub(super) struct Distinct(HashMap<String, usize>);

impl Distinct {
    pub fn number(&mut self, text: String) -> usize {
        let next = self.0.len();
        *self.0.entry(text).or_insert(next)
    }

    pub fn in_order(&self) -> Vec<&str> {
        let mut texts = vec![""; self.0.len()];
        self.0.iter().for_each(|(text, number)| texts[*number] = text);
        texts
    }
}

#[derive(Default)]
pub(super) struct Programs {
    /// The text of each kernel, and the name of its file.
    pub kernels: HashMap<String, String>,
    /// Each program's Python function, from its parameters on.
    pub descriptions: Distinct,
    /// Those of all launches.
    pub assumptions: Assumptions,
}

/// One launch of a program.
pub(super) struct Translated {
    pub program: usize,
    /// What the program's function takes.
    pub tensors: Vec<TensorId>,
    /// For each kernel, its common arguments: the places of its tensors, whether it takes coordinates, and its numbers.
    pub arguments: Value,
}

impl Programs {
    pub fn add(&mut self, placed: &Placed<'_>, options: ExportOptions) -> Result<Translated> {
        let (assumptions, sync) = options.verify(placed)?;
        let mut fixed = MetalProgram::import(placed, sync)?;
        let mut program = fixed.clone();
        pass_numbers_at_run_time(&mut program);
        let fits = |program: &MetalProgram| python::description(program, &cpp::print(program)).map(drop);
        // Without constants, the kernels may be too large, or have too many arguments.
        if program.rewrite(placed, options).and_then(|()| fits(&program)).is_err() {
            fixed.rewrite(placed, options)?;
            program = fixed;
        }
        let mut sources = cpp::print(&program);
        for source in &mut sources {
            let name = format!("{}_{}", source.name, self.kernels.len());
            source.name.clone_from(self.kernels.entry(source.text.clone()).or_insert(name));
        }
        let arguments = sources.iter().map(|cpp::Source { signature, .. }| {
            let number =
                |(_, ty, value): &(String, Ty, Expr)| words(*ty, &[value.constant().expect("it was given one")]);
            let mut numbers: Vec<_> = signature.dynamic.iter().flat_map(number).collect();
            // The place of the address to report to.
            numbers.extend(signature.reports_loads.then_some(0));
            let tensors: Vec<_> = signature.tensors.iter().map(|tensor| tensor.index()).collect();
            json!([tensors, signature.coordinates, numbers])
        });
        self.assumptions.add(assumptions);
        Ok(Translated {
            arguments: arguments.collect(),
            program: self.descriptions.number(python::description(&program, &sources)?),
            tensors: program.tensors.iter().map(|tensor| tensor.source).collect(),
        })
    }
}

/// Then another length or position compiles no kernel again. Flags and enums stay constants, since they choose code.
fn pass_numbers_at_run_time(program: &mut MetalProgram) {
    for kernel in &mut program.kernels {
        for argument in &mut kernel.arguments {
            let var = &kernel.vars[argument.var];
            let is_number = var.len.is_none() && var.tag_of.is_none() && (8..=32).contains(&var.ty.bits());
            if is_number && argument.is_uniform() {
                argument.dynamic = Some(Expr::Const(argument.values[0][0], var.ty));
            }
        }
        for fact in kernel.facts.values_mut() {
            let first: Word = fact.values[0];
            fact.dynamic = fact.values.iter().all(|value| *value == first).then_some(Expr::Const(first, Ty::U32));
        }
    }
}
