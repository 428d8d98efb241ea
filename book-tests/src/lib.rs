//! The snippets of the README and the book, as doctests.

/// Compiles and runs the Rust in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/guide/tutorial.md")]
    struct Tutorial;

    #[doc = include_str!("../../docs/reference/language.md")]
    struct Language;

    #[doc = include_str!("../../docs/reference/fabric.md")]
    struct Fabric;

    #[doc = include_str!("../../docs/reference/checks.md")]
    struct Checks;

    #[doc = include_str!("../../docs/reference/boards.md")]
    struct Hardware;

    #[doc = include_str!("../../docs/reference/export.md")]
    struct Export;

    #[doc = include_str!("../../docs/reference/operations.md")]
    struct Operations;
}
