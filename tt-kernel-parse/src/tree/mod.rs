//! The modules of the user's crate and of its dependencies, read from their source files.
//!
//! | Part | Job |
//! |---|---|
//! | `crates` | finds the root file of a crate |
//! | `files`, `tokens`, `items` | split a file into items |
//! | this file | makes modules of them |
//! | `locate` | finds the module that a macro stands in |
//! | `names` | says which item a path means |
//! | `hidden` | says what a macro, a function's body or an unusual name may do to that answer |
//! | `syntax` | parses that item |
//!
//! # Invariants
//!
//! - An answer is what rustc will find, if the crate compiles. Where a `#[cfg]` or a macro could make it another, or a file
//!   cannot be read, the answer is "unknown".
//! - Nothing is read before a name leads to it.

mod crates;
mod files;
mod hidden;
mod items;
mod locate;
mod names;
mod syntax;
mod tokens;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::crates::Package;
pub(crate) use self::files::File;
pub(crate) use self::items::{Item, ItemKind};
pub(crate) use self::names::{Definition, Miss, Namespace};
use self::syntax::Located;
pub(crate) use self::syntax::{Body, Generic, Syntax, device_unit, outline, parse};

/// Modules nest no deeper, which ends a cycle of `#[path]`s.
const MAX_MODULE_DEPTH: usize = 32;

tt_kernel_ir::id! {
    /// An index into the modules of a [`Tree`].
    pub(crate) struct ModuleId;
}

/// A module, or a block that has items.
pub(crate) struct Module {
    /// Empty for a block, and for the root of the user's crate.
    name: String,
    parent: Option<ModuleId>,
    /// The root of its crate, which the root itself leaves out.
    root: Option<ModuleId>,
    /// How the crate was found, for the root of a dependency.
    dependency: Option<PathBuf>,
    pub(crate) file: Rc<File>,
    pub(crate) items: Vec<Rc<Item>>,
    /// Where the files of its modules are, and what a `#[path]` starts from.
    folders: [PathBuf; 2],
    is_block: bool,
    is_program: bool,
}

/// An item, and where it stands.
#[derive(Clone)]
pub(crate) struct Declared {
    pub(crate) module: ModuleId,
    pub(crate) item: Rc<Item>,
    /// The `impl` or trait that it is in.
    pub(crate) owner: Option<Rc<Item>>,
}

impl Declared {
    /// Whether it or its `impl` has a `#[cfg]`.
    pub(crate) fn is_conditional(&self) -> bool {
        self.owner.iter().chain([&self.item]).any(|item| item.attributes.is_conditional)
    }
}

impl PartialEq for Declared {
    fn eq(&self, other: &Self) -> bool {
        self.module == other.module && Rc::ptr_eq(&self.item, &other.item)
    }
}

/// The place of the name of a macro's item, or of the keyword of an `impl`.
#[derive(Clone)]
pub struct Position {
    pub(crate) file: PathBuf,
    pub(crate) start: proc_macro2::LineColumn,
}

/// The modules that one macro has looked into.
pub(crate) struct Tree {
    package: Rc<Package>,
    modules: RefCell<Vec<Rc<Module>>>,
    /// The module of each `mod` item and of each block, by the module around it and its address.
    children: RefCell<HashMap<(ModuleId, usize), Option<ModuleId>>>,
    /// The root of each dependency, by its user and its name there.
    dependencies: RefCell<HashMap<(ModuleId, String), Option<ModuleId>>>,
    device_crates: OnceCell<Vec<ModuleId>>,
    /// The macro's own item as the file has it. The macro's tokens take its place.
    replaced: Option<Rc<Item>>,
    lookups: RefCell<names::Lookups>,
    steps: Cell<u32>,
}

impl Tree {
    /// The root of the user's crate.
    const ROOT: ModuleId = ModuleId::new(0);

    /// A tree, and the module or block in it that has the macro's own items, `own`. `program` is the module's name.
    pub(crate) fn new(
        package: Rc<Package>,
        position: Option<&Position>,
        own: Rc<File>,
        program: Option<String>,
    ) -> (Self, ModuleId) {
        let mut tree = Self::empty(package);
        let found = position.and_then(|position| tree.locate(position));
        let parent = found.as_ref().map(|found| found.module);
        let is_program = program.is_some();
        let module = tree.add(Module {
            name: program.unwrap_or_default(),
            parent,
            root: Some(Self::ROOT),
            dependency: None,
            items: own.items.clone(),
            file: own,
            folders: Default::default(),
            is_block: !is_program,
            is_program,
        });
        if let Some(Declared { module: parent, item, .. }) = found {
            tree.children.get_mut().insert((parent, Rc::as_ptr(&item).addr()), is_program.then_some(module));
            tree.replaced = Some(item);
        }
        (tree, module)
    }

