//! Copies the lessons for `src/mutants/lessons.rs`, which includes them to catch their launches.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../examples");
    let copies = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it for a build script"));
    for entry in fs::read_dir("../examples")? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(entry.path())?;
            // Its `main` and its tests stay behind, and `include!` takes no inner comments.
            let lesson = text.split_once("\nfn main(").map_or(&*text, |(lesson, _)| lesson);
            let lesson = lesson.replace("//!", "//").replace("tt_examples::", "super::stand_ins::");
            fs::write(copies.join(entry.file_name()), lesson)?;
        }
    }
    Ok(())
}
