//! Between a host's row-major values and pages in device layout.
//!
//! Host values arrive as bytes: integers in their own type, and every other format as `f32`.

use std::ops::Range;

use tt_kernel_ir::{DataFormat, PageShape, TILE_ELEMENTS, index_in_tile};
use tt_tile_math::{decode_element, decode_tile, encode_element, encode_tile};

use super::host;
use super::layout::Layout;
use super::page::Page;
use super::page_list::PageList;
use crate::error::Result;

/// Elements in a row of a tile's face, which lie together and may share an exponent.
pub(super) const FACE_WIDTH: usize = 16;

/// The pages of a tensor with these values and zeros for padding.
pub(crate) fn encode(layout: &Layout, values: &[u8]) -> PageList {
    let format = layout.format;
    let mut tile = [0.0; TILE_ELEMENTS as usize];
    let encode_page = |page| {
        let mut bytes = vec![0; layout.page_bytes as usize].into_boxed_slice();
        if let Some(size) = verbatim_bytes(format) {
            copy_elements(layout, page, size, (values, 0), &mut bytes);
        } else if layout.page_shape == PageShape::Tile {
            let values: &[f32] = bytemuck::cast_slice(values);
            if layout.has_padding() {
                tile.fill(0.0);
            }
            for_each_run(layout, page, |stored, host| copy_run(&values[host], &mut tile[stored]));
            encode_tile(format, &tile, &mut bytes);
        } else {
            let values: &[f32] = bytemuck::cast_slice(values);
            for_each_run(layout, page, |stored, host| {
                for (word, &value) in bytes.as_chunks_mut().0[stored].iter_mut().zip(&values[host]) {
                    *word = (encode_element(format, value) as u16).to_le_bytes();
                }
            });
        }
        Page::from_bytes(bytes)
    };
    (0..layout.page_count()).map(encode_page).collect()
}

/// The same for elements of `size` bytes that are stored as they are. `read` gives the bytes from some offset on.
///
/// It asks for a few rows of pages at a time, so the host never holds the tensor twice.
pub(crate) fn encode_in_bands(
    layout: &Layout,
    size: usize,
    mut read: impl FnMut(usize, &mut [u8]) -> Result<()>,
) -> Result<PageList> {
    const BAND_BYTES: u32 = 256 << 10;
    let columns = layout.page_grid[1];
    let band_pages = (BAND_BYTES / layout.page_bytes).max(1).next_multiple_of(columns);
    let count = layout.page_count();
    let first_element = |page| if page < count { layout.extent(page).first } else { layout.element_count() };
    let most = (band_pages as usize * layout.page_bytes as usize).min(layout.element_count() * size);
    let mut band = host::zeros(most, || format!("to upload {}", layout.request()))?;
    let mut pages = PageList::default();
    for start in (0..count).step_by(band_pages as usize) {
        let end = count.min(start + band_pages);
        let first = first_element(start);
        let values = &mut band[..(first_element(end) - first) * size];
        read(first * size, values)?;
        for page in start..end {
            let mut bytes = vec![0; layout.page_bytes as usize].into_boxed_slice();
            copy_elements(layout, page, size, (values, first), &mut bytes);
            pages.set(page, Page::from_bytes(bytes));
        }
    }
    Ok(pages)
}

/// Copies the elements of a page, which have `size` bytes, from the host's `values`. Those start at element `first`.
fn copy_elements(layout: &Layout, page: u32, size: usize, (values, first): (&[u8], usize), bytes: &mut [u8]) {
    for_each_run(layout, page, |stored, host| {
        let from = &values[scale(host.start - first..host.end - first, size)];
        let to = &mut bytes[scale(stored, size)];
        // A copy of known length is inlined.
        match <&[u8; 2 * FACE_WIDTH]>::try_from(from) {
            Ok(from) => to.copy_from_slice(from),
            Err(_) => to.copy_from_slice(from),
        }
    });
}

/// Writes the logical elements of every written page to their places in `values`.
pub(crate) fn decode(layout: &Layout, pages: &PageList, values: &mut [u8]) {
    let format = layout.format;
    let mut tile = [0.0; TILE_ELEMENTS as usize];
    for (index, page) in pages.written() {
        let bytes = page.bytes();
        if let Some(size) = verbatim_bytes(format) {
            for_each_run(layout, index, |stored, host| {
                values[scale(host, size)].copy_from_slice(&bytes[scale(stored, size)]);
            });
        } else if layout.page_shape == PageShape::Tile {
            let values: &mut [f32] = bytemuck::cast_slice_mut(values);
            decode_tile(format, bytes, &mut tile);
            for_each_run(layout, index, |stored, host| copy_run(&tile[stored], &mut values[host]));
        } else {
            let values: &mut [f32] = bytemuck::cast_slice_mut(values);
            for_each_run(layout, index, |stored, host| {
                for (value, &word) in values[host].iter_mut().zip(&bytes.as_chunks().0[stored]) {
                    *value = decode_element(format, u16::from_le_bytes(word).into());
                }
            });
        }
    }
}

/// Element number `index` of the host's values, for a message.
pub(crate) fn show(layout: &Layout, pages: &PageList, index: usize) -> String {
    let mut place = None;
    for (number, page) in pages.written() {
        for_each_run(layout, number, |stored, host| {
            if host.contains(&index) {
                place = Some((page.bytes(), stored.start + index - host.start));
            }
        });
    }
    let Some((bytes, at)) = place else { return "unwritten".into() };
    let Some(size) = layout.format.element_bytes() else {
        let mut tile = [0.0; TILE_ELEMENTS as usize];
        decode_tile(layout.format, bytes, &mut tile);
        return format!("{:?}", tile[at]);
    };
    let bits = bytes[scale(at..at + 1, size as usize)].iter().rev().fold(0, |bits, byte| bits << 8 | u32::from(*byte));
    match layout.format {
        DataFormat::I32 => (bits as i32).to_string(),
        format if format.is_integer() => bits.to_string(),
        format => format!("{:?} ({bits:#x})", decode_element(format, bits)),
    }
}

/// Visits each run of logical elements that is contiguous in both a page and the host's values, as indices into each.
#[inline]
pub(crate) fn for_each_run(layout: &Layout, page: u32, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
    let extent = layout.extent(page);
    let width = layout.width();
    let Some(tile_rows) = layout.page_shape.tile_rows() else {
        return visit(0..extent.columns, extent.first..extent.first + extent.columns);
    };
    for row in 0..extent.rows {
        for column in (0..extent.columns).step_by(FACE_WIDTH) {
            let length = FACE_WIDTH.min(extent.columns - column);
            let stored = index_in_tile(tile_rows, row as u32, column as u32) as usize;
            let host = extent.first + row * width + column;
            visit(stored..stored + length, host..host + length);
        }
    }
}

/// The bytes of a range of elements.
pub(super) fn scale(elements: Range<usize>, size: usize) -> Range<usize> {
    elements.start * size..elements.end * size
}

/// The size of an element, if host and device store it alike.
fn verbatim_bytes(format: DataFormat) -> Option<usize> {
    format.element_bytes().filter(|_| format.is_integer() || format == DataFormat::F32).map(|size| size as usize)
}

/// A copy of known length is inlined; a call of `memcpy` for each face row would cost more than the conversion.
#[inline]
fn copy_run(from: &[f32], to: &mut [f32]) {
    match (from.first_chunk::<FACE_WIDTH>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) => *to = *from,
        _ => to.copy_from_slice(from),
    }
}
