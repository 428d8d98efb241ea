use tt_runtime::__private::ComputeSync;
use tt_runtime::{Board, Code, Device};

use super::{Race, SEEDS_PER_WIRING, Tally, generate};

/// One seed from each wiring.
fn seeds() -> impl Iterator<Item = u64> {
    (0..).step_by(SEEDS_PER_WIRING as usize)
}

fn contents(device: &Device, race: &Race) -> Vec<Vec<u8>> {
    race.tensors.iter().map(|(_, tensor)| device.download_bytes(tensor).unwrap()).collect()
}

#[test]
fn safe_programs_give_the_same_bytes_under_any_schedule() {
    let device = Device::open(Board::P150).unwrap();
    let mut seeds = seeds();
    for _ in 0..15 {
        let (seed, race) = Tally::default().next_safe(&device, &mut seeds).unwrap();
        device.run(race.launch()).unwrap();
        let expected = contents(&device, &race);
        for schedule in 0..2 {
            let again = generate(&device, seed).unwrap().unwrap();
            device.run(again.launch().shuffle(schedule)).unwrap();
            assert!(contents(&device, &again) == expected, "schedule {schedule} changes seed {seed}:\n{}", race.text);
        }
    }
}

#[test]
fn the_export_waits_as_the_verdict_needs() {
    let device = Device::open(Board::N150).unwrap();
    let mut seeds = seeds();
    let mut tally = Tally::default();
    for _ in 0..40 {
        let (seed, race) = tally.next_safe(&device, &mut seeds).unwrap();
        let export = race.export(&device).unwrap();
        let source = export.text("kernels/relay.cpp").unwrap();
        assert_eq!(source.contains("ttk::await_unpacker"), race.sync != ComputeSync::Free, "{seed}:\n{source}");
        assert_eq!(source.contains("ttk::await_packer"), race.sync == ComputeSync::Both, "{seed}:\n{source}");
    }
    for sync in [ComputeSync::Free, ComputeSync::Forward, ComputeSync::Both] {
        assert!(tally.safe.get(&sync) >= Some(&4), "{tally}");
    }
    assert!(tally.refused.get(&Code::DataRace) >= Some(&4), "{tally}");
    assert_eq!(tally.refused.len(), 1, "a program may race, and has no other mistake:\n{tally}");
}
