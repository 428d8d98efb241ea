//! Prints a kernel as C++17 for TT-Metalium 0.81.

mod compute;
mod expr;
mod fabric;
mod memory;
mod movement;
mod prologue;
mod reserved;
mod stmt;
mod text;
mod vector;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use tt_kernel_ir::ir::{Axis, Label, Loc, Role, VarId};
use tt_vector::__private::{Routine, SlotPart};

#[cfg(feature = "mlir")]
pub(crate) use self::compute::template_arguments;
pub(crate) use self::prologue::Signature;
use crate::GENERATED;
use crate::names::{Namespace, comment};
use crate::program::{HandleId, MetalKernel, MetalProgram, Resource};

/// The headers that kernels share, by their path beside the kernels.
const SUPPORT: [(&str, &str); 10] = [
    ("ttk/scalar.hpp", include_str!("include/scalar.hpp")),
    ("ttk/pages.hpp", include_str!("include/pages.hpp")),
    ("ttk/layout.hpp", include_str!("include/layout.hpp")),
    ("ttk/noc.hpp", include_str!("include/noc.hpp")),
    ("ttk/compute.hpp", include_str!("include/compute.hpp")),
    ("ttk/vector.hpp", include_str!("include/vector.hpp")),
    ("ttk/copy_slot.hpp", include_str!("include/copy_slot.hpp")),
    ("ttk/fast_untilize.hpp", include_str!("include/fast_untilize.hpp")),
    ("ttk/sort.hpp", include_str!("include/sort.hpp")),
    ("ttk/print.hpp", include_str!("include/print.hpp")),
];

/// The column that comments start in, unless the code is longer.
const COMMENT_COLUMN: usize = 92;
/// A longer call is spread over several lines.
const WIDEST_CODE: usize = 104;

/// A printed kernel, and what the host must pass to it.
pub(crate) struct Source {
    /// The name of its file, without `.cpp`.
    pub name: String,
    pub text: String,
    pub signature: Signature,
}

/// Prints each kernel of `program`, in order.
pub(crate) fn print(program: &MetalProgram) -> Vec<Source> {
    let mut files = Namespace::new(|_| false);
    program.kernels.iter().map(|kernel| Printer::new(program, kernel).source(files.claim(&kernel.name))).collect()
}

/// The shared headers, as paths beside the kernels and their text.
pub(crate) fn support() -> impl Iterator<Item = (&'static str, String)> {
    SUPPORT.into_iter().map(|(path, text)| (path, format!("// {GENERATED}\n{text}")))
}

/// The header that only the kernels of a mesh have.
pub(crate) fn fabric_support() -> (&'static str, String) {
    ("ttk/fabric.hpp", format!("// {GENERATED}\n{}", include_str!("include/fabric.hpp")))
}

/// Something that the body mentions, and that the lines before it must therefore provide.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Header(&'static str),
    Var(VarId),
    /// The index of a buffer, the id of a semaphore, or the number that stands for a tensor.
    Number(HandleId),
    Accessor(HandleId),
    CoreX,
    CoreY,
    Grid,
    Staging,
    Fabric,
    LoadReport,
    /// The kernel chooses the virtual channel of some reads.
    ReadChannel,
    NoResource,
}

/// The names of what the prologue declares for the kernel's own purposes.
struct PrologueNames {
    core: [String; 2],
    grid: String,
    staging: String,
    no_resource: String,
    fabric: String,
    load_report: String,
}

