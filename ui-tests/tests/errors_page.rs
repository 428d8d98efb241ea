//! `docs/reference/errors.md` has an entry for each code, and each entry shows a case as it is.

use tt_kernel_ir::Code;
use ui_tests::{Case, read, root};

const START: &str = "<!-- case: ";
const END: &str = "<!-- end -->";

/// A case as the page shows it: both versions as one diff, and the message without rustc's notes on our traits.
fn rendered(case: &Case) -> String {
    let diff: Vec<_> = case.diff().iter().map(|(mark, line)| format!("{mark} {line}").trim_end().to_owned()).collect();
    let is_ours = |line: &&str| !line.starts_with("note: ") && !line.starts_with("help: ");
    let message = case.stderr.lines().take_while(is_ours).filter(|line| !line.contains("= help: the trait"));
    let message = message.collect::<Vec<_>>().join("\n").replace("$DIR/", "");
    format!("{START}{} -->\n```diff\n{}\n```\n\n```text\n{message}\n```\n{END}", case.name, diff.join("\n"))
}

#[test]
fn entries_show_their_cases() {
    let path = root().join("../docs/reference/errors.md");
    let page = read(&path).unwrap();
    let mut sections: Vec<_> = page.split("\n## ").map(String::from).collect();
    let mut documented = Vec::new();
    for section in sections.iter_mut().filter(|section| section.starts_with("TT")) {
        let (before, rest) = section.split_once(START).expect("an entry names a case");
        let ((name, _), (_, after)) = rest.split_once(" -->").zip(rest.split_once(END)).expect("the case is closed");
        let case = Case::load(name).unwrap();
        assert!(section.starts_with(&case.code), "{name} is a case of {}", case.code);
        assert!(case.stderr.contains(&format!("[{}]", case.code)), "{name} fails with another code");
        *section = format!("{before}{}{after}", rendered(&case));
        documented.push(case.code);
    }
    let expected = sections.join("\n## ");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(read(&path).unwrap() == expected, "docs/reference/errors.md is stale; set UPDATE_SNAPSHOTS to refresh it");

    let codes = Code::ALL.iter().map(Code::to_string);
    let missing: Vec<_> = codes.filter(|code| !documented.contains(code)).collect();
    assert!(missing.is_empty(), "docs/reference/errors.md has no entry for {missing:?}");
}
