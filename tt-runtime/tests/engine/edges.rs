//! Rare operands that the engine must neither miss nor choke on.

use tt_runtime::{Bf16, Code, Core, Cores, Row, Sharding, U32, Verdict};

use crate::judge::n150;

const ORIGIN: Core = Core::new(0, 0);

#[tt_kernel::program]
mod spread_shard {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, x: Shard<Input<Bf16>>, cores: Cores) {
        noc.multicast(&x[..], noc.cover(cores));
        noc.write_barrier();
    }
}

#[test]
fn a_multicast_cannot_overwrite_an_input_and_an_empty_one_does_nothing() {
    let (device, pair) = (n150(), Cores::grid(2, 1));
    let x = &device.upload_to::<Bf16>(&[1.0; 2048], [64, 32], Sharding::height(pair)).unwrap();
    let run = |cores| device.run(spread_shard::Args { x, cores }.on(pair)).map(drop).map_err(|error| error.code());
    assert_eq!(run(pair), Err(Code::TensorAccess));
    assert_eq!(run(Cores::grid(0, u32::MAX)), Ok(()));
}

/// Replaces the first word of the tensor's last row by a quotient.
#[tt_kernel::program(buffers(row(depth = 1, width = 8)))]
mod divide {
    use tt_kernel::prelude::*;

    #[reader]
    fn update(noc: Noc0, x: InOut<Row<U32>>, mut row: Scratch<Row<U32>>, by_data: bool) {
        noc.read(x.page(x.pages() - 1), &mut row[0]);
        noc.read_barrier();
        let word = row[0].load(0);
        noc.store(&mut row[0], 0, if by_data { 100 / word } else { word / 100 });
        noc.write(&row[0], x.page(x.pages() - 1));
        noc.write_barrier();
    }
}

#[test]
fn arithmetic_that_data_can_break_is_undecided_even_in_a_huge_tensor() {
    let device = n150();
    let x = &mut device.alloc::<Row<U32>>([100_000_000, 8]).unwrap();
    assert!(matches!(device.verify(divide::Args { x, by_data: true }.on(ORIGIN)), Verdict::Undecided(_)));
    assert!(matches!(device.verify(divide::Args { x, by_data: false }.on(ORIGIN)), Verdict::Safe(_)));
}

#[tt_kernel::program(buffers(rows(depth = 2, width = 4)))]
mod receiver_first {
    use tt_kernel::prelude::*;

    #[device]
    fn next(counter: &mut u32) -> u32 {
        *counter += 1;
        *counter
    }

    #[reader]
    fn look(noc: Noc0, mut rows: Scratch<Row<U32>>) {
        noc.fill(&mut rows[0], 10);
        noc.fill(&mut rows[1], 11);
        let mut row = 0;
        dprint!("{}", rows[row].load(next(&mut row)));
    }
}

#[test]
fn a_page_is_chosen_before_the_arguments_of_its_method() {
    assert_eq!(n150().run(receiver_first::Args {}.on(ORIGIN)).unwrap().printed()[0].text, "10");
}

/// The receiver takes each signal back by adding minus one.
#[tt_kernel::program(buffers(word(depth = 1, width = 4)))]
mod count_down {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(noc: Noc0, mut word: Scratch<Row<U32>>, full: Semaphore, taken: Semaphore) {
        let peer = noc.locate(Core::new(1, 0));
        for round in 0..3 {
            noc.fill(&mut word[0], round);
            noc.write(&word[0], word[0].on(peer));
            noc.write_barrier();
            noc.increment(full, peer, 1);
            taken.wait_min(round + 1);
        }
        noc.atomic_barrier();
    }

    #[reader(when = core.x == 1)]
    fn take(noc: Noc0, word: Scratch<Row<U32>>, full: Semaphore, taken: Semaphore) {
        for round in 0..3 {
            full.wait_min(1);
            assert_eq!(word[0].load(0), round);
            noc.increment(full, noc.locate(noc.here()), u32::MAX);
            noc.atomic_barrier();
            noc.increment(taken, noc.locate(Core::new(0, 0)), 1);
        }
        noc.atomic_barrier();
    }
}

#[test]
fn a_semaphore_that_wraps_still_orders() {
    let verdict = n150().verify(count_down::Args {}.on(Cores::grid(2, 1)));
    assert!(matches!(verdict, Verdict::Safe(_)), "{verdict}");
}

#[tt_kernel::program(buffers(row(depth = 1, width = 8)))]
mod long_while {
    use tt_kernel::prelude::*;

    #[writer]
    fn fill(noc: Noc1, z: Output<Row<U32>>, mut row: Scratch<Row<U32>>) {
        let mut page = 0;
        while page < z.pages() {
            noc.fill(&mut row[0], page);
            noc.write(&row[0], z.page(page));
            noc.write_barrier();
            page += 1;
        }
    }
}

#[test]
fn a_while_loop_that_keeps_writing_new_pages_is_not_taken_for_endless() {
    let device = n150();
    let z = &mut device.alloc([40_000, 8]).unwrap();
    let verdict = device.verify(long_while::Args { z }.on(ORIGIN).step_limit(200_000));
    assert!(matches!(verdict, Verdict::Safe(_)), "{verdict}");
}

#[tt_kernel::program(buffers(a = 1))]
mod share {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, mut a: Local<Bf16>, cores: Cores, ready: Semaphore, sent: Semaphore) {
        let mut block = a.reserve(1);
        if noc.here().x == 0 {
            noc.fill(&mut block[0], 1.0);
            send_block(noc, &block, noc.cover(cores), ready, sent);
        } else {
            receive_block(noc, &block, noc.locate(Core::new(0, 0)), ready, sent);
        }
        noc.write_barrier();
        noc.atomic_barrier();
        block.push();
        a.wait(1).pop();
    }
}

#[test]
fn a_deadlock_in_the_prelude_leads_with_the_users_line_and_names_absent_cores() {
    let run = |width| n150().run(share::Args { cores: Cores::grid(width, 1) }.on(Cores::grid(2, 1)));
    run(2).unwrap();
    let error = run(4).unwrap_err();
    assert!(error.diagnostics()[0].labels[0].location.text.contains("send_block("), "{error}");
    assert!(error.to_string().contains("the launch lacks 2 of these cores, (0..4, 0)"), "{error}");
}

#[test]
fn a_report_that_cannot_be_saved_names_the_file() {
    let report = n150().run(share::Args { cores: ORIGIN.into() }.on(ORIGIN)).unwrap();
    let error = report.save_html("no/such/folder/page.html").unwrap_err();
    assert!(error.code() == Code::File && error.to_string().contains("cannot write `no/such/folder/page.html`: "));
}
