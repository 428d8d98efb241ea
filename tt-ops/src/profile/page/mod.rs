//! A profile as one HTML page, with no script and nothing to fetch.
//!
//! Its size does not grow with the launches: they are added up, and every list and picture has a limit.

mod chart;
mod table;

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use tt_runtime::__private::{STYLE, Text};

use super::Profile;
use super::totals::Totals;

/// A longer name is cut.
const MAX_CHARACTERS: usize = 160;

pub(super) struct Page<'a>(pub &'a Profile);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let profile = self.0;
        writeln!(f, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
        writeln!(f, "<title>Predicted time</title>\n<style>\n{STYLE}{}</style>", include_str!("style.css"))?;
        write!(f, "<header><h1>Predicted time</h1>")?;
        let Some(chip) = profile.longest.map(|chip| &profile.chips[chip]).filter(|chip| !chip.launches.is_empty())
        else {
            return writeln!(f, "<p>Nothing was launched.</p></header>\n</html>");
        };
        let launches = &chip.launches;
        let all = Totals::of(launches);
        let which = if profile.chips.len() > 1 { ", which took longest" } else { "" };
        writeln!(f, "<p>{} on {}{which}</p></header>", Launches(all.launches), Name(&chip.name))?;

        writeln!(f, r#"<div class="meters">"#)?;
        writeln!(f, "<div><b>{}</b> in all</div>", Time(all.time + all.overhead))?;
        writeln!(f, "<div><b>{}</b> in kernels</div>", Time(all.time))?;
        writeln!(f, "<div><b>{}</b> to launch them</div>", Time(all.overhead))?;
        writeln!(f, "<div><b>{}</b> at their rooflines</div>", Time(all.roofline))?;
        writeln!(f, "<div><b>{:.1}×</b> from the roofline</div>\n</div>", all.distance())?;
        chart::write(f, launches, &all)?;
        table::write_operations(f, launches, &all)?;
        table::write_labels(f, launches, &all)?;
        table::write_gains(f, launches, &all)?;
        table::write_chips(f, &profile.chips, &all)?;
        writeln!(f, "</html>")
    }
}

/// A user's text, of a length that a line can hold.
struct Name<'a>(&'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(MAX_CHARACTERS) {
            Some((end, _)) => write!(f, "{}…", Text(&self.0[..end])),
            None => Text(self.0).fmt(f),
        }
    }
}

/// A time with three or four digits.
struct Time(Duration);

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0.as_secs_f64() {
            seconds @ 1.0.. => write!(f, "{seconds:.2} s"),
            seconds @ 1e-3.. => write!(f, "{:.2} ms", seconds * 1e3),
            seconds => write!(f, "{:.1} µs", seconds * 1e6),
        }
    }
}

struct Launches(u64);

impl Display for Launches {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} launch{}", self.0, if self.0 == 1 { "" } else { "es" })
    }
}

/// The style class of a kind of bottleneck.
fn class_of(bottleneck: &str) -> &'static str {
    match bottleneck {
        "DRAM" => "dram",
        "NoC" | "fabric" => "noc",
        "math" | "unpacking" | "packing" => "math",
        "instructions" => "scalar",
        _ => "wait",
    }
}
