//! What the three kernels of a program share: buffers, and memory that only those buffers put in order.

use fastrand::Rng;

use crate::suite::generated::pick;

/// Each kernel is one loop of this many rounds.
pub const ROUNDS: u32 = 6;

/// In the order in which tiles usually flow.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Kernel {
    Reader,
    Compute,
    Writer,
}

/// The rounds in which something happens, as a condition. `None` is all of them.
pub type Rounds = Option<String>;

/// A circular buffer between compute and a data mover, which is pushed and popped once a round.
pub struct Buffer {
    pub name: &'static str,
    pub from: Kernel,
    pub to: Kernel,
    pub depth: u32,
    /// When it carries a tile. In other rounds, or without this, it is only a signal.
    pub carries: Option<Rounds>,
}

impl Buffer {
    /// A buffer that goes against the flow is popped a round after it is pushed, or the kernels would deadlock.
    pub fn is_late(&self) -> bool {
        self.from > self.to
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Shard,
    Scratch,
    Dram,
}

/// Pages that kernel `from` writes, and that kernel `to` uses `lag` rounds later. A negative `lag` is earlier.
pub struct Shared {
    pub name: String,
    pub memory: Memory,
    pub from: Kernel,
    pub to: Kernel,
    pub lag: i32,
    /// A page is written again after this many rounds.
    pub pages: u32,
    pub rounds: Rounds,
    /// Whether `to` writes too, instead of reading.
    pub is_overwritten: bool,
}

impl Shared {
    pub fn written_page(&self) -> String {
        self.page(&self.name, 0)
    }

    pub fn used_page(&self) -> String {
        self.page(&self.name, self.lag)
    }

    /// [`used_page`](Self::used_page), as math reads it.
    pub fn operand(&self) -> String {
        self.page(&format!("{}.front()", self.name), self.lag)
    }

    fn page(&self, name: &str, lag: i32) -> String {
        let pages = self.pages;
        let index = format!("(round + {}) % {pages}", (-lag).rem_euclid(pages.cast_signed()));
        match self.memory {
            Memory::Dram => format!("{name}.page(lane * {pages} + {index})"),
            Memory::Shard | Memory::Scratch => format!("{name}[{index}]"),
        }
    }

    /// The rounds in which `to` uses it. Scratch holds nothing until it is written.
    pub fn used_rounds(&self) -> Rounds {
        match self.memory {
            Memory::Scratch if self.lag > 0 => Some(format!("round >= {}", self.lag)),
            _ => self.rounds.clone(),
        }
    }
}

pub struct Wiring {
    pub buffers: Vec<Buffer>,
    pub shared: Vec<Shared>,
    /// Makes it a scan: the reader takes from DRAM the tiles that the writer put there so many rounds before.
    pub feedback: Option<u32>,
}

pub fn chance(random: &mut Rng, percent: u8) -> bool {
    random.u8(..100) < percent
}

/// All rounds, or with a chance of `percent` only some.
pub fn rounds(random: &mut Rng, percent: u8) -> Rounds {
    let some = pick(random, &["round > 0", "round % 2 == 0", "round % 2 == 1", "round % 3 != 1", "round < 3"]);
    chance(random, percent).then(|| some.into())
}

impl Wiring {
    pub fn new(random: &mut Rng) -> Self {
        use Kernel::*;
        let is_scan = chance(random, 15);
        let mut wiring = Self { buffers: Vec::new(), shared: Vec::new(), feedback: None };
        for (name, from, to, percent) in [
            ("input", Reader, Compute, 100),
            ("output", Compute, Writer, 100),
            ("go", Reader, Compute, 20),
            ("done", Compute, Writer, 20),
            ("credit", Compute, Reader, 25),
            ("ack", Writer, Compute, 25),
        ] {
            let carries = match percent {
                100 if is_scan => Some(None),
                100 if chance(random, 70) => Some(rounds(random, 45)),
                _ => None,
            };
            if chance(random, percent) {
                wiring.buffers.push(Buffer { name, from, to, depth: pick(random, &[1, 1, 2]), carries });
            }
        }
        if is_scan {
            wiring.feedback = Some(wiring.distance(random, Writer, Reader).max(1).cast_unsigned());
        }
        for _ in 0..pick(random, &[1, 1, 2]) - u32::from(is_scan) {
            wiring.share(random);
        }
        wiring
    }

