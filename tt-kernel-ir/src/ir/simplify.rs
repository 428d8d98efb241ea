//! Removes what lowering leaves behind: copies of handles, constant arithmetic and checks that cannot fail.

use std::collections::HashMap;

use super::{
    Bounded, Expr, FabricAction, Fact, Far, Function, Op, Param, ParamKind, Piece, Stmt, StmtEffect, StmtKind,
    TransferMode, USUAL_CHANNEL, Var, VarId, View, walk,
};
use crate::scalar::{BinOp, Ty, UNKNOWN, Word};

/// Simplifies `function`, giving each type that was still being inferred its final value.
pub fn simplify(function: &mut Function, resolve: &dyn Fn(Ty) -> Ty) {
    for var in &mut function.vars {
        var.ty = resolve(var.ty);
    }
    let mut writes = vec![0_u32; function.vars.len()];
    function.params.iter().flat_map(|param| &param.words).for_each(|(var, _)| writes[*var] += 1);
    walk(&function.body, &mut |stmt| stmt.assigned().into_iter().for_each(|var| writes[var] += 1));
    let mut folder = Folder {
        params: &function.params,
        vars: &function.vars,
        copies: vec![None; writes.len()],
        resources: HashMap::new(),
        writes,
        resolve,
    };
    function.body = folder.block(std::mem::take(&mut function.body));

    let mut reads = vec![0_u32; function.vars.len()];
    function.results.iter().for_each(|var| reads[*var] += 1);
    walk(&function.body, &mut |stmt| stmt.for_each_read(&mut |var| reads[var] += 1));
    remove_unread(&mut function.body, &mut reads);
}

struct Folder<'a> {
    params: &'a [Param],
    vars: &'a [Var],
    writes: Vec<u32>,
    copies: Vec<Option<Expr>>,
    /// The elements of the arrays of resources that are written once each, as those of a parameter are.
    resources: HashMap<VarId, HashMap<Word, Expr>>,
    resolve: &'a dyn Fn(Ty) -> Ty,
}

impl Folder<'_> {
    fn block(&mut self, block: Vec<Stmt>) -> Vec<Stmt> {
        let mut out = Vec::with_capacity(block.len());
        for Stmt { mut kind, loc } in block {
            match &mut kind {
                StmtKind::Assign { var, index, value } => {
                    index.iter_mut().chain([&mut *value]).for_each(|expr| self.fold(expr));
                    let Var { kept, len, ty, .. } = &self.vars[*var];
                    let handle = *ty == Ty::Resource && value.constant().is_some();
                    if let (true, Some(index)) =
                        (handle && *len == Some(self.writes[*var]), index.as_ref().and_then(Expr::constant))
                    {
                        self.resources.entry(*var).or_default().insert(index, value.clone());
                    }
                    if len.is_none() && self.writes[*var] == 1 && (handle || !kept && self.is_steady(value)) {
                        self.copies[*var] = Some(value.clone());
                    }
                }
                StmtKind::If { condition, then, otherwise } => {
                    self.fold(condition);
                    if let Some(holds) = condition.constant() {
                        out.extend(self.block(std::mem::take(if holds != 0 { then } else { otherwise })));
                        continue;
                    }
                    *then = self.block(std::mem::take(then));
                    *otherwise = self.block(std::mem::take(otherwise));
                }
                StmtKind::For { start, end, step, body, .. } => {
                    [start, end, step].into_iter().for_each(|expr| self.fold(expr));
                    *body = self.block(std::mem::take(body));
                }
                StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => *body = self.block(std::mem::take(body)),
                StmtKind::Op(op) => {
                    op.edit_exprs(&mut |expr| self.fold(expr));
                    if let Op::Fail(pieces) | Op::Print(pieces) = &mut **op {
                        for piece in pieces {
                            if let Piece::Scalar(_, ty, _) = piece {
                                *ty = (self.resolve)(*ty);
                            }
                        }
                    }
                    if cannot_fail(op) {
                        continue;
                    }
                    self.reach_other_shards(op);
                    // A `Transaction` always has a channel, which is most often the usual one.
                    if let Op::Read { mode: TransferMode { channel, .. }, .. }
                    | Op::Write { mode: TransferMode { channel, .. }, .. }
                    | Op::SetState { channel, .. } = &mut **op
                    {
                        channel.take_if(|channel| channel.constant() == Some(USUAL_CHANNEL.into()));
                    }
                }
                StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return => {}
            }
            out.push(Stmt { kind, loc });
        }
        out
    }

    /// A core with no shard has no pages of it, but may name those of a core that has one.
    fn reach_other_shards(&self, op: &mut Op<Expr>) {
        match op {
            Op::Index { what: Bounded::Pages(_), len, .. } | Op::Slice { what: Bounded::Pages(_), len, .. } => {
                self.count_slots(len);
            }
            Op::Read { from: Far::Core { region, .. }, .. }
            | Op::Write { to: Far::Core { region, .. }, .. }
            | Op::SetState { far: Far::Core { region, .. }, .. }
            | Op::Multicast { into: Some(region), .. } => self.count_slots(&mut region.count),
            Op::Fabric(op) => {
                let FabricAction::Send(packet) = &mut op.action else { return };
                for to in &mut packet.to {
                    if let Far::Core { region, .. } = to {
                        self.count_slots(&mut region.count);
                    }
                }
            }
            _ => {}
        }
    }

    /// Turns the pages of this core's shard into those of any core's.
    fn count_slots(&self, pages: &mut Expr) {
        if let Expr::Fact(fact @ Fact::Pages, resource) = pages {
            let may_be = |index: usize| resource.constant().is_none_or(|chosen| chosen == index as Word);
            let is_shard = |param: &Param| matches!(param.kind, ParamKind::Tensor(_, View::Shard, _));
            if self.params.iter().enumerate().any(|(index, param)| is_shard(param) && may_be(index)) {
                *fact = Fact::Slots;
            }
        }
    }

    /// Whether `expr` is trivial, and has the same value wherever a copy of it is in scope.
    fn is_steady(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Const(word, _) => *word != UNKNOWN,
            Expr::Here(_) => true,
            Expr::Var(var) => self.writes[*var] == 1,
            Expr::Fact(_, resource) => self.is_steady(resource),
            _ => false,
        }
    }

    fn fold(&self, expr: &mut Expr) {
        expr.operands_mut().iter_mut().for_each(|operand| self.fold(operand));
        let folded = match expr {
            Expr::Var(var) => self.copies[*var].clone(),
            Expr::Const(word, ty) => {
                *ty = (self.resolve)(*ty);
                if *ty == Ty::F32 {
                    *word = ty.cast(Ty::F64, *word);
                }
                None
            }
            Expr::Unary(op, ty, a, _) => {
                *ty = (self.resolve)(*ty);
                a.constant().and_then(|a| op.apply(*ty, a).ok()).map(|word| Expr::Const(word, op.result(*ty)))
            }
            Expr::Binary(op, ty, operands, _) => {
                *ty = (self.resolve)(*ty);
                fold_binary(*op, *ty, operands)
            }
            Expr::Cast(from, to, a) => {
                (*from, *to) = ((self.resolve)(*from), (self.resolve)(*to));
                let constant = a.constant().map(|word| Expr::Const(to.cast(*from, word), *to));
                constant.or_else(|| (from == to && *to != Ty::Unknown).then(|| (**a).clone()))
            }
            Expr::Select(parts) => match &**parts {
                [Expr::Const(1, _), chosen, _] | [Expr::Const(0, _), _, chosen] => Some(chosen.clone()),
                [condition, Expr::Const(1, Ty::Bool), Expr::Const(0, Ty::Bool)] => Some(condition.clone()),
                _ => None,
            },
            Expr::Element(var, index) => {
                let elements = self.resources.get(var).filter(|known| Some(known.len() as u32) == self.vars[*var].len);
                elements.zip(index.constant()).and_then(|(elements, index)| elements.get(&index).cloned())
            }
            Expr::Fact(..) | Expr::Here(_) => None,
        };
        if let Some(folded) = folded {
            *expr = folded;
        }
    }
}

