//! An error at the user's tokens.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use tt_kernel_ir::syntax::SiteId;
use tt_kernel_ir::{Code, Diagnostic};

use crate::{ParsedFunction, Witness};

/// The label of the line at fault, where that is in a helper whose tokens the macro does not have.
const IN_HELPER: &str = "at this line of the helper";

/// The first and the last token of something. Stable Rust cannot join two spans, but an error can stretch over both.
#[derive(Clone, Copy, Debug)]
pub struct Spans(pub Span, pub Span);

impl Spans {
    /// The extent of `tokens`.
    pub fn of(tokens: &dyn ToTokens) -> Self {
        let mut spans = tokens.to_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        Self(first, spans.last().unwrap_or(first))
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        Self(span, span)
    }
}

/// A compile-time error.
#[derive(Clone, Debug)]
pub struct Error {
    /// What is wrong. Its first label, if it has any, is the place that `spans` marks.
    pub diagnostic: Diagnostic,
    /// Where rustc shows it.
    pub spans: Spans,
    /// The function whose body gets the error. That keeps the borrow checker from adding noise about the same mistake.
    pub function: Option<FunctionId>,
    /// The launch that shows the mistake, if it was found by running the kernels.
    pub witness: Option<Witness>,
}

impl Error {
    /// An error with its fix.
    pub fn new(code: Code, spans: impl Into<Spans>, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self {
            diagnostic: Diagnostic::new(code, message).help(help),
            spans: spans.into(),
            function: None,
            witness: None,
        }
    }

    pub(crate) fn declaration(tokens: &dyn ToTokens, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(Code::Declaration, Spans::of(tokens), message, help)
    }

    pub(crate) fn lies_elsewhere(&self) -> bool {
        self.diagnostic.labels.iter().any(|label| label.message == IN_HELPER)
    }

    /// The text that rustc prints above the source line.
    pub fn text(&self) -> String {
        let Diagnostic { code, message, labels, notes, help, .. } = &self.diagnostic;
        let others = labels
            .iter()
            .skip(1)
            .map(|label| format!("{}: `{}` at {}", label.message, label.location.text.trim(), label.location));
        let lines = [format!("[{code}] {message}")].into_iter().chain(notes.iter().cloned()).chain(others);
        lines.chain(help.iter().map(|help| format!("help: {help}"))).collect::<Vec<_>>().join("\n")
    }
}

impl ParsedFunction {
    /// An error at `site` of this function, whose id is `id`.
    pub(crate) fn error(&self, id: FunctionId, site: SiteId, mut diagnostic: Diagnostic) -> Error {
        let here = self.syntax.location(site);
        // The mistake lies in a helper from elsewhere, and `site` is its call.
        if diagnostic.labels.first().is_some_and(|first| first.location != here) {
            diagnostic.labels[0].message = IN_HELPER.into();
            diagnostic.labels.retain(|label| label.location != here || label.message != "in this call");
            diagnostic = diagnostic.label(&here, "");
            diagnostic.labels.rotate_right(1);
        }
        Error { diagnostic, spans: self.spans[site], function: Some(id), witness: None }
    }
}

impl ToTokens for Error {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (Spans(first, last), text) = (self.spans, self.text());
        tokens.extend(quote_spanned!(first=> ::core::compile_error!));
        tokens.extend(quote_spanned!(last=> { #text }));
    }
}

/// An index into [`Unit::functions`](crate::Unit::functions).
pub type FunctionId = usize;
