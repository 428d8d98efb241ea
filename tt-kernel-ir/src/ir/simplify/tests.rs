//! Small functions as text, before and after simplification. `UPDATE_SNAPSHOTS=1` accepts a change.

use super::simplify;
use crate::DataFormat;
use crate::ir::{Bounded, End, Expr, Function, Op, ParamKind, Shape, Side, Stmt};
use crate::scalar::{BinOp, Ty};
use crate::testing::{BODY, assign, binary, effect, tiles};

/// A function with the parameters `n: u32` and `a: Consumer<Bf16>`, and those two.
fn function(name: &str) -> (Function, Expr, Expr) {
    let mut function = Function::empty(name);
    function.add_param("n", ParamKind::Value(Shape::Scalar(Ty::U32)));
    let n = function.add_var("n", Ty::U32);
    function.params[0].words.push((n, 0));
    let a = function.add_param("a", ParamKind::Buffer(End::Consumer, tiles(DataFormat::Bf16)));
    (function, Expr::Var(n), a)
}

fn wait(buffer: &Expr, count: Expr) -> Stmt {
    effect(Op::Open { buffer: buffer.clone(), side: Side::Front, count })
}

fn copies_go_unless_the_user_named_them() -> Function {
    let (mut function, n, a) = function("copies_go_unless_the_user_named_them");
    let handle = function.add_var("handle", Ty::Resource);
    let temporary = function.add_var("temporary", Ty::U32);
    let named = function.add_var("named", Ty::U32);
    function.vars[named].kept = true;
    function.body = vec![
        assign(handle, a),
        assign(temporary, n),
        assign(named, Expr::Var(temporary)),
        wait(&Expr::Var(handle), Expr::Var(named)),
    ];
    function
}

fn constants_fold_unless_they_trap() -> Function {
    let (mut function, n, a) = function("constants_fold_unless_they_trap");
    let constant = |op, a, b| binary(op, Ty::U32, Expr::u32(a), Expr::u32(b));
    let then = vec![wait(&a, constant(BinOp::Mul, 2, 3)), wait(&a, binary(BinOp::Add, Ty::U32, n, Expr::u32(0)))];
    function.body = vec![
        Stmt::branch(constant(BinOp::Lt, 1, 2), then, vec![wait(&a, Expr::u32(7))], BODY),
        wait(&a, constant(BinOp::Sub, 1, 2)),
    ];
    function
}

fn only_what_can_fail_or_is_read_stays() -> Function {
    let (mut function, n, _) = function("only_what_can_fail_or_is_read_stays");
    let check = |index| effect(Op::Index { what: Bounded::Dst, index, len: Expr::u32(8) });
    let harmless = function.add_var("harmless", Ty::U32);
    let may_overflow = function.add_var("may_overflow", Ty::U32);
    function.body = vec![
        check(Expr::u32(7)),
        check(Expr::u32(8)),
        check(n.clone()),
        assign(harmless, binary(BinOp::WrappingAdd, Ty::U32, n.clone(), n.clone())),
        assign(may_overflow, binary(BinOp::Add, Ty::U32, n.clone(), n)),
    ];
    function
}

#[test]
fn functions_simplify_to_their_snapshots() {
    let mut text = String::new();
    for make in
        [copies_go_unless_the_user_named_them, constants_fold_unless_they_trap, only_what_can_fail_or_is_read_stays]
    {
        let mut function = make();
        text += &format!("{function}becomes\n");
        simplify(&mut function, &|ty| ty);
        text += &format!("{function}\n");
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/ir/simplify/snapshot.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert_eq!(text, std::fs::read_to_string(path).unwrap(), "set UPDATE_SNAPSHOTS to accept a change");
}
