//! What rustc would have refused is an error of `build`, at the user's line.

use std::panic::Location;

use tt_kernel::builder::{Body, Code, ProgramBuilder, TileOp, Value};
use tt_kernel::prelude::*;

use crate::CORE;

/// The mistake must lie in the few lines from the caller's on.
#[track_caller]
fn refused(program: ProgramBuilder, code: Code, cause: &str) {
    let error = program.build().expect_err(cause);
    assert!(error.code == code && error.message.contains(cause), "{error}");
    let place = &error.labels[0].location;
    assert!(&*place.file == file!() && place.line.abs_diff(Location::caller().line()) <= 8, "{error}");
}

#[derive(Clone, Copy)]
struct Reader<'p> {
    k: Body<'p>,
    noc: Value<'p>,
    x: Value<'p>,
    n: Value<'p>,
    to: Value<'p>,
    from: Value<'p>,
}

#[track_caller]
fn reader(code: Code, cause: &str, body: impl for<'p> FnOnce(Reader<'p>) -> Value<'p>) {
    let program = ProgramBuilder::standalone("test");
    program.reader("read", |k| {
        let (noc, x, n) = (k.param::<Noc0>("noc"), k.param::<Input<Bf16>>("x"), k.argument::<u32>("n"));
        body(Reader { k, noc, x, n, to: k.param::<Producer<Bf16>>("to"), from: k.param::<Consumer<Bf16>>("from") });
    });
    refused(program, code, cause);
}

/// `body` gets DST, a waited window and a reserved one.
#[track_caller]
fn compute(code: Code, cause: &str, body: impl for<'p> FnOnce(Body<'p>, Value<'p>, Value<'p>, Value<'p>)) {
    let program = ProgramBuilder::standalone("test");
    program.compute("work", |k| {
        let (from, to) = (k.param::<Consumer<Bf16>>("from").wait(1), k.param::<Producer<Bf16>>("to").reserve(1));
        body(k, k.param::<DstRegs>("regs").acquire(), from, to);
        from.pop();
        to.push();
    });
    refused(program, code, cause);
}

#[test]
fn the_wrong_number_of_arguments() {
    compute(Code::NotInSubset, "own operands", |_, dst, _, _| dst.slot_at(0).apply(TileOp::Exp, &[&1.0]));
    reader(Code::NotInSubset, "has no method `set`", |r| r.n.eq(r.x.set(1)));
    reader(Code::NotInSubset, "a value with `locate`", |r| r.noc.locate_chip(1, 2));
    reader(Code::NotInSubset, "takes 3 arguments", |r| r.k.call(fill_scaler::<Bf16, 0>, &[&r.noc]));
    compute(Code::NotInSubset, "given 0 values", |k, _, _, _| k.print("{}", &[]));
}

#[test]
fn the_wrong_kind_of_argument() {
    reader(Code::NotInSubset, "a number", |r| r.to.reserve(r.x));
    reader(Code::NotInSubset, "a `Core`", |r| r.noc.locate(Span::new(0, 0)));
    reader(Code::NotInSubset, "a tensor has no method `stride`", |r| r.x.stride());
    reader(Code::NotInSubset, "no method `here`", |r| r.noc.transaction(1).here());
    reader(Code::NotInSubset, "a `Span` and a `Core`", |r| r.k.constant(Span::new(0, 0)).eq(CORE));
    reader(Code::NotInSubset, "a `Core` and a number", |r| r.k.select(r.n.eq(0), || CORE, || 1));
    reader(Code::NotInSubset, "has no operators", |r| r.x.eq(r.x));
    reader(Code::NotInSubset, "needs a `u32`", |r| r.from.wait(1).at(0..1).len());
    reader(Code::NotInSubset, "needs a `Back`", |r| {
        r.k.call(fill_scaler::<Bf16, 0>, &[&r.noc, &r.to.reserve(1), &1.0])
    });
    reader(Code::WrongCoordinate, "takes a `MeshId`", |r| r.k.param::<Fabric>("fabric").locate_chip(0, CORE));
    reader(Code::NotInSubset, "an enum without fields", |r| r.k.constant(Some(1_u32)).cast::<u32>());
    compute(Code::NotInSubset, "an `Option`", |k, _, _, _| k.if_some(k.tuple(&[&1]), |_| ()));
    reader(Code::WrongEnd, "no method `wait`", |r| r.to.wait(1));
    compute(Code::WrongEnd, "takes one page", |_, dst, from, _| dst.slot_at(0).copy(from));
}

