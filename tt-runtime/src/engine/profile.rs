//! Gathers the profile of a run that has ended. On a cluster, it is that of the chip that ends last.

use super::state::{Task, World};
use crate::chip::NocId;
use crate::order::{CORE_THREADS, Thread};
use crate::profile::{BufferProfile, FabricProfile, KernelProfile, Profile, RingProfile, TaskProfile};

pub(super) fn collect(world: &mut World<'_>, tasks: &[Task<'_>]) -> Profile {
    let placed = world.placed;
    let chip = tasks.iter().max_by_key(|task| task.timeline.end()).map_or(0, |task| task.kernel.chip);
    let cores = placed.chips.as_ref().map_or(0..placed.cores.len() as u32, |chips| chips.each[chip as usize].1.clone());
    let is_shown = |thread: Thread| cores.contains(&(thread / CORE_THREADS));
    let mut history = world.recorder.take_history();
    history.iter_mut().for_each(|history| history.spans.retain(|span| is_shown(span.thread)));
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
        is_shown(producer).then(|| RingProfile {
            index,
            buffer: index % placed.buffers.len(),
            producer,
            consumer,
            starved,
            full,
        })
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
        cores: placed.cores[cores.start as usize..cores.end as usize].to_vec(),
        first_position: cores.start,
        fabric: placed.chips.as_ref().zip(world.fabric.as_ref()).map(|(chips, fabric)| FabricProfile {
            topology: chips.tables.topology().to_string(),
            chip: chips.each[chip as usize].0,
            busiest: fabric.routers.busiest(),
        }),
        cycles: tasks.iter().map(|task| task.timeline.end()).max().unwrap_or(0),
        kernels: kernels.collect(),
        buffers: buffers.collect(),
        semaphores: placed.semaphores.clone(),
        tasks: tasks.iter().filter(|task| is_shown(task.thread)).map(task_profile).collect(),
        rings,
        links: NocId::ALL.map(|noc| world.networks[chip as usize].link_usage(noc).collect()),
        banks: world.networks[chip as usize].bank_usage().collect(),
        lines: world
            .recorder
            .lines(placed)
            .into_iter()
            .filter(|line| placed.kernels[line.kernel].chip == chip)
            .collect(),
        history,
    }
}
