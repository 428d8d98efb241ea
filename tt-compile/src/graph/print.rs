//! A graph as text.

use std::fmt;

use super::{Graph, Id, Op};
use crate::error::printable;

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("%{}", self.0))
    }
}

impl Graph {
    /// A node on one line, without its origin. A constant number stands in the place of its id.
    pub(crate) fn describe(&self, id: Id) -> String {
        let node = self.node(id);
        let show = |&operand: &Id| match self.op(operand) {
            Op::Constant(array) if array.shape().is_empty() => format!("{array:?}").trim_matches(['[', ']']).to_owned(),
            _ => operand.to_string(),
        };
        let operands: Vec<_> = node.operands.iter().map(show).collect();
        let options = match &node.op {
            Op::Input(name) => format!(" `{}`", printable(name)),
            Op::Unary(_) | Op::Binary(_) => String::new(),
            Op::Reduce(_, axes) => format!("({axes:?})"),
            Op::Norm { epsilon, .. } => format!("({epsilon:?})"),
            Op::Slice(stretches) => {
                let ranges = stretches.iter().map(|stretch| match stretch.step {
                    1 => format!("{}..{}", stretch.start, stretch.start + stretch.count),
                    step => format!("{} from {} by {step}", stretch.count, stretch.start),
                });
                format!("({})", ranges.collect::<Vec<_>>().join(", "))
            }
            op => format!("{op:?}")[op.name().len()..].to_owned(),
        };
        format!("{id}: {} = {}{options} {}", node.ty, node.op.name(), operands.join(", ")).trim_end().to_owned()
    }
}

/// It prints the nodes that its results need, one to a line.
impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let live = self.live();
        for id in self.ids().filter(|id| live[id.index()]) {
            let node = self.node(id);
            match &node.op {
                Op::Constant(array) if array.shape().is_empty() => {}
                _ if node.origin.is_empty() => writeln!(f, "{}", self.describe(id))?,
                _ => writeln!(f, "{:<72}  // {}", self.describe(id), node.origin)?,
            }
        }
        self.outputs.iter().try_for_each(|(name, id)| writeln!(f, "return {id} as `{}`", printable(name)))
    }
}
