//! One program, written with the macro and with the builder.

use tt_kernel::builder::{BuiltProgram, Code, Diagnostic, ProgramBuilder};
use tt_kernel::prelude::*;
use tt_runtime::{BufferDef, Device, Tensor, split};

use crate::{CORE, device};

#[tt_kernel::program(buffers(input = 2 * block, output = 2))]
#[requires(block > 0)]
mod scale {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, block: u32, mut input: Producer<Bf16>) {
        for tile in work {
            let mut page = input.reserve(1);
            noc.read(x.page(tile ^ (block & 1)), &mut page[0]);
            noc.read_barrier();
            page.push();
        }
    }

    #[compute]
    fn apply(mut regs: DstRegs, work: Span, factor: f32, mut input: Consumer<Bf16>, mut output: Producer<Bf16>) {
        for tile in work {
            let from = input.wait(1);
            let dst = regs.acquire();
            dst[0].copy(&from[0]);
            if tile % 2 == 0 {
                dst[0].mul_scalar(factor);
            } else {
                dst[0].relu();
            }
            let dst = dst.commit();
            let mut to = output.reserve(1);
            dst[0].pack(&mut to[0]);
            dst.release();
            to.push();
            from.pop();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        for tile in work {
            let page = output.wait(1);
            noc.write(&page[0], y.page(tile));
            noc.write_barrier();
            page.pop();
        }
    }
}

