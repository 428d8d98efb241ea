//! The graph compiler.
