//! The options in the attributes.

use proc_macro2::{Ident, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, Meta, Token, parenthesized};
use tt_kernel_ir::Code;

use super::Unit;
use crate::Error;

#[derive(Default)]
pub(super) struct ProgramOptions {
    pub(super) buffers: Vec<BufferOptions>,
    /// Arguments that only formulas use.
    pub(super) arguments: Vec<syn::PatType>,
    pub(super) requires: Vec<Expr>,
    /// The conditions that, with `requires`, say which launches are meant.
    pub(super) tensors: Option<Vec<Expr>>,
    /// The attribute did not parse, so what it lacks is no further error.
    pub(super) malformed: bool,
}

pub(super) struct BufferOptions {
    pub(super) ident: Ident,
    pub(super) depth: Expr,
    pub(super) width: Option<Expr>,
    pub(super) slack: Option<Expr>,
    pub(super) shares: Option<Ident>,
}

/// Removes the attributes called `name`, and returns what each has in its parentheses.
pub(crate) fn take_attributes(attributes: &mut Vec<syn::Attribute>, name: &str) -> Vec<TokenStream> {
    let taken =
        attributes.extract_if(.., |attribute| attribute.path().segments.last().is_some_and(|last| last.ident == name));
    taken
        .map(|attribute| if let Meta::List(list) = attribute.meta { list.tokens } else { TokenStream::new() })
        .collect()
}

pub(super) fn has_attribute(attributes: &[syn::Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().segments.last().is_some_and(|last| last.ident == name))
}

impl Unit {
    /// Reports an attribute that does not parse.
    fn parsed<T>(&mut self, result: syn::Result<T>, help: &str) -> Option<T> {
        result
            .map_err(|error| self.errors.push(Error::new(Code::Declaration, error.span(), error.to_string(), help)))
            .ok()
    }

    pub(super) fn take_requires(&mut self, attributes: &mut Vec<syn::Attribute>) -> Vec<Expr> {
        let parse = |tokens: TokenStream| {
            // An error at the end of the tokens has no place of its own.
            let conditions = Punctuated::<Expr, Token![,]>::parse_separated_nonempty
                .parse2(tokens.clone())
                .map_err(|error| syn::Error::new_spanned(tokens, error));
            self.parsed(conditions, "write conditions on the arguments, as in `#[requires(tiles % block == 0)]`")
        };
        take_attributes(attributes, "requires").into_iter().filter_map(parse).flatten().collect()
    }

    /// The `when` and the `allow` of a kernel.
    pub(super) fn kernel_options(&mut self, attribute: TokenStream) -> (Option<Expr>, Vec<Code>) {
        let (mut when, mut allowed) = (None, Vec::new());
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("allow") {
                return parse_allow(&option, &mut allowed);
            } else if !option.path.is_ident("when") || when.is_some() {
                return Err(option.error("a kernel's options are one `when`, and `allow`"));
            }
            when = Some(option.value()?.parse()?);
            Ok(())
        });
        self.parsed(parser.parse2(attribute), "write it like `#[reader(when = core.x == 0, allow(TT0301))]`");
        (when, allowed)
    }

    pub(super) fn program_options(&mut self, attribute: TokenStream) -> ProgramOptions {
        let (mut options, limits, allowed) = (ProgramOptions::default(), &mut self.limits, &mut self.allowed);
        let demands_proof = &mut self.demands_proof;
        let parser = syn::meta::parser(|option| {
            match option.path.require_ident()?.to_string().as_str() {
                "buffers" => option
                    .parse_nested_meta(|buffer| parse_buffer(&buffer).map(|buffer| options.buffers.push(buffer)))?,
                "args" => {
                    let list;
                    parenthesized!(list in option.input);
                    options.arguments.extend(Punctuated::<syn::PatType, Token![,]>::parse_terminated(&list)?);
                }
                "board" => {
                    let name: syn::LitStr = option.value()?.parse()?;
                    *limits =
                        limits.on_board(&name.value()).map_err(|problem| syn::Error::new(name.span(), problem))?;
                }
                "grid" => {
                    let (width, height) = parse_grid(&option)?;
                    *limits = limits.on_grid(width, height).map_err(|problem| option.error(problem))?;
                }
                "allow" => parse_allow(&option, allowed)?,
                "prove" => *demands_proof = true,
                "tensors" => {
                    let list;
                    parenthesized!(list in option.input);
                    options
                        .tensors
                        .get_or_insert_default()
                        .extend(Punctuated::<Expr, Token![,]>::parse_terminated(&list)?);
                }
                _ => {
                    return Err(option.error(
                        "a program's options are `buffers`, `tensors`, `args`, `board`, `grid`, `allow` and `prove`",
                    ));
                }
            }
            Ok(())
        });
        let result = parser.parse2(attribute);
        let help = "write it like `#[program(buffers(a = 2, rows(depth = 32, width = n)), args(n: u32), board = \"n150\", grid = (8, 8))]`";
        options.malformed = self.parsed(result, help).is_none();
        options
    }
}

fn parse_buffer(buffer: &ParseNestedMeta<'_>) -> syn::Result<BufferOptions> {
    let ident = buffer.path.require_ident()?.clone();
    let (mut depth, mut width, mut slack, mut shares) = (None, None, None, None);
    if buffer.input.peek(Token![=]) {
        depth = Some(buffer.value()?.parse()?);
    } else if buffer.input.peek(syn::token::Paren) {
        buffer.parse_nested_meta(|option| {
            match option.path.require_ident()?.to_string().as_str() {
                "depth" => depth = Some(option.value()?.parse()?),
                "width" => width = Some(option.value()?.parse()?),
                "slack" => slack = Some(option.value()?.parse()?),
                "shares" => shares = Some(option.value()?.parse()?),
                _ => return Err(option.error("a buffer's options are `depth`, `width`, `slack` and `shares`")),
            }
            Ok(())
        })?;
    }
    let depth = depth.ok_or_else(|| syn::Error::new(ident.span(), format!("the buffer `{ident}` has no depth")))?;
    Ok(BufferOptions { ident, depth, width, slack, shares })
}

fn parse_grid(option: &ParseNestedMeta<'_>) -> syn::Result<(u32, u32)> {
    let (value, sides) = (option.value()?, option.error("a grid is a width and a height, both at least 1"));
    let list;
    parenthesized!(list in value);
    let list = Punctuated::<syn::LitInt, Token![,]>::parse_terminated(&list)?;
    match list.iter().map(syn::LitInt::base10_parse).collect::<syn::Result<Vec<u32>>>()?[..] {
        [width, height] => Ok((width, height)),
        _ => Err(sides),
    }
}

fn parse_allow(option: &ParseNestedMeta<'_>, allowed: &mut Vec<Code>) -> syn::Result<()> {
    option.parse_nested_meta(|name| {
        let (first, last) = (Code::ReadInFlight, Code::Unchecked);
        let mut others = [&Code::BETWEEN_CORES[..], &Code::OF_CONTENTS].concat();
        others.sort();
        match Code::ALL.iter().find(|code| name.path.is_ident(&code.to_string())) {
            Some(code) if (first..=last).contains(code) || others.contains(code) => allowed.push(*code),
            _ => {
                let others = others.iter().map(Code::to_string).collect::<Vec<_>>().join(", ");
                return Err(name.error(format!(
                    "`allow` takes the codes that a launch checks again: {first} to {last}, {others}"
                )));
            }
        }
        Ok(())
    })
}
