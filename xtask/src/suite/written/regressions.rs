//! Programs on which the model or the tools once disagreed with the simulator. Each asserts the simulator's values.

use tt_export::Export;
use tt_kernel::{BufferDef, Core, Cores};
use tt_runtime::{Bf16, Bfp4, Device, Result, Row, Sharding, U32};

use super::{floats, record, words};

#[tt_kernel::program]
mod narrow {
    use tt_kernel::prelude::*;

    #[compute]
    fn convert(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bfp4>>) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        let dst = dst.commit();
        dst[0].pack(&mut y[0]);
        dst.release();
    }
}

/// `bfp8_precise` also leaves out the first rounding on the way to `bfp4`, which would carry 3.953125 up to 4.
pub fn precise_bfp4(device: &Device) -> Result<Export> {
    let core = Core::new(0, 0);
    let x = device.upload_to::<Bf16>(&[4.0, 3.953_125].repeat(512), [32, 32], Sharding::height(core.into()))?;
    let mut y = device.alloc_in::<Bfp4>([32, 32], Sharding::height(core.into()))?;
    let export = record(device, narrow::Args { x: &x, y: &mut y }.on(core).bfp8_precise(true))?;
    assert_eq!(device.download(&y)?, [4.0, 3.0].repeat(512));
    Ok(export)
}

#[tt_kernel::program]
mod roaming {
    use tt_kernel::prelude::*;

    #[compute]
    fn double(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>) {
        let slot = x[0].load(0) as u32;
        let dst = regs.acquire();
        dst[slot].copy(&x[0]);
        dst[slot].add_slot(&dst[slot]);
        let dst = dst.commit();
        dst[slot].pack(&mut y[0]);
        dst.release();
    }
}

/// SFPI 6.12 encodes a slot that is only known at run time wrongly on Blackhole, which its stand-in header makes good.
pub fn run_time_slot(device: &Device) -> Result<Export> {
    let core = Core::new(0, 0);
    let x = device.upload_to::<Bf16>(&[3.0; 1024], [32, 32], Sharding::height(core.into()))?;
    let mut y = device.alloc_in::<Bf16>([32, 32], Sharding::height(core.into()))?;
    let export = record(device, roaming::Args { x: &x, y: &mut y }.on(core))?;
    assert_eq!(device.download(&y)?, [6.0; 1024]);
    Ok(export)
}

#[tt_kernel::program(buffers(rows(depth = 2, width = 8)))]
mod patch {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<Bf16>>, mut y: Shard<InOut<Row<Bf16>>>, n: u32, mut rows: Scratch<Row<Bf16>>) {
        let here = noc.here();
        noc.zero(&mut rows[0..n - 1]);
        noc.fill(&mut y[0..n - 1], 9.0);
        noc.read_barrier();
        noc.read(x.page(0), &mut rows[0]);
        noc.read_barrier();
        noc.write(&rows[0..n], y[0..n].on(noc.locate(here)));
        noc.read(&rows[0..n], &mut y[2..2 + n]);
        noc.multicast_into(&rows[0..n], &mut y[4..4 + n], noc.cover(Cores::row(0, 0..1)));
        noc.read_barrier();
        noc.write_barrier();
    }
}

/// Rows lie further apart in a buffer than in this shard, so the gap after one would land on the next.
pub fn row_gaps(device: &Device) -> Result<Export> {
    let core = Core::new(0, 0);
    let x = device.upload::<Row<Bf16>>(&[5.0; 8], [1, 8])?;
    let mut y = device.upload_to::<Row<Bf16>>(&[1.0; 48], [6, 8], Sharding::height(core.into()))?;
    let export = record(device, patch::Args { x: &x, y: &mut y, n: 1 }.on(core))?;
    assert_eq!(device.download(&y)?, [[5.0; 8], [1.0; 8]].concat().repeat(3));
    Ok(export)
}

mod halves {
    use tt_kernel::prelude::*;

    #[reader]
    pub fn join(noc: Noc0, a: Input<U32>, b: Input<U32>, y: Output<U32>, mut tiles: Scratch<U32>) {
        noc.read(a.page(1), &mut tiles[0]);
        noc.read(b.page(0), &mut tiles[1]);
        noc.read_barrier();
        noc.write(&tiles[0], y.page(0));
        noc.write(&tiles[1], y.page(1));
        noc.write_barrier();
    }
}

