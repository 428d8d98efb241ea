//! Whom the check of several cores blames: a program that states no grid is refused only if none suits it.

use tt_kernel_ir::Code;
use tt_kernel_parse::{Compiled, Coverage, Witness, compile};

/// A program of one reader. `signal(noc, s, x, y)` increments `s` on that core.
fn reader(requires: &str, params: &str, body: &str) -> Compiled {
    let text = format!(
        "#[program(buffers(m = 8))] {requires} mod test {{
            const UNSEEN: u32 = size_of::<[u8; 3]>() as u32;
            #[device] fn signal(noc: Noc0, s: Semaphore, x: u32, y: u32) {{
                noc.increment(s, noc.locate(Core::new(x, y)), 1);
            }}
            #[reader] fn read(noc: Noc0, s: Semaphore, mut m: Scratch<Bf16>, {params}) {{
                let Core {{ x, y }} = noc.here();
                {body}
                noc.write_barrier();
                noc.atomic_barrier();
            }}
        }}"
    );
    compile("test.rs", &text).unwrap()
}

/// Returns which grids it was tried on.
#[track_caller]
fn passes(requires: &str, params: &str, body: &str) -> String {
    let Compiled { errors, warning, checked, .. } = reader(requires, params, body);
    if let Some(error) = errors.first().or(warning.as_ref()) {
        panic!("{body}\n{}", error.text());
    }
    let Coverage::Sampled(grids) = checked.unwrap().semaphores else { panic!("{body} is not sampled") };
    grids.into()
}

#[track_caller]
fn refused(code: Code, requires: &str, params: &str, body: &str) -> (String, Witness) {
    let error = reader(requires, params, body).errors.pop().expect("it is refused");
    assert_eq!(error.diagnostic.code, code, "{}", error.text());
    (error.text(), error.witness.unwrap())
}

#[track_caller]
fn warned(reason: &str, params: &str, body: &str) {
    let Compiled { errors, warning, .. } = reader("", params, body);
    assert!(errors.is_empty(), "{}", errors[0].text());
    let text = warning.expect("it is not checked").text();
    assert!(text.contains(reason), "{text}");
}

fn gather(wanted: &str) -> String {
    format!("if x + y == 0 {{ s.wait_eq({wanted}); }} else {{ signal(noc, s, 0, 0); }}")
}

fn ping_pong(reset: &str) -> String {
    format!(
        "for round in 0..n {{
            if x == 0 {{ signal(noc, s, 1, 0); s.wait_eq(1); s.set(0); }} else {{ s.wait_eq(1); {reset} signal(noc, s, 0, 0); }}
        }}"
    )
}

#[test]
fn the_grid_that_a_program_needs_is_found() {
    assert!(passes("", "", &gather("63")).contains("8x8"));
    // No rectangle on the chip has 17 cores.
    passes("", "", &gather("16"));
    let ring = "signal(noc, s, (x + 1) % 8, y); s.wait_eq(1);";
    assert!(passes("", "", ring).contains("8x1"));
    let tree = "for level in 0..3u32 {
        if x % (2 << level) != 0 { signal(noc, t[level as usize], x - (1 << level), 0); break; }
        t[level as usize].wait_eq(1);
    }";
    assert!(passes("", "t: [Semaphore; 3]", tree).contains("8x1"));
    let apart = "if x + y == 0 { s.wait_eq(6); noc.multicast_set(s, noc.cover(Cores::new(4..7, 5..7)), 1); }
        else { signal(noc, s, 0, 0); s.wait_eq(1); }";
    passes("", "", apart);
}

#[test]
fn an_argument_that_describes_the_grid_is_not_blamed() {
    passes("", "workers: u32", &gather("workers"));
    passes("", "width: u32, height: u32", &gather("width * height - 1"));
    passes("", "all: Cores", &gather("all.len() - 1"));
    passes(
        "",
        "n: u32, total: u32",
        "if x == 0 { s.wait_eq(total); } else { for _ in 0..5 * n { signal(noc, s, 0, 0); } }",
    );
    passes("", "root: Core", "if noc.here() == root { s.wait_eq(2); } else { signal(noc, s, root.x, root.y); }");
}