#[test]
fn a_slice_is_no_array_and_is_only_read() {
    reader(Code::NotInSubset, "a slice and an array", |r| {
        r.k.variable("ids", r.k.slice::<u32>("ids")).set(r.k.array(&[&r.n]));
        r.n
    });
    reader(Code::NotInSubset, "a slice and an array", |r| {
        let ids = r.k.slice::<u32>("ids");
        r.k.select(r.n.eq(0), || ids, || r.k.array(&[&r.n]))
    });
    reader(Code::NotInSubset, "an element of a slice cannot be set", |r| {
        r.k.variable("part", r.k.array(&[&r.n, &r.n]).slice(0..1)).at(0).set(7);
        r.n
    });
}

#[test]
fn mismatched_numbers() {
    reader(Code::NotInSubset, "`u32` and `u64`", |r| r.n + 1_u64);
    reader(Code::NotInSubset, "`u8` and `u16`", |r| r.to.reserve((r.k.constant(1_u8) + 1_u16).cast::<u32>()));
    reader(Code::NotInSubset, "`u32` and `bool`", |r| r.k.select(true, || r.n, || false));
    reader(Code::NotInSubset, "`f32` has no `&`", |r| {
        r.k.constant(1_f32).eq(1.0) & (r.k.constant(1_f32) & 1.0).named("a").gt(0.0)
    });
    reader(Code::Arithmetic, "-1 does not fit a `u32`", |r| r.n + -1);
    compute(Code::NotInSubset, "`i32` and `f32`", |_, dst, _, _| dst.slot_at(0).fill(1));
}

#[test]
fn a_value_outside_its_loop_branch_or_kernel() {
    reader(Code::NotInSubset, "outside the loop or branch", |r| {
        let mut last = None;
        r.k.for_each(0..4, |i| last = Some(i));
        last.unwrap() + 1
    });
    reader(Code::NotInSubset, "outside the loop or branch", |r| {
        let mut window = None;
        r.k.if_then(r.n.eq(0), || window = Some(r.to.reserve(1)));
        window.unwrap().push()
    });
    reader(Code::NotInSubset, "another kernel or formula", |r| {
        r.k.when(|_| r.n.eq(0));
        r.n
    });
    let program = ProgramBuilder::new("test");
    let mut kept = None;
    program.reader("read", |k| kept = Some(k.param::<Noc0>("noc")));
    kept.unwrap().read_barrier();
    refused(program, Code::NotInSubset, "after its kernel has ended");
    compute(Code::NotInSubset, "not inside a loop", |k, _, _, _| k.break_loop());
}

#[test]
fn an_error_lists_its_places() {
    let program = ProgramBuilder::new("test");
    let line = line!();
    program.reader("read", |k| {
        let mut last = None;
        k.for_each(0..4, |i| last = Some(i));
        k.print("{}", &[&last.unwrap()]);
    });
    let text = program.build().unwrap_err().to_string();
    let places = format!("\n   --> {0}:{1}:11\n   ::: {0}:{2}:11: it was made here\n", file!(), line + 4, line + 3);
    assert!(text.contains(&places), "{text}");
}

