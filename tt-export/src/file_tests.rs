//! Tests that are files: a small program, and below a line what the export makes of it.
//!
//! `UPDATE_SNAPSHOTS=1` rewrites the part below the line. The program is launched on two cores, with tensors of four
//! tiles, but not verified. Its IR is first edited by the names of its parameters:
//!
//! | Name | Becomes |
//! |---|---|
//! | `present_x`, `absent_x` | optional, and given or not; its `pages()` is the fact `Present` |
//! | `x__2` | `x[2]` |
//! | any plain value | 1, 2, 3 and so on; of an array, the first core gets two words and the second three |

use std::path::Path;
use std::sync::Arc;

use tt_kernel::__private::{Placer, layout};
use tt_kernel::Cores;
use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::{Expr, Fact, Function, ParamKind, View, edit_all_exprs};
use tt_kernel_ir::program::Program;
use tt_kernel_ir::scalar::{Ty, Word};
use tt_runtime::__private::{Binding, ComputeSync, Placed};
use tt_runtime::{Any, Board, Device, Placement, Sharding};

use crate::assumptions::Assumptions;
use crate::python::{RecordedRun, Script};
use crate::{Export, Translation};

const SEPARATOR: &str = "--------------------------------------------------------------------------------\n";

/// Holds the file `tests/PATH.txt` to what `show` makes of its program.
pub(crate) fn check(path: &str, show: impl FnOnce(&Placed<'_>) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/{path}.txt"));
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let (source, expected) = text.split_once(SEPARATOR).unwrap_or((&text, ""));
    let found = with_launch(source, show);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, format!("{source}{SEPARATOR}{found}")).unwrap();
    } else {
        assert!(found == expected, "{} now gives:\n{found}", path.display());
    }
}

pub(crate) fn with_launch<T>(source: &str, test: impl FnOnce(&Placed<'_>) -> T) -> T {
    let compiled = tt_kernel_parse::compile("sample.rs", source).unwrap();
    assert!(compiled.errors.is_empty(), "{:?} in\n{source}", compiled.errors);
    let mut draft = compiled.program.unwrap().into_draft();
    for kernel in &mut draft.kernels {
        edit_by_names(&mut kernel.function);
    }
    let program = Arc::new(Program::new(draft).unwrap());

    let device = Device::open(Board::N150).unwrap();
    let cores = Cores::row(0, 0..2);
    let mut placer = Placer::lowered(program.clone(), cores.into());
    let mut tensors = Vec::new();
    for function in program.kernels.iter().map(|kernel| &kernel.function) {
        for param in &function.params {
            match param.kind {
                ParamKind::Tensor(_, view, page) => {
                    let placement = if view == View::Shard { Sharding::height(cores).into() } else { Placement::Dram };
                    let format = page.format.unwrap_or(DataFormat::Bf16);
                    tensors.push((&param.name, device.alloc_as::<Any>(format, [128, 32], placement).unwrap()));
                }
                ParamKind::Value(_) => {
                    let var = &function.vars[param.words[0].0];
                    placer = match (var.ty, var.len) {
                        (Ty::U32, None) => placer.uniform(&param.name, &layout(), &0_u32),
                        (Ty::U32, Some(8)) => placer.uniform(&param.name, &layout(), &[0_u32; 8]),
                        (Ty::U64, Some(8)) => placer.uniform(&param.name, &layout(), &[0_u64; 8]),
                        _ => panic!("`{}` must be a `u32`, or an array of eight `u32` or `u64`", param.name),
                    };
                }
                _ => {}
            }
        }
    }
    for (name, tensor) in &tensors {
        placer = placer.tensor(name, tensor);
    }
    let launch = placer.finish();
    let mut placed = crate::program::place(&device, &launch).unwrap();
    edit_launch(&mut placed);
    test(&placed)
}

fn edit_by_names(function: &mut Function) {
    for param in &mut function.params {
        param.optional = param.name.starts_with("present_") || param.name.starts_with("absent_");
        if let Some((array, index)) = param.name.split_once("__") {
            param.name = format!("{array}[{index}]");
        }
    }
    edit_all_exprs(&mut function.body, &mut |expr| {
        if let Expr::Fact(fact @ Fact::Pages, resource) = expr
            && resource.param().is_some_and(|param| function.params[param].optional)
        {
            *fact = Fact::Present;
        }
    });
}

fn edit_launch(placed: &mut Placed<'_>) {
    // An absent buffer is declared last, so the others keep their indices.
    placed.buffers.pop_if(|buffer| buffer.name.starts_with("absent_"));
    for kernel in &mut placed.kernels {
        for (number, param) in kernel.function().params.clone().iter().enumerate() {
            if param.name.starts_with("absent_") {
                kernel.bindings[number] = Binding::None;
            }
            for (core, instance) in kernel.instances.iter_mut().enumerate() {
                instance.words[number] = (1..=param.words.len().min(core + 2) as Word).collect();
            }
        }
    }
}

/// Holds `tests/language/NAME.txt` to its C++, its Python function and its MLIR.
fn check_export(name: &str) {
    check(&format!("language/{name}"), |placed| {
        let translation =
            Translation::new(placed, ComputeSync::Free, &Assumptions::default(), Export::options()).unwrap();
        let mut script = Script::new(&translation.program, &translation.sources, &translation.module);
        script.runs.push(RecordedRun { folder: "data".into(), choices: Vec::new() });
        let export =
            Export::of_files(translation.files(), Assumptions::default()).with_mlir(translation.program.clone());
        let mut shown = String::new();
        for path in export.paths().filter(|path| !path.ends_with(".hpp")) {
            let text = export.text(path).unwrap();
            assert!(!text.contains("absent"), "{path} names what the launch lacks:\n{text}");
            let own = text.split_once("# What each tensor must be.\n").map_or(text, |(_, own)| own);
            if !path.ends_with(".mlir") {
                shown += &format!("==== {path}\n{own}");
            }
        }
        #[cfg(feature = "mlir")]
        assert!(export.not_in_mlir().is_empty(), "{:?}", export.not_in_mlir());
        let (path, description) = &script.files()[0];
        shown + &format!("==== {path}\n{description}")
    });
}

#[test]
fn an_absent_parameter_leaves_no_trace() {
    check_export("optional");
}

#[test]
fn arrays_of_resources_are_indexed_at_run_time() {
    check_export("arrays");
}

#[test]
fn a_slice_is_as_long_as_the_longest_and_is_read_in_place() {
    check_export("slices");
}
