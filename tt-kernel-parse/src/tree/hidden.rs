//! What the list of a module's items does not show: the work of macros, `impl`s in bodies, and built-in names that the
//! crate has given another meaning. Each answer here errs towards "it may be so".

use std::ops::Range;
use std::rc::Rc;

use super::items::{Import, Item, ItemKind};
use super::names::imports_of;
use super::tokens::leaves;
use super::{Declared, Definition, File, Miss, ModuleId, Namespace, Tree};

/// Macros that define no name that their call does not spell.
const PLAIN_MACROS: &str = "assert assert_eq assert_ne cfg compile_error concat dbg debug_assert debug_assert_eq \
    debug_assert_ne dprint env eprint eprintln format format_args matches panic print println stringify thread_local todo \
    unimplemented unreachable vec write writeln";

/// The crates that those come from.
const PLAIN_CRATES: [&str; 4] = ["std", "core", "alloc", "tt_kernel"];

impl Tree {
    /// The modules whose macros and names may reach `scope`. `tt-kernel` gives no name two meanings, and is large.
    fn modules_in_reach(&self, scope: ModuleId) -> Vec<ModuleId> {
        let mut modules: Vec<_> = self.outwards(scope).collect();
        if !self.is_in_tt_kernel(scope) {
            modules.extend(self.with_children(self.root(scope)));
        }
        modules
    }

    /// Every `macro_rules!` called `name` that `#[macro_use]` or `#[macro_export]` could bring to `scope`.
    fn rules_named(&self, scope: ModuleId, name: &str) -> Vec<Declared> {
        let all =
            self.modules_in_reach(scope).into_iter().flat_map(|module| self.items_of(module, &ItemKind::MacroRules));
        all.filter(|rules| rules.item.name == name).collect()
    }

    /// Whether `name` may be a macro of another crate, which cannot be read.
    fn imports_macro(&self, scope: ModuleId, name: &str) -> bool {
        let is_foreign = |import: &Import| {
            let is_renamed = import.path.last().is_some_and(|last| last != name);
            let is_near = |first: &str| PLAIN_CRATES.contains(&first) || matches!(first, "crate" | "self" | "super");
            let first = import.path.iter().find(|segment| !segment.is_empty());
            import.binds(name) && (is_renamed || import.path.len() > 1 && !first.is_some_and(|first| is_near(first)))
        };
        self.outwards(scope)
            .any(|module| self.module(module).items.iter().flat_map(|item| imports_of(item)).any(is_foreign))
    }

    /// Whether `name!` in `scope` is the macro of that name that comes with Rust or with the prelude.
    pub(crate) fn is_plain_macro(&self, scope: ModuleId, name: &str) -> bool {
        PLAIN_MACROS.split(' ').any(|plain| plain == name)
            && (self.is_in_tt_kernel(scope)
                || self.rules_named(scope, name).is_empty() && !self.imports_macro(scope, name))
    }

    /// Whether `item` is or has a macro that could define `name`.
    pub(super) fn may_define(&self, module: ModuleId, item: &Item, name: &str) -> bool {
        let file = &self.module(module).file;
        let is_spelled = || spells(file, item.range.clone(), name);
        match item.kind {
            ItemKind::Imports(None) => return true,
            ItemKind::MacroCall => {}
            _ => return item.attributes.may_be_rewritten && item.name != name && is_spelled(),
        }
        let prefix = file.text[..item.name_start].trim_end().strip_suffix("::");
        if prefix.is_some_and(|prefix| !PLAIN_CRATES.iter().any(|plain| prefix.trim_end().ends_with(plain))) {
            return true;
        } else if self.is_plain_macro(module, &item.name) {
            return item.name == "thread_local" && is_spelled();
        }
        let rules = self.rules_named(module, &item.name);
        let is_in_sight = |rules: &Declared| match self.outwards(module).position(|outer| outer == rules.module) {
            Some(0) => rules.item.range.start < item.range.start,
            distance => distance.is_some(),
        };
        let may_write_it = |rules: &Declared| {
            let file = &self.module(rules.module).file;
            let leaves = leaves(&file.text, rules.item.name_start..rules.item.range.end);
            let calls = leaves.windows(2).filter(|pair| pair[1].text == "!" && pair[0].end() == pair[1].start);
            let mut called = calls.filter_map(|pair| pair[0].word());
            // A glob brings names that nothing spells.
            let has_glob = leaves.windows(2).any(|pair| (pair[0].text, pair[1].text) == (":", "*"));
            has_glob && spells(file, rules.item.range.clone(), "use")
                || spells(file, rules.item.range.clone(), name)
                || called.any(|called| called != item.name && !self.is_plain_macro(module, called))
        };
        !rules.iter().any(is_in_sight)
            || self.imports_macro(module, &item.name)
            || is_spelled()
            || rules.iter().any(may_write_it)
    }

