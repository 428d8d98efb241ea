//! Compiling a graph and running it.

use std::cell::RefCell;
use std::rc::Rc;

use tt_compile::{
    Array, Binary, Board, Code, Context, Element, Graph, Options, Section, Type, Unary, compile, with_progress,
};

use crate::models::*;
use crate::stored::Stored;
use crate::{integer_range, integer_range_twin};

#[test]
fn a_model_runs_many_times_and_its_weights_are_uploaded_once() {
    let graph = classifier();
    let model = compiled(&graph);
    let context = Context::open(Board::N150).unwrap();
    let empty = context.device().free_dram_bytes();
    let mut free = Vec::new();
    for ids in [[3, 0, 8, -1, 5], [1, 1, 2, 4, 7]] {
        let inputs = [("ids", integers(Element::I64, &ids))];
        let results = model.run_on(&context, &inputs).unwrap();
        assert_computes(&graph, &inputs, &results);
        free.push(context.device().free_dram_bytes());
    }
    assert!(free[0] < empty && free[0] == free[1], "{free:?} of {empty}");
    model.run(&classifier_inputs()).unwrap();
    assert_eq!(context.device().free_dram_bytes(), empty);
}

#[test]
fn the_predicted_time_is_that_of_a_run() {
    let model = compiled(&layers(2, 64));
    let context = Context::open(Board::N150).unwrap();
    model.run_on(&context, &[("x", floats(&[64, 64], 9))]).unwrap();
    assert_eq!(context.take_profile(), *model.profile());
    assert!(model.profile().launches()[0].labels().next().unwrap().contains("MatMul"));
}

#[test]
fn a_result_may_be_an_input_a_constant_another_result_or_empty() {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::new(Element::F32, [2, 3])).unwrap();
    let nothing = graph.input("nothing", Type::new(Element::I32, [0, 4])).unwrap();
    graph.input("unused", Type::new(Element::F32, [1])).unwrap();
    let constant = graph.constant(floats(&[4], 1)).unwrap();
    let negated = graph.unary(Unary::Neg, x).unwrap();
    let view = graph.reshape(negated, &[1, 2, 3]).unwrap();
    for value in [x, nothing, constant, negated, negated, view] {
        graph.output("y", value);
    }
    let nothing = Array::from_integers(Element::I32, [0, 4], Vec::new()).unwrap();
    let inputs = [("x", floats(&[2, 3], 2)), ("nothing", nothing), ("unused", floats(&[1], 3))];
    let model = crate::stored::load(&crate::stored::bytes_of(&compiled(&graph))).unwrap();
    for _ in 0..2 {
        assert_computes(&graph, &inputs, &model.run(&inputs).unwrap());
    }
}

#[test]
fn wrong_inputs_are_named() {
    let model = compiled(&classifier());
    let ids = integers(Element::I64, &[0; 5]);
    let cases = [
        (vec![], "the input `ids`, i64[5], is missing"),
        (vec![("id", ids.clone())], "the model has no input `id`"),
        (vec![("ids", ids.clone()), ("ids", ids)], "the input `ids` is given twice"),
        (vec![("ids", integers(Element::I64, &[0; 4]))], "the input `ids` is i64[5], and is given i64[4]"),
        (vec![("ids", floats(&[5], 0))], "the input `ids` is i64[5], and is given f32[5]"),
    ];
    for (inputs, expected) in cases {
        let error = model.run(&inputs).unwrap_err();
        assert_eq!((error.code(), error.diagnostics()[0].message.as_str()), (Code::ModelInput, expected));
    }
    let error = model.run(&[("ids", integers(Element::I64, &[0, 0, 1 << 32, 0, 0]))]).unwrap_err();
    assert_eq!(error.code(), Code::IntegerRange);
}

