//! TT0311: a Wormhole core has 32 buffers.

#[tt_kernel::program(
    board = "n150",
    buffers(
        b0 = 1, b1 = 1, b2 = 1, b3 = 1, b4 = 1, b5 = 1, b6 = 1, b7 = 1, b8 = 1, b9 = 1, b10 = 1,
        b11 = 1, b12 = 1, b13 = 1, b14 = 1, b15 = 1, b16 = 1, b17 = 1, b18 = 1, b19 = 1, b20 = 1, b21 = 1,
        b22 = 1, b23 = 1, b24 = 1, b25 = 1, b26 = 1, b27 = 1, b28 = 1, b29 = 1, b30 = 1, b31 = 1, b32 = 1,
    )
)]
mod example {
    use tt_kernel::prelude::*;

    type S = Scratch<Bf16>;

    #[reader]
    fn read(
        _b0: S, _b1: S, _b2: S, _b3: S, _b4: S, _b5: S, _b6: S, _b7: S, _b8: S, _b9: S, _b10: S,
        _b11: S, _b12: S, _b13: S, _b14: S, _b15: S, _b16: S, _b17: S, _b18: S, _b19: S, _b20: S, _b21: S,
        _b22: S, _b23: S, _b24: S, _b25: S, _b26: S, _b27: S, _b28: S, _b29: S, _b30: S, _b31: S, _b32: S,
    ) {
        dprint!("ready");
    }
}

fn main() {}
