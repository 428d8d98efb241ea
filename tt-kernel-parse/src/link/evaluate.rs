//! Evaluates a constant.
//!
//! A constant is parsed as a function, and is lowered and run on its own. The launch gets its value from rustc, so that
//! run has the host's 64-bit `usize`. One that has several parts or needs a symbol is inlined into the kernel, where
//! `usize` has 32 bits, and so only if that makes no difference.

use std::rc::Rc;

use tt_kernel_ir::ir::{self, Expr, Op, ParamKind, walk};
use tt_kernel_ir::machine::{Bytecode, Machine, Stop};
use tt_kernel_ir::scalar::{BinOp, Ty, UNKNOWN, UnOp, Word};
use tt_kernel_lower::{FunctionSource, lower, lower_for_host};

use super::terms::Term;
use super::types::PathView;
use super::{Context, Linker};
use crate::parse::Assumption;
use crate::tree::{Body, Declared, ModuleId, Namespace};

/// The rounds of loops that a `const` function may take.
const MAX_ROUNDS: u64 = 10_000;

/// What running a constant has shown.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Scalar(Ty, Word),
    /// It has several parts, or depends on a symbol.
    Inline,
    Unreadable,
}

/// By constant and generic arguments. One that is being run has none yet.
pub(super) type Outcomes = Vec<(Declared, Vec<Term>, Option<Outcome>)>;

impl Linker {
    pub(super) fn outcome(
        &self,
        declared: &Declared,
        arguments: &[Term],
        run: impl FnOnce() -> Option<Outcome>,
    ) -> Outcome {
        let is_this = |(known, values, _): &&mut (Declared, Vec<Term>, _)| known == declared && values == arguments;
        if let Some((.., outcome)) = self.outcomes.borrow_mut().iter_mut().find(is_this) {
            // If it has none yet, it needs itself.
            return *outcome.get_or_insert(Outcome::Unreadable);
        }
        let at = self.outcomes.borrow().len();
        self.outcomes.borrow_mut().push((declared.clone(), arguments.to_vec(), None));
        let outcome = self.step(run).unwrap_or(Outcome::Unreadable);
        *self.outcomes.borrow_mut()[at].2.get_or_insert(outcome)
    }

    pub(super) fn evaluate(self: &Rc<Self>, body: &Body, ty: &Term, context: &Context) -> Option<Outcome> {
        if !self.assumptions_hold(body, context.scope) {
            return None;
        }
        let source =
            || FunctionSource { linked: self.linked(body, None, context), params: Vec::new(), formats: Vec::new() };
        let mut refusals = Vec::new();
        let on_host = lower_for_host(source(), &mut refusals);
        let is_symbolic = on_host.params.iter().any(|param| matches!(param.kind, ParamKind::Symbol(_)));
        if !refusals.is_empty() {
            return None;
        } else if let (Term::Scalar(ty), false) = (ty, is_symbolic) {
            return result_of(&on_host)?.filter(|word| *word != UNKNOWN).map(|word| Outcome::Scalar(*ty, word));
        }
        let on_core = lower(source(), &mut refusals);
        let is_the_same = refusals.is_empty()
            && literals(&on_core) == literals(&on_host)
            && !depends_on_width(&on_core)
            && (is_symbolic || result_of(&on_core).is_some());
        is_the_same.then_some(Outcome::Inline)
    }

    /// Whether the names in a constant or a `const` function of `module` mean what the parser took them for.
    pub(super) fn assumptions_hold(&self, body: &Body, module: ModuleId) -> bool {
        body.assumptions.iter().all(|(assumption, blocks)| {
            let scope = self.tree.inside(module, blocks);
            let names = |path| PathView::new(None, path).names();
            match assumption {
                Assumption::Scalar { written, .. } => match &**written {
                    syn::Type::Path(ty) if ty.qself.is_none() => {
                        !self.tree.may_be_redefined(scope, &names(&ty.path), Namespace::Types)
                    }
                    _ => false,
                },
                Assumption::Binding { name } => {
                    !self.tree.may_be_redefined(scope, &[crate::parse::plain(name)], Namespace::Values)
                }
                Assumption::Option { path, .. } => !self.tree.may_be_redefined(scope, &names(path), Namespace::Values),
                Assumption::Macro { path } => match &names(path)[..] {
                    [name] => self.tree.is_plain_macro(scope, name),
                    [.., owner, _] => owner == "std" || owner == "core",
                    [] => unreachable!("a path has a segment"),
                },
                // The parser has put in a core's `usize::MAX`.
                Assumption::Limit { .. } => false,
                // A constant cannot call a trait's method, a constructor is linked, and text has no hygiene.
                Assumption::Method { .. } | Assumption::Constructor { .. } | Assumption::Variable { .. } => true,
            }
        })
    }
}

fn is_pointer_sized(ty: Ty) -> bool {
    matches!(ty, Ty::Usize | Ty::Isize)
}

/// Whether a value that the host has computed is one of its type on a core too.
pub(super) fn fits_a_core(ty: Ty, word: Word) -> bool {
    !is_pointer_sized(ty) || word == UNKNOWN || (ty.limits().0..=ty.limits().1).contains(&word)
}

fn for_each_part(function: &ir::Function, visit: &mut dyn FnMut(&Expr)) {
    walk(&function.body, &mut |stmt| stmt.for_each_expr(&mut |expr| expr.walk(&mut |part| visit(part))));
}

/// The numbers in a function, which show what lowering has computed already.
fn literals(function: &ir::Function) -> Vec<Word> {
    let mut words = Vec::new();
    for_each_part(function, &mut |part| {
        if let Expr::Const(word, _) = part {
            words.push(*word);
        }
    });
    words
}

/// Whether a function could give another value, and not just overflow, because its `usize` has 32 bits.
fn depends_on_width(function: &ir::Function) -> bool {
    use BinOp::*;
    let mut depends = false;
    for_each_part(function, &mut |part| {
        depends |= match *part {
            Expr::Const(word, ty) => !fits_a_core(ty, word),
            Expr::Unary(op, ty, ..) => {
                is_pointer_sized(ty)
                    && matches!(op, UnOp::Not | UnOp::CountOnes | UnOp::LeadingZeros | UnOp::TrailingZeros)
            }
            Expr::Binary(op, ty, ..) => {
                is_pointer_sized(ty)
                    && matches!(
                        op,
                        Shl | WrappingAdd | WrappingSub | WrappingMul | SaturatingAdd | SaturatingSub | SaturatingMul
                    )
            }
            Expr::Cast(from, to, _) => {
                let loses = from.is_float() || from.limits().0 < to.limits().0 || from.limits().1 > to.limits().1;
                is_pointer_sized(to) && loses
            }
            _ => false,
        };
    });
    depends
}

/// The first result of a function, if it runs to its end.
fn result_of(function: &ir::Function) -> Option<Option<Word>> {
    let code = Bytecode::compile(function);
    let mut machine = Machine::new(&code);
    let mut rounds = MAX_ROUNDS;
    loop {
        match machine.run(&mut rounds) {
            Stop::End => return Some(function.results.first().map(|result| machine.var(*result))),
            Stop::Effect(effect) if !matches!(effect.op, Op::Fail(_) | Op::Opaque { .. }) => {
                if let Some(Err(_)) = machine.check_bounds(&effect.op) {
                    return None;
                }
            }
            _ => return None,
        }
    }
}
