//! Makes single mistakes in the source of real programs, and counts how many of them `cargo check` refuses.
//!
//! 1. `programs` finds the programs, and the files that their code comes from.
//! 2. `functions` parses those files. `places` says where a mistake may go, and `edits` what it may be.
//! 3. `lessons` and `operations` launch the programs as they are. `trial` repeats each launch with each mutant.
//! 4. The macro's own checks get each mutant that a launch has found, and `report` prints the outcome.
//!
//! rustc never runs. A mutant is lowered from its source with the generic arguments of the launch, and the same
//! lowering of the original must have the effects of the program that rustc linked and pass the launch, or the task fails.

mod edits;
mod functions;
mod lessons;
mod operations;
mod places;
mod programs;
mod report;
mod trial;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use tt_examples::Result;
use tt_runtime::Code;

use self::places::Kind;
use self::programs::Subject;
use self::trial::{Launched, Trial};
use crate::command::in_repository;
use crate::tasks::Mutants;

/// A file of the repository.
struct SourceFile {
    /// Its path from the root.
    path: String,
    text: String,
}

/// One edit of one file.
struct Mutant {
    kind: Kind,
    file: Arc<SourceFile>,
    range: Range<usize>,
    replacement: String,
    /// The indices of the programs that hold the edited code.
    subjects: Vec<usize>,
}

/// A mutant that type-checks, and what became of it.
struct Outcome<'a> {
    mutant: &'a Mutant,
    /// The error of the first launch that failed.
    found: Option<Code>,
    /// Whether `cargo check` refuses it. That is asked only if a launch has found it.
    refused: bool,
}

impl Mutant {
    fn edited_text(&self) -> String {
        let mut text = self.file.text.clone();
        text.replace_range(self.range.clone(), &self.replacement);
        text
    }

    fn overlay(&self) -> Vec<(PathBuf, String)> {
        vec![(in_repository(&self.file.path), self.edited_text())]
    }

    fn line(&self) -> usize {
        self.file.text[..self.range.start].matches('\n').count() + 1
    }
}

pub fn run(Mutants { programs, save }: &Mutants) -> Result {
    let subjects = programs::select(programs)?;
    let mutants = make_mutants(&subjects)?;
    eprintln!("launching {} mutants of {} programs", mutants.len(), subjects.len());
    // A round with no mutants takes seconds, and shows at once if a launch cannot be repeated.
    launch(&Arc::new(Trial::new(subjects.clone(), Vec::new())))?;
    let trial = Arc::new(Trial::new(subjects, mutants));
    let launched = launch(&trial)?;

    eprintln!("checking those that a launch has found");
    let pairs: Vec<_> = trial.mutants.iter().zip(launched).collect();
    let outcomes = in_parallel(&pairs, |&(mutant, launched)| match launched {
        Launched::Mistyped => None,
        Launched::Passed => Some(Outcome { mutant, found: None, refused: false }),
        Launched::Failed(code) => {
            Some(Outcome { mutant, found: Some(code), refused: programs::is_refused(mutant, &trial.subjects) })
        }
    });
    let outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
    if let Some(folder) = save {
        save_found(folder, &outcomes)?;
    }
    report::print(&trial.subjects, &outcomes);
    Ok(())
}

fn launch(trial: &Arc<Trial>) -> Result<Vec<Launched>> {
    lessons::launch(trial)?;
    operations::launch(trial)?;
    trial.finish()
}

fn make_mutants(subjects: &[Subject]) -> Result<Vec<Mutant>> {
    let mut paths: Vec<_> = subjects.iter().flat_map(|subject| subject.lines.keys()).collect();
    paths.sort();
    paths.dedup();
    let mut functions = Vec::new();
    for path in paths {
        let file = Arc::new(SourceFile { path: path.clone(), text: programs::read(path)? });
        functions.extend(functions::parse(&file).map_err(|error| format!("cannot parse {path}: {error}"))?);
    }
    let mut mutants = Vec::new();
    for (function, edits) in functions.iter().zip(places::edits_of(&functions)) {
        let holds = |index: &usize| subjects[*index].holds(&function.file.path, &function.lines);
        let holders: Vec<_> = (0..subjects.len()).filter(holds).collect();
        if holders.is_empty() {
            continue;
        }
        for edits::Edit { kind, range, replacement } in edits {
            mutants.push(Mutant {
                kind,
                file: Arc::clone(&function.file),
                range,
                replacement,
                subjects: holders.clone(),
            });
        }
    }
    Ok(mutants)
}

fn save_found(folder: &Path, outcomes: &[Outcome<'_>]) -> Result {
    for (number, Outcome { mutant, found, refused }) in outcomes.iter().enumerate() {
        if let Some(code) = found {
            let group = if *refused { "refused" } else { "missed" };
            let path = folder.join(group).join(format!("{code}-{number}")).join(&mutant.file.path);
            let failed = |error| format!("cannot write {}: {error}", path.display());
            fs::create_dir_all(path.parent().expect("it was joined to a folder")).map_err(failed)?;
            fs::write(&path, mutant.edited_text()).map_err(failed)?;
        }
    }
    Ok(())
}

/// Maps `items` on all of the host's threads, and keeps their order.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    // The parser and the lowering recurse.
    const STACK_BYTES: usize = 16 << 20;
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let worker = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return };
            let result = work(item);
            results.lock().expect("nothing panics with the lock").push((index, result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker).expect("a thread can start");
        }
    });
    let mut results = results.into_inner().expect("nothing panics with the lock");
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
