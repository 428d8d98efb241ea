//! Launches added up: by operation, by kind of launch, and by label.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use super::LaunchTime;

/// Some launches together.
#[derive(Clone, Default)]
pub(super) struct Totals {
    pub launches: u64,
    pub time: Duration,
    pub overhead: Duration,
    pub roofline: Duration,
    pub dram_bytes: u64,
    /// The time of the launches that each kind of bottleneck limits.
    bottlenecks: Vec<(&'static str, Duration)>,
}

impl Totals {
    pub fn of<'a>(launches: impl IntoIterator<Item = &'a LaunchTime>) -> Self {
        let mut totals = Self::default();
        for launch in launches {
            totals.launches += 1;
            totals.time += launch.time;
            totals.overhead += launch.overhead;
            totals.roofline += launch.roofline.time();
            totals.dram_bytes += launch.roofline.dram_bytes;
            let name = launch.bottleneck.name();
            match totals.bottlenecks.iter_mut().find(|(other, _)| *other == name) {
                Some((_, time)) => *time += launch.time,
                None => totals.bottlenecks.push((name, launch.time)),
            }
        }
        totals.bottlenecks.sort_by_key(|(_, time)| Reverse(*time));
        totals
    }

    /// The one that limits the most time first.
    pub fn bottlenecks(&self) -> &[(&'static str, Duration)] {
        &self.bottlenecks
    }

    /// The time as a multiple of the roofline's. There must be a launch.
    pub fn distance(&self) -> f64 {
        self.time.div_duration_f64(self.roofline)
    }

    /// What the launches take beyond their rooflines.
    pub fn excess(&self) -> Duration {
        self.time.saturating_sub(self.roofline)
    }
}

/// The launches that share each key, in the order of their first ones.
pub(super) fn group_by<'a, K: Copy + Eq + Hash>(
    launches: impl IntoIterator<Item = &'a LaunchTime>,
    key: impl Fn(&'a LaunchTime) -> K,
) -> Vec<(K, Vec<&'a LaunchTime>)> {
    let mut places = HashMap::new();
    let mut groups = Vec::new();
    for launch in launches {
        let place = *places.entry(key(launch)).or_insert_with(|| {
            groups.push((key(launch), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(launch);
    }
    groups
}

/// The totals of the launches that share each key, the longest first.
pub(super) fn totals_by<'a, K: Copy + Eq + Hash>(
    launches: impl IntoIterator<Item = &'a LaunchTime>,
    key: impl Fn(&'a LaunchTime) -> K,
) -> Vec<(K, Totals)> {
    let groups = group_by(launches, key).into_iter();
    let mut totals: Vec<_> = groups.map(|(key, launches)| (key, Totals::of(launches))).collect();
    totals.sort_by_key(|(_, totals)| Reverse(totals.time));
    totals
}
