//! The tables of the page. A row that has parts is a `details` element, which opens without a script.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use super::{Name, Time, class_of};
use crate::profile::totals::{Totals, group_by, totals_by};
use crate::profile::{ChipLaunches, LaunchTime};

/// The rows that a table has for its labels or operations, with all their parts.
const MAX_ROWS: usize = 400;
/// The kinds of launch that are shown of an operation, and of all.
const MAX_KINDS: usize = 12;
/// Labels that nest deeper count with the one around them.
const MAX_DEPTH: usize = 8;
/// From this distance on, the roofline is marked as far.
const FAR: f64 = 2.0;

pub(super) fn write_operations(f: &mut Formatter<'_>, launches: &[LaunchTime], all: &Totals) -> fmt::Result {
    let note =
        "Open a row for its tensors. A bar is the share of the kernels' time, and its solid part is the roofline.";
    open_table(f, "By operation", note, "operation")?;
    let mut groups: Vec<_> = with_totals(group_by(launches, |launch| launch.operation.as_str())).collect();
    groups.sort_by_key(|(.., totals)| Reverse(totals.time));
    let shown = groups.len().min(MAX_ROWS / MAX_KINDS);
    for (name, launches, totals) in &groups[..shown] {
        writeln!(f, "<details><summary>{}</summary>", Cells(Name(name), totals, all))?;
        let mut kinds: Vec<_> = with_totals(group_by(launches.iter().copied(), kind_of)).collect();
        kinds.sort_by_key(|(.., totals)| Reverse(totals.time));
        let shown = kinds.len().min(MAX_KINDS);
        for ((_, tensors, cores), _, totals) in &kinds[..shown] {
            writeln!(f, "<p>{}</p>", Cells(Tensors(tensors, *cores), totals, all))?;
        }
        write_rest(f, &kinds[shown..], all)?;
        writeln!(f, "</details>")?;
    }
    write_rest(f, &groups[shown..], all)?;
    close_table(f)
}

pub(super) fn write_labels(f: &mut Formatter<'_>, launches: &[LaunchTime], all: &Totals) -> fmt::Result {
    if launches.iter().all(|launch| launch.labels.is_empty()) {
        return Ok(());
    }
    let note = "In the order of their first launches. Labels with the same text in the same place are added up.";
    open_table(f, "By label", note, "label")?;
    write_level(f, launches.iter().collect(), 0, MAX_ROWS, all)?;
    close_table(f)?;

    // With a label for each layer, this is where the same part of all layers comes together.
    let innermost = totals_by(launches, |launch| launch.labels().last());
    if launches.iter().any(|launch| launch.labels.len() > 1) {
        open_table(f, "By innermost label", "The longest, wherever they stand.", "label")?;
        for (label, totals) in innermost.iter().take(MAX_KINDS) {
            writeln!(f, "<p>{}</p>", Cells(Name(label.unwrap_or("no label")), totals, all))?;
        }
        close_table(f)?;
    }
    Ok(())
}

/// What a row under a label stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part<'a> {
    Label(&'a str),
    Operation(&'a str),
}

/// Writes the labels at `depth`, and the operations that have none there, in at most `budget` rows and one for the rest.
///
/// What the rows of this level leave of the budget goes to their parts, by their share of the time.
fn write_level(
    f: &mut Formatter<'_>,
    launches: Vec<&LaunchTime>,
    depth: usize,
    budget: usize,
    all: &Totals,
) -> fmt::Result {
    let level = Totals::of(launches.iter().copied());
    let parts = group_by(launches, |launch| match launch.labels.get(depth).filter(|_| depth < MAX_DEPTH) {
        Some(label) => Part::Label(label),
        None => Part::Operation(&launch.operation),
    });
    let mut parts: Vec<_> = with_totals(parts).collect();
    if parts.len() > budget {
        parts.sort_by_key(|(.., totals)| Reverse(totals.time));
    }
    let rest = parts.split_off(parts.len().min(budget));
    let spare = budget - parts.len();
    // A label around everything says nothing by itself.
    let open = if parts.len() == 1 { " open" } else { "" };
    for (part, launches, totals) in parts {
        let share = (spare as f64 * totals.time.div_duration_f64(level.time)) as usize;
        match part {
            Part::Label(label) if share > 1 => {
                writeln!(f, "<details{open}><summary>{}</summary>", Cells(Name(label), &totals, all))?;
                write_level(f, launches, depth + 1, share - 1, all)?;
                writeln!(f, "</details>")?;
            }
            Part::Label(label) => writeln!(f, "<p>{}</p>", Cells(Name(label), &totals, all))?,
            Part::Operation(name) => {
                writeln!(f, "<p>{}</p>", Cells(format_args!("<code>{}</code>", Name(name)), &totals, all))?;
            }
        }
    }
    write_rest(f, &rest, all)
}

pub(super) fn write_gains(f: &mut Formatter<'_>, launches: &[LaunchTime], all: &Totals) -> fmt::Result {
    let note = "The launches that take the most time beyond their rooflines. Those with the same tensors are added up.";
    open_table(f, "Most to gain", note, "launch")?;
    let mut kinds = totals_by(launches, kind_of);
    kinds.sort_by_key(|(_, totals)| Reverse(totals.excess()));
    for ((operation, tensors, cores), totals) in kinds.iter().take(MAX_KINDS) {
        let name = format!("{} {}", Name(operation), Tensors(tensors, *cores));
        writeln!(f, "<p>{}</p>", Cells(name, totals, all))?;
    }
    close_table(f)
}

pub(super) fn write_chips(f: &mut Formatter<'_>, chips: &[ChipLaunches], longest: &Totals) -> fmt::Result {
    if chips.len() < 2 {
        return Ok(());
    }
    open_table(f, "By chip", "A share is of the chip that took longest. Idle chips are left out.", "chip")?;
    for chip in chips.iter().filter(|chip| !chip.launches.is_empty()).take(MAX_ROWS) {
        writeln!(f, "<p>{}</p>", Cells(Name(&chip.name), &Totals::of(&chip.launches), longest))?;
    }
    close_table(f)
}

/// Launches that agree in this differ only in their scalars and their data.
fn kind_of(launch: &LaunchTime) -> (&str, &str, u32) {
    (&launch.operation, &launch.tensors, launch.cores)
}

type Group<'a, K> = (K, Vec<&'a LaunchTime>, Totals);

