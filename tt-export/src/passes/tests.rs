//! What each pass changes in its program in `tests/passes`, and that the verifier notices when it is left out.

use tt_runtime::__private::{ComputeSync, Placed};

use super::verify::verify;
use super::{PASSES, Pass};
use crate::file_tests;
use crate::program::MetalProgram;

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
