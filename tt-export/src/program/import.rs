//! Takes over a placed launch, with its statements as they are.
//!
//! Each parameter that the launch binds becomes a handle, and a shard becomes a circular buffer. An absent parameter
//! becomes [`Expr::NO_RESOURCE`]. The words of plain values become arguments.

use std::collections::{BTreeMap, BTreeSet};

use tt_kernel_ir::Core;
use tt_kernel_ir::ir::{
    Expr, Fact, Far, Function, Op, ParamId, ParamKind, Stmt, StmtKind, Var, VarId, View, any, edit_all_exprs, walk,
};
use tt_kernel_ir::scalar::Ty;
use tt_runtime::__private::{Binding, BufferId as LaunchBufferId, ComputeSync, Placed, PlacedKernel};
use tt_vector::Target;

use super::tree::{Node, Step};
use super::vector::with_library_called;
use super::{
    Argument, Buffer, BufferId, FactValues, Handle, HandleId, Memory, MetalKernel, MetalProgram, NO_LOC, Pages,
    Resource, SemaphoreId, Tensor, TensorId, parameters,
};

pub(super) fn import(placed: &Placed<'_>, sync: ComputeSync) -> MetalProgram {
    let buffers = LaunchBufferId::enumerate(&placed.buffers).map(|(id, buffer)| Buffer {
        name: buffer.name.clone(),
        pages: Pages { format: buffer.format, shape: buffer.shape, stride: buffer.stride },
        depth: buffer.depth,
        bytes: placed.buffers[buffer.memory].bytes().try_into().expect("a placed buffer fits L1"),
        memory: if buffer.memory == id { Memory::Own } else { Memory::Within(BufferId::new(buffer.memory.index())) },
    });
    let (tensors, parameters) = parameters::collect(placed);
    let mut program = MetalProgram {
        name: placed.name.clone(),
        board: placed.device.board(),
        cores: placed.cores.clone(),
        buffers: buffers.collect(),
        shared_l1: shared_l1(placed),
        tensors,
        parameters,
        semaphores: placed.semaphores.clone(),
        kernels: Vec::new(),
        fidelity: placed.settings.fidelity,
        bfp8_precise: placed.settings.bfp8_precise,
        banks: None,
        shares_nocs: false,
        mesh: None,
    };
    for source in placed.kernels.iter().filter(|kernel| !kernel.instances.is_empty()) {
        let kernel = Importer { placed, source, program: &mut program }.kernel(sync);
        program.kernels.push(kernel);
    }
    program
}

fn shared_l1(placed: &Placed<'_>) -> Vec<(BufferId, Vec<Core>)> {
    if placed.buffers.iter().all(|buffer| !buffer.is_on.contains(&false)) {
        return Vec::new();
    }
    let mut buffers: Vec<_> = BufferId::enumerate(&placed.buffers).collect();
    buffers.sort_by_key(|(_, buffer)| buffer.address);
    let cores =
        |is_on: &[bool]| placed.cores.iter().zip(is_on).filter(|(_, is_on)| **is_on).map(|(core, _)| *core).collect();
    buffers.into_iter().map(|(index, buffer)| (index, cores(&buffer.is_on))).collect()
}

struct Importer<'a> {
    placed: &'a Placed<'a>,
    source: &'a PlacedKernel,
    program: &'a mut MetalProgram,
}

