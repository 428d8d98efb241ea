//! TT0417: the receiver pushes one page more than the sender before the handshake.

#[tt_kernel::program(buffers(pages = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, mut pages: Local<Bf16>, ready: Semaphore, sent: Semaphore) {
        let is_sender = noc.here().x == 0;
        if !is_sender {
            pages.reserve(1).push();
            pages.wait(1).pop();
        }
        let mut page = pages.reserve(1);
        if is_sender {
            noc.fill(&mut page, 1.0);
            send_block(noc, &page, noc.cover(Cores::row(0, 0..2)), ready, sent);
        } else {
            receive_block(noc, &page, noc.locate(Core::new(0, 0)), ready, sent);
        }
        page.push();
        pages.wait(1).pop();
        noc.write_barrier();
        noc.atomic_barrier();
    }
}

fn main() {}
