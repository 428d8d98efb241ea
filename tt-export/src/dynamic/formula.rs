//! Turns the formulas of a program into expressions of the caller's choices: its requirements, and its buffers' depths.
//!
//! A formula is run with expressions in place of numbers. Loops are unrolled. At a branch that the choices decide, each
//! arm runs to the formula's end, and the result is a choice between the two.

use tt_kernel::__private::{Argument, Group};
use tt_kernel_ir::ir::{Expr, Fact, Label, Op, Param, ParamId, ParamKind, Stmt, StmtKind, View};
use tt_kernel_ir::program::{CORE, Formula, LAUNCH};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::{Code, Cores, Diagnostic};
use tt_runtime::__private::{Binding, Placed, TensorId};
use tt_runtime::Result;

use super::host::{Condition, Host, POSITION, apply, choices_in, number, share};
use super::shards::place_of;
use super::stated::tensor_of;
use crate::program::NO_LOC;
use crate::python;

/// Statements that one formula may run, over all its branches.
const MAX_STATEMENTS: u32 = 2000;
/// Python refuses expressions that are nested much deeper.
const MAX_NODES: usize = 400;

/// Adds the conditions and the depths to `host`. `placed` is the launch that the user gave.
pub(super) fn add_formulas(host: &mut Host, group: &Group<'_>, placed: &Placed<'_>) -> Result<()> {
    let everywhere: Vec<_> = (0..group.cores.len()).collect();
    let mut requirements: Vec<_> = group.program.requires.iter().map(|formula| (formula, everywhere.clone())).collect();
    let mut depths = Vec::new();
    let formulas = Formulas { host, group, placed };
    for (kernel, on_cores) in group.program.kernels.iter().zip(&placed.kernels) {
        if let Some(when) = &kernel.when {
            formulas.require_fixed(when, &format!("the cores of `{}`", kernel.function.name))?;
        }
        let runs = |position: &usize| on_cores.instances.iter().any(|it| it.core == group.cores[*position]);
        let positions: Vec<_> = everywhere.iter().copied().filter(runs).collect();
        requirements.extend(kernel.requires.iter().map(|formula| (formula, positions.clone())));
    }
    for buffer in &placed.buffers {
        let Some(declared) = group.program.buffer(&buffer.name) else { continue };
        for size in declared.width.iter().chain(&declared.slack) {
            formulas.require_fixed(size, &format!("the width or the slack of `{}`", buffer.name))?;
        }
        if buffer.is_shared || buffer.slack > 0 {
            formulas
                .require_fixed(&declared.depth, &format!("the depth of `{}`, which shares or moves", buffer.name))?;
        }
        let on_cores = formulas.on_each(&declared.depth, &everywhere)?;
        let largest = on_cores.into_iter().reduce(|a, b| apply(BinOp::Max, Ty::U32, a, b));
        if let Some(depth) = largest.filter(|depth| depth.constant().is_none()) {
            depths.push((buffer.name.clone(), checked(&declared.depth, Some(depth))?));
        }
    }
    let mut conditions = Vec::new();
    for (formula, positions) in requirements {
        let mut parts = if positions == everywhere && !formulas.has_fixed_per_core(formula) {
            formulas.run(formula, None)?.into_iter().collect()
        } else {
            formulas.on_each(formula, &positions)?
        };
        parts.retain(|part| part.constant() != Some(1));
        conditions.extend((!parts.is_empty()).then(|| Condition { text: formula.text.clone(), parts }));
    }
    host.conditions.extend(conditions);
    for (name, depth) in depths {
        host.require_within(&format!("the depth of {name}"), &depth, (1, u32::MAX.into()));
        host.depths.insert(name, depth);
    }
    Ok(())
}

fn node_count(expr: &Expr) -> usize {
    1 + expr.operands().iter().map(node_count).sum::<usize>()
}

