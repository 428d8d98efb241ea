//! From a Rust function to the syntax of the subset. What lies outside the subset is refused by name.

mod assumption;
mod bounds;
mod call;
mod commit;
mod expr;
mod extent;
mod imports;
mod known;
mod links;
mod macros;
mod own;
mod pattern;
mod stmt;
mod ties;
mod types;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use tt_kernel_ir::Code;
use tt_kernel_ir::syntax::{self, BindingId, ExprKind, LabelId, LinkId, SiteId};

pub use self::assumption::{Assumption, Assumptions};
pub(crate) use self::expr::{member, segment_names};
pub(crate) use self::extent::written;
pub use self::links::LinkSource;
use self::own::OpenClosure;
pub use self::ties::{STAND_IN, method_probe, path_probe};
pub(crate) use self::types::{format_name, last_segment, type_arguments};
use crate::{Discard, Error, Spans};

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
    /// The variables that rustc's answers are tied to.
    pub sites: Vec<Ident>,
    /// What its body calls `self`. The body becomes a closure, which has no `self` of its own.
    pub self_name: String,
    /// What it is.
    pub kind: FunctionKind,
    /// The values that it drops, and whose types only rustc knows.
    pub discards: Vec<Discard>,
    /// What its names were taken for.
    pub assumptions: Vec<Assumptions>,
    /// The calls of methods that are not built in for their receivers.
    pub lacking_methods: Vec<(String, Span)>,
}

/// What a parsed function stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// A kernel or a formula, which only a launch runs.
    Entry,
    /// A free `#[device]` function.
    Helper,
    /// A function of a `#[device]` impl or trait.
    Method,
    /// A `const` item or function, which rustc checks where it is.
    Constant,
    /// A kernel from elsewhere or one of its formulas, which is expanded where it is defined.
    Shared,
}

/// What the parser knows of the module around a function: nothing, unless that is a program.
#[derive(Default)]
pub(crate) struct Module {
    pub(crate) imports: Vec<syn::ItemUse>,
    /// The names of its `#[device]` traits.
    pub(crate) traits: Vec<String>,
    /// Its functions, each with whether it is a helper that the host can call too.
    pub(crate) functions: Vec<(String, bool)>,
}

impl Module {
    /// Whether kernels call the function `name` as it is, if the module has one.
    fn calls_directly(&self, name: &str) -> Option<bool> {
        self.functions.iter().find(|(known, _)| known == name).map(|(_, is_for_host)| !is_for_host)
    }
}

/// The `impl` or trait that a function is in.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) generics: syn::Generics,
    /// The name of `Self`, unless it is generic.
    pub(crate) name: Option<String>,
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

    pub(crate) fn file(&mut self, span: Span) -> (String, &[String]) {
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
    let mut name = ident.to_string();
    if name.starts_with("r#") {
        name.drain(..2);
    }
    name
}

struct Parser<'a> {
    module: &'a Module,
    owner: &'a Owner,
    spans: Vec<Spans>,
    bindings: Vec<syntax::Binding>,
    closures: Vec<syntax::Closure>,
    links: Vec<LinkSource>,
    sites: Vec<Ident>,
    assumptions: Vec<Assumptions>,
    errors: Vec<Error>,

    /// The bindings in scope, innermost last.
    visible: Vec<BindingId>,
    /// The items of the enclosing blocks.
    items: Vec<Vec<syn::Item>>,
    /// The enclosing loops and labelled blocks: a name, an id, and whether it is a loop.
    labels: Vec<(Option<String>, LabelId, bool)>,
    label_count: usize,
    open_closures: Vec<OpenClosure>,
    /// The variables that the first choice of each enclosing `|` pattern has declared.
    choice_bindings: Vec<BindingId>,
    depth: u32,
    /// Whether the pattern being parsed may fail to match.
    is_refutable: bool,
    /// Whether the next expression is the value of a `let`.
    is_in_let: bool,

    /// The function's const parameters, which may be lower-case.
    const_params: Vec<String>,
    is_generic: bool,
    self_name: String,
    /// The name of each variable of the user's, with its hygiene.
    idents: HashMap<BindingId, Ident>,
    /// The variables that are certainly no references.
    owned: HashSet<BindingId>,
    /// The variables that certainly hold no type of the user's.
    built_in: HashSet<BindingId>,
    /// Whether the function uses a struct, an enum or a closure. Lowering does not see their types.
    has_own_types: bool,
    /// Whether rustc is asked for the types of literals.
    ties_literals: bool,
}

