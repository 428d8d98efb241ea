//! Resolves links as far as the macro can see: the constants, aliases and helpers of its own module.

use std::rc::Rc;

use tt_kernel_ir::ir::ParamKind;
use tt_kernel_ir::lower::{ArgumentSource, BufferSource, FormulaSource, FunctionSource, KernelSource, ProgramSource};
use tt_kernel_ir::syntax::{Function, Link, Linked};

use crate::{FormulaDecl, FunctionId, LinkSource, ParamDecl, Unit};

enum Target {
    /// A helper, or a constant, which is inlined like one.
    Function(FunctionId),
    Known(Link),
}

#[derive(Clone)]
pub(crate) struct Linker(Rc<Vec<(Rc<Function>, Vec<Target>)>>);

impl Linker {
    pub(crate) fn new(unit: &Unit) -> Self {
        let target = |link: &LinkSource| match link {
            LinkSource::Constant { local: Some(id), .. } | LinkSource::Helper { local: Some(id), .. } => {
                Target::Function(*id)
            }
            LinkSource::Type { ty, .. } => Target::Known(unit.scope.link(ty)),
            _ => Target::Known(Link::Unknown),
        };
        let functions = unit.functions.iter();
        Self(Rc::new(
            functions
                .map(|function| (Rc::clone(&function.syntax), function.links.iter().map(target).collect()))
                .collect(),
        ))
    }

    fn linked(&self, id: FunctionId) -> Linked {
        let (function, targets) = &self.0[id];
        let link = |target: &Target| match *target {
            Target::Function(callee) => {
                let linker = self.clone();
                Link::Helper(Rc::new(move || linker.linked(callee)))
            }
            Target::Known(ref link) => link.clone(),
        };
        Linked { function: Rc::clone(function), links: targets.iter().map(link).collect(), id: id as u32 }
    }

    fn function(&self, id: FunctionId, params: &[ParamDecl]) -> FunctionSource {
        FunctionSource { linked: self.linked(id), params: params.iter().map(|param| param.kind.clone()).collect() }
    }

    /// A helper on its own, with what the types of its parameters show.
    pub(crate) fn helper(&self, unit: &Unit, id: FunctionId) -> FunctionSource {
        let kind = |input: &syn::FnArg| match input {
            syn::FnArg::Typed(param) => match &*param.ty {
                syn::Type::Reference(reference) => unit.scope.classify(&reference.elem).1,
                ty => unit.scope.classify(ty).1,
            },
            syn::FnArg::Receiver(_) => ParamKind::Unknown,
        };
        FunctionSource {
            linked: self.linked(id),
            params: unit.functions[id].item.sig.inputs.iter().map(kind).collect(),
        }
    }

    pub(crate) fn program(&self, unit: &Unit) -> ProgramSource {
        let formula = |decl: &FormulaDecl| FormulaSource(decl.text.clone(), self.function(decl.function, &decl.params));
        let kernels = unit.kernels.iter().map(|kernel| KernelSource {
            role: kernel.role,
            function: self.function(kernel.function, &kernel.params),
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
