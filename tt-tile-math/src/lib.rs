//! The tile arithmetic of a Tensix core, bit for bit.
