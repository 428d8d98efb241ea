//! Gathers the profile of a run that has ended.

use super::task::Task;
use super::world::World;
use crate::chip::NocId;
use crate::profile::{BufferProfile, KernelProfile, Profile, RingProfile, TaskProfile};

pub(super) fn collect(world: &mut World<'_>, tasks: &[Task<'_>]) -> Profile {
    let placed = world.placed;
    let task_profile = |task: &Task<'_>| TaskProfile {
        thread: task.thread,
        core: task.core,
        kernel: placed.kernels.iter().take_while(|kernel| !std::ptr::eq(*kernel, task.kernel)).count(),
        end: task.timeline.end(),
        busy: task.timeline.busy,
    };
    let rings = world.rings.iter().enumerate().filter_map(|(index, ring)| {
        let (producer, consumer) = (ring.back.last?.0, ring.front.last?.0);
        let [starved, full] = world.recorder.waits(index);
        Some(RingProfile { index, buffer: index % placed.buffers.len(), producer, consumer, starved, full })
    });
    let rings = rings.collect();
    let kernels = placed.kernels.iter().map(|kernel| KernelProfile {
        name: kernel.function().name.clone(),
        role: kernel.kernel().role,
        cores: kernel.instances.len() as u64,
    });
    let buffers = placed.buffers.iter().map(|buffer| BufferProfile { name: buffer.name.clone(), depth: buffer.depth });
    Profile {
        name: placed.name.clone(),
        chip: placed.device.chip().clone(),
        cores: placed.cores.clone(),
        cycles: tasks.iter().map(|task| task.timeline.end()).max().unwrap_or(0),
        kernels: kernels.collect(),
        buffers: buffers.collect(),
        semaphores: placed.semaphores.clone(),
        tasks: tasks.iter().map(task_profile).collect(),
        rings,
        links: NocId::ALL.map(|noc| world.network.link_usage(noc).collect()),
        banks: world.network.bank_usage().collect(),
        lines: world.recorder.lines(placed),
        history: world.recorder.take_history(),
    }
}
