//! A program, prepared for many short runs.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{End, Function, PageType, ParamKind, Side};
use tt_kernel_ir::program::{BufferDecl, Draft, Formula};
use tt_kernel_ir::scalar::Word;

use super::Witness;
use super::needs::{Need, Reach};
use super::outline::Outline;
use super::space::Space;
use crate::finding::Finding;
use crate::witness::Trapped;

pub(super) struct Model<'a> {
    pub(super) program: &'a Draft,
    pub(super) kernels: Vec<Member<'a>>,
    pub(super) buffers: Vec<Buffer<'a>>,
    pub(super) space: Space,
    /// Every `#[requires]`, with the kernel that it belongs to and what it names.
    pub(super) requires: Vec<(Option<usize>, &'a Formula, BTreeSet<Need>)>,
}

/// A kernel of the program.
pub(super) struct Member<'a> {
    pub(super) function: &'a Function,
    pub(super) outline: Outline,
    /// The buffer that each parameter names.
    pub(super) buffers: Vec<Option<usize>>,
    /// What its `when` names.
    pub(super) placed_by: BTreeSet<Need>,
}

pub(super) struct Buffer<'a> {
    pub(super) name: &'a str,
    pub(super) page: PageType,
    /// A kernel that stands alone gets its buffers from the host.
    pub(super) decl: Option<&'a BufferDecl>,
    /// What its size depends on.
    pub(super) sized_by: BTreeSet<Need>,
    /// Who takes it: a kernel, its parameter, and as which end.
    pub(super) users: Vec<(usize, usize, End)>,
}

/// What the formulas say about one sample.
pub(super) struct Setup {
    /// Whether each kernel runs on the core, where that is known.
    pub(super) placed: Vec<Option<bool>>,
    /// The depth and the width of each buffer.
    pub(super) sizes: Vec<[Option<Word>; 2]>,
}

/// A sample that no launch could have.
pub(super) enum Invalid {
    /// It fails this requirement.
    Requirement(usize),
    Other,
}

impl From<Trapped> for Invalid {
    fn from(_: Trapped) -> Self {
        Self::Other
    }
}

/// A mistake, with who is part of it.
pub(super) struct Fault {
    pub(super) finding: Finding,
    pub(super) kernels: Vec<usize>,
    pub(super) buffers: Vec<usize>,
}

impl Buffer<'_> {
    /// The kernels that hold one end, each with its parameter.
    pub(super) fn holders(&self, side: Side) -> impl Iterator<Item = (usize, usize)> {
        let holds = move |end: End| if side == Side::Back { end.produces() } else { end.consumes() };
        self.users.iter().filter(move |(.., end)| holds(*end)).map(|(kernel, param, _)| (*kernel, *param))
    }
}

impl<'a> Model<'a> {
    pub(super) fn new(program: &'a Draft) -> Self {
        let has_core_argument = program.arguments.iter().any(|argument| argument.name == "core");
        let (mut needs, mut literals) = (BTreeSet::new(), BTreeSet::new());
        let mut note = |reach: &Reach| {
            needs.extend(reach.needs.iter().cloned());
            literals.extend(&reach.literals);
        };
        let outlines: Vec<_> =
            program.kernels.iter().map(|kernel| Outline::new(&kernel.function, program.wired_by_name)).collect();
        outlines.iter().for_each(|outline| note(&outline.reach));
        let mut named_by = |formula: &Formula| {
            let reach = Reach::of_formula(formula, has_core_argument);
            note(&reach);
            reach.needs
        };

        let (mut kernels, mut buffers) = (Vec::new(), Vec::<Buffer<'a>>::new());
        let mut requires: Vec<_> = program.requires.iter().map(|formula| (None, formula, named_by(formula))).collect();
        for (index, (kernel, outline)) in program.kernels.iter().zip(outlines).enumerate() {
            requires.extend(kernel.requires.iter().map(|formula| (Some(index), formula, named_by(formula))));
            let function = &kernel.function;
            let named = function.params.iter().enumerate().map(|(position, param)| {
                let ParamKind::Buffer(end, page) = param.kind else { return None };
                let at = buffers.iter().position(|buffer| buffer.name == param.name).unwrap_or_else(|| {
                    let decl = program.buffers.iter().find(|decl| decl.name == param.name);
                    let sizes = decl.iter().flat_map(|decl| decl.width.iter().chain([&decl.depth]));
                    let sized_by = sizes.flat_map(&mut named_by).collect();
                    buffers.push(Buffer { name: &param.name, page, decl, sized_by, users: Vec::new() });
                    buffers.len() - 1
                });
                buffers[at].users.push((index, position, end));
                Some(at)
            });
            let buffers = named.collect();
            kernels.push(Member {
                function,
                outline,
                buffers,
                placed_by: kernel.when.iter().flat_map(&mut named_by).collect(),
            });
        }
        Self { program, kernels, buffers, space: Space::new(program, &needs, &literals), requires }
    }

    pub(super) fn placed(&self, witness: &Witness) -> Result<Vec<Option<bool>>, Trapped> {
        let placed = |when: &Formula| Ok(witness.evaluate(when)?.map(|holds| holds != 0));
        self.program.kernels.iter().map(|kernel| kernel.when.as_ref().map_or(Ok(Some(true)), placed)).collect()
    }

    /// A requirement that the macro cannot evaluate may be false, so it rules out every sample.
    pub(super) fn setup(&self, witness: &Witness) -> Result<Setup, Invalid> {
        let placed = self.placed(witness)?;
        for (index, (kernel, formula, _)) in self.requires.iter().enumerate() {
            if kernel.is_none_or(|kernel| placed[kernel] != Some(false))
                && witness.evaluate(formula)?.ok_or(Invalid::Other)? == 0
            {
                return Err(Invalid::Requirement(index));
            }
        }
        let size =
            |formula: Option<&Formula>| match formula.map(|formula| witness.evaluate(formula)).transpose()?.flatten() {
                Some(0) => Err(Invalid::Other),
                size => Ok(size),
            };
        let sizes = self.buffers.iter().map(|Buffer { decl, .. }| {
            Ok([size(decl.map(|decl| &decl.depth))?, size(decl.and_then(|decl| decl.width.as_ref()))?])
        });
        Ok(Setup { placed, sizes: sizes.collect::<Result<_, Invalid>>()? })
    }

    /// What decides whether `fault` happens.
    pub(super) fn needs(&self, fault: &Fault) -> BTreeSet<Need> {
        let kernels = fault.kernels.iter().map(|kernel| &self.kernels[*kernel]);
        let kernels = kernels.flat_map(|kernel| kernel.outline.reach.needs.iter().chain(&kernel.placed_by));
        kernels.chain(fault.buffers.iter().flat_map(|buffer| &self.buffers[*buffer].sized_by)).cloned().collect()
    }
}
