//! Repeats each real launch with each mutant of its program, until one of the launches fails.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use tt_examples::Result;
use tt_kernel::__private::{plan, plan_mut};
use tt_kernel::Launch;
use tt_kernel_ir::ir::walk;
use tt_kernel_ir::program::Program;
use tt_runtime::{Cluster, Code, Device, Report, Verdict};

use super::programs::Subject;
use super::{Mutant, in_parallel};

/// Many times what any of the launches needs.
const STEP_LIMIT: u64 = 1_000_000;

/// What the launches have made of a mutant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Launched {
    Passed,
    Failed(Code),
    /// rustc would refuse it, so it is no mistake of the kind that is measured.
    Mistyped,
}

/// What a launch runs on.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Chip(&'a Device),
    Chips(&'a Cluster),
}

/// An index into [`Subject::instances`], and the original as it lowers with those arguments.
type Instance = (usize, Arc<Program>);

pub struct Trial {
    pub subjects: Vec<Subject>,
    pub mutants: Vec<Mutant>,
    progress: Mutex<Progress>,
}

struct Progress {
    launched: Vec<Launched>,
    /// The programs that have been launched, by subject and listing.
    instances: HashMap<(usize, String), Instance>,
    /// The mutants that have passed so far, by subject, instance and mutant.
    lowered: HashMap<[usize; 3], Arc<Program>>,
    /// Why launches could not be repeated. A runner cannot return such an error.
    failures: BTreeSet<String>,
}

impl Trial {
    pub fn new(subjects: Vec<Subject>, mutants: Vec<Mutant>) -> Self {
        let launched = vec![Launched::Passed; mutants.len()];
        let progress =
            Progress { launched, instances: HashMap::new(), lowered: HashMap::new(), failures: BTreeSet::new() };
        Self { subjects, mutants, progress: Mutex::new(progress) }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().expect("a panic ends the task")
    }

    /// Whether a program lies in a file whose path starts so.
    pub fn has_subject_in(&self, start: &str) -> bool {
        self.subjects.iter().any(|subject| subject.path.starts_with(start))
    }

    /// Tries the mutants in `launches`, which has one launch for each chip, and then runs the original.
    pub fn run(&self, target: Target<'_>, launches: &[Launch<'_>]) -> tt_runtime::Result<Report> {
        if let Some(Ok(group)) = plan(&launches[0]).groups.first()
            && let Some(subject) = self.subjects.iter().position(|subject| is_source_of(subject, &group.program))
        {
            let mut progress = self.progress();
            if let Err(failure) = self.try_mutants(&mut progress, subject, &group.program, target, launches) {
                progress.failures.insert(failure);
            }
        }
        target.run(launches)
    }

    fn try_mutants(
        &self,
        progress: &mut Progress,
        index: usize,
        original: &Program,
        target: Target<'_>,
        launches: &[Launch<'_>],
    ) -> std::result::Result<(), String> {
        let subject = &self.subjects[index];
        let key = (index, listing(original));
        let (instance, unchanged) = match progress.instances.get(&key) {
            Some(instance) => instance.clone(),
            None => find_instance(subject, original)?,
        };
        progress.instances.insert(key, (instance, Arc::clone(&unchanged)));
        if let Some(code) = target.error_with(&unchanged, launches) {
            return Err(format!("a launch of {} fails with {code} as it is", subject.title()));
        }

        let is_open =
            |at: &usize| progress.launched[*at] == Launched::Passed && self.mutants[*at].subjects.contains(&index);
        let open: Vec<_> = (0..self.mutants.len()).filter(is_open).collect();
        let results = in_parallel(&open, |at| {
            let program = match progress.lowered.get(&[index, instance, *at]) {
                Some(program) => Arc::clone(program),
                None => match subject.lower(&subject.instances[instance], self.mutants[*at].overlay(), original) {
                    Ok(program) => Arc::new(program),
                    Err(_) => return Err(Launched::Mistyped),
                },
            };
            target.error_with(&program, launches).map_or(Ok(program), |code| Err(Launched::Failed(code)))
        });
        for (at, result) in open.into_iter().zip(results) {
            match result {
                Ok(program) => drop(progress.lowered.insert([index, instance, at], program)),
                Err(launched) => progress.launched[at] = launched,
            }
        }
        Ok(())
    }

    /// What became of each mutant.
    pub fn finish(&self) -> Result<Vec<Launched>> {
        let mut progress = self.progress();
        progress.lowered.clear();
        if !progress.failures.is_empty() {
            return Err(Vec::from_iter(progress.failures.iter().cloned()).join("\n").into());
        }
        let was_launched = |index| progress.instances.keys().any(|(subject, _)| *subject == index);
        match (0..self.subjects.len()).find(|index| !was_launched(*index)) {
            Some(index) => {
                Err(format!("nothing launches {}; add a case to xtask/src/mutants", self.subjects[index].title())
                    .into())
            }
            None => Ok(progress.launched.clone()),
        }
    }
}

