//! Giving every element of a tensor one value.

use half::{bf16, f16};
use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::Context;
use crate::error::bad_format;
use crate::storage::{Pages, either_layout};

/// The bits of `value` in a format that has bits for each element.
pub(super) fn bits_of(operation: &str, value: f64, format: DataFormat) -> Result<u32> {
    let whole = |least: f64, greatest: f64| {
        (value.fract() == 0.0 && (least..=greatest).contains(&value)).then_some(value as i64 as u32)
    };
    let bits = match format {
        DataFormat::F32 => Some((value as f32).to_bits()),
        DataFormat::Bf16 => Some(bf16::from_f64(value).to_bits().into()),
        DataFormat::F16 => Some(f16::from_f64(value)).filter(|half| half.is_finite()).map(|half| half.to_bits().into()),
        DataFormat::I32 => whole(i32::MIN.into(), i32::MAX.into()),
        DataFormat::U32 => whole(0.0, u32::MAX.into()),
        DataFormat::U16 => whole(0.0, u16::MAX.into()),
        DataFormat::U8 | DataFormat::Bfp8 | DataFormat::Bfp4 => unreachable!("no {format} tensor is filled"),
    };
    match bits {
        Some(bits) => Ok(bits),
        None => bad_format(
            format!("`{operation}` is given the value {value}, which {format} cannot hold"),
            "choose another value, or convert with `to_format` first",
        ),
    }
}

pub(super) fn fill(context: &Context, name: &str, pages: &mut Pages, bits: u32) -> Result<()> {
    let launch = either_layout!(pages, y => {
        let count = y.pages();
        constant::Args { y, work: split(count), bits }.on(context.cores_for(count))
    });
    context.run_operation(name, launch)
}

#[tt_kernel::program(buffers(piece(depth = 1, width = 1024)), tensors(work.end <= y.pages()))]
mod constant {
    use tt_kernel::prelude::*;

    use crate::share::own_channel;

    #[writer]
    fn write<P: Page<Format: Plain>>(
        noc: Noc1,
        y: Output<P>,
        work: Span,
        bits: u32,
        mut piece: Scratch<Row<P::Format>>,
    ) {
        // Stores are slow, so the NoC doubles the first few.
        for index in 0..32 {
            noc.store_bits(&mut piece[0], index, bits);
        }
        let here = noc.locate(noc.here());
        for step in 0..5u32 {
            let len = 32u32 << step;
            noc.read(piece[0][..len].on(here), &mut piece[0][len..2 * len]);
            noc.read_barrier();
        }
        for page in work {
            for start in Span::new(0, y.page_width()).step_by(1024) {
                let len = (y.page_width() - start).min(1024);
                noc.virtual_channel(own_channel(noc)).write(&piece[0][..len], y.page(page).part(start..start + len));
            }
        }
        noc.write_barrier();
    }
}
