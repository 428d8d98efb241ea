//! The die, once for each NoC, with the load on its cores, banks and links.

use std::fmt::{self, Formatter};

use super::{Text, heat};
use crate::chip::{Noc0Coord, NocId};
use crate::profile::{LinkUsage, Profile, Unit, percent};

/// From one tile to the next, and the side of a tile.
const PITCH: i32 = 44;
const SIDE: i32 = 26;

pub(super) fn write(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    let scale: Vec<_> = (0..=4).map(|step| heat(f64::from(step) / 4.0)).collect();
    writeln!(f, "<h2>The chip</h2>")?;
    writeln!(
        f,
        r#"<p class="note">Share of the time that each part is busy: 0 <span class="scale" style="background:linear-gradient(90deg,{})"></span> 100%. A square is a core, with its busiest unit; a circle is a DRAM bank. Links at the edge wrap round. Hover for details.</p>"#,
        scale.join(",")
    )?;
    writeln!(f, r#"<div class="dies">"#)?;
    let (width, height) = profile.chip.noc_size();
    for (noc, course) in NocId::ALL.into_iter().zip(["east, then south", "north, then west"]) {
        let number = noc.index();
        let right = (width as i32 + 1) * PITCH;
        let bottom = (height as i32 + 1) * PITCH;
        writeln!(f, "<figure><figcaption><b>NoC {number}</b> goes {course}</figcaption>")?;
        writeln!(f, r#"<svg viewBox="0 0 {right} {bottom}" role="img" aria-label="Load on NoC {number}">"#)?;
        for x in 0..width {
            writeln!(f, r#"<text class="axis" x="{}" y="7">{x}</text>"#, centre(x))?;
        }
        for y in 0..height {
            writeln!(f, r#"<text class="axis" x="6" y="{}">{y}</text>"#, centre(y))?;
        }
        profile.links[number].iter().try_for_each(|usage| link(f, profile, noc, usage))?;
        for place in (0..height).flat_map(|y| (0..width).map(move |x| Noc0Coord::new(x, y))) {
            tile(f, profile, noc, place)?;
        }
        writeln!(f, "</svg></figure>")?;
    }
    writeln!(f, "</div>")
}

fn centre(line: u32) -> i32 {
    (line as i32 + 1) * PITCH
}

/// Two halves, one at each end, so that a link that wraps round the torus is drawn like any other.
fn link(f: &mut Formatter<'_>, profile: &Profile, noc: NocId, &((from, to), usage): &LinkUsage) -> fmt::Result {
    let half = if noc == NocId::Noc0 { PITCH / 2 } else { -PITCH / 2 };
    let step = |half: i32| if from.y == to.y { format!("h{half}") } else { format!("v{half}") };
    let [a, b] = [from, to].map(|tile| format!("M{} {}", centre(tile.x), centre(tile.y)));
    let path = format!("{a}{}{b}{}", step(half), step(-half));
    if usage.busy == 0 {
        return writeln!(f, r#"<path class="idle" d="{path}"/>"#);
    }
    let load = profile.share(usage.busy);
    // The palest colour would vanish as a thin line.
    let color = heat(0.12 + 0.88 * load);
    let width = 2.5 + 11.0 * load.min(1.0);
    let ends = format!("({}, {}) to ({}, {})", from.x, from.y, to.x, to.y);
    let title = format!("Link from {ends}: busy {}, {} bytes", percent(load), usage.bytes);
    writeln!(f, r#"<path d="{path}" stroke="{color}" stroke-width="{width:.1}"><title>{title}</title></path>"#)
}

fn tile(f: &mut Formatter<'_>, profile: &Profile, noc: NocId, place: Noc0Coord) -> fmt::Result {
    let x = centre(place.x);
    let y = centre(place.y);
    let chip = &profile.chip;
    let square = format!(r#"rect x="{}" y="{}" width="{SIDE}" height="{SIDE}" rx="4""#, x - SIDE / 2, y - SIDE / 2);
    let bank = (0..).zip(&profile.banks).find(|(bank, _)| chip.dram_endpoint(*bank, noc) == Some(place));
    let (shape, load, title) = if let Some((bank, usage)) = bank {
        let load = profile.share(usage.busy);
        let title = format!("DRAM bank {bank}: busy {}, {} bytes", percent(load), usage.bytes);
        (format!(r#"circle cx="{x}" cy="{y}" r="{}""#, SIDE / 2 + 2), load, title)
    } else if let Some(core) = chip.noc0_to_logical(place) {
        let Some(end) = profile.core_cycles(core) else {
            return writeln!(f, r#"<{square} class="unused"><title>Core {core}: not used</title></rect>"#);
        };
        let mut load = 0f64;
        let mut title = format!("Core {core}: ends at cycle {end}");
        for task in profile.tasks.iter().filter(|task| task.core == core) {
            let units = [Unit::Processor, Unit::Unpack, Unit::Math, Unit::Pack];
            for (unit, name) in units.into_iter().zip(["instructions", "unpack", "math", "pack"]) {
                let share = profile.share(task.busy[unit as usize]);
                if share > 0.0 {
                    title += &format!("\n{}, {name}: {}", profile.kernels[task.kernel].name, percent(share));
                }
                load = load.max(share);
            }
        }
        (square, load, title)
    } else {
        return writeln!(f, r#"<circle class="router" cx="{x}" cy="{y}" r="3.5"/>"#);
    };
    let ink = if load > 0.55 { "light" } else { "dark" };
    let color = heat(load);
    let label = format!(r#"<text class="{ink}" x="{x}" y="{y}">{:.0}</text>"#, 100.0 * load);
    writeln!(f, r#"<g><title>{}</title><{shape} class="tile" fill="{color}"/>{label}</g>"#, Text(&title))
}
