//! Blocks, statements and control flow.

use quote::quote;
use syn::{Expr, Item, Stmt};
use tt_kernel_ir::Code;
use tt_kernel_ir::syntax::{self, Arm, ExprKind, LabelId, Type};

use super::written;
use super::{MAX_LOCAL_ITEMS, Parser};
use crate::{Error, Spans};

impl Parser<'_> {
    /// A block. Its site is its closing brace, where its variables go out of scope.
    pub(super) fn block(&mut self, block: &mut syn::Block, label: Option<LabelId>) -> syntax::Expr {
        self.insert_missing_commit(&mut block.stmts);
        let items = block.stmts.iter().filter_map(|stmt| match stmt {
            Stmt::Item(item @ (Item::Const(_) | Item::Type(_) | Item::Use(_))) => Some(item),
            _ => None,
        });
        let room = MAX_LOCAL_ITEMS - self.items.iter().map(Vec::len).sum::<usize>();
        if let Some(item) = items.clone().nth(room) {
            let what = format!("more than {MAX_LOCAL_ITEMS} `const`, `type` and `use` items inside its body");
            self.refuse(Spans::of(item).0, &what, "move them out of the function");
        }
        self.items.push(items.take(room).cloned().collect());
        let has_tail = matches!(
            block.stmts.last(),
            Some(Stmt::Expr(_, None) | Stmt::Macro(syn::StmtMacro { semi_token: None, .. }))
        );
        let mut stmts: Vec<_> = self.scoped(|this| block.stmts.iter_mut().filter_map(|stmt| this.stmt(stmt)).collect());
        self.items.pop();
        let tail = match stmts.pop_if(|_| has_tail) {
            Some(syntax::Stmt::Expr(tail)) => Some(Box::new(tail)),
            _ => None,
        };
        self.node(block.brace_token.span.close(), ExprKind::Block { label, stmts, tail })
    }

    fn stmt(&mut self, stmt: &mut Stmt) -> Option<syntax::Stmt> {
        match stmt {
            Stmt::Local(local) => {
                self.is_in_let = true;
                let value = local.init.as_mut().map(|init| self.expr(&mut init.expr));
                self.is_in_let = false;
                let diverge = local.init.as_mut().and_then(|init| init.diverge.as_mut());
                let otherwise = diverge.map(|(_, otherwise)| self.expr(otherwise));
                let ty = if let syn::Pat::Type(typed) = &mut local.pat {
                    self.annotation(&mut typed.ty)
                } else {
                    Type::Inferred
                };
                let pattern =
                    if otherwise.is_some() { self.refutable(&mut local.pat) } else { self.pattern(&mut local.pat) };
                self.note_type(&pattern, &ty, value.as_ref());
                Some(match (value, otherwise) {
                    (Some(value), Some(otherwise)) => syntax::Stmt::LetElse { pattern, ty, value, otherwise },
                    (value, _) => syntax::Stmt::Let { pattern, ty, value },
                })
            }
            Stmt::Expr(Expr::MethodCall(call), Some(_))
                if call.method == "commit" && self.is_built_in_variable(&call.receiver) =>
            {
                let (receiver, name) = (call.receiver.clone(), written(&call.receiver));
                let help = format!("go on with it: `let {name} = {name}.commit();`");
                self.errors.push(Error::new(
                    Code::DstOrder,
                    Spans::of(call),
                    "the guard that `commit` returns is ignored",
                    help,
                ));
                // Mended, so that rustc does not go on to report each `pack`.
                *stmt = syn::parse2(quote!(let #receiver = #call;)).ok()?;
                self.stmt(stmt)
            }
            // A `;` on its own.
            Stmt::Expr(Expr::Verbatim(tokens), Some(_)) if tokens.is_empty() => None,
            Stmt::Expr(expr, _) => Some(syntax::Stmt::Expr(self.expr(expr))),
            Stmt::Macro(call) => {
                let kind = self.macro_call(&mut call.mac);
                Some(syntax::Stmt::Expr(self.node(Spans::of(&call.mac), kind)))
            }
            Stmt::Item(Item::Const(_) | Item::Type(_) | Item::Use(_)) => None,
            Stmt::Item(item) => {
                let help = "move it out of the function; only `const`, `type` and `use` can stand here";
                self.refuse(Spans::of(item).0, "this item inside its body", help);
                None
            }
        }
    }

    fn is_built_in_variable(&mut self, expr: &Expr) -> bool {
        let name = if let Expr::Path(path) = expr { path.path.get_ident() } else { None };
        name.and_then(|name| self.lookup(name)).is_some_and(|binding| self.built_in.contains(&binding))
    }

    fn labelled<T>(
        &mut self,
        name: Option<&syn::Label>,
        is_loop: bool,
        parse: impl FnOnce(&mut Self, LabelId) -> T,
    ) -> T {
        let label = LabelId::new(self.label_count);
        self.label_count += 1;
        self.labels.push((name.map(|label| label.name.to_string()), label, is_loop));
        let parsed = self.scoped(|this| parse(this, label));
        self.labels.pop();
        parsed
    }

    /// The loop or block that a `break` or `continue` means. rustc reports one that has none.
    fn target(&self, name: Option<&syn::Lifetime>) -> Option<LabelId> {
        let name = name.map(ToString::to_string);
        let found =
            self.labels.iter().rfind(|(label, _, is_loop)| if name.is_some() { *label == name } else { *is_loop });
        found.map(|(_, label, _)| *label)
    }

    pub(super) fn control(&mut self, expr: &mut Expr, spans: Spans) -> ExprKind {
        match expr {
            Expr::Block(e) if e.label.is_some() => {
                self.labelled(e.label.as_ref(), false, |this, label| this.block(&mut e.block, Some(label)).kind)
            }
            Expr::Block(e) => self.block(&mut e.block, None).kind,
            Expr::If(e) => {
                let (condition, then) =
                    self.scoped(|this| (this.boxed(&mut e.cond), this.block(&mut e.then_branch, None)));
                let otherwise = e.else_branch.as_mut().map(|(_, otherwise)| self.boxed(otherwise));
                ExprKind::If { condition, then: Box::new(then), otherwise }
            }
            Expr::Match(e) => {
                // Arms lower to a chain of branches, so each counts as a level.
                if e.arms.len() > super::MAX_NESTING as usize {
                    let what = format!("a `match` of more than {} arms", super::MAX_NESTING);
                    return self.refuse(spans, &what, "look the value up in a `const` array");
                }
                let value = self.boxed(&mut e.expr);
                let mut arm = |arm: &mut syn::Arm| {
                    self.scoped(|this| this.arm(&value, &mut arm.pat, |this| this.expr(&mut arm.body)))
                };
                let arms = e.arms.iter_mut().map(&mut arm).collect();
                ExprKind::Match { value, arms }
            }
            Expr::ForLoop(e) => {
                let items = self.boxed(&mut e.expr);
                self.labelled(e.label.as_ref(), true, |this, label| {
                    let pattern = this.pattern(&mut e.pat);
                    if matches!(items.kind, ExprKind::Range { .. }) {
                        this.note_type(&pattern, &Type::Inferred, Some(&items));
                    }
                    this.note_parts(&pattern, this.is_built_in(&items));
                    ExprKind::For { label, pattern, items, body: Box::new(this.block(&mut e.body, None)) }
                })
            }
            Expr::While(e) => self.open_loop(e.label.as_ref(), Some(&mut e.cond), &mut e.body),
            Expr::Loop(e) => self.open_loop(e.label.as_ref(), None, &mut e.body),
            Expr::Break(e) => {
                let value = e.expr.as_mut().map(|value| self.boxed(value));
                self.target(e.label.as_ref()).map_or(ExprKind::Refused, |label| ExprKind::Break(label, value))
            }
            Expr::Continue(e) => self.target(e.label.as_ref()).map_or(ExprKind::Refused, ExprKind::Continue),
            Expr::Return(e) => ExprKind::Return(e.expr.as_mut().map(|value| self.boxed(value))),
            _ => self.refuse(spans, "this kind of expression", "the book's language page lists what kernels can use"),
        }
    }

    fn open_loop(
        &mut self,
        name: Option<&syn::Label>,
        condition: Option<&mut Expr>,
        body: &mut syn::Block,
    ) -> ExprKind {
        self.labelled(name, true, |this, label| {
            let condition = condition.map(|condition| this.boxed(condition));
            ExprKind::Loop { label, condition, body: Box::new(this.block(body, None)) }
        })
    }

    /// An arm that matches `value`, from its pattern with its guard.
    pub(super) fn arm(
        &mut self,
        value: &syntax::Expr,
        pattern: &mut syn::Pat,
        body: impl FnOnce(&mut Self) -> syntax::Expr,
    ) -> Arm {
        let (written, guard) = match pattern {
            syn::Pat::Guard(guarded) => (&mut *guarded.pat, Some(&mut guarded.guard)),
            pattern => (pattern, None),
        };
        let pattern = self.refutable(written);
        self.note_parts(&pattern, self.is_built_in(value));
        let guard = guard.map(|guard| self.expr(guard));
        Arm { pattern, guard, body: body(self) }
    }
}
