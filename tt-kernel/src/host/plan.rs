//! The inside of a launch, as the runtime reads it.

use std::any::Any;
use std::sync::Arc;

use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::program::Program;
use tt_kernel_ir::scalar::Word;

use crate::{Core, Fidelity};

/// Programs with their cores and arguments, and how to run them.
#[derive(Clone, Debug)]
pub struct Plan<'a> {
    /// The programs, or why one could not be placed.
    pub groups: Vec<Result<Group<'a>, Diagnostic>>,
    /// How to run them.
    pub settings: Settings,
}

/// One program, or one kernel that stands alone, on its cores.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    /// The program.
    pub program: Arc<Program>,
    /// Its cores, in order.
    pub cores: Vec<Core>,
    /// Its arguments, by the name of their parameter.
    pub arguments: Vec<(String, Argument<'a>)>,
}

/// The value of a parameter.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// The words of a value that is the same on every core.
    Uniform(Vec<Word>),
    /// The words of a value on each of the group's cores.
    PerCore(Vec<Vec<Word>>),
    /// A tensor of the runtime.
    Tensor(&'a (dyn Any + Send + Sync)),
    /// A buffer or semaphore that the host defined.
    Wire(Wire),
    /// An optional tensor or buffer that the host has left out.
    Absent,
}

/// A buffer or semaphore that the host defined.
#[derive(Clone, Debug)]
pub struct Wire {
    /// Its identity.
    pub id: u64,
    /// Its name in errors.
    pub name: String,
    /// A buffer's pages.
    pub depth: u32,
    /// The elements of a row.
    pub width: Option<u32>,
}

/// The options of [`crate::Launch`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the methods of `Launch` that set them explain them")]
pub struct Settings {
    pub fidelity: Fidelity,
    pub bfp8_precise: bool,
    pub step_limit: u64,
    pub shuffle: Option<u64>,
    pub check_padding: bool,
    pub refuse_non_finite: bool,
    pub allow_dst_fault: bool,
    pub threads: Option<usize>,
    pub trace: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fidelity: Fidelity::default(),
            bfp8_precise: false,
            step_limit: 100_000_000,
            shuffle: None,
            check_padding: false,
            refuse_non_finite: false,
            allow_dst_fault: false,
            threads: None,
            trace: false,
        }
    }
}
