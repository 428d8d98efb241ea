//! No file may make the loader panic or hang, and one that loads must run and print without a panic.
//!
//! Most changes here are sealed with new checksums. `FUZZ_CASES=3000 FUZZ_SEED=1` makes a longer run.

use fastrand::Rng;
use serde_json::{Value, json};
use tt_compile::{Array, Element, Executable, Section, Type};

use crate::models::{classifier, compiled, layers, mixture};
use crate::stored::{Stored, load};

const QUICK_CASES: u64 = 80;
const NUMBERS: [i128; 14] =
    [0, 1, 2, 3, 8, 31, 33, 64, 1000, 65_536, (1 << 31) - 1, (1 << 32) - 1, u64::MAX as i128, -1];

fn other_number(random: &mut Rng, number: i128) -> i128 {
    match random.u8(..4) {
        0 => number + 1,
        1 => number - 1,
        _ => NUMBERS[random.usize(..NUMBERS.len())],
    }
}

fn change_words(random: &mut Rng, text: &str) -> String {
    let mut words: Vec<String> = text.split(' ').map(String::from).collect();
    let statements: Vec<_> = (0..words.len()).filter(|&at| ["do", "set", "for", "if"].contains(&&*words[at])).collect();
    // Most of a program's words are declarations, so aim at a statement: all of it, or a word near its start.
    let (at, end) = match (statements.len(), random.u8(..4)) {
        (0 | 1, _) | (_, 0) => (random.usize(..words.len()), None),
        (count, aim) => {
            let number = random.usize(..count - 1);
            let start = statements[number];
            if aim == 1 {
                (start, Some(statements[number + 1]))
            } else {
                (random.usize(start..statements[number + 1]), None)
            }
        }
    };
    let kind = if end.is_some() { random.u8(..2) } else { random.u8(..16) };
    let end = end.unwrap_or(words.len().min(at + random.usize(1..12)));
    // A word that follows the same word elsewhere is likely to be of the right kind.
    let alike: Vec<_> = (1..words.len()).filter(|&other| at > 0 && words[other - 1] == words[at - 1]).collect();
    let digits = words[at].trim_start_matches(['v', 'p']);
    let prefix = &words[at][..words[at].len() - digits.len()];
    match (kind, digits.parse()) {
        (0, _) => _ = words.drain(at..end),
        (1, _) => _ = words.splice(at..at, words[at..end].to_vec()),
        (2, _) => words[at] = words[random.usize(..words.len())].clone(),
        (3..13, Ok(number)) => words[at] = format!("{prefix}{}", other_number(random, number)),
        _ => words[at] = words[random.choice(alike).unwrap_or(at)].clone(),
    }
    words.join(" ")
}

fn change(random: &mut Rng, value: &mut Value) {
    match value {
        Value::Object(fields) if random.u8(..50) > 0 => {
            let position = random.usize(..fields.len());
            change(random, fields.values_mut().nth(position).unwrap());
        }
        Value::Array(items) if !items.is_empty() => {
            let [at, other] = [(); 2].map(|()| random.usize(..items.len()));
            match random.u8(..20) {
                0 => _ = items.remove(at),
                1 => items.insert(other, items[at].clone()),
                2 => items.swap(at, other),
                _ => change(random, &mut items[at]),
            }
        }
        Value::String(text) => *text = change_words(random, text),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) => *value = json!(other_number(random, number.as_i128().unwrap())),
        _ => *value = [json!(null), json!(0), json!([]), json!("")][random.usize(..4)].clone(),
    }
}

/// A model of one launch, so that loading it is quick. What it reads becomes weights of zeros.
fn alone(whole: &Stored, launch: &Value) -> Stored {
    let item = |list: &str, number: &Value| whole.manifest[list][number.as_u64().unwrap() as usize].clone();
    let mut call = item("calls", &launch["call"]);
    let mut programs = Vec::new();
    for group in call["groups"].as_array_mut().unwrap() {
        programs.push(item("programs", &group["program"]));
        group["program"] = json!(programs.len() - 1);
    }
    let tensors: Vec<_> = launch["tensors"].as_array().unwrap().iter().map(|tensor| item("tensors", tensor)).collect();
    let launch = json!({ "call": 0, "tensors": (0..tensors.len()).collect::<Vec<_>>() });
    let step = json!({ "name": "", "origins": [], "nodes": [], "notes": [], "launches": [launch] });
    let manifest = json!({
        "board": whole.manifest["board"], "inputs": [], "fixed_inputs": [], "outputs": [], "graph": "",
        "tensors": tensors, "steps": [step], "calls": [call], "programs": programs,
    });
    let mut stored = Stored { version: whole.version, manifest, weights: whole.weights.clone() };
    let manifest = &mut stored.manifest;
    let start = stored.weights.len();
    for tensor in manifest["tensors"].as_array_mut().unwrap().iter_mut().filter(|it| it.get("bytes").is_none()) {
        let end = start + byte_count(tensor["spec"].as_str().unwrap());
        tensor["bytes"] = json!({ "start": start, "end": end });
        stored.weights.resize(end.max(stored.weights.len()), 0);
    }
    stored
}

