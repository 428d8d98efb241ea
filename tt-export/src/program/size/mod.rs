//! Whether the kernels, once compiled, fit the processors' private memory and Metalium's room for code.
//!
//! Only the C++ compiler knows for sure, so both are estimates that lean to the large side. Their figures come from
//! Metalium 0.81's `dev_mem_map.h` and from the ELF files that it builds with SFPI 6.12.

mod code;
mod costs;
mod library;
mod variables;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tt_kernel_ir::ir::{Expr, Role, walk};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Arch, Code, Diagnostic};
use tt_runtime::{Placement, Result};

use self::library::Library;
use super::{Argument, LINK_WORDS, MetalKernel, MetalProgram, Resource};

/// Metalium's kernel configuration buffer, which holds a core's five binaries and their arguments.
const CONFIGURATION_BYTES: u64 = 70_656;
/// On Wormhole, a reader runs from an instruction memory of this size.
const WORMHOLE_READER_BYTES: u64 = 16 * 1024;
/// What the configuration buffer holds for each circular buffer and each semaphore.
const DESCRIPTOR_BYTES: u64 = 16;
/// The stack that Metalium asks for, which its own functions and the saved registers take.
const CALL_BYTES: u64 = 256;
/// Metalium's own variables in a kernel's binary.
const GLOBAL_BYTES: u64 = 64;
/// What a kernel that uses the fabric keeps for each router of its chip, and for its headers and calls.
const LINK_BYTES: u64 = 76;
const FABRIC_BYTES: u64 = 256;

/// One of the binaries that a kernel becomes.
struct Binary {
    /// What the firmware's variables leave of its processor's private memory.
    private_bytes: u64,
    library: Library,
}

fn binaries(kernel: &MetalKernel, arch: Arch) -> Vec<Binary> {
    let is_wormhole = arch == Arch::Wormhole;
    let library = library::used_by(kernel);
    if kernel.role != Role::Compute {
        // The firmware has tables of the cores, so this is for a chip with none harvested.
        return vec![Binary { private_bytes: if is_wormhole { 4096 - 1888 } else { 8192 - 3376 }, library }];
    }
    let (size, buffer_tables) = if is_wormhole { (2048, 1056) } else { (4096, 2080) };
    let beside_math = library::used_beside_math(kernel);
    let [unpacker, packer] = [(); 2].map(|()| Binary { private_bytes: size - buffer_tables, library: beside_math });
    vec![unpacker, Binary { private_bytes: size - 32, library }, packer]
}

fn table_bytes(program: &MetalProgram, kernel: &MetalKernel) -> u64 {
    variables::constant_bytes(kernel) + accessor_bytes(program, kernel)
}

pub(super) fn check_variables(program: &MetalProgram) -> Result<()> {
    let arch = program.board.arch();
    for kernel in &program.kernels {
        let tables = table_bytes(program, kernel);
        for Binary { private_bytes, library } in binaries(kernel, arch) {
            check_private_memory(program, kernel, private_bytes, tables + library.data)?;
        }
    }
    Ok(())
}

pub(super) fn check_code(program: &MetalProgram) -> Result<()> {
    let arch = program.board.arch();
    let mut on_cores = BTreeMap::new();
    for kernel in &program.kernels {
        let tables = table_bytes(program, kernel);
        let mut bytes = code::bytes(program, kernel);
        for Binary { library, .. } in binaries(kernel, arch) {
            bytes += tables + library.data + library.code;
        }
        if arch == Arch::Wormhole && kernel.role == Role::Reader && bytes > WORMHOLE_READER_BYTES {
            let message = format!(
                "`{}` makes about {bytes} bytes of code, and a reader on {arch} has room for {WORMHOLE_READER_BYTES}",
                kernel.name
            );
            return Err(too_long(message, &[(kernel, bytes)]).into());
        }
        for core in &kernel.cores {
            on_cores.entry((core.y, core.x)).or_insert_with(Vec::new).push((kernel, bytes));
        }
    }
    let descriptors = DESCRIPTOR_BYTES * (program.buffers.len() + program.semaphore_count()) as u64;
    for kernels in on_cores.values() {
        let binaries = kernels.iter().map(|(kernel, bytes)| bytes + argument_bytes(program, kernel));
        let bytes = descriptors + binaries.sum::<u64>();
        if bytes > CONFIGURATION_BYTES {
            let message = format!(
                "`{}` makes about {bytes} bytes of code for one core, and Metalium has room for {CONFIGURATION_BYTES}",
                program.name
            );
            return Err(too_long(message, kernels).into());
        }
    }
    Ok(())
}

