//! The lines before a kernel's body, which fetch its arguments, and the order that the host must pass those in.
//!
//! What is the same on all cores is a compile-time argument. Addresses and NoC coordinates are common run-time
//! arguments, so one compiled kernel serves any tensors on any card. So are the values of a dynamic export. The rest are per-core run-time arguments.

use tt_kernel_ir::ir::{Axis, Expr, Op};
use tt_kernel_ir::scalar::Ty;

use super::expr::type_name;
use super::{Printer, Use};
use crate::program::tree::ops;
use crate::program::{Argument, Handle, HandleId, LINK_WORDS, Resource, TensorId, words};

/// The functions that fetch each kind of argument.
const COMPILE_TIME: &str = "get_compile_time_arg_val";
const PER_CORE: &str = "get_arg_val<uint32_t>";
const COMMON: &str = "get_common_arg_val<uint32_t>";

/// What the host passes to a kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Signature {
    /// The first compile-time arguments: the name and words of each.
    pub constants: Vec<(String, Vec<u32>)>,
    /// The tensors whose accessor arguments come next, and whose addresses are the first common arguments.
    pub tensors: Vec<TensorId>,
    /// Whether the NoC coordinates of the columns and then of the rows follow those addresses.
    pub coordinates: bool,
    /// The dynamic values that come next: the name and type of each, and how the host works it out.
    pub dynamic: Vec<(String, Ty, Expr)>,
    /// How many page sizes come next: one for each tensor whose width is dynamic.
    pub page_sizes: usize,
    /// The global semaphores whose addresses come next, each by its place among the program's.
    pub global_semaphores: Vec<usize>,
    /// Whether the last common argument is where to report a `load_in` outside its range.
    pub reports_loads: bool,
    /// How many arguments of connections follow each core's own, if the kernel uses the fabric.
    pub link_words: Option<usize>,
    /// The run-time arguments: the name of each, and its words on each core.
    pub per_core: Vec<(String, Vec<Vec<u32>>)>,
}

impl Signature {
    /// The run-time arguments of one core, without the coordinates.
    pub fn runtime_words(&self) -> usize {
        self.tensors.len()
            + self.dynamic.len()
            + self.page_sizes
            + self.global_semaphores.len()
            + usize::from(self.reports_loads)
            + self.link_words.unwrap_or(0)
            + self.per_core.iter().map(|(_, words)| words[0].len()).sum::<usize>()
    }
}

/// One value of type `ty`, from the words that `fetch` yields.
fn decode(ty: Ty, fetch: &mut dyn FnMut() -> String) -> String {
    match ty {
        Ty::U32 | Ty::Usize => fetch(),
        Ty::Bool => format!("{} != 0", fetch()),
        Ty::F32 => format!("ttk::from_bits({})", fetch()),
        _ if ty.bits() == 64 => format!("ttk::join<{}>({}, {})", type_name(ty), fetch(), fetch()),
        _ => format!("static_cast<{}>({})", type_name(ty), fetch()),
    }
}

