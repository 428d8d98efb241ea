//! Programs that state their tensors.

use tt_kernel_ir::Code;
use tt_kernel_parse::Coverage;

use super::{compiled, expect};

const SAME: &str = "y.shape() == x.shape(), work.end <= x.pages()";

/// Copies page `from` to page `to`, for each `i` of the core's work.
fn copy(from: &str, to: &str) -> String {
    format!(
        "#[reader] fn copy(noc: Noc0, x: Input<Row<Bf16>>, y: Output<Row<Bf16>>, work: Span, #[per_core] seed: u32,
            eps: f32, mut s: Scratch<Row<Bf16>>) {{
            for i in work {{
                noc.read(x.page({from}), &mut s[0]);
                noc.read_barrier();
                noc.write(&s[0], y.page({to}));
                noc.write_barrier();
            }}
        }}"
    )
}

fn rows(conditions: &str) -> String {
    format!("buffers(s(depth = 1, width = x.page_width())), tensors({conditions})")
}

#[track_caller]
fn coverage(options: &str, items: &str) -> Coverage {
    expect(&[], options, items);
    compiled(options, items).checked.unwrap().tensors
}

#[track_caller]
fn assert_sampled(options: &str, items: &str) {
    assert_eq!(coverage(options, items), Coverage::Sampled("in small launches".into()), "{options}");
}

#[test]
fn limits_on_a_share_are_met_and_are_not_the_end_of_the_work() {
    let even = "work.len() % 2 == 0, x.pages().is_multiple_of(2)";
    for limit in ["true", "work.len() <= 4", "work.len() >= 2", even, "eps > 0.0 && eps < 0.001"] {
        let options = rows(&format!("{SAME}, {limit}"));
        assert_sampled(&options, &copy("i", "i"));
        expect(&[Code::PageOutOfRange], &options, &copy("i + 1", "i"));
        expect(&[Code::OutputUnwritten], &options, &copy("i", "0"));
    }
}

#[test]
fn large_tensors_and_grids_are_tried_at_their_ends() {
    for large in ["x.pages() >= 2048", "x.pages() == 60000", "launch == Cores::grid(8, 8)", "launch.len() >= 20"] {
        let options = rows(&format!("{SAME}, {large}"));
        expect(&[Code::PageOutOfRange], &options, &copy("i + 1", "i"));
        let Coverage::Sampled(how) = coverage(&options, &copy("i", "i")) else { panic!("{large} is not sampled") };
        assert!(how.contains("none gave one core all the work"), "{large}: {how}");
    }
}

#[test]
fn a_mistake_that_needs_an_unseen_constant_is_a_warning() {
    let with_constant = |from| format!("const BYTES: u32 = size_of::<u16>() as u32; {}", copy(from, "i"));
    let Coverage::LeftToLaunch(why) = coverage(&rows(SAME), &with_constant("i * BYTES / 2")) else { panic!() };
    assert!(why.contains("cannot see `BYTES`"), "{why}");
    let stated = rows(&format!("{SAME}, BYTES == 2"));
    assert_sampled(&stated, &with_constant("i * BYTES / 2"));
    expect(&[Code::PageOutOfRange], &stated, &with_constant("i * BYTES"));
    expect(&[Code::PageOutOfRange], &rows(SAME), &with_constant("{ let _ = BYTES; i + 1 }"));
}

#[test]
fn a_semaphore_may_order_two_kernels_that_share_scratch() {
    let store = "#[writer] fn store(noc: Noc1, y: Output<Bf16>, s: Scratch<Bf16>, ready: Semaphore) {
        ready.wait_eq(1); noc.write(&s[0], y.page(0)); noc.write_barrier(); }";
    let fetch = "#[reader] fn fetch(noc: Noc0, x: Input<Bf16>, mut s: Scratch<Bf16>, ready: Semaphore) {
        noc.read(x.page(0), &mut s[0]); noc.read_barrier(); ready.set(1); }";
    for items in [[store, fetch], [fetch, store]] {
        assert_sampled("buffers(s = 1), tensors(y.shape() == x.shape(), x.pages() == 1)", &items.concat());
    }
}

