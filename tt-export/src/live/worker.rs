//! The requests that a worker takes, and the errors that it can give.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tt_runtime::{Code, Diagnostic, Result};

use super::backend::Uploads;
use super::process::{Message, Process, Silence};

/// How long a worker may take to start, and to compile and run a short launch.
pub(super) const USUAL_LIMIT: Duration = Duration::from_secs(300);
/// What a launch may take on top of that, for each cycle that it is predicted to take on the simulator and on a card.
const LIMIT_PER_SIMULATED_CYCLE: Duration = Duration::from_millis(2);
const LIMIT_PER_CYCLE: Duration = Duration::from_nanos(20);
/// The version of a tensor that may be on the device, with any bytes.
const UNKNOWN_VERSION: u64 = u64::MAX;

pub(super) struct Worker {
    pub(super) connection: Mutex<Connection>,
    /// The tensors that have been dropped since the last request.
    pub(super) freed: Mutex<Vec<u64>>,
    pub(super) time_limit: Option<Duration>,
    pub(super) is_simulated: bool,
    pub(super) compares: bool,
    /// The worker's own files. They go after its process.
    pub(super) _folder: TempDir,
}

pub(super) struct Connection {
    process: Process,
    /// Why it was lost, if it was.
    loss: Option<Diagnostic>,
    /// For each tensor on the device, the version of the host's bytes that it has or has replaced.
    versions: HashMap<u64, u64>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connection {
    pub(super) fn new(process: Process) -> Self {
        Self { process, loss: None, versions: HashMap::new() }
    }

    /// Whether the device has this version of a tensor, or what launches have made of it.
    pub(super) fn has(&self, key: u64, version: u64) -> bool {
        self.versions.get(&key) == Some(&version)
    }

    /// The next reply. `doing` is what the worker is busy with, as in "while it ran `add`".
    pub(super) fn receive(&mut self, doing: &str, limit: Duration) -> Result<Message> {
        let silence = match self.process.receive(limit) {
            Ok(reply) => return Ok(reply),
            Err(silence) => silence,
        };
        let status = self.process.stop();
        let again = "open the device again; the tensors that launches wrote are lost";
        let error = match silence {
            Silence::Ended => {
                Diagnostic::new(Code::Worker, format!("TT-Metalium's process ended {doing} ({status})")).help(again)
            }
            Silence::TimedOut => {
                let message = format!("TT-Metalium gave no answer within {limit:.0?} {doing}, and was stopped");
                Diagnostic::new(Code::Worker, message).help(format!(
                    "{again}. A card may need `tt-smi -r` first, and a slow machine a longer `time_limit`"
                ))
            }
        };
        let error = self.with_output(error);
        self.loss = Some(error.clone().note("that was earlier, and this device is still closed"));
        Err(error.into())
    }

    pub(super) fn with_output(&self, error: Diagnostic) -> Diagnostic {
        match self.process.output() {
            output if output.is_empty() => error,
            output => error.note(format!("it printed:\n{output}")),
        }
    }
}

impl Worker {
    fn request(&self, connection: &mut Connection, mut request: Message, doing: &str, cycles: u64) -> Result<Vec<u8>> {
        if let Some(loss) = &connection.loss {
            return Err(loss.clone().into());
        }
        let freed = std::mem::take(&mut *lock(&self.freed));
        let held: Vec<_> = freed.into_iter().filter(|key| connection.versions.remove(key).is_some()).collect();
        request.head["free"] = json!(held);
        connection.process.send(request);

        let per_cycle = if self.is_simulated { LIMIT_PER_SIMULATED_CYCLE } else { LIMIT_PER_CYCLE };
        let limit = self.time_limit.unwrap_or(USUAL_LIMIT + per_cycle.mul_f64(cycles as f64));
        let Message { head, data } = connection.receive(doing, limit)?;
        let Some(reason) = head["error"].as_str() else { return Ok(data) };
        let error = Diagnostic::new(Code::Worker, format!("TT-Metalium failed {doing}")).note(reason);
        Err(connection.with_output(error).help("mend what it names; the device is still open").into())
    }

    /// Runs the launch `name`. `describe` gives its request, and notes its tensors.
    pub(super) fn launch(
        &self,
        name: &str,
        cycles: u64,
        describe: impl FnOnce(&Connection, &mut Uploads) -> Result<Value>,
    ) -> Result<()> {
        let connection = &mut *lock(&self.connection);
        let mut uploads = Uploads::default();
        let head = describe(connection, &mut uploads)?;
        let Uploads { data, versions, written } = uploads;
        // If the launch fails, a new tensor may be on the device or not, and a written one may have changed in part.
        // Either must be freed, and copied again.
        for key in versions.keys() {
            connection.versions.entry(*key).or_insert(UNKNOWN_VERSION);
        }
        connection.versions.extend(written.into_iter().map(|key| (key, UNKNOWN_VERSION)));
        self.request(connection, Message { head, data }, &format!("while it ran `{name}`"), cycles)?;
        connection.versions.extend(versions);
        Ok(())
    }

    pub(super) fn read(&self, key: u64, len: usize) -> Result<Vec<u8>> {
        let request = Message { head: json!({ "request": "read", "key": key, "len": len }), data: Vec::new() };
        let bytes = self.request(&mut lock(&self.connection), request, "while it read a tensor", 0)?;
        if bytes.len() == len {
            return Ok(bytes);
        }
        let message = format!("TT-Metalium gave {} bytes of a tensor that has {len}", bytes.len());
        Err(Diagnostic::new(Code::Worker, message).help("use ttnn 0.81.1").into())
    }

    pub(super) fn free(&self, key: u64) {
        lock(&self.freed).push(key);
    }
}
