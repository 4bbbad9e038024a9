//! One JSON object a line, with the keys that Karpenter's logs have.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::Context as _;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Scope};
use tracing_subscriber::util::SubscriberInitExt;

use crate::settings::Settings;

pub fn start(settings: &Settings) -> anyhow::Result<()> {
    let lines = JsonLines {
        outputs: Outputs::open("LOG_OUTPUT_PATHS", &settings.log_output_paths)?,
        error_outputs: Outputs::open("LOG_ERROR_OUTPUT_PATHS", &settings.log_error_output_paths)?,
    };
    Ok(tracing_subscriber::registry().with(filter(settings.log_level)).with(lines).try_init()?)
}

/// Below warnings, libraries log whole requests, user data and credentials' ids among them.
fn filter(level: Level) -> Targets {
    Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("tenon", level)
        // It logs each failed request, which the caller reports with its purpose.
        .with_target("kube_client::client::builder", LevelFilter::OFF)
}

struct Outputs(Mutex<Vec<Box<dyn Write + Send>>>);

impl Outputs {
    fn open(setting: &str, paths: &[String]) -> anyhow::Result<Self> {
        let open = |path: &String| -> anyhow::Result<Box<dyn Write + Send>> {
            let refusal = || format!("{setting} takes stdout, stderr or files, and {path:?} cannot be written");
            Ok(match path.trim() {
                "stdout" => Box::new(io::stdout()),
                "stderr" => Box::new(io::stderr()),
                file => Box::new(File::options().create(true).append(true).open(file).with_context(refusal)?),
            })
        };
        Ok(Self(Mutex::new(paths.iter().map(open).collect::<Result<_, _>>()?)))
    }

    /// One that fails does not keep the line from the others.
    fn write(&self, line: &str) -> io::Result<()> {
        let mut outcome = Ok(());
        for output in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            outcome = outcome.and(output.write_all(line.as_bytes()));
        }
        outcome
    }
}

struct JsonLines {
    outputs: Outputs,
    error_outputs: Outputs,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let spans = context.event_scope(event).into_iter().flat_map(Scope::from_root);
        let inherited = spans.filter_map(|span| Some(span.extensions().get::<Fields>()?.0.clone())).flatten();
        let written = render(event, Fields(inherited.collect())).and_then(|line| self.outputs.write(&line));
        if let Err(error) = written {
            // There is nowhere left to report a failure of this.
            let _ = self.error_outputs.write(&format!("cannot write a log line: {error}\n"));
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    level: &'a str,
    time: String,
    logger: &'a str,
    message: Value,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

fn render(event: &Event<'_>, mut fields: Fields) -> io::Result<String> {
    event.record(&mut fields);
    let line = Line {
        level: event.metadata().level().as_str(),
        time: format!("{:.3}", Timestamp::now()),
        logger: event.metadata().target(),
        message: fields.0.remove("message").unwrap_or_else(|| "".into()),
        fields: fields.0,
    };
    Ok(serde_json::to_string(&line)? + "\n")
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn add(&mut self, field: &Field, value: impl Into<Value>) {
        let key = match field.name() {
            name @ ("level" | "time" | "logger") => format!("fields.{name}"),
            name => name.into(),
        };
        self.0.insert(key, value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn logged(level: Level, log: impl FnOnce()) -> Vec<Value> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let outputs = Outputs::open("", &[file.path().display().to_string()]).unwrap();
        let lines = JsonLines { outputs, error_outputs: Outputs::open("", &[]).unwrap() };
        tracing::subscriber::with_default(tracing_subscriber::registry().with(filter(level)).with(lines), log);
        std::fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[test]
    fn an_event_is_one_line_whatever_its_text() {
        let mut lines = logged(Level::INFO, || tracing::info!(target: "tenon_x", pods = 3, level = "x", "a\n\"b\""));
        let time = lines[0].as_object_mut().unwrap().remove("time").unwrap();
        time.as_str().unwrap().parse::<Timestamp>().unwrap();
        let expected =
            json!({"level": "INFO", "logger": "tenon_x", "message": "a\n\"b\"", "pods": 3, "fields.level": "x"});
        assert_eq!(lines, [expected]);
    }

    #[test]
    fn an_event_carries_the_fields_of_its_spans() {
        let span = || tracing::info_span!(target: "tenon_x", "step", host = "a");
        let lines = logged(Level::INFO, || span().in_scope(|| tracing::info!(target: "tenon_x", "done")));
        assert_eq!(lines[0]["host"], "a");
    }

    #[test]
    fn libraries_log_nothing_below_a_warning() {
        let log = || {
            tracing::debug!(target: "tenon_actors::ledger", "own");
            tracing::info!(target: "aws_config", "secret");
            tracing::warn!(target: "aws_config", "warning");
        };
        let messages = |level| logged(level, log).iter().map(|line| line["message"].clone()).collect::<Vec<_>>();
        assert_eq!(messages(Level::DEBUG), ["own", "warning"]);
        assert_eq!(messages(Level::INFO), ["warning"]);
        assert!(messages(Level::ERROR).is_empty());
    }
}
