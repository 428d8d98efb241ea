//! Compiles a graph to the cheapest routine that a small search finds.
//!
//! The search tries each combination of three choices, and counts the cycles of those that fit in the registers:
//!
//! - whether equal nodes are computed once, which may keep a value alive for longer;
//! - how many vectors go side by side, which fills the cycle after each multiply-add;
//! - how many constants stay in registers for the whole loop, the dearest to load first.
//!
//! None of them changes a bit of any result. With no sharing and one vector, a graph needs the registers that
//! `expand::pressure` counts, so some attempt fits.

mod allocate;
mod schedule;

use std::collections::HashMap;

use tt_kernel_ir::{Arch, Diagnostic};

use self::allocate::{Attempt, Code};
use crate::expand::graph::{Graph, Kind, Node, NodeId};
use crate::expand::{expand, pressure};
use crate::instruction::Register;
use crate::routine::{Routine, Scalars, VECTORS};
use crate::source::Source;
use crate::verify::verify;
use crate::{Target, waits};

/// Several vectors go side by side only while the loop stays this short, since the math thread has little room for code.
const LONGEST_INTERLEAVED: usize = 160;

/// A graph, outside constant evaluation.
struct Nodes {
    nodes: Vec<Node>,
    results: Vec<NodeId>,
}

impl Nodes {
    /// The nodes of `graph`, of which equal ones are merged if they `may_merge`.
    fn merged(graph: &Graph, may_merge: fn(&Node) -> bool) -> Self {
        let mut nodes = Vec::new();
        let mut known = HashMap::new();
        let mut moved: Vec<NodeId> = Vec::new();
        for old in &graph.nodes[..graph.len] {
            let operands: Vec<_> = old.operands().iter().map(|&operand| moved[operand]).collect();
            let node = Node::new(old.kind, &operands);
            let id = if may_merge(&node) { *known.entry(node).or_insert(nodes.len()) } else { nodes.len() };
            if id == nodes.len() {
                nodes.push(node);
            }
            moved.push(id);
        }
        Self { nodes, results: graph.results().iter().map(|&result| moved[result]).collect() }
    }
}

pub(crate) fn compile(source: &'static Source, target: Target, scalars: Scalars) -> Result<Routine, Diagnostic> {
    let graph = expand(source, target)?;
    if let Some(message) = pressure::check(&graph, source.name) {
        return Err(message.into());
    }
    let mut variants = vec![Nodes::merged(&graph, |_| true), Nodes::merged(&graph, Node::is_leaf)];
    variants.dedup_by_key(|variant| variant.nodes.len());

    let mut best: Option<(u32, usize, Code)> = None;
    for nodes in &variants {
        for ways in [1, 2, 4] {
            for code in attempts(nodes, target.arch, scalars, ways) {
                // One more instruction in each round steps to the next vectors.
                let cycles = waits::cycles(&code.setup) + (waits::cycles(&code.body) + 1) * (VECTORS / ways) as u32;
                let is_short = ways == 1 || code.body.len() <= LONGEST_INTERLEAVED;
                if is_short && best.as_ref().is_none_or(|(least, ..)| cycles < *least) {
                    best = Some((cycles, ways, code));
                }
            }
        }
    }
    let (_, ways, Code { setup, body, .. }) = best.expect("a graph whose values fit has an attempt that fits");
    if let Err(rule) = verify(target.arch, &setup, &body) {
        unreachable!("the compiler keeps the rules of the chip, and in `{}` {rule}", source.name);
    }
    Ok(Routine::new(source, target, scalars, [setup, body], ways, dependencies(&variants[0])))
}

/// The code for each number of constants that can stay in registers.
fn attempts(nodes: &Nodes, arch: Arch, scalars: Scalars, ways: usize) -> Vec<Code> {
    let allocate = |resident: &[NodeId]| {
        let mut code = allocate::allocate(&Attempt { nodes, scalars, ways, resident })?;
        code.body = schedule::schedule(arch, code.body);
        Some(code)
    };
    let Some(plain) = allocate(&[]) else { return Vec::new() };
    let mut dearest: Vec<_> = (0..nodes.nodes.len()).filter(|&id| plain.load_cycles[id] > 0).collect();
    dearest.sort_by_key(|&id| std::cmp::Reverse(plain.load_cycles[id]));
    let configurable = Register::CONFIGURABLE.len();
    let counts = dearest.len().min(configurable)..=dearest.len().min(configurable + Register::GENERAL - 1);
    counts.map_while(|count| allocate(&dearest[..count])).chain([plain]).collect()
}

/// For each result, a bit for each parameter that it is computed from.
fn dependencies(graph: &Nodes) -> Vec<u8> {
    let mut of_node: Vec<u8> = Vec::new();
    for node in &graph.nodes {
        let own = if let Kind::Param(param) = node.kind { 1 << param } else { 0 };
        of_node.push(node.operands().iter().fold(own, |params, &operand| params | of_node[operand]));
    }
    graph.results.iter().map(|&result| of_node[result]).collect()
}
