//! What the builder's values, loops and branches mean.

use tt_kernel::builder::{Arguments, Body, ProgramBuilder};
use tt_kernel::prelude::*;
use tt_runtime::{Code, PerCore};

use crate::agreement::tensors;
use crate::{CORE, device};

fn printed(arguments: Arguments<'_>) -> Vec<String> {
    device().run(arguments.launch()).unwrap().printed().iter().map(|print| print.text.clone()).collect()
}

fn reader<'a>(body: impl FnOnce(Body<'_>)) -> Arguments<'a> {
    let program = ProgramBuilder::new("test");
    program.reader("read", body);
    program.build().unwrap_or_else(|error| panic!("{error}")).on(CORE)
}

#[test]
fn a_value_is_what_its_variable_held_when_it_was_read() {
    let arguments = reader(|k| {
        let count = k.variable("count", 1_u32);
        let before = count.get() + 10;
        count.set(5);
        let table = k.variable("table", k.array(&[&1, &2, &3]));
        let items = table.get().iter();
        table.at(1).set(before + count.get());
        k.for_each(items, |item| k.print("{}", &[&item]));
        k.print("{} {}", &[&before, &table.get()]);
    });
    assert_eq!(printed(arguments), ["1", "2", "3", "11 [1, 16, 3]"]);
}

#[test]
fn a_slice_of_a_value_does_not_see_its_variable_change() {
    let arguments = reader(|k| {
        let table = k.variable("table", k.array(&[&1, &2, &3]));
        let part = table.get().slice(0..2);
        table.at(0).set(7);
        k.print("{}", &[&part.at(0)]);
    });
    assert_eq!(printed(arguments), ["1"]);
}

#[test]
fn loops_and_branches_mean_what_they_do_in_rust() {
    let arguments = reader(|k| {
        let limit = k.argument::<u32>("limit");
        let sum = k.variable("sum", 0);
        k.for_each(k.range(0, limit).step_by(3), |i| {
            k.if_then(i.eq(3), || k.continue_loop());
            k.if_then(i.gt(9), || k.break_loop());
            sum.set(sum.get() + i);
        });
        let steps = k.variable("steps", 0);
        k.while_loop(
            || sum.get().ne(1),
            || {
                let n = sum.get();
                sum.set(k.select(n.is_multiple_of(2), || n / 2, || 3 * n + 1));
                steps.set(steps.get() + 1);
            },
        );
        k.repeat(|| {
            k.print("{} {}", &[&steps.get(), &(k.argument::<u32>("limit").cast::<f32>() / 8.0)]);
            k.exit();
        });
    });
    // 0 + 6 + 9 is 15, which takes 17 steps to reach 1.
    assert_eq!(printed(arguments.value("limit", 20_u32)), ["17 2.5"]);
}

#[test]
fn a_value_that_is_used_twice_is_computed_once() {
    let arguments = reader(|k| {
        let doubled = (0..200).fold(k.argument::<u32>("n"), |value, _| value.wrapping_add(value) | 1);
        let counted = (0..2000).fold(k.argument::<u64>("m"), |value, _| value + 1);
        k.print("{} {}", &[&doubled, &counted]);
    });
    assert_eq!(printed(arguments.value("n", 0_u32).value("m", 1_u64)), [format!("{} 2001", u32::MAX)]);
}

#[test]
fn cores_get_their_own_kernels_and_arguments() {
    let program = ProgramBuilder::new("test");
    program.reader("read", |k| {
        k.when(|f| f.core().field("x").gt(0));
        k.requires(|f| f.per_core::<u32>("n").lt(25));
        k.print("{} {}", &[&k.per_core::<u32>("n"), &k.slice::<u8>("bytes").at(1)]);
    });
    let program = program.build().unwrap();
    let on = |width| {
        program.on(Cores::grid(width, 1)).per_core("n", PerCore::from_fn(|core| core.x * 10)).slice("bytes", &[4_u8, 7])
    };
    assert_eq!(printed(on(3)), ["10 7", "20 7"]);
    let error = device().run(on(4).launch()).unwrap_err();
    assert!(error.code() == Code::Requirement && error.to_string().contains("n < 25"), "{error}");
}

#[test]
fn an_optional_tensor_can_be_left_out() {
    let device = device();
    let (x, _) = tensors(&device);
    let counter =
        || reader(|k| k.if_some(k.param::<Option<Input<Bf16>>>("bias"), |bias| k.print("{}", &[&bias.pages()])));
    assert_eq!(device.run(counter().input("bias", &x).launch()).unwrap().printed()[0].text, "8");
    assert!(printed(counter()).is_empty());
}

#[test]
fn a_helper_is_inlined_and_buffers_can_be_swapped() {
    let program = ProgramBuilder::new("test");
    program.buffer("a", 1);
    program.buffer("b", 1);
    program.reader("read", |k| {
        let noc = k.param::<Noc0>("noc");
        let (a, b) = (k.param::<Local<Bf16>>("a"), k.param::<Local<Bf16>>("b"));
        let page = a.field("producer").reserve(1);
        k.call(fill_scaler::<Bf16, 0>, &[&noc, &page.at(0), &0.5]);
        page.push();
        k.swap(a, b);
        let page = b.wait(1);
        k.print("{}", &[&page.at(0).load(0)]);
        page.pop();
    });
    assert_eq!(printed(program.build().unwrap().on(CORE)), ["0.5"]);
}

#[test]
fn semaphores_and_the_fabric_are_within_reach() {
    let arguments = reader(|k| {
        let (noc, flag) = (k.param::<Noc0>("noc"), k.param::<Semaphore>("flag"));
        noc.set_on(flag, noc.locate(k.core_at(0, 0)), 3);
        flag.wait_eq(3);
        noc.write_barrier();
        k.print("{}", &[&noc.cover(k.cores(0..2, 0..3)).others()]);
    });
    assert_eq!(printed(arguments), ["5"]);

    let program = ProgramBuilder::standalone("signal");
    program.writer("signal", |k| {
        let (noc, fabric) = (k.param::<Noc1>("noc"), k.param::<Fabric>("fabric"));
        let link = fabric.connect(noc, Direction::East, 0);
        link.slot().increment_on_chips(fabric.hops(1), k.param::<Semaphore>("flag"), noc.locate(CORE), 1);
        link.close();
    });
    assert!(program.build().unwrap().to_string().contains("increment"));
}

#[test]
fn a_semaphore_can_be_loaded_and_a_channel_chosen() {
    let arguments = reader(|k| {
        let noc = k.param::<Noc0>("noc");
        let flag = k.param::<Semaphore>("flag");
        noc.virtual_channel(2).increment(flag, noc.locate(CORE), 0x30);
        flag.wait_field(k.range(4, 8), 3);
        k.print("{}", &[&flag.load_semaphore()]);
        noc.atomic_barrier();
    });
    assert_eq!(printed(arguments), ["48"]);
}
