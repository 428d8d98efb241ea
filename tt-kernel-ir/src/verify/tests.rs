//! Each rule, with IR that breaks it and IR like it that does not.

use crate::DataFormat::{Bf16, Bfp8, F32, U32};
use crate::ir::Access::{InOut, Input, Output};
use crate::ir::End::{Consumer, Local, Producer, Scratch};
use crate::ir::ParamKind::{Buffer, Noc, Semaphore, Tensor};
use crate::ir::Side::{Back, Front};
use crate::ir::*;
use crate::machine::Bytecode;
use crate::program::{Draft, Formula, Kernel, Limits, Program};
use crate::scalar::{BinOp, Ty, UNKNOWN, UnOp};
use crate::testing::*;
use crate::{Code, Diagnostic, DstMode, PackMode, TileOp};

const DST: ParamKind = ParamKind::Dst(DstMode { wide: false, full_sync: false });
const ROWS: PageType = PageType { format: Some(Bf16), row: Some(true), ..PageType::UNKNOWN };

fn draft(kernels: Vec<(Role, Function)>) -> Draft {
    // Malformed IR does not compile, and the verifier does not read the code.
    let kernel = |(role, function)| Kernel {
        role,
        function,
        code: Bytecode::compile(&Function::empty("")),
        when: None,
        requires: Vec::new(),
        allowed: Vec::new(),
    };
    Draft {
        name: "test".into(),
        kernels: kernels.into_iter().map(kernel).collect(),
        buffers: Vec::new(),
        requires: Vec::new(),
        arguments: Vec::new(),
        wired_by_name: false,
        limits: Limits::default(),
        allowed: Vec::new(),
    }
}

type Verdict = Result<Program, Diagnostic>;

/// Verifies a kernel that takes NoC 0, or DST if it computes.
fn kernel(role: Role, body: impl FnOnce(&mut Function) -> Vec<Stmt>) -> Verdict {
    let mut function = Function::empty("k");
    function.add_param("own", if role == Role::Compute { DST } else { Noc(0) });
    function.body = body(&mut function);
    Program::new(draft(vec![(role, function)]))
}

/// Verifies a kernel that also takes `a` and `b`, and does one thing with them.
fn one_op(role: Role, a: ParamKind, b: ParamKind, op: impl FnOnce(&Expr, &Expr) -> Vec<Op<Expr>>) -> Verdict {
    kernel(role, |f| op(&f.add_param("a", a), &f.add_param("b", b)).into_iter().map(effect).collect())
}

#[track_caller]
fn refused(verdict: Verdict, code: Code, words: &str) {
    let error = verdict.expect_err("the verifier accepts it");
    assert!(error.code == code && error.message.contains(words), "{error}");
}

fn reader(kind: StmtKind) -> Verdict {
    kernel(Role::Reader, |_| vec![Stmt { kind, loc: BODY }])
}

fn assigning(ty: Ty, value: Expr) -> Verdict {
    kernel(Role::Reader, |f| vec![assign(f.add_var("v", ty), value)])
}

fn open(buffer: &Expr, side: Side) -> Op<Expr> {
    Op::Open { buffer: buffer.clone(), side, count: Expr::u32(1) }
}

fn tile(resource: &Expr) -> Tile<Expr> {
    Tile { resource: resource.clone(), index: Expr::u32(0) }
}

fn tensor_page(tensor: &Expr) -> Far<Expr> {
    Far::Page { tensor: tensor.clone(), page: Expr::u32(0), offset: Expr::u32(0), len: width(tensor) }
}

