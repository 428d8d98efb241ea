//! Whether the host has room for a model's arrays. A small model can state large ones, and running out of memory
//! half way would end the process.

use tt_runtime::{Code, Result};

use crate::Type;
use crate::error::{error, printable};

/// Fails unless the host can hold an array of each type twice, as it does while one is made or converted. `what` is the
/// kind of array, for the message.
pub(super) fn check<'a>(what: &str, arrays: impl Iterator<Item = (&'a str, &'a Type)>) -> Result<()> {
    let mut held = Vec::new();
    for (name, ty) in arrays {
        let width = if ty.element.is_float() { size_of::<f32>() } else { size_of::<i64>() };
        // No page of these is touched.
        for _ in 0..2 {
            let mut room = Vec::<u8>::new();
            if room.try_reserve_exact(ty.count().saturating_mul(width)).is_err() {
                let message = format!("the host has too little memory for the {what} `{}`, {ty}", printable(name));
                return Err(error(Code::OutOfMemory, message, "use smaller shapes, or a host with more memory"));
            }
            held.push(room);
        }
    }
    // The optimizer may drop an allocation that nothing uses.
    std::hint::black_box(&held);
    Ok(())
}
