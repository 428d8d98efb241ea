//! The body of a kernel's loop. Each step has a time from 0 to 1, so any order can come about that the steps allow.

use fastrand::Rng;

use super::wiring::{Kernel, ROUNDS, Rounds, Wiring, chance};

#[derive(Default)]
pub struct Round {
    steps: Vec<(f64, String)>,
}

/// Statements that run only in some rounds.
pub fn only_in(rounds: &Rounds, text: &str) -> String {
    match rounds {
        Some(condition) => format!("if {condition} {{\n{text}\n}}"),
        None => text.into(),
    }
}

/// The one page of a buffer's window.
pub fn page_of(buffer: &str) -> String {
    format!("{buffer}_window[0]")
}

impl Round {
    pub fn add(&mut self, time: f64, text: impl Into<String>) {
        self.steps.push((time, text.into()));
    }

    /// The times of the first and the last step that use the page of a buffer.
    fn uses(&self, buffer: &str) -> Option<(f64, f64)> {
        let page = page_of(buffer);
        let times = self.steps.iter().filter(|(_, text)| text.contains(&page)).map(|(time, _)| (*time, *time));
        times.reduce(|(first, last), (time, _)| (first.min(time), last.max(time)))
    }

    /// Opens a window before its uses and closes it after them: with a chance of `usual` each, at the round's ends.
    fn add_window(&mut self, random: &mut Rng, usual: u8, buffer: &str, [open, close]: [&str; 2]) {
        let middle = random.f64();
        let (first, last) = self.uses(buffer).unwrap_or((middle, middle));
        let opened = if chance(random, usual) { -random.f64() } else { first * random.f64() };
        let closed = if chance(random, usual) { 1.0 + random.f64() } else { 1.0 - (1.0 - last) * random.f64() };
        self.add(opened, format!("let mut {buffer}_window = {buffer}.{open};"));
        self.add(closed, format!("{buffer}_window.{close}();"));
    }

    /// The kernel's body: the loop, with a window on each of the kernel's buffers.
    pub fn finish(mut self, random: &mut Rng, usual: u8, wiring: &Wiring, kernel: Kernel) -> String {
        let mut after = String::new();
        for buffer in &wiring.buffers {
            if buffer.from == kernel {
                self.add_window(random, usual, buffer.name, ["reserve(1)", "push"]);
            } else if buffer.to == kernel && buffer.is_late() {
                self.add_window(random, usual, buffer.name, ["wait(round.min(1))", "pop"]);
                after += &format!("\n{}.wait(1).pop();", buffer.name);
            } else if buffer.to == kernel {
                self.add_window(random, usual, buffer.name, ["wait(1)", "pop"]);
            }
        }
        self.steps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let steps: Vec<_> = self.steps.into_iter().map(|(_, text)| text).collect();
        format!("for round in 0..{ROUNDS}_u32 {{\n{}\n}}{after}", steps.join("\n"))
    }
}
