//! The book's links resolve, its contents list every page, and its Rust is among the tested snippets.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// What a Markdown file points at, and what can be pointed at in it.
#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: HashSet<String>,
    has_rust: bool,
}

impl Page {
    fn open(path: &Path) -> Self {
        Self::parse(&fs::read_to_string(path).unwrap())
    }

    fn parse(text: &str) -> Self {
        let mut page = Self::default();
        let mut heading = None;
        for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                // As for rustdoc, a block that names no language is Rust.
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.has_rust |= language.is_empty() || language.starts_with("rust");
                }
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::Text(words) | Event::Code(words) => {
                    if let Some(heading) = &mut heading {
                        heading.push_str(&words);
                    }
                }
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading.take().expect("a heading has started")),
                _ => {}
            }
        }
        page
    }

    /// Names a heading as mdBook and GitHub do. A name that is taken gets a number.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
        let mut anchor = name.clone();
        let mut number = 0;
        while !self.anchors.insert(anchor) {
            number += 1;
            anchor = format!("{name}-{number}");
        }
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize().unwrap()
}

fn book() -> PathBuf {
    repository().join("docs")
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_under(&path));
        } else if is_markdown(&path) {
            pages.push(path);
        }
    }
    pages
}

fn all_pages() -> Vec<PathBuf> {
    let mut pages = pages_under(&book());
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    pages
}

/// Follows a link of the page at `from`, unless it leads to another site.
fn follow(from: &Path, link: &str) -> Result<(), &'static str> {
    if link.contains("://") {
        return Ok(());
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.to_owned() } else { from.with_file_name(file) };
    let target = target.canonicalize().map_err(|_| "there is no such file")?;
    if from.starts_with(book()) && !target.starts_with(book()) {
        return Err("the built book has only what is under docs/");
    }
    if anchor.is_empty() || is_markdown(&target) && Page::open(&target).anchors.contains(anchor) {
        Ok(())
    } else {
        Err("there is no such heading")
    }
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for path in all_pages() {
        for link in Page::open(&path).links {
            if let Err(reason) = follow(&path, &link) {
                broken.push(format!("{}: {link}: {reason}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_broken_link_is_noticed() {
    let from = book().join("SUMMARY.md");
    assert_eq!(follow(&from, "#summary"), Ok(()));
    assert_eq!(follow(&from, "#absent"), Err("there is no such heading"));
    assert_eq!(follow(&from, "absent.md"), Err("there is no such file"));
    assert_eq!(follow(&from, "../README.md"), Err("the built book has only what is under docs/"));
}

#[test]
fn headings_get_the_anchors_that_readers_see() {
    let page = Page::parse("# Level 4: `step_by`\n\n## Chip's\n\n## Chip's\n\n```sh\n# comment\n```\n");
    assert_eq!(page.anchors, ["level-4-step_by", "chips", "chips-1"].map(String::from).into());
}

#[test]
fn the_contents_list_every_page() {
    let contents = book().join("SUMMARY.md");
    let listed: Vec<_> = Page::open(&contents).links.iter().map(|link| book().join(link)).collect();
    for path in pages_under(&book()) {
        assert!(path == contents || listed.contains(&path), "add {} to SUMMARY.md", path.display());
    }
}

#[test]
fn every_page_with_rust_is_a_doctest() {
    let includes = fs::read_to_string(repository().join("book-tests/src/lib.rs")).unwrap();
    for path in all_pages().iter().filter(|path| Page::open(path).has_rust) {
        let name = path.strip_prefix(repository()).unwrap().display().to_string().replace('\\', "/");
        assert!(includes.contains(&format!("\"../../{name}\"")), "include {name} in book-tests/src/lib.rs");
    }
}
