//! Patterns.

use syn::punctuated::Punctuated;
use syn::{Pat, Token, parse_quote};
use tt_kernel_ir::syntax::{BindingId, ExprKind, Pattern};

use super::expr::{is_capitalised, member};
use super::{Assumption, Parser, plain};
use crate::Spans;

impl Parser<'_> {
    /// Parses a pattern that may fail to match.
    pub(super) fn refutable(&mut self, pattern: &mut Pat) -> Pattern {
        self.is_refutable = true;
        let pattern = self.pattern(pattern);
        self.is_refutable = false;
        pattern
    }

    /// Parses a pattern, and brings its bindings into scope.
    pub(super) fn pattern(&mut self, pattern: &mut Pat) -> Pattern {
        let spans = Spans::of(pattern);
        match pattern {
            Pat::Wild(_) => Pattern::Wild,
            Pat::Type(syn::PatType { pat: inner, .. }) | Pat::Paren(syn::PatParen { pat: inner, .. }) => {
                self.pattern(inner)
            }
            Pat::Ident(syn::PatIdent { ident, .. }) if is_capitalised(&plain(ident)) => {
                self.path_pattern(&parse_quote!(#ident), spans)
            }
            Pat::Ident(name) => {
                if name.by_ref.is_some() {
                    self.refuse(
                        spans,
                        "`ref` in a pattern",
                        "match on `&value` or `&mut value`, which binds references",
                    );
                }
                let binding = self.binding(name);
                match &mut name.subpat {
                    Some((_, inner)) => Pattern::At(binding, Box::new(self.pattern(inner))),
                    None => Pattern::Bind(binding),
                }
            }
            Pat::Tuple(tuple) => Pattern::Tuple(self.leading(&mut tuple.elems)),
            Pat::Slice(array) => {
                let is_rest = |item: &Pat| matches!(item, Pat::Rest(_));
                let rest = array.elems.iter().position(is_rest);
                let items = array.elems.iter_mut().filter(|item| !is_rest(item));
                Pattern::Array { items: items.map(|item| self.pattern(item)).collect(), rest }
            }
            Pat::Struct(e) => {
                let name = self.variant_name(e.qself.as_ref(), &e.path);
                let fields = e.fields.iter_mut().map(|field| (member(&field.member), self.pattern(&mut field.pat)));
                Pattern::Struct(name, fields.collect())
            }
            Pat::TupleStruct(e) => {
                let name = self.variant_name(e.qself.as_ref(), &e.path);
                let fields = self.leading(&mut e.elems).into_iter().enumerate();
                Pattern::Struct(name, fields.map(|(at, field)| (at.to_string(), field)).collect())
            }
            Pat::Reference(reference) => Pattern::Reference(Box::new(self.pattern(&mut reference.pat))),
            Pat::Lit(literal) => {
                let literal = self.literal(&literal.lit);
                Pattern::Equals(Box::new(self.node(spans, literal)))
            }
            Pat::Path(path) => self.path_pattern(path, spans),
            Pat::Range(range) => {
                let (start, end, inclusive) = self.in_constant(|this| this.range(range));
                Pattern::Range { start, end, inclusive }
            }
            Pat::Or(choices) => self.choices(choices),
            Pat::Rest(_) => {
                self.refuse(spans, "`..` with a name, or before the end of a tuple", "write a `_` for each item");
                Pattern::Wild
            }
            _ => {
                self.refuse(spans, "this kind of pattern", "match on numbers, ranges, tuples, structs and enums");
                Pattern::Wild
            }
        }
    }

    /// The items before a final `..`.
    fn leading(&mut self, items: &mut Punctuated<Pat, Token![,]>) -> Vec<Pattern> {
        let has_rest = matches!(items.last(), Some(Pat::Rest(_)));
        let count = items.len() - usize::from(has_rest);
        items.iter_mut().take(count).map(|item| self.pattern(item)).collect()
    }

    fn path_pattern(&mut self, path: &syn::ExprPath, spans: Spans) -> Pattern {
        if let Some(name) = self.unit_variant(path) {
            return Pattern::Struct(name, Vec::new());
        }
        let constant = self.path(path).unwrap_or(ExprKind::Refused);
        Pattern::Equals(Box::new(self.node(spans, constant)))
    }

    fn binding(&mut self, name: &syn::PatIdent) -> BindingId {
        let text = plain(&name.ident);
        if let Some(known) = self.choice_bindings.iter().find(|binding| self.bindings[**binding].name == text) {
            return *known;
        }
        if self.is_refutable {
            self.assume(Assumption::Binding { name: name.ident.clone() });
        }
        let binding = self.declare(text, name.mutability.is_some(), name.ident.span());
        self.idents.insert(binding, name.ident.clone());
        binding
    }

    /// `a | b`. The later choices bind the variables that the first declares.
    fn choices(&mut self, choices: &mut syn::PatOr) -> Pattern {
        let outer = self.choice_bindings.len();
        let mut parsed = Vec::new();
        for choice in &mut choices.cases {
            let choice = self.pattern(choice);
            if parsed.is_empty() {
                self.choice_bindings.extend(choice.bindings());
            }
            parsed.push(choice);
        }
        self.choice_bindings.truncate(outer);
        Pattern::Or(parsed)
    }
}
