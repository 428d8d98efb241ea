//! The compute kernel: the stages of each phase, one after another.

use tt_kernel::builder::{Body, Operand, Slot, Value};
use tt_kernel::prelude::*;
use tt_runtime::DataFormat;

use super::count::Count::{self, Known};
use super::place::{Place, Tile, index_along};
use super::{CONSTANTS, SHIFTED, TO_SHIFT, buffer_name};
use crate::elementwise::{Function, floats, function, integers, load_probed};
use crate::tile::axis::Axis;
use crate::tile::definition::{Phase, Reduction};
use crate::tile::geometry::{Constant, Geometry, SHIFTED_TILES};
use crate::tile::slots::{Code, Input as Argument, Instruction};
use crate::tile::stages::{Source, Stage, Stages, Work};

struct Compute<'p, 'g> {
    k: Body<'p>,
    geometry: &'g Geometry<'g>,
    regs: Value<'p>,
    /// For each buffer, its parameter, and the window that stages read if one is open.
    ends: Vec<Value<'p>>,
    windows: Vec<Option<Value<'p>>>,
    /// For each carry that sums a product, the window that the packer adds to.
    sums: Vec<Option<Value<'p>>>,
    constants: Option<Value<'p>>,
    /// The buffers to the writer and back, for reductions.
    shifting: Option<[Value<'p>; 2]>,
}

pub(super) fn record<'p>(k: Body<'p>, geometry: &Geometry<'_>) {
    let analysis = geometry.analysis;
    let buffers = &analysis.stages.buffers;
    let regs = k.param::<DstRegs<Acc32>>("regs");
    let end = |index: usize| {
        let (name, format) = (buffer_name(analysis, index), buffers[index].format);
        match buffers[index].source {
            Source::Load(_) => k.param_in::<Consumer<Any>>(&name, format),
            Source::Stage | Source::Carry(_) => k.param_in::<Local<Any>>(&name, format),
            Source::Store(_) => k.param_in::<Producer<Any>>(&name, format),
        }
    };
    let mut compute = Compute {
        k,
        geometry,
        regs,
        ends: (0..buffers.len()).map(end).collect(),
        windows: vec![None; buffers.len()],
        sums: vec![None; buffers.len()],
        constants: (!analysis.constants.is_empty())
            .then(|| k.param::<Consumer<Bf16>>(CONSTANTS).wait(0).named("constant_tiles")),
        shifting: analysis.has_finish.then(|| [k.param::<Producer<F32>>(TO_SHIFT), k.param::<Consumer<F32>>(SHIFTED)]),
    };
    // A block that is hoisted outlasts a round, so the windows of loads stay open.
    for (_, buffer) in analysis.loads() {
        compute.windows[buffer] = Some(compute.ends[buffer].wait(0).named("block"));
    }
    Place::each_round(k, geometry, regs, |place| compute.round(&place));
    for window in compute.windows.into_iter().flatten().chain(compute.constants) {
        window.pop();
    }
}

