//! Tenstorrent Tensix kernels as Rust functions, checked at compile time.
//!
//! A [`program`] is a module of up to three kinds of kernel, which meet through circular buffers: a [`reader`] and a
//! [`writer`] that move data, and a [`compute`] kernel that does tile math.
//!
//! ```
//! #[tt_kernel::program(buffers(pages = 2))]
//! mod loopback {
//!     use tt_kernel::prelude::*;
//!
//!     #[reader]
//!     fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut pages: Producer<Bf16>) {
//!         for tile in work {
//!             let mut page = pages.reserve(1);
//!             noc.read(x.page(tile), &mut page[0]);
//!             noc.read_barrier();
//!             page.push();
//!         }
//!     }
//!
//!     #[writer]
//!     fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut pages: Consumer<Bf16>) {
//!         for tile in work {
//!             let page = pages.wait(1);
//!             noc.write(&page[0], y.page(tile));
//!             noc.write_barrier();
//!             page.pop();
//!         }
//!     }
//! }
//! ```
//!
//! The macro adds a struct `loopback::Args` whose method `on` gives a [`Launch`], which `tt-runtime` runs.
//! Kernels import the [`prelude`]. Its types exist only inside kernels, where their methods become device code.

// Lets the helpers in this crate use its own macros.
extern crate self as tt_kernel;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;
pub mod builder;
mod device;
pub mod helpers;
mod host;
pub mod vector;

#[doc(inline)]
pub use __private::Data;
pub use device::format::{
    Any, Bf16, Bfp4, Bfp8, F16, F32, Format, I32, Page, Plain, Row, Tile, Tile1, Tile8, Tile16, U8, U16, U32,
};
pub use host::{BufferDef, CoreSet, Launch, PerCore, SemaphoreDef, TensorArg, split};
pub use tt_kernel_check::{Checked, Coverage};
pub use tt_kernel_ir::{ChipCoord, Core, Cores, DataFormat, Direction, Fidelity, MeshId, Span};
pub use tt_kernel_macros::{compute, reader, requires, writer};

/// ```
/// use tt_kernel::prelude::*;
///
/// /// Fetches one page into a buffer, and is inlined wherever a kernel calls it.
/// #[device]
/// fn fetch<P: Page>(noc: Noc0, x: Input<P>, index: u32, to: &mut Producer<P>) {
///     let mut page = to.reserve(1);
///     noc.read(x.page(index), &mut page[0]);
///     noc.read_barrier();
///     page.push();
/// }
///
/// #[reader]
/// fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut tiles: Producer<Bf16>) {
///     for index in work {
///         fetch(noc, x, index, &mut tiles);
///     }
/// }
/// ```
///
pub use tt_kernel_macros::device;

/// ```
/// #[tt_kernel::program(buffers(tokens = 2 * block))]
/// #[requires(count % block == 0)]
/// mod pass {
///     use tt_kernel::prelude::*;
///
///     #[reader]
///     fn give(count: u32, mut tokens: Producer<Bf16>) {
///         for _ in 0..count {
///             tokens.reserve(1).push();
///         }
///     }
///
///     #[writer]
///     fn take(count: u32, block: u32, mut tokens: Consumer<Bf16>) {
///         for _ in 0..count / block {
///             tokens.wait(block).pop();
///         }
///     }
/// }
///
/// let launch = pass::Args { count: 12, block: 4 }.on(tt_kernel::Cores::grid(8, 8));
/// assert!(launch.to_string().contains("tokens"));
/// ```
///
pub use tt_kernel_macros::program;

/// The module [`vector`](mod@vector) has an example.
///
pub use tt_vector::vector;

/// Everything that a kernel uses.
pub mod prelude {
    #[doc(no_inline)]
    pub use std::mem;

    pub use crate::device::buffer::{Consumer, Local, Producer, Reserved, Scratch, Waited};
    pub use crate::device::dst::{Acc16, Acc32, Accumulator, Dst, DstRegs, DstSync, FullSync, HalfSync};
    pub use crate::device::dst::{Math, MatmulBlock, Pack, Slot};
    pub use crate::device::fabric::{ChipAddress, Connection, Fabric, FreeSlot, Route};
    pub use crate::device::noc::{Noc, Noc0, Noc1, NocCoord, NocRect, Semaphore, Transaction, VirtualChannel};
    pub use crate::device::page::{Back, Front, Remote};
    pub use crate::device::tensor::{Bank, Banks, InOut, Input, Output, Shard, TensorPage};
    #[doc(no_inline)]
    pub use crate::helpers::{
        fill_mask, fill_padding, fill_scaler, fill_short_padding, receive_block, send_block, tile_index,
    };
    #[doc(no_inline)]
    pub use crate::{
        Any, Bf16, Bfp4, Bfp8, Core, Cores, Data, F16, F32, Format, I32, Page, Plain, Row, Span, Tile1, Tile8, Tile16,
        U8, U16, U32,
    };
    #[doc(no_inline)]
    pub use crate::{ChipCoord, Direction, MeshId};
    #[doc(no_inline)]
    pub use crate::{compute, device, dprint, reader, requires, vector, writer};
}

/// Prints a line from a kernel, tagged with its core.
///
/// It takes `{}`, `{name}`, `{:?}`, `{:x}`, `{:#x}` and `{:.3}`, and prints numbers, tuples, arrays, cores, spans and
/// pages. A tile prints as 32 rows.
#[macro_export]
macro_rules! dprint {
    ($($format:tt)*) => {
        $crate::__private::print(::core::format_args!($($format)*))
    };
}

mod sealed {
    pub trait Sealed {}
}
