//! The description of a metric.

#[derive(Clone, Copy)]
pub(crate) enum Buckets {
    Listed(&'static [f64]),
    Growing { first: f64, factor: f64, count: usize },
}

impl Buckets {
    pub const fn doubling(first: f64, count: usize) -> Self {
        Self::Growing { first, factor: 2.0, count }
    }

    pub(super) fn bounds(self) -> Vec<f64> {
        match self {
            Self::Listed(bounds) => bounds.to_vec(),
            Self::Growing { first, factor, count } => {
                std::iter::successors(Some(first), |bound| Some(bound * factor)).take(count).collect()
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram(Buckets),
    Summary,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
    pub ends_with_term: bool,
}

/// A metric with `N` labels.
pub(crate) struct Family<const N: usize> {
    pub(super) header: Header,
    pub(super) labels: [&'static str; N],
}

impl<const N: usize> Family<N> {
    const fn new(kind: Kind, name: &'static str, help: &'static str, labels: [&'static str; N]) -> Self {
        Self { header: Header { name, help, kind, ends_with_term: false }, labels }
    }

    pub const fn counter(name: &'static str, help: &'static str, labels: [&'static str; N]) -> Self {
        Self::new(Kind::Counter, name, help, labels)
    }

    pub const fn gauge(name: &'static str, help: &'static str, labels: [&'static str; N]) -> Self {
        Self::new(Kind::Gauge, name, help, labels)
    }

    /// Its series go when the replica stops leading, or a sum over replicas would count them twice.
    pub const fn leaders_gauge(name: &'static str, help: &'static str, labels: [&'static str; N]) -> Self {
        Self { header: Header { name, help, kind: Kind::Gauge, ends_with_term: true }, labels }
    }

    pub const fn histogram(name: &'static str, help: &'static str, labels: [&'static str; N], by: Buckets) -> Self {
        Self::new(Kind::Histogram(by), name, help, labels)
    }

    pub const fn summary(name: &'static str, help: &'static str, labels: [&'static str; N]) -> Self {
        Self::new(Kind::Summary, name, help, labels)
    }
}
