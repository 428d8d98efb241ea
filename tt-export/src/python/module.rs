//! The module whose one function launches the program through `ttnn.generic_op`.

use tt_kernel_ir::ir::{Access, Role};
use tt_kernel_ir::{Arch, Diagnostic};
use tt_runtime::{Placement, Result};

use super::dynamic::ChoiceName;
use super::inputs::{self, PythonParameter};
use super::mesh::place;
use super::spelling::{boolean, buffer_ranges, cores, dtype, is_reserved, joined, spec, tile_rows};
use crate::GENERATED;
use crate::assumptions::Assumptions;
use crate::cpp::Source;
use crate::names::{Namespace, comment, plain};
use crate::program::{BufferId, Memory, MetalKernel, MetalProgram, refuse};

/// The imports and private functions of every module.
pub(crate) const PREAMBLE: &str = include_str!("preamble.py");
/// The run-time arguments, common and per core together, that Metalium holds for one kernel.
const RUNTIME_WORDS: usize = 341;

pub(crate) struct Module {
    /// The name of its file, without `.py`. The suffix keeps it from hiding one of Python's own modules.
    pub name: String,
    pub function: String,
    /// The name of each of the program's parameters.
    pub parameters: Vec<String>,
    /// For each tensor, the name of its first parameter.
    pub tensors: Vec<String>,
    /// The parameters of the function that are lists, with the names of their elements.
    pub lists: Vec<(String, Vec<String>)>,
    /// For a dynamic export, what its caller chooses.
    pub choices: Vec<ChoiceName>,
    pub text: String,
}

/// Writes the parts that the modules of fixed and of dynamic exports share.
pub(super) struct Writer<'a> {
    pub program: &'a MetalProgram,
    pub names: Namespace,
    pub parameters: Vec<String>,
    pub tensors: Vec<String>,
    /// For each buffer whose depth is dynamic, that depth.
    pub depths: Vec<Option<String>>,
    function: String,
    signature: Vec<PythonParameter>,
    pub text: String,
}

impl Module {
    pub fn new(program: &MetalProgram, sources: &[Source], assumptions: &Assumptions) -> Result<Self> {
        let mut writer = Writer::new(program);
        writer.heading(assumptions);
        writer.specs();
        writer.kernel_tables(sources)?;
        writer.function_head(&[]);
        writer.check_device();
        writer.check_tensors();
        writer.describe_program(sources);
        writer.function_tail(sources);
        Ok(writer.finish())
    }
}

