//! The verdict on a launch, from levels 4 and 5 together.

use tt_runtime::{Board, Code, Device, Error, Launch, Verdict};

const SHUFFLES: u64 = 12;

pub fn n150() -> Device {
    Device::open(Board::N150).unwrap()
}

/// What a run finds. Shuffled schedules must find the same, and so must `verify` unless it is undecided.
#[track_caller]
pub fn judge<'a>(device: &Device, launch: impl AsRef<Launch<'a>>) -> Result<(), Error> {
    let launch = launch.as_ref();
    let verified = match device.verify(launch) {
        Verdict::Safe(_) => Some(Ok(())),
        Verdict::Faulty(error) => Some(Err(error)),
        Verdict::Undecided(_) => None,
    };
    let shuffled: Vec<_> = (0..SHUFFLES).map(|seed| device.run(launch.clone().shuffle(seed)).map(drop)).collect();
    let timed = device.run(launch).map(drop);
    for other in shuffled.iter().chain(&verified) {
        let [code, timed_code] = [other, &timed].map(|result| result.as_ref().map_err(Error::code));
        assert_eq!(code, timed_code, "{other:?}\nbut the timed run gives {timed:?}");
    }
    timed
}

/// The error of a launch that must fail with `code`.
#[track_caller]
pub fn refused<'a>(device: &Device, launch: impl AsRef<Launch<'a>>, code: Code) -> Error {
    let error = judge(device, launch).expect_err("the launch passes");
    assert_eq!(error.code(), code, "{error}");
    error
}

/// Small whole numbers, which every format holds exactly, and in which no two neighbouring tiles are alike.
pub fn numbers(count: usize) -> Vec<f32> {
    (0..count).map(|index| (index % 61) as f32).collect()
}
