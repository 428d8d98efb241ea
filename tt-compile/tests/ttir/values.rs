//! What functions give, on the host and on the model of the chip.
//!
//! Comments before a function list the elements of its arguments (`// arg0: 7 -7`) and of each result (`// gives: 3`).
//! An argument without a comment holds 1, 2, 3 and so on.

use tt_compile::{Array, Board, Code, Element, Graph, Options, Type, compile};

use crate::{MODULES, import};

fn array(ty: &Type, values: Vec<f64>) -> Array {
    if ty.element.is_float() {
        Array::from_doubles(ty.element, &ty.shape, values).unwrap()
    } else {
        Array::from_integers(ty.element, &ty.shape, values.into_iter().map(|value| value as i64).collect()).unwrap()
    }
}

fn on_device(graph: &Graph, inputs: &[Array]) -> tt_compile::Result<Vec<Array>> {
    let named: Vec<_> = graph.inputs().map(|(name, _)| name).zip(inputs.iter().cloned()).collect();
    compile(graph, Board::N150, &Options::default())?.run(&named)
}

fn check(module: &str, tolerance: f64, run: impl Fn(&Graph, &[Array]) -> tt_compile::Result<Vec<Array>>) {
    let mut lists: Vec<(&str, Vec<f64>)> = Vec::new();
    let mut checked = 0;
    for line in module.lines().map(str::trim) {
        if let Some((key, list)) = line.strip_prefix("// ").and_then(|comment| comment.split_once(": ")) {
            lists.push((key, list.split(' ').map(|number| number.parse().unwrap()).collect()));
        } else if !lists.is_empty() {
            let name = line.split(['@', '(']).nth(1).unwrap();
            let graph = import(module, Some(name)).unwrap_or_else(|error| panic!("{error}"));
            let input = |(name, ty): (&str, &Type)| match lists.iter().find(|(key, _)| *key == name) {
                Some((_, values)) => array(ty, values.clone()),
                None => array(ty, (1..=ty.count()).map(|value| value as f64).collect()),
            };
            let inputs: Vec<_> = graph.inputs().map(input).collect();
            let results = run(&graph, &inputs).unwrap_or_else(|error| panic!("{name}: {error}"));

            lists.retain(|(key, _)| *key == "gives");
            assert_eq!(results.len(), lists.len(), "{name}");
            for (result, (_, expected)) in results.iter().zip(lists.drain(..)) {
                let is_close = |(a, b): (&f64, &f64)| {
                    a == b || a.is_nan() && b.is_nan() || b.is_finite() && (a - b).abs() <= tolerance * b.abs().max(1.0)
                };
                let found = result.doubles();
                let agrees = found.len() == expected.len() && found.iter().zip(&expected).all(is_close);
                assert!(agrees, "{name} gives {found:?}, and not {expected:?}");
                checked += 1;
            }
        }
    }
    assert_eq!(checked, module.matches("// gives").count());
}

#[test]
fn the_graphs_give_what_the_comments_say() {
    for module in MODULES {
        check(module, 1e-5, Graph::evaluate);
    }
}

macro_rules! on_device {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(include_str!(concat!("modules/", stringify!($name), ".mlir")), 2e-3, on_device);
        }
    )*};
}

on_device!(attention elementwise movement sums syntax windows);

#[test]
fn a_byte_order_mark_and_crlf_make_no_difference() {
    let module = include_str!("modules/syntax.mlir");
    check(&format!("\u{feff}{}", module.replace('\n', "\r\n")), 0.0, Graph::evaluate);
}

#[test]
fn a_position_outside_the_cache_fails_the_run() {
    let graph = import(include_str!("modules/attention.mlir"), Some("update_cache")).unwrap();
    for position in [-1.0, 2.0] {
        let inputs: Vec<_> = graph.inputs().map(|(_, ty)| array(ty, vec![position; ty.count()])).collect();
        let error = on_device(&graph, &inputs).unwrap_err();
        assert_eq!(error.code(), Code::OutOfBounds);
        assert!(error.to_string().contains("`ttir.update_cache` on line"), "{error}");
    }
}

#[test]
fn a_splat_takes_no_memory() {
    let ty = "tensor<65536x65536xf64>";
    let text = format!(
        r#"func.func @f() -> {ty} {{
          %0 = "ttir.constant"() <{{value = dense<1.5> : {ty}}}> : () -> {ty}
          return %0 : {ty} }}"#
    );
    let graph = import(text, None).unwrap();
    assert_eq!(*graph.outputs().next().unwrap().1, Type::new(Element::F32, [65536, 65536]));
}

#[test]
fn a_cache_that_is_filled_user_by_user_is_copied_once() {
    let (cache, all, one) = ("tensor<3x1x3x1xf32>", "tensor<3x1x2x1xf32>", "tensor<1x1x2x1xf32>");
    let fill = |user: usize| {
        let end = user + 1;
        format!(
            r#"%{user} = "ttir.index"(%new) <{{dim = 0, begin = {user}, end = {end}, step = 1}}> : ({all}) -> {one}
            "ttir.fill_cache"(%cache, %{user}) <{{batch_offset = {user}}}> : ({cache}, {one}) -> ()
            "#
        )
    };
    let body = [0, 1, 2].map(fill).concat();
    let text = format!("func.func @f(%cache: {cache}, %new: {all}) -> {cache} {{ {body} return %cache : {cache} }}");
    check(&format!("// gives: 1 2 3 3 4 6 5 6 9\n{text}"), 0.0, Graph::evaluate);
    let printed = import(text, None).unwrap().to_string();
    assert_eq!((printed.matches("Concat").count(), printed.matches("Slice").count()), (1, 1), "{printed}");
}
