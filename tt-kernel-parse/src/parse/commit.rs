//! Finds a `commit` that was forgotten, which rustc would report at every `pack` and again at the `release`.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Pat, Stmt, parse_quote};
use tt_kernel_ir::Code;

use super::Parser;
use crate::Error;

impl Parser<'_> {
    /// Reports it once, and puts it in.
    pub(super) fn insert_missing_commit(&mut self, stmts: &mut Vec<Stmt>) {
        for at in (0..stmts.len()).rev() {
            let Some(guard) = acquired(&stmts[at]).cloned() else { continue };
            let Some((before, pack)) = first_pack_without_commit(&guard, &stmts[at + 1..]) else { continue };
            let message = format!("`{pack}` needs the guard that `commit` returns, and `{guard}` is never committed");
            let help = format!("add `let {guard} = {guard}.commit();` between the math and the first `{pack}`");
            self.errors.push(Error::new(Code::DstOrder, pack.span(), message, help));
            stmts.insert(at + 1 + before, parse_quote!(let #guard = #guard.commit();));
        }
    }
}

/// The `dst` of `let dst = regs.acquire();`.
fn acquired(stmt: &Stmt) -> Option<&Ident> {
    let Stmt::Local(syn::Local { pat: Pat::Ident(name), init: Some(init), .. }) = stmt else { return None };
    matches!(&*init.expr, Expr::MethodCall(call) if call.method == "acquire").then_some(&name.ident)
}

/// The statement with the first `pack`, if all math comes before it, and only packs between it and the `release`.
fn first_pack_without_commit(guard: &Ident, stmts: &[Stmt]) -> Option<(usize, Ident)> {
    let is_pack = |method: &Ident| method.to_string().starts_with("pack");
    let mut first = None;
    for (at, stmt) in stmts.iter().enumerate() {
        let methods = methods_of(guard, stmt.to_token_stream())?;
        first = first.or_else(|| Some((at, methods.iter().find(|method| is_pack(method))?.clone())));
        for method in methods {
            if method == "release" {
                return first;
            } else if method == "commit" || first.is_some() && !is_pack(&method) {
                return None;
            }
        }
    }
    None
}

/// The methods that are called on `guard` and its slots. `None` if it is used whole, as by a helper that may commit it.
fn methods_of(guard: &Ident, tokens: TokenStream) -> Option<Vec<Ident>> {
    use TokenTree::{Group, Punct};
    let (tokens, mut methods): (Vec<_>, _) = (tokens.into_iter().collect(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Group(group) => methods.extend(methods_of(guard, group.stream())?),
            TokenTree::Ident(name) if name == guard => match &tokens[at + 1..] {
                [Group(_), Punct(dot), TokenTree::Ident(method), ..] | [Punct(dot), TokenTree::Ident(method), ..]
                    if dot.as_char() == '.' =>
                {
                    methods.push(method.clone());
                }
                [Group(_), ..] => {}
                _ => return None,
            },
            _ => {}
        }
    }
    Some(methods)
}
