//! The command `ttc`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use tt_compile::{Array, Element};

use crate::models::{floats, integers};

/// A field of a protobuf message, of fewer than 16,384 bytes.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let bytes = parts.concat();
    [&[number << 3 | 2, bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8], &bytes[..]].concat()
}

/// An ONNX model of `y = relu(reshape(x, shape))` and `z = -x`. Its first input is `a=b/x`, of `n` floats.
fn onnx() -> Vec<u8> {
    let text = |number, text: &str| field(number, &[text.as_bytes()]);
    let node = |kind: &str, inputs: &[&str], output: &str| {
        let inputs: Vec<_> = inputs.iter().flat_map(|input| text(1, input)).collect();
        field(1, &[&inputs, &text(2, output), &text(3, "<script>"), &text(4, kind)])
    };
    let input = |name: &str, element: u8, dimension: &[u8]| {
        let tensor = field(1, &[&[8, element], &field(2, &[&field(1, &[dimension])])]);
        field(11, &[&text(1, name), &field(2, &[&tensor])])
    };
    let graph = [
        node("Reshape", &["a=b/x", "shape"], "rows"),
        node("Relu", &["rows"], "y"),
        node("Neg", &["a=b/x"], "z"),
        input("a=b/x", 1, &text(2, "n")),
        input("shape", 7, &[8, 2]),
        field(12, &[&text(1, "y")]),
        field(12, &[&text(1, "z")]),
    ];
    [&[8, 8][..], &field(7, &[&graph.concat()]), &field(8, &[&[16, 17]])].concat()
}

const INPUTS: &str = "--input a=b/x=x=1.npy --input shape=shape.npy";

/// A folder with that model and its inputs, in which commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("model.onnx"), onnx()).unwrap();
        floats(&[6], 1).save_npy(folder.path("x=1.npy")).unwrap();
        integers(Element::I32, &[2, 3]).save_npy(folder.path("shape.npy")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ttc"));
        command.current_dir(&self.0).args(line.split_whitespace());
        command
    }

    /// What it prints.
    #[track_caller]
    fn succeed(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fail(&self, line: &str, code: &str, expected: &str) {
        let output = self.command(line).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        let is_as_expected = error.starts_with(&format!("error[{code}]")) && error.contains(expected);
        assert!(output.status.code() == Some(1) && is_as_expected, "{line}: {error}");
    }

    fn array(&self, name: &str) -> Array {
        Array::load_npy(self.path(name)).unwrap()
    }

    fn visible(&self, name: &str) -> Vec<String> {
        let names =
            fs::read_dir(self.path(name)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| name != ".ttc-results").collect();
        names.sort();
        names
    }
}

#[test]
fn a_compiled_file_runs_without_its_source_and_remembers_a_shape() {
    let folder = Folder::new();
    folder.succeed(&format!("run model.onnx {INPUTS} --out first"));
    let x = floats(&[6], 1);
    let positive = x.floats().iter().map(|value| value.max(0.0)).collect();
    assert_eq!(folder.array("first/0.npy"), Array::from_floats(Element::F32, [2, 3], positive).unwrap());

    folder.fail("compile model.onnx --shape n=6", "TT0803", "`shape` decides");
    folder.succeed("compile model.onnx --shape n=6 --input shape=shape.npy -o by_dimension.ttc");
    folder.succeed("compile model.onnx --shape a=b/x=6 --input shape=shape.npy -o model.ttc");
    assert!(fs::read(folder.path("by_dimension.ttc")).unwrap() == fs::read(folder.path("model.ttc")).unwrap());
    fs::remove_file(folder.path("model.onnx")).unwrap();
    for inputs in [INPUTS, "--input a=b/x=x=1.npy"] {
        folder.succeed(&format!("run model.ttc {inputs} --out second"));
        assert_eq!(
            ["first/0.npy", "first/1.npy"].map(|it| folder.array(it)),
            ["second/0.npy", "second/1.npy"].map(|it| folder.array(it))
        );
    }
    integers(Element::I64, &[3, 2]).save_npy(folder.path("shape.npy")).unwrap();
    folder.fail(&format!("run model.ttc {INPUTS} --out second"), "TT0803", "compiled for i32[2] [2, 3]");
    folder.fail("inspect model.ttc --input x=shape.npy", "TT0803", "no input `x`");
    folder.fail("compile model.ttc --input a=b/x=shape.npy", "TT0803", "is given i64[2]");
    folder.fail("compile model.ttc -o model.ttc", "TT0606", "would be overwritten");
    folder.fail("inspect model.ttc --no-fuse", "TT0803", "is compiled already");
    folder.fail("inspect model.ttc --board p150", "TT0603", "needs a Wormhole");
}

