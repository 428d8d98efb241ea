//! The host API gives a value or a clear error, and leaves the device usable.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_runtime::{
    Any, BufferDef, ChipCoord, Cluster, CoreSet, DataFormat, Device, Direction, Launch, MeshId, Noc0Coord, Noc1Coord,
    NocId, PerCore, SemaphoreDef, Topology, TranslatedCoord, split,
};

use crate::answers::{check, check_report};
use crate::draw::Draw;
use crate::harness::fuzz;

#[reader(allow(TT0205))]
fn fetch<P: Page>(noc: Noc0, x: Input<P>, work: Span, #[per_core] block: u32, mut pages: Producer<P>) {
    for page in work {
        let mut window = pages.reserve(block);
        noc.read(x.page(page), &mut window[0]);
        noc.read_barrier();
        window.push();
    }
}

#[writer]
fn store<P: Page>(
    noc: Noc1,
    z: Output<P>,
    work: Span,
    mut pages: Consumer<P>,
    done: Semaphore,
    told: Cores,
    far: usize,
) {
    for page in work {
        let window = pages.wait(1);
        noc.write(&window[0], z.page(page + far as u32));
        noc.write_barrier();
        window.pop();
    }
    if noc.here() == Core::new(0, 0) {
        noc.multicast_set(done, noc.cover(told), 1);
        noc.write_barrier();
    }
}

#[compute]
fn negate(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut z: Shard<Output<Bf16>>) {
    for slot in 0..x.len() {
        let dst = regs.acquire();
        dst[0].copy(&x[slot]);
        dst[0].negative();
        let dst = dst.commit();
        dst[0].pack(&mut z[slot]);
        dst.release();
    }
}

#[writer]
fn greet(
    noc: Noc1,
    fabric: Fabric,
    from: ChipCoord,
    to: ChipCoord,
    plane: u32,
    count: u32,
    came: Semaphore,
    _z: Input<Bf16>,
) {
    let far = fabric.locate(MeshId::new(0), to);
    if fabric.mesh().index == 0 && fabric.chip() == from {
        let mut link = fabric.connect(noc, far, plane);
        for _ in 0..count {
            link.slot().increment(far, came, noc.locate(noc.here()), 1);
        }
        link.close();
    } else if fabric.mesh().index == 0 && fabric.chip() == to {
        came.wait_min(count);
    }
}

fn inspect<P: Page>(draw: &mut Draw<'_>, device: &Device, format: DataFormat) -> Option<()> {
    let (shape, placement) = (draw.shape(), draw.placement());
    let count = shape.iter().try_fold(1_usize, |count, side| count.checked_mul(*side)).filter(|count| *count < 1 << 15);
    if let Some(tensor) = check(device.upload_as::<Any>(format, &vec![1.0; count.unwrap_or(0)], &shape, placement)) {
        assert_eq!(device.download(&tensor).unwrap().len(), count.unwrap());
    }
    let mut tensor = draw.tensor::<P>(device, format)?;
    assert!(tensor.locate(tensor.pages() - 1).is_some() && tensor.locate(tensor.pages()).is_none());
    assert!(tensor.locate(u32::MAX).is_none());
    if let Some(map) = tensor.shard_map() {
        assert_eq!(map.shards().map(|shard| shard.pages()).sum::<u32>(), tensor.pages());
        assert!(map.shard_on(draw.core()).is_none_or(|shard| shard.page_in(u32::MAX).is_none()));
    }
    let foreign = Device::open(device.board()).unwrap().download_bytes(&tensor);
    assert_eq!(foreign.unwrap_err().code(), tt_runtime::Code::ForeignTensor);
    check(tensor.reshape(draw.shape()));
    check(device.download(&tensor));
    check(tensor.try_clone()).map(drop)
}

