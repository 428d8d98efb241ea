//! Packages of whole models. Their Python runs against a stand-in for ttnn; `cargo xtask ttsim package` has the real one.

use std::process::Command;

use tt_export::{Export, Recorder};
use tt_runtime::{Bf16, Board, Code, Core, Device, Placement, Result, Tensor};

#[tt_kernel::program(buffers(tile = 1))]
mod blend {
    use tt_kernel::prelude::*;

    /// Copies `x` to `y`, and one page of `other` over its first.
    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, other: Input<Bf16>, y: Output<Bf16>, page: u32, mut tile: Scratch<Bf16>) {
        for at in 0..x.pages() {
            noc.read(if at == 0 { other.page(page) } else { x.page(at) }, &mut tile[0]);
            noc.read_barrier();
            noc.write(&tile[0], y.page(at));
            noc.write_barrier();
        }
    }
}

struct Model {
    device: Device,
    recorder: Recorder,
    weight: Tensor<Bf16>,
}

impl Model {
    fn new() -> Self {
        let device = Device::open(Board::N150).unwrap();
        let weight = device.upload(&[1.0; 32 * 64], [32, 64]).unwrap();
        Self { device, recorder: Recorder::new(), weight }
    }

    fn tensor(&self, rows: usize, value: f32) -> Tensor<Bf16> {
        self.device.upload(&vec![value; rows * 32], [rows, 32]).unwrap()
    }

    fn blend_into(&self, x: &Tensor<Bf16>, other: &Tensor<Bf16>, y: &mut Tensor<Bf16>, page: u32) -> Result<()> {
        self.recorder.run(&self.device, blend::Args { x, other, y, page }.on(Core::new(0, 0))).map(drop)
    }

    fn blend(&self, x: &Tensor<Bf16>, other: &Tensor<Bf16>, page: u32) -> Result<Tensor<Bf16>> {
        let mut y = self.device.alloc(x.shape())?;
        self.blend_into(x, other, &mut y, page).map(|()| y)
    }

    /// Three launches in a row.
    fn record(&self, rows: usize, position: u32) -> Result<()> {
        let x = self.tensor(rows, 2.0);
        let call = self.recorder.call(&self.device)?.input("x", &x)?.value("position \"'", position.into())?;
        let first = self.blend(&x, &self.weight, position)?;
        let second = self.blend(&first, &self.weight, 0)?;
        call.output(&self.blend(&second, &self.weight, 0)?)?.finish()
    }
}

