use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    match n {
        m if m <= 4 => dprint!("{m}"),
        _ => dprint!("many"),
    }
}
