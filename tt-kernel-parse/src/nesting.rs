//! Refuses tokens that would overflow the stack of a recursive parser, before any sees them.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use tt_kernel_ir::Code;

use crate::Error;
use crate::parse::is_keyword;

/// The most tokens that may lead up to one token, within its statement and those around it.
const MAX_WEIGHT: usize = 800;
/// Entering a bracket, or a type inside a type, takes as much stack as this many operators.
const GROUP_WEIGHT: usize = 8;

/// Checks that `tokens` can be parsed within the stack that rustc gives a macro.
pub fn check_nesting(tokens: &TokenStream) -> Result<(), Box<Error>> {
    let mut pending = vec![(tokens.clone(), 0)];
    while let Some((tokens, outer)) = pending.pop() {
        let (tokens, mut run): (Vec<_>, _) = (tokens.into_iter().collect(), Run::default());
        let mut rest = &tokens[..];
        while let [token, ..] = rest {
            let (taken, after) = rest.split_at(run.step(rest));
            let weight = outer + run.weight();
            if weight > MAX_WEIGHT {
                let (message, help) =
                    ("this is too long or too deeply nested for a kernel", "name some parts with `let`");
                return Err(Box::new(Error::new(Code::NotInSubset, token.span(), message, help)));
            } else if let Some(TokenTree::Group(group)) = taken.last() {
                pending.push((group.stream(), weight + GROUP_WEIGHT - 1));
            }
            rest = after;
        }
    }
    Ok(())
}

/// The tokens since the start of a statement, an item, an arm or an element of a list.
#[derive(Default)]
struct Run {
    tokens: usize,
    /// Each `<` that may have opened generic arguments.
    angles: usize,
    /// Between the bars of a closure. Neither there nor between angles does a comma start anything afresh.
    in_parameters: bool,
    previous: Previous,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Previous {
    /// An operator or a keyword, which an operand follows.
    #[default]
    Prefix,
    Name,
    /// A literal, or something in round or square brackets.
    Operand,
    Block,
}

/// Whether `tokens` start with the operator `text`.
fn starts_with(tokens: &[TokenTree], text: &str) -> bool {
    text.chars().enumerate().all(|(at, char)| {
        matches!(tokens.get(at), Some(TokenTree::Punct(punct))
            if punct.as_char() == char && (at + 1 == text.len() || punct.spacing() == Spacing::Joint))
    })
}

impl Run {
    fn weight(&self) -> usize {
        self.tokens + self.angles * GROUP_WEIGHT
    }

    /// Weighs the first of `rest`, and returns how many tokens belong with it.
    fn step(&mut self, rest: &[TokenTree]) -> usize {
        let is_word =
            |words: &[&str]| matches!(&rest[0], TokenTree::Ident(name) if words.iter().any(|word| name == word));
        let starts_afresh = match &rest[0] {
            TokenTree::Punct(punct) if punct.as_char() == ',' => self.angles == 0 && !self.in_parameters,
            TokenTree::Punct(punct) if punct.as_char() == ';' || starts_with(rest, "=>") => true,
            TokenTree::Punct(punct) => self.previous == Previous::Block && matches!(punct.as_char(), '#' | '\''),
            TokenTree::Group(_) => false,
            _ => self.previous == Previous::Block && !is_word(&["else", "as", "in"]),
        };
        if starts_afresh {
            *self = Self::default();
        } else if is_word(&["else"]) {
            self.angles = 0;
        }
        // Attributes, and so the lines of a doc comment, are parsed one after another.
        if let (true, Some(at)) = (starts_with(rest, "#"), rest.iter().take(3).position(is_group)) {
            self.previous = Previous::Prefix;
            return at + 1;
        }
        self.tokens += 1;
        let previous = std::mem::take(&mut self.previous);
        self.previous = match &rest[0] {
            TokenTree::Punct(_) => return self.operator(rest, previous),
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Previous::Block,
            TokenTree::Ident(name) if is_keyword(name) => Previous::Prefix,
            TokenTree::Ident(_) => Previous::Name,
            _ => Previous::Operand,
        };
        1
    }

    fn operator(&mut self, rest: &[TokenTree], previous: Previous) -> usize {
        let is = |text| starts_with(rest, text);
        let is_shift =
            is("<<") && (previous == Previous::Operand || matches!(rest.get(2), Some(TokenTree::Literal(_))));
        if is_shift || is("<=") || is("=>") || is("||") && !self.in_parameters {
            self.tokens += 1;
            return 2;
        } else if is("->") {
            self.tokens += GROUP_WEIGHT / 2;
            return 2;
        } else if is("'") && matches!(rest.get(1), Some(TokenTree::Ident(_))) {
            return 2;
        } else if is("|") {
            self.in_parameters = !self.in_parameters && previous == Previous::Prefix;
        } else if is("<") && previous != Previous::Operand {
            self.angles += 1;
        } else if is(">") && self.angles > 0 {
            self.angles -= 1;
        } else if is("&") || is("*") || is(">") {
            self.tokens += GROUP_WEIGHT / 2;
        }
        1
    }
}

fn is_group(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(_))
}