#[test]
fn a_window_after_its_close() {
    reader(Code::UseAfterClose, "after it was popped", |r| {
        let window = r.from.wait(1);
        let page = window.at(0);
        window.pop();
        page.load(0)
    });
    reader(Code::UseAfterClose, "has moved on", |r| {
        let window = r.from.wait(2);
        let page = window.at(0);
        r.k.for_each(0..2, |_| _ = (page.load(0), window.pop_first(1)));
        window.pop()
    });
    reader(Code::UseAfterClose, "has moved on", |r| {
        let (fabric, flag) = (r.k.param::<Fabric>("fabric"), r.k.param::<Semaphore>("flag"));
        let slot = fabric.connect(r.noc, Direction::East, 0).slot();
        slot.increment_on_chips(fabric.hops(1), flag, r.noc.locate(CORE), 1);
        slot.increment_on_chips(fabric.hops(1), flag, r.noc.locate(CORE), 1)
    });
}

#[test]
fn a_window_that_an_operand_closes() {
    reader(Code::UseAfterClose, "after it was popped", |r| {
        let window = r.from.wait(1);
        let close = || {
            window.pop();
            0
        };
        window.at(0).load(r.k.select(r.n.eq(0), close, close))
    });
}

#[test]
fn a_second_handle() {
    reader(Code::NotInSubset, "cannot be stored", |r| r.k.variable("alias", r.to.reserve(1)).get());
    reader(Code::NotInSubset, "cannot be stored", |r| r.k.tuple(&[&r.to]));
    reader(Code::NotInSubset, "cannot be stored", |r| r.k.select(r.n.eq(0), || r.to, || r.to));
    reader(Code::Declaration, "`to` is taken twice", |r| r.k.param::<Producer<Bf16>>("to"));
    reader(Code::Declaration, "`noc` is taken twice", |r| r.k.param::<Noc0>("again"));
}

#[test]
fn two_windows_at_one_end() {
    reader(Code::AlreadyOpen, "has a window open already", |r| {
        let (first, second) = (r.to.reserve(1), r.to.reserve(1));
        first.push();
        second.push()
    });
}

#[test]
fn math_on_a_reserved_page() {
    compute(Code::NotInSubset, "a waited page", |_, dst, _, to| dst.slot_at(0).copy(to.at(0)));
    compute(Code::NotInSubset, "a reserved page", |_, dst, from, _| _ = dst.commit().slot_at(0).pack(from.at(0)));
}

#[test]
fn an_address_of_the_other_noc() {
    let (code, cause) = (Code::WrongCoordinate, "NoC 1");
    reader(code, cause, |r| {
        r.noc.write(r.from.wait(1).at(0), r.to.reserve(1).at(0).on(r.k.param::<Noc1>("other").locate(CORE)))
    });
    reader(code, cause, |r| r.noc.multicast(r.from.wait(1), r.k.param::<Noc1>("other").cover(Cores::grid(2, 2))));
}

#[test]
fn a_transfer_between_a_tile_and_a_row() {
    let code = Code::FormatMismatch;
    reader(code, "a row into a tile", |r| {
        r.noc.read(r.k.param::<Input<Row<Bf16>>>("rows").page(0), r.to.reserve(1).at(0))
    });
    reader(code, "a tile into a row", |r| r.noc.read(r.x.page(0), r.to.reserve(1).at(0).slice(0..1024)));
    reader(code, "a tile into a slice of tiles", |r| r.noc.read(r.x.page(0), r.to.reserve(1)));
    compute(Code::WrongEnd, "whole tiles", |_, dst, from, _| dst.slot_at(0).copy(from.at(0).slice(0..32)));
}

#[test]
fn dst_out_of_order_across_branches() {
    compute(Code::UseAfterClose, "after its `commit`", |k, dst, _, _| {
        k.if_then(k.argument::<bool>("early"), || _ = dst.commit().release());
        dst.slot_at(0).fill(1.0);
        dst.commit().release();
    });
    compute(Code::DstOrder, "must come after `commit`", |k, dst, _, to| {
        k.if_then(k.argument::<bool>("early"), || _ = dst.slot_at(0).pack(to.at(0)));
    });
    compute(Code::DstOrder, "cannot come after `commit`", |_, dst, _, _| dst.commit().slot_at(0).exp());
}

