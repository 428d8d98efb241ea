//! Buffers that share memory or move, and short tiles.

use tt_kernel_ir::Code;

use crate::{compiled, expect};

const TWO_BUFFERS: &str = "#[compute] fn work(mut a: Local<Bf16>, mut b: Local<Bf16>) {
    a.reserve(1).push(); a.wait(1).pop(); b.reserve(1).push(); b.wait(1).pop();
}";

#[test]
fn shared_memory_counts_once_and_is_never_proved() {
    expect(&[Code::L1Budget], "buffers(a = 500, b = 500)", TWO_BUFFERS);
    let options = "buffers(a = 500, b(depth = 500, shares = a))";
    expect(&[], options, TWO_BUFFERS);
    assert!(compiled(options, TWO_BUFFERS).warning.is_none());
    expect(&[], "buffers(a = 1, b = 1), prove", TWO_BUFFERS);
    expect(&[Code::NotProved], "buffers(a = 1, b(depth = 1, shares = a)), prove", TWO_BUFFERS);
    expect(&[Code::Declaration], "buffers(a = 1, b(depth = 1, shares = c))", TWO_BUFFERS);
}

#[test]
fn a_move_waits_for_every_page_and_is_never_proved() {
    let kernel = |body: &str| format!("#[compute] fn work(mut a: Local<Bf16>) {{ a.reserve(1).push(); {body} }}");
    let right = kernel("a.wait(1).pop(); a.move_to(8);");
    expect(&[], "buffers(a(depth = 2, slack = 8))", &right);
    expect(&[Code::NotProved], "buffers(a(depth = 2, slack = 8)), prove", &right);
    expect(&[Code::NeverFreed], "buffers(a(depth = 2, slack = 8))", &kernel("a.move_to(8); a.wait(1).pop();"));
}

#[test]
fn a_short_tile_has_its_own_size() {
    let scratch = |page: &str| {
        format!("#[reader] fn read(noc: Noc0, mut a: Scratch<{page}>) {{ noc.store(&mut a[0], 300, 1.0); }}")
    };
    expect(&[], "buffers(a = 1000)", &scratch("Tile16<Bf16>"));
    expect(&[Code::L1Budget], "buffers(a = 1000)", &scratch("Bf16"));
    expect(&[Code::OutOfBounds], "buffers(a = 1)", &scratch("Tile8<Bf16>"));
}

#[test]
fn the_pages_of_a_tensor_follow_from_the_height_of_its_tiles() {
    let pair = |rows: u32| {
        format!(
            "#[reader] fn read(x: Input<Tile8<Bf16>>, mut a: Producer<Bf16>) {{
                for _ in 0..x.page_rows() {{ a.reserve(1).push(); }}
            }}
            #[writer] fn write(x: Input<Tile8<Bf16>>, mut a: Consumer<Bf16>) {{
                for _ in 0..x.shape().0 * x.shape().1.div_ceil({rows}) {{ a.wait(1).pop(); }}
            }}"
        )
    };
    expect(&[], "buffers(a = 2), prove", &pair(8));
    expect(&[Code::NeverFreed], "buffers(a = 2)", &pair(32));
}

#[test]
fn stated_tensors_are_left_to_the_launch() {
    let copy =
        "#[reader] fn copy(noc: Noc0, x: Input<Tile8<Bf16>>, z: Output<Tile8<Bf16>>, mut a: Scratch<Tile8<Bf16>>) {
        for page in 0..z.pages() {
            noc.read(x.page(page), &mut a[0]); noc.read_barrier(); noc.write(&a[0], z.page(page)); noc.write_barrier();
        }
    }";
    let found = compiled("buffers(a = 1), tensors(z.shape() == x.shape())", copy);
    assert!(found.errors.is_empty());
    let warning = found.warning.unwrap().text();
    assert!(warning.contains("only a launch follows the short tiles of `x`"), "{warning}");
}
