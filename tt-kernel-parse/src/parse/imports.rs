//! What the `use` items in sight say about a path.

use syn::{Ident, Item, UseTree};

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
        let source = certain.find_map(|item| source_of(first, &item.tree, None));
        [&source.unwrap_or_else(|| vec![first.clone()]), rest].concat()
    }
}

/// The path that `tree` imports as `name`. `parent` is the last segment before the tree.
fn source_of(name: &str, tree: &UseTree, parent: Option<&Ident>) -> Option<Vec<String>> {
    let last = |ident: &Ident| if ident == "self" { Vec::new() } else { vec![plain(ident)] };
    match tree {
        UseTree::Path(path) => {
            let mut source = source_of(name, &path.tree, Some(&path.ident))?;
            source.insert(0, plain(&path.ident));
            Some(source)
        }
        UseTree::Group(group) => group.items.iter().find_map(|tree| source_of(name, tree, parent)),
        UseTree::Name(item) => {
            let own = plain(&item.ident);
            let imported = if own == "self" { plain(parent?) } else { own };
            (imported == name).then(|| last(&item.ident))
        }
        UseTree::Rename(item) => (plain(&item.rename) == name).then(|| last(&item.ident)),
        UseTree::Glob(_) => None,
    }
}
