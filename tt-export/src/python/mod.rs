//! Prints the host's side: the module that launches the kernels, and the script that compares them with the model.

mod arithmetic;
mod dynamic;
mod inputs;
mod mesh;
mod module;
mod script;
mod spelling;

pub(crate) use self::arithmetic::can_print;
pub(crate) use self::dynamic::Dynamic;
pub(crate) use self::mesh::MESH_HELPERS;
pub(crate) use self::module::{Module, PREAMBLE, description};
pub(crate) use self::script::{RecordedRun, Script, expected_path, input_path};
pub(crate) use self::spelling::{is_reserved, spec_of};
