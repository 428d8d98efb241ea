//! What a kernel's own processor does with elements: load, store and print them.

use std::fmt::Write;

use tt_kernel_ir::ir::{Piece, Region, Side, VarId};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::{Ty, Word, from_float, to_float};
use tt_kernel_ir::syntax::Style;
use tt_kernel_ir::unknown::{self, Origin, Unknown, is_unknown};
use tt_kernel_ir::{Code, DataFormat, Diagnostic, PageShape, TILE_ELEMENTS, TILE_SIDE, tile_index};
use tt_tile_math::{decode_element, decode_tile, encode_element};

use super::state::{Contents, Element, Run};
use super::turn::{Flow, Turn};
use crate::memory::Page;
use crate::order::AccessKind;
use crate::report::Printed;

/// A launch prints no more often, so that a kernel that prints for ever exhausts neither memory nor the terminal.
const MAX_LINES: usize = 20_000;

/// Without data, an element whose index is unknown is taken to be all that it may be, if they are no more than this.
const MAX_CANDIDATES: Word = 4096;

fn element_type(format: DataFormat) -> Ty {
    match format {
        DataFormat::I32 => Ty::I32,
        DataFormat::U32 => Ty::U32,
        DataFormat::U16 => Ty::U16,
        _ => Ty::F32,
    }
}

fn bits_of(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u32::from(*byte))
}

/// The value of an element, as its own type.
fn decode(format: DataFormat, bits: u32) -> Word {
    match element_type(format) {
        Ty::F32 => from_float(decode_element(format, bits).into()),
        integer => integer.cast(Ty::U32, bits.into()),
    }
}

fn show(word: Word, ty: Ty, style: Style) -> String {
    match style {
        _ if is_unknown(word) => ty.show(word),
        Style::Decimals(digits) if ty.is_float() => format!("{:.*}", usize::from(digits), to_float(word)),
        Style::Hex { prefix } if !ty.is_float() => {
            format!("{}{:x}", if prefix { "0x" } else { "" }, word & ((1 << ty.bits()) - 1))
        }
        _ => ty.show(word),
    }
}

impl Turn<'_, '_> {
    /// Some elements of this core's L1, and whether they are only the candidates for one whose index is unknown.
    fn elements(&mut self, region: &Region<Reg>) -> Flow<(Run, bool)> {
        let binding = self.binding(region.resource)?;
        let offset = self.task.machine.get(region.offset);
        let (least, greatest) = unknown::bounds(offset, Ty::U32);
        let is_vague =
            self.is_data(region.offset) && greatest - least < MAX_CANDIDATES && self.number(region.len)? == 1;
        let mut run = match is_vague {
            true => self.pages(binding, region.side, self.number(region.first)?, 1, None)?.run,
            false => self.local(region)?.run,
        };
        let size = self.element_bytes(binding, self.format_of(&run))?;
        if is_vague {
            let [start, end] =
                [least, greatest + 1].map(|index| (index * Word::from(size)).min(run.bytes.end.into()) as u32);
            run.bytes = start..end;
            if self.world.faults.approximation.is_none() {
                let origin = Unknown::of(offset).map(|offset| offset.origin);
                self.world.faults.approximation = Some(self.explain_unchecked("which element this is", origin));
            }
        }
        Ok((run, is_vague))
    }

    /// Whether an operand is unknown only because this run has no data.
    pub fn is_data(&self, operand: Reg) -> bool {
        Unknown::of(self.task.machine.get(operand)).is_some_and(|value| self.world.garbage_of(value.origin).is_none())
    }

    /// Makes sure that what the kernel is about to look at is there.
    fn settle(&mut self) -> Flow {
        self.publish_packs();
        if self.world.events.is_shuffled() { self.catch_up() } else { Ok(()) }
    }

    fn page(&mut self, area: u32, cell: u32) -> Option<Page> {
        let area = &self.world.memory.areas[area as usize];
        match area.get(cell) {
            Contents::Known(page) => {
                self.world.math.force(&page);
                Some(page.into_owned())
            }
            Contents::Unwritten => Some(Page::zeroed(area.page_bytes)),
            Contents::Unknown(_) | Contents::Mixed(_) => None,
        }
    }