fn with_totals<K>(groups: Vec<(K, Vec<&LaunchTime>)>) -> impl Iterator<Item = Group<'_, K>> {
    groups.into_iter().map(|(key, launches)| {
        let totals = Totals::of(launches.iter().copied());
        (key, launches, totals)
    })
}

/// One row for the groups that have no room.
fn write_rest<K>(f: &mut Formatter<'_>, rest: &[Group<'_, K>], all: &Totals) -> fmt::Result {
    if rest.is_empty() {
        return Ok(());
    }
    let totals = Totals::of(rest.iter().flat_map(|(_, launches, _)| launches.iter().copied()));
    writeln!(f, "<p>{}</p>", Cells(format_args!("<small>{} more</small>", rest.len()), &totals, all))
}

fn open_table(f: &mut Formatter<'_>, title: &str, note: &str, first_column: &str) -> fmt::Result {
    writeln!(f, r#"<h2>{title}</h2><p class="note">{note}</p>"#)?;
    write!(f, r#"<div class="lines"><div class="rows"><p class="head"><span>{first_column}</span>"#)?;
    for column in ["launches", "time", "share", "", "roofline", "distance", "DRAM GB/s", "bottleneck"] {
        write!(f, "<span>{column}</span>")?;
    }
    writeln!(f, "</p>")
}

fn close_table(f: &mut Formatter<'_>) -> fmt::Result {
    writeln!(f, "</div></div>")
}

struct Tensors<'a>(&'a str, u32);

impl Display for Tensors<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(tensors, cores) = *self;
        write!(f, "<small>{} on {cores} core{}</small>", Name(tensors), if cores == 1 { "" } else { "s" })
    }
}

/// The cells of a row: its name as HTML, its launches, and all those that its share is of.
struct Cells<'a, N>(N, &'a Totals, &'a Totals);

impl<N: Display> Display for Cells<'_, N> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(name, totals, all) = self;
        let [share, least] = [totals.time, totals.roofline].map(|time| 100.0 * time.div_duration_f64(all.time));
        write!(f, "<span>{name}</span><span>{}</span><span>{}</span>", totals.launches, Time(totals.time))?;
        write!(
            f,
            r#"<span>{share:.1}%</span><span class="share" style="--all:{share:.1}%;--least:{least:.1}%"></span>"#
        )?;
        let class = if totals.distance() >= FAR { r#" class="far""# } else { "" };
        write!(f, "<span>{}</span><span{class}>{:.1}×</span>", Time(totals.roofline), totals.distance())?;
        write!(f, "<span>{:.0}</span>", totals.dram_bytes as f64 / totals.time.as_nanos() as f64)?;
        let (bottleneck, time) = totals.bottlenecks()[0];
        write!(f, r#"<span><i class="key {}"></i> {bottleneck}"#, class_of(bottleneck))?;
        if totals.bottlenecks().len() > 1 {
            write!(f, " <small>{:.0}%</small>", 100.0 * time.div_duration_f64(totals.time))?;
        }
        write!(f, "</span>")
    }
}
