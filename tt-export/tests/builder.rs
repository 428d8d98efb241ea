//! A program from the builder exports as one from the macros does.

use tt_export::Export;
use tt_kernel::builder::ProgramBuilder;
use tt_kernel::prelude::*;
use tt_runtime::{Board, Device};

#[test]
fn a_built_program_exports() {
    let program = ProgramBuilder::new("copy");
    program.buffer("staging", 1);
    program.reader("copy_tiles", |k| {
        let noc = k.param::<Noc0>("noc");
        let (x, y) = (k.param::<Input<Bf16>>("x"), k.param::<Output<Bf16>>("y"));
        let staging = k.param::<Scratch<Bf16>>("staging");
        k.for_each(k.range(0, x.pages()), |tile| {
            noc.read(x.page(tile.named("tile")), staging.at(0));
            noc.read_barrier();
            noc.write(staging.at(0), y.page(tile));
            noc.write_barrier();
        });
    });
    let program = program.build().unwrap();

    let device = Device::open(Board::N150).unwrap();
    let x = device.upload::<Bf16>(&[1.0; 64 * 64], [64, 64]).unwrap();
    let mut y = device.alloc::<Bf16>([64, 64]).unwrap();
    let export = Export::new(&device, program.on(Core::new(0, 0)).input("x", &x).output("y", &mut y).launch()).unwrap();
    let path = export.paths().find(|path| path.ends_with("copy_tiles.cpp")).unwrap();
    let kernel = export.text(path).unwrap();
    for expected in ["tile = 0", "async_read", "async_write", "builder.rs"] {
        assert!(kernel.contains(expected), "{expected}\n{kernel}");
    }
}
