//! The examples and `tt-ops`, as real code.

use std::path::{Path, PathBuf};

use tt_kernel_parse::{Coverage, Package, programs_in};

use crate::{in_workspace, unseen};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files = paths.into_iter().flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn every_program_is_seen_whole_and_most_are_proved() {
    let examples = files_in(&in_workspace("examples")).into_iter().map(|file| (file.clone(), file));
    let operations =
        files_in(&in_workspace("tt-ops/src")).into_iter().map(|file| (in_workspace("tt-ops/src/lib.rs"), file));
    let mut flaws = Vec::new();
    let mut count = 0;
    let mut proved = 0;
    for (root, file) in examples.chain(operations) {
        let dependencies = vec![("tt_kernel".into(), in_workspace("tt-kernel/src/lib.rs"))];
        for program in programs_in(&Package { root: Some(root), dependencies, overlay: Vec::new() }, &file) {
            let (unit, draft) = program.check().unwrap();
            let found = unit.errors.iter().chain(&unit.warning).map(|error| error.text()).chain(unseen(&draft));
            flaws.extend(found.map(|flaw| format!("{}: {flaw}", program.name())));
            // A program without circular buffers has nothing to prove.
            let buffers = unit.checked.map(|checked| checked.buffers);
            count += usize::from(buffers != Some(Coverage::NothingToCheck));
            proved += usize::from(buffers == Some(Coverage::Proved));
        }
    }
    assert!(flaws.is_empty(), "{}", flaws.join("\n"));
    assert!(count >= 30, "only {count} programs with buffers were found");
    assert!(4 * proved >= 3 * count, "only {proved} of {count} programs are proved");
}
