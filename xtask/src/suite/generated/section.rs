//! One use of DST in a generated program: slots are loaded, updated in a mixed order, and packed.

use tt_kernel_ir::{DataFormat, Effect, Operands, TileOp};

use super::pick;
use super::tiles::{Generator, INPUT_TILES, Kind, OUTPUT_TILES, PACKED_SLOTS};

const FLOATS: [DataFormat; 6] =
    [DataFormat::Bf16, DataFormat::Bf16, DataFormat::F32, DataFormat::F32, DataFormat::Bfp8, DataFormat::Bfp4];

/// What a slot may hold, as far as it limits what can follow.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Holds {
    Floats,
    /// Perhaps a reduction, which the vector unit may update but no other slot may read.
    Reduced,
    /// Something that can only be packed.
    Final,
    Integers(DataFormat),
    /// Results in the first column or the first row, and garbage beside them.
    Line(Kind),
}

fn is_reduction(op: TileOp) -> bool {
    op.metalium().is_some_and(|calls| calls.uninit.is_some())
}

impl Generator {
    fn choose(&mut self, wanted: impl Fn(TileOp) -> bool) -> TileOp {
        self.operations += 1;
        pick(&mut self.random, &TileOp::ALL.iter().copied().filter(|&op| wanted(op)).collect::<Vec<_>>())
    }

    fn tile_of(&mut self, kind: Kind, format: DataFormat) -> String {
        let index = if self.chance(50) {
            self.random.u32(..INPUT_TILES).to_string()
        } else {
            format!("{} % {INPUT_TILES}", self.varying())
        };
        format!("&{}[{index}]", self.tensor(kind, format))
    }

    fn tile(&mut self) -> String {
        let format = pick(&mut self.random, &FLOATS);
        if self.holding && self.chance(40) { "&held[0]".into() } else { self.tile_of(Kind::Input, format) }
    }

    /// Calls `op` on `slot`. `others` are the slots that it may read.
    fn call(&mut self, slot: &str, op: TileOp, others: &[String]) {
        let arguments = match op.operands() {
            Operands::Tile => self.tile(),
            Operands::Tiles if is_reduction(op) => {
                let format = pick(&mut self.random, &[DataFormat::Bf16, DataFormat::F32]);
                format!("{}, {}", self.tile(), self.tile_of(Kind::Ones, format))
            }
            Operands::Tiles => format!("{}, {}", self.tile(), self.tile()),
            Operands::Scalar if self.chance(30) => format!("{} as f32 + 0.3", self.varying()),
            Operands::Scalar => format!("{:?}", 4.0 * self.random.f32() - 2.0),
            Operands::Slot => format!("&{}", pick(&mut self.random, others)),
            Operands::Slots => format!("&{}, &{}", pick(&mut self.random, others), pick(&mut self.random, others)),
            _ => String::new(),
        };
        self.line(format!("{slot}.{}({arguments});", op.method()));
    }

    fn typecast(&mut self, slot: &str, from: DataFormat, to: DataFormat) {
        self.operations += 1;
        self.line(format!("{slot}.typecast::<{from:?}, {to:?}>();"));
    }

    fn dst_format(&self) -> DataFormat {
        if self.wide { DataFormat::F32 } else { DataFormat::Bf16 }
    }

    /// An integer format that this DST can be loaded from, if there is one.
    fn integers(&mut self) -> Option<DataFormat> {
        let wide = pick(&mut self.random, &[DataFormat::I32, DataFormat::U32]);
        if self.wide { self.direct.then_some(wide) } else { Some(DataFormat::U16) }
    }

