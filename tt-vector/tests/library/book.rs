//! The book's tables, and TT-NN's figures for them.

use tt_kernel_ir::Arch;
use tt_vector::Target;

/// A cell of one of the files in `ttnn`, in brackets. It is a dash if the file has none.
fn bracketed(file: &str, name: &str, is_wide: bool) -> String {
    let row = file.lines().map(|line| line.split(',').collect::<Vec<_>>()).find(|cells| cells[0] == name);
    format!(" ({})", row.map_or("-", |cells| cells[1 + usize::from(is_wide)]))
}

pub fn ttnn_error(name: &str, is_wide: bool) -> String {
    bracketed(include_str!("ttnn/errors.csv"), name, is_wide)
}

pub fn ttnn_instructions(name: &str, target: Target) -> String {
    let file = match target.arch {
        Arch::Wormhole => include_str!("ttnn/wormhole.csv"),
        Arch::Blackhole => include_str!("ttnn/blackhole.csv"),
    };
    bracketed(file, name, target.is_wide)
}

/// Compares `rows` with the table that follows the comment `marker` in the book.
pub fn check_book(marker: &str, rows: &str) {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/vector-library.md");
    static BOOK: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = BOOK.lock();
    let page = std::fs::read_to_string(path).unwrap();
    let table = page.find(&format!("<!-- {marker}")).unwrap();
    let start = table + page[table..].find("---|\n").unwrap() + "---|\n".len();
    let length: usize =
        page[start..].split_inclusive('\n').take_while(|line| line.starts_with('|')).map(str::len).sum();
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, [&page[..start], rows, &page[start + length..]].concat()).unwrap();
    } else {
        assert_eq!(&page[start..][..length], rows, "run this with UPDATE_SNAPSHOTS=1");
    }
}
