//! Says which item a path means, where that is certain.
//!
//! # The algorithm
//!
//! A name in a module has these sources, of which the first hides the second:
//!
//! 1. an item or an import of that name, which a macro may also have written;
//! 2. the globs.
//!
//! Two sources of one rank that differ are an error of rustc's. So one that is certainly there is the answer, whatever
//! else is unknown at its rank. One that has a `#[cfg]` is the answer only if there is no other, at either rank.

use std::collections::HashMap;
use std::rc::Rc;

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::dsl::DslType;

use super::items::{Import, Item, ItemKind, Visibility};
use super::{Declared, ModuleId, Syntax, Tree};

/// One path may take this many lookups. Globs that import each other could otherwise take exponential time.
const MAX_STEPS: u32 = 2000;
/// Imports lead through no more modules, which bounds the stack.
const MAX_DEPTH: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Namespace {
    Types,
    Values,
}

/// What a path means.
#[derive(Clone, PartialEq)]
pub(crate) enum Definition {
    Module(ModuleId),
    Item(Declared),
    /// An enum, and the name of one of its variants.
    Variant(Declared, String),
    /// A type of `tt-kernel`, which the table of the DSL describes.
    Prelude(String),
    /// A path in the standard library, without `std`.
    Standard(Vec<String>),
}

/// Why a path has no definition.
#[derive(Clone, PartialEq)]
pub(crate) enum Miss {
    /// The source has no such name.
    Absent,
    /// It may have one. Paths with the same text here mean the same item.
    Unknown(String),
}

/// A definition, and whether a `#[cfg]` may remove it or the way to it.
type Found = Result<(Definition, bool), Miss>;

#[derive(Default)]
pub(super) struct Lookups {
    /// The answers for whole paths.
    known: HashMap<(ModuleId, Vec<String>, Namespace), Result<Definition, Miss>>,
    /// The lookups in progress. One that comes back to itself finds nothing.
    open: Vec<(ModuleId, String, Namespace)>,
}

impl Tree {
    /// What `path` means in `scope`. Its first segment is empty after a leading `::`.
    pub(crate) fn resolve(&self, scope: ModuleId, path: &[String], namespace: Namespace) -> Result<Definition, Miss> {
        let key = (scope, path.to_vec(), namespace);
        if let Some(known) = self.lookups.borrow().known.get(&key) {
            return known.clone();
        }
        self.steps.set(0);
        let found = self.path(scope, path, namespace).map(|(definition, _)| definition);
        self.lookups.borrow_mut().known.insert(key, found.clone());
        found
    }

    fn unknown(&self, module: ModuleId, name: &str) -> Miss {
        Miss::Unknown(format!("{module}::{name}"))
    }

    /// The innermost module that is no block.
    fn named_module(&self, scope: ModuleId) -> Option<ModuleId> {
        self.outwards(scope).find(|module| !self.module(*module).is_block)
    }

    fn path(&self, scope: ModuleId, path: &[String], namespace: Namespace) -> Found {
        let Some((last, prefix)) = path.split_last() else { return Err(Miss::Absent) };
        let module = |module: Option<ModuleId>| {
            Ok((Definition::Module(module.ok_or_else(|| self.unknown(scope, last))?), false))
        };
        let above = |module| self.named_module(self.module(module).parent?);
        match (prefix, last.as_str()) {
            ([], "crate") => return module(Some(self.root(scope))),
            ([], "self") => return module(self.named_module(scope)),
            ([], "super") => return module(self.named_module(scope).and_then(above)),
            ([], _) => return self.in_scope(scope, last, namespace),
            ([first], "self") if first.is_empty() => return module(Some(self.root(scope))),
            ([first], _) if first.is_empty() => {
                return self.crate_named(scope, last).ok_or_else(|| self.unknown(scope, &format!("::{last}")));
            }
            _ => {}
        }
        let (outer, is_conditional) = self.path(scope, prefix, Namespace::Types).map_err(|miss| match miss {
            Miss::Unknown(outer) => Miss::Unknown(format!("{outer}::{last}")),
            // It may be a crate whose source was not found.
            Miss::Absent => self.unknown(self.root(scope), &format!("::{}", path.join("::"))),
        })?;
        let (definition, is_inner_conditional) = match outer {
            Definition::Module(outer) if last == "super" => module(above(outer))?,
            _ => self.member(&outer, last, namespace, &[])?,
        };
        Ok((definition, is_conditional || is_inner_conditional))
    }