/// A function that describes a program to ttnn, from its parameters on. Those are the device and each tensor.
///
/// Launches with the same text may share what it returns. So the text names all that ttnn compiles into an accessor.
pub(crate) fn description(program: &MetalProgram, sources: &[Source]) -> Result<String> {
    let mut writer = Writer::new(program);
    writer.kernel_tables(sources)?;
    let tables = std::mem::take(&mut writer.text);
    writer.line(0, format!("(device, {}):", joined(&writer.tensors)));
    writer.line(1, format!("\"\"\"`{}`\"\"\"", comment(&program.name)));
    for (tensor, name) in program.tensors.iter().zip(writer.tensors.clone()) {
        let memory = match tensor.placement {
            Placement::Dram => "DRAM".into(),
            Placement::L1 => "L1".into(),
            Placement::Sharded(_) | Placement::DramSharded(_) => {
                comment(&spec(tensor.pages, tensor.placement, &joined(&tensor.shape)))
            }
        };
        writer.line(1, format!("# {name}: pages of {} bytes in {memory}", tensor.pages.stride));
    }
    tables.lines().filter(|line| !line.is_empty()).for_each(|line| writer.line(1, line));
    writer.describe_to_keep(sources);
    Ok(writer.text)
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a MetalProgram) -> Self {
        let mut names = Namespace::new(is_reserved);
        let parameters: Vec<_> = program.parameters.iter().map(|parameter| names.claim(&parameter.name)).collect();
        let mut tensors = vec![String::new(); program.tensors.len()];
        for (parameter, name) in program.parameters.iter().zip(&parameters).rev() {
            tensors[parameter.tensor].clone_from(name);
        }
        let function = Namespace::new(is_reserved).claim(&program.name);
        let signature = inputs::group(program, &parameters, &mut names);
        let depths = vec![None; program.buffers.len()];
        Self { program, names, parameters, tensors, depths, function, signature, text: String::new() }
    }

    pub fn finish(self) -> Module {
        let lists = self.lists();
        let Self { program, function, parameters, tensors, text, .. } = self;
        let name = format!("{}_op", plain(&program.name));
        Module { name, function, parameters, tensors, lists, choices: Vec::new(), text }
    }

    pub fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.text += format!("{}{}", "    ".repeat(depth), text.as_ref()).trim_end_matches(' ');
        self.text.push('\n');
    }

    fn heading(&mut self, assumptions: &Assumptions) {
        let MetalProgram { name, board, .. } = self.program;
        self.line(0, format!("# {GENERATED}"));
        self.line(0, format!("\"\"\"Runs the tt-kernel program `{}` on ttnn tensors.\n", comment(name)));
        self.verdict(assumptions, board.name());
        self.text += &format!("\"\"\"\n\n{PREAMBLE}\n\n");
    }

    /// How it was checked, on a board or a system of chips.
    pub fn verdict(&mut self, assumptions: &Assumptions, system: &str) {
        let scope = "for the cores, arguments and tensors below";
        match &assumptions.undecided {
            None => self.line(0, format!("It was verified to be safe on {system}, {scope}.")),
            Some(reason) => self.undecided_note(reason),
        }
        self.text += &assumptions.note();
    }

    pub fn undecided_note(&mut self, reason: &Diagnostic) {
        let board = self.program.board.name();
        self.line(
            0,
            format!("Note: verification on {board} found no mistake, but could not decide that there is none:"),
        );
        self.line(0, comment(&reason.message));
        if let Some(label) = reason.labels.first() {
            self.line(0, comment(&format!("at {}", label.location)));
        }
    }

    pub fn specs(&mut self) {
        let program = self.program;
        self.line(0, "# What each tensor must be.");
        self.line(0, "TENSORS = {");
        for (parameter, name) in program.parameters.iter().zip(self.parameters.clone()) {
            let tensor = &program.tensors[parameter.tensor];
            self.line(1, format!("\"{name}\": {},", spec(tensor.pages, tensor.placement, &joined(&tensor.shape))));
        }
        self.line(0, "}");
    }

    pub fn kernel_tables(&mut self, sources: &[Source]) -> Result<()> {
        let files = sources.iter().map(|source| format!("\"{}.cpp\"", source.name));
        self.line(0, format!("_SOURCES = _read_kernels({})", joined(files)));
        self.core_tables(sources)
    }

    /// The cores, and what each kernel is given on each of them.
    pub fn core_tables(&mut self, sources: &[Source]) -> Result<()> {
        let program = self.program;
        self.line(0, format!("_CORES = {}", cores(&program.cores)));
        for (kernel, Source { name, signature, .. }) in program.kernels.iter().zip(sources) {
            let (columns, rows) = if signature.coordinates { program.extent() } else { (0, 0) };
            let count = signature.runtime_words() + (columns + rows) as usize;
            if count > RUNTIME_WORDS {
                let message =
                    format!("`{}` needs {count} run-time arguments, and Metalium has {RUNTIME_WORDS}", kernel.name);
                refuse(message, kernel.location(kernel.loc), "put what differs from core to core in a tensor")?;
            }
            if signature.per_core.is_empty() {
                continue;
            }
            self.line(0, format!("\n# For each core: {}.", joined(signature.per_core.iter().map(|(name, _)| name))));
            self.line(0, format!("_ARGS_OF_{} = {{", name.to_uppercase()));
            let entries = kernel.cores.iter().enumerate().map(|(position, core)| {
                format!("{core}: [{}],", joined(signature.per_core.iter().flat_map(|(_, words)| &words[position])))
            });
            let entries: Vec<_> = entries.collect();
            let widest = entries.iter().map(String::len).max().unwrap_or(0);
            for row in entries.chunks((116 / (widest + 1)).clamp(1, 4)) {
                self.line(1, row.join(" "));
            }
            self.line(0, "}");
        }
        Ok(())
    }

    /// The names of the tensors that the kernels may access in one of these ways.
    fn accessed(&self, ways: &[Access]) -> Vec<String> {
        let named = self.program.tensors.iter().zip(&self.tensors);
        named.filter(|(tensor, _)| ways.contains(&tensor.access)).map(|(_, name)| name.clone()).collect()
    }

    /// The names of the parameters through which the kernels may access a tensor in one of these ways.
    fn parameters_with(&self, ways: &[Access]) -> Vec<String> {
        let named = self.program.parameters.iter().zip(&self.parameters);
        named.filter(|(parameter, _)| ways.contains(&parameter.access)).map(|(_, name)| name.clone()).collect()
    }

    fn lists(&self) -> Vec<(String, Vec<String>)> {
        self.signature
            .iter()
            .filter_map(|parameter| Some((parameter.name.clone(), parameter.elements.clone()?)))
            .collect()
    }

    /// `names`, with each run that is a whole list in brackets.
    fn with_lists(&self, mut names: Vec<String>) -> Vec<String> {
        for (_, elements) in self.lists() {
            if let Some(start) = names.windows(elements.len()).position(|run| run == elements) {
                names.splice(start..start + elements.len(), [format!("[{}]", joined(&elements))]);
            }
        }
        names
    }

    /// The name of each tensor, the outputs last.
    pub fn all_tensors(&self) -> Vec<String> {
        [self.accessed(&[Access::Input, Access::InOut]), self.accessed(&[Access::Output])].concat()
    }

    fn written_tensors(&self) -> Vec<String> {
        self.accessed(&[Access::InOut, Access::Output])
    }

    pub fn check_tensors(&mut self) {
        for name in self.all_tensors() {
            self.line(1, format!("{name} = _checked(\"{name}\", {name}, TENSORS[\"{name}\"], device)"));
        }
        self.check_aliases();
    }

    /// Holds the function to which tensors were one when the launch was verified.
    pub fn check_aliases(&mut self) {
        for (parameter, name) in self.program.parameters.iter().zip(self.parameters.clone()) {
            let first = &self.tensors[parameter.tensor];
            if *first != name {
                self.line(1, format!("_check_same(\"{first}\", {first}, \"{name}\", {name})"));
            }
        }
        let all = self.all_tensors();
        let written = self.written_tensors();
        if !written.is_empty() && all.len() > 1 {
            let names = joined(written.iter().map(|name| format!("\"{name}\"")));
            let tensors = joined(all.iter().map(|name| format!("{name}={name}")));
            self.line(1, format!("_check_apart([{names}], {tensors})"));
        }
    }

    /// The function up to where it knows its device.
    pub fn function_head(&mut self, keywords: &[String]) {
        let given = self.parameters_with(&[Access::Input, Access::InOut]);
        let outputs = self.parameters_with(&[Access::Output]);
        let (optional, required): (Vec<_>, Vec<_>) = self.signature.iter().partition(|parameter| parameter.is_output);
        let optional =
            optional.iter().map(|parameter| parameter.name.as_str()).chain(given.is_empty().then_some("device"));
        let required = required.iter().map(|parameter| parameter.name.clone());
        let keywords = keywords.first().map(|_| "*".into()).into_iter().chain(keywords.iter().cloned());
        let parameters = required.chain(optional.map(|name| format!("{name}=None"))).chain(keywords);
        self.line(0, format!("\n\ndef {}({}):", self.function, joined(parameters)));
        self.line(
            1,
            "\"\"\"Launches the program and returns what it writes. An output that is not given is allocated.\"\"\"",
        );
        for (list, elements) in self.lists() {
            self.line(1, format!("[{}] = _listed(\"{list}\", {list}, {})", joined(&elements), elements.len()));
        }
        let device = given
            .first()
            .map_or(format!("_device_of([{}], device)", joined(&outputs)), |first| format!("{first}.device()"));
        self.line(1, format!("device = {device}"));
    }

    pub fn check_device(&mut self) {
        let program = self.program;
        let arch = match program.board.arch() {
            Arch::Wormhole => "WORMHOLE_B0",
            Arch::Blackhole => "BLACKHOLE",
        };
        let (columns, rows) = program.extent();
        let banks = program.banks.map(|banks| format!(", banks={banks}")).unwrap_or_default();
        self.line(1, format!("_check_device(device, \"{arch}\", columns={columns}, rows={rows}{banks})"));
    }

    /// The lines that end with `program`, the description for ttnn.
    pub fn describe_program(&mut self, sources: &[Source]) {
        let program = self.program;
        if sources.iter().any(|source| source.signature.coordinates) {
            let (columns, rows) = program.extent();
            self.line(1, format!("coordinates = _coordinates(device, columns={columns}, rows={rows})"));
        }
        self.resources();
        self.line(1, "kernels = [");
        for (kernel, source) in program.kernels.iter().zip(sources) {
            self.kernel(kernel, source);
        }
        self.line(1, "]");
        self.line(1, "program = ttnn.ProgramDescriptor(kernels=kernels, semaphores=semaphores, cbs=buffers)");
    }

    /// The `_Loads` of the program, if any of its kernels reports one.
    pub fn loads(&self, sources: &[Source]) -> Option<String> {
        let kernels = self.program.kernels.iter().zip(sources).enumerate();
        let reporting = kernels.filter(|(_, (_, source))| source.signature.reports_loads);
        let entries = joined(reporting.map(|(place, (kernel, _))| format!("({place}, \"{}\")", comment(&kernel.name))));
        let (columns, rows) = self.program.extent();
        (!entries.is_empty()).then(|| format!("_Loads([{entries}], columns={columns}, rows={rows})"))
    }

    /// The body of a function that returns the program, its kernels, the coordinates, whether it points to shards, and
    /// its `_Loads`.
    pub fn describe_to_keep(&mut self, sources: &[Source]) {
        self.check_device();
        self.describe_program(sources);
        let coordinates = if sources.iter().any(|source| source.signature.coordinates) { "coordinates" } else { "[]" };
        let loads = self.loads(sources).unwrap_or_else(|| "None".into());
        let has_shards = boolean(self.program.has_shards());
        self.line(1, format!("return program, list(program.kernels), {coordinates}, {has_shards}, {loads}"));
    }

    pub fn function_tail(&mut self, sources: &[Source]) {
        let all = joined(self.all_tensors());
        let all =
            if self.program.tensors.len() < 2 { format!("_at_least_two([{all}], device)") } else { format!("[{all}]") };
        let launch = format!("ttnn.generic_op({all}, program)");
        match self.loads(sources) {
            Some(loads) => {
                self.line(1, format!("_loads = {loads}"));
                self.line(1, format!("_reporting(lambda: {launch}, device, {{None: (program, _loads)}})"));
            }
            None => self.line(1, launch),
        }
        self.return_written();
    }

    pub fn return_written(&mut self) {
        let written = self.written_tensors();
        if !written.is_empty() {
            self.line(1, format!("return {}", joined(self.with_lists(written))));
        }
    }

    fn resources(&mut self) {
        let program = self.program;
        self.line(1, "buffers = [");
        for (index, ranges) in buffer_ranges(program) {
            if matches!(program.buffers[index].memory, Memory::Alias(_) | Memory::Within(_)) {
                continue;
            }
            let sharers: Vec<_> = self.buffers_in(Memory::Within(index)).collect();
            if sharers.is_empty() {
                self.buffer(2, index, &ranges);
                continue;
            }
            self.line(2, "_shared(");
            for buffer in [index].into_iter().chain(sharers) {
                self.buffer(3, buffer, &ranges);
            }
            self.line(2, "),");
        }
        self.line(1, "]");
        let names = comment(&joined(&program.semaphores));
        let remark = if names.is_empty() { names } else { format!("  # {names}") };
        self.line(1, format!("semaphores = _semaphores(_CORES, {}){remark}", program.semaphore_count()));
    }

    fn buffers_in(&self, memory: Memory) -> impl Iterator<Item = BufferId> {
        BufferId::all(&self.program.buffers).filter(move |&buffer| self.program.buffers[buffer].memory == memory)
    }

    fn buffer(&mut self, depth: usize, index: BufferId, ranges: &str) {
        let buffer = &self.program.buffers[index];
        let indices = joined([index].into_iter().chain(self.buffers_in(Memory::Alias(index))));
        let format = dtype(buffer.pages.format);
        // Metalium's pages must divide the memory. Where these do not fill it, the kernels lay them out.
        let (size, pages) = if buffer.needs_layout() { (buffer.bytes, 1) } else { (buffer.pages.stride, buffer.depth) };
        let pages = self.depths[index].clone().unwrap_or_else(|| pages.to_string());
        let mut sizes = format!("page_size={size}, pages={pages}{}", tile_rows(buffer.pages.shape));
        if let Memory::Shard(tensor) = buffer.memory {
            sizes += &format!(", shard_of={}", self.tensors[tensor]);
        }
        self.line(depth, format!("_buffer({ranges}, [{indices}], {format}, {sizes}),  # {}", comment(&buffer.name)));
    }

    fn kernel(&mut self, kernel: &MetalKernel, Source { name, signature, .. }: &Source) {
        let program = self.program;
        self.line(2, "_kernel(");
        self.line(3, format!("_SOURCES[\"{name}.cpp\"],"));
        self.line(
            3,
            if kernel.cores.len() == program.cores.len() { "_CORES".into() } else { cores(&kernel.cores) } + ",",
        );
        if kernel.role == Role::Compute {
            let wide = boolean(kernel.dst.wide);
            let full_sync = boolean(kernel.dst.full_sync);
            let fidelity = program.fidelity;
            let precise = boolean(program.bfp8_precise);
            let direct = joined(&kernel.direct);
            let dst = format!("fp32_dest={wide}, full_sync={full_sync}");
            self.line(
                3,
                format!("_compute(\"{fidelity:?}\", {dst}, bfp8_precise={precise}, unpack_to_dest=[{direct}]),"),
            );
        } else {
            let processor = u8::from(kernel.role == Role::Reader);
            let dynamic = boolean(program.shares_nocs);
            let noc = if kernel.nocs.len() == 1 { kernel.nocs[0] } else { 1 - processor };
            self.line(3, format!("_movement(\"RISCV_{processor}\", \"NOC_{noc}\", dynamic_noc={dynamic}),"));
        }
        if !signature.constants.is_empty() {
            self.line(3, "constants=[");
            for (name, words) in signature.constants.iter().filter(|(_, words)| !words.is_empty()) {
                self.line(4, format!("{},  # {name}", joined(words)));
            }
            self.line(3, "],");
        }
        if !signature.tensors.is_empty() {
            self.line(
                3,
                format!("tensors=[{}],", joined(signature.tensors.iter().map(|&tensor| &self.tensors[tensor]))),
            );
        }
        if signature.coordinates {
            self.line(3, "coordinates=coordinates,");
        }
        let dynamic = signature.dynamic.len() + signature.page_sizes;
        if dynamic > 0 {
            self.line(3, format!("dynamic={dynamic},"));
        }
        if signature.page_sizes > 0 {
            let positions =
                (0..signature.tensors.len()).filter(|at| program.tensors[signature.tensors[*at]].has_any_width);
            self.line(3, format!("any_width=[{}],", joined(positions)));
        }
        if !signature.global_semaphores.is_empty() {
            let addresses = signature.global_semaphores.iter().map(|position| format!("_shared_addresses[{position}]"));
            self.line(3, format!("global_semaphores=[{}],", joined(addresses)));
        }
        if signature.reports_loads {
            self.line(3, "reports_loads=True,");
        }
        if signature.link_words.is_some() {
            let chip = program.chip();
            let neighbours = joined(chip.neighbours.iter().map(|(_, neighbour)| place(*neighbour)));
            let rest = format!("planes={}, semaphore={}", chip.planes, program.link_semaphore(kernel));
            self.line(3, format!("links=_links(device, {}, [{neighbours}], {rest}),", place(chip.coord)));
        }
        if !signature.per_core.is_empty() {
            self.line(3, format!("per_core=_ARGS_OF_{},", name.to_uppercase()));
        }
        self.line(2, "),");
    }
}
