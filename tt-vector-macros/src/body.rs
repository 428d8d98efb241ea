//! Translates statements and expressions to steps. Each expression leaves its values on the stack, a tuple several.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, Pat, Stmt, UnOp};

use crate::{lane_type, lane_types, refusal};

/// Expressions nest no deeper, so that translating them cannot exhaust the stack.
const MAX_DEPTH: usize = 128;

pub(crate) type Steps = Vec<TokenStream>;

pub(crate) struct Body {
    /// The name of every variable, the parameters first.
    locals: Vec<String>,
    /// The variables in scope, the innermost last.
    scope: Vec<(Ident, usize)>,
    steps: Steps,
    depth: usize,
}

impl Body {
    /// The names of a function's variables, and its steps.
    pub(crate) fn translate(params: &[&Ident], block: &syn::Block) -> syn::Result<(Vec<String>, Steps)> {
        let mut body = Self { locals: Vec::new(), scope: Vec::new(), steps: Vec::new(), depth: 0 };
        for param in params {
            body.declare(param);
        }
        body.block(&block.stmts, true)?;
        Ok((body.locals, body.steps))
    }

    pub(crate) fn push(&mut self, step: TokenStream) {
        self.steps.push(quote!(__tt::Step::#step));
    }

    fn declare(&mut self, name: &Ident) -> usize {
        self.scope.push((name.unraw(), self.locals.len()));
        self.locals.push(name.unraw().to_string());
        self.locals.len() - 1
    }

    fn local(&self, expr: &Expr) -> Option<usize> {
        let Expr::Path(path) = bare(expr) else { return None };
        let name = path.path.get_ident()?.unraw();
        self.scope.iter().rev().find(|(known, _)| *known == name).map(|(_, local)| *local)
    }

    /// The steps that `translate` adds, as a slice.
    fn nested(&mut self, translate: impl FnOnce(&mut Self) -> syn::Result<()>) -> syn::Result<TokenStream> {
        let outer = std::mem::take(&mut self.steps);
        translate(self)?;
        let inner = std::mem::replace(&mut self.steps, outer);
        Ok(quote!(&[#(#inner),*]))
    }

    /// Chooses by the condition that is on the stack.
    fn branch(
        &mut self,
        then: impl FnOnce(&mut Self) -> syn::Result<()>,
        otherwise: impl FnOnce(&mut Self) -> syn::Result<()>,
    ) -> syn::Result<()> {
        let then = self.nested(then)?;
        let otherwise = self.nested(otherwise)?;
        self.push(quote!(If(#then, #otherwise)));
        Ok(())
    }

    /// `is_last` says that the block's value is the function's, so that it can `return`.
    fn block(&mut self, statements: &[Stmt], is_last: bool) -> syn::Result<()> {
        let outer = self.scope.len();
        for (position, statement) in statements.iter().enumerate() {
            let rest = &statements[position + 1..];
            match statement {
                Stmt::Local(local) => self.binding(local)?,
                Stmt::Expr(expr, None) if rest.is_empty() => self.value(expr, is_last)?,
                Stmt::Expr(expr @ Expr::Return(_), _) if rest.is_empty() => self.value(expr, is_last)?,
                Stmt::Expr(Expr::If(guard), _) if is_last && is_early_return(guard) => {
                    self.expr(&guard.cond)?;
                    self.branch(|body| body.block(&guard.then_branch.stmts, true), |body| body.block(rest, true))?;
                    break;
                }
                Stmt::Expr(expr, _) => {
                    self.push(quote!(Begin));
                    self.expr(expr)?;
                    self.push(quote!(Discard));
                }
                Stmt::Item(item) => return Err(refusal(item, "an item in its body", "move it out of the function")),
                Stmt::Macro(call) => return Err(refusal(call, "a macro", "lanes cannot print or panic")),
            }
        }
        self.scope.truncate(outer);
        Ok(())
    }

    fn binding(&mut self, local: &syn::Local) -> syn::Result<()> {
        let (pattern, types) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, lane_types(&typed.ty)?),
            pattern => (pattern, Vec::new()),
        };
        if let Some(init) = &local.init {
            if init.diverge.is_some() {
                return Err(refusal(local, "`let .. else`", "use `if`"));
            }
            self.push(quote!(Begin));
            self.expr(&init.expr)?;
        }
        let parts = if let Pat::Tuple(tuple) = pattern { tuple.elems.iter().collect() } else { vec![pattern] };
        let mut targets = Vec::new();
        for part in parts {
            targets.push(match part {
                Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => self.declare(&name.ident),
                Pat::Wild(wild) => self.declare(&Ident::new("_", wild.span())),
                _ => return Err(refusal(part, "this pattern", "bind a name, or a tuple of names")),
            });
        }
        if local.init.is_some() {
            self.push(quote!(Set(&[#(#targets),*])));
            for (target, ty) in targets.iter().zip(types) {
                self.push(quote!(Declare(#target, #ty)));
            }
        }
        Ok(())
    }

    pub(crate) fn expr(&mut self, expr: &Expr) -> syn::Result<()> {
        self.value(expr, false)
    }

    fn value(&mut self, expr: &Expr, is_last: bool) -> syn::Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(refusal(
                expr,
                &format!("expressions that nest over {MAX_DEPTH} deep"),
                "name parts with `let`",
            ));
        }
        self.value_within_limit(bare(expr), is_last)?;
        self.depth -= 1;
        Ok(())
    }

    fn value_within_limit(&mut self, expr: &Expr, is_last: bool) -> syn::Result<()> {
        if let Some(local) = self.local(expr) {
            self.push(quote!(Get(#local)));
            return Ok(());
        }
        match expr {
            Expr::Lit(literal) => self.literal(&literal.lit)?,
            Expr::Path(_) | Expr::Const(_) | Expr::Index(_) | Expr::Field(_) => {
                self.require_constant(expr)?;
                self.steps.push(quote_spanned!(expr.span()=> __tt::Constant(#expr).step()));
            }
            Expr::Reference(table) => {
                self.require_constant(&table.expr)?;
                self.push(quote!(Table(#table)));
            }
            Expr::Unary(syn::ExprUnary { op: op @ (UnOp::Neg(_) | UnOp::Not(_)), expr, .. }) => {
                self.expr(expr)?;
                self.push(if matches!(op, UnOp::Neg(_)) { quote!(Negate) } else { quote!(Not) });
            }
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assign) => {
                self.push(quote!(Begin));
                self.expr(&assign.right)?;
                self.assign(&assign.left)?;
            }
            Expr::Cast(cast) => {
                self.expr(&cast.expr)?;
                let ty = lane_type(&cast.ty)?;
                self.push(quote!(Cast(#ty)));
            }
            Expr::Tuple(tuple) => tuple.elems.iter().try_for_each(|part| self.expr(part))?,
            Expr::Block(block) if block.label.is_none() => self.block(&block.block.stmts, is_last)?,
            Expr::If(choice) => {
                self.expr(&choice.cond)?;
                let otherwise = |body: &mut Self| match &choice.else_branch {
                    Some((_, otherwise)) => body.value(otherwise, is_last),
                    None => Ok(()),
                };
                self.branch(|body| body.block(&choice.then_branch.stmts, is_last), otherwise)?;
            }
            Expr::Return(syn::ExprReturn { expr: Some(result), .. }) if is_last => self.value(result, true)?,
            Expr::Return(_) => {
                let help = "return from an `if` without `else` at the top of the function, or give the `if` a value";
                return Err(refusal(expr, "`return` here", help));
            }
            Expr::ForLoop(repeat) => self.repeat(repeat)?,
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => self.method(call)?,
            Expr::While(_) | Expr::Loop(_) | Expr::Break(_) | Expr::Continue(_) => {
                let help = "all lanes run the same instructions; write `for _ in 0..N`, with an `if` inside";
                return Err(refusal(expr, "a loop whose length depends on its values", help));
            }
            Expr::Match(_) | Expr::Let(_) => return Err(refusal(expr, "`match` or `if let`", "use `if`")),
            _ => return Err(refusal(expr, "this expression", "the book's page on vector functions lists what it can")),
        }
        Ok(())
    }

    /// rustc evaluates `expr` outside the function, where no variable is in scope.
    fn require_constant(&self, expr: &Expr) -> syn::Result<()> {
        let mentions_local = |expr: &Expr| self.require_constant(expr).is_err();
        let is_variable = match bare(expr) {
            Expr::Index(index) => mentions_local(&index.expr) || mentions_local(&index.index),
            Expr::Field(field) => mentions_local(&field.base),
            Expr::Array(array) => array.elems.iter().any(mentions_local),
            Expr::Unary(unary) => mentions_local(&unary.expr),
            Expr::Cast(cast) => mentions_local(&cast.expr),
            Expr::Binary(binary) => mentions_local(&binary.left) || mentions_local(&binary.right),
            other => self.local(other).is_some(),
        };
        if is_variable {
            let help = "lanes have no memory; take a tuple apart with `let (a, b) = ..`, and choose with `if`";
            return Err(refusal(expr, "a variable in an index, a field or a reference", help));
        }
        Ok(())
    }

    fn literal(&mut self, literal: &Lit) -> syn::Result<()> {
        let step = match (literal, literal.suffix()) {
            (Lit::Bool(value), _) => quote!(Constant(__tt::Type::Bool, #value as u32)),
            (Lit::Float(_), "" | "f32") | (Lit::Int(_), "f32") => quote!(Float(#literal)),
            (Lit::Int(integer), suffix @ ("" | "i32" | "u32")) => {
                let bits: u32 =
                    integer.base10_parse().map_err(|_| refusal(literal, "this number", "it has 32 bits"))?;
                let ty = match suffix {
                    "i32" => quote!(I32),
                    "u32" => quote!(U32),
                    _ => quote!(Integer),
                };
                quote!(Constant(__tt::Type::#ty, #bits))
            }
            _ => return Err(refusal(literal, "this literal", "a lane holds an `f32`, `i32`, `u32` or `bool`")),
        };
        self.push(step);
        Ok(())
    }

    /// Ends a statement that began with `Begin`.
    fn assign(&mut self, place: &Expr) -> syn::Result<()> {
        let parts = if let Expr::Tuple(tuple) = place { tuple.elems.iter().collect() } else { vec![place] };
        let target = |part| self.local(part).ok_or_else(|| refusal(part, "this place", "assign to a variable"));
        let targets = parts.into_iter().map(target).collect::<syn::Result<Vec<_>>>()?;
        self.push(quote!(Set(&[#(#targets),*])));
        Ok(())
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> syn::Result<()> {
        let syn::ExprBinary { left, op, right, .. } = binary;
        let text = op.to_token_stream().to_string();
        let constant = |value: u32| {
            move |body: &mut Self| {
                body.push(quote!(Constant(__tt::Type::Bool, #value)));
                Ok(())
            }
        };
        match (op, text.strip_suffix('=')) {
            (BinOp::And(_), _) => self.expr(left).and_then(|()| self.branch(|body| body.expr(right), constant(0))),
            (BinOp::Or(_), _) => self.expr(left).and_then(|()| self.branch(constant(1), |body| body.expr(right))),
            (BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_), _) | (_, None) => {
                self.operator(&text, left, right)
            }
            (_, Some(operator)) => {
                self.push(quote!(Begin));
                self.operator(operator, left, right)?;
                self.assign(left)
            }
        }
    }

    fn operator(&mut self, operator: &str, left: &Expr, right: &Expr) -> syn::Result<()> {
        let subtracts = operator == "-";
        let fused = match (factors(left), factors(right)) {
            _ if operator != "+" && !subtracts => None,
            (Some([a, b]), _) => Some(([a, b, right], quote!(ProductThenSum))),
            (_, Some([a, b])) => Some(([left, a, b], quote!(SumWithProduct))),
            _ => None,
        };
        if let Some((operands, step)) = fused {
            operands.into_iter().try_for_each(|operand| self.expr(operand))?;
            self.push(quote!(#step { subtracts: #subtracts }));
            return Ok(());
        }
        self.expr(left)?;
        self.expr(right)?;
        let name = match operator {
            "+" => quote!(Add),
            "-" => quote!(Subtract),
            "*" => quote!(Multiply),
            "/" => quote!(Divide),
            "%" => quote!(Remainder),
            "&" => quote!(And),
            "|" => quote!(Or),
            "^" => quote!(Xor),
            "<<" => quote!(ShiftLeft),
            ">>" => quote!(ShiftRight),
            "==" => quote!(Equal),
            "!=" => quote!(NotEqual),
            "<" => quote!(Less),
            "<=" => quote!(LessOrEqual),
            ">" => quote!(Greater),
            ">=" => quote!(GreaterOrEqual),
            _ => return Err(refusal(left, &format!("the operator `{operator}`"), "use another")),
        };
        self.push(quote!(Binary(__tt::Operator::#name)));
        Ok(())
    }

    fn repeat(&mut self, repeat: &syn::ExprForLoop) -> syn::Result<()> {
        let help = "write `for i in A..B` with constant bounds; the loop is unrolled";
        let Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) = bare(&repeat.expr) else {
            return Err(refusal(&repeat.expr, "a loop over this", help));
        };
        self.expr(start)?;
        self.expr(end)?;
        let outer = self.scope.len();
        let counter = match &*repeat.pat {
            Pat::Ident(name) => self.declare(&name.ident),
            Pat::Wild(wild) => self.declare(&Ident::new("_", wild.span())),
            other => return Err(refusal(other, "this pattern", help)),
        };
        let body = self.nested(|body| body.block(&repeat.body.stmts, false))?;
        self.scope.truncate(outer);
        let is_inclusive = matches!(limits, syn::RangeLimits::Closed(_));
        self.push(quote!(Repeat { counter: #counter, is_inclusive: #is_inclusive, body: #body }));
        Ok(())
    }
}

/// `expr` without its parentheses.
pub(crate) fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr {
        expr = inner;
    }
    expr
}

fn factors(expr: &Expr) -> Option<[&Expr; 2]> {
    match bare(expr) {
        Expr::Binary(syn::ExprBinary { left, op: BinOp::Mul(_), right, .. }) => Some([left, right]),
        _ => None,
    }
}

/// Whether this is `if condition { ..; return value; }`.
fn is_early_return(guard: &syn::ExprIf) -> bool {
    guard.else_branch.is_none() && matches!(guard.then_branch.stmts.last(), Some(Stmt::Expr(Expr::Return(_), _)))
}