#[test]
fn a_plain_count_is_blamed() {
    passes("", "n: u32", &ping_pong("s.set(0);"));
    let (_, witness) = refused(Code::SemaphoreRace, "", "n: u32", &ping_pong(""));
    assert_eq!(witness.values[0], ("n".into(), vec![2]));
    assert_eq!(witness.cores.len(), 2);
    // It is compared on one core only, but not with that core's position.
    refused(Code::SemaphoreRace, "", "n: u32", &ping_pong("if round == 0 { s.set(0); }"));
}

#[test]
fn a_count_of_0_gets_its_requirement() {
    let body = "if x == 0 { s.wait_min(n.max(1)); } else { for _ in 0..n { signal(noc, s, 0, 0); } }";
    let (text, _) = refused(Code::SemaphoreDeadlock, "", "n: u32", body);
    assert!(text.contains("`#[requires(n > 0)]`"), "{text}");
    passes("#[requires(n > 0)]", "n: u32", body);
}

#[test]
fn one_core_that_does_nothing_does_not_suit() {
    let body = "if x == 0 { s.wait_eq(width - 1); } else if x < width { signal(noc, s, x, y); }";
    refused(Code::SemaphoreDeadlock, "#[requires(width > 0)]", "width: u32", body);
    refused(Code::MissingOnCore, "", "", "if x > 0 { s.wait_eq(1); } signal(noc, s, x + 1, y);");
}

#[test]
fn a_stated_program_must_pass_on_every_grid() {
    let either = "#[requires(launch == Cores::grid(2, 1) || launch == Cores::grid(8, 8))]";
    passes("", "", &gather("1"));
    let (text, _) = refused(Code::SemaphoreRace, either, "", &gather("1"));
    assert!(text.contains("8x8"), "{text}");

    refused(Code::SemaphoreDeadlock, "#[requires(cores == launch.len())]", "cores: u32", &gather("cores"));
    passes("#[requires(cores == launch.len())]", "cores: u32", &gather("cores - 1"));
    let shifted = "if x == 2 { s.wait_eq(2); } else { signal(noc, s, 2, 1); }";
    passes("#[requires(launch == Cores::new(2..5, 1..2))]", "", shifted);
    refused(Code::SemaphoreDeadlock, "#[requires(launch == Cores::new(2..4, 1..2))]", "", shifted);
}

#[test]
fn a_per_core_argument_is_checked_once_an_equation_decides_it() {
    let params = "#[per_core] next: u32";
    let body = "signal(noc, s, next, y); s.wait_eq(1);";
    passes("#[requires(next == (core.x + 1) % launch.width())]", params, body);
    let (_, witness) = refused(Code::MissingOnCore, "#[requires(next == core.x + 1, launch.len() > 1)]", params, body);
    assert_eq!(witness.per_core, [("next".into(), vec![vec![1], vec![2]])]);

    let leader = "if is_first { s.wait_eq(1); } else { signal(noc, s, 0, 0); }";
    passes("", "#[per_core] is_first: bool", leader);
    warned("differs from core to core", "#[per_core] is_first: bool", &leader.replace("0, 0", "x, y"));
}

#[test]
fn a_race_through_a_tensor_is_found() {
    let body = |barrier| {
        format!(
            "if x == 0 {{ noc.write(&m[0], t.page(0)); noc.{barrier}(); signal(noc, s, 1, 0); }}
            else {{ s.wait_eq(1); noc.read(t.page(0), &mut m[0]); noc.read_barrier(); }}"
        )
    };
    passes("", "t: InOut<Bf16>", &body("write_barrier"));
    refused(Code::DataRace, "", "t: InOut<Bf16>", &body("flush"));
}

