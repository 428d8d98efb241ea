//! Finds the module that a file, or a place in it, belongs to.

use std::path::Path;
use std::rc::Rc;

use super::files::{self, File, is_same_file};
use super::{Declared, ItemKind, Module, ModuleId, Position, Tree, items, tokens};

impl Tree {
    /// The items of the user's crate that have this attribute of ours, and stand in `file`.
    pub(crate) fn marked_in(&self, file: &Path, mark: &str) -> Vec<Declared> {
        let mut found = Vec::new();
        let mut pending = self.modules_of_file(file);
        while let Some(module) = pending.pop() {
            let outer = self.module(module);
            for item in &outer.items {
                if item.attributes.mark.as_deref() == Some(mark) {
                    found.push(Declared { module, item: Rc::clone(item), owner: None });
                } else if item.kind == ItemKind::Module && item.body.is_some() {
                    pending.extend(self.child(module, item));
                } else if item.kind == ItemKind::Function {
                    pending.push(self.add(self.new_block(module, &outer.file, outer.file.members(item).to_vec())));
                }
            }
        }
        found.sort_by_key(|declared| declared.item.range.start);
        found
    }

    /// The outermost modules of the user's crate that are `file`. There are several if `#[path]`s name it again.
    fn modules_of_file(&self, file: &Path) -> Vec<ModuleId> {
        let is_file = |module: &ModuleId| is_same_file(&self.module(*module).file.path, file);
        let is_outermost = |module: &ModuleId| !self.module(*module).parent.as_ref().is_some_and(is_file);
        // Most files are named after their modules, and then the rest of the crate need not be read.
        let mut pending = vec![Self::ROOT];
        while let Some(module) = pending.pop() {
            if is_file(&module) {
                return vec![module];
            }
            for item in self.module(module).items.iter().filter(|item| item.kind == ItemKind::Module) {
                if item.attributes.path.is_none() && file.with_extension("").iter().any(|part| *part == *item.name) {
                    pending.extend(self.child(module, item));
                }
            }
        }
        self.with_children(Self::ROOT).into_iter().filter(is_file).filter(is_outermost).collect()
    }

    /// A file whose place in the crate is not known, such as one that `include!` reads. Its module may have more items.
    fn detached(&self, path: &Path) -> Option<ModuleId> {
        let file = File::read(path, &self.package.overlay)?;
        let file = File::new(path.into(), format!("{}\n{}", file.text, files::UNREAD));
        Some(self.add(Module {
            name: String::new(),
            parent: None,
            root: Some(Self::ROOT),
            dependency: None,
            items: file.items.clone(),
            file,
            // No file lies under a file, so none is taken for one of its modules.
            folders: [path.into(), path.into()],
            is_block: false,
            is_program: false,
        }))
    }

    /// The item at `position`. There is none if a macro wrote it, since that can put it anywhere.
    pub(super) fn locate(&self, position: &Position) -> Option<Declared> {
        let mut module = match self.modules_of_file(&position.file)[..] {
            [only] => only,
            _ => self.detached(&position.file)?,
        };
        let file = Rc::clone(&self.module(module).file);
        let offset = file.offset(position.start.line, position.start.column)?;
        let mut range = 0..file.text.len();
        let mut items = file.items.clone();
        loop {
            let around = items.iter().find(|item| item.range.contains(&offset)).cloned();
            match &around {
                Some(item) if matches!(item.kind, ItemKind::MacroCall | ItemKind::MacroRules) => return None,
                Some(item) if item.name_start == offset => {
                    return Some(Declared { module, item: Rc::clone(item), owner: None });
                }
                _ => {}
            }
            let is_around = |token: &tokens::Token<'_>| token.is_group() && token.inside().contains(&offset);
            range = tokens::tokens(&file.text, range).into_iter().find(is_around)?.inside();
            items = match around.filter(|item| item.body.as_ref() == Some(&range)) {
                Some(item) if item.kind == ItemKind::Module => {
                    module = self.child(module, &item)?;
                    self.module(module).items.clone()
                }
                // The functions of these are not in scope by their names.
                Some(item) if matches!(item.kind, ItemKind::Impl | ItemKind::Trait) => file.members(&item).to_vec(),
                _ => {
                    module = self.add(self.new_block(module, &file, items::items(&file.text, range.clone())));
                    self.module(module).items.clone()
                }
            };
        }
    }
}
