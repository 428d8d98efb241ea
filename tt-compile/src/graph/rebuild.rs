//! Making one graph from another, which is how every pass works.

use tt_runtime::Result;

use super::{Graph, Id, Node, Op};

impl Graph {
    /// For each value, whether a result or a requirement needs it.
    pub(crate) fn live(&self) -> Vec<bool> {
        let mut live: Vec<_> = self.nodes.iter().map(|node| matches!(node.op, Op::Require(..))).collect();
        for id in self.output_ids() {
            live[id.index()] = true;
        }
        for id in self.ids().rev() {
            if live[id.index()] {
                for operand in &self.node(id).operands {
                    live[operand.index()] = true;
                }
            }
        }
        live
    }

    /// For each value, the live nodes that take it, each once.
    pub(crate) fn users(&self) -> Vec<Vec<Id>> {
        let live = self.live();
        let mut users = vec![Vec::new(); self.nodes.len()];
        for id in self.ids().filter(|id| live[id.index()]) {
            for operand in &self.node(id).operands {
                if users[operand.index()].last() != Some(&id) {
                    users[operand.index()].push(id);
                }
            }
        }
        users
    }

    /// A graph with the same inputs and results. `replace` makes each live node again, and is given the new operands.
    pub(crate) fn rebuild(&self, mut replace: impl FnMut(&mut Self, Id, &[Id]) -> Result<Id>) -> Result<Self> {
        let live = self.live();
        let mut graph = Self::new();
        let mut new_ids: Vec<Option<Id>> = vec![None; self.nodes.len()];
        for id in self.ids().filter(|id| live[id.index()] || matches!(self.op(*id), Op::Input(_))) {
            let node = self.node(id);
            let new_id = |operand: &Id| new_ids[operand.index()].expect("a live node's operands are live");
            let operands: Vec<_> = node.operands.iter().map(new_id).collect();
            graph.origin = node.origin.clone();
            new_ids[id.index()] = Some(replace(&mut graph, id, &operands)?);
        }
        for (name, id) in &self.outputs {
            graph.output(name, new_ids[id.index()].expect("a result is live"));
        }
        Ok(graph)
    }

    /// Replaces a result with what `change` makes of it.
    pub(crate) fn change_output(
        &mut self,
        position: usize,
        change: impl FnOnce(&mut Self, Id) -> Result<Id>,
    ) -> Result<()> {
        let old = self.outputs[position].1;
        self.origin = self.node(old).origin.clone();
        self.outputs[position].1 = change(self, old)?;
        Ok(())
    }

    /// The same graph without the nodes that nothing needs.
    pub(crate) fn trimmed(&self) -> Result<Self> {
        self.rebuild(|graph, id, operands| graph.copy(self.node(id), operands))
    }

    /// Adds a node like `node`, of another graph, on `operands`.
    pub(crate) fn copy(&mut self, node: &Node, operands: &[Id]) -> Result<Id> {
        let shape = &node.ty.shape;
        match (&node.op, operands) {
            (Op::Input(name), _) => self.input(name, node.ty.clone()),
            (Op::Constant(array), _) => self.constant(array.clone()),
            (Op::Unary(function), &[x]) => self.unary(*function, x),
            (Op::Binary(function), &[a, b]) => self.binary(*function, a, b),
            (Op::Select, &[condition, then, otherwise]) => self.select(condition, then, otherwise),
            (Op::Cast, &[x]) => self.cast(x, node.ty.element),
            (Op::Reshape, &[x]) => self.reshape(x, shape),
            (Op::Permute(order), &[x]) => self.permute(x, order),
            (Op::Broadcast, &[x]) => self.broadcast(x, shape),
            (Op::Slice(stretches), &[x]) => self.slice(x, stretches),
            (Op::Concat(axis), parts) => self.concat(parts, *axis),
            (Op::Pad(widths), &[x, value]) => self.pad(x, widths, value),
            (Op::Extend(widths, border), &[x]) => self.extend(x, widths, *border),
            (Op::Take(axis), &[x, indices]) => self.take(x, *axis, indices),
            (Op::Gather(axis), &[x, indices]) => self.gather(x, *axis, indices),
            (Op::Scatter { axis, adds: false }, &[x, indices, values]) => self.scatter(x, *axis, indices, values),
            (Op::Scatter { axis, adds: true }, &[x, indices, values]) => self.scatter_add(x, *axis, indices, values),
            (Op::Reduce(reduction, axes), &[x]) => self.reduce(*reduction, x, axes),
            (Op::ArgMax(axis), &[x]) => self.argmax(x, *axis),
            (Op::ArgMin(axis), &[x]) => self.argmin(x, *axis),
            (Op::TopK(axis), &[x]) => self.top_k(x, *axis, shape[*axis]),
            (Op::CumSum(axis), &[x]) => self.cumsum(x, *axis),
            (Op::Softmax(axis), &[x]) => self.softmax(x, *axis),
            (Op::Norm { epsilon, .. }, &[x, weight]) => self.rms_norm(x, Some(weight), epsilon.get()),
            (Op::Norm { epsilon, .. }, &[x, weight, bias]) => {
                self.layer_norm(x, Some(weight), Some(bias), epsilon.get())
            }
            (Op::MatMul, &[a, b]) => self.matmul(a, b),
            (Op::Attention { scale, causal }, operands) => self.attention(operands, scale.get(), *causal),
            (Op::Conv { windows, groups }, &[x, weight]) => self.conv(x, weight, windows, *groups),
            (Op::Pool { windows, is_max: true }, &[x]) => self.max_pool(x, windows),
            (Op::Pool { windows, is_max: false }, &[x]) => self.average_pool(x, windows),
            (Op::Require(code, message), &[condition]) => self.require(condition, *code, message),
            (op, _) => unreachable!("{op:?} does not take {} operands", operands.len()),
        }
    }
}
