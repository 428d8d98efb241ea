//! Everything that one macro invocation declares: a program, a kernel that stands alone, or a `#[device]` item.

mod attribute;
mod formula;
mod generics;
mod imports;
mod kernel;
mod methods;
mod names;
mod own_types;
mod params;
mod scope;
mod shared;
mod signature;

use std::rc::Rc;

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Item;
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::Role;
use tt_kernel_ir::program::Limits;

use self::attribute::ProgramOptions;
pub(crate) use self::attribute::take_attributes;
pub use self::generics::{generic_name, mentions};
pub use self::imports::{Import, lower_case_imports, remove_roles, shared_imports};
pub use self::methods::MethodBlock;
pub use self::own_types::TypeDecl;
pub(crate) use self::own_types::{type_def, variants};
pub use self::params::{Class, Form, ParamDecl};
pub(crate) use self::scope::MAX_HANDLES;
use self::scope::Scope;
pub(crate) use self::shared::page_bounds;
pub use self::shared::{CarriedKernel, SharedKernel, generic_marker};
pub use self::signature::with_static_lifetimes;
use crate::parse::{Module, Owner, Sources, parse_function, plain, written};
use crate::tree::{File, Package, Position, outline};
use crate::{Checked, Error, FunctionId, FunctionKind, ParsedFunction, Spans, is_for_host};

/// What one macro invocation declares.
pub struct Unit {
    /// The name of the module or function.
    pub name: Ident,
    /// Whether it is a `#[program]`, which wires its kernels by name.
    pub is_program: bool,
    /// Every kernel, helper, formula and constant.
    pub functions: Vec<ParsedFunction>,
    /// The kernels.
    pub kernels: Vec<KernelDecl>,
    /// The `#[device]` functions.
    pub helpers: Vec<FunctionId>,
    /// The `#[device]` impls and traits.
    pub blocks: Vec<MethodBlock>,
    /// What was marked `#[device]` in vain, and is expanded as it is.
    pub plain_items: Vec<Item>,
    /// The program's buffers.
    pub buffers: Vec<BufferDecl>,
    /// The program's own `#[requires]`.
    pub requires: Vec<FormulaDecl>,
    /// What the host must give, each name once.
    pub arguments: Vec<ParamDecl>,
    /// The generic parameters of all kernels, each name once.
    pub generics: syn::Generics,
    /// Pairs of page types that must be the same, where only rustc can tell.
    pub same_pages: Vec<(syn::Type, syn::Type)>,
    /// The hardware that the checks assume.
    pub limits: Limits,
    /// The errors that the program leaves to the launch.
    pub allowed: Vec<Code>,
    /// What is wrong.
    pub errors: Vec<Error>,
    /// Whether it is an error if the buffers are not proved.
    pub demands_proof: bool,
    /// If it states its tensors, how many of `requires` come from there. They are the last.
    pub tensor_conditions: Option<usize>,
    /// How far the checks got, if they found no mistake.
    pub checked: Option<Checked>,
    /// Whether the module gets that as a constant. It does not if it has its own use for the name.
    pub offers_checked: bool,
    /// What the checks had to leave to the launch.
    pub warning: Option<Error>,
    pub(crate) scope: Scope,
    module: Module,
    /// The generic parameters that shared kernels bring.
    shared_generics: Vec<syn::GenericParam>,
    sources: Sources,
    /// The crate that it is in.
    pub(crate) package: Rc<Package>,
    /// Where it is written, if that is in a file.
    pub(crate) position: Option<Position>,
    /// Its own items.
    pub(crate) outline: Rc<File>,
    /// The public imports that it does not take for kernels. Generated code refuses any that is one.
    pub(crate) other_imports: Vec<String>,
}

/// What a program gets from outside its module.
#[derive(Default)]
pub struct Surroundings<'a> {
    /// The name and the text of the source, if the tokens did not come from the compiler.
    pub text: Option<(&'a str, &'a str)>,
    /// The kernels that it shares.
    pub kernels: Vec<CarriedKernel>,
    /// The path of `tt_kernel::__private`.
    pub private: TokenStream,
    /// Its crate and the place of its name, if the tokens did not come from the compiler.
    pub package: Option<(Rc<Package>, Position)>,
}

/// A kernel.
pub struct KernelDecl {
    /// Its processor.
    pub role: Role,
    /// Its function.
    pub function: FunctionId,
    /// Its parameters.
    pub params: Vec<ParamDecl>,
    /// Its `when`.
    pub when: Option<FormulaDecl>,
    /// Its `#[requires]`.
    pub requires: Vec<FormulaDecl>,
    /// The errors about it that are left to the launch.
    pub allowed: Vec<Code>,
    /// The way to it, if it is defined elsewhere.
    pub shared: Option<SharedKernel>,
}

impl KernelDecl {
    /// Its parameters, with the fields of each struct of handles in its place.
    pub fn leaves(&self) -> impl Iterator<Item = &ParamDecl> {
        self.params.iter().flat_map(ParamDecl::leaves)
    }
}

