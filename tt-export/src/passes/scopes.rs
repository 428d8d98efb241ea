//! Declares each variable in the innermost block that holds all its uses, just before the first.

use tt_kernel_ir::ir::{StmtKind, VarId, walk};

use crate::program::Kernel;
use crate::program::tree::{Node, Step};

/// The position of a statement in each of the blocks round it, with the number of that block in its own statement.
type Path = Vec<(usize, usize)>;

pub(super) fn declare(kernel: &mut Kernel) {
    let mut places = vec![None; kernel.vars.len()];
    find_places(&kernel.body, 0, &mut Vec::new(), &mut places);
    // Arguments are declared by the prologue, and counters by their loops.
    kernel.arguments.iter().for_each(|argument| places[argument.var] = None);
    walk(&kernel.body, &mut |node| {
        if let StmtKind::For { var, .. } = node.kind {
            places[var] = None;
        }
    });
    let mut places: Vec<(Path, VarId)> =
        places.into_iter().zip((0..).map(VarId::new)).filter_map(|(path, var)| Some((path?, var))).collect();
    // Later and deeper ones first, so that no insertion moves a place that is still to come.
    places.sort_unstable();
    for (path, var) in places.into_iter().rev() {
        let mut block = &mut kernel.body;
        for pair in path.windows(2) {
            block = block[pair[0].1].blocks_mut().nth(pair[1].0).expect("the path was found in this tree");
        }
        let position = path.last().map_or(0, |step| step.1);
        block.insert(position, Node::effect(Step::Declare(var), block[position].loc));
    }
}

fn find_places(block: &[Node], number: usize, path: &mut Path, places: &mut [Option<Path>]) {
    for (position, node) in block.iter().enumerate() {
        path.push((number, position));
        let mut mention = |var: VarId| {
            let first = places[var].get_or_insert_with(|| path.clone());
            let shared = first.iter().zip(&*path).take_while(|(a, b)| a == b).count();
            let same_block = first.get(shared).zip(path.get(shared)).is_some_and(|(a, b)| a.0 == b.0);
            first.truncate(shared + usize::from(same_block));
        };
        node.for_each_read(&mut mention);
        node.assigned().into_iter().for_each(mention);
        node.blocks().enumerate().for_each(|(number, inner)| find_places(inner, number, path, places));
        path.pop();
    }
}
