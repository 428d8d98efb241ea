//! Bringing blocks of the inputs to L1.

use tt_kernel::builder::{Body, Operand, Value};
use tt_kernel::prelude::*;
use tt_runtime::DataFormat;

use super::buffer_name;
use super::count::Count::{self, Computed, Known};
use super::helpers::{clear_padding, spread_tile};
use super::place::Place;
use crate::tile::axis::Axis;
use crate::tile::definition::Phase;
use crate::tile::geometry::Geometry;
use crate::tile::plan::BATCH;

/// The loads that one kernel does.
pub(super) struct Loader<'p> {
    noc: Value<'p>,
    is_writer: bool,
    loads: Vec<Load<'p>>,
}

struct Load<'p> {
    index: usize,
    buffer: usize,
    tensor: Value<'p>,
    producer: Value<'p>,
    group: Option<Group<'p>>,
}

/// The cores that share a load. For each block the others tell the sender that they have room, and wait for its word.
struct Group<'p> {
    cores: Value<'p>,
    others: u32,
    sender: Value<'p>,
    is_sender: Count<'p>,
    is_receiver: Count<'p>,
    ready: Value<'p>,
    sent: Value<'p>,
}

impl<'p> Group<'p> {
    fn new(k: Body<'p>, noc: Value<'p>, name: &str, [width, height]: [u32; 2]) -> Self {
        let here = noc.here();
        let (across, down) = (here.field("x") / width, here.field("y") / height);
        let (left, top) = (across * width, down * height);
        // Senders lie on diagonals, so that their reads use different links.
        let sender = k.core_at(left + down % width, top + (across + height / 2) % height).named("sender");
        let is_sender = Computed(here.eq(sender).cast::<u32>().named("is_sender"));
        Self {
            cores: noc.cover(k.cores(k.range(left, left + width), k.range(top, top + height))).named("group"),
            others: width * height - 1,
            sender: noc.locate(sender),
            is_sender,
            is_receiver: is_sender.is(0),
            ready: k.param::<Semaphore>(&format!("{name}_ready")),
            sent: k.param::<Semaphore>(&format!("{name}_sent")),
        }
    }
}

impl<'p> Loader<'p> {
    /// The writer has nothing to do during the steps, so it loads what only their end needs.
    pub fn new(k: Body<'p>, geometry: &Geometry<'_>, noc: Value<'p>, is_writer: bool) -> Self {
        let analysis = geometry.analysis;
        let own = analysis.loads().filter(|(load, _)| (analysis.load_phases[*load] == Phase::After) == is_writer);
        let load = |(index, buffer): (usize, usize)| {
            let access = &analysis.definition.loads[index];
            Load {
                index,
                buffer,
                tensor: k.param_in::<Input<Any>>(&access.name, access.format),
                producer: k.param_in::<Producer<Any>>(&buffer_name(analysis, buffer), access.format),
                group: geometry.plan.loads[index].group.map(|size| Group::new(k, noc, &access.name, size)),
            }
        };
        Self { noc, is_writer, loads: own.map(load).collect() }
    }

