//! The mistakes that one place can hold.
//!
//! | In | Mistakes |
//! |---|---|
//! | a number | one more, one less; a neighbouring variable; `/` for `div_ceil` and the reverse; one side of a `min`, `max`, sum or product dropped; a subtrahend, divisor or modulus dropped |
//! | a condition | negated, always true; one side of an `&&` or `\|\|` dropped; `<` for `<=` and so on; the numbers that it compares |
//! | a range | the numbers that are its start, its end and its step |
//!
//! The rules know no types. An edit that does not type-check is dropped when it is lowered.

use std::collections::BTreeMap;
use std::ops::Range;

use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, Lit, Stmt};

use super::functions::{Function, Given, bytes};
use super::places::Kind;

pub struct Edit {
    pub kind: Kind,
    pub range: Range<usize>,
    pub replacement: String,
}

/// What a place is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Number,
    Condition,
    /// What a `for` goes over.
    Items,
}

/// Gathers the edits of one function.
pub struct Editor<'a> {
    function: &'a Function,
    edits: Vec<Edit>,
    /// Each variable, field or constant that a place uses as a number.
    names: Vec<(Kind, Range<usize>)>,
    arguments: BTreeMap<usize, (Kind, Sort)>,
}

impl<'a> Editor<'a> {
    pub fn new(function: &'a Function) -> Self {
        Self { function, edits: Vec::new(), names: Vec::new(), arguments: BTreeMap::new() }
    }

    /// The edits in the order of the source, and the arguments that they lead to.
    ///
    /// An edit that several places lead to stands once, with the kind that comes first.
    pub fn finish(mut self) -> (Vec<Edit>, BTreeMap<usize, (Kind, Sort)>) {
        for (kind, name) in self.names.clone() {
            if let Some(neighbour) = self.neighbour(&name) {
                self.edits.push(Edit { kind, range: name, replacement: neighbour.into() });
            }
        }
        self.edits.retain(|edit| self.function.file.text[edit.range.clone()] != edit.replacement);
        self.edits.sort_by_key(|edit| (edit.range.start, edit.range.end, edit.replacement.clone(), edit.kind));
        self.edits.dedup_by(|later, first| later.range == first.range && later.replacement == first.replacement);
        (self.edits, self.arguments)
    }

