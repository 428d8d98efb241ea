//! What the `use` items in sight say about a path.

use syn::{Item, UseTree};

use super::{Parser, plain};

impl Parser<'_> {
    /// The segments of a path, with the first replaced by the path that it was imported from.
    pub(super) fn behind_imports(&self, names: &[String]) -> Vec<String> {
        let Some((first, rest)) = names.split_first() else { return Vec::new() };
        let blocks = self.items.iter().rev().flatten().filter_map(|item| match item {
            Item::Use(item) => Some(item),
            _ => None,
        });
        let mut certain = blocks
            .chain(&self.module.imports)
            .filter(|item| !item.attrs.iter().any(|attribute| attribute.path().is_ident("cfg")));
        let source = certain.find_map(|item| source_of(first, &item.tree, &[]));
        [&source.unwrap_or_else(|| vec![first.clone()]), rest].concat()
    }
}

/// The path that `tree`, which lies under `prefix`, imports as `name`.
fn source_of(name: &str, tree: &UseTree, prefix: &[String]) -> Option<Vec<String>> {
    let below = |ident| if ident == "self" { prefix.to_vec() } else { [prefix, &[plain(ident)]].concat() };
    match tree {
        UseTree::Path(path) => source_of(name, &path.tree, &[prefix, &[plain(&path.ident)]].concat()),
        UseTree::Group(group) => group.items.iter().find_map(|tree| source_of(name, tree, prefix)),
        UseTree::Name(last) => Some(below(&last.ident)).filter(|path| path.last().is_some_and(|last| last == name)),
        UseTree::Rename(last) => (plain(&last.rename) == name).then(|| below(&last.ident)),
        UseTree::Glob(_) => None,
    }
}
