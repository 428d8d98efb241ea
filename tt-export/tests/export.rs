//! What export refuses, where it puts set-up calls, and how it treats a folder.

mod common;

use std::fs;
use std::path::PathBuf;

use common::{CORE, assert_refused, placer};
use tt_export::{Export, ExportOptions};
use tt_runtime::{Any, Board, Code, Cores, DataFormat, Device, Placement, Result, Row, Sharding};

fn device() -> Device {
    Device::open(Board::N150).unwrap()
}

/// Exports a reader that fetches `page` of a tensor of two tiles.
fn fetch(format: DataFormat, page: &str) -> Result<Export> {
    fetch_with(Export::options(), format, page)
}

fn fetch_with(options: ExportOptions, format: DataFormat, page: &str) -> Result<Export> {
    let kernel = format!(
        "#[reader] fn read(noc: Noc0, x: Input<{format:?}>, mut tile: Scratch<{format:?}>) {{
            noc.read(x.page(0), &mut tile[0]);
            noc.read_barrier();
            let page = {page};
            noc.read(x.page(page), &mut tile[0]);
            noc.read_barrier();
        }}"
    );
    let device = device();
    let x = device.alloc_as::<Any>(format, [32, 64], Placement::Dram)?;
    options.export(&device, placer("buffers(tile = 1)", &kernel).tensor("x", &x).finish())
}

#[test]
fn a_faulty_launch_is_refused() {
    assert_eq!(fetch(DataFormat::Bf16, "2").unwrap_err().code(), Code::PageOutOfRange);
}

#[test]
fn an_undecided_launch_goes_out_only_if_asked_and_with_a_note() {
    assert_refused(fetch(DataFormat::U32, "tile[0].load(0)"), "which page this is depends on data");
    let has_note = |export: &Export| export.text("sample_op.py").unwrap().contains("could not decide");
    let [safe, steered] = ["1", "tile[0].load(0)"]
        .map(|page| fetch_with(Export::options().allow_undecided(true), DataFormat::U32, page).unwrap());
    assert!(safe.undecided().is_none() && !has_note(&safe));
    assert!(steered.undecided().is_some() && has_note(&steered));
}

#[test]
fn what_metalium_lacks_is_refused_by_name() {
    assert_refused(fetch(DataFormat::F16, "1"), "`x` holds f16");

    let device = device();
    let x = device.alloc_in::<Row<tt_runtime::Bf16>>([4, 40], Sharding::width(Cores::grid(2, 1))).unwrap();
    let launch = placer("", "#[reader] fn read(x: Input<Row<Bf16>>) {}").tensor("x", &x).finish();
    assert_refused(Export::new(&device, launch), "ttnn cannot hold `x`");
}

/// The function of a program that reads `a` and `b` and writes `y`, for which it is given these of three tensors.
fn function_for([a, b, y]: [usize; 3]) -> (String, Export) {
    let kernels =
        "#[reader] fn read(noc: Noc0, a: Input<Bf16>, b: Input<Bf16>, y: Output<Bf16>, mut tile: Scratch<Bf16>) {
        noc.read(a.page(0), &mut tile[0]); noc.read(b.page(0), &mut tile[1]); noc.read_barrier();
        noc.write(&tile[1], y.page(0)); noc.write_barrier();
    }";
    let device = device();
    let tensors = [(); 3].map(|()| device.upload::<tt_runtime::Bf16>(&[1.0; 1024], [32, 32]).unwrap());
    let launch = placer("buffers(tile = 2)", kernels).tensor("a", &tensors[a]).tensor("b", &tensors[b]);
    let (export, _) = Export::with_run(&device, launch.tensor("y", &tensors[y]).finish()).unwrap();
    (export.text("sample_op.py").unwrap().split_once("def sample").unwrap().1.to_owned(), export)
}

