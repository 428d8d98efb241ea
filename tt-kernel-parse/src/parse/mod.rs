//! From a Rust function to the syntax of the subset. What lies outside the subset is refused by name.

mod assumption;
mod bounds;
mod call;
mod commit;
mod expr;
mod extent;
mod imports;
mod macros;
mod pattern;
mod stmt;
mod types;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use tt_kernel_ir::Code;
use tt_kernel_ir::syntax::{self, BindingId, ExprKind, LabelId, LinkId, SiteId};

pub use self::assumption::{Assumption, Assumptions};
pub(crate) use self::extent::written;
pub(crate) use self::types::{last_segment, type_arguments};
use crate::{Discard, Error, FunctionId, Spans};

/// Expressions nest no deeper, which keeps every later pass within its stack.
const MAX_NESTING: u32 = 96;
/// Each mention of a constant or a type is expanded with a copy of the items in scope.
const MAX_LOCAL_ITEMS: usize = 64;

/// A function of the user's, or one made from a formula or a constant.
pub struct ParsedFunction {
    /// The function as rustc should check it: the original, with each call of a helper tied to its link.
    pub item: syn::ItemFn,
    /// Its syntax.
    pub syntax: Rc<syntax::Function>,
    /// The tokens of each site.
    pub spans: Vec<Spans>,
    /// What each link refers to.
    pub links: Vec<LinkSource>,
    /// It stands for a `const` item, which rustc checks where it is.
    pub is_constant: bool,
    /// The values that it drops, and whose types only rustc knows.
    pub discards: Vec<Discard>,
    /// What its names were taken for.
    pub assumptions: Vec<Assumptions>,
    /// Its generic types that a trait of the user's own bounds.
    pub own_bounds: Vec<syn::Type>,
    /// The calls of methods that are not built in for their receivers.
    pub lacking_methods: Vec<(String, Span)>,
}

/// Something that a function names and only rustc can resolve for certain.
///
/// `scope` holds the `const`, `type` and `use` items of the blocks around the mention, outermost first, and `local`
/// the function of this unit that it refers to, if the macro can tell.
#[allow(missing_docs, reason = "the type explains its fields")]
pub enum LinkSource {
    Constant {
        path: syn::ExprPath,
        scope: Vec<Vec<syn::Item>>,
        local: Option<FunctionId>,
    },
    Type {
        ty: syn::Type,
        scope: Vec<Vec<syn::Item>>,
    },
    /// `site` is the variable that the call is tied to.
    Helper {
        site: Ident,
        name: Option<String>,
        local: Option<FunctionId>,
    },
}

/// The text of source files, for the lines that run-time errors show.
#[derive(Default)]
pub(crate) struct Sources {
    /// A name and lines that stand for every file, when the tokens came from a string.
    given: Option<(String, Vec<String>)>,
    files: HashMap<Option<PathBuf>, Vec<String>>,
}

impl Sources {
    pub(crate) fn new(given: Option<(&str, &str)>) -> Self {
        Self {
            given: given.map(|(file, text)| (file.into(), text.lines().map(Into::into).collect())),
            ..Self::default()
        }
    }

    fn file(&mut self, span: Span) -> (String, &[String]) {
        if let Some((file, lines)) = &self.given {
            return (file.clone(), lines);
        }
        let lines = self.files.entry(span.local_file()).or_insert_with_key(|path| {
            let text = path.as_ref().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
            text.lines().map(Into::into).collect()
        });
        (span.file(), lines)
    }
}

/// Adds `tail` to the end of a function. Printed and parsed again, `match n { .. } + 1` would end at its brace.
pub(crate) fn with_tail(mut function: syn::ItemFn, tail: &syn::Expr) -> syn::ItemFn {
    function.block.stmts.push(syn::Stmt::Expr(tail.clone(), None));
    function
}

pub(crate) fn is_keyword(word: &Ident) -> bool {
    syn::parse2::<Ident>(word.to_token_stream()).is_err()
}

/// An identifier without its `r#`.
pub(crate) fn plain(ident: &Ident) -> String {
    ident.unraw().to_string()
}

#[derive(Default)]
struct Parser {
    spans: Vec<Spans>,
    bindings: Vec<syntax::Binding>,
    /// The bindings in scope, innermost last.
    visible: Vec<BindingId>,
    /// The items of the enclosing blocks.
    items: Vec<Vec<syn::Item>>,
    /// The enclosing loops and labelled blocks: a name, an id, and whether it is a loop.
    labels: Vec<(Option<String>, LabelId, bool)>,
    label_count: LabelId,
    links: Vec<LinkSource>,
    /// The function's const parameters, which may be lower-case.
    const_params: Vec<String>,
    /// The `use` items of the program's module.
    imports: Vec<syn::ItemUse>,
    assumptions: Vec<Assumptions>,
    has_own_bounds: bool,
    /// The name of each variable of the user's, with its hygiene.
    idents: HashMap<BindingId, Ident>,
    /// The variables that are certainly no references.
    owned: HashSet<BindingId>,
    /// Whether the pattern being parsed may fail to match.
    in_arm: bool,
    depth: u32,
    errors: Vec<Error>,
}