fn too_long(message: String, kernels: &[(&MetalKernel, u64)]) -> Diagnostic {
    let mut error = Diagnostic::new(Code::NotExportable, message);
    let mut kernels = kernels.to_vec();
    kernels.sort_by_key(|(_, bytes)| Reverse(*bytes));
    for (kernel, bytes) in kernels {
        error = error.label(kernel.location(kernel.loc), format!("about {bytes} bytes"));
    }
    error
        .note("a helper's code is repeated at each call")
        .note("this is an estimate; `Export::options().allow_large_code(true)` leaves the verdict to Metalium")
        .help("put steps that repeat in a loop, or split the work into several launches")
}

fn check_private_memory(program: &MetalProgram, kernel: &MetalKernel, room: u64, constants: u64) -> Result<()> {
    let arch = program.board.arch();
    let fabric = if kernel.uses_fabric() { FABRIC_BYTES + LINK_BYTES * program.chip().links() as u64 } else { 0 };
    let stack = variables::stack_bytes(kernel) + fabric;
    let bytes = stack + constants + CALL_BYTES + GLOBAL_BYTES;
    if bytes <= room {
        return Ok(());
    }
    let message = format!(
        "`{}` needs about {bytes} bytes of private memory, and a {} kernel on {arch} has {room}",
        kernel.name, kernel.role
    );
    let mut error = Diagnostic::new(Code::NotExportable, message).label(kernel.location(kernel.loc), "");
    for array in variables::largest_arrays(kernel) {
        let name = &kernel.var(array.var).name;
        error = error.label(kernel.location(array.loc), format!("`{name}` takes {} bytes", array.bytes));
    }
    let others = CALL_BYTES + GLOBAL_BYTES;
    let note = format!("variables take {stack}, constant tables {constants}, and Metalium's calls {others}");
    Err(error.note(note).help("keep a large array in a row of `Scratch`, and use `load` and `store`").into())
}

/// The accessor of a sharded tensor has a table of its cores.
fn accessor_bytes(program: &MetalProgram, kernel: &MetalKernel) -> u64 {
    let bytes = |resource| match resource {
        Resource::Tensor(tensor) => match program.tensors[tensor].placement {
            Placement::Sharded(sharding) => 32 + 2 * u64::from(sharding.core_count()),
            Placement::DramSharded(sharding) => 32 + 2 * u64::from(sharding.banks()),
            Placement::Dram | Placement::L1 => 8,
        },
        _ => 0,
    };
    kernel.handles.iter().map(|named| bytes(named.resource)).sum()
}

/// The most that a kernel's run-time arguments take: its own, its tensors' addresses and the cores' coordinates.
fn argument_bytes(program: &MetalProgram, kernel: &MetalKernel) -> u64 {
    let per_core = used_arguments(kernel).filter(|argument| !argument.is_uniform());
    let own: u64 = per_core.map(|argument| variables::bytes(kernel, argument.var).next_multiple_of(4)).sum();
    let (columns, rows) = program.extent();
    let links = if kernel.uses_fabric() { LINK_WORDS * program.chip().links() } else { 0 };
    own + 4 * (links as u64 + program.tensors.len() as u64 + u64::from(columns + rows))
}

/// The arguments that the kernel reads. The others are not passed.
fn used_arguments(kernel: &MetalKernel) -> impl Iterator<Item = &Argument> {
    let mut is_read = vec![false; kernel.vars.len()];
    walk(&kernel.body, &mut |node| node.for_each_read(&mut |var| is_read[var] = true));
    kernel.arguments.iter().filter(move |argument| is_read[argument.var])
}

/// The value of `expr`, if the C++ compiler knows it: it comes from arguments that are the same on all cores.
fn compile_time_value(kernel: &MetalKernel, expr: &Expr) -> Option<Word> {
    let is_uniform = |values: &Vec<Word>| values.iter().all(|value| *value == values[0]);
    let mut is_known = true;
    expr.for_each_var(&mut |var| is_known &= kernel.known[var].as_ref().is_some_and(is_uniform));
    expr.walk(&mut |inner| is_known &= !matches!(inner, Expr::Here(_)));
    if is_known { kernel.value_on(0, expr) } else { None }
}