#[test]
fn the_folder_has_only_the_last_results_and_loses_nothing_else() {
    let folder = Folder::new();
    fs::create_dir(folder.path("out")).unwrap();
    for name in ["1.npy", "2.npy", "7.npy", "notes.txt"] {
        fs::write(folder.path("out").join(name), name).unwrap();
    }
    let others = ["1.npy.old1", "2.npy.old1", "7.npy", "notes.txt"];
    for _ in 0..2 {
        folder.succeed(&format!("run model.onnx {INPUTS} --out out"));
        assert_eq!(folder.visible("out"), [&["0.npy", "1.npy"], &others[..]].concat());
    }
    folder.succeed("run model.onnx --input a=b/x=out/1.npy --input shape=shape.npy --out out");
    assert_eq!(folder.array("out/1.npy").floats(), floats(&[6], 1).floats());
    folder.fail("run model.onnx --input shape=shape.npy --shape n=6 --out out", "TT0803", "is missing");
    assert_eq!(folder.visible("out"), others);
    assert_eq!(fs::read(folder.path("out/1.npy.old1")).unwrap(), b"1.npy");
}

#[test]
fn a_run_whose_report_fails_leaves_no_results() {
    let folder = Folder::new();
    let mut reports = vec!["absent/t.json", "shape.npy"];
    if cfg!(target_os = "linux") {
        reports.push("/dev/full");
    }
    for report in reports {
        folder.succeed(&format!("run model.onnx {INPUTS} --out out --trace out/t.json"));
        assert_eq!(folder.visible("out"), ["0.npy", "1.npy", "t.json"]);
        folder.fail(&format!("run model.onnx {INPUTS} --out out --trace {report}"), "TT0606", report);
        assert_eq!(folder.visible("out"), ["t.json"]);
    }
}

#[test]
fn external_weights_are_never_overwritten() {
    let text = |number, text: &str| field(number, &[text.as_bytes()]);
    let location = field(13, &[&text(1, "location"), &text(2, "model.data")]);
    let weight = field(5, &[&[8, 1, 16, 1, 112, 1], &text(8, "w"), &location]);
    let node = field(1, &[&text(1, "w"), &text(2, "y"), &text(4, "Neg")]);
    let graph = field(7, &[&node, &weight, &field(12, &[&text(1, "y")])]);
    let folder = Folder::new();
    fs::write(folder.path("model.onnx"), [&[8, 8][..], &graph, &field(8, &[&[16, 17]])].concat()).unwrap();
    fs::write(folder.path("model.data"), 3_f32.to_le_bytes()).unwrap();
    for line in ["compile model.onnx -o", "inspect model.onnx --report", "run model.onnx --out out --trace"] {
        folder.fail(&format!("{line} model.data"), "TT0606", "would be overwritten");
    }
    folder.succeed("run model.onnx --out out");
    assert_eq!(*folder.array("out/0.npy").floats(), [-3.0]);
}

#[test]
#[cfg(target_os = "linux")]
fn arrays_that_the_host_cannot_hold_are_refused_before_the_work() {
    let folder = Folder::new();
    let large = "tensor<32768x65536xf32>";
    let module = format!("func.func @main(%arg0: {large}) -> {large} {{\n  return %arg0 : {large}\n}}\n");
    fs::write(folder.path("large.mlir"), module).unwrap();
    folder.succeed("compile large.mlir -o large.ttc");
    for (command, expected) in
        [("export", "too little memory for the input"), ("run", "too little memory for the output")]
    {
        let line = format!("ulimit -v 4000000 && exec \"$0\" {command} large.ttc --out out");
        let output = Command::new("sh").current_dir(&folder.0).args(["-c", &line, env!("CARGO_BIN_EXE_ttc")]).output();
        let output = output.unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains("TT0602") && error.contains(expected), "{error}");
    }
}

