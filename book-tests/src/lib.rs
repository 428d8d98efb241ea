//! The snippets of the README and the book, as doctests.

/// Compiles and runs the Rust in the book.
#[cfg(doctest)]
mod book {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/guide/builder.md")]
    struct Builder;

    #[doc = include_str!("../../docs/guide/compiler.md")]
    struct Compiler;

    #[doc = include_str!("../../docs/guide/concepts.md")]
    struct Concepts;

    #[doc = include_str!("../../docs/guide/debugging.md")]
    struct Debugging;

    #[doc = include_str!("../../docs/guide/operations.md")]
    struct Operations;

    #[doc = include_str!("../../docs/guide/profiling.md")]
    struct Profiling;

    #[doc = include_str!("../../docs/reference/decoders.md")]
    struct Decoders;

    #[doc = include_str!("../../docs/guide/own-types.md")]
    struct OwnTypes;

    #[doc = include_str!("../../docs/guide/several-chips.md")]
    struct SeveralChips;

    #[doc = include_str!("../../docs/guide/sharing.md")]
    struct Sharing;

    #[doc = include_str!("../../docs/guide/shipping.md")]
    struct Shipping;

    #[doc = include_str!("../../docs/guide/tile-programs.md")]
    struct TilePrograms;

    #[doc = include_str!("../../docs/guide/tutorial.md")]
    struct Tutorial;

    #[doc = include_str!("../../docs/guide/vector.md")]
    struct Vector;

    #[doc = include_str!("../../docs/reference/boards.md")]
    struct Boards;

    #[doc = include_str!("../../docs/reference/buffers.md")]
    struct Buffers;

    #[doc = include_str!("../../docs/reference/short-tiles.md")]
    struct ShortTiles;

    #[doc = include_str!("../../docs/reference/checks.md")]
    struct Checks;

    #[doc = include_str!("../../docs/reference/several-cores.md")]
    struct SeveralCores;

    #[doc = include_str!("../../docs/reference/stated-tensors.md")]
    struct StatedTensors;

    #[doc = include_str!("../../docs/reference/compute.md")]
    struct Compute;

    #[doc = include_str!("../../docs/reference/language.md")]
    struct Language;

    #[doc = include_str!("../../docs/reference/metalium.md")]
    struct Metalium;

    #[doc = include_str!("../../docs/reference/packages.md")]
    struct Packages;

    #[doc = include_str!("../../docs/reference/tensors.md")]
    struct Tensors;

    #[doc = include_str!("../../docs/reference/transfers.md")]
    struct Transfers;
}