    /// Gives a fresh slot its first value.
    fn load(&mut self, slot: &str) -> Holds {
        let op = match (self.random.u8(..20), self.integers()) {
            (0..2, Some(format)) => {
                let tile = self.tile_of(Kind::Input, format);
                self.line(format!("{slot}.{}({tile});", pick(&mut self.random.clone(), &["copy", "transpose"])));
                self.typecast(slot, format, self.dst_format());
                return Holds::Floats;
            }
            (2..4, _) if self.direct => {
                let tile = self.tile_of(Kind::Direct, DataFormat::F32);
                // The model refuses a buffer that is read both ways, but the exporter cannot tell that this never is.
                if self.chance(50) {
                    self.line(format!("if packed > 9999 {{ {slot}.copy({tile}); }}"));
                }
                self.line(format!("{slot}.copy_direct({tile});"));
                return Holds::Floats;
            }
            (15, _) => {
                self.call(slot, TileOp::CopyBcastScalar, &[]);
                self.choose(|op| op == TileOp::ReduceMaxScalar)
            }
            (0..7, _) => self.choose(|op| {
                use TileOp::{Copy, CopyBcastCol, CopyBcastScalar, Fill, Transpose};
                matches!(op, Copy | CopyBcastCol | CopyBcastScalar | Transpose | Fill)
            }),
            (7..10, _) => self.choose(|op| matches!(op, TileOp::Matmul | TileOp::MatmulTransposed)),
            (10..15, _) => self.choose(is_reduction),
            _ => self.choose(|op| op.operands() == Operands::Tiles && !is_reduction(op)),
        };
        let repeats = op.effect() == Effect::Accumulates && self.chance(40);
        if repeats {
            self.line("for step in 0..two {");
            self.counters.push("step".into());
        }
        self.call(slot, op, &[]);
        if repeats {
            self.counters.pop();
            self.line("}");
        }
        match op {
            // The vector unit would find stale data in the part of a column reduction that Blackhole packs.
            TileOp::ReduceSumRow | TileOp::ReduceMaxRow => Holds::Reduced,
            _ if is_reduction(op) => Holds::Final,
            _ => Holds::Floats,
        }
    }

    fn load_either_way(&mut self, slot: &str) -> Holds {
        if !self.chance(20) {
            return self.load(slot);
        }
        let condition = self.condition();
        self.line(format!("if {condition} {{"));
        let first = self.load(slot);
        self.line("} else {");
        let second = self.load(slot);
        self.line("}");
        if first > second { first } else { second }
    }

    fn update(&mut self, slot: &str, holds: Holds, others: &[String]) {
        let op = match holds {
            Holds::Floats if self.chance(15) => {
                self.choose(|op| op.effect() == Effect::Accumulates && !is_reduction(op))
            }
            Holds::Floats => self.choose(|op| {
                let changes_kind = matches!(op, TileOp::Typecast | TileOp::ReduceMinRow | TileOp::ReduceMinCol);
                op == TileOp::CopySlot || op.effect() == Effect::Updates && !changes_kind
            }),
            Holds::Reduced => self.choose(|op| matches!(op, TileOp::Abs | TileOp::Square | TileOp::MulScalar)),
            _ => return,
        };
        if self.chance(20) {
            let condition = self.condition();
            self.line(format!("if {condition} {{"));
            self.call(slot, op, others);
            self.line("}");
        } else {
            self.call(slot, op, others);
        }
    }

    /// Loads the first slots with a block product, and returns how many.
    fn block_product(&mut self) -> usize {
        let [rows, columns] = [0; 2].map(|_| self.random.usize(1..3));
        let inner = pick(&mut self.random.clone(), &["1".into(), "two".into(), format!("{} % 2 + 1", self.varying())]);
        let [a, b] = [0; 2].map(|_| {
            let format = pick(&mut self.random, &FLOATS);
            self.tensor(Kind::Input, format)
        });
        let method = pick(&mut self.random, &["matmul_block", "matmul_block_transposed"]);
        let shape = format!("MatmulBlock {{ rows: {rows}, inner: {inner}, columns: {columns}, b_stride: 2 }}");
        self.operations += 1;
        self.line(format!("dst.{method}(&{a}[..], &{b}[..], {shape});"));
        rows * columns
    }

    /// Sorts the first four slots, which hold floats.
    fn sort(&mut self) {
        self.operations += 1;
        let call = match self.random.u8(..3) {
            0 => "compare_and_swap()".into(),
            1 => format!("sort_columns({})", self.random.bool()),
            _ => format!("sort_columns({})", self.condition()),
        };
        self.line(format!("dst.{call};"));
    }

    fn minimum(&mut self, slot: &str) -> Holds {
        let op = self.choose(|op| matches!(op, TileOp::ReduceMinRow | TileOp::ReduceMinCol));
        self.call(slot, op, &[]);
        Holds::Line(if op == TileOp::ReduceMinRow { Kind::Columns } else { Kind::Lines })
    }