/// Runs `test` on a device, and checks that it is as good as new afterwards.
fn on_a_device(name: &str, cases: u64, test: impl Fn(&mut Draw<'_>, &Device) -> Option<()> + Sync) {
    fuzz(name, cases, |case| {
        let mut draw = Draw::new(case);
        let device = Device::open(draw.board()).unwrap();
        device.set_poison_padding(draw.random.bool());
        let room = (device.free_dram_bytes(), device.l1_for_buffers());
        let accepted = test(&mut draw, &device).is_some();
        assert_eq!((device.free_dram_bytes(), device.l1_for_buffers()), room);
        let (x, z) = (device.upload::<Row<U32>>(&[7], [1]).unwrap(), device.alloc([1]).unwrap());
        let (pages, core) = (&BufferDef::rows("pages", 1, 1), Core::new(0, 0));
        let (done, told) = (&SemaphoreDef::new("done"), core.into());
        let writer = store { z: &z, work: split(1), pages, done, told, far: 0 }.on(core);
        device.run(fetch { x: &x, work: split(1), block: 1.into(), pages }.on(core).with(writer)).unwrap();
        assert_eq!(device.download(&z).unwrap(), [7]);
        accepted
    });
}

#[test]
fn tensors_are_made_or_refused() {
    on_a_device("tensors", 400, |draw, device| {
        let (chip, Core { x, y }) = (device.chip(), draw.core());
        assert_eq!(chip.logical_to_noc1(Core { x, y }).is_some(), chip.logical_to_translated(Core { x, y }).is_some());
        assert_eq!(
            chip.noc0_to_noc1(Noc0Coord::new(x, y)).is_some(),
            chip.noc1_to_noc0(Noc1Coord::new(x, y)).is_some()
        );
        _ = (chip.noc0_to_logical(Noc0Coord::new(x, y)), chip.noc1_to_logical(Noc1Coord::new(x, y)));
        _ = (chip.translated_to_logical(TranslatedCoord::new(x, y)), chip.dram_endpoint(x, NocId::Noc1));
        let format = draw.pick(&[DataFormat::Bf16, DataFormat::F32, DataFormat::Bfp4, DataFormat::U16]);
        if draw.random.bool() {
            inspect::<Any>(draw, device, format)
        } else {
            inspect::<Row<Any>>(draw, device, format)
        }
    });
}

fn launch_and_export(draw: &mut Draw<'_>, device: &Device, launch: Launch<'_>) -> Option<()> {
    let launch = draw.options(launch);
    assert!(!device.verify(&launch).to_string().is_empty());
    check_report(&check(device.run(&launch))?);
    let (export, _) = check(Export::options().allow_undecided(true).export_with_run(device, &launch))?;
    let is_plain =
        |path: &str| path.len() < 200 && path.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
    assert!(export.paths().all(is_plain));
    Some(())
}

fn copy<P: Page + 'static>(
    draw: &mut Draw<'_>,
    device: &Device,
    pages: impl Fn(&str, u32, u32) -> BufferDef<P>,
) -> Option<()> {
    let other = Device::open(device.board()).unwrap();
    let x = draw.tensor::<P>(if draw.case.seed.is_multiple_of(31) { &other } else { device }, DataFormat::Bf16)?;
    let z = check(x.try_clone())?;
    let z = if draw.case.seed.is_multiple_of(29) { &x } else { &z };
    let width = x.page_bytes() / 2;
    let pages = &pages(&draw.name(), draw.named("depth", 1..4), draw.named("width", width..width + 1));
    let cores = (0..draw.pick(&[0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3])).map(|_| draw.cores()).collect::<CoreSet>();
    let (cores, items) = (draw.logged("cores", cores), draw.named("items", x.pages()..x.pages() + 1));
    let (work, block) = match draw.random.u8(..12) {
        0 => (Span::new(draw.named("start", 0..2), items).into(), draw.named("block", 1..2).into()),
        1 => (split(items), [(draw.core(), 1)].into_iter().collect()),
        _ => (split(items), PerCore::from(1)),
    };
    let (done, told, far) = (&SemaphoreDef::new(&draw.name()), draw.cores(), draw.wide(0) as usize);
    let (told, far) =
        draw.logged("told, far", (if draw.case.seed.is_multiple_of(4) { told } else { Cores::grid(1, 1) }, far));
    let reader = fetch { x: &x, work: work.clone(), block, pages }.on(cores.clone());
    let writer = store { z, work, pages, done, told, far }.on(cores);
    let launch = match draw.random.u8(..16) {
        0 => reader,
        1 => writer.clone().with(reader).with(writer),
        _ => reader.with(writer),
    };
    launch_and_export(draw, device, launch)
}

#[test]
fn launches_run_or_are_refused() {
    on_a_device("launches", 300, |draw, device| match draw.random.u8(..5) {
        0 | 1 => copy::<Bf16>(draw, device, |name, depth, _| BufferDef::tiles(name, depth)),
        2 | 3 => copy::<Row<Bf16>>(draw, device, BufferDef::rows),
        _ => {
            let x = draw.tensor::<Bf16>(device, DataFormat::Bf16)?;
            let z = if draw.random.bool() { check(x.try_clone())? } else { draw.tensor(device, DataFormat::Bf16)? };
            let cores = x.shard_map().map_or(draw.cores(), |map| map.cores());
            launch_and_export(draw, device, negate { x: &x, z: &z }.on(cores))
        }
    });
}

#[test]
fn clusters_open_or_are_refused() {
    fuzz("clusters", 150, |case| {
        let mut draw = Draw::new(case);
        let topology = draw.topology();
        assert!(!topology.to_string().is_empty() && topology.chips().take(3).count() <= 3);
        let Some(cluster) = check(Cluster::open(topology)) else { return false };
        let (from, to, side) = (draw.chip(), draw.chip(), draw.pick(&Direction::ALL));
        _ = (
            check(cluster.routing().route(from, to)),
            cluster.routing().neighbour(from, side),
            check(cluster.device(to)),
        );
        let chips = cluster.devices().len();
        let tensors: Vec<_> = cluster.devices().iter().map(|device| device.alloc([32, 32]).unwrap()).collect();
        let (plane, count, shift) = (draw.named("plane", 0..1), draw.named("count", 1..40), draw.named("shift", 0..1));
        let launches = draw.wide(chips as u64).min(chips as u64 + 2) as usize;
        let (from, to) = draw.logged("from, to", (from, to));
        let came = &SemaphoreDef::new("came");
        let launch = |at: usize| {
            let z = &tensors[at.wrapping_add(shift as usize) % chips];
            greet { z, came, from: from.coord, to: to.coord, plane, count }.on(Core::new(0, 0)).step_limit(3000)
        };
        check(cluster.run((0..launches).map(launch))).iter().for_each(check_report);
        true
    });
}

#[test]
fn what_is_empty_one_way_and_endless_the_other_lists_nothing() {
    fuzz("empty", 2, |case| {
        let [width, height] = if case.seed % 2 == 0 { [0, u32::MAX] } else { [u32::MAX, 0] };
        let start = std::time::Instant::now();
        assert_eq!((Cores::grid(width, height).iter().count(), Topology::mesh(height, width).chips().count()), (0, 0));
        assert!(start.elapsed().as_secs() < 5, "it walks the endless side");
        true
    });
}
