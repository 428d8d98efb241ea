//! Holds the check of a program that states its tensors to the engine, on seeded pipelines of tile math.
//!
//! The math is random, so most of these programs let some padding through. Each witness must fail at a launch.

use std::sync::Arc;

use fastrand::Rng;
use tt_kernel::__private::{Placer, layout};
use tt_kernel_ir::ir::Fact;
use tt_kernel_ir::program::Program;
use tt_kernel_parse::Witness;
use tt_runtime::{Bf16, Code, Cores, Device, Result, Span, Tensor};

use crate::template::Template;
use crate::{Outcome, compiled};

/// Garbage gets through a mask only for some data, so a witness is run with several.
const DATA_SEEDS: u64 = 6;
/// `A` and `B` are tiles of the inputs, and `K` is the tile of constants.
const LOADS: [&str; 14] = [
    "copy(A)",
    "copy(B)",
    "transpose(A)",
    "add(A, B)",
    "mul(A, B)",
    "mul(A, K)",
    "mul(K, B)",
    "add_bcast_row(A, B)",
    "sub_bcast_col(A, B)",
    "mul_bcast_row(A, K)",
    "mul_bcast_scalar(A, B)",
    "matmul(A, B)",
    "matmul(A, K)",
    "matmul_transposed(A, B)",
];
const UPDATES: [&str; 9] = [
    "abs()",
    "add_scalar(1.0)",
    "mul_scalar(0.0)",
    "add_tile(B)",
    "mul_tile(K)",
    "add_slot(&dst[1])",
    "mul_slot(&dst[1])",
    "max(&dst[1])",
    "mask(&dst[1])",
];
const REDUCTIONS: [&str; 3] = ["reduce_sum_row(A, K)", "reduce_sum_col(A, K)", "reduce_sum_scalar(A, K)"];
const CONSTANTS: [&str; 4] = [
    "noc.fill(&mut constant[0], 0.0); noc.fill(&mut constant[0][..16], 1.0);",
    "noc.fill(&mut constant[0], 1.0);",
    "noc.fill(&mut constant[0], 0.0);",
    "noc.fill(&mut constant[0], 2.0); fill_outside(noc, &mut constant[0], (height.min(32), width.min(32)), 0.0);",
];
const CLEARINGS: [&str; 5] = [
    "",
    "fill_outside(noc, &mut TILE[i], (rows, columns), 0.0);",
    "fill_outside(noc, &mut TILE[i], (rows, columns), 1.0);",
    "fill_outside(noc, &mut TILE[i], (32, columns), 0.0);",
    "fill_outside(noc, &mut TILE[i], (rows, 32), 0.0);",
];

fn one_of(random: &mut Rng, texts: &[&'static str]) -> &'static str {
    texts[random.usize(..texts.len())]
}

fn math(random: &mut Rng) -> String {
    let mut calls = Vec::new();
    if random.u8(..4) == 0 {
        calls.push((0, one_of(random, &REDUCTIONS)));
    } else {
        calls.extend([(0, one_of(random, &LOADS)), (1, one_of(random, &["copy(B)", "copy(K)", "mul(B, K)"]))]);
        calls.extend((0..random.u8(..3)).map(|_| (0, one_of(random, &UPDATES))));
    }
    let lines = calls.into_iter().map(|(slot, call)| format!("dst[{slot}].{call};"));
    lines.collect::<String>().replace('A', "&left[i]").replace('B', "&right[i]").replace('K', "&constant[0]")
}

fn generate(random: &mut Rng) -> Template {
    let constant = one_of(random, &CONSTANTS);
    let clear_left = one_of(random, &CLEARINGS).replace("TILE", "left");
    let clear_right = one_of(random, &CLEARINGS).replace("TILE", "right");
    let math = math(random);
    Template(format!(
        "#[tt_kernel::program(buffers(a = 8, b = 8, c = 8, k = 1),
            tensors(y.shape() == x.shape(), z.shape() == x.shape(), work.end <= x.pages()))]
        mod generated {{
            use tt_kernel::prelude::*;

            #[device]
            fn fill_outside(noc: Noc0, tile: &mut Back<Bf16>, (rows, columns): (u32, u32), value: f32) {{
                for half_row in 0..64u32 {{
                    let (row, column) = (half_row / 32 * 16 + half_row % 16, half_row / 16 % 2 * 16);
                    let kept = if row < rows {{ columns.saturating_sub(column).min(16) }} else {{ 0 }};
                    if kept < 16 {{
                        noc.fill(&mut tile[16 * half_row + kept..16 * half_row + 16], value);
                    }}
                }}
            }}

            #[reader]
            fn read(noc: Noc0, x: Input<Bf16>, y: Input<Bf16>, work: Span,
                    mut a: Producer<Bf16>, mut b: Producer<Bf16>, mut k: Producer<Bf16>) {{
                let (_, height, width) = x.shape();
                let mut constant = k.reserve(1);
                {constant}
                constant.push();
                for first in work.step_by(4) {{
                    let (mut left, mut right) = (a.reserve(4), b.reserve(4));
                    for i in «Count|0|1»..«Count|(work.end - first).min(4)|4|(work.end - first).min(3)» {{
                        let page = first + i;
                        noc.read(x.page(«Address|page|page + 1|i»), &mut left[i]);
                        noc.read(y.page(page), &mut right[«Address|i|0»]);
                        noc.read_barrier();
                        let rows = (height - page / x.page_columns() % height.div_ceil(32) * 32).min(32);
                        let columns = (width - «Address|page % x.page_columns()|0» * 32).min(32);
                        {clear_left}
                        {clear_right}
                    }}
                    left.push();
                    right.push();
                }}
            }}

            #[compute]
            fn apply(mut regs: DstRegs, work: Span, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>,
                     mut k: Consumer<Bf16>, mut c: Producer<Bf16>) {{
                let constant = k.wait(1);
                for first in work.step_by(4) {{
                    let (left, right, mut results) = (a.wait(4), b.wait(4), c.reserve(4));
                    for i in 0..«Count|(work.end - first).min(4)|4|(work.end - first).min(2)» {{
                        let dst = regs.acquire();
                        {math}
                        let dst = dst.commit();
                        if «Condition|true|i == 0» {{ dst[0].pack(&mut results[i]) }} else {{ dst[0].pack_add(&mut results[i]) }}
                        dst.release();
                    }}
                    left.pop();
                    right.pop();
                    results.push();
                }}
                constant.pop();
            }}

            #[writer]
            fn write(noc: Noc1, z: Output<Bf16>, work: Span, mut c: Consumer<Bf16>) {{
                for first in work.step_by(4) {{
                    let results = c.wait(4);
                    for i in «Count|0|1»..«Count|(work.end - first).min(4)|4|(work.end - first).min(3)» {{
                        noc.write(&results[i], z.page(«Address|first + i|i»));
                    }}
                    noc.write_barrier();
                    results.pop();
                }}
            }}
        }}"
    ))
}

