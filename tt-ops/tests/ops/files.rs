//! `.npy` and safetensors files.

use std::fs;

use tt_ops::DataFormat::{self, *};
use tt_ops::{Board, Code, Context, SafeTensors, Tensor};

use crate::errors::assert_refused;
use crate::harness::{cases, read};

#[path = "../errors/missing_file.rs"]
mod missing_file;
#[path = "../errors/missing_file.right.rs"]
mod missing_file_twin;

/// A version 1 file, as NumPy writes it.
pub fn npy(element: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{:<117}\n", format!("{{'descr': {element}, 'fortran_order': {order}, 'shape': {shape}, }}"));
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

pub fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[test]
fn files_round_trip_in_every_format() {
    cases(2, |case| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tensor");
        for &format in DataFormat::ALL {
            let shape = case.shape(0..=3);
            let (x, values) = case.any(&shape, format);
            x.save_npy(&path).unwrap();
            assert_eq!(read(&Tensor::load_npy(&case.context, &path, format).unwrap()), values);
            SafeTensors::save(&path, [("x", &x)]).unwrap();
            let file = SafeTensors::open(&path).unwrap();
            assert_eq!(file.names(), ["x"]);
            assert_eq!(file.shape("x").unwrap(), shape);
            for format in [format, file.format("x").unwrap()] {
                assert_eq!(read(&file.load(&case.context, "x", format).unwrap()), values);
            }
        }
    });
}

#[test]
fn npy_files_load_in_either_order_and_byte_order() {
    let (context, folder) = (Context::open(Board::N150).unwrap(), tempfile::tempdir().unwrap());
    let (path, stored) = (folder.path().join("x.npy"), [1u8, 2, 3, 4, 5, 6]);
    let files = [
        ("'<f4'", F32, stored.map(|n| f32::from(n).to_le_bytes()).concat()),
        ("'>f4'", F32, stored.map(|n| f32::from(n).to_be_bytes()).concat()),
        ("'>f8'", Bf16, stored.map(|n| f64::from(n).to_be_bytes()).concat()),
        ("'>f2'", Bf16, stored.map(|n| half::f16::from(n).to_be_bytes()).concat()),
        ("'<i8'", U32, stored.map(|n| i64::from(n).to_le_bytes()).concat()),
        ("'>u2'", I32, stored.map(|n| u16::from(n).to_be_bytes()).concat()),
        ("'|u1'", U16, stored.to_vec()),
    ];
    for (element, format, data) in files {
        for (fortran, expected) in [(false, [[1., 2., 3.], [4., 5., 6.]]), (true, [[1., 3., 5.], [2., 4., 6.]])] {
            fs::write(&path, npy(element, fortran, "(2, 3)", &data)).unwrap();
            let loaded = Tensor::load_npy(&context, &path, format).unwrap();
            assert_eq!(read(&loaded), ndarray::arr2(&expected).into_dyn(), "{element}");
        }
    }
}

