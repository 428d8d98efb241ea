//! Cycles against source lines.

use std::fmt::{self, Formatter};

use tt_kernel_ir::fault;

use super::{Prose, Text};
use crate::profile::Profile;

pub(super) fn write(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    writeln!(f, "<h2>Source lines</h2>")?;
    writeln!(
        f,
        r#"<p class="note">Cycles on an average core, <i class="key work"></i> working and <i class="key stall"></i> stalled. A full bar is the whole launch. A compute kernel's threads overlap, so its lines can add up to more.</p>"#
    )?;
    writeln!(f, r#"<div class="lines"><table>"#)?;
    for lines in profile.source_lines().chunk_by(|a, b| a.kernel == b.kernel && a.location.file == b.location.file) {
        let kernel = &profile.kernels[lines[0].kernel];
        let file = Text(&lines[0].location.file);
        let name = Text(&kernel.name);
        let cores = fault::count(kernel.cores as u32, "core");
        writeln!(f, r#"<tr><th colspan="2"><b><code>{name}</code></b> on {cores}, {file}"#)?;
        writeln!(f, r#"<th class="n">working<th class="n">stalled<th><th>waits for"#)?;
        let indent = |text: &str| text.len() - text.trim_start_matches([' ', '\t']).len();
        let margin = lines.iter().map(|line| indent(&line.location.text)).min().unwrap_or(0);
        for line in lines {
            let number = line.location.line;
            let text = Text(&line.location.text[margin..]);
            write!(f, r#"<tr><td class="n line">{number}<td class="source" title="{text}"><code>{text}</code>"#)?;
            for cycles in [line.busy, line.stalled()].map(|cycles| cycles.div_ceil(kernel.cores.max(1))) {
                write!(f, r#"<td class="n">{}"#, if cycles == 0 { String::new() } else { cycles.to_string() })?;
            }
            write!(f, r#"<td><div class="bar">"#)?;
            for (class, cycles) in [("work", line.busy), ("stall", line.stalled())] {
                let width = 100.0 * profile.kernel_share(line.kernel, cycles);
                write!(f, r#"<i class="{class}" style="width:{width:.1}%"></i>"#)?;
            }
            let causes: Vec<_> = line.stalls.iter().map(|(cause, _)| profile.describe(*cause)).collect();
            writeln!(f, r#"</div><td class="cause">{}"#, Prose(&causes.join(", ")))?;
        }
    }
    writeln!(f, "</table></div>")
}
