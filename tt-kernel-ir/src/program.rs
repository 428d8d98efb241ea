//! Kernels and the declarations that join them.

use std::fmt::{self, Display, Formatter};
use std::ops::Deref;

use crate::ir::{Function, ParamKind, Role};
use crate::machine::Bytecode;
use crate::verify::verify;
use crate::{Arch, Code, Diagnostic, Location, Product};

crate::id! {
    /// An index into the kernels of a program, or of a launch.
    pub struct KernelId;
}

/// In a `when` or a `#[requires]`, the core that is asked about.
pub const CORE: &str = "core";
/// In a `#[requires]`, the smallest rectangle that holds the cores of the launch.
pub const LAUNCH: &str = "launch";
/// In a `#[requires]`, the fabric as the kernels of this chip see it.
pub const FABRIC: &str = "fabric";

/// An expression in an attribute. Its parameters are the arguments that it names, and [`CORE`], [`LAUNCH`] and
/// [`FABRIC`] if it names those and no argument hides them.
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
    /// The errors about it that the checks leave to the launch.
    pub allowed: Vec<Code>,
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
    /// If its ends can move, the elements of memory that it has beyond its pages.
    pub slack: Option<Formula>,
    /// The buffer whose memory it shares.
    pub shares: Option<String>,
}

impl BufferDecl {
    /// Its depth, and then its width and its slack if it has them.
    pub fn sizes(&self) -> impl Iterator<Item = &Formula> {
        [&self.depth].into_iter().chain(&self.width).chain(&self.slack)
    }
}

/// Something that the host gives at each launch.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The name of the parameters that receive it.
    pub name: String,
    /// What the first of them is.
    pub kind: ParamKind,
    /// Whether a launch may leave it out.
    pub optional: bool,
    /// Whether the host gives a value for each core.
    pub per_core: bool,
}

/// The hardware that a program names. Without it the checks assume the largest chip.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The board.
    pub board: Option<Product>,
    /// The width and height of the grid, given or the board's.
    pub grid: Option<(u32, u32)>,
}

impl Limits {
    /// The same on the board of this name, or what is wrong with that.
    pub fn on_board(self, name: &str) -> Result<Self, String> {
        let Some(board) = Product::from_name(name) else {
            return Err(format!(
                "no board has this name; there are {}",
                Product::ALL.map(|board| board.name).join(", ")
            ));
        };
        let (width, height) = self.grid.unwrap_or(board.largest_grid);
        Self { board: Some(board), ..self }.on_grid(width, height)
    }

    /// The same on a grid of this size, or what is wrong with that.
    pub fn on_grid(self, width: u32, height: u32) -> Result<Self, String> {
        let (most_width, most_height) = self.board.unwrap_or(Product::LARGEST).largest_grid;
        if width == 0 || height == 0 {
            return Err("a grid is a width and a height, both at least 1".into());
        }
        if width > most_width || height > most_height {
            let board = self.board.map_or("any chip".into(), |board| format!("the {}", board.name));
            return Err(format!(
                "a {width}x{height} grid does not fit {board}; the most is {most_width}x{most_height}"
            ));
        }
        Ok(Self { grid: Some((width, height)), ..self })
    }

    /// The width and height of the grid that the checks assume.
    pub fn grid(&self) -> (u32, u32) {
        self.grid.unwrap_or(self.board.unwrap_or(Product::LARGEST).largest_grid)
    }

    /// The architecture that the checks assume.
    pub fn arch(&self) -> Arch {
        self.board.unwrap_or(Product::LARGEST).arch
    }
}

/// A [`Draft`] that is linked and has passed the [verifier](crate::verify). Only this can be launched or exported.
#[derive(Debug)]
pub struct Program(Draft);

impl Program {
    /// Verifies `draft`. The error is the first rule that it breaks.
    pub fn new(draft: Draft) -> Result<Self, Diagnostic> {
        verify(&draft).map(|()| Self(draft))
    }

    /// Gives the draft back, to change it.
    pub fn into_draft(self) -> Draft {
        self.0
    }
}