/// One tensor for two inputs, which stay two parameters.
pub fn one_tensor_twice(device: &Device) -> Result<Export> {
    let (x, y) = (&device.upload::<U32>(&words(2048), [64, 32])?, &device.alloc::<U32>([64, 32])?);
    record(device, halves::join { a: x, b: x, y, tiles: &BufferDef::tiles("tiles", 2) }.on(Core::new(0, 0)))
}

/// One tensor for an input and the output, which the function then insists on.
pub fn in_place(device: &Device) -> Result<Export> {
    let (x, b) = (&device.upload::<U32>(&words(2048), [64, 32])?, &device.upload::<U32>(&[7; 2048], [64, 32])?);
    record(device, halves::join { a: x, b, y: x, tiles: &BufferDef::tiles("tiles", 2) }.on(Core::new(0, 0)))
}

#[tt_kernel::program(buffers(tiles = 17))]
mod tagged {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn read(noc: Noc0, x: Input<U32>, y: Output<U32>, mut tiles: Scratch<U32>) {
        noc.fill(&mut tiles[16], 1);
        noc.multicast(&tiles[16], noc.cover(Cores::row(0, 0..3)));
        noc.write_barrier();
        for id in 0..16 {
            noc.transaction(id).read(x.page(id), &mut tiles[id]);
        }
        for id in 0..16 {
            noc.transaction(id).read_barrier();
            noc.transaction(0).write(&tiles[id], y.page(id));
        }
        noc.transaction(0).write_barrier();
    }
}

/// Transaction id 0 after a multicast, which has no id and so counts under the chip's 0.
pub fn id_zero(device: &Device) -> Result<Export> {
    let (x, mut y) = (device.upload::<U32>(&words(16 * 1024), [512, 32])?, device.alloc([512, 32])?);
    record(device, tagged::Args { x: &x, y: &mut y }.on(Cores::row(0, 0..3)))
}

mod copies {
    use tt_kernel::prelude::*;

    #[compute]
    pub fn fan_out(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        dst[1].copy_slot(&dst[0]);
        dst[2].copy_slot(&dst[0]);
        dst[3].copy_slot(&dst[1]);
        let dst = dst.commit();
        for slot in 0..4 {
            dst[slot].pack(&mut y[slot]);
        }
        dst.release();
    }
}

/// So many copies within DST that the compiler does not inline them.
pub fn slot_copies(device: &Device) -> Result<Export> {
    let sharding = tt_runtime::Sharding::height(Cores::grid(1, 1));
    let values: Vec<_> = (0..1024_u16).map(|index| f32::from(index % 251)).collect();
    let (x, y) = (&device.upload_to(&values, [32, 32], sharding)?, &device.alloc_in([128, 32], sharding)?);
    record(device, copies::fan_out { x, y }.on(Core::new(0, 0)))
}

/// Tilizes to so many buffers that the compiler does not inline Blackhole's init.
pub fn many_tilizes(device: &Device) -> Result<Export> {
    use tt_kernel::builder::ProgramBuilder;
    use tt_kernel::prelude::{DstRegs, Input, Output, Shard};

    let names: Vec<_> = (0..10).map(|index| format!("y{index}")).collect();
    let program = ProgramBuilder::new("many_tilizes");
    program.compute("convert", |k| {
        let regs = k.param::<DstRegs>("regs");
        let x = k.param::<Shard<Input<Row<Bf16>>>>("x");
        for name in &names {
            regs.tilize(x.slice(0..32_u32), k.param::<Shard<Output<Bf16>>>(name).slice(0..1_u32));
        }
    });
    let program = program.build().expect("the program has no mistake");

    let core = Core::new(0, 0);
    let sharding = Sharding::height(Cores::from(core));
    let values = floats(1024);
    let x = device.upload_to::<Row<Bf16>>(&values, [32, 32], sharding)?;
    let mut results = names.iter().map(|_| device.alloc_in::<Bf16>([32, 32], sharding)).collect::<Result<Vec<_>>>()?;
    let mut arguments = program.on(core).input("x", &x);
    for (name, y) in names.iter().zip(&mut results) {
        arguments = arguments.output(name, y);
    }
    let export = record(device, arguments.launch())?;
    for y in &results {
        assert_eq!(device.download(y)?, values);
    }
    Ok(export)
}
