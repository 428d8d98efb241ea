//! The closed set of handles that each role can take.

use tt_kernel_ir::DstMode;
use tt_kernel_ir::ir::{End, PageType, ParamKind, View};
use tt_kernel_lower::ParamType;

use crate::device::tensor::TensorParam;
use crate::prelude::*;

/// A handle that a reader or writer can take.
#[diagnostic::on_unimplemented(
    message = "[TT0107] a reader or writer cannot take a `{Self}`",
    label = "not on a data-movement processor",
    note = "tile math and `DstRegs` belong to the `#[compute]` kernel; hand it the tiles through a circular buffer",
    note = "a reader or writer takes `Noc0` or `Noc1`, tensors, buffers, scratch, semaphores and plain values"
)]
pub trait MovementParam {
    /// What it is.
    fn kind() -> ParamType;
}

/// A handle that a compute kernel can take.
#[diagnostic::on_unimplemented(
    message = "[TT0107] a compute kernel cannot take a `{Self}`",
    label = "compute has no NoC, and reaches L1 only through the unpacker and packer",
    note = "move data and use semaphores in a `#[reader]` or `#[writer]`, and pass pages through a circular buffer",
    note = "compute takes `DstRegs`, `Producer`, `Consumer`, `Local`, `Shard` and plain values"
)]
pub trait ComputeParam {
    /// What it is.
    fn kind() -> ParamType;
}

/// A parameter of a reader or writer.
pub fn movement_param<T: MovementParam>() -> ParamType {
    T::kind()
}

/// A parameter of a compute kernel.
pub fn compute_param<T: ComputeParam>() -> ParamType {
    T::kind()
}

fn page<P: Page>() -> PageType {
    let format = P::Format::DATA_FORMAT;
    PageType { format, any: format.is_none(), row: Some(P::IS_ROW), tile_rows: P::TILE_ROWS }
}

fn tensor<T: TensorParam>(view: View) -> ParamKind {
    ParamKind::Tensor(T::ACCESS, view, page::<T::Page>())
}

macro_rules! params {
    ($($($role:ident)+: $generics:tt $ty:ty => $kind:expr;)*) => { $($(params!(@ $role $generics $ty => $kind);)+)* };
    (@ $role:ident [$($generics:tt)*] $ty:ty => $kind:expr) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $role for $ty {
            fn kind() -> ParamType {
                ParamType::One($kind)
            }
        }
    };
}

params! {
    MovementParam: [] Noc0 => ParamKind::Noc(0);
    MovementParam: [] Noc1 => ParamKind::Noc(1);
    MovementParam: [] Fabric => ParamKind::Fabric;
    MovementParam: [] Semaphore => ParamKind::Semaphore;
    MovementParam: [P: Page] Input<P> => tensor::<Self>(View::Pages);
    MovementParam: [P: Page] Output<P> => tensor::<Self>(View::Pages);
    MovementParam: [P: Page] InOut<P> => tensor::<Self>(View::Pages);
    MovementParam: [T: TensorParam] Banks<T> => tensor::<T>(View::Banks);
    MovementParam: [P: Page] Scratch<P> => ParamKind::Buffer(End::Scratch, page::<P>());
    MovementParam ComputeParam: [T: TensorParam] Shard<T> => tensor::<T>(View::Shard);
    MovementParam ComputeParam: [P: Page] Producer<P> => ParamKind::Buffer(End::Producer, page::<P>());
    MovementParam ComputeParam: [P: Page] Consumer<P> => ParamKind::Buffer(End::Consumer, page::<P>());
    MovementParam ComputeParam: [P: Page] Local<P> => ParamKind::Buffer(End::Local, page::<P>());
    ComputeParam: [A: Accumulator, S: DstSync] DstRegs<A, S> => ParamKind::Dst(DstMode { wide: A::WIDE, full_sync: S::FULL });
}

/// A handle that a kernel can take several of, in an array.
pub trait Several {}

/// A handle that a launch can leave out.
pub trait Optional {}

impl Several for Semaphore {}

macro_rules! optional {
    ($($name:ident),*) => {$(
        impl<P> Several for $name<P> {}
        impl<P> Optional for $name<P> {}
    )*};
}
optional!(Input, Output, InOut, Shard, Banks, Producer, Consumer, Local, Scratch);

fn only(ty: ParamType) -> ParamKind {
    if let ParamType::One(kind) = ty { kind } else { unreachable!("neither an array nor an option can hold another") }
}

macro_rules! wrapped {
    ($($role:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $role + Optional> $role for Option<T> {
            fn kind() -> ParamType {
                ParamType::Optional(only(T::kind()))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: $role + Several, const N: usize> $role for [T; N] {
            fn kind() -> ParamType {
                ParamType::Array(only(T::kind()), u32::try_from(N).unwrap_or(u32::MAX))
            }
        }
    )*};
}
wrapped!(MovementParam, ComputeParam);