fn checked(formula: &Formula, value: Option<Expr>) -> Result<Expr> {
    value.filter(|value| node_count(value) <= MAX_NODES && python::can_print(value)).ok_or_else(|| {
        let message = format!("the exported function cannot work out `{}` for dynamic values", formula.text);
        let help = "use comparisons, `+ - * / %`, `min`, `max` and `div_ceil` on integers, and loops of a fixed length";
        Diagnostic::new(Code::NotExportable, message).label(formula.location(), "").help(help).into()
    })
}

struct Formulas<'a> {
    host: &'a Host,
    group: &'a Group<'a>,
    placed: &'a Placed<'a>,
}

impl Formulas<'_> {
    fn argument(&self, name: &str) -> Option<&Argument<'_>> {
        self.group.arguments.iter().find(|(known, _)| known == name).map(|(_, argument)| argument)
    }

    fn is_dynamic(&self, Param { name, .. }: &Param) -> bool {
        let Host { shapes, splits, words, .. } = self.host;
        shapes.contains_key(name) || splits.contains_key(name) || words.keys().any(|(known, _)| known == name)
    }

    /// Whether it takes something that differs from core to core, other than a split.
    fn has_fixed_per_core(&self, formula: &Formula) -> bool {
        let params = formula.function.params.iter().filter(|param| !self.host.splits.contains_key(&param.name));
        params.into_iter().any(|param| match self.argument(&param.name) {
            Some(Argument::PerCore(_)) => true,
            Some(_) => tensor_of(self.group, &param.name).is_some_and(|tensor| tensor.shard_slots().is_some()),
            None => param.name == CORE,
        })
    }

    fn require_fixed(&self, formula: &Formula, what: &str) -> Result<()> {
        let everywhere: Vec<_> = (0..self.group.cores.len()).collect();
        if choices_in(&self.on_each(formula, &everywhere)?).is_empty() {
            return Ok(());
        }
        let message = format!("a dynamic value decides {what}, and an export fixes that");
        let help = format!("leave fixed what `{}` depends on, and export once for each value", formula.text);
        Err(Diagnostic::new(Code::NotExportable, message).label(formula.location(), "").help(help).into())
    }

    /// Its distinct values on these cores.
    fn on_each(&self, formula: &Formula, positions: &[usize]) -> Result<Vec<Expr>> {
        let mut values = Vec::new();
        for position in positions {
            values.extend(self.run(formula, Some(*position))?.filter(|value| !values.contains(value)));
        }
        Ok(values)
    }

    /// Its value on one core, or on any. It is `None` if it takes nothing dynamic.
    fn run(&self, formula: &Formula, position: Option<usize>) -> Result<Option<Expr>> {
        let function = &formula.function;
        if !function.params.iter().any(|param| self.is_dynamic(param)) {
            return Ok(None);
        }
        let zeros = function.vars.iter().map(|var| vec![Expr::Const(0, var.ty); var.len.unwrap_or(1) as usize]);
        let mut path = Path { vars: zeros.collect(), frames: vec![Frame::plain(&function.body)] };
        for param in &function.params {
            for (index, (var, element)) in param.words.iter().enumerate() {
                if let Some(word) = self.word(&param.name, index, function.vars[*var].ty, position) {
                    path.vars[*var][*element as usize] = word;
                }
            }
        }
        let mut run = Run { formulas: self, formula, position: position.unwrap_or(0), statements_left: MAX_STATEMENTS };
        checked(formula, run.finish(path)).map(Some)
    }

    fn word(&self, name: &str, index: usize, ty: Ty, position: Option<usize>) -> Option<Expr> {
        let cores = &self.group.cores;
        if let Some(items) = self.host.splits.get(name) {
            let position = position.map_or(Expr::Var(POSITION), |position| Expr::u32(position as u32));
            return Some(share(items, cores.len(), position)[index].clone());
        } else if let Some(value) = self.host.words.get(&(name.into(), index)) {
            return Some(value.clone());
        }
        let position = position.unwrap_or(0);
        let Cores { x, y } = Cores::around(cores.iter().copied());
        let word = match self.argument(name) {
            Some(Argument::Uniform(words)) => *words.get(index)?,
            Some(Argument::PerCore(words)) => *words[position].get(index)?,
            None if name == CORE => [cores[position].x, cores[position].y][index].into(),
            None if name == LAUNCH => [x.start, x.end, y.start, y.end][index].into(),
            _ => return None,
        };
        Some(Expr::Const(word, ty))
    }

    fn fact(&self, fact: Fact, Param { name, kind, .. }: &Param, position: usize) -> Option<Expr> {
        let ParamKind::Tensor(..) = kind else { return None };
        let tensor = tensor_of(self.group, name);
        let dynamic = tensor.and_then(|tensor| {
            let (_, page, _) = tensor.page_layout();
            let of_shard =
                self.host.shard_grids(name, page).filter(|_| matches!(kind, ParamKind::Tensor(_, View::Shard, _)));
            let of_shard = of_shard.and_then(|grids| {
                grids.fact(fact, &place_of(self.host.shardings[name], self.group.cores[position]).map(number))
            });
            of_shard.or_else(|| self.host.fact(name, page, fact))
        });
        let is_it = |id: &TensorId| tensor.is_some_and(|tensor| std::ptr::eq(tensor, self.placed.tensors[*id].raw));
        let binding = TensorId::all(&self.placed.tensors).find(is_it).map_or(Binding::None, Binding::Tensor);
        dynamic.or_else(|| Some(Expr::u32(self.placed.fact(fact, kind, binding, self.group.cores[position]))))
    }
}

