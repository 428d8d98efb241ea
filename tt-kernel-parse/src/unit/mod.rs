//! Everything that one macro invocation declares: a program, a kernel that stands alone, or a helper.

mod attribute;
mod formula;
mod kernel;
mod mend;
mod names;
mod scope;

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use syn::{Item, parse_quote};
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{ParamKind, Role};
use tt_kernel_ir::program::Limits;

use self::attribute::ProgramOptions;
pub(crate) use self::attribute::take_attributes;
use self::scope::Scope;
use crate::parse::{Sources, parse_function, plain, with_tail, written};
use crate::{Error, FunctionId, LinkSource, ParsedFunction, Spans};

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
    pub(crate) scope: Scope,
    /// The `use` items of the program's module.
    imports: Vec<syn::ItemUse>,
    sources: Sources,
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
}

/// A parameter of a kernel or formula.
#[derive(Clone)]
pub struct ParamDecl {
    /// Its name, without leading underscores.
    pub name: String,
    /// Its name in the signature.
    pub ident: Ident,
    /// Its type as written.
    pub ty: syn::Type,
    /// What the type's name says it is.
    pub class: Class,
    /// As much more as the macro can tell.
    pub kind: ParamKind,
    /// The page type of a tensor or buffer.
    pub page: Option<syn::Type>,
    /// Whether the host gives a value for each core.
    pub per_core: bool,
    /// Its doc comment, for the field of the arguments.
    pub docs: Vec<syn::Attribute>,
}

/// What the name of a parameter's type says it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A NoC or the DST registers: part of the core, and no argument.
    Processor,
    /// A tensor, which the kernel may or may not write.
    Tensor {
        /// It is not an `Input`.
        written: bool,
    },
    /// An end of a buffer, or scratch.
    Buffer,
    /// A semaphore.
    Semaphore,
    /// Anything else, which has to be plain data.
    Value,
}

const ROLES: [(&str, Role); 3] = [("reader", Role::Reader), ("compute", Role::Compute), ("writer", Role::Writer)];

impl Unit {
    fn new(name: &Ident, is_program: bool, text: Option<(&str, &str)>) -> Self {
        Self {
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
            scope: Scope::default(),
            imports: Vec::new(),
            sources: Sources::new(text),
        }
    }

    /// A `#[device]` function outside a program.
    pub fn helper(attribute: &TokenStream, item: syn::ItemFn) -> Self {
        let mut unit = Self::new(&item.sig.ident, false, None);
        unit.add_helper(attribute, item);
        unit.resolve_links();
        unit
    }

    /// A kernel outside a program.
    pub fn kernel(role: Role, attribute: TokenStream, item: syn::ItemFn) -> Self {
        let mut unit = Self::new(&item.sig.ident, false, None);
        let conditions = unit.add_kernel(role, attribute, item);
        unit.finish(vec![conditions], ProgramOptions::default());
        unit
    }