#[test]
fn an_input_may_have_another_width_if_no_value_changes() {
    let through = |element, array: Array| {
        let mut graph = Graph::new();
        let x = graph.input("x", Type::new(element, [1])).unwrap();
        graph.output("x", x);
        compiled(&graph).run(&[("x", array)]).map(|results| results[0].doubles()[0]).map_err(|error| error.code())
    };
    let double = |value| Array::from_doubles(Element::F64, [1], vec![value]).unwrap();
    assert_eq!(through(Element::I64, integers(Element::I32, &[-7])), Ok(-7.0));
    assert_eq!(through(Element::Bool, integers(Element::I64, &[1])), Ok(1.0));
    assert_eq!(through(Element::F32, double(0.375)), Ok(0.375));
    assert_eq!(through(Element::Bf16, double(f64::from(1.001_f32))), Ok(1.0));
    assert_eq!(through(Element::U8, integers(Element::I64, &[256])), Err(Code::ModelInput));
    assert_eq!(through(Element::Bool, integers(Element::I64, &[2])), Err(Code::ModelInput));
    assert_eq!(through(Element::F32, double(0.1)), Err(Code::ModelInput));
}

#[test]
fn an_index_out_of_range_is_told_plainly_and_the_next_run_works() {
    let model = compiled(&classifier());
    for (id, shown) in [(9, "9"), (-10, "too far below 0")] {
        let error = model.run(&[("ids", integers(Element::I64, &[0, 1, id, 2, 3]))]).unwrap_err();
        let expected =
            format!("in node `embed` (Gather): an index is out of range: it is {shown}, and the axis has 9 elements");
        assert_eq!((error.code(), &error.diagnostics()[0].message), (Code::OutOfBounds, &expected));
    }
    model.run(&classifier_inputs()).unwrap();
}

#[test]
fn a_product_past_32_bits_is_refused_as_shown() {
    assert_eq!(integer_range_twin::squares().unwrap()[0].integers().unwrap(), [9, 1_600_000_000]);
    let message = integer_range::squares().unwrap_err().to_string();
    assert_eq!(message, include_str!("errors/integer_range.stderr").trim_end());
}

#[test]
fn compiling_needs_no_data_for_the_inputs() {
    let with_table = |rows| {
        let mut graph = Graph::new();
        let table = graph.input("table", Type::new(Element::F32, [rows, 4096])).unwrap();
        let ids = graph.input("ids", Type::new(Element::I32, [2])).unwrap();
        let rows = graph.take(table, 0, ids).unwrap();
        graph.output("rows", rows);
        compile(&graph, Board::N150, &Options::default())
    };
    assert!(with_table(1 << 19).unwrap().inspect(Section::Summary).contains("most DRAM       8.0 GiB"));
    let error = with_table(1 << 20).unwrap_err();
    assert_eq!(error.code(), Code::OutOfMemory);
    assert!(error.to_string().contains("in the input `table`"), "{error}");
}

#[test]
fn layers_that_repeat_add_no_calls_or_programs() {
    let [few, many] = [4, 24].map(|count| Stored::of(&compiled(&layers(count, 32))));
    assert!(many.count("steps") > 4 * few.count("steps"));
    assert_eq!(["calls", "programs"].map(|list| many.count(list)), ["calls", "programs"].map(|list| few.count(list)));
}

#[test]
fn progress_reaches_the_end_of_each_kind_of_work() {
    let mut graph = Graph::new();
    let x = graph.input("x", Type::new(Element::F32, [2])).unwrap();
    let y = graph.binary(Binary::Add, x, x).unwrap();
    graph.output("y", y);
    let seen = Rc::new(RefCell::new(Vec::new()));
    let of_listener = Rc::clone(&seen);
    let model = with_progress(move |progress| of_listener.borrow_mut().push(progress), || compiled(&graph));
    model.run(&[("x", floats(&[2], 0))]).unwrap();
    let ended: Vec<_> = seen.borrow().iter().filter(|it| it.done == it.total).map(|it| it.work).collect();
    assert_eq!(ended, ["compiling", "checking"]);
}
