//! Parses one item of a file in full, when a program first names it.
//!
//! The result outlives the macro's invocation, and needs line numbers. The compiler's own tokens can do neither, so this
//! switches `proc_macro2` to its own. The two kinds must not meet in one token stream: other modules only read the names
//! and the structure of what is parsed here, and never print it.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::Parse;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, parse_quote};
use tt_kernel_ir::TypeDef;
use tt_kernel_ir::syntax::Function;

use super::files::File;
use super::items::{Item, ItemKind};
use crate::parse::{Assumption, Module, Owner, Sources, last_segment, parse_function, plain, with_tail};
use crate::unit::{attributes_of, page_bounds, take_attributes, type_def};
use crate::{FunctionKind, LinkSource, ParsedFunction, Unit, check_nesting};

/// An item, parsed.
pub(crate) enum Syntax {
    Function(Rc<Body>),
    /// Its type, and its value as a function. It has none if it is required by a trait, or lies outside the subset.
    Constant(Box<syn::Type>, Option<Rc<Body>>),
    Alias(syn::Generics, Box<syn::Type>),
    Type(Box<syn::DeriveInput>, TypeDef),
    /// An `impl`, without its items.
    Impl(Box<syn::ItemImpl>),
    /// The generic parameters of a trait, with its supertraits as bounds of `Self`.
    Trait(syn::Generics),
}

/// What linking needs of a function.
pub(crate) struct Body {
    pub(crate) syntax: Rc<Function>,
    /// The source of each link, with the items of the blocks around it.
    pub(crate) links: Vec<(LinkSource, Vec<Rc<File>>)>,
    /// What the parser took its names for, if it is a constant or a `const` function: no generated code confirms those.
    pub(crate) assumptions: Vec<(Assumption, Vec<Rc<File>>)>,
    pub(crate) generics: Vec<Generic>,
    /// The type of each parameter. `self` has none.
    pub(crate) inputs: Vec<Option<syn::Type>>,
    pub(crate) kind: FunctionKind,
}

/// A type or const parameter.
#[derive(Clone)]
pub(crate) struct Generic {
    pub(crate) name: String,
    /// The type of a const parameter.
    pub(crate) ty: Option<Rc<syn::Type>>,
    /// Whether its bounds make it a format, whose pages are tiles.
    pub(crate) is_format: bool,
    /// The traits that it must have.
    pub(crate) bounds: Rc<[syn::Path]>,
}

impl Generic {
    pub(crate) fn all(generics: &syn::Generics) -> Vec<Self> {
        let generic = |param: &GenericParam| {
            let name = crate::generic_name(param)?;
            let is_format = page_bounds(name, generics).any(|bound| bound == "Format" || bound == "Plain");
            let ty = if let GenericParam::Const(param) = param { Some(Rc::new(param.ty.clone())) } else { None };
            Some(Self { name: plain(name), ty, is_format, bounds: Self::bounds(&plain(name), generics) })
        };
        generics.params.iter().filter_map(generic).collect()
    }

    /// The traits that `generics` ask of the type `name`.
    pub(crate) fn bounds(name: &str, generics: &syn::Generics) -> Rc<[syn::Path]> {
        let own = generics.type_params().filter(|param| plain(&param.ident) == name).map(|param| &param.bounds);
        let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let in_clause = predicates.filter_map(|predicate| match predicate {
            syn::WherePredicate::Type(syn::PredicateType { bounded_ty: syn::Type::Path(ty), bounds, .. }) => {
                (plain(ty.path.get_ident()?) == name).then_some(bounds)
            }
            _ => None,
        });
        let path = |bound: &syn::TypeParamBound| match bound {
            syn::TypeParamBound::Trait(bound) => Some(bound.path.clone()),
            _ => None,
        };
        own.chain(in_clause).flatten().filter_map(path).collect()
    }
}

impl Body {
    pub(crate) fn new(function: &ParsedFunction) -> Rc<Self> {
        let mut blocks: Vec<(Vec<syn::Item>, Rc<File>)> = Vec::new();
        let mut block = |items: &Vec<syn::Item>| {
            let known = blocks.iter().position(|(known, _)| known == items).unwrap_or_else(|| {
                blocks.push((items.clone(), outline(items)));
                blocks.len() - 1
            });
            Rc::clone(&blocks[known].1)
        };
        let links =
            function.links.iter().map(|link| (link.clone(), link.scope().iter().map(&mut block).collect())).collect();
        let mut assumptions = Vec::new();
        for group in function.assumptions.iter().filter(|_| function.kind == FunctionKind::Constant) {
            let around: Vec<_> = group.scope.iter().map(&mut block).collect();
            assumptions.extend(group.list.iter().map(|assumption| (assumption.clone(), around.clone())));
        }
        let input =
            |input: &syn::FnArg| if let syn::FnArg::Typed(param) = input { Some((*param.ty).clone()) } else { None };
        Rc::new(Self {
            syntax: Rc::clone(&function.syntax),
            links,
            assumptions,
            generics: Generic::all(&function.item.sig.generics),
            inputs: function.item.sig.inputs.iter().map(input).collect(),
            kind: function.kind,
        })
    }
}

