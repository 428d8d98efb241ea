//! Dynamic exports. Their Python runs against a stand-in for ttnn; `cargo xtask ttsim dynamic` has the real one.

use std::process::Command;

use tt_export::{DynamicExport, Export, Size};
use tt_runtime::{Bf16, Board, Code, Cores, Device, Launch, Row, Sharding, Tensor, split};

#[tt_kernel::program(buffers(tiles = 2 * plan.block))]
#[requires(plan.block > 0, suits(plan.block, shift))]
mod copy {
    use tt_kernel::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    pub struct Plan {
        pub skipped: u32,
        pub block: u32,
    }

    #[device]
    pub fn suits(block: u32, shift: i32) -> bool {
        for forbidden in [3, 7] {
            if block == forbidden {
                return shift < 0;
            }
        }
        (block - 2).is_multiple_of(2) || shift > 1
    }

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        y: Output<Bf16>,
        work: Span,
        plan: Plan,
        shift: i32,
        scale: f32,
        mut tiles: Scratch<Bf16>,
    ) {
        for page in work {
            let slot = page % plan.block;
            noc.read(x.page(page + plan.skipped), &mut tiles[slot]);
            noc.read_barrier();
            noc.store(&mut tiles[slot], 0, scale * shift as f32);
            noc.write(&tiles[slot], y.page(page));
            noc.write_barrier();
        }
    }
}

fn launch<'a>(x: &'a Tensor<Bf16>, y: &'a mut Tensor<Bf16>, block: u32, shift: i32) -> Launch<'a> {
    let plan = copy::Plan { skipped: 0, block };
    copy::Args { x, y, work: split(x.pages()), plan, shift, scale: 1.0 }.on(Cores::grid(3, 1))
}

fn exported(state: impl for<'a> FnOnce(DynamicExport<'a>) -> DynamicExport<'a>) -> tt_runtime::Result<Export> {
    let device = Device::open(Board::N150)?;
    let (x, mut y) = (device.alloc([32, 64])?, device.alloc([32, 64])?);
    state(Export::dynamic(&device, launch(&x, &mut y, 2, 0))).export()
}

