//! What export refuses, where it puts set-up calls, and how it treats a folder.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use tt_export::Export;
use tt_kernel::__private::Placer;
use tt_runtime::{Any, Board, Code, Core, Cores, DataFormat, Device, Placement, Result, Row, Sharding};

const CORE: Core = Core::new(0, 0);

fn device() -> Device {
    Device::open(Board::N150).unwrap()
}

fn placer<'a>(buffers: &str, kernels: &str) -> Placer<'a> {
    let text = format!("#[program({buffers})] mod sample {{ use tt_kernel::prelude::*; {kernels} }}");
    let compiled = tt_kernel_check::compile("sample.rs", &text).unwrap();
    assert!(compiled.errors.is_empty(), "{:?}", compiled.errors);
    Placer::lowered(Arc::new(compiled.program), CORE.into())
}

/// Exports a reader that fetches `page` of a tensor of two tiles.
fn fetch(format: DataFormat, page: &str) -> Result<Export> {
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
    Export::new(&device, placer("buffers(tile = 1)", &kernel).tensor("x", &x).finish())
}

#[test]
fn a_faulty_launch_is_refused() {
    assert_eq!(fetch(DataFormat::Bf16, "2").unwrap_err().code(), Code::PageOutOfRange);
}

#[test]
fn only_an_undecided_launch_has_a_note() {
    let has_note = |export: &Export| export.text("sample_op.py").unwrap().contains("could not decide");
    let (safe, steered) = (fetch(DataFormat::U32, "1").unwrap(), fetch(DataFormat::U32, "tile[0].load(0)").unwrap());
    assert!(safe.undecided().is_none() && !has_note(&safe));
    assert!(steered.undecided().is_some() && has_note(&steered));
}

fn assert_refused(result: Result<Export>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == Code::NotExportable && error.to_string().contains(cause), "{error}");
}

#[test]
fn what_metalium_lacks_is_refused_by_name() {
    assert_refused(fetch(DataFormat::F16, "1"), "`x` holds f16");
    assert_refused(
        fetch(DataFormat::Bf16, "{ let mut table = [0; 1024]; table[5] = 1; table[x.pages() as usize] }"),
        "4096 bytes",
    );

    let device = device();
    let x = device.alloc_in::<Row<tt_runtime::Bf16>>([4, 40], Sharding::width(Cores::grid(2, 1))).unwrap();
    let launch = placer("", "#[reader] fn read(x: Input<Row<Bf16>>) {}").tensor("x", &x).finish();
    assert_refused(Export::new(&device, launch), "ttnn cannot hold `x`");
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
fn only_what_an_approximation_reaches_has_a_tolerance() {
    let packs = "dst[0].pack(&mut y[0]); dst.release();
        let dst = regs.acquire(); dst[0].copy(&a[0]); let dst = dst.commit(); dst[0].pack(&mut z[0]);";
    let description = compute("dst[0].copy(&a[0]); dst[0].exp();", packs).1;
    assert!(description.contains(r#"y.expected.bin", "tolerance": 0.015625"#), "{description}");
    assert!(description.contains(r#"z.expected.bin", "tolerance": 0.0}"#), "{description}");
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
