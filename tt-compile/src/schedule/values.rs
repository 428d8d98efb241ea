//! The tensors that hold a graph's values while it is launched.

use std::collections::BTreeMap;

use tt_ops::{Context, Layout, Placement, Tensor};
use tt_runtime::Result;

use super::ports::{storage, upload};
use crate::graph::Op;
use crate::{Graph, Id};

pub(super) struct Values<'a> {
    pub context: &'a Context,
    pub graph: &'a Graph,
    /// A value that is needed in both layouts has two.
    tensors: BTreeMap<Id, Vec<Tensor>>,
}

/// Whether a value comes from the host. A large broadcast is made on the device.
pub(super) fn is_uploaded(graph: &Graph, id: Id) -> bool {
    matches!(graph.op(id), Op::Constant(_)) || graph.is_constant(id) && graph.ty(id).count() <= 1 << 16
}

impl<'a> Values<'a> {
    pub fn new(context: &'a Context, graph: &'a Graph, inputs: Vec<Tensor>) -> Self {
        let tensors = graph.input_ids().iter().zip(inputs).map(|(&id, tensor)| (id, vec![tensor])).collect();
        Self { context, graph, tensors }
    }

    /// A value in either layout.
    pub fn get(&mut self, id: Id) -> Result<Tensor> {
        match self.tensors.get(&id) {
            Some(tensors) => Ok(tensors[0].clone()),
            None => self.get_as(id, Layout::Tile),
        }
    }

    pub fn tiles(&mut self, id: Id) -> Result<Tensor> {
        self.get_as(id, Layout::Tile)
    }

    pub fn get_as(&mut self, id: Id, layout: Layout) -> Result<Tensor> {
        let tensors = self.tensors.get(&id).map_or(&[][..], Vec::as_slice);
        if let Some(tensor) = tensors.iter().find(|tensor| tensor.layout() == layout) {
            return Ok(tensor.clone());
        }
        let tensor = if is_uploaded(self.graph, id) {
            let array = self.graph.known(id).expect("it is a constant");
            upload(self.context, &array, array.shape(), storage(array.element(), layout))?
        } else {
            tensors.first().expect("a step follows those that make its operands").to_layout(layout)?
        };
        self.tensors.entry(id).or_default().push(tensor.clone());
        Ok(tensor)
    }

    pub fn set(&mut self, id: Id, tensor: Tensor) {
        assert_eq!(tensor.shape(), self.graph.shape(id), "a step gives its node's shape");
        self.tensors.insert(id, vec![tensor]);
    }

    pub fn is_in_l1(&self, id: Id) -> bool {
        self.tensors.get(&id).is_some_and(|tensors| !tensors[0].placement().is_in_dram())
    }

    /// Keeps one layout of each value. A step that has failed may have made the other.
    pub fn forget_copies(&mut self) {
        for tensors in self.tensors.values_mut() {
            tensors.truncate(1);
        }
    }

    pub fn move_one_to_dram(&mut self, id: Id) -> Result<()> {
        if self.is_in_l1(id) {
            let moved = self.get(id)?.to_placement(Placement::Dram)?;
            self.set(id, moved);
        }
        Ok(())
    }

    pub fn move_to_dram(&mut self) -> Result<()> {
        self.tensors.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|id| self.move_one_to_dram(id))
    }

    pub fn free(&mut self, id: Id) {
        self.tensors.remove(&id);
    }
}
