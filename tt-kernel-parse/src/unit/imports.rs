//! Which imports of a program's module are kernels that it shares.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemMod, UseTree};
use tt_kernel_ir::ir::{End, ParamKind, Role};

use super::{CarriedKernel, ROLES, Surroundings, Unit, take_attributes};
use crate::can_name_a_macro;
use crate::parse::plain;

/// An import that may be a kernel.
pub struct Import {
    /// What the module calls it.
    pub name: Ident,
    /// Its path.
    pub path: syn::Path,
    /// The role that is written above it.
    pub role: Option<Role>,
    is_public: bool,
}

/// Removes `#[reader]`, `#[compute]` and `#[writer]` from imports, and says whether there was any.
pub fn remove_roles(items: &mut [Item]) -> bool {
    let mut found = false;
    for item in items {
        let Item::Use(import) = item else { continue };
        for (role, _) in ROLES {
            found |= !take_attributes(&mut import.attrs, role).is_empty();
        }
    }
    found
}

/// What a module imports under a lower-case name, and neither calls nor uses as a module.
pub fn lower_case_imports(module: &ItemMod) -> Vec<Import> {
    let items = module.content.as_ref().map_or(&[][..], |(_, items)| items);
    let mut found = Vec::new();
    for item in items {
        let Item::Use(import) = item else { continue };
        let is_public = !matches!(import.vis, syn::Visibility::Inherited);
        let is_written = |name| !take_attributes(&mut import.attrs.clone(), name).is_empty();
        let role = ROLES.into_iter().find(|(name, _)| is_written(name)).map(|(_, role)| role);
        if (is_public || role.is_some()) && !import.attrs.iter().any(|attribute| attribute.path().is_ident("cfg")) {
            let root = syn::Path { leading_colon: import.leading_colon, segments: Default::default() };
            collect(&import.tree, &root, &mut |name, path| found.push(Import { name, path, role, is_public }));
        }
    }
    if found.is_empty() {
        return found;
    }
    let code: TokenStream =
        items.iter().filter(|item| !matches!(item, Item::Use(_))).map(Item::to_token_stream).collect();
    found.retain(|import| {
        import.role.is_some()
            || plain(&import.name).starts_with(char::is_lowercase) && !is_called(code.clone(), &import.name)
    });
    found
}

/// The imports that are taken for kernels: those with a role or, if the program lacks a kernel, the public ones.
pub fn shared_imports(options: &TokenStream, module: &ItemMod) -> Vec<Import> {
    let mut imports = lower_case_imports(module);
    let has_roles = imports.iter().any(|import| import.role.is_some());
    let is_incomplete = !has_roles && !imports.is_empty() && lacks_kernel(options, module);
    imports.retain(|import| import.role.is_some() || import.is_public && is_incomplete);
    imports
}

/// The names of the imports that could be kernels with a macro of their name, and are not among `shared`.
pub(super) fn not_shared(module: &ItemMod, shared: &[CarriedKernel]) -> Vec<String> {
    let has_macro =
        |import: &Import| import.path.segments.last().is_some_and(|last| can_name_a_macro(&plain(&last.ident)));
    let is_shared = |import: &Import| shared.iter().any(|kernel| kernel.name == import.name);
    let others = lower_case_imports(module).into_iter().filter(|import| has_macro(import) && !is_shared(import));
    others.map(|import| plain(&import.name)).collect()
}

/// Whether a program has no kernel of its own, or a buffer that its own kernels do not both fill and empty.
fn lacks_kernel(options: &TokenStream, module: &ItemMod) -> bool {
    let unit = Unit::program(options.clone(), &mut module.clone(), Surroundings::default());
    let has_end = |name: &str, is_end: fn(End) -> bool| {
        let mut params = unit.kernels.iter().flat_map(|kernel| kernel.leaves()).filter(|param| param.name == name);
        params.any(|param| matches!(param.kind, ParamKind::Buffer(end, _) if is_end(end) || end == End::Scratch))
    };
    unit.kernels.is_empty()
        || unit
            .buffers
            .iter()
            .any(|buffer| !has_end(&buffer.name, End::produces) || !has_end(&buffer.name, End::consumes))
}

/// Whether `name` stands before `(`, `::` or `!`, and after no `.`.
fn is_called(tokens: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_punct =
        |at: usize, wanted: char| matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.as_char() == wanted);
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(group) => is_called(group.stream(), name),
        TokenTree::Ident(ident) if ident == name && !is_punct(at.wrapping_sub(1), '.') => {
            let has_arguments = matches!(tokens.get(at + 1), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis);
            has_arguments || is_punct(at + 1, ':') && is_punct(at + 2, ':') || is_punct(at + 1, '!') && !is_punct(at + 2, '=')
        }
        _ => false,
    })
}

fn collect(tree: &UseTree, prefix: &syn::Path, found: &mut dyn FnMut(Ident, syn::Path)) {
    let below = |ident: &Ident| {
        let mut path = prefix.clone();
        path.segments.push(ident.clone().into());
        path
    };
    match tree {
        UseTree::Path(path) => collect(&path.tree, &below(&path.ident), found),
        UseTree::Group(group) => group.items.iter().for_each(|tree| collect(tree, prefix, found)),
        UseTree::Name(last) if last.ident != "self" => found(last.ident.clone(), below(&last.ident)),
        UseTree::Rename(last) if last.ident != "self" => found(last.rename.clone(), below(&last.ident)),
        UseTree::Name(_) | UseTree::Rename(_) | UseTree::Glob(_) => {}
    }
}
