//! The worker's process and its pipes. No call waits longer than it is told to, and no process outlives this.
//!
//! One thread writes the requests, one reads the replies, and one keeps the end of what the worker prints.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// How much of the worker's output is kept for an error.
const OUTPUT_BYTES: usize = 4000;
/// No head of a reply is longer. Stray text, taken for a length, would be.
const MAX_HEAD_BYTES: u64 = 1 << 24;
/// How long a worker gets to close its device.
const CLOSE_LIMIT: Duration = Duration::from_secs(10);
/// How long the last output of a worker that has been killed may take to arrive.
const OUTPUT_LIMIT: Duration = Duration::from_secs(1);

pub(super) struct Message {
    pub head: Value,
    pub data: Vec<u8>,
}

/// Why there is no reply.
pub(super) enum Silence {
    TimedOut,
    Ended,
}

pub(super) struct Process {
    /// It is `None` once it has been stopped.
    child: Option<Child>,
    requests: Option<Sender<Message>>,
    replies: Receiver<Message>,
    /// While this is open, a write to a dead worker raises no `SIGPIPE`, which may end the whole program.
    unread: PipeReader,
    output: Arc<Mutex<VecDeque<u8>>>,
    /// Nothing is sent on it. It ends with the output.
    output_end: Receiver<()>,
}

fn write_message(pipe: &mut PipeWriter, Message { head, data }: Message) -> io::Result<()> {
    let head = head.to_string();
    let lengths = [head.len(), data.len()].map(|len| (len as u64).to_le_bytes());
    [lengths.as_flattened(), head.as_bytes(), &data].into_iter().try_for_each(|part| pipe.write_all(part))
}

fn read_message(pipe: &mut ChildStdout) -> Option<Message> {
    let mut lengths = [[0; 8]; 2];
    pipe.read_exact(lengths.as_flattened_mut()).ok()?;
    let [head, data] = lengths.map(u64::from_le_bytes);
    let mut read = |len: u64| {
        let mut bytes = Vec::new();
        (pipe.by_ref().take(len).read_to_end(&mut bytes).ok()? as u64 == len).then_some(bytes)
    };
    let head = Some(head).filter(|len| *len <= MAX_HEAD_BYTES).and_then(&mut read)?;
    Some(Message { head: serde_json::from_slice(&head).ok()?, data: read(data)? })
}

fn keep_output(mut pipe: PipeReader, output: &Mutex<VecDeque<u8>>) {
    let mut chunk = [0; 1024];
    while let Ok(len @ 1..) = pipe.read(&mut chunk) {
        let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
        output.extend(&chunk[..len]);
        let surplus = output.len().saturating_sub(OUTPUT_BYTES);
        output.drain(..surplus);
    }
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let (unread, mut request_pipe) = io::pipe()?;
        let (output_pipe, printed) = io::pipe()?;
        command.stdin(unread.try_clone()?).stdout(Stdio::piped()).stderr(printed);
        // Its compilers can then be ended with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);

        let (started, start) = mpsc::channel();
        let (reply_sender, replies) = mpsc::channel();
        // The worker asks to be killed when the thread that started it ends, so that must be one which outlives it.
        thread::Builder::new().spawn(move || {
            let mut child = command.spawn();
            drop(command);
            let pipe = child.as_mut().ok().and_then(|child| child.stdout.take());
            let (Ok(()), Some(mut pipe)) = (started.send(child), pipe) else { return };
            while read_message(&mut pipe).is_some_and(|reply| reply_sender.send(reply).is_ok()) {}
        })?;
        let child = start.recv().expect("the thread sends before it can end")?;

        let (requests, queue) = mpsc::channel();
        let (output_sender, output_end) = mpsc::channel();
        let output = Arc::default();
        let this = Self { child: Some(child), requests: Some(requests), replies, unread, output, output_end };
        thread::Builder::new()
            .spawn(move || queue.into_iter().try_for_each(|request| write_message(&mut request_pipe, request)))?;
        let output = Arc::clone(&this.output);
        thread::Builder::new().spawn(move || {
            keep_output(output_pipe, &output);
            drop(output_sender);
        })?;
        Ok(this)
    }

    /// Sends a request. What the worker has printed so far is no longer of interest.
    pub fn send(&self, request: Message) {
        self.output.lock().unwrap_or_else(PoisonError::into_inner).clear();
        if let Some(requests) = &self.requests {
            // If the thread has ended, so has the worker, and `receive` says so.
            _ = requests.send(request);
        }
    }

    pub fn receive(&self, limit: Duration) -> Result<Message, Silence> {
        self.replies.recv_timeout(limit).map_err(|error| match error {
            RecvTimeoutError::Timeout => Silence::TimedOut,
            RecvTimeoutError::Disconnected => Silence::Ended,
        })
    }

    /// The end of what the worker has printed.
    pub fn output(&self) -> String {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(output.make_contiguous()).trim().into()
    }

    /// Kills the worker and all that it has started, and says how it ended.
    pub fn stop(&mut self) -> String {
        let Some(mut child) = self.child.take() else { return "it had been stopped".into() };
        self.requests = None;
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
        _ = child.kill();
        let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        // This lets the thread that writes come to its end.
        _ = io::copy(&mut self.unread, &mut io::sink());
        _ = self.output_end.recv_timeout(OUTPUT_LIMIT);
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The worker closes its device when its input ends, and its replies end when it does.
        self.requests = None;
        if self.child.is_some() {
            _ = self.receive(CLOSE_LIMIT);
        }
        self.stop();
    }
}
