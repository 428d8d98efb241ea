use tt_examples::{Matrix, check};
use tt_kernel::Format;
use tt_runtime::{Bf16, Bfp8, Board, Device};

use crate::calibrate::parameters::Parameters;
use crate::calibrate::rows::{self, Row};
use crate::calibrate::score::{Comparison, percentile};
use crate::calibrate::workloads::matmul::Tiling;
use crate::calibrate::{CONGESTION, ELEMENTWISE, OPERATIONS, SILICON, compare_all, published_rows};

const HEADER: &str = "arch,workload,parameters,metric,value,unit";

#[test]
fn the_quick_rows_are_within_the_error_bounds() {
    let is_quick = |row: &Row| {
        let is_long_matmul = row.unit == "ns" && row.value.parse::<f64>().unwrap() > 100_000.0;
        let is_single_chip = !row.workload.starts_with("fabric") && !row.workload.starts_with("ethernet");
        is_single_chip && !is_long_matmul && !row.parameters.contains("cores=48")
    };
    let rows: Vec<_> = rows::parse(SILICON).unwrap().into_iter().filter(is_quick).collect();
    let errors: Vec<_> = compare_all(&rows).iter().flatten().map(Comparison::error).collect();
    assert!(rows.len() > 60 && errors.len() * 100 >= rows.len() * 85, "{} of {}", errors.len(), rows.len());
    assert!(percentile(&errors, 0.5) <= 10.0 && percentile(&errors, 0.9) <= 30.0, "{errors:?}");
}

#[test]
fn the_fabric_rows_are_within_their_error_bound() {
    let rows: Vec<_> =
        rows::parse(SILICON).unwrap().into_iter().filter(|row| row.workload.starts_with("fabric")).collect();
    let errors: Vec<_> = compare_all(&rows).into_iter().map(|outcome| outcome.unwrap().error()).collect();
    assert!(rows.len() > 15 && percentile(&errors, 0.5) <= 15.0, "{errors:?}");
}

fn errors_of(rows: impl IntoIterator<Item = Row>) -> Vec<f64> {
    let rows: Vec<_> = rows.into_iter().collect();
    assert!(!rows.is_empty());
    compare_all(&rows).into_iter().map(|outcome| outcome.unwrap().error()).collect()
}

#[test]
fn a_large_add_is_within_12_percent_on_both_chips() {
    let is_add = |row: &Row| row.parameters.contains("op=add") && row.parameters.contains("bf16");
    let errors = errors_of(rows::parse(ELEMENTWISE).unwrap().into_iter().filter(is_add));
    assert!(errors.len() == 2 && percentile(&errors, 1.0) <= 12.0, "{errors:?}");
}

#[test]
fn all_to_all_writes_are_within_20_percent() {
    let is_quick = |row: &Row| row.workload == "l1_all_to_all_write" && row.value.parse::<f64>().unwrap() < 50_000.0;
    let errors = errors_of(rows::parse(CONGESTION).unwrap().into_iter().filter(is_quick));
    assert!(percentile(&errors, 0.9) <= 20.0, "{errors:?}");
}

#[test]
fn the_short_operations_that_stream_are_within_the_error_bounds() {
    let is_short = |row: &Row| row.workload == "ttnn_op" && row.unit == "ns" && row.value.len() <= 5;
    let errors = errors_of(published_rows().unwrap().into_iter().filter(is_short));
    assert!(errors.len() > 20 && percentile(&errors, 0.5) <= 7.0, "{errors:?}");
}

#[test]
fn an_operation_that_does_more_than_stream_is_skipped_with_the_reason() {
    let rows = rows::parse(OPERATIONS).unwrap();
    assert!(rows.iter().map(|row| row.is_held_out).take(5).eq([false, false, false, true, false]));
    let softmax = rows.iter().find(|row| row.parameters.contains("op=softmax")).unwrap();
    let error = Comparison::of(softmax, Default::default()).err().unwrap();
    assert_eq!(error.to_string(), "this `softmax` does more than stream whole pages");
}

/// Whole numbers so small that every format holds them, and their sums, exactly.
fn multiplies<F: Format<Value = f32>>(parameters: &str) {
    let tiling = Tiling::of(&Parameters::parse("wormhole", parameters).unwrap()).unwrap();
    let device = Device::open(Board::N150).unwrap();
    let [x, y, z] = tiling.tensors();
    let mut random = fastrand::Rng::with_seed(1);
    let [left, right] = [x.0, y.0].map(|shape| Matrix {
        shape,
        values: (0..shape[0] * shape[1]).map(|_| f32::from(random.i8(-1..=1))).collect(),
    });
    let tensors = [
        device.upload_to::<F>(&left.values, x.0, x.1).unwrap(),
        device.upload_to::<F>(&right.values, y.0, y.1).unwrap(),
        device.alloc::<F>(z.0).unwrap(),
    ];
    tiling.launch(&tensors, |launch| device.run(launch)).unwrap_or_else(|error| panic!("{error}"));
    check(&device.download(&tensors[2]).unwrap(), z.0, left.product(&right).map(|dot| dot.summed_in_dst(1))).unwrap();
}

