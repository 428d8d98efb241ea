//! Calls that are picked at random, on values of every kind, never make the builder or a launch panic.

use fastrand::Rng;
use tt_kernel::builder::{Body, ProgramBuilder, TileOp, Value};
use tt_kernel::prelude::*;

use crate::agreement::tensors;
use crate::{CORE, device};

/// Calls a method of the table of intrinsics.
fn intrinsic<'p>(random: &mut Rng, pick: &mut dyn FnMut() -> Value<'p>) -> Value<'p> {
    type Call = for<'p> fn(&mut dyn FnMut() -> Value<'p>) -> Value<'p>;
    let mut calls: Vec<Call> = Vec::new();
    macro_rules! form {
        ($name:ident) => {};
        ($name:ident($($argument:ident),*)) => {
            calls.push(|pick| pick().$name($({ let $argument = pick(); $argument }),*));
        };
    }
    macro_rules! forms {
        ($(
            $variant:ident $name:ident $(($($argument:ident),*))? $(or $other:ident $others:tt)?
            [$($receivers:tt)*] $(=> $protocol:expr)?;
        )*) => { $(form!($name $(($($argument),*))?); $(form!($other $others);)?)* };
    }
    tt_kernel_ir::for_intrinsics!(forms);
    random.choice(calls).unwrap()(pick)
}

fn step<'p>(k: Body<'p>, random: &mut Rng, values: &[Value<'p>]) -> Value<'p> {
    let mut picker = random.fork();
    let mut pick = || values[picker.usize(..values.len())];
    let [a, b, c] = [pick(), pick(), pick()];
    match random.u32(..26) {
        0 => return a.at(b),
        1 => return a.slice(b),
        2 => return a.field(random.choice(["x", "start", "0", "producer"]).unwrap()),
        3 => return a + b,
        4 => return a.lt(b),
        5 => return !a << b,
        6 => return a.cast::<u8>(),
        7 => return k.select(a, || b, || c),
        8 => return k.array(&[&a, &b]),
        9 => return k.cores(a, b),
        10 => k.for_each(a, |item| k.print("{}", &[&item])),
        11 => k.if_some(a, |item| k.print("{}", &[&item])),
        12 => k.variable("v", a).set(b),
        13 => k.variable("v", a).at(b).set(c),
        14 => a.slot_at(0).apply(*random.choice(TileOp::ALL).unwrap(), &[&b]),
        15 => k.swap(a, b),
        _ => return intrinsic(random, &mut pick),
    }
    a
}

fn values(k: Body<'_>) -> Vec<Value<'_>> {
    let (noc, n) = (k.param::<Noc0>("noc"), k.argument::<u32>("n"));
    let (x, scratch) = (k.param::<Input<Bf16>>("x"), k.param::<Scratch<Bf16>>("scratch"));
    let handles = [noc, x, scratch, scratch.at(0), x.page(0), noc.locate(CORE), k.param::<Semaphore>("flag")];
    let sequences = [k.range(0, n), k.constant(Span::new(0, 2)), k.array(&[&1, &2]), k.constant(Cores::grid(1, 1))];
    let others = [k.constant(Some(1_u32)), k.constant(Direction::East), k.constant(CORE), k.tuple(&[&n, &true])];
    let scalars = [n, n, k.constant(1_u32), k.constant(1_usize), k.constant(-1), k.constant(0.5_f32), n.eq(0)];
    [&handles[..], &sequences, &others, &scalars].concat()
}

#[test]
fn a_program_is_refused_or_can_be_launched() {
    let device = device();
    let (x, _) = tensors(&device);
    let mut launched = 0;
    for seed in 0..3000 {
        let mut random = Rng::with_seed(seed);
        let program = ProgramBuilder::new("random");
        program.buffer("scratch", 2);
        program.reader("read", |k| {
            let values = values(k);
            let result = step(k, &mut random, &values);
            if random.bool() {
                k.print("{}", &[&result]);
            }
        });
        match program.build() {
            Ok(program) => {
                let _may_fail = device.run(program.on(CORE).input("x", &x).value("n", 1_u32).launch());
                launched += 1;
            }
            Err(error) => assert!(!error.message.ends_with("is not known"), "seed {seed}: {error}"),
        }
    }
    assert!((100..2000).contains(&launched), "{launched}");
}