#[test]
fn ids_are_in_range() {
    refused(assigning(Ty::U32, Expr::Var(VarId::new(1))), Code::NotInSubset, "no variable 1");
    refused(assigning(Ty::Resource, Expr::resource(ParamId::new(1))), Code::NotInSubset, "no parameter 1");
    let stray = Stmt { kind: StmtKind::Return, loc: Loc::new(2) };
    refused(kernel(Role::Reader, |_| vec![stray]), Code::NotInSubset, "no place 2");
    let edited = |edit: fn(&mut Function)| {
        kernel(Role::Reader, |f| {
            edit(f);
            Vec::new()
        })
    };
    edited(|f| f.origins[BODY].call = Some(HEAD)).unwrap();
    refused(edited(|f| f.origins[BODY].call = Some(BODY)), Code::NotInSubset, "a place in the source");
    refused(edited(|f| f.params[0].words.push((VarId::new(0), 0))), Code::NotInSubset, "a word of `own`");
}

#[test]
fn labels_are_in_scope() {
    let label = Label::new(0);
    let in_loop = |kind| StmtKind::Loop { label, body: vec![Stmt { kind, loc: BODY }] };
    let in_block = |kind| StmtKind::Block { label, helper: None, body: vec![Stmt { kind, loc: BODY }] };
    reader(in_loop(StmtKind::Continue(label))).unwrap();
    reader(in_block(StmtKind::Break(label))).unwrap();
    refused(reader(StmtKind::Break(label)), Code::NotInSubset, "`break`");
    refused(reader(in_block(StmtKind::Continue(label))), Code::NotInSubset, "`continue`");
    refused(reader(in_loop(in_block(StmtKind::Return))), Code::NotInSubset, "same label");
}

#[test]
fn operands_have_the_right_types() {
    let (one, wide, yes) = (|| Expr::u32(1), || Expr::Const(1, Ty::U64), || Expr::bool(true));
    assigning(Ty::U32, binary(BinOp::Shl, Ty::U32, one(), wide())).unwrap();
    for (value, words) in [
        (wide(), "the value for `v` must be `u32`, and is `u64`"),
        (binary(BinOp::Add, Ty::U32, one(), wide()), "the right operand of `+`"),
        (binary(BinOp::Add, Ty::Bool, yes(), yes()), "`bool` has no `+`"),
        (Expr::Unary(UnOp::Neg, Ty::U32, Box::new(one()), BODY), "`u32` has no `-`"),
        (Expr::select(one(), one(), one()), "the condition"),
        (Expr::select(yes(), one(), wide()), "second branch"),
        (Expr::Cast(Ty::Resource, Ty::U32, Box::new(Expr::NO_RESOURCE)), "no `as`"),
    ] {
        refused(assigning(Ty::U32, value), Code::NotInSubset, words);
    }
    let error = reader(StmtKind::Op(Box::new(Op::Locate { x: one(), y: wide() }))).unwrap_err();
    assert_eq!(error.message, "a coordinate must be `u32`, and is `u64`");
    assert_eq!(error.labels[0].location.line, 2);
}

#[test]
fn arrays_are_used_as_arrays() {
    let store = |len, index| {
        kernel(Role::Reader, |f| {
            let var = f.add_var("v", Ty::U32);
            f.vars[var].len = len;
            vec![Stmt::assign(var, index, Expr::u32(0), BODY)]
        })
    };
    store(Some(2), Some(Expr::u32(0))).unwrap();
    refused(store(Some(2), None), Code::NotInSubset, "`v` is an array");
    refused(store(None, Some(Expr::u32(0))), Code::NotInSubset, "is not an array");
    refused(store(Some(2), Some(Expr::bool(true))), Code::NotInSubset, "must be an integer");
}

#[test]
fn nothing_is_unknown() {
    let generic = PageType { format: None, ..ROWS };
    let taking = |kind| one_op(Role::Reader, kind, Semaphore, |_, _| Vec::new());
    taking(Buffer(Local, PageType { any: true, ..generic })).unwrap();
    for verdict in [
        assigning(Ty::U32, Expr::Const(UNKNOWN, Ty::U32)),
        assigning(Ty::Unknown, Expr::u32(0)),
        reader(StmtKind::Op(Box::new(Op::Opaque { protocol: false }))),
        taking(ParamKind::Unknown),
        taking(Noc(ParamKind::GENERIC_NOC)),
        taking(Buffer(Local, generic)),
    ] {
        refused(verdict, Code::NotInSubset, "is not known");
    }
}