#[test]
fn bad_files_name_the_cause() {
    let (context, folder) = (Context::open(Board::N150).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("bad");
    assert_refused(Tensor::load_npy(&context, &path, F32), Code::File, "cannot read");
    let load = |bytes: &[u8]| fs::write(&path, bytes).map(|()| Tensor::load_npy(&context, &path, F32)).unwrap();
    assert_refused(load(&npy("'<f4'", false, "(2, 3)", &[0; 23])), Code::File, "needs 24 bytes of data, and it has 23");
    assert_refused(load(&npy("'<c8'", false, "(1,)", &[0; 8])), Code::File, "its elements are '<c8'");
    assert_refused(
        load(&npy("[('a', '<f4')]", false, "(1,)", &[0; 4])),
        Code::File,
        "does not describe an array of numbers",
    );
    assert_refused(load(&npy("'<f4'", false, "(4294967296, 4294967296, 4)", &[])), Code::File, "cannot read");
    assert_eq!(load(&npy("'<f4'", false, "(0, 3)", &[])).unwrap().shape(), [0, 3]);
    assert_refused(load(&npy("'<i4'", false, "(1,)", &[0; 4])), Code::FormatMismatch, "are integers");
    let whole = npy("'<f4'", false, "(2,)", &[0; 8]);
    (0..whole.len()).for_each(|len| assert_refused(load(&whole[..len]), Code::File, "cut short"));

    let x = Tensor::zeros(&context, [4], F32).unwrap();
    assert_refused(x.save_npy(folder.path()), Code::File, "cannot write");
    assert_refused(SafeTensors::save(&path, [("x", &x), ("x", &x)]), Code::File, "`x` is taken");
    SafeTensors::save(&path, [("x", &x)]).unwrap();
    assert_refused(SafeTensors::open(&path).unwrap().load(&context, "y", F32), Code::File, "no tensor `y`");
    let whole = fs::read(&path).unwrap();
    for len in 0..whole.len() {
        fs::write(&path, &whole[..len]).unwrap();
        assert_refused(SafeTensors::open(&path), Code::File, "cut short");
    }
    let header = br#"{"x":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]}}"#;
    fs::write(&path, [&(header.len() as u64).to_le_bytes()[..], header, &[0]].concat()).unwrap();
    assert_refused(SafeTensors::open(&path).unwrap().load(&context, "x", F32), Code::File, "F8_E4M3");
}

#[test]
fn headers_cannot_exhaust_the_host() {
    let (context, folder) = (Context::open(Board::N150).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("bad");
    let nested = |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    let files = [
        (npy(&nested("[", "]", 40), false, "(1,)", &[0; 4]), "does not describe"),
        (npy(&nested("{", "}", 40), false, "(1,)", &[0; 4]), "does not describe"),
        (npy("'<f4'", false, &nested("(", ")", 30_000), &[0; 4]), "does not describe"),
        (npy("'<f4'", false, &nested("(", ")", 4000), &[0; 4]), "does not describe"),
        (npy("'<f4'", false, "(0x100000000, 0x100000000, 4)", &[]), "not a decimal count"),
        (npy("'<f4'", false, "(4_294_967_296, 4_294_967_296, 4)", &[]), "not a decimal count"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "needs 4294967295 bytes, and it has 0"),
    ];
    for (bytes, cause) in files {
        fs::write(&path, bytes).unwrap();
        assert_refused(Tensor::load_npy(&context, &path, F32), Code::File, cause);
    }
    // Each tensor is valid, and together they end just short of 2^64.
    let size = u64::MAX / 8;
    let entry =
        |at| format!(r#""{at}":{{"dtype":"U8","shape":[{size}],"data_offsets":[{},{}]}}"#, at * size, (at + 1) * size);
    let header = format!("{{{}}}", (0..8).map(entry).collect::<Vec<_>>().join(","));
    fs::write(&path, [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()).unwrap();
    assert_refused(SafeTensors::open(&path), Code::File, "bytes of data, and it has 0");
}

/// Whether this is the process that runs `test` under a `ulimit`. If not, it starts that one and waits for it.
#[cfg(target_os = "linux")]
fn is_limited(test: &str, limit: &str) -> bool {
    if std::env::var_os("TT_OPS_LIMITED").is_some() {
        return true;
    }
    let mut child = std::process::Command::new("sh");
    child.args(["-c", &format!("trap '' XFSZ; ulimit {limit}; exec \"$@\""), "sh"]);
    child.arg(std::env::current_exe().unwrap()).args(["--exact", test]).env("TT_OPS_LIMITED", "1");
    let output = child.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    false
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_save_leaves_the_old_file() {
    if !is_limited("files::a_failed_save_leaves_the_old_file", "-f 8") {
        return;
    }
    let (context, folder) = (Context::open(Board::N150).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("x");
    let [small, large] = [[2, 2], [256, 256]].map(|shape| Tensor::zeros(&context, shape, F32).unwrap());
    let saves: [&dyn Fn(&Tensor) -> _; 2] = [&|x| x.save_npy(&path), &|x| SafeTensors::save(&path, [("x", x)])];
    for save in saves {
        save(&small).unwrap();
        let old = fs::read(&path).unwrap();
        assert_refused(save(&large), Code::File, "cannot write");
        assert_eq!((fs::read(&path).unwrap(), fs::read_dir(folder.path()).unwrap().count()), (old, 1));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_host_is_an_error() {
    if !is_limited("files::a_full_host_is_an_error", "-v 700000") {
        return;
    }
    let (context, file) = (Context::open(Board::N150).unwrap(), tempfile::NamedTempFile::new().unwrap());
    // The file fits, and its elements as 64-bit integers do not.
    fs::write(&file, npy("'|u1'", false, "(100000000,)", &[])).unwrap();
    file.as_file().set_len(100_000_128).unwrap();
    assert_refused(Tensor::load_npy(&context, &file, U16), Code::OutOfMemory, "host");
    // A checkpoint may be larger than the host's memory, and only a tensor that is fails.
    let header = r#"{"small":{"dtype":"U8","shape":[2],"data_offsets":[0,2]},
        "large":{"dtype":"BF16","shape":[16384,32768],"data_offsets":[2,1073741826]}}"#;
    let start = safetensors(header, &[7, 9]);
    fs::write(&file, &start).unwrap();
    file.as_file().set_len(start.len() as u64 + (1 << 30)).unwrap();
    let checkpoint = SafeTensors::open(&file).unwrap();
    assert_eq!(checkpoint.load(&context, "small", U16).unwrap().to_vec::<u16>().unwrap(), [7, 9]);
    assert_refused(checkpoint.load(&context, "large", Bf16), Code::OutOfMemory, "host");
    assert_refused(Tensor::from_slice(&context, &vec![0u16; 100_000_000], [10_000; 2], U16), Code::OutOfMemory, "host");
    let zeros = Tensor::zeros(&context, [9_000; 2], U16).unwrap();
    assert_refused(zeros.to_vec::<i64>().map(drop), Code::OutOfMemory, "host");
}

#[test]
fn the_case_of_the_errors_page_fails_as_shown() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.safetensors");
    assert!(missing_file_twin::names(&path).unwrap().is_empty());
    let message = missing_file::names(&path).unwrap_err().to_string();
    // The cause is in the words of the operating system.
    if cfg!(unix) {
        assert_eq!(message, include_str!("../errors/missing_file.stderr").trim_end());
    }
}
