//! Padding: the elements of a page that are not the tensor's. No result should depend on them.

use tt_kernel_ir::{DataFormat, TILE_ELEMENTS};
use tt_tile_math::{decode_tile, encode_element};

use super::bits::Bits;
use super::codec::{FACE_WIDTH, for_each_run, scale};
use super::layout::Layout;
use super::page::Page;
use super::page_list::PageList;

/// A block-format tile starts with one exponent for each face row.
const EXPONENTS: usize = TILE_ELEMENTS as usize / FACE_WIDTH;

/// Poison is finite: the matrix unit has no NaN to spread, and multiplying by a mask of zeros is a correct way to be
/// rid of padding. It has both signs, to show in a maximum and a minimum, and unequal sizes, to survive a sum.
const POISON: [f32; 2] = [49_152.0, -20_480.0];

/// What padding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Padding {
    Zero,
    Poison,
}

/// The same logical elements with other padding. Pages without padding are shared, and unwritten pages stay so.
pub(crate) fn refill(layout: &Layout, pages: &PageList, padding: Padding) -> PageList {
    let mut refilled = pages.clone();
    let elements = layout.page_shape.elements() as usize;
    for (index, page) in pages.written() {
        let extent = layout.extent(index);
        if extent.rows * extent.columns == elements {
            continue;
        }
        let mut is_padding = vec![true; elements];
        for_each_run(layout, index, |stored, _| is_padding[stored].fill(false));
        refilled.set(index, fill(layout, page.clone(), &is_padding, padding));
    }
    refilled
}

/// The padding of a page, or of a shard's slot that has none.
pub(crate) fn elements(layout: &Layout, page: Option<u32>) -> Bits {
    let mut bits = Bits::all(layout.page_shape.elements());
    if let Some(page) = page {
        for_each_run(layout, page, |stored, _| bits.remove(stored.start as u32..stored.end as u32));
    }
    bits
}

/// The index in the tensor's shape of the first of some elements of a page that is not padding, and its place in the page.
pub(crate) fn first_element(layout: &Layout, page: u32, among: &Bits) -> Option<(Vec<usize>, u32)> {
    let mut first = None;
    for_each_run(layout, page, |stored, host| {
        let find = || among.runs(stored.start as u32..stored.end as u32).next();
        first = first.or_else(|| find().map(|run| (host.start + run.start as usize - stored.start, run.start)));
    });
    first.map(|(element, place)| (layout.index_of(element), place))
}

/// A page of nothing but padding.
pub(crate) fn page(layout: &Layout, padding: Padding) -> Page {
    fill(layout, Page::zeroed(layout.page_bytes), &vec![true; layout.page_shape.elements() as usize], padding)
}

fn fill(layout: &Layout, mut page: Page, is_padding: &[bool], padding: Padding) -> Page {
    match layout.format.element_bytes() {
        Some(size) => fill_words(layout.format, size as usize, is_padding, padding, page.make_mut()),
        None => fill_blocks(layout.format, is_padding, padding, page.make_mut()),
    }
    page
}

/// The index, in the tensor's shape, of the first logical element that differs in any bit or is written on one side.
pub(crate) fn first_difference(layout: &Layout, left: &PageList, right: &PageList) -> Option<Vec<usize>> {
    let in_page = |page| match (left.get(page), right.get(page)) {
        (Some(one), Some(other)) => {
            first_difference_in_page(layout, page, [one.bytes(), other.bytes()], left.gaps(page))
        }
        (None, None) => None,
        _ => Some(layout.extent(page).first),
    };
    Some(layout.index_of((0..layout.page_count()).filter_map(in_page).min()?))
}

/// `gaps` are the elements that nothing wrote.
fn first_difference_in_page(
    layout: &Layout,
    page: u32,
    [left, right]: [&[u8]; 2],
    gaps: Option<&Bits>,
) -> Option<usize> {
    if left == right {
        return None;
    }
    let mut tiles;
    let (left, right, size) = match layout.format.element_bytes() {
        Some(size) => (left, right, size as usize),
        None => {
            tiles = [[0.0; TILE_ELEMENTS as usize]; 2];
            decode_tile(layout.format, left, &mut tiles[0]);
            decode_tile(layout.format, right, &mut tiles[1]);
            (bytemuck::cast_slice(&tiles[0]), bytemuck::cast_slice(&tiles[1]), size_of::<f32>())
        }
    };
    let mut first = None;
    for_each_run(layout, page, |stored, host| {
        let is_gap = |at: usize| gaps.is_some_and(|gaps| gaps.runs(at as u32..at as u32 + 1).next().is_some());
        let differs = |at: usize| left[scale(at..at + 1, size)] != right[scale(at..at + 1, size)] && !is_gap(at);
        first = first.or_else(|| stored.zip(host).find(|(at, _)| differs(*at)).map(|(_, host)| host));
    });
    first
}