/// An expression in an attribute, made into a function.
pub struct FormulaDecl {
    /// The expression as written.
    pub text: String,
    /// The function.
    pub function: FunctionId,
    /// The arguments that it names.
    pub params: Vec<ParamDecl>,
}

/// A buffer of a program.
pub struct BufferDecl {
    /// Its name.
    pub name: String,
    /// Its name in the attribute.
    pub ident: Ident,
    /// Its pages.
    pub depth: FormulaDecl,
    /// The elements in a row.
    pub width: Option<FormulaDecl>,
    /// The elements by which its ends can move.
    pub slack: Option<FormulaDecl>,
    /// The buffer whose memory it shares.
    pub shares: Option<String>,
}

pub(crate) const ROLES: [(&str, Role); 3] =
    [("reader", Role::Reader), ("compute", Role::Compute), ("writer", Role::Writer)];

impl Unit {
    fn new(name: &Ident, is_program: bool, text: Option<(&str, &str)>, items: &[Item]) -> Self {
        let file = name.span().local_file();
        let package = if file.is_some() { Package::being_compiled() } else { Package::default() };
        Self {
            // An editor's files may be older than its text, and it does not expand a macro again when they change.
            position: file.filter(|_| package.root.is_some()).map(|file| Position { file, start: name.span().start() }),
            package: Rc::new(package),
            outline: outline(items),
            other_imports: Vec::new(),
            name: name.clone(),
            is_program,
            functions: Vec::new(),
            kernels: Vec::new(),
            helpers: Vec::new(),
            buffers: Vec::new(),
            requires: Vec::new(),
            arguments: Vec::new(),
            generics: syn::Generics::default(),
            same_pages: Vec::new(),
            limits: Limits::default(),
            allowed: Vec::new(),
            errors: Vec::new(),
            demands_proof: false,
            tensor_conditions: None,
            checked: None,
            offers_checked: false,
            warning: None,
            scope: Scope::default(),
            module: Module::default(),
            shared_generics: Vec::new(),
            blocks: Vec::new(),
            plain_items: Vec::new(),
            sources: Sources::new(text),
        }
    }

