//! The arguments of a built program.

use tt_kernel::builder::Arguments;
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
