//! Signs of life during long work, on standard error and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It clears its line when it is dropped. A position above zero is shown as a count of objects.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let template =
        if is_plain { "{spinner} {msg}{count} ({elapsed})" } else { "{spinner:.cyan} {msg}{count} ({elapsed})" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let style = style.with_key("count", |state: &indicatif::ProgressState, line: &mut dyn std::fmt::Write| {
        if state.pos() > 0 {
            write!(line, ": {} objects", indicatif::HumanCount(state.pos())).ok();
        }
    });
    let bar = ProgressBar::new_spinner().with_style(style).with_message(message.into());
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar.with_finish(ProgressFinish::AndClear)
}
