//! Which inputs and literals each effect of a function depends on.
//!
//! The analysis ignores the order of statements, and so may find too many. It only decides what the search tries and
//! whom it may blame. Every fault still comes from a run.

use std::collections::BTreeMap;
use std::ops::BitOr;

use tt_kernel_ir::ir::{Axis, Expr, Function, Label, Loc, Op, Param, Stmt, StmtKind, VarId, walk};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, Word};

use super::conversions::Conversion;

/// A set of inputs and literals. The inputs have the lowest bits.
pub(super) type Mask = u128;

pub(super) const MAX_INPUTS: usize = 96;
pub(super) const INPUTS: Mask = (1 << MAX_INPUTS) - 1;
/// The column and the row of the core that runs the kernel, and both.
pub(super) const AXES: [Mask; 2] = [1 << (Mask::BITS - 2), 1 << (Mask::BITS - 1)];
pub(super) const HERE: Mask = AXES[0] | AXES[1];
const MAX_LITERALS: usize = Mask::BITS as usize - AXES.len() - MAX_INPUTS;

/// What a value depends on.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Depends {
    /// In any way.
    pub(super) all: Mask,
    /// For how large it can get: not `round` in `round % width`, but the end of a loop for its counter.
    pub(super) range: Mask,
    /// The same without the ends of loops.
    pub(super) offset: Mask,
    /// What has been compared with the core's position on the way to it.
    position: Mask,
    /// What has been divided on the way to it.
    divided: Mask,
}

/// What decides whether a statement runs, and how often.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Control {
    pub(super) all: Mask,
    /// What is compared with the core's position on the way.
    pub(super) position: Mask,
}

impl Depends {
    fn of(mask: Mask) -> Self {
        Self { all: mask, range: mask, offset: mask, position: 0, divided: 0 }
    }

    /// What it depends on once its parts are compared with each other.
    fn compared(self) -> Self {
        Self { position: self.position | if self.range & HERE == 0 { 0 } else { self.range }, ..self }
    }
}

impl BitOr for Depends {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            all: self.all | other.all,
            range: self.range | other.range,
            offset: self.offset | other.offset,
            position: self.position | other.position,
            divided: self.divided | other.divided,
        }
    }
}

impl Control {
    fn under(self, condition: Depends) -> Self {
        self.with(Self { all: condition.all, position: condition.position })
    }

    fn with(self, other: Self) -> Self {
        Self { all: self.all | other.all, position: self.position | other.position }
    }
}

/// The literals that may count cores, each with a bit of a [`Mask`].
pub(super) struct Literals {
    values: Vec<Word>,
    greatest: Word,
    /// What is done to the inputs of each mask, in the order of the program.
    pub(super) conversions: Vec<(Mask, Conversion)>,
}

impl Literals {
    pub(super) fn new(greatest: Word) -> Self {
        Self { values: Vec::new(), greatest, conversions: Vec::new() }
    }

    fn note(&mut self, mask: Mask, conversion: Conversion) {
        let entry = (mask & INPUTS, conversion);
        if entry.0 != 0 && !self.conversions.contains(&entry) {
            self.conversions.push(entry);
        }
    }

    fn bit(&mut self, value: Word) -> Mask {
        if !(2..=self.greatest).contains(&value) {
            return 0;
        }
        if !self.values.contains(&value) && self.values.len() < MAX_LITERALS {
            self.values.push(value);
        }
        self.values.iter().position(|known| *known == value).map_or(0, |at| 1 << (MAX_INPUTS + at))
    }

    pub(super) fn within(&self, mask: Mask) -> Vec<u32> {
        let found = self.values.iter().enumerate().filter(|(at, _)| mask >> (MAX_INPUTS + at) & 1 == 1);
        found.map(|(_, value)| *value as u32).collect()
    }
}

/// The inputs behind a word of a parameter or, without a word, behind the facts of a buffer or tensor.
pub(super) type Sources<'s> = &'s dyn Fn(&Param, Option<usize>) -> Mask;

