//! Answers on standard output. Every name in one may be hostile, so all text goes through [`Page`].

use std::borrow::Cow;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use anyhow::Context;
use clap::builder::styling::{AnsiColor, Style};
use clap::{Args, ValueEnum};
use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use jiff::Timestamp;
use serde::Serialize;
use tenon_actors::preview::Basis;
use tenon_actors::preview::words::span;

const HEADING: Style = Style::new().bold();
const NOTE: Style = AnsiColor::Yellow.on_default();
/// Of a table, unless all are asked for.
const MOST_ROWS: usize = 40;

#[derive(Args)]
pub struct Output {
    /// The form of the answer
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Text)]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Tables of up to 40 rows
    Text,
    /// Tables with every row
    Wide,
    Json,
}

/// Text for a person.
pub struct Page {
    text: String,
    has_colour: bool,
    most_rows: usize,
}

fn is_unsafe(letter: char) -> bool {
    let reorders = matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
    letter.is_control() || reorders
}

fn escaped(text: &str, escape: fn(char) -> Option<String>) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |letter| Some(letter).filter(|it| is_unsafe(*it)).and_then(escape).unwrap_or_else(|| letter.into());
    text.chars().map(shown).collect::<String>().into()
}

/// With what could move the cursor, or reorder a line, spelt out.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, |letter| Some(letter.escape_default().to_string()))
}

pub(super) fn warn(message: &str) {
    // Nobody may be reading.
    let _ = writeln!(io::stderr(), "warning: {}", printable(message));
}

impl Output {
    pub fn print<A: Serialize>(&self, answer: &A, describe: fn(&A, &mut Page)) -> anyhow::Result<()> {
        let text = if self.output == Format::Json {
            // JSON lets DEL and the C1 controls stand as they are.
            let json = serde_json::to_string_pretty(answer)? + "\n";
            escaped(&json, |letter| (letter != '\n').then(|| format!("\\u{:04x}", u32::from(letter)))).into_owned()
        } else {
            let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
            let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
            let has_colour =
                !is_set("NO_COLOR") && (is_set("CLICOLOR_FORCE") || io::stdout().is_terminal() && !is_dumb);
            let most_rows = if self.output == Format::Wide { usize::MAX } else { MOST_ROWS };
            let mut page = Page { text: String::new(), has_colour, most_rows };
            describe(answer, &mut page);
            page.text
        };
        write_all(text.as_bytes())
    }
}

/// A reader that has seen enough is no error.
pub fn write_all(bytes: &[u8]) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the answer"),
    }
}

impl Page {
    fn styled(&mut self, style: Style, text: &str) {
        let style = if self.has_colour { style } else { Style::new() };
        self.text += &format!("{style}{}{style:#}\n", printable(text));
    }

    pub fn line(&mut self, text: &str) {
        self.styled(Style::new(), text);
    }

    /// After a blank line, unless it is the first.
    pub fn heading(&mut self, text: &str) {
        self.text += if self.text.is_empty() { "" } else { "\n" };
        self.styled(HEADING, text);
    }

    /// One with no rows is left out. A column whose name begins with `>` is set to the right.
    pub fn table(&mut self, title: &str, columns: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let (mut table, mut rows) = (Table::new(), rows.into_iter());
        let cells = |row: Vec<String>| row.iter().map(|cell| printable(cell).into_owned()).collect::<Vec<_>>();
        table.load_style(NOTHING).add_rows(rows.by_ref().take(self.most_rows).map(cells));
        if table.is_empty() {
            return;
        }
        if !columns.is_empty() {
            table.set_header(columns.iter().map(|name| name.trim_start_matches('>')));
        }
        for (column, _) in table.column_iter_mut().zip(columns).filter(|(_, name)| name.starts_with('>')) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        self.heading(title);
        self.text += &(table.trim_fmt() + "\n");
        if let more @ 1.. = rows.count() {
            self.line(&format!(" … and {more} more, which -o wide shows"));
        }
    }

    pub fn basis(&mut self, basis: &Basis) {
        self.line("");
        basis.warnings.iter().for_each(|warning| self.styled(NOTE, &format!("Warning: {warning}")));
        basis.notes.iter().for_each(|note| self.styled(NOTE, &format!("Note: {note}")));
        self.line(&basis.prices.summary);
    }
}

pub fn dollars(usd: f64) -> String {
    format!("{}${:.2}", if usd < 0.0 { "-" } else { "" }, usd.abs())
}

pub fn signed_dollars(usd: f64) -> String {
    format!("{}{}", if usd > 0.0 { "+" } else { "" }, dollars(usd))
}

pub fn gibibytes(bytes: i64) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

/// Such as `2026-01-05 17:00 UTC (in 3h 20m)`.
pub fn moment(time: Timestamp, basis: &Basis) -> String {
    let seconds = time.duration_since(basis.read_at).as_secs();
    let apart = span(seconds.unsigned_abs());
    let relative = if seconds > 0 { format!("in {apart}") } else { format!("{apart} ago") };
    format!("{} UTC ({relative})", time.strftime("%F %R"))
}
