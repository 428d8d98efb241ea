//! Runs seeded cases, each on a thread of its own, and watches its time and memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, Once};
use std::thread;
use std::time::{Duration, Instant};

/// What rustc gives the thread that runs macros, and most systems a main thread.
const STACK_BYTES: usize = 8 << 20;
/// Far more than any case needs on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);
const MOST_KIB: u64 = 2 << 20;

thread_local! {
    static PANIC: RefCell<(String, String)> = RefCell::default();
}

/// One case: its seed, and what it has tried so far.
pub struct Case {
    pub seed: u64,
    input: Mutex<String>,
}

impl Case {
    pub fn random(&self) -> fastrand::Rng {
        fastrand::Rng::with_seed(self.seed)
    }

    /// Adds to the input that a failure prints.
    pub fn log(&self, input: impl AsRef<str>) {
        let mut log = self.input.lock().unwrap();
        log.extend(input.as_ref().chars().take(6000).chain(['\n']));
    }

    fn failure(&self, what: &str) -> String {
        format!("FUZZ_SEED={} FUZZ_CASES=1: {what}\n{}", self.seed, self.input.lock().unwrap())
    }
}

fn variable(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap())
}

/// The memory of this process, where the system tells.
fn resident_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?.parse().ok()
}

/// Runs `cases` cases, and fails with the shortest input for each place that panicked.
///
/// `test` says whether its input got past the first refusal. At least a tenth must, or the cases prove nothing.
pub fn fuzz(name: &str, cases: u64, test: impl Fn(&Case) -> bool + Sync) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match thread::current().name() {
            Some(name) if name.contains("FUZZ_SEED") => {
                PANIC.set((format!("{:?}", panic.location()), panic.to_string()));
            }
            _ => usual(panic),
        }));
    });
    let (first, cases) = (variable("FUZZ_SEED").unwrap_or(0), variable("FUZZ_CASES").unwrap_or(cases));
    let (mut failures, mut accepted) = (BTreeMap::<_, String>::new(), 0);
    let mut slowest = (Duration::ZERO, first);
    for seed in first..first + cases {
        let (case, start) = (Case { seed, input: Mutex::default() }, Instant::now());
        match watch(name, &case, &test) {
            Ok(passed) => accepted += u64::from(passed),
            Err((place, message)) => {
                let failure = case.failure(&message);
                if failures.get(&place).is_none_or(|known| failure.len() < known.len()) {
                    failures.insert(place, failure);
                }
            }
        }
        slowest = slowest.max((start.elapsed(), seed));
    }
    println!("{name}: {accepted} of {cases} cases accepted; seed {} took longest, {:.1?}", slowest.1, slowest.0);
    assert!(failures.is_empty(), "{}", failures.into_values().collect::<Vec<_>>().join("\n"));
    assert!(cases < 50 || accepted >= cases / 10, "only {accepted} of {cases} cases were accepted");
}

/// The result of a case, or the place and the message of its panic.
fn watch(name: &str, case: &Case, test: &(impl Fn(&Case) -> bool + Sync)) -> Result<bool, (String, String)> {
    let ((done, result), start) = (mpsc::channel(), Instant::now());
    thread::scope(|scope| {
        // A stack overflow prints nothing but the name of its thread.
        let builder = thread::Builder::new().name(format!("{name}, FUZZ_SEED={}", case.seed)).stack_size(STACK_BYTES);
        let run = move || done.send(catch_unwind(AssertUnwindSafe(|| test(case))).map_err(|_| PANIC.take()));
        builder.spawn_scoped(scope, run).unwrap();
        loop {
            let what = match result.recv_timeout(Duration::from_millis(50)) {
                Err(RecvTimeoutError::Timeout) if start.elapsed() > PATIENCE => "does not end",
                Err(RecvTimeoutError::Timeout) if resident_kib() > Some(MOST_KIB) => "is running, and memory runs out",
                Err(RecvTimeoutError::Timeout) => continue,
                result => return result.unwrap(),
            };
            // The thread cannot be stopped, and what `eprintln!` captures would be lost.
            _ = std::io::stderr().write_all(case.failure(&format!("{name} {what}")).as_bytes());
            std::process::exit(1);
        }
    })
}