impl<'p, 'g> Compute<'p, 'g> {
    fn stages(&self) -> &'g Stages {
        &self.geometry.analysis.stages
    }

    /// Each carry's buffer, with its initial value unless the packer sums into it.
    fn carries(&self) -> Vec<(usize, Option<f32>)> {
        let of_buffer = |index: usize| {
            let Source::Carry(carry) = self.stages().buffers[index].source else { return None };
            let carry = &self.geometry.analysis.definition.carries[carry];
            Some((index, (!carry.sums_product).then(|| f32::from_bits(carry.initial))))
        };
        (0..self.ends.len()).filter_map(of_buffer).collect()
    }

    fn reserve(&self, buffer: usize) -> Value<'p> {
        self.ends[buffer].field("producer").reserve(self.geometry.capacity(buffer)).named("room")
    }

    fn wait(&mut self, buffer: usize) {
        self.windows[buffer] =
            Some(self.ends[buffer].field("consumer").wait(self.geometry.capacity(buffer)).named("block"));
    }

    fn pop(&mut self, buffer: usize) {
        self.windows[buffer].take().expect("its window is open").pop();
    }

    fn round(&mut self, place: &Place<'p, '_>) {
        let k = self.k;
        for (buffer, initial) in self.carries() {
            let room = self.reserve(buffer);
            let Some(initial) = initial else {
                self.sums[buffer] = Some(room);
                continue;
            };
            place.each_tile(self.stages().buffers[buffer].order, place.is_live(), |tile| {
                let dst = self.regs.acquire();
                dst.slot_at(0).fill(initial);
                pack(dst, 0, room.at(place.position(buffer, tile).value(k)));
            });
            room.push();
        }
        self.run(place, Phase::Before);
        place.each_step(|place| {
            let carried: Vec<_> =
                self.carries().into_iter().filter_map(|(buffer, initial)| initial.map(|_| buffer)).collect();
            carried.iter().for_each(|&buffer| self.wait(buffer));
            self.run(&place, Phase::Step);
            self.close(Phase::Step);
            carried.iter().for_each(|&buffer| self.pop(buffer));
            self.release_loads(&place, true);
        });
        for (buffer, _) in self.carries() {
            if let Some(room) = self.sums[buffer].take() {
                room.push();
            }
            self.wait(buffer);
        }
        self.run(place, Phase::After);
        self.close(Phase::After);
        self.close(Phase::Before);
        for (buffer, _) in self.carries() {
            self.pop(buffer);
        }
        self.release_loads(place, false);
    }

    /// Pops the blocks that the stages of a phase have made.
    fn close(&mut self, phase: Phase) {
        for stage in self.stages().stages.iter().filter(|stage| stage.phase == phase) {
            if self.stages().buffers[stage.target].source == Source::Stage {
                self.pop(stage.target);
            }
        }
    }

    /// Pops the blocks of loads that nothing needs after this step, or after this round.
    fn release_loads(&self, place: &Place<'p, '_>, is_step: bool) {
        let geometry = self.geometry;
        for (load, buffer) in geometry.analysis.loads() {
            let lasts_one_step = geometry.analysis.load_phases[load] == Phase::Step && !geometry.keeps_steps(load);
            if lasts_one_step == is_step {
                let blocks = if geometry.keeps_steps(load) { geometry.steps } else { 1 };
                let period = geometry.period(load);
                let pages = (place.round % period).is(period - 1) * (blocks * geometry.capacity(buffer));
                self.windows[buffer].expect("a load's window is open").pop_first(pages.value(self.k));
            }
        }
    }

    /// Where the present block starts in a buffer's window.
    fn first_page(&self, place: &Place<'p, '_>, buffer: usize) -> Count<'p> {
        match self.stages().buffers[buffer].source {
            Source::Load(load) if self.geometry.keeps_steps(load) => place.step * self.geometry.capacity(buffer),
            _ => Known(0),
        }
    }

    fn run(&mut self, place: &Place<'p, '_>, phase: Phase) {
        let (k, stages) = (self.k, self.stages());
        let mut waited = Vec::new();
        for stage in stages.stages.iter().filter(|stage| stage.phase == phase) {
            for buffer in Stages::read_by(stage) {
                if matches!(stages.buffers[buffer].source, Source::Load(_)) && !waited.contains(&buffer) {
                    let pages = self.first_page(place, buffer) + self.geometry.capacity(buffer);
                    self.windows[buffer].expect("a load's window is open").grow_to(pages.value(k));
                    waited.push(buffer);
                }
            }
            if let (Some(constants), false) = (self.constants, matches!(stage.work, Work::Product { .. })) {
                constants.grow_to(self.geometry.analysis.constants.len() as u32);
            }
            let source = stages.buffers[stage.target].source;
            let sum = self.sums[stage.target];
            let room = sum.or_else(|| (!matches!(source, Source::Store(_))).then(|| self.reserve(stage.target)));
            self.stage(place, stage, room, sum.is_some());
            if let (Some(room), None) = (room, sum) {
                room.push();
            }
            if source == Source::Stage {
                self.wait(stage.target);
            }
        }
    }

    /// Without `room`, each tile goes to the writer by itself.
    fn stage(&self, place: &Place<'p, '_>, stage: &Stage, room: Option<Value<'p>>, sums_steps: bool) {
        let k = self.k;
        let deliver = |dst: Value<'p>, slot: u32, tile: &Tile<'p>| match room {
            Some(room) => pack(dst, slot, room.at(place.position(stage.target, tile).value(k))),
            None => push(dst, slot, self.ends[stage.target]),
        };
        match &stage.work {
            Work::Map(code) => place.each_tile(stage.axes, place.is_live(), |tile| {
                let dst = self.regs.acquire();
                self.execute(place, code, dst, tile);
                deliver(dst, code.result, tile);
            }),
            Work::Fold { code, reduction, axis } => place.each_tile(stage.axes, place.is_live(), |tile| {
                let dst = self.regs.acquire();
                dst.slot_at(0).fill(reduction.identity());
                place.along(*axis).len.each(k, "term", |index| {
                    let term = tile.map(|own| if own.0 == Axis::LANES { (*axis, index) } else { own });
                    self.execute(place, code, dst, &term);
                    call(reduction.function(), dst, &[Argument::Slot(0), Argument::Slot(code.result)], 0);
                });
                deliver(dst, 0, tile);
            }),
            Work::Finish { code, reduction } => place.each_tile(stage.axes, place.is_live(), |tile| {
                let dst = self.regs.acquire();
                self.execute(place, code, dst, tile);
                deliver(self.finish(dst, code.result, *reduction, stage.axes[1] == Axis::LANES), 0, tile);
            }),
            Work::Product { .. } => {
                self.multiply(place, stage, room.expect("a product is not stored directly"), sums_steps)
            }
        }
    }

    /// Reduces the rows or the columns of a slot, with the writer's help. It gives DST with the result in slot 0.
    fn finish(&self, dst: Value<'p>, slot: u32, reduction: Reduction, is_of_columns: bool) -> Value<'p> {
        let [to_shift, shifted] = self.shifting.expect("a program with a reduction has them");
        let transpose = |dst: Value<'p>, slot: u32| {
            if is_of_columns {
                dst.slot_at(slot).transpose_slot();
            }
        };
        let merge = |copies: u32| {
            let tiles = shifted.wait(SHIFTED_TILES).named("copies");
            let dst = self.regs.acquire();
            for copy in 0..copies {
                dst.slot_at(copy).copy_direct(tiles.at(copy));
            }
            tiles.pop();
            for copy in 1..copies {
                call(reduction.function(), dst, &[Argument::Slot(0), Argument::Slot(copy)], 0);
            }
            dst
        };
        transpose(dst, slot);
        push(dst, slot, to_shift);
        for copies in [4, 4, 2] {
            push(merge(copies), 0, to_shift);
        }
        let dst = merge(1);
        transpose(dst, 0);
        dst
    }

    fn multiply(&self, place: &Place<'p, '_>, stage: &Stage, room: Value<'p>, sums_steps: bool) {
        let k = self.k;
        let Work::Product { left, right, inner, is_transposed } = stage.work else { unreachable!("it is a product") };
        let [rows, columns] = stage.axes.map(|axis| place.along(axis).len);
        let depth = place.along(inner).len;
        let [height, width] = self.geometry.sub_block(stage.axes);
        let is_stepwise = self.stages().arithmetic.is_stepwise;
        let run = if is_stepwise { Known(1) } else { depth };
        let runs = if is_stepwise { depth } else { Known(1) };
        let tiles = |buffer: usize, first: Count<'p>, len: Count<'p>| {
            let first = self.first_page(place, buffer) + first;
            self.windows[buffer]
                .expect("an operand's window is open")
                .slice(k.range(first.value(k), (first + len).value(k)))
        };
        (runs * place.is_live()).each(k, "term", |term| {
            let is_first = if sums_steps { term + place.step } else { term }.is(0);
            rows.pieces(k, "down", height, |row, height| {
                columns.pieces(k, "across", width, |column, width| {
                    let a = tiles(left, term * rows + row * run, height * run);
                    let b = tiles(right, term * columns + column, run.beyond(k, Known(1)) * columns + width);
                    let shape = k.matmul_block(height.value(k), run.value(k), width.value(k), columns.value(k));
                    let dst = self.regs.acquire();
                    match is_transposed {
                        true => dst.matmul_block_transposed(a, b, shape),
                        false => dst.matmul_block(a, b, shape),
                    };
                    let dst = dst.commit();
                    let pack_all = |adds: bool| {
                        height.each(k, "i", |i| {
                            width.each(k, "j", |j| {
                                let slot = dst.slot_at((i * width + j).value(k));
                                let page = room.at(((row + i) * columns + column + j).value(k));
                                if adds {
                                    slot.pack_add(page)
                                } else {
                                    slot.pack(page)
                                };
                            });
                        });
                    };
                    match is_first {
                        Known(is_first) => pack_all(is_first == 0),
                        Count::Computed(is_first) => k.if_else(is_first.ne(0), || pack_all(false), || pack_all(true)),
                    }
                    dst.release();
                });
            });
        });
    }

    fn execute(&self, place: &Place<'p, '_>, code: &Code, dst: Value<'p>, tile: &Tile<'p>) {
        let k = self.k;
        for instruction in &code.instructions {
            let constant = || {
                let wanted = Constant::of(instruction);
                let index = self.geometry.analysis.constants.iter().position(|constant| Some(*constant) == wanted);
                let (tiles, index) = self.constants.zip(index).expect("the writer makes each constant");
                tiles.at(index as u32)
            };
            match *instruction {
                Instruction::Load { buffer, slot, spare } => {
                    let position = self.first_page(place, buffer) + place.position(buffer, tile);
                    let page = self.windows[buffer].expect("a stage follows those that it reads").at(position.value(k));
                    match spare {
                        Some(spare) => {
                            let probe = self.constants.expect("the probe is the first constant");
                            load_probed(dst.slot_at(slot), dst.slot_at(spare), true, page, probe);
                        }
                        None if self.stages().buffers[buffer].is_direct => dst.slot_at(slot).copy_direct(page),
                        None => dst.slot_at(slot).copy(page),
                    }
                }
                Instruction::Fill { slot, number: Argument::Float(number) } => dst.slot_at(slot).fill(number),
                Instruction::Fill { slot, number } => call(function!(short integers::or), dst, &[number, number], slot),
                Instruction::Position { axis, slot } => {
                    let first = ((place.along(axis).start + index_along(tile, axis)) * 32).value(k).cast::<f32>();
                    let slot = dst.slot_at(slot);
                    slot.copy(constant());
                    slot.apply_vector_with(floats::add::FUNCTION, &[&first]);
                }
                Instruction::Call { function, ref inputs, slot } => call(function, dst, inputs, slot),
                Instruction::Cast { slot, to_integers: true } => {
                    dst.slot_at(slot).typecast(DataFormat::F32, DataFormat::I32)
                }
                Instruction::Cast { slot, to_integers: false } => {
                    dst.slot_at(slot).typecast(DataFormat::I32, DataFormat::F32)
                }
                Instruction::Transpose { slot } => dst.slot_at(slot).transpose_slot(),
                Instruction::Copy { from, slot } => dst.slot_at(slot).copy_slot(dst.slot_at(from)),
                Instruction::Mask { slot, axis, fill, spares, .. } => place.is_last(axis, tile).then(k, || {
                    let [value, mask, padding] = [slot, spares[0], spares[1]].map(|slot| dst.slot_at(slot));
                    mask.copy(constant());
                    if fill == 0.0 {
                        return value.mask(mask);
                    }
                    padding.fill(fill);
                    mask.select(value, padding);
                    value.copy_slot(mask);
                }),
            }
        }
    }
}

fn call(function: Function, dst: Value<'_>, arguments: &[Argument], result: u32) {
    let operand = |argument: &Argument| -> Box<dyn Operand + '_> {
        match *argument {
            Argument::Slot(slot) => Box::new(dst.slot_at(slot)),
            Argument::Float(number) => Box::new(number),
            Argument::Integer(number) => Box::new(number),
        }
    };
    let operands: Vec<_> = arguments.iter().map(operand).collect();
    let result: Slot<'_> = dst.slot_at(result);
    let call = function.call.expect("a tile program has only plain vector functions");
    call(dst, &operands.iter().map(|operand| &**operand).collect::<Vec<_>>(), result);
}

/// Ends a turn of DST by packing one slot.
fn pack<'p>(dst: Value<'p>, slot: u32, page: Value<'p>) {
    let dst = dst.commit();
    dst.slot_at(slot).pack(page);
    dst.release();
}

/// The same, to the next page of a buffer.
fn push<'p>(dst: Value<'p>, slot: u32, buffer: Value<'p>) {
    let tile = buffer.reserve(1).named("tile");
    pack(dst, slot, tile.at(0));
    tile.push();
}
