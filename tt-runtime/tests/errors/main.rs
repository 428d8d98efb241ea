//! The cases of `docs/errors.md` that fail at launch. `ui-tests` describes the three files of a case.

use tt_runtime::{Board, Device};

macro_rules! cases {
    ($($name:ident $twin:ident $right:literal,)*) => {$(
        mod $name;
        #[path = $right]
        mod $twin;

        #[test]
        fn $name() {
            let device = Device::open(Board::N150).unwrap();
            $twin::launch(&device).unwrap();
            compare(stringify!($name), &$name::launch(&device).unwrap_err().to_string());
        }
    )*};
}

cases! {
    requirement requirement_twin "requirement.right.rs",
}

fn compare(name: &str, message: &str) {
    let path = format!("{}/tests/errors/{name}.stderr", env!("CARGO_MANIFEST_DIR"));
    let message = message.replace('\\', "/") + "\n";
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &message).unwrap();
    }
    assert_eq!(message, std::fs::read_to_string(path).unwrap(), "set UPDATE_SNAPSHOTS to accept a change");
}
