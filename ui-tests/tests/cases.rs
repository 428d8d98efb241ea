//! Each mistake fails to compile with its recorded message, and the messages keep to the rules.

use ui_tests::Case;

#[test]
fn mistakes_fail_with_their_messages() {
    let cases = trybuild::TestCases::new();
    for group in std::fs::read_dir("cases").unwrap() {
        let files = std::fs::read_dir(group.unwrap().path()).unwrap().map(|file| file.unwrap().path());
        let names = files.map(|path| path.to_string_lossy().into_owned());
        names
            .filter(|name| name.ends_with(".rs") && !name.ends_with(".right.rs"))
            .for_each(|name| cases.compile_fail(name));
    }
    cases.compile_fail("mistakes/*.rs");
}

/// `mistakes` holds what is wrong in any Rust, so rustc words the error, and it has no code of ours.
#[test]
fn rustc_reports_a_mistake_once_and_shows_no_generated_name() {
    let files = std::fs::read_dir("mistakes").unwrap().map(|file| file.unwrap().path());
    for source in files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let stderr = ui_tests::read(&source.with_extension("stderr")).unwrap();
        assert_eq!(stderr.lines().filter(|line| line.starts_with("error")).count(), 1, "{stderr}");
        assert!(!stderr.contains("__tt"), "{stderr}");
    }
}

#[test]
fn each_case_has_a_near_twin() {
    for case in Case::all().unwrap() {
        let changed = case.diff().iter().filter(|(mark, _)| *mark != ' ').count();
        assert!((1..=8).contains(&changed), "{} differs from its twin in {changed} lines", case.name);
    }
}

/// rustc's own errors about an ambiguous or a missing name, which cannot be worded. The name has the code.
const UNWORDED: [&str; 3] = ["cases/names/own_assert", "cases/names/trait_on_own_type", "cases/subset/ordinary_impl"];

#[test]
fn each_mistake_is_one_error_at_the_users_line_with_a_fix() {
    let flaw = |Case { name, code, stderr, .. }: &Case| {
        let headlines: Vec<_> =
            stderr.lines().filter(|line| line.starts_with("error") || line.starts_with("warning")).collect();
        let first_place = stderr.lines().find_map(|line| line.trim_start().strip_prefix("--> "));
        if UNWORDED.contains(&name.as_str()) {
            return (!stderr.contains(code)).then(|| format!("the error of {name} lacks its code"));
        }
        let checks = [
            (headlines.len() == 1, "is not alone"),
            (headlines.iter().any(|line| line.contains(&format!("[{code}]"))), "lacks its code"),
            (first_place.is_some_and(|place| place.starts_with(name)), "points outside the user's file"),
            (stderr.contains("help: ") || stderr.contains("= note: "), "names no fix"),
            (!stderr.contains("__tt"), "shows generated code"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, flaw)| format!("the error of {name} {flaw}"))
    };
    let flaws: Vec<_> = Case::all().unwrap().iter().filter_map(flaw).collect();
    assert!(flaws.is_empty(), "{flaws:#?}");
}