    pub fn load(&mut self, to: VarId, from: &Region<Reg>, raw: bool) -> Flow {
        self.settle()?;
        let (run, is_vague) = self.elements(from)?;
        self.record(&run, self.access_at(from.side, AccessKind::Load))?;
        if from.side == Side::Front {
            self.task.note_unpack();
        }
        self.time_load();
        let garbage = self.loaded_garbage(&run, is_vague);
        let area = &self.world.memory.areas[run.area as usize];
        let (contents, format, size) = (area.get(run.first), area.format, area.element_bytes());
        if let Contents::Known(page) = &contents {
            self.world.math.force(page);
        }
        let element = if is_vague { Element::UNKNOWN } else { contents.element(run.bytes.start / size, size) };
        self.task.loaded = element.datum();
        let ty = self.task.kernel.function().vars[to].ty;
        let word = match (garbage, element.bits()) {
            (None, Some(bits)) if raw => bits.into(),
            // An integer page of a format chosen at launch is loaded as `f32`.
            (None, Some(bits)) => ty.cast(element_type(format), decode(format, bits)),
            _ => {
                let bounds = (raw && size == 2).then_some(Ty::U16.limits());
                Unknown { bounds, ..Unknown::new(garbage.unwrap_or(Origin::Data)) }.word()
            }
        };
        self.task.machine.set_var(to, word);
        Ok(())
    }

    /// The garbage that a load gives, if any. The value may go on into padding, but memory that nothing wrote has none.
    fn loaded_garbage(&mut self, run: &Run, is_vague: bool) -> Option<Origin> {
        let marks = self.read_marks(run.area, run.first);
        let (mut origin, elements) = marks.find(self.world.memory.areas[run.area as usize].elements_in(&run.bytes))?;
        if origin.is_gap() && !is_vague {
            let page = self.world.cell_name(run.area, run.first);
            let message = format!("this loads element {} of {page}, which nothing has written", elements.start);
            let help = "memory holds whatever the last program left; write the element first, or clear the page with `noc.zero`";
            self.report(Diagnostic::new(Code::Unwritten, message).help(help));
        }
        origin.is_certain &= !is_vague;
        Some(self.world.number_garbage(origin.read_at(self.site())))
    }

    pub fn store(&mut self, to: &Region<Reg>, value: Word, raw: bool) -> Flow {
        self.settle()?;
        let (run, is_vague) = self.elements(to)?;
        if run.is_empty() {
            return Ok(());
        }
        if is_vague {
            // All candidates but one keep what they held.
            self.record(&run, self.access(AccessKind::Load))?;
        }
        self.record(&run, self.access(AccessKind::Store))?;
        let format = self.format_of(&run);
        let is_float = !raw && (!format.is_integer() || self.is_any_format(to.resource)?);
        let element = match element_type(format) {
            // Where there are data, an unknown value is garbage, and any bits will do.
            _ if is_unknown(value) && self.world.start.has_data => Element::known(0),
            _ if is_unknown(value) || is_vague => Element::UNKNOWN,
            _ if !is_float => {
                Element::known(value as u32 & (u32::MAX >> (32 - 8 * format.element_bytes().unwrap_or(4))))
            }
            Ty::F32 => Element::known(encode_element(format, to_float(value) as f32)),
            integer => Element::known(integer.cast(Ty::F32, value) as u32),
        };
        self.time_stores(if is_vague { 1 } else { u64::from(run.count) * run.bytes.len().div_ceil(4) as u64 });
        if is_vague {
            self.world.memory.areas[run.area as usize].fill(run.first, &run.bytes, element, &mut self.world.math);
        } else {
            self.overwrite(&run, element);
        }
        if let Some(origin) = Unknown::of(value).and_then(|value| self.world.garbage_of(value.origin)) {
            let area = &mut self.world.memory.areas[run.area as usize];
            let (elements, len) = (area.elements_in(&run.bytes), area.elements);
            run.cells().for_each(|cell| area.marks_mut(cell).insert(origin, elements.clone(), len));
        }
        Ok(())
    }

