//! Each mistake gets its code, its cause and its place.

use tt_compile::Code::{self, BadModel, ModelLimit, UnsupportedModel};

use crate::import;

#[track_caller]
fn refused(text: impl AsRef<[u8]>, code: Code, parts: &[&str]) {
    let error = import(text, None).unwrap_err();
    let message = error.to_string();
    assert!(error.code() == code && parts.iter().all(|part| message.contains(part)), "{message}");
}

/// A function whose second line defines `%0`. `T` stands for a type.
fn with(line: &str) -> String {
    format!("func.func @f(%x: T) -> T {{\n%0 = {line}\nreturn %0 : T\n}}").replace('T', "tensor<2x3xf32>")
}

#[test]
fn what_is_not_handled_is_named() {
    for (line, part) in [
        (r#""ttir.all_gather"(%x) : (T) -> T"#, "the operation `ttir.all_gather`"),
        (r#""other.abs"(%x) : (T) -> T"#, "the operation `other.abs`"),
        ("stablehlo.abs %x : T", "the operation `stablehlo.abs`"),
        (r#""ttir.abs"(%x) ({ }) : (T) -> T"#, "`ttir.abs` has a region"),
        (r#""ttir.abs"(%x) {twice} : (T) -> T"#, "the attribute `twice`"),
        (r#""ttir.gelu"(%x) {approximate = "fast"} : (T) -> T"#, "`approximate = \"fast\"`"),
        (r#""ttir.abs"(%x) : (T) -> tensor<?x3xf32>"#, "a dynamic shape"),
        (r#""ttir.abs"(%x) : (T) -> tensor<2x3xf8E5M2>"#, "the type `f8E5M2`"),
        (r#""ttir.abs"(%x) : (T) -> tensor<2x3x!quant.uniform<i8:f32, 1.0>>"#, "the type `!quant.uniform`"),
        (r#""ttir.abs"(%x) : (T) -> tensor<2x3xf32, #layout>"#, "a layout"),
        (r#""ttir.abs"(%x) : (T) -> memref<2x3xf32>"#, "the type `memref`"),
    ] {
        refused(with(line), UnsupportedModel, &[part, ".mlir:2:"]);
    }
}

#[test]
fn contradictions_are_named() {
    for (line, part) in [
        (r#""ttir.abs"(%y) : (T) -> T"#, "`%y` is not defined"),
        (r#""ttir.abs"(%0) : (T) -> T"#, "`%0` is not defined"),
        (r#""ttir.abs"(%x) : (tensor<6xf32>) -> T"#, "`%x` is f32[2, 3], and is used as f32[6]"),
        (r#""ttir.abs"(%x) : (T) -> tensor<3x2xf32>"#, "stated as f32[3, 2] where the value is f32[2, 3]"),
        (r#""ttir.abs"(%x) : (T) -> tensor<2x3xi32>"#, "stated as i32[2, 3]"),
        (r#""ttir.reverse"(%x) {dimensions = [0]} : (T) -> tensor<2x3xbf16>"#, "stated as bf16[2, 3]"),
        (r#""ttir.add"(%x) : (T) -> T"#, "the number of operands is 1, and must be 2"),
        (r#""ttir.add"(%x, %x) : (T) -> T"#, "that of their types is 1"),
        (r#""ttir.matmul"(%x, %x) : (T, T) -> T"#, "in `%0` (ttir.matmul) on line 2: f32[2, 3] cannot be multiplied"),
        (r#""ttir.softmax"(%x) : (T) -> T"#, "`dimension` is missing"),
        (r#""ttir.softmax"(%x) <{dimension = 2}> : (T) -> T"#, "names axis 2"),
        (r#""ttir.softmax"(%x) <{dimension = 0.5}> : (T) -> T"#, "`0.5` is no number of type i64"),
        (r#""ttir.softmax"(%x) <{dimension = 0}> {dimension = 1} : (T) -> T"#, "given twice"),
        (r#""ttir.constant"() <{value = dense<[[1., 2., 3.]]> : T}> : () -> T"#, "expected `,` in a constant"),
        (r#""ttir.constant"() <{value = dense<"0x0000"> : T}> : () -> T"#, "takes 24 bytes, and the constant has 2"),
        (r#""ttir.constant"() <{value = dense<256> : tensor<i8>}> : () -> T"#, "`256` is no number of type i8"),
        (r#""ttir.constant"() <{value = dense_resource<gone> : T}> : () -> T"#, "no resource `gone`"),
        ("call @g(%x) : (T) -> T", "does not define it"),
    ] {
        refused(with(line), BadModel, &[part, ".mlir:2:"]);
    }
    refused(with(r#""ttir.abs"(%x) : (T) -> T"#).replace("%0", "%x"), BadModel, &["`%x` is defined twice"]);
    refused("func.func @f() -> tensor<f32> { return }", BadModel, &["stated as 1 values where there are 0"]);
}

#[test]
fn columns_count_characters() {
    let text = with(r#""ttir.abs"(%x) {a = "é", ;} : (T) -> T"#);
    for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
        refused(text, BadModel, &["expected an attribute's name, and found `;`", ".mlir:2:31\n"]);
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_bad() {
    let text = with(r#""ttir.softmax"(%x) <{dimension = 1 : si32}> : (T) -> T loc("a":1:1)"#);
    import(&text, None).unwrap();
    for len in 0..text.len() {
        refused(&text[..len], BadModel, &[".mlir"]);
    }
}

#[test]
fn foreign_files_are_named() {
    refused(b"ML\xefR\x0d", BadModel, &["bytecode"]);
    refused(b"\x08\x07\x12\xff", BadModel, &["not UTF-8"]);
    refused("m\0o\0d\0", BadModel, &["not UTF-8"]);
    refused("{\"json\": 1}", BadModel, &["expected `module` or `func.func`"]);
    refused("module {}", BadModel, &["defines no function"]);
}

#[test]
fn limits_are_named() {
    refused("module {".repeat(100_000), ModelLimit, &["modules nest more than 64"]);
    refused(format!("#a = {}", "[".repeat(100_000)), ModelLimit, &["brackets nest more than 64"]);
    refused(format!("func.func @f(%x: tensor<{}f32>)", "1x".repeat(17)), ModelLimit, &["16 dimensions"]);
    refused("func.func @f(%x: tensor<4294967296x4294967296xf32>)", ModelLimit, &["2^36"]);
    refused("func.func @f() { %0:9999999999 = ", ModelLimit, &["more than 4194304"]);

    let huge = crate::file("");
    huge.as_file().set_len((512 << 20) + 1).unwrap();
    assert_eq!(tt_compile::functions(&huge).unwrap_err().code(), ModelLimit);
}