#[reader]
pub(crate) fn fetch<F: Format>(noc: Noc0, x: Input<F>, work: Span, mut output: Producer<F>) {
    for tile in work {
        let mut page = output.reserve(1);
        noc.read(x.page(tile), &mut page[0]);
        noc.read_barrier();
        page.push();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    None,
    Miscount,
    OpenWindow,
    NoBarrier,
}

fn add_writer(program: &ProgramBuilder, mistake: Mistake) {
    program.writer("write", |k| {
        let noc = k.param::<Noc1>("noc");
        let y = k.param::<Output<Bf16>>("y");
        let work = k.argument::<Span>("work");
        let output = k.param::<Consumer<Bf16>>("output");
        k.for_each(work, |tile| {
            tile.named("tile");
            let page = output.wait(if mistake == Mistake::Miscount { 2 } else { 1 }).named("page");
            noc.write(page.at(0), y.page(tile));
            if mistake != Mistake::NoBarrier {
                noc.write_barrier();
            }
            if mistake != Mistake::OpenWindow {
                page.pop();
            }
        });
    });
}

pub(crate) fn built_scale() -> BuiltProgram {
    let program = ProgramBuilder::new("scale");
    program.buffer_with("input", |f| 2 * f.argument::<u32>("block"));
    program.buffer("output", 2);
    program.requires(|f| f.argument::<u32>("block").gt(0));
    program.reader("read", |k| {
        let noc = k.param::<Noc0>("noc");
        let x = k.param::<Input<Bf16>>("x");
        let work = k.argument::<Span>("work");
        let block = k.argument::<u32>("block");
        let input = k.param::<Producer<Bf16>>("input");
        k.for_each(work, |tile| {
            tile.named("tile");
            let page = input.reserve(1).named("page");
            noc.read(x.page(tile ^ (block & 1)), page.at(0));
            noc.read_barrier();
            page.push();
        });
    });
    program.compute("apply", |k| {
        let regs = k.param::<DstRegs>("regs");
        let work = k.argument::<Span>("work");
        let factor = k.argument::<f32>("factor");
        let input = k.param::<Consumer<Bf16>>("input");
        let output = k.param::<Producer<Bf16>>("output");
        k.for_each(work, |tile| {
            tile.named("tile");
            let from = input.wait(1).named("from");
            let dst = regs.acquire();
            dst.slot_at(0).copy(from.at(0));
            k.if_else((tile % 2).eq(0), || dst.slot_at(0).mul_scalar(factor), || dst.slot_at(0).relu());
            let dst = dst.commit();
            let to = output.reserve(1).named("to");
            dst.slot_at(0).pack(to.at(0));
            dst.release();
            to.push();
            from.pop();
        });
    });
    add_writer(&program, Mistake::None);
    program.build().unwrap()
}

pub(crate) fn tensors(device: &Device) -> (Tensor<Bf16>, Tensor<Bf16>) {
    let values: Vec<_> = (0..64 * 128).map(|index| (index % 61) as f32 - 30.0).collect();
    (device.upload(&values, [64, 128]).unwrap(), device.alloc([64, 128]).unwrap())
}

/// The lines without their places in the source. The arguments are listed in the order of their first use.
fn without_places(text: &str) -> Vec<String> {
    let line = |line: &str| line.split("//").next().unwrap().trim_end().to_owned();
    let (mut arguments, rest): (Vec<_>, Vec<_>) = text.lines().map(line).partition(|line| line.starts_with("argument"));
    arguments.sort();
    [arguments, rest].concat()
}

#[test]
fn both_give_the_same_program_bytes_and_cycles() {
    let device = device();
    let cores = Cores::grid(2, 1);
    let (x, mut y) = tensors(&device);
    let launch = scale::Args { x: &x, y: &mut y, work: split(8), block: 1, factor: 1.5 }.on(cores);
    let text = launch.to_string();
    let cycles = device.run(launch).unwrap().cycles();
    let expected = device.download(&y).unwrap();

    drop(y);
    let mut y = device.alloc::<Bf16>([64, 128]).unwrap();
    let program = built_scale();
    let arguments = program.on(cores).input("x", &x).output("y", &mut y).per_core("work", split(8));
    let report = device.run(arguments.value("block", 1_u32).value("factor", 1.5_f32).launch()).unwrap();
    assert_eq!(without_places(&program.to_string()), without_places(&text));
    assert_eq!(report.cycles(), cycles);
    assert_eq!(device.download(&y).unwrap(), expected);
    assert_ne!(expected, device.download(&x).unwrap());
}

fn with_shared_reader(mistake: Mistake) -> Result<BuiltProgram, Box<Diagnostic>> {
    let program = ProgramBuilder::new("copy");
    program.buffer("output", 2);
    program.share::<fetch<'_, Bf16>, _>(&[]);
    add_writer(&program, mistake);
    Ok(program.build()?)
}

#[test]
fn mistakes_have_the_codes_that_the_macro_gives_them() {
    for (mistake, code, rest) in [
        (
            Mistake::Miscount,
            Code::Starved,
            "wait(2); noc.write(&page[0], y.page(tile)); noc.write_barrier(); page.pop();",
        ),
        (Mistake::OpenWindow, Code::LeftOpen, "wait(1); noc.write(&page[0], y.page(tile)); noc.write_barrier();"),
        (Mistake::NoBarrier, Code::SourceInFlight, "wait(1); noc.write(&page[0], y.page(tile)); page.pop();"),
    ] {
        let source = format!(
            "#[program(buffers(output = 2))] mod copy {{
                #[reader] fn fetch(work: Span, mut output: Producer<Bf16>) {{ for _ in work {{ output.reserve(1).push(); }} }}
                #[writer] fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {{
                    for tile in work {{ let page = output.{rest} }}
                }}
            }}"
        );
        assert_eq!(tt_kernel_parse::compile("copy.rs", &source).unwrap().errors[0].diagnostic.code, code);
        let error = with_shared_reader(mistake).unwrap_err();
        assert_eq!(error.code, code, "{error}");
        assert_eq!(&*error.labels[0].location.file, file!(), "{error}");
    }
}

#[test]
fn a_built_program_can_share_a_kernel() {
    let device = device();
    let (x, mut y) = tensors(&device);
    let program = with_shared_reader(Mistake::None).unwrap();
    device.run(program.on(CORE).input("x", &x).output("y", &mut y).value("work", Span::new(0, 8)).launch()).unwrap();
    assert_eq!(device.download(&y).unwrap(), device.download(&x).unwrap());
}

#[test]
fn a_built_kernel_joins_another_launch() {
    let device = device();
    let (x, mut y) = tensors(&device);
    let program = ProgramBuilder::standalone("write");
    add_writer(&program, Mistake::None);
    let pages = BufferDef::<Bf16>::tiles("pages", 2);
    let writer =
        program.build().unwrap().on(CORE).output("y", &mut y).per_core("work", split(8)).buffer("output", &pages);
    device.run(fetch { x: &x, work: split(8), output: &pages }.on(CORE).with(writer.launch())).unwrap();
    assert_eq!(device.download(&y).unwrap(), device.download(&x).unwrap());
}
