use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, ids: Input<Row<U32>>, mut table: Scratch<Row<U32>>) {
    noc.read(ids.page(0), &mut table[0]);
    noc.read_barrier();
    dprint!("{}", table[0].load(0));
}
