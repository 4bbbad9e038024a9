//! The value of one series.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use super::family::{Header, Kind};
use super::text::{LabelText, Text};

const QUANTILES: [f64; 5] = [0.0, 0.5, 0.9, 0.99, 1.0];
/// A summary's quantiles are of the observations this recent, as Karpenter's are.
const WINDOW: Duration = Duration::from_secs(600);
const MOST_IN_WINDOW: usize = 4096;

#[derive(Clone)]
enum Value {
    Number(f64),
    /// A gauge of the seconds since then.
    Running(Instant),
    /// The counts are not cumulative, and the last bound is infinite.
    Histogram {
        buckets: Vec<(f64, u64)>,
        sum: f64,
    },
    Summary {
        recent: VecDeque<(Instant, f64)>,
        count: u64,
        sum: f64,
    },
}

/// Each method does nothing to a series of the wrong type.
#[derive(Clone)]
pub(crate) struct Series(Arc<Mutex<Value>>);

impl Series {
    pub(super) fn new(kind: Kind) -> Self {
        Self(Arc::new(Mutex::new(match kind {
            Kind::Counter | Kind::Gauge => Value::Number(0.0),
            Kind::Histogram(buckets) => {
                let bounds = buckets.bounds().into_iter().chain([f64::INFINITY]);
                Value::Histogram { buckets: bounds.map(|bound| (bound, 0)).collect(), sum: 0.0 }
            }
            Kind::Summary => Value::Summary { recent: VecDeque::new(), count: 0, sum: 0.0 },
        })))
    }

    fn value(&self) -> MutexGuard<'_, Value> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn inc(&self) {
        self.add(1.0);
    }

    pub fn add(&self, amount: f64) {
        if let Value::Number(number) = &mut *self.value() {
            *number += amount;
        }
    }

    pub fn set(&self, number: f64) {
        self.replace_gauge(Value::Number(number));
    }

    /// Until it is next set, the gauge gives the seconds since `start`.
    pub fn count_from(&self, start: Instant) {
        self.replace_gauge(Value::Running(start));
    }

    fn replace_gauge(&self, new: Value) {
        if let old @ (Value::Number(_) | Value::Running(_)) = &mut *self.value() {
            *old = new;
        }
    }

    pub fn observe(&self, observed: f64) {
        match &mut *self.value() {
            Value::Histogram { buckets, sum } => {
                if let Some((_, count)) = buckets.iter_mut().find(|(bound, _)| observed <= *bound) {
                    (*count, *sum) = (*count + 1, *sum + observed);
                }
            }
            Value::Summary { recent, count, sum } => {
                if recent.len() == MOST_IN_WINDOW {
                    recent.pop_front();
                }
                recent.push_back((Instant::now(), observed));
                (*count, *sum) = (*count + 1, *sum + observed);
            }
            Value::Number(_) | Value::Running(_) => {}
        }
    }

    pub(super) fn write(&self, out: &mut Text, header: &Header, labels: &LabelText, now: Instant) -> io::Result<()> {
        // A slow reader must not keep the lock from the actors.
        let value = self.value().clone();
        let beside = |name, value: &str| labels.clone().with([(name, value)]);
        let (count, sum) = match value {
            Value::Number(number) => return out.line(header, "", labels, number),
            Value::Running(start) => return out.line(header, "", labels, now.duration_since(start).as_secs_f64()),
            Value::Histogram { buckets, sum } => {
                let mut total = 0;
                for (bound, count) in buckets {
                    total += count;
                    let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
                    out.line(header, "_bucket", &beside("le", &bound), total as f64)?;
                }
                (total, sum)
            }
            Value::Summary { recent, count, sum } => {
                let in_window = recent.into_iter().filter(|(at, _)| now.duration_since(*at) <= WINDOW);
                let mut sorted: Vec<_> = in_window.map(|(_, observed)| observed).collect();
                sorted.sort_by(f64::total_cmp);
                for quantile in QUANTILES {
                    let rank = ((quantile * sorted.len() as f64).ceil() as usize).saturating_sub(1);
                    let value = sorted.get(rank).copied().unwrap_or(f64::NAN);
                    out.line(header, "", &beside("quantile", &quantile.to_string()), value)?;
                }
                (count, sum)
            }
        };
        out.line(header, "_sum", labels, sum)?;
        out.line(header, "_count", labels, count as f64)
    }
}