    /// Packs the first slots side by side, to rows that start at a varying one.
    fn pack_rows(&mut self) {
        self.operations += 1;
        let format = pick(&mut self.random, &[DataFormat::Bf16, DataFormat::F32]);
        let rows = self.tensor(Kind::PackedRows, format);
        let first = format!("{} % 3 * 20", self.varying());
        self.line(format!("dst.pack_rows(&mut {rows}[{first}..{first} + 32]);"));
    }

    /// `target` is a page that the first slot must be packed to.
    pub(super) fn section(&mut self, target: Option<&str>) {
        self.line("let dst = regs.acquire();");
        let loaded = if self.chance(15) { self.block_product() } else { 0 };
        let sorts = self.chance(15);
        let count = if sorts { 4 } else { loaded.max(pick(&mut self.random, &[1, 1, 2, 2, 3])) };
        let shift = (loaded == 0 && !sorts && self.chance(25)).then(|| self.varying());
        if let Some(shift) = &shift {
            self.line(format!("let shift = {shift};"));
        }
        let name =
            |slot| shift.as_ref().map_or(format!("dst[{slot}]"), |_| format!("dst[({slot} + shift) % {}]", self.slots));
        let slots: Vec<_> = (0..count).map(name).collect();
        let mut holds = vec![Holds::Floats; loaded];
        for slot in &slots[loaded..] {
            if sorts {
                let op =
                    self.choose(|op| matches!(op, TileOp::Copy | TileOp::Transpose | TileOp::Add | TileOp::Matmul));
                self.call(slot, op, &[]);
            }
            holds.push(if sorts { Holds::Floats } else { self.load_either_way(slot) });
        }

        let readable: Vec<_> =
            (0..count).filter(|&at| holds[at] == Holds::Floats).map(|at| slots[at].clone()).collect();
        let updates = self.random.usize(1..=count + 1);
        let sorted_before = self.random.usize(..=updates);
        for step in 0..=updates {
            if sorts && step == sorted_before {
                self.sort();
            }
            if step < updates && self.chance(80) {
                let at = self.random.usize(..count);
                self.update(&slots[at], holds[at], &readable);
            }
        }
        // The garbage beside a minimum must not reach the kernel's own buffer.
        let at = self.random.usize(..count);
        if holds[at] == Holds::Floats && (at > 0 || target.is_none()) && self.chance(25) {
            holds[at] = self.minimum(&slots[at]);
        }
        let last = count - 1;
        if let Some(format) =
            self.integers().filter(|_| holds[last] == Holds::Floats && target.is_none() && self.chance(15))
        {
            self.typecast(&slots[last], self.dst_format(), format);
            holds[last] = Holds::Integers(format);
        }

        self.line("let dst = dst.commit();");
        if let Some(page) = target {
            self.line(format!("{}.pack(&mut {page});", slots[0]));
        }
        let mut order: Vec<_> = (0..count).collect();
        self.random.shuffle(&mut order);
        let are_whole = shift.is_none() && holds.iter().take(PACKED_SLOTS).all(|holds| *holds == Holds::Floats);
        let rows_before = (are_whole && self.chance(30)).then(|| self.random.usize(..count));
        for at in order {
            if rows_before == Some(at) {
                self.pack_rows();
            }
            self.pack(&slots[at], holds[at]);
        }
        self.line("dst.release();");
    }

    fn pack(&mut self, slot: &str, holds: Holds) {
        let (kind, format) = match holds {
            Holds::Integers(format) => (Kind::Output, format),
            // In a block format, garbage would spoil the exponent that it shares with a result.
            Holds::Line(kind) => (kind, pick(&mut self.random, &[DataFormat::Bf16, DataFormat::F32])),
            Holds::Floats | Holds::Reduced | Holds::Final => (Kind::Output, pick(&mut self.random, &FLOATS)),
        };
        let method = match self.random.u8(..10) {
            0..2 if matches!(format, DataFormat::Bf16 | DataFormat::F32) => "pack_add",
            2 if !format.is_integer() => "pack_relu",
            _ => "pack",
        };
        let out = self.tensor(kind, format);
        self.line(format!("{slot}.{method}(&mut {out}[packed % {OUTPUT_TILES}]);"));
        self.line("packed += 1;");
    }
}
