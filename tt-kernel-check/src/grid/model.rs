//! A program, prepared for runs on several cores.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Access, Axis, End, Expr, FabricAction, Far, Function, Loc, Op, Param, ParamId, ParamKind};
use tt_kernel_ir::ir::{Stmt, StmtKind, View, any, walk};
use tt_kernel_ir::program::{Draft, KernelId};

use super::ties::Tie;
use crate::sample::model::Model;
use crate::sample::outline::Scope;

tt_kernel_ir::id! {
    /// An index into [`GridModel::memories`].
    pub(super) struct MemoryId;
    /// An index into [`GridModel::semaphores`].
    pub(super) struct SemaphoreId;
}

/// Lines of the program's kernels.
pub(super) type Lines = BTreeSet<(KernelId, Loc)>;

pub(super) struct GridModel<'a> {
    pub(super) model: Model<'a>,
    /// The buffers of `model`, in its order, and then the tensors.
    pub(super) memories: Vec<Memory<'a>>,
    pub(super) semaphores: Vec<&'a str>,
    /// What each parameter of each kernel names.
    pub(super) bindings: Vec<Vec<Binding>>,
    pub(super) ties: Vec<Tie>,
    /// Every line that waits for a semaphore or may reach another core.
    pub(super) lines: Lines,
    pub(super) uses_fabric: bool,
}

pub(super) struct Memory<'a> {
    pub(super) name: &'a str,
    pub(super) kind: MemoryKind,
    /// Whether runs look for races on it. Its cursors alone order a buffer that no other core reaches.
    pub(super) is_watched: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MemoryKind {
    Ring,
    Scratch,
    Shard,
    /// A tensor that is addressed by page.
    Pages,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Memory(MemoryId),
    Semaphore(SemaphoreId),
    None,
}

fn params(program: &Draft) -> impl Iterator<Item = &Param> {
    program.kernels.iter().flat_map(|kernel| &kernel.function.params)
}

/// Calls `visit` with each effect of a program.
fn for_each_op<'a>(program: &'a Draft, visit: &mut dyn FnMut(KernelId, &'a Op<Expr>, Loc)) {
    for (id, kernel) in KernelId::enumerate(&program.kernels) {
        walk(&kernel.function.body, &mut |stmt| {
            if let Some(op) = stmt.as_op() {
                visit(id, op, stmt.loc);
            }
        });
    }
}

/// Whether a coordinate is the core's own, or a variable that is given nothing else.
fn is_here(function: &Function, coordinate: &Expr, axis: Axis) -> bool {
    let Expr::Var(var) = *coordinate else { return *coordinate == Expr::Here(axis) };
    let is_other = |stmt: &Stmt| {
        stmt.assigned() == Some(var)
            && !matches!(&stmt.kind, StmtKind::Assign { value, .. } if *value == Expr::Here(axis))
    };
    !any(&function.body, &is_other) && function.params.iter().flat_map(|param| &param.words).all(|word| word.0 != var)
}

fn is_input(function: &Function, resource: &Expr) -> bool {
    resource.param().is_some_and(|param| matches!(function.params[param].kind, ParamKind::Tensor(Access::Input, ..)))
}

/// The first line at which a program has to do with other cores or with a semaphore, if there is one.
pub(super) fn first_contact(program: &Draft) -> Option<(KernelId, Loc)> {
    let mut first = None;
    for_each_op(program, &mut |kernel, op, loc| {
        let has_semaphore = || program.kernels[kernel].function.params.iter().any(|p| p.kind == ParamKind::Semaphore);
        let function = &program.kernels[kernel].function;
        let needs_no_order = || match op {
            // Nothing writes an input, and only the launch knows which cores hold its shards.
            Op::Read { from: Far::Core { region, .. }, .. } if is_input(function, &region.resource) => true,
            Op::Read { from: Far::Core { x, y, .. }, .. } | Op::Write { to: Far::Core { x, y, .. }, .. } => {
                is_here(function, x, Axis::X) && is_here(function, y, Axis::Y)
            }
            _ => false,
        };
        if first.is_none()
            && (op.involves_others() && !needs_no_order() || matches!(op, Op::Opaque { .. }) && has_semaphore())
        {
            first = Some((kernel, loc));
        }
    });
    first
}

/// The tensors through which one core can hand pages to another.
///
/// A `set` stays behind a write to a page that its core holds. Only the launch knows which those are, so the tensors
/// of a program with a `set` are left to it.
fn exchanged_tensors(program: &Draft) -> Vec<String> {
    let mut has_set = false;
    for_each_op(program, &mut |_, op, _| has_set |= matches!(op, Op::SemaphoreSend { increment: false, .. }));
    let is_taken = |name: &str, other_than: Access| {
        params(program).any(|param| {
            param.name == name
                && matches!(param.kind, ParamKind::Tensor(access, View::Pages, _) if access != other_than)
        })
    };
    let names = program.arguments.iter().map(|argument| &argument.name);
    names.filter(|name| !has_set && is_taken(name, Access::Input) && is_taken(name, Access::Output)).cloned().collect()
}

