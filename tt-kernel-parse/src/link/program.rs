//! The kernels, formulas and helpers of a unit, with the types of their parameters.

use std::rc::Rc;

use tt_kernel_ir::ir::{ParamKind, Shape};
use tt_kernel_lower::{
    ArgumentSource, BufferSource, Flag, FormulaSource, FunctionSource, KernelSource, ParamType, ProgramSource,
};

use super::terms::{Bindings, Term};
use super::{Context, Linker};
use crate::parse::plain;
use crate::tree::{Definition, Generic, Namespace};
use crate::unit::MAX_HANDLES;
use crate::{Class, Form, FormulaDecl, FunctionId, KernelDecl, ParamDecl, Unit};

impl Linker {
    pub(crate) fn program(self: &Rc<Self>, unit: &Unit) -> ProgramSource {
        let own = &self.own_context();
        let contexts: Vec<_> = unit.kernels.iter().map(|kernel| self.kernel_context(kernel)).collect();
        // A formula takes each argument as the first kernel does, whose module its type is written in.
        let mut arguments = Vec::new();
        let mut kernel_types = Vec::new();
        for (kernel, context) in unit.kernels.iter().zip(&contexts) {
            let written = self.bodies[kernel.function].inputs.iter().flatten();
            let param_type = |(param, ty)| self.param_type(param, &self.term(ty, context), &mut arguments);
            kernel_types.push(kernel.params.iter().zip(written).map(param_type).collect());
        }
        let function = |id: FunctionId, params, context: &Context| FunctionSource {
            linked: self.linked(&self.bodies[id], Some(id), context),
            params,
            formats: Vec::new(),
        };
        let formula_in = |decl: &FormulaDecl, context: &Context| {
            let param_type = |param: &ParamDecl| match arguments.iter().find(|(name, _)| *name == param.name) {
                Some((_, ty)) => ty.clone(),
                None => self.param_type(param, &self.term(&param.written, own), &mut Vec::new()),
            };
            FormulaSource(
                decl.text.clone(),
                function(decl.function, decl.params.iter().map(param_type).collect(), context),
            )
        };
        let formula = |decl: &FormulaDecl| formula_in(decl, own);
        let kernel = |((kernel, context), params): ((&KernelDecl, &Context), _)| {
            let attributes = if kernel.shared.is_some() { context } else { own };
            let source = KernelSource {
                role: kernel.role,
                function: function(kernel.function, params, context),
                when: kernel.when.as_ref().map(|when| formula_in(when, attributes)),
                requires: kernel.requires.iter().map(|condition| formula_in(condition, attributes)).collect(),
                allowed: kernel.allowed.clone(),
            };
            source.with_formats(kernel.shared.as_ref().map_or(&[][..], |shared| &shared.formats))
        };
        let buffers = unit.buffers.iter().map(|buffer| BufferSource {
            name: buffer.name.clone(),
            depth: formula(&buffer.depth),
            width: buffer.width.as_ref().map(formula),
            slack: buffer.slack.as_ref().map(formula),
            shares: buffer.shares.clone(),
        });
        let argument = |param: &ParamDecl| ArgumentSource { name: param.name.clone(), per_core: param.per_core };
        ProgramSource {
            name: plain(&unit.name),
            kernels: unit.kernels.iter().zip(&contexts).zip(kernel_types).map(kernel).collect(),
            buffers: buffers.collect(),
            requires: unit.requires.iter().map(formula).collect(),
            arguments: unit.arguments.iter().map(argument).collect(),
            wired_by_name: unit.is_program,
            limits: unit.limits,
            allowed: unit.allowed.clone(),
        }
    }

    /// A kernel sees only its own generic parameters. The names in a shared one mean what they mean where it is defined.
    fn kernel_context(self: &Rc<Self>, kernel: &KernelDecl) -> Context {
        let own = self.own_context();
        let generics = &self.bodies[kernel.function].generics;
        let context = |scope, arguments: Vec<_>| Context {
            scope,
            generics: Rc::new(Bindings::default().with(generics, &arguments)),
        };
        let Some(shared) = &kernel.shared else {
            let value = |generic: &Generic| {
                self.parameters.get(&generic.name).map_or(Term::Unknown, |(_, value)| value.clone())
            };
            return context(self.own, generics.iter().map(value).collect());
        };
        let scope = match self.tree.resolve(self.own, &[plain(&shared.name)], Namespace::Values) {
            Ok(Definition::Item(declared)) => declared.module,
            _ => self.tree.unread(),
        };
        context(scope, shared.arguments.iter().filter_map(|argument| self.argument(argument, &own)).collect())
    }