/// Parses a function, and returns it with what was refused.
pub(crate) fn parse_function(
    item: syn::ItemFn,
    spans: Spans,
    (module, owner): (&Module, &Owner),
    sources: &mut Sources,
) -> (ParsedFunction, Vec<Error>) {
    let mut parser = Parser::new(module, owner, &item.sig.generics);
    let mut parsed = parser.function(item.clone(), spans, sources);
    if parser.has_own_types {
        parser = Parser { ties_literals: true, ..Parser::new(module, owner, &item.sig.generics) };
        parsed = parser.function(item, spans, sources);
    }
    (parsed, parser.errors)
}

impl<'a> Parser<'a> {
    fn new(module: &'a Module, owner: &'a Owner, generics: &syn::Generics) -> Self {
        let all = [generics, &owner.generics];
        Self {
            module,
            owner,
            spans: Vec::new(),
            bindings: Vec::new(),
            closures: Vec::new(),
            links: Vec::new(),
            sites: Vec::new(),
            assumptions: Vec::new(),
            errors: Vec::new(),
            visible: Vec::new(),
            items: Vec::new(),
            labels: Vec::new(),
            label_count: 0,
            open_closures: Vec::new(),
            choice_bindings: Vec::new(),
            depth: 0,
            is_refutable: false,
            is_in_let: false,
            const_params: all
                .iter()
                .flat_map(|generics| generics.const_params())
                .map(|param| plain(&param.ident))
                .collect(),
            is_generic: all.iter().any(|generics| generics.type_params().next().is_some()),
            self_name: "self_".into(),
            idents: HashMap::new(),
            owned: HashSet::new(),
            built_in: HashSet::new(),
            has_own_types: false,
            ties_literals: false,
        }
    }

    fn function(&mut self, mut item: syn::ItemFn, spans: Spans, sources: &mut Sources) -> ParsedFunction {
        let site = self.site(spans);
        self.refuse_cfg(item.sig.inputs.to_token_stream());
        self.refuse_cfg(item.block.to_token_stream());
        while item.sig.receiver().is_some() && crate::mentions(item.to_token_stream(), &self.self_name) {
            self.self_name.push('_');
        }
        let params: Vec<_> = item.sig.inputs.iter_mut().map(|input| self.parameter(input)).collect();
        let result = self.result_type(&item.sig.output);
        let body = self.block(&mut item.block, None);

        let (file, text) = sources.file(item.sig.ident.span());
        let line_of = |line: u32| text.get((line as usize).wrapping_sub(1));
        let sites: Vec<_> = self.spans.iter().map(|spans| site_of(*spans, line_of)).collect();
        let numbers: BTreeSet<_> = sites.iter().map(|site| site.line).collect();
        let lines = numbers.into_iter().filter_map(|line| Some((line, line_of(line)?.clone()))).collect();
        let unnamed = ["impl"].into_iter().chain(self.owner.name.is_none().then_some("Self")).map(String::from);
        let bounded = [&item.sig.generics, &self.owner.generics].into_iter().flat_map(bounds::droppable_types);
        let syntax = syntax::Function {
            name: plain(&item.sig.ident),
            site,
            params,
            result,
            has_result: matches!(item.sig.output, syn::ReturnType::Type(..)),
            droppable_types: unnamed.chain(bounded).collect(),
            body,
            bindings: take(&mut self.bindings),
            closures: take(&mut self.closures),
            sites,
            file,
            lines,
            site_files: None,
        };
        ParsedFunction {
            item,
            syntax: Rc::new(syntax),
            spans: take(&mut self.spans),
            links: take(&mut self.links),
            sites: take(&mut self.sites),
            self_name: self.self_name.clone(),
            kind: FunctionKind::Entry,
            discards: Vec::new(),
            assumptions: take(&mut self.assumptions),
            lacking_methods: Vec::new(),
        }
    }

