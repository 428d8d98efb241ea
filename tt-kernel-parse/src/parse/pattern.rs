//! Patterns.

use syn::{Pat, parse_quote};
use tt_kernel_ir::syntax::{ExprKind, Pattern};

use super::expr::{is_constant_name, member};
use super::{Assumption, Parser, plain};
use crate::Spans;

impl Parser {
    /// Parses a pattern, and brings its bindings into scope.
    pub(super) fn pattern(&mut self, pattern: &mut Pat) -> Pattern {
        let spans = Spans::of(pattern);
        let equals = |this: &mut Self, kind: Option<ExprKind>| {
            Pattern::Equals(Box::new(this.node(spans, kind.unwrap_or(ExprKind::Refused))))
        };
        match pattern {
            Pat::Wild(_) => Pattern::Wild,
            Pat::Type(syn::PatType { pat: inner, .. }) | Pat::Paren(syn::PatParen { pat: inner, .. }) => {
                self.pattern(inner)
            }
            Pat::Ident(syn::PatIdent { ident, .. }) if is_constant_name(&plain(ident)) => {
                let constant = self.path(&parse_quote!(#ident));
                equals(self, constant)
            }
            Pat::Ident(name) => {
                if name.by_ref.is_some() || name.subpat.is_some() {
                    self.refuse(spans, "`ref` or `@` in a pattern", "bind the value by name, and test it in a guard");
                }
                if self.in_arm {
                    self.assume(Assumption::Binding { name: name.ident.clone() });
                }
                let binding = self.declare(plain(&name.ident), name.mutability.is_some(), name.ident.span());
                self.idents.insert(binding, name.ident.clone());
                Pattern::Bind(binding)
            }
            Pat::Tuple(tuple) => Pattern::Tuple(tuple.elems.iter_mut().map(|item| self.pattern(item)).collect()),
            Pat::Slice(array) => Pattern::Array(array.elems.iter_mut().map(|item| self.pattern(item)).collect()),
            Pat::Struct(e) => Pattern::Struct(
                e.fields.iter_mut().map(|field| (member(&field.member), self.pattern(&mut field.pat))).collect(),
            ),
            Pat::Reference(reference) => Pattern::Reference(Box::new(self.pattern(&mut reference.pat))),
            Pat::Lit(literal) => {
                let literal = self.literal(&literal.lit);
                equals(self, Some(literal))
            }
            Pat::Path(path) => {
                let constant = self.path(path);
                equals(self, constant)
            }
            Pat::Range(range) => {
                let (start, end, inclusive) = self.range(range);
                Pattern::Range { start, end, inclusive }
            }
            Pat::Or(choices) => {
                let bindings = self.bindings.len();
                let choices = choices.cases.iter_mut().map(|choice| self.pattern(choice)).collect();
                if self.bindings.len() > bindings {
                    self.refuse(spans, "bindings inside a `|` pattern", "write an arm for each choice");
                }
                Pattern::Or(choices)
            }
            Pat::Rest(_) => {
                self.refuse(spans, "`..` in a tuple or array pattern", "write a `_` for each item");
                Pattern::Wild
            }
            Pat::TupleStruct(e) => {
                self.refuse(spans, "enums or tuple structs", "match on integers, and group values in tuples");
                e.elems.iter_mut().for_each(|item| _ = self.pattern(item));
                Pattern::Wild
            }
            _ => {
                self.refuse(spans, "this kind of pattern", "match on integers, ranges of them, and tuples");
                Pattern::Wild
            }
        }
    }
}