struct Printer<'a> {
    program: &'a MetalProgram,
    kernel: &'a MetalKernel,
    names: Namespace,
    vars: Vec<String>,
    writes: Vec<u32>,
    /// The array arguments that are read in place. Each is a function of its index.
    in_place: Vec<VarId>,
    numbers: Vec<String>,
    accessors: Vec<String>,
    prologue_names: PrologueNames,
    uses: RefCell<BTreeSet<Use>>,
    /// The vector functions that the body calls, with their names.
    routines: Vec<((&'static Routine, SlotPart), String)>,
    /// The loops round the current statement, the innermost last.
    loops: Vec<Label>,
    out: String,
    depth: usize,
    /// The source of the next line.
    next_loc: Option<Loc>,
    /// The last source that a comment named.
    last_place: String,
}

impl<'a> Printer<'a> {
    fn new(program: &'a MetalProgram, kernel: &'a MetalKernel) -> Self {
        let mut names = Namespace::new(reserved::is_reserved);
        let mut vars = vec![String::new(); kernel.vars.len()];
        for argument in &kernel.arguments {
            vars[argument.var] = names.claim(&kernel.var(argument.var).name);
        }
        let mut numbers = Vec::new();
        let mut accessors = Vec::new();
        for named in &kernel.handles {
            let name = &named.name;
            accessors.push(if let Resource::Tensor(_) = named.resource { names.claim(name) } else { String::new() });
            numbers.push(names.claim(&match named.resource {
                Resource::Buffer(_) => format!("cb_{name}"),
                Resource::Semaphore(_) => format!("sem_{name}"),
                Resource::Tensor(_) => format!("tensor_{name}"),
            }));
        }
        let core = ["core_x", "core_y"].map(|name| names.claim(name));
        let prologue_names = PrologueNames {
            core,
            grid: names.claim("grid"),
            staging: names.claim("cb_staging"),
            no_resource: names.claim("no_resource"),
            load_report: if kernel.has_reported_loads() { names.claim("loads") } else { String::new() },
            fabric: if kernel.uses_fabric() { names.claim("fabric") } else { String::new() },
        };
        let in_place = kernel.arguments.iter().filter(|argument| kernel.is_read_in_place(argument));
        Self {
            program,
            kernel,
            names,
            vars,
            writes: kernel.writes(),
            in_place: in_place.map(|argument| argument.var).collect(),
            numbers,
            accessors,
            prologue_names,
            uses: RefCell::default(),
            routines: Vec::new(),
            loops: Vec::new(),
            out: String::new(),
            depth: 1,
            next_loc: None,
            last_place: String::new(),
        }
    }

    fn source(mut self, name: String) -> Source {
        let kernel = self.kernel;
        self.nodes(&kernel.body);
        let body = std::mem::take(&mut self.out);
        self.next_loc = None;
        let signature = self.prologue();
        let gap = if self.out.is_empty() || body.is_empty() { "" } else { "\n" };

        let (first, last) = match kernel.role {
            Role::Compute => ("api/compute/compute_kernel_api.h", "ttk/compute.hpp"),
            _ => ("api/dataflow/dataflow_api.h", "ttk/noc.hpp"),
        };
        self.need(Use::Header(last));
        let uses = self.uses.borrow();
        let headers = uses.iter().filter_map(|used| if let Use::Header(path) = used { Some(*path) } else { None });
        let headers = [first].into_iter().chain(headers.filter(|path| *path != first));
        let includes: String = headers.map(|path| format!("#include \"{path}\"\n")).collect();
        let role = kernel.role;
        let program = &self.program.name;
        let title =
            comment(&format!("The {role} kernel `{}` of `{program}`, from {}.", kernel.name, self.place(kernel.loc)));
        let functions = self.vector_functions();
        let text = format!(
            "// {GENERATED}\n// {title}\n\n{includes}\n{functions}void kernel_main() {{\n{}{gap}{body}}}\n",
            self.out
        );
        Source { name, text, signature }
    }

    fn need(&self, used: Use) {
        self.uses.borrow_mut().insert(used);
    }

    fn is_used(&self, used: Use) -> bool {
        self.uses.borrow().contains(&used)
    }

    fn here(&self, axis: Axis) -> &str {
        self.need(if axis == Axis::X { Use::CoreX } else { Use::CoreY });
        &self.prologue_names.core[axis as usize]
    }

    /// The file and line of `loc`.
    fn place(&self, loc: Loc) -> String {
        let location = self.kernel.location(loc);
        if tt_kernel_ir::ir::is_in_prelude(location) {
            return format!("tt_kernel::helpers:{}", location.line);
        }
        let path = Path::new(&*location.file);
        // `main.rs` and `mod.rs` say little without their folder.
        let parts = if path.ends_with("main.rs") || path.ends_with("mod.rs") { 2 } else { 1 };
        let names: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
        format!("{}:{}", names[names.len().saturating_sub(parts)..].join("/"), location.line)
    }

    /// Adds a line. The first one of each source line says where it came from.
    fn line(&mut self, code: impl AsRef<str>) {
        self.remarked(code.as_ref(), "");
    }

    fn remarked(&mut self, code: &str, remark: &str) {
        let place = self.next_loc.take().map(|loc| self.place(loc));
        let place = place.filter(|place| *place != std::mem::replace(&mut self.last_place, place.clone()));
        let remarks: Vec<_> = place.as_deref().into_iter().chain([remark]).filter(|text| !text.is_empty()).collect();
        let code = format!("{}{code}", "    ".repeat(self.depth));
        self.out += &match remarks[..] {
            [] => format!("{code}\n"),
            _ => format!("{code:0$}  // {1}\n", COMMENT_COLUMN - 2, comment(&remarks.join(": "))),
        };
    }

    /// Adds the statement `function(arguments..);`.
    fn call(&mut self, function: &str, arguments: &[String]) {
        let indent = 4 * self.depth;
        let list = arguments.join(", ");
        if indent + function.len() + list.len() + "();".len() <= WIDEST_CODE {
            return self.line(format!("{function}({list});"));
        }
        self.line(format!("{function}("));
        if indent + list.len() + "    );".len() <= WIDEST_CODE {
            return self.line(format!("    {list});"));
        }
        for (position, argument) in arguments.iter().enumerate() {
            self.line(format!("    {argument}{}", if position + 1 == arguments.len() { ");" } else { "," }));
        }
    }
}
