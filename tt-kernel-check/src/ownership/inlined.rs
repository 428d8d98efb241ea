//! Windows and DST that a kernel drops where the check of the syntax cannot see it.
//!
//! That check looks at one function at a time, and knows no types. In the IR every helper is inlined and every struct is
//! taken apart, so a window is just an operation that opens an end of a buffer, and one that closes it.
//!
//! # The algorithm
//!
//! The kernel is walked in order. The state holds the openings that may be pending, and the variables that are certainly
//! constant, which decide a `match` on a tag. An opening *is closed* if some path leads from it to an operation that may
//! close it. It *is lost* if some path leads to the end of the kernel, or to another opening of the same end. The paths
//! that go round a loop join the next walk at its head, and the walks end when they add none.
//!
//! # Invariants
//!
//! - Only an opening that is lost and never closed is reported. Two branches may test the same tag, so a path that loses
//!   it may be one that never runs.
//! - Code out of sight may close anything, and so may an operation on a buffer that is chosen at run time.

use std::collections::{BTreeMap, BTreeSet};

use tt_kernel_ir::ir::{Expr, Function, Label, Loc, Op, ParamId, Side, Stmt, StmtKind, VarId, walk};
use tt_kernel_ir::scalar::{UNKNOWN, Word};
use tt_kernel_ir::{Code, Diagnostic};

use crate::Finding;

/// The windows of `kernel`, and its rounds of DST, that no path closes.
pub fn check_inlined(kernel: &Function) -> Vec<Finding> {
    let mut search = Search { kernel, openings: BTreeMap::new(), next_rounds: BTreeMap::new(), jumps: Vec::new() };
    loop {
        let known = search.next_rounds.clone();
        if let Some(end) = search.block(&kernel.body, Paths::default()) {
            search.lose(&end.pending, None);
        }
        if search.next_rounds == known {
            break;
        }
    }
    let mut findings: Vec<Finding> = Vec::new();
    for (loc, opening) in &search.openings {
        if let Some(finding) = opening.finding(kernel, *loc)
            && !findings.iter().any(|known| known.is_like(&finding))
        {
            findings.push(finding);
        }
    }
    findings
}

#[derive(Clone, Copy, PartialEq)]
enum Resource {
    Window(ParamId, Side),
    Dst,
}

struct Opening {
    resource: Resource,
    is_closed: bool,
    is_lost: bool,
    /// The opening that takes its place, if that is how it is lost.
    successor: Option<Loc>,
}

impl Opening {
    fn finding(&self, kernel: &Function, loc: Loc) -> Option<Finding> {
        if self.is_closed || !self.is_lost {
            return None;
        }
        let window = |buffer: ParamId, fate| format!("this window of `{}` is never {fate}", kernel.params[buffer].name);
        let (message, method) = match self.resource {
            Resource::Window(buffer, Side::Back) => (window(buffer, "pushed"), "push"),
            Resource::Window(buffer, Side::Front) => (window(buffer, "popped"), "pop"),
            Resource::Dst => ("DST is never released".into(), "release"),
        };
        let help = format!("call `{method}` on it before the struct, enum or `Option` that holds it is dropped");
        let finding = Finding::new(kernel, loc, Diagnostic::new(Code::LeftOpen, message).help(help));
        Some(match self.successor {
            Some(next) if next != loc => finding.also(kernel, next, "the next one is opened here"),
            _ => finding,
        })
    }
}

/// What is known of the paths to a point.
#[derive(Clone, Default)]
struct Paths {
    pending: BTreeSet<Loc>,
    constants: BTreeMap<VarId, Word>,
}

impl Paths {
    fn join(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().reduce(|mut joined, other| {
            joined.pending.extend(other.pending);
            joined.constants.retain(|var, word| other.constants.get(var) == Some(word));
            joined
        })
    }

    fn constant(&self, expr: &Expr) -> Option<Word> {
        let word = match expr {
            Expr::Const(word, _) => *word,
            Expr::Var(var) => *self.constants.get(var)?,
            Expr::Cast(from, to, operand) => to.cast(*from, self.constant(operand)?),
            Expr::Unary(op, ty, operand, _) => op.apply(*ty, self.constant(operand)?).ok()?,
            Expr::Binary(op, ty, operands, _) => {
                op.apply(*ty, self.constant(&operands[0])?, self.constant(&operands[1])?).ok()?
            }
            Expr::Select(parts) => self.constant(&parts[if self.constant(&parts[0])? != 0 { 1 } else { 2 }])?,
            Expr::Element(..) | Expr::Fact(..) | Expr::Here(_) => return None,
        };
        (word != UNKNOWN).then_some(word)
    }
}

/// A `break` or `continue` on its way to its label.
struct Jump {
    label: Label,
    leaves: bool,
    paths: Paths,
}

struct Search<'a> {
    kernel: &'a Function,
    openings: BTreeMap<Loc, Opening>,
    /// For each loop, the openings that may be pending when a later round begins.
    next_rounds: BTreeMap<Label, BTreeSet<Loc>>,
    jumps: Vec<Jump>,
}

