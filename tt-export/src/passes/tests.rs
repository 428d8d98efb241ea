//! What each pass changes in its program in `tests/passes`, and that the verifier notices when it is left out.

use tt_kernel_ir::ir::{Expr, Label, StmtKind, VarId};
use tt_runtime::__private::{ComputeSync, Placed};

use super::verify::verify;
use super::{PASSES, Pass};
use crate::file_tests;
use crate::program::tree::{Node, Step};
use crate::program::{HandleId, MetalProgram, Setup};

fn text(program: &MetalProgram) -> String {
    let buffers = program.buffers.iter().map(|buffer| format!("buffer {}\n", buffer.name));
    buffers.chain(program.kernels.iter().map(ToString::to_string)).collect()
}

/// The program after `pass`, with the lines that it removed and added marked.
fn changes(placed: &Placed<'_>, pass: &Pass, earlier: &[Pass]) -> String {
    let mut program = MetalProgram::import(placed, ComputeSync::Both).unwrap();
    for pass in earlier {
        pass.apply(&mut program);
    }
    let before = text(&program);

    // `placement` only keeps what `requirements` has ensured, so its rule is broken by leaving that out.
    if pass.name != "placement" {
        let error = verify(&program, pass, earlier).expect_err(pass.name).to_string();
        assert!(error.contains(&format!("pass `{}`", pass.name)) && error.contains(pass.ensures), "{error}");
    }

    pass.apply(&mut program);
    verify(&program, pass, earlier).unwrap();
    let after = text(&program);
    assert_ne!(before, after, "`{}` changes nothing in its test", pass.name);
    let mark = |line| match line {
        diff::Result::Left(line) => format!("- {line}\n"),
        diff::Result::Right(line) => format!("+ {line}\n"),
        diff::Result::Both(line, _) => format!("  {line}\n"),
    };
    diff::lines(before.trim_end(), after.trim_end()).into_iter().map(mark).collect()
}

#[test]
fn each_pass_changes_its_program_as_recorded() {
    for (position, pass) in PASSES.iter().enumerate() {
        file_tests::check(&format!("passes/{}", pass.name), |placed| changes(placed, pass, &PASSES[..position]));
    }
}

#[test]
fn a_malformed_kernel_is_blamed_on_the_last_pass() {
    let source = "#[program()] mod sample {
        use tt_kernel::prelude::*;
        #[reader] fn read(ready: Semaphore) { ready.set(1); }
    }";
    file_tests::with_launch(source, |placed| {
        let program = MetalProgram::import(placed, ComputeSync::Free).unwrap();
        let loc = program.kernels[0].loc;
        let stranger = HandleId::new(1);
        let mistakes = [
            (Node::assign(VarId::new(99), None, Expr::u32(0), loc), "no variable 99"),
            (Node { kind: StmtKind::Break(Label::new(0)), loc }, "`break` is outside"),
            (Node::branch(Expr::u32(1), Vec::new(), Vec::new(), loc), "must be `bool`"),
            (Node::effect(Step::Declare(VarId::new(99)), loc), "that the kernel lacks"),
            (Node::effect(Setup::Follow { alias: stranger, buffer: stranger }, loc), "that the kernel lacks"),
        ];
        for (mistake, cause) in mistakes {
            let mut program = program.clone();
            program.kernels[0].body.push(mistake);
            let error = verify(&program, &PASSES[0], &[]).unwrap_err().to_string();
            assert!(error.contains("pass `checks`, `read` is malformed") && error.contains(cause), "{error}");
        }
    });
}
