//! Launches any program that stands on its own, with arguments made up from its parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use tt_export::Export;
use tt_kernel::__private::{Placer, layout};
use tt_kernel_ir::ir::{Expr, Function, Op, PageType, ParamKind, Shape, StmtKind, View, walk};
use tt_kernel_ir::program::Program;
use tt_kernel_ir::scalar::{Ty, UNKNOWN};
use tt_runtime::{Any, Board, Cores, DataFormat, Device, Placement, Row, Sharding, Tensor, Verdict};

use crate::answers::{check, check_report};
use crate::harness::Case;

enum Pages {
    Tiles(Tensor<Any>),
    Rows(Tensor<Row<Any>>),
}

/// Whether lowering saw all of it, as it does after rustc.
fn is_whole(function: &Function) -> bool {
    let mut whole = function.params.iter().all(|param| match &param.kind {
        ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page) => page.format.is_some(),
        ParamKind::Value(Shape::Scalar(ty)) => matches!(ty, Ty::U32 | Ty::Bool | Ty::F32),
        ParamKind::Value(shape) => matches!(shape, Shape::Span | Shape::Core),
        kind => !matches!(kind, ParamKind::Unknown | ParamKind::Noc(ParamKind::GENERIC_NOC)),
    });
    walk(&function.body, &mut |stmt| {
        whole &= !matches!(&stmt.kind, StmtKind::Op(op) if matches!(**op, Op::Opaque { .. } | Op::Print(_)));
        stmt.for_each_expr(&mut |expr| expr.walk(&mut |expr| whole &= !matches!(expr, Expr::Const(UNKNOWN, _))));
    });
    whole && function.vars.iter().all(|var| var.ty != Ty::Unknown)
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
pub fn try_out(case: &Case, program: Program) -> bool {
    let sizes = program.buffers.iter().flat_map(|buffer| buffer.width.iter().chain([&buffer.depth]));
    let conditions = program.kernels.iter().flat_map(|kernel| kernel.when.iter().chain(&kernel.requires));
    let formulas = sizes.chain(conditions).chain(&program.requires).map(|formula| &formula.function);
    let functions: Vec<_> = program.kernels.iter().map(|kernel| &kernel.function).chain(formulas).collect();
    if !functions.iter().all(|function| is_whole(function)) {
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
        _ = check(Export::options().allow_undecided(true).export(&device, &launch));
    }
    true
}
