//! Prints the outcome as Markdown.

use std::collections::BTreeMap;

use tt_kernel_parse::Coverage;

use super::programs::Subject;
use super::{Mutant, Outcome};

/// The characters of an edit that are shown.
const EXCERPT: usize = 90;

#[derive(Default)]
struct Tally {
    made: usize,
    found: usize,
    refused: usize,
}

impl Tally {
    fn add(&mut self, outcome: &Outcome<'_>) {
        self.made += 1;
        self.found += usize::from(outcome.found.is_some());
        self.refused += usize::from(outcome.refused);
    }

    /// Rounded down, so that only a perfect score is 100%.
    fn share(&self) -> String {
        (100 * self.refused).checked_div(self.found).map_or("-".into(), |percent| format!("{percent}%"))
    }
}

pub fn print(subjects: &[Subject], outcomes: &[Outcome<'_>]) {
    let mut all = Tally::default();
    let mut by_kind = BTreeMap::<_, Tally>::new();
    let mut by_code = BTreeMap::<_, Tally>::new();
    for outcome in outcomes {
        all.add(outcome);
        by_kind.entry(outcome.mutant.kind).or_default().add(outcome);
        if let Some(code) = outcome.found {
            by_code.entry(code).or_default().add(outcome);
        }
    }

    println!("| Kind | Made | Found by a launch | Refused | Share |\n|---|--:|--:|--:|--:|");
    for (title, tally) in by_kind.iter().map(|(kind, tally)| (kind.title(), tally)).chain([("All", &all)]) {
        println!("| {title} | {} | {} | {} | {} |", tally.made, tally.found, tally.refused, tally.share());
    }

    println!("\n| The launch's error | Found | Refused | Missed |\n|---|--:|--:|--:|");
    for (code, Tally { found, refused, .. }) in &by_code {
        println!("| {code} `{code:?}` | {found} | {refused} | {} |", found - refused);
    }

    for (code, _) in by_code.iter().filter(|(_, tally)| tally.refused < tally.found) {
        println!("\nMissed, and found by a launch as {code} `{code:?}`:\n");
        for miss in outcomes.iter().filter(|outcome| outcome.found == Some(*code) && !outcome.refused) {
            println!("- {}", describe(miss.mutant));
        }
    }

    println!("\n| Program | Buffers | Semaphores |\n|---|---|---|");
    let root = crate::command::in_repository("").display().to_string();
    for subject in subjects {
        let row = format!("| `{}` | {} | {} |", subject.title(), subject.checked.buffers, subject.checked.semaphores);
        println!("{}", row.replace(&root, ""));
    }
    let proved = subjects.iter().filter(|subject| subject.checked.buffers == Coverage::Proved).count();
    println!("\n{proved} of {} programs are proved", subjects.len());
    println!("`cargo check` refuses {} of the {} mutants that a launch finds: {}", all.refused, all.found, all.share());
}

fn describe(mutant: &Mutant) -> String {
    let old = excerpt(&mutant.file.text[mutant.range.clone()]);
    let edit = match mutant.replacement.as_str() {
        "" => format!("`{old}` dropped"),
        new => format!("`{old}` becomes `{}`", excerpt(new)),
    };
    format!("{}:{}: {edit}", mutant.file.path, mutant.line())
}

fn excerpt(code: &str) -> String {
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(EXCERPT) {
        Some((end, _)) => format!("{} ..", &line[..end]),
        None => line,
    }
}