/// Programs share names, and a lesson is compiled from a copy in another folder.
fn is_source_of(subject: &Subject, program: &Program) -> bool {
    let file_name = Path::new(&subject.path).file_name();
    let mut files = program.functions().map(|function| &function.location(function.loc).file);
    program.name == subject.name && files.any(|file| Path::new(&**file).file_name() == file_name)
}

/// The parameters and the effects of each kernel, without operands and loads. Those differ in their temporaries, since
/// the macro keeps a value apart wherever a later call might change it.
fn listing(program: &Program) -> String {
    let mut lines = Vec::new();
    for function in program.kernels.iter().map(|kernel| &kernel.function) {
        for param in &function.params {
            lines.push(format!("{}: {}", param.name, param.kind.type_name(param.optional)));
        }
        walk(&function.body, &mut |stmt| {
            if let Some(op) = stmt.as_op().filter(|_| stmt.assigned().is_none()) {
                lines.push(format!("{:?} at line {}", op.map(&mut |_| ()), function.location(stmt.loc).line));
            }
        });
    }
    lines.join("\n")
}

/// The generic arguments with which the source lowers to the program that rustc linked, and that program.
fn find_instance(subject: &Subject, original: &Program) -> std::result::Result<Instance, String> {
    let linked = listing(original);
    let mut differences = Vec::new();
    for (index, arguments) in subject.instances.iter().enumerate() {
        let difference =
            match subject.lower(arguments, Vec::new(), original).map(|program| (listing(&program), program)) {
                Ok((lowered, program)) if lowered == linked => return Ok((index, Arc::new(program))),
                Ok((lowered, _)) => match lowered.lines().zip(linked.lines()).find(|(ours, theirs)| ours != theirs) {
                    Some((ours, theirs)) => format!("`{ours}` for `{theirs}`"),
                    None => "another length".into(),
                },
                Err(error) => error.message,
            };
        differences.push(format!("with <{}>: {difference}", arguments.join(", ")));
    }
    let title = subject.title();
    Err(format!("the source of {title} does not lower to what rustc linked\n  {}", differences.join("\n  ")))
}

impl Target<'_> {
    fn run(self, launches: &[Launch<'_>]) -> tt_runtime::Result<Report> {
        match self {
            Self::Chip(device) => device.run(&launches[0]),
            Self::Chips(cluster) => cluster.run(launches),
        }
    }

    /// The error that `launches` give with `program` in place of their own.
    fn error_with(self, program: &Arc<Program>, launches: &[Launch<'_>]) -> Option<Code> {
        let mut launches: Vec<_> = launches.iter().map(|launch| launch.clone().step_limit(STEP_LIMIT)).collect();
        for group in launches.iter_mut().flat_map(|launch| &mut plan_mut(launch).groups).flatten() {
            group.program = Arc::clone(program);
        }
        let verdict = match self {
            Self::Chip(device) => device.verify(&launches[0]),
            Self::Chips(cluster) => cluster.verify(&launches),
        };
        match verdict {
            Verdict::Safe(_) => None,
            Verdict::Faulty(error) => Some(error.code()),
            // Loaded data steer it, so only a run can tell.
            Verdict::Undecided(_) => self.run(&launches).err().map(|error| error.code()),
        }
    }
}