fn any_rows(export: DynamicExport<'_>, most: u32) -> DynamicExport<'_> {
    let rows = Size::new("rows", 1..=most);
    let shape = [rows.clone(), 64.into()];
    export.shape("x", &shape).shape("y", &shape).split("work", rows.div_ceil(32) * 2)
}

/// What a script prints. It has `copy`, `tensor(shape)` and `error(call)`.
fn python(export: &Export, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    export.write(folder.path()).unwrap();
    std::fs::write(folder.path().join("ttnn.py"), include_str!("common/ttnn_stand_in.py")).unwrap();
    let start = r#"
import ttnn
from copy_op import Spec, copy
device = ttnn.Device()
def tensor(*shape):
    return ttnn.OnDevice(Spec(list(shape), ttnn.bfloat16, ttnn.TILE_LAYOUT, ttnn.DRAM_MEMORY_CONFIG).for_ttnn(), device)
def error(call):
    try:
        call()
    except ValueError as error:
        return str(error)
"#;
    let mut command = Command::new("python3");
    let output = command.args(["-B", "-c", &format!("{start}{script}")]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_call_gives_the_same_kernel_all_its_arguments_anew() {
    let export =
        exported(|it| any_rows(it, 500).range("shift", -3..=3).range("scale", -2.0..=2.0).range("plan.block", 2..=8));
    let script = r#"
for rows, shift, scale, block in [(1, -3, 2.0, 2), (70, 2, -0.0, 2), (500, 0, 0.0, 4)]:
    x = tensor(rows, 64)
    y = copy(x, shift=shift, scale=scale, plan_block=block)
    [kernel], [buffer] = ttnn.LAUNCHES[-1].kernels, ttnn.LAUNCHES[-1].cbs
    assert kernel.common_runtime_args[:2] == [x.address, y.address]
    print(y.shape, buffer.total_size // 2048, *map(hex, kernel.common_runtime_args[2:]))
fixed = [(it.kernel_source, it.compile_time_args, it.runtime_args) for launch in ttnn.LAUNCHES for it in launch.kernels]
assert fixed == fixed[:1] * 3
"#;
    let expected =
        "[1, 64] 4 0x2 0xfffffffd 0x40000000 0x2\n[70, 64] 4 0x2 0x2 0x80000000 0x6\n[500, 64] 8 0x4 0x0 0x0 0x20\n";
    assert_eq!(python(&export.unwrap(), script), expected);
}

#[test]
fn the_function_takes_just_the_values_that_a_launch_takes() {
    let export = exported(|it| it.range("plan.block", 0..=9).range("shift", -2..=2)).unwrap();
    let device = Device::open(Board::N150).unwrap();
    let (x, mut y) = (device.alloc([32, 64]).unwrap(), device.alloc([32, 64]).unwrap());
    let mut expected = String::new();
    for (block, shift) in (0..=9).flat_map(|block| (-2..=2).map(move |shift| (block, shift))) {
        if Export::new(&device, launch(&x, &mut y, block, shift)).is_ok() {
            expected += &format!("{block} {shift}\n");
        }
    }
    let script = "
for block in range(10):
    for shift in range(-2, 3):
        if error(lambda: copy(tensor(32, 64), plan_block=block, shift=shift)) is None:
            print(block, shift)";
    assert_eq!(python(&export, script), expected);
    assert!(export.text("copy_op.py").unwrap().contains(&format!("all {} launches", expected.lines().count())));
}

#[test]
fn other_values_raise_an_error_that_names_them() {
    let export = exported(|it| any_rows(it, 500).range("scale", 0.0..=1.0).range("plan.block", 2..=8)).unwrap();
    let script = r#"
x, usual = tensor(40, 64), {"scale": 1, "plan_block": 2}
transposed = tensor(40, 64)
transposed.tile.transpose_of_faces = True
for change in [{"x": tensor(501, 64)}, {"x": tensor(40, 65)}, {"x": tensor(2, 40, 64)}, {"y": tensor(41, 64)}, {"y": x},
               {"scale": float("nan")}, {"scale": 1.5}, {"plan_block": 2.0}, {"plan_block": 3}, {"scale": 2**1024},
               {"x": transposed}]:
    print(error(lambda: copy(**{"x": x, **usual, **change})))
assert not ttnn.LAUNCHES
"#;
    let expected = [
        "`rows` is 501, and the export is for 1 to 500",
        "`x` has shape [40, 65], not [40, 64]",
        "`x` has shape [2, 40, 64], not [1, 40, 64]",
        "`y` has shape [41, 64], not [40, 64]",
        "`y` is written and is the same tensor as `x`",
        "`scale` must be a finite number, and is nan",
        "`scale` is 1.5, and the export is for 0.0 to 1.0",
        "`plan_block` must be an integer, and is 2.0",
        "the program requires `suits(plan.block, shift)`, which does not hold for `plan_block = 3`",
        "`scale` is 179769",
        "`x` has transposed tiles: True",
    ];
    let printed = python(&export, script);
    assert_eq!(printed.lines().count(), expected.len());
    for (line, start) in printed.lines().zip(expected) {
        assert!(line.starts_with(start), "{line}");
    }
}

#[test]
fn a_sweep_is_not_called_a_proof() {
    let module = |most| exported(|it| any_rows(it, most).launches(20)).unwrap().text("copy_op.py").unwrap().to_owned();
    assert!(module(20).contains("Verified for every value: all 20 launches"));
    let unlimited = exported(|it| any_rows(it, 5).launches(usize::MAX)).unwrap();
    assert!(unlimited.text("copy_op.py").unwrap().contains("all 5 launches"));
    let swept = module(21);
    assert!(swept.contains("That is no proof") && !swept.contains("every value"), "{swept}");
}

#[test]
fn a_mistake_at_an_edge_is_found_with_its_values() {
    // Only the last value skips a page.
    let error =
        exported(|it| any_rows(it, 3000).value("plan.skipped", Size::new("rows", 1..=3000) / 3000)).unwrap_err();
    assert_eq!(error.code(), Code::PageOutOfRange);
    assert!(error.to_string().contains("the launch for `rows = 3000`"), "{error}");
    let unsplit = |export: DynamicExport<'_>| {
        let shape = [Size::new("rows", 1..=64), 64.into()];
        export.shape("x", &shape).shape("y", &shape).export()
    };
    let device = Device::open(Board::N150).unwrap();
    let (x, mut y) = (device.alloc([32, 64]).unwrap(), device.alloc([32, 64]).unwrap());
    assert_eq!(unsplit(Export::dynamic(&device, launch(&x, &mut y, 2, 0))).unwrap_err().code(), Code::OutputUnwritten);
}

#[test]
fn runs_are_recorded_for_the_script() {
    let export = exported(|it| any_rows(it, 500).range("scale", -1.0..=1.0).with_runs(3)).unwrap();
    let recorded: serde_json::Value = serde_json::from_str(export.text("run.json").unwrap()).unwrap();
    let runs = recorded["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 3);
    for run in runs {
        assert!(run["sizes"]["rows"].is_u64() && run["keywords"]["scale"].is_f64(), "{run}");
        assert!(export.paths().any(|path| run["tensors"][1]["expected"] == path));
    }
}

#[test]
fn what_cannot_be_dynamic_is_refused_by_name() {
    let n = || Size::new("n", 1..=4);
    let refused = |message: &str, state: &dyn for<'a> Fn(DynamicExport<'a>) -> DynamicExport<'a>| {
        let error = exported(state).unwrap_err();
        assert!(error.code() == Code::NotExportable && error.to_string().contains(message), "{error}");
    };
    refused("nothing in this export is dynamic", &|it| it.value("shift", 1));
    refused("has no argument `z`", &|it| it.shape("z", [n()]));
    refused("names no field `blocks`", &|it| it.value("plan.blocks", n()));
    refused("`plan` is not one number", &|it| it.value("plan", n()));
    refused("`shift` is no `Span`", &|it| it.split("shift", n()));
    refused("`scale` is a float", &|it| it.value("scale", n()));
    refused("`work.end` is stated twice", &|it| it.split("work", n()).value("work.end", n()));
    refused("two different ranges are called `n`", &|it| it.value("shift", n() + Size::new("n", 1..=5)));
    refused("is no range of `plan.block`", &|it| it.range("plan.block", -1..=4));
    refused("is no range of `scale`", &|it| it.range("scale", 0.0..=f64::INFINITY));
    refused("no values in the ranges were found that meet", &|it| it.range("plan.block", 0..=1));
    refused("more than 60 operators", &|it| it.value("shift", (0..100).fold(n(), |size, _| size.max(1))));

    let device = Device::open(Board::N150).unwrap();
    let x = device.alloc_in([32, 64], Sharding::height(Cores::grid(1, 1))).unwrap();
    let mut y = device.alloc([32, 64]).unwrap();
    let error = any_rows(Export::dynamic(&device, launch(&x, &mut y, 2, 0)), 64).export().unwrap_err();
    assert!(error.to_string().contains("`x` is sharded"), "{error}");
}

#[tt_kernel::program(buffers(row(depth = 1, width = x.page_width())))]
mod rows {
    use tt_kernel::prelude::*;

    #[reader(when = core.x < cores)]
    fn read(noc: Noc0, x: Input<Row<Bf16>>, cores: u32, mut row: Scratch<Row<Bf16>>) {
        noc.read(x.page(cores - 1), &mut row[0]);
        noc.read_barrier();
    }
}

#[test]
fn the_cores_of_a_kernel_and_the_width_of_a_buffer_stay_fixed() {
    let device = Device::open(Board::N150).unwrap();
    let x = device.alloc::<Row<Bf16>>([4, 64]).unwrap();
    let start = Export::dynamic(&device, rows::Args { x: &x, cores: 1 }.on(Cores::grid(2, 1)));
    let n = Size::new("n", 1..=2);
    let error = |export: DynamicExport<'_>| export.export().unwrap_err().to_string();
    assert!(error(start.clone().value("cores", &n)).contains("decides the cores of `read`"));
    assert!(error(start.clone().shape("x", [4.into(), &n * 32])).contains("decides the width or the slack of `row`"));
    start.shape("x", [n, 64.into()]).export().unwrap().text("rows_op.py").unwrap();
}

#[tt_kernel::program]
mod fill_shards {
    use tt_kernel::prelude::*;

    #[reader]
    fn fill(noc: Noc0, mut y: Shard<Output<Bf16>>) {
        for row in 0..y.page_rows() {
            for column in 0..y.page_columns() {
                let slot = row * y.stride() + column;
                let value = (y.first_row() + y.first_column() + y.pages()) as f32;
                noc.fill(&mut y[slot], value);
            }
        }
    }
}

/// The export itself holds each core's facts to those of each launch that it verifies.
#[test]
fn shards_follow_their_tensors_shape() {
    let export = |sharding: Sharding| {
        let device = Device::open(Board::N150)?;
        let mut y = device.alloc_in([64, 64], sharding)?;
        let launch = fill_shards::Args { y: &mut y }.on(Cores::grid(4, 3));
        let shape = [Size::new("batches", 1..=2), Size::new("rows", 1..=150), Size::new("columns", 1..=300)];
        Export::dynamic(&device, launch).shape("y", shape).launches(16).export()
    };
    let cores = Cores::grid(3, 2);
    let by_columns = Sharding::block(cores).with_orientation(tt_runtime::Orientation::ColumnMajor);
    for sharding in [Sharding::height(cores), Sharding::width(cores), Sharding::block(cores), by_columns] {
        let export = export(sharding).unwrap();
        assert!(export.text("fill_shards_op.py").unwrap().contains("def fill_shards(y=None, device=None, *, batches"));
    }
    let error = export(Sharding::block(cores).with_shape([64, 64])).unwrap_err();
    assert!(error.to_string().contains("`y` is sharded with a shape of its own"), "{error}");
}