    /// The name `name` of a module or an enum. It must be visible to all of `importers`.
    fn member(&self, outer: &Definition, name: &str, namespace: Namespace, importers: &[ModuleId]) -> Found {
        match outer {
            Definition::Module(module) if self.is_type_of_prelude(*module, name) => match namespace {
                Namespace::Types => Ok((Definition::Prelude(name.into()), false)),
                Namespace::Values => Err(Miss::Absent),
            },
            Definition::Module(module) => self.in_module(*module, name, namespace, importers),
            Definition::Standard(path) if importers.is_empty() => {
                Ok((Definition::Standard([&path[..], &[name.into()]].concat()), false))
            }
            Definition::Standard(path) => Err(Miss::Unknown(format!("std::{}::{name}", path.join("::")))),
            Definition::Item(declared) => match self.syntax(declared) {
                Some(Syntax::Type(_, ty)) if ty.variants.iter().any(|variant| ty.is_enum && variant.name == name) => {
                    Ok((Definition::Variant(declared.clone(), name.into()), false))
                }
                Some(Syntax::Type(..)) => Err(Miss::Absent),
                _ => Err(self.unknown(declared.module, &format!("{}::{name}", declared.item.name))),
            },
            Definition::Prelude(ty) if ty == "Direction" && !importers.is_empty() => {
                Err(Miss::Unknown(format!("{ty}::{name}")))
            }
            Definition::Variant(..) | Definition::Prelude(_) => Err(Miss::Absent),
        }
    }

    /// Whether `name` is one of the DSL's types, and `module` is a module of `tt-kernel` that has it.
    fn is_type_of_prelude(&self, module: ModuleId, name: &str) -> bool {
        let has_it = |item: &Rc<Item>| item.name == name || imports_of(item).iter().any(|import| import.binds(name));
        self.is_in_tt_kernel(module)
            && name.starts_with(char::is_uppercase)
            && (DslType::from_name(name).is_some()
                || DataFormat::from_name(name).is_some()
                || matches!(name, "Any" | "Acc16" | "Acc32" | "HalfSync" | "FullSync"))
            && self.module(module).items.iter().any(has_it)
    }

    /// What the path of an import means. rustc refuses a name from a glob or a macro that hides a crate there.
    fn imported(&self, scope: ModuleId, path: &[String], namespace: Namespace) -> Found {
        let first = path.first().ok_or(Miss::Absent)?;
        let defines = |item: &Rc<Item>| {
            item.name == *first && item.kind == ItemKind::Module
                || imports_of(item).iter().any(|import| import.binds(first))
        };
        let is_crate = first.starts_with(char::is_lowercase)
            && !matches!(first.as_str(), "crate" | "self" | "super")
            && !self.outwards(scope).any(|module| self.module(module).items.iter().any(defines))
            && self.crate_named(scope, first).is_some();
        self.path(scope, &[&[String::new()][..usize::from(is_crate)], path].concat(), namespace)
    }

    fn crate_named(&self, scope: ModuleId, name: &str) -> Option<(Definition, bool)> {
        if matches!(name, "std" | "core" | "alloc") {
            return Some((Definition::Standard(Vec::new()), false));
        }
        Some((Definition::Module(self.dependency(scope, name)?), false))
    }

    /// A name on its own: that of the blocks around it, of its module, or of a crate.
    fn in_scope(&self, scope: ModuleId, name: &str, namespace: Namespace) -> Found {
        let mut found = Err(self.unknown(scope, name));
        for module in self.outwards(scope) {
            let is_block = self.module(module).is_block;
            found = match self.in_module(module, name, namespace, &[]) {
                Err(Miss::Absent) if is_block => Err(self.unknown(module, name)),
                Ok((_, true)) if is_block => return Err(self.unknown(module, name)),
                Err(_) if is_block => {
                    found = Err(self.unknown(module, name));
                    break;
                }
                other => {
                    found = other;
                    break;
                }
            };
        }
        // rustc refuses a name from a macro or an imported glob that hides a crate.
        let may_be_crate = found.is_err() && namespace == Namespace::Types && !name.starts_with(char::is_uppercase);
        may_be_crate.then(|| self.crate_named(scope, name)).flatten().map_or(found, Ok)
    }

    fn in_module(&self, module: ModuleId, name: &str, namespace: Namespace, importers: &[ModuleId]) -> Found {
        let key = (module, name.to_owned(), namespace);
        self.steps.set(self.steps.get() + 1);
        if self.lookups.borrow().open.contains(&key) {
            return Err(Miss::Absent);
        } else if self.steps.get() > MAX_STEPS || self.lookups.borrow().open.len() > MAX_DEPTH {
            return Err(self.unknown(module, name));
        }
        self.lookups.borrow_mut().open.push(key);
        let found = self.weigh_sources(module, name, namespace, importers);
        self.lookups.borrow_mut().open.pop();
        found
    }

