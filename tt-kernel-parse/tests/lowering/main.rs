//! Each `NAME.in` in this folder is a small program, and `NAME.txt` is its IR. `UPDATE_SNAPSHOTS=1` accepts a change.

use std::fs;
use std::path::Path;

#[test]
fn programs_lower_to_their_snapshots() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lowering");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "in")).collect();
    assert!(!programs.is_empty());
    for path in programs {
        let name = path.file_name().unwrap().to_str().unwrap();
        let compiled = tt_kernel_parse::compile(name, &fs::read_to_string(&path).unwrap()).unwrap();
        assert!(compiled.errors.is_empty(), "{}", compiled.errors[0].diagnostic);
        let text = compiled.program.unwrap().to_string();
        let snapshot = path.with_extension("txt");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&snapshot, &text).unwrap();
        }
        assert_eq!(text, fs::read_to_string(snapshot).unwrap(), "set UPDATE_SNAPSHOTS to accept a change of {name}");
    }
}
