//! Splitting the steps among cores.
//!
//! A split program is two. The first runs each part of the steps as if it were one more matrix of the batch, and stores
//! what its carries end with. The second takes those as its steps, merges them, and computes all that follows.

use tt_runtime::DataFormat;

use super::axis::{Axis, IndexMap, Kind};
use super::definition::{Access, Definition, Node, Op, Phase};

impl Definition {
    /// Whether the parts' results can be merged, and each would be stored once.
    pub(super) fn can_split(&self) -> bool {
        let parallel = self.axes_of(Kind::Parallel);
        let is_stored_once = |axes: [Axis; 2]| parallel.iter().all(|axis| axes.contains(axis) || axis.tiles() == 1);
        !self.carries.is_empty()
            && self.carries.iter().all(|carry| carry.merged.is_some() && is_stored_once(carry.axes))
            && self.stores.iter().all(|(access, _)| !access.map.axes().any(Axis::has_steps))
    }

    /// The two programs. The second takes the first's results after the inputs.
    pub(super) fn split(&self, parts: u32) -> [Self; 2] {
        let part = Axis::batch("the parts of the steps", parts as usize);
        let mut first = Self { stores: Vec::new(), parts: Some(part), ..self.clone() };
        let mut second = Self { name: format!("{}_merge", self.name), ..self.clone() };
        let series = Axis::series(part.name, part.len);
        for (index, carry) in self.carries.iter().enumerate() {
            let last = Node {
                op: Op::Last(index),
                operands: Vec::new(),
                axes: carry.axes,
                is_integer: false,
                phase: Phase::After,
            };
            first.stores.push((self.partial(index, part), first.nodes.len()));
            first.nodes.push(last);

            second.carries[index].next = carry.merged;
            second.carries[index].sums_product = false;
            for node in second.nodes.iter_mut().filter(|node| node.op == Op::Later(index)) {
                node.op = Op::Load(second.loads.len());
            }
            second.loads.push(self.partial(index, series));
        }
        // What is left of the old steps must not count as an axis.
        let live = second.live();
        for (node, _) in second.nodes.iter_mut().zip(live).filter(|(_, is_live)| !is_live) {
            node.axes = [Axis::ONE; 2];
        }
        for access in
            second.loads[..self.loads.len()].iter_mut().filter(|access| access.map.axes().any(Axis::has_steps))
        {
            access.map = IndexMap::new(&access.map.shape, [Axis::ONE; 2]);
        }
        [first, second]
    }

    /// The tensor that holds a carry of each part, in whole tiles.
    fn partial(&self, carry: usize, part: Axis) -> Access {
        let axes = [&[part], &self.axes_of(Kind::Batch)[..], &self.carries[carry].axes].concat();
        let mut map = IndexMap::from(&axes[..]);
        for (side, axis) in map.shape.iter_mut().rev().zip(axes.iter().rev().take(2)) {
            *side = if *axis == Axis::ONE { 32 } else { *side };
        }
        map.is_spread = true;
        Access { name: format!("partial_{carry}"), format: DataFormat::F32, map }
    }
}
