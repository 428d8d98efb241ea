//! Whatever the macros and the host API are given, they answer: they do not panic, hang, overflow their stack or
//! take memory without bound.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FUZZ_CASES` | how many cases each test runs |
//! | `FUZZ_SEED` | the seed of the first case |

// A crate of procedural macros cannot export its expansion, so its modules are compiled again here.
#[path = "../../../tt-kernel-macros/src/arguments.rs"]
mod arguments;
#[path = "../../../tt-kernel-macros/src/discard.rs"]
mod discard;
#[path = "../../../tt-kernel-macros/src/function.rs"]
mod function;
#[path = "../../../tt-kernel-macros/src/helper.rs"]
mod helper;
#[path = "../../../tt-kernel-macros/src/item_macro.rs"]
mod item_macro;
#[path = "../../../tt-kernel-macros/src/methods.rs"]
mod methods;
#[path = "../../../tt-kernel-macros/src/own_types.rs"]
mod own_types;
#[path = "../../../tt-kernel-macros/src/program.rs"]
mod program;
#[allow(dead_code, reason = "only rustc can ask a trait's macro")]
#[path = "../../../tt-kernel-macros/src/trait_impl.rs"]
mod trait_impl;
#[path = "../../../tt-kernel-macros/src/verdict.rs"]
mod verdict;

mod answers;
mod draw;
mod front_end;
mod generated;
mod harness;
mod host;
mod launches;
mod mutated;
mod oversized;
