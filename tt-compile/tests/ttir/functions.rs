//! Choosing a function, and inlining its calls.

use tt_compile::{Bindings, Code};

use crate::{file, import};

/// A function of no result, whose argument has the same name.
fn function(name: &str, callees: &[&str]) -> String {
    let calls: Vec<_> =
        callees.iter().map(|callee| format!("call @{callee}(%{name}) : (tensor<2xf32>) -> ()")).collect();
    format!("func.func @{name}(%{name}: tensor<2xf32>) {{ {} return }}\n", calls.join(" "))
}

fn chosen(text: &str, name: Option<&str>) -> String {
    import(text, name).unwrap().inputs().next().unwrap().0.to_owned()
}

#[test]
fn entry_points_are_neither_private_nor_called() {
    let names = tt_compile::functions(file(include_str!("modules/syntax.mlir"))).unwrap();
    assert_eq!(names, ["aliases", "calls", "a_callee_changes_a_cache", "constants"]);
    let text = function("inner", &[]) + &function("outer", &["inner"]);
    assert_eq!(chosen(&text, None), "outer");
    assert_eq!(chosen(&text, Some("inner")), "inner");
}

#[test]
fn among_several_it_takes_main_or_forward() {
    let text = function("a", &[]) + &function("b", &[]);
    for name in [None, Some("c")] {
        let error = import(&text, name).unwrap_err();
        assert_eq!(error.code(), Code::ModelInput);
        assert!(error.to_string().contains("`--function`, from `a`, `b`"), "{error}");
    }
    let text = text + &function("forward", &[]);
    assert_eq!(chosen(&text, None), "forward");
    assert_eq!(chosen(&(text + &function("main", &[])), None), "main");
}

#[test]
fn a_cycle_is_refused() {
    let error = import(function("main", &["a"]) + &function("a", &["b"]) + &function("b", &["a"]), None).unwrap_err();
    assert_eq!(error.code(), Code::BadModel);
    assert!(error.to_string().contains("`a` calls itself"), "{error}");
    assert_eq!(import(function("a", &["a"]), None).unwrap_err().code(), Code::BadModel);
}

#[test]
fn calls_are_limited_in_depth_and_growth() {
    let chain = |len: usize, calls: usize| {
        let link = |index: usize| function(&format!("f{index}"), &vec![format!("f{}", index + 1).as_str(); calls]);
        (0..len).map(link).collect::<String>() + &function(&format!("f{len}"), &[])
    };
    import(chain(64, 1), None).unwrap();
    for (text, message) in [(chain(65, 1), "nest"), (chain(5000, 1), "nest"), (chain(60, 2), "operations")] {
        let error = import(text, None).unwrap_err();
        assert_eq!(error.code(), Code::ModelLimit);
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn an_alias_cannot_multiply_the_work() {
    let ty = "tensor<100000xi8>";
    let constant = |index| format!("%{index} = \"ttir.constant\"() <{{value = #big}}> : () -> {ty}\n");
    let body: String = (0..1000).map(constant).collect();
    let text = format!("#big = dense<\"0x{}\"> : {ty}\nfunc.func @f() {{ {body} return }}", "01".repeat(100_000));
    assert_eq!(import(text, None).unwrap_err().code(), Code::ModelLimit);
}

#[test]
fn bindings_must_agree_with_the_arguments() {
    let file = file(function("x", &[]));
    let import = |bindings: Bindings| tt_compile::import(&file, None, &bindings).map(|_| ()).map_err(|e| e.code());
    let none = Bindings::default;
    assert_eq!(import(none().shape("x", [2])), Ok(()));
    assert_eq!(import(none().dimension("x", 2)), Ok(()));
    for wrong in [none().shape("x", [3]), none().shape("y", [2]), none().dimension("x", 3), none().dimension("n", 2)] {
        assert_eq!(import(wrong), Err(Code::ModelInput));
    }
}
