//! The launches in the order of time, under their labels.

use std::fmt::{self, Formatter};
use std::sync::Arc;
use std::time::Duration;

use super::{Launches, Name, Time, class_of};
use crate::profile::LaunchTime;
use crate::profile::totals::Totals;

/// A label that is narrower than this share of the whole is left out, and narrower launches are joined.
const NARROWEST: f64 = 1.0 / 400.0;
/// A label needs this share of the whole for its text.
const NARROWEST_TEXT: f64 = 1.0 / 40.0;
/// From this share on, a launch is set apart from the next.
const NARROWEST_APART: f64 = 2.0 * NARROWEST;
const MAX_DEPTH: usize = 3;

pub(super) fn write(f: &mut Formatter<'_>, launches: &[LaunchTime], all: &Totals) -> fmt::Result {
    let whole = all.time + all.overhead;
    writeln!(f, "<h2>In order</h2>")?;
    write!(f, r#"<p class="note">The time of the kernels by what limits them:"#)?;
    for (name, time) in all.bottlenecks() {
        let share = 100.0 * time.div_duration_f64(all.time);
        write!(f, r#" <span class="kind"><i class="key {}"></i> {name} {share:.0}%</span>"#, class_of(name))?;
    }
    writeln!(f, "</p>")?;
    for depth in 0..MAX_DEPTH {
        write_labels(f, launches, depth, whole)?;
    }
    write_launches(f, launches, whole)?;
    writeln!(f, r#"<div class="ends"><span>0</span><span>{}</span></div>"#, Time(whole))
}

/// The share of `whole` that launches take, with their overhead.
fn share(launches: &[LaunchTime], whole: Duration) -> f64 {
    launches.iter().map(|launch| launch.overhead + launch.time).sum::<Duration>().div_duration_f64(whole)
}

fn write_labels(f: &mut Formatter<'_>, launches: &[LaunchTime], depth: usize, whole: Duration) -> fmt::Result {
    let label = |launch: &LaunchTime| launch.labels.get(depth).map(Arc::as_ptr);
    let mut start = 0.0;
    let mut shown = Vec::new();
    for run in launches.chunk_by(|a, b| label(a) == label(b)) {
        let width = share(run, whole);
        if let Some(text) = run[0].labels.get(depth).filter(|_| width >= NARROWEST) {
            shown.push((text, start, width));
        }
        start += width;
    }
    if shown.is_empty() {
        return Ok(());
    }
    write!(f, r#"<div class="lane">"#)?;
    for (text, start, width) in shown {
        let title = format!("{}: {}", Name(text), Time(whole.mul_f64(width)));
        let text = Name(if width >= NARROWEST_TEXT { text } else { "" });
        write!(f, r#"<i style="left:{:.2}%;width:{:.2}%" title="{title}">{text}</i>"#, 100.0 * start, 100.0 * width)?;
    }
    writeln!(f, "</div>")
}

/// A joined run of launches has a band for each bottleneck, as high as its share of the time.
fn write_launches(f: &mut Formatter<'_>, launches: &[LaunchTime], whole: Duration) -> fmt::Result {
    write!(f, r#"<div class="launches">"#)?;
    let mut first = 0;
    let mut width = 0.0;
    for last in 0..launches.len() {
        width += share(&launches[last..=last], whole);
        let is_next_wide = launches.get(last + 1..=last + 1).is_none_or(|next| share(next, whole) >= NARROWEST);
        if width < NARROWEST && !is_next_wide {
            continue;
        }
        let totals = Totals::of(&launches[first..=last]);
        let title = match &launches[first..=last] {
            [launch] => format!("{} limited by {}", Name(&launch.operation), launch.bottleneck.name()),
            _ => Launches(totals.launches).to_string(),
        };
        let class = if width >= NARROWEST_APART { r#" class="apart""# } else { "" };
        let figures = format!("{}, {:.1}×", Time(totals.time), totals.distance());
        write!(f, r#"<b{class} style="flex:{:.0}" title="{title}: {figures}">"#, 1e5 * width)?;
        let mut bands = totals.bottlenecks().to_vec();
        bands.sort_by_key(|(name, _)| class_of(name));
        for (name, time) in bands {
            let height = 100.0 * time.div_duration_f64(totals.time);
            write!(f, r#"<i class="{}" style="flex:{height:.0}"></i>"#, class_of(name))?;
        }
        write!(f, "</b>")?;
        first = last + 1;
        width = 0.0;
    }
    writeln!(f, "</div>")
}
