//! What the exported function works out at each call, as expressions of the numbers that its caller chooses.
//!
//! They are the IR's expressions, and a variable is an index into [`Host::choices`]. The sweep evaluates the very
//! expressions that the module prints, so the launches that are verified are the ones that the function makes.

use std::collections::BTreeMap;

use tt_kernel_ir::ir::{Expr, Fact, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::{PageShape, TILE_SIDE};
use tt_runtime::Sharding;

use super::shards::ShardGrids;
use crate::program::{NO_LOC, evaluate};

/// The type of a [`Size`](super::Size).
pub(crate) const SIZE: Ty = Ty::U64;
/// The first choice is no caller's: it is the place of a core among those of the launch.
pub(crate) const POSITION: VarId = VarId::new(0);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Choice {
    pub name: String,
    pub ty: Ty,
    pub least: Word,
    pub greatest: Word,
}

/// Something that must hold for a call, on every core.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub text: String,
    pub parts: Vec<Expr>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Host {
    pub choices: Vec<Choice>,
    /// By the name of a tensor's parameter.
    pub shapes: BTreeMap<String, Vec<Expr>>,
    /// For those of them that are sharded, how.
    pub shardings: BTreeMap<String, Sharding>,
    /// By the name of an argument, and the position of one of its words.
    pub words: BTreeMap<(String, usize), Expr>,
    /// The items that a span shares among the cores.
    pub splits: BTreeMap<String, Expr>,
    /// By the name of a buffer.
    pub depths: BTreeMap<String, Expr>,
    pub conditions: Vec<Condition>,
}

pub(crate) fn number(value: impl Into<Word>) -> Expr {
    Expr::Const(value.into(), SIZE)
}

/// An operator, or its result if that is the same for all choices.
pub(crate) fn apply(op: BinOp, ty: Ty, a: Expr, b: Expr) -> Expr {
    if let Some(word) = a.constant().zip(b.constant()).and_then(|(a, b)| op.apply(ty, a, b).ok()) {
        return Expr::Const(word, op.result(ty));
    }
    match (op, a.constant(), b.constant()) {
        _ if ty.is_float() => Expr::Binary(op, ty, Box::new([a, b]), NO_LOC),
        (BinOp::Eq | BinOp::Le | BinOp::Ge, ..) if a == b => Expr::bool(true),
        (BinOp::Div | BinOp::DivCeil, _, Some(1)) | (BinOp::Sub, _, Some(0)) => a,
        _ => crate::program::binary(op, ty, a, b),
    }
}

/// Where the share of the core at `position` starts, as `tt_kernel::split` has it.
pub(crate) fn share_start(items: &Expr, cores: usize, position: Expr) -> Expr {
    let with = |op, a, b| apply(op, Ty::U32, a, b);
    let each = with(BinOp::Div, items.clone(), Expr::u32(cores as u32));
    let extra = with(BinOp::Rem, items.clone(), Expr::u32(cores as u32));
    with(BinOp::Add, with(BinOp::Mul, position.clone(), each), with(BinOp::Min, position, extra))
}

pub(crate) fn share(items: &Expr, cores: usize, position: Expr) -> [Expr; 2] {
    let next = apply(BinOp::Add, Ty::U32, position.clone(), Expr::u32(1));
    [position, next].map(|position| share_start(items, cores, position))
}

/// The value of an expression for one value of each choice, unless its arithmetic fails.
pub(crate) fn value_at(expr: &Expr, point: &[Word]) -> Option<Word> {
    evaluate(expr, &|input| if let Expr::Var(var) = input { Some(point[*var]) } else { None })
}

/// The choices that some expressions name, in order.
pub(crate) fn choices_in<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<VarId> {
    let mut named = Vec::new();
    for expr in exprs {
        expr.for_each_var(&mut |var| named.push(var));
    }
    named.sort_unstable();
    named.dedup();
    named
}

impl Host {
    /// The pages of a sharded tensor and of its shards, if its shape is dynamic.
    pub fn shard_grids(&self, tensor: &str, page: PageShape) -> Option<ShardGrids> {
        let grid = [self.fact(tensor, page, Fact::Rows)?, self.fact(tensor, page, Fact::Columns)?];
        Some(ShardGrids::even(SIZE, grid, *self.shardings.get(tensor)?))
    }

    /// A fact about a whole tensor with pages of this shape, if the choices have a say in it.
    pub fn fact(&self, tensor: &str, page: PageShape, fact: Fact) -> Option<Expr> {
        let sides = self.shapes.get(tensor)?;
        let times = |a, b| apply(BinOp::Mul, SIZE, a, b);
        let side = |from_end| sides.iter().nth_back(from_end).cloned().unwrap_or(number(1));
        let in_pages = |side, unit: u32| apply(BinOp::DivCeil, SIZE, side, number(unit));
        let batches = sides[..sides.len().saturating_sub(2)].iter().cloned().fold(number(1), times);
        let rows = times(batches.clone(), in_pages(side(1), page.tile_rows().unwrap_or(1)));
        let columns = if page.is_tile() { in_pages(side(0), TILE_SIDE) } else { number(1) };
        let value = match fact {
            Fact::Pages => times(rows, columns),
            Fact::Rows => rows,
            Fact::Columns | Fact::Stride => columns,
            Fact::Batches => batches,
            Fact::Height => side(1),
            Fact::FullWidth => side(0),
            Fact::Width if !page.is_tile() => side(0),
            Fact::Width | Fact::FirstRow | Fact::FirstColumn | Fact::Banks | Fact::Slots | Fact::Present => {
                return None;
            }
        };
        Some(value)
    }

    /// The least and the greatest that an integer may be, before it is checked against its type.
    pub fn bounds(&self, expr: &Expr) -> (Word, Word) {
        match expr {
            Expr::Const(word, _) => (*word, *word),
            Expr::Var(var) => (self.choices[*var].least, self.choices[*var].greatest),
            Expr::Select(parts) => {
                let [(a, b), (c, d)] = [1, 2].map(|arm| self.checked_bounds(&parts[arm]));
                (a.min(c), b.max(d))
            }
            Expr::Cast(_, _, inner) => self.checked_bounds(inner),
            Expr::Binary(op, ty, parts, _) => {
                let [(a, b), (c, d)] = [0, 1].map(|side| self.checked_bounds(&parts[side]));
                match op {
                    BinOp::Add => (a + c, b + d),
                    BinOp::Sub => (a - d, b - c),
                    BinOp::Min => (a.min(c), b.min(d)),
                    BinOp::Max => (a.max(c), b.max(d)),
                    BinOp::Mul => {
                        let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
                        (corners.into_iter().fold(Word::MAX, Word::min), corners.into_iter().fold(Word::MIN, Word::max))
                    }
                    _ if ty.is_signed() => op.result(*ty).limits(),
                    BinOp::Div => (a / d.max(1), b / c.max(1)),
                    BinOp::DivCeil => ((a + d.max(1) - 1) / d.max(1), (b + c.max(1) - 1) / c.max(1)),
                    BinOp::Rem => (0, b.min((d - 1).max(0))),
                    BinOp::NextMultipleOf => (a, b + d),
                    _ => op.result(*ty).limits(),
                }
            }
            Expr::Unary(op, ty, ..) => op.result(*ty).limits(),
            Expr::Element(..) | Expr::Fact(..) | Expr::Here(_) => unreachable!("the host's expressions have none"),
        }
    }

    /// The same for a value that has passed that check.
    pub fn checked_bounds(&self, expr: &Expr) -> (Word, Word) {
        let (least, greatest) = match expr {
            Expr::Binary(op, ty, ..) => op.result(*ty).limits(),
            Expr::Cast(_, ty, _) => ty.limits(),
            _ => return self.bounds(expr),
        };
        match (self.bounds(expr), expr) {
            ((low, high), Expr::Cast(..)) if low < least || high > greatest => (least, greatest),
            ((low, high), _) => (low.clamp(least, greatest), high.clamp(least, greatest)),
        }
    }

    /// Requires `expr` to lie in `least..=greatest`, unless it always does.
    pub fn require_within(&mut self, what: &str, expr: &Expr, (least, greatest): (Word, Word)) {
        let (low, high) = self.checked_bounds(expr);
        let compared = |op, limit| apply(op, SIZE, expr.clone(), number(limit));
        if low < least {
            let parts = vec![compared(BinOp::Ge, least)];
            self.conditions.push(Condition { text: format!("{what} >= {least}"), parts });
        }
        if high > greatest {
            let parts = vec![compared(BinOp::Le, greatest)];
            self.conditions.push(Condition { text: format!("{what} <= {greatest}"), parts });
        }
    }

    /// Whether the exported function takes these choices.
    pub fn admits(&self, point: &[Word]) -> bool {
        let mut point = point.to_vec();
        let sides = self.shapes.values().flatten();
        let mut values = sides.chain(self.words.values()).chain(self.splits.values()).chain(self.depths.values());
        values.all(|value| value_at(value, &point).is_some())
            && (0..=self.choices[POSITION].greatest).all(|position| {
                point[POSITION] = position;
                self.conditions.iter().flat_map(|it| &it.parts).all(|part| value_at(part, &point) == Some(1))
            })
    }

    /// As in `rows = 3, columns = 70`.
    pub fn show(&self, point: &[Word]) -> String {
        let pairs = self.choices.iter().zip(point).skip(1);
        pairs
            .map(|(choice, word)| format!("{} = {}", choice.name, choice.ty.show(*word)))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
