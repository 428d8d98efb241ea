//! TT0501: only a flush stands between a write and the increment that announces it.

#[tt_kernel::program(buffers(mailbox = 1))]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut mailbox: Scratch<Bf16>, sent: Semaphore) {
        let receiver = noc.locate(Core::new(1, 0));
        noc.fill(&mut mailbox[0], 1.0);
        noc.write(&mailbox[0], mailbox[0].on(receiver));
        noc.flush();
        noc.increment(sent, receiver, 1);
        noc.write_barrier();
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn receive(mailbox: Scratch<Bf16>, sent: Semaphore) {
        sent.wait_eq(1);
        dprint!("{}", mailbox[0].load(0));
    }
}

fn main() {}
