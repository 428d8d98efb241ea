//! What a device remembers of its launches, within a limit on memory. The entry that was used longest ago goes first.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Weak};

use super::key::{Key, Purpose};
use super::link::{Tape, link};
use super::op::PageName;
use super::play::play;
use super::recording::Recording;
use crate::engine::{self, Outcome, Start};
use crate::error::Result;
use crate::launch::Placed;
use crate::math;
use crate::memory::{Gaps, PageList, host};

const DEFAULT_LIMIT: usize = 128 << 20;
/// About what an entry takes beside its key, its report and its recording.
const ENTRY_BYTES: usize = 1024;
/// A launch whose replays fail this often in a row is steered by its data, and is no longer recorded.
const MAX_MISSES: u32 = 2;

struct RecordedRun {
    /// Without its tensors.
    outcome: Outcome,
    /// Those of each tensor that it may write.
    gaps: Vec<Option<Gaps>>,
    /// Most launches never come again, so the first repeat does the linking.
    tape: LazyLock<Option<Tape>, Box<dyn FnOnce() -> Option<Tape> + Send>>,
    /// The replays that have failed since the last that did not.
    misses: AtomicU32,
}

#[derive(Clone)]
enum Kept {
    Verdict(Arc<Outcome>),
    Run(Arc<RecordedRun>),
    /// Recording it again would be of no use.
    Unrepeatable,
}

struct Entry {
    kept: Kept,
    bytes: usize,
    last_use: u64,
    _named_by_key: Vec<Weak<dyn Any + Send + Sync>>,
}

pub(crate) struct LaunchCache {
    entries: HashMap<Arc<[u8]>, Entry>,
    keys_by_last_use: BTreeMap<u64, Arc<[u8]>>,
    uses: u64,
    bytes: usize,
    limit: usize,
}

impl Default for LaunchCache {
    fn default() -> Self {
        Self::new(DEFAULT_LIMIT)
    }
}

