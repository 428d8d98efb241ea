use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let (mut low, mut high) = (0, n);
    let side = if n > 1 { &mut high } else { &mut low };
    *side += 1;
    dprint!("{low} {high}");
}