/// Parses a function, and returns it with what was refused.
pub(crate) fn parse_function(
    mut item: syn::ItemFn,
    spans: Spans,
    imports: &[syn::ItemUse],
    sources: &mut Sources,
) -> (ParsedFunction, Vec<Error>) {
    let const_params = item.sig.generics.const_params().map(|param| plain(&param.ident)).collect();
    let own_bounds = bounds::with_own_bounds(&item.sig.generics);
    let mut parser =
        Parser { const_params, imports: imports.to_vec(), has_own_bounds: !own_bounds.is_empty(), ..Parser::default() };
    let site = parser.site(spans);
    parser.refuse_cfg(item.sig.inputs.to_token_stream());
    parser.refuse_cfg(item.block.to_token_stream());
    let mut param = |input: &mut syn::FnArg| match input {
        syn::FnArg::Typed(param) => (parser.pattern(&mut param.pat), parser.ty(&param.ty)),
        syn::FnArg::Receiver(_) => (syntax::Pattern::Wild, syntax::Type::Inferred),
    };
    let params: Vec<_> = item.sig.inputs.iter_mut().map(&mut param).collect();
    for (pattern, ty) in &params {
        parser.note_owned(pattern, ty, None);
    }
    let result = match &item.sig.output {
        syn::ReturnType::Type(_, ty) => parser.ty(ty),
        syn::ReturnType::Default => syntax::Type::Inferred,
    };
    let body = parser.block(&mut item.block, None);

    let (file, text) = sources.file(item.sig.ident.span());
    let line_of = |line: u32| text.get((line as usize).wrapping_sub(1));
    let sites: Vec<_> = parser.spans.iter().map(|spans| site_of(*spans, line_of)).collect();
    let numbers: BTreeSet<_> = sites.iter().map(|site| site.line).collect();
    let lines = numbers.into_iter().filter_map(|line| Some((line, line_of(line)?.clone()))).collect();
    let Parser { spans, bindings, links, errors, assumptions, .. } = parser;
    let syntax = syntax::Function {
        name: plain(&item.sig.ident),
        site,
        params,
        result,
        has_result: matches!(item.sig.output, syn::ReturnType::Type(..)),
        cloneable_types: bounds::cloneable_types(&item.sig.generics),
        body,
        bindings,
        sites,
        file,
        lines,
    };
    let function = ParsedFunction {
        item,
        syntax: Rc::new(syntax),
        spans,
        links,
        is_constant: false,
        discards: Vec::new(),
        assumptions,
        own_bounds,
        lacking_methods: Vec::new(),
    };
    (function, errors)
}

fn site_of<'a>(Spans(first, last): Spans, line_of: impl Fn(u32) -> Option<&'a String>) -> syntax::Site {
    let (start, end) = (first.start(), last.end());
    let line = start.line as u32;
    let stop = if end.line == start.line { end.column } else { line_of(line).map_or(0, |text| text.chars().count()) };
    syntax::Site { line, column: start.column as u32 + 1, width: stop.saturating_sub(start.column).max(1) as u32 }
}

impl Parser {
    fn site(&mut self, spans: impl Into<Spans>) -> SiteId {
        self.spans.push(spans.into());
        self.spans.len() as SiteId - 1
    }

    fn node(&mut self, spans: impl Into<Spans>, kind: ExprKind) -> syntax::Expr {
        syntax::Expr { kind, site: self.site(spans) }
    }

    fn link(&mut self, link: LinkSource) -> LinkId {
        self.links.push(link);
        self.links.len() as LinkId - 1
    }

    /// The items in scope, without the blocks that have none.
    fn scope(&self) -> Vec<Vec<syn::Item>> {
        self.items.iter().filter(|items| !items.is_empty()).cloned().collect()
    }

    fn declare(&mut self, name: String, mutable: bool, span: Span) -> BindingId {
        let site = self.site(span);
        self.bindings.push(syntax::Binding { name, mutable, site });
        let binding = self.bindings.len() as BindingId - 1;
        self.visible.push(binding);
        binding
    }

    /// The latest variable of this name.
    fn lookup(&mut self, mention: &Ident) -> Option<BindingId> {
        let name = plain(mention);
        let is_named = |binding: &BindingId| self.bindings[*binding as usize].name == name;
        // The two latest are enough: a mention of one before them finds neither, and rustc reports that.
        let mut named = self.visible.iter().copied().rev().filter(is_named);
        let latest = named.next()?;
        if let (Some(earlier), Some(later)) =
            (named.next().and_then(|id| self.idents.get(&id)), self.idents.get(&latest))
        {
            self.assume(Assumption::Variable {
                mention: mention.clone(),
                earlier: earlier.clone(),
                later: later.clone(),
            });
        }
        Some(latest)
    }

    /// Parses something whose bindings end with it.
    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.visible.len();
        let parsed = parse(self);
        self.visible.truncate(outer);
        parsed
    }

    fn refuse(&mut self, spans: impl Into<Spans>, what: &str, help: &str) -> ExprKind {
        self.errors.push(Error::new(Code::NotInSubset, spans, format!("a kernel cannot use {what}"), help));
        ExprKind::Refused
    }

    /// rustc would drop what a `#[cfg]` turns off, but the macro cannot tell whether it does.
    fn refuse_cfg(&mut self, tokens: TokenStream) {
        let mut pending = vec![tokens];
        while let Some(tokens) = pending.pop() {
            let mut after_hash = false;
            for token in tokens {
                if let TokenTree::Group(group) = &token {
                    match group.stream().into_iter().next() {
                        Some(TokenTree::Ident(name)) if after_hash && name == "cfg" => {
                            self.refuse(
                                group.span(),
                                "`#[cfg]`",
                                "test a `const` with `if`, and set it with `cfg!(..)`",
                            );
                        }
                        _ => pending.push(group.stream()),
                    }
                }
                after_hash = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#');
            }
        }
    }
}
