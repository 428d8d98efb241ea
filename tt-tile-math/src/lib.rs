//! The tile arithmetic of a Tensix core, bit for bit.

mod host;
mod layout;

pub use host::{decode_element, decode_tile, encode_element, encode_tile};
