//! Launches any program that stands on its own, with arguments made up from its parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use tt_export::Export;
use tt_kernel::__private::{Placer, layout};
use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{Function, Op, PageType, ParamKind, Shape, View, any};
use tt_kernel_ir::program::Program;
use tt_kernel_ir::scalar::Ty;
use tt_runtime::{Any, Board, Cores, DataFormat, Device, Placement, Row, Sharding, Tensor, Verdict};

use crate::answers::{check, check_report};
use crate::harness::Case;

enum Pages {
    Tiles(Tensor<Any>),
    Rows(Tensor<Row<Any>>),
}

/// Whether this file can make up its arguments, and it prints nothing.
fn can_launch(function: &Function) -> bool {
    let has_simple_params = function.params.iter().all(|param| match &param.kind {
        ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page) => page.format.is_some(),
        ParamKind::Value(Shape::Scalar(ty)) => matches!(ty, Ty::U32 | Ty::Bool | Ty::F32),
        ParamKind::Value(shape) => matches!(shape, Shape::Span | Shape::Core),
        _ => true,
    });
    has_simple_params && !any(&function.body, &|stmt| matches!(stmt.as_op(), Some(Op::Print(_))))
}

fn number(random: &mut Rng) -> u32 {
    if random.u8(..12) > 0 { random.u32(1..4) } else { random.choice([0, 33, 1 << 16, 1 << 31, u32::MAX]).unwrap() }
}

fn tensor(device: &Device, page: PageType, placement: Placement) -> Pages {
    let (format, shape) = (page.format.unwrap_or(DataFormat::Bf16), [128, 64]);
    if page.row == Some(true) {
        let empty = device.alloc_as::<Row<Any>>(format, shape, placement).unwrap();
        let bytes = vec![0; (empty.pages() * empty.page_bytes()) as usize];
        Pages::Rows(device.upload_bytes(format, &bytes, shape, placement).unwrap())
    } else {
        let empty = device.alloc_as::<Any>(format, shape, placement).unwrap();
        let bytes = vec![0; (empty.pages() * empty.page_bytes()) as usize];
        Pages::Tiles(device.upload_bytes(format, &bytes, shape, placement).unwrap())
    }
}

/// Verifies, runs and exports `program`. Returns whether it was fit to launch.
pub fn try_out(case: &Case, program: Result<Program, Diagnostic>) -> bool {
    let program = match program {
        Ok(program) => program,
        Err(error) => {
            // These programs type-check, so the verifier may only miss what lies outside their module.
            assert!(error.message.ends_with("is not known"), "the verifier refuses a well-typed program:\n{error}");
            return false;
        }
    };
    let functions: Vec<_> = program.functions().collect();
    if !functions.iter().all(|function| can_launch(function)) {
        return false;
    }
    let params = functions.iter().flat_map(|function| &function.params).filter(|param| param.name != "core");
    let params: BTreeMap<_, _> = params.map(|param| (param.name.clone(), param.kind.clone())).collect();
    let (program, mut random) = (Arc::new(program), case.random());
    let device = Device::open(random.choice([Board::N150, Board::P150]).unwrap()).unwrap();
    for side in [1, 1, 2] {
        let cores = Cores::grid(side, random.u32(1..=side));
        let tensors = params.iter().filter_map(|(name, kind)| match *kind {
            ParamKind::Tensor(_, View::Shard, page) => {
                Some((name, tensor(&device, page, Sharding::height(cores).into())))
            }
            ParamKind::Tensor(.., page) => Some((name, tensor(&device, page, Placement::Dram))),
            _ => None,
        });
        let tensors: Vec<_> = tensors.collect();
        let mut placer = Placer::lowered(Arc::clone(&program), cores.into());
        for (name, kind) in &params {
            let ParamKind::Value(shape) = kind else { continue };
            let value = number(&mut random);
            case.log(format!("{name} from {value}, on {cores}"));
            placer = match shape {
                Shape::Scalar(Ty::Bool) => placer.uniform(name, &layout(), &(value % 2 == 1)),
                Shape::Scalar(Ty::F32) => placer.uniform(name, &layout(), &(value as f32)),
                Shape::Span => placer.per_core(name, &layout(), &tt_runtime::split(value.saturating_mul(4))),
                Shape::Core => placer.uniform(name, &layout(), &(value - value.min(1), 0_u32)),
                _ => placer.uniform(name, &layout(), &value),
            };
        }
        for (name, pages) in &tensors {
            placer = match pages {
                Pages::Tiles(tensor) => placer.tensor(name, tensor),
                Pages::Rows(tensor) => placer.tensor(name, tensor),
            };
        }
        let launch = placer.finish().threads(1).step_limit(2000).trace(random.bool());
        assert!(!launch.to_string().is_empty());
        let (verdict, run) = (device.verify(&launch), check(device.run(&launch)));
        assert!(run.is_none() || !matches!(verdict, Verdict::Faulty(_)), "it runs, but {verdict}");
        run.iter().for_each(check_report);
        let export = Export::options().allow_undecided(true).export(&device, &launch);
        if let Err(error) = &export {
            assert!(!error.to_string().contains("a bug in tt-export"), "{error}");
        }
        if let Some(export) = check(export) {
            // The MLIR is printed only when it is read.
            assert!(export.paths().all(|path| export.text(path).is_some()));
        }
    }
    true
}
