//! Follows which pages of a buffer have been filled, to find one that goes to a tensor with nothing in it.
//!
//! Any write to a part of a page fills it. Math is not followed, since a zero factor may remove what it reads. A buffer
//! is not followed at all if anything may fill it that a run does not see.

use tt_kernel_ir::ir::{Far, Function, Loc, Op, ParamId, Region, Side, Stmt, Tile, walk};
use tt_kernel_ir::machine::{Machine, Reg};
use tt_kernel_ir::scalar::{UNKNOWN, Word};
use tt_kernel_ir::{Code, Diagnostic};

use super::model::{BufferId, Fault, Model};
use super::run::{Ring, Run, Task};
use crate::Finding;

/// A deeper buffer is not followed.
const MAX_DEPTH: Word = 1 << 10;

/// Whether each slot of a buffer is filled, if that is known.
pub(super) struct Filled(Option<Vec<bool>>);

/// The pages that an effect fills on its own core: their buffer, their side, the first, and how many unless it is one.
fn target<E>(op: &Op<E>) -> Option<(&E, Side, &E, Option<&E>)> {
    match op {
        Op::Read { to, .. }
        | Op::Write { to: Far::Local(to), .. }
        | Op::Zero { to, .. }
        | Op::Store { to, .. }
        | Op::Keep(to)
        | Op::PackRows(to)
        | Op::Tilize { to, .. }
        | Op::Untilize { to, .. } => Some((&to.resource, to.side, &to.first, Some(&to.count))),
        Op::Pack { to: Tile { resource, index }, .. } => Some((resource, Side::Back, index, None)),
        _ => None,
    }
}

/// The buffers that `function` may fill on another core, or in the statements that a run skips. `None` is any buffer.
pub(super) fn filled_unseen(function: &Function, is_skipped: &dyn Fn(&Stmt) -> bool) -> Vec<Option<ParamId>> {
    let mut buffers = Vec::new();
    walk(&function.body, &mut |stmt| match stmt.as_op() {
        Some(Op::Opaque { .. } | Op::Fabric(_)) => buffers.push(None),
        Some(Op::Multicast { from, into, .. }) => buffers.push(into.as_ref().unwrap_or(from).resource.param()),
        Some(Op::Write { to: Far::Core { region, .. }, .. }) => buffers.push(region.resource.param()),
        _ if is_skipped(stmt) => walk(std::slice::from_ref(stmt), &mut |inner| {
            buffers.extend(inner.as_op().and_then(target).map(|(resource, ..)| resource.param()));
        }),
        _ => {}
    });
    buffers
}

impl Filled {
    pub(super) fn new(model: &Model<'_>, buffer: BufferId, depth: Option<Word>) -> Self {
        let is_unseen = model.kernels.iter().any(|kernel| {
            let mut unseen = kernel.outline.filled_unseen.iter();
            unseen.any(|param| param.is_none_or(|param| kernel.buffers[param] == Some(buffer)))
        });
        let is_followed = model.program.wired_by_name && model.buffers[buffer].is_circular() && !is_unseen;
        let depth = depth.filter(|depth| is_followed && (1..=MAX_DEPTH).contains(depth));
        Self(depth.map(|depth| vec![false; depth as usize]))
    }
}

impl Ring {
    /// Marks `count` pages, which start `first` pages after the cursor at `side`.
    pub(super) fn set_filled(&mut self, side: Side, first: Word, count: Word, is_filled: bool) {
        if first == UNKNOWN || count == UNKNOWN {
            self.filled = Filled(None);
        }
        let Some(slots) = &mut self.filled.0 else { return };
        let depth = slots.len() as Word;
        for page in first..first + count.min(depth) {
            slots[((self.ends[side as usize].moved + page) % depth) as usize] = is_filled;
        }
    }

    /// What is wrong with writing `pages` of this buffer to a tensor.
    fn unfilled(&self, name: &str, pages: &Region<Reg>, machine: &Machine<'_>) -> Option<Diagnostic> {
        let slots = self.filled.0.as_ref()?;
        // A later part of a page may hold nothing but padding.
        let [first @ (0..), (1..), 0, (1..)] =
            [pages.first, pages.count, pages.offset, pages.len].map(|at| machine.get(at))
        else {
            return None;
        };
        let slot = (self.ends[pages.side as usize].moved + first) % slots.len() as Word;
        (!slots[slot as usize]).then(|| {
            let message =
                format!("this writes page {first} of a window on `{name}` to a tensor, and nothing has filled it");
            Diagnostic::new(Code::Unwritten, message)
                .help("make the loop that fills the window cover every page that is written")
        })
    }
}

impl Run<'_> {
    pub(super) fn follow_filled(&mut self, task: &Task<'_>, op: &Op<Reg>, loc: Loc) {
        let machine = &task.machine;
        if let Some((resource, side, first, count)) = target(op) {
            let count = count.map_or(1, |count| machine.get(*count));
            if let Some(buffer) = self.buffer(task, *resource) {
                self.rings[buffer].set_filled(side, machine.get(*first), count, true);
            } else if machine.get(*resource) == UNKNOWN {
                self.rings.iter_mut().for_each(|ring| ring.filled = Filled(None));
            }
        } else if let (None, Op::Write { from, to: Far::Page { .. }, .. }) = (&self.unfilled, op)
            && let Some(buffer) = self.buffer(task, from.resource)
            && !self.rings[buffer].ends.iter().any(|end| self.is_hidden(end))
            && let Some(error) = self.rings[buffer].unfilled(self.model.buffers[buffer].name, from, machine)
        {
            let finding = Finding::new(self.model.kernels[task.kernel].function, loc, error);
            let kernels = self.model.buffers[buffer].users.iter().map(|user| user.kernel).collect();
            self.unfilled = Some(Box::new(Fault { finding, kernels, buffers: vec![buffer] }));
        }
    }
}
