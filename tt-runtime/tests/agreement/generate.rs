//! Random programs for a row of `width` cores, each of which turns `n` tiles of `x` into `n` tiles of `z`.
//!
//! Each kernel draws its own way to loop over blocks and to use its windows. Any combination is correct.

use fastrand::Rng;

use crate::template::Template;

const VALUES: &str = "n: u32, block: u32, flag: bool, width: u32";
const PLACE: &str = "let me = noc.here().x;\n";

/// What a program computes.
#[derive(Clone, Copy)]
pub struct Meaning {
    /// The first core reads the tiles of `x`, and multicasts them.
    pub multicasts: bool,
    /// The tiles of `y` are added.
    pub adds_y: bool,
    /// If `flag` is set, the first tile of `x` is added to all.
    pub adds_resident: bool,
    /// Each core's results are written out by the next core, round a ring.
    pub rotates: bool,
    /// `n` must be a multiple of the block.
    pub whole_blocks: bool,
    /// The block, unless it is the argument `block`.
    pub fixed_block: Option<u32>,
    /// A kernel branches on a value that it loads.
    pub inspects_data: bool,
}

struct Generator<'r> {
    random: &'r mut Rng,
    meaning: Meaning,
    block: String,
    buffers: Vec<String>,
}

pub fn generate(random: &mut Rng) -> (Template, Meaning) {
    let computes = random.u8(..4) > 0;
    let meaning = Meaning {
        multicasts: random.u8(..3) == 0,
        adds_y: computes && random.bool(),
        adds_resident: computes && random.u8(..3) == 0,
        rotates: random.u8(..3) == 0,
        whole_blocks: random.u8(..6) == 0,
        fixed_block: (random.u8(..4) > 0).then(|| random.u32(2..=4)),
        inspects_data: random.u8(..10) == 0,
    };
    let block = meaning.fixed_block.map_or("block".into(), |block| block.to_string());
    let writer_reads_y = meaning.adds_y && random.bool();
    let mut generator = Generator { random, meaning, block, buffers: Vec::new() };
    let kernels = [
        generator.readers(meaning.adds_y && !writer_reads_y),
        if computes { generator.compute() } else { String::new() },
        generator.writer(if computes { "c" } else { "a" }, writer_reads_y),
    ];
    let Generator { block, buffers, .. } = generator;
    let requires =
        if meaning.whole_blocks { format!("«Condition|#[requires(n % {block} == 0)]|»") } else { "".into() };
    let (buffers, kernels) = (buffers.join(", "), kernels.join("\n"));
    let text = format!(
        "#[tt_kernel::program(buffers({buffers}))]\n{requires}\nmod generated {{\nuse tt_kernel::prelude::*;\n{kernels}}}"
    );
    (Template(text), meaning)
}