impl Deref for Program {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.0
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The kernels of a `#[program]`, or one kernel that stands alone, before the verifier has seen them.
///
/// The macro's draft has unknown values where it cannot see, and may have type errors that rustc is about to report.
#[derive(Debug)]
pub struct Draft {
    /// The name of the module or the kernel.
    pub name: String,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
    /// Its buffers. A kernel that stands alone gets them from the host instead.
    pub buffers: Vec<BufferDecl>,
    /// What must hold on every core.
    pub requires: Vec<Formula>,
    /// What the host gives and some kernel or formula takes, each name once.
    pub arguments: Vec<Argument>,
    /// Whether it makes its own buffers and semaphores, and holds every kernel that uses them. If not, it is one kernel
    /// that stands alone, and the host wires it to others.
    pub wired_by_name: bool,
    /// The hardware that the checks assume.
    pub limits: Limits,
    /// The errors that the checks leave to the launch.
    pub allowed: Vec<Code>,
}

impl Draft {
    /// The declaration of the buffer that a parameter names. The buffers `x[0]` and `x[1]` share the declaration `x`.
    pub fn buffer(&self, name: &str) -> Option<&BufferDecl> {
        let named = |name: &str| self.buffers.iter().find(|buffer| buffer.name == name);
        named(name).or_else(|| named(name.split_once('[')?.0))
    }

    /// Whether a formula names the launch's grid or its fabric.
    pub fn names_launch(&self, formula: &Formula) -> bool {
        let is_hidden = self.arguments.iter().any(|argument| argument.name == LAUNCH);
        formula
            .function
            .params
            .iter()
            .any(|param| param.kind == ParamKind::Fabric || param.name == LAUNCH && !is_hidden)
    }

    /// Every formula: the kernels' `when` and `requires`, the sizes of the buffers, and the program's `requires`.
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let of_kernels = self.kernels.iter().flat_map(|kernel| kernel.when.iter().chain(&kernel.requires));
        let of_buffers = self.buffers.iter().flat_map(BufferDecl::sizes);
        of_kernels.chain(of_buffers).chain(&self.requires)
    }

    /// The function of each kernel, and then of each formula.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        let kernels = self.kernels.iter().map(|kernel| &kernel.function);
        kernels.chain(self.formulas().map(|formula| &formula.function))
    }
}

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "program {}{}", self.name, if self.wired_by_name { "" } else { ", wired by the host" })?;
        if let Some(board) = self.limits.board {
            writeln!(f, "board {}", board.name)?;
        }
        if let Some((width, height)) = self.limits.grid {
            writeln!(f, "grid {width}x{height}")?;
        }
        self.allowed.iter().try_for_each(|code| writeln!(f, "allow {code}"))?;
        for Argument { name, kind, optional, per_core } in &self.arguments {
            writeln!(
                f,
                "argument {name}: {}{}",
                kind.type_name(*optional),
                if *per_core { ", for each core" } else { "" }
            )?;
        }
        for BufferDecl { name, depth, width, slack, shares } in &self.buffers {
            let width = width.as_ref().map(|width| format!(", width {}", width.text)).unwrap_or_default();
            let slack = slack.as_ref().map(|slack| format!(", slack {}", slack.text)).unwrap_or_default();
            let shares = shares.as_ref().map(|other| format!(", shares {other}")).unwrap_or_default();
            writeln!(f, "buffer {name}: depth {}{width}{slack}{shares}", depth.text)?;
        }
        self.requires.iter().try_for_each(|formula| writeln!(f, "requires {}", formula.text))?;
        for kernel in &self.kernels {
            writeln!(f)?;
            kernel.when.iter().try_for_each(|formula| writeln!(f, "when {}", formula.text))?;
            kernel.requires.iter().try_for_each(|formula| writeln!(f, "requires {}", formula.text))?;
            kernel.allowed.iter().try_for_each(|code| writeln!(f, "allow {code}"))?;
            write!(f, "{} {}", kernel.role, kernel.function)?;
        }
        Ok(())
    }
}