    /// A program. Its kernels and helpers are taken out of `module`. `text` is the name and the text of the source,
    /// if the tokens did not come from the compiler.
    pub fn program(attribute: TokenStream, module: &mut syn::ItemMod, text: Option<(&str, &str)>) -> Self {
        let mut unit = Self::new(&module.ident, true, text);
        let mut options = unit.program_options(attribute);
        options.requires.extend(unit.take_requires(&mut module.attrs));
        let items = module.content.as_mut().map(|(_, items)| std::mem::take(items)).unwrap_or_default();
        unit.scope = Scope::of(&items);
        unit.imports = items
            .iter()
            .filter_map(|item| if let Item::Use(item) = item { Some(item.clone()) } else { None })
            .collect();
        let (mut kept, mut conditions) = (Vec::new(), Vec::new());
        for item in items {
            let Item::Fn(mut function) = item else {
                kept.push(item);
                continue;
            };
            let mut marks: Vec<_> =
                take_attributes(&mut function.attrs, "device").into_iter().map(|mark| (None, mark)).collect();
            for (name, role) in ROLES {
                marks.extend(take_attributes(&mut function.attrs, name).into_iter().map(|mark| (Some(role), mark)));
            }
            if marks.len() > 1 {
                let help = "keep one of `#[reader]`, `#[compute]`, `#[writer]` and `#[device]`";
                unit.errors.push(Error::declaration(&function.sig.ident, "this function has two roles", help));
            }
            match marks.into_iter().next() {
                Some((Some(role), attribute)) => conditions.push(unit.add_kernel(role, attribute, function)),
                Some((None, attribute)) => unit.add_helper(&attribute, function),
                None if unit.takes_handles(&function) => {
                    let message =
                        format!("`{}` takes what only device code has, but has no attribute", function.sig.ident);
                    let help = "mark it `#[reader]`, `#[compute]` or `#[writer]`, or `#[device]` if kernels call it";
                    unit.errors.push(Error::declaration(&function.sig.ident, message, help));
                    unit.add_helper(&TokenStream::new(), function);
                }
                None => kept.push(Item::Fn(function)),
            }
        }
        if conditions.is_empty() {
            let help = "mark its functions `#[reader]`, `#[compute]` or `#[writer]`";
            unit.errors.push(Error::declaration(&module.ident, "this program has no kernel", help));
        }
        module.content.iter_mut().for_each(|(_, items)| *items = std::mem::take(&mut kept));
        unit.finish(conditions, options);
        unit
    }

    fn finish(&mut self, conditions: Vec<kernel::Conditions>, options: ProgramOptions) {
        self.merge_generics();
        self.merge_arguments(&options);
        for (index, conditions) in conditions.into_iter().enumerate() {
            self.kernels[index].when = conditions.when.map(|when| self.condition(&when));
            self.kernels[index].requires =
                conditions.requires.iter().map(|condition| self.condition(condition)).collect();
        }
        self.requires = options.requires.iter().map(|condition| self.condition(condition)).collect();
        self.declare_buffers(&options);
        self.resolve_links();
    }

    /// `spans` is what an error about the function as a whole underlines.
    fn add_function(&mut self, item: syn::ItemFn, spans: Spans) -> FunctionId {
        let (function, errors) = parse_function(item, spans, &self.imports, &mut self.sources);
        let id = self.functions.len();
        self.functions.push(function);
        self.errors.extend(errors.into_iter().map(|error| Error { function: Some(id), ..error }));
        id
    }

    /// Points links at the helpers and constants that the macro can see.
    fn resolve_links(&mut self) {
        let mut constants: HashMap<syn::ItemConst, Option<FunctionId>> = HashMap::new();
        // Constants add functions, whose links are resolved in their turn.
        let mut id = 0;
        while id < self.functions.len() {
            let mut links = std::mem::take(&mut self.functions[id].links);
            for link in &mut links {
                match link {
                    LinkSource::Helper { name: Some(name), local, .. } => {
                        *local =
                            self.helpers.iter().copied().find(|helper| self.functions[*helper].syntax.name == *name);
                    }
                    LinkSource::Constant { path, scope, local } => {
                        let generics = &self.functions[id].item.sig.generics;
                        let name = path
                            .path
                            .get_ident()
                            .filter(|name| generics.const_params().all(|param| param.ident != **name));
                        let Some(item) = name.and_then(|name| self.scope.constant(&plain(name), scope)) else {
                            continue;
                        };
                        *local = *constants.entry(item).or_insert_with_key(|item| self.add_constant(item, scope));
                    }
                    _ => {}
                }
            }
            self.functions[id].links = links;
            id += 1;
        }
    }

    fn add_constant(&mut self, item: &syn::ItemConst, scope: &[Vec<Item>]) -> Option<FunctionId> {
        let (syn::ItemConst { ident, ty, expr, .. }, scope) = (item, scope.iter().flatten());
        let (function, errors) = parse_function(
            with_tail(parse_quote!(fn #ident() -> #ty { #(#scope)* }), expr),
            ident.span().into(),
            &self.imports,
            &mut self.sources,
        );
        errors.is_empty().then(|| {
            self.functions.push(ParsedFunction { is_constant: true, ..function });
            self.functions.len() - 1
        })
    }
}
