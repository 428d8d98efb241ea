//! The live device, against a process that stands in for the worker. `cargo xtask ttsim live` tries the real one.
#![cfg(target_os = "linux")]

#[path = "../exchange/mod.rs"]
mod exchange;
mod mesh;
mod stand_in;
mod values;

use std::path::Path;
use std::time::Duration;

use tt_export::{Metalium, Recorder};
use tt_runtime::{Bf16, Board, Code, Device, Result, Tensor, Tile8};

use self::stand_in::{StandIn, copy, counting, launch_copy};

/// For a worker that is meant to run into it. Python needs some of it to start.
const SHORT_LIMIT: Duration = Duration::from_secs(4);

fn is_running(process: &str) -> bool {
    // One that has been killed stays listed until it is reaped. It loses its command before its pipes close.
    std::fs::read(format!("/proc/{process}/cmdline")).is_ok_and(|command| !command.is_empty())
}

fn copied(device: &Device, x: &Tensor<Bf16>) -> Result<Tensor<Bf16>> {
    let mut y = device.alloc(x.shape())?;
    launch_copy(device, x, &mut y).map(|()| y)
}

#[test]
fn tensors_stay_on_the_device_between_launches() {
    let worker = StandIn::new("works");
    let device = worker.options().open().unwrap();
    assert_eq!(device.board(), Board::N150.with_grid(8, 7).unwrap());
    let (x, values) = counting(&device);
    let y = copied(&device, &x).unwrap();
    let z = copied(&device, &y).unwrap();
    drop(y);
    for _ in 0..2 {
        assert_eq!(device.download(&z).unwrap(), values);
    }
    assert_eq!(device.download(&x).unwrap(), values);
    copied(&device, &z).unwrap();
    drop((x, z, device));
    let expected = ["upload", "launch copy", "launch copy", "free", "read", "launch copy", "closed"];
    assert_eq!(worker.log()[1..], expected);
    assert!(!is_running(&worker.logged("process")));
}

#[test]
fn a_faulty_launch_never_reaches_the_device() {
    let worker = StandIn::new("works");
    let device = worker.options().open().unwrap();
    let (x, _) = counting(&device);
    let mut y = device.alloc::<Bf16>(x.shape()).unwrap();
    let hanging = copy::Args { x: &x, y: &mut y, extra: 1 }.on(tt_runtime::Core::new(0, 0));
    assert_eq!(device.run(hanging).unwrap_err().code(), Code::SemaphoreDeadlock);
    assert_eq!(device.download(&y).unwrap_err().code(), Code::Unwritten);
    // `verify` would take an empty input for a stand-in.
    assert_eq!(copied(&device, &y).unwrap_err().code(), Code::Unwritten);
    assert_eq!(worker.log().len(), 1);
}

#[test]
fn a_difference_names_its_tensor_and_element() {
    let worker = StandIn::new("differs");
    let device = worker.options().compare(true).open().unwrap();
    let error = copied(&device, &counting(&device).0).unwrap_err();
    assert_eq!(error.code(), Code::DeviceDiffers);
    let wanted = "element [0, 35] of `y` is 35.25 (0x420d) on the device, and 35.0 (0x420c) in the model";
    assert!(error.to_string().contains(wanted), "{error}");

    let worker = StandIn::new("works");
    let device = worker.options().compare(true).open().unwrap();
    copied(&device, &counting(&device).0).unwrap();
}

#[test]
fn a_worker_that_dies_gives_its_output_and_can_be_opened_again() {
    let worker = StandIn::new("dies");
    for _ in 0..2 {
        let device = worker.options().open().unwrap();
        let (x, values) = counting(&device);
        let error = copied(&device, &x).unwrap_err().to_string();
        assert!(error.contains("ended while it ran `copy` (exit status: 3)"), "{error}");
        assert!(error.contains("the simulator has given up"), "{error}");
        assert!(copied(&device, &x).unwrap_err().to_string().contains("this device is still closed"));
        assert_eq!(device.download(&x).unwrap(), values);
    }
}

#[test]
fn a_worker_that_hangs_is_stopped_with_all_that_it_started() {
    let worker = StandIn::new("hangs");
    let device = worker.options().time_limit(SHORT_LIMIT).open().unwrap();
    let error = copied(&device, &counting(&device).0).unwrap_err();
    assert!(error.to_string().contains("gave no answer within 4s while it ran `copy`"), "{error}");
    assert!(!is_running(&worker.logged("process")));
    assert!(!is_running(&worker.logged("child")));
}

#[test]
fn a_request_that_fills_the_pipe_keeps_to_the_limit() {
    let worker = StandIn::new("never_reads");
    let device = worker.options().time_limit(SHORT_LIMIT).open().unwrap();
    let x = device.upload(&vec![1.0; 1 << 18], [512, 512]).unwrap();
    assert!(copied(&device, &x).unwrap_err().to_string().contains("gave no answer"));
}

