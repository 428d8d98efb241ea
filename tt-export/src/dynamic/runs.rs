//! Seeded inputs for the runs that a dynamic export records.

use fastrand::Rng;
use tt_kernel_ir::DataFormat;
use tt_runtime::__private::RawTensor;

/// Fills a tensor with floats from -2 to 2, or with integers below `limit`.
pub(super) fn fill(tensor: &RawTensor, limit: u32, random: &mut Rng) {
    let (format, ..) = tensor.page_layout();
    tensor.fill_pages(|page| {
        for element in page.chunks_mut(format.element_bytes().unwrap_or(1) as usize) {
            let float = (4.0 * random.f32() - 2.0).to_bits();
            let word = match format {
                DataFormat::F32 => float,
                DataFormat::Bf16 => float >> 16,
                DataFormat::I32 | DataFormat::U32 | DataFormat::U16 | DataFormat::U8 => random.u32(..limit.max(1)),
                // Such a byte is a moderate exponent, and as good as any for a mantissa.
                DataFormat::Bfp8 | DataFormat::Bfp4 => random.u32(120..128),
                DataFormat::F16 => unreachable!("f16 is refused before anything is run"),
            };
            element.copy_from_slice(&word.to_le_bytes()[..element.len()]);
        }
    });
}
