//! Takes over a placed launch: shards become circular buffers, facts become arguments, and checks are dropped.

use std::collections::HashMap;

use tt_kernel_ir::ir::{self, Expr, Fact, Loc, Op, ParamKind, Stmt, StmtKind, VarId, View, edit_all_exprs, walk};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::{Core, PageShape, TILE_ELEMENTS};
use tt_runtime::__private::{Binding, Placed, PlacedKernel};

use super::tree::{Node, Step};
use super::{
    Argument, Buffer, Handle, Kernel, Memory, Named, Pages, Program, Resource, Tensor, binary, handle_expr, parameters,
};

pub(super) fn import(placed: &Placed<'_>) -> Program {
    let buffers = placed.buffers.iter().map(|buffer| Buffer {
        name: buffer.name.clone(),
        pages: Pages { format: buffer.format, shape: buffer.shape, stride: buffer.stride },
        depth: buffer.depth,
        memory: Memory::Own,
    });
    let (tensors, parameters) = parameters::collect(placed);
    let mut program = Program {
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
    };
    for source in placed.kernels.iter().filter(|kernel| !kernel.instances.is_empty()) {
        let kernel = Importer { placed, source, handles: Vec::new(), facts: HashMap::new() }.kernel(&mut program);
        program.kernels.push(kernel);
    }
    program
}

fn shared_l1(placed: &Placed<'_>) -> Vec<(usize, Vec<Core>)> {
    if placed.buffers.iter().all(|buffer| !buffer.is_on.contains(&false)) {
        return Vec::new();
    }
    let mut buffers: Vec<_> = placed.buffers.iter().enumerate().collect();
    buffers.sort_by_key(|(_, buffer)| buffer.address);
    let cores =
        |is_on: &[bool]| placed.cores.iter().zip(is_on).filter(|(_, is_on)| **is_on).map(|(core, _)| *core).collect();
    buffers.into_iter().map(|(index, buffer)| (index, cores(&buffer.is_on))).collect()
}

struct Importer<'a> {
    placed: &'a Placed<'a>,
    source: &'a PlacedKernel,
    /// The parameter behind each handle.
    handles: Vec<usize>,
    facts: HashMap<(Handle, Fact), VarId>,
}