    /// The context of a helper that is checked on its own, for every generic argument.
    pub(super) fn context_alone(self: &Rc<Self>, id: FunctionId) -> Context {
        let own = Bindings::parameters(&self.bodies[id].generics);
        let Some((declared, _)) = self.own_functions.iter().find(|(_, known)| *known == id) else {
            return Context { scope: self.own, generics: Rc::new(own) };
        };
        let mut outer = Bindings::parameters(&self.generics_of_block(declared));
        if declared.owner.is_some() {
            outer = outer.with_self(Term::Parameter { name: "Self".into(), is_format: false });
        }
        self.context_of(declared, outer.with_all(&own))
    }

    /// A helper on its own, with what the types of its parameters show.
    pub(crate) fn helper(self: &Rc<Self>, unit: &Unit, id: FunctionId) -> FunctionSource {
        let context = &self.context_alone(id);
        let param = |input: &Option<syn::Type>| {
            let Some(ty) = input else { return ParamType::One(ParamKind::Unknown) };
            let ty = if let syn::Type::Reference(reference) = ty { &reference.elem } else { ty };
            let (class, kind, form, _) = unit.scope.classify(ty);
            self.one_type(class, &kind, &form, &self.term(ty, context))
        };
        let params = self.bodies[id].inputs.iter().map(param).collect();
        FunctionSource { linked: self.linked(&self.bodies[id], Some(id), context), params, formats: Vec::new() }
    }

    /// The type of a parameter whose written type means `term`. Its name and those of its fields go to `named`.
    fn param_type(self: &Rc<Self>, param: &ParamDecl, term: &Term, named: &mut Vec<(String, ParamType)>) -> ParamType {
        let Form::Struct(written, fields) = &param.form else {
            let ty = self.one_type(param.class, &param.kind, &param.form, term);
            named.push((param.name.clone(), ty.clone()));
            return ty;
        };
        let terms = self.fields(term).into_iter().flatten().flatten().chain(std::iter::repeat(Term::Unknown));
        let field = |(field, term): (&ParamDecl, Term)| (field.format(), self.param_type(field, &term, named));
        ParamType::Struct(self.own_type(term).unwrap_or(*written), fields.iter().zip(terms).map(field).collect())
    }

    /// Adds what `term` shows to what the name of a type has shown.
    fn one_type(self: &Rc<Self>, class: Class, kind: &ParamKind, form: &Form, term: &Term) -> ParamType {
        if let (Class::Value, Term::Array(parts)) = (class, term)
            && let [item, Term::Parameter { name, .. }] = &**parts
            && self.shape(item).is_some()
        {
            return ParamType::GenericArray(name.clone());
        }
        let handle = match (form, term) {
            (Form::Array(..), Term::Array(parts)) => &parts[0],
            (Form::Optional, Term::Named(_, arguments)) => arguments.first().unwrap_or(&Term::Unknown),
            _ => term,
        };
        let inner = if let Term::Handle(_, inner) = handle { &**inner } else { &Term::Unknown };
        let page = |written| if *inner == Term::Unknown { written } else { inner.page() };
        let kind = match (kind.clone(), inner) {
            (ParamKind::Tensor(access, view, written), _) => ParamKind::Tensor(access, view, page(written)),
            (ParamKind::Buffer(end, written), _) => ParamKind::Buffer(end, page(written)),
            (ParamKind::Noc(_), Term::Number(noc @ (0 | 1))) => ParamKind::Noc(*noc as u8),
            (ParamKind::Unknown, Term::Tuple(modes)) if class == Class::Processor => return generic_dst(modes),
            (_, _) if class == Class::Value => {
                let shape = match (form, term) {
                    (Form::Slice(_), Term::Slice(item)) => self.shape(item).map(|item| Shape::Slice(Box::new(item))),
                    _ => self.shape(term),
                };
                shape.map_or(ParamKind::Unknown, ParamKind::Value)
            }
            (kind, _) => kind,
        };
        let len = match term {
            Term::Array(parts) => {
                if let Term::Number(len) = parts[1] {
                    u32::try_from(len).ok()
                } else {
                    None
                }
            }
            _ => None,
        };
        match (form, len.filter(|len| *len <= MAX_HANDLES)) {
            (Form::Optional, _) => ParamType::Optional(kind),
            (Form::Array(..), Some(len)) => ParamType::Array(kind, len),
            (Form::Array(..), None) => ParamType::One(ParamKind::Unknown),
            _ => ParamType::One(kind),
        }
    }
}

/// `DstRegs` with these generic arguments.
fn generic_dst(modes: &[Term]) -> ParamType {
    let flag = |at: usize, constant: &str| match modes.get(at) {
        None => Some(Flag::Known(false)),
        Some(Term::Parameter { name, .. }) => Some(Flag::Symbol(format!("{name}::{constant}"))),
        Some(mode) => mode.flag().map(Flag::Known),
    };
    match (flag(0, "WIDE"), flag(1, "FULL")) {
        (Some(wide), Some(full_sync)) => ParamType::GenericDst { wide, full_sync },
        _ => ParamType::One(ParamKind::Unknown),
    }
}
