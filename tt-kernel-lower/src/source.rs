//! A program before lowering: what the macro puts together to check it, and generated code to run it.

use std::collections::{HashMap, HashSet};

use crate::{Refusal, lower};
use tt_kernel_ir::ir::{ParamKind, Role};
use tt_kernel_ir::machine::Bytecode;
use tt_kernel_ir::program::{Argument, BufferDecl, Draft, Formula, Kernel, Limits, Program};
use tt_kernel_ir::syntax::Linked;
use tt_kernel_ir::{Code, Diagnostic, OwnType};

/// A function, and what each of its parameters is.
pub struct FunctionSource {
    /// The function.
    pub linked: Linked,
    /// Its parameters.
    pub params: Vec<ParamType>,
    /// For a kernel that programs share: what this one calls each format that is chosen at launch.
    pub formats: Vec<(String, String)>,
}

/// The type of a parameter as the user wrote it. It becomes one parameter of the IR for each handle or value in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParamType {
    /// A handle, or plain data.
    One(ParamKind),
    /// An `Option` of a tensor or a buffer.
    Optional(ParamKind),
    /// An array of tensors, buffers or semaphores. Those of `x` are named `x[0]`, `x[1]` and so on.
    Array(ParamKind, u32),
    /// A struct that holds handles. Each field is a parameter of its own name, and comes with the name of its format.
    Struct(OwnType, Vec<(String, ParamType)>),
    /// Only at compile time: `DstRegs` of a generic mode. Its parameter has the mode with the most slots that it may be.
    #[allow(missing_docs, reason = "the fields are those of a mode")]
    GenericDst { wide: Flag, full_sync: Flag },
    /// Only at compile time: an array of plain data, whose length is the symbol of this name. Its items are unknown.
    GenericArray(String),
}

/// A `bool` that a generic parameter may decide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    /// Its value.
    Known(bool),
    /// The name of its symbol.
    Symbol(String),
}

/// A [`Formula`] before lowering: its text and its function.
pub struct FormulaSource(pub String, pub FunctionSource);

/// A [`Kernel`] before lowering.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct KernelSource {
    pub role: Role,
    pub function: FunctionSource,
    pub when: Option<FormulaSource>,
    pub requires: Vec<FormulaSource>,
    pub allowed: Vec<Code>,
}

impl KernelSource {
    /// The kernel, for a program that has these names for the formats that a launch chooses.
    #[must_use]
    pub fn with_formats(mut self, formats: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let formulas = self.when.iter_mut().chain(&mut self.requires).map(|formula| &mut formula.1);
        for function in formulas.chain([&mut self.function]) {
            function.formats = formats.iter().map(|(from, to)| (from.as_ref().into(), to.as_ref().into())).collect();
        }
        self
    }
}

/// A [`BufferDecl`] before lowering.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct BufferSource {
    pub name: String,
    pub depth: FormulaSource,
    pub width: Option<FormulaSource>,
    pub slack: Option<FormulaSource>,
    pub shares: Option<String>,
}

/// An [`Argument`] before lowering. Its type is that of the parameters with its name.
///
/// It also stands for the parameters that are parts of it, such as `x[0]` or `x.bias`. Each becomes an argument.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct ArgumentSource {
    pub name: String,
    pub per_core: bool,
}

/// A [`Program`] before lowering.
#[allow(missing_docs, reason = "the fields are those of the lowered form")]
pub struct ProgramSource {
    pub name: String,
    pub kernels: Vec<KernelSource>,
    pub buffers: Vec<BufferSource>,
    pub requires: Vec<FormulaSource>,
    pub arguments: Vec<ArgumentSource>,
    pub wired_by_name: bool,
    pub limits: Limits,
    pub allowed: Vec<Code>,
}

fn formulas<T: FromIterator<Formula>>(
    sources: impl IntoIterator<Item = FormulaSource>,
    refusals: &mut Vec<Refusal>,
) -> T {
    sources.into_iter().map(|source| source.lower(refusals)).collect()
}

impl FormulaSource {
    fn lower(self, refusals: &mut Vec<Refusal>) -> Formula {
        Formula::new(self.0, lower(self.1, refusals))
    }
}

impl ProgramSource {
    /// Lowers and verifies a program whose links are all resolved. The error is the first thing that is wrong.
    pub fn build(self) -> Result<Program, Diagnostic> {
        let mut refusals = Vec::new();
        let draft = self.lower(&mut refusals);
        match refusals.into_iter().next() {
            Some(refusal) => Err(refusal.error),
            None => Program::new(draft),
        }
    }

    /// Lowers and compiles every function, and adds what was wrong with them to `refusals`.
    pub fn lower(self, refusals: &mut Vec<Refusal>) -> Draft {
        let kernel = |KernelSource { role, function, when, requires, allowed }| {
            let function = lower(function, refusals);
            let when = when.map(|when| when.lower(refusals));
            let requires = formulas(requires, refusals);
            Kernel { role, code: Bytecode::compile(&function), function, when, requires, allowed }
        };
        let kernels = self.kernels.into_iter().map(kernel).collect();
        let buffer = |BufferSource { name, depth, width, slack, shares }| BufferDecl {
            name,
            depth: depth.lower(refusals),
            width: width.map(|width| width.lower(refusals)),
            slack: slack.map(|slack| slack.lower(refusals)),
            shares,
        };
        let buffers = self.buffers.into_iter().map(buffer).collect();
        let mut program = Draft {
            name: self.name,
            kernels,
            buffers,
            requires: formulas(self.requires, refusals),
            arguments: Vec::new(),
            wired_by_name: self.wired_by_name,
            limits: self.limits,
            allowed: self.allowed,
        };
        program.arguments = arguments(&program, &self.arguments);
        program
    }
}

/// Gives each argument the type of the first parameter that takes it.
fn arguments(program: &Draft, sources: &[ArgumentSource]) -> Vec<Argument> {
    let positions: HashMap<_, _> = sources.iter().enumerate().map(|(at, source)| (source.name.as_str(), at)).collect();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for param in program.functions().flat_map(|function| &function.params) {
        let whole = param.name.find(['[', '.']).map_or(&*param.name, |end| &param.name[..end]);
        if !param.kind.is_processor()
            && let Some(&at) = positions.get(whole)
            && seen.insert(&param.name)
        {
            let per_core = sources[at].per_core;
            found.push((
                at,
                Argument { name: param.name.clone(), kind: param.kind.clone(), optional: param.optional, per_core },
            ));
        }
    }
    found.sort_by_key(|(at, _)| *at);
    found.into_iter().map(|(_, argument)| argument).collect()
}
