//! A user's crate: rotary embedding of 64-wide heads, run, checked and exported.

use chip::{Bf16, Board, Device, F32, split};

#[kernels::program(buffers(operands = 2 * OPERANDS, rotated = 4))]
mod rotary {
    use kernels::prelude::*;

    /// The two halves of a head, then the cosines and the sines.
    const OPERANDS: u32 = 4;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, cos: Input<Bf16>, sin: Input<Bf16>, rows: Span, mut operands: Producer<Bf16>) {
        for row in rows {
            let mut tiles = operands.reserve(OPERANDS);
            for (slot, page) in
                [x.page(2 * row), x.page(2 * row + 1), cos.page(row), sin.page(row)].into_iter().enumerate()
            {
                #[allow(clippy::cast_possible_truncation)]
                noc.read(page, &mut tiles[slot as u32]);
            }
            noc.read_barrier();
            tiles.push();
        }
    }

    /// `slot = a * cos + sign * b * sin`
    #[device]
    fn rotate<F: Format>(dst: &Dst<'_>, slot: u32, [a, b]: [&Front<F>; 2], angles: &Front<[F]>, sign: f32) {
        dst[slot].mul(b, &angles[1]);
        dst[slot].mul_scalar(sign);
        dst[slot].mul(a, &angles[0]);
    }

    #[compute]
    fn turn(mut regs: DstRegs<Acc32>, rows: Span, mut operands: Consumer<Bf16>, mut rotated: Producer<F32>) {
        for _ in rows {
            let (tiles, mut halves) = (operands.wait(OPERANDS), rotated.reserve(2));
            let dst = regs.acquire();
            rotate(&dst, 0, [&tiles[0], &tiles[1]], &tiles[2..], -1.0);
            rotate(&dst, 1, [&tiles[1], &tiles[0]], &tiles[2..], 1.0);
            let dst = dst.commit();
            dst[0].pack(&mut halves[0]);
            dst[1].pack(&mut halves[1]);
            dst.release();
            tiles.pop();
            halves.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<F32>, rows: Span, mut rotated: Consumer<F32>) {
        for row in rows {
            let halves = rotated.wait(2);
            noc.write(&halves[0], y.page(2 * row));
            noc.write(&halves[1], y.page(2 * row + 1));
            noc.write_barrier();
            halves.pop();
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const TOKENS: u16 = 100;
    let table = |width: u16, value: &dyn Fn(f32, f32) -> f32| -> Vec<f32> {
        (0..TOKENS).flat_map(|token| (0..width).map(move |index| value(token.into(), index.into()))).collect()
    };
    let angle = |token: f32, index: f32| token * 10_000_f32.powf(-index / 32.0);

    let (device, tokens) = (Device::open(Board::N150)?, usize::from(TOKENS));
    let x = device.upload::<Bf16>(&table(64, &|token, index| (token + 3.0 * index).sin()), [tokens, 64])?;
    let cos = device.upload::<Bf16>(&table(32, &|token, index| angle(token, index).cos()), [tokens, 32])?;
    let sin = device.upload::<Bf16>(&table(32, &|token, index| angle(token, index).sin()), [tokens, 32])?;
    let mut y = device.alloc::<F32>([tokens, 64])?;

    let launch = rotary::Args { x: &x, cos: &cos, sin: &sin, y: &mut y, rows: split(x.page_rows()) }.on(device.grid());
    println!("{}", device.run(&launch)?);
    if let Some(folder) = std::env::args().nth(1) {
        metalium::Export::new(&device, &launch)?.write(folder)?;
    }

    let (x, cos, sin) = (device.download(&x)?, device.download(&cos)?, device.download(&sin)?);
    for (index, result) in device.download(&y)?.into_iter().enumerate() {
        let (angle, turn) = (index / 64 * 32 + index % 32, if index % 64 < 32 { -1.0 } else { 1.0 });
        let expected = x[index] * cos[angle] + turn * x[index ^ 32] * sin[angle];
        assert!((result - expected).abs() < 1e-6, "element {index} is {result}, not {expected}");
    }

    let largest = operations::Tensor::from_tiles(&operations::Context::new(device), y).max([0, 1])?.to_vec::<f32>()?;
    assert!((1.0..1.5).contains(&largest[0]), "a turned pair of sines reaches {largest:?}");
    Ok(())
}
