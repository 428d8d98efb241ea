//! What a kernel takes from its host, and the attributes that tell the host so.

use tt_kernel_ir::ir::{Expr, VarId, walk};
use tt_kernel_ir::scalar::{BinOp, Ty};
use tt_kernel_ir::{DataFormat, PageShape};

use super::builder::{SsaValue, Type, WORD};
use super::control::Storage;
use super::text::quoted;
use super::{Printer, list};

use crate::program::{Argument, Buffer, BufferId, Resource, TensorId, element_bytes, words};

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
    accessors: Vec<(TensorId, SsaValue)>,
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
    let elements = depth * pages.stride / element_bytes(pages.format);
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
        for used in kernel.arguments.iter().filter(|argument| used.contains(&argument.var)) {
            self.argument(used);
        }
    }

    fn argument(&mut self, argument: &Argument) {
        let var = argument.var;
        let declared = self.kernel.var(var);
        let is_in_place = self.kernel.is_read_in_place(argument);
        if is_in_place {
            self.vars[var] = Some(Storage::Arguments { first: self.signature.run_time.len() });
        } else if declared.len.is_some() || self.writes[var] > 1 {
            self.storage(var);
        }
        let is_uniform = argument.is_uniform();
        for element in 0..argument.values[0].len() {
            let name = declared.len.map_or(declared.name.clone(), |_| format!("{}[{element}]", declared.name));
            let by_core: Vec<_> = argument.values.iter().map(|values| words(declared.ty, &[values[element]])).collect();
            let mut parts = Vec::new();
            for part in 0..by_core[0].len() {
                if is_uniform {
                    parts.push(self.constant_argument(&name, by_core[0][part]));
                    continue;
                }
                let position = self.add_run_time(&name, by_core.iter().map(|words| words[part]).collect());
                if !is_in_place {
                    parts.push(self.run_time(position));
                }
            }
            if !is_in_place {
                let value = self.decode(declared.ty, &parts);
                let index = self.word(element as u32);
                self.assign(var, Some(&index), value);
            }
        }
    }

    /// Adds and fetches an argument of one word, which is the same on all cores.
    fn constant_argument(&mut self, name: &str, word: u32) -> SsaValue {
        let Signature { compile_time, constants, .. } = &mut self.signature;
        let rest = format!(", argument_name = {}", quoted(name));
        let position = append(compile_time, "named_argument", constants.len(), &rest);
        constants.push(word);
        // The lowering pastes the unsigned argument into each use, so an `i32` would compare without its sign.
        let word = self.compile_time(position, Type::Other("ui32"));
        self.define(format!("ttkernel.bitcast {word} : ui32 to i32"), WORD)
    }

    /// Adds an argument of one word, which is `by_core` on the kernel's cores. Returns its position.
    fn add_run_time(&mut self, name: &str, by_core: Vec<u32>) -> usize {
        let Signature { run_time, per_core, .. } = &mut self.signature;
        let rest = format!(", is_uniform = false, argument_name = {}", quoted(name));
        let position = append(run_time, "named_argument", per_core.len(), &rest);
        per_core.push(by_core);
        position
    }

    /// Fetches an element of an array of `ty` that lies among the run-time arguments, from position `first`.
    pub(super) fn argument_element(&mut self, ty: Ty, first: usize, index: &SsaValue) -> SsaValue {
        let words = ty.bits().div_ceil(32);
        let index = self.cast(index, Ty::U32);
        let offset = self.with(BinOp::Mul, &index, words);
        let mut parts = Vec::new();
        for part in 0..words {
            let position = self.with(BinOp::Add, &offset, first as u32 + part);
            parts.push(self.query("get_arg_val", &[&position], WORD));
        }
        self.decode(ty, &parts)
    }

    fn decode(&mut self, ty: Ty, parts: &[SsaValue]) -> SsaValue {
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

    fn compile_time(&mut self, position: usize, result: Type<'_>) -> SsaValue {
        self.define(format!("ttkernel.get_compile_time_arg_val({position}) : () -> {result}"), result)
    }

    fn run_time(&mut self, position: usize) -> SsaValue {
        let position = self.word(position as u32);
        self.query("get_arg_val", &[&position], WORD)
    }

    /// The compile-time argument that holds the index of a buffer or the id of a semaphore.
    fn port(&mut self, kind: &str, operand: usize, name: &str, result: Type<'_>) -> SsaValue {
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

    /// The buffer that a constant operand names.
    pub(super) fn resolve(&self, operand: &Expr) -> BufferId {
        self.kernel.buffer_of(self.kernel.representative(operand))
    }

    pub(super) fn buffer(&mut self, index: BufferId) -> SsaValue {
        let buffer = &self.program.buffers[index];
        self.port("cb_port", index.index(), &format!("cb_{}", buffer.name), Type::Other(&buffer_type(buffer)))
    }

    /// A buffer as the plain number that an `emitc` call can take.
    pub(super) fn buffer_number(&mut self, index: BufferId) -> SsaValue {
        self.port("cb_port", index.index(), &format!("cb_{}_index", self.program.buffers[index].name), WORD)
    }

    /// The address of a semaphore, which is the same on all cores.
    pub(super) fn semaphore_address(&mut self, semaphore: &Expr) -> SsaValue {
        let Resource::Semaphore(id) = self.kernel.handles[self.kernel.representative(semaphore)].resource else {
            unreachable!("an operation on a semaphore names one")
        };
        let name = format!("sem_{}", self.program.semaphores[id]);
        self.hoist(format!("semaphore {id}"), &name, |this| {
            let id = this.port("local_semaphore", id.index(), &format!("{name}_id"), WORD);
            this.query("get_semaphore", &[&id], Type::Other("!ttkernel.local_semaphore"))
        })
    }

    pub(super) fn accessor(&mut self, tensor: &Expr) -> SsaValue {
        let Resource::Tensor(tensor) = self.kernel.handles[self.kernel.representative(tensor)].resource else {
            unreachable!("only a tensor is addressed by page or bank")
        };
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
        let mut previous: Option<SsaValue> = None;
        for (tensor, accessor) in std::mem::take(&mut self.signature.accessors) {
            let start = previous.map(|previous| format!("prev = {previous}")).unwrap_or_else(|| {
                format!("{}, {}", self.word(self.signature.compile_time.len() as u32), self.word(0))
            });
            let args = self.define(format!("ttkernel.TensorAccessorArgs({start})"), ACCESSOR_ARGS);
            let position = append(&mut self.signature.run_time, "buffer_address", tensor.index(), "");
            let address = self.run_time(position);
            let stride = self.word(self.program.tensors[tensor].pages.stride);
            let types = format!("({ACCESSOR_ARGS}, i32, i32) -> {ACCESSOR}");
            self.line(format!("{accessor} = ttkernel.TensorAccessor({args}, {address}, {stride}) : {types}"));
            previous = Some(args);
        }
        self.lines.extend(body);
    }
}
