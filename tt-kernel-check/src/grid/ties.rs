//! Requirements that say what an argument is, as `#[requires(width == launch.width())]` does.
//!
//! No sample would meet those by chance. So each becomes a function that, wherever the requirement needs
//! `argument == value` to hold, assigns the value to the argument. The requirement itself is still checked afterwards.

use std::collections::BTreeMap;

use tt_kernel_ir::ir::{Expr, Function, Loc, ParamKind, Stmt, StmtKind, Var, VarId, rewrite, walk};
use tt_kernel_ir::machine::{Bytecode, Stop};
use tt_kernel_ir::program::{Draft, Formula};
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN};

use crate::Witness;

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
    formula: &'a Function,
    /// For each place that is assigned, the one that it is a copy of, if it is nothing else.
    copies: BTreeMap<Place, Option<Place>>,
    vars: Vec<Var>,
    targets: Vec<Target>,
}

/// A variable, or an element of one.
type Place = (VarId, Option<u32>);

fn place_of(expr: &Expr) -> Option<Place> {
    match expr {
        Expr::Var(var) => Some((*var, None)),
        Expr::Element(var, index) => Some((*var, Some(u32::try_from(index.constant()?).ok()?))),
        _ => None,
    }
}

fn copies(formula: &Function) -> BTreeMap<Place, Option<Place>> {
    let mut copies = BTreeMap::new();
    walk(&formula.body, &mut |stmt| {
        if let StmtKind::Assign { var, index, value } = &stmt.kind {
            let index = index.as_ref().and_then(|index| u32::try_from(index.constant()?).ok());
            copies.entry((*var, index)).and_modify(|source| *source = None).or_insert(place_of(value));
        }
    });
    copies
}

fn is_constant(expr: &Expr, value: bool) -> bool {
    *expr == Expr::bool(value)
}

/// Adds the variables that must be true for `expr` to be.
fn add_needed(expr: &Expr, needed: &mut Vec<VarId>) {
    match expr {
        Expr::Var(var) if !needed.contains(var) => needed.push(*var),
        Expr::Select(parts) => {
            let skipped = usize::from(!is_constant(&parts[2], false));
            parts[skipped..].iter().for_each(|part| add_needed(part, needed));
        }
        _ => {}
    }
}

/// Whether a block only makes one of `needed` false, as the `else` of an `&&` does.
fn only_fails(block: &[Stmt], needed: &[VarId]) -> bool {
    matches!(block, [Stmt { kind: StmtKind::Assign { var, value, .. }, .. }] if needed.contains(var) && is_constant(value, false))
}

/// The expression of a statement that must be true for all of `needed` to be.
fn needed_part<'s>(stmt: &'s Stmt, needed: &[VarId]) -> Option<&'s Expr> {
    match &stmt.kind {
        StmtKind::Assign { var, index: None, value } if needed.contains(var) => Some(value),
        StmtKind::If { condition, otherwise, .. } if only_fails(otherwise, needed) => Some(condition),
        // Arrays are compared an item at a time, as `if a != b { holds = a == b }`.
        StmtKind::If { condition: Expr::Binary(BinOp::Ne, _, sides, _), then, .. } => {
            needed_part(then.last()?, needed).filter(|inner| inner.operands() == &sides[..])
        }
        _ => None,
    }
}

impl Tie {
    /// `None` if the requirement decides no argument.
    pub(super) fn new(program: &Draft, formula: &Formula) -> Option<Self> {
        let formula = &formula.function;
        let mut needed = formula.results.clone();
        loop {
            let before = needed.len();
            walk(&formula.body, &mut |stmt| {
                if let Some(expr) = needed_part(stmt, &needed) {
                    add_needed(expr, &mut needed);
                }
            });
            if needed.len() == before {
                break;
            }
        }
        let mut solver =
            Solver { program, formula, copies: copies(formula), vars: formula.vars.clone(), targets: Vec::new() };
        let mut body = formula.body.clone();
        rewrite(&mut body, &mut |stmt| {
            let mut block = needed_part(&stmt, &needed).map_or_else(Vec::new, |expr| solver.make_true(expr, stmt.loc));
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
                let mut block = if is_constant(otherwise, false) { self.make_true(condition, loc) } else { Vec::new() };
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
        let mut original = (var, index);
        for _ in 0..self.copies.len() {
            let Some(Some(source)) = self.copies.get(&original) else { break };
            original = *source;
        }
        let is_given = |name: &str| self.program.arguments.iter().any(|argument| argument.name == name);
        let (argument, word) = self.formula.params.iter().find_map(|param| {
            let word = param.words.iter().position(|word| *word == (original.0, original.1.unwrap_or(0)))?;
            (matches!(param.kind, ParamKind::Value(_)) && is_given(&param.name)).then(|| (param.name.clone(), word))
        })?;
        let result = VarId::push(&mut self.vars, Var { name: String::new(), ty, len: None, kept: true, tag_of: None });
        self.targets.push(Target { argument, word, result });
        Some(vec![
            Stmt::assign(result, None, value.clone(), loc),
            Stmt::assign(var, index.map(Expr::u32), Expr::Var(result), loc),
        ])
    }
}