/// Runs it on one core. That has all the work, unless `work` says otherwise.
fn run(device: &Device, program: &Arc<Program>, shape: [usize; 3], work: Option<Span>, seed: u64) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let [x, y]: [Tensor<Bf16>; 2] = [(); 2].map(|()| {
        let values: Vec<_> = (0..shape.iter().product()).map(|_| f32::from(random.i8(..) | 1) / 8.0).collect();
        device.upload(&values, shape).unwrap()
    });
    let z: Tensor<Bf16> = device.alloc(shape).unwrap();
    let work = work.unwrap_or(Span::new(0, x.pages()));
    let placer = Placer::lowered(Arc::clone(program), Cores::grid(1, 1).into()).uniform("work", &layout(), &work);
    device.run(placer.tensor("x", &x).tensor("y", &y).tensor("z", &z).finish().threads(1)).map(drop)
}

fn launch_of(witness: &Witness) -> ([usize; 3], Span) {
    let side = |wanted| witness.facts.iter().find(|(name, fact, _)| name == "x" && *fact == wanted).unwrap().2 as usize;
    let (_, work) = witness.values.iter().find(|(name, _)| name == "work").unwrap();
    ([Fact::Batches, Fact::Height, Fact::FullWidth].map(side), Span::new(work[0] as u32, work[1] as u32))
}

pub fn judge(seed: u64, devices: &[Device; 2]) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let template = generate(&mut random);
    let text = if random.bool() { template.correct() } else { template.mutated(&mut random).0 };
    let device = &devices[random.usize(..2)];
    let (program, errors) = compiled(&text);
    let Some(error) = errors.first() else {
        let mut shapes = (0..3).map(|_| [random.usize(1..=2), random.usize(1..100), random.usize(1..100)]);
        return Ok(vec![match shapes.find_map(|shape| run(device, &program, shape, None, seed).err()) {
            Some(failure) => format!("accepted, and failed at a launch with {}", failure.code()),
            None => "accepted".into(),
        }]);
    };
    let code = error.diagnostic.code;
    let (shape, work) = launch_of(error.witness.as_ref().ok_or_else(|| format!("{}\nin:\n{text}", error.text()))?);
    // With a part of the work, an `Output` would fail whatever the kernels do.
    let program = if code == Code::OutputUnwritten { program } else { compiled(&text.replace("Output<", "InOut<")).0 };
    let failure = (0..DATA_SEEDS).find_map(|seed| run(device, &program, shape, Some(work), seed).err());
    match failure.map(|failure| failure.code()) {
        Some(found) if found == code => Ok(vec![format!("refused with {code}, as its witness is")]),
        Some(found) if found != Code::Requirement => {
            Ok(vec![format!("refused with {code}, and its witness with {found}")])
        }
        _ => Err(format!("TT_SEED={seed}: {}\nbut its witness passes, in:\n{text}", error.text())),
    }
}

#[test]
fn generated_pipelines_are_rust() {
    let module = |seed| {
        let text = generate(&mut Rng::with_seed(seed)).correct();
        compiled(&text).1.is_empty().then(|| format!("mod seed_{seed} {{ {text} }}"))
    };
    assert_eq!(crate::rustc::errors(&(0..40).filter_map(module).take(4).collect::<String>()), [""; 0]);
}