    /// A tree with no macro in it.
    pub(crate) fn empty(package: Rc<Package>) -> Self {
        let tree = Self {
            package,
            modules: RefCell::default(),
            children: RefCell::default(),
            dependencies: RefCell::default(),
            device_crates: OnceCell::new(),
            replaced: None,
            lookups: RefCell::default(),
            steps: Cell::new(0),
        };
        let root = tree.package.root.as_ref().and_then(|root| File::read(root, &tree.package.overlay));
        tree.add_root(root.unwrap_or_else(File::unread), "", None);
        tree
    }

    /// A module of which nothing is known.
    pub(crate) fn unread(&self) -> ModuleId {
        self.add_root(File::unread(), "", None)
    }

    /// Whether the items of a module came as tokens, so that its functions have no bodies here.
    pub(crate) fn is_outline(&self, module: ModuleId) -> bool {
        self.module(module).file.path.as_os_str().is_empty()
    }

    pub(crate) fn package(&self) -> &Rc<Package> {
        &self.package
    }

    pub(crate) fn module(&self, id: ModuleId) -> Rc<Module> {
        Rc::clone(&self.modules.borrow()[id])
    }

    fn add(&self, module: Module) -> ModuleId {
        ModuleId::push(&mut self.modules.borrow_mut(), Rc::new(module))
    }

    fn add_root(&self, file: Rc<File>, name: &str, dependency: Option<PathBuf>) -> ModuleId {
        let folder = file.path.with_file_name("");
        self.add(Module {
            name: name.into(),
            parent: None,
            root: None,
            dependency,
            items: file.items.clone(),
            file,
            folders: [folder.clone(), folder],
            is_block: false,
            is_program: false,
        })
    }

    fn root(&self, module: ModuleId) -> ModuleId {
        self.module(module).root.unwrap_or(module)
    }

    pub(crate) fn is_in_users_crate(&self, module: ModuleId) -> bool {
        self.root(module) == Self::ROOT
    }

    /// Whether a module belongs to `tt-kernel`.
    pub(crate) fn is_in_tt_kernel(&self, module: ModuleId) -> bool {
        self.module(self.root(module)).name == "tt_kernel"
    }

    /// The path of a module, for a message.
    pub(crate) fn describe(&self, module: ModuleId) -> String {
        let mut names: Vec<_> = self.outwards(module).map(|outer| self.module(outer).name.clone()).collect();
        names.retain(|name| !name.is_empty());
        names.reverse();
        if names.is_empty() { "the crate".into() } else { names.join("::") }
    }

    /// The innermost module or block around `scope` that can bring a trait into scope.
    pub(crate) fn scope_of_traits(&self, scope: ModuleId) -> ModuleId {
        let is_plain = |item: &Rc<Item>| matches!(item.kind, ItemKind::Constant | ItemKind::Alias);
        let adds_none = |module: &Module| module.is_block && module.items.iter().all(is_plain);
        self.outwards(scope).find(|module| !adds_none(&self.module(*module))).unwrap_or(scope)
    }

