//! A `load_in` outside its range, in the three kinds of export. The stand-in for ttnn plays the kernel that reports it.

use std::process::Command;

use tt_export::{Export, ExportOptions, Recorder, Size};
use tt_runtime::{Board, Core, Device, Launch, Tensor, U32};

#[tt_kernel::program(buffers(tile = 1))]
mod look_up {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, ids: Input<U32>, y: Output<U32>, mut tile: Scratch<U32>) {
        noc.read(ids.page(0), &mut tile[0]);
        noc.read_barrier();
        let page = tile[0].load_in(0, 0..ids.pages());
        noc.read(ids.page(page), &mut tile[0]);
        noc.read_barrier();
        noc.write(&tile[0], y.page(0));
        noc.write_barrier();
    }
}

fn with_launch<T>(export: impl FnOnce(&Device, &Tensor<U32>, Launch<'_>) -> T) -> T {
    let device = Device::open(Board::N150).unwrap();
    let ids = device.upload(&[1_u32; 2048], [64, 32]).unwrap();
    let mut y = device.alloc([32, 32]).unwrap();
    export(&device, &ids, look_up::Args { ids: &ids, y: &mut y }.on(Core::new(1, 0)))
}

fn fixed(options: ExportOptions) -> Export {
    with_launch(|device, _, launch| options.export(device, launch).unwrap())
}

/// What two calls print, of which the kernel reports in the second. `start` defines `call(ids)`.
fn two_calls(export: &Export, start: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    export.write(folder.path()).unwrap();
    std::fs::write(folder.path().join("ttnn.py"), include_str!("common/ttnn_stand_in.py")).unwrap();
    if export.text("tiny/run.py").is_some() {
        // The real one needs NumPy.
        std::fs::write(folder.path().join("tiny/run.py"), "").unwrap();
    }
    let script = "
ids = ttnn.OnDevice(Spec([64, 32], ttnn.uint32, ttnn.TILE_LAYOUT, ttnn.DRAM_MEMORY_CONFIG).for_ttnn(), device)
for words in [0, 7, 7, 7], [15, 500, 0, 1]:
    # Core (0, 0) has no kernel, so its row is garbage.
    ttnn.READ_BACK[:] = [[9] * 16, words * 4]
    try:
        call(ids)
    except ValueError as error:
        print(error)
    print(ttnn.LAUNCHES[-1].kernels[0].common_runtime_args[-1] in ttnn.READ_ADDRESSES[-1:])";
    let script = format!("import ttnn\ndevice = ttnn.Device()\n{start}{script}");
    let output = Command::new("python3").args(["-B", "-c", &script]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

const MODULE: &str = "from look_up_op import Spec, look_up as call";

#[test]
fn each_kind_of_export_raises() {
    let dynamic = with_launch(|device, _, launch| {
        Export::dynamic(device, launch).shape("ids", [Size::new("tiles", 1..=3) * 32, 32.into()]).export().unwrap()
    });
    let package = with_launch(|device, ids, launch| {
        let recorder = Recorder::new();
        recorder.assume_only_uploaded("ids");
        let call = recorder.call(device).unwrap().input("ids", ids).unwrap();
        recorder.run(device, launch).unwrap();
        call.finish().unwrap();
        recorder.package("tiny").unwrap()
    });
    let with_size = "from look_up_op import Spec, look_up\ncall = lambda ids: look_up(ids, tiles=2)";
    let model = "import tiny\nfrom tiny.programs import Spec\ncall = lambda ids: tiny.load(device)(ids=ids)";
    let expected = "True\n`read` on core (1, 0) loads 500 in line 15, outside its stated range of 0 to 1; what the \
                    launch wrote is wrong\nTrue\n";
    for (export, start) in [(fixed(Export::options()), MODULE), (dynamic, with_size), (package, model)] {
        assert_eq!(two_calls(&export, start), expected);
        assert!(export.assumptions().is_empty());
    }
}

#[test]
fn the_report_can_be_left_out() {
    let export = fixed(Export::options().allow_clamped_loads(true));
    assert_eq!(two_calls(&export, MODULE), "False\nFalse\n");
    assert!(export.assumptions()[0].contains("clamped"));
}