#[test]
fn what_cannot_be_followed_is_a_warning() {
    warned("cannot see", "", "elsewhere(noc, s);");
    let loaded = |load| {
        format!(
            "noc.fill(&mut words[0], 1); let n = words[0].{load};
            if x == 0 {{ s.wait_eq(n); }} else {{ for _ in 0..n {{ signal(noc, s, 0, 0); }} }}"
        )
    };
    warned("loaded data", "mut words: Shard<InOut<U32>>", &loaded("load(0)"));
    passes("", "mut words: Shard<InOut<U32>>", &loaded("load_in(0, 1..=8)"));
}

#[test]
fn a_race_after_a_wait_for_some_of_the_senders_is_refused_on_a_stated_grid() {
    let body = "if x == 0 {
            noc.multicast_set(go, noc.cover(Cores::row(0, 1..3)), 1);
            s.wait_min(1);
            let _sum = m[1].load(0) + m[2].load(0);
        } else {
            go.wait_eq(1);
            noc.fill(&mut m[0], 1.0);
            noc.write(&m[0], m[x].on(noc.locate(Core::new(0, 0))));
            noc.write_barrier();
            signal(noc, s, 0, 0);
        }";
    warned("before it has heard from every sender", "go: Semaphore", body);
    refused(Code::DataRace, "#[requires(launch == Cores::grid(3, 1))]", "go: Semaphore", body);
    refused(
        Code::DataRace,
        "",
        "go: Semaphore",
        &body.replace("wait_min(1)", "wait_min(2)").replace("noc.write_barrier();", ""),
    );
}

#[test]
fn a_copy_within_a_core_needs_no_grid() {
    let body = "let here = noc.locate(noc.here()); noc.read(m[0].on(here), &mut m[1]); noc.read_barrier();";
    assert_eq!(reader("", "", body).checked.unwrap().semaphores, Coverage::NothingToCheck);
}

/// The first core raises a flag on the others of `row`, once they are all there.
fn release(row: &str) -> String {
    format!(
        "if x + y == 0 {{ let row = noc.cover(Cores::row(0, 0..{row})); s.wait_eq(row.others()); noc.multicast_set(s, row, 1); }}
        else {{ signal(noc, s, 0, 0); s.wait_eq(1); }}"
    )
}

#[test]
fn a_size_is_worked_back_to_its_argument() {
    for width in [
        "size / 2",
        "size.div_ceil(32)",
        "size >> 10",
        "size / 32 / 8",
        "size - 100",
        "(size - 64) / 32",
        "size / tile",
    ] {
        let body = format!("let tile = 1024; {}", release(width));
        assert!(!passes("", "size: u32", &body).contains("1x1"), "{width}");
    }
    passes("", "t: Input<Bf16>", &release("t.pages() / 16"));
    passes("", "rows: u32", &gather("rows / 32 - 1"));
    passes(
        "",
        "rows: u32",
        "if x + y == 0 { for _ in (0..rows).step_by(256) { s.wait_min(1); } } else { signal(noc, s, 0, 0); }",
    );
    passes("", "len: u32", "if x > 0 { s.wait_eq(1); } if (x + 1) * 1024 < len { signal(noc, s, x + 1, y); }");
    warned("which `packed` describes a grid", "packed: u32", &release("(packed >> 16) * (packed & 1023)"));

    let no_reset = format!("for _ in 0..n {{ {} }}", release("size / 32"));
    let (text, _) = refused(Code::SemaphoreRace, "", "n: u32, size: u32", &no_reset);
    assert!(text.contains("size = 64"), "{text}");
}

#[test]
fn a_sample_that_divides_by_0_hides_no_failure() {
    let ring = |wanted| format!("for round in 0..n {{ signal(noc, s, (x + 1) % width, y); s.wait_min({wanted}); }}");
    passes("", "n: u32, width: u32", &ring("round + 1"));
    refused(Code::SemaphoreDeadlock, "", "n: u32, width: u32", &ring("round + 2"));
}

