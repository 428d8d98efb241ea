//! What a builder has recorded, and how that becomes a checked program.

use std::sync::Arc;

use tt_kernel_check::ownership;
use tt_kernel_ir::ir::Role;
use tt_kernel_ir::program::{Limits, Program};
use tt_kernel_lower::{ArgumentSource, BufferSource, FormulaSource, KernelSource, ProgramSource};

use super::program::Attributes;
use super::recorder::Record;
use super::tree::formula_text;
use super::{BuiltProgram, Caller, Recorded, declarations};
use crate::{Checked, Coverage};

pub(super) enum KernelPart {
    Built(Role, Box<Record>, Box<Attributes>),
    Shared(fn() -> ProgramSource, Vec<(String, String)>),
}

pub(super) struct BufferPart {
    pub(super) name: String,
    pub(super) depth: Record,
    pub(super) width: Option<Record>,
    pub(super) slack: Option<Record>,
    pub(super) shares: Option<String>,
}

impl BufferPart {
    pub(super) fn new(name: &str, depth: Record, width: Option<Record>) -> Self {
        Self { name: name.into(), depth, width, slack: None, shares: None }
    }
}

pub(super) struct Parts {
    pub(super) name: String,
    pub(super) caller: Caller,
    pub(super) wired_by_name: bool,
    pub(super) kernels: Vec<KernelPart>,
    pub(super) buffers: Vec<BufferPart>,
    pub(super) attributes: Attributes,
    pub(super) arguments: Vec<(String, bool)>,
    pub(super) limits: Limits,
}

fn formula_source(record: &Record) -> FormulaSource {
    FormulaSource(formula_text(record, &record.function.body), record.source())
}

impl Parts {
    /// Unless it is `checked`, it only passes the verifier.
    pub(super) fn build(&self, checked: bool) -> Recorded<BuiltProgram> {
        let mut refusals = Vec::new();
        let mut draft = self.source().lower(&mut refusals);
        if let Some(refusal) = refusals.into_iter().next() {
            return Err(refusal.error.into());
        }
        let context = ownership::Context { id: 0, is_helper: false, callee: &|_| None, is_builtin: &|_| true };
        for kernel in self.kernels.iter().filter(|_| checked) {
            if let KernelPart::Built(_, record, _) = kernel {
                first_of(ownership::check(&record.function, &context).0)?;
            }
        }
        declarations::settle(&mut draft, self.caller)?;
        let program = Program::new(draft)?;
        if !checked {
            let left = Coverage::LeftToLaunch("it was built only for its time".into());
            let checked = Checked { buffers: left.clone(), semaphores: left.clone(), tensors: left };
            return Ok(BuiltProgram { program: Arc::new(program), checked });
        }
        first_of(program.kernels.iter().flat_map(|kernel| ownership::check_inlined(&kernel.function)).collect())?;
        let passed = tt_kernel_check::check(&program).map_err(|mut findings| findings.remove(0).diagnostic)?;
        Ok(BuiltProgram { program: Arc::new(program), checked: passed.checked })
    }

    fn source(&self) -> ProgramSource {
        let mut taken = self.arguments.clone();
        let mut kernels = Vec::new();
        for kernel in &self.kernels {
            match kernel {
                KernelPart::Built(role, record, attributes) => kernels.push(KernelSource {
                    role: *role,
                    function: record.source(),
                    when: attributes.when.as_ref().map(formula_source),
                    requires: attributes.requires.iter().map(formula_source).collect(),
                    allowed: attributes.allowed.clone(),
                }),
                KernelPart::Shared(program, formats) => {
                    let ProgramSource { kernels: own, arguments, .. } = program();
                    taken.extend(arguments.into_iter().map(|argument| (argument.name, argument.per_core)));
                    kernels.extend(own.into_iter().map(|kernel| kernel.with_formats(formats)));
                }
            }
        }
        let mut arguments: Vec<ArgumentSource> = Vec::new();
        for (name, per_core) in taken {
            match arguments.iter_mut().find(|argument| argument.name == name) {
                Some(argument) => argument.per_core |= per_core,
                None => arguments.push(ArgumentSource { name, per_core }),
            }
        }
        let buffer = |BufferPart { name, depth, width, slack, shares }: &BufferPart| BufferSource {
            name: name.clone(),
            depth: formula_source(depth),
            width: width.as_ref().map(formula_source),
            slack: slack.as_ref().map(formula_source),
            shares: shares.clone(),
        };
        ProgramSource {
            name: self.name.clone(),
            kernels,
            buffers: self.buffers.iter().map(buffer).collect(),
            requires: self.attributes.requires.iter().map(formula_source).collect(),
            arguments,
            wired_by_name: self.wired_by_name,
            limits: self.limits,
            allowed: self.attributes.allowed.clone(),
        }
    }
}

fn first_of(findings: Vec<tt_kernel_check::Finding>) -> Recorded<()> {
    findings.into_iter().next().map_or(Ok(()), |finding| Err(finding.diagnostic.into()))
}
