//! The user's names for memory, kernels and cores.

use std::collections::{BTreeMap, BTreeSet};

use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::{Core, Cores, Diagnostic, fault};

use crate::engine::address::AreaId;
use crate::engine::setup::Setup;
use crate::order::wording::Names;
use crate::order::{CoreId, Thread};

impl Names for Setup<'_> {
    fn function(&self, thread: Thread) -> &Function {
        self.function_of(thread)
    }

    fn core_name(&self, core: CoreId) -> String {
        self.placed.core_name(core)
    }
}

impl<'p> Setup<'p> {
    pub fn area_name(&self, area: AreaId) -> &'p str {
        match area {
            AreaId::Buffer(_, buffer) => &self.placed.buffers[buffer].name,
            AreaId::Tensor(tensor) => &self.placed.tensors[tensor].name,
        }
    }

    pub fn cell_name(&self, area: AreaId, cell: u32) -> String {
        let name = self.area_name(area);
        match area {
            AreaId::Buffer(core, _) => format!("slot {cell} of `{name}` on core {}", self.placed.core_name(core)),
            AreaId::Tensor(tensor) => match self.placed.tensors[tensor].raw.layout().page_in(cell) {
                Some(page) => format!("page {page} of {}", self.placed.tensor_name(tensor)),
                None => format!("a page of padding in a shard of `{name}`"),
            },
        }
    }

    /// Adds a line of a kernel that some threads run, with their cores and what they do there.
    pub fn label_threads(&self, error: Diagnostic, threads: &[Thread], loc: Loc, action: &str) -> Diagnostic {
        let function = self.function_of(threads[0]);
        let space = if action.is_empty() { "" } else { " " };
        function.label(error, loc, format!("`{}` on {}{space}{action}", function.name, self.cores_name(threads)))
    }

    /// The cores of some threads. Chips with the same ones are grouped, as in `core (1, 2) of chip [0, 0], chip [0, 1]`.
    pub fn cores_name(&self, threads: &[Thread]) -> String {
        const MAX_CHIPS: usize = 4;
        let mut by_chip = BTreeMap::<_, Vec<_>>::new();
        for core in threads.iter().map(|thread| thread.core()) {
            by_chip.entry(self.placed.chip_of(core)).or_default().push(self.placed.cores[core]);
        }
        let Some(chips) = &self.placed.chips else { return show_cores(by_chip.into_values().flatten()) };
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (chip, cores) in by_chip {
            alike.entry(show_cores(cores.into_iter())).or_default().push(chips.each[chip].id.to_string());
        }
        let groups = alike.into_iter().map(|(cores, names)| match names.len() {
            count if count > 1 && count == chips.each.len() => format!("{cores} of every chip"),
            ..=MAX_CHIPS => format!("{cores} of {}", names.join(", ")),
            count => format!("{cores} of {} and {} more", names[..MAX_CHIPS].join(", "), count - MAX_CHIPS),
        });
        groups.collect::<Vec<_>>().join("; ")
    }

    /// A note with the plain arguments of a thread's kernel, if it has any.
    pub fn arguments_note(&self, thread: Thread) -> Option<String> {
        let (_, instance) = self.instance_of(thread)?;
        let function = self.function_of(thread);
        let arguments = instance.show(function)?;
        Some(format!("on core {}, `{}` has {arguments}", self.placed.core_name(thread.core()), function.name))
    }
}

/// `core (1, 2)`, or `24 cores (0..8, 0..2), (0..8, 5)`.
fn show_cores(cores: impl Iterator<Item = Core>) -> String {
    const MAX_RECTANGLES: usize = 3;
    let mut left: BTreeSet<_> = cores.map(|core| (core.y, core.x)).collect();
    let count = left.len() as u32;
    let mut rectangles = Vec::new();
    while let Some(&(y, x)) = left.first() {
        let width = (x..).take_while(|x| left.contains(&(y, *x))).count() as u32;
        let height = (y..).take_while(|y| (x..x + width).all(|x| left.contains(&(*y, x)))).count() as u32;
        let rectangle = Cores::new(x..x + width, y..y + height);
        left.retain(|(y, x)| !rectangle.contains(Core::new(*x, *y)));
        rectangles.push(rectangle.to_string());
    }
    let more = if rectangles.len() > MAX_RECTANGLES { ", ..." } else { "" };
    rectangles.truncate(MAX_RECTANGLES);
    format!("{} {}{more}", if count == 1 { "core".into() } else { fault::count(count, "core") }, rectangles.join(", "))
}
