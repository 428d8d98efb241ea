//! What a kernel takes from its host, and the attributes that tell the host so.

use tt_kernel_ir::ir::{Expr, VarId, walk};
use tt_kernel_ir::scalar::{BinOp, Ty};
use tt_kernel_ir::{DataFormat, PageShape};

use super::builder::{Type, Value, WORD};
use super::text::quoted;
use super::{Printer, list};
use crate::cpp::words;
use crate::program::{Argument, Buffer, Handle, Resource};

const ACCESSOR: &str = "!ttkernel.TensorAccessor";
const ACCESSOR_ARGS: Type<'static> = Type::Other("!ttkernel.TensorAccessorArgs");

#[derive(Default)]
pub(super) struct Signature {
    /// The entries of `ct_args` and `rt_args`.
    compile_time: Vec<String>,
    run_time: Vec<String>,
    /// The words that named arguments refer to: those of all cores, and those of each core.
    constants: Vec<u32>,
    per_core: Vec<Vec<u32>>,
    /// The tensors that are reached through an accessor, and the value that is defined last for each.
    accessors: Vec<(usize, Value)>,
}

impl Signature {
    pub fn attributes(&self) -> Vec<String> {
        let lists = [("rt_args", &self.run_time), ("ct_args", &self.compile_time)];
        let lists = lists.iter().filter(|(_, entries)| !entries.is_empty());
        let lists: Vec<_> = lists.map(|(name, all)| format!("{name} = [\n      {}]", all.join(",\n      "))).collect();
        let mut attributes = vec![format!("ttkernel.arg_spec = #ttkernel.arg_spec<{}>", lists.join(" "))];
        if !self.constants.is_empty() {
            attributes.push(format!("tt_kernel.constants = {}", list(&self.constants)));
        }
        if !self.per_core.is_empty() {
            attributes.push(format!("tt_kernel.per_core = {}", list(self.per_core.iter().map(list))));
        }
        attributes
    }
}

/// Appends an entry to an argument list, and returns its position.
fn append(entries: &mut Vec<String>, kind: &str, operand: usize, rest: &str) -> usize {
    entries.push(format!("<arg_type = {kind}, operand_index = {operand}{rest}>"));
    entries.len() - 1
}

pub(super) fn format_name(format: DataFormat) -> &'static str {
    match format {
        DataFormat::Bfp8 => "bfp_bf8",
        DataFormat::Bfp4 => "bfp_bf4",
        DataFormat::I32 => "si32",
        _ => format.name(),
    }
}

/// A buffer of tiles counts tiles, and one of rows counts elements.
fn buffer_type(&Buffer { pages, depth, .. }: &Buffer) -> String {
    let format = format_name(pages.format);
    if pages.shape == PageShape::Tile {
        return format!("!ttkernel.cb<{depth}, !ttcore.tile<32x32, {format}>>");
    }
    let elements = depth * pages.stride / pages.format.element_bytes().unwrap_or(1);
    format!("!ttkernel.cb<{elements}, {}>", format.replace('u', "ui"))
}

