//! The device functions of a file, with their variables and expressions by position.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, ImplItem, Item, Meta, Pat, Signature, Stmt, Token};

use super::SourceFile;

/// A kernel, a helper or a method. The attribute of a program counts as a kernel with no body.
pub struct Function {
    pub file: Arc<SourceFile>,
    pub lines: RangeInclusive<usize>,
    /// The name by which other functions call it, and whether they do so with a `.`.
    pub callee: Option<(String, bool)>,
    pub depths: Vec<Expr>,
    pub when: Option<Expr>,
    pub variables: Vec<Variable>,
    /// Every expression of the body, with its bytes.
    pub expressions: Vec<(Range<usize>, Expr)>,
    pub blocks: Vec<Block>,
}

pub struct Variable {
    name: String,
    /// The bytes in which its name means it, unless a later variable hides it.
    scope: Range<usize>,
    pub value: Given,
    /// Whether it is a window, or several pages of one.
    pub is_window: bool,
}

/// Where a variable gets its value.
#[derive(Clone)]
pub enum Given {
    Let(Box<Expr>),
    /// The argument at this position, which does not count `self`.
    Argument(usize),
    /// A loop, or a pattern that takes a value apart.
    Otherwise,
}

pub fn bytes(node: &impl Spanned) -> Range<usize> {
    node.span().byte_range()
}

pub fn parse(file: &Arc<SourceFile>) -> syn::Result<Vec<Function>> {
    let mut functions = Vec::new();
    add_items(file, syn::parse_file(&file.text)?.items, &mut functions)?;
    Ok(functions)
}

