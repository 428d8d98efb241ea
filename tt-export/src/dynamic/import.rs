//! Marks what is dynamic in a program that has just been imported, so that no pass relies on its value.

use tt_kernel_ir::ir::{Expr, Fact, Function, VarId};
use tt_kernel_ir::scalar::{Ty, Word};
use tt_runtime::__private::Placed;

use super::host::{Host, number, share, value_at};
use super::shards::{ShardGrids, place_of};
use crate::program::tree::Node;
use crate::program::{Argument, HandleId, Memory, MetalKernel, MetalProgram, Resource, Tensor};

/// `placed` is the launch for `point`.
pub(super) fn mark(program: &mut MetalProgram, placed: &Placed<'_>, host: &Host, point: &[Word]) {
    for tensor in &mut program.tensors {
        let width = host.fact(&tensor.name, tensor.pages.shape, Fact::Width);
        tensor.has_any_width = width.is_some_and(|width| width.constant().is_none());
    }
    let agrees = |value: &Expr, word: Word| {
        assert_eq!(value_at(value, point), Some(word), "the exported function and the launch work out the same");
    };
    for buffer in &program.buffers {
        host.depths.get(&buffer.name).inspect(|depth| agrees(depth, buffer.depth.into()));
    }
    let sources = placed.kernels.iter().filter(|kernel| !kernel.instances.is_empty());
    for (kernel, source) in program.kernels.iter_mut().zip(sources) {
        for ((handle, fact), known) in &mut kernel.facts {
            let handle = &kernel.handles[*handle];
            let value = match (handle.resource, fact) {
                (Resource::Tensor(tensor), _) => host.fact(&handle.name, program.tensors[tensor].pages.shape, *fact),
                (Resource::Buffer(buffer), Fact::Pages | Fact::Slots) => {
                    host.depths.get(&program.buffers[buffer].name).cloned()
                }
                _ => None,
            };
            known.dynamic = value.filter(|value| value.constant().is_none());
            known.dynamic.iter().for_each(|value| agrees(value, known.values[0]));
        }
        for handle in HandleId::all(&kernel.handles).collect::<Vec<_>>() {
            if let Resource::Buffer(buffer) = kernel.handles[handle].resource
                && let Memory::Shard(tensor) = program.buffers[buffer].memory
            {
                mark_shard(kernel, handle, &program.tensors[tensor], host, point);
            }
        }
        mark_arguments(kernel, source.function(), placed, host);
    }
}

/// If a shard's tensor has a dynamic shape, each core works out the facts about its own shard.
fn mark_shard(kernel: &mut MetalKernel, handle: HandleId, tensor: &Tensor, host: &Host, point: &[Word]) {
    let page = tensor.pages.shape;
    let Some(on_host) = host.shard_grids(&tensor.name, page) else { return };
    let name = kernel.handles[handle].name.clone();
    let places: Vec<_> = kernel.cores.iter().map(|core| place_of(host.shardings[&tensor.name], *core)).collect();
    let mut argument = |what: String, values: Vec<Vec<Word>>, dynamic: Option<&Expr>| {
        let var = kernel.new_var(format!("{name}_{what}"), Ty::U32, None);
        kernel.arguments.push(Argument { var, values, dynamic: dynamic.cloned() });
        Expr::Var(var)
    };
    let axes = [(0, "row"), (1, "column")];
    let mut grid = |what: &str, sizes: &[Expr; 2]| {
        axes.map(|(axis, noun)| argument(format!("{what}_{noun}s"), vec![vec![0]; places.len()], Some(&sizes[axis])))
    };
    let in_kernel =
        ShardGrids { ty: Ty::U32, tensor: grid("all", &on_host.tensor), shard: grid("slot", &on_host.shard) };
    let place = axes.map(|(axis, noun)| {
        argument(format!("shard_{noun}"), places.iter().map(|place| vec![place[axis].into()]).collect(), None)
    });
    for ((_, fact), known) in kernel.facts.iter_mut().filter(|((about, _), _)| *about == handle) {
        known.in_kernel = in_kernel.fact(*fact, &place);
        if known.in_kernel.is_none() {
            known.dynamic = host.fact(&tensor.name, page, *fact).filter(|value| value.constant().is_none());
        }
        for (place, word) in places.iter().zip(&known.values) {
            if let Some(value) = on_host.fact(*fact, &place.map(number)) {
                assert_eq!(
                    value_at(&value, point),
                    Some(*word),
                    "the exported kernel and the launch work out the same"
                );
            }
        }
    }
}

fn mark_arguments(kernel: &mut MetalKernel, function: &Function, placed: &Placed<'_>, host: &Host) {
    for param in &function.params {
        for (index, (var, _)) in param.words.iter().enumerate() {
            let value = host.words.get(&(param.name.clone(), index)).filter(|value| value.constant().is_none());
            if let Some((argument, value)) = kernel.arguments.iter_mut().find(|it| it.var == *var).zip(value) {
                argument.dynamic = Some(value.clone());
            }
        }
        if let Some(items) = host.splits.get(&param.name) {
            let bounds: Vec<_> = param.words.iter().map(|(var, _)| *var).collect();
            split_in_kernel(kernel, &param.name, &bounds, items, placed);
        }
    }
}

/// Each core works out its own share. The host then passes one number, and not two for each core.
fn split_in_kernel(kernel: &mut MetalKernel, name: &str, bounds: &[VarId], items: &Expr, placed: &Placed<'_>) {
    kernel.arguments.retain(|argument| !bounds.contains(&argument.var));
    let items_var = kernel.new_var(format!("{name}_items"), Ty::U32, None);
    let values = vec![vec![0]; kernel.cores.len()];
    kernel.arguments.push(Argument { var: items_var, values, dynamic: Some(items.clone()) });

    let position_var = kernel.new_var(format!("{name}_position"), Ty::U32, None);
    let position = |core| placed.cores.iter().position(|other| other == core).expect("it is a core of the launch");
    let values = kernel.cores.iter().map(|core| vec![position(core) as Word]).collect();
    kernel.arguments.push(Argument { var: position_var, values, dynamic: None });

    let values = share(&Expr::Var(items_var), placed.cores.len(), Expr::Var(position_var));
    let assignments = bounds.iter().zip(values).map(|(var, value)| Node::assign(*var, None, value, kernel.loc));
    let assignments: Vec<_> = assignments.collect();
    kernel.body.splice(..0, assignments);
}
