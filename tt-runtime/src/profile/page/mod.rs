//! A profile as one HTML page, with no script and nothing to fetch.

mod buffers;
mod chip;
mod lines;

use std::fmt::{self, Display, Formatter, Write};

use super::{Profile, percent};

/// The style sheet that every page starts from.
pub const STYLE: &str = include_str!("style.css");

pub(crate) struct Page<'a>(pub &'a Profile);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let profile = self.0;
        let name = Text(&self.0.name);
        writeln!(f, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
        writeln!(f, "<title>{name}: predicted time</title>\n<style>\n{STYLE}</style>")?;
        writeln!(f, "<header><h1>{name}</h1><p>{}</p></header>", Text(&profile.headline()))?;
        writeln!(f, r#"<p class="verdict"><b>Bottleneck:</b> {}.</p>"#, Prose(&profile.bottleneck().1))?;
        writeln!(f, r#"<div class="meters">"#)?;
        for (name, share) in profile.utilisation() {
            let name = Text(&name);
            let shown = percent(share);
            let color = heat(share);
            let bar = format!(r#"<div class="bar"><i style="width:{shown};background:{color}"></i></div>"#);
            writeln!(f, "<div><b>{shown}</b> {name}{bar}</div>")?;
        }
        writeln!(f, "</div>")?;
        chip::write(f, profile)?;
        buffers::write(f, profile)?;
        lines::write(f, profile)?;
        writeln!(f, "</html>")
    }
}

/// Shows a string as text, whatever it holds.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            _ => f.write_char(character),
        })
    }
}

/// [`Text`], with what stands between backticks as code.
struct Prose<'a>(&'a str);

impl Display for Prose<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0
            .split('`')
            .map(Text)
            .enumerate()
            .try_for_each(|(index, part)| if index % 2 == 0 { part.fmt(f) } else { write!(f, "<code>{part}</code>") })
    }
}

/// The colour of a load from 0 to 1. It darkens steadily, so that it also reads without hue.
fn heat(load: f64) -> String {
    const STOPS: [[f64; 3]; 5] =
        [[253.0, 240.0, 200.0], [252.0, 196.0, 100.0], [243.0, 130.0, 55.0], [205.0, 55.0, 50.0], [115.0, 15.0, 65.0]];
    let place = load.clamp(0.0, 1.0) * (STOPS.len() - 1) as f64;
    let below = (place as usize).min(STOPS.len() - 2);
    let mix = |channel: usize| {
        STOPS[below][channel] + (STOPS[below + 1][channel] - STOPS[below][channel]) * (place - below as f64)
    };
    format!("rgb({:.0},{:.0},{:.0})", mix(0), mix(1), mix(2))
}
