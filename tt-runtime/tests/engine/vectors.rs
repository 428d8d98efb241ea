//! Kernels that call `#[vector]` functions.

use library_tests::ordered;
use tt_kernel::builder::ProgramBuilder;
use tt_kernel::prelude::*;
use tt_kernel::vector::{Target, library};
use tt_runtime::{Board, Code, Device, Result, Sharding};

const CORE: Core = Core::new(0, 0);

#[vector]
fn spread(a: f32, b: f32, weight: f32, is_negated: bool) -> (f32, f32) {
    let (low, high) = ordered(a, b);
    ((high - low) * weight, if is_negated { -a } else { a })
}

#[vector]
fn numbered(x: f32, first: u32) -> u32 {
    first + library::row() * 32 + library::column() + x as u32
}

#[vector]
fn doubled(n: u32) -> f32 {
    (n << 1) as f32
}

#[tt_kernel::program]
mod calls {
    use tt_kernel::prelude::*;

    #[device]
    fn exponential(slot: &Slot) {
        slot.apply_vector(vector::library::exp);
    }

    #[compute]
    fn apply(mut regs: DstRegs<Acc32>, x: Shard<Input<F32>>, mut y: Shard<Output<F32>>, case: u32, weight: f32) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        dst[1].copy(&x[1]);
        match case {
            0 => dst.call_vector(super::spread, (&dst[0], &dst[1], weight, true), (&dst[1], &dst[0])),
            1 => {
                dst[0].apply_vector_with(super::numbered, (3_000_000_000,));
                dst.call_vector(super::numbered, (0.0, 5), &dst[0]);
                dst[0].apply_vector(super::doubled);
            }
            2 => {
                exponential(&dst[0]);
                dst[1].exp();
            }
            3 => dst[0].apply_vector(super::doubled),
            4 => dst[2].apply_vector(vector::library::exp),
            5 => dst.call_vector(super::ordered, (&dst[0], &dst[1]), (&dst[0], &dst[0])),
            6 => dst[0].apply_vector_with(super::numbered, (0,)),
            _ => {}
        }
        let dst = dst.commit();
        dst[0].pack(&mut y[0]);
        dst[1].pack(&mut y[1]);
        dst.release();
    }
}

/// The two tiles that a case leaves, and its cycles.
fn run(board: Board, case: u32) -> Result<(Vec<f32>, u64)> {
    let device = Device::open(board)?;
    let values: Vec<_> = (0..2048).map(|index| if index < 1024 { (index % 8) as f32 } else { 3.0 }).collect();
    let x = device.upload_to::<F32>(&values, [64, 32], Sharding::height(CORE.into()))?;
    let mut y = device.alloc_as::<F32>(tt_kernel::DataFormat::F32, [64, 32], Sharding::height(CORE.into()))?;
    let report = device.run(calls::Args { x: &x, y: &mut y, case, weight: 0.5 }.on(CORE))?;
    Ok((device.download(&y)?, report.cycles()))
}

#[test]
fn slots_and_scalars_go_in_and_several_slots_come_out() {
    for board in [Board::N150, Board::P150] {
        let (y, _) = run(board, 0).unwrap();
        assert_eq!(y[..4], [-0.0, -1.0, -2.0, -3.0]);
        assert_eq!(y[1024..][..5], [1.5, 1.0, 0.5, 0.0, 0.5]);
        let (y, _) = run(board, 1).unwrap();
        assert!((0..1024).all(|index| y[index] == 2.0 * (5 + index) as f32));
    }
}

#[test]
fn a_kernel_gets_the_bits_and_the_cycles_that_the_host_measures() {
    for (board, target) in [(Board::N150, Target::WORMHOLE_32), (Board::P150, Target::BLACKHOLE_32)] {
        let compiled = library::exp::FUNCTION.on(target);
        let (y, cycles) = run(board, 2).unwrap();
        assert_eq!([y[1], y[1024]], [compiled.call((1.0,)), compiled.call((3.0,))]);
        let beyond_instructions = (cycles - run(board, 7).unwrap().1) as f64 - 2.0 * 32.0 * compiled.cycles();
        assert!((0.0..200.0).contains(&beyond_instructions), "{beyond_instructions}");
    }
}

#[test]
fn a_slot_must_hold_what_the_function_takes() {
    let cases = [(3, "takes u32 values"), (4, "nothing has written"), (5, "two results"), (6, "holds u32 integers")];
    for (case, cause) in cases {
        let error = run(Board::N150, case).unwrap_err();
        assert_eq!(error.diagnostics()[0].code, Code::UnsupportedMath);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tt_kernel::program]
mod padded {
    use tt_kernel::prelude::*;

    #[compute]
    fn apply(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>, result: u32) {
        let dst = regs.acquire();
        dst[0].copy(&x[0]);
        dst[1].copy(&x[1]);
        dst.call_vector(super::spread, (&dst[0], &dst[1], 1.0, false), (&dst[0], &dst[1]));
        let dst = dst.commit();
        dst[result].pack(&mut y[0]);
        dst.release();
    }
}

#[test]
fn garbage_reaches_only_the_results_that_are_computed_from_it() -> Result<()> {
    let device = Device::open(Board::N150)?;
    let x = device.upload_to::<Bf16>(&[1.0; 40 * 32], [40, 32], Sharding::height(CORE.into()))?;
    let mut y = device.alloc_as::<Bf16>(tt_kernel::DataFormat::Bf16, [32, 32], Sharding::height(CORE.into()))?;
    device.run(padded::Args { x: &x, y: &mut y, result: 1 }.on(CORE))?;
    let error = device.run(padded::Args { x: &x, y: &mut y, result: 0 }.on(CORE)).unwrap_err();
    assert_eq!(error.diagnostics()[0].code, Code::PaddingDependence);
    Ok(())
}

#[test]
fn the_builder_checks_the_operands_of_a_call() {
    let build = |call: fn(tt_kernel::builder::Value<'_>)| {
        let program = ProgramBuilder::new("built");
        program.compute("apply", |k| {
            let dst = k.param::<DstRegs>("regs").acquire();
            dst.slot_at(0).fill(1.0);
            call(dst);
            dst.commit().release();
        });
        program.build().map(|program| program.to_string())
    };
    let text = build(|dst| dst.slot_at(0).apply_vector_with(library::elu::FUNCTION, &[&0.5])).unwrap();
    assert!(text.contains("dst[0] = vector elu(dst[0], 0.5"), "{text}");
    let error = build(|dst| dst.slot_at(0).apply_vector(library::elu::FUNCTION)).unwrap_err();
    assert!(error.message.contains("`elu` has 2 parameters"), "{error}");
    build(|dst| dst.slot_at(0).apply_vector_with(library::elu::FUNCTION, &[&true])).unwrap_err();
    build(|dst| dst.call_vector(library::exp::FUNCTION, &[&1.0], &[&2])).unwrap_err();
}