#[test]
fn a_kernel_that_does_not_compile_leaves_the_device_open() {
    let worker = StandIn::new("refuses_once");
    let device = worker.options().open().unwrap();
    let (x, values) = counting(&device);
    let error = copied(&device, &x).unwrap_err();
    assert_eq!(error.code(), Code::Worker);
    assert!(error.to_string().contains("the kernel does not compile"), "{error}");
    assert_eq!(device.download(&copied(&device, &x).unwrap()).unwrap(), values);
}

#[test]
fn a_launch_that_fails_midway_changes_nothing() {
    let worker = StandIn::new("fails_midway");
    let device = worker.options().open().unwrap();
    let (x, values) = counting(&device);
    // The stand-in fails on these, after it has written other bytes.
    let zeros = device.upload(&[0.0; 2048], [32, 64]).unwrap();
    let only_on_the_device = copied(&device, &x).unwrap();
    for mut y in [x, only_on_the_device] {
        let error = launch_copy(&device, &zeros, &mut y).unwrap_err();
        assert!(error.to_string().contains("a core has stopped"), "{error}");
        assert_eq!(device.download(&copied(&device, &y).unwrap()).unwrap(), values);
        assert_eq!(device.download(&y).unwrap(), values);
    }
}

#[test]
fn what_keeps_the_device_from_opening_is_named() {
    let error = |options: Metalium| options.open().unwrap_err().to_string();
    let with = |fault| error(StandIn::new(fault).options());
    assert!(with("lacks_card").contains("finds no card"));
    assert!(with("babbles").contains("while it opened the device"));
    let works = StandIn::new("works");
    assert!(error(works.options().board(Board::P150)).contains("is a Wormhole with 8x7 cores, which is no p150"));
    assert!(error(works.options().python("no-such-python")).contains("cannot start `no-such-python`"));
    assert!(error(works.options().simulator(Some(Path::new("no-such.so")))).contains("`no-such.so`, is no file"));
}

#[test]
fn the_real_worker_says_how_to_install_ttnn() {
    let folder = tempfile::tempdir().unwrap();
    // This Python has the standard library alone.
    let bare = std::process::Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(folder.path()).status();
    assert!(bare.unwrap().success());
    let error = Metalium::new().simulator(None).python(folder.path().join("bin/python")).open().unwrap_err();
    assert!(error.to_string().contains("-m pip install ttnn==0.81.1"), "{error}");
}

#[tt_kernel::program(buffers(tile = 1))]
mod number_short_tiles {
    use tt_kernel::prelude::*;

    #[writer]
    fn write(noc: Noc1, y: Output<Tile8<Bf16>>, mut tile: Scratch<Tile8<Bf16>>) {
        for page in 0..y.pages() {
            noc.fill(&mut tile[0], page as f32);
            noc.write(&tile[0], y.page(page));
            noc.write_barrier();
        }
    }
}

#[test]
fn the_real_worker_allocates_an_output_with_its_own_tiles() {
    let worker = StandIn::for_ttnn_alone();
    let device = worker.options().open().unwrap();
    let y = &mut device.alloc::<Tile8<Bf16>>([16, 64]).unwrap();
    device.run(number_short_tiles::Args { y }.on(tt_runtime::Core::new(0, 0))).unwrap();
    assert_eq!(worker.logged("tiles"), "[8, 32]");
}

#[test]
fn a_recorder_sees_what_launches_on_the_device_have_changed() {
    let worker = StandIn::new("works");
    let device = worker.options().open().unwrap();
    let recorder = Recorder::new();
    let (mut weight, _) = counting(&device);
    let record = |x: &Tensor<Bf16>| {
        let mut y = device.alloc::<Bf16>(x.shape())?;
        let call = recorder.call(&device)?;
        recorder.run(&device, copy::Args { x, y: &mut y, extra: 0 }.on(tt_runtime::Core::new(0, 0)))?;
        call.output(&y)?.finish()
    };
    record(&weight).unwrap();
    launch_copy(&device, &device.upload(&[1.0; 2048], [32, 64]).unwrap(), &mut weight).unwrap();
    assert!(record(&weight).unwrap_err().to_string().contains("have other launches or weights"));
}

#[tt_kernel::program(buffers(id(depth = 1, width = 16)))]
mod look_up {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, ids: Input<Row<U32>>, mut id: Scratch<Row<U32>>) {
        noc.read(ids.page(0), &mut id[0]);
        noc.read_barrier();
        let row = id[0].load_in(0, 0..ids.pages());
        noc.read(ids.page(row), &mut id[0]);
        noc.read_barrier();
    }
}

#[test]
fn a_value_outside_its_stated_range_is_the_models_error() {
    let worker = StandIn::new("works");
    let launch = |device: &Device, id: u32| {
        let ids = &device.upload(&[id; 32], [2, 16]).unwrap();
        device.run(look_up::Args { ids }.on(tt_runtime::Core::new(0, 0))).map(drop)
    };
    let device = worker.options().open().unwrap();
    let expected = launch(&Device::open(device.board()).unwrap(), 2).unwrap_err();
    assert_eq!(launch(&device, 2).unwrap_err().code(), expected.code());
    assert_eq!(worker.log().len(), 1);
    launch(&device, 1).unwrap();
    assert_eq!(worker.logged("launch"), "look_up");
}