/// The buffers and shards that an effect reaches on other cores.
fn remote_resources(op: &Op<Expr>) -> Vec<&Expr> {
    fn of_far(far: &Far<Expr>) -> Option<&Expr> {
        if let Far::Core { region, .. } = far { Some(&region.resource) } else { None }
    }
    match op {
        Op::Read { from: far, .. } | Op::Write { to: far, .. } => of_far(far).into_iter().collect(),
        Op::Multicast { from, into, .. } => vec![&into.as_ref().unwrap_or(from).resource],
        Op::Fabric(op) => match &op.action {
            FabricAction::Send(packet) => packet.to.iter().filter_map(of_far).collect(),
            FabricAction::Connect | FabricAction::Slot | FabricAction::Close => Vec::new(),
        },
        _ => Vec::new(),
    }
}

impl<'a> GridModel<'a> {
    pub(super) fn new(program: &'a Draft) -> Self {
        let of_kernels = program.kernels.iter().flat_map(|kernel| &kernel.requires);
        let ties: Vec<_> = program.requires.iter().chain(of_kernels).filter_map(|it| Tie::new(program, it)).collect();
        let tensors = exchanged_tensors(program);
        let arrays = ties.iter().flat_map(|tie| &tie.targets).map(|target| target.argument.clone()).collect();
        let model = Model::with_scope(program, &Scope::Grid { tensors: tensors.clone(), arrays });

        let buffers = model.buffers.iter().map(|buffer| {
            let is_scratch = |param: &Param| matches!(param.kind, ParamKind::Buffer(End::Scratch, _));
            let is_scratch = params(program).any(|param| param.name == buffer.name && is_scratch(param));
            let kind = if is_scratch { MemoryKind::Scratch } else { MemoryKind::Ring };
            Memory { name: buffer.name, kind, is_watched: is_scratch }
        });
        let mut this = Self {
            memories: buffers.collect(),
            model,
            semaphores: Vec::new(),
            bindings: Vec::new(),
            ties,
            lines: Lines::new(),
            uses_fabric: params(program).any(|param| param.kind == ParamKind::Fabric),
        };
        for (id, kernel) in KernelId::enumerate(&program.kernels) {
            let params = ParamId::enumerate(&kernel.function.params);
            let bindings = params.map(|(position, param)| this.bind(id, position, param, &tensors)).collect();
            this.bindings.push(bindings);
        }
        for_each_op(program, &mut |kernel, op, loc| this.note(kernel, op, loc));
        this
    }

    fn bind(&mut self, kernel: KernelId, position: ParamId, param: &'a Param, exchanged: &[String]) -> Binding {
        let name = param.name.as_str();
        if let Some(buffer) = self.model.kernels[kernel].buffers[position] {
            return Binding::Memory(MemoryId::new(buffer.index()));
        }
        match param.kind {
            ParamKind::Semaphore => {
                let known = SemaphoreId::all(&self.semaphores).find(|id| self.semaphores[*id] == name);
                Binding::Semaphore(known.unwrap_or_else(|| SemaphoreId::push(&mut self.semaphores, name)))
            }
            ParamKind::Tensor(_, view, _) => {
                let kind = if view == View::Shard { MemoryKind::Shard } else { MemoryKind::Pages };
                let is_watched = kind == MemoryKind::Pages && exchanged.contains(&param.name);
                let is_it = |id: &MemoryId| self.memories[*id].name == name && self.memories[*id].kind == kind;
                let known = MemoryId::all(&self.memories).find(is_it);
                Binding::Memory(
                    known.unwrap_or_else(|| MemoryId::push(&mut self.memories, Memory { name, kind, is_watched })),
                )
            }
            _ => Binding::None,
        }
    }

    fn note(&mut self, kernel: KernelId, op: &Op<Expr>, loc: Loc) {
        let is_only_local = match op {
            Op::Fabric(op) => !matches!(op.action, FabricAction::Send(_)),
            _ => matches!(op, Op::SemaphoreSet { .. } | Op::SemaphoreLoad { .. }),
        };
        if op.involves_others() && !is_only_local {
            self.lines.insert((kernel, loc));
        }
        for resource in remote_resources(op) {
            let named: Vec<_> = self.candidates(kernel, resource).collect();
            for binding in named {
                if let Binding::Memory(id) = binding {
                    self.memories[id].is_watched |= self.memories[id].kind != MemoryKind::Pages;
                }
            }
        }
    }

    /// What an operand of a kernel may name: one thing, unless the kernel chooses as it runs.
    pub(super) fn candidates(&self, kernel: KernelId, resource: &Expr) -> impl Iterator<Item = Binding> {
        let only = resource.param();
        let all = ParamId::enumerate(&self.bindings[kernel]);
        all.filter(move |(param, _)| only.is_none_or(|only| only == *param)).map(|(_, binding)| *binding)
    }
}
