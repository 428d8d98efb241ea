//! A program, prepared for many short runs.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{End, Fact, Function, PageType, ParamId, ParamKind, Side};
use tt_kernel_ir::layout::{self, Claim};
use tt_kernel_ir::machine::Machine;
use tt_kernel_ir::program::{BufferDecl, Draft, Formula, Kernel, KernelId};
use tt_kernel_ir::scalar::Word;

use super::Witness;
use super::needs::{Need, Reach};
use super::outline::{Outline, Scope};
use super::space::Space;
use crate::finding::Finding;
use crate::slice::{Slice, slice};
use crate::witness::Trapped;

tt_kernel_ir::id! {
    /// An index into [`Model::buffers`].
    pub(crate) struct BufferId;
    /// An index into [`Model::requirements`].
    pub(crate) struct RequirementId;
}

pub(crate) struct Model<'a> {
    pub(crate) program: &'a Draft,
    pub(crate) kernels: Vec<ModelKernel<'a>>,
    pub(crate) buffers: Vec<Buffer<'a>>,
    pub(super) claims: Vec<Claim<BufferId>>,
    pub(crate) space: Space,
    pub(crate) requirements: Vec<Requirement<'a>>,
}

pub(crate) struct ModelKernel<'a> {
    pub(crate) function: &'a Function,
    /// What decides its windows.
    pub(crate) slice: Slice,
    pub(crate) outline: Outline,
    /// The buffer that each parameter names.
    pub(crate) buffers: Vec<Option<BufferId>>,
    /// What its `when` names.
    pub(super) placed_by: BTreeSet<Need>,
}

pub(crate) struct Buffer<'a> {
    pub(crate) name: &'a str,
    pub(super) page: PageType,
    /// Every kernel takes it as an `Option`, so a depth of 0 means that it is absent.
    pub(super) optional: bool,
    /// A kernel that stands alone gets its buffers from the host.
    pub(crate) decl: Option<&'a BufferDecl>,
    /// What its size depends on.
    pub(super) sized_by: BTreeSet<Need>,
    pub(crate) users: Vec<User>,
}

/// A parameter that names a buffer.
#[derive(Clone, Copy)]
pub(crate) struct User {
    pub(crate) kernel: KernelId,
    pub(crate) param: ParamId,
    end: End,
}

/// A `#[requires]`.
pub(crate) struct Requirement<'a> {
    /// The kernel that it belongs to, unless it is the program's.
    kernel: Option<KernelId>,
    pub(crate) formula: &'a Formula,
    /// What it names.
    pub(super) needs: BTreeSet<Need>,
}

/// What the formulas say about one sample.
pub(crate) struct Setup {
    /// Whether each kernel runs on the core, where that is known.
    pub(crate) placed: Vec<Option<bool>>,
    /// The size of each buffer.
    pub(crate) sizes: Vec<Size>,
    /// A requirement that could not be evaluated.
    pub(super) assumed: Option<RequirementId>,
}

/// The size of a buffer, as far as it is known.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) depth: Option<Word>,
    pub(crate) width: Option<Word>,
}

/// A sample that no launch could have.
pub(crate) enum Invalid {
    /// It fails this requirement.
    Requirement(RequirementId),
    /// It meets them all, and the arithmetic of a buffer's size fails.
    Size(Box<Finding>),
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
    pub(super) kernels: Vec<KernelId>,
    pub(super) buffers: Vec<BufferId>,
}

impl Setup {
    /// Whether a kernel certainly runs on the core.
    pub(crate) fn is_placed(&self, kernel: KernelId) -> bool {
        self.placed[kernel] == Some(true)
    }
}

impl Buffer<'_> {
    /// Those who hold the end at `side`.
    pub(crate) fn holders(&self, side: Side) -> impl Iterator<Item = User> {
        self.users.iter().copied().filter(move |user| user.end.holds(side))
    }

    /// Whether it has cursors, as scratch has not.
    pub(crate) fn is_circular(&self) -> bool {
        self.users.iter().any(|user| user.end != End::Scratch)
    }

    fn size(&self, witness: &Witness) -> Result<Size, Invalid> {
        let Some(decl) = self.decl else { return Ok(Size { depth: None, width: None }) };
        let evaluate = |formula: &Formula| {
            witness.evaluate(formula).map_err(|Trapped(trap)| match trap {
                Some((error, loc)) => Invalid::Size(Finding::new(&formula.function, loc, *error).into()),
                None => Invalid::Other,
            })
        };
        let depth = evaluate(&decl.depth)?;
        if self.optional && depth == Some(0) {
            return Ok(Size { depth, width: None });
        }
        let width = decl.width.as_ref().map(evaluate).transpose()?.flatten();
        if depth == Some(0) || width == Some(0) { Err(Invalid::Other) } else { Ok(Size { depth, width }) }
    }
}

impl<'a> Model<'a> {
    pub(crate) fn new(program: &'a Draft) -> Self {
        Self::with_scope(program, &Scope::Core)
    }

