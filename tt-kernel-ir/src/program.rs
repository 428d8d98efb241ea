//! Kernels and the declarations that join them.

use std::fmt::{self, Display, Formatter};

use crate::Location;
use crate::ir::{Function, Role};
use crate::machine::Bytecode;

/// An expression in an attribute. Its parameters are the arguments that it names, and `core` in a `when`.
#[derive(Debug)]
pub struct Formula {
    /// The expression as the user wrote it.
    pub text: String,
    /// The expression, lowered.
    pub function: Function,
    /// The function, compiled.
    pub code: Bytecode,
}

impl Formula {
    /// Compiles a function that yields one scalar.
    pub fn new(text: String, function: Function) -> Self {
        Self { text, code: Bytecode::compile(&function), function }
    }

    /// Where it is written.
    pub fn location(&self) -> &Location {
        self.function.location(self.function.loc)
    }
}

/// A kernel. It holds no argument values.
#[derive(Debug)]
pub struct Kernel {
    /// Its processor.
    pub role: Role,
    /// Its body.
    pub function: Function,
    /// The body, compiled.
    pub code: Bytecode,
    /// Which of the launch's cores run it, if not all.
    pub when: Option<Formula>,
    /// What must hold on each core that runs it.
    pub requires: Vec<Formula>,
}

impl Kernel {
    /// Compiles a kernel.
    pub fn new(role: Role, function: Function, when: Option<Formula>, requires: Vec<Formula>) -> Self {
        Self { role, code: Bytecode::compile(&function), function, when, requires }
    }
}

/// A buffer that a program declares.
#[derive(Debug)]
pub struct BufferDecl {
    /// Its name.
    pub name: String,
    /// How many pages it has.
    pub depth: Formula,
    /// For a buffer of rows, the elements in one.
    pub width: Option<Formula>,
}

/// The kernels of a `#[program]`, or one kernel that stands alone.
#[derive(Debug)]
pub struct Program {
    /// The name of the module or the kernel.
    pub name: String,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
    /// Its buffers. A kernel that stands alone gets them from the host instead.
    pub buffers: Vec<BufferDecl>,
    /// What must hold on every core.
    pub requires: Vec<Formula>,
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "program {}", self.name)?;
        for BufferDecl { name, depth, width } in &self.buffers {
            let width = width.as_ref().map(|width| format!(", width {}", width.text)).unwrap_or_default();
            writeln!(f, "buffer {name}: depth {}{width}", depth.text)?;
        }
        self.requires.iter().try_for_each(|formula| writeln!(f, "requires {}", formula.text))?;
        for kernel in &self.kernels {
            writeln!(f)?;
            kernel.when.iter().try_for_each(|formula| writeln!(f, "when {}", formula.text))?;
            kernel.requires.iter().try_for_each(|formula| writeln!(f, "requires {}", formula.text))?;
            write!(f, "{} {}", kernel.role, kernel.function)?;
        }
        Ok(())
    }
}
