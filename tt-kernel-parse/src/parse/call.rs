//! Calls of methods, helpers, closures, constructors and the few functions that are built in.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, parse_quote_spanned};
use tt_kernel_ir::dsl::{Builtin, Family, Intrinsic};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{self, ExprKind, MethodCall, MethodName, Piece, Type};
use tt_kernel_ir::{Code, fault};

use super::expr::{is_capitalised, segment_names};
use super::extent::extent;
use super::ties::{Otherwise, Probe, argument_list, fresh, hidden, method_probe, path_probe, result_of_call};
use super::{Assumption, LinkSource, Parser, plain};
use crate::{Error, Spans, can_name_a_macro};

/// Types and traits of the standard library that have no `#[device]` function, and that kernels are apt to name.
const FOREIGN_OWNERS: &str =
    "Box Vec String Default From Into Clone Ord PartialOrd PartialEq Iterator IntoIterator Result";

impl Parser<'_> {
    pub(super) fn method_call(&mut self, expr: &mut Expr) -> ExprKind {
        let Expr::MethodCall(call) = expr else { return ExprKind::Refused };
        let written = call.turbofish.iter().flat_map(|turbofish| &turbofish.args);
        let types =
            written.filter_map(|argument| if let syn::GenericArgument::Type(ty) = argument { Some(ty) } else { None });
        let name = MethodName::new(&plain(&call.method));
        // Any other generic argument may be a constant, which looks like a type.
        let types =
            if matches!(name, MethodName::Tile(_)) { types.map(|ty| self.ty(ty)).collect() } else { Vec::new() };
        let receiver = self.untied(&mut call.receiver);
        let name_site = self.site(call.method.span());
        let arguments = match (name.intrinsic(), call.args.first()) {
            (Some(Intrinsic::Expect), Some(Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(message), .. }))) => {
                vec![self.node(message.span(), ExprKind::Fail(vec![Piece::Text(message.value())]))]
            }
            (Some(method), Some(_)) if method.calls_vector_function() => {
                let function = self.vector_function(&mut call.args[0]);
                [function].into_iter().chain(call.args.iter_mut().skip(1).map(|operand| self.expr(operand))).collect()
            }
            _ => self.list(&mut call.args),
        };
        self.has_own_types |= name
            .intrinsic()
            .is_some_and(|method| method.is_of(Family::Option) || method.is_of(Family::Bool) && !method.is_standard());
        let may_be_reference = self.may_be_reference(&receiver);
        self.assume(Assumption::Method { name: call.method.clone(), arguments: arguments.len(), may_be_reference });

        let otherwise = self.meaning_without_probe(&name, &receiver);
        let link = otherwise.and_then(|otherwise| self.link_method(expr, &arguments, otherwise));
        ExprKind::Method(Box::new(MethodCall { receiver, name, name_site, types, arguments, link }))
    }

    /// The name of a `#[vector]` function, which rustc then sees as the function's value.
    fn vector_function(&mut self, argument: &mut Expr) -> syntax::Expr {
        let spans = extent(argument);
        let kind = match &*argument {
            Expr::Path(syn::ExprPath { qself: None, path, .. })
                if !path.get_ident().is_some_and(|name| self.is_variable(name)) =>
            {
                // `#[vector]` gives a function a type of its own name. The inner import hides the outer one only if
                // there is one.
                let value = quote_spanned! {spans.0=> ({
                    #[allow(unused_imports)]
                    use __tt::vector::OrdinaryFunction as __TtCallee;
                    {
                        #[allow(unused_imports)]
                        use #path as __TtCallee;
                        __tt::vector::function::<__TtCallee>()
                    }
                })};
                *argument = Expr::Verbatim(value.clone());
                ExprKind::Constant(self.link(LinkSource::Vector { value, scope: self.scope() }))
            }
            _ => self.refuse(spans, "this as a vector function", "name a `#[vector]` function by its path"),
        };
        self.node(spans, kind)
    }

    /// What a call may reach besides a `#[device]` method, or `None` if it certainly reaches no such method.
    fn meaning_without_probe(&self, name: &MethodName, receiver: &syntax::Expr) -> Option<Otherwise> {
        use Intrinsic::*;
        // Lowering refuses these with a fix of their own.
        let is_foreign = fault::foreign_method_help(name.text()).is_some();
        Some(match (name, name.intrinsic()) {
            (MethodName::Other(_), _) if !(is_foreign && self.is_built_in(receiver)) => Otherwise::Nothing,
            _ if self.is_built_in(receiver) => return None,
            (_, Some(Min | Max | Clamp)) => Otherwise::Ordered,
            (_, Some(Clone)) => Otherwise::Standard,
            (_, Some(Len | Contains | Rev | StepBy | Enumerate | IntoIter)) if self.is_generic => Otherwise::Standard,
            _ => Otherwise::BuiltIn,
        })
    }

    fn link_method(
        &mut self,
        expr: &mut Expr,
        parsed: &[syntax::Expr],
        otherwise: Otherwise,
    ) -> Option<syntax::LinkId> {
        let Expr::MethodCall(call) = expr else { return None };
        self.has_own_types |= matches!(otherwise, Otherwise::Nothing);
        let (method, turbofish) = (call.method.clone(), call.turbofish.clone());
        let place = self.place_like(&mut call.receiver);
        let arguments = &self.tie_arguments(&mut call.args, parsed);
        let (span, result) = (hidden(method.span()), result_of_call(method.span()));
        let site = quote_spanned!(span=> (&#result,).unless_refused(__tt::site_of(&#place)));
        let this = quote_spanned!(span=> *#site.peel().peel().peel().place());
        let probe =
            Probe { name: method_probe(&method), method: Some(&method), generics: turbofish.as_ref(), arguments };
        let site = self.probe(expr, &this, &probe, otherwise);
        Some(self.link(LinkSource::Method { site, name: plain(&method), generics: turbofish, scope: self.scope() }))
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> ExprKind {
        let spans = extent(expr);
        let Expr::Call(call) = expr else { return ExprKind::Refused };
        let mut callee = &*call.func;
        while let Expr::Group(group) = callee {
            callee = &group.expr;
        }
        let path = match callee {
            Expr::Path(path) if !path.path.get_ident().is_some_and(|name| self.is_variable(name)) => path.clone(),
            _ => {
                self.has_own_types = true;
                return ExprKind::Apply(self.boxed(&mut call.func), self.list(&mut call.args));
            }
        };
        let is_in_let = self.is_in_let;
        let mut arguments = self.list(&mut call.args);
        self.is_in_let = is_in_let;
        let Some(last) = path.path.segments.last().map(|last| last.ident.clone()) else { return ExprKind::Refused };
        let written = segment_names(path.qself.as_ref(), &path.path);
        let names = self.behind_imports(&written);
        let names: Vec<_> = names.iter().map(String::as_str).collect();

        let scalar = names.iter().nth_back(1).and_then(|owner| Ty::from_name(owner));
        let (kind, expected) = match (&names[..], builtin(&names), scalar) {
            ([name @ ("drop" | "forget")] | [.., "mem", name @ ("drop" | "forget")], ..) => {
                let help =
                    "end a window with `push` or `pop`, and DST with `release`; `truncate(0)` first hands over nothing";
                return self.refuse(spans, &format!("`{name}`"), help);
            }
            (_, Some((builtin, expected)), _) => (ExprKind::Builtin(builtin, arguments), expected),
            (&[.., owner, "from"], _, Some(ty)) if arguments.len() == 1 => {
                let owner = format_ident!("{owner}");
                let expected = quote!(<::core::primitive::#owner as ::core::convert::From<_>>::from);
                (ExprKind::Cast(Box::new(arguments.remove(0)), Type::Scalar(ty)), expected)
            }
            (&[.., owner, name], _, Some(_)) if !arguments.is_empty() && Intrinsic::from_name(name).is_some() => {
                let owner = format_ident!("{owner}");
                let receiver = arguments.remove(0);
                let name = MethodName::new(name);
                let name_site = self.site(Spans::of(&path));
                let call = MethodCall { receiver, name, name_site, types: Vec::new(), arguments, link: None };
                (ExprKind::Method(Box::new(call)), quote!(<::core::primitive::#owner>::#last))
            }
            (&[.., owner, name], ..) if FOREIGN_OWNERS.split(' ').any(|known| known == owner) => {
                let help = "a kernel can call `#[device]` functions, and those of a `#[device] impl`";
                return self.refuse(spans, &format!("`{owner}::{name}`"), help);
            }
            (&[name @ ("Ok" | "Err")], ..) => {
                return self.refuse(spans, &format!("`{name}`"), "use `Option`, or an enum of your own");
            }
            (&[.., name], ..) if is_capitalised(name) && self.module.calls_directly(name).is_none() => {
                let name = self.variant_name(path.qself.as_ref(), &path.path);
                let fields = arguments.into_iter().enumerate().map(|(at, value)| (at.to_string(), value)).collect();
                return self.construct(expr, &path, name, fields, None);
            }
            _ if path.qself.is_some()
                || scalar.is_some()
                || written.iter().nth_back(1).is_some_and(|owner| is_capitalised(owner)) =>
            {
                return self.associated_call(expr, &path, arguments);
            }
            _ => return self.helper_call(expr, &path, names.last().copied(), arguments),
        };
        *call.func = parse_quote_spanned!(spans.0=> __tt::Pair(#expected, #path).same_function());
        kind
    }

    /// `Type::function(..)`.
    fn associated_call(&mut self, expr: &mut Expr, path: &syn::ExprPath, arguments: Vec<syntax::Expr>) -> ExprKind {
        let (Expr::Call(call), Some(last)) = (&mut *expr, path.path.segments.last()) else { return ExprKind::Refused };
        self.has_own_types = true;
        let sites = &self.tie_arguments(&mut call.args, &arguments);
        let written = segment_names(path.qself.as_ref(), &path.path);
        let owner = &written[written.len().saturating_sub(2)];
        let with_last = |name: Ident, arguments: syn::PathArguments| {
            let mut path = path.clone();
            path.path.segments.pop();
            path.path.segments.push(syn::PathSegment { ident: name, arguments });
            path
        };
        let span = last.ident.span();
        let names_trait =
            path.qself.as_ref().is_some_and(|qself| qself.position > 0) || self.module.traits.contains(owner);
        let site = if names_trait {
            let probe = with_last(path_probe(&last.ident), last.arguments.clone());
            let arguments = argument_list(sites, hidden(span));
            let answer = if_device_trait(path, &quote_spanned!(hidden(span)=> #probe(__tt::any(), #arguments)));
            self.tie_answer(expr, (span, span), &TokenStream::new(), &answer, Otherwise::Nothing)
        } else {
            // rustc shows this name if the owner is a trait, and it cannot be worded otherwise.
            let type_of =
                with_last(Ident::new("TT0101_name_the_type_before_its_trait", span), syn::PathArguments::None);
            let generics =
                if let syn::PathArguments::AngleBracketed(list) = &last.arguments { Some(list) } else { None };
            let probe = Probe { name: path_probe(&last.ident), method: None, generics, arguments: sites };
            self.probe(expr, &quote_spanned!(hidden(span)=> *#type_of().place()), &probe, Otherwise::Nothing)
        };
        let link = LinkSource::Helper { site, origin: None, path: path.clone(), scope: self.scope() };
        ExprKind::Call { helper: self.link(link), arguments }
    }

    /// A call of a free function, which is linked to whatever rustc resolves it to. `name` is the function's own.
    fn helper_call(
        &mut self,
        expr: &mut Expr,
        path: &syn::ExprPath,
        name: Option<&str>,
        arguments: Vec<syntax::Expr>,
    ) -> ExprKind {
        let span = extent(expr).0;
        let Expr::Call(call) = expr else { return ExprKind::Refused };
        let written = segment_names(None, &path.path);
        let local = match &written[..] {
            [name] => self.local_name(name),
            [owner, name] if owner == "self" => self.local_name(name),
            _ => None,
        };
        let is_direct = local.as_ref().and_then(|name| self.module.calls_directly(name)).unwrap_or(false)
            || ![written.last().map(String::as_str), name].into_iter().flatten().all(can_name_a_macro);
        let origin = (!is_direct).then(|| self.site_for_call(span));
        let callee = match &origin {
            Some(origin) => through_macro(path, origin),
            None => quote_spanned!(hidden(span)=> { #path }),
        };
        // With the span of the name, the whole call reports an unsatisfied bound where its site does.
        *call.func = Expr::Verbatim(quote_spanned!(span=> (#callee)));
        call.paren_token = syn::token::Paren(span);
        let site = self.site_for_call(span);
        let fresh = fresh(&site, span);
        let call = match Builtin::IMPORTED.iter().position(|builtin| Some(builtin.path()[1]) == name) {
            Some(index) => {
                let syn::ExprCall { func, args, .. } = call;
                let path = standard_path(Builtin::IMPORTED[index]);
                let callee = Ident::new("__tt_callee", span);
                let standard = quote_spanned!(span=> (__tt::Standard::<#index>, #path, #path::<::core::primitive::u8>));
                let call = quote_spanned!(span=> __tt::helper_or_standard(#standard, #callee(#args), #callee));
                quote_spanned!(span=> match #func { #callee => #call })
            }
            None => quote!(#call),
        };
        // With a name for the call, rustc reports an ordinary function once, and at the user's token.
        let called = Ident::new("__tt_called", span);
        let finish = quote_spanned!(span=> #fresh.finish(#called));
        *expr = Expr::Verbatim(quote_spanned!(hidden(span)=> (match #call { #called => #finish })));
        let link = LinkSource::Helper { site, origin, path: path.clone(), scope: self.scope() };
        ExprKind::Call { helper: self.link(link), arguments }
    }
}

/// The function that a kernel calls in place of `path`.
///
/// A helper that the host can call too has a macro of its own name, which gives its form for kernels.
fn through_macro(path: &syn::ExprPath, origin: &Ident) -> TokenStream {
    let span = origin.span();
    let mut bare = path.path.clone();
    let generics = bare.segments.last_mut().map(|last| std::mem::take(&mut last.arguments));
    let origin = fresh(origin, span);
    let holder = quote_spanned!(span=> <<__TtKey as __tt::Lookup<_>>::Holder>);
    let helper = quote_spanned!(span=> #holder::__tt_instead_of(#origin, #path, #holder::__tt_in_kernels #generics));
    let other = quote_spanned!(span=> __tt::as_it_is(#origin, #path));
    ask(&bare, &quote_spanned!(hidden(span)=> callee { #helper } { #other }), hidden(span))
}

/// `answer`, or an error if the trait that `function` belongs to has no probes.
fn if_device_trait(function: &syn::ExprPath, answer: &TokenStream) -> TokenStream {
    let owner = function.path.segments.iter().rev().skip(1).rev();
    let names: Vec<_> = owner.map(|segment| &segment.ident).collect();
    let name = names.last().expect("the path names a trait");
    let help = format!("put `#[device]` on `trait {name}` and on its `impl`s");
    let error = Error::new(Code::Declaration, name.span(), format!("`{name}` is not a `#[device]` trait"), help);
    let (span, root) = (hidden(name.span()), function.path.leading_colon);
    ask(&syn::parse_quote!(#root #(#names)::*), &quote_spanned!(span=> if_trait { #answer } { #error }), span)
}

/// An expression that asks the macro of `item`, or else the one that answers for items that have none.
///
/// `use` imports a name in whichever namespaces it exists, so the inner import hides the outer one only if there is such
/// a macro. The last block keeps rustc from waiting for the macro before it resolves the import.
fn ask(item: &syn::Path, question: &TokenStream, span: Span) -> TokenStream {
    quote_spanned! {span=> ({
        #[allow(unused_imports)]
        use __tt::not_a_device_item as __tt_item;
        {
            #[allow(unused_imports)]
            use #item as __tt_item;
            { __tt_item! { #question } }
        }
    })}
}

/// The built-in function that a path spells, and a path that certainly means it.
fn builtin(names: &[&str]) -> Option<(Builtin, TokenStream)> {
    let (modules, last) = names.split_last_chunk::<2>()?;
    let builtin = *Builtin::ALL.iter().find(|builtin| builtin.path() == *last)?;
    let [owner, name] = last.map(|name| format_ident!("{name}"));
    let path = match (*last, modules) {
        (["mem", _], [] | [.., "prelude"]) | (["mem" | "cmp", _], ["std" | "core"]) => standard_path(builtin),
        (["mem" | "cmp", _], _) => return None,
        (["f32", _], _) => quote!(<::core::primitive::f32>::#name),
        ([_, "from"], _) => quote!(<__tt::dsl::#owner as ::core::convert::From<_>>::from),
        _ => quote!(__tt::dsl::#owner::#name),
    };
    Some((builtin, path))
}

/// The path of one of [`Builtin::IMPORTED`].
fn standard_path(builtin: Builtin) -> TokenStream {
    let [module, name] = builtin.path().map(|name| format_ident!("{name}"));
    quote!(::core::#module::#name)
}
