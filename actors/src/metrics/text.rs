//! Prometheus' text format, version 0.0.4.

use std::io::{self, Write};

use super::family::{Family, Header, Kind};

/// Labels as they stand between the braces. One with no value is left out, which to Prometheus is the same.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LabelText(String);

impl LabelText {
    pub fn of<const N: usize>(family: &Family<N>, values: [&str; N]) -> Self {
        Self::default().with(family.labels.into_iter().zip(values))
    }

    pub fn with<'a>(mut self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        for (name, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.0.extend([if self.0.is_empty() { "" } else { "," }, name, "=\""]);
            for letter in value.chars() {
                match letter {
                    '\\' | '"' => self.0.extend(['\\', letter]),
                    '\n' => self.0.push_str("\\n"),
                    _ => self.0.push(letter),
                }
            }
            self.0.push('"');
        }
        self
    }
}

/// The samples of one family must be written together. A family with none does not appear.
pub(super) struct Text<'a> {
    out: &'a mut dyn Write,
    family: &'static str,
}

impl<'a> Text<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, family: "" }
    }

    pub fn sample<const N: usize>(&mut self, family: &Family<N>, labels: [&str; N], value: f64) -> io::Result<()> {
        self.line(&family.header, "", &LabelText::of(family, labels), value)
    }

    pub fn line(&mut self, header: &Header, suffix: &str, labels: &LabelText, value: f64) -> io::Result<()> {
        let Header { name, help, kind, .. } = *header;
        if std::mem::replace(&mut self.family, name) != name {
            let kind = match kind {
                Kind::Counter => "counter",
                Kind::Gauge => "gauge",
                Kind::Histogram(_) => "histogram",
                Kind::Summary => "summary",
            };
            writeln!(self.out, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        }
        match labels.0.as_str() {
            "" => writeln!(self.out, "{name}{suffix} {value}"),
            labels => writeln!(self.out, "{name}{suffix}{{{labels}}} {value}"),
        }
    }
}
