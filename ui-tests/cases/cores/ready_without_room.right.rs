#[tt_kernel::program(buffers(tiles = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut tiles: Producer<Bf16>, ready: Semaphore, sent: Semaphore, width: u32, blocks: u32) {
        let row = noc.cover(Cores::row(noc.here().y, 0..width));
        for _ in 0..blocks {
            let mut tile = tiles.reserve(1);
            noc.fill(&mut tile, 1.0);
            send_block(noc, &tile, row, ready, sent);
            tile.push();
        }
        noc.write_barrier();
    }

    #[reader(when = core.x > 0)]
    fn receive(noc: Noc0, mut tiles: Producer<Bf16>, ready: Semaphore, sent: Semaphore, blocks: u32) {
        let sender = noc.locate(Core::new(0, noc.here().y));
        for _ in 0..blocks {
            let tile = tiles.reserve(1);
            sent.set(0);
            noc.increment(ready, sender, 1);
            sent.wait_eq(1);
            tile.push();
        }
        noc.atomic_barrier();
    }

    #[writer]
    fn write(mut tiles: Consumer<Bf16>, blocks: u32) {
        for _ in 0..blocks {
            let tile = tiles.wait(1);
            dprint!("{}", tile[0].load(0));
            tile.pop();
        }
    }
}