    /// About the fewest rounds after which `to` is sure to come after `from`. So some programs race, and in most of the
    /// others every order counts.
    fn distance(&self, random: &mut Rng, from: Kernel, to: Kernel) -> i32 {
        let rounds_between = |pair: [Kernel; 2]| {
            let between = self.buffers.iter().filter(|buffer| pair.contains(&buffer.from) && pair.contains(&buffer.to));
            between.map(|buffer| if buffer.is_late() { 1 } else { buffer.depth.cast_signed() }).min().unwrap_or(0)
        };
        let pairs = [[Kernel::Reader, Kernel::Compute], [Kernel::Compute, Kernel::Writer]];
        let upstream = pairs.into_iter().filter(|[first, second]| to <= *first && *second <= from);
        upstream.map(rounds_between).sum::<i32>() + pick(random, &[-1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1])
    }

    fn share(&mut self, random: &mut Rng) {
        use Kernel::*;
        let (from, to) = match random.u8(..16) {
            0..7 => (Reader, Writer),
            7..9 => (Writer, Reader),
            9..11 => (Reader, Compute),
            11..13 => (Compute, Writer),
            13 => (Writer, Compute),
            14 => (Compute, Reader),
            _ => (Compute, Compute),
        };
        let lag = self.distance(random, from, to) - i32::from(from == to);
        let memory = match from == Compute || to == Compute || lag < 0 {
            true => Memory::Shard,
            false => pick(random, &[Memory::Scratch, Memory::Scratch, Memory::Shard, Memory::Dram]),
        };
        let reused_after = (lag + self.distance(random, to, from)).max(1).cast_unsigned();
        self.shared.push(Shared {
            name: format!("shared{}", self.shared.len()),
            memory,
            from,
            to,
            lag,
            pages: if from != to && chance(random, 35) { reused_after } else { ROUNDS + 2 },
            rounds: if memory == Memory::Scratch { None } else { rounds(random, 20) },
            is_overwritten: from != to && memory != Memory::Scratch && chance(random, 15),
        });
    }

    /// The parameters by which a kernel takes its buffers and shared memory.
    pub fn parameters(&self, kernel: Kernel) -> Vec<String> {
        let buffers = self.buffers.iter().filter(|buffer| buffer.from == kernel || buffer.to == kernel).map(|buffer| {
            format!("mut {}: {}<Bf16>", buffer.name, if buffer.from == kernel { "Producer" } else { "Consumer" })
        });
        let shared = self.shared.iter().filter(|shared| shared.from == kernel || shared.to == kernel);
        let shared = shared.map(|Shared { name, memory, .. }| match memory {
            Memory::Shard => format!("mut {name}: Shard<InOut<Bf16>>"),
            Memory::Scratch => format!("mut {name}: Scratch<Bf16>"),
            Memory::Dram => format!("{name}: InOut<Bf16>"),
        });
        let common = ["#[per_core] lane: u32", "table: Shard<Input<Bf16>>"].map(String::from);
        common.into_iter().chain(buffers).chain(shared).collect()
    }

    /// The depths of the buffers and the scratch, for the program's attribute.
    pub fn depths(&self) -> String {
        let buffers = self.buffers.iter().map(|buffer| format!("{} = {}", buffer.name, buffer.depth));
        let scratch = self.shared.iter().filter(|shared| shared.memory == Memory::Scratch);
        let scratch = scratch.map(|shared| format!("{} = {}", shared.name, shared.pages));
        buffers.chain(scratch).collect::<Vec<_>>().join(", ")
    }
}