    fn parameter(&mut self, input: &mut syn::FnArg) -> (syntax::Pattern, syntax::Type) {
        let receiver = match input {
            syn::FnArg::Receiver(receiver) => receiver,
            syn::FnArg::Typed(param) => {
                let pattern = self.pattern(&mut param.pat);
                let ty = self.ty(&param.ty);
                self.note_type(&pattern, &ty, None);
                return (pattern, ty);
            }
        };
        let this = syntax::Type::Named { name: "Self".into(), arguments: Vec::new(), link: None };
        let ty = match &receiver.kind {
            syn::ReceiverKind::Value => this,
            syn::ReceiverKind::Reference(_, _, mutable) => {
                syntax::Type::Reference { mutable: mutable.is_some(), to: Box::new(this) }
            }
            _ => {
                self.refuse(Spans::of(receiver), "this kind of `self`", "write `self`, `&self` or `&mut self`");
                this
            }
        };
        let binding = self.declare("self".into(), receiver.mutability.is_some(), receiver.self_token.span);
        (syntax::Pattern::Bind(binding), ty)
    }
}

fn site_of<'a>(Spans(first, last): Spans, line_of: impl Fn(u32) -> Option<&'a String>) -> syntax::Site {
    let (start, end) = (first.start(), last.end());
    let line = start.line as u32;
    let stop = if end.line == start.line { end.column } else { line_of(line).map_or(0, |text| text.chars().count()) };
    syntax::Site { line, column: start.column as u32 + 1, width: stop.saturating_sub(start.column).max(1) as u32 }
}

impl Parser<'_> {
    fn site(&mut self, spans: impl Into<Spans>) -> SiteId {
        SiteId::push(&mut self.spans, spans.into())
    }

    fn node(&mut self, spans: impl Into<Spans>, kind: ExprKind) -> syntax::Expr {
        syntax::Expr { kind, site: self.site(spans) }
    }

    fn link(&mut self, link: LinkSource) -> LinkId {
        LinkId::push(&mut self.links, link)
    }

    /// The items in scope, without the blocks that have none.
    fn scope(&self) -> Vec<Vec<syn::Item>> {
        self.items.iter().filter(|items| !items.is_empty()).cloned().collect()
    }

    fn declare(&mut self, name: String, mutable: bool, span: Span) -> BindingId {
        let site = self.site(span);
        let binding = BindingId::push(&mut self.bindings, syntax::Binding { name, mutable, site });
        self.visible.push(binding);
        binding
    }

    /// The latest variable of this name.
    fn lookup(&mut self, mention: &Ident) -> Option<BindingId> {
        let name = plain(mention);
        let is_named = |binding: &BindingId| self.bindings[*binding].name == name;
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
        for closure in self.open_closures.iter_mut().filter(|closure| latest.index() < closure.outer) {
            if !closure.captures.contains(&latest) {
                closure.captures.push(latest);
            }
        }
        Some(latest)
    }

    fn is_variable(&self, name: &Ident) -> bool {
        let name = plain(name);
        self.visible.iter().any(|binding| self.bindings[*binding].name == name)
    }

    /// The name under which the module would have the item that is written `name` here, unless an import may hide it.
    fn local_name(&self, name: &str) -> Option<String> {
        let has_imports = self.items.iter().flatten().any(|item| matches!(item, syn::Item::Use(_)));
        (!has_imports).then(|| name.into())
    }

    /// Parses what rustc must evaluate itself, and so cannot be wrapped.
    fn in_constant<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let ties_literals = take(&mut self.ties_literals);
        let parsed = parse(self);
        self.ties_literals = ties_literals;
        parsed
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