/// Alternates along both rows and columns of a tile.
fn checkerboard(element: usize) -> usize {
    (element + element / FACE_WIDTH) % 2
}

fn fill_words(format: DataFormat, size: usize, is_padding: &[bool], padding: Padding, bytes: &mut [u8]) {
    let words = match padding {
        Padding::Zero => [0; 2],
        Padding::Poison if matches!(format, DataFormat::U16 | DataFormat::U32) => POISON.map(|v| v.abs() as u32),
        Padding::Poison if format == DataFormat::U8 => [0xFF, 0xA5],
        Padding::Poison => POISON.map(|value| encode_element(format, value)),
    };
    for (element, word) in bytes.chunks_exact_mut(size).enumerate().filter(|(element, _)| is_padding[*element]) {
        word.copy_from_slice(&words[checkerboard(element)].to_le_bytes()[..size]);
    }
}

/// Leaves alone any exponent that a logical element shares, so poison beside data is as large as that exponent allows.
fn fill_blocks(format: DataFormat, is_padding: &[bool], padding: Padding, bytes: &mut [u8]) {
    let (exponents, codes) = bytes.split_at_mut(EXPONENTS);
    let (exponent, poison) = match padding {
        Padding::Zero => (0, [0; 2]),
        Padding::Poison => ((POISON[0].to_bits() >> 23) as u8, [0x7F, 0xB0]),
    };
    for (shared, block) in exponents.iter_mut().zip(is_padding.chunks(FACE_WIDTH)) {
        if !block.contains(&false) {
            *shared = exponent;
        }
    }
    for element in (0..is_padding.len()).filter(|&element| is_padding[element]) {
        let code: u8 = poison[checkerboard(element)];
        if format == DataFormat::Bfp8 {
            codes[element] = code;
        } else {
            let pair = &mut codes[element / 2];
            let shift = 4 * (element % 2);
            *pair = *pair & !(0xF << shift) | code >> 4 << shift;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chip::{Board, Chip};
    use crate::memory::{Placement, Request, codec};

    fn layout(format: DataFormat, shape: &[usize]) -> Layout {
        let request = Request { shape, format, tile_rows: Some(32), placement: Placement::Dram };
        Layout::new(&Chip::new(Board::N150), request).unwrap()
    }

    fn bytes(pages: &PageList) -> Vec<&[u8]> {
        pages.written().map(|(_, page)| page.bytes()).collect()
    }

    #[test]
    fn poison_fills_exactly_the_padding_and_can_be_cleared() {
        for &format in DataFormat::ALL {
            let layout = layout(format, &[21, 5]);
            let clean = codec::encode(&layout, bytemuck::cast_slice(&[0.0f32; 21 * 5]));
            let poisoned = refill(&layout, &clean, Padding::Poison);
            let mut tile = [0.0; 1024];
            decode_tile(format, poisoned.get(0).unwrap().bytes(), &mut tile);
            assert!(tile[256..512].iter().all(|value| value.abs() > 20_000.0 && value.is_finite()), "{format}");
            assert_eq!(first_difference(&layout, &clean, &poisoned), None);
            assert_eq!(bytes(&refill(&layout, &poisoned, Padding::Zero)), bytes(&clean));
        }
    }

    #[test]
    fn the_first_logical_difference_is_found() {
        for format in [DataFormat::Bf16, DataFormat::F32, DataFormat::Bfp4] {
            let layout = layout(format, &[2, 3, 40]);
            let mut values = [1.0f32; 240];
            let before = codec::encode(&layout, bytemuck::cast_slice(&values));
            (values[120 + 40 + 37], values[120 + 80]) = (0.5, 0.5);
            let after = refill(&layout, &codec::encode(&layout, bytemuck::cast_slice(&values)), Padding::Poison);
            assert_eq!(first_difference(&layout, &before, &after), Some(vec![1, 1, 37]));
            assert_eq!(first_difference(&layout, &before, &PageList::default()), Some(vec![0, 0, 0]));
        }
    }
}
