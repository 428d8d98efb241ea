//! Tenstorrent Tensix kernels as Rust functions, checked at compile time.

mod format;

pub use format::{Any, Bf16, Bfp4, Bfp8, F16, F32, Format, I32, Page, Plain, Row, U16, U32};
pub use tt_kernel_ir::{Core, Cores, DataFormat, Fidelity, Span};

mod sealed {
    pub trait Sealed {}
}
