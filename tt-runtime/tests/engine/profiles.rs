//! Kernels built to have each bottleneck, and the trace and page of a report.

use std::collections::HashMap;

use serde_json::Value;
use tt_kernel::prelude::*;
use tt_runtime::{Board, Bottleneck, BufferDef, Device, NocId, Report, split};

use crate::timing::predict;

#[tt_kernel::program(buffers(inputs = 2 * batch, outputs = 2 * batch))]
mod pipeline {
    use tt_kernel::prelude::*;

    #[reader]
    #[requires(work.len() % batch == 0)]
    fn read<const N: u8>(noc: Noc<N>, x: Input<Bf16>, work: Span, batch: u32, stride: u32, mut inputs: Producer<Bf16>) {
        for first in work.step_by(batch) {
            let mut tiles = inputs.reserve(batch);
            for slot in 0..batch {
                noc.read(x.page((first + slot) / stride * stride), &mut tiles[slot]);
            }
            noc.read_barrier();
            tiles.push();
        }
    }

    #[compute]
    fn apply(mut regs: DstRegs, work: Span, exps: u32, mut inputs: Consumer<Bf16>, mut outputs: Producer<Bf16>) {
        for _ in work {
            let (tile, mut result) = (inputs.wait(1), outputs.reserve(1));
            let dst = regs.acquire();
            dst[0].copy(&tile[0]);
            for _ in 0..exps {
                dst[0].exp();
            }
            let dst = dst.commit();
            dst[0].pack(&mut result[0]);
            dst.release();
            tile.pop();
            result.push();
        }
    }

    #[writer]
    fn write<const M: u8>(noc: Noc<M>, y: InOut<Bf16>, work: Span, writes: u32, mut outputs: Consumer<Bf16>) {
        for page in work {
            let tile = outputs.wait(1);
            for _ in 0..writes {
                noc.write(&tile[0], y.page(page));
                noc.write_barrier();
            }
            tile.pop();
        }
    }
}

#[derive(Clone, Copy)]
struct Setup {
    cores: Cores,
    reads_on_noc1: bool,
    batch: u32,
    stride: u32,
    exps: u32,
    writes: u32,
}

const ONE_CORE: Setup =
    Setup { cores: Cores::grid(1, 1), reads_on_noc1: false, batch: 8, stride: 1, exps: 0, writes: 0 };
const ALL_CORES: Setup = Setup { cores: Cores::grid(8, 8), ..ONE_CORE };

fn report_of(Setup { cores, reads_on_noc1, batch, stride, exps, writes }: Setup, trace: bool) -> Report {
    let (device, shape) = (Device::open(Board::N150).unwrap(), [32 * cores.len() as usize, 32 * 32]);
    let (x, mut y) = (device.alloc(shape).unwrap(), device.alloc(shape).unwrap());
    let args = pipeline::Args { x: &x, y: &mut y, work: split(x.pages()), batch, stride, exps, writes };
    predict(&device, if reads_on_noc1 { args.on::<1, 0>(cores) } else { args.on::<0, 1>(cores) }.trace(trace))
}

fn line_of(text: &str) -> String {
    let line = include_str!("profiles.rs").lines().position(|line| line.contains(text)).unwrap();
    format!("profiles.rs:{}:", line + 1)
}

#[test]
fn reading_every_twelfth_page_saturates_one_bank() {
    let report = report_of(Setup { stride: 12, ..ALL_CORES }, false);
    assert!(matches!(report.bottleneck(), Bottleneck::Dram { bank: 0, .. }), "{report}");
    assert_eq!(ALL_CORES.cores.iter().filter_map(|core| report.core_cycles(core)).max(), Some(report.cycles()));
}

#[test]
fn reading_on_noc_1_saturates_a_link_in_a_column_of_banks() {
    let report = report_of(Setup { reads_on_noc1: true, ..ALL_CORES }, false);
    let Bottleneck::Link { noc, from, to, .. } = report.bottleneck() else { panic!("{report}") };
    assert_eq!((noc, from.x, to.x), (NocId::Noc1, 5, 5));
}

#[test]
fn vector_operations_saturate_math() {
    let report = report_of(Setup { exps: 2, ..ONE_CORE }, false);
    assert!(matches!(report.bottleneck(), Bottleneck::Math { core: Core { x: 0, y: 0 }, .. }), "{report}");
    assert_eq!(report.core_cycles(Core::new(1, 0)), None);
}