    /// The nearest other name that a place uses as a number, and that means the same at `name`.
    fn neighbour(&self, name: &Range<usize>) -> Option<&'a str> {
        let function = self.function;
        let text = |range: &Range<usize>| &function.file.text[range.clone()];
        let is_in_scope = |other: &Range<usize>| {
            let root = text(other).split_once('.').map_or(text(other), |(root, _)| root);
            function.resolve(root, other.start) == function.resolve(root, name.start)
        };
        let others = self.names.iter().map(|(_, other)| other).filter(|other| text(other) != text(name));
        others
            .filter(|other| is_in_scope(other))
            .min_by_key(|other| (other.start.abs_diff(name.start), other.start))
            .map(text)
    }

    pub fn replace(&mut self, kind: Kind, node: &impl Spanned, replacement: String) {
        self.edits.push(Edit { kind, range: bytes(node), replacement });
    }

    pub fn double(&mut self, kind: Kind, stmt: &Stmt) {
        self.replace(kind, stmt, format!("{0} {0}", self.text(stmt)));
    }

    /// Exchanges two statements that follow each other, if both exist.
    pub fn swap(&mut self, kind: Kind, first: Option<&Stmt>, second: Option<&Stmt>) {
        if let (Some(first), Some(second)) = (first, second) {
            let replacement = format!("{}\n{}", self.text(second), self.text(first));
            self.edits.push(Edit { kind, range: bytes(first).start..bytes(second).end, replacement });
        }
    }

    /// Makes every mistake that `place` can hold.
    pub fn change(&mut self, kind: Kind, sort: Sort, place: &Expr) {
        match sort {
            Sort::Number => {
                self.off_by_one(kind, place);
                self.within_number(kind, place);
            }
            Sort::Condition => {
                if !has_let(place) {
                    self.replace(kind, place, format!("!{}", self.operand(place)));
                    self.replace(kind, place, "true".into());
                }
                self.within_condition(kind, place);
            }
            Sort::Items => self.items(kind, place),
        }
    }

    fn text(&self, node: &impl Spanned) -> &'a str {
        self.function.text(node)
    }

    /// The text of `expr`, in parentheses if an operator would tear it apart.
    fn operand(&self, expr: &Expr) -> String {
        match expr {
            Expr::Binary(_) | Expr::Cast(_) | Expr::If(_) | Expr::Match(_) | Expr::Unary(_) => {
                format!("({})", self.text(expr))
            }
            _ => self.text(expr).into(),
        }
    }

    /// Goes on to where a variable gets its value.
    fn follow(&mut self, kind: Kind, sort: Sort, name: &Expr) {
        match self.function.variable(name).map(|variable| &variable.value) {
            Some(Given::Let(value)) => self.change(kind, sort, value),
            Some(Given::Argument(position)) => {
                let known = self.arguments.entry(*position).or_insert((kind, sort));
                known.0 = known.0.min(kind);
            }
            Some(Given::Otherwise) | None => {}
        }
    }

    fn off_by_one(&mut self, kind: Kind, number: &Expr) {
        if let Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) = number
            && let Ok(value) = literal.base10_parse::<u32>()
        {
            for other in [value.checked_add(1), value.checked_sub(1)].into_iter().flatten() {
                self.replace(kind, number, format!("{other}{}", literal.suffix()));
            }
            return;
        }
        for step in ["+ 1", "- 1"] {
            self.replace(kind, number, format!("{} {step}", self.operand(number)));
        }
    }

    fn within_number(&mut self, kind: Kind, number: &Expr) {
        match number {
            Expr::Path(_) | Expr::Field(_) => {
                self.names.push((kind, bytes(number)));
                self.follow(kind, Sort::Number, number);
            }
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Cast(syn::ExprCast { expr, .. }) => {
                self.within_number(kind, expr);
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
                self.replace(kind, number, self.text(left).into());
                match op {
                    BinOp::Add(_) | BinOp::Mul(_) => self.replace(kind, number, self.text(right).into()),
                    BinOp::Div(_) => {
                        self.replace(kind, number, format!("{}.div_ceil({})", self.operand(left), self.text(right)));
                    }
                    _ => {}
                }
                self.within_number(kind, left);
                self.within_number(kind, right);
            }
            Expr::MethodCall(call) if call.args.len() == 1 => {
                let (left, right) = (&*call.receiver, &call.args[0]);
                match call.method.to_string().as_str() {
                    "div_ceil" => {
                        self.replace(kind, number, format!("({} / {})", self.text(left), self.operand(right)));
                    }
                    "min" | "max" => {
                        self.replace(kind, number, self.text(left).into());
                        self.replace(kind, number, self.operand(right));
                    }
                    "saturating_sub" => self.replace(kind, number, self.text(left).into()),
                    _ => return,
                }
                self.within_number(kind, left);
                self.within_number(kind, right);
            }
            Expr::Call(call) if self.text(&call.func) == "u32::from" => {
                self.change(kind, Sort::Condition, &call.args[0])
            }
            Expr::If(choice) => {
                self.change(kind, Sort::Condition, &choice.cond);
                self.within_tail(kind, &choice.then_branch);
                if let Some((_, otherwise)) = &choice.else_branch {
                    self.within_number(kind, otherwise);
                }
            }
            Expr::Block(block) => self.within_tail(kind, &block.block),
            _ => {}
        }
    }

    fn within_tail(&mut self, kind: Kind, block: &Block) {
        if let Some(Stmt::Expr(tail, None)) = block.stmts.last() {
            self.within_number(kind, tail);
        }
    }

    fn within_condition(&mut self, kind: Kind, condition: &Expr) {
        match condition {
            Expr::Path(_) => self.follow(kind, Sort::Condition, condition),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Unary(syn::ExprUnary { expr, .. }) => {
                self.within_condition(kind, expr);
            }
            Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_) | BinOp::Or(_), right, .. }) => {
                for (kept, dropped) in [(left, right), (right, left)] {
                    if !has_let(dropped) {
                        self.replace(kind, condition, self.text(kept).into());
                    }
                    self.within_condition(kind, kept);
                }
            }
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
                match op {
                    BinOp::Lt(_) => self.replace(kind, op, "<=".into()),
                    BinOp::Le(_) => self.replace(kind, op, "<".into()),
                    BinOp::Gt(_) => self.replace(kind, op, ">=".into()),
                    BinOp::Ge(_) => self.replace(kind, op, ">".into()),
                    _ => self.off_by_one(kind, right),
                }
                self.within_number(kind, left);
                self.within_number(kind, right);
            }
            _ => {}
        }
    }

    fn items(&mut self, kind: Kind, items: &Expr) {
        match items {
            Expr::Paren(inner) => self.items(kind, &inner.expr),
            Expr::Range(range) => {
                for bound in range.start.iter().chain(&range.end) {
                    self.change(kind, Sort::Number, bound);
                }
            }
            Expr::Call(call) if self.text(&call.func) == "Span::new" => {
                for bound in &call.args {
                    self.change(kind, Sort::Number, bound);
                }
            }
            Expr::MethodCall(call) => {
                if call.method == "step_by" {
                    self.change(kind, Sort::Number, &call.args[0]);
                }
                self.items(kind, &call.receiver);
            }
            Expr::Path(_) | Expr::Field(_) => {
                let span = self.text(items);
                self.replace(kind, items, format!("Span::new({span}.start + 1, {span}.end)"));
                self.replace(kind, items, format!("Span::new({span}.start, {span}.end + 1)"));
                self.follow(kind, Sort::Items, items);
            }
            _ => {}
        }
    }
}

/// Whether a condition binds variables, so that it cannot be negated or dropped.
fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(both) => has_let(&both.left) || has_let(&both.right),
        other => matches!(other, Expr::Let(_)),
    }
}
