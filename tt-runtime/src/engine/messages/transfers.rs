//! Transfers whose ends are not what their kernel takes them for.

use tt_kernel_ir::{Code, Diagnostic, fault};

use crate::engine::address::{Extent, Place};
use crate::engine::protocol::{Mismatch, WrongCursor};
use crate::engine::setup::Setup;
use crate::launch::{BufferId, CoreId};
use crate::order::wording;

#[cold]
#[inline(never)]
pub(in crate::engine) fn mismatch(setup: &Setup<'_>, mismatch: Mismatch, from: Place, to: Place) -> Diagnostic {
    let source = setup.area_name(from.extent.area);
    let target = setup.area_name(to.extent.area);
    let format = from.extent.format;
    match mismatch {
        Mismatch::Format => {
            let message =
                format!("this moves {format} from `{source}` into `{target}`, which holds {}", to.extent.format);
            Diagnostic::new(Code::FormatMismatch, message)
                .help("give both one format; compute converts formats as it unpacks and packs")
        }
        Mismatch::Size => {
            let size = |extent: &Extent| match format.element_bytes() {
                Some(size) if from.extent.count == to.extent.count => {
                    fault::count(extent.bytes.len() as u32 / size, "element")
                }
                _ => fault::count(extent.count, "page"),
            };
            let message =
                format!("this moves {} of `{source}` into {} of `{target}`", size(&from.extent), size(&to.extent));
            Diagnostic::new(Code::SizeMismatch, message)
                .help("cut the larger end to size, with `[a..b]` in L1 or `.part(a..b)` on a tensor's page")
        }
        Mismatch::Stride => {
            let message = format!(
                "pages are {} bytes apart in `{source}` and {} in `{target}`, so one transfer cannot move several",
                from.stride, to.stride
            );
            Diagnostic::new(Code::Misaligned, message).help("move one page at a time")
        }
        Mismatch::Alignment(alignment, transfer) => {
            let arch = setup.placed.device.chip().arch();
            let [start, end] = [from, to].map(|place| place.address % u64::from(alignment));
            let message = format!("on {arch}, {transfer} needs its two addresses to agree modulo {alignment} bytes");
            Diagnostic::new(Code::Misaligned, message)
                .note(format!("here the source, in `{source}`, is {start} past a multiple, and the destination, in `{target}`, is {end} past one"))
                .help("move it to the same offset of a `Scratch` row, and from there with a local read (modulo 16) or `load` and `store`")
        }
    }
}

pub(in crate::engine) fn wrong_cursor(
    setup: &Setup<'_>,
    core: CoreId,
    buffer: BufferId,
    wrong: WrongCursor,
) -> Diagnostic {
    let buffer = &setup.placed.buffers[buffer];
    wording::wrong_cursor(setup, (&buffer.name, core), buffer.depth, wrong)
}
