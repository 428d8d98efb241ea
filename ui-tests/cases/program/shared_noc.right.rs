#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0) {
        noc.read_barrier();
    }

    #[writer]
    fn write(noc: Noc1) {
        noc.write_barrier();
    }
}
