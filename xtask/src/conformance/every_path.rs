//! The cases on each implementation of the arithmetic. A launch uses only the fastest that the CPU has.

use tt_kernel::DataFormat;
use tt_kernel_ir::{Arch, Operands, PackMode};
use tt_tile_math::{Inputs, Settings, Slot, Tile, Unit};

use crate::conformance::case::{Case, INPUT_TILES, Input, Packing, Work};
use crate::conformance::step::{SLOTS, Step};
use crate::conformance::{VECTORS, judge, listing};

fn tiles(input: &Input) -> Vec<Tile<'_>> {
    input.bytes.chunks(input.format.tile_bytes() as usize).map(|bytes| Tile { format: input.format, bytes }).collect()
}

fn apply(unit: Unit, slots: &mut [Slot], step: &Step, inputs: [&[Tile<'_>]; 2], index: usize) {
    let [first, second] = step.operands.map(|operand| operand as usize);
    let count = INPUT_TILES as usize;
    let tile = |operand: usize| inputs[operand / count][(index + operand) % count];
    let inputs = match step.op.operands() {
        Operands::None => Inputs::None,
        Operands::Tile => Inputs::Tile(tile(first)),
        Operands::Tiles => Inputs::Tiles(tile(first), tile(second)),
        Operands::Scalar => Inputs::Scalar(step.scalar),
        Operands::Slot => Inputs::Slot(first),
        Operands::Slots => Inputs::Slots(first, second),
        Operands::Formats => Inputs::Formats(DataFormat::ALL[first], DataFormat::ALL[second]),
    };
    unit.apply(step.op, slots, step.slot as usize, inputs);
}

fn compute(unit: Unit, case: &Case) -> Vec<u8> {
    let a = &tiles(&case.a);
    let b = &tiles(&case.b);
    let out = case.out;
    let mut output = vec![0; (case.tiles * out.tile_bytes()) as usize];
    if let Work::Untilize = case.work {
        let row_bytes = output.len() / 32;
        unit.untilize(a, out, &mut output.chunks_mut(row_bytes).collect::<Vec<_>>());
        return output;
    }
    for (index, page) in output.chunks_mut(out.tile_bytes() as usize).enumerate() {
        let mut slots = vec![Slot::default(); SLOTS as usize];
        match &case.work {
            &Work::MatmulBlock { transposed } => {
                unit.matmul_block(&mut slots, a, b, 2, 2, 2, transposed);
                unit.pack(&slots[index], out, PackMode::Plain, page);
            }
            Work::Steps { steps, packing, accumulate_in_l1 } => {
                let run = |slots: &mut [Slot], index| {
                    for step in steps {
                        apply(unit, slots, step, [a, b], index);
                    }
                };
                run(&mut slots, index);
                let is_fifth = index == INPUT_TILES as usize;
                let mut mode = if *packing == Packing::Relu { PackMode::Relu } else { PackMode::Plain };
                if *packing == Packing::Add || is_fifth && *accumulate_in_l1 {
                    unit.pack(&slots[usize::from(!is_fifth)], out, PackMode::Plain, page);
                    mode = PackMode::Add;
                }
                if is_fifth {
                    if *accumulate_in_l1 {
                        slots.iter_mut().for_each(Slot::clear);
                    }
                    run(&mut slots, 1);
                }
                unit.pack(&slots[0], out, mode, page);
            }
            Work::Tilize | Work::Untilize => {
                let rows: Vec<_> = case.a.bytes.chunks(case.a.bytes.len() / 32).collect();
                unit.tilize(&rows, case.a.format, index, out, page);
            }
        }
    }
    output
}

#[test]
fn every_path_matches_every_case() {
    for arch in [Arch::Wormhole, Arch::Blackhole] {
        for case in listing::read(VECTORS.as_ref(), arch).unwrap() {
            let Case { wide_dst, fidelity, bfp8_precise, .. } = case;
            let settings = Settings { arch, wide_dst, half: case.out == DataFormat::F16, fidelity, bfp8_precise };
            for unit in Unit::on_every_path(settings) {
                assert_eq!(judge::compare(&case, &compute(unit, &case)), Ok(()), "{} on {}", case.origin, unit.path());
            }
        }
    }
}
