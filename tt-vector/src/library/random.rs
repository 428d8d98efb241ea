//! Random numbers that depend only on a seed, on a number for the tile, and on the element's place in it.

use super::*;
use crate::vector;

/// One round of Threefry.
#[vector]
fn mix(a: u32, b: u32, places: u32) -> (u32, u32) {
    let sum = a + b;
    (sum, (b << places | b >> (32 - places)) ^ sum)
}

/// Threefry-2x32 with 13 rounds (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"), and the key
/// `(key, 0)`. It needs no multiplication.
#[vector]
pub fn threefry(key: u32, counter_low: u32, counter_high: u32) -> (u32, u32) {
    let (mut a, mut b) = (counter_low + key, counter_high);
    (a, b) = mix(a, b, 13);
    (a, b) = mix(a, b, 15);
    (a, b) = mix(a, b, 26);
    (a, b) = mix(a, b, 6);
    (a, b) = mix(a, b + (key ^ 0x1BD1_1BDA) + 1, 17);
    (a, b) = mix(a, b, 29);
    (a, b) = mix(a, b, 16);
    (a, b) = mix(a, b, 24);
    (a, b) = mix(a + (key ^ 0x1BD1_1BDA), b + key + 2, 13);
    (a, b) = mix(a, b, 15);
    (a, b) = mix(a, b, 26);
    (a, b) = mix(a, b, 6);
    mix(a + key, b + 3, 17)
}

#[vector]
fn random_words(seed: u32, tile: u32) -> (u32, u32) {
    threefry(seed, tile, (row() << 5) + column())
}

/// 32 random bits. Give each tile that you fill another `tile`, such as its index in the tensor.
#[vector]
pub fn random_bits(seed: u32, tile: u32) -> u32 {
    let (word, _) = random_words(seed, tile);
    word
}

/// The first `places` bits of a word, as a number from 0 to below 1.
#[vector]
fn unit_interval(word: u32, places: u32) -> f32 {
    sign_magnitude_to_f32(word >> (32 - places)) * f32::from_bits((127 - places) << 23)
}

/// A number from 0 to below 1, with 24 random bits. In a 16-bit DST it has 8, so that it cannot round to 1.
#[vector]
pub fn random_uniform(seed: u32, tile: u32) -> f32 {
    unit_interval(random_bits(seed, tile), if is_wide() { 24 } else { 8 })
}

/// A standard normal number, by the method of Box and Muller.
#[vector]
pub fn random_normal(seed: u32, tile: u32) -> f32 {
    let (first, second) = random_words(seed, tile);
    let radius = sqrt(log(1.0 - unit_interval(first, 24)) * -2.0);
    radius * fast_sin((unit_interval(second, 24) - 0.5) * std::f32::consts::TAU)
}

/// 0 with the chance `rate`, which is below 1, and else `x / (1 - rate)`.
#[vector]
pub fn dropout(x: f32, rate: f32, seed: u32, tile: u32) -> f32 {
    let margin = unit_interval(random_bits(seed, tile), 24) - rate;
    let kept = x * inverse(1.0 - rate);
    if margin.is_sign_negative() { 0.0 } else { keeping_nan(kept) }
}
