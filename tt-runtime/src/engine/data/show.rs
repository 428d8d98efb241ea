//! Values and pages as `dprint!` shows them.

use std::fmt::Write;

use tt_kernel_ir::scalar::{Ty, Word, from_float, to_float};
use tt_kernel_ir::syntax::Style;
use tt_kernel_ir::unknown::is_unknown;
use tt_kernel_ir::{PageShape, TILE_ELEMENTS, TILE_SIDE, index_in_tile};
use tt_tile_math::decode_tile;

use super::Area;
use super::contents::Contents;
use super::element::{decode, element_type};
use crate::engine::address::Extent;
use crate::math::MathPool;
use crate::memory::{Page, bits_of};

pub(in crate::engine) fn show_scalar(word: Word, ty: Ty, style: Style) -> String {
    match style {
        _ if is_unknown(word) => ty.show(word),
        Style::Decimals(digits) if ty.is_float() => format!("{:.*}", usize::from(digits), to_float(word)),
        Style::Hex { prefix } if !ty.is_float() => {
            format!("{}{:x}", if prefix { "0x" } else { "" }, word & ((1 << ty.bits()) - 1))
        }
        _ => ty.show(word),
    }
}

/// The one page of an extent. A row, or part of a page, is a list. A tile is a line for each row, each after a line break.
pub(in crate::engine) fn show_page(
    area: &Area<'_>,
    extent: &Extent,
    shape: PageShape,
    style: Style,
    pool: &mut MathPool<'_>,
) -> String {
    let ty = element_type(extent.format);
    let shown: Vec<_> = words(area, extent, pool).into_iter().map(|word| show_scalar(word, ty, style)).collect();
    let Some(rows) = shape.tile_rows().filter(|_| shown.len() == shape.elements() as usize) else {
        return format!("[{}]", shown.join(", "));
    };
    let width = shown.iter().map(String::len).fold(0, usize::max);
    let mut text = String::new();
    for row in 0..rows {
        for column in 0..TILE_SIDE {
            let separator = if column == 0 { '\n' } else { ' ' };
            _ = write!(text, "{separator}{:>width$}", shown[index_in_tile(rows, row, column) as usize]);
        }
    }
    text
}

/// The values of the elements, or none if they are unknown.
fn words(area: &Area<'_>, extent: &Extent, pool: &mut MathPool<'_>) -> Vec<Word> {
    let page = match area.get(extent.first) {
        Contents::Known(known, _) => known.page.into_owned(),
        Contents::Unwritten => Page::zeroed(extent.page_bytes),
        Contents::Unknown(_) | Contents::Mixed(_) => return Vec::new(),
    };
    let bytes = pool.force(&page);
    let Some(size) = extent.format.element_bytes() else {
        let mut values = [0.0; TILE_ELEMENTS as usize];
        decode_tile(extent.format, bytes, &mut values);
        return values.map(|value| from_float(value.into())).into();
    };
    let bytes = &bytes[extent.bytes.start as usize..extent.bytes.end as usize];
    bytes.chunks_exact(size as usize).map(|element| decode(extent.format, bits_of(element))).collect()
}
