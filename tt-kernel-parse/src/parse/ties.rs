//! How the user's expressions are wrapped so that rustc tells us their types, and the callees of their calls.
//!
//! A *site* is a variable that holds nothing. A *tie* is code that makes rustc infer the site's type to be that of some
//! expression, and the function's links are read from those types. Ties stand in code that cannot be reached, which the
//! borrow checker leaves alone: otherwise a site would keep alive every borrow in its type.
//!
//! A method keeps its own name and signature, so that the host can call it. Beside it, `#[device] impl` puts a *probe*
//! whose result leads to its syntax. The kernel calls the real method, for rustc's own errors, and then the probe with
//! values of the same types. A stand-in answers if no probe does.
//!
//! The type of a call's site repeats the bounds of its callee, so rustc checks them wherever that type appears. It
//! reports an unsatisfied bound once for each span. All such code therefore has the span at which rustc reports it for
//! the real call: the callee's name, or what [`span_of_bounds`] gives.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;
use tt_kernel_ir::syntax::{self, ExprKind};

use super::extent::extent;
use super::{Parser, plain};

/// The trait that answers if no probe does. The block that calls a probe declares it.
pub const STAND_IN: &str = "__TtStandIn";

/// The probe of the method `name`, for calls with a `.`.
pub fn method_probe(name: &Ident) -> Ident {
    format_ident!("__tt_method_{}", plain(name), span = name.span())
}

/// The probe of the associated function `name`, for calls by path.
pub fn path_probe(name: &Ident) -> Ident {
    format_ident!("__tt_path_{}", plain(name), span = name.span())
}

/// What a call may reach if no probe answers.
#[derive(Clone, Copy)]
pub(super) enum Otherwise {
    Nothing,
    /// The built-in method, if the receiver is of a built-in type.
    BuiltIn,
    /// The method of `Ord`, or of a float or a slot.
    Ordered,
    /// The method of a trait of the standard library.
    Standard,
}

/// A probe to call: its name, its explicit generic arguments, and the sites of its arguments.
pub(super) struct Probe<'a> {
    pub(super) name: Ident,
    /// The method itself, in a call with a `.`.
    pub(super) method: Option<&'a Ident>,
    pub(super) generics: Option<&'a syn::AngleBracketedGenericArguments>,
    pub(super) arguments: &'a [Ident],
}

