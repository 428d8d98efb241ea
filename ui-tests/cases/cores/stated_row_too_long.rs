//! TT0401: a program states its grids, and its rectangle has one core more.

#[tt_kernel::program(buffers(tiles = 2))]
#[requires(width == launch.width())]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut tiles: Producer<Bf16>, ready: Semaphore, sent: Semaphore, width: u32, blocks: u32) {
        let row = noc.cover(Cores::row(noc.here().y, 0..width + 1));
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
            receive_block(noc, &tile, sender, ready, sent);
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

fn main() {}