impl Search<'_> {
    /// Returns the paths that reach the end of `block`, if any do.
    fn block(&mut self, block: &[Stmt], paths: Paths) -> Option<Paths> {
        block.iter().try_fold(paths, |paths, stmt| self.stmt(stmt, paths))
    }

    fn stmt(&mut self, stmt: &Stmt, mut paths: Paths) -> Option<Paths> {
        match &stmt.kind {
            StmtKind::Assign { var, index, value } => {
                match paths.constant(value).filter(|_| index.is_none()) {
                    Some(word) => paths.constants.insert(*var, word),
                    None => paths.constants.remove(var),
                };
                Some(paths)
            }
            StmtKind::If { condition, then, otherwise } => match paths.constant(condition) {
                Some(holds) => self.block(if holds != 0 { then } else { otherwise }, paths),
                None => Paths::join([then, otherwise].into_iter().filter_map(|arm| self.block(arm, paths.clone()))),
            },
            StmtKind::For { label, body, .. } | StmtKind::Loop { label, body } => {
                walk(std::slice::from_ref(stmt), &mut |inner| {
                    if let Some(var) = inner.assigned() {
                        paths.constants.remove(&var);
                    }
                });
                paths.pending.extend(self.next_rounds.entry(*label).or_default().iter());
                let end = self.block(body, paths.clone());
                for round in self.arrivals(*label, false).into_iter().chain(end) {
                    self.next_rounds.entry(*label).or_default().extend(round.pending);
                }
                let exhausted = matches!(stmt.kind, StmtKind::For { .. }).then_some(paths);
                Paths::join(self.arrivals(*label, true).into_iter().chain(exhausted))
            }
            StmtKind::Block { label, body, .. } => {
                let end = self.block(body, paths);
                Paths::join(self.arrivals(*label, true).into_iter().chain(end))
            }
            StmtKind::Break(label) | StmtKind::Continue(label) => {
                self.jumps.push(Jump { label: *label, leaves: matches!(stmt.kind, StmtKind::Break(_)), paths });
                None
            }
            StmtKind::Return => {
                self.lose(&paths.pending, None);
                None
            }
            StmtKind::Op(op) => self.op(op, stmt.loc, paths),
        }
    }

    fn op(&mut self, op: &Op<Expr>, loc: Loc, mut paths: Paths) -> Option<Paths> {
        let window = |buffer, side| paths.constant(buffer).and_then(ParamId::of).map(|id| Resource::Window(id, side));
        match op {
            Op::Open { .. } | Op::Advance { .. } if self.kernel.origins[loc].keeps_window => {}
            Op::Open { buffer, side, .. } => {
                if let Some(window) = window(buffer, *side) {
                    self.open(window, loc, &mut paths);
                }
            }
            Op::Advance { buffer, side, .. } => match window(buffer, *side) {
                Some(window) => self.close(&mut paths, |held| held == window),
                None => self.close(&mut paths, |held| matches!(held, Resource::Window(_, end) if end == *side)),
            },
            Op::Acquire => self.open(Resource::Dst, loc, &mut paths),
            Op::Release => self.close(&mut paths, |held| held == Resource::Dst),
            Op::Opaque { .. } => self.close(&mut paths, |_| true),
            Op::Load { to, .. } | Op::SemaphoreLoad { to, .. } => _ = paths.constants.remove(to),
            Op::Fail(_) => return None,
            _ => {}
        }
        Some(paths)
    }

    fn open(&mut self, resource: Resource, loc: Loc, paths: &mut Paths) {
        let (replaced, others) = paths.pending.iter().partition(|earlier| self.openings[earlier].resource == resource);
        paths.pending = others;
        self.lose(&replaced, Some(loc));
        let opening = Opening { resource, is_closed: false, is_lost: false, successor: None };
        // One line of an unrolled loop can open several buffers, which are then not followed.
        let opening = self.openings.entry(loc).or_insert(opening);
        opening.is_closed |= opening.resource != resource;
        paths.pending.insert(loc);
    }

    fn close(&mut self, paths: &mut Paths, may_close: impl Fn(Resource) -> bool) {
        paths.pending.retain(|loc| {
            let opening = self.openings.get_mut(loc).expect("what is pending has been opened");
            opening.is_closed |= may_close(opening.resource);
            !may_close(opening.resource)
        });
    }

    fn lose(&mut self, lost: &BTreeSet<Loc>, successor: Option<Loc>) {
        for loc in lost {
            let opening = self.openings.get_mut(loc).expect("what is pending has been opened");
            opening.is_lost = true;
            opening.successor = opening.successor.or(successor);
        }
    }

    fn arrivals(&mut self, label: Label, leaves: bool) -> Vec<Paths> {
        self.jumps.extract_if(.., |jump| jump.label == label && jump.leaves == leaves).map(|jump| jump.paths).collect()
    }
}
