//! A compute kernel's effects. Each is checked and timed here; its arithmetic is recorded for the math pool.

use tt_kernel_ir::ir::{self, FormatRef, MatmulBlock, Region, Side, Tile};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::to_float;
use tt_kernel_ir::{Code, DataFormat, Diagnostic, PackMode, TILE_SIDE, TileOp, fault, tile_index};
use tt_tile_math::{Inputs, Settings, SlotKind, Unsupported};

use super::turn::{Flow, Halt, Turn, fail};
use crate::math::{Operands, SavedDst, Step};

/// Steps are handed over at least this often, so that one endless `acquire` cannot exhaust memory.
const MAX_RECORDED_STEPS: usize = 4096;

fn unsupported(Unsupported { reason, fix }: Unsupported) -> Halt {
    Diagnostic::new(Code::UnsupportedMath, reason).help(fix).into()
}

impl<'p> Turn<'_, 'p> {
    fn settings(&self) -> Flow<Settings> {
        self.task.section.unit.map(|unit| unit.settings()).ok_or(Halt::Undecided)
    }

    /// Records a step, if the run has data.
    #[inline(always)]
    fn record_step(&mut self, step: Option<Step<'p>>) {
        let section = &mut self.task.section;
        let (Some(step), Some(unit), Some(_)) = (step, section.unit, self.world.start.tensors) else { return };
        if section.steps.is_empty() {
            section.steps.push(Step::Begin(unit, section.saved.take()));
        }
        section.steps.push(step);
        if section.steps.len() >= MAX_RECORDED_STEPS {
            self.hand_over_math();
        }
    }

    /// Gives the recorded steps to the pool, with a way to go on from them if DST is still held.
    fn hand_over_math(&mut self) {
        let section = &mut self.task.section;
        if section.steps.is_empty() {
            return;
        }
        if !section.slots.is_empty() {
            section.steps.push(Step::Save(section.slots.len(), section.saved.insert(SavedDst::default()).clone()));
        }
        section.has_packed = false;
        self.world.math.submit(&mut section.steps);
    }

    /// Before any other task runs, the pages that this one packed must be on their way.
    pub fn publish_packs(&mut self) {
        if self.task.section.has_packed {
            self.hand_over_math();
        }
    }

    pub fn release(&mut self) {
        self.time_release();
        self.task.section.slots.clear();
        self.task.section.saved = None;
        self.hand_over_math();
    }

    /// Another slot that an operation reads, and what it holds.
    fn other_slot(&mut self, slot: Reg) -> Flow<(usize, SlotKind)> {
        let slot = self.number(slot)?;
        Ok((slot as usize, *self.task.section.slot(slot)))
    }

    #[inline(always)]
    fn check_op(&mut self, op: TileOp, slot: u32, formats: &[DataFormat], others: &[SlotKind]) -> Flow {
        let (settings, kind) = (self.settings()?, self.task.section.slot(slot));
        *kind = settings.check_op(op, formats, *kind, others).map_err(unsupported)?;
        Ok(())
    }

    #[inline(never)]
    pub fn math(&mut self, op: TileOp, slot: u32, inputs: &ir::Inputs<Reg>) -> Flow {
        let operands = match inputs {
            ir::Inputs::Tile(a) => {
                let (format, a) = self.unpack_tile(a, op == TileOp::CopyDirect, None)?;
                self.check_op(op, slot, &[format], &[])?;
                self.time_block(op, &[format], [1, 1, 1]);
                a.map(Operands::Tile)
            }
            ir::Inputs::Tiles(a, b) => {
                let (left, a) = self.unpack_tile(a, false, None)?;
                let (right, b) = self.unpack_tile(b, false, broadcast_elements(op))?;
                self.check_op(op, slot, &[left, right], &[])?;
                self.time_block(op, &[left, right], [1, 1, 1]);
                a.zip(b).map(|(a, b)| Operands::Tiles(a, b))
            }
            ir::Inputs::None => self.use_vector_unit(op, slot, Inputs::None, &[], &[])?,
            ir::Inputs::Scalar(value) => {
                let value = to_float(self.task.machine.get(*value)) as f32;
                self.use_vector_unit(op, slot, Inputs::Scalar(value), &[], &[])?
            }
            ir::Inputs::Slot(a) => {
                let (a, kind) = self.other_slot(*a)?;
                self.use_vector_unit(op, slot, Inputs::Slot(a), &[], &[kind])?
            }
            ir::Inputs::Slots(a, b) => {
                let ((a, first), (b, second)) = (self.other_slot(*a)?, self.other_slot(*b)?);
                self.use_vector_unit(op, slot, Inputs::Slots(a, b), &[], &[first, second])?
            }
            ir::Inputs::Formats(from, to) => {
                let (from, to) = (self.chosen_format(from)?, self.chosen_format(to)?);
                self.use_vector_unit(op, slot, Inputs::Formats(from, to), &[from, to], &[])?
            }
        };
        self.record_step(operands.map(|operands| Step::Apply(op, slot as usize, operands)));
        Ok(())
    }

    /// Checks and times an operation that unpacks nothing.
    fn use_vector_unit(
        &mut self,
        op: TileOp,
        slot: u32,
        inputs: Inputs<'static>,
        formats: &[DataFormat],
        others: &[SlotKind],
    ) -> Flow<Option<Operands<'p>>> {
        self.check_op(op, slot, formats, others)?;
        self.time_vector(op);
        Ok(Some(Operands::Other(inputs)))
    }

    fn chosen_format(&self, format: &FormatRef) -> Flow<DataFormat> {
        match format {
            FormatRef::Fixed(format) => Ok(*format),
            FormatRef::Named(name) => match self.task.kernel.formats.iter().find(|(variable, _)| variable == name) {
                Some((_, format)) => Ok(*format),
                None => fail(
                    Code::FormatMismatch,
                    format!("no tensor decides the format `{name}`"),
                    "name a format in place of `Any`",
                ),
            },
        }
    }

    #[inline(never)]
    pub fn matmul_block(&mut self, block: &MatmulBlock<Reg>) -> Flow {
        let [rows, inner, columns, stride] = [
            self.number(block.rows)?,
            self.number(block.inner)?,
            self.number(block.columns)?,
            self.number(block.b_stride)?,
        ];
        if rows == 0 || inner == 0 || columns == 0 {
            return Ok(());
        }
        let left = self.tiles(&block.a, Side::Front, 0, rows * inner)?;
        self.unpack(block.a.resource, &left, false, None)?;
        let (mut right, mut right_format) = (Vec::new(), DataFormat::Bf16);
        for k in 0..inner {
            let row = self.tiles(&block.b, Side::Front, k * stride, columns)?;
            self.unpack(block.b.resource, &row, false, None)?;
            right.extend(row.cells().filter_map(|cell| self.operand(row.area, cell)));
            right_format = self.format_of(&row);
        }
        let formats = [self.format_of(&left), right_format];
        let op = if block.transposed { TileOp::MatmulTransposed } else { TileOp::Matmul };
        for slot in 0..rows * columns {
            self.check_op(op, slot, &formats, &[])?;
        }
        self.time_block(op, &formats, [rows, inner, columns]);
        let (rows, columns, transposed) = (rows as usize, columns as usize, block.transposed);
        self.record_step(self.operands(&left).map(|a| Step::Matmul { a, b: right, rows, columns, transposed }));
        Ok(())
    }

    #[inline(never)]
    pub fn pack(&mut self, slot: u32, to: &Tile<Reg>, mode: PackMode) -> Flow {
        let run = self.tile(to, Side::Back)?;
        let (format, kind) = (self.format_of(&run), *self.task.section.slot(slot));
        self.settings()?.check_pack(format, mode, kind).map_err(unsupported)?;
        let mut onto = None;
        if mode == PackMode::Add {
            self.check_written(&run);
            onto = self.operand(run.area, run.first).map(|old| old.1);
        }
        self.record_pack(&run)?;
        let page = self.target(run.area, run.first);
        self.time_pack(format, mode);
        self.record_step(page.map(|to| Step::Pack { slot: slot as usize, mode, onto, to }));
        Ok(())
    }

    /// `tilize` and `untilize`.
    #[inline(never)]
    pub fn change_layout(&mut self, from: &Region<Reg>, to: &Region<Reg>, tilize: bool) -> Flow {
        let (source, target, settings) = (self.local(from)?.run, self.local(to)?.run, self.settings()?);
        let (name, rows, tiles, width) =
            if tilize { ("tilize", &source, &target, from.len) } else { ("untilize", &target, &source, to.len) };
        let (width, count) = (self.number(width)?, tiles.count);
        if rows.count != TILE_SIDE || u64::from(width) != u64::from(count) * u64::from(TILE_SIDE) {
            let (rows, tiles) = (fault::count(rows.count, "row"), fault::count(count, "tile"));
            let message = format!("`{name}` is given {rows} of {width} elements and {tiles}");
            return fail(Code::SizeMismatch, message, "give it 32 rows, whose width is 32 for each tile");
        }
        let formats = [&source, &target].map(|run| self.format_of(run));
        let check = if tilize { Settings::check_tilize } else { Settings::check_untilize };
        check(&settings, formats[0], formats[1]).map_err(unsupported)?;
        self.unpack(from.resource, &source, false, None)?;
        let inputs = self.operands(&source);
        self.record_pack(&target)?;
        let outputs = target.cells().filter_map(|cell| self.target(target.area, cell)).collect();
        self.time_layout_change(formats, count);
        self.record_step(inputs.map(|inputs| match tilize {
            true => Step::Tilize { rows: inputs, tiles: outputs },
            false => Step::Untilize { tiles: inputs, rows: outputs },
        }));
        self.hand_over_math();
        Ok(())
    }
}

/// The runs of elements, each a first and a length, that a broadcast takes from its second operand.
fn broadcast_elements(op: TileOp) -> Option<&'static [(u32, u32)]> {
    const COLUMN: [(u32, u32); TILE_SIDE as usize] = {
        let (mut runs, mut row) = ([(0, 1); TILE_SIDE as usize], 0);
        while row < TILE_SIDE {
            runs[row as usize].0 = tile_index(row, 0);
            row += 1;
        }
        runs
    };
    const ROW: [(u32, u32); 2] = [(0, 16), (tile_index(0, 16), 16)];
    match op {
        TileOp::AddBcastRow | TileOp::SubBcastRow | TileOp::MulBcastRow => Some(&ROW),
        TileOp::AddBcastCol | TileOp::SubBcastCol | TileOp::MulBcastCol => Some(&COLUMN),
        TileOp::AddBcastScalar | TileOp::SubBcastScalar | TileOp::MulBcastScalar => Some(&[(0, 1)]),
        _ => None,
    }
}