/// One way through a formula.
#[derive(Clone)]
struct Path<'a> {
    vars: Vec<Vec<Expr>>,
    frames: Vec<Frame<'a>>,
}

/// A block that has been entered.
#[derive(Clone)]
struct Frame<'a> {
    rest: &'a [Stmt],
    /// The loop or the labelled block whose body this is.
    owner: Option<&'a Stmt>,
    /// For a `for`: the next value of its counter, its end and its step.
    counter: [Word; 3],
}

impl<'a> Frame<'a> {
    fn plain(rest: &'a [Stmt]) -> Self {
        Self { rest, owner: None, counter: [0; 3] }
    }
}

impl Path<'_> {
    /// Leaves the blocks inside the one with this label, and what is left of that.
    fn skip_to_end_of(&mut self, label: Label) {
        let position = self.frames.iter().rposition(|frame| frame.owner.and_then(Stmt::label) == Some(label));
        let position = position.expect("a jump lies within its target");
        self.frames.truncate(position + 1);
        self.frames[position].rest = &[];
    }

    /// Starts the next round of the innermost block, or leaves it.
    fn end_block(&mut self) {
        let frame = self.frames.last_mut().expect("a block has just ended");
        let [next, end, step] = frame.counter;
        match frame.owner.map(|owner| &owner.kind) {
            Some(StmtKind::Loop { body, .. }) => frame.rest = body,
            Some(StmtKind::For { var, body, .. }) if next < end => {
                self.vars[*var][0] = Expr::Const(next, Ty::U32);
                frame.counter[0] += step;
                frame.rest = body;
            }
            _ => _ = self.frames.pop(),
        }
    }
}

/// Each method gives `None` for what it cannot follow.
struct Run<'a> {
    formulas: &'a Formulas<'a>,
    formula: &'a Formula,
    position: usize,
    statements_left: u32,
}

