//! Resolves links as far as the macro can see: the constants, types and functions of its own module.

use std::rc::Rc;

use tt_kernel_ir::ir::ParamKind;
use tt_kernel_ir::syntax::{Function, Link, Linked};
use tt_kernel_lower::{
    ArgumentSource, BufferSource, FormulaSource, FunctionSource, KernelSource, ParamType, ProgramSource,
};

use crate::{FormulaDecl, FunctionId, FunctionKind, LinkSource, ParamDecl, ParsedFunction, Unit};

enum Target {
    /// A helper, or a constant, which is inlined like one.
    Function(FunctionId),
    Methods(Vec<(String, FunctionId)>),
    Known(Link),
}

#[derive(Clone)]
pub(crate) struct Linker(Rc<Vec<(Rc<Function>, Vec<Target>)>>);

impl Linker {
    pub(crate) fn new(unit: &Unit) -> Self {
        let target = |link: &LinkSource, is_shared: bool| match link {
            _ if is_shared => Target::Known(Link::Unknown),
            LinkSource::Constant { local: Some(id), .. } | LinkSource::Helper { local: Some(id), .. } => {
                Target::Function(*id)
            }
            LinkSource::Type { ty, .. } => Target::Known(unit.scope.link(ty)),
            LinkSource::Method { local, .. } if !local.is_empty() => Target::Methods(local.clone()),
            LinkSource::OwnType { name: Some(name), .. } => {
                let decl = unit.types().iter().find(|decl| decl.ty.name == *name);
                Target::Known(decl.map_or(Link::Unknown, |decl| Link::Type(decl.ty)))
            }
            _ => Target::Known(Link::Unknown),
        };
        let linked = |function: &ParsedFunction| {
            let is_shared = function.kind == FunctionKind::Shared;
            (Rc::clone(&function.syntax), function.links.iter().map(|link| target(link, is_shared)).collect())
        };
        Self(Rc::new(unit.functions.iter().map(linked).collect()))
    }

    fn linked(&self, id: FunctionId) -> Linked {
        let (function, targets) = &self.0[id];
        let helper = |callee: FunctionId| {
            let linker = self.clone();
            Link::Helper(Rc::new(move || linker.linked(callee)))
        };
        let link = |target: &Target| match target {
            Target::Function(callee) => helper(*callee),
            Target::Methods(methods) => {
                Link::Methods(methods.iter().map(|(ty, id)| (ty.clone(), helper(*id))).collect())
            }
            Target::Known(link) => link.clone(),
        };
        Linked { function: Rc::clone(function), links: targets.iter().map(link).collect(), id: id as u32 }
    }

    fn function(&self, id: FunctionId, params: &[ParamDecl]) -> FunctionSource {
        let params = params.iter().map(|param| param.form.around(&param.kind)).collect();
        FunctionSource { linked: self.linked(id), params, formats: Vec::new() }
    }

    /// A helper on its own, with what the types of its parameters show.
    pub(crate) fn helper(&self, unit: &Unit, id: FunctionId) -> FunctionSource {
        let param = |input: &syn::FnArg| {
            let syn::FnArg::Typed(param) = input else { return ParamType::One(ParamKind::Unknown) };
            let ty = if let syn::Type::Reference(reference) = &*param.ty { &reference.elem } else { &param.ty };
            let (_, kind, form, _) = unit.scope.classify(ty);
            form.around(&kind)
        };
        let params = unit.functions[id].item.sig.inputs.iter().map(param).collect();
        FunctionSource { linked: self.linked(id), params, formats: Vec::new() }
    }

    pub(crate) fn program(&self, unit: &Unit) -> ProgramSource {
        let formula = |decl: &FormulaDecl| FormulaSource(decl.text.clone(), self.function(decl.function, &decl.params));
        let kernels = unit.kernels.iter().map(|kernel| KernelSource {
            role: kernel.role,
            function: FunctionSource {
                formats: kernel.shared.as_ref().map(|shared| shared.formats.clone()).unwrap_or_default(),
                ..self.function(kernel.function, &kernel.params)
            },
            when: kernel.when.as_ref().map(formula),
            requires: kernel.requires.iter().map(formula).collect(),
            allowed: kernel.allowed.clone(),
        });
        let buffers = unit.buffers.iter().map(|buffer| BufferSource {
            name: buffer.name.clone(),
            depth: formula(&buffer.depth),
            width: buffer.width.as_ref().map(formula),
        });
        let argument = |param: &ParamDecl| ArgumentSource { name: param.name.clone(), per_core: param.per_core };
        ProgramSource {
            name: crate::parse::plain(&unit.name),
            kernels: kernels.collect(),
            buffers: buffers.collect(),
            requires: unit.requires.iter().map(formula).collect(),
            arguments: unit.arguments.iter().map(argument).collect(),
            wired_by_name: unit.is_program,
            limits: unit.limits,
            allowed: unit.allowed.clone(),
        }
    }
}
