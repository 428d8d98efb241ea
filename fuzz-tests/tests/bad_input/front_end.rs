//! Does with a text what the macros would.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Item, Meta};
use tt_kernel_ir::ir::Role;
use tt_kernel_parse::{Error, Surroundings, Unit, check, check_nesting};

const MARKS: [&str; 5] = ["program", "reader", "compute", "writer", "device"];

/// Removes the first attribute that is a macro of ours, and returns its name and options.
fn take_mark(attributes: &mut Vec<Attribute>) -> Option<(&'static str, TokenStream)> {
    let (at, mark) = attributes.iter().enumerate().find_map(|(at, attribute)| Some((at, mark(attribute)?)))?;
    Some((mark, if let Meta::List(list) = attributes.remove(at).meta { list.tokens } else { TokenStream::new() }))
}

pub fn mark(attribute: &Attribute) -> Option<&'static str> {
    MARKS.into_iter().find(|mark| attribute.path().segments.last().is_some_and(|last| last.ident == mark))
}

fn unit(item: Item, text: &str) -> Option<Unit> {
    match item {
        Item::Mod(mut module) if module.content.is_some() => {
            let (_, options) = take_mark(&mut module.attrs)?;
            Some(Unit::program(
                options,
                &mut module,
                Surroundings { text: Some(("fuzz.rs", text)), ..Surroundings::default() },
            ))
        }
        Item::Fn(mut function) => Some(match take_mark(&mut function.attrs)? {
            ("reader", options) => Unit::kernel(Role::Reader, options, function),
            ("compute", options) => Unit::kernel(Role::Compute, options, function),
            ("writer", options) => Unit::kernel(Role::Writer, options, function),
            (_, options) => Unit::device(&options, Item::Fn(function)),
        }),
        mut other => {
            let (Item::Struct(syn::ItemStruct { attrs, .. })
            | Item::Enum(syn::ItemEnum { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
            | Item::Trait(syn::ItemTrait { attrs, .. })) = &mut other
            else {
                return None;
            };
            let (_, options) = take_mark(attrs)?;
            Some(Unit::device(&options, other))
        }
    }
}

/// Checks and expands the items of `text`, and returns their errors. `None` if rustc would not get as far.
pub fn expand(text: &str) -> Option<Vec<Error>> {
    let tokens = text.parse().ok()?;
    if let Err(error) = check_nesting(&tokens) {
        return Some(vec![*error]);
    }
    let mut errors = Vec::new();
    for mut unit in syn::parse2::<syn::File>(tokens).ok()?.items.into_iter().filter_map(|item| unit(item, text)) {
        check(&mut unit);
        assert!(!crate::program::expand(&unit, &quote!(::tt_kernel::__private)).is_empty());
        errors.append(&mut unit.errors);
    }
    Some(errors)
}
