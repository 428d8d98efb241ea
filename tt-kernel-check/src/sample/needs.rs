//! Which inputs of a launch reach some expressions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use tt_kernel_ir::ir::{Expr, Fact, Function, ParamKind, Stmt, StmtKind, walk};
use tt_kernel_ir::program::Formula;
use tt_kernel_ir::scalar::{BinOp, Ty, Word};

/// Small samples fill a smaller block by themselves, and a larger one makes a run too long.
const BLOCK_SIZES: RangeInclusive<Word> = 4..=64;

/// Something that a launch decides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// A plain argument, or a symbol.
    Value(String),
    /// A tensor's rows and columns.
    Shape(String),
    /// A tensor's `shape()`.
    Elements(String),
    /// The number of a tensor's pages.
    Pages(String),
    /// The width of a tensor's rows.
    Width(String),
    /// The DRAM banks of a tensor.
    Banks(String),
    /// Whether an optional tensor is given.
    Present(String),
    /// The core.
    Here,
}

impl Need {
    /// The tensor whose size this is.
    pub(crate) fn tensor(&self) -> Option<&str> {
        match self {
            Self::Shape(name) | Self::Elements(name) | Self::Pages(name) | Self::Width(name) | Self::Banks(name) => {
                Some(name)
            }
            Self::Value(_) | Self::Present(_) | Self::Here => None,
        }
    }
}

/// What reaches some expressions.
#[derive(Default)]
pub(super) struct Reach {
    pub(super) vars: Vec<bool>,
    pub(super) needs: BTreeSet<Need>,
    /// The words of plain arguments, by name and position.
    pub(super) words: BTreeSet<(String, usize)>,
    pub(super) literals: BTreeSet<Word>,
    /// The words that are cut into blocks of a constant size, with that size.
    pub(super) blocked: BTreeSet<(String, usize, Word)>,
}

impl Reach {
    pub(super) fn of(function: &Function, mut pending: Vec<Expr>) -> Self {
        let mut sources = vec![Vec::new(); function.vars.len()];
        walk(&function.body, &mut |stmt| {
            if let StmtKind::Assign { var, index, value } = &stmt.kind {
                sources[*var].extend(index.iter().chain([value]));
            }
        });
        let mut reach = Self { vars: vec![false; sources.len()], ..Self::default() };
        while let Some(expr) = pending.pop() {
            expr.walk(&mut |part| match part {
                Expr::Var(var) | Expr::Element(var, _) => {
                    reach.vars[*var] = true;
                    pending.extend(sources[*var].drain(..).cloned());
                }
                Expr::Const(_, ty) if !ty.is_float() && *ty != Ty::Resource => reach.literals.extend(part.constant()),
                Expr::Here(_) => _ = reach.needs.insert(Need::Here),
                Expr::Fact(fact, resource) => reach.needs.extend(fact_need(function, *fact, resource)),
                _ => {}
            });
        }
        for param in &function.params {
            let read = (0..param.words.len()).filter(|at| reach.vars[param.words[*at].0]);
            reach.words.extend(read.map(|at| (param.name.clone(), at)));
        }
        reach.needs.extend(reach.words.iter().map(|(name, _)| Need::Value(name.clone())));
        reach
    }

    /// Adds the inputs and the literals of another.
    pub(super) fn add(&mut self, other: &Self) {
        self.needs.extend(other.needs.iter().cloned());
        self.words.extend(other.words.iter().cloned());
        self.literals.extend(&other.literals);
        self.blocked.extend(other.blocked.iter().cloned());
    }

    /// Notes which words `body`, a part of `function`, divides by a constant or steps through by one.
    pub(super) fn find_blocks(&mut self, function: &Function, body: &[Stmt]) {
        let mut divided = BTreeMap::<Word, Vec<Expr>>::new();
        let mut note = |whole: &Expr, block: &Expr| {
            if let Some(size) = block.constant().filter(|size| BLOCK_SIZES.contains(size)) {
                divided.entry(size).or_default().push(whole.clone());
            }
        };
        walk(body, &mut |stmt| {
            if let StmtKind::For { end, step, .. } = &stmt.kind {
                note(end, step);
            }
            stmt.for_each_expr(&mut |expr| {
                expr.walk(&mut |part| {
                    if let Expr::Binary(BinOp::Div | BinOp::DivCeil, _, operands, _) = part {
                        note(&operands[0], &operands[1]);
                    }
                });
            });
        });
        for (size, wholes) in divided {
            self.blocked.extend(Self::of(function, wholes).words.into_iter().map(|(name, at)| (name, at, size)));
        }
    }

    /// `has_core_argument` says that the program has its own `core`, which hides the built-in one.
    pub(super) fn of_formula(formula: &Formula, has_core_argument: bool) -> Self {
        let function = &formula.function;
        let mut roots: Vec<_> = function.results.iter().map(|result| Expr::Var(*result)).collect();
        walk(&function.body, &mut |stmt| stmt.for_each_expr(&mut |expr| roots.push(expr.clone())));
        let mut reach = Self::of(function, roots);
        if !has_core_argument && reach.needs.remove(&Need::Value("core".into())) {
            reach.needs.insert(Need::Here);
        }
        reach
    }
}

fn fact_need(function: &Function, fact: Fact, resource: &Expr) -> Option<Need> {
    let param = &function.params[resource.param()?];
    let ParamKind::Tensor(.., page) = &param.kind else { return None };
    let name = param.name.clone();
    match fact {
        Fact::Banks => Some(Need::Banks(name)),
        Fact::Present => param.optional.then_some(Need::Present(name)),
        Fact::Width if page.row.is_none() => Some(Need::Elements(name)),
        Fact::Width => (page.row == Some(true)).then_some(Need::Width(name)),
        Fact::FullWidth if page.row == Some(true) => Some(Need::Width(name)),
        Fact::Batches | Fact::Height | Fact::FullWidth => Some(Need::Elements(name)),
        Fact::Pages | Fact::Slots => Some(Need::Pages(name)),
        _ => Some(Need::Shape(name)),
    }
}