#[test]
fn an_assertion_suggests_a_grid() {
    let body = format!("assert!(workers >= 7); {}", gather("workers"));
    assert!(passes("", "workers: u32", &body).contains("8x1"));
}

#[test]
fn one_core_that_signals_itself_does_not_clear_a_program() {
    let params = "n: u32, width: u32";
    let all = "for _ in 0..n { for to in 0..width { signal(noc, s, to, 0); } s.wait_min(width); s.set(0); }";
    refused(Code::SemaphoreRace, "", params, all);
    let first = "for _ in 0..n { signal(noc, s, 0, 0); if x == 0 { s.wait_eq(width); s.set(0); } }";
    warned("only where no core reaches another", params, first);
    // Nothing says that this one is for several cores.
    assert!(passes("", "", "signal(noc, s, 0, 0); s.wait_eq(1);").contains("1x1"));
}

#[test]
fn an_odd_shape_does_not_clear_a_program() {
    let chain =
        |wanted, end| format!("if x > 0 {{ s.wait_eq({wanted}); }} if x + 1 < {end} {{ signal(noc, s, x + 1, 0); }}");
    passes("", "width: u32", &chain(1, "width"));
    warned("passes only on the cores (0, 0), (1, 0), (0, 1)", "width: u32", &chain(2, "width"));
    warned("passes only on the cores", "", &chain(2, "2"));
}

#[test]
fn stated_grids_go_beyond_the_small_ones() {
    let squares = "#[requires(side == launch.width(), side == launch.height(), side > 1)]";
    passes(squares, "side: u32", &gather("side * side - 1"));
    let (text, _) = refused(Code::SemaphoreRace, squares, "side: u32", &gather("side + side - 1"));
    assert!(text.contains("3x3"), "{text}");

    let powers = "#[requires(launch.height() == 1, launch.width() == 1 << levels)]";
    passes(powers, "levels: u32", &gather("(1 << levels) - 1"));
    let (text, _) = refused(Code::SemaphoreRace, powers, "levels: u32", &gather("(levels * levels + levels) / 2"));
    assert!(text.contains("8x1"), "{text}");

    passes("#[requires(launch.height() == 1, size / 32 == launch.width())]", "size: u32", &release("size / 32"));
}

#[test]
fn per_core_arguments_are_tried_as_a_host_would_fill_them_in() {
    let params = "n: u32, #[per_core] next: Core, #[per_core] last: Core, room: Semaphore";
    let ring = |wait| {
        format!(
            "noc.fill(&mut m[0], 1.0);
            for round in 0..n {{
                {wait}
                noc.write(&m[0], m[1].on(noc.locate(next)));
                noc.write_barrier();
                signal(noc, s, next.x, next.y);
                s.wait_min(round + 1);
                let _value = m[1].load(0);
                signal(noc, room, last.x, last.y);
            }}"
        )
    };
    let right = ring("room.wait_min(round);");
    assert!(!passes("", params, &right).contains("1x1"));
    assert!(passes("#[requires(launch == Cores::grid(4, 1))]", params, &right).contains("4x1"));
    warned("next = [(1, 0), (0, 0)]", params, &ring(""));

    let spans = "if x == 0 { s.wait_eq(total); } else { for _ in work { signal(noc, s, 0, 0); } }";
    passes("#[requires(launch == Cores::grid(4, 1))]", "work: Span, total: u32", spans);
}

#[test]
fn the_corners_of_a_rectangle_may_be_numbers() {
    let body = "if x == root_x && y == root_y {
            let all = noc.cover(Cores::new(x0..x1 + 1, y0..y1 + 1));
            s.wait_eq(all.others());
            noc.multicast_set(s, all, 1);
        } else { signal(noc, s, root_x, root_y); s.wait_eq(1); }";
    passes("", "x0: u32, y0: u32, x1: u32, y1: u32, root_x: u32, root_y: u32", body);
}

