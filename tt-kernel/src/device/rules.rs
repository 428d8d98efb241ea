//! The traits that carry level 1's rules, each with the message for breaking it.

use super::format::Page;

/// Memory in this core's L1 that a transfer can send.
#[diagnostic::on_unimplemented(
    message = "[TT0103] `{Self}` is not pages in L1",
    label = "a transfer sends a page or a slice of a window, scratch or shard",
    note = "call `wait` or `reserve` on the buffer, and pass `&window[i]` or `&window[..]`"
)]
pub trait Readable {
    /// One page, or a slice of them.
    type Pages: ?Sized;
}

/// Memory in this core's L1 that a transfer or a store can fill.
#[diagnostic::on_unimplemented(
    message = "[TT0103] `{Self}` cannot be written",
    label = "only reserved pages, scratch and output shards can be filled",
    note = "write to the window that `reserve` returns on a `Producer`; waited pages are read-only"
)]
pub trait Writable {
    /// One page, or a slice of them.
    type Pages: ?Sized;
}

/// What NoC `N` can read from.
#[diagnostic::on_unimplemented(
    message = "[TT0109] the NoC cannot read from `{Self}`",
    label = "a read has one source",
    note = "read `tensor.page(i)`, `pages.on(noc.locate(core))`, or `&pages` of this core"
)]
pub trait Source<const N: u8> {
    /// One page, or a slice of them.
    type Pages: ?Sized;
}

/// What NoC `N` can write to.
#[diagnostic::on_unimplemented(
    message = "[TT0109] the NoC cannot write to `{Self}`",
    label = "a write has one destination",
    note = "write to `tensor.page(i)`, `pages.on(noc.locate(core))`, or `&mut pages` of this core",
    note = "to reach a rectangle of cores, call `noc.multicast`"
)]
pub trait Target<const N: u8> {
    /// One page, or a slice of them.
    type Pages: ?Sized;
}

impl<T: Readable + ?Sized, const N: u8> Source<N> for &T {
    type Pages = T::Pages;
}

impl<T: Writable + ?Sized, const N: u8> Target<N> for &mut T {
    type Pages = T::Pages;
}

/// The two ends of a transfer, or two uses of one name, hold the same kind of page.
#[diagnostic::on_unimplemented(
    message = "[TT0106] `{Self}` and `{Other}` are different kinds of page",
    label = "the NoC and circular buffers move bytes, and convert nothing",
    note = "give both one format; compute converts formats as it unpacks and packs",
    note = "`[F]` is a slice of pages, such as `&window[..]`, and `F` is one page, such as `&window[0]`"
)]
pub trait SamePages<Other: ?Sized> {}

#[diagnostic::do_not_recommend]
impl<T: ?Sized> SamePages<T> for T {}

/// No page. With only one `impl` to choose, rustc would infer one end from the other, and report a mismatch in its
/// own words.
pub enum NoPage {}

#[diagnostic::do_not_recommend]
impl<P: Page> SamePages<NoPage> for P {}

#[diagnostic::do_not_recommend]
impl<P> SamePages<NoPage> for [P] {}

/// The address of one core.
#[diagnostic::on_unimplemented(
    message = "[TT0109] `{Self}` is not the NoC address of one core",
    label = "expected a `NocCoord`",
    note = "turn a logical `Core` into its address with `noc.locate(core)`, which allows for harvesting",
    note = "a `NocRect` is for the `multicast` calls only; to read or increment, loop over its cores"
)]
pub trait Unicast {
    /// The NoC that the address is for.
    type Noc;
}

/// The address of a rectangle of cores.
#[diagnostic::on_unimplemented(
    message = "[TT0109] `{Self}` is not the NoC address of a rectangle",
    label = "expected a `NocRect`",
    note = "turn logical `Cores` into their address with `noc.cover(cores)`, which orders the corners for this NoC"
)]
pub trait Multicast {
    /// The NoC that the address is for.
    type Noc;
}

/// A coordinate that a user builds.
#[diagnostic::on_unimplemented(
    message = "[TT0109] `{Self}` is not a logical `{Expected}`",
    label = "expected `{Expected}`",
    note = "`noc.locate` takes one `Core::new(x, y)`, and `noc.cover` takes `Cores`, such as `Cores::row(y, 0..n)`",
    note = "what those two return is an address already: pass it on as it is"
)]
pub trait Logical<Expected> {}

#[diagnostic::do_not_recommend]
impl<T> Logical<T> for T {}

/// An address is used on the NoC that made it.
#[diagnostic::on_unimplemented(
    message = "[TT0109] this address was made by `{Self}`, and is used on NoC {N}",
    label = "the two NoCs run in opposite directions, so their addresses differ",
    note = "call `locate` or `cover` on the NoC that makes the transfer"
)]
pub trait OnNoc<const N: u8> {}

/// A tensor that a kernel may read.
#[diagnostic::on_unimplemented(
    message = "[TT0110] a kernel cannot read from `{Self}`",
    label = "an output holds nothing until the kernels have written it",
    note = "declare the tensor as `InOut` to read and write it"
)]
pub trait ReadAccess {}

/// A tensor that a kernel may write.
#[diagnostic::on_unimplemented(
    message = "[TT0110] a kernel cannot write to `{Self}`",
    label = "an input is read-only",
    note = "declare the tensor as `Output`, or as `InOut` to read and write it"
)]
pub trait WriteAccess {}

/// A tile that the unpacker can read.
#[diagnostic::on_unimplemented(
    message = "[TT0103] math cannot read `{Self}`",
    label = "an operand is one tile of a waited window or an input shard, such as `&window[0]`",
    note = "to use a tile that this kernel packed, `push` it and `wait` for it through a `Local` buffer",
    note = "rows need `tilize` first, and another slot is the operand of the `_slot` operations"
)]
pub trait Operand {}

/// A tile that the packer can write.
#[diagnostic::on_unimplemented(
    message = "[TT0103] the packer cannot write `{Self}`",
    label = "it writes one tile of a reserved window or an output shard, such as `&mut window[0]`",
    note = "call `reserve` on the output buffer and pack there; to get rows, `untilize` afterwards"
)]
pub trait PackTarget {}

/// DST before `commit`.
#[diagnostic::on_unimplemented(
    message = "[TT0108] DST has been committed, and belongs to the packer now",
    label = "this needs the guard that `acquire` returned",
    note = "the order is `acquire`, math, `commit`, pack, `release`; move this before the `commit`"
)]
pub trait BeforeCommit {}

/// DST after `commit`.
#[diagnostic::on_unimplemented(
    message = "[TT0108] DST still belongs to the math thread",
    label = "this needs the guard that `commit` returns",
    note = "the order is `acquire`, math, `commit`, pack, `release`; add `let dst = dst.commit();` before this"
)]
pub trait AfterCommit {}

/// Implemented for nothing: the bound of a consumer's method on a producer.
#[diagnostic::on_unimplemented(
    message = "[TT0103] this is the producer's end of the buffer",
    label = "only a consumer waits and pops",
    note = "a `Producer` calls `reserve` and then `push`; to read the buffer, take it as a `Consumer` or a `Local`"
)]
pub trait OnlyForConsumers {}

/// Implemented for nothing: the bound of a producer's method on a consumer.
#[diagnostic::on_unimplemented(
    message = "[TT0103] this is the consumer's end of the buffer",
    label = "only a producer reserves and pushes",
    note = "a `Consumer` calls `wait` and then `pop`; to fill the buffer, take it as a `Producer` or a `Local`"
)]
pub trait OnlyForProducers {}
