//! The types that kernels are written with. They exist for rustc to check: no value of them is ever made, and the
//! macros turn their methods into IR.

pub(crate) mod buffer;
pub(crate) mod dst;
pub(crate) mod fabric;
pub(crate) mod format;
pub(crate) mod noc;
pub(crate) mod page;
pub(crate) mod rules;
pub(crate) mod tensor;
pub(crate) mod vector;

/// The body of every device method.
pub(crate) fn device_only<T>(_operands: T) -> ! {
    unreachable!("device types have no values on the host")
}