#[test]
fn each_role_takes_and_uses_only_its_own() {
    let taking = |role, kind: ParamKind| one_op(role, kind.clone(), kind, |_, _| Vec::new());
    for kind in [Noc(1), ParamKind::Fabric, Semaphore, Buffer(Scratch, ROWS), Tensor(Input, View::Pages, ROWS)] {
        taking(Role::Writer, kind.clone()).unwrap();
        refused(taking(Role::Compute, kind), Code::WrongRole, "a compute kernel cannot take `a`");
    }
    refused(taking(Role::Writer, DST), Code::WrongRole, "cannot take `a`, which is `DstRegs`");

    let doing = |role, op| kernel(role, |_| vec![effect(op)]);
    let barrier = |noc| Op::Barrier { noc, id: None, kind: Barrier::Read };
    doing(Role::Reader, barrier(0)).unwrap();
    refused(doing(Role::Reader, barrier(1)), Code::WrongRole, "NoC 1, which `k` does not take");
    refused(doing(Role::Compute, barrier(0)), Code::WrongRole, "NoC 0");
    refused(doing(Role::Reader, Op::Acquire), Code::WrongRole, "DST");
    let channel = Channel { side: Expr::u32(0), chip: [0; 3].map(Expr::u32), plane: Expr::u32(0) };
    let connect = Op::Fabric(Box::new(FabricOp { noc: 0, channel, action: FabricAction::Connect }));
    refused(doing(Role::Reader, connect), Code::WrongRole, "the fabric");
}

#[test]
fn resources_are_of_the_right_kind_and_end() {
    let opening = |end, side| one_op(Role::Reader, Buffer(end, ROWS), Semaphore, |a, _| vec![open(a, side)]);
    for (end, side) in [(Producer, Back), (Consumer, Front), (Local, Back), (Local, Front)] {
        opening(end, side).unwrap();
    }
    refused(opening(Producer, Front), Code::WrongEnd, "only a consumer");
    refused(opening(Consumer, Back), Code::WrongEnd, "only a producer");
    refused(opening(Scratch, Back), Code::WrongEnd, "a circular buffer, and `a` is `Scratch<Row<Bf16>>`");

    let set = |a: &Expr, _: &Expr| vec![Op::SemaphoreSet { semaphore: a.clone(), value: Expr::u32(0) }];
    one_op(Role::Reader, Semaphore, Semaphore, set).unwrap();
    refused(one_op(Role::Reader, Buffer(Local, ROWS), Semaphore, set), Code::WrongEnd, "a semaphore");
    refused(assigning(Ty::U32, width(&Expr::resource(ParamId::new(0)))), Code::WrongEnd, "has `width`");
}

#[test]
fn transfers_keep_to_access_side_and_format() {
    let read = |access, format, side| {
        one_op(Role::Reader, Tensor(access, View::Pages, tiles(format)), Buffer(Local, tiles(Bf16)), |a, b| {
            vec![Op::Read {
                noc: 0,
                id: None,
                mode: crate::ir::TransferMode::PLAIN,
                from: tensor_page(a),
                to: page(b, side),
            }]
        })
    };
    read(Input, Bf16, Back).unwrap();
    refused(read(Output, Bf16, Back), Code::TensorAccess, "cannot read from `a`");
    refused(read(Input, F32, Back), Code::FormatMismatch, "`a` holds `F32` and `b` holds `Bf16`");
    refused(read(Input, Bf16, Front), Code::WrongEnd, "read-only");

    let write = |access, view| {
        one_op(Role::Reader, Tensor(access, view, ROWS), Buffer(Consumer, ROWS), |a, b| {
            vec![Op::Write {
                noc: 0,
                id: None,
                mode: crate::ir::TransferMode::PLAIN,
                from: page(b, Front),
                to: tensor_page(a),
            }]
        })
    };
    write(InOut, View::Pages).unwrap();
    refused(write(Input, View::Pages), Code::TensorAccess, "cannot write to `a`");
    refused(write(Output, View::Shard), Code::WrongEnd, "addressed by page");

    let rows_to_tiles = |count| {
        one_op(Role::Reader, Buffer(Scratch, ROWS), Buffer(Scratch, tiles(Bf16)), |a, b| {
            let pages = |buffer| Region { count: Expr::u32(count), ..page(buffer, Back) };
            vec![Op::Read {
                noc: 0,
                id: None,
                mode: crate::ir::TransferMode::PLAIN,
                from: Far::Local(pages(a)),
                to: pages(b),
            }]
        })
    };
    rows_to_tiles(1).unwrap();
    refused(rows_to_tiles(2), Code::FormatMismatch, "`Row<Bf16>`");
}

