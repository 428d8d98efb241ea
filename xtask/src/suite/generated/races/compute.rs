//! The compute kernel: up to three DST sections, with waits, reserves, pops and pushes anywhere among their steps.

use fastrand::Rng;

use super::round::{Round, only_in, page_of};
use super::wiring::{Kernel, ROUNDS, Rounds, Wiring, chance, rounds};
use crate::suite::generated::pick;

pub const MAX_SECTIONS: u32 = 3;
/// The percentage of windows that open first in a round, and of those that close last.
const USUAL: u8 = 35;

/// What happens between an `acquire` and its `release`. The operands are added up in slot 0.
#[derive(Clone, Default)]
struct Section {
    operands: Vec<(Rounds, String)>,
    targets: Vec<(Rounds, String)>,
    /// Whether a buffer relies on its packs.
    is_needed: bool,
}

impl Section {
    fn math(&self, random: &mut Rng) -> Vec<String> {
        let mut steps = Vec::new();
        let mut operands = &self.operands[..];
        match operands {
            [(None, page), rest @ ..] if chance(random, 75) => {
                steps.push(format!("dst[0].copy(&{page});"));
                operands = rest;
            }
            _ => steps.push(format!("dst[0].fill((round + {}) as f32);", random.u32(1..9))),
        }
        for (rounds, page) in operands {
            let text = match random.u8(..4) {
                0 => format!("dst[0].add_scalar({page}.load({}));", pick(random, &[0, 1023])),
                1 => format!("dst[1].copy(&{page});\ndst[0].add_slot(&dst[1]);"),
                _ => format!("dst[0].add_tile(&{page});"),
            };
            steps.push(only_in(rounds, &text));
        }
        if chance(random, 60) {
            // The unpacker can run past the first of these, and is held up by the second.
            let work = pick(random, &["dst[2].fill(0.0);", "dst[2].fill(0.0);", "dst[2].copy(&table[0]);"]);
            let pause = format!("for _ in 0..u32::from(lane == {}) * 24 {{\n{work}\n}}", Kernel::Compute as u32);
            steps.insert(random.usize(..=steps.len()), pause);
        }
        steps
    }

    fn packs(&self, random: &mut Rng) -> Vec<String> {
        let pack = |(rounds, page): &(Rounds, String)| {
            let mut text = format!("dst[0].pack(&mut {page});");
            match random.u8(..12) {
                0 => text += &format!("\ndst[0].pack_add(&mut {page});"),
                1 => text += &format!("\nseen = {page}.load(1023);"),
                _ => {}
            }
            only_in(rounds, &text)
        };
        self.targets.iter().map(pack).collect()
    }

    /// Its steps, between which others may come. One that some rounds leave out is a single step.
    fn steps(&self, random: &mut Rng) -> Vec<String> {
        let mut steps = vec!["let dst = regs.acquire();".into()];
        steps.extend(self.math(random));
        if chance(random, 15) {
            steps.push("dst[0].add_scalar(seen);".into());
        }
        steps.push("let dst = dst.commit();".into());
        steps.extend(self.packs(random));
        steps.push("dst.release();".into());
        match rounds(random, if self.is_needed { 0 } else { 25 }) {
            None => steps,
            some => vec![only_in(&some, &steps.join("\n"))],
        }
    }
}

/// Gives each tile that compute reads or writes to one of the sections.
fn share_out(random: &mut Rng, wiring: &Wiring, sections: &mut [Section]) {
    let count = sections.len();
    for buffer in &wiring.buffers {
        let Some(rounds) = buffer.carries.clone() else { continue };
        let section = &mut sections[random.usize(..count)];
        if buffer.to == Kernel::Compute {
            section.operands.push((rounds, page_of(buffer.name)));
        } else {
            section.targets.push((rounds, page_of(buffer.name)));
            section.is_needed = true;
        }
    }
    for shared in &wiring.shared {
        if shared.from == Kernel::Compute {
            sections[random.usize(..count)].targets.push((shared.rounds.clone(), shared.written_page()));
        }
        let section = &mut sections[random.usize(..count)];
        if shared.to == Kernel::Compute && shared.is_overwritten {
            section.targets.push((shared.used_rounds(), shared.used_page()));
        } else if shared.to == Kernel::Compute {
            section.operands.push((shared.used_rounds(), shared.operand()));
        }
    }
    for (number, section) in (0..).zip(sections) {
        if chance(random, 15) {
            section.operands.push((rounds(random, 30), "table[round]".into()));
        }
        if section.targets.is_empty() && chance(random, 75) {
            section.targets.push((None, format!("trace[{} + round]", number * ROUNDS)));
        }
    }
}

/// Sends the first section's result through a `Local` buffer to the second.
fn pass_on(sections: &mut [Section]) {
    sections[0].targets.push((None, "made[0]".into()));
    sections[0].is_needed = true;
    sections[1].operands.push((None, "held[0]".into()));
}

pub fn compute(random: &mut Rng, wiring: &Wiring) -> String {
    let mut sections = vec![Section::default(); pick(random, &[1, 1, 1, 2, 2, MAX_SECTIONS as usize])];
    share_out(random, wiring, &mut sections);
    let has_local = sections.len() > 1 && chance(random, 40);
    if has_local {
        pass_on(&mut sections);
    }
    let mut steps = Vec::new();
    for (number, section) in sections.iter_mut().enumerate() {
        random.shuffle(&mut section.operands);
        random.shuffle(&mut section.targets);
        let (before, after) = match number {
            0 if has_local => (Some("let mut made = own.reserve(1);"), Some("made.push();")),
            1 if has_local => (Some("let held = own.wait(1);"), Some("held.pop();")),
            _ => (None, None),
        };
        steps.extend(before.map(String::from));
        steps.extend(section.steps(random));
        steps.extend(after.map(String::from));
    }
    let mut round = Round::default();
    let gaps = steps.len() as f64 + 1.0;
    for (position, step) in (1..).zip(steps) {
        round.add(f64::from(position) / gaps, step);
    }
    let body = round.finish(random, USUAL, wiring, Kernel::Compute);
    let regs = pick(random, &["Acc16, HalfSync", "Acc16, HalfSync", "Acc16, FullSync", "Acc32, HalfSync"]);
    let own = format!("mut regs: DstRegs<{regs}>, mut own: Local<Bf16>, mut trace: Shard<InOut<Bf16>>");
    let parameters = wiring.parameters(Kernel::Compute).join(",\n");
    format!("#[compute]\nfn relay({own},\n{parameters}) {{\nlet mut seen = 1.0_f32;\n{body}\n}}")
}