impl Printer<'_> {
    pub(super) fn prologue(&mut self) -> Signature {
        let kernel = self.kernel;
        let mut signature = Signature::default();
        self.resource_numbers();
        self.lay_out_buffers();
        let used = kernel.arguments.iter().filter(|argument| self.is_used(Use::Var(argument.var)));
        let (dynamic, fixed): (Vec<_>, Vec<_>) = used.partition(|argument| argument.dynamic.is_some());
        let (uniform, per_core): (Vec<_>, Vec<_>) = fixed.into_iter().partition(|argument| argument.is_uniform());
        let mut constants = 0;
        for argument in uniform {
            let (name, mut words) = self.argument(argument, COMPILE_TIME, &mut constants);
            signature.constants.push((name, words.swap_remove(0)));
        }
        let mut position = 0;
        signature.per_core =
            per_core.into_iter().map(|argument| self.argument(argument, PER_CORE, &mut position)).collect();
        if self.is_used(Use::Fabric) {
            let chip = self.program.chip();
            let name = self.prologue_names.fabric.clone();
            self.line(format!("ttk::Fabric</*first=*/{constants}, /*links_at=*/{position}> {name};"));
            constants += chip.words().len();
            signature.constants.push((name, chip.words()));
            signature.link_words = Some(LINK_WORDS * chip.links());
        }
        signature.coordinates = self.is_used(Use::Grid);
        let (columns, rows) = if signature.coordinates { self.program.extent() } else { (0, 0) };
        let mut common = self.accessed_tensors().len() + (columns + rows) as usize;
        for argument in dynamic {
            let (name, _) = self.argument(argument, COMMON, &mut common);
            signature.dynamic.extend(argument.dynamic.clone().map(|value| (name, kernel.var(argument.var).ty, value)));
        }
        for (axis, used, letter) in [(Axis::X, Use::CoreX, 'x'), (Axis::Y, Use::CoreY, 'y')] {
            if self.is_used(used) {
                self.line(format!("const uint32_t {} = get_absolute_logical_{letter}();", self.here(axis)));
            }
        }
        self.tensor_accessors(constants, common, &mut signature);
        self.global_semaphores(common + signature.page_sizes, &mut signature);
        if self.is_used(Use::LoadReport) {
            let at = common + signature.page_sizes + signature.global_semaphores.len();
            self.line(format!("const ttk::LoadReport {}({COMMON}({at}));", self.prologue_names.load_report));
            signature.reports_loads = true;
        }
        if signature.coordinates {
            let first = signature.tensors.len();
            let columns = columns as usize;
            let grid = &self.prologue_names.grid;
            self.line(format!("constexpr ttk::Grid {grid}(/*columns_at=*/{first}, /*rows_at=*/{});", first + columns));
        }
        if self.is_used(Use::ReadChannel) {
            let name = self.names.claim("read_channel");
            self.line(format!("const ttk::RestoresReadChannel {name};"));
        }
        signature
    }

    fn resource_numbers(&mut self) {
        for (id, handle) in HandleId::enumerate(&self.kernel.handles) {
            let number = match handle.resource {
                Resource::Buffer(buffer) => buffer.index(),
                Resource::Semaphore(semaphore) if self.program.global_position(semaphore).is_some() => continue,
                Resource::Semaphore(semaphore) => semaphore.index(),
                Resource::Tensor(tensor) => tensor.index(),
            };
            if self.is_used(Use::Number(id)) {
                self.line(format!("constexpr uint32_t {} = {number};", self.numbers[id]));
            }
        }
        if self.is_used(Use::Staging) {
            self.line(format!("constexpr uint32_t {} = {};", self.prologue_names.staging, self.program.staging()));
        }
        if self.is_used(Use::NoResource) {
            self.line(format!("constexpr uint32_t {} = UINT32_MAX;", self.prologue_names.no_resource));
        }
    }

    /// Declares the semaphores that packets increment. Their addresses are the common arguments from `first` on.
    fn global_semaphores(&mut self, first: usize, signature: &mut Signature) {
        for (id, handle) in HandleId::enumerate(&self.kernel.handles) {
            if let Resource::Semaphore(semaphore) = handle.resource
                && let Some(position) = self.program.global_position(semaphore)
                && self.is_used(Use::Number(id))
            {
                let address = format!("{COMMON}({})", first + signature.global_semaphores.len());
                self.line(format!("const uint32_t {} = ttk::semaphore_at({address});", self.numbers[id]));
                signature.global_semaphores.push(position);
            }
        }
    }

    /// Gives their pages to the buffers that do not fill their memory, and notes where those that move start.
    fn lay_out_buffers(&mut self) {
        let kernel = self.kernel;
        let moved = ops(&kernel.body).into_iter().flat_map(|op| match op {
            Op::Move { buffer, .. } => kernel.candidates(buffer),
            _ => Vec::new(),
        });
        let moved: Vec<_> = moved.collect();
        for (id, handle) in HandleId::enumerate(&kernel.handles) {
            let Resource::Buffer(buffer) = handle.resource else { continue };
            let buffer = &self.program.buffers[buffer];
            if self.is_used(Use::Number(id)) && (buffer.needs_layout() || moved.contains(&id)) {
                self.need(Use::Header("ttk/layout.hpp"));
                let sizes = format!("/*page_size=*/{}, /*pages=*/{}", buffer.pages.stride, buffer.depth);
                self.line(format!("ttk::lay_out({}, {sizes});", self.numbers[id]));
            }
        }
    }

    /// Declares a function that fetches an element of an array whose words start at `first`.
    fn element_reader(&mut self, name: &str, ty: Ty, first: usize) {
        let index = if ty.bits() == 64 { "2 * i" } else { "i" };
        let mut position = first;
        let element = decode(ty, &mut || {
            position += 1;
            format!("get_arg_val<uint32_t>({} + {index})", position - 1)
        });
        self.line(format!("const auto {name} = [](uint32_t i) {{ return {element}; }};"));
    }

    /// Declares an argument whose words start at `position`. Returns its name, and its words on each core.
    fn argument(&mut self, argument: &Argument, getter: &str, position: &mut usize) -> (String, Vec<Vec<u32>>) {
        let uniform = getter == COMPILE_TIME;
        let var = self.kernel.var(argument.var);
        let name = self.vars[argument.var].clone();
        let by_core: Vec<_> = argument.values.iter().map(|values| words(var.ty, values)).collect();
        if self.in_place.contains(&argument.var) {
            self.element_reader(&name, var.ty, *position);
            *position += by_core[0].len();
            return (name, by_core);
        }
        let mut fetch = || {
            *position += 1;
            format!("{getter}({})", *position - 1)
        };
        let qualifier = match self.writes[argument.var] {
            // Otherwise the table is also copied to the stack.
            1 if uniform && var.len.is_some() => "static constexpr ",
            1 if uniform => "constexpr ",
            1 => "const ",
            _ => "",
        };
        let start = format!("{qualifier}{} {name}", type_name(var.ty));
        if let Some(len) = var.len {
            self.line(format!("{start}[{}] = {{", len.max(1)));
            for _ in 0..len {
                self.line(format!("    {},", decode(var.ty, &mut fetch)));
            }
            self.line("};");
        } else {
            self.line(format!("{start} = {};", decode(var.ty, &mut fetch)));
        }
        (name, by_core)
    }

    fn accessed_tensors(&self) -> Vec<(HandleId, TensorId)> {
        let tensor_of = |(handle, named): (HandleId, &Handle)| match named.resource {
            Resource::Tensor(tensor) if self.is_used(Use::Accessor(handle)) => Some((handle, tensor)),
            _ => None,
        };
        HandleId::enumerate(&self.kernel.handles).filter_map(tensor_of).collect()
    }

    /// Declares the accessors. Their compile-time arguments start at `first`, and any page sizes at `first_common`.
    fn tensor_accessors(&mut self, first: usize, first_common: usize, signature: &mut Signature) {
        let mut offset = first.to_string();
        for (handle, tensor) in self.accessed_tensors() {
            let name = self.accessors[handle].clone();
            let args = self.names.claim(&format!("{name}_args"));
            self.line(format!("constexpr auto {args} = TensorAccessorArgs<{offset}>();"));
            let mut place = format!("{COMMON}({})", signature.tensors.len());
            if self.program.tensors[tensor].has_any_width {
                place += &format!(", {COMMON}({})", first_common + signature.page_sizes);
                signature.page_sizes += 1;
            }
            self.line(format!("const auto {name} = TensorAccessor({args}, {place});"));
            offset = format!("{args}.next_compile_time_args_offset()");
            signature.tensors.push(tensor);
        }
    }
}
