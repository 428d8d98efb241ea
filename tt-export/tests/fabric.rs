//! Exports of launches on several chips. Their Python runs against a stand-in for ttnn; `cargo xtask ttsim mesh` has the real one.

mod exchange;

use std::process::Command;

use tt_export::{Export, Recorder};
use tt_kernel::prelude::*;
use tt_runtime::{Board, ChipId, Cluster, Code, Device, Launch, Result, Topology};

use self::exchange::Exchange;

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let Err(error) = outcome else { panic!("it is not refused: {cause}") };
    assert!(error.code() == Code::NotExportable && error.to_string().contains(cause), "{error}");
}

fn exported(topology: Topology) -> Result<Export> {
    let cluster = Cluster::open(topology)?;
    Export::on_cluster(&cluster, Exchange::new(&cluster).launches())
}

/// What a script prints. It has `swap`, `MESH`, and `tensor(device)`.
fn python(export: &Export, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    export.write(folder.path()).unwrap();
    std::fs::write(folder.path().join("ttnn.py"), include_str!("common/ttnn_stand_in.py")).unwrap();
    let start = "
import ttnn
from swap_op import MESH, TENSORS, swap
def tensor(device):
    return ttnn.OnDevice(TENSORS['x'].for_ttnn(), device)
";
    let mut command = Command::new("python3");
    let output = command.args(["-B", "-c", &format!("{start}{script}")]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_chip_gets_its_routers_and_each_call_its_own_semaphores() {
    let script = "
x = tensor(MESH.open())
results = [swap(x), swap(x)]
for programs, y in zip(ttnn.LAUNCHES, results):
    for (chip, _), program in programs.items():
        [kernel] = program.kernels
        assert kernel.common_runtime_args[:2] == [x.address, y.address]
        print(chip, len(program.semaphores), kernel.runtime_args[0][0], kernel.common_runtime_args[-2:])
print(ttnn.FABRIC['config'].name)";
    // The stand-in numbers a router by the column that it leads to and its plane, and each semaphore anew.
    let expected = "(0, 0) 4 [10, 2, 3, 11, 2, 3] [1, 2]\n(0, 1) 4 [0, 2, 3, 1, 2, 3] [1, 2]\n\
                    (0, 0) 4 [10, 2, 3, 11, 2, 3] [3, 4]\n(0, 1) 4 [0, 2, 3, 1, 2, 3] [3, 4]\nFABRIC_1D\n";
    assert_eq!(python(&exported(Topology::n300()).unwrap(), script), expected);
}

#[test]
fn another_mesh_or_fabric_is_an_error() {
    let script = "
for name, value in [('shape', (1, 4)), ('config', ttnn.Named('FABRIC_2D')), ('payload', 2048), ('planes', 1)]:
    device = MESH.open()
    ttnn.FABRIC[name] = value
    try:
        swap(tensor(device))
    except ValueError as error:
        print(str(error).split(',')[0])
assert not ttnn.LAUNCHES";
    let needs = ["1x2 chips", "FABRIC_1D", "packets of 4352 bytes", "2 routing planes"];
    let expected = needs.map(|what| format!("the program needs {what}\n")).concat();
    assert_eq!(python(&exported(Topology::n300()).unwrap(), script), expected);
}

#[test]
fn a_recorded_run_has_the_bytes_of_each_chip() {
    let cluster = Cluster::open(Topology::p300()).unwrap();
    let (export, _) = Export::on_cluster_with_run(&cluster, Exchange::new(&cluster).launches()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    export.write(folder.path()).unwrap();
    let [x, y] =
        ["x.input", "y.expected"].map(|name| std::fs::read(folder.path().join(format!("data/{name}.bin"))).unwrap());
    assert_ne!(x[..2048], x[2048..]);
    assert_eq!([&x[2048..], &x[..2048]].concat(), y);
}

#[tt_kernel::program(allow(TT0312))]
mod greet {
    use tt_kernel::prelude::*;

    #[writer]
    fn send(noc: Noc1, fabric: Fabric, came: Semaphore) {
        let next = ChipCoord::new(fabric.chip().row, (fabric.chip().column + 1) % fabric.columns());
        let next = fabric.locate(fabric.mesh(), next);
        let mut link = fabric.connect(noc, next, 0);
        link.slot().increment(next, came, noc.locate(noc.here()), 1);
        link.close();
        came.wait_min(1);
    }
}

fn greetings(topology: Topology) -> Result<Export> {
    let cluster = Cluster::open(topology)?;
    let launch: Launch<'_> = greet::Args {}.on(Core::new(0, 0));
    Export::on_cluster(&cluster, vec![launch; cluster.devices().len()])
}

#[test]
fn the_topology_chooses_the_fabric() {
    for (topology, fabric) in [
        (Topology::line(3), "FABRIC_1D"),
        (Topology::t3000().one_dimensional(), "FABRIC_1D"),
        (Topology::t3000(), "FABRIC_2D"),
        (Topology::torus(3, 3).one_dimensional(), "FABRIC_1D_RING"),
    ] {
        let export = greetings(topology).unwrap();
        assert!(export.text("greet_op.py").unwrap().contains(&format!("fabric=\"{fabric}\"")));
    }
}

#[test]
fn what_ttnn_cannot_run_is_refused() {
    assert_refused(greetings(Topology::torus(3, 3)), "this packet may turn");
    let [first, second] = [0, 1].map(|mesh| ChipId::new(MeshId::new(mesh), ChipCoord::new(0, 0)));
    let two =
        Topology::line(2).with_meshes(&Topology::line(2)).with_join(first, Direction::South, second, Direction::North);
    assert_refused(greetings(two), "ttnn opens one mesh");
    assert_refused(tt_export::Metalium::new().open_cluster(Topology::line(1)), "no fabric on one chip");

    let device = Device::open(Board::N300).unwrap();
    assert_refused(Export::new(&device, greet::Args {}.on(Core::new(0, 0))), "`send` uses TT-Fabric");

    let cluster = Cluster::open(Topology::n300()).unwrap();
    let mut exchange = Exchange::new(&cluster);
    exchange.xs[1] = cluster.devices()[1].alloc([64, 32]).unwrap();
    assert_refused(Export::on_cluster(&cluster, exchange.launches()), "`x` is not the same on chip [0, 0] and");
}

#[test]
fn a_package_is_for_one_chip() {
    let cluster = Cluster::open(Topology::n300()).unwrap();
    let mut exchange = Exchange::new(&cluster);
    let recorder = Recorder::new();
    let call = recorder.call(&cluster.devices()[0]).unwrap().input("x", &exchange.xs[0]).unwrap();
    cluster.run(exchange.launches()).unwrap();
    assert_refused(call.output(&exchange.ys[0]), "a launch on several chips");
}
