//! A compute kernel's effects. Each is checked and timed here; its arithmetic is recorded for the math pool.

use tt_kernel_ir::ir::{self, FormatRef, MatmulBlock, Region, Side, Tile};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::to_float;
use tt_kernel_ir::{Code, DataFormat, Diagnostic, PackMode, TILE_ELEMENTS, TILE_SIDE, TileOp, fault};
use tt_tile_math::{Inputs, Settings, SlotKind, Unsupported};

use super::factors::Input;
use super::turn::{Flow, Halt, Turn, fail};
use crate::garbage::{Mask, Rule};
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
    pub fn record_step(&mut self, step: Option<Step<'p>>) {
        let section = &mut self.task.section;
        let (Some(step), Some(unit), true) = (step, section.unit, self.world.start.has_data) else { return };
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

    /// The bits of a slot, once its math has been done.
    pub fn compute_slot(&mut self, slot: u32) -> Option<[u32; TILE_ELEMENTS as usize]> {
        self.hand_over_math();
        let saved = self.task.section.saved.as_ref()?;
        self.world.math.force_dst(saved).get(slot as usize).map(|slot| *slot.bits())
    }

    #[inline(always)]
    fn check_op(&mut self, op: TileOp, slot: u32, formats: &[DataFormat], others: &[SlotKind]) -> Flow {
        let (settings, kind) = (self.settings()?, &mut self.task.section.slot(slot).kind);
        *kind = settings.check_op(op, formats, *kind, others).map_err(unsupported)?;
        Ok(())
    }

    #[inline(never)]
    pub fn math(&mut self, op: TileOp, slot: u32, inputs: &ir::Inputs<Reg>) -> Flow {
        let operands = match inputs {
            ir::Inputs::Tile(a) => {
                let a = self.unpack_tile(a, op == TileOp::CopyDirect)?;
                self.use_matrix_unit(op, slot, [self.format_of(&a)], [Input::first_of(&a)])?;
                self.operand(a.area, a.first).map(Operands::Tile)
            }
            ir::Inputs::Tiles(a, b) => {
                let (a, b) = (self.unpack_tile(a, false)?, self.unpack_tile(b, false)?);
                let formats = [self.format_of(&a), self.format_of(&b)];
                self.use_matrix_unit(op, slot, formats, [Input::first_of(&a), Input::first_of(&b)])?;
                if matches!(Rule::of(op), Rule::ReduceMax(_)) {
                    self.check_scaler(op, &b)?;
                }
                self.operand(a.area, a.first).zip(self.operand(b.area, b.first)).map(|(a, b)| Operands::Tiles(a, b))
            }
            ir::Inputs::None => self.use_vector_unit(op, slot, Inputs::None, &[], [])?,
            ir::Inputs::Scalar(value) => {
                let word = self.task.machine.get(*value);
                let operands = self.use_vector_unit(op, slot, Inputs::Scalar(to_float(word) as f32), &[], [])?;
                self.follow_scalar(op, slot, word);
                operands
            }
            ir::Inputs::Slot(a) => {
                let a = self.number(*a)?;
                self.use_vector_unit(op, slot, Inputs::Slot(a as usize), &[], [a])?
            }
            ir::Inputs::Slots(a, b) => {
                let (a, b) = (self.number(*a)?, self.number(*b)?);
                self.use_vector_unit(op, slot, Inputs::Slots(a as usize, b as usize), &[], [a, b])?
            }
            ir::Inputs::Formats(from, to) => {
                let (from, to) = (self.chosen_format(from)?, self.chosen_format(to)?);
                self.use_vector_unit(op, slot, Inputs::Formats(from, to), &[from, to], [])?
            }
        };
        self.record_step(operands.map(|operands| Step::Apply(op, slot as usize, operands)));
        if Rule::of(op).multiplies() {
            self.check_sum(slot);
        }
        Ok(())
    }

    /// Checks and times an operation on `N` tiles.
    #[inline(always)]
    fn use_matrix_unit<const N: usize>(
        &mut self,
        op: TileOp,
        slot: u32,
        formats: [DataFormat; N],
        tiles: [Input; N],
    ) -> Flow {
        self.check_op(op, slot, &formats, &[])?;
        self.time_block(op, &formats, [1, 1, 1]);
        if self.world.placed.settings.refuse_non_finite {
            self.check_finite(op, slot, &tiles);
        }
        self.follow_garbage(op, slot, &tiles);
        Ok(())
    }

    /// Checks and times an operation that unpacks nothing, and reads `N` other slots.
    fn use_vector_unit<const N: usize>(
        &mut self,
        op: TileOp,
        slot: u32,
        inputs: Inputs<'static>,
        formats: &[DataFormat],
        others: [u32; N],
    ) -> Flow<Option<Operands<'p>>> {
        let kinds = others.map(|other| self.task.section.slot(other).kind);
        self.check_op(op, slot, formats, &kinds)?;
        self.time_vector(op);
        self.follow_garbage(op, slot, &others.map(Input::Slot));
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
        self.unpack(block.a.resource, &left, false)?;
        let mut right = Vec::with_capacity(inner as usize);
        for k in 0..inner {
            right.push(self.tiles(&block.b, Side::Front, k * stride, columns)?);
            self.unpack(block.b.resource, &right[k as usize], false)?;
        }
        let formats = [self.format_of(&left), self.format_of(&right[0])];
        let op = if block.transposed { TileOp::MatmulTransposed } else { TileOp::Matmul };
        for slot in 0..rows * columns {
            self.check_op(op, slot, &formats, &[])?;
        }
        self.time_block(op, &formats, [rows, inner, columns]);
        let (slots, transposed) = (0..rows * columns, block.transposed);
        if self.world.placed.settings.refuse_non_finite && self.world.start.has_data {
            for run in right.iter().chain([&left]) {
                run.cells().for_each(|cell| self.check_finite_input(Input::Page { area: run.area, cell }, Mask::ALL));
            }
        }
        self.follow_garbage_in_block(&left, &right, transposed);
        let b = right.iter().flat_map(|row| row.cells().filter_map(|cell| self.operand(row.area, cell))).collect();
        let (rows, columns) = (rows as usize, columns as usize);
        self.record_step(self.operands(&left).map(|a| Step::Matmul { a, b, rows, columns, transposed }));
        slots.for_each(|slot| self.check_sum(slot));
        Ok(())
    }

    #[inline(never)]
    pub fn pack(&mut self, slot: u32, to: &Tile<Reg>, mode: PackMode) -> Flow {
        let run = self.tile(to, Side::Back)?;
        let (format, kind) = (self.format_of(&run), self.task.section.slot(slot).kind);
        self.settings()?.check_pack(format, mode, kind).map_err(unsupported)?;
        let onto = if mode == PackMode::Add { self.operand(run.area, run.first).map(|old| old.1) } else { None };
        self.record_pack(&run, mode == PackMode::Add)?;
        self.pack_garbage(slot, &run, mode);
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
        self.unpack(from.resource, &source, false)?;
        let inputs = self.operands(&source);
        self.record_pack(&target, false)?;
        if tilize {
            self.tilize_garbage(&source, &target)
        } else {
            self.untilize_garbage(&source, &target)
        }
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
