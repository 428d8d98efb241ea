//! A bar on standard error, if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tt_compile::Progress;

/// Does `work` under a bar, which is gone afterwards.
pub fn show<T>(work: impl FnOnce() -> T) -> T {
    let bar = ProgressBar::new_spinner().with_message("reading").with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        return work();
    }
    bar.enable_steady_tick(Duration::from_millis(200));
    let style = ProgressStyle::with_template("{msg:9} [{bar:40}] step {pos} of {len}, {elapsed}");
    let style = style.expect("the template is well formed").progress_chars("=> ");
    let shown = bar.clone();
    let update = move |progress: Progress| {
        if shown.message() != progress.work {
            shown.set_style(style.clone());
            shown.set_message(progress.work);
        }
        shown.set_length(progress.total as u64);
        shown.set_position(progress.done as u64);
    };
    let outcome = tt_compile::with_progress(update, work);
    bar.finish_and_clear();
    outcome
}