    /// A module, and then those around it.
    pub(crate) fn outwards(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(module), |module| self.module(*module).parent)
    }

    /// The root of the crate that `name` means in the crate of `user`.
    fn dependency(&self, user: ModuleId, name: &str) -> Option<ModuleId> {
        let key = (self.root(user), name.to_owned());
        if let Some(known) = self.dependencies.borrow().get(&key) {
            return *known;
        }
        let found = self.package.dependency(self.module(key.0).dependency.as_deref(), name);
        let root = found.and_then(|found| self.open_crate(&found, name));
        self.dependencies.borrow_mut().insert(key, root);
        root
    }

    fn open_crate(&self, dependency: &Path, name: &str) -> Option<ModuleId> {
        let stem = dependency.with_extension("");
        let is_same =
            |module: &Rc<Module>| module.dependency.as_ref().is_some_and(|known| known.with_extension("") == stem);
        if let Some(known) = self.modules.borrow().iter().position(is_same) {
            return Some(ModuleId::new(known));
        }
        let file = File::read(&crates::root_of(dependency)?, &self.package.overlay)?;
        // A manifest can give a dependency another name.
        let own_name = stem.file_name()?.to_str()?.strip_prefix("lib").and_then(|name| name.rsplit_once('-'));
        Some(self.add_root(file, own_name.map_or(name, |(name, _)| name), Some(dependency.into())))
    }

    fn remembered(&self, key: (ModuleId, usize), make: impl FnOnce() -> Option<Module>) -> Option<ModuleId> {
        if let Some(known) = self.children.borrow().get(&key) {
            return *known;
        }
        let child = make().map(|module| self.add(module));
        self.children.borrow_mut().insert(key, child);
        child
    }

    /// The module that the `mod` item `item` declares.
    fn child(&self, parent: ModuleId, item: &Rc<Item>) -> Option<ModuleId> {
        self.remembered((parent, Rc::as_ptr(item).addr()), || {
            let outer = self.module(parent);
            if item.attributes.may_be_rewritten || self.outwards(parent).count() > MAX_MODULE_DEPTH {
                return None;
            }
            let read = |path: &Path| File::read(path, &self.package.overlay);
            let given = item.attributes.path.as_ref().map(|path| outer.folders[1].join(path));
            let folder = outer.folders[0].join(&item.name);
            let (file, items, folders) = if item.body.is_some() {
                let folder = given.unwrap_or(folder);
                (Rc::clone(&outer.file), outer.file.members(item).to_vec(), [folder.clone(), folder])
            } else {
                let file = match &given {
                    Some(path) => read(path)?,
                    None => read(&folder.with_extension("rs")).or_else(|| read(&folder.join("mod.rs")))?,
                };
                let beside = file.path.with_file_name("");
                (Rc::clone(&file), file.items.clone(), [if given.is_some() { beside.clone() } else { folder }, beside])
            };
            Some(Module {
                name: item.name.clone(),
                parent: Some(parent),
                root: Some(self.root(parent)),
                dependency: None,
                file,
                items,
                folders,
                is_block: false,
                is_program: item.attributes.mark.as_deref() == Some("program"),
            })
        })
    }

    fn new_block(&self, parent: ModuleId, file: &Rc<File>, items: Vec<Rc<Item>>) -> Module {
        Module {
            name: String::new(),
            parent: Some(parent),
            root: Some(self.root(parent)),
            dependency: None,
            file: Rc::clone(file),
            items,
            folders: self.module(parent).folders.clone(),
            is_block: true,
            is_program: false,
        }
    }

    /// The innermost of `blocks`, which lie in a function of `module`.
    pub(crate) fn inside(&self, module: ModuleId, blocks: &[Rc<File>]) -> ModuleId {
        let enter = |parent, block: &Rc<File>| {
            let make = || Some(self.new_block(parent, block, block.items.clone()));
            self.remembered((parent, Rc::as_ptr(block).addr()), make).expect("a block needs no file")
        };
        blocks.iter().fold(module, enter)
    }

    /// A module, and all the modules in it.
    fn with_children(&self, module: ModuleId) -> Vec<ModuleId> {
        let mut all = vec![module];
        for item in self.module(module).items.iter().filter(|item| item.kind == ItemKind::Module) {
            all.extend(self.child(module, item).into_iter().flat_map(|child| self.with_children(child)));
        }
        all
    }

    /// The modules in which an `impl` may stand that matters to code in the modules `near`.
    pub(crate) fn modules_with_impls(&self, near: &[ModuleId]) -> Vec<ModuleId> {
        let open = |path| self.open_crate(path, "");
        let dependencies = self.device_crates.get_or_init(|| self.package.device_crates().filter_map(open).collect());
        let mut tops: Vec<_> = near.iter().flat_map(|module| self.outwards(*module)).collect();
        tops.retain(|module| self.module(*module).is_block || self.module(*module).parent.is_none());
        tops.extend(dependencies);
        tops.push(Self::ROOT);
        tops.sort();
        tops.dedup();
        let mut all: Vec<_> = tops.into_iter().flat_map(|top| self.with_children(top)).collect();
        all.sort();
        all.dedup();
        all
    }

    /// The items of a module that are of this kind.
    pub(crate) fn items_of(&self, module: ModuleId, kind: &ItemKind) -> Vec<Declared> {
        let is_replaced = |item: &Rc<Item>| self.replaced.as_ref().is_some_and(|replaced| Rc::ptr_eq(replaced, item));
        let items = &self.module(module).items;
        let wanted = items.iter().filter(|item| item.kind == *kind && !is_replaced(item));
        wanted.map(|item| Declared { module, item: Rc::clone(item), owner: None }).collect()
    }

    /// The items of an `impl` or a trait.
    pub(crate) fn members(&self, Declared { module, item: owner, .. }: &Declared) -> Vec<Declared> {
        let member =
            |item: &Rc<Item>| Declared { module: *module, item: Rc::clone(item), owner: Some(Rc::clone(owner)) };
        self.module(*module).file.members(owner).iter().map(member).collect()
    }

    /// Those that are called `name`. There are several if they have a `#[cfg]`.
    pub(crate) fn member_named(&self, Declared { module, item: owner, .. }: &Declared, name: &str) -> Vec<Declared> {
        let member =
            |item: &Rc<Item>| Declared { module: *module, item: Rc::clone(item), owner: Some(Rc::clone(owner)) };
        self.module(*module).file.members(owner).iter().filter(|item| item.name == name).map(member).collect()
    }

    /// An item in full, unless it does not parse or may be rewritten.
    pub(crate) fn syntax<'a>(&self, declared: &'a Declared) -> Option<&'a Syntax> {
        let module = self.module(declared.module);
        let program = if module.is_program { &module.items[..] } else { &[] };
        let parse = |item: &'a Item, owner| {
            let parse = || Located { file: &module.file, item, owner, program }.parse();
            item.syntax.get_or_init(|| (!item.attributes.may_be_rewritten).then(parse)?).as_ref()
        };
        match &declared.owner {
            Some(owner) => parse(&declared.item, Some(parse(owner, None)?)),
            None => parse(&declared.item, None),
        }
    }
}
