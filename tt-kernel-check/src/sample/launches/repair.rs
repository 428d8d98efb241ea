//! Changes a launch so that it meets a requirement.
//!
//! No launch meets `y.shape() == x.shape()` or `steps * inner <= x.page_columns()` by chance. So each requirement is
//! rewritten. Wherever it needs a comparison to hold, and one side is an argument or a fact about a tensor, it works out
//! the nearest value for that side. Which side gives way, if both can, is the caller's choice.

use tt_kernel_ir::ir::{Expr, Fact, Function, Loc, ParamKind, Stmt, StmtKind, Var, VarId, rewrite};
use tt_kernel_ir::machine::{Bytecode, Stop};
use tt_kernel_ir::program::Formula;
use tt_kernel_ir::scalar::{BinOp, Ty, from_float, to_float};
use tt_kernel_ir::unknown::is_unknown;

use super::launch::Launch;
use crate::condition::{Condition, is_false, place_of};

/// Rounds of loops that a repair may take.
const REPAIR_ROUNDS: u64 = 100;

/// The side of a comparison that is changed, if both can be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// The left, unless that would raise a tensor. To lower an argument keeps the launch smaller.
    Usual,
    Other,
}

pub(super) struct Repair {
    function: Function,
    code: Bytecode,
    changes: Vec<Change>,
    /// The words of arguments that may be as large as a side of a tensor, in elements.
    pub(super) lengths: Vec<(String, usize)>,
}

struct Change {
    input: Input,
    /// How the input has to compare with its new value.
    relation: BinOp,
    /// Holds that value, if the comparison has failed.
    value: VarId,
}

#[derive(PartialEq)]
enum Input {
    /// A word of an argument or a symbol.
    Word(String, usize),
    Fact(String, Fact),
}

/// What came of a repair.
#[derive(PartialEq, Eq)]
pub(super) enum Repaired {
    /// The requirement holds as it is, or cannot be evaluated.
    Holds,
    Changed,
    /// It fails, and this does not know what to change.
    Stuck,
}

struct Rewriter<'a> {
    condition: &'a Condition<'a>,
    way: Way,
    /// The arguments that only an equation may change.
    kept: &'a [&'a str],
    vars: Vec<Var>,
    changes: Vec<Change>,
    lengths: Vec<(String, usize)>,
}

fn mirrored(relation: BinOp) -> Option<BinOp> {
    Some(match relation {
        BinOp::Eq => BinOp::Eq,
        BinOp::Lt => BinOp::Gt,
        BinOp::Le => BinOp::Ge,
        BinOp::Gt => BinOp::Lt,
        BinOp::Ge => BinOp::Le,
        _ => return None,
    })
}

impl Repair {
    pub(super) fn new(formula: &Formula, way: Way, kept: &[&str]) -> Self {
        let formula = &formula.function;
        let condition = Condition::new(formula);
        let mut rewriter = Rewriter {
            condition: &condition,
            way,
            kept,
            vars: formula.vars.clone(),
            changes: Vec::new(),
            lengths: Vec::new(),
        };
        let mut body = formula.body.clone();
        rewrite(&mut body, &mut |stmt| {
            let mut block =
                condition.needed_part(&stmt).map_or_else(Vec::new, |expr| rewriter.make_true(expr, stmt.loc));
            block.push(stmt);
            block
        });
        let Rewriter { vars, changes, lengths, .. } = rewriter;
        let function = Function { body, vars, ..formula.clone() };
        Self { code: Bytecode::compile(&function), function, changes, lengths }
    }

    /// Whether an equation decides a word of an argument.
    pub(super) fn ties(&self, name: &str, word: usize) -> bool {
        let input = Input::Word(name.into(), word);
        self.changes.iter().any(|change| change.relation == BinOp::Eq && change.input == input)
    }

