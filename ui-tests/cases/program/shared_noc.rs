//! TT0310: the reader and the writer use one NoC.

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0) {
        noc.read_barrier();
    }

    #[writer]
    fn write(noc: Noc0) {
        noc.write_barrier();
    }
}

fn main() {}