#[test]
fn a_barrier_for_each_read_starves_the_input() {
    let report = report_of(Setup { batch: 1, ..ONE_CORE }, false);
    assert!(matches!(report.bottleneck(), Bottleneck::Starved { buffer, .. } if buffer == "inputs"), "{report}");
    let stall = format!("{} `read` waits for `read_barrier`", line_of("noc.read_barrier()"));
    assert!(report.to_string().contains(&stall) && report.to_string().lines().count() <= 6, "{report}");
}

#[test]
fn a_slow_writer_leaves_the_output_full() {
    let report = report_of(Setup { writes: 3, batch: 2, ..ONE_CORE }, false);
    assert!(matches!(report.bottleneck(), Bottleneck::Full { buffer, .. } if buffer == "outputs"), "{report}");
    let stall = format!("{} `write` waits for `write_barrier`", line_of("noc.write_barrier()"));
    assert!(report.to_string().contains(&stall), "{report}");
}

fn events_of(report: &Report) -> Vec<Value> {
    let mut json = Vec::new();
    report.write_trace(&mut json).unwrap();
    serde_json::from_slice::<Value>(&json).unwrap()["traceEvents"].as_array().unwrap().clone()
}

#[test]
fn a_trace_changes_no_time_and_its_slices_never_overlap() {
    let setup = Setup { cores: Cores::grid(3, 2), batch: 2, exps: 1, writes: 1, ..ONE_CORE };
    let (plain, traced) = (report_of(setup, false), report_of(setup, true));
    assert_eq!(plain.to_string(), traced.to_string());
    assert!(plain.write_trace(Vec::new()).unwrap_err().to_string().contains("Launch::trace"));

    let (events, mut ends) = (events_of(&traced), HashMap::new());
    let nanoseconds = |value: &Value| (value.as_f64().unwrap() * 1000.0).round() as u64;
    for slice in events.iter().filter(|event| event["ph"] == "X") {
        let (start, end) = (nanoseconds(&slice["ts"]), ends.entry(slice["tid"].as_u64()).or_insert(0));
        assert!(start >= *end, "{slice}");
        *end = start + nanoseconds(&slice["dur"]);
    }
    assert_eq!(ends.len(), 6 * 5);
    assert!(ends.values().max().is_some_and(|end| traced.cycles() - end < 100));
    let levels = events.iter().filter(|event| event["ph"] == "C").map(|event| event["args"]["pages"].as_i64().unwrap());
    assert_eq!((levels.clone().min(), levels.max()), (Some(0), Some(4)));
}

#[reader]
fn fill_and_drain(noc: Noc0, x: Input<Bf16>, mut pages: Local<Bf16>) {
    let mut page = pages.reserve(1);
    noc.read(x.page(0), &mut page[0]); // </td><img src=x onerror="alert('source')"> \u0000 \
    noc.read_barrier();
    page.push();
    pages.wait(1).pop();
}

#[test]
fn names_and_source_stay_text() {
    const NAME: &str = "`</title></svg><script>alert(\"x\")</script>' &amp; \\\n\u{2028}";
    let device = Device::open(Board::P150).unwrap();
    let (x, pages) = (device.alloc([32, 32]).unwrap(), BufferDef::tiles(NAME, 1));
    let report = predict(&device, fill_and_drain { x: &x, pages: &pages }.on(Core::new(0, 0)).trace(true));
    assert_eq!(report.bottleneck(), Bottleneck::Latency);

    let names: Vec<_> = events_of(&report).iter().map(|event| event["name"].as_str().unwrap().to_owned()).collect();
    assert!(names.iter().any(|name| name == NAME), "{names:?}");
    assert!(names.iter().any(|name| name.ends_with(r#"onerror="alert('source')"> \u0000 \"#)), "{names:?}");

    let mut page = Vec::new();
    report.write_html(&mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(page.contains("&lt;script&gt;alert(&quot;x&quot;)&lt;/script&gt;&#39; &amp;amp;"));
    assert!(page.contains("&lt;img src=x onerror=&quot;alert(&#39;source&#39;)&quot;&gt;"));
    for markup in ["<script", "<img", "<link", "url(", "http", "NaN"] {
        assert!(!page.contains(markup), "{markup}");
    }
}