#[test]
fn math_reads_waited_tiles_and_packs_reserved_ones() {
    let copy = |from, to| {
        one_op(Role::Compute, from, to, |a, b| {
            let math = Op::Math { op: TileOp::Copy, slot: Expr::u32(0), inputs: Inputs::Tile(tile(a)) };
            let pack = Op::Pack { slot: Expr::u32(0), to: tile(b), mode: PackMode::Plain };
            vec![Op::Acquire, math, Op::Commit, pack, Op::Release]
        })
    };
    let buffer = |end| Buffer(end, tiles(Bfp8));
    let shard = |access| Tensor(access, View::Shard, tiles(F32));
    copy(buffer(Consumer), shard(Output)).unwrap();
    copy(shard(InOut), buffer(Producer)).unwrap();
    refused(copy(buffer(Producer), buffer(Producer)), Code::WrongEnd, "only a consumer");
    refused(copy(buffer(Consumer), buffer(Consumer)), Code::WrongEnd, "only a producer");
    refused(copy(buffer(Consumer), shard(Input)), Code::TensorAccess, "cannot write to `b`");
    refused(copy(Buffer(Consumer, ROWS), buffer(Producer)), Code::WrongEnd, "`a` holds rows");

    let tilize = |from, side| {
        one_op(Role::Compute, from, buffer(Producer), |a, b| {
            vec![Op::Tilize { from: page(a, side), to: page(b, Back) }]
        })
    };
    tilize(Buffer(Local, ROWS), Front).unwrap();
    refused(tilize(Buffer(Local, ROWS), Back), Code::WrongEnd, "reserved pages");
    refused(tilize(buffer(Local), Front), Code::WrongEnd, "`a` holds tiles");
}

#[test]
fn elements_need_a_plain_format_and_its_type() {
    let fill = |page_type, raw| {
        one_op(Role::Reader, Buffer(Scratch, page_type), Semaphore, |a, _| {
            vec![Op::Store { to: page(a, Back), value: Expr::u32(0), raw }]
        })
    };
    fill(tiles(U32), false).unwrap();
    fill(tiles(Bf16), true).unwrap();
    refused(fill(tiles(Bf16), false), Code::NotInSubset, "must be `f32`");
    refused(fill(tiles(Bfp8), true), Code::FormatMismatch, "one by one");

    let zero = |page_type, len| {
        one_op(Role::Reader, Buffer(Scratch, page_type), Semaphore, |a, _| {
            vec![Op::Zero { noc: 0, to: Region { len: Expr::u32(len), ..page(a, Back) } }]
        })
    };
    zero(tiles(Bfp8), 1024).unwrap();
    refused(zero(tiles(Bfp8), 16), Code::FormatMismatch, "one by one");
    refused(zero(PageType { format: Some(Bfp8), ..ROWS }, 1024), Code::FormatMismatch, "one by one");
}