    pub(crate) fn with_scope(program: &'a Draft, scope: &Scope) -> Self {
        let has_core_argument = program.arguments.iter().any(|argument| argument.name == "core");
        let cut = |kernel: &Kernel| {
            let slice = slice(&kernel.function);
            let outline = Outline::new(&kernel.function, &slice, program.wired_by_name, scope);
            (slice, outline)
        };
        let cuts: Vec<_> = program.kernels.iter().map(cut).collect();
        let mut all = Reach::default();
        for (_, outline) in &cuts {
            all.add(&outline.reach);
        }
        let mut named_by = |formula: &Formula| {
            let reach = Reach::of_formula(formula, has_core_argument);
            all.add(&reach);
            reach.needs
        };

        let mut kernels = Vec::new();
        let mut buffers = Vec::<Buffer<'a>>::new();
        let mut requirements = Vec::new();
        // One core cannot tell what the launch is.
        let is_in_scope = |formula: &&Formula| *scope != Scope::Core || !program.names_launch(formula);
        for formula in program.requires.iter().filter(is_in_scope) {
            requirements.push(Requirement { kernel: None, formula, needs: named_by(formula) });
        }
        for ((id, kernel), (slice, outline)) in KernelId::enumerate(&program.kernels).zip(cuts) {
            for formula in kernel.requires.iter().filter(is_in_scope) {
                requirements.push(Requirement { kernel: Some(id), formula, needs: named_by(formula) });
            }
            let function = &kernel.function;
            let named = ParamId::enumerate(&function.params).map(|(position, param)| {
                let ParamKind::Buffer(end, page) = param.kind else { return None };
                let name = param.name.as_str();
                let known = BufferId::all(&buffers).find(|buffer| buffers[*buffer].name == name);
                let buffer = known.unwrap_or_else(|| {
                    let decl = program.buffer(name);
                    let sized_by = decl.into_iter().flat_map(BufferDecl::sizes).flat_map(&mut named_by).collect();
                    BufferId::push(
                        &mut buffers,
                        Buffer { name, page, optional: true, decl, sized_by, users: Vec::new() },
                    )
                });
                buffers[buffer].optional &= param.optional;
                buffers[buffer].users.push(User { kernel: id, param: position, end });
                Some(buffer)
            });
            let buffers = named.collect();
            let placed_by = kernel.when.iter().flat_map(&mut named_by).collect();
            kernels.push(ModelKernel { function, slice, outline, buffers, placed_by });
        }
        let claims = layout::claims(&program.kernels, |kernel, param| kernels[kernel].buffers[param]);
        let functions = kernels.iter().map(|kernel| &kernel.outline.cut);
        let functions = functions.chain(program.formulas().map(|formula| &formula.function));
        let space = Space::new(program, functions.flat_map(|function| &function.params), &all, scope);
        Self { program, kernels, buffers, claims, space, requirements }
    }

    pub(super) fn placed(&self, witness: &Witness) -> Result<Vec<Option<bool>>, Trapped> {
        let placed = |when: &Formula| Ok(witness.evaluate(when)?.map(|holds| holds != 0));
        self.program.kernels.iter().map(|kernel| kernel.when.as_ref().map_or(Ok(Some(true)), placed)).collect()
    }

    /// A requirement that the macro cannot evaluate may be false, so it rules out every sample.
    pub(crate) fn setup(&self, witness: &Witness) -> Result<Setup, Invalid> {
        let setup = self.hopeful_setup(witness)?;
        if setup.assumed.is_some() { Err(Invalid::Other) } else { Ok(setup) }
    }

    /// The same, but such a requirement is taken to hold.
    pub(super) fn hopeful_setup(&self, witness: &Witness) -> Result<Setup, Invalid> {
        let placed = self.placed(witness)?;
        let mut assumed = None;
        for (id, Requirement { kernel, formula, .. }) in RequirementId::enumerate(&self.requirements) {
            if kernel.is_some_and(|kernel| placed[kernel] == Some(false)) {
                continue;
            }
            match witness.evaluate(formula)? {
                Some(0) => return Err(Invalid::Requirement(id)),
                Some(_) => {}
                None => assumed = assumed.or(Some(id)),
            }
        }
        let sizes = self.buffers.iter().map(|buffer| buffer.size(witness)).collect::<Result<_, _>>()?;
        Ok(Setup { placed, sizes, assumed })
    }

    /// A machine at the start of a kernel, which knows the sizes of its buffers.
    pub(crate) fn machine(&self, kernel: KernelId, witness: &Witness, setup: &Setup) -> Machine<'_> {
        let kernel = &self.kernels[kernel];
        let mut machine = witness.machine(&kernel.outline.cut, &kernel.outline.code);
        for (param, buffer) in ParamId::enumerate(&kernel.buffers) {
            let Some(buffer) = *buffer else { continue };
            let Size { depth, width } = setup.sizes[buffer];
            if let Some(depth) = depth {
                machine.set_fact(param, Fact::Pages, depth);
                machine.set_fact(param, Fact::Present, (depth != 0).into());
            }
            if let Some(width) = width {
                machine.set_fact(param, Fact::Width, width);
            }
        }
        machine
    }

    /// What decides whether `fault` happens.
    pub(super) fn needs(&self, fault: &Fault) -> BTreeSet<Need> {
        let mut needs = BTreeSet::new();
        let mut buffers = fault.buffers.clone();
        for kernel in fault.kernels.iter().map(|kernel| &self.kernels[*kernel]) {
            needs.extend(kernel.outline.reach.needs.iter().chain(&kernel.placed_by).cloned());
            // A kernel branches on whether these are present.
            buffers.extend(kernel.buffers.iter().flatten().filter(|buffer| self.buffers[**buffer].optional));
        }
        needs.extend(buffers.iter().flat_map(|buffer| &self.buffers[*buffer].sized_by).cloned());
        needs
    }
}
