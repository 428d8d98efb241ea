//! A crate of a few files that exist only as an overlay, and a program in it whose reader is under test.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Param, ParamKind};
use tt_kernel_ir::program::Draft;
use tt_kernel_parse::{Package, Unit, programs_in};

use crate::{in_workspace, unseen};

#[derive(Clone, Copy, Default)]
pub struct Fixture<'a> {
    /// Other files, by their paths. `dep/lib.rs` is the root of the crate `dep`.
    pub files: &'a [(&'a str, &'a str)],
    /// The items of the crate's root.
    pub root: &'a str,
    /// The items of the program's module, which imports the prelude.
    pub module: &'a str,
    /// The generic parameters of the reader.
    pub generics: &'a str,
    /// More parameters of the reader.
    pub params: &'a str,
    /// The body of the reader, which has the buffer `a`.
    pub body: &'a str,
}

/// A program that imports all of `root`.
pub fn with(root: &str) -> Fixture<'_> {
    Fixture { root, module: "use super::*;", ..Fixture::default() }
}

impl Fixture<'_> {
    /// Checks the program with a writer that takes `taken` pages.
    pub fn check(&self, taken: u32) -> (Unit, Draft) {
        let Self { files, root, module, generics, params, body } = self;
        let text = format!(
            "use tt_kernel::prelude::*;
            {root}
            #[tt_kernel::program(buffers(a = 1))]
            mod under_test {{
                use tt_kernel::prelude::*;
                {module}
                #[reader]
                fn read<{generics}>(noc: Noc0, mut a: Producer<Bf16>, {params}) {{ {body} }}
                #[writer]
                fn write(mut a: Consumer<Bf16>) {{ for _ in 0..{taken} {{ a.wait(1).pop(); }} }}
            }}"
        );
        let others = files.iter().map(|(path, text)| (path.into(), (*text).to_owned()));
        let package = Package {
            root: Some("app/main.rs".into()),
            dependencies: vec![
                ("tt_kernel".into(), in_workspace("tt-kernel/src/lib.rs")),
                ("dep".into(), "dep/lib.rs".into()),
            ],
            overlay: others.chain([("app/main.rs".into(), text)]).collect(),
        };
        programs_in(&package, "app/main.rs".as_ref()).pop().expect("the root has the program").check().unwrap()
    }

    pub fn errors(&self, taken: u32) -> Vec<String> {
        self.check(taken).0.errors.iter().map(|error| error.text()).collect()
    }

    /// Asserts that the macro sees the reader push exactly `pushed` pages.
    #[track_caller]
    pub fn pushes(&self, pushed: u32) {
        let (unit, draft) = self.check(pushed);
        assert_eq!(unit.errors.iter().map(|error| error.text()).collect::<Vec<_>>(), [""; 0], "{}", self.body);
        assert_eq!(unseen(&draft), [""; 0], "{}", self.body);
        let codes: Vec<_> = self.check(pushed + 1).0.errors.iter().map(|error| error.diagnostic.code).collect();
        assert_eq!(codes, [Code::Starved], "{}", self.body);
    }

    /// Asserts that the macro knows the value of `count`.
    #[track_caller]
    pub fn counts(&self, count: &str, value: u32) {
        Fixture { body: &format!("{} for _ in 0..{count} {{ a.reserve(1).push(); }}", self.body), ..*self }
            .pushes(value);
    }

    /// Asserts that the macro takes `count` for no value in particular.
    #[track_caller]
    pub fn cannot_count(&self, count: &str) {
        let body = &format!("{} for _ in 0..1u32 * {count} {{ a.reserve(1).push(); }}", self.body);
        let (unit, draft) = Fixture { body, ..*self }.check(3);
        assert_eq!(unit.errors.iter().map(|error| error.text()).collect::<Vec<_>>(), [""; 0], "{}", self.root);
        assert!(!symbols_of(&draft).is_empty() || !unseen(&draft).is_empty(), "{}", self.root);
    }

    pub fn symbols(&self) -> Vec<String> {
        symbols_of(&self.check(0).1)
    }
}

/// The symbols of the reader.
fn symbols_of(draft: &Draft) -> Vec<String> {
    let symbol = |param: &Param| match param.kind {
        ParamKind::Symbol(ty) => Some(format!("{}: {ty}", param.name)),
        _ => None,
    };
    draft.kernels[0].function.params.iter().filter_map(symbol).collect()
}