impl<'a> Run<'a> {
    fn finish(&mut self, mut path: Path<'a>) -> Option<Expr> {
        while let Some(frame) = path.frames.last_mut() {
            self.statements_left = self.statements_left.checked_sub(1)?;
            let Some(stmt) = frame.rest.split_off_first() else {
                path.end_block();
                continue;
            };
            let fixed = |expr| self.value(&path, expr)?.constant();
            match &stmt.kind {
                StmtKind::Assign { var, index, value } => {
                    let element = index.as_ref().map_or(Some(0), fixed)?;
                    let value = self.value(&path, value).filter(|value| node_count(value) <= MAX_NODES)?;
                    *path.vars[*var].get_mut(usize::try_from(element).ok()?)? = value;
                }
                StmtKind::If { condition, then, otherwise } => match self.value(&path, condition)? {
                    Expr::Const(holds, _) => path.frames.push(Frame::plain(if holds != 0 { then } else { otherwise })),
                    condition => {
                        let mut other = path.clone();
                        path.frames.push(Frame::plain(then));
                        other.frames.push(Frame::plain(otherwise));
                        return Some(select(condition, self.finish(path)?, self.finish(other)?));
                    }
                },
                StmtKind::For { start, end, step, .. } => {
                    let counter = [fixed(start)?, fixed(end)?, fixed(step)?];
                    path.frames.push(Frame { rest: &[], owner: Some(stmt), counter });
                }
                StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => {
                    path.frames.push(Frame { owner: Some(stmt), ..Frame::plain(body) });
                }
                StmtKind::Continue(label) => path.skip_to_end_of(*label),
                StmtKind::Break(label) => {
                    path.skip_to_end_of(*label);
                    path.frames.pop();
                }
                StmtKind::Return => break,
                StmtKind::Op(op) => {
                    let passes = match &**op {
                        Op::Index { index, len, .. } => fixed(index)? < fixed(len)?,
                        Op::Slice { start, end, len, .. } => fixed(start)? <= fixed(end)? && fixed(end)? <= fixed(len)?,
                        Op::Fail(_) => false,
                        Op::Print(_) => true,
                        _ => return None,
                    };
                    if !passes {
                        // A launch would be refused, as it is for a condition that is false or a depth of 0.
                        return Some(Expr::bool(false));
                    }
                }
            }
        }
        Some(path.vars[self.formula.function.results[0]][0].clone())
    }

    fn value(&self, path: &Path<'_>, expr: &Expr) -> Option<Expr> {
        let value = |expr| self.value(path, expr);
        Some(match expr {
            Expr::Const(..) => expr.clone(),
            Expr::Var(var) => path.vars[*var][0].clone(),
            Expr::Element(var, index) => path.vars[*var].get(usize::try_from(value(index)?.constant()?).ok()?)?.clone(),
            Expr::Binary(op, ty, parts, _) => apply(*op, *ty, value(&parts[0])?, value(&parts[1])?),
            Expr::Unary(op, ty, inner, _) => match value(inner)? {
                Expr::Const(word, _) => Expr::Const(op.apply(*ty, word).ok()?, op.result(*ty)),
                inner => Expr::Unary(*op, *ty, Box::new(inner), NO_LOC),
            },
            Expr::Cast(from, to, inner) => match value(inner)? {
                Expr::Const(word, _) => Expr::Const(to.cast(*from, word), *to),
                inner => Expr::Cast(*from, *to, Box::new(inner)),
            },
            Expr::Select(parts) => match value(&parts[0])? {
                Expr::Const(holds, _) => value(&parts[if holds != 0 { 1 } else { 2 }])?,
                condition => select(condition, value(&parts[1])?, value(&parts[2])?),
            },
            Expr::Fact(fact, resource) => match ParamId::of(value(resource)?.constant()?) {
                Some(param) => self.formulas.fact(*fact, &self.formula.function.params[param], self.position)?,
                None => Expr::u32(0),
            },
            Expr::Here(_) => return None,
        })
    }
}

fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    match (&then, &otherwise) {
        (Expr::Const(1, Ty::Bool), Expr::Const(0, Ty::Bool)) => condition,
        _ => Expr::select(condition, then, otherwise),
    }
}
