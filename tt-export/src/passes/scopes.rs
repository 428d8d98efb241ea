//! Declares each variable in the innermost block that holds all its uses, just before the first.
//!
//! Each mention of a variable has a [`Path`] from the kernel's body. The declaration goes where the first path and all
//! later ones part. No value is lost between the rounds of a loop: a variable that carries one is set before the loop.

use tt_kernel_ir::ir::{Loc, StmtKind, VarId, walk};

use super::{ALL_ROLES, Pass, Run};
use crate::program::MetalKernel;
use crate::program::tree::{Node, Step, as_declaration};

pub(super) const PASS: Pass = Pass {
    name: "scopes",
    roles: ALL_ROLES,
    run: Run::EachKernel(declare),
    ensures: "each variable is declared before its uses, in a block that holds them",
    find_violation,
    is_lasting: true,
};

/// The position of a statement in each of the blocks round it, with the number of that block in its own statement.
type Path = Vec<(usize, usize)>;

fn declare(kernel: &mut MetalKernel) {
    let mut places = vec![None; kernel.vars.len()];
    find_places(&kernel.body, 0, &mut Vec::new(), &mut places);
    // Arguments are declared by the prologue, and counters by their loops.
    for argument in &kernel.arguments {
        places[argument.var] = None;
    }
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
        let position = path.last().expect("a path leads to a statement").1;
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
        if let Some(var) = node.assigned() {
            mention(var);
        }
        for (number, inner) in node.blocks().enumerate() {
            find_places(inner, number, path, places);
        }
        path.pop();
    }
}

fn find_violation(kernel: &MetalKernel) -> Option<Loc> {
    let mut in_scope = vec![false; kernel.vars.len()];
    for argument in &kernel.arguments {
        in_scope[argument.var] = true;
    }
    find_undeclared(&kernel.body, &mut in_scope)
}

fn find_undeclared(block: &[Node], in_scope: &mut [bool]) -> Option<Loc> {
    for node in block {
        if let Some(var) = as_declaration(node) {
            in_scope[var] = true;
        }
        let counter = if let StmtKind::For { var, .. } = node.kind { Some(var) } else { None };
        let mut is_declared = counter.is_some() || node.assigned().is_none_or(|var| in_scope[var]);
        node.for_each_read(&mut |var| is_declared &= in_scope[var]);
        if !is_declared {
            return Some(node.loc);
        }
        if let Some(var) = counter {
            in_scope[var] = true;
        }
        if let Some(loc) = node.blocks().find_map(|inner| find_undeclared(inner, in_scope)) {
            return Some(loc);
        }
        if let Some(var) = counter {
            in_scope[var] = false;
        }
    }
    for var in block.iter().filter_map(as_declaration) {
        in_scope[var] = false;
    }
    None
}
