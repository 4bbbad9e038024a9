//! What `/metrics` serves. Counters and histograms are kept in [`Metrics`]. Whatever the ledger knows anyway, such as
//! a series for each pod, is kept nowhere: a scrape renders it from a [census](crate::ledger::Census).
//!
//! prometheus-client would not do. It has no summaries, leaves label values unescaped, and writes only OpenMetrics, which
//! is not what Karpenter's users scrape.

mod calls;
pub(crate) mod conditions;
mod family;
pub(crate) mod karpenter;
mod nodes;
pub(crate) mod own;
mod pods;
mod process;
pub(crate) mod runtime;
mod scrape;
mod series;
mod store;
mod supply;
mod text;

pub use calls::{ApiRequest, AwsRequest};
pub(crate) use calls::{CloudMethod, Planner};
pub(crate) use family::Family;
pub use scrape::{Exporter, Scrape};
pub(crate) use series::Series;
pub use store::Metrics;
use tenon_model::{DisruptionReason, Labels, Symbol};

/// Empty if it is absent, which to Prometheus is the same.
pub(crate) fn label<'a>(labels: &'a Labels, key: &str) -> &'a str {
    labels.get(key).map_or("", Symbol::as_str)
}

/// As most series spell it. Those of budgets and drained pods have it as a manifest does.
pub(crate) fn reason_label(reason: DisruptionReason) -> &'static str {
    match reason {
        DisruptionReason::Empty => "empty",
        DisruptionReason::Underutilized => "underutilized",
        DisruptionReason::Drifted => "drifted",
    }
}

/// Never negative, though the API server's clock may be ahead.
pub(crate) fn seconds_between(earlier: jiff::Timestamp, later: jiff::Timestamp) -> f64 {
    later.duration_since(earlier).as_secs_f64().max(0.0)
}
