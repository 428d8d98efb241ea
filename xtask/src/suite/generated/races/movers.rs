//! The reader and the writer. All that they read ends in the tensor `log`, where a wrong tile shows.

use fastrand::Rng;

use super::round::{Round, only_in, page_of};
use super::wiring::{Kernel, Memory, ROUNDS, Rounds, Wiring, chance};

/// The percentage of windows that open first in a round, and of those that close last.
const USUAL: u8 = 80;

struct Mover<'a> {
    random: &'a mut Rng,
    /// A scratch tile of its own.
    spare: &'static str,
    /// The core on which it is slow.
    slow_lane: u32,
    round: Round,
    /// How many tiles the movers log in a round.
    logged: &'a mut u32,
}

impl Mover<'_> {
    /// On one core it dawdles first, with stores that the C++ compiler must keep.
    fn step(&mut self, rounds: &Rounds, text: &str) {
        let pause = format!("if lane == {} {{\nnoc.fill(&mut {}[0], 0.0);\n}}", self.slow_lane, self.spare);
        self.round.add(self.random.f64(), only_in(rounds, &format!("{pause}\n{text}")));
    }

    /// Gives a page contents that differ from round to round.
    fn write(&mut self, page: &str, memory: Memory) -> String {
        let source = format!("(round + {}) % {ROUNDS}", self.random.u32(..ROUNDS));
        if memory == Memory::Dram {
            format!("noc.write(&table[{source}], {page});\nnoc.write_barrier();")
        } else if chance(self.random, 30) {
            format!("noc.fill(&mut {page}, (round + {}) as f32);", self.random.u32(1..30))
        } else {
            format!("noc.read(x.page({source}), &mut {page});\nnoc.read_barrier();")
        }
    }

    fn log(&mut self, page: &str, memory: Memory) -> String {
        if memory == Memory::Dram {
            let spare = format!("{}[0]", self.spare);
            return format!(
                "noc.read({page}, &mut {spare});\nnoc.read_barrier();\n{}",
                self.log(&spare, Memory::Scratch)
            );
        }
        let first = *self.logged * super::LANES * ROUNDS;
        *self.logged += 1;
        format!("noc.write(&{page}, log.page({first} + lane * {ROUNDS} + round));\nnoc.write_barrier();")
    }

    fn carry(&mut self, wiring: &Wiring, kernel: Kernel, page: &str) -> String {
        let history = |lag: u32| format!("history.page(lane * {} + round + {lag})", 2 * ROUNDS);
        match (wiring.feedback, kernel) {
            (Some(_), Kernel::Reader) => format!("noc.read({}, &mut {page});\nnoc.read_barrier();", history(0)),
            (Some(lag), _) => format!("noc.write(&{page}, {});\nnoc.write_barrier();", history(lag)),
            (None, Kernel::Reader) => self.write(page, Memory::Scratch),
            (None, _) => self.log(page, Memory::Scratch),
        }
    }
}

/// The text of the reader or the writer. `logged` counts the tiles that the two log in a round.
pub fn mover(random: &mut Rng, wiring: &Wiring, kernel: Kernel, logged: &mut u32) -> String {
    let (role, noc, spare) = match kernel {
        Kernel::Reader => ("reader", "Noc0", "reader_spare"),
        _ => ("writer", "Noc1", "writer_spare"),
    };
    let mut mover = Mover { random, spare, slow_lane: kernel as u32, round: Round::default(), logged };
    for buffer in wiring.buffers.iter().filter(|buffer| buffer.from == kernel || buffer.to == kernel) {
        if let Some(rounds) = &buffer.carries {
            let text = mover.carry(wiring, kernel, &page_of(buffer.name));
            mover.step(rounds, &text);
        }
    }
    for shared in &wiring.shared {
        if shared.from == kernel {
            let text = mover.write(&shared.written_page(), shared.memory);
            mover.step(&shared.rounds, &text);
        } else if shared.to == kernel {
            let access = if shared.is_overwritten { Mover::write } else { Mover::log };
            let text = access(&mut mover, &shared.used_page(), shared.memory);
            mover.step(&shared.used_rounds(), &text);
        }
    }
    let body = mover.round.finish(random, USUAL, wiring, kernel);
    let own = format!("noc: {noc}, x: Input<Bf16>, log: InOut<Bf16>, mut {spare}: Scratch<Bf16>");
    let history = if wiring.feedback.is_some() { ", history: InOut<Bf16>" } else { "" };
    let parameters = wiring.parameters(kernel).join(",\n");
    format!("#[{role}]\nfn {role}({own}{history},\n{parameters}) {{\n{body}\n}}")
}
