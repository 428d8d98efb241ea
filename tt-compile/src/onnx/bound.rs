//! Inputs that decide a shape, an axis or the like, and so must be constants.
//!
//! Every input starts as an input of the graph. When an operation needs the elements of a value, we go back from that
//! value, and make each node on the way again from the user's arrays, so that it folds. No node is made again twice.
//! `Shape` is a constant from the start, so the way back never leads through it to a model's data.

use std::collections::{BTreeSet, HashMap};

use tt_runtime::{Code, Result};

use super::unsupported;
use crate::error::printable;
use crate::graph::Op;
use crate::{Array, Bindings, Graph, Id};

/// The most elements of an input that is bound. A larger one is data, which the host must not compute with.
const MAX_BOUND: usize = 1024;
/// The most elements of an operand that is needed on the host.
const MAX_NEEDED: usize = 1 << 16;

pub(super) struct BoundInputs<'a> {
    bindings: &'a Bindings,
    /// The constant of each value that has been needed, or that one of those was made from.
    constants: HashMap<Id, Id>,
}

impl<'a> BoundInputs<'a> {
    pub fn new(bindings: &'a Bindings) -> Self {
        Self { bindings, constants: HashMap::new() }
    }

    /// The elements of a value. `what` says which operand it is.
    pub fn elements(&mut self, graph: &mut Graph, value: Id, what: &str) -> Result<Array> {
        match graph.ty(value).count() {
            0 => return Ok(Array::empty(graph.ty(value).clone())),
            1..=MAX_NEEDED => {}
            count => return graph.past_limit(format!("`{what}` has {count} elements, and the limit is {MAX_NEEDED}")),
        }
        let mut sources = BTreeSet::new();
        let mut pending = vec![value];
        while let Some(id) = pending.pop() {
            if !graph.is_constant(id) && !self.constants.contains_key(&id) && sources.insert(id) {
                pending.extend(&graph.node(id).operands);
            }
        }
        for id in sources {
            let node = graph.node(id).clone();
            let constant = match &node.op {
                Op::Input(name) if node.ty.count() > MAX_BOUND => {
                    return unsupported(graph, format!("`{what}` computed from the data in `{}`", printable(name)));
                }
                Op::Input(name) => self.bind(graph, id, name, what)?,
                _ => {
                    let operands: Vec<_> = node.operands.iter().map(|&operand| self.constant(operand)).collect();
                    graph.copy(&node, &operands)?
                }
            };
            self.constants.insert(id, constant);
        }
        match graph.known(self.constant(value)) {
            Some(array) => Ok(array),
            None => graph.past_limit(format!("`{what}` must be a constant, and takes too much work to fold")),
        }
    }

    fn constant(&self, value: Id) -> Id {
        self.constants.get(&value).copied().unwrap_or(value)
    }

    fn bind(&self, graph: &mut Graph, input: Id, name: &str, what: &str) -> Result<Id> {
        let Some(array) = self.bindings.values.get(name) else {
            let message =
                format!("the input `{}` decides `{what}`, so its elements are needed to compile", printable(name));
            return graph.fail(Code::ModelInput, message, "give it with `--input`, or with `Bindings::value`");
        };
        graph.constant(array.cast(graph.element(input)))
    }

    /// The graph with a constant in place of each input that has been bound.
    pub fn apply(&self, graph: Graph) -> Result<Graph> {
        if self.constants.is_empty() {
            return Ok(graph);
        }
        graph.rebuild(|new, id, operands| match self.constants.get(&id) {
            Some(&constant) if matches!(graph.op(id), Op::Input(_)) => {
                new.constant(graph.known(constant).expect("a bound input is a small constant"))
            }
            _ => new.copy(graph.node(id), operands),
        })
    }
}
