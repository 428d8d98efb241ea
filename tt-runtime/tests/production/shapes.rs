//! What a kernel can know of a tensor's shape, and demand of it.

use tt_runtime::{Any, Bf16, Board, Code, Core, Device, F32, Row, Tensor};

#[tt_kernel::program]
#[requires(x.shape() == y.shape())]
mod measure {
    use tt_kernel::prelude::*;

    #[reader]
    fn show(
        /// A parameter may be documented, for its field.
        x: Input<Bf16>,
        y: Input<Row<Bf16>>,
    ) {
        dprint!("{:?} {}x{} {} {}", x.shape(), x.page_rows(), x.page_columns(), x.page_width(), y.page_width());
    }
}

fn measured(x: &[usize], y: &[usize]) -> Result<String, Code> {
    let device = Device::open(Board::N150).unwrap();
    let (x, y) = (device.alloc::<Bf16>(x).unwrap(), device.alloc::<Row<Bf16>>(y).unwrap());
    let report = device.run(measure::Args { x: &x, y: &y }.on(Core::new(0, 0))).map_err(|error| error.code())?;
    Ok(report.printed()[0].text.clone())
}

#[test]
fn a_shape_is_in_elements_with_leading_dimensions_folded() {
    assert_eq!(measured(&[2, 3, 50, 100], &[6, 50, 100]).unwrap(), "(6, 50, 100) 12x4 1024 100");
    assert_eq!(measured(&[40], &[40]).unwrap(), "(1, 1, 40) 1x2 1024 40");
}

#[test]
fn a_requirement_tells_apart_shapes_with_as_many_pages() {
    assert_eq!(measured(&[200, 100], &[100, 200]), Err(Code::Requirement));
    assert_eq!(measured(&[2, 50, 128], &[100, 128]), Err(Code::Requirement));
}

#[test]
fn a_tensor_of_any_format_is_lent_only_as_what_it_holds() {
    let device = Device::open(Board::N150).unwrap();
    let (x, y): (Tensor<Any>, _) = (device.alloc::<Bf16>([4]).unwrap().into(), device.alloc([4]).unwrap());
    device.run(measure::Args { x: x.as_type().unwrap(), y: &y }.on(Core::new(0, 0))).unwrap();
    assert_eq!(x.as_type::<F32>().err().unwrap().code(), Code::FormatMismatch);
}