/// What a script prints. It has `model`, `tensor(shape)`, and the bytes of each upload in `uploads`.
fn python(export: &Export, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    export.write(folder.path()).unwrap();
    std::fs::write(folder.path().join("ttnn.py"), include_str!("common/ttnn_stand_in.py")).unwrap();
    // The real one needs NumPy.
    let upload = "import ttnn\nuploads = []\ndef upload(data, spec, device):\n    uploads.append(data)\n    return ttnn.OnDevice(spec.for_ttnn(), device)";
    std::fs::write(folder.path().join("tiny/run.py"), upload).unwrap();
    let start = "
import tiny, ttnn
from tiny.programs import PROGRAMS, Spec
from tiny.run import uploads
device = ttnn.Device()
model = tiny.load(device)
def tensor(*shape):
    return ttnn.OnDevice(Spec(list(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, ttnn.DRAM_MEMORY_CONFIG).for_ttnn(), device)
";
    let mut command = Command::new("python3");
    let output = command.args(["-B", "-c", &format!("{start}{script}")]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn lengths_and_positions_share_one_program_and_one_copy_of_the_weights() {
    let model = Model::new();
    for (rows, position) in [(32, 0), (32, 1), (70, 1), (32, 1)] {
        model.record(rows, position).unwrap();
    }
    model.recorder.assume_only_uploaded("x");
    let script = r#"
import weakref
alive, allocate = weakref.WeakSet(), ttnn.allocate_tensor_on_device
def counted(*description):
    alive.add(made := allocate(*description))
    assert len(alive) <= 2, "a result was kept after its last use"
    return made
ttnn.allocate_tensor_on_device = counted
print(len(PROGRAMS), len(tiny.CALLS), uploads == [b"\x80\x3f" * 2048])
for rows, position in [(70, 1), (32, 0), (70, 0)]:
    x = tensor(rows, 32)
    try:
        y = model(x=x, **{"position \"'": position})
    except ValueError as error:
        print(str(error)[:30])
        continue
    first, second, third = (launch.kernels[0].common_runtime_args for launch in ttnn.LAUNCHES[-3:])
    assert first[0] == x.address and first[2] == second[0] and second[2] == third[0] and third[2] == y.address
    print(y.shape, first[3:], third[3:])
    del y
"#;
    let expected = "1 3 True\n[70, 32] [1, 3] [0, 3]\n[32, 32] [0, 1] [0, 1]\nno call was recorded for {'x':\n";
    assert_eq!(python(&model.recorder.package("tiny").unwrap(), script), expected);
}

#[test]
fn state_lasts_from_call_to_call() {
    let model = Model::new();
    let mut cache = model.tensor(32, 0.0);
    model.recorder.state(&cache).unwrap();
    for value in [1.0, 2.0] {
        let x = model.tensor(32, value);
        let call = model.recorder.call(&model.device).unwrap().input("x", &x).unwrap();
        let last = model.blend(&x, &cache, 0).unwrap();
        model.blend_into(&x, &x, &mut cache, 0).unwrap();
        call.output(&last).unwrap().finish().unwrap();
    }
    let script = "
for _ in range(2):
    model(x=tensor(32, 32))
_, written, read, _ = (launch.kernels[0].common_runtime_args for launch in ttnn.LAUNCHES)
model.reset()
print(written[2] == read[1], uploads == [bytes(2048)] * 2)";
    assert_eq!(python(&model.recorder.package("tiny").unwrap(), script), "True True\n");
}

#[test]
fn launches_whose_tensors_lie_in_other_memory_share_no_description() {
    let model = Model::new();
    let in_l1 = model.device.upload_to(&[1.0; 32 * 64], [32, 64], Placement::L1).unwrap();
    let x = model.tensor(32, 2.0);
    let call = model.recorder.call(&model.device).unwrap().input("x", &x).unwrap();
    let first = model.blend(&x, &model.weight, 0).unwrap();
    call.output(&model.blend(&first, &in_l1, 0).unwrap()).unwrap().finish().unwrap();
    model.recorder.assume_only_uploaded("x");
    let script = r#"
from types import SimpleNamespace
memory_of = lambda tensor: tensor.spec.values[5].name.split("_")[0]
ttnn.TensorAccessorArgs = lambda tensor: SimpleNamespace(get_compile_time_args=lambda: [memory_of(tensor)])
model(x=tensor(32, 32))
for launch in ttnn.LAUNCHES:
    print(*launch.kernels[0].compile_time_args[-3:])"#;
    assert_eq!(python(&model.recorder.package("tiny").unwrap(), script), "DRAM DRAM DRAM\nDRAM L1 DRAM\n");
}

#[test]
fn calls_that_differ_only_in_rank_stay_apart() {
    let model = Model::new();
    for (shape, page) in [(&[32, 32][..], 0), (&[1, 32, 32], 1)] {
        let x = model.device.upload::<Bf16>(&[2.0; 1024], shape).unwrap();
        let call = model.recorder.call(&model.device).unwrap().input("x", &x).unwrap();
        call.output(&model.blend(&x, &model.weight, page).unwrap()).unwrap().finish().unwrap();
    }
    model.recorder.assume_only_uploaded("x");
    let script = "
for shape in [32, 32], [1, 32, 32], [1, 1, 32, 32]:
    try:
        print(model(x=tensor(*shape)).shape, ttnn.LAUNCHES[-1].kernels[0].common_runtime_args[3])
    except ValueError as error:
        print(str(error)[:20])";
    let expected = "[32, 32] 0\n[1, 32, 32] 1\nno call was recorded\n";
    assert_eq!(python(&model.recorder.package("tiny").unwrap(), script), expected);
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, message: &str) {
    let Err(error) = outcome else { panic!("it is not refused: {message}") };
    assert!(error.code() == Code::NotExportable && error.to_string().contains(message), "{error}");
}

#[test]
fn nothing_that_depends_on_an_input_is_frozen() {
    let model = Model::new();
    let x = model.tensor(32, 2.0);
    let start = || model.recorder.call(&model.device).unwrap().input("x", &x).unwrap();

    let call = start();
    let earlier = model.blend(&x, &model.weight, 0).unwrap();
    model.device.download(&earlier).unwrap();
    assert_refused(model.blend(&x, &model.weight, 0), "the host has downloaded");
    call.output(&earlier).unwrap().finish().unwrap();

    let call = start();
    assert_refused(model.blend(&x, &earlier, 0), "`other` is an input or a result of an earlier call");
    let other = model.blend(&x, &model.tensor(32, 5.0), 0).unwrap();
    assert_refused(call.output(&other).unwrap().finish(), "have other launches or weights");

    let _call = start();
    let mut y = model.blend(&x, &model.weight, 0).unwrap();
    let mut unseen = model.device.alloc([32, 32]).unwrap();
    for y in [&mut y, &mut unseen] {
        model.device.run(blend::Args { x: &x, other: &x, y, page: 0 }.on(Core::new(0, 0))).unwrap();
    }
    assert_refused(model.blend(&y, &x, 0), "no recorded launch");
    assert_refused(model.blend(&unseen, &x, 0), "no recorded launch");
}

#[test]
fn nothing_goes_round_the_recorder() {
    let model = Model::new();
    let (x, mut cache) = (model.tensor(32, 2.0), model.tensor(32, 0.0));
    model.recorder.state(&cache).unwrap();
    let start = || model.recorder.call(&model.device).unwrap().input("x", &x).unwrap();
    let write_unrecorded = |y: &mut Tensor<Bf16>| {
        model.device.run(blend::Args { x: &x, other: &x, y, page: 0 }.on(Core::new(0, 0))).unwrap();
    };
    for cloned in [&x, &cache] {
        let _call = start();
        assert_refused(model.blend(&x, &cloned.try_clone().unwrap(), 0), "downloaded or cloned");
    }

    let call = start();
    let mut y = model.blend(&x, &model.weight, 0).unwrap();
    write_unrecorded(&mut y);
    assert_refused(call.output(&y).unwrap().finish(), "output 0 has been written");

    for other in [None, Some(&model.weight)] {
        let call = start();
        model.blend(&x, other.unwrap_or(&cache), 0).unwrap();
        write_unrecorded(&mut cache);
        assert_refused(model.blend(&x, &cache, 0), "`other` has been written");
        assert_refused(call.finish(), "state 0 has been written");
    }
}

#[test]
fn what_the_host_works_out_from_an_input_is_not_frozen() {
    // Like a mask from token ids, the other tensor may follow the input's value.
    let record = |model: &Model, value: f32, other: f32| {
        let (x, other) = (model.tensor(32, value), model.tensor(32, other));
        let call = model.recorder.call(&model.device)?.input("x", &x)?;
        call.output(&model.blend(&x, &other, 0)?)?.finish()
    };
    let model = Model::new();
    for _ in 0..2 {
        record(&model, 2.0, 2.0).unwrap();
        assert_refused(model.recorder.package("tiny"), "has had only one `x`");
    }
    assert_refused(record(&model, 3.0, 3.0), "have other launches or weights");
    assert_refused(model.recorder.package("tiny"), "has had only one `x`");
    record(&model, 3.0, 2.0).unwrap();
    _ = model.recorder.package("tiny").unwrap();
    model.record(64, 0).unwrap();
    assert_refused(model.recorder.package("tiny"), "[64,32]");
}

#[test]
fn mistakes_in_recording_are_named() {
    let model = Model::new();
    let x = model.tensor(32, 2.0);
    let start = || model.recorder.call(&model.device).unwrap();
    assert_refused(model.recorder.package("tiny"), "no call has been recorded");
    assert_refused(start().finish(), "the call has no launch");
    assert_refused(start().input("x", &x).unwrap().value("x", 1), "two arguments called `x`");
    assert_refused(start().input("x", &x).unwrap().input("y", &x), "already in use");
    assert_refused(start().input("x", &x).unwrap().output(&x), "output 0 is not a new result");
    let open = start();
    assert_refused(model.recorder.call(&model.device), "another call is being recorded");
    drop(open);
    assert_eq!(model.record(32, 2).unwrap_err().code(), Code::PageOutOfRange);
    model.record(32, 0).unwrap();
    assert_refused(model.recorder.state(&x), "too late");
    for name in ["class", "numpy", "json", "select", "../up", "Tiny"] {
        assert_refused(model.recorder.package(name), "Python cannot import");
    }
}
