//! The user's own structs and enums, `Option`, and closures.

use proc_macro2::Ident;
use syn::{Expr, Item, UseTree};
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::syntax::{self, Built, ClosureId, ExprKind, PathForm, Type, VariantName};

use super::expr::{is_capitalised, member, segment_names};
use super::ties::has_jump;
use super::{Assumption, LinkSource, Parser};
use crate::Spans;

/// A closure that is being parsed.
pub(super) struct OpenClosure {
    /// The variables that were declared before it.
    pub(super) outer: usize,
    pub(super) captures: Vec<syntax::BindingId>,
}

/// Whether a name is written as those of types and variants are, and those of constants are not.
fn is_camel_case(name: &str) -> bool {
    is_capitalised(name) && name.contains(char::is_lowercase)
}

/// Whether `tree` imports all the variants of an enum.
fn imports_variants(tree: &UseTree, is_in_type: bool) -> bool {
    match tree {
        UseTree::Path(path) => imports_variants(&path.tree, is_capitalised(&path.ident.to_string())),
        UseTree::Group(group) => group.items.iter().any(|tree| imports_variants(tree, is_in_type)),
        UseTree::Glob(_) => is_in_type,
        UseTree::Name(_) | UseTree::Rename(_) => false,
    }
}

impl Parser<'_> {
    /// What the path of a struct or a variant is taken for.
    pub(super) fn variant_name(&mut self, qself: Option<&syn::QSelf>, path: &syn::Path) -> VariantName {
        let names = self.behind_imports(&segment_names(qself, path));
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let in_blocks =
            self.items.iter().flatten().filter_map(|item| if let Item::Use(item) = item { Some(item) } else { None });
        let has_glob = in_blocks.chain(self.module.imports.iter()).any(|item| imports_variants(&item.tree, false));
        let form = match names[..] {
            ["Some" | "None"] | [.., "Option", "Some" | "None"] => PathForm::Option,
            [.., owner, _] if is_capitalised(owner) => PathForm::Variant,
            [_] if has_glob => PathForm::Either,
            _ => PathForm::Struct,
        };
        let name = names.last().copied().unwrap_or_default().to_owned();
        if form == PathForm::Option {
            let mut path = path.clone();
            path.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
            self.assume(Assumption::Option { path, is_some: name == "Some" });
        }
        self.has_own_types |= DslType::from_name(&name).is_none_or(|ty| !ty.has_literal());
        VariantName { name, form }
    }

    /// The variant that a path with no fields names. Any other such path is linked as a constant.
    pub(super) fn unit_variant(&mut self, path: &syn::ExprPath) -> Option<VariantName> {
        let names = self.behind_imports(&segment_names(path.qself.as_ref(), &path.path));
        let is_variant = match &names[..] {
            [name] => name == "None",
            [.., owner, name] => is_capitalised(owner) && is_camel_case(name),
            [] => false,
        };
        is_variant.then(|| self.variant_name(path.qself.as_ref(), &path.path))
    }

    /// `expr` builds the struct or variant `path` from `fields`.
    pub(super) fn construct(
        &mut self,
        expr: &mut Expr,
        path: &syn::ExprPath,
        name: VariantName,
        fields: Vec<(String, syntax::Expr)>,
        base: Option<Box<syntax::Expr>>,
    ) -> ExprKind {
        if name.form == PathForm::Option {
            return ExprKind::Struct { ty: Built::Option, name, fields, base };
        }
        let is_call = matches!(expr, Expr::Call(_));
        let parts = || fields.iter().map(|(_, value)| value).chain(base.as_deref());
        // In a `let`, a block keeps the temporaries that the fields borrow alive.
        let in_block = (self.is_in_let || fields.is_empty()) && !parts().any(has_jump);
        let site = self.tie(expr, in_block);
        if is_call && path.qself.is_none() {
            self.assume(Assumption::Constructor { path: path.path.clone(), site: site.clone() });
        }
        let link = self.link(LinkSource::OwnType { site, path: path.clone(), scope: self.scope() });
        ExprKind::Struct { ty: Built::Own(link), name, fields, base }
    }

    pub(super) fn struct_literal(&mut self, expr: &mut Expr, spans: Spans) -> ExprKind {
        let Expr::Struct(literal) = expr else { return ExprKind::Refused };
        let path = syn::ExprPath { attrs: Vec::new(), qself: literal.qself.clone(), path: literal.path.clone() };
        let name = self.variant_name(path.qself.as_ref(), &path.path);
        let is_in_let = self.is_in_let;
        let mut fields = Vec::new();
        for field in &mut literal.fields {
            self.is_in_let = is_in_let;
            fields.push((member(&field.member), self.expr(&mut field.expr)));
            // A shorthand field whose value has been wrapped needs its name.
            if !matches!(field.expr, Expr::Path(_)) {
                field.colon_token.get_or_insert_default();
            }
        }
        let base = literal.rest.as_mut().map(|base| self.boxed(base));
        self.is_in_let = is_in_let;
        match DslType::from_name(&name.name).filter(|ty| ty.has_literal() && name.form != PathForm::Variant) {
            Some(ty) => {
                let ident = Ident::new(ty.name(), spans.0);
                *expr = syn::parse_quote_spanned!(spans.0=> __tt::Pair(__tt::any::<__tt::dsl::#ident>(), #expr).same_type());
                ExprKind::Struct { ty: Built::Dsl(ty), name, fields, base }
            }
            None => self.construct(expr, &path, name, fields, base),
        }
    }

    pub(super) fn closure(&mut self, closure: &mut syn::ExprClosure, spans: Spans) -> ExprKind {
        if closure.asyncness.is_some() || closure.constness.is_some() {
            return self.refuse(spans, "this kind of closure", "write a plain closure");
        }
        self.has_own_types = true;
        self.open_closures.push(OpenClosure { outer: self.bindings.len(), captures: Vec::new() });
        let labels = std::mem::take(&mut self.labels);
        let (params, body) = self.scoped(|this| {
            let mut params = Vec::new();
            for input in &mut closure.inputs {
                let ty =
                    if let syn::Pat::Type(typed) = input { this.annotation(&mut typed.ty) } else { Type::Inferred };
                let pattern = this.pattern(input);
                this.note_type(&pattern, &ty, None);
                params.push((pattern, ty));
            }
            (params, this.expr(&mut closure.body))
        });
        self.labels = labels;
        let captures = self.open_closures.pop().expect("it was pushed above").captures;
        let result = self.result_type(&closure.output);
        let is_move = closure.capture.is_some();
        ExprKind::Closure(ClosureId::push(
            &mut self.closures,
            syntax::Closure { params, result, body, is_move, captures },
        ))
    }
}
