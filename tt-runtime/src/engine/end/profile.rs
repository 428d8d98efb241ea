//! Gathers the profile of a run that has ended. On a cluster, it is that of the chip that ends last.

use tt_kernel_ir::ir::Side;

use crate::chip::NocId;
use crate::engine::setup::Setup;
use crate::engine::state::{Task, World};
use crate::launch::{Binding, BufferId, ChipIndex, CoreId, TensorId};
use crate::profile::{
    BufferProfile, FabricProfile, KernelProfile, Profile, Recorder, RingProfile, TaskProfile, TensorTraffic,
};

pub(in crate::engine) fn profile(
    setup: &Setup<'_>,
    world: &World<'_>,
    tasks: &[Task<'_>],
    recorder: &mut Recorder,
) -> Profile {
    let placed = setup.placed;
    // `when` can leave a launch without any task.
    let last = tasks.iter().max_by_key(|task| task.timeline.end());
    let chip = last.map_or(ChipIndex::new(0), |task| task.kernel.chip);
    let cores = placed.cores_of(chip);
    let network = &world.shared.networks[chip];

    let mut history = recorder.take_history();
    if let Some(history) = &mut history {
        history.spans.retain(|span| cores.contains(&span.thread.core()));
    }
    let mut rings = Vec::with_capacity((cores.end.index() - cores.start.index()) * placed.buffers.len());
    for (core, state) in CoreId::enumerate(&world.cores).filter(|(core, _)| cores.contains(core)) {
        for (buffer, state) in BufferId::enumerate(&state.buffers) {
            let (Some(push), Some(pop)) = (state.ring.last(Side::Back), state.ring.last(Side::Front)) else { continue };
            let id = recorder.ring(core, buffer);
            let [starved, full] = recorder.waits(id);
            rings.push(RingProfile { id, buffer, producer: push.thread, consumer: pop.thread, starved, full });
        }
    }
    let shown_tasks = tasks.iter().filter(|task| task.kernel.chip == chip).map(|task| TaskProfile {
        thread: task.thread,
        core: task.core,
        kernel: task.kernel_id,
        end: task.timeline.end(),
        busy: task.timeline.busy,
        pure_math: task.timeline.pure_math,
    });
    let kernels = placed.kernels.iter().map(|kernel| KernelProfile {
        name: kernel.function().name.clone(),
        role: kernel.kernel().role,
        cores: kernel.instances.len() as u64,
    });
    let buffers = placed.buffers.iter().map(|buffer| BufferProfile { name: buffer.name.clone(), depth: buffer.depth });
    let fabric = placed.chips.as_ref().zip(world.shared.fabric.as_ref()).map(|(chips, fabric)| FabricProfile {
        topology: chips.tables.topology().to_string(),
        chip: chips.each[chip].id,
        busiest: fabric.routers.busiest(),
    });
    let is_on_chip = |tensor| {
        placed.kernels.iter().any(|kernel| kernel.chip == chip && kernel.bindings.contains(&Binding::Tensor(tensor)))
    };
    let tensors = TensorId::enumerate(&placed.tensors).filter(|(id, _)| is_on_chip(*id)).map(|(id, tensor)| {
        let layout = tensor.raw.layout();
        TensorTraffic {
            name: tensor.name.clone(),
            shape: layout.shape.clone(),
            format: layout.format,
            placement: layout.placement,
            bytes_read: world.shared.moved[id].read,
            bytes_written: world.shared.moved[id].written,
        }
    });
    let mut lines = recorder.lines(placed);
    lines.retain(|line| placed.kernels[line.kernel].chip == chip);
    Profile {
        name: placed.name.clone(),
        chip: placed.device.chip().clone(),
        cores: placed.cores[cores.start.index()..cores.end.index()].to_vec(),
        first_core: cores.start,
        fabric,
        cycles: last.map_or(0, |task| task.timeline.end()),
        kernels: kernels.collect(),
        buffers: buffers.collect(),
        tensors: tensors.collect(),
        semaphores: placed.semaphores.clone(),
        tasks: shown_tasks.collect(),
        rings,
        links: NocId::ALL.map(|noc| network.link_usage(noc).collect()),
        banks: network.bank_usage().collect(),
        lines,
        history,
    }
}
