//! Between the bits of an element and the value that a kernel's processor has for it.

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::scalar::{Ty, Word, from_float, to_float};
use tt_kernel_ir::unknown::{Origin, Unknown, is_unknown};
use tt_tile_math::{decode_element, encode_element};

use super::contents::Element;

pub(super) fn element_type(format: DataFormat) -> Ty {
    match format {
        DataFormat::I32 => Ty::I32,
        DataFormat::U32 => Ty::U32,
        DataFormat::U16 => Ty::U16,
        DataFormat::U8 => Ty::U8,
        DataFormat::Bf16 | DataFormat::F16 | DataFormat::F32 | DataFormat::Bfp8 | DataFormat::Bfp4 => Ty::F32,
    }
}

/// The value of an element, as its own type.
pub(super) fn decode(format: DataFormat, bits: u32) -> Word {
    match element_type(format) {
        Ty::F32 => from_float(decode_element(format, bits).into()),
        integer => integer.cast(Ty::U32, bits.into()),
    }
}

/// What a load into a variable of type `ty` gives: the element's value, or with `raw` its bits.
pub(in crate::engine) fn loaded_word(
    format: DataFormat,
    element: Element,
    garbage: Option<Origin>,
    ty: Ty,
    raw: bool,
) -> Word {
    match (garbage, element.bits()) {
        (None, Some(bits)) if raw => bits.into(),
        // An integer page of a format chosen at launch is loaded as `f32`.
        (None, Some(bits)) => ty.cast(element_type(format), decode(format, bits)),
        (Some(_), _) | (None, None) => {
            let bounds = match format.element_bytes() {
                Some(size @ (1 | 2)) if raw => Some((0, (1 << (8 * size)) - 1)),
                _ => None,
            };
            Unknown { bounds, ..Unknown::new(garbage.unwrap_or(Origin::Data)) }.word()
        }
    }
}

/// What a store puts in an element of `size` bytes. Unless `is_float`, the value is the element's bits.
pub(in crate::engine) fn element_to_store(format: DataFormat, size: u32, value: Word, is_float: bool) -> Element {
    if is_unknown(value) {
        return Element::UNKNOWN;
    }
    Element::known(match element_type(format) {
        _ if !is_float => value as u32 & (u32::MAX >> (32 - 8 * size)),
        Ty::F32 => encode_element(format, to_float(value) as f32),
        integer => integer.cast(Ty::F32, value) as u32,
    })
}
