//! L1 is budgeted for each core: buffers that no core has together may share addresses.

use tt_kernel::prelude::*;
use tt_kernel::{BufferDef, Launch};
use tt_runtime::{Code, Device, Tensor};

use crate::common::*;

/// 800 KB of tiles.
const LARGE: u32 = 400;
const OTHER: Core = Core::new(1, 0);

/// Writes one page of `z` through the last page of `tiles`.
#[writer]
fn paint(noc: Noc1, z: Output<Bf16>, page: u32, mut tiles: Scratch<Bf16>) {
    let last = tiles.len() - 1;
    noc.fill(&mut tiles[last], (page + 1) as f32);
    noc.write(&tiles[last], z.page(page));
    noc.write_barrier();
}

/// Sends a page to the same place on another core.
#[reader]
fn send(noc: Noc0, to: Core, mut tiles: Scratch<Bf16>) {
    noc.fill(&mut tiles[0], 9.0);
    noc.multicast(&tiles[0], noc.cover(Cores::row(to.y, to.x..to.x + 1)));
    noc.write_barrier();
}

#[reader]
fn hold(noc: Noc0, mut tiles: Scratch<Bf16>) {
    noc.fill(&mut tiles[0], 0.0);
}

fn paint_both<'a>(z: &'a Tensor<Bf16>, left: &'a BufferDef<Bf16>, right: &'a BufferDef<Bf16>) -> Launch<'a> {
    paint { z, page: 0, tiles: left }.on(CORE).with(paint { z, page: 1, tiles: right }.on(OTHER))
}

fn assert_refused(device: &Device, launch: Launch<'_>, code: Code, words: &[&str]) {
    let error = device.run(launch).unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in {error}");
    }
}

#[test]
fn buffers_on_different_cores_do_not_add_up() {
    let device = n150();
    let z = &blank(&device, 2);
    let [left, right] = ["left", "right"].map(|name| BufferDef::tiles(name, LARGE));
    device.run(paint_both(z, &left, &right)).unwrap();
    assert_eq!(values(z), [1.0, 2.0]);
}

#[test]
fn the_error_names_the_core_that_overflows() {
    let device = n150();
    let z = &blank(&device, 2);
    let [left, right, more] = ["left", "right", "more"].map(|name| BufferDef::tiles(name, LARGE));
    let launch = paint_both(z, &left, &right).with(hold { tiles: &more }.on(OTHER));
    assert_refused(&device, launch, Code::L1Budget, &["1638400 bytes of L1 on core (1, 0)", "`right`", "`more`"]);
}

#[test]
fn a_buffer_is_missing_on_a_core_only_if_it_has_to_be() {
    let device = n150();
    let z = &blank(&device, 2);
    let small = BufferDef::tiles("small", 2);
    let [left, right] = ["left", "right"].map(|name| BufferDef::tiles(name, LARGE));
    device.run(paint_both(z, &left, &small).with(send { to: OTHER, tiles: &left }.on(CORE))).unwrap();
    device.run(paint_both(z, &left, &right).with(send { to: OTHER, tiles: &small }.on(CORE))).unwrap();
    let launch = paint_both(z, &left, &right).with(send { to: OTHER, tiles: &left }.on(CORE));
    assert_refused(&device, launch, Code::MissingOnCore, &["core (1, 0), which has no `left`"]);
}

#[test]
fn a_buffer_keeps_one_address_on_all_of_its_cores() {
    let device = n150();
    let z = &blank(&device, 3);
    let [a, b, c] = ["a", "b", "c"].map(|name| BufferDef::tiles(name, 300));
    let launch = |buffers: [[_; 2]; 3]| {
        let on_core = |x: u32| {
            let [painted, held] = buffers[x as usize];
            paint { z, page: x, tiles: painted }.on(Core::new(x, 0)).with(hold { tiles: held }.on(Core::new(x, 0)))
        };
        on_core(0).with(on_core(1)).with(on_core(2))
    };
    // Each core has two of the three. In a chain, the outer two can share; in a ring, no two can.
    device.run(launch([[&a, &b], [&b, &c], [&c, &b]])).unwrap();
    assert_eq!(values(z), [1.0, 2.0, 3.0]);
    assert_refused(&device, launch([[&a, &b], [&b, &c], [&c, &a]]), Code::L1Budget, &["one address on all"]);
}
