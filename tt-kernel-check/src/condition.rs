//! Reads a `#[requires]`: which of its expressions must be true, and which of its values are inputs of the launch.

use std::collections::BTreeMap;

use tt_kernel_ir::ir::{Expr, Function, Param, ParamKind, Stmt, StmtKind, VarId, walk};
use tt_kernel_ir::scalar::BinOp;

/// A variable, or an element of one.
type Place = (VarId, Option<u32>);

pub(crate) struct Condition<'a> {
    pub(crate) function: &'a Function,
    /// The variables that must be true.
    needed: Vec<VarId>,
    /// For each place that is assigned, its value, if it is given only one.
    values: BTreeMap<Place, Option<&'a Expr>>,
}

pub(crate) fn place_of(expr: &Expr) -> Option<Place> {
    match expr {
        Expr::Var(var) => Some((*var, None)),
        Expr::Element(var, index) => Some((*var, Some(u32::try_from(index.constant()?).ok()?))),
        _ => None,
    }
}

pub(crate) fn is_false(expr: &Expr) -> bool {
    *expr == Expr::bool(false)
}

impl<'a> Condition<'a> {
    pub(crate) fn new(function: &'a Function) -> Self {
        let mut values = BTreeMap::new();
        walk(&function.body, &mut |stmt| {
            if let StmtKind::Assign { var, index, value } = &stmt.kind {
                let index = index.as_ref().and_then(|index| u32::try_from(index.constant()?).ok());
                values.entry((*var, index)).and_modify(|only| *only = None).or_insert(Some(value));
            }
        });
        let mut this = Self { function, needed: function.results.clone(), values };
        loop {
            let before = this.needed.len();
            walk(&function.body, &mut |stmt| {
                if let Some(expr) = this.needed_part(stmt) {
                    this.add_needed(expr);
                }
            });
            if this.needed.len() == before {
                return this;
            }
        }
    }

    /// Adds the variables that must be true for `expr` to be.
    fn add_needed(&mut self, expr: &Expr) {
        match expr {
            Expr::Var(var) if !self.needed.contains(var) => self.needed.push(*var),
            Expr::Select(parts) => {
                let skipped = usize::from(!is_false(&parts[2]));
                for part in &parts[skipped..] {
                    self.add_needed(part);
                }
            }
            _ => {}
        }
    }

    /// Whether a block only makes a needed variable false, as the `else` of an `&&` does.
    fn only_fails(&self, block: &[Stmt]) -> bool {
        let [Stmt { kind: StmtKind::Assign { var, value, .. }, .. }] = block else { return false };
        self.needed.contains(var) && is_false(value)
    }

    /// The expression of a statement that must be true for the condition to hold.
    pub(crate) fn needed_part<'s>(&self, stmt: &'s Stmt) -> Option<&'s Expr> {
        match &stmt.kind {
            StmtKind::Assign { var, index: None, value } if self.needed.contains(var) => Some(value),
            StmtKind::If { condition, otherwise, .. } if self.only_fails(otherwise) => Some(condition),
            // Arrays are compared an item at a time, as `if a != b { holds = a == b }`.
            StmtKind::If { condition: Expr::Binary(BinOp::Ne, _, sides, _), then, .. } => {
                self.needed_part(then.last()?).filter(|inner| inner.operands() == &sides[..])
            }
            _ => None,
        }
    }

    /// What `expr` is a copy of, through any number of variables.
    pub(crate) fn original<'e>(&self, mut expr: &'e Expr) -> &'e Expr
    where
        'a: 'e,
    {
        for _ in 0..self.values.len() {
            let Some(Some(value)) = place_of(expr).and_then(|place| self.values.get(&place)) else { break };
            expr = value;
        }
        expr
    }

    /// The plain parameter that `expr` is a word of, and which word.
    pub(crate) fn argument_word(&self, expr: &Expr) -> Option<(&'a Param, usize)> {
        let (var, index) = place_of(self.original(expr))?;
        let params = self.function.params.iter();
        let mut plain = params.filter(|param| matches!(param.kind, ParamKind::Value(_) | ParamKind::Symbol(_)));
        plain.find_map(|param| Some((param, param.words.iter().position(|word| *word == (var, index.unwrap_or(0)))?)))
    }
}