#[test]
fn resource_variables_are_followed_in_the_direction_of_assignment() {
    // `window` holds a buffer or nothing. `pages` and `copy` hold that, or scratch.
    let reserving = |name: &str| {
        kernel(Role::Reader, |f| {
            let buffer = f.add_param("buffer", Buffer(Producer, ROWS));
            let scratch = f.add_param("scratch", Buffer(Scratch, ROWS));
            let [window, pages, copy, _] =
                ["window", "pages", "copy", "never"].map(|name| f.add_var(name, Ty::Resource));
            let chosen = VarId::all(&f.vars).find(|var| f.vars[*var].name == name).unwrap();
            vec![
                assign(copy, Expr::Var(pages)),
                assign(window, Expr::NO_RESOURCE),
                assign(window, buffer),
                assign(pages, Expr::select(Expr::bool(true), Expr::Var(window), scratch)),
                assign(pages, Expr::Var(copy)),
                effect(Op::Zero { noc: 0, to: page(&Expr::Var(copy), Back) }),
                effect(open(&Expr::NO_RESOURCE, Front)),
                effect(open(&Expr::Var(chosen), Back)),
            ]
        })
    };
    reserving("window").unwrap();
    reserving("never").unwrap();
    refused(reserving("copy"), Code::WrongEnd, "`scratch`");
}

#[test]
fn dst_is_used_in_order_where_that_is_certain() {
    let doing = |ops: Vec<Op<Expr>>| kernel(Role::Compute, |_| ops.into_iter().map(effect).collect());
    doing(vec![Op::Acquire, Op::Commit, Op::Release, Op::Acquire]).unwrap();
    refused(doing(vec![Op::Commit]), Code::DstOrder, "not been acquired");
    refused(doing(vec![Op::Acquire, Op::Release]), Code::DstOrder, "the math thread");
    refused(doing(vec![Op::Acquire, Op::Commit, Op::Commit]), Code::DstOrder, "the packer");
    refused(doing(vec![Op::Acquire, Op::Acquire]), Code::AlreadyOpen, "still held");
    let unreachable = Stmt::branch(Expr::bool(false), vec![effect(Op::Release)], Vec::new(), BODY);
    kernel(Role::Compute, |_| vec![unreachable]).unwrap();
}

#[test]
fn one_name_is_one_type() {
    let pair = |first, second| {
        let kernel = |role, kind| {
            let mut function = Function::empty("k");
            function.add_param("x", kind);
            (role, function)
        };
        Program::new(draft(vec![kernel(Role::Reader, first), kernel(Role::Writer, second)]))
    };
    pair(Noc(0), Noc(1)).unwrap();
    pair(Buffer(Producer, ROWS), Buffer(Consumer, ROWS)).unwrap();
    pair(Tensor(InOut, View::Pages, ROWS), Tensor(InOut, View::Shard, ROWS)).unwrap();
    refused(pair(Buffer(Producer, ROWS), Buffer(Consumer, tiles(Bf16))), Code::FormatMismatch, "one name is one value");
    refused(pair(Buffer(Producer, ROWS), Buffer(Scratch, ROWS)), Code::Declaration, "`x` is `Scratch<Row<Bf16>>` here");
    refused(pair(Tensor(Input, View::Pages, ROWS), Tensor(Output, View::Pages, ROWS)), Code::Declaration, "`x`");
    refused(pair(Semaphore, ParamKind::Value(Shape::Core)), Code::Declaration, "`x`");
}

#[test]
fn a_condition_yields_a_bool() {
    let requiring = |value: Expr| {
        let mut function = Function::empty("formula");
        let result = function.add_var("result", value.ty(&[]));
        function.body = vec![assign(result, value)];
        function.results = vec![result];
        Program::new(Draft { requires: vec![Formula::new("it".into(), function)], ..draft(Vec::new()) })
    };
    requiring(Expr::bool(true)).unwrap();
    refused(requiring(Expr::u32(1)), Code::Declaration, "`it` is not a `bool`");
}
