//! Optional tensors and buffers, and arrays of buffers, made by editing the IR of a program that has none.

use tt_kernel_check::{Finding, check};
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Expr, Fact, Function, edit_all_exprs};
use tt_kernel_ir::machine::Bytecode;
use tt_kernel_ir::program::Program;
use tt_kernel_parse::Unit;

/// Makes the parameters named `maybe..` optional, with `width() > 0` or `page_width() > 0` as the test for `Some`.
/// Renames `pair_0` to `pair[0]`, and so on.
fn edit(function: &mut Function) -> Bytecode {
    for param in &mut function.params {
        param.optional = param.name.starts_with("maybe");
        if let Some(index) = param.name.strip_prefix("pair_") {
            param.name = format!("pair[{index}]");
        }
    }
    let params = &function.params;
    edit_all_exprs(&mut function.body, &mut |expr| {
        if let Expr::Fact(fact @ Fact::Width, resource) = expr
            && resource.param().is_some_and(|param| params[param].optional)
        {
            *fact = Fact::Present;
        }
    });
    Bytecode::compile(function)
}

#[track_caller]
fn expect(expected: &[Code], options: &str, items: &str) -> Vec<Finding> {
    let mut module = syn::parse_str(&format!("mod test {{ {items} }}")).unwrap();
    let mut draft =
        tt_kernel_parse::check(&mut Unit::program(options.parse().unwrap(), &mut module, Default::default()));
    for kernel in &mut draft.kernels {
        kernel.code = edit(&mut kernel.function);
    }
    for buffer in &mut draft.buffers {
        buffer.depth.code = edit(&mut buffer.depth.function);
    }
    let findings = check(&Program::new(draft).unwrap()).err().unwrap_or_default();
    let codes: Vec<_> = findings.iter().map(|finding| finding.diagnostic.code).collect();
    assert_eq!(codes, expected, "{findings:#?}");
    findings
}

const PUSH_IF_GIVEN: &str = "#[reader] fn read(maybe: Input<Bf16>, mut maybe_a: Producer<Bf16>) {
    if maybe.page_width() > 0 { maybe_a.reserve(1).push(); }
}";

#[test]
fn an_optional_tensor_is_a_flag_of_the_sample() {
    let with_writer = |body| format!("{PUSH_IF_GIVEN} #[writer] fn write(mut maybe_a: Consumer<Bf16>) {{ {body} }}");
    let popping = with_writer("if maybe_a.width() > 0 { maybe_a.wait(1).pop(); }");
    expect(&[], "buffers(maybe_a = if maybe.page_width() > 0 { 2 } else { 0 })", &popping);

    let error = expect(&[Code::Starved], "buffers(maybe_a = 2)", &popping).remove(0).diagnostic;
    assert!(error.message.ends_with("when `maybe = None`"), "{error}");
    assert!(error.to_string().contains("#[requires(maybe.is_some())]"), "{error}");

    let error = expect(&[Code::Unconsumed], "buffers(maybe_a = 2)", &with_writer("")).remove(0).diagnostic;
    assert!(error.message.ends_with("when `maybe.is_some()`"), "{error}");
    assert!(error.to_string().contains("#[requires(maybe.is_none())]"), "{error}");
}

#[test]
fn an_absent_buffer_takes_no_l1_and_needs_no_ends() {
    let lonely = "#[reader] fn read(mut maybe: Producer<Bf16>) { if maybe.width() > 0 { maybe.reserve(1).push(); } }";
    expect(&[], "buffers(maybe = 0)", lonely);
    expect(&[Code::MissingEnd], "buffers(maybe = 1)", lonely);
    expect(&[Code::MissingEnd], "buffers(maybe = n - 1), args(n: u32)", lonely);

    // 713 tiles leave room for no other.
    let full = "#[reader] fn read(all: Scratch<Bf16>, maybe: Scratch<Bf16>) {}";
    expect(&[], "buffers(all = 713, maybe = 0)", full);
    expect(&[], "buffers(all = 713, maybe = n - 1), args(n: u32)", full);
    expect(&[Code::L1Budget], "buffers(all = 713, maybe = 1)", full);
    expect(&[Code::Declaration], "buffers(all = 0, maybe = 0)", full);
}

#[test]
fn the_buffers_of_an_array_share_a_declaration() {
    let reader = |pages| {
        format!(
            "#[reader] fn read(mut pair_0: Local<Bf16>, mut pair_1: Local<Bf16>) {{
                pair_1.reserve({pages}).push();
                pair_1.wait({pages}).pop();
            }}"
        )
    };
    expect(&[], "buffers(pair = 300)", &reader(300));
    expect(&[Code::WindowTooLarge], "buffers(pair = 2)", &reader(3).replace("wait(3)", "wait(2)"));
    let error = expect(&[Code::L1Budget], "buffers(pair = 400)", &reader(1)).remove(0).diagnostic;
    assert_eq!(error.notes[1], "`pair[1]`: 400 pages of 2048 bytes = 819200");
}