    /// A `#[device]` item outside a program.
    pub fn device(attribute: &TokenStream, item: Item) -> Self {
        let place = match &item {
            Item::Fn(item) => item.sig.ident.span(),
            Item::Impl(item) => item.impl_token.span,
            Item::Trait(item) => item.ident.span(),
            _ => proc_macro2::Span::call_site(),
        };
        let mut marked = item.clone();
        if let Some(attributes) = attributes_of(&mut marked) {
            attributes.push(syn::parse_quote!(#[device]));
        }
        let mut unit = Self::new(&Ident::new("device", place), false, None, &[marked]);
        unit.add_device_item(attribute, item);
        unit
    }

    /// A kernel outside a program.
    pub fn kernel(role: Role, attribute: TokenStream, item: syn::ItemFn) -> Self {
        let mut unit = Self::new(&item.sig.ident, false, None, &[]);
        let conditions = unit.add_kernel(role, attribute, item, FunctionKind::Entry);
        unit.finish(vec![conditions], ProgramOptions::default());
        unit
    }

    /// A program. Its kernels and `#[device]` items are taken out of `module`.
    pub fn program(attribute: TokenStream, module: &mut syn::ItemMod, surroundings: Surroundings<'_>) -> Self {
        let other_imports = imports::not_shared(module, &surroundings.kernels);
        let items = module.content.as_mut().map(|(_, items)| std::mem::take(items)).unwrap_or_default();
        let mut unit = Self { other_imports, ..Self::new(&module.ident, true, surroundings.text, &items) };
        if let Some((package, position)) = surroundings.package {
            unit.package = package;
            unit.position = Some(position);
        }
        unit.offers_checked = !has_word(module.to_token_stream(), "CHECKED") && !has_word(attribute.clone(), "CHECKED");
        let mut options = unit.program_options(attribute);
        options.requires.extend(unit.take_requires(&mut module.attrs));
        unit.scope = Scope::of(&items);
        unit.module = module_of(&items);
        unit.import_structs(&items, &surroundings.private);

        // Signatures need the types, wherever those stand.
        let (types, others): (Vec<_>, _) =
            items.into_iter().partition(|item| matches!(item, Item::Struct(_) | Item::Enum(_)));
        let mut kept = Vec::new();
        let mut conditions = Vec::new();
        for mut item in types.into_iter().chain(others) {
            match (unit.take_mark(&mut item), item) {
                (Some((Some(role), attribute)), Item::Fn(function)) => {
                    conditions.push(unit.add_kernel(role, attribute, function, FunctionKind::Entry));
                }
                (Some((_, attribute)), item) => unit.add_device_item(&attribute, item),
                (None, Item::Fn(function)) if unit.takes_handles(&function) => {
                    let message =
                        format!("`{}` takes what only device code has, but has no attribute", function.sig.ident);
                    let help = "mark it `#[reader]`, `#[compute]` or `#[writer]`, or `#[device]` if kernels call it";
                    unit.errors.push(Error::declaration(&function.sig.ident, message, help));
                    unit.add_helper(function);
                }
                (None, item) => kept.push(item),
            }
        }
        conditions
            .extend(surroundings.kernels.into_iter().map(|kernel| unit.add_shared(kernel, &surroundings.private)));
        if conditions.is_empty() {
            let help = "mark its functions `#[reader]`, `#[compute]` or `#[writer]`";
            unit.errors.push(Error::declaration(&module.ident, "this program has no kernel", help));
        }
        if let Some((_, items)) = &mut module.content {
            *items = kept;
        }
        unit.finish(conditions, options);
        unit
    }

    /// The `#[device]` structs and enums.
    pub fn types(&self) -> &[TypeDecl] {
        &self.scope.types
    }

    /// Removes our attribute from an item, and returns the role that it names with its options.
    fn take_mark(&mut self, item: &mut Item) -> Option<(Option<Role>, TokenStream)> {
        let name = if let Item::Fn(function) = item { Some(function.sig.ident.clone()) } else { None };
        let attributes = attributes_of(item)?;
        let mut marks: Vec<_> = take_attributes(attributes, "device").into_iter().map(|mark| (None, mark)).collect();
        for (attribute, role) in ROLES.into_iter().filter(|_| name.is_some()) {
            marks.extend(take_attributes(attributes, attribute).into_iter().map(|mark| (Some(role), mark)));
        }
        if let (Some(name), true) = (name, marks.len() > 1) {
            let help = "keep one of `#[reader]`, `#[compute]`, `#[writer]` and `#[device]`";
            self.errors.push(Error::declaration(&name, "this function has two roles", help));
        }
        marks.into_iter().next()
    }

    fn add_device_item(&mut self, attribute: &TokenStream, item: Item) {
        if !attribute.is_empty() {
            self.errors.push(Error::declaration(attribute, "`#[device]` takes no options", "write just `#[device]`"));
        }
        match item {
            Item::Fn(function) => self.add_helper(function),
            Item::Struct(item) => self.add_type(item.into()),
            Item::Enum(item) => self.add_type(item.into()),
            Item::Impl(item) => self.add_impl(item),
            Item::Trait(item) => self.add_trait(item),
            other => {
                let message = "`#[device]` goes on a function, a struct, an enum, an `impl` or a trait";
                self.errors.push(Error::new(Code::Declaration, proc_macro2::Span::call_site(), message, "remove it"));
                self.plain_items.push(other);
            }
        }
    }

    fn finish(&mut self, conditions: Vec<kernel::Conditions>, options: ProgramOptions) {
        self.merge_generics();
        self.merge_arguments(&options);
        for (index, conditions) in conditions.into_iter().enumerate() {
            let kind = self.functions[self.kernels[index].function].kind;
            self.kernels[index].when = conditions.when.map(|when| self.condition(&when, kind));
            self.kernels[index].requires =
                conditions.requires.iter().map(|condition| self.requirement(condition, kind)).collect();
        }
        self.tensor_conditions = options.tensors.as_ref().map(Vec::len);
        let conditions = options.requires.iter().chain(options.tensors.iter().flatten());
        self.requires = conditions.map(|condition| self.requirement(condition, FunctionKind::Entry)).collect();
        self.declare_buffers(&options);
    }

    /// `spans` is what an error about the function as a whole underlines.
    fn add_function(&mut self, item: syn::ItemFn, spans: Spans, kind: FunctionKind, owner: &Owner) -> FunctionId {
        let elsewhere = Module::default();
        let module = if kind == FunctionKind::Shared { &elsewhere } else { &self.module };
        let (function, errors) = parse_function(item, spans, (module, owner), &mut self.sources);
        let id = self.functions.len();
        self.functions.push(ParsedFunction { kind, ..function });
        self.errors.extend(errors.into_iter().map(|error| Error { function: Some(id), ..error }));
        id
    }
}

/// The attributes of an item that can have one of ours.
pub(crate) fn attributes_of(item: &mut Item) -> Option<&mut Vec<syn::Attribute>> {
    match item {
        Item::Fn(syn::ItemFn { attrs, .. })
        | Item::Struct(syn::ItemStruct { attrs, .. })
        | Item::Enum(syn::ItemEnum { attrs, .. })
        | Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Trait(syn::ItemTrait { attrs, .. }) => Some(attrs),
        _ => None,
    }
}

fn module_of(items: &[Item]) -> Module {
    let is_device = |attributes: &[syn::Attribute]| attribute::has_attribute(attributes, "device");
    let mut module = Module::default();
    for item in items {
        match item {
            Item::Use(item) => module.imports.push(item.clone()),
            Item::Trait(item) if is_device(&item.attrs) => module.traits.push(plain(&item.ident)),
            Item::Fn(item) => {
                module.functions.push((plain(&item.sig.ident), is_device(&item.attrs) && is_for_host(&item.sig)))
            }
            _ => {}
        }
    }
    module
}

fn has_word(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == word,
        TokenTree::Group(group) => has_word(group.stream(), word),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
