//! The host threads that run recorded steps.
//!
//! Batches start in the order of their submission, and a step reads only pages of steps submitted before it. So the
//! oldest unfinished batch can always go on, and threads that wait for each other's pages cannot deadlock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use tt_tile_math::Slot;

use super::check::Finding;
use super::live::{LiveStep, run_all};
use super::step::{SavedDst, Step};
use super::worker::Worker;
use crate::memory::Page;

/// A batch is handed over once it holds about 100 microseconds of work.
const BATCH_COST: usize = 1000;
/// With more batches than this waiting for each thread, the engine's thread helps. That bounds the pages alive.
const BACKLOG: usize = 3;
/// How long an idle thread watches for the next batch before it sleeps. Waking it is on the engine's critical path.
const LINGER: Duration = Duration::from_micros(300);

/// The threads that a launch may use: those that it asks for, or as many as the host has.
pub(crate) fn threads(asked: Option<usize>) -> usize {
    static AVAILABLE: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, Into::into));
    asked.map_or(*AVAILABLE, |asked| asked.max(1))
}

#[derive(Default)]
struct Queue<'p> {
    state: Mutex<Batches<'p>>,
    changed: Condvar,
    /// Counts the batches added and the closing, for threads that watch without the lock.
    changes: AtomicUsize,
}

#[derive(Default)]
struct Batches<'p> {
    batches: VecDeque<Vec<LiveStep<'p>>>,
    /// Batches that have been run, whose room is used again.
    emptied: Vec<Vec<LiveStep<'p>>>,
    idle: usize,
    /// The threads that are running a batch.
    busy: usize,
    /// The first check that failed on any of them.
    finding: Option<Finding>,
    closed: bool,
}

impl<'p> Queue<'p> {
    fn lock(&self) -> MutexGuard<'_, Batches<'p>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stays awake for a moment, unless the queue changes.
    fn linger(&self, seen: usize) {
        let start = Instant::now();
        while self.changes.load(Ordering::Relaxed) == seen && start.elapsed() < LINGER {
            thread::yield_now();
        }
    }

    fn serve(&self) {
        let mut worker = Worker::default();
        let mut state = self.lock();
        let mut has_lingered = false;
        loop {
            if let Some(mut batch) = state.batches.pop_front() {
                state.busy += 1;
                drop(state);
                run_all(&mut worker, &mut batch);
                (state, has_lingered) = (self.lock(), false);
                state.emptied.push(batch);
                state.busy -= 1;
                state.finding = Finding::first([state.finding, worker.finding]);
            } else if state.closed {
                return;
            } else if !has_lingered {
                let seen = self.changes.load(Ordering::Relaxed);
                drop(state);
                self.linger(seen);
                (state, has_lingered) = (self.lock(), true);
            } else {
                state.idle += 1;
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.idle -= 1;
            }
        }
    }
}

/// The engine's side of the pool.
pub(crate) struct MathPool<'p> {
    queue: Arc<Queue<'p>>,
    /// Starts a thread, or says that the system would not.
    spawn: Box<dyn Fn() -> bool + 'p>,
    helpers: usize,
    started: usize,
    batch: Vec<LiveStep<'p>>,
    cost: usize,
    worker: Worker,
}

impl<'p> MathPool<'p> {
    /// A pool of `threads` threads in all, by default as many as the host has. They start as they are needed.
    pub fn new(scope: &'p Scope<'p, '_>, threads: Option<usize>) -> Self {
        let queue = Arc::<Queue<'p>>::default();
        let helpers = self::threads(threads) - 1;
        let shared = Arc::clone(&queue);
        let spawn = Box::new(move || {
            let queue = Arc::clone(&shared);
            thread::Builder::new().name("tt-math".into()).spawn_scoped(scope, move || queue.serve()).is_ok()
        });
        Self { queue, spawn, helpers, started: 0, batch: Vec::new(), cost: 0, worker: Worker::default() }
    }

    /// Takes over steps that start with [`Step::Begin`] or [`Step::Resume`].
    pub fn submit(&mut self, steps: &mut Vec<LiveStep<'p>>) {
        self.cost += steps.iter().map(Step::cost).sum::<usize>();
        self.batch.append(steps);
        if self.cost < BATCH_COST {
            return;
        }
        let (waiting, idle) = self.enqueue();
        if idle {
            self.queue.changed.notify_one();
        } else if self.started < self.helpers {
            if (self.spawn)() { self.started += 1 } else { self.helpers = self.started }
        }
        if waiting > BACKLOG * self.started {
            self.help();
        }
    }

    /// Returns how many batches wait, and whether a thread does.
    fn enqueue(&mut self) -> (usize, bool) {
        self.cost = 0;
        let mut state = self.queue.lock();
        let next = state.emptied.pop().unwrap_or_else(|| Vec::with_capacity(self.batch.len()));
        state.batches.push_back(std::mem::replace(&mut self.batch, next));
        self.queue.changes.fetch_add(1, Ordering::Relaxed);
        (state.batches.len(), state.idle > 0)
    }

    fn help(&mut self) -> bool {
        let batch = self.queue.lock().batches.pop_front();
        batch.map(|mut batch| run_all(&mut self.worker, &mut batch)).is_some()
    }

    /// The bytes of a page whose steps have been submitted.
    pub fn force<'a>(&mut self, page: &'a Page) -> &'a [u8] {
        if !page.is_ready() {
            self.enqueue();
            while !page.is_ready() && self.help() {}
        }
        page.bytes()
    }

    /// DST as steps that have been submitted leave it.
    pub fn force_dst<'a>(&mut self, saved: &'a SavedDst) -> &'a [Slot] {
        self.enqueue();
        while saved.get().is_none() && self.help() {}
        saved.wait()
    }

    /// Runs or starts every step.
    pub fn start_all(&mut self) {
        self.enqueue();
        while self.help() {}
    }

    /// Waits for the steps that have been started. Returns the first check that failed.
    pub fn finish(&mut self) -> Option<Finding> {
        loop {
            let state = self.queue.lock();
            if state.busy == 0 {
                return Finding::first([state.finding, self.worker.finding]);
            }
            drop(state);
            // At most one short batch is left on each thread.
            thread::yield_now();
        }
    }
}

impl Drop for MathPool<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.lock();
        state.closed = true;
        state.batches.clear();
        self.queue.changes.fetch_add(1, Ordering::Relaxed);
        self.queue.changed.notify_all();
    }
}