/// Items that came as tokens, in the form of a file. Only `const` functions keep their bodies.
pub(crate) fn outline(items: &[syn::Item]) -> Rc<File> {
    let mut text = String::new();
    for item in items {
        let tokens = match item {
            syn::Item::Fn(syn::ItemFn { attrs, vis, sig, .. }) if sig.constness.is_none() => {
                let name = &sig.ident;
                let paths = attrs.iter().map(syn::Attribute::path);
                quote::quote!(#(#[#paths])* #vis fn #name() {})
            }
            _ => {
                let mut item = item.clone();
                Outliner.visit_item_mut(&mut item);
                item.into_token_stream()
            }
        };
        text += &format!("{tokens}\n");
    }
    File::new(PathBuf::new(), text)
}

struct Outliner;

impl VisitMut for Outliner {
    /// The invisible group around an argument of a `macro_rules!` would be lost in text.
    fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let syn::Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr
            && !matches!(**inner, syn::Expr::Lit(_) | syn::Expr::Path(_))
        {
            *expr = parse_quote!((#inner));
        }
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        if function.sig.constness.is_none() {
            function.block.stmts.clear();
        }
        visit_mut::visit_impl_item_fn_mut(self, function);
    }
}

/// Runs `work` with tokens that do not belong to the compiler.
fn with_own_tokens<T>(work: impl FnOnce() -> T) -> T {
    thread_local! {
        static DEPTH: Cell<u32> = const { Cell::new(0) };
    }

    struct Restore;

    impl Drop for Restore {
        fn drop(&mut self) {
            DEPTH.set(DEPTH.get() - 1);
            if DEPTH.get() == 0 {
                proc_macro2::fallback::unforce();
            }
        }
    }

    DEPTH.set(DEPTH.get() + 1);
    proc_macro2::fallback::force();
    let _restore = Restore;
    work()
}

pub(crate) fn parse<T: Parse>(text: &str) -> Option<T> {
    let tokens: TokenStream = text.parse().ok()?;
    check_nesting(&tokens).ok()?;
    syn::parse2(tokens).ok()
}

/// An item, and what the parser must know of its surroundings.
pub(super) struct Located<'a> {
    pub(super) file: &'a File,
    pub(super) item: &'a Item,
    /// The `impl` or trait that it is in.
    pub(super) owner: Option<&'a Syntax>,
    /// The items of its module, if that is a program's.
    pub(super) program: &'a [Rc<Item>],
}

impl Located<'_> {
    pub(super) fn parse(&self) -> Option<Syntax> {
        with_own_tokens(|| self.parse_here())
    }

    fn parse_here(&self) -> Option<Syntax> {
        let Self { file, item, .. } = self;
        let header = || Some(file.text[item.range.start..item.body.as_ref()?.start].to_owned() + "}");
        let text = &file.in_place(item.range.clone());
        Some(match item.kind {
            ItemKind::Function => Syntax::Function(self.body(parse(text)?, FunctionKind::Helper)?),
            ItemKind::ConstFunction => Syntax::Function(self.body(parse(text)?, FunctionKind::Constant)?),
            ItemKind::Constant => match parse(text) {
                Some(syn::ItemConst { ident, ty, expr, .. }) => {
                    let function = with_tail(parse_quote!(fn #ident() -> #ty {}), &expr);
                    Syntax::Constant(ty, self.body(function, FunctionKind::Constant))
                }
                None => Syntax::Constant(Box::new(parse::<syn::TraitItemConst>(text)?.ty), None),
            },
            ItemKind::Alias => parse(text).map(|syn::ItemType { generics, ty, .. }| Syntax::Alias(generics, ty))?,
            ItemKind::Struct | ItemKind::Enum => {
                let item = parse(text).filter(|item: &syn::DeriveInput| !matches!(item.data, syn::Data::Union(_)))?;
                let definition = type_def(&item);
                Syntax::Type(Box::new(item), definition)
            }
            ItemKind::Impl => Syntax::Impl(parse(&header()?)?),
            ItemKind::Trait => {
                let syn::ItemTrait { mut generics, supertraits, .. } = parse(&header()?)?;
                if !supertraits.is_empty() {
                    generics.make_where_clause().predicates.push(parse_quote!(Self: #supertraits));
                }
                Syntax::Trait(generics)
            }
            _ => return None,
        })
    }

    /// A function with a mistake has no body here. The mistake is reported where the function is.
    fn body(&self, function: syn::ItemFn, kind: FunctionKind) -> Option<Rc<Body>> {
        let Self { file, item, owner, program } = self;
        let owner = match owner {
            Some(Syntax::Impl(item)) => Owner {
                generics: item.generics.clone(),
                name: last_segment(&item.self_ty).map(|last| plain(&last.ident)),
            },
            Some(Syntax::Trait(generics)) => Owner { generics: generics.clone(), name: None },
            _ => Owner::default(),
        };
        let imports = program.iter().filter(|item| matches!(item.kind, ItemKind::Imports(_)));
        let imports = imports.filter_map(|item| parse(&file.text[item.range.clone()])).collect();
        let line_end = file.text[item.range.end..].find('\n').map_or(file.text.len(), |at| item.range.end + at);
        let line_start = file.text[..item.range.start].rfind('\n').map_or(0, |at| at + 1);
        let mut sources = Sources::new(Some((&file.path.to_string_lossy(), &file.in_place(line_start..line_end))));
        let name = function.sig.ident.span().into();
        let (function, errors) =
            parse_function(function, name, (&Module { imports, ..Module::default() }, &owner), &mut sources);
        errors.is_empty().then(|| Body::new(&ParsedFunction { kind, ..function }))
    }
}

/// The unit of a `#[device]` item, as its own macro makes it.
pub(crate) fn device_unit<T>(file: &File, item: &Item, inspect: impl FnOnce(Unit) -> T) -> Option<T> {
    with_own_tokens(|| {
        let mut item: syn::Item = parse(&file.in_place(item.range.clone()))?;
        take_attributes(attributes_of(&mut item)?, "device");
        Some(inspect(Unit::device(&TokenStream::new(), item)))
    })
}
