//! How a program reaches a kernel that is defined elsewhere: through the struct that the kernel became.

use tt_kernel_lower::{KernelSource, ProgramSource};

/// A kernel that stands alone. `Generics` lists all its generic arguments.
#[diagnostic::on_unimplemented(
    message = "[TT0107] this shared kernel does not take the formats that the program gives it",
    note = "check the bounds of its generic parameters against the other kernels' buffers and tensors of the same names"
)]
pub trait SharedKernel<Generics> {
    /// The kernel as a program of its own.
    fn program() -> ProgramSource;

    /// The kernel, for a program that has these names for its formats.
    fn kernel(formats: &[(&str, &str)]) -> KernelSource {
        Self::program().kernels.remove(0).with_formats(formats)
    }
}

/// The argument at this position of a kernel that stands alone.
pub trait Parameter<const POSITION: usize> {
    /// Its type.
    type Type;
    /// Its page, or the item of a slice.
    type Item;
}

/// A type for each value of a const parameter, named after the parameter's type.
#[allow(non_camel_case_types, missing_docs, reason = "each is named after a primitive")]
pub mod constants {
    macro_rules! constants {
        ($($ty:ident)*) => { $(pub struct $ty<const VALUE: ::core::primitive::$ty>;)* };
    }
    constants!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
}