pub(super) struct Analysis<'f, 'l> {
    function: &'f Function,
    literals: &'l mut Literals,
    vars: Vec<Depends>,
    facts: Vec<Mask>,
    /// For each variable that is assigned, its value if it has only one.
    constants: BTreeMap<VarId, Option<Word>>,
    /// What decides whether a loop or block is left early. `None` is the function.
    exits: BTreeMap<Option<Label>, Control>,
    has_changed: bool,
    /// Each effect, with what decides whether it runs.
    pub(super) effects: Vec<(&'f Op<Expr>, Loc, Control)>,
    /// What any branch depends on.
    branches: Mask,
}

impl<'f, 'l> Analysis<'f, 'l> {
    pub(super) fn new(function: &'f Function, sources: Sources<'_>, literals: &'l mut Literals) -> Self {
        let mut vars = vec![Depends::default(); function.vars.len()];
        for param in &function.params {
            for (at, (var, _)) in param.words.iter().enumerate() {
                vars[*var] = vars[*var] | Depends::of(sources(param, Some(at)));
            }
        }
        let facts = function.params.iter().map(|param| sources(param, None)).collect();
        let words = function.params.iter().flat_map(|param| &param.words);
        let constants = words.map(|(var, _)| (*var, None)).collect();
        let exits = BTreeMap::new();
        let mut this = Self {
            function,
            literals,
            vars,
            facts,
            constants,
            exits,
            has_changed: true,
            effects: Vec::new(),
            branches: 0,
        };
        walk(&function.body, &mut |stmt| {
            let Some(var) = stmt.assigned() else { return };
            let value = if let StmtKind::Assign { value, .. } = &stmt.kind { this.constant(value) } else { None };
            this.constants.entry(var).and_modify(|known| *known = None).or_insert(value);
        });
        while std::mem::take(&mut this.has_changed) {
            this.effects.clear();
            this.block(&function.body, this.exit(None));
        }
        this
    }

