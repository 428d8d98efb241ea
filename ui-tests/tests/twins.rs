//! The twin of every case compiles, and neither rustc nor a pedantic clippy has anything to say about it.
#![deny(warnings, clippy::pedantic)]
#![allow(missing_docs, reason = "the cases are too short to need any")]

include!(concat!(env!("OUT_DIR"), "/twins.rs"));