impl Importer<'_> {
    fn kernel(mut self, program: &mut Program) -> Kernel {
        let (source, function) = (self.source, self.source.function());
        self.handles = (0..function.params.len()).filter(|&param| source.bindings[param] != Binding::None).collect();
        let mut next_label = 0;
        ir::walk(&function.body, &mut |stmt| {
            if let StmtKind::For { label, .. } | StmtKind::Loop { label, .. } | StmtKind::Block { label, .. } =
                stmt.kind
            {
                next_label = next_label.max(label.index() + 1);
            }
        });
        let mut kernel = Kernel {
            name: function.name.clone(),
            role: source.kernel().role,
            cores: source.instances.iter().map(|instance| instance.core).collect(),
            dst: source.dst_mode(),
            formats: source.formats.clone(),
            handles: self.handles.iter().filter_map(|&param| self.named(program, param)).collect(),
            vars: function.vars.clone(),
            choices: vec![Vec::new(); function.vars.len()],
            arguments: self.arguments(),
            known: vec![None; function.vars.len()],
            body: Vec::new(),
            loc: function.loc,
            locations: function.origins.iter().map(|origin| origin.location.clone()).collect(),
            next_label,
            direct: Vec::new(),
            nocs: Vec::new(),
        };
        let mut body: Vec<Node> = function.body.iter().filter_map(without_checks).collect();
        edit_all_exprs(&mut body, &mut |expr| self.normalise(expr));
        find_choices(&mut kernel, &body);
        edit_all_exprs(&mut body, &mut |expr| match expr {
            Expr::Fact(fact, resource) => *expr = self.fact(&mut kernel, *fact, resource),
            Expr::Var(var) => {
                if let [only] = kernel.choices[*var][..] {
                    *expr = handle_expr(only);
                }
            }
            _ => {}
        });
        Kernel { body, ..kernel }
    }

    /// Numbers resources by handle, and forgets where operators stood so that equal expressions compare equal.
    fn normalise(&self, expr: &mut Expr) {
        match expr {
            Expr::Const(word, Ty::Resource) => {
                *word = self.handles.iter().position(|&param| param as Word == *word).unwrap_or_default() as Word;
            }
            Expr::Unary(.., loc) | Expr::Binary(.., loc) => *loc = Loc::new(0),
            _ => {}
        }
    }

    fn named(&self, program: &mut Program, param: usize) -> Option<Named> {
        let ir::Param { name, kind, .. } = &self.source.function().params[param];
        let (resource, pages) = match (self.source.bindings[param], kind) {
            (Binding::None, _) => return None,
            (Binding::Semaphore(id), _) => (Resource::Semaphore(id), None),
            (Binding::Buffer(index), _) => (Resource::Buffer(index), Some(program.buffers[index].pages)),
            (Binding::Tensor(source), _) => {
                let parameter = parameters::find(&program.tensors, &program.parameters, name, source)?;
                let index = program.parameters[parameter].tensor;
                if matches!(kind, ParamKind::Tensor(_, View::Banks, _)) {
                    program.banks = Some(self.placed.device.chip().dram_banks());
                }
                let resource = match kind {
                    ParamKind::Tensor(_, View::Shard, _) => Resource::Buffer(self.shard_buffer(program, index)),
                    _ => Resource::Tensor(index),
                };
                (resource, Some(program.tensors[index].pages))
            }
        };
        Some(Named { name: name.clone(), resource, pages })
    }

    fn shard_buffer(&self, program: &mut Program, tensor: usize) -> usize {
        let memory = Memory::Shard(tensor);
        program.buffers.iter().position(|buffer| buffer.memory == memory).unwrap_or_else(|| {
            let Tensor { name, source, pages, .. } = program.tensors[tensor].clone();
            let depth = self.placed.tensors[source].raw.shard_slots().unwrap_or(1);
            program.buffers.push(Buffer { name, pages, depth, memory });
            program.buffers.len() - 1
        })
    }

    fn arguments(&self) -> Vec<Argument> {
        let (function, instances) = (self.source.function(), &self.source.instances);
        let mut arguments: Vec<Argument> = Vec::new();
        for (number, param) in function.params.iter().enumerate() {
            for (position, &(var, element)) in param.words.iter().enumerate() {
                let index = arguments.iter().position(|argument| argument.var == var).unwrap_or_else(|| {
                    let len = function.vars[var].len.unwrap_or(1) as usize;
                    arguments.push(Argument { var, values: vec![vec![0; len]; instances.len()] });
                    arguments.len() - 1
                });
                for (values, instance) in arguments[index].values.iter_mut().zip(instances) {
                    values[element as usize] = instance.words[number][position];
                }
            }
        }
        arguments
    }

    /// A fact about a resource that may be chosen at run time.
    fn fact(&mut self, kernel: &mut Kernel, fact: Fact, resource: &Expr) -> Expr {
        let candidates = kernel.candidates(resource);
        let Some((&last, others)) = candidates.split_last() else { return Expr::u32(0) };
        let mut chosen = self.fact_of(kernel, fact, last);
        for &handle in others {
            if self.fact_values(fact, handle) != self.fact_values(fact, last) {
                let is_it = binary(BinOp::Eq, Ty::Resource, resource.clone(), handle_expr(handle));
                chosen = Expr::select(is_it, self.fact_of(kernel, fact, handle), chosen);
            }
        }
        chosen
    }

    fn fact_of(&mut self, kernel: &mut Kernel, fact: Fact, handle: Handle) -> Expr {
        let Named { name, pages, .. } = &kernel.handles[handle];
        if fact == Fact::Width && pages.is_some_and(|pages| pages.shape == PageShape::Tile) {
            return Expr::u32(TILE_ELEMENTS);
        }
        let is_buffer = matches!(self.source.bindings[self.handles[handle]], Binding::Buffer(_));
        let name = format!("{name}_{}", if is_buffer && fact == Fact::Pages { "depth" } else { fact.method() });
        let values = self.fact_values(fact, handle);
        Expr::Var(*self.facts.entry((handle, fact)).or_insert_with(|| {
            let var = kernel.new_var(name, Ty::U32, None);
            kernel.arguments.push(Argument { var, values });
            var
        }))
    }

    fn fact_values(&self, fact: Fact, handle: Handle) -> Vec<Vec<Word>> {
        let param = self.handles[handle];
        let (kind, binding) = (&self.source.function().params[param].kind, self.source.bindings[param]);
        let on = |core| vec![self.placed.fact(fact, kind, binding, core).into()];
        self.source.instances.iter().map(|instance| on(instance.core)).collect()
    }
}

/// The statement without its checks, which verification has shown to hold.
fn without_checks(stmt: &Stmt) -> Option<Node> {
    stmt.filter_map(&mut |op| match op {
        Op::Index { .. } | Op::Slice { .. } | Op::Locate { .. } | Op::Cover(_) | Op::Keep(_) => None,
        _ => Some(Step::Op(op.clone())),
    })
}

/// Gives each variable that holds a resource every handle that is assigned to it anywhere.
fn find_choices(kernel: &mut Kernel, body: &[Node]) {
    let mut grown = true;
    while std::mem::take(&mut grown) {
        walk(body, &mut |node| {
            if let StmtKind::Assign { var, value, .. } = &node.kind
                && kernel.var(*var).ty == Ty::Resource
            {
                for handle in kernel.candidates(value) {
                    let choices = &mut kernel.choices[*var];
                    if !choices.contains(&handle) {
                        choices.push(handle);
                        grown = true;
                    }
                }
            }
        });
    }
}