impl LaunchCache {
    pub fn new(limit: usize) -> Self {
        Self { entries: HashMap::new(), keys_by_last_use: BTreeMap::new(), uses: 0, bytes: 0, limit }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    fn get(&mut self, key: &Key) -> Option<Kept> {
        let entry = self.entries.get_mut(&key.bytes[..])?;
        let key = self.keys_by_last_use.remove(&entry.last_use).expect("each entry is listed by its last use");
        self.uses += 1;
        entry.last_use = self.uses;
        self.keys_by_last_use.insert(self.uses, key);
        Some(entry.kept.clone())
    }

    /// `bytes` is the memory that `kept` takes.
    fn insert(&mut self, Key { bytes: key, named }: Key, kept: Kept, bytes: usize) {
        self.remove(&key);
        let bytes = bytes + key.len() + ENTRY_BYTES;
        if bytes > self.limit {
            return;
        }
        while self.bytes + bytes > self.limit {
            let (_, oldest) = self.keys_by_last_use.pop_first().expect("only entries take bytes");
            self.remove(&oldest);
        }
        let key = Arc::<[u8]>::from(key);
        self.uses += 1;
        self.bytes += bytes;
        self.keys_by_last_use.insert(self.uses, Arc::clone(&key));
        self.entries.insert(key, Entry { kept, bytes, last_use: self.uses, _named_by_key: named });
    }

    fn remove(&mut self, key: &[u8]) {
        if let Some(entry) = self.entries.remove(key) {
            self.keys_by_last_use.remove(&entry.last_use);
            self.bytes -= entry.bytes;
        }
    }
}

/// The key of a launch, and what its device has under that. A launch that is not to be kept has no key.
fn look_up(placed: &Placed<'_>, contents: &[PageList], purpose: Purpose) -> Option<(Key, Option<Kept>)> {
    // A trace is large, and is asked for once.
    if placed.settings.trace || placed.device.launch_cache().limit == 0 {
        return None;
    }
    let key = Key::new(placed, contents, purpose);
    let kept = placed.device.launch_cache().get(&key);
    Some((key, kept))
}

/// [`engine::verify`], unless the device remembers the answer.
pub(crate) fn verify(placed: &Placed<'_>, contents: &[PageList]) -> Result<Outcome> {
    let Some((key, kept)) = look_up(placed, contents, Purpose::Verify) else { return engine::verify(placed, contents) };
    if let Some(Kept::Verdict(outcome)) = kept {
        return Ok(outcome.repeated(Vec::new()));
    }
    let outcome = engine::verify(placed, contents)?;
    let kept = Kept::Verdict(Arc::new(outcome.repeated(Vec::new())));
    placed.device.launch_cache().insert(key, kept, outcome.report.bytes());
    Ok(outcome)
}

/// [`engine::run`] with data, unless the device has a tape that these data can follow.
pub(crate) fn run(placed: &Placed<'_>, start: Start<'_>) -> Result<Outcome> {
    let found = look_up(placed, start.tensors, Purpose::Run(start.padding));
    let Some((key, kept)) = found.filter(|_| placed.tensors.len() <= PageName::MAX_TENSORS) else {
        return engine::run(placed, start);
    };
    let mut misses = 0;
    match kept {
        None => {}
        Some(Kept::Verdict(_)) => unreachable!("the purpose is part of the key"),
        Some(Kept::Unrepeatable) => return engine::run(placed, start),
        Some(Kept::Run(recorded)) => {
            if let Some(outcome) = recorded.replay(placed, start)? {
                return Ok(outcome);
            }
            misses = if recorded.tape.is_some() { recorded.misses.load(Ordering::Relaxed) + 1 } else { MAX_MISSES };
        }
    }

    // One launch may take half of the cache.
    let recording_limit = (misses < MAX_MISSES).then(|| placed.device.launch_cache().limit / 2);
    let mut outcome = engine::run(placed, Start { recording_limit, ..start })?;
    let recording = std::mem::take(&mut outcome.recording);
    let (kept, bytes) = if recording.is_complete() {
        let bytes = recording.bytes() + outcome.report.bytes();
        let recorded = RecordedRun::new(placed, &outcome, recording, misses);
        let gap_bytes: usize = recorded.gaps.iter().flatten().map(Gaps::bytes).sum();
        (Kept::Run(Arc::new(recorded)), bytes + gap_bytes)
    } else {
        (Kept::Unrepeatable, 0)
    };
    placed.device.launch_cache().insert(key, kept, bytes);
    Ok(outcome)
}

impl RecordedRun {
    fn new(placed: &Placed<'_>, outcome: &Outcome, mut recording: Recording, misses: u32) -> Self {
        let threads = math::threads(placed.settings.threads);
        recording.ops.shrink_to_fit();
        Self {
            outcome: outcome.repeated(Vec::new()),
            gaps: outcome.tensors.iter().map(|pages| pages.as_ref().map(PageList::all_gaps)).collect(),
            tape: LazyLock::new(Box::new(move || link(recording, threads))),
            misses: AtomicU32::new(misses),
        }
    }

    /// There is no outcome if it has no tape, or if these data do not follow that.
    fn replay(&self, placed: &Placed<'_>, start: Start<'_>) -> Result<Option<Outcome>> {
        let Some(tape) = &*self.tape else { return Ok(None) };
        host::check_room_for_launch(tape.shared_pages, tape.shared_bytes)?;
        let Some(mut tensors) = play(tape, placed, start.tensors, start.padding) else { return Ok(None) };
        self.misses.store(0, Ordering::Relaxed);
        for (pages, gaps) in tensors.iter_mut().flatten().zip(self.gaps.iter().flatten()) {
            pages.set_all_gaps(gaps.clone());
        }
        Ok(Some(self.outcome.repeated(tensors)))
    }
}
