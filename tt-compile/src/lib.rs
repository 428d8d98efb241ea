//! The graph compiler: ONNX and TTIR in, and fused, planned and checked kernels out.

mod bindings;
mod error;
mod executable;
mod graph;
mod model;
mod npy;
mod onnx;
mod options;
mod passes;
mod schedule;
mod ttir;

pub use bindings::Bindings;
pub use executable::{Executable, compile};
pub use graph::{Array, Binary, Border, Element, Graph, Id, Reduction, Stretch, Type, Unary, Window};
pub use model::{functions, import};
pub use options::{Floats, Options};
pub use schedule::run_directly;
#[doc(no_inline)]
pub use tt_ops::{Board, Code, Error, Fidelity, Result};
