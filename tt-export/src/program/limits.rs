//! What the model allows and TT-Metalium does not.

use tt_kernel_ir::ir::{FormatRef, Inputs, Op, walk};
use tt_kernel_ir::{Arch, Code, DataFormat, Diagnostic, Location, PageShape};
use tt_runtime::__private::{Placed, PlacedTensor, RawTensor};
use tt_runtime::{Device, Launch, Placement, Result};

use super::{Memory, MetalKernel, MetalProgram, Pages};

/// The most L1 that a small allocation takes, such as a global semaphore.
const BLOCK_BYTES: u64 = 64;
/// The words in which a kernel reports a `load_in` outside its range.
const REPORT_BYTES: u64 = 16;

/// Fails with what cannot be exported, where it stands and what to do.
pub(crate) fn refuse(message: String, location: &Location, help: &str) -> Result<()> {
    Err(Diagnostic::new(Code::NotExportable, message).label(location, "").help(help).into())
}

/// Resolves a launch, unless it spans chips.
pub(crate) fn place<'a>(device: &Device, launch: &Launch<'a>) -> Result<Placed<'a>> {
    let placed = Placed::resolve(device, launch)?;
    check_one_chip(&placed)?;
    Ok(placed)
}

fn check_one_chip(placed: &Placed<'_>) -> Result<()> {
    if let Some((kernel, location)) = placed.fabric_user() {
        let message = format!("`{kernel}` uses TT-Fabric, and is launched on a single device");
        let help = "give `Export::on_cluster` a launch for each chip; a dynamic export and a package are for one chip";
        refuse(message, location, help)?;
    }
    Ok(())
}

/// For a tensor that no launch may have named yet.
pub(crate) fn check_format(what: &str, tensor: &RawTensor) -> Result<()> {
    if Pages::of(tensor).format == DataFormat::F16 {
        let message = format!("{what} holds f16, which ttnn lacks");
        return Err(Diagnostic::new(Code::NotExportable, message).help("use `Bf16` or `F32`").into());
    }
    Ok(())
}

pub(super) fn check_launch(placed: &Placed<'_>) -> Result<()> {
    let tensors = placed.tensors.iter().map(|tensor| (&tensor.name, Pages::of(tensor.raw).format, &tensor.location));
    let buffers = placed.buffers.iter().map(|buffer| (&buffer.name, buffer.format, &buffer.location));
    if let Some((name, _, location)) = tensors.chain(buffers).find(|(_, format, _)| *format == DataFormat::F16) {
        return refuse(format!("`{name}` holds f16, which ttnn lacks"), location, "use `Bf16` or `F32`");
    }
    placed.tensors.iter().try_for_each(check_shards)
}

fn check_shards(tensor: &PlacedTensor<'_>) -> Result<()> {
    let PlacedTensor { name, raw, location, .. } = tensor;
    let (Placement::Sharded(_) | Placement::DramSharded(_), PageShape::Row(shard_width)) =
        (raw.placement(), Pages::of(raw).shape)
    else {
        return Ok(());
    };
    let width = raw.shape().last().copied().unwrap_or(1);
    if width % shard_width as usize == 0 {
        return Ok(());
    }
    refuse(
        format!("ttnn cannot hold `{name}`: its rows of {width} elements do not divide into shards {shard_width} wide"),
        location,
        "choose a shard width that divides the tensor's, shard it by height, or use tiles",
    )
}

pub(super) fn check_program(program: &MetalProgram, placed: &Placed<'_>) -> Result<()> {
    let arch = program.board.arch();
    program.kernels.iter().try_for_each(check_typecasts)?;
    let Some(kernel) = program.kernels.first() else {
        let message = format!("`{}` has no kernel on any of its cores", program.name);
        return Err(Diagnostic::new(Code::NotExportable, message).help("launch it where its `when` holds").into());
    };
    let location = kernel.location(kernel.loc);

    let count = program.buffers.len();
    let most = match arch {
        Arch::Wormhole => 32,
        Arch::Blackhole => 64,
    };
    if count > most {
        let message = format!("`{}` needs {count} circular buffer indices, and {arch} has {most}", program.name);
        let help = "use fewer buffers: each `Shard` also takes an index, as do remote sets and a buffer that both \
                    `copy_direct` and another operation read";
        return refuse(message, location, help);
    }
    check_l1(program, placed)
}

pub(super) fn check_l1(program: &MetalProgram, placed: &Placed<'_>) -> Result<()> {
    let l1 = placed.device.l1_for_buffers();
    let own = placed.buffers.iter().filter(|buffer| buffer.is_on.contains(&true));
    let top = own.map(|buffer| u64::from(buffer.address - l1.start) + buffer.bytes()).fold(0, u64::max);
    let staging = program.buffers.iter().filter(|buffer| buffer.memory == Memory::Staging);
    let bytes = top + staging.map(|buffer| u64::from(buffer.depth) * u64::from(buffer.pages.stride)).sum::<u64>();
    let global = program.mesh.as_ref().map_or(0, |chip| chip.global_semaphores.len() as u64);
    let reports = program.kernels.iter().filter(|kernel| kernel.has_reported_loads()).count() as u64;
    let bytes = bytes + (global + (reports * REPORT_BYTES).div_ceil(BLOCK_BYTES)) * BLOCK_BYTES;
    let room = l1.len() as u64;
    if bytes > room {
        let added = match (global, reports) {
            (0, 0) => "the words that remote sets are sent from",
            (0, _) => "the words that report a `load_in` outside its range",
            _ => "the semaphores of packets",
        };
        let message = format!("with {added}, the buffers need {bytes} bytes of {room}");
        let kernel = &program.kernels[0];
        return refuse(message, kernel.location(kernel.loc), "make a buffer one page smaller");
    }
    Ok(())
}

fn check_typecasts(kernel: &MetalKernel) -> Result<()> {
    let mut half_cast = None;
    walk(&kernel.body, &mut |node| {
        if let Some(Op::Math { inputs: Inputs::Formats(from, to), .. }) = node.as_op()
            && [from, to].contains(&&FormatRef::Fixed(DataFormat::F16))
        {
            half_cast = Some(node.loc);
        }
    });
    let Some(loc) = half_cast else { return Ok(()) };
    refuse("this `typecast` names f16, which ttnn lacks".into(), kernel.location(loc), "use `Bf16`")
}
