//! A scrape of `/metrics`, read back.

use std::collections::{BTreeMap, BTreeSet};

use tenon_sim::Replica;

use crate::world::World;

pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub struct Scraped(pub Vec<Sample>);

fn sample(line: &str) -> Sample {
    let (series, value) = line.rsplit_once(' ').unwrap();
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = BTreeMap::new();
    while let Some((label, quoted)) = rest.split_once('=') {
        // The format's escapes are among JSON's.
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        assert!(labels.insert(label.to_owned(), strings.next().unwrap().unwrap()).is_none(), "{line}");
        rest = &quoted[strings.byte_offset() + 1..];
    }
    Sample { name: name.to_owned(), labels, value: value.parse().unwrap() }
}

impl Scraped {
    /// It fails, as Prometheus would, if a family or a series appears twice.
    pub fn parse(text: &str) -> Self {
        let (mut families, mut series) = (BTreeSet::new(), BTreeSet::new());
        let mut samples = Vec::new();
        for line in text.lines().filter(|line| !line.starts_with("# HELP ")) {
            match line.strip_prefix("# TYPE ") {
                Some(family) => assert!(families.insert(family), "{line} appears twice"),
                None => {
                    assert!(series.insert(line.rsplit_once(' ').unwrap().0), "{line} appears twice");
                    samples.push(sample(line));
                }
            }
        }
        Self(samples)
    }

    /// Those whose labels include `labels`, which has the form `a=b,c=d`.
    pub fn select(&self, name: &str, labels: &str) -> Vec<&Sample> {
        let wanted: Vec<_> = labels.split(',').filter_map(|pair| pair.split_once('=')).collect();
        let has =
            |sample: &Sample, (label, value): &(&str, &str)| sample.labels.get(*label).is_some_and(|it| it == value);
        self.0.iter().filter(|sample| sample.name == name && wanted.iter().all(|pair| has(sample, pair))).collect()
    }

    /// There must be such a series.
    #[track_caller]
    pub fn sum(&self, name: &str, labels: &str) -> f64 {
        let found = self.select(name, labels);
        let others: Vec<_> = self.select(name, "").iter().map(|sample| &sample.labels).collect();
        assert!(!found.is_empty(), "no {name} with {labels}, only {others:?}");
        found.iter().map(|sample| sample.value).sum()
    }

    #[track_caller]
    pub fn assert(&self, expected: &[(&str, &str, f64)]) {
        for (name, labels, value) in expected {
            let found = self.sum(name, labels);
            assert!((found - value).abs() < 1e-9, "{name} with {labels} is {found}, not {value}");
        }
    }

    pub fn has_any(&self, prefix: &str) -> bool {
        self.0.iter().any(|sample| sample.name.starts_with(prefix))
    }
}

impl World {
    pub fn scrape_of(&mut self, replica: Replica) -> Scraped {
        Scraped::parse(&self.metrics(replica).unwrap())
    }

    pub fn scrape(&mut self) -> Scraped {
        self.scrape_of(self.replica)
    }
}
