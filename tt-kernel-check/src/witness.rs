//! One launch, as far as the buffer protocol can tell it from others.

use tt_kernel_ir::ir::{Fact, Function, Loc, Op, PageType, ParamId, ParamKind};
use tt_kernel_ir::machine::{Bytecode, Machine, Stop};
use tt_kernel_ir::program::{FABRIC, Formula};
use tt_kernel_ir::scalar::{UNKNOWN, Word};
use tt_kernel_ir::{Core, Diagnostic};

/// Rounds of loops that a formula may take.
const FORMULA_STEPS: u64 = 100;

/// Arguments for which a program fails. What is not listed does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Witness {
    /// The words of plain arguments, and of what the macro cannot see, by name. A word that does not matter is [`UNKNOWN`].
    pub values: Vec<(String, Vec<Word>)>,
    /// The shapes of tensors, and whether the optional ones are present, by name. A shard is taken to be the whole tensor.
    pub facts: Vec<(String, Fact, Word)>,
    /// The core that fails.
    pub core: Core,
    /// The cores of the launch, for a mistake between cores. Otherwise any launch that has `core` fails.
    pub cores: Vec<Core>,
    /// The arguments that differ from core to core or from chip to chip, with their words on each of `cores`, one chip
    /// after another. The words of a `Fabric` are among them.
    pub per_core: Vec<(String, Vec<Vec<Word>>)>,
}

/// A formula that fails, with the error if that is one of arithmetic.
pub(crate) struct Trapped(pub(crate) Option<(Box<Diagnostic>, Loc)>);

impl Witness {
    /// A machine at the start of `function`. It does not know the sizes of buffers yet.
    pub(crate) fn machine<'a>(&self, function: &Function, code: &'a Bytecode) -> Machine<'a> {
        let mut machine = Machine::new(code);
        machine.set_core(self.core);
        for (id, param) in ParamId::enumerate(&function.params) {
            if !param.optional {
                machine.set_fact(id, Fact::Present, 1);
            }
            match &param.kind {
                ParamKind::Value(_) | ParamKind::Symbol(_) => {
                    match self.values.iter().find(|(name, _)| *name == param.name) {
                        Some((_, words)) => machine.set_argument(function, id, words),
                        None if param.name == "core" => {
                            machine.set_argument(function, id, &[self.core.x.into(), self.core.y.into()]);
                        }
                        None => {}
                    }
                }
                ParamKind::Fabric => {
                    if let Some((_, words)) = self.values.iter().find(|(name, _)| name == FABRIC) {
                        machine.set_argument(function, id, words);
                    }
                }
                ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page) => {
                    machine.set_fact(id, Fact::Width, fixed_width(*page).unwrap_or(UNKNOWN));
                    for (_, fact, value) in self.facts.iter().filter(|(name, ..)| *name == param.name) {
                        machine.set_fact(id, *fact, *value);
                    }
                }
                _ => {}
            }
        }
        machine
    }

    /// The value of a formula, or `None` if it needs something unknown.
    pub(crate) fn evaluate(&self, formula: &Formula) -> Result<Option<Word>, Trapped> {
        evaluate(&mut self.machine(&formula.function, &formula.code), formula)
    }
}

/// The value of a formula, if it is the same in every launch.
pub(crate) fn constant(formula: &Formula) -> Option<Word> {
    evaluate(&mut Machine::new(&formula.code), formula).ok().flatten()
}

/// Runs a machine that is at the start of `formula`.
pub(crate) fn evaluate(machine: &mut Machine<'_>, formula: &Formula) -> Result<Option<Word>, Trapped> {
    let mut steps = FORMULA_STEPS;
    loop {
        match machine.run(&mut steps) {
            Stop::End => {
                let result = formula.function.results.first().map(|result| machine.var(*result));
                return Ok(result.filter(|word| *word != UNKNOWN));
            }
            Stop::Undecided(_) | Stop::OutOfSteps(_) => return Ok(None),
            Stop::Trap(error, loc) => return Err(Trapped(Some((error, loc)))),
            Stop::Effect(effect) => {
                if matches!(effect.op, Op::Fail(_)) || matches!(machine.check_bounds(&effect.op), Some(Err(_))) {
                    return Err(Trapped(None));
                }
            }
        }
    }
}

/// The elements in a page, if its type settles that.
pub(crate) fn fixed_width(page: PageType) -> Option<Word> {
    (page.row == Some(false)).then_some(page.tile_elements().into())
}
