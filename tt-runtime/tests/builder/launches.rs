//! The arguments of a built program.

use tt_kernel::builder::{Arguments, Body, ProgramBuilder, Value};
use tt_kernel::prelude::{Consumer, Noc0, Producer, U32};
use tt_kernel::{F32, PerCore, split};
use tt_runtime::Code;

use crate::agreement::{built_scale, tensors};
use crate::{CORE, device};

#[test]
fn a_wrong_argument_is_named_at_its_line() {
    let device = device();
    let (x, mut y) = tensors(&device);
    let program = built_scale();
    let refused = |arguments: Arguments<'_>, cause: &str| {
        let error = device.run(arguments.launch()).unwrap_err();
        assert!(error.code() == Code::Launch && error.to_string().contains(cause), "{error}");
        assert_eq!(&*error.diagnostics()[0].labels[0].location.file, file!());
    };
    let start = || program.on(CORE).per_core("work", split(8)).value("block", 1_u32);
    refused(start().input("x", &x).output("y", &mut y), "takes `factor: f32`, which is not given");
    refused(start().input("z", &x), "has no argument `z`");
    refused(start().value("block", 2_u32), "`block` is given twice");
    refused(start().value("factor", 1.5), "`factor` is a `f32`, and is given a `f64`");
    refused(start().input("factor", &x), "is given a tensor");
    refused(start().input("y", &x), "is given a tensor to read");
    refused(start().per_core("factor", PerCore::from(1.5_f32)), "is given a value for each core");

    let wide = device.alloc::<F32>([64, 128]).unwrap();
    let launch = start().input("x", &wide).output("y", &mut y).value("factor", 1.5_f32).launch();
    assert_eq!(device.run(launch).unwrap_err().code(), Code::FormatMismatch);
}

#[test]
fn buffers_may_be_optional_or_in_an_array() {
    let program = ProgramBuilder::new("lanes");
    program.buffer("lanes", 1);
    program.buffer_with("extra", |f| f.argument::<u32>("extra_depth"));
    let send = |noc: Value<'_>, to: Value<'_>, number: u32| {
        let page = to.reserve(1);
        noc.store(page.at(0), 0, number);
        page.push();
    };
    let receive = |k: Body<'_>, from: Value<'_>| {
        let page = from.wait(1);
        k.print("{}", &[&page.at(0).load(0)]);
        page.pop();
    };
    program.reader("read", |k| {
        let noc = k.param::<Noc0>("noc");
        let lanes = k.param::<[Producer<U32>; 2]>("lanes");
        send(noc, lanes.at(1), 11);
        send(noc, lanes.at(0), 10);
        k.if_some(k.param::<Option<Producer<U32>>>("extra"), |extra| send(noc, extra, 12));
    });
    program.writer("write", |k| {
        let lanes = k.param::<[Consumer<U32>; 2]>("lanes");
        k.for_each(0..2, |lane| receive(k, lanes.at(lane)));
        k.if_some(k.param::<Option<Consumer<U32>>>("extra"), |extra| receive(k, extra));
    });
    let program = program.build().unwrap();
    let printed = |depth: u32| {
        let report = device().run(program.on(CORE).value("extra_depth", depth).launch()).unwrap();
        report.printed().iter().map(|line| line.text.clone()).collect::<Vec<_>>()
    };
    assert_eq!(printed(0), ["10", "11"]);
    assert_eq!(printed(1), ["10", "11", "12"]);
}