#[test]
fn mistakes_exit_with_1_and_a_code() {
    let folder = Folder::new();
    let cases = [
        ("", "TT0803", "no command"),
        ("run model.onnx", "TT0803", "--out"),
        ("compile model.onnx --shape n=six", "TT0803", "NAME=32"),
        ("compile model.onnx --shape m=6", "TT0803", "`m`"),
        ("compile model.onnx --format f8", "TT0803", "bf16"),
        ("compile model.onnx --board n151", "TT0603", "no board named"),
        ("compile model.onnx --board board.json", "TT0606", "board.json"),
        ("compile model.onnx --input shape=shape.npy --input shape=shape.npy", "TT0803", "twice"),
        ("compile model.onnx --input a=b/x=shape.npy", "TT0803", "is given i32[2]"),
        ("compile model.onnx -o model.onnx", "TT0606", "source model"),
        ("compile model.onnx --report model.onnx", "TT0606", "source model"),
        ("descriptor -o model.onnx", "TT0606", "source model"),
        ("compile model.onnx --input shape=shape.npy --report ./shape.npy", "TT0606", "would be overwritten"),
        ("compile model.onnx -o m.ttc --trace ./m.ttc", "TT0606", "written twice"),
        ("compile model.onnx -o absent/m.ttc", "TT0606", "cannot write `absent/m.ttc`"),
        ("inspect model.onnx --report .", "TT0606", "it is a folder"),
        ("functions absent.onnx", "TT0803", "no functions"),
        ("run shape.npy --out out", "TT0606", "no compiled model"),
        ("run . --out out", "TT0606", "no compiled model"),
        ("run model.onnx --out shape.npy", "TT0606", "no folder"),
    ];
    for (line, code, expected) in cases {
        folder.fail(line, code, expected);
    }
}

#[test]
fn inspect_reports_and_export_write_what_they_say() {
    let folder = Folder::new();
    folder.succeed("descriptor --board p150 -o board.json");
    let table = folder
        .succeed(&format!("compile model.onnx {INPUTS} --board board.json -o m.ttc --report p.html --trace t.json"));
    assert!(table.contains("board           p150") && table.contains("time (us)"), "{table}");
    let page = fs::read_to_string(folder.path("p.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("`<script>"));
    let trace: serde_json::Value = serde_json::from_slice(&fs::read(folder.path("t.json")).unwrap()).unwrap();
    assert!(trace.to_string().contains("<script>"));

    let overview = folder.succeed("inspect m.ttc");
    let titles: Vec<_> = overview.lines().filter_map(|line| line.strip_prefix("== ")).collect();
    assert_eq!(titles, ["Signature", "Graph", "Steps", "Memory", "Kernels"]);
    let kernels = folder.succeed("inspect m.ttc --kernels");
    assert!(kernels.contains("read_barrier") && !overview.contains("read_barrier") && !kernels.contains("== Graph"));

    folder.succeed("export m.ttc -o package");
    assert!(folder.path("package/tt_m/weights.safetensors").is_file());
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command(&format!("inspect model.onnx {INPUTS} --all"));
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_run_that_meets_wormholes_fault_splits_the_signs() {
    let folder = Folder::new();
    let model = r#"func.func @main(%a: tensor<1x32xf32>, %b: tensor<32x1xf32>) -> tensor<1x1xf32> {
        %0 = "ttir.matmul"(%a, %b) : (tensor<1x32xf32>, tensor<32x1xf32>) -> tensor<1x1xf32>
        return %0 : tensor<1x1xf32>
    }"#;
    fs::write(folder.path("dot.mlir"), model).unwrap();
    // These terms leave minus one unit of the sum's last place.
    let mut row = vec![0.0; 32];
    (row[0], row[8], row[16]) = (-1.0, -f32::EPSILON, 1.0);
    Array::from_floats(Element::F32, [1, 32], row).unwrap().save_npy(folder.path("a.npy")).unwrap();
    Array::from_floats(Element::F32, [32, 1], vec![1.0; 32]).unwrap().save_npy(folder.path("b.npy")).unwrap();
    let inputs = "--input a=a.npy --input b=b.npy --out out";

    folder.succeed("compile dot.mlir -o dot.ttc");
    folder.fail(&format!("run dot.ttc {inputs}"), "TT0505", "compile with `--split-signs`");
    folder.succeed("compile dot.mlir --split-signs -o split.ttc");
    for model in ["dot.mlir", "dot.mlir --no-fuse", "split.ttc"] {
        folder.succeed(&format!("run {model} {inputs}"));
        assert!(folder.array("out/0.npy").floats()[0].abs() <= f32::EPSILON, "{model}");
    }
}