    /// Adds the instructions that it takes to `steps`.
    pub(super) fn apply(&self, launch: &mut Launch, steps: &mut u64) -> Repaired {
        let mut machine = launch.witness.machine(&self.function, &self.code);
        let mut rounds = REPAIR_ROUNDS;
        let stop = loop {
            match machine.run(&mut rounds) {
                Stop::Effect(effect) if matches!(machine.check_bounds(&effect.op), Some(Err(_))) => break None,
                Stop::Effect(_) => {}
                stop => break Some(stop),
            }
        };
        *steps += machine.executed;
        let mut repaired = match stop {
            Some(Stop::End) if machine.var(self.function.results[0]) != 0 => Repaired::Holds,
            Some(Stop::Undecided(_) | Stop::OutOfSteps(_)) => Repaired::Holds,
            _ => Repaired::Stuck,
        };
        for Change { input, relation, value } in &self.changes {
            let is_float = self.function.vars[*value].ty.is_float();
            let value = match (machine.var(*value), relation) {
                (value, _) if is_unknown(value) => continue,
                (value, BinOp::Lt) if is_float => from_float((to_float(value) as f32).next_down().into()),
                (value, BinOp::Gt) if is_float => from_float((to_float(value) as f32).next_up().into()),
                (value, _) => value,
            };
            let done = match input {
                Input::Word(name, word) => launch.set_word(name, *word, value),
                Input::Fact(name, fact) => {
                    launch.set_fact(name, *fact, value, matches!(relation, BinOp::Ge | BinOp::Gt))
                }
            };
            if done.is_none() {
                return Repaired::Stuck;
            }
            repaired = Repaired::Changed;
        }
        repaired
    }
}

impl Rewriter<'_> {
    /// The statements that work out what would make `expr` true.
    fn make_true(&mut self, expr: &Expr, loc: Loc) -> Vec<Stmt> {
        match expr {
            Expr::Binary(op, ty, sides, _) => {
                let change = self.meet(*op, *ty, sides, loc);
                change.map_or_else(Vec::new, |change| vec![Stmt::branch(expr.clone(), Vec::new(), change, loc)])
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

    fn meet(&mut self, op: BinOp, ty: Ty, [left, right]: &[Expr; 2], loc: Loc) -> Option<Vec<Stmt>> {
        let binary = |op, a: &Expr, b: &Expr| Expr::Binary(op, ty, Box::new([a.clone(), b.clone()]), loc);
        let multiple = match (op, self.condition.original(left)) {
            (BinOp::IsMultipleOf, _) => Some((left, right)),
            (BinOp::Eq, Expr::Binary(BinOp::Rem, _, parts, _)) if right.constant() == Some(0) => {
                Some((&parts[0], &parts[1]))
            }
            _ => None,
        };
        if let Some((whole, part)) = multiple {
            return self.change(whole, BinOp::Ge, binary(BinOp::NextMultipleOf, whole, part), ty, loc);
        }
        let mut ways = [(left, op, right), (right, mirrored(op)?, left)];
        for (side, relation, other) in ways {
            if let (Some(Input::Word(name, word)), BinOp::Le | BinOp::Lt) = (self.input(side), relation)
                && let Some(Input::Fact(_, Fact::Height | Fact::FullWidth | Fact::Width)) = self.input(other)
            {
                self.lengths.push((name, word));
            }
        }
        let raises_tensor = matches!((op, self.input(left)), (BinOp::Gt | BinOp::Ge, Some(Input::Fact(..))));
        if raises_tensor == (self.way == Way::Usual) {
            ways.reverse();
        }
        ways.into_iter().find_map(|(side, relation, other)| {
            let one = Expr::Const(1, ty);
            let value = match relation {
                _ if ty.is_float() => other.clone(),
                BinOp::Lt => binary(BinOp::Sub, other, &one),
                BinOp::Gt => binary(BinOp::Add, other, &one),
                _ => other.clone(),
            };
            self.change(side, relation, value, ty, loc)
        })
    }

    fn input(&self, expr: &Expr) -> Option<Input> {
        if let Expr::Fact(fact, resource) = self.condition.original(expr) {
            let param = &self.condition.function.params[self.condition.original(resource).param()?];
            return matches!(param.kind, ParamKind::Tensor(..)).then(|| Input::Fact(param.name.clone(), *fact));
        }
        let (param, word) = self.condition.argument_word(expr)?;
        Some(Input::Word(param.name.clone(), word))
    }

    fn change(&mut self, side: &Expr, relation: BinOp, new: Expr, ty: Ty, loc: Loc) -> Option<Vec<Stmt>> {
        let input = self.input(side)?;
        let next = match (&input, place_of(side)) {
            (Input::Word(name, _), _) if relation != BinOp::Eq && self.kept.contains(&name.as_str()) => return None,
            (Input::Word(..), Some((var, index))) => Stmt::assign(var, index.map(Expr::u32), new.clone(), loc),
            // One fact changes others, so the requirement has to start again.
            _ => Stmt { kind: StmtKind::Return, loc },
        };
        let value = VarId::push(&mut self.vars, Var { name: String::new(), ty, len: None, kept: true, tag_of: None });
        self.changes.push(Change { input, relation, value });
        Some(vec![Stmt::assign(value, None, new, loc), next])
    }
}
