//! The host's side of a launch: its threads, its handles and its memory.

use std::process::Command;

use tt_kernel::BufferDef;
use tt_kernel::prelude::*;
use tt_runtime::{Code, DataFormat, Placement};

use crate::judge::n150;

/// Adds 1 to row `mine`, slowly.
#[reader]
fn bump(noc: Noc0, from: Input<Row<U32>>, to: InOut<Row<U32>>, mine: u32, mut row: Scratch<Row<U32>>) {
    noc.read(from.page(mine), &mut row[0]);
    noc.read_barrier();
    let old = row[0].load(0);
    for _ in 0..200 {
        noc.store(&mut row[0], 0, old + 1);
    }
    noc.write(&row[0], to.page(mine));
    noc.write_barrier();
}

#[test]
fn launches_from_two_threads_take_turns() {
    let device = &n150();
    let counts = &device.upload::<Row<U32>>(&[0, 0], [2, 1]).unwrap();
    std::thread::scope(|scope| {
        for mine in 0..2 {
            scope.spawn(move || {
                let row = &BufferDef::rows("row", 1, 1);
                for _ in 0..100 {
                    device.run(bump { from: counts, to: counts, mine, row }.on(Core::new(mine, 0))).unwrap();
                }
            });
        }
    });
    assert_eq!(device.download(counts).unwrap(), [100, 100]);
}

#[test]
fn two_views_of_one_allocation_cannot_meet_in_a_launch_that_writes_it() {
    let device = &n150();
    let to = &device.upload::<Row<U32>>(&[0, 0], [2, 1]).unwrap();
    let (from, row) = (&to.share_as(&[1, 2, 1]).unwrap(), &BufferDef::rows("row", 1, 1));
    let error = device.run(bump { from, to, mine: 0, row }.on(Core::new(0, 0))).unwrap_err();
    assert_eq!(error.code(), Code::Launch);
    assert!(error.to_string().contains("`to` is written, and `from` is another view"), "{error}");
}

/// Gives every page of a tensor bytes of its own.
#[writer]
fn number(noc: Noc1, y: Output<F32>, mut tile: Scratch<F32>) {
    for page in 0..y.pages() {
        noc.fill(&mut tile, 0.0);
        noc.write(&tile[0], y.page(page));
        noc.write_barrier();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn running_out_of_host_memory_is_an_error() {
    const NAME: &str = "hosts::running_out_of_host_memory_is_an_error";
    if std::env::var_os("HAS_LIMIT").is_none() {
        let mut child = Command::new("sh");
        child.args(["-c", "ulimit -v 700000; exec \"$@\"", "sh"]).arg(std::env::current_exe().unwrap());
        let output = child.args(["--exact", NAME]).env("HAS_LIMIT", "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    let device = &n150();
    let upload = device.upload::<F32>(&vec![0.0; 90 << 20], [90 << 10, 1024]);
    assert_eq!(upload.unwrap_err().code(), Code::OutOfMemory);
    let x = device.zeros_as::<F32>(DataFormat::F32, [20_000, 20_000], Placement::Dram).unwrap();
    assert_eq!(device.download(&x).unwrap_err().code(), Code::OutOfMemory);
    assert_eq!(device.download_bytes(&x).unwrap_err().code(), Code::OutOfMemory);
    let tile = &BufferDef::tiles("tile", 1);
    let launch = number { y: &x, tile }.on(Core::new(0, 0));
    assert_eq!(device.run(launch).unwrap_err().code(), Code::OutOfMemory);

    // Many short launches, whose results are all kept.
    let mut kept = Vec::new();
    let error = loop {
        kept.push(device.alloc::<F32>([320, 320]).unwrap());
        if let Err(error) = device.run(number { y: &kept[kept.len() - 1], tile }.on(Core::new(0, 0))) {
            break error;
        }
    };
    assert!(error.to_string().contains("the host cannot spare"), "{error}");
}