fn fold_binary(op: BinOp, ty: Ty, [a, b]: &[Expr; 2]) -> Option<Expr> {
    use BinOp::*;
    match (op, a.constant(), b.constant()) {
        (_, Some(a), Some(b)) => op.apply(ty, a, b).ok().map(|word| Expr::Const(word, op.result(ty))),
        _ if ty.is_float() || ty == Ty::Unknown => None,
        (Add | WrappingAdd, Some(0), _) | (Mul | WrappingMul, Some(1), _) => Some(b.clone()),
        (Add | WrappingAdd | Sub | WrappingSub, _, Some(0)) | (Mul | WrappingMul, _, Some(1)) => Some(a.clone()),
        _ => None,
    }
}

fn cannot_fail(op: &Op<Expr>) -> bool {
    let at_most = |a: &Expr, b: &Expr| match (a.constant(), b.constant()) {
        (Some(a), Some(b)) => a <= b,
        (a_value, _) => (a_value == Some(0) || a == b) && !b.can_trap(),
    };
    match op {
        Op::Index { index, len, .. } => index.constant().zip(len.constant()).is_some_and(|(index, len)| index < len),
        Op::Slice { what: Bounded::Stated(_), .. } => false,
        Op::Slice { start, end, len, .. } => at_most(start, end) && at_most(end, len),
        _ => false,
    }
}

/// Goes backwards, so that a chain of unread copies falls in one pass.
fn remove_unread(block: &mut Vec<Stmt>, reads: &mut [u32]) {
    block.reverse();
    block.retain_mut(|stmt| {
        match &mut stmt.kind {
            StmtKind::Assign { var, value, .. } if reads[*var] == 0 && !value.can_trap() => {
                stmt.for_each_read(&mut |var| reads[var] -= 1);
                return false;
            }
            StmtKind::If { then, otherwise, .. } => {
                remove_unread(otherwise, reads);
                remove_unread(then, reads);
            }
            StmtKind::For { body, .. } | StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => {
                remove_unread(body, reads);
            }
            _ => {}
        }
        true
    });
    block.reverse();
}

#[cfg(test)]
mod tests;
