//! Refuses tokens that would overflow the stack of a recursive parser, before any sees them.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use tt_kernel_ir::Code;

use crate::Error;

/// The most tokens that may lead up to one token, within its statement and those around it.
const MAX_WEIGHT: usize = 800;
/// Entering a bracket, or a type inside a type, takes as much stack as this many operators.
const GROUP_WEIGHT: usize = 8;

/// Checks that `tokens` can be parsed within the stack that rustc gives a macro.
pub fn check_nesting(tokens: &TokenStream) -> Result<(), Box<Error>> {
    let mut pending = vec![(tokens.clone(), 0)];
    while let Some((tokens, outer)) = pending.pop() {
        let (mut run, mut angles, mut after_block) = (0, 0_usize, false);
        for token in tokens {
            match &token {
                TokenTree::Punct(punct) => match punct.as_char() {
                    ';' | '#' => (run, angles) = (0, 0),
                    ',' => run = 0,
                    '<' if punct.spacing() == Spacing::Alone => angles += 1,
                    '>' if angles > 0 => angles -= 1,
                    '&' | '*' | '>' => run += GROUP_WEIGHT / 2,
                    _ => {}
                },
                TokenTree::Group(group) => pending.push((group.stream(), outer + run + (angles + 1) * GROUP_WEIGHT)),
                TokenTree::Ident(word) if word == "else" || word == "as" => angles = 0,
                // What follows a block starts a statement, an item or an arm.
                _ if after_block => (run, angles) = (0, 0),
                _ => {}
            }
            after_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
            run += 1;
            if outer + run + angles * GROUP_WEIGHT > MAX_WEIGHT {
                let (message, help) =
                    ("this is too long or too deeply nested for a kernel", "name some parts with `let`");
                return Err(Box::new(Error::new(Code::NotInSubset, token.span(), message, help)));
            }
        }
    }
    Ok(())
}
