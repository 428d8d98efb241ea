//! The device program, as text.

use tt_kernel::{BufferDef, Core, Cores, PerCore, SemaphoreDef, Span, TensorArg, prelude::*};

/// A launch can be built and printed without a device.
struct NoTensor;

impl<P> TensorArg<P> for NoTensor {
    fn erased(&self) -> &(dyn std::any::Any + Send + Sync) {
        self
    }
}

const BLOCK: u32 = 2;

#[device]
fn load<'a, F: Format, const N: u32>(noc: Noc0, x: Input<F>, a: &'a mut Producer<F>, first: u32) -> Reserved<'a, F> {
    let mut block = a.reserve(N);
    for i in 0..N {
        noc.read(x.page(first + i), &mut block[i]);
    }
    noc.read_barrier();
    block
}

#[reader(when = core.x == 0)]
fn send<F: Format>(
    noc: Noc0,
    x: Input<F>,
    work: Span,
    row: Cores,
    mut a: Producer<F>,
    ready: Semaphore,
    sent: Semaphore,
) {
    let row = noc.cover(row);
    for first in work.step_by(BLOCK) {
        let block = load::<_, BLOCK>(noc, x, &mut a, first);
        send_block(noc, &block, row, ready, sent);
        block.push();
    }
    noc.write_barrier();
}

#[tt_kernel::program(buffers(ping = 1, pong = 1))]
#[requires(rounds > 0)]
mod ping_pong {
    use tt_kernel::prelude::*;

    #[compute]
    fn bounce(mut regs: DstRegs<Acc32>, rounds: u32, mut ping: Local<F32>, mut pong: Local<F32>) {
        for round in 0..rounds {
            let (old, mut new) = (ping.wait(u32::from(round > 0)), pong.reserve(1));
            let dst = regs.acquire();
            match round {
                0 => dst[0].fill(1.5),
                _ => dst[0].copy(&old[0]),
            }
            let dst = dst.commit();
            dst[0].pack(&mut new[0]);
            dst.release();
            old.pop();
            new.push();
            mem::swap(&mut ping, &mut pong);
        }
        let last = ping.wait(1);
        dprint!("after {rounds}: {}", &last[0][..4]);
        last.pop();
    }
}

#[test]
fn launches_print_as_their_device_programs() {
    let (a, ready, sent) = (BufferDef::<Bf16>::tiles("a", 4), SemaphoreDef::new("ready"), SemaphoreDef::new("sent"));
    let (work, row) = (PerCore::from(Span::new(0, 8)), Cores::grid(4, 1));
    let alone = send { x: &NoTensor, work, row, a: &a, ready: &ready, sent: &sent }.on(row);
    let text = alone.with(ping_pong::Args { rounds: 3 }.on(Core::new(0, 0))).to_string();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/print.txt");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert_eq!(
        text.replace('\\', "/"),
        std::fs::read_to_string(path).unwrap(),
        "set UPDATE_SNAPSHOTS to accept a change"
    );
}