impl Generator<'_> {
    fn declare(&mut self, name: &str) {
        let (blocks, block) = (self.random.u32(1..=3), &self.block);
        self.buffers.push(format!("{name} = «Depth|{blocks} * {block}|{blocks} * {block} + 1|{block} - 1|900»"));
    }

    /// A kernel takes a block at a time, or a tile.
    fn step(&mut self) -> String {
        if self.random.u8(..3) == 0 { "1".into() } else { self.block.clone() }
    }

    /// Runs `body` for each block, with `k` tiles from tile `done`.
    fn each_block(&mut self, step: &str, body: &str) -> String {
        let ragged = format!("let k = «Count|(n - done).min({step})|{step}»;");
        match self.random.u8(..if self.meaning.whole_blocks { 3 } else { 4 }) {
            _ if step == "1" => format!("for done in «Count|0..n|1..n|0..n + 1» {{\nlet k = 1;\n{body}}}\n"),
            _ if self.meaning.whole_blocks && self.random.bool() => {
                format!("for round in 0..n / {step} {{\nlet (done, k) = (round * {step}, {step});\n{body}}}\n")
            }
            0 => format!("for done in (0..n).step_by({step} as usize) {{\n{ragged}\n{body}}}\n"),
            1 => format!(
                "let mut done = 0;\nwhile «Condition|done < n|done + {step} <= n|done + 1 < n» {{\n\
                 {ragged}\n{body}done += k;\n}}\n"
            ),
            2 => format!(
                "for round in 0..«Count|n.div_ceil({step})|n / {step}» {{\n\
                 let done = round * {step};\n{ragged}\n{body}}}\n"
            ),
            _ => format!(
                "for round in 0..n / {step} {{\nlet (done, k) = (round * {step}, {step});\n{body}}}\n\
                 if «Condition|n % {step} > 0|n % {step} > 1|flag && n % {step} > 0» {{\n\
                 let (done, k) = (n - n % {step}, n % {step});\n{body}}}\n"
            ),
        }
    }

    /// Starts the reads of a block into the window `w`.
    fn reads(&mut self, buffer: &str, tensor: &str) -> String {
        let page = format!("{tensor}.page(me * n + done + i)");
        match self.random.u8(..3) {
            0 => format!(
                "let mut w = {buffer}.reserve(k);\nfor i in 0..«Count|k|k - 1» {{ noc.read({page}, &mut w[i]); }}\n"
            ),
            1 => format!(
                "let mut w = {buffer}.reserve(1);\n\
                 for i in 0..k {{\nw.grow_to(«Count|i + 1|i + 2|1»);\nnoc.read({page}, &mut w[i]);\n}}\n"
            ),
            _ => format!(
                "let mut w = {buffer}.reserve(k);\nfor i in 0..k {{\n\
                 noc.read({page}.part(«Address|0..512|8..520|0..256»), &mut w[i][0..512]);\n\
                 let from = «Address|512|480|544»;\nnoc.read({page}.part(from..1024), &mut w[i][from..1024]);\n}}\n"
            ),
        }
    }

    /// Reads a block and pushes it.
    fn produce(&mut self, buffer: &str, tensor: &str) -> String {
        if self.random.u8(..4) == 0 {
            return format!(
                "let mut w = {buffer}.reserve(k);\n\
                 for i in 0..k {{ noc.transaction(i % 2).read({tensor}.page(me * n + done + i), &mut w[i]); }}\n\
                 for i in 0..k {{\nnoc.transaction(«Barrier|i % 2|0|2»).read_barrier();\nw.push_first(1);\n}}\nw.push();\n"
            );
        }
        self.reads(buffer, tensor)
            + "«Barrier|noc.read_barrier(); w.push();|w.push(); noc.read_barrier();|noc.write_barrier(); w.push();»\n"
    }

    fn readers(&mut self, reads_y: bool) -> String {
        self.declare("a");
        let step = self.step();
        if !self.meaning.multicasts {
            let body = self.produce("a", "x");
            return self.reader("#[reader]\nfn read", (&step, &body), "", reads_y);
        }
        let send = self.reads("a", "x")
            + "«Barrier|noc.read_barrier();|»\nlet row = noc.cover(Cores::row(0, 0..width));\n"
            + if self.random.bool() {
                "«Order|ready.wait_eq(row.others());||ready.wait_min(row.others().min(1));»\n«Reset|ready.set(0);|»\n"
            } else {
                "«Order|ready.wait_min(row.others() * (blocks + 1));|ready.wait_min(row.others() * blocks);|»\n"
            }
            + if self.random.bool() {
                "«Order|noc.multicast(&w, row); noc.multicast_set(sent, row, 1);\
                 |noc.multicast_set(sent, row, 1); noc.multicast(&w, row);»\n"
            } else {
                "noc.multicast_linked(&w, row);\n«Order|noc.multicast_set(sent, row, 1);|»\n"
            }
            + "«Flush|noc.flush();|»\nw.push();\nblocks += 1;\n";
        let receive = "«Order|let w = a.reserve(k); sent.set(0); noc.increment(ready, first, 1);\
             |sent.set(0); noc.increment(ready, first, 1); let w = a.reserve(k);\
             |let w = a.reserve(k); noc.increment(ready, first, 1); sent.set(0);\
             |let w = a.reserve(k); noc.increment(ready, first, 1);»\n\
             «Order|sent.wait_eq(1); w.push();|w.push(); sent.wait_eq(1);|sent.wait_eq(2); w.push();»\n";
        let sender = "#[reader(when = core.x == 0)]\nfn send";
        let receiver = "#[reader(when = «Condition|core.x > 0|core.x > 1|core.x < 9»)]\nfn receive";
        self.reader(sender, (&step, &send), "«Barrier|noc.write_barrier();|noc.flush();»\n", reads_y)
            + &self.reader(
                receiver,
                (&step, receive),
                "«Barrier|noc.atomic_barrier();|noc.write_barrier();»\n",
                reads_y,
            )
    }

    fn reader(&mut self, head: &str, (step, body): (&str, &str), end: &str, reads_y: bool) -> String {
        let mut params = format!("noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, {VALUES}");
        let (mut start, mut body) = (PLACE.to_owned(), body.to_owned());
        if self.meaning.multicasts {
            params += ", ready: Semaphore, sent: Semaphore";
            start += "let first = noc.locate(Core::new(0, 0));\nlet mut blocks = 0;\n";
        }
        if self.meaning.adds_resident {
            params += ", mut s: Producer<Bf16>";
            start += "if «Condition|flag|!flag|n > 1» {\nlet mut w = s.reserve(1);\n\
                      noc.read(x.page(0), &mut w[0]);\nnoc.read_barrier();\nw.push();\n}\n";
        }
        if reads_y {
            params += ", y: Input<Bf16>, mut b: Producer<Bf16>";
            body += &self.produce("b", "y");
        }
        format!("{head}({params}) {{\n{start}{}{end}}}\n", self.each_block(step, &body))
    }

    /// Opens `window` on a block. Returns that, what comes before tile `i` is used, the tile, and what comes after.
    fn consume(&mut self, buffer: &str, window: &str) -> [String; 4] {
        let whole = format!("let mut {window} = {buffer}.wait(«Count|k|k + 1»);\n");
        match self.random.u8(..3) {
            0 => [whole, String::new(), format!("{window}[i]"), String::new()],
            1 => [
                format!("let mut {window} = {buffer}.wait(0);\n"),
                format!("{window}.grow_to(«Count|i + 1|i|2 * i + 1»);\n"),
                format!("{window}[i]"),
                String::new(),
            ],
            _ => [whole, String::new(), format!("{window}[0]"), format!("{window}.pop_first(«Count|1|2|0»);\n")],
        }
    }

    fn compute(&mut self) -> String {
        self.declare("c");
        let mut params = format!("mut regs: DstRegs, mut a: Consumer<Bf16>, mut c: Producer<Bf16>, {VALUES}");
        let [mut open, mut before, tile, mut after] = self.consume("a", "wa");
        let (mut math, mut close) = (format!("dst[0].copy(&{tile});\n"), String::new());
        close += "«Count|wa.pop();|wa.truncate(1); wa.pop();|wa.truncate(0); wa.pop();»\n";
        if self.meaning.adds_y {
            self.declare("b");
            params += ", mut b: Consumer<Bf16>";
            let [open_b, before_b, tile_b, after_b] = self.consume("b", "wb");
            (open, before, after) = (open + &open_b, before + &before_b, after + &after_b);
            math = format!("dst[0].add(&{tile}, &{tile_b});\n");
            close += "wb.pop();\n";
        }
        let (mut start, mut end) = ("", "");
        if self.meaning.adds_resident {
            self.buffers.push("s = 1".into());
            params += ", mut s: Consumer<Bf16>";
            start = "let ws = s.wait(«Condition|if flag { 1 } else { 0 }|1»);\n";
            math += "if flag { dst[0].add_tile(&ws[0]); }\n";
            end = "«Count|ws.pop();|let mut ws = ws; ws.truncate(0); ws.pop();»\n";
        }
        let stage = |open: &str, before: &str, math: &str, after: &str, to: &str| {
            format!(
                "{open}let mut out = {to}.reserve(k);\nfor i in 0..k {{\n{before}let dst = regs.acquire();\n{math}\
                 let dst = dst.commit();\ndst[0].pack(&mut out[«Address|i|0»]);\ndst.release();\n{after}}}\nout.push();\n"
            )
        };
        let body = if self.random.u8(..3) == 0 {
            self.declare("t");
            params += ", mut t: Local<Bf16>";
            let first = stage(&open, &before, &math, &after, "t") + &close;
            let [open, before, tile, after] = self.consume("t", "wt");
            first + &stage(&open, &before, &format!("dst[0].copy(&{tile});\n"), &after, "c") + "wt.pop();\n"
        } else {
            stage(&open, &before, &math, &after, "c") + &close
        };
        let step = self.step();
        format!("#[compute]\nfn work({params}) {{\n{start}{}{end}}}\n", self.each_block(&step, &body))
    }

    /// Writes `tile` out, and leaves its page free.
    fn store(&mut self, tile: &str) -> String {
        let page = "let page = z.page(«Address|me * n|me * (n - 1)|me * n + 1» + done + i);\n";
        let write = if self.random.u8(..3) == 0 {
            format!(
                "noc.write(&{tile}[..256], page.part(..256));\n\
                 let from = «Address|256|272|128»;\nnoc.write(&{tile}[from..], page.part(from..));\n"
            )
        } else {
            format!("noc.write(&{tile}, page);\n")
        };
        let free = self.random.choice(["flush", "write_barrier"]).unwrap();
        format!("{page}{write}«Flush|noc.{free}();||noc.read_barrier();»\n")
    }

    /// Hands `tile` to the next core, and writes out what the previous one hands over.
    fn rotate(&mut self, tile: &str) -> String {
        self.buffers.push("inbox = 1".into());
        let count = "«Flush|noc.write_barrier();||noc.flush();»\nnoc.increment(full, next, 1);\n";
        let signal = match self.random.u8(..3) {
            0 => format!("{count}full.wait_min(«Count|done + i + 1|done + i|done + i + 2»);\n"),
            1 => format!("{count}full.wait_eq(1);\n«Reset|full.set(0);||free.set(0);»\n"),
            _ => "noc.set(full, next, done + i + 1);\nfull.«Reset|wait_eq(done + i + 1)|wait_min(1)»;\n".into(),
        };
        format!(
            "«Order|free.wait_min(done + i);||free.wait_min(done + i + 1);»\n\
             noc.write(&{tile}, inbox[0].on(next));\n{signal}{}noc.increment(free, previous, «Count|1|2»);\n",
            self.store("inbox[0]")
        )
    }

    fn writer(&mut self, buffer: &str, reads_y: bool) -> String {
        let mut params = format!("noc: Noc1, z: Output<Bf16>, mut {buffer}: Consumer<Bf16>, {VALUES}");
        let (mut start, mut end) = (PLACE.to_owned(), "«Barrier|noc.write_barrier();|»\n".to_owned());
        let [open, mut before, tile, after] = self.consume(buffer, "wc");
        if self.meaning.inspects_data {
            before += &format!("assert!({tile}.load(0) < 100.0);\n");
        }
        let each = if self.meaning.rotates {
            params += ", inbox: Scratch<Bf16>, full: Semaphore, free: Semaphore";
            start += "let next = noc.locate(Core::new((me + 1) % width, 0));\n\
                      let previous = noc.locate(Core::new((me + width - 1) % width, 0));\n";
            end += "«Barrier|noc.atomic_barrier();|»\n";
            self.rotate(&tile)
        } else {
            self.store(&tile)
        };
        let (mut step, mut body) =
            (self.step(), format!("{open}for i in 0..k {{\n{before}{each}{after}}}\nwc.pop();\n"));
        if reads_y {
            params += ", y: Input<Bf16>, mut b: Producer<Bf16>";
            // Compute may need a whole block of `b` before it gives anything back.
            step = self.block.clone();
            let early = format!("«Order||let mut peek = {buffer}.wait(1); peek.truncate(0); peek.pop();»\n");
            body = early + &self.produce("b", "y") + &body;
        }
        format!("#[writer]\nfn write({params}) {{\n{start}{}{end}}}\n", self.each_block(&step, &body))
    }
}
