//! What the checks accept and refuse, where the difference is subtle. `ui-tests` has the messages.

mod cores;
mod flow;
mod optional;
mod ownership;
mod program;
mod proof;
mod sharing;
mod tensors;
mod traps;
mod unknown;

use tt_kernel_ir::Code;
use tt_kernel_parse::{Compiled, Error, compile};

/// A program with this attribute and these items.
fn compiled(options: &str, items: &str) -> Compiled {
    compile("test.rs", &format!("#[program({options})]\nmod test {{\n{items}\n}}")).unwrap()
}

fn errors(options: &str, items: &str) -> Vec<Error> {
    compiled(options, items).errors
}

#[track_caller]
fn expect(expected: &[Code], options: &str, items: &str) -> Vec<Error> {
    let errors = errors(options, items);
    let codes: Vec<_> = errors.iter().map(|error| error.diagnostic.code).collect();
    assert_eq!(codes, expected, "{items}\n{}", errors.iter().map(Error::text).collect::<Vec<_>>().join("\n\n"));
    errors
}

/// Checks the body of a reader, each in a program whose other kernel the macro cannot follow.
#[track_caller]
fn readers(expected: &[Code], bodies: &[&str]) {
    for body in bodies {
        let items = format!(
            "#[reader] fn read(noc: Noc0, x: InOut<Bf16>, mut a: Producer<Bf16>, mut b: Consumer<Bf16>,
                mut c: Consumer<Bf16>, mut s: Scratch<U32>, flag: Semaphore, n: u32, m: u32, on: bool) {{ {body} }}
            #[writer] fn write(a: Consumer<Bf16>, b: Producer<Bf16>, c: Producer<Bf16>) {{ elsewhere(a, b, c); }}"
        );
        expect(expected, "buffers(a = DEPTH, b = DEPTH, c = DEPTH, s = 4)", &items);
    }
}