impl Printer<'_> {
    /// Fetches the arguments that the body mentions.
    pub(super) fn arguments(&mut self) {
        let kernel = self.kernel;
        let mut used: Vec<VarId> = Vec::new();
        walk(&kernel.body, &mut |node| {
            node.for_each_read(&mut |var| used.push(var));
            used.extend(node.assigned());
        });
        kernel.arguments.iter().filter(|argument| used.contains(&argument.var)).for_each(|used| self.argument(used));
    }

    fn argument(&mut self, Argument { var, values }: &Argument) {
        let declared = self.kernel.var(*var);
        if declared.len.is_some() || self.writes[*var] > 1 {
            self.storage(*var);
        }
        let is_uniform = values.iter().all(|elements| *elements == values[0]);
        for element in 0..values.first().map_or(0, Vec::len) {
            let name = declared.len.map_or(declared.name.clone(), |_| format!("{}[{element}]", declared.name));
            let by_core: Vec<_> = values.iter().map(|elements| words(declared.ty, &[elements[element]])).collect();
            let fetch = |at| self.fetch(&name, by_core.iter().map(|words| words[at]).collect(), is_uniform);
            let parts: Vec<_> = (0..by_core[0].len()).map(fetch).collect();
            let (value, index) = (self.decode(declared.ty, &parts), self.word(element as u32));
            self.assign(*var, Some(&index), value);
        }
    }

    /// Adds an argument of one word, which is `by_core` on the kernel's cores.
    fn fetch(&mut self, name: &str, by_core: Vec<u32>, is_uniform: bool) -> Value {
        let (Signature { compile_time, run_time, constants, per_core, .. }, name) = (&mut self.signature, quoted(name));
        if is_uniform {
            let position =
                append(compile_time, "named_argument", constants.len(), &format!(", argument_name = {name}"));
            constants.push(by_core[0]);
            // The lowering pastes the unsigned argument into each use, so an `i32` would compare without its sign.
            let word = self.compile_time(position, Type::Other("ui32"));
            return self.define(format!("ttkernel.bitcast {word} : ui32 to i32"), WORD);
        }
        let rest = format!(", is_uniform = false, argument_name = {name}");
        let position = append(run_time, "named_argument", per_core.len(), &rest);
        per_core.push(by_core);
        self.run_time(position)
    }

    fn decode(&mut self, ty: Ty, parts: &[Value]) -> Value {
        let bits = match parts {
            [low, high] => {
                let [low, high] = [low, high].map(|part| self.cast(part, Ty::U64));
                let high = self.with(BinOp::Shl, &high, 32);
                self.binary(BinOp::Or, &high, &low)
            }
            _ => parts[0].clone(),
        };
        if ty.is_float() { self.bit_cast(&bits, ty) } else { self.cast(&bits, ty) }
    }

    fn compile_time(&mut self, position: usize, result: Type<'_>) -> Value {
        self.define(format!("ttkernel.get_compile_time_arg_val({position}) : () -> {result}"), result)
    }

    fn run_time(&mut self, position: usize) -> Value {
        let position = self.word(position as u32);
        self.query("get_arg_val", &[&position], WORD)
    }

    /// The compile-time argument that holds the index of a buffer or the id of a semaphore.
    fn port(&mut self, kind: &str, operand: usize, name: &str, result: Type<'_>) -> Value {
        self.hoist(format!("{kind} {operand} : {result}"), name, |this| {
            let entries = &mut this.signature.compile_time;
            let mut position = append(entries, kind, operand, "");
            if let Some(earlier) = entries[..position].iter().position(|entry| *entry == entries[position]) {
                entries.pop();
                position = earlier;
            }
            this.compile_time(position, result)
        })
    }

    /// The index of a resource in its list of the program.
    pub(super) fn resource(&self, handle: Handle) -> usize {
        let (Resource::Buffer(at) | Resource::Semaphore(at) | Resource::Tensor(at)) =
            self.kernel.handles[handle].resource;
        at
    }

    /// [`resource`](Self::resource), for an operand that is a constant.
    pub(super) fn resolve(&self, operand: &Expr) -> usize {
        self.resource(self.kernel.representative(operand))
    }

    pub(super) fn buffer(&mut self, index: usize) -> Value {
        let buffer = &self.program.buffers[index];
        self.port("cb_port", index, &format!("cb_{}", buffer.name), Type::Other(&buffer_type(buffer)))
    }

    /// A buffer as the plain number that an `emitc` call can take.
    pub(super) fn buffer_number(&mut self, index: usize) -> Value {
        self.port("cb_port", index, &format!("cb_{}_index", self.program.buffers[index].name), WORD)
    }

    /// The address of a semaphore, which is the same on all cores.
    pub(super) fn semaphore_address(&mut self, semaphore: &Expr) -> Value {
        let id = self.resolve(semaphore);
        let name = format!("sem_{}", self.program.semaphores[id]);
        self.hoist(format!("semaphore {id}"), &name, |this| {
            let id = this.port("local_semaphore", id, &format!("{name}_id"), WORD);
            this.query("get_semaphore", &[&id], Type::Other("!ttkernel.local_semaphore"))
        })
    }

    pub(super) fn accessor(&mut self, tensor: &Expr) -> Value {
        let tensor = self.resolve(tensor);
        if let Some((_, accessor)) = self.signature.accessors.iter().find(|(known, _)| *known == tensor) {
            return accessor.clone();
        }
        let accessor = self.named(&self.program.tensors[tensor].name, Type::Other(ACCESSOR));
        self.signature.accessors.push((tensor, accessor.clone()));
        accessor
    }

    /// Ends the prologue with the accessors. Their compile-time arguments follow all others, so they wait for the body.
    pub(super) fn define_accessors(&mut self) {
        let body = std::mem::take(&mut self.lines);
        let mut previous: Option<Value> = None;
        for (tensor, accessor) in std::mem::take(&mut self.signature.accessors) {
            let start = previous.map(|previous| format!("prev = {previous}")).unwrap_or_else(|| {
                format!("{}, {}", self.word(self.signature.compile_time.len() as u32), self.word(0))
            });
            let args = self.define(format!("ttkernel.TensorAccessorArgs({start})"), ACCESSOR_ARGS);
            let position = append(&mut self.signature.run_time, "buffer_address", tensor, "");
            let (address, stride) = (self.run_time(position), self.word(self.program.tensors[tensor].pages.stride));
            let types = format!("({ACCESSOR_ARGS}, i32, i32) -> {ACCESSOR}");
            self.line(format!("{accessor} = ttkernel.TensorAccessor({args}, {address}, {stride}) : {types}"));
            previous = Some(args);
        }
        self.lines.extend(body);
    }
}
