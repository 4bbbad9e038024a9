use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::time::Instant;

use super::family::{Family, Header};
use super::series::Series;
use super::text::{LabelText, Text};

type Families = BTreeMap<&'static str, (Header, BTreeMap<LabelText, Series>)>;

/// The series that one replica keeps. Clones share them.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Families>>);

impl std::fmt::Debug for Metrics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Metrics")
    }
}

impl Metrics {
    fn families(&self) -> MutexGuard<'_, Families> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It is served from here on, at zero to begin with.
    pub(crate) fn of<const N: usize>(&self, family: &Family<N>, labels: [&str; N]) -> Series {
        self.find_or(family, labels, || Series::new(family.header.kind))
    }

    /// Serves `series` under a second name.
    pub(crate) fn alias<const N: usize>(&self, series: &Series, family: &Family<N>, labels: [&str; N]) {
        self.find_or(family, labels, || series.clone());
    }

    fn find_or<const N: usize>(&self, family: &Family<N>, labels: [&str; N], new: impl FnOnce() -> Series) -> Series {
        let mut families = self.families();
        let (_, series) = families.entry(family.header.name).or_insert_with(|| (family.header, BTreeMap::new()));
        series.entry(LabelText::of(family, labels)).or_insert_with(new).clone()
    }

    pub(crate) fn clear<const N: usize>(&self, family: &Family<N>) {
        self.families().remove(family.header.name);
    }

    pub(crate) fn end_term(&self) {
        self.families().retain(|_, (header, _)| !header.ends_with_term);
    }

    pub(super) fn write(&self, out: &mut Text, now: Instant) -> io::Result<()> {
        // A slow reader must not keep the lock from the actors.
        let families = self.families().clone();
        for (header, all) in families.values() {
            all.iter().try_for_each(|(labels, series)| series.write(out, header, labels, now))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::family::Buckets;
    use super::*;

    fn samples(metrics: &Metrics) -> Vec<String> {
        let mut bytes = Vec::new();
        metrics.write(&mut Text::new(&mut bytes), Instant::now()).unwrap();
        let text = String::from_utf8(bytes).unwrap();
        text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
    }

    #[test]
    fn a_label_value_stays_text_and_an_empty_one_is_left_out() {
        let metrics = Metrics::default();
        metrics.of(&Family::counter("a_total", "", ["x", "y", "z"]), ["", "\\\"} 1\nb é", "2"]).inc();
        assert_eq!(samples(&metrics), [r#"a_total{y="\\\"} 1\nb é",z="2"} 1"#]);
    }

    #[test]
    fn a_histogram_is_cumulative_and_its_bounds_are_inclusive() {
        let metrics = Metrics::default();
        let series = metrics.of(&Family::histogram("h", "", [], Buckets::doubling(0.5, 2)), []);
        [0.5, 0.75, 7.0].into_iter().for_each(|value| series.observe(value));
        let buckets = [r#"h_bucket{le="0.5"} 1"#, r#"h_bucket{le="1"} 2"#, r#"h_bucket{le="+Inf"} 3"#];
        assert_eq!(samples(&metrics), [&buckets[..], &["h_sum 8.25", "h_count 3"]].concat());
    }

    #[tokio::test(start_paused = true)]
    async fn a_summary_has_the_quantiles_of_the_last_ten_minutes_and_the_sum_of_all_time() {
        let metrics = Metrics::default();
        let series = metrics.of(&Family::summary("s", "", []), []);
        let values =
            || samples(&metrics).iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect::<Vec<_>>();
        series.observe(1000.0);
        tokio::time::sleep(Duration::from_secs(601)).await;
        assert_eq!(values(), ["NaN", "NaN", "NaN", "NaN", "NaN", "1000", "1"]);
        (1..=100).rev().for_each(|value| series.observe(value.into()));
        assert_eq!(values(), ["1", "50", "90", "99", "100", "6050", "101"]);
        assert_eq!(samples(&metrics)[0], r#"s{quantile="0"} 1"#);
    }
}
