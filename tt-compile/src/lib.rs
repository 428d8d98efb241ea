//! The graph compiler: ONNX and TTIR in, and fused, planned and checked kernels out.

mod binary;
mod bindings;
mod descriptor;
mod error;
mod executable;
mod graph;
mod model;
mod npy;
mod onnx;
mod options;
mod passes;
mod progress;
mod schedule;
mod ttir;

pub use bindings::Bindings;
pub use descriptor::{load_board, save_board};
pub use executable::{Executable, Section, compile};
pub use graph::{Array, Binary, Border, Element, Graph, Id, Reduction, Stretch, Type, Unary, Window};
pub use model::{functions, import, is_source};
pub use options::{Floats, Options};
pub use progress::{Progress, with_progress};
#[doc(no_inline)]
pub use tt_export::Export;
#[doc(no_inline)]
pub use tt_ops::{Board, Code, Context, Error, Fidelity, Profile, Result};