    fn weigh_sources(&self, module: ModuleId, name: &str, namespace: Namespace, importers: &[ModuleId]) -> Found {
        let items = &self.module(module).items;
        let mut possible = Vec::new();
        for item in items {
            for found in self.by_name(module, item, name, namespace) {
                let is_certain = matches!(found, Ok((_, false))) && !item.attributes.is_conditional;
                let found = self.through(module, item, found, importers);
                if is_certain {
                    return found;
                }
                possible.push(found);
            }
        }
        possible.retain(|found| *found != Err(Miss::Absent));
        // An import of an unknown item stands for that item, so that both paths get one symbol.
        if let [only @ Err(_)] = &possible[..]
            && items
                .iter()
                .filter(|item| imports_of(item).iter().any(|import| import.binds(name)))
                .all(|item| !item.attributes.is_conditional)
        {
            return only.clone();
        }
        if items.iter().any(|item| self.may_define(module, item, name)) {
            return Err(self.unknown(module, name));
        }

        let has_named = !possible.is_empty();
        let importers = &[importers, &[module]].concat();
        for item in items {
            for glob in imports_of(item)
                .iter()
                .filter(|import| import.name.is_none() && import.path.first().is_some_and(|first| first != name))
            {
                if self.is_visible(module, item, &importers[..importers.len() - 1]) == Some(false) {
                    continue;
                }
                let found = match self.imported(module, &glob.path, Namespace::Types) {
                    Ok((outer, is_conditional)) => self
                        .member(&outer, name, namespace, importers)
                        .map(|(definition, is_inner_conditional)| (definition, is_conditional || is_inner_conditional)),
                    Err(Miss::Unknown(outer)) => Err(Miss::Unknown(format!("{outer}::{name}"))),
                    Err(Miss::Absent) => Err(self.unknown(module, name)),
                };
                match self.through(module, item, found, &importers[..importers.len() - 1]) {
                    found @ Ok((_, false)) if !has_named => return found,
                    Err(Miss::Absent) => {}
                    found => possible.push(found),
                }
            }
        }
        possible.dedup();
        match &possible[..] {
            [] => Err(Miss::Absent),
            [only] => only.clone(),
            _ => Err(self.unknown(module, name)),
        }
    }

    /// What `item` defines or imports as `name`.
    fn by_name(&self, module: ModuleId, item: &Rc<Item>, name: &str, namespace: Namespace) -> Vec<Found> {
        use ItemKind::*;
        let is_in_namespace = match item.kind {
            Imports(_) => {
                let imports = imports_of(item).iter().filter(|import| import.binds(name));
                return imports.map(|import| self.imported(module, &import.path, namespace)).collect();
            }
            _ if item.name != name => false,
            Struct => namespace == Namespace::Types || item.body.is_none(),
            Module | Alias | Enum | Trait => namespace == Namespace::Types,
            Function | ConstFunction | Constant | Static => namespace == Namespace::Values,
            Impl | MacroRules | MacroCall => false,
        };
        let definition = match item.kind {
            _ if !is_in_namespace => return Vec::new(),
            Module => self.child(module, item).map(Definition::Module),
            _ => Some(Definition::Item(Declared { module, item: item.clone(), owner: None })),
        };
        vec![definition.map(|definition| (definition, false)).ok_or_else(|| self.unknown(module, name))]
    }

    /// What `importers` get of `found`, which `item` brings into `module`.
    fn through(&self, module: ModuleId, item: &Item, found: Found, importers: &[ModuleId]) -> Found {
        let Some(is_visible) = self.is_visible(module, item, importers) else {
            // It may be there or not, as with a `#[cfg]`.
            return found.map(|(definition, _)| (definition, true));
        };
        if !is_visible {
            return Err(Miss::Absent);
        }
        found.map(|(definition, is_conditional)| (definition, is_conditional || item.attributes.is_conditional))
    }

    /// Whether code in `user` can certainly see an item.
    pub(crate) fn can_see(&self, user: ModuleId, declared: &Declared) -> bool {
        self.is_visible(declared.module, &declared.item, &[user]) == Some(true)
    }

    fn is_visible(&self, module: ModuleId, item: &Item, importers: &[ModuleId]) -> Option<bool> {
        let within = match item.visibility {
            _ if importers.is_empty() => return Some(true),
            Visibility::Public => return Some(true),
            Visibility::Restricted => return None,
            Visibility::Crate => {
                return Some(importers.iter().all(|importer| self.root(*importer) == self.root(module)));
            }
            Visibility::Super => self.named_module(self.module(module).parent?)?,
            Visibility::Private => module,
        };
        Some(importers.iter().all(|importer| self.outwards(*importer).any(|outer| outer == within)))
    }
}

pub(super) fn imports_of(item: &Item) -> &[Import] {
    if let ItemKind::Imports(Some(imports)) = &item.kind { imports } else { &[] }
}