#[test]
fn the_matmul_that_is_timed_multiplies() {
    let common = "grid=8x8;m=256;k=256;n=256;per_core_m=4;per_core_n=2;out_block=2x2;subblock=1x2;\
                  in1=dram_interleaved;out=dram_interleaved";
    for x in ["in0=dram_interleaved;in0_block_w=4", "in0=l1_block_sharded;in0_block_w=2"] {
        multiplies::<Bf16>(&format!("{common};{x}"));
    }
    for x in ["in0=dram_interleaved;in0_block_w=8", "in0=l1_block_sharded;in0_block_w=1"] {
        multiplies::<Bfp8>(&format!("{common};{x}"));
    }
}

fn compare(line: &str) -> Result<Comparison, String> {
    let rows = rows::parse(format!("{HEADER}\n{line}").as_bytes()).unwrap();
    Comparison::of(&rows[0], Default::default()).map_err(|error| error.to_string())
}

#[test]
fn other_sizes_places_and_nocs_are_modeled() {
    for workload in [
        "l1_read,bytes=65536;count=256;peer=7:6;core=7:6;noc=0",
        "l1_write,core=3:4;peer=0:0;noc=1;count=300;bytes=8192",
        "l1_multicast,rect=3x5;rect_origin=2:1;noc=1;core=3:2;loopback=1;linked=1;count=256;bytes=4096",
        "l1_multicast,rect=1x1;core=0:0;loopback=1;count=2;bytes=32",
        "l1_all_to_all_write,cores=4x4;origin=1:2;noc=1;count=3;bytes=65536",
        "dram_write,cores=2x3;banks=one;noc=1;count=7;bytes=32",
        "dram_read,cores=9;channels=4;placement=tuned;noc=1;bytes_per_core=65536",
        "matmul_tiles_loop,fidelity=HiFi3;iterations=3;dtype=bfp8_b",
        "sfpu_unary,op=exp;dtype=bf16",
        "matmul_2d_mcast,grid=8x7;m=100;k=33;n=50;dtype=bfp4_b;fidelity=LoFi;in0=l1_block_sharded;\
         in1=dram_interleaved;out=l1_block_sharded;in0_block_w=1;per_core_m=1;per_core_n=2;subblock=1x1",
    ] {
        for arch in ["wormhole", "blackhole"] {
            let line = format!("{arch},{workload},duration,1,cycles");
            assert!(compare(&line).unwrap_or_else(|error| panic!("{line}: {error}")).error() > 0.0);
        }
    }
}

#[test]
fn a_row_that_makes_no_sense_is_skipped_with_the_reason() {
    for (line, reason) in [
        ("quasar,l1_read,core=0:0,duration,1,cycles", "the arch `quasar`"),
        ("wormhole,sorting,,duration,1,cycles", "no program"),
        ("wormhole,l1_read,core=0:0;peer=1:1;count=1,duration,1,cycles", "`bytes` is missing"),
        ("wormhole,l1_read,core=0:0;peer=1:1;count=0;bytes=64,duration,1,cycles", "`count=0` is not a whole number"),
        ("wormhole,l1_read,core=0:0;peer=99:1;count=1;bytes=64,duration,1,cycles", "has 100x2 cores"),
        ("wormhole,l1_read,core=0:0;peer=1:1;count=1;bytes=64,duration,,cycles", "the value ``"),
        ("wormhole,l1_read,core=0:0;peer=1:1;count=1;bytes=64,duration,1,GB/s", "in `GB/s`"),
        ("wormhole,l1_read,core=0:0;peer=1:1;count=1;bytes=64,jitter,1,cycles", "no metric `jitter`"),
        ("wormhole,ttnn_op,op=relu;inputs=1x0x32x32:bf16:tile,time,1,ns", "is not a tensor such as"),
        ("wormhole,dram_read,cores=1;distinct_banks=13;count=1;bytes=64,duration,1,cycles", "more than the 12"),
    ] {
        assert!(compare(line).is_err_and(|error| error.contains(reason)), "{line}");
    }
}

#[test]
fn a_spreadsheet_export_reads_the_same() {
    let plain = rows::parse(format!("{HEADER}\nwormhole,l1_read,a=1;b=2,duration,5,cycles").as_bytes()).unwrap();
    let export = "\u{feff}Timings\r\nUnit;Value;Metric;Parameters;Workload;Arch\r\n;;;;;\r\n\
                  cycles; 5;duration;\"a=1;b=2\";l1_read;wormhole\r\n";
    assert_eq!(rows::parse(export.as_bytes()).unwrap(), plain);
    assert!(rows::parse(export.replace(" 5", "1.684").as_bytes()).unwrap_err().to_string().contains("ambiguous"));
    assert!(rows::parse(b"").unwrap_err().to_string().starts_with("no line is a header"));
}