/// Where generated code stands: at the user's tokens, but out of reach of their lints and their variables.
pub(super) fn hidden(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// Where rustc reports an unsatisfied bound of the method at `name`. It blames an argument if there is one, and since
/// that is wrapped in generated code, it goes up to the macro's attribute and only labels the call.
pub(super) fn span_of_bounds(name: Span, arguments: &[Ident]) -> Span {
    if arguments.is_empty() { name } else { name.located_at(Span::call_site()) }
}

/// The variable that holds what the real call of the method at `name` returned, while its probe is called.
pub(super) fn result_of_call(name: Span) -> Ident {
    Ident::new("__tt_result", name)
}

/// A statement that is type-checked and never reached.
fn unreached(span: Span, code: TokenStream) -> TokenStream {
    quote_spanned!(span=> if false { __tt::never(); #[allow(unreachable_code)] { #code } })
}

/// An expression of the type of `site`, with lifetimes of its own.
pub(super) fn fresh(site: &Ident, span: Span) -> TokenStream {
    let dead = unreached(hidden(span), quote!(#site));
    quote_spanned!(span=> (#dead else { __tt::Site::new() }))
}

/// Values of the types of `sites`, as a probe takes them: `(a, (b, rest))`, where `rest` fits any type.
pub(super) fn argument_list(sites: &[Ident], span: Span) -> TokenStream {
    let end = quote_spanned!(span=> __tt::never());
    sites.iter().rfold(end, |rest, site| quote_spanned!(span=> (#site.any(), #rest)))
}

/// The answer of a probe, which also names the types on which a trait must not have `method`. If one does, the name is
/// ambiguous there, and rustc's error shows the name of our trait.
fn without_rivals(probed: &TokenStream, method: &Ident, span: Span) -> TokenStream {
    quote_spanned! {span=> {
        let (answer, first, second) = #probed;
        use __tt::UnsizedRival as _;
        let (first, second) = (first.receiver(), second.receiver());
        #[allow(dead_code, non_camel_case_types, non_snake_case, clippy::all, clippy::pedantic)]
        {
            trait TT0101_rename_the_method_that_another_trait_has: ::core::marker::Sized {
                fn #method(self) {}
            }
            impl<T> TT0101_rename_the_method_that_another_trait_has for T {}
            (first.#method(), second.#method());
        }
        answer
    }}
}

/// Whether `expr` is part of a variable, so that it needs no temporary.
fn is_in_variable(expr: &Expr) -> bool {
    match expr {
        Expr::Path(_) => true,
        Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::Index(syn::ExprIndex { expr: inner, .. })
        | Expr::Paren(syn::ExprParen { expr: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => is_in_variable(inner),
        _ => false,
    }
}

/// rustc refuses these without a label inside a labelled block.
pub(super) fn has_jump(expr: &syntax::Expr) -> bool {
    expr.contains(&|kind| matches!(kind, ExprKind::Break(..) | ExprKind::Continue(_)))
}

impl Parser<'_> {
    pub(super) fn new_site(&mut self) -> Ident {
        self.site_for_call(Span::mixed_site())
    }

    /// A site for the callee whose name is at `span`.
    pub(super) fn site_for_call(&mut self, span: Span) -> Ident {
        let site = format_ident!("__tt_site_{}", self.sites.len(), span = span);
        self.sites.push(site.clone());
        site
    }

    /// Ties a site to the type that `expr` is coerced to. A block keeps rustc's messages and its inference of closures,
    /// but drops the temporaries in it; a call does neither.
    pub(super) fn tie(&mut self, expr: &mut Expr, in_block: bool) -> Ident {
        let span = hidden(extent(expr).0);
        // An error about the type is shown where the site is.
        let mut site = self.new_site();
        site.set_span(span);
        let tied = if in_block {
            let label = syn::Lifetime::new(&format!("'{site}"), span);
            let dead = unreached(span, quote_spanned!(span=> break #label #site.any()));
            quote_spanned!(span=> (#label: { #dead; #expr }))
        } else {
            let fresh = fresh(&site, span);
            quote_spanned!(span=> __tt::pass(#fresh, #expr))
        };
        *expr = Expr::Verbatim(tied);
        site
    }

    pub(super) fn tie_arguments<'e>(
        &mut self,
        arguments: impl IntoIterator<Item = &'e mut Expr>,
        parsed: &[syntax::Expr],
    ) -> Vec<Ident> {
        let tie = |(argument, parsed): (&mut Expr, &syntax::Expr)| {
            let borrows_temporary = match &*argument {
                Expr::Reference(reference) => !is_in_variable(&reference.expr),
                _ if matches!(parsed.kind, ExprKind::Closure(_) | ExprKind::Typed(..) | ExprKind::Binary(..)) => false,
                other => !matches!(other, Expr::Lit(_)) && !is_in_variable(other),
            };
            self.tie(argument, !borrows_temporary && !has_jump(parsed))
        };
        arguments.into_iter().zip(parsed).map(tie).collect()
    }

    /// A place of the same type as `receiver`, to be named where nothing is reached. A place cannot be wrapped, since
    /// that would move it, so only what is evaluated on the way to it is tied.
    pub(super) fn place_like(&mut self, receiver: &mut Expr) -> TokenStream {
        match receiver {
            Expr::Path(_) => receiver.to_token_stream(),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.place_like(expr)
            }
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let base = self.place_like(base);
                quote!((#base).#member)
            }
            Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(star), expr, .. }) => {
                let reference = self.place_like(expr);
                quote!((#star #reference))
            }
            Expr::Index(syn::ExprIndex { expr, index, .. }) => {
                let base = self.place_like(expr);
                let index = self.tie(index, false);
                quote!((#base)[#index.any()])
            }
            _ => {
                let site = self.tie(receiver, false);
                quote!(#site.any())
            }
        }
    }

    /// Makes `call` also call `probe` on `this`, a place, and returns the site of the answer.
    pub(super) fn probe(
        &mut self,
        call: &mut Expr,
        this: &TokenStream,
        probe: &Probe<'_>,
        otherwise: Otherwise,
    ) -> Ident {
        let Probe { name, method, generics, arguments } = probe;
        let span = hidden(name.span());
        let of_bounds = span_of_bounds(name.span(), arguments);
        let called = Ident::new(&name.to_string(), of_bounds);
        let stand_in_generics = (0..generics.map_or(0, |list| list.args.len())).map(|at| format_ident!("G{at}"));
        let arguments = argument_list(arguments, span);
        let mut result = quote_spanned!(span=> __tt::Call<R, __tt::NoProbe<Self>>);
        let mut answer = quote_spanned!(of_bounds=> (#this).#called #generics (#arguments));
        if let Some(method) = method {
            result = quote_spanned!(span=> (#result, __tt::Rival<__tt::NoRival>, __tt::Rival<__tt::NoRival>));
            answer = without_rivals(&answer, method, span);
        }
        // A probe takes `&self`, so rustc tries it before this.
        let stand_in_trait = Ident::new(STAND_IN, span);
        let stand_in = quote_spanned! {span=>
            use __tt::{Peel as _, TypeOf as _};
            trait #stand_in_trait<R> {
                fn #name<#(#stand_in_generics),*>(&mut self, _: impl ::core::marker::Sized) -> #result {
                    __tt::any()
                }
            }
            impl<T: ?::core::marker::Sized, R> #stand_in_trait<R> for T {}
        };
        self.tie_answer(call, (name.span(), of_bounds), &stand_in, &answer, otherwise)
    }

    /// Ties a site to `answer`, a call of a probe that needs the items `prelude`, and its result to that of `call`.
    pub(super) fn tie_answer(
        &mut self,
        call: &mut Expr,
        (name, of_bounds): (Span, Span),
        prelude: &TokenStream,
        answer: &TokenStream,
        otherwise: Otherwise,
    ) -> Ident {
        let site = self.site_for_call(of_bounds);
        let span = hidden(extent(call).0);
        let result = result_of_call(name);
        let check = match otherwise {
            Otherwise::Nothing => quote_spanned!(name=> device_call),
            Otherwise::BuiltIn => quote_spanned!(name=> device_or_built_in_call),
            Otherwise::Ordered => quote_spanned!(name=> device_or_ordered_call),
            Otherwise::Standard => quote_spanned!(name=> any_call),
        };
        let answered = Ident::new("__tt_answer", name);
        let found = Ident::new("__tt_found", of_bounds);
        let kind = quote_spanned!(of_bounds=> let #found = #answer; let #answered = #site.tie(#found););
        let tie = quote_spanned!(name=> use __tt::Checked as _; (&#result,).#check(#answered););
        let dead = unreached(
            span,
            quote_spanned!(span=> #[allow(unused_imports, clippy::diverging_sub_expression)] { #prelude #kind #tie }),
        );
        *call = Expr::Verbatim(quote_spanned!(span=> (match #call { #result => { #dead; #result } })));
        site
    }
}
