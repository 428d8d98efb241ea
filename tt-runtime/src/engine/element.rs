//! What a kernel's own processor does with elements: load, store and print them.

use std::fmt::Write;

use tt_kernel_ir::ir::{Piece, Region, VarId};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::{Ty, UNKNOWN, Word, from_float, to_float};
use tt_kernel_ir::syntax::Style;
use tt_kernel_ir::{DataFormat, PageShape, TILE_ELEMENTS, TILE_SIDE, tile_index};
use tt_tile_math::{decode_element, decode_tile, encode_element};

use super::state::{Contents, Run};
use super::turn::{Flow, Turn};
use crate::memory::Page;
use crate::order::AccessKind;
use crate::report::Printed;

/// A launch prints no more often, so that a kernel that prints for ever exhausts neither memory nor the terminal.
const MAX_LINES: usize = 20_000;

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
        _ if word == UNKNOWN => ty.show(word),
        Style::Decimals(digits) if ty.is_float() => format!("{:.*}", usize::from(digits), to_float(word)),
        Style::Hex { prefix } if !ty.is_float() => {
            format!("{}{:x}", if prefix { "0x" } else { "" }, word & ((1 << ty.bits()) - 1))
        }
        _ => ty.show(word),
    }
}

impl Turn<'_, '_> {
    /// Some elements of this core's L1, with their format and the bytes of one.
    fn elements(&self, region: &Region<Reg>) -> Flow<(Run, DataFormat, usize)> {
        let run = self.local(region)?.run;
        let format = self.world.memory.areas[run.area as usize].format;
        Ok((run, format, self.element_bytes(self.binding(region.resource)?, format)? as usize))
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
            Contents::Unknown => None,
        }
    }

    pub fn load(&mut self, to: VarId, from: &Region<Reg>, raw: bool) -> Flow {
        self.settle()?;
        let (run, format, _) = self.elements(from)?;
        self.touch(&run, self.access(AccessKind::Load))?;
        self.time_load();
        let ty = self.task.kernel.function().vars[to as usize].ty;
        let word = self.page(run.area, run.first).map_or(UNKNOWN, |page| {
            let bits = bits_of(&page.bytes()[run.bytes.start as usize..run.bytes.end as usize]);
            // An integer page of a format chosen at launch is loaded as `f32`.
            if raw { bits.into() } else { ty.cast(element_type(format), decode(format, bits)) }
        });
        self.task.machine.set_var(to, word);
        Ok(())
    }

    pub fn store(&mut self, to: &Region<Reg>, value: Word, raw: bool) -> Flow {
        self.settle()?;
        let (run, format, size) = self.elements(to)?;
        if run.is_empty() {
            return Ok(());
        }
        self.touch(&run, self.access(AccessKind::Store))?;
        let is_float = !raw && (!format.is_integer() || self.is_any_format(to.resource)?);
        let bits = match element_type(format) {
            _ if !is_float => value as u32,
            Ty::F32 => encode_element(format, to_float(value) as f32),
            integer => integer.cast(Ty::F32, value) as u32,
        };
        self.time_stores(u64::from(run.count) * run.bytes.len().div_ceil(4) as u64);
        let area = &mut self.world.memory.areas[run.area as usize];
        for cell in run.cells() {
            if value == UNKNOWN || run.bytes.len() == area.page_bytes as usize {
                area.set(cell, if value == UNKNOWN { Contents::Unknown } else { Page::zeroed(area.page_bytes).into() });
            }
            if let Some(bytes) = area.bytes_mut(cell, &mut self.world.math) {
                let elements = bytes[run.bytes.start as usize..run.bytes.end as usize].chunks_exact_mut(size);
                elements.for_each(|element| element.copy_from_slice(&bits.to_le_bytes()[..size]));
            }
        }
        Ok(())
    }

    fn is_any_format(&self, resource: Reg) -> Flow<bool> {
        use tt_kernel_ir::ir::ParamKind::{Buffer, Tensor};
        let param = &self.task.kernel.function().params[self.number(resource)? as usize];
        Ok(matches!(param.kind, Buffer(_, page) | Tensor(_, _, page) if page.any))
    }

    pub fn print(&mut self, pieces: &[Piece<Reg>]) -> Flow {
        if self.world.start.tensors.is_none() || self.world.printed.len() >= MAX_LINES {
            return Ok(());
        }
        let (text, core) = (self.text(pieces)?, self.task.core);
        if self.world.start.echo {
            eprintln!("{} {}: {text}", self.world.core_of(self.task.thread), self.task.kernel.function().name);
        }
        let chip = self.world.placed.chips.as_ref().map(|chips| chips.each[self.task.kernel.chip as usize].0);
        self.world.printed.push(Printed { chip, core, kernel: self.task.kernel.function().name.clone(), text });
        if self.world.start.echo && self.world.printed.len() == MAX_LINES {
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
        let run = self.local(region)?.run;
        let Some((format, shape)) = self.world.placed.pages_of(self.binding(region.resource)?) else { return Ok(()) };
        for cell in run.cells() {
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
                _ = write!(text, "{}[{}]", if run.count > 1 { "\n" } else { "" }, shown.join(", "));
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
