//! TT0304: the writer has no rounds for one variant, whose argument has a keyword for its name.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    pub enum Mode {
        Once,
        Skip,
        Twice,
    }

    #[reader]
    fn read(tiles: u32, r#type: Mode, mut a: Producer<Bf16>) {
        for _ in 0..if matches!(r#type, Mode::Twice) { 2 * tiles } else { tiles } {
            a.reserve(1).push();
        }
    }

    #[writer]
    fn write(tiles: u32, mut a: Consumer<Bf16>) {
        for _ in 0..tiles {
            a.wait(1).pop();
        }
    }
}

fn main() {}
