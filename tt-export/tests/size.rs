//! What fits a core's private memory and Metalium's room for code, and what does not.

mod common;

use common::{assert_refused, placer};
use tt_export::Export;
use tt_runtime::{Bf16, Board, Device, Result};

fn export(board: Board, buffers: &str, kernels: &str) -> Result<Export> {
    let device = Device::open(board)?;
    let x = device.alloc::<Bf16>([32, 32])?;
    Export::new(&device, placer(buffers, kernels).tensor("x", &x).finish())
}

/// A block that keeps `words` counters in an array called `name`, and stores one of them.
fn histogram(name: &str, words: u32) -> String {
    format!(
        "let mut {name} = [0u32; {words}];
        for i in 0..64 {{ {name}[(i * 7 % {words}) as usize] += 1; }}
        noc.store(&mut row[0], 0, {name}[x.pages() as usize]);"
    )
}

fn reader(board: Board, body: &str) -> Result<Export> {
    let kernel = format!(
        "#[device] fn count(noc: Noc0, x: Input<Bf16>, row: &mut Scratch<U32>) {{ {} }}
        #[reader] fn read(noc: Noc0, x: Input<Bf16>, mut row: Scratch<U32>, mut tile: Scratch<Bf16>) {{ {body} }}",
        histogram("inner", 300)
    );
    export(board, "buffers(row = 1, tile = 1)", &kernel)
}

#[test]
fn an_array_must_fit_beside_the_firmware_and_the_stack() {
    assert!(reader(Board::N150, &histogram("bins", 448)).is_ok());
    assert_refused(reader(Board::N150, &histogram("bins", 560)), "`bins` takes 2240 bytes");
    assert!(reader(Board::P150, &histogram("bins", 1024)).is_ok());
    let both = histogram("bins", 1024) + &histogram("more", 200);
    assert_refused(reader(Board::P150, &both), "private memory");
}

#[test]
fn arrays_add_up_while_they_exist_together() {
    let (first, call) = (histogram("first", 300), "count(noc, x, &mut row);");
    assert!(reader(Board::N150, &call.repeat(3)).is_ok());
    assert_refused(reader(Board::N150, &format!("{first} {}", histogram("second", 300))), "`second` takes 1200");
    assert_refused(reader(Board::N150, &format!("{first} {call}")), "`inner` takes 1200");
    let copy = "let mut copy = first; copy[x.pages() as usize] = 1; noc.store(&mut row[0], 1, copy[2] + first[1]);";
    assert_refused(reader(Board::N150, &format!("{first} {copy}")), "private memory");
}

#[test]
fn scalars_count_until_their_last_use() {
    let load = |n: u32| format!("let v{n} = row[0].load({n});");
    let store = |n: u32| format!("noc.store(&mut row[0], {n}, v{n});");
    let start = format!("{} noc.fill(&mut row[0], 1);", histogram("bins", 400));
    let in_turn: String = (0..200).map(|n| load(n) + &store(n)).collect();
    let at_once: String = (0..200).map(load).chain((0..200).map(store)).collect();
    assert!(reader(Board::N150, &format!("{start} {in_turn}")).is_ok());
    assert_refused(reader(Board::N150, &format!("{start} {at_once}")), "private memory");
}

#[test]
fn a_reader_on_wormhole_has_less_room_for_code() {
    let reads = |count| "noc.read(x.page(0), &mut tile[0]); noc.read_barrier();".repeat(count);
    assert!(reader(Board::N150, &reads(40)).is_ok());
    assert_refused(reader(Board::N150, &reads(100)), "has room for 16384");
    assert!(reader(Board::P150, &reads(100)).is_ok());
    assert!(reader(Board::N150, &format!("if x.pages() == 2 {{ {} }}", reads(100))).is_ok());
}

/// A compute kernel that passes a tile round a buffer. In `body`, `step(..)` stands for one round.
fn compute(board: Board, body: &str) -> Result<Export> {
    let kernel = format!(
        "#[device] fn step(regs: &mut DstRegs, ring: &mut Local<Bf16>, factor: f32) {{
            let (from, mut to) = (ring.consumer.wait(1), ring.producer.reserve(1));
            let dst = regs.acquire();
            dst[0].add(&from[0], &from[0]);
            dst[0].mul_scalar(factor);
            dst[0].mul(&from[0], &from[0]);
            let dst = dst.commit(); dst[0].pack(&mut to[0]); dst.release();
            from.pop(); to.push();
        }}
        #[compute] fn work(mut regs: DstRegs, mut ring: Local<Bf16>) {{
            let mut to = ring.producer.reserve(1);
            let dst = regs.acquire(); dst[0].fill(1.0);
            let dst = dst.commit(); dst[0].pack(&mut to[0]); dst.release();
            to.push();
            {}
            ring.consumer.wait(1).pop();
        }}",
        body.replace("step(", "step(&mut regs, &mut ring, ")
    );
    export(board, "buffers(ring = 2)", &kernel)
}

#[test]
fn the_binaries_of_a_core_must_fit_together() {
    for board in [Board::N150, Board::P150] {
        assert!(compute(board, &"step(0.5);".repeat(60)).is_ok());
        assert_refused(compute(board, &"step(0.5);".repeat(160)), "has room for 70656");
        assert!(compute(board, "for _ in 0..160 { step(0.5); }").is_ok());
    }
}

#[test]
fn a_compute_kernel_has_less_private_memory() {
    let table = |words| {
        format!(
            "let mut table = [0u32; {words}]; for i in 0..4 {{ table[i] = 2; }}
            for i in 0..4 {{ for _ in 0..table[i] {{ step(0.5); }} }}"
        )
    };
    assert!(compute(Board::N150, &table(128)).is_ok());
    assert_refused(compute(Board::N150, &table(256)), "`table` takes 1024 bytes");
    assert!(compute(Board::P150, &table(256)).is_ok());
}

#[test]
fn a_square_root_fits_only_the_math_thread_of_wormhole() {
    assert!(compute(Board::N150, "for i in 0..100 { step((i as f32).sqrt()); }").is_ok());
    let steering = "for i in 0..100 { if (i as f32).sqrt() < 3.0 { step(0.5); } }";
    assert_refused(compute(Board::N150, steering), "private memory");
}

#[test]
fn the_estimate_of_code_can_be_overruled() {
    let reads = "noc.read(x.page(0), &mut tile[0]); noc.read_barrier();".repeat(100);
    let kernel = format!("#[reader] fn read(noc: Noc0, x: Input<Bf16>, mut tile: Scratch<Bf16>) {{ {reads} }}");
    let device = Device::open(Board::N150).unwrap();
    let x = device.alloc::<Bf16>([32, 32]).unwrap();
    let launch = placer("buffers(tile = 1)", &kernel).tensor("x", &x).finish();
    assert_refused(Export::new(&device, &launch), "allow_large_code");
    assert!(Export::options().allow_large_code(true).export(&device, &launch).is_ok());
}
