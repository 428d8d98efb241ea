#[tt_kernel::program(buffers(a = 600 * rows), board = "n150")]
mod example {
    use tt_kernel::prelude::*;

    #[compute]
    fn sum(rows: u32, mut a: Local<Bf16>) {
        a.reserve(rows).push();
        a.wait(rows).pop();
    }
}