    /// Gives every element of a run one value, which is no garbage.
    pub fn overwrite(&mut self, run: &Run, value: Element) {
        let area = &mut self.world.memory.areas[run.area as usize];
        for cell in run.cells() {
            area.fill(cell, &run.bytes, value, &mut self.world.math);
            area.clear_marks(cell, &run.bytes);
        }
    }

    fn is_any_format(&self, resource: Reg) -> Flow<bool> {
        use tt_kernel_ir::ir::ParamKind::{Buffer, Tensor};
        let param = &self.task.kernel.function().params[self.number(resource)? as usize];
        Ok(matches!(param.kind, Buffer(_, page) | Tensor(_, _, page) if page.any))
    }

    pub fn print(&mut self, pieces: &[Piece<Reg>]) -> Flow {
        if !self.world.start.has_data || self.world.printed.len() >= MAX_LINES {
            return Ok(());
        }
        let (text, core) = (self.text(pieces)?, self.task.core);
        // A launch that is simulated again does not print its lines twice.
        let echoed = self.world.start.echoed.filter(|echoed| echoed.get() == self.world.printed.len());
        if let Some(echoed) = echoed {
            echoed.set(echoed.get() + 1);
            eprintln!("{} {}: {text}", self.world.core_of(self.task.thread), self.task.kernel.function().name);
        }
        let chip = self.world.placed.chips.as_ref().map(|chips| chips.each[self.task.kernel.chip as usize].0);
        self.world.printed.push(Printed { chip, core, kernel: self.task.kernel.function().name.clone(), text });
        if echoed.is_some() && self.world.printed.len() == MAX_LINES {
            eprintln!("`dprint!` has printed {MAX_LINES} times, and prints no more in this launch");
        }
        Ok(())
    }

    pub fn text(&mut self, pieces: &[Piece<Reg>]) -> Flow<String> {
        self.settle()?;
        let mut text = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(literal) => text += literal,
                Piece::Scalar(value, ty, style) => text += &show(self.task.machine.get(*value), *ty, *style),
                Piece::Pages(region, style) => self.show_pages(region, *style, &mut text)?,
            }
        }
        Ok(text)
    }

    /// A row, or part of a page, is a list. A tile is 32 lines. Printing checks nothing, so that it can show a mistake.
    fn show_pages(&mut self, region: &Region<Reg>, style: Style, text: &mut String) -> Flow {
        let Some((format, shape)) = self.world.placed.pages_of(self.binding(region.resource)?) else { return Ok(()) };
        let count = self.number(region.count)?;
        for index in 0..count {
            let run = self.page_of_region(region, index)?;
            let cell = run.first;
            let mut values = [0.0; TILE_ELEMENTS as usize];
            let words: Vec<Word> = match (self.page(run.area, cell), format.element_bytes()) {
                (None, _) => Vec::new(),
                (Some(page), Some(size)) => {
                    let bytes = &page.bytes()[run.bytes.start as usize..run.bytes.end as usize];
                    bytes.chunks_exact(size as usize).map(|element| decode(format, bits_of(element))).collect()
                }
                (Some(page), None) => {
                    decode_tile(format, page.bytes(), &mut values);
                    values.map(|value| from_float(value.into())).into()
                }
            };
            let shown: Vec<_> = words.into_iter().map(|word| show(word, element_type(format), style)).collect();
            if shape != PageShape::Tile || shown.len() != TILE_ELEMENTS as usize {
                _ = write!(text, "{}[{}]", if count > 1 { "\n" } else { "" }, shown.join(", "));
                continue;
            }
            let width = shown.iter().map(String::len).max().unwrap_or(0);
            for (row, column) in (0..TILE_SIDE).flat_map(|row| (0..TILE_SIDE).map(move |column| (row, column))) {
                _ = write!(
                    text,
                    "{}{:>width$}",
                    if column == 0 { '\n' } else { ' ' },
                    shown[tile_index(row, column) as usize]
                );
            }
        }
        Ok(())
    }
}