impl Importer<'_> {
    fn kernel(mut self, sync: ComputeSync) -> MetalKernel {
        let source = self.source;
        let function = source.function();
        let mut handles = Vec::new();
        let mut handle_of_param = Vec::new();
        for param in ParamId::all(&function.params) {
            handle_of_param.push(self.handle(param).map(|handle| HandleId::push(&mut handles, handle)));
        }
        let mut vars = function.vars.clone();
        let arguments = self.arguments(&mut vars);
        let target = Target { arch: self.program.board.arch(), is_wide: source.dst_mode().wide };
        MetalKernel {
            name: function.name.clone(),
            role: source.kernel().role,
            cores: source.instances.iter().map(|instance| instance.core).collect(),
            dst: source.dst_mode(),
            uses_half_slots: self.placed.uses_half_slots(source),
            sync,
            formats: source.formats.clone(),
            handles,
            facts: self.facts(&handle_of_param),
            choices: vec![Vec::new(); vars.len()],
            known: vec![None; vars.len()],
            vars,
            arguments,
            target,
            body: body(function, &handle_of_param, target),
            loc: function.loc,
            locations: function.origins.iter().map(|origin| origin.location.clone()).collect(),
            labels: count_labels(function),
            direct: Vec::new(),
            nocs: Vec::new(),
            reports_loads: false,
        }
    }

    /// The handle for `param`, unless it is absent or no resource.
    fn handle(&mut self, param: ParamId) -> Option<Handle> {
        let declared = &self.source.function().params[param];
        let name = declared.name.clone();
        match self.source.bindings[param] {
            Binding::None => None,
            Binding::Semaphore(id) => {
                Some(Handle { name, resource: Resource::Semaphore(SemaphoreId::new(id.index())), pages: None })
            }
            Binding::Buffer(id) => {
                let buffer = BufferId::new(id.index());
                Some(Handle {
                    name,
                    resource: Resource::Buffer(buffer),
                    pages: Some(self.program.buffers[buffer].pages),
                })
            }
            Binding::Tensor(source) => {
                let parameter = parameters::find(&self.program.tensors, &self.program.parameters, &name, source);
                let tensor = self.program.parameters[parameter.expect("every bound tensor was collected")].tensor;
                // A state holds for the pages of one bank, and which those are depends on the number of banks.
                let sets_state = |stmt: &Stmt| matches!(stmt.as_op(), Some(Op::SetState { far: Far::Page { .. }, .. }));
                let is_by_bank = matches!(declared.kind, ParamKind::Tensor(_, View::Banks, _));
                if is_by_bank || any(&self.source.function().body, &sets_state) {
                    self.program.banks = Some(self.placed.device.chip().dram_banks());
                }
                let resource = match declared.kind {
                    ParamKind::Tensor(_, View::Shard, _) => Resource::Buffer(self.shard_buffer(tensor)),
                    _ => Resource::Tensor(tensor),
                };
                Some(Handle { name, resource, pages: Some(self.program.tensors[tensor].pages) })
            }
        }
    }

    fn shard_buffer(&mut self, tensor: TensorId) -> BufferId {
        let memory = Memory::Shard(tensor);
        if let Some(index) = self.program.buffers.iter().position(|buffer| buffer.memory == memory) {
            return BufferId::new(index);
        }
        let Tensor { name, source, pages, .. } = self.program.tensors[tensor].clone();
        let depth =
            self.placed.tensors[source].raw.shard_slots().expect("a launch binds only a sharded tensor to a shard");
        BufferId::push(&mut self.program.buffers, Buffer::new(name, pages, depth, memory))
    }

    /// The arguments. A slice's array in `vars` shrinks to the longest that a core is given, and zeros pad the others.
    fn arguments(&self, vars: &mut [Var]) -> Vec<Argument> {
        let function = self.source.function();
        let instances = &self.source.instances;
        let mut arguments: Vec<Argument> = Vec::new();
        for (id, param) in ParamId::enumerate(&function.params) {
            for (position, &(var, element)) in param.words.iter().enumerate() {
                let known = arguments.iter().position(|argument| argument.var == var);
                let index = known.unwrap_or_else(|| {
                    arguments.push(Argument { var, values: vec![Vec::new(); instances.len()], dynamic: None });
                    arguments.len() - 1
                });
                for (values, instance) in arguments[index].values.iter_mut().zip(instances) {
                    if let Some(&word) = instance.words[id].get(position) {
                        let element = element as usize;
                        values.resize(values.len().max(element + 1), 0);
                        values[element] = word;
                    }
                }
            }
        }
        for argument in &mut arguments {
            let mut len = 1;
            if let Some(declared) = &mut vars[argument.var].len {
                let longest = argument.values.iter().map(Vec::len).fold(0, usize::max);
                *declared = elements_named(function, argument.var, *declared).max(longest as u32);
                len = *declared as usize;
            }
            for values in &mut argument.values {
                values.resize(len, 0);
            }
        }
        arguments
    }

    /// Each fact that the kernel asks for, about each handle.
    fn facts(&self, handle_of_param: &[Option<HandleId>]) -> BTreeMap<(HandleId, Fact), FactValues> {
        let function = self.source.function();
        let mut asked = BTreeSet::new();
        walk_exprs(function, &mut |expr| {
            if let Expr::Fact(fact, _) = expr {
                asked.insert(*fact);
            }
        });
        let mut facts = BTreeMap::new();
        for (id, param) in ParamId::enumerate(&function.params) {
            let Some(handle) = handle_of_param[id] else { continue };
            let binding = self.source.bindings[id];
            for &fact in &asked {
                let is_depth = fact == Fact::Pages && matches!(binding, Binding::Buffer(_));
                let name = format!("{}_{}", param.name, if is_depth { "depth" } else { fact.method() });
                let cores = self.source.instances.iter().map(|instance| instance.core);
                let values = cores.map(|core| self.placed.fact(fact, &param.kind, binding, core).into()).collect();
                facts.insert((handle, fact), FactValues { name, values, dynamic: None, in_kernel: None });
            }
        }
        facts
    }
}

/// The statements of `function`, with handles in place of parameters.
fn body(function: &Function, handle_of_param: &[Option<HandleId>], target: Target) -> Vec<Node> {
    let convert = |stmt: &Stmt| stmt.filter_map(&mut |op| Some(Step::Op(with_library_called(op, target))));
    let mut body: Vec<Node> = function.body.iter().filter_map(convert).collect();
    edit_all_exprs(&mut body, &mut |expr| {
        if let Expr::Const(word, Ty::Resource) = *expr {
            let handle = ParamId::of(word).and_then(|param| handle_of_param[param]);
            *expr = handle.map_or(Expr::NO_RESOURCE, HandleId::expr);
        } else if let Expr::Unary(.., loc) | Expr::Binary(.., loc) = expr {
            *loc = NO_LOC;
        }
    });
    body
}

fn count_labels(function: &Function) -> usize {
    let mut count = 0;
    walk(&function.body, &mut |stmt| {
        if let Some(label) = stmt.label() {
            count = count.max(label.index() + 1);
        }
    });
    count
}

/// The length that `array` must keep for its constant indices. C++ compilers refuse one past the end, reached or not.
fn elements_named(function: &Function, array: VarId, declared: u32) -> u32 {
    let mut needed = 0;
    let mut note = |var: VarId, index: &Expr| {
        if let Some(index) = index.constant().filter(|index| var == array && *index < declared.into()) {
            needed = needed.max(index as u32 + 1);
        }
    };
    walk_exprs(function, &mut |expr| {
        if let Expr::Element(var, index) = expr {
            note(*var, index);
        }
    });
    walk(&function.body, &mut |stmt| {
        if let StmtKind::Assign { var, index: Some(index), .. } = &stmt.kind {
            note(*var, index);
        }
    });
    needed
}

fn walk_exprs(function: &Function, visit: &mut dyn FnMut(&Expr)) {
    walk(&function.body, &mut |stmt| stmt.for_each_expr(&mut |expr| expr.walk(&mut |inner| visit(inner))));
}
