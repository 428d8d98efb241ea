//! Mutations of the test modules get a graph or an error, and never a panic.
//!
//! `TTIR_FUZZ_CASES` makes the run longer. With `--nocapture` it prints how the cases ended, and the slowest.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tt_compile::Bindings;

use crate::{MODULES, file};

const NUMBERS: &str =
    "0 1 2 3 4 -1 -2 33 4096 65536 2147483647 -2147483648 4294967296 9223372036854775807 -9223372036854775808";
const ELEMENTS: [&str; 10] = ["f32", "bf16", "f16", "f64", "i1", "ui8", "i16", "i32", "i64", "ui64"];

fn choose<'a>(random: &mut Rng, items: impl IntoIterator<Item = &'a str>) -> &'a str {
    random.choice(items.into_iter().collect::<Vec<_>>()).unwrap_or("0")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"._".contains(letter)).filter(|word| !word.is_empty())
}

/// A change that mostly keeps the syntax, so that the case reaches the operations.
fn change_meaning(random: &mut Rng, text: &str, operations: &[&str]) -> String {
    let number = choose(random, NUMBERS.split(' '));
    match random.u8(..6) {
        0 => {
            let old = choose(random, words(text).filter(|word| word.starts_with("ttir.")));
            text.replace(old, choose(random, operations.iter().copied()))
        }
        1 => {
            let old = format!("x{}>", choose(random, ELEMENTS));
            let new = format!("x{}>", choose(random, ELEMENTS));
            text.replace(&old, &new)
        }
        2 => text.replace(&format!("{}x", random.u8(1..4)), &format!("{}x", number.trim_start_matches('-'))),
        3 => {
            let old = choose(random, text.split("tensor<").skip(1).filter_map(|rest| rest.split('>').next()));
            let shape: String = (0..random.u8(..6)).map(|_| format!("{}x", random.u8(..4))).collect();
            text.replace(&format!("<{old}>"), &format!("<{shape}{}>", choose(random, ELEMENTS)))
        }
        _ => {
            let starts_number = |&at: &usize| text[at + 1..].starts_with(|letter: char| letter.is_ascii_digit());
            let places: Vec<_> = text.match_indices(' ').map(|(at, _)| at).filter(starts_number).collect();
            let Some(at) = random.choice(places) else { return text.into() };
            format!(
                "{} {number}{}",
                &text[..at],
                text[at + 1..].trim_start_matches(|letter: char| letter.is_ascii_digit())
            )
        }
    }
}

fn change_bytes(random: &mut Rng, bytes: &mut Vec<u8>) {
    let start = random.usize(..=bytes.len());
    let range = start..(start + random.usize(..12)).min(bytes.len());
    let new = match random.u8(..4) {
        0 => Vec::new(),
        1 => bytes[range.clone()].repeat(random.usize(2..80)),
        2 => choose(random, "é \" \\ // \n < > [ ] { } ( ) , : # ! % @ - 0x".split(' ')).into(),
        _ => vec![random.u8(..)],
    };
    bytes.splice(range, new);
}

#[test]
fn no_mutation_panics() {
    let cases = std::env::var("TTIR_FUZZ_CASES").map_or(1500, |cases| cases.parse().unwrap());
    let (whole, parted): (Vec<_>, Vec<_>) = MODULES.into_iter().partition(|module| module.contains("module"));
    let functions = parted.iter().flat_map(|module| module.split("\n\n"));
    let without_comments = functions.map(|function| &function[function.find("func.func").unwrap()..]);
    let seeds: Vec<_> = without_comments.chain(whole.repeat(12)).collect();
    let operations: Vec<_> = MODULES.into_iter().flat_map(words).filter(|word| word.starts_with("ttir.")).collect();
    let file = file("");
    let mut endings = BTreeMap::new();
    let mut slowest = (Duration::ZERO, String::new());
    for case in 0..cases {
        let random = &mut Rng::with_seed(case);
        let seed = choose(random, seeds.iter().copied());
        let name = choose(random, seed.split(" @").skip(1).filter_map(|rest| words(rest).next()));
        let text = (0..random.u8(..4)).fold(seed.to_owned(), |text, _| change_meaning(random, &text, &operations));
        let mut bytes = text.into_bytes();
        while bytes == seed.as_bytes() || random.u8(..8) == 0 {
            change_bytes(random, &mut bytes);
        }
        std::fs::write(&file, &bytes).unwrap();

        let start = Instant::now();
        let outcome = std::panic::catch_unwind(|| {
            let graph = tt_compile::import(file.path(), Some(name), &Bindings::default());
            graph.map(|graph| graph.to_string()).map_err(|error| (error.code(), error.to_string()))
        });
        let shown = String::from_utf8_lossy(&bytes).into_owned();
        let Ok(outcome) = outcome else { panic!("case {case} panics:\n{shown}") };
        *endings.entry(outcome.map_or_else(|(code, _)| code.to_string(), |_| "graph".into())).or_insert(0) += 1;
        slowest = slowest.max((start.elapsed(), shown));
    }
    println!("{endings:?}\nthe slowest took {:?}:\n{}", slowest.0, slowest.1);
    for ending in ["graph", "TT0801", "TT0802", "TT0804"] {
        assert!(endings.get(ending).is_some_and(|&count| count > cases / 200), "{endings:?}");
    }
}