#[test]
fn the_board_decides_the_banks() {
    let items = "#[reader] fn walk(noc: Noc0, x: Banks<Input<Bf16>>, mut s: Scratch<Bf16>) {
        for page in 0..x.pages() { noc.read(x.bank(page % 8).run(page / 8, 1), &mut s[0..1]); noc.read_barrier(); } }";
    assert_sampled("board = \"p150\", buffers(s = 1), tensors()", items);
    assert_sampled("buffers(s = 1), tensors(x.banks() == 8)", items);
    let errors = expect(&[Code::PageOutOfRange], "board = \"n150\", buffers(s = 1), tensors()", items);
    assert!(errors[0].text().contains("x.banks() = 12"), "{}", errors[0].text());
}

#[test]
fn a_stated_range_is_tried_at_its_top() {
    let items = |range: &str| {
        format!(
            "#[reader] fn look_up(noc: Noc0, x: Input<Row<U32>>, mut s: Scratch<Row<U32>>) {{
                noc.read(x.page(0), &mut s[0]);
                noc.read_barrier();
                let row = s[0].load_in(0, {range});
                noc.read(x.page(row), &mut s[0]);
                noc.read_barrier();
            }}"
        )
    };
    assert_sampled(&rows(""), &items("0..x.pages()"));
    expect(&[Code::PageOutOfRange], &rows(""), &items("0..=x.pages()"));
}

#[test]
fn garbage_passes_what_does_not_mask_it() {
    let check = |expected: &[Code], mode: &str, mask: &str, math: &str| {
        let items = format!(
            "#[reader] fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, mut b: Producer<Bf16>) {{
                let (mut t, mut m) = (a.reserve(1), b.reserve(1));
                noc.read(x.page(0), &mut t[0]);
                noc.read_barrier();
                {mask}
                t.push();
                m.push();
            }}
            #[compute] fn math(mut regs: DstRegs<{mode}>, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>,
                mut c: Producer<Bf16>) {{
                let (t, m, mut o) = (a.wait(1), b.wait(1), c.reserve(1));
                let dst = regs.acquire();
                {math}
                let dst = dst.commit();
                dst[0].pack(&mut o[0]);
                dst.release();
                t.pop();
                m.pop();
                o.push();
            }}
            #[writer] fn write(noc: Noc1, y: Output<Bf16>, mut c: Consumer<Bf16>) {{
                let o = c.wait(1); noc.write(&o[0], y.page(0)); noc.write_barrier(); o.pop();
            }}"
        );
        let options = "buffers(a = 1, b = 1, c = 1), tensors(x.shape() == (1, 16, 32), y.shape() == (1, 32, 32))";
        expect(expected, options, &items);
    };
    let mask = "noc.fill(&mut m[0], 0.0); noc.fill(&mut m[0][0..512], 1.0);";
    let cleared = "noc.fill(&mut t[0][512..1024], 0.0);";
    let select = |arms| format!("dst[0].copy(&m[0]); dst[1].copy(&t[0]); dst[2].fill(0.0); dst[0].select({arms});");
    check(&[], "Acc16", mask, &select("&dst[1], &dst[2]"));
    check(&[Code::PaddingDependence], "Acc16", mask, &select("&dst[2], &dst[1]"));
    let multiply = "dst[0].copy(&t[0]); dst[1].copy(&m[0]); dst[0].mul_slot(&dst[1]);";
    check(&[], "Acc16", mask, multiply);
    check(&[Code::PaddingDependence], "Acc32", mask, multiply);
    let maximum = "dst[0].reduce_max_row(&t[0], &m[0]);";
    check(&[], "Acc16", &format!("{mask} {cleared}"), maximum);
    check(&[Code::Unwritten], "Acc16", cleared, maximum);
    check(&[Code::Unwritten], "Acc16", cleared, "dst[0].copy(&t[0]); dst[0].reduce_min_row();");
}
