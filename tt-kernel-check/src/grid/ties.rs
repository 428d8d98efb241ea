//! Requirements that say what an argument is, as `#[requires(width == launch.width())]` does.
//!
//! No sample would meet those by chance. So each becomes a function that, wherever the requirement needs
//! `argument == value` to hold, assigns the value to the argument. The requirement itself is still checked afterwards.

use tt_kernel_ir::ir::{Expr, Function, Loc, Stmt, Var, VarId, rewrite};
use tt_kernel_ir::machine::{Bytecode, Stop};
use tt_kernel_ir::program::{Draft, Formula};
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN};

use crate::Witness;
use crate::condition::{Condition, is_false, place_of};

/// Rounds of loops that a tie may take.
const TIE_STEPS: u64 = 100;

pub(super) struct Tie {
    function: Function,
    code: Bytecode,
    pub(super) targets: Vec<Target>,
}

/// A word of an argument that a requirement decides.
pub(super) struct Target {
    pub(super) argument: String,
    pub(super) word: usize,
    /// Holds its value, if the run came to it.
    result: VarId,
}

struct Solver<'a> {
    program: &'a Draft,
    condition: &'a Condition<'a>,
    vars: Vec<Var>,
    targets: Vec<Target>,
}

impl Tie {
    /// `None` if the requirement decides no argument.
    pub(super) fn new(program: &Draft, formula: &Formula) -> Option<Self> {
        let formula = &formula.function;
        let condition = Condition::new(formula);
        let mut solver = Solver { program, condition: &condition, vars: formula.vars.clone(), targets: Vec::new() };
        let mut body = formula.body.clone();
        rewrite(&mut body, &mut |stmt| {
            let mut block = condition.needed_part(&stmt).map_or_else(Vec::new, |expr| solver.make_true(expr, stmt.loc));
            block.push(stmt);
            block
        });
        let Solver { vars, targets, .. } = solver;
        if targets.is_empty() {
            return None;
        }
        let function = Function { body, vars, ..formula.clone() };
        Some(Self { code: Bytecode::compile(&function), function, targets })
    }

    /// Gives the arguments of one core the values that the requirement asks for, as far as it can tell them. Returns
    /// the instructions that this took.
    pub(super) fn apply(&self, witness: &mut Witness) -> u64 {
        let mut machine = witness.machine(&self.function, &self.code);
        let mut steps = TIE_STEPS;
        while matches!(machine.run(&mut steps), Stop::Effect(_)) {}
        for Target { argument, word, result } in &self.targets {
            let value = machine.var(*result);
            if let Some((_, words)) = witness.values.iter_mut().find(|(name, _)| name == argument)
                && value != UNKNOWN
            {
                words[*word] = value;
            }
        }
        machine.executed
    }
}

impl Solver<'_> {
    /// The assignments that make `expr` true, as far as any can.
    fn make_true(&mut self, expr: &Expr, loc: Loc) -> Vec<Stmt> {
        match expr {
            Expr::Binary(BinOp::Eq, ty, sides, _) => {
                let [left, right] = &**sides;
                self.assign(left, right, *ty, loc).or_else(|| self.assign(right, left, *ty, loc)).unwrap_or_default()
            }
            Expr::Select(parts) => {
                let [condition, then, otherwise] = &**parts;
                let mut block = if is_false(otherwise) { self.make_true(condition, loc) } else { Vec::new() };
                let then = self.make_true(then, loc);
                let otherwise = self.make_true(otherwise, loc);
                if !then.is_empty() || !otherwise.is_empty() {
                    block.push(Stmt::branch(condition.clone(), then, otherwise, loc));
                }
                block
            }
            _ => Vec::new(),
        }
    }

    /// `place = value`, if `place` is a word of an argument.
    fn assign(&mut self, place: &Expr, value: &Expr, ty: Ty, loc: Loc) -> Option<Vec<Stmt>> {
        let (var, index) = place_of(place)?;
        let (param, word) = self.condition.argument_word(place)?;
        let argument = self.program.arguments.iter().find(|argument| argument.name == param.name)?.name.clone();
        let result = VarId::push(&mut self.vars, Var { name: String::new(), ty, len: None, kept: true, tag_of: None });
        self.targets.push(Target { argument, word, result });
        Some(vec![
            Stmt::assign(result, None, value.clone(), loc),
            Stmt::assign(var, index.map(Expr::u32), Expr::Var(result), loc),
        ])
    }
}
