//! What is wrong once no kernel can go on: who waits for whom, or what is left over.

use tt_kernel_ir::fault::count;
use tt_kernel_ir::ir::{Function, Loc, Side};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Diagnostic};

use super::model::{BufferId, Fault, User};
use super::run::{Run, Status, Wait};
use crate::finding::Finding;

/// What the holder of an end does, as an infinitive and in the past.
fn verbs(side: Side) -> (&'static str, &'static str) {
    if side == Side::Front { ("pop", "popped") } else { ("push", "pushed") }
}

impl Run<'_> {
    fn function(&self, kernel: KernelId) -> &Function {
        self.model.kernels[kernel].function
    }

    /// The pages that a blocked wait can have.
    fn available(&self, buffer: BufferId, side: Side) -> Word {
        self.rings[buffer].available(side).expect("a wait blocks only where the number of pages is known")
    }

    pub(super) fn stall(&self) -> Option<Fault> {
        let waits = KernelId::enumerate(&self.status).filter_map(|(kernel, status)| match status {
            Status::Blocked(wait) => Some((kernel, *wait)),
            _ => None,
        });
        let waits: Vec<_> = waits.collect();
        let awaited = |wait: &Wait| {
            let partner = self.rings[wait.buffer].opposite(wait.side).holder?.kernel;
            waits.iter().find(|(kernel, _)| *kernel == partner)
        };
        // A kernel that waits for one that is itself blocked is not the cause.
        let causes = waits.iter().filter(|(kernel, wait)| awaited(wait).is_none_or(|(partner, _)| partner == kernel));
        if let Some((kernel, wait)) = causes.min_by_key(|(_, wait)| wait.side == Side::Back) {
            return Some(self.abandoned(*kernel, wait));
        }
        let Some(first) = waits.first() else {
            return BufferId::all(&self.rings).find_map(|buffer| self.left_over(buffer));
        };
        let chain = std::iter::successors(Some(first), |(_, wait)| awaited(wait));
        let mut cycle: Vec<_> = chain.skip(waits.len()).take(waits.len()).copied().collect();
        cycle.sort_by_key(|(kernel, _)| *kernel);
        cycle.dedup_by_key(|(kernel, _)| *kernel);
        Some(self.cycle(&cycle))
    }

    /// Points at the last push or pop of the end opposite `side`, or at its parameter if there was none.
    fn with_partner(&self, finding: Finding, kernel: KernelId, buffer: BufferId, side: Side) -> Fault {
        let end = self.rings[buffer].opposite(side);
        let mut fault = Fault { finding, kernels: vec![kernel], buffers: vec![buffer] };
        let Some(User { kernel: partner, param, .. }) = end.holder.filter(|holder| holder.kernel != kernel) else {
            return fault;
        };
        let function = self.function(partner);
        let (verb, past) = verbs(if side == Side::Front { Side::Back } else { Side::Front });
        let message = match end.last {
            Some(_) => format!("`{}` {past} {} in all, the last here", function.name, count(end.moved, "page")),
            None => format!("`{}` takes the buffer here, and did not {verb} any", function.name),
        };
        fault.finding = fault.finding.also(function, end.last.unwrap_or(function.params[param].loc), message);
        fault.kernels.push(partner);
        fault
    }

    /// A wait for a kernel that has ended, for one that is not there, or for the waiting kernel itself.
    fn abandoned(&self, kernel: KernelId, &Wait { buffer, side, count: needed, loc }: &Wait) -> Fault {
        let function = self.function(kernel);
        let name = self.model.buffers[buffer].name;
        let ring = &self.rings[buffer];
        let Some(User { kernel: partner, .. }) = ring.opposite(side).holder else {
            return self.unplaced(kernel, buffer, side, loc);
        };
        let me = &function.name;
        let other = &self.function(partner).name;
        let left = self.available(buffer, side);
        let pages = count(needed, "page");
        let shown = if left == 0 { "none".into() } else { left.to_string() };
        let (note, help) = match (side, partner == kernel) {
            (Side::Front, true) => (
                format!("it needs {pages}; it is the producer too, and has left {shown}"),
                "push the pages before waiting for them".into(),
            ),
            (Side::Back, true) => (
                format!("it needs room for {pages}; it is the consumer too, and has left room for {shown}"),
                format!("pop what was pushed before reserving more, or give `{name}` a depth that holds it all"),
            ),
            (Side::Front, false) => (
                format!("it needs {pages}; `{other}` has finished and left {shown}"),
                if left > 0 {
                    format!(
                        "make `{other}` push as many pages as `{me}` waits for, or wait for a short last block with `block.min(total - done)`"
                    )
                } else {
                    format!("make `{other}` push as many pages as `{me}` waits for")
                },
            ),
            (Side::Back, false) => (
                format!("it needs room for {pages}; `{other}` has finished and left room for {shown}"),
                format!("make `{other}` pop as many pages as `{me}` pushes"),
            ),
        };
        let error = match side {
            Side::Front => Diagnostic::new(Code::Starved, format!("`{me}` waits for ever on `{name}`")),
            Side::Back => Diagnostic::new(Code::NeverFreed, format!("`{me}` waits for ever for room in `{name}`")),
        };
        self.with_partner(Finding::new(function, loc, error.note(note).help(help)), kernel, buffer, side)
    }

    /// The use of one end of a buffer on a core where no kernel holds the other.
    fn unplaced(&self, kernel: KernelId, buffer: BufferId, side: Side, loc: Loc) -> Fault {
        let (missing, end) = if side == Side::Front { (Side::Back, "producer") } else { (Side::Front, "consumer") };
        let function = self.function(kernel);
        let declared = &self.model.buffers[buffer];
        let message = format!("`{}` uses `{}`, which has no {end} on core {}", function.name, declared.name, self.core);
        let help = format!("place a {end} there too, or narrow `{}` with `when`", function.name);
        let mut fault = Fault {
            finding: Finding::new(function, loc, Diagnostic::new(Code::MissingEnd, message).help(help)),
            kernels: vec![kernel],
            buffers: vec![buffer],
        };
        for User { kernel: holder, .. } in declared.holders(missing) {
            let Some(when) = &self.model.program.kernels[holder].when else { continue };
            let note =
                format!("`{}` runs only where `{}`, at {}", self.function(holder).name, when.text, when.location());
            fault.finding.diagnostic.notes.push(note);
            fault.kernels.push(holder);
        }
        fault
    }

    fn left_over(&self, buffer: BufferId) -> Option<Fault> {
        let ring = &self.rings[buffer];
        let left =
            ring.available(Side::Front).filter(|left| *left > 0 && !ring.ends.iter().any(|end| self.is_hidden(end)))?;
        let back = &ring.ends[Side::Back as usize];
        let kernel = back.holder?.kernel;
        let loc = back.last?;
        let Some(consumer) = ring.opposite(Side::Back).holder else {
            return Some(self.unplaced(kernel, buffer, Side::Back, loc));
        };
        let function = self.function(kernel);
        let other = &self.function(consumer.kernel).name;
        let message = format!(
            "`{}` leaves {} in `{}` that nothing pops",
            function.name,
            count(left, "page"),
            self.model.buffers[buffer].name
        );
        let error = Diagnostic::new(Code::Unconsumed, message)
            .note(format!("it pushes {} in all", count(back.moved, "page")))
            .help(format!("make `{other}` pop every page; if it counts blocks with `/`, a short last one is lost"));
        Some(self.with_partner(Finding::new(function, loc, error), kernel, buffer, Side::Back))
    }

    fn cycle(&self, waits: &[(KernelId, Wait)]) -> Fault {
        let names: Vec<_> = waits.iter().map(|(kernel, _)| format!("`{}`", self.function(*kernel).name)).collect();
        let message =
            format!("{} and {} wait for each other", names[..names.len() - 1].join(", "), names[names.len() - 1]);
        let full = waits.iter().map(|(_, wait)| wait).find(|wait| wait.side == Side::Back);
        let help = match full.map(|wait| (wait, self.model.buffers[wait.buffer].name)) {
            Some((wait, name)) if waits.iter().all(|(_, other)| other.buffer == wait.buffer) => {
                let enough = waits.iter().map(|(_, wait)| wait.count).product::<Word>().max(wait.count + 1);
                format!(
                    "push and pop blocks of one size, or give `{name}` a depth that both sizes divide, such as {enough}"
                )
            }
            Some((_, name)) => format!(
                "fill and drain the buffers in the same order, or make `{name}` deep enough for all that is pushed first"
            ),
            None => "make one of them push before it waits".into(),
        };
        let (first, wait) = &waits[0];
        let state = |name: &str, wait: &Wait| {
            let buffer = self.model.buffers[wait.buffer].name;
            let pages = count(wait.count, "page");
            let room = if wait.side == Side::Back { "room for " } else { "" };
            format!(
                "{name} needs {room}{pages} in `{buffer}`, which has {room}{}",
                self.available(wait.buffer, wait.side)
            )
        };
        let error = Diagnostic::new(Code::WaitCycle, message).note(state(&names[0], wait)).help(help);
        let mut finding = Finding::new(self.function(*first), wait.loc, error);
        for ((kernel, wait), name) in waits.iter().zip(&names).skip(1) {
            finding = finding.also(self.function(*kernel), wait.loc, state(name, wait));
        }
        let (kernels, buffers) = waits.iter().map(|(kernel, wait)| (*kernel, wait.buffer)).unzip();
        Fault { finding, kernels, buffers }
    }
}
