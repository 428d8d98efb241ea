//! The twin of every case compiles, and neither rustc nor a pedantic clippy has anything to say about it.
#![deny(warnings, clippy::pedantic)]
#![allow(missing_docs, clippy::many_single_char_names, reason = "the cases are too short to need more")]

include!(concat!(env!("OUT_DIR"), "/twins.rs"));