    /// What the value of a formula depends on.
    pub(super) fn result(&self) -> Mask {
        self.function.results.iter().fold(self.branches, |mask, result| mask | self.vars[*result].all)
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Depends {
        match expr {
            Expr::Const(word, ty) if !ty.is_float() && *ty != Ty::Resource => Depends::of(self.literals.bit(*word)),
            Expr::Var(var) => self.vars[*var],
            Expr::Element(var, index) => self.vars[*var] | self.expr(index),
            Expr::Here(axis) => Depends::of(AXES[usize::from(*axis == Axis::Y)]),
            Expr::Fact(_, resource) => Depends::of(match resource.param() {
                Some(param) => self.facts[param],
                None => self.facts.iter().fold(0, |all, mask| all | mask),
            }),
            Expr::Binary(BinOp::Rem, _, parts, _) => {
                let divisor = self.expr(&parts[1]);
                let dividend = self.expr(&parts[0]);
                divisor | Depends { range: dividend.range & HERE, offset: 0, ..dividend }
            }
            Expr::Binary(BinOp::Eq | BinOp::Ne | BinOp::Lt | BinOp::Le | BinOp::Gt | BinOp::Ge, _, parts, _) => {
                let sides = self.expr(&parts[0]) | self.expr(&parts[1]);
                if sides.range & HERE != 0 {
                    let mut constants: Vec<_> = self.literals.within(sides.range).into_iter().map(Word::from).collect();
                    expr.walk(&mut |part| constants.extend(self.constant(part).filter(|it| *it > 1)));
                    for constant in constants {
                        self.literals.note(sides.offset, Conversion::ComparedWith(constant));
                    }
                }
                sides.compared()
            }
            Expr::Binary(op, ty, parts, _) if !ty.is_float() && *ty != Ty::Bool => self.arithmetic(*op, parts),
            Expr::Unary(UnOp::Ilog2 | UnOp::CountOnes | UnOp::LeadingZeros | UnOp::TrailingZeros, _, operand, _) => {
                let operand = self.expr(operand);
                self.literals.note(operand.range, Conversion::Other);
                operand
            }
            _ => expr.operands().iter().fold(Depends::default(), |all, operand| all | self.expr(operand)),
        }
    }

    fn arithmetic(&mut self, op: BinOp, [left, right]: &[Expr; 2]) -> Depends {
        let value = self.expr(left);
        let other = self.expr(right);
        match (op, self.constant(right)) {
            (BinOp::Div | BinOp::DivCeil | BinOp::DivEuclid, Some(divisor)) => {
                return self.divide(value, divisor) | other;
            }
            (BinOp::Shr, Some(bits @ 0..32)) => return self.divide(value, 1 << bits) | other,
            (BinOp::Div | BinOp::DivCeil | BinOp::DivEuclid | BinOp::Shr, _) => {
                let is_inputs = other.range != 0 && other.range & !INPUTS == 0;
                let conversion = if is_inputs { Conversion::DividedBy(other.range) } else { Conversion::Other };
                self.literals.note(value.range, conversion);
            }
            // Less 1 is tried for every number.
            (BinOp::Sub | BinOp::SaturatingSub | BinOp::WrappingSub, Some(shift @ 2..)) => {
                self.literals.note(value.range, Conversion::Lessened(shift));
            }
            (BinOp::And, Some(2..)) => self.literals.note(value.range, Conversion::Other),
            _ => {}
        }
        value | other
    }

    fn divide(&mut self, value: Depends, divisor: Word) -> Depends {
        if divisor < 2 {
            return value;
        }
        self.literals.note(value.range & !value.divided, Conversion::Divided(divisor));
        self.literals.note(value.range & value.divided, Conversion::DividedAgain(divisor));
        Depends { divided: value.range, ..value }
    }

    /// The value of a whole number that is a constant, or a variable that is given nothing else.
    fn constant(&self, expr: &Expr) -> Option<Word> {
        match expr {
            Expr::Const(_, ty) if ty.is_float() || *ty == Ty::Resource => None,
            Expr::Var(var) => self.constants.get(var).copied().flatten(),
            _ => expr.constant(),
        }
    }

    fn exit(&self, label: Option<Label>) -> Control {
        self.exits.get(&label).copied().unwrap_or_default()
    }

    fn assign(&mut self, stmt: &Stmt, value: Depends, control: Control) {
        let var = stmt.assigned().expect("only a statement that assigns comes here");
        let joined = self.vars[var] | value | Depends { all: control.all, ..Depends::default() };
        self.has_changed |= std::mem::replace(&mut self.vars[var], joined) != joined;
    }

    fn leave(&mut self, label: Option<Label>, control: Control) {
        let joined = self.exit(label).with(control);
        self.has_changed |= self.exits.insert(label, joined) != Some(joined);
    }

    fn block(&mut self, block: &'f [Stmt], control: Control) {
        for stmt in block {
            match &stmt.kind {
                StmtKind::Assign { index, value, .. } => {
                    let value = index.iter().fold(self.expr(value), |all, index| all | self.expr(index));
                    self.assign(stmt, value, control);
                }
                StmtKind::If { condition, then, otherwise } => {
                    let condition = self.expr(condition);
                    self.branches |= condition.all;
                    self.block(then, control.under(condition));
                    self.block(otherwise, control.under(condition));
                }
                StmtKind::For { label, start, end, step, body, .. } => {
                    let counter = self.expr(start) | self.expr(step) | Depends { offset: 0, ..self.expr(end) };
                    if let Some(step) = self.constant(step) {
                        self.divide(counter, step);
                    }
                    self.assign(stmt, counter, control);
                    self.block(body, control.under(counter.compared()).with(self.exit(Some(*label))));
                }
                StmtKind::Loop { label, body } | StmtKind::Block { label, body, .. } => {
                    self.block(body, control.with(self.exit(Some(*label))));
                }
                StmtKind::Break(label) | StmtKind::Continue(label) => self.leave(Some(*label), control),
                StmtKind::Return => self.leave(None, control),
                StmtKind::Op(op) => self.effects.push((op, stmt.loc, control)),
            }
        }
    }
}