#[test]
fn deep_nesting() {
    fn nest(k: Body<'_>, depth: u32) {
        if depth > 0 {
            k.for_each(0..2, |_| nest(k, depth - 1));
        }
    }
    compute(Code::NotInSubset, "nest more than 48 deep", |k, _, _, _| nest(k, 1_000_000));
    reader(Code::NotInSubset, "a part of a part", |r| (0..100_000).fold(r.from.wait(1), |pages, _| pages.slice(0..1)));
    reader(Code::NotInSubset, "nested 16 deep", |r| (0..1000).fold(r.n, |inner, _| r.k.tuple(&[&inner])));

    let program = ProgramBuilder::new("test");
    program.reader("read", |k| nest(k, 47));
    program.build().unwrap();
}

#[test]
fn declarations_that_do_not_fit() {
    reader(Code::Declaration, "cannot be a name", |r| r.k.argument::<u32>("n; exit(1)"));
    reader(Code::WrongRole, "cannot take `regs`", |r| r.k.param::<DstRegs>("regs"));
    let with_buffer = |declare: fn(&ProgramBuilder)| {
        let program = ProgramBuilder::new("test");
        program.reader("read", |k| _ = k.param::<Scratch<Bf16>>("a"));
        declare(&program);
        program
    };
    refused(with_buffer(|_| ()), Code::Declaration, "`a` is not declared");
    refused(with_buffer(|p| p.row_buffer("a", 1, 32)), Code::Declaration, "have no width");
    refused(
        with_buffer(|p| p.buffer_with("a", |f| f.per_core::<u32>("n"))),
        Code::Declaration,
        "one size on all cores",
    );
    refused(with_buffer(|p| ["a", "a"].into_iter().for_each(|name| p.buffer(name, 1))), Code::Declaration, "twice");
    refused(ProgramBuilder::new("test"), Code::Declaration, "no kernel");
}

#[test]
fn a_body_or_a_variable_of_another_program() {
    let other = ProgramBuilder::standalone("other");
    other.reader("read", |theirs| {
        let variable = theirs.variable("n", 1_u32);
        for stray in [&(|| theirs.if_then(false, || ())) as &dyn Fn(), &|| variable.set(2)] {
            let program = ProgramBuilder::standalone("test");
            program.reader("read", |_| stray());
            refused(program, Code::NotInSubset, "belongs to another program");
        }
    });
    assert!(other.build().is_err());
}

#[test]
fn a_board_or_a_grid_that_does_not_exist() {
    let on = |board: &str, width: u32| {
        let program = ProgramBuilder::standalone("test");
        program.board(board);
        program.grid(width, 2);
        program.reader("read", |k| _ = k.param::<Noc0>("noc").locate(Core::new(3, 0)));
        program
    };
    refused(on("n151", 4), Code::Declaration, "no board has this name");
    refused(on("n150", 9), Code::Declaration, "a 9x2 grid does not fit the n150");
    refused(on("n150", 0), Code::Declaration, "both at least 1");
    refused(on("n150", 3), Code::OffGrid, "3x2 grid");
    on("n150", 4).build().unwrap();
}

#[test]
fn a_window_that_is_left_open_on_an_optional_buffer_or_one_of_an_array() {
    reader(Code::LeftOpen, "never pushed", |r| r.k.param::<[Producer<Bf16>; 2]>("lanes").at(1).reserve(1));
    reader(Code::LeftOpen, "never pushed", |r| r.k.param::<Option<Producer<Bf16>>>("maybe").unwrap().reserve(1));
    reader(Code::NotInSubset, "cannot be stored", |r| r.k.tuple(&[&r.k.param::<Option<Local<Bf16>>>("b").unwrap()]));
}

#[test]
fn a_slice_of_the_host_is_called_a_slice() {
    reader(Code::NotInSubset, "this variable holds a slice", |r| {
        r.k.variable("ids", r.k.slice::<u32>("ids")).set(r.k.array(&[&r.n]).slice(0..1));
        r.n
    });
}