/// That of a tensor such as `[ 5 40 ] f32 32 dram`.
fn byte_count(spec: &str) -> usize {
    let (shape, rest) = spec[1..].split_once("] ").unwrap();
    let words: Vec<_> = rest.split(' ').collect();
    let mut sides: Vec<usize> =
        [1, 1].into_iter().chain(shape.split_whitespace().map(|it| it.parse().unwrap())).collect();
    if let Ok(rows) = words[1].parse() {
        for (side, unit) in sides.iter_mut().rev().zip([32, rows]) {
            *side = side.next_multiple_of(unit);
        }
    }
    sides.iter().product::<usize>() * if words[0].ends_with("16") { 2 } else { 4 }
}

fn zeros(ty: &Type) -> Array {
    match ty.element {
        Element::Bf16 | Element::F16 | Element::F32 | Element::F64 => {
            Array::from_floats(ty.element, &ty.shape, vec![0.0; ty.count()])
        }
        _ => Array::from_integers(ty.element, &ty.shape, vec![0; ty.count()]),
    }
    .unwrap()
}

fn exercise(model: &Executable) {
    for section in [Section::Summary, Section::Signature, Section::Steps, Section::Memory, Section::Kernels] {
        model.inspect(section);
    }
    let inputs: Vec<_> = model.inputs().map(|(name, ty)| (name, zeros(ty))).collect();
    // Other data may be out of range, so an error is no fault.
    drop(model.run(&inputs));
}

#[test]
fn changed_files_load_or_are_refused() {
    let setting = |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let cases = setting("FUZZ_CASES", QUICK_CASES);
    let first = setting("FUZZ_SEED", 0) * cases;
    let graphs = if cases > QUICK_CASES { vec![layers(1, 64), classifier(), mixture()] } else { vec![layers(1, 64)] };
    let models: Vec<_> = graphs.iter().map(|graph| Stored::of(&compiled(graph))).collect();
    let mut launches = Vec::new();
    for whole in &models {
        for step in whole.manifest["steps"].as_array().unwrap() {
            launches.extend(step["launches"].as_array().unwrap().iter().map(|launch| alone(whole, launch)));
        }
    }

    let mut loaded = 0;
    let mut failed_checks = 0;
    let mut panicked = Vec::new();
    for seed in first..first + cases {
        let mut random = Rng::with_seed(seed);
        let part = ["programs", "programs", "programs", "programs", "calls", "calls", "", "bytes"][random.usize(..8)];
        let mut stored =
            if part.is_empty() { models[0].clone() } else { launches[random.usize(..launches.len())].clone() };
        for _ in 0..random.u8(1..3) {
            match stored.manifest.get_mut(part) {
                Some(list) => change(&mut random, list),
                None => change(&mut random, &mut stored.manifest),
            }
        }
        let mut bytes = stored.sealed();
        if part == "bytes" {
            bytes[random.usize(..300)] = random.choice(*b"0123456789\"{}[],:\0\xff").unwrap();
        }
        println!("seed {seed}");
        match load(&bytes) {
            Ok(model) => {
                loaded += 1;
                if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| exercise(&model))).is_err() {
                    panicked.push(seed);
                }
            }
            Err(error) if error.to_string().contains("breaks a rule that every") => panicked.push(seed),
            Err(error) => failed_checks += u64::from(error.to_string().contains("fails its checks")),
        }
    }
    println!("of {cases} files, {loaded} loaded and {failed_checks} failed the checks of their launches");
    assert!(panicked.is_empty(), "these seeds panicked: {panicked:?}");
    assert!(loaded + failed_checks > cases / 5 && failed_checks > 0, "too few changes reach the launches");
}
