//! The progress bar that slow commands show.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Returns a bar that draws on standard error, and only if that is a terminal.
pub fn bar(total: usize, unit: &'static str) -> ProgressBar {
    styled(ProgressBar::new(total as u64), "{spinner} {bar:30} {pos}/{len} {msg}, {elapsed}", unit)
}

/// Returns the same for a phase that has no steps to count. It clears itself when it is dropped.
pub fn spinner(phase: &'static str) -> ProgressBar {
    styled(ProgressBar::no_length(), "{spinner} {msg}, {elapsed}", phase)
        .with_finish(ProgressFinish::AndClear)
}

fn styled(bar: ProgressBar, template: &str, message: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_message(message).with_style(style);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