    /// Whether `module` may have an `impl` with the member `name` that is not among its items: one that a macro writes, or
    /// one in the body of a function or of a constant.
    pub(crate) fn may_hide_member(&self, module: ModuleId, name: &str) -> bool {
        self.module(module).items.iter().any(|item| self.item_may_hide_member(module, item, name))
    }

    fn item_may_hide_member(&self, module: ModuleId, item: &Rc<Item>, name: &str) -> bool {
        let file = &self.module(module).file;
        if !file.text[item.range.clone()].contains(name) {
            return false;
        }
        let has_impl = |range: Range<usize>| {
            let has_macro = || spells(file, range.clone(), "macro_rules") && spells(file, range.clone(), name);
            spells(file, range.clone(), "impl") && (declares(file, range.clone(), name) || has_macro())
        };
        match item.kind {
            ItemKind::MacroCall if self.is_plain_macro(module, &item.name) => false,
            ItemKind::MacroRules | ItemKind::MacroCall => spells(file, item.range.clone(), name),
            ItemKind::Function | ItemKind::ConstFunction => item.body.clone().is_some_and(has_impl),
            ItemKind::Constant | ItemKind::Static => has_impl(item.name_start..item.range.end),
            ItemKind::Impl | ItemKind::Trait => {
                file.members(item).iter().any(|member| self.item_may_hide_member(module, member, name))
            }
            _ => false,
        }
    }

    /// Whether a path that the parser has taken for a primitive type, for `Option`'s or for a new variable may mean an item.
    pub(crate) fn may_be_redefined(&self, scope: ModuleId, path: &[String], namespace: Namespace) -> bool {
        let name = path.last().expect("a path has a segment");
        let defines_it = |module: ModuleId| {
            let module = self.module(module);
            module.items.iter().any(|item| match item.kind {
                ItemKind::Constant | ItemKind::Alias | ItemKind::Struct | ItemKind::Enum => item.name == *name,
                ItemKind::MacroRules | ItemKind::MacroCall => declares(&module.file, item.range.clone(), name),
                _ => imports_of(item).iter().any(|import| import.binds(name) && import.path.last() != Some(name)),
            })
        };
        match self.resolve(scope, path, namespace) {
            Ok(Definition::Item(declared)) => {
                !matches!(declared.item.kind, ItemKind::Function | ItemKind::ConstFunction)
            }
            Ok(Definition::Variant(..) | Definition::Prelude(_)) => true,
            Ok(Definition::Standard(path)) => path.last() != Some(name),
            Ok(Definition::Module(_)) | Err(Miss::Absent) => false,
            Err(Miss::Unknown(_)) => self.modules_in_reach(scope).into_iter().any(defines_it),
        }
    }
}

fn spells(file: &File, range: Range<usize>, name: &str) -> bool {
    file.text[range.clone()].contains(name) && leaves(&file.text, range).iter().any(|token| token.word() == Some(name))
}

/// Whether `range` has a constant, a function or a type called `name`, at any depth.
fn declares(file: &File, range: Range<usize>, name: &str) -> bool {
    file.text[range.clone()].contains(name)
        && leaves(&file.text, range)
            .windows(2)
            .any(|pair| matches!(pair[0].text, "const" | "fn" | "type") && pair[1].word() == Some(name))
}