    /// Pushes a block of each load of this phase that is due.
    pub fn load(&self, place: &Place<'p, '_>, phase: Phase) {
        let (k, geometry, noc) = (place.k, place.geometry, self.noc);
        let mut open = Vec::new();
        for load in self.loads.iter().filter(|load| geometry.analysis.load_phases[load.index] == phase) {
            let is_due = (place.round % geometry.period(load.index)).is(0).named("is_due");
            let window = load.producer.reserve((is_due * geometry.capacity(load.buffer)).value(k)).named("block");
            open.push((load, is_due, window));
        }
        if open.is_empty() {
            return;
        }
        let shared =
            || open.iter().filter_map(|(load, is_due, window)| Some((*load, load.group.as_ref()?, *is_due, *window)));
        for (_, group, is_due, _) in shared() {
            (is_due * group.is_receiver).then(k, || {
                group.sent.set(0);
                noc.increment(group.ready, group.sender, 1);
            });
        }
        let reads = |load: &Load<'p>, is_due: Count<'p>| {
            is_due * load.group.as_ref().map_or(Known(1), |group| group.is_sender) * load.has_tiles(place)
        };
        for &(load, is_due, window) in &open {
            let map = &geometry.analysis.definition.loads[load.index].map;
            let order = geometry.analysis.stages.buffers[load.buffer].order;
            reads(load, is_due).then(k, || {
                place.each_page(map, order, Known(1), |tile, page| {
                    noc.read(load.tensor.page(page), window.at(place.position(load.buffer, tile).value(k)));
                });
            });
        }
        noc.read_barrier();
        for &(load, is_due, window) in &open {
            self.prepare(place, load, window, reads(load, is_due));
        }
        for (load, group, is_due, window) in shared() {
            (is_due * group.is_sender).then(k, || {
                let [slow, fast] = geometry.analysis.stages.buffers[load.buffer].order;
                let tiles = place.along(slow).len * place.along(fast).len * load.has_tiles(place);
                group.ready.wait_eq(group.others);
                group.ready.set(0);
                tiles.then(k, || _ = noc.multicast_linked(window.slice(k.range(0u32, tiles.value(k))), group.cores));
                noc.multicast_set(group.sent, group.cores, 1);
                noc.flush();
            });
        }
        for (_, group, is_due, _) in shared() {
            (is_due * group.is_receiver).then(k, || _ = group.sent.wait_eq(1));
        }
        for (.., window) in open {
            window.push();
        }
    }

    /// Repeats a row or a column that broadcasts, and clears the padding that a product would sum.
    fn prepare(&self, place: &Place<'p, '_>, load: &Load<'p>, window: Value<'p>, has_read: Count<'p>) {
        let k = place.k;
        let access = &place.geometry.analysis.definition.loads[load.index];
        let buffer = &place.geometry.analysis.stages.buffers[load.buffer];
        let [down, across] = access.map.block.map(|axis| axis == Axis::ONE && !access.map.is_spread);
        if !down && !across && buffer.cleared.is_empty() {
            return;
        }
        place.each_tile(buffer.order, has_read, |tile| {
            let page = window.at(place.position(load.buffer, tile).value(k));
            if down || across {
                let arguments: [&dyn Operand; 4] = [&self.noc, &page, &down, &across];
                match (access.format, self.is_writer) {
                    (DataFormat::Bf16, false) => k.call(spread_tile::<Bf16, 0>, &arguments),
                    (DataFormat::Bf16, true) => k.call(spread_tile::<Bf16, 1>, &arguments),
                    (DataFormat::F32, false) => k.call(spread_tile::<F32, 0>, &arguments),
                    (DataFormat::F32, true) => k.call(spread_tile::<F32, 1>, &arguments),
                    (_, false) => k.call(spread_tile::<I32, 0>, &arguments),
                    (_, true) => k.call(spread_tile::<I32, 1>, &arguments),
                };
            }
            for &axis in &buffer.cleared {
                let [rows, columns] = access.map.block.map(|own| axis.ragged().filter(|_| own == axis).unwrap_or(32));
                let arguments: [&dyn Operand; 4] = [&self.noc, &page, &rows, &columns];
                place.is_last(axis, tile).then(k, || {
                    match (access.format, self.is_writer) {
                        (DataFormat::Bf16, false) => k.call(clear_padding::<Bf16, 0>, &arguments),
                        (DataFormat::Bf16, true) => k.call(clear_padding::<Bf16, 1>, &arguments),
                        (_, false) => k.call(clear_padding::<F32, 0>, &arguments),
                        (_, true) => k.call(clear_padding::<F32, 1>, &arguments),
                    };
                });
            }
        });
    }

    pub fn finish(&self) {
        if self.loads.iter().any(|load| load.group.is_some()) {
            self.noc.write_barrier();
            self.noc.atomic_barrier();
        }
    }
}

impl<'p> Load<'p> {
    /// 0 if its block lies past the end of the batch. It must not depend on a dimension that the load ignores.
    fn has_tiles(&self, place: &Place<'p, '_>) -> Count<'p> {
        if place.geometry.analysis.follows[self.index][BATCH] { place.has_matrix() } else { Known(1) }
    }
}
