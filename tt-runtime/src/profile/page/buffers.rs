//! How full each buffer is over time.

use std::fmt::{self, Formatter};

use tt_kernel_ir::fault;

use super::Text;
use crate::launch::BufferId;
use crate::noc::Cycle;
use crate::profile::{Profile, RingProfile, percent};

const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 100.0;

pub(super) fn write(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    if profile.rings.is_empty() {
        return Ok(());
    }
    let note = match profile.history {
        Some(_) => "Pages pushed and not yet popped, from start to end: the mean of the cores, and their range.",
        None => "To see how full they are over time, launch with <code>.trace(true)</code>.",
    };
    writeln!(f, "<h2>Buffers</h2>\n<p class=\"note\">{note}</p>\n<div class=\"buffers\">")?;
    for (id, buffer) in BufferId::enumerate(&profile.buffers) {
        let rings: Vec<_> = profile.rings.iter().filter(|ring| ring.buffer == id).collect();
        if rings.is_empty() {
            continue;
        }
        let mean = |wait: fn(&RingProfile) -> Cycle| {
            percent(profile.share(rings.iter().map(|ring| wait(ring)).sum()) / rings.len() as f64)
        };
        let name = Text(&buffer.name);
        let depth = fault::count(buffer.depth, "page");
        let waits = format!("starved {}, full {}", mean(|ring| ring.starved), mean(|ring| ring.full));
        writeln!(f, "<figure><figcaption><b><code>{name}</code></b> {depth}<span>{waits}</span></figcaption>")?;
        if let Some(history) = &profile.history {
            let cores: Vec<_> = rings.iter().map(|ring| history.occupancy[ring.id].means(profile.cycles)).collect();
            chart(f, &cores, profile.cycles, buffer.depth)?;
        }
        writeln!(f, "</figure>")?;
    }
    writeln!(f, "</div>")
}

/// `cores` all have the same intervals.
fn chart(f: &mut Formatter<'_>, cores: &[Vec<(Cycle, f64)>], end: Cycle, depth: u32) -> fmt::Result {
    let x = |time: Cycle| WIDTH * time as f64 / end.max(1) as f64;
    let steps = |summary: &dyn Fn(Vec<f64>) -> f64| {
        let steps = cores[0].iter().enumerate().flat_map(|(index, (start, _))| {
            let y = HEIGHT * (1.0 - summary(cores.iter().map(|core| core[index].1).collect()) / f64::from(depth));
            let next = cores[0].get(index + 1).map_or(end, |(start, _)| *start);
            [*start, next].map(|time| format!("{:.1},{y:.1}", x(time)))
        });
        steps.collect::<Vec<_>>()
    };
    let mean = steps(&|pages| pages.iter().sum::<f64>() / pages.len() as f64).join(" ");
    let mut range = steps(&|pages| pages.into_iter().fold(f64::MIN, f64::max));
    range.extend(steps(&|pages| pages.into_iter().fold(f64::MAX, f64::min)).into_iter().rev());
    writeln!(f, r#"<svg viewBox="0 -2 {WIDTH} {}" preserveAspectRatio="none" role="img""#, HEIGHT + 4.0)?;
    writeln!(f, r#" aria-label="Filled pages over time"><path class="limits" d="M0 0H{WIDTH}M0 {HEIGHT}H{WIDTH}"/>"#)?;
    writeln!(
        f,
        r#"<polygon class="range" points="{}"/><polyline class="mean" points="{mean}"/></svg>"#,
        range.join(" ")
    )?;
    writeln!(f, r#"<div class="ends"><span>0</span><span>{end} cycles</span></div>"#)
}