fn add_items(file: &Arc<SourceFile>, items: Vec<Item>, functions: &mut Vec<Function>) -> syn::Result<()> {
    for item in items {
        match item {
            Item::Mod(module) => {
                if let Some(program) = attribute(&module.attrs, &["program"]) {
                    functions.push(Function { depths: depths(program)?, ..Function::new(file, program) });
                }
                add_items(file, module.content.into_iter().flat_map(|(_, items)| items).collect(), functions)?;
            }
            Item::Fn(mut item) => {
                if let Some(role) = attribute(&item.attrs, &["reader", "compute", "writer"]) {
                    let kernel = Function { when: when(role)?, ..Function::new(file, &item) };
                    functions.push(kernel.with_body(&item.sig, &mut item.block));
                } else if attribute(&item.attrs, &["device"]).is_some() {
                    functions.push(Function::helper(file, &item.sig, &mut item.block));
                }
            }
            Item::Impl(item) if attribute(&item.attrs, &["device"]).is_some() => {
                for member in item.items {
                    if let ImplItem::Fn(mut method) = member {
                        functions.push(Function::helper(file, &method.sig, &mut method.block));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn attribute<'a>(attributes: &'a [Attribute], names: &[&str]) -> Option<&'a Attribute> {
    let is_named =
        |path: &syn::Path| path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name));
    attributes.iter().find(|attribute| is_named(attribute.path()))
}

fn options(meta: &Meta) -> syn::Result<Vec<Meta>> {
    let Meta::List(list) = meta else { return Ok(Vec::new()) };
    Ok(list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?.into_iter().collect())
}

/// The value of the option `name = value`.
fn option(meta: &Meta, name: &str) -> syn::Result<Option<Expr>> {
    Ok(options(meta)?.into_iter().find_map(|option| match option {
        Meta::NameValue(option) if option.path.is_ident(name) => Some(option.value),
        _ => None,
    }))
}

fn when(role: &Attribute) -> syn::Result<Option<Expr>> {
    option(&role.meta, "when")
}

fn depths(program: &Attribute) -> syn::Result<Vec<Expr>> {
    let mut depths = Vec::new();
    for buffers in options(&program.meta)?.iter().filter(|option| option.path().is_ident("buffers")) {
        for buffer in options(buffers)? {
            match buffer {
                Meta::NameValue(buffer) => depths.push(buffer.value),
                rows => depths.extend(option(&rows, "depth")?),
            }
        }
    }
    Ok(depths)
}

impl Function {
    fn new(file: &Arc<SourceFile>, extent: &impl Spanned) -> Self {
        Self {
            file: Arc::clone(file),
            lines: extent.span().start().line..=extent.span().end().line,
            callee: None,
            depths: Vec::new(),
            when: None,
            variables: Vec::new(),
            expressions: Vec::new(),
            blocks: Vec::new(),
        }
    }

    fn helper(file: &Arc<SourceFile>, signature: &Signature, body: &mut Block) -> Self {
        let callee = Some((signature.ident.to_string(), signature.receiver().is_some()));
        Self { callee, ..Self::new(file, body) }.with_body(signature, body)
    }

    fn with_body(mut self, signature: &Signature, body: &mut Block) -> Self {
        let params = signature
            .inputs
            .iter()
            .filter_map(|input| if let FnArg::Typed(param) = input { Some(param) } else { None });
        for (position, param) in params.enumerate() {
            let is_window =
                ["Front<[", "Back<[", "Waited<", "Reserved<"].iter().any(|ty| self.text(&param.ty).contains(ty));
            self.declare(&param.pat, &Given::Argument(position), &bytes(body), is_window);
        }
        self.visit_block_mut(body);
        self
    }

    pub fn text(&self, node: &impl Spanned) -> &str {
        &self.file.text[bytes(node)]
    }

    /// The index of the variable that `name` means at the byte `at`.
    pub fn resolve(&self, name: &str, at: usize) -> Option<usize> {
        let candidates = self.variables.iter().enumerate();
        let visible = candidates.filter(|(_, variable)| variable.name == name && variable.scope.contains(&at));
        visible.max_by_key(|(_, variable)| variable.scope.start).map(|(index, _)| index)
    }

    /// The variable that `expr` is the name of.
    pub fn variable(&self, expr: &Expr) -> Option<&Variable> {
        let Expr::Path(path) = expr else { return None };
        Some(&self.variables[self.resolve(&path.path.get_ident()?.to_string(), bytes(expr).start)?])
    }

    fn declare(&mut self, pattern: &Pat, value: &Given, scope: &Range<usize>, is_window: bool) {
        if let (Pat::Tuple(names), Given::Let(value)) = (pattern, value)
            && let Expr::Tuple(values) = &**value
        {
            for (name, value) in names.elems.iter().zip(&values.elems) {
                self.declare_let(name, value, scope);
            }
            return;
        }
        let mut names = Names(Vec::new());
        names.visit_pat_mut(&mut pattern.clone());
        let value = if matches!(pattern, Pat::Ident(_) | Pat::Type(_)) { value } else { &Given::Otherwise };
        for name in names.0 {
            self.variables.push(Variable { name, scope: scope.clone(), value: value.clone(), is_window });
        }
    }

    fn declare_let(&mut self, pattern: &Pat, value: &Expr, scope: &Range<usize>) {
        let is_window = [".wait(", ".reserve("].iter().any(|call| self.text(value).contains(call));
        self.declare(pattern, &Given::Let(Box::new(value.clone())), scope, is_window);
    }

    /// Declares the variables of each `let` in a condition, up to the byte `end`.
    fn declare_in_condition(&mut self, condition: &Expr, end: usize) {
        match condition {
            Expr::Binary(both) => {
                self.declare_in_condition(&both.left, end);
                self.declare_in_condition(&both.right, end);
            }
            Expr::Let(test) => {
                let tested = if let Expr::Reference(reference) = &*test.expr { &reference.expr } else { &test.expr };
                let is_window = self.variable(tested).is_some_and(|variable| variable.is_window);
                self.declare(&test.pat, &Given::Otherwise, &(bytes(test).end..end), is_window);
            }
            _ => {}
        }
    }
}

// syn is built without its other visitor. These change nothing.
impl VisitMut for Function {
    fn visit_block_mut(&mut self, block: &mut Block) {
        let end = bytes(block).end;
        for stmt in &block.stmts {
            if let Stmt::Local(local) = stmt {
                let scope = bytes(local).end..end;
                match &local.init {
                    Some(init) => self.declare_let(&local.pat, &init.expr, &scope),
                    None => self.declare(&local.pat, &Given::Otherwise, &scope, false),
                }
            }
        }
        self.blocks.push(block.clone());
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match &*expr {
            Expr::ForLoop(each) => self.declare(&each.pat, &Given::Otherwise, &bytes(&each.body), false),
            Expr::If(branch) => self.declare_in_condition(&branch.cond, bytes(&branch.then_branch).end),
            Expr::While(repeat) => self.declare_in_condition(&repeat.cond, bytes(&repeat.body).end),
            Expr::Match(choice) => {
                for arm in &choice.arms {
                    self.declare(&arm.pat, &Given::Otherwise, &bytes(arm), false);
                }
            }
            Expr::Closure(closure) => {
                for input in &closure.inputs {
                    self.declare(input, &Given::Otherwise, &bytes(&closure.body), false);
                }
            }
            _ => {}
        }
        self.expressions.push((bytes(expr), expr.clone()));
        visit_mut::visit_expr_mut(self, expr);
    }
}

/// The variables that a pattern binds.
struct Names(Vec<String>);

impl VisitMut for Names {
    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.0.push(pattern.ident.to_string());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }
}
