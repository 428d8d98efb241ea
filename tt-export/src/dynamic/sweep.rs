//! The choices for which a dynamic export is verified: all of them, or the edges of the ranges and a seeded sample.

use fastrand::Rng;
use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::scalar::{Word, from_float, to_float};

use super::host::{Choice, Host};

/// Ranges with more combinations are not searched for all that meet the conditions.
pub(super) const MOST_SEARCHED: Word = 1 << 16;
/// Draws for each point that is wanted, since the conditions may rule most out.
const DRAWS: usize = 200;

/// A value for each choice.
pub(super) type Point = Vec<Word>;

pub(super) struct Sweep {
    pub points: Vec<Point>,
    /// Whether the exported function takes no others.
    pub is_complete: bool,
}

pub(super) fn sweep(host: &Host, most: usize) -> Sweep {
    if let Some(points) = every_point(host, most) {
        return Sweep { points, is_complete: true };
    }
    let choices = &host.choices[1..];
    let mut random = Rng::with_seed(0);
    let mut points = Vec::new();
    let mut add = |points: &mut Vec<Point>, draw: &mut dyn FnMut(&mut Rng, usize) -> Point| {
        let found = (0..DRAWS).map(|attempt| draw(&mut random, attempt)).find(|point| host.admits(point));
        points.extend(found.filter(|point| !points.contains(point)));
    };
    // The corners where all are least and all are greatest come first. A corner that is ruled out moves inwards.
    let corners = 1_u64 << choices.len().min(32);
    for corner in [0, corners - 1].into_iter().chain(1..corners - 1).take(most.div_ceil(2)) {
        add(&mut points, &mut |random, attempt| {
            let is_top = |index: usize| corner >> (index % 32) & 1 == 1;
            point(choices, |index, choice| near_edge(random, choice, is_top(index), attempt))
        });
    }
    // Each edge also meets ordinary values of the others.
    for edge in (0..2 * choices.len()).take(most / 4) {
        add(&mut points, &mut |random, attempt| {
            point(choices, |index, choice| match index == edge / 2 {
                true => near_edge(random, choice, edge % 2 == 1, attempt),
                false => anywhere(random, choice),
            })
        });
    }
    for _ in 0..2 * most {
        if points.len() < most {
            add(&mut points, &mut |random, _| point(choices, |_, choice| anywhere(random, choice)));
        }
    }
    Sweep { points, is_complete: false }
}

fn point(choices: &[Choice], mut value: impl FnMut(usize, &Choice) -> Word) -> Point {
    [0].into_iter().chain(choices.iter().enumerate().map(|(index, choice)| value(index, choice))).collect()
}

/// All that meet the conditions, unless those are more than `most`.
fn every_point(host: &Host, most: usize) -> Option<Vec<Point>> {
    let choices = &host.choices[1..];
    let len = |choice: &Choice| choice.greatest - choice.least + 1;
    let combinations = choices.iter().try_fold(1, |count: Word, choice| {
        (!choice.ty.is_float()).then(|| count * len(choice)).filter(|count| *count <= MOST_SEARCHED)
    })?;
    let numbered = |mut number: Word| {
        point(choices, |_, choice| {
            let value = choice.least + number % len(choice);
            number /= len(choice);
            value
        })
    };
    let points: Vec<_> = (0..combinations).map(numbered).filter(|point| host.admits(point)).take(most + 1).collect();
    (points.len() <= most).then_some(points)
}

/// An edge at the first attempt, and at later ones a value ever further from it.
fn near_edge(random: &mut Rng, choice: &Choice, is_top: bool, attempt: usize) -> Word {
    let edge = if is_top { choice.greatest } else { choice.least };
    if attempt == 0 || random.bool() {
        return edge;
    } else if choice.ty.is_float() || attempt > DRAWS / 2 {
        return anywhere(random, choice);
    }
    let distance = random.i128(1..=attempt as Word);
    let value = if is_top { edge - distance } else { edge + distance };
    rounded(random, value).clamp(choice.least, choice.greatest)
}

/// Each order of magnitude is as likely as the next, so most launches are small.
fn anywhere(random: &mut Rng, choice: &Choice) -> Word {
    if choice.ty.is_float() {
        let (least, greatest) = (to_float(choice.least), to_float(choice.greatest));
        return from_float((((greatest - least) * random.f64() + least).clamp(least, greatest) as f32).into());
    }
    let len = (choice.greatest - choice.least + 1) as f64;
    let value = choice.least + (len + 1.0).powf(random.f64().sqrt()) as Word - 1;
    rounded(random, value).clamp(choice.least, choice.greatest)
}

/// Now and then a multiple of a tile's side or of another power of two, or a neighbour of one.
fn rounded(random: &mut Rng, value: Word) -> Word {
    let unit: Word = if random.bool() { TILE_SIDE.into() } else { 1 << random.u32(1..9) };
    let multiple = (value + unit / 2).div_euclid(unit) * unit;
    match random.u8(..6) {
        0 | 1 if multiple != 0 => multiple,
        2 if multiple != 0 => multiple + random.i128(-1..=1),
        _ => value,
    }
}
