//! Evaluates `when`, `#[requires]` and the sizes of buffers.

use tt_kernel::__private::Argument;
use tt_kernel_ir::ir::{Op, Param, ParamKind, View};
use tt_kernel_ir::machine::Stop;
use tt_kernel_ir::program::{CORE, Formula};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Diagnostic};

use super::Instance;
use super::bind::Binder;
use crate::error::Result;

/// Rounds of loops after which a formula is taken never to end.
const FORMULA_STEPS: u64 = 1_000_000;

impl Binder<'_, '_> {
    /// The value of a formula on each of the cores at `positions`.
    pub(super) fn evaluate(&mut self, formula: &Formula, positions: &[usize]) -> Result<Vec<Word>> {
        let function = &formula.function;
        let bindings = self.bind_named(function)?;
        let on_core = |position: &usize| {
            let instance = self.instance(function, *position)?;
            let (mut machine, mut steps) =
                (self.placed.machine((function, &formula.code), &bindings, &instance), FORMULA_STEPS);
            let (error, loc) = loop {
                let stuck = |code, why: &str| {
                    Diagnostic::new(code, format!("`{}` {why}", formula.text))
                        .help("compute it on the host, and pass it in `args(..)`")
                };
                break match machine.run(&mut steps) {
                    Stop::End => return Ok(function.results.first().map_or(0, |result| machine.var(*result))),
                    Stop::Trap(error, loc) => (*error, loc),
                    Stop::Effect(effect) => match (&effect.op, machine.check_bounds(&effect.op)) {
                        (_, Some(Err(error))) => (error, effect.loc),
                        (Op::Fail(_), _) => (stuck(Code::Assertion, "fails an assertion"), effect.loc),
                        _ => continue,
                    },
                    Stop::Undecided(loc) | Stop::OutOfSteps(loc) => (stuck(Code::StepLimit, "does not end"), loc),
                };
            };
            Err(function.label(error, loc, with_arguments(formula, &instance)).into())
        };
        // Most formulas are the same on all cores.
        if let Some(first) = positions.first().filter(|_| function.params.iter().all(|param| self.is_uniform(param))) {
            return Ok(vec![on_core(first)?; positions.len()]);
        }
        positions.iter().map(on_core).collect()
    }

    /// Whether a parameter has one value on all cores.
    pub(super) fn is_uniform(&self, param: &Param) -> bool {
        match (&param.kind, self.argument(&param.name)) {
            (ParamKind::Tensor(_, View::Shard, _), _) | (_, Some(Argument::PerCore(_))) => false,
            (_, argument) => argument.is_some() || param.name != CORE,
        }
    }

    /// The positions at which a condition holds.
    pub(super) fn select(&mut self, condition: &Formula, positions: &[usize]) -> Result<Vec<usize>> {
        let values = self.evaluate(condition, positions)?;
        Ok(positions.iter().zip(values).filter(|(_, holds)| *holds != 0).map(|(position, _)| *position).collect())
    }

    pub(super) fn require(&mut self, condition: &Formula, positions: &[usize]) -> Result<()> {
        // A single device has no fabric, and refuses the kernels that take it.
        if self.fabric.is_empty() && condition.function.params.iter().any(|param| param.kind == ParamKind::Fabric) {
            return Ok(());
        }
        let values = self.evaluate(condition, positions)?;
        let Some(failed) = values.iter().position(|holds| *holds == 0) else { return Ok(()) };
        let instance = self.instance(&condition.function, positions[failed])?;
        let place =
            if values.iter().any(|holds| *holds != 0) { format!(" on core {}", instance.core) } else { String::new() };
        let message =
            format!("`{}` requires `{}`, which does not hold{place}", self.group.program.name, condition.text);
        let mut error = Diagnostic::new(Code::Requirement, message)
            .label(condition.location(), with_arguments(condition, &instance));
        for param in condition.function.params.iter().filter(|param| matches!(param.kind, ParamKind::Tensor(..))) {
            let tensor = self.placed.tensors.iter().find(|tensor| tensor.name == param.name);
            error.notes.extend(tensor.map(|tensor| format!("`{}` is {}", param.name, tensor.raw.layout().request())));
        }
        Err(error
            .help("launch it with arguments that meet the condition; the kernels were checked only for those")
            .into())
    }
}

pub(super) fn with_arguments(formula: &Formula, instance: &Instance) -> String {
    instance.show(&formula.function).map(|arguments| format!("with {arguments}")).unwrap_or_default()
}