#[test]
fn one_tensor_for_two_inputs_stays_two_parameters() {
    let (function, export) = function_for([0, 0, 2]);
    assert_eq!(function, function_for([0, 1, 2]).0);
    assert!(function.starts_with("(a, b, y=None):") && function.contains(r#"_check_apart(["y"], a=a, b=b, y=y)"#));
    assert_eq!(export.paths().filter(|path| path.ends_with(".input.bin")).collect::<Vec<_>>(), ["data/a.input.bin"]);
}

#[test]
fn no_function_hides_a_builtin_that_its_module_calls() {
    let script = "
import builtins, pathlib, symtable, sys
scopes = [symtable.symtable(pathlib.Path(path).read_text(), path, 'exec') for path in sys.argv[1:]]
for scope in scopes:
    scopes += scope.get_children()
    if scope.get_type() == 'function':
        print(*(name for name in scope.get_globals() if name.islower() and hasattr(builtins, name)))";
    let files = ["preamble", "dynamic", "mesh"].map(|it| format!("{}/src/python/{it}.py", env!("CARGO_MANIFEST_DIR")));
    let output = std::process::Command::new("python3").args(["-c", script]).args(files).output().unwrap();
    let called = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && called.contains("len"), "{}", String::from_utf8_lossy(&output.stderr));
    let keeps_name = |name: &str| {
        let text = format!("#[program] mod {name} {{ use tt_kernel::prelude::*; #[reader] fn idle() {{}} }}");
        let program = tt_kernel_parse::compile("sample.rs", &text).unwrap().program.unwrap();
        let launch = tt_kernel::__private::Placer::lowered(program.into(), CORE.into()).finish();
        let export = Export::new(&device(), launch).unwrap();
        export.text(&format!("{name}_op.py")).unwrap().contains(&format!("\ndef {name}("))
    };
    for name in called.split_whitespace().collect::<std::collections::BTreeSet<_>>() {
        assert!(!keeps_name(name), "a program called `{name}` would hide it");
    }
    // The first release left these as they are.
    assert!(["min", "zip", "isinstance"].into_iter().all(keeps_name));
}

#[test]
fn a_launch_in_place_must_be_called_in_place() {
    let (function, _) = function_for([0, 1, 1]);
    assert!(function.starts_with("(a, b, y=None):") && function.contains(r#"_check_same("b", b, "y", y)"#));
    assert!(function.contains(r#"_check_apart(["b"], a=a, b=b)"#), "{function}");
}

/// A compute kernel that does `math` and then `packs` in a loop, and the description of its run.
fn compute(math: &str, packs: &str) -> (String, String) {
    let kernel = format!(
        "#[compute] fn work(mut regs: DstRegs, a: Shard<Input<Bf16>>, b: Shard<Input<Bfp8>>,
            mut y: Shard<InOut<Bf16>>, mut z: Shard<InOut<F32>>) {{
            for round in 0..a.pages() {{
                let dst = regs.acquire(); {math} let dst = dst.commit(); {packs} dst.release();
            }}
        }}"
    );
    let device = device();
    let [a, b, y, z] = [DataFormat::Bf16, DataFormat::Bfp8, DataFormat::Bf16, DataFormat::F32]
        .map(|format| device.upload_as::<Any>(format, &[1.0; 2048], [64, 32], Sharding::height(CORE.into())).unwrap());
    let launch = placer("", &kernel).tensor("a", &a).tensor("b", &b).tensor("y", &y).tensor("z", &z).finish();
    let (export, _) = Export::with_run(&device, launch).unwrap();
    ["kernels/work.cpp", "run.json"].map(|path| export.text(path).unwrap().to_owned()).into()
}

/// The set-up calls before the kernel's loop, and those from there on.
fn setup_calls(math: &str, packs: &str) -> [Vec<String>; 2] {
    let source = compute(math, packs).0;
    let (before, inside) = source.split_once("for (uint32_t round").unwrap();
    let is_setup = |name: &&str| ["init", "config", "mask"].iter().any(|word| name.contains(word));
    [before, inside].map(|text| {
        let names = text.lines().filter_map(|line| line.trim().split_once(['(', '<'])).map(|(name, _)| name);
        names.filter(is_setup).map(str::to_owned).collect()
    })
}

#[test]
fn what_a_loop_does_not_change_is_set_before_it() {
    let [before, inside] = setup_calls("dst[0].add(&a[0], &b[0]); dst[0].abs();", "dst[0].pack(&mut y[0]);");
    assert_eq!(before, ["add_init", "abs_tile_init"]);
    assert!(inside.is_empty(), "{inside:?}");
}

#[test]
fn formats_are_set_again_where_they_alternate() {
    let math = "dst[0].copy(&a[0]); dst[1].copy(&b[0]); dst[2].copy(&b[1]);";
    let [before, inside] = setup_calls(math, "dst[0].pack(&mut y[0]); dst[1].pack(&mut z[0]);");
    assert!(before.is_empty(), "{before:?}");
    let (unpacker, packer) = ("reconfig_data_format", "pack_reconfig_data_format");
    assert_eq!(inside, [unpacker, "copy_init", unpacker, "copy_init", packer, packer]);
}

#[test]
fn a_mask_follows_its_slot() {
    let math = "dst[0].reduce_sum_row(&a[0], &a[1]); dst[1].copy(&a[0]);";
    let [_, inside] = setup_calls(math, "dst[1].pack(&mut y[0]); dst[0].pack(&mut y[1]);");
    assert_eq!(inside, ["reduce_init", "copy_init", "reduce_uninit", "ttk::mask_packer", "reduce_uninit"]);

    let either = "if round == 0 { dst[0].reduce_sum_row(&a[0], &a[1]); } else { dst[0].copy(&a[0]); }";
    assert!(compute(either, "dst[0].pack(&mut y[0]);").0.contains("if (reduced_axis[0] == 1)"));
}

#[test]
fn a_function_of_the_library_is_exported_once_as_instructions() {
    let math = "dst[0].copy(&a[0]); dst[0].exp(); dst[0].abs(); dst[0].exp();";
    let kernel = compute(math, "dst[0].pack(&mut y[0]); dst[0].pack(&mut z[0]);").0;
    assert_eq!(kernel.matches("TTK_VECTOR_FUNCTION apply_exp(").count(), 1, "{kernel}");
    assert_eq!(kernel.matches("ttk::apply_exp(0, 0);").count(), 2, "{kernel}");
    // `abs` has had an init of its own in between.
    assert_eq!(kernel.matches("ttk::vector_init();").count(), 2, "{kernel}");
    assert!(kernel.contains("TTI_SFPMAD(") && !kernel.contains("exp_tile"), "{kernel}");
}

fn empty_folder(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    folder
}

#[test]
fn an_export_replaces_the_last_one_and_nothing_else() {
    let folder = empty_folder("replaced");
    fetch(DataFormat::Bf16, "1").unwrap().write(&folder).unwrap();
    fs::write(folder.join("kernels/notes.txt"), "mine").unwrap();
    let other = Export::new(&device(), placer("", "#[writer] fn idle() {}").finish()).unwrap();
    other.write(&folder).unwrap();
    assert!(folder.join("kernels/idle.cpp").exists() && !folder.join("kernels/read.cpp").exists());
    assert_eq!(fs::read_to_string(folder.join("kernels/notes.txt")).unwrap(), "mine");
}

#[test]
fn a_folder_of_the_first_release_is_still_recognised() {
    let folder = empty_folder("first_release");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("sample_op.py"), "a").unwrap();
    let ledger = "# The files that tt-export wrote here, and may replace.\naf63dc4c8601ec8c sample_op.py\n";
    fs::write(folder.join(".tt-export"), ledger).unwrap();
    fetch(DataFormat::Bf16, "1").unwrap().write(&folder).unwrap();
    assert!(fs::read_to_string(folder.join("sample_op.py")).unwrap().contains("def sample("));
}

#[test]
fn a_file_that_was_edited_or_is_foreign_stops_the_export() {
    let (folder, export) = (empty_folder("edited"), fetch(DataFormat::Bf16, "1").unwrap());
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("sample_op.py"), "mine").unwrap();
    assert_eq!(export.write(&folder).unwrap_err().code(), Code::ExportFolder);
    assert!(!folder.join("kernels").exists());

    fs::remove_file(folder.join("sample_op.py")).unwrap();
    export.write(&folder).unwrap();
    fs::write(folder.join("kernels/read.cpp"), "tuned").unwrap();
    assert!(export.write(&folder).unwrap_err().to_string().contains("read.cpp"));
    assert_eq!(fs::read_to_string(folder.join("kernels/read.cpp")).unwrap(), "tuned");
    assert_eq!(export.write(folder.join("sample_op.py")).unwrap_err().code(), Code::ExportFolder);
}

/// Runs itself again in a process whose files may have only a few blocks.
#[test]
#[cfg(unix)]
fn an_export_that_fails_leaves_the_old_one_and_can_be_repeated() {
    let second = fetch(DataFormat::U32, "0").unwrap();
    if let Some(folder) = std::env::var_os("EXPORT_UNDER_LIMIT") {
        return assert_eq!(second.write(folder).unwrap_err().code(), Code::ExportFolder);
    }
    let (folder, first) = (empty_folder("limited"), fetch(DataFormat::Bf16, "1").unwrap());
    let holds = |export: &Export| {
        export.paths().all(|path| fs::read_to_string(folder.join(path)).ok().as_deref() == export.text(path))
    };
    let under_limit = |signal: &str| {
        let mut child = std::process::Command::new("sh");
        child.args(["-c", &format!("trap {signal} XFSZ; ulimit -c 0; ulimit -f 2; exec \"$0\" an_export_that_fails")]);
        child.arg(std::env::current_exe().unwrap()).env("EXPORT_UNDER_LIMIT", &folder).output().unwrap().status
    };
    let (ignored, fatal) = ("''", "-");
    assert!(under_limit(ignored).success() && !folder.exists());

    first.write(&folder).unwrap();
    let entries = || fs::read_dir(&folder).unwrap().count();
    let before = entries();
    assert!(under_limit(ignored).success() && holds(&first) && entries() == before);
    assert!(!under_limit(fatal).success() && holds(&first));
    second.write(&folder).unwrap();
    assert!(holds(&second) && entries() == before);
}