#[test]
fn an_unseen_constant_is_not_chosen_to_suit() {
    let three = "if x + y == 0 { s.wait_eq(UNSEEN + 1); } else if x <= 3 && y == 0 { signal(noc, s, 0, 0); }";
    warned("cannot see the value of a constant", "", three);
    passes("", "", &gather("UNSEEN"));
}

#[test]
fn an_allowed_mistake_is_left_to_the_launch() {
    let items = "#[reader] fn read(s: Semaphore) { s.wait_eq(1); }";
    let Compiled { checked, warning, .. } = crate::compiled("allow(TT0401)", items);
    assert_eq!(checked.unwrap().semaphores, Coverage::LeftToLaunch("the program allows TT0401".into()));
    assert!(warning.is_none());
}

#[test]
fn the_error_names_a_grid_that_holds_the_rectangle() {
    let body = "if x + y == 0 {
            let all = noc.cover(Cores::grid(5, 2));
            s.wait_eq(7);
            noc.multicast_set(s, all, 1);
        } else { signal(noc, s, 0, 0); s.wait_eq(1); }";
    let (text, _) = refused(Code::SemaphoreRace, "", "", body);
    assert!(text.contains("5x2"), "{text}");
}

#[test]
fn a_load_of_a_semaphore_has_its_value_or_is_a_race() {
    let two = "#[requires(launch == Cores::grid(2, 1))]";
    let body = |wait: &str, answers: u32| {
        format!(
            "if x == 0 {{ {wait} for _ in 0..s.load() {{ signal(noc, s, 1, 0); }} }}
             else {{ signal(noc, s, 0, 0); signal(noc, s, 0, 0); s.wait_eq({answers}); }}"
        )
    };
    passes(two, "", &body("s.wait_min(2);", 2));
    refused(Code::SemaphoreDeadlock, two, "", &body("s.wait_min(2);", 3));
    refused(Code::SemaphoreRace, two, "", &body("s.wait_min(1);", 2));
    refused(Code::SemaphoreRace, two, "", &body("", 0));
}

#[test]
fn a_count_from_a_semaphore_is_not_taken_for_a_constant() {
    let text = "#[program(buffers(a = 2))] mod test {
        #[reader] fn read(s: Semaphore, mut a: Producer<Bf16>) { s.set(1); for _ in 0..s.load() { a.reserve(1).push(); } }
        #[writer] fn write(mut a: Consumer<Bf16>) { a.wait(1).pop(); }
    }";
    let Compiled { errors, warning, .. } = compile("test.rs", text).unwrap();
    assert!(errors.is_empty(), "{}", errors[0].text());
    assert_eq!(warning.expect("the buffer is left to the launch").diagnostic.code, Code::Unchecked);
}

#[test]
fn a_field_or_a_flag_proves_only_the_data_that_it_follows() {
    let three = "#[requires(launch == Cores::grid(3, 1))]";
    let send = "noc.fill(&mut m[x], 1.0); let root = noc.locate(Core::new(0, 0));";
    let fields = |bits: &str| {
        format!(
            "if x == 0 {{ s.wait_field({bits}, 1); let _ = m[1].load(0); }}
             else {{ {send} noc.write(&m[x], m[x].on(root)); noc.write_barrier(); noc.increment(s, root, 1 << x); }}"
        )
    };
    passes(three, "", &fields("1..2"));
    refused(Code::DataRace, three, "", &fields("2..3"));

    let channels = |of_flag: u32| {
        format!(
            "if x == 0 {{ s.wait_eq(1); let _ = m[1].load(0); }} else if x == 1 {{
                {send} noc.virtual_channel(2).write(&m[1], m[1].on(root)); noc.virtual_channel({of_flag}).set(s, root, 1);
            }}"
        )
    };
    passes(three, "", &channels(2));
    refused(Code::DataRace, three, "", &channels(1));
}
