//! Puts each node after those whose results it takes. Nodes that are in order stay as they are.

use std::collections::{BTreeSet, HashMap};

use tt_runtime::Result;

use super::bad_model;
use super::proto::{Body, Node, name_of};
use crate::error::printable;

/// What errors and reports call a node.
pub(super) fn origin(node: &Node) -> String {
    let operation = printable(&node.operation);
    match node.outputs.iter().find(|name| !name.is_empty()) {
        Some(output) if node.name.is_empty() => format!("the node that makes `{}` ({operation})", printable(output)),
        _ => format!("node `{}` ({operation})", printable(&node.name)),
    }
}

/// Sorts a graph and those in it. It gives the names that they take from outside.
pub(super) fn sort(body: &mut Body) -> Result<BTreeSet<String>> {
    let mut captured = Vec::new();
    for node in &mut body.nodes {
        let mut names = Vec::new();
        for inner in node.attributes.iter_mut().filter_map(|attribute| attribute.body.as_deref_mut()) {
            names.extend(sort(inner)?);
        }
        captured.push(names);
    }

    let given = body.inputs.iter().map(name_of).chain(body.initializers.iter().map(|tensor| tensor.name.as_str()));
    let mut makers: HashMap<&str, Option<usize>> = given.map(|name| (name, None)).collect();
    for (index, node) in body.nodes.iter().enumerate() {
        for name in node.outputs.iter().filter(|name| !name.is_empty()) {
            if makers.insert(name, Some(index)).is_some() {
                return Err(bad_model(format!("in {}: `{}` is defined twice", origin(node), printable(name))));
            }
        }
    }

    let mut outside = BTreeSet::new();
    let mut maker = |name: &str| {
        if !makers.contains_key(name) && !name.is_empty() {
            outside.insert(name.to_owned());
        }
        makers.get(name).copied().flatten()
    };
    let mut needs: Vec<Vec<usize>> = Vec::new();
    for (node, captured) in body.nodes.iter().zip(&captured) {
        needs.push(node.inputs.iter().chain(captured).filter_map(|name| maker(name)).collect());
    }
    for output in &body.outputs {
        maker(name_of(output));
    }

    let places = places(needs).map_err(|index| {
        bad_model(format!("in {}: it needs its own result, so the graph has a cycle", origin(&body.nodes[index])))
    })?;
    let mut placed: Vec<_> = places.into_iter().zip(std::mem::take(&mut body.nodes)).collect();
    placed.sort_by_key(|(place, _)| *place);
    body.nodes = placed.into_iter().map(|(_, node)| node).collect();
    Ok(outside)
}

/// The place of each node in a depth-first order, or a node on a cycle.
fn places(mut needs: Vec<Vec<usize>>) -> Result<Vec<usize>, usize> {
    let mut places = vec![None; needs.len()];
    let mut is_entered = vec![false; needs.len()];
    let mut next = 0;
    for root in 0..needs.len() {
        let mut path = if is_entered[root] { Vec::new() } else { vec![root] };
        while let Some(&node) = path.last() {
            is_entered[node] = true;
            match needs[node].pop() {
                Some(needed) if places[needed].is_some() => {}
                Some(needed) if is_entered[needed] => return Err(needed),
                Some(needed) => path.push(needed),
                None => {
                    places[node] = Some(next);
                    next += 1;
                    path.pop();
                }
            }
        }
    }
    Ok(places.into_iter().flatten().collect())
}
